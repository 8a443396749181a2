package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// retainedScan is the source of a retained pipeline that reads at most MaxRetainedRows rows of a table, or an ordered
// index range.
type retainedScan struct {
	ex     *executor
	node   *plan.Scan
	layout *batch.Layout
	// findRows stores the ascending positions of the run's rows in positions. It returns false if it cannot.
	findRows  func(*table.Snapshot) (bool, error)
	positions vector.Vector
	readCount int
	// orderedRange, if findRows sets it, replaces positions.
	orderedRange *openRange
}

// canRetainScan excludes a sequential scan in which a condition that can fail precedes another, because an ordinary
// scan may test the later one first.
func canRetainScan(n *plan.Scan) bool {
	if n.IndexScan != nil {
		// With residual conditions, an ordinary scan in index order may switch to another access path.
		isInIndexOrder := n.IndexScan.Kind == plan.ExtremeScan || n.IndexScan.Kind == plan.OrderedScan
		return !isInIndexOrder || len(n.IndexScan.Residual) == 0
	}
	return n.Index != nil || n.Inverted != nil || !slices.ContainsFunc(n.Filter[:max(len(n.Filter)-1, 0)], plan.CanFail)
}

func (r *RetainedPlan) buildScan(n *plan.Scan) *pipeline {
	sc := &retainedScan{ex: &r.ex, node: n, layout: new(batch.Layout)}
	conds := sc.chooseAccessPath(r.retainOneTimeFilter(n.Filter))
	// Stored is nil while the pipeline is built, so that no operator copies it into another layout.
	position := sc.layout.Add(plan.NoCol, batch.Column{Type: types.Int8, ValueRange: batch.ValueRange{NotNull: true}})
	slots := make([]batch.Slot, len(n.Cols))
	for i, col := range n.Cols {
		slots[i] = sc.layout.Add(col.Col, batch.Column{
			Type: n.Table.Columns[col.Attr].Type, Origin: batch.Fetched, RowSlot: position,
		})
	}
	if n.RowID != plan.NoCol {
		slots = append(slots,
			sc.layout.Add(n.RowID, batch.Column{Type: types.Int8, Origin: batch.Fetched, RowSlot: position}))
	}
	r.addStartStep(func() (bool, error) { return sc.openTable(slots) })
	r.addClearer(func() {
		sc.orderedRange = nil
		for _, slot := range slots {
			sc.layout.GetColumn(slot).Stored = nil
		}
	})
	id := r.ex.profile.GetID(n)
	start := func(w *worker, next consumer) producer {
		f := w.scratch.NewBatch(sc.layout)
		emitPositions := func() error {
			sc.ex.profile.StartStep(id).Read.Add(int64(sc.readCount))
			if len(sc.positions.Ints) == 0 {
				return nil
			}
			f.BeginRoot(0, len(sc.positions.Ints))
			f.SetColumn(position, &sc.positions)
			return next(f)
		}
		return func(int) error {
			if sc.orderedRange != nil {
				return sc.streamOrderedRange(w, emitPositions)
			}
			return emitPositions()
		}
	}
	return r.ex.applyConditions(&pipeline{layout: sc.layout, phases: []phase{{morselCount: 1, start: start}}}, conds)
}

// streamOrderedRange calls emitPositions for each batch of the range. The batches grow like those of streamRange.
func (sc *retainedScan) streamOrderedRange(w *worker, emitPositions func() error) error {
	batchRows := sc.node.IndexScan.ExpectedEntries + 0.5
	for ; ; batchRows *= batchGrowthFactor {
		batchRows = min(max(batchRows, 1), maxFirstBatchRows)
		sc.positions.Ints = sc.orderedRange.appendRows(sc.positions.Ints[:0], int(batchRows))
		if sc.readCount = len(sc.positions.Ints); sc.readCount == 0 {
			return nil
		}
		if err := emitPositions(); err != nil {
			return err
		}
		if err := w.checkInterrupt(); err != nil {
			return err
		}
	}
}

// isPresorted reports whether the input of n is an index scan in the order of all its keys.
func isPresorted(n *plan.Sort) bool {
	for input := n.Input; ; input = input.Inputs()[0] {
		switch input := input.(type) {
		case *plan.Scan:
			access := input.IndexScan
			return access != nil && access.Kind == plan.OrderedScan && len(access.Order) == len(n.Keys)
		case *plan.Map, *plan.Filter:
		default:
			return false
		}
	}
}

// buildSort builds a sort for which isPresorted is true.
func (r *RetainedPlan) buildSort(n *plan.Sort, required plan.ColSet) (*pipeline, error) {
	r.addStartStep(func() (bool, error) {
		r.ex.statement.streamsGroups = true
		return true, nil
	})
	return r.ex.buildPipeline(n.Input, addSortKeyColumns(required, n.Keys))
}

// chooseAccessPath sets findRows, and returns the conditions that its rows must still pass.
func (sc *retainedScan) chooseAccessPath(conds []plan.Expr) (remaining []plan.Expr) {
	n, ex := sc.node, sc.ex
	if n.IndexScan != nil {
		sc.findRows = sc.readRanges
		return slices.DeleteFunc(slices.Clone(n.IndexScan.Residual), isRowIndependent)
	}
	if n.Index == nil {
		sc.findRows = sc.listVisibleRows
		if n.Inverted != nil {
			sc.findRows = sc.listInvertedCandidates
		}
		return conds
	}
	if exprs, remaining, ok := plan.FindLookupKeys(n, n.Index, conds); ok {
		constants := ex.retained.compileConstants(exprs...)
		sc.findRows = func(snapshot *table.Snapshot) (bool, error) {
			if keys, err := constants.evalVectors(); err == nil {
				return sc.lookUpKeys(snapshot, keys)
			}
			return false, nil
		}
		return remaining
	}
	list, remaining := findIndexValueList(n, conds)
	sc.findRows = func(snapshot *table.Snapshot) (bool, error) {
		if list.Exprs != nil {
			if keys := ex.evalValueList(list); keys != nil && keys.Len() <= ex.thresholds.MaxRetainedRows {
				return sc.lookUpKeys(snapshot, []*vector.Vector{keys})
			}
		}
		return false, nil
	}
	return remaining
}

// openTable finds the rows of a run, and attaches the stored columns to slots.
func (sc *retainedScan) openTable(slots []batch.Slot) (bool, error) {
	snapshot, err := sc.ex.openScannedTable(sc.node)
	if err != nil {
		return false, err
	}
	sc.positions.Ints, sc.positions.Bits = sc.positions.Ints[:0], 31
	if ok, err := sc.findRows(snapshot); !ok || err != nil {
		return false, err
	}
	for i, col := range sc.node.Cols {
		sc.layout.GetColumn(slots[i]).Stored = snapshot.GetColumn(col.Attr)
	}
	if sc.node.RowID != plan.NoCol {
		sc.layout.GetColumn(slots[len(slots)-1]).Stored = snapshot.GetRowIDColumn()
	}
	return true, nil
}

func (sc *retainedScan) readRanges(snapshot *table.Snapshot) (bool, error) {
	access, maxRows := sc.node.IndexScan, sc.ex.thresholds.MaxRetainedRows
	if access.IsStandby && !areIndexesBuilt(access, snapshot) {
		return false, nil
	}
	ranges, err := sc.ex.openRanges(access, snapshot)
	if ranges == nil {
		return false, err
	}
	rows := sc.positions.Ints
	for i := range ranges {
		r := &ranges[i]
		switch r.rewind(); access.Kind {
		case plan.OrderedScan:
			sc.orderedRange = r
			return true, nil
		case plan.ExtremeScan:
			rows = r.appendRows(rows, len(rows)+1)
		default:
			if rows = r.appendRows(rows, maxRows+1); len(rows) > maxRows {
				return false, nil
			}
			slices.Sort(rows)
			rows = slices.Compact(rows)
		}
	}
	sc.positions.Ints, sc.readCount = rows, len(rows)
	return true, nil
}

func (sc *retainedScan) listInvertedCandidates(snapshot *table.Snapshot) (bool, error) {
	rows, ok, err := sc.ex.findInvertedCandidates(sc.node, snapshot, sc.ex.thresholds.MaxRetainedRows)
	sc.positions.Ints, sc.readCount = append(sc.positions.Ints, rows...), len(rows)
	return ok, err
}

func (sc *retainedScan) listVisibleRows(snapshot *table.Snapshot) (bool, error) {
	extents := snapshot.ListExtents()
	sc.readCount = 0
	for _, extent := range extents {
		sc.readCount += extent.End - extent.First
	}
	if sc.readCount > sc.ex.thresholds.MaxRetainedRows {
		return false, nil
	}
	for _, extent := range extents {
		for position := int64(extent.First); position < int64(extent.End); position++ {
			if snapshot.IsVisible(position) {
				sc.positions.Ints = append(sc.positions.Ints, position)
			}
		}
	}
	return true, nil
}

func (sc *retainedScan) lookUpKeys(snapshot *table.Snapshot, keys []*vector.Vector) (bool, error) {
	lookup, err := snapshot.OpenIndex(sc.node.Index)
	if err != nil {
		return false, err
	}
	maxRows, keyCount := sc.ex.thresholds.MaxRetainedRows, keys[0].Len()
	if keyCount == 0 {
		sc.readCount = 0
		return true, nil
	}
	// The rows found are at the start of positions, and each key's cursor follows them.
	positions, foundCount := slices.Grow(sc.positions.Ints, keyCount)[:keyCount], 0
	for lookup.FindFirst(keys, positions); ; lookup.FindNext(positions[foundCount:]) {
		rows := slices.DeleteFunc(positions[foundCount:], func(row int64) bool { return row < 0 })
		if foundCount += len(rows); foundCount > maxRows {
			return false, nil
		}
		if positions = append(positions[:foundCount], rows...); len(rows) == 0 {
			break
		}
	}
	slices.Sort(positions)
	sc.positions.Ints = slices.Compact(positions)
	sc.readCount = len(sc.positions.Ints)
	return true, nil
}
