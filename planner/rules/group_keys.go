package rules

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

const maxIndexedForGrouping = 1 << 21

// ReduceGroupKeys groups by a minimal subset of the keys, and makes the others Carried columns.
//
//	Aggregate c.id, c.name, c.phone    =>    Aggregate c.id, carrying c.name, c.phone
//
// Sound for a key that is functionally dependent on the remaining keys. One key always remains, or is replaced by a row
// count test, since an aggregate without keys yields a row even for an empty input.
func ReduceGroupKeys(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteAggregates(root, func(agg *plan.Aggregate) plan.Node {
		if len(agg.Keys) == 0 {
			return agg
		}
		if allMatch(agg.Calls, r.isIdentityOnSingleRow) && r.props.IsUnique(agg.Input, plan.NewColSet(agg.Keys...)) {
			r.recordRewrite("drop_grouping")
			return addDefs(agg.Input, mapSlice(agg.Calls, func(call plan.AggregateCall) plan.Def {
				return plan.Def{Col: call.Col, Expr: r.coalesceWithEmptyResult(call.Args[0].(*plan.Col).ID, call.Fn)}
			})...)
		}
		if scalarAggregate := r.dropLiteralKeys(agg); scalarAggregate != nil {
			return scalarAggregate
		}
		return r.groupByRowID(r.carryDeterminedKeys(agg))
	})
}

// isIdentityOnSingleRow reports whether call returns its argument column for a group of one row. That holds for an
// aggregate that is its own combine function.
func (r *Rewriter) isIdentityOnSingleRow(call plan.AggregateCall) bool {
	if call.Fn.Combine != call.Fn || call.Filter != nil || len(call.Args) != 1 {
		return false
	}
	arg, ok := call.Args[0].(*plan.Col)
	return ok && r.columns.GetType(arg.ID).Is(r.columns.GetType(call.Col))
}

// carryDeterminedKeys moves functionally dependent keys to Carried, trying the most expensive keys first.
func (r *Rewriter) carryDeterminedKeys(agg *plan.Aggregate) *plan.Aggregate {
	groupingRank := func(col plan.ColID) int64 {
		return types.BoolToInt(r.columns.GetType(col).Layout != types.LayoutInt)
	}
	candidates := slices.Clone(agg.Keys)
	slices.Reverse(candidates)
	slices.SortStableFunc(candidates, func(a, b plan.ColID) int {
		return cmp.Compare(groupingRank(b), groupingRank(a))
	})
	keys, carried := agg.Keys, slices.Clip(agg.Carried)
	for _, key := range candidates[:min(len(candidates), maxPairwiseCompared)] {
		others := filterSlice(keys, func(col plan.ColID) bool { return col != key })
		if len(others) > 0 && r.props.FindDeterminedCols(agg.Input, plan.NewColSet(others...)).Has(key) {
			r.recordRewrite("carry_group_key")
			keys, carried = others, append(carried, key)
		}
	}
	return &plan.Aggregate{Input: agg.Input, Keys: keys, Carried: carried, Calls: agg.Calls}
}

// groupByRowID replaces several keys that together identify one row of a table by that row's id.
func (r *Rewriter) groupByRowID(agg *plan.Aggregate) plan.Node {
	if len(agg.Keys) < 2 {
		return agg
	}
	for _, key := range agg.Keys {
		origin, ok := r.props.FindOrigin(agg.Input, key)
		if !ok {
			continue
		}
		scanKeys, others := partitionSlice(agg.Keys, r.getOutputs(origin.Scan).Has)
		if len(scanKeys) < 2 || origin.Padded ||
			!r.props.IsUnique(origin.Scan, plan.NewColSet(scanKeys...)) && !r.isUniqueInData(origin) {
			continue
		}
		if input, rowID := r.addRowID(agg.Input, origin.Scan); rowID != plan.NoCol {
			r.recordRewrite("group_by_row")
			return &plan.Aggregate{
				Input: input, Keys: append(others, rowID), Carried: slices.Concat(agg.Carried, scanKeys),
				Calls: agg.Calls,
			}
		}
	}
	return agg
}

// isUniqueInData reports whether a column that is not a declared key is unique and non-null in the data. The check
// builds an index, so it runs only for a table of moderate size whose statistics suggest uniqueness.
func (r *Rewriter) isUniqueInData(origin props.Origin) bool {
	table, attrs := origin.Scan.Table, []catalog.Attr{origin.Attr}
	rows := r.statistics.EstimateRowCount(table)
	return rows >= minRowsForDataCheck && rows <= maxIndexedForGrouping &&
		r.statistics.GetColumnStats(table, origin.Attr).DistinctCount >= rows*0.9 &&
		r.checkProperty(plan.DataProperty{Kind: plan.NotNull, Table: table, Attrs: attrs}) &&
		r.checkProperty(plan.DataProperty{Kind: plan.Unique, Table: table, Attrs: attrs})
}

// dropLiteralKeys aggregates without keys if all are literals, as in a union branch. Otherwise it returns nil.
func (r *Rewriter) dropLiteralKeys(agg *plan.Aggregate) plan.Node {
	m, ok := agg.Input.(*plan.Map)
	if !ok || len(agg.Carried) > 0 {
		return nil
	}
	keys := plan.NewColSet(agg.Keys...)
	literals, rest := partitionSlice(m.Defs, func(def plan.Def) bool {
		return keys.Has(def.Col) && isLiteral(def.Expr)
	})
	if len(literals) < len(agg.Keys) || plan.CollectCols(listDefExprs(rest)...).Overlaps(keys) {
		return nil
	}
	scalarAggregate := &plan.Aggregate{Input: addDefs(m.Input, rest...), Calls: agg.Calls}
	if plan.CollectMentionedCols(scalarAggregate).Overlaps(keys) {
		return nil
	}
	r.recordRewrite("drop_literal_keys")
	set := &callSet{Rewriter: r, input: scalarAggregate.Input, calls: slices.Clip(agg.Calls)}
	rows := set.addCall(plan.AggregateCall{Col: r.columns.Add("count", types.Int8), Fn: getCountStar()})
	scalarAggregate.Calls = set.calls
	return addDefs(addFilter(scalarAggregate, []plan.Expr{newCompare(function.Gt, r.newColRef(rows), newBigint(0))}),
		literals...)
}
