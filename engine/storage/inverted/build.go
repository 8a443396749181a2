package inverted

import (
	"context"
	"slices"

	"github.com/coppicedb/coppice/sql/vector"
)

// posting has a term in its high half, and in its low half the position of a row with that term.
type posting uint64

const postingBytes = 8

// builder extends an index. It publishes each run that it completes, so a cancelled build keeps its progress.
type builder struct {
	ctx    context.Context
	index  *Index
	source Source
	// postings has the rows that are in no run yet, in position order. scratch is the second buffer of their sort.
	postings, scratch []posting
	// peakBytes is the largest size of the index and its buffers that the build has requested.
	peakBytes int64
}

func (b *builder) addSourceRows() error {
	if err := b.source.Scan(b.source.First+b.index.version.Load().end, b.addRows); err != nil {
		return err
	}
	return b.publishRun(b.source.End - b.source.First)
}

func (b *builder) addRows(rows []int64, keys []*vector.Vector) error {
	var position int
	extractor := termExtractor{emit: func(t term) {
		b.postings = append(b.postings, posting(t)<<32|posting(position))
	}}
	for i, row := range rows {
		position = int(row) - b.source.First
		capacity := cap(b.postings)
		if keys == nil {
			extractor.emit(unknownRowTerm)
		}
		for keyIndex, key := range keys {
			if value := key.GetValue(i); !value.Null {
				extractor.emitValueTerms(keyIndex, b.source.KeyTypes[keyIndex], value.Str)
			}
		}
		var err error
		switch {
		case len(b.postings) >= b.index.limits.maxSorted:
			err = b.publishRun(position + 1)
		case cap(b.postings) > max(capacity, vector.BatchSize):
			err = b.reserveMemory(0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reserveMemory charges the index and the buffers, and extraBytes that the caller is about to allocate.
func (b *builder) reserveMemory(extraBytes int64) error {
	bytes := b.index.version.Load().computeSize() + int64(cap(b.postings)+cap(b.scratch))*postingBytes
	b.peakBytes = max(b.peakBytes, bytes+extraBytes)
	b.index.account.SetSize(bytes)
	if err := b.index.account.CheckCapacity(extraBytes); err != nil {
		return err
	}
	b.index.account.SetSize(bytes + extraBytes)
	return nil
}

// maxRunBytesPerPosting is the size of a run in which each term has one posting.
const maxRunBytesPerPosting = 12

// publishRun converts the buffered postings, which are those of the rows before end, to a run.
func (b *builder) publishRun(end int) error {
	runs, count := b.index.version.Load().runs, len(b.postings)
	if count > 0 {
		if err := b.reserveMemory(int64(count*maxRunBytesPerPosting +
			max(count-cap(b.scratch), 0)*postingBytes)); err != nil {
			return err
		}
		first := int(uint32(b.postings[0]))
		b.sortPostings()
		runs = append(slices.Clip(runs), newRun(first, end, b.postings))
		b.postings = b.postings[:0]
	}
	b.index.version.Store(&version{runs: runs, end: end})
	return b.mergeLastRuns()
}

// mergeLastRuns merges the last two runs until the last has less than half the postings of its predecessor. So the
// number of runs below limits.maxMerged is logarithmic, as is the number of times that a posting is copied.
func (b *builder) mergeLastRuns() error {
	for v := b.index.version.Load(); len(v.runs) >= 2; b.index.version.Store(v) {
		keptCount := len(v.runs) - 2
		older, newer := v.runs[keptCount], v.runs[keptCount+1]
		if older.postingCount > 2*newer.postingCount ||
			older.postingCount+newer.postingCount > b.index.limits.maxMerged {
			break
		}
		if err := b.reserveMemory(older.computeSize() + newer.computeSize()); err != nil {
			return err
		}
		merged, err := mergeRuns(b.ctx, older, newer)
		if err != nil {
			return err
		}
		v = &version{runs: append(slices.Clip(v.runs[:keptCount]), merged), end: v.end}
	}
	return nil
}

// sortPostings sorts the postings. They are in position order, so a stable radix sort of the terms suffices.
func (b *builder) sortPostings() {
	const digitBits, bucketCount = 11, 1 << 11
	if len(b.postings) < bucketCount {
		slices.Sort(b.postings)
		return
	}
	b.scratch = slices.Grow(b.scratch[:0], len(b.postings))[:len(b.postings)]
	for shift := 32; shift < 64; shift += digitBits {
		var offsets [bucketCount]int
		for _, p := range b.postings {
			offsets[p>>shift%bucketCount]++
		}
		offset := 0
		for bucket, count := range offsets {
			offsets[bucket] = offset
			offset += count
		}
		for _, p := range b.postings {
			bucket := p >> shift % bucketCount
			b.scratch[offsets[bucket]] = p
			offsets[bucket]++
		}
		b.postings, b.scratch = b.scratch, b.postings
	}
}
