package exec

import (
	"math"
	"slices"
	"sort"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/sorter"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// topN collects a superset of the first limit rows in key order. Each worker periodically truncates its rows to the
// first limit, and then rejects rows that sort after the last of those. If the first key is a scanned column, that
// cutoff is pushed into the scan, which can skip whole segments.
type topN struct {
	ex         *executor
	keys       []plan.SortKey
	keyIndexes []int
	payload    *payloadLayout
	limit      int
	// withTies is set if the rows that tie with the last one are required too.
	withTies bool
}

// topNCandidates is the per-worker state of a topN.
type topNCandidates struct {
	*topN
	rows *rowBuffer
	// cutoff has the keys of the last row within the limit, as constant vectors. It is nil before the first truncation.
	cutoff []vector.Vector
	// retainedCount is the number of rows after the last truncation.
	retainedCount int
}

func (t *topN) collectCandidates(s *pipeline, counters *metrics.Counters) (*rowBuffer, error) {
	if t.limit == 0 {
		return t.ex.newRowBuffer(t.payload), nil
	}
	workerCandidates := make([]*topNCandidates, t.ex.workerCount())
	err := t.ex.drainPipeline(s, counters, func(w *worker) consumer {
		if workerCandidates[w.index] == nil {
			workerCandidates[w.index] = &topNCandidates{topN: t, rows: t.ex.newRowBuffer(t.payload)}
		}
		return workerCandidates[w.index].newConsumer(w, s)
	})
	if err != nil {
		return nil, err
	}
	var ranges []bufferRange
	for _, local := range workerCandidates {
		if local != nil && local.rows.rowCount > 0 {
			ranges = append(ranges, bufferRange{rowBuffer: local.rows, hi: local.rows.rowCount})
		}
	}
	return t.ex.concatRanges(t.payload, ranges, counters)
}

func (c *topNCandidates) newConsumer(w *worker, s *pipeline) consumer {
	slot := c.payload.slots[c.keyIndexes[0]]
	comparers := make([]expr.Comparer, len(c.keys))
	for i, key := range c.keys {
		comparers[i] = expr.Comparer{Type: c.ex.query.Columns.GetType(key.Col), Scratch: w.scratch}
	}
	var buffer batch.Mask
	var narrower batch.Narrower
	return func(f *batch.LazyBatch) error {
		if c.cutoff != nil {
			if f = narrower.Narrow(f, c.selectRowsBeforeCutoff(buffer[:], comparers, f)); f == nil {
				return nil
			}
		}
		if err := c.rows.appendBatch(f); err != nil ||
			c.rows.rowCount < 2*max(c.limit, c.retainedCount)+c.ex.thresholds.TopNSlackRows {
			return err
		}
		if err := c.truncateCandidates(); err != nil {
			return err
		}
		c.tightenScanBound(s, slot)
		return nil
	}
}

// selectRowsBeforeCutoff returns a superset of the rows of f that sort before the cutoff. It reuses mask.
func (c *topNCandidates) selectRowsBeforeCutoff(mask []uint64, comparers []expr.Comparer, f *batch.LazyBatch) []uint64 {
	var buffers [2]batch.Mask
	mask, tied := mask[:kernel.CountWords(f.Rows)], kernel.FillMask(buffers[0][:], f.Rows)
	clear(mask)
	for i, key := range c.keys {
		v, cutoff := f.LoadColumn(c.payload.slots[c.keyIndexes[i]]), c.cutoff[i].Slice(0, f.Rows)
		before := buffers[1][:copy(buffers[1][:], tied)]
		keepBeforeCutoff(before, key, &comparers[i], v, &cutoff)
		kernel.UnionMask(mask, before)
		if i == len(c.keys)-1 && !c.withTies {
			break
		}
		// Retaining a few tied rows is cheaper than fetching the next key.
		comparers[i].KeepNullSafe(tied, function.NotDistinct, v, &cutoff)
		if i == len(c.keys)-1 || kernel.CountBits(tied) <= f.Rows/c.ex.thresholds.TopNTieDivisor {
			kernel.UnionMask(mask, tied)
			break
		}
	}
	return mask
}

// keepBeforeCutoff keeps in mask the rows whose value in v sorts before cutoff.
func keepBeforeCutoff(mask []uint64, key plan.SortKey, comparer *expr.Comparer, v, cutoff *vector.Vector) {
	var buffer batch.Mask
	nulls := buffer[:copy(buffer[:], mask)]
	dropNullKeys(mask, v)
	if cutoff.IsNull(0) {
		if key.NullsFirst {
			clear(mask)
		}
		return
	}
	kernel.SubtractMask(nulls, mask)
	op := function.Lt
	if key.Descending {
		op = function.Gt
	}
	comparer.KeepMatching(mask, op, v, cutoff)
	if key.NullsFirst {
		kernel.UnionMask(mask, nulls)
	}
}

func (c *topNCandidates) truncateCandidates() error {
	buffered, sortBudget := c.rows, c.ex.budget.NewChild()
	defer sortBudget.Close()
	view := *buffered
	view.budget = sortBudget
	rows, err := c.ex.sortRows(&view, c.keys, c.keyIndexes, sorter.RunSerially)
	if err != nil {
		return err
	}
	c.retainedCount = c.limit
	if c.withTies {
		c.retainedCount += sort.Search(len(rows)-c.limit, func(i int) bool {
			return !c.haveEqualKeys(rows[c.limit-1], rows[c.limit+i])
		})
	}
	retainedRows, retained := make([]int32, c.retainedCount), make([]vector.Vector, len(buffered.vectors))
	kernel.NarrowInts(retainedRows, rows, 0)
	for index := range retained {
		retained[index].Gather(&buffered.vectors[index], retainedRows)
	}
	c.cutoff = vector.ExtendSlice(c.cutoff, len(c.keys))
	last := slices.Repeat([]int32{int32(c.limit - 1)}, vector.BatchSize)
	for i, index := range c.keyIndexes {
		c.cutoff[i].Gather(&retained[index], last)
		c.cutoff[i].Const = true
	}
	buffered.clear()
	return buffered.appendVectors(c.retainedCount, 0, func(index int) *vector.Vector { return &retained[index] })
}

// haveEqualKeys reports whether the rows a and b have equal sort keys.
func (c *topNCandidates) haveEqualKeys(a, b int64) bool {
	for i, index := range c.keyIndexes {
		x, y := c.rows.vectors[index].GetValue(int(a)), c.rows.vectors[index].GetValue(int(b))
		if x.Null != y.Null || !x.Null && c.ex.query.Columns.GetType(c.keys[i].Col).Compare(x, y) != 0 {
			return false
		}
	}
	return true
}

// tightenScanBound pushes the cutoff into the scan that produces the first key, unless the scan has a tighter bound.
func (c *topNCandidates) tightenScanBound(s *pipeline, slot batch.Slot) {
	key, column := c.keys[0], s.layout.GetColumn(slot)
	if s.sourceScan == nil || column.Origin != batch.Scanned || !column.ValueRange.Bounded || c.cutoff[0].IsNull(0) {
		return
	}
	set := keys.NewRange(math.MinInt64, 0)
	switch {
	case column.ValueRange.Encoding == vector.Dictionary:
		return
	case key.Descending:
		set = keys.NewRange(c.cutoff[0].Ints[0], math.MaxInt64)
	default:
		set.Hi = c.cutoff[0].Ints[0]
	}
	if old := s.sourceScan.topNBound.Load(); old == nil || set.Lo > old.set.Lo || set.Hi < old.set.Hi {
		s.sourceScan.topNBound.Store(&columnFilter{column: column.Stored, set: set, keepsNull: key.NullsFirst})
	}
}
