package sorter

import (
	"context"
	"math"
	"math/bits"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
)

const (
	// minPrefetchEntries is the run length above which sort keys are prefetched.
	minPrefetchEntries = 24
	// maxRadixBits is the maximum number of bits per radix pass, so that its write offsets fit the cache.
	maxRadixBits = 11
	// sliceCount is the maximum number of slices of a parallel pass.
	sliceCount = 64
)

// digitPosition identifies a digit by its level and, for text, its byte offset.
type digitPosition struct{ level, offset int }

// Sort returns the positions of the n rows in sorted order.
func (s *Sorter) Sort(n int) ([]int64, error) {
	rows, err := memory.AllocUninitialized[int64](s.Budget, n)
	if err != nil || len(s.levels) == 0 || n < 2 {
		kernel.FillSequence(rows, 0)
		return rows, err
	}
	storage, err := memory.AllocUninitialized[entry](s.Budget, 2*n)
	if err != nil {
		return nil, err
	}
	defer memory.FreeSlice(s.Budget, storage)
	entries := storage[:n]
	err = s.forEachSlice(n, s.Parallel, func(_, lo, hi int) {
		for row := lo; row < hi; row++ {
			entries[row][1] = uint64(row)
		}
	})
	if err == nil {
		err = s.sortFromDigit(entries, storage[n:], digitPosition{}, s.Parallel)
	}
	if err != nil {
		return nil, err
	}
	return rows, s.forEachSlice(n, s.Parallel, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			rows[i] = int64(entries[i][1])
		}
	})
}

// forEachSlice calls work for each slice of a run of n entries. A run shorter than MinParallelSortRows is one slice.
// No slice of a longer run is empty.
func (s *Sorter) forEachSlice(n int, parallel ParallelRunner, task func(slice, lo, hi int)) error {
	if n < s.Thresholds.MinParallelSortRows {
		task(0, 0, n)
		return nil
	}
	count := min(sliceCount, n)
	return parallel(count, func(slice int) error {
		task(slice, n*slice/count, n*(slice+1)/count)
		return nil
	})
}

// sortFromDigit sorts entries that are equal in all digits before position d.
func (s *Sorter) sortFromDigit(entries, scratch []entry, d digitPosition, parallel ParallelRunner) error {
	if d.level == len(s.levels) {
		return nil
	}
	if s.Ctx.Err() != nil {
		return context.Cause(s.Ctx)
	}
	l := &s.levels[d.level]
	if len(entries) < s.Thresholds.MinParallelSortRows {
		l.computeDigits(entries, d.offset)
	} else if err := s.forEachSlice(len(entries), parallel,
		func(_, lo, hi int) { l.computeDigits(entries[lo:hi], d.offset) }); err != nil {
		return err
	}
	return s.sortByDigit(entries, scratch, d, parallel)
}

// advancePosition returns the position after d, for a run whose digit at d is digit.
func (s *Sorter) advancePosition(d digitPosition, digit uint64) digitPosition {
	if s.levels[d.level].hasMoreBytes(digit) {
		return digitPosition{d.level, d.offset + textDigitBytes}
	}
	return digitPosition{level: d.level + 1}
}

// sortByDigit sorts entries whose digits at d are already computed.
func (s *Sorter) sortByDigit(entries, scratch []entry, d digitPosition, parallel ParallelRunner) error {
	if len(entries) < s.Thresholds.MinParallelSortRows {
		sortDigits(entries, scratch, s.Thresholds.MaxInsertionSortRows)
		return s.sortTies(entries, scratch, d)
	}
	return s.sortByDigitInParallel(entries, scratch, d, parallel)
}

func (s *Sorter) sortByDigitInParallel(entries, scratch []entry, d digitPosition, parallel ParallelRunner) error {
	var extremes [2 * sliceCount]entry
	err := s.forEachSlice(len(entries), parallel, func(slice, lo, hi int) {
		extremes[2*slice][0], extremes[2*slice+1][0] = computeDigitBounds(entries[lo:hi])
	})
	if err != nil {
		return err
	}
	p, hasDistinctDigits := planRadixPass(extremes[:2*min(sliceCount, len(entries))], len(entries))
	if !hasDistinctDigits {
		return s.sortFromDigit(entries, scratch, s.advancePosition(d, p.lo), parallel)
	}
	return s.runParallelPass(entries, scratch, d, p, parallel)
}

func computeDigitBounds(entries []entry) (lo, hi uint64) {
	lo = math.MaxUint64
	for i := range entries {
		lo, hi = min(lo, entries[i][0]), max(hi, entries[i][0])
	}
	return lo, hi
}

// planRadixPass returns the pass for n digits with the same range as entries, and whether that range has more than one
// value.
func planRadixPass(entries []entry, n int) (p radixPass, hasDistinctDigits bool) {
	lo, hi := computeDigitBounds(entries)
	passBits := min(bits.Len(uint(n)), maxRadixBits)
	p = radixPass{lo: lo, shift: uint(max(bits.Len64(hi-lo)-passBits, 0))}
	p.buckets = int((hi-lo)>>p.shift) + 1
	return p, lo != hi
}

// sortDigits sorts entries by their current digits only.
func sortDigits(entries, scratch []entry, insertionLimit int) {
	if len(entries) > insertionLimit {
		p, hasDistinctDigits := planRadixPass(entries, len(entries))
		if !hasDistinctDigits {
			return
		}
		if len(entries) < 256 {
			p.sortIntoBuckets(entries, scratch, make([]int32, 256)[:p.buckets], insertionLimit)
		} else {
			p.sortIntoBuckets(entries, scratch, make([]int32, 1<<maxRadixBits)[:p.buckets], insertionLimit)
		}
	}
	// Insertion sort: any remaining disorder is within small buckets.
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1][0] > e[0]; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

// sortIntoBuckets scatters entries into buckets, and recursively sorts those larger than insertionLimit.
func (p radixPass) sortIntoBuckets(entries, scratch []entry, ends []int32, insertionLimit int) {
	p.countBuckets(entries, ends)
	convertCountsToOffsets(ends)
	p.scatterEntries(entries, scratch, ends)
	copy(entries, scratch)
	start := int32(0)
	for _, end := range ends {
		if int(end-start) > insertionLimit && p.shift > 0 {
			sortDigits(entries[start:end], scratch[start:end], insertionLimit)
		}
		start = end
	}
}

// prefetchBatchSize is the number of entries whose keys are prefetched together.
const prefetchBatchSize = 512

// sortTies sorts each run of equal digits by the later digits.
func (s *Sorter) sortTies(entries, scratch []entry, d digitPosition) error {
	if d.level+1 == len(s.levels) && s.levels[d.level].fields != nil {
		return nil
	}
	for start, prefetchedEnd := 0, 0; start < len(entries); {
		digit, end := entries[start][0], start+1
		for end < len(entries) && entries[end][0] == digit {
			end++
		}
		if end-start > 1 {
			next := s.advancePosition(d, digit)
			if end > prefetchedEnd && len(entries) > minPrefetchEntries && end-start < prefetchBatchSize {
				prefetchedEnd = min(start+prefetchBatchSize, len(entries))
				s.prefetchTies(entries[start:prefetchedEnd], scratch[start:prefetchedEnd], next)
			}
			if err := s.sortFromDigit(entries[start:end], scratch[start:end], next, RunSerially); err != nil {
				return err
			}
		}
		start = end
	}
	return nil
}

// prefetchTies prefetches the keys for the next digits of tied entries. Short runs would otherwise incur serial cache
// misses.
func (s *Sorter) prefetchTies(entries, scratch []entry, from digitPosition) {
	tied := 0
	for i := 1; i < len(entries); i++ {
		scratch[tied] = entries[i]
		tied += int(kernel.BoolToBit(entries[i][0] == entries[i-1][0]) | kernel.BoolToBit(
			entries[i][0] == entries[min(i+1, len(entries)-1)][0]))
	}
	for l := from.level; l < min(from.level+2, len(s.levels)); l++ {
		s.levels[l].prefetchKeys(scratch[:tied], from.offset)
	}
}

// radixPass distributes entries into buckets by the high bits of their digits.
type radixPass struct {
	lo      uint64
	shift   uint
	buckets int
}

func (p radixPass) countBuckets(entries []entry, counts []int32) {
	for i := range entries {
		counts[(entries[i][0]-p.lo)>>(p.shift&63)]++
	}
}

func convertCountsToOffsets(counts []int32) {
	total := int32(0)
	for bucket, count := range counts {
		counts[bucket], total = total, total+count
	}
}

// scatterEntries copies each entry to its bucket's offset in next, and increments that offset.
func (p radixPass) scatterEntries(from, to []entry, next []int32) {
	for _, e := range from {
		offset := &next[(e[0]-p.lo)>>(p.shift&63)]
		to[*offset] = e
		*offset++
	}
}

func (s *Sorter) runParallelPass(
	entries, scratch []entry, d digitPosition, p radixPass, parallel ParallelRunner,
) error {
	next := make([]int32, sliceCount*p.buckets)
	getSliceCounts := func(slice int) []int32 { return next[slice*p.buckets:][:p.buckets] }
	if err := s.forEachSlice(len(entries), parallel,
		func(slice, lo, hi int) { p.countBuckets(entries[lo:hi], getSliceCounts(slice)) }); err != nil {
		return err
	}
	starts, total := make([]int32, p.buckets+1), int32(0)
	for bucket := range p.buckets {
		for slice := range sliceCount {
			count := &getSliceCounts(slice)[bucket]
			*count, total = total, total+*count
		}
		starts[bucket+1] = total
	}
	err := s.forEachSlice(len(entries), parallel, func(slice, lo, hi int) {
		p.scatterEntries(entries[lo:hi], scratch, getSliceCounts(slice))
	})
	if err != nil {
		return err
	}
	// A bucket with a large fraction of the rows would be a serial bottleneck, so each is sorted afterwards by all
	// workers.
	sortBuckets := func(isLarge bool, outer, inner ParallelRunner) error {
		return outer(p.buckets, func(bucket int) error {
			lo, hi := starts[bucket], starts[bucket+1]
			if int(hi-lo) > max(len(entries)/sliceCount, s.Thresholds.MinParallelSortRows) != isLarge {
				return nil
			}
			copy(entries[lo:hi], scratch[lo:hi])
			return s.sortByDigit(entries[lo:hi], scratch[lo:hi], d, inner)
		})
	}
	if err := sortBuckets(false, parallel, RunSerially); err != nil {
		return err
	}
	return sortBuckets(true, RunSerially, parallel)
}
