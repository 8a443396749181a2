package rules

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// The nodes in this file process all rows for one left row together. They remain correct for many left rows if they
// partition their input by columns that separate those row sets.

// derivePartitionKeys returns h and such partitioning columns, for a node that evaluates exprs.
//
// An unbound h stays unbound if its conditions are equalities with the outer columns, since each left row then selects
// one whole partition. Counterexample: under "v.field < h.field", the row sets overlap.
func (d *dependentJoin) derivePartitionKeys(h hoistedPlan, exprs []plan.Expr) (hoistedPlan, []plan.ColID) {
	if h.outerValues == nil && len(h.deferredDefs) == 0 && !d.readsPendingCols(h, exprs...) &&
		allMatch(exprs, isInfallibleAndStable) {
		if keyed, keys, ok := d.partitionByEqualities(h); ok {
			return keyed, keys
		}
	}
	h = d.bindOuterValues(h)
	return h, d.appendOuterCols(nil, h.outerValues)
}

func (d *dependentJoin) partitionByEqualities(h hoistedPlan) (keyed hoistedPlan, keys []plan.ColID, ok bool) {
	keyed = hoistedPlan{node: h.node, order: h.order}
	inner := d.getOutputs(h.node)
	for _, cond := range h.conds {
		if isVolatile(cond) {
			return h, nil, false
		}
		if readsAny(cond, inner) {
			key, isKey := plan.MatchJoinKey(cond, inner)
			if !isKey {
				return h, nil, false
			}
			def := d.newDef("key", key.Right)
			keyed.node, keys = addDefs(keyed.node, def), append(keys, def.Col)
			cond = newCompare(cond.(*plan.Compare).Op, key.Left, d.newColRef(def.Col))
		}
		keyed.conds = append(keyed.conds, cond)
	}
	return keyed, keys, true
}

// applyAggregate applies n to its hoisted input. It yields no row where that has none, even if n has no keys.
func (d *dependentJoin) applyAggregate(n *plan.Aggregate, input hoistedPlan) hoistedPlan {
	h, keys := d.derivePartitionKeys(input, listExprs(n))
	if slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool { return call.Fn.OrderSensitive }) {
		h.node = addSort(h.node, h.order)
	}
	grouped := &plan.Aggregate{Input: h.node, Keys: slices.Concat(keys, n.Keys), Carried: n.Carried, Calls: n.Calls}
	h.node, h.order = grouped.MapExprs(h.outerValues.renameExpr), nil
	return h
}

func (d *dependentJoin) hoistWindow(n *plan.Window) hoistedPlan {
	h, keys := d.derivePartitionKeys(d.hoistNode(n.Input), listExprs(n))
	window := &plan.Window{
		Input: addSort(h.node, h.order), Partition: slices.Concat(keys, n.Partition), Order: n.Order, Calls: n.Calls,
	}
	h.node, h.order = window.MapExprs(h.outerValues.renameExpr), nil
	return h
}

// applyLimit applies n to its hoisted input, with the join asOf if that is not nil. Otherwise it numbers the rows for
// each left row with a window function, and filters on a range of those numbers.
func (d *dependentJoin) applyLimit(n *plan.Limit, asOf *plan.Join, input hoistedPlan) hoistedPlan {
	if asOf != nil {
		d.recordRewrite("join_domain")
		values, names := d.buildOuterValues()
		return hoistedPlan{node: d.joinAsOf(asOf, values, names, input), outerValues: names, order: input.order}
	}
	h, keys := d.derivePartitionKeys(input, nil)
	window := &plan.Window{Input: h.node, Partition: keys, Order: h.order}
	addRankingCall := func(name string) plan.Expr {
		call := plan.WindowCall{Col: d.columns.Add(name, types.Int8), Fn: function.MustLookup[*function.Window](name)}
		window.Calls = append(window.Calls, call)
		return d.newColRef(call.Col)
	}
	h.node = window
	var conds []plan.Expr
	position := addRankingCall("row_number")
	last := position
	if len(n.Ties) > 0 {
		last = addRankingCall("rank")
	}
	if n.Offset != nil {
		offset := newCoalesce(n.Offset, newBigint(0))
		if !isRepeatable(offset) {
			def := d.newDef("offset", offset)
			h, offset = d.applyDefs(h, []plan.Def{def}), d.newColRef(def.Col)
		}
		conds = append(conds, newCompare(function.Gt, position, offset))
		last = &plan.Call{
			Fn:   function.MustLookup[*function.Scalar]("-", types.Int8, types.Int8),
			Args: []plan.Expr{last, offset}, T: types.Int8,
		}
	}
	if n.Count != nil {
		count := d.simplifyExpr(newCoalesce(n.Count, newBigint(math.MaxInt64)))
		if last == position && plan.Equal(count, newBigint(1)) {
			// an equality proves that at most one row remains
			conds = append(conds, newCompare(function.Eq, position, count))
		} else {
			conds = append(conds, newCompare(function.Le, last, count))
		}
	}
	return d.applyConds(h, conds)
}
