package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/storage/btree"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// rangeScan is one execution of a plan.IndexScan.
type rangeScan struct {
	*executor
	node     *plan.Scan
	snapshot *table.Snapshot
	// residual has the conditions that a row in a range must still pass.
	residual []plan.Expr
	ranges   []openRange
}

// openRange is a plan.IndexRange with its bounds evaluated and its index built.
type openRange struct {
	*indexReader
	intervals  []btree.Interval
	isBackward bool
}

func (r *openRange) rewind() { r.seek(r.intervals, r.isBackward) }

// buildRangeScan returns the pipeline of n.IndexScan, or nil if n needs another access path. conds is n.Filter without
// the one-time conditions.
func (ex *executor) buildRangeScan(n *plan.Scan, snapshot *table.Snapshot, conds []plan.Expr) (*pipeline, error) {
	if n.IndexScan.IsStandby && !ex.shouldOpenStandbyIndex(n, snapshot) {
		return nil, nil
	}
	ranges, err := ex.openRanges(n.IndexScan, snapshot)
	if ranges == nil {
		return nil, err
	}
	s := &rangeScan{executor: ex, node: n, snapshot: snapshot, ranges: ranges}
	for _, cond := range n.IndexScan.Residual {
		if slices.Contains(conds, cond) {
			s.residual = append(s.residual, cond)
		}
	}
	switch n.IndexScan.Kind {
	case plan.OrderedScan:
		return s.buildOrderedScan()
	case plan.ExtremeScan:
		return s.buildExtremeScan()
	default:
		return s.buildUnorderedScan()
	}
}

// openRanges returns nil if a range of access cannot be used.
func (ex *executor) openRanges(access *plan.IndexScan, snapshot *table.Snapshot) ([]openRange, error) {
	ranges := make([]openRange, len(access.Ranges))
	for i, r := range access.Ranges {
		intervals, ok := ex.evalIntervals(r)
		if !ok {
			return nil, nil
		}
		reader, err := ex.openIndexReader(r.Definition, snapshot)
		if reader == nil {
			return nil, err
		}
		ranges[i] = openRange{reader, intervals, r.IsBackward}
	}
	return ranges, nil
}

func areIndexesBuilt(access *plan.IndexScan, snapshot *table.Snapshot) bool {
	return !slices.ContainsFunc(access.Ranges, func(r *plan.IndexRange) bool {
		return !isIndexBuilt(r.Definition, snapshot)
	})
}

// shouldOpenStandbyIndex reports whether the indexes of n are built, or a sample shows that the ranges are narrow
// enough to justify building them.
func (ex *executor) shouldOpenStandbyIndex(n *plan.Scan, snapshot *table.Snapshot) bool {
	if areIndexesBuilt(n.IndexScan, snapshot) {
		return true
	}
	statistics := statisticsProvider{env: &Env{Env: ex.exprEnv, Snapshot: ex.Snapshot}}
	selectivity, ok := statistics.SampleSelectivity(&plan.Scan{Table: n.Table, Cols: n.Cols, Filter: n.IndexScan.Conds})
	return ok && 2*selectivity < n.IndexScan.MaxRowFraction
}

// countRangeEntries returns the number of entries in ranges, including those of invisible rows.
func countRangeEntries(ranges []openRange) (count int) {
	for _, r := range ranges {
		count += r.countEntries(r.intervals)
	}
	return count
}

// countSelectivity returns the selectivity of scan.Filter from the size of the ranges of scan.IndexScan. ok is false if
// an index is not built, or a sample would be more accurate because of the residual conditions.
func (p *statisticsProvider) countSelectivity(
	scan *plan.Scan, snapshot *table.Snapshot,
) (selectivity float64, ok bool) {
	if scan.IndexScan == nil || !areIndexesBuilt(scan.IndexScan, snapshot) {
		return 0, false
	}
	ex := &executor{
		Env: p.env, exprEnv: p.env.Env, thresholds: p.env.Thresholds.OrDefault(), budget: p.env.Memory,
	}
	ranges, _ := ex.openRanges(scan.IndexScan, snapshot)
	selectivity = min(float64(max(countRangeEntries(ranges), 1))/float64(max(snapshot.VisibleRowCount(), 1)), 1)
	return selectivity, ranges != nil && (len(scan.IndexScan.Residual) == 0 || selectivity*sampleRows < 1)
}

// getMaxEntries returns the number of entries above which a sequential scan is cheaper.
func (s *rangeScan) getMaxEntries() int {
	return max(int(s.node.IndexScan.MaxRowFraction*float64(s.snapshot.StoredRowCount())),
		s.thresholds.MinIndexScanEntries)
}

// buildUnorderedScan returns nil if the ranges are too wide.
func (s *rangeScan) buildUnorderedScan() (*pipeline, error) {
	maxEntries, entryCount := s.getMaxEntries(), countRangeEntries(s.ranges)
	// Up to this many entries may be dead, and cheap to skip.
	if entryCount-(s.snapshot.StoredRowCount()-s.snapshot.VisibleRowCount()) > maxEntries {
		return nil, nil
	}
	var rows []int64
	for i := range s.ranges {
		s.ranges[i].rewind()
		for hasMore := true; hasMore; {
			length := len(rows) + min(entryCount+1, vector.BatchSize)
			var err error
			if rows, err = memory.GrowSlice(s.budget, rows, length); err != nil {
				return nil, err
			}
			if rows = s.ranges[i].appendRows(rows, length); len(rows) > maxEntries {
				return nil, nil
			}
			if err := s.checkInterrupt(); err != nil {
				return nil, err
			}
			hasMore = len(rows) == length
		}
	}
	if err := s.sortRowIDs(rows); err != nil {
		return nil, err
	}
	rows = slices.Compact(rows)
	s.profile.StartOperator(s.node).Read.Add(int64(len(rows)))
	return s.applyConditions(s.scanRowList(s.node, s.snapshot, rows), s.residual), nil
}

// buildOrderedScan returns nil if the first qualifying rows are too far apart in the index.
func (s *rangeScan) buildOrderedScan() (*pipeline, error) {
	r := &s.ranges[0]
	var firstRows []int64
	// A condition that needs the session is too costly to evaluate ahead of the consumer, and twice for firstRows.
	if len(s.residual) > 0 && !slices.ContainsFunc(s.residual, needsSession) {
		rows, isDense, err := s.findFirstRows(r)
		switch {
		case isEvaluationError(err): // the consumer may stop before the row that fails
			r.rewind()
		case err != nil || !isDense:
			return nil, err
		default:
			firstRows = rows
		}
	} else {
		r.rewind()
	}
	ordered := s.streamRange(r, firstRows, func(int) bool { return true })
	ordered.presortedKeys, ordered.isInStorageOrder = s.node.IndexScan.Order, true
	return ordered, nil
}

// buildExtremeScan returns the first qualifying row of each range, or nil if one is too far from the start.
func (s *rangeScan) buildExtremeScan() (*pipeline, error) {
	var extremes []int64
	for i := range s.ranges {
		r := &s.ranges[i]
		if len(s.residual) == 0 {
			r.rewind()
			extremes = r.appendRows(extremes, len(extremes)+1)
			s.profile.StartOperator(s.node).Read.Add(1)
			continue
		}
		rows, isDense, err := s.findFirstRows(r)
		if len(rows) > 0 && (err == nil || isEvaluationError(err)) {
			extremes = append(extremes, rows[0])
		} else if err != nil || !isDense {
			return nil, err
		}
	}
	return s.scanRowList(s.node, s.snapshot, extremes), nil
}

// findFirstRows reads r from its start until it has the requested number of rows that pass the residual conditions, or
// a batch of them, and returns all that it has found. isDense is false if another access path would find them faster.
func (s *rangeScan) findFirstRows(r *openRange) (rows []int64, isDense bool, err error) {
	requestedRows, maxEntries := s.node.IndexScan.RequestedRows, float64(s.getMaxEntries())
	sampledRows := min(requestedRows, vector.BatchSize)
	isDense = true
	r.rewind()
	stream := s.streamRange(r, nil, func(readCount int) bool {
		isComplete := float64(len(rows)) >= sampledRows
		isDense = isComplete || float64(readCount) <= maxEntries*sampledRows/requestedRows
		return isDense && !isComplete
	})
	err = s.deliverRows(stream, []batch.Slot{streamedRowSlot}, func(positions *vector.Batch) error {
		rows = append(rows, positions.Columns[0].Ints...)
		return nil
	})
	return rows, isDense, err
}

const (
	// streamedRowSlot has the positions in the pipeline of streamRange.
	streamedRowSlot batch.Slot = 0
	// The first batch of streamRange has at most maxFirstBatchRows rows, and each later one batchGrowthFactor times as
	// many as the one before.
	maxFirstBatchRows, batchGrowthFactor = 128, 4
)

// streamRange returns a pipeline over the qualifying rows among firstRows and then among the unread rows of r. Its
// batches start small, because the consumer is expected to stop early. After each batch of r it calls shouldContinue
// with the number of rows read.
func (s *rangeScan) streamRange(r *openRange, firstRows []int64, shouldContinue func(readCount int) bool) *pipeline {
	layout, counters := new(batch.Layout), s.profile.StartOperator(s.node)
	layout.Add(plan.NoCol, batch.Column{Type: types.Int8})
	attachTable(layout, s.node, s.snapshot, streamedRowSlot, batch.Fetched, false)
	expectedRows := max(s.node.IndexScan.ExpectedEntries, 1)
	start := func(w *worker, next consumer) producer {
		f, positions, buffer := w.scratch.NewBatch(layout), []*vector.Vector{{Bits: 31}}, w.scratch.NewInts()
		emit := func(rows []int64) error {
			if err := w.checkInterrupt(); err != nil {
				return err
			}
			positions[0].Ints = rows
			f.FillRoot(len(rows), positions)
			return next(f)
		}
		return func(int) error {
			for rows := range slices.Chunk(firstRows, vector.BatchSize) {
				if err := emit(rows); err != nil {
					return err
				}
			}
			batchRows := int(min(expectedRows+0.5, maxFirstBatchRows))
			for readCount := 0; ; batchRows = min(batchRows*batchGrowthFactor, vector.BatchSize) {
				rows := r.appendRows(buffer[:0], batchRows)
				if len(rows) == 0 {
					return nil
				}
				readCount += len(rows)
				counters.Read.Add(int64(len(rows)))
				if err := emit(rows); err != nil || len(rows) < batchRows || !shouldContinue(readCount) {
					return err
				}
			}
		}
	}
	stream := &pipeline{layout: layout, phases: []phase{{morselCount: 1, start: start}}, estimatedRows: expectedRows}
	return s.applyConditions(stream, s.residual)
}
