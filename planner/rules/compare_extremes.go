package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// CompareWithExtremes shrinks the right input of a subquery's inequality join, which would otherwise compare every pair
// of rows.
//
//	AntiJoin a.x <= b.y        AntiJoin a.x <= top
//	  Scan a              =>     Scan a
//	  Scan b                     Aggregate top = max(b.y), Scan b
//
// If any value satisfies the comparison, the maximum or the minimum does. Where NULL differs from false, as for the
// test of a Mark join, the NULLs form a separate group. That also prevents an empty input from becoming one NULL.
func CompareWithExtremes(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if j, ok := n.(*plan.Join); ok && !j.Kind.YieldsRight() {
			return r.compareWithExtreme(j)
		}
		return n
	})
}

func (r *Rewriter) compareWithExtreme(j *plan.Join) plan.Node {
	rightCols, conds := r.getOutputs(j.Right), listExprs(j)
	var keys plan.ColSet
	others := filterSlice(conds, func(cond plan.Expr) bool {
		key, _, isKey := r.matchEquality(cond, rightCols)
		keys.Add(key)
		return !isKey && readsAny(cond, rightCols)
	})
	if len(others) != 1 || slices.ContainsFunc(conds, isVolatile) {
		return j
	}
	c, ok := others[0].(*plan.Compare)
	if ok && readsAny(c.Left, rightCols) {
		c = &plan.Compare{Op: c.Op.Commutator(), Left: c.Right, Right: c.Left}
	}
	if !ok || readsAny(c.Left, rightCols) || !readsOnlyCols(c.Right, rightCols) || !isInfallibleAndStable(c.Right) {
		return j
	}
	fn := findExtremeAggregate(c)
	if fn == nil || !keys.IsEmpty() && !r.isGroupingProfitable(j, keys.ToSlice()) {
		return j
	}
	r.recordRewrite("compare_with_extreme")
	extreme := plan.AggregateCall{Col: r.columns.Add(fn.Name, c.Right.Type()), Fn: fn, Args: []plan.Expr{c.Right}}
	grouped := &plan.Aggregate{Input: j.Right, Keys: keys.ToSlice(), Calls: []plan.AggregateCall{extreme}}
	if j.Test == others[0] {
		missing := r.newDef("missing", &plan.IsNull{Arg: c.Right})
		grouped.Input, grouped.Keys = addDefs(j.Right, missing), append(grouped.Keys, missing.Col)
	}
	return copyJoin(j, j.Left, grouped, j.On).MapExprs(func(cond plan.Expr) plan.Expr {
		if cond == others[0] {
			return newCompare(c.Op, c.Left, r.newColRef(extreme.Col))
		}
		return cond
	})
}

// isGroupingProfitable reports whether j's right input has several rows per value of keys, and is not the target of a
// selective index lookup.
func (r *Rewriter) isGroupingProfitable(j *plan.Join, keys []plan.ColID) bool {
	rightRows := r.estimateRows(j.Right)
	return r.estimateGroups(j.Right, keys)*minReductionFactor <= rightRows &&
		(r.estimateRows(j.Left)*smallSideRatio >= rightRows || !hasIndexOn(j.Right, keys))
}

// findExtremeAggregate returns max or min, whichever finds the right operand most likely to satisfy c, or nil.
func findExtremeAggregate(c *plan.Compare) *function.Aggregate {
	var name string
	switch c.Op {
	case function.Lt, function.Le:
		name = "max"
	case function.Gt, function.Ge:
		name = "min"
	}
	for _, f := range function.LookupOverloads(name) {
		if fn, ok := f.(*function.Aggregate); ok && fn.Args[0].Is(c.Right.Type()) {
			return fn
		}
	}
	return nil
}
