package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

func (ex *executor) buildScan(n *plan.Scan) (*pipeline, error) {
	conds, canPass := ex.evalOneTimeFilter(n.Filter)
	if !canPass {
		return ex.newEmptyPipeline(n.DeriveOutputs(nil)), nil
	}
	snapshot, err := ex.openScannedTable(n)
	if err != nil {
		return nil, err
	}
	if n.IndexScan != nil {
		if s, err := ex.buildRangeScan(n, snapshot, conds); s != nil || err != nil {
			return s, err
		}
	}
	ids, remaining, indexed, err := ex.findRowsByIndex(n, snapshot, conds)
	if err != nil {
		return nil, err
	}
	if indexed {
		ex.profile.StartOperator(n).Read.Add(int64(len(ids)))
		return ex.applyConditions(ex.scanRowList(n, snapshot, ids), remaining), nil
	}
	return ex.buildSequentialScan(n, snapshot, conds)
}

// scanRowList returns a pipeline over the columns of n at the positions rows.
func (ex *executor) scanRowList(n *plan.Scan, snapshot *table.Snapshot, rows []int64) *pipeline {
	layout, row := newRowListLayout(rows)
	attachTable(layout, n, snapshot, row, batch.Fetched, false)
	return ex.scanPositions(layout, len(rows))
}

// attachTable adds the columns of n to layout, for the positions in slot row.
func attachTable(
	layout *batch.Layout, n *plan.Scan, snapshot *table.Snapshot, row batch.Slot, origin batch.Origin, nullable bool,
) {
	layout.GetColumn(row).ValueRange = batch.ValueRange{
		Bounded: true, Hi: int64(snapshot.RowCount() - 1), NotNull: !nullable,
	}
	addColumn := func(col plan.ColID, stored *column.Column) {
		valueRange := batch.GetStoredRange(stored)
		valueRange.NotNull = valueRange.NotNull && !nullable
		layout.Add(col, batch.Column{
			Type: stored.Type, ValueRange: valueRange, Origin: origin, Stored: stored, RowSlot: row,
		})
	}
	if n.RowID != plan.NoCol && !snapshot.HasPositionalRowIDs() {
		addColumn(n.RowID, snapshot.GetRowIDColumn())
	} else {
		layout.AddAlias(n.RowID, row)
	}
	for _, col := range n.Cols {
		addColumn(col.Col, snapshot.GetColumn(col.Attr))
	}
}

func (ex *executor) buildSequentialScan(n *plan.Scan, snapshot *table.Snapshot, conds []plan.Expr) (*pipeline, error) {
	candidates, err := ex.searchInvertedIndexes(n, snapshot)
	if err != nil {
		return nil, err
	}
	sc := &scanner{
		snapshot: snapshot, layout: new(batch.Layout), counters: ex.profile.StartOperator(n), thresholds: ex.thresholds,
		candidates: candidates,
	}
	row := sc.layout.Add(plan.NoCol, batch.Column{Type: types.Int8, Origin: batch.Position})
	attachTable(sc.layout, n, snapshot, row, batch.Scanned, false)
	s := &pipeline{
		layout: sc.layout, estimatedRows: float64(min(snapshot.StoredRowCount(), candidates.countCandidates())),
		sourceScan: sc, isInStorageOrder: true,
	}

	// Predicate pushdown: set-membership tests on stored integers cannot fail, so they can run before the other
	// conditions.
	batched, serial := splitAtSession(conds)
	for _, p := range ex.newCompiler(s).CompileConjuncts(batched) {
		if filter := sc.newColumnFilter(p.Membership); filter != nil {
			sc.filters = append(sc.filters, filter)
			narrowValueRange(&sc.layout.GetColumn(p.Membership.Slot).ValueRange, filter.set)
		} else {
			sc.residual = append(sc.residual, p)
		}
	}
	var bloomPredicates []*expr.Predicate
	for _, use := range n.RuntimeFilters {
		r := ex.runtimeFilters[use.ID]
		if r == nil || use.Col == n.RowID {
			continue
		}
		slot := sc.layout.FindSlot(use.Col)
		set, bloomPredicate, err := r.buildColumnFilter(ex, sc, slot)
		if err != nil {
			return nil, err
		}
		if set.CheckCoverage(keys.FullSet.Lo, keys.FullSet.Hi) != keys.All {
			sc.filters = append(sc.filters, &columnFilter{
				column: sc.layout.GetColumn(slot).Stored, set: set, isRuntimeFilter: true,
			})
		}
		if bloomPredicate != nil {
			bloomPredicates = append(bloomPredicates, bloomPredicate)
		}
	}
	if sc.canSkipAllSegments() {
		return ex.newEmptyPipeline(n.DeriveOutputs(nil)), nil
	}
	s.phases = []phase{ex.newRangePhase(snapshot.RowCount(), sc.startWorker)}
	s.phases[0].isEager = snapshot.StoredRowCount() > ex.thresholds.EagerParallelRows
	return ex.applyConditions(ex.appendFilter(s, append(bloomPredicates, sc.residual...), true), serial), nil
}

// narrowValueRange intersects valueRange with the bounds of set, so that downstream operators can use smaller arrays.
func narrowValueRange(valueRange *batch.ValueRange, set keys.Set) {
	if lo, hi := max(valueRange.Lo, set.Lo),
		min(valueRange.Hi, set.Hi); valueRange.Bounded && !set.IsComplement && lo <= hi {
		valueRange.Lo, valueRange.Hi = lo, hi
	}
}
