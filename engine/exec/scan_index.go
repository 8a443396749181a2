package exec

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// findRowsByIndex uses an index if the plan names one or a runtime filter is selective enough. It returns the row ids
// in ascending order, and the conditions that remain to be tested.
func (ex *executor) findRowsByIndex(
	n *plan.Scan, snapshot *table.Snapshot, conds []plan.Expr,
) (ids []int64, remaining []plan.Expr, ok bool, err error) {
	ids, remaining, ok, err = ex.findRowsByKeys(n, snapshot, conds)
	if n.Inverted == nil || err != nil || ok && len(ids) < ex.thresholds.MinInvertedSearchRows {
		return ids, remaining, ok, err
	}
	maxCount := ex.thresholds.MaxInvertedListRows
	if ok {
		maxCount = len(ids)
	}
	if candidates, isFound, err := ex.findInvertedCandidates(n, snapshot, maxCount); isFound || err != nil {
		return candidates, conds, isFound, err
	}
	return ids, remaining, ok, nil
}

// findRowsByKeys is findRowsByIndex for the indexes that look up whole keys.
func (ex *executor) findRowsByKeys(
	n *plan.Scan, snapshot *table.Snapshot, conds []plan.Expr,
) (ids []int64, remaining []plan.Expr, ok bool, err error) {
	attrs := n.Index
	values, remaining := ex.evalIndexKeys(n, conds)
	if values == nil {
		attrs, values = ex.findSelectiveRuntimeFilter(n, snapshot)
		remaining = conds
	}
	if values == nil {
		return nil, nil, false, nil
	}
	lookup, err := snapshot.OpenIndex(attrs)
	if err != nil {
		return nil, nil, false, err
	}
	ids, err = ex.lookUpRowIDs(lookup, values,
		max(8*snapshot.StoredRowCount()/ex.thresholds.IndexScanDivisor, 4*values[0].Len()))
	return ids, remaining, ids != nil, err
}

// evalIndexKeys returns the index keys that the equalities or the IN list in conds specify. If evaluation fails it
// returns nil, and the sequential scan raises the error if a row reaches the condition.
func (ex *executor) evalIndexKeys(n *plan.Scan, conds []plan.Expr) (values []*vector.Vector, remaining []plan.Expr) {
	if n.Index == nil {
		return nil, nil
	}
	if exprs, remaining, ok := plan.FindLookupKeys(n, n.Index, conds); ok {
		for _, e := range exprs {
			value, err := expr.EvalConstant(&ex.exprEnv, e)
			if err != nil {
				return nil, nil
			}
			values = append(values, vector.NewFromValues(e.Type(), value))
		}
		return values, remaining
	}
	if list, remaining := findIndexValueList(n, conds); list.Exprs != nil {
		if v := ex.evalValueList(list); v != nil {
			return []*vector.Vector{v}, remaining
		}
	}
	return nil, nil
}

// findIndexValueList returns the first list of values in conds for the index of n, and the other conditions.
func findIndexValueList(n *plan.Scan, conds []plan.Expr) (_ plan.ValueList, remaining []plan.Expr) {
	for i, cond := range conds {
		if attr, list, ok := plan.MatchValueList(n, cond); ok && attr == n.Index[0] {
			return list, slices.Delete(slices.Clone(conds), i, i+1)
		}
	}
	return plan.ValueList{}, conds
}

// evalValueList is evalValues with a vector as the result. It returns nil on error.
func (ex *executor) evalValueList(list plan.ValueList) *vector.Vector {
	values, ok := ex.evalValues(list)
	if !ok {
		return nil
	}
	return vector.NewFromValues(list.Type, values...)
}

// evalValues evaluates list and flattens its arrays. ok is false on error.
func (ex *executor) evalValues(list plan.ValueList) (values []types.Value, ok bool) {
	for _, e := range list.Exprs {
		value, err := expr.EvalConstant(&ex.exprEnv, e)
		switch {
		case err != nil:
			return nil, false
		case list.HasArrays && !value.Null:
			array := types.ReadArray(value.Str)
			values = append(values, array.DecodeValues()...)
		default:
			values = append(values, value)
		}
	}
	return values, true
}

// findSelectiveRuntimeFilter returns the column and keys of a runtime filter that is selective enough for an index
// scan.
func (ex *executor) findSelectiveRuntimeFilter(
	n *plan.Scan, snapshot *table.Snapshot,
) ([]catalog.Attr, []*vector.Vector) {
	for _, use := range n.RuntimeFilters {
		attr, isStored := n.FindAttr(use.Col)
		if r := ex.runtimeFilters[use.ID]; r != nil && isStored && use.Indexed &&
			float64(r.keys.Len())*float64(ex.thresholds.IndexScanDivisor) < snapshot.EstimateDistinctCount(attr) {
			return []catalog.Attr{attr}, []*vector.Vector{r.keys}
		}
	}
	return nil, nil
}

// lookUpRowIDs returns the ids of the rows whose key is in values, or nil if there are more than limit.
func (ex *executor) lookUpRowIDs(lookup *table.Lookup, values []*vector.Vector, limit int) ([]int64, error) {
	keyCount := values[0].Len()
	ids, cursors := make([]int64, 0, min(keyCount, vector.BatchSize)), make([]int64, min(keyCount, vector.BatchSize))
	keyColumns := make([]*vector.Vector, len(values))
	for first := 0; first < keyCount; first += vector.BatchSize {
		rows := cursors[:min(vector.BatchSize, keyCount-first)]
		for i, v := range values {
			keyColumns[i] = new(v.Slice(first, first+len(rows)))
		}
		for lookup.FindFirst(keyColumns, rows); ; lookup.FindNext(rows) {
			if rows = slices.DeleteFunc(rows, func(row int64) bool { return row < 0 }); len(rows) == 0 {
				break
			}
			if len(ids) > limit {
				return nil, nil
			}
			var err error
			if ids, err = memory.GrowSlice(ex.budget, ids, len(ids)+len(rows)); err != nil {
				return nil, err
			}
			ids = append(ids, rows...)
		}
	}
	err := ex.sortRowIDs(ids)
	return slices.Compact(ids), err
}
