package table

import (
	"cmp"
	"context"
	"slices"
	"weak"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
)

const (
	// A table is compacted when at least 1/deadRowDivisor of its rows are dead, and those reach minDeadRows or
	// minDeadBytes.
	deadRowDivisor = 5
	minDeadRows    = 2048
	minDeadBytes   = 4 << 20
	// When memory is low, dead rows suffice that exceed the spare memory and 1/lowMemoryDivisor of the limit.
	lowMemoryDivisor = 128
	// A compaction copies the segments in which at least 1/segmentDeadDivisor of the rows are dead, or at least the
	// table's fraction.
	segmentDeadDivisor = 16
	// rowIDBytes is the size of a row id in a compacted segment. Consecutive ids need no memory.
	rowIDBytes = 4
	// A segment is small, and is joined with its predecessor, below 1/smallSegmentDivisor of the maximum rows and
	// bytes.
	smallSegmentDivisor = 4
)

// HasEnoughDeadRows reports whether the dead rows of v, which may be nil, exceed the compaction thresholds.
func (v *Version) HasEnoughDeadRows() bool {
	if v == nil {
		return false
	}
	deadCount := v.DeadRowCount()
	isLargeFraction := deadCount*deadRowDivisor >= v.storedRowCount
	switch {
	case deadCount == 0 || !isLargeFraction && !v.heap.ledger.IsMemoryLow():
		return false
	case isLargeFraction && deadCount >= minDeadRows:
		return true
	}
	deadBytes := v.Size() / int64(v.storedRowCount) * int64(deadCount)
	return isLargeFraction && deadBytes >= minDeadBytes ||
		v.heap.ledger.IsMemoryLow() &&
			deadBytes >= max(v.heap.ledger.Limit()/lowMemoryDivisor,
				v.heap.ledger.ComputeSpareBytes(column.MergeLimitPercent))
}

// NeedsCompaction reports whether v, which may be nil, has many dead rows, or may have many unused dictionary entries.
func (v *Version) NeedsCompaction() bool {
	return v != nil && (v.HasEnoughDeadRows() || slices.ContainsFunc(v.columns, storedColumn.HasDictionaryGrown))
}

// NeedsMerge reports whether the commit of v, which may be nil, has left a large delta for MergeDeltas.
func (v *Version) NeedsMerge() bool { return v != nil && v.needsMerge }

// Allowance is the memory that one merge or compaction may allocate for copies.
type Allowance struct {
	// StepBytes bounds the total, and MaxBytes a single copy that exceeds StepBytes.
	StepBytes, MaxBytes int64
}

// canCopy reports whether size bytes may be copied after copiedBytes.
func (a Allowance) canCopy(copiedBytes, size int64) bool {
	return size == 0 || copiedBytes+size <= a.StepBytes || copiedBytes == 0 && size <= a.MaxBytes
}

// Progress is the outcome of one merge or compaction.
type Progress struct {
	// HasResult is false if nothing has changed. IsComplete is false if a larger allowance would have changed more.
	HasResult, IsComplete bool
	copiedBytes           int64
	// Original is one of the chunks that have been replaced. It is freed when no snapshot retains it.
	Original weak.Pointer[column.Chunk]
}

// addCopy records a copy of size bytes that replaces original.
func (p *Progress) addCopy(size int64, original *column.Chunk) {
	if p.copiedBytes == 0 {
		p.Original = weak.Make(cmp.Or(original.Previous, original))
	}
	p.copiedBytes += size
}

// MergeDeltas returns v with some of its large deltas merged, or nil if it merges none. It copies at most about one
// chunk of the maximum size, because the caller holds CommitLatch.
func (v *Version) MergeDeltas(allowance Allowance) (merged *Version, progress Progress, err error) {
	allowance.StepBytes = min(allowance.StepBytes, v.heap.getMaxChunkSize())
	progress.IsComplete = true
	for _, c := range v.listMergeCandidates() {
		if !allowance.canCopy(progress.copiedBytes, c.chunk.Size()) {
			progress.IsComplete = false
			continue
		}
		if merged == nil {
			merged, progress.HasResult = v.derive(), true
			merged.columns = slices.Clone(v.columns)
		}
		stored := &merged.columns[c.columnIndex]
		if stored.Values, err = stored.MergeSegment(c.segment); err != nil {
			return nil, Progress{}, err
		}
		progress.addCopy(c.chunk.Size(), c.chunk)
	}
	return merged, progress, nil
}

// mergeCandidate is a chunk with a large delta.
type mergeCandidate struct {
	columnIndex, segment int
	chunk                *column.Chunk
}

// listMergeCandidates returns the chunks to merge, those that free the most memory for each copied byte first.
func (v *Version) listMergeCandidates() (candidates []mergeCandidate) {
	isMemoryLow := v.heap.ledger.IsMemoryLow()
	for i, c := range v.columns {
		for segment := range c.SegmentCount() {
			if chunk := c.GetChunk(segment); chunk.NeedsMerge(isMemoryLow) {
				candidates = append(candidates, mergeCandidate{i, segment, chunk})
			}
		}
	}
	computeFraction := func(c mergeCandidate) float64 {
		return float64(c.chunk.Previous.Size()) / float64(c.chunk.Size())
	}
	slices.SortStableFunc(candidates, func(a, b mergeCandidate) int {
		return cmp.Compare(computeFraction(a), computeFraction(b))
	})
	return candidates
}

// Compaction replaces segments by copies without their dead rows, and dictionaries by copies without unused entries.
// It works on an immutable version, and then applies the changes that were committed meanwhile. So it holds
// CommitLatch only at its start and at its end, and waits for no transaction.
type Compaction struct {
	source, result *Version
	// CommitLatch guards the following fields. pending leads from the contents of result to those of latest.
	pending []*Change
	latest  *Version
}

// StartCompaction starts a compaction of v, the latest version of its table. The caller holds CommitLatch, and must
// later call CopyRows, CatchUp, Finish and Close.
func StartCompaction(v *Version) *Compaction {
	v.heap.compaction = &Compaction{source: v, latest: v}
	return v.heap.compaction
}

// Close ends the compaction, whether or not it has finished.
func (c *Compaction) Close() {
	h := c.source.heap
	h.CommitLatch.Lock()
	defer h.CommitLatch.Unlock()
	h.compaction = nil
}

// SourceSize returns the size in bytes of the table before the compaction.
func (c *Compaction) SourceSize() int64 { return c.source.Size() }

// RecordCommit records that changes have led from the version before to after, which may be nil. The caller holds the
// CommitLatch of before.
func RecordCommit(before, after *Version, changes []Change) {
	if c := before.heap.compaction; c != nil && c.latest == before && len(changes) == 1 &&
		changes[0].Action == Modified {
		c.pending, c.latest = append(c.pending, &changes[0]), after
	}
	if after != nil && after.layout == before.layout {
		after.layout.dropOutdatedIndexes(after)
	}
}

// CopyRows compacts as many segments as allowance permits, and carries over the indexes of t, which may be nil.
func (c *Compaction) CopyRows(ctx context.Context, t *catalog.Table, allowance Allowance) (_ Progress, err error) {
	v := c.source
	if retained := v.heap.exemptLayout.Value(); retained != nil && v.heap.ledger.IsMemoryLow() {
		// Its indexes will be charged again, and their successors may not have been built yet.
		spareBytes := v.heap.ledger.ComputeSpareBytes(column.MergeLimitPercent) - 2*retained.computeIndexSize()
		if spareBytes < 0 {
			return Progress{}, nil
		}
		allowance = Allowance{min(allowance.StepBytes, spareBytes), min(allowance.MaxBytes, spareBytes)}
	}
	isCopied, progress := v.selectSegments(allowance)
	plan := newSegmentPlan(v, v.visibility, isCopied, v.heap.getMaxChunkSize())
	if c.result, err = plan.execute(); err != nil {
		return Progress{}, err
	}
	removedCount := v.storedRowCount - c.result.storedRowCount
	progress.HasResult = removedCount > 0
	for i, stored := range c.result.columns {
		if ctx.Err() != nil || !stored.HasDictionaryGrown() && removedCount*2*deadRowDivisor <= v.storedRowCount {
			continue
		}
		if rebuilt := stored.RebuildDictionary(allowance.MaxBytes - progress.copiedBytes); rebuilt == nil {
			progress.IsComplete = false
		} else if rebuilt != stored.Values {
			c.result.columns[i].Values, progress.HasResult = rebuilt, true
			if stored.SegmentCount() > 0 {
				progress.addCopy(rebuilt.Size(), stored.GetChunk(0))
			}
		}
	}
	if progress.HasResult {
		c.result.copyIndexes(ctx, t, plan)
	}
	return progress, context.Cause(ctx)
}

// selectSegments returns the segments to copy, within allowance.
func (v *Version) selectSegments(allowance Allowance) (isCopied []bool, progress Progress) {
	segments := v.columns.getRowIDs().ListChunks()
	isCopied, progress.IsComplete = make([]bool, len(segments)), true
	if !v.HasEnoughDeadRows() {
		return isCopied, progress
	}
	minDeadFraction := min(1.0/segmentDeadDivisor, float64(v.DeadRowCount())/float64(v.storedRowCount))
	for segment, chunk := range segments {
		visibleCount := v.countVisible(segment)
		size, largest := v.measureSegment(segment)
		// A segment without dead rows never takes the whole allowance.
		isSmall := progress.copiedBytes > 0 && chunk.RowCount*smallSegmentDivisor < column.SegmentRows &&
			largest*smallSegmentDivisor < v.heap.getMaxChunkSize()
		if float64(chunk.RowCount-visibleCount)/float64(chunk.RowCount) < minDeadFraction && !isSmall {
			continue
		}
		deadBytes := size - size*int64(visibleCount)/int64(chunk.RowCount)
		if size -= deadBytes; chunk.IsConsecutive() && visibleCount < chunk.RowCount &&
			deadBytes < rowIDBytes*int64(visibleCount) && v.heap.ledger.IsMemoryLow() {
			continue
		}
		if isCopied[segment] = allowance.canCopy(progress.copiedBytes, size); isCopied[segment] {
			progress.addCopy(size, v.columns[0].GetChunk(segment))
		} else {
			progress.IsComplete = false
		}
	}
	return isCopied, progress
}

// maxCatchUpRounds bounds the attempts to apply concurrent commits without CommitLatch.
const maxCatchUpRounds = 4

// CatchUp applies most of the changes that were committed since the start.
func (c *Compaction) CatchUp() error {
	for range maxCatchUpRounds {
		c.source.heap.CommitLatch.Lock()
		changes := c.pending
		c.pending = nil
		c.source.heap.CommitLatch.Unlock()
		if err := c.applyChanges(changes); err != nil || len(changes) == 0 {
			return err
		}
	}
	return nil
}

func (c *Compaction) applyChanges(changes []*Change) (err error) {
	for i := 0; i < len(changes) && err == nil; i++ {
		layout := c.result.layout
		if c.result, err = c.result.applyModification(changes[i]); err == nil && c.result.layout != layout {
			c.result.layout = newLayout() // the commit itself may have adopted that layout
		}
	}
	return err
}

// Finish returns the compacted equivalent of latest, or nil if DDL has produced that version. The caller holds
// CommitLatch.
func (c *Compaction) Finish(latest *Version) (*Version, error) {
	if latest != c.latest {
		return nil, nil
	}
	if err := c.applyChanges(c.pending); err != nil {
		return nil, err
	}
	c.result.commitSerial = latest.commitSerial
	if h := latest.heap; h.ledger.IsMemoryLow() {
		h.exemptLayout.Value().setExempt(false)
		latest.layout.setExempt(true)
		h.exemptLayout = weak.Make(latest.layout)
	}
	return c.result, nil
}
