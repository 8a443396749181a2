package exec

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// columnFilter keeps the rows whose stored integer is in a set.
type columnFilter struct {
	column    *column.Column
	set       keys.Set
	keepsNull bool
	// isRuntimeFilter marks a filter that is only an optimization, and so may be disabled.
	isRuntimeFilter bool
}

// checkZoneMap returns how many rows of segment can pass, according to its zone map.
func (c *columnFilter) checkZoneMap(segment int) keys.Coverage {
	chunk, nullCoverage := c.column.Chunks[segment], keys.None
	if c.keepsNull {
		nullCoverage = keys.All
	}
	if chunk.Min > chunk.Max {
		return nullCoverage
	}
	if coverage := c.set.CheckCoverage(chunk.Min, chunk.Max); chunk.NullCount == 0 || coverage == nullCoverage {
		return coverage
	}
	return keys.Some
}

// filterRows filters the rows lo to hi (exclusive) of segment on their packed representation. It may overwrite
// scratchMask.
func (c *columnFilter) filterRows(mask, scratchMask []uint64, segment, lo, hi int) {
	c.filterChunk(c.column.Chunks[segment], mask, scratchMask, lo, hi)
}

// filterDelta tests the rows that the delta of chunk replaces, and passes the others to filterChunk.
func (c *columnFilter) filterDelta(chunk *column.Chunk, mask, scratchMask []uint64, lo, hi int) {
	var passed []int32
	for offsets, values := range chunk.ScanDelta(lo, hi) {
		inSet := kernel.FillMask(scratchMask[:cap(scratchMask)], len(offsets))
		c.set.KeepInts(inSet, values.Ints)
		for i, offset := range offsets {
			row := offset - int32(lo)
			if row < 0 || int(offset) >= hi || !kernel.HasBit(mask, int(row)) {
				continue
			}
			mask[row>>6] &^= 1 << (row & 63)
			if isNull := values.IsNull(i); isNull && c.keepsNull || !isNull && kernel.HasBit(inSet, i) {
				passed = append(passed, row)
			}
		}
	}
	c.filterChunk(chunk.Previous, mask, scratchMask, lo, hi)
	for _, row := range passed {
		mask[row>>6] |= 1 << (row & 63)
	}
}

func (c *columnFilter) filterChunk(chunk *column.Chunk, mask, scratchMask []uint64, lo, hi int) {
	if chunk.Previous != nil {
		c.filterDelta(chunk, mask, scratchMask, lo, hi)
		return
	}
	if chunk.NullCount == 0 {
		c.set.KeepPacked(mask, chunk.GetPacked(lo, hi), chunk.Base, chunk.Min, chunk.Max)
		return
	}
	valid, nulls := chunk.Valid[lo>>6:], scratchMask[:copy(scratchMask, mask)]
	kernel.IntersectMask(mask, valid)
	c.set.KeepPacked(mask, chunk.GetPacked(lo, hi), chunk.Base, chunk.Min, chunk.Max)
	if c.keepsNull {
		kernel.SubtractMask(nulls, valid)
		kernel.UnionMask(mask, nulls)
	}
}

// scanner reads a table in row order. It filters a whole morsel on the stored encoding, one column at a time, and emits
// batches of the remaining rows.
type scanner struct {
	snapshot   *table.Snapshot
	layout     *batch.Layout
	counters   *metrics.Counters
	thresholds *tuning.Thresholds
	filters    []*columnFilter
	// residual has the other conditions, which are tested on the batches.
	residual []*expr.Predicate
	// candidates, if set, has the rows that a search in GIN indexes has not excluded. No other row is read.
	candidates candidateSet
	// topNBound is a filter that a top-N operator tightens during the scan.
	topNBound atomic.Pointer[columnFilter]
}

type morselMask [column.SegmentRows / 64]uint64

// filterState has one worker's selectivity statistics for a filter.
type filterState struct {
	*columnFilter
	testedRows, passedRows int
}

// computeRank returns the filter's cost per removed row. Filters run in ascending rank.
func (s *filterState) computeRank() float64 {
	cost := 1.0
	if s.set.Bits != nil {
		cost = 4
	}
	return cost * float64(s.testedRows+1) / float64(s.testedRows+1-s.passedRows)
}

// isIneffective reports whether the filter is a runtime filter bitmap that passed over 7/8 of at least trialRows rows.
func (s *filterState) isIneffective(trialRows int) bool {
	return s.isRuntimeFilter && s.set.Bits != nil && s.testedRows >= trialRows && s.passedRows > s.testedRows/8*7
}

// scanWorker is the per-worker state of a scan.
type scanWorker struct {
	*scanner
	states      []filterState
	root, child *batch.LazyBatch
	sel         []int32
	next        consumer
}

var morselMaskPool = sync.Pool{New: func() any { return new([2]morselMask) }}

func (sc *scanner) startWorker(w *worker, next consumer) func(first, rows int) error {
	sw := &scanWorker{
		scanner: sc, root: w.scratch.NewBatch(sc.layout), child: w.scratch.NewBatch(sc.layout),
		sel: w.scratch.NewSelectionVector(), next: next,
	}
	for _, filter := range sc.filters {
		sw.states = append(sw.states, filterState{columnFilter: filter})
	}
	return sw.scanMorsel
}

func (sw *scanWorker) scanMorsel(first, rows int) error {
	segment, lo := first>>column.SegmentBits, first&(column.SegmentRows-1)
	if rows = min(rows, sw.snapshot.GetSegmentRowCount(segment)-lo); rows <= 0 {
		return nil
	}
	bound := sw.topNBound.Load()
	excludes := func(c *columnFilter) bool { return c != nil && c.checkZoneMap(segment) == keys.None }
	if excludes(bound) || slices.ContainsFunc(sw.filters, excludes) || sw.isSegmentRuledOut(segment) {
		return nil
	}
	masks := morselMaskPool.Get().(*[2]morselMask)
	defer morselMaskPool.Put(masks)
	mask, scratchMask := kernel.FillMask(masks[0][:], rows), masks[1][:]
	if deleted := sw.snapshot.GetDeletionBitmap(segment); len(deleted) > lo>>6 {
		kernel.SubtractMask(mask, deleted[lo>>6:])
	}
	readRows := rows
	if sw.candidates != nil {
		sw.candidates.filterMorsel(mask, first)
		readRows = kernel.CountBits(mask)
	}
	sw.counters.Read.Add(int64(readRows))
	if bound != nil {
		bound.filterRows(mask, scratchMask, segment, lo, lo+rows)
	}
	remainingRows := kernel.CountBits(mask)
	slices.SortStableFunc(sw.states, func(a, b filterState) int {
		return cmp.Compare(a.computeRank(), b.computeRank())
	})
	for i := range sw.states {
		state := &sw.states[i]
		if remainingRows == 0 || state.isIneffective(2*sw.thresholds.RuntimeFilterTrialRows) {
			continue
		}
		state.filterRows(mask, scratchMask, segment, lo, lo+rows)
		passedRows := kernel.CountBits(mask)
		if state.isRuntimeFilter {
			sw.counters.RuntimeFiltered.Add(int64(remainingRows - passedRows))
		}
		state.testedRows += remainingRows
		state.passedRows += passedRows
		remainingRows = passedRows
	}
	switch {
	case remainingRows == 0:
		return nil
	case remainingRows > rows/sw.thresholds.DenseScanDivisor:
		return sw.emitDenseBatches(first, rows, mask)
	default:
		return sw.emitSparseBatches(first, rows, mask)
	}
}

// emitDenseBatches emits one batch per vector.BatchSize stored rows, so that columns are read sequentially.
func (sw *scanWorker) emitDenseBatches(first, rows int, mask []uint64) error {
	for offset := 0; offset < rows; offset += vector.BatchSize {
		n := min(vector.BatchSize, rows-offset)
		batchMask, f := mask[offset>>6:][:kernel.CountWords(n)], sw.root
		f.BeginRoot(first+offset, n)
		if passedRows := kernel.CountBits(batchMask); passedRows == 0 {
			continue
		} else if passedRows < n {
			f = sw.child
			f.SelectRows(sw.root, kernel.Subset{Positions: kernel.ExtractPositions(sw.sel, batchMask), Mask: batchMask})
		}
		if err := sw.next(f); err != nil {
			return err
		}
	}
	return nil
}

// emitSparseBatches packs sparsely selected rows into full batches, so that columns are gathered.
func (sw *scanWorker) emitSparseBatches(first, rows int, mask []uint64) error {
	sw.root.BeginRoot(first, rows)
	for word := 0; word < len(mask); {
		var sel []int32
		sel, word = kernel.ExtractNextPositions(sw.sel[:vector.BatchSize], mask, word)
		if len(sel) == 0 {
			break
		}
		sw.child.SelectRows(sw.root, kernel.Subset{Positions: sel})
		if err := sw.next(sw.child); err != nil {
			return err
		}
	}
	return nil
}
