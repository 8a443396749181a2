package rules

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/types"
)

const (
	// smallSideRatio is the factor by which an input must be smaller than the join tree's result to keep its
	// calculations.
	smallSideRatio = 16
	// defaultLimit is the assumed value of a LIMIT that is a parameter.
	defaultLimit = 100
)

// PullUpCalculations moves Maps above joins. They then run only for the rows that the joins output, and join ordering
// gets one join tree whose inputs are plain scans, which it can access by index.
//
//	LeftJoin                          Map state = CASE WHEN h.row IS NOT NULL THEN coalesce(h.s, '') END
//	  Scan i                    =>      LeftJoin
//	  Map state = coalesce(h.s, '')       Scan i
//	    Scan h                            Scan h
//
// On a padded input, a calculation must be NULL for a padded row. A null-preserving calculation moves unchanged, and
// any other is guarded by a match marker. It stays below the join where that is cheaper: on an input that is much
// smaller than the result, or that must be computed completely anyway.
func PullUpCalculations(r *Rewriter, root plan.Node) plan.Node {
	return r.pullUpNode(root, math.Inf(1))
}

// pullUpNode rewrites n. rowLimit is the maximum number of its rows that are consumed.
func (r *Rewriter) pullUpNode(n plan.Node, rowLimit float64) plan.Node {
	switch n := n.(type) {
	case *plan.Join, *plan.Filter:
		tree := &joinTree{Rewriter: r, top: n, rowLimit: rowLimit}
		core, defs := tree.liftDefs(n)
		return addDefs(core, defs...)
	case *plan.Limit:
		rowLimit = math.Inf(1)
		if r.IsEnabled(LimitPushdown) {
			rowLimit = countRequestedRows(n)
		}
	case *plan.Map:
		n = r.mapSubqueryPlans(n, r.pullUpUnlimited).(*plan.Map)
		return addDefs(r.pullUpNode(n.Input, rowLimit), n.Defs...)
	case *plan.Sort:
	default:
		return r.mapChildren(n, r.pullUpUnlimited)
	}
	return replaceInput(n, r.pullUpNode(n.Inputs()[0], rowLimit))
}

func (r *Rewriter) pullUpUnlimited(n plan.Node) plan.Node { return PullUpCalculations(r, n) }

// joinTree is a contiguous tree of joins, filters and Maps, whose calculations are moved to its root.
type joinTree struct {
	*Rewriter
	top      plan.Node
	rowLimit float64
}

// liftDefs splits n into a core plan and the definitions to evaluate above it.
func (t *joinTree) liftDefs(n plan.Node) (plan.Node, []plan.Def) {
	switch n := n.(type) {
	case *plan.Map:
		if slices.ContainsFunc(listDefExprs(n.Defs), isVolatile) {
			break
		}
		core, defs := t.liftDefs(n.Input)
		return core, slices.Concat(defs, t.mapSubqueryPlans(n, t.pullUpUnlimited).(*plan.Map).Defs)
	case *plan.Filter:
		n = t.mapSubqueryPlans(n, t.pullUpUnlimited).(*plan.Filter)
		core, defs := t.liftDefs(n.Input)
		if conds, ok := inlineDefsInAll(n.Conds, defs); ok &&
			(allMatch(conds, isInfallibleAndStable) || allMatch(listDefExprs(defs), isInfallibleAndStable)) {
			return addFilter(core, t.simplifyConds(conds)), defs
		}
		below, above := splitDefs(defs, plan.CollectCols(n.Conds...))
		return addFilter(addDefs(core, below...), n.Conds), above
	case *plan.Join:
		n = t.mapSubqueryPlans(n, t.pullUpUnlimited).(*plan.Join)
		left, leftDefs := t.liftFromInput(n, n.Left, true, n.Kind.PadsLeft())
		right, rightDefs := t.liftFromInput(n, n.Right, n.Kind.YieldsRight(), n.Kind.PadsRight())
		return copyJoin(n, left, right, n.On), slices.Concat(leftDefs, rightDefs)
	}
	return t.pullUpUnlimited(n), nil
}

func (t *joinTree) liftFromInput(j *plan.Join, side plan.Node, yielded, padded bool) (plan.Node, []plan.Def) {
	if !yielded {
		return t.pullUpUnlimited(side), nil
	}
	core, defs := t.liftDefs(side)
	below, above := splitDefs(defs, plan.CollectCols(listExprs(j)...))
	if len(above) == 0 {
		return addDefs(core, defs...), nil
	}
	if !isScanOrJoin(core) || t.estimateRows(core)*smallSideRatio < min(t.rowLimit, t.estimateRows(t.top)) {
		// Below the join, a calculation is also evaluated for the rows that the join discards.
		if !isFlattened(core) || allMatch(listDefExprs(above), isInfallibleAndStable) || t.trySpeculate(true) {
			return addDefs(core, defs...), nil
		}
	}
	lower := addDefs(core, below...)
	if padded {
		cols := t.getOutputs(lower)
		var matched plan.Expr
		if !allMatch(above, func(def plan.Def) bool {
			return props.PreservesNulls(def.Expr, cols.Union(collectDefCols(above)))
		}) {
			if lower, matched = t.addMatchMarker(lower); matched == nil {
				return addDefs(core, defs...), nil
			}
		}
		above = applyGuardToDefs(above, matched, cols)
	}
	t.recordRewrite("pull_up_calculation")
	return lower, above
}

// isScanOrJoin reports whether moving a Map off n helps join ordering or lookups.
func isScanOrJoin(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Scan, *plan.Join:
		return true
	case *plan.Filter:
		return isScanOrJoin(n.Input)
	}
	return false
}

// isFlattened reports whether PostgreSQL merges a subquery over n into the query above, and so computes its select list
// after the joins.
func isFlattened(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Aggregate, *plan.Window, *plan.Sort, *plan.Limit, *plan.Map, *plan.SecurityBarrier:
		return false
	case *plan.Filter:
		return isFlattened(n.Input)
	}
	return true
}

// applyGuardToDefs makes defs NULL where matched is not true, given that the columns in padded are NULL in those rows.
func applyGuardToDefs(defs []plan.Def, matched plan.Expr, padded plan.ColSet) []plan.Def {
	padded = padded.Union(collectDefCols(defs))
	return mapSlice(defs, func(def plan.Def) plan.Def {
		if !props.PreservesNulls(def.Expr, padded) {
			def.Expr = newConditional(matched, def.Expr)
		}
		return def
	})
}

// addMatchMarker returns n and a condition that distinguishes its rows from padded rows, or a nil condition if n has no
// non-null column.
func (r *Rewriter) addMatchMarker(n plan.Node) (plan.Node, plan.Expr) {
	if withRowID, rowID := r.addRowID(n, nil); rowID != plan.NoCol {
		return withRowID, newIsNotNull(r.newColRef(rowID))
	}
	for col := range r.props.GetNotNullCols(n).All() {
		return n, newIsNotNull(r.newColRef(col))
	}
	return n, nil
}

// addRowID makes n output the RowID of a scan that it does not pad: target, or any scan if target is nil.
func (r *Rewriter) addRowID(n plan.Node, target *plan.Scan) (plan.Node, plan.ColID) {
	rowID := plan.NoCol
	withRowID := r.replaceScan(n, target, false, func(scan plan.Scan) plan.Node {
		if scan.RowID == plan.NoCol {
			scan.RowID = r.columns.Add("rowid", types.Int8)
		}
		rowID = scan.RowID
		return &scan
	})
	if withRowID == nil {
		return n, plan.NoCol
	}
	return withRowID, rowID
}

// replaceScan applies edit to a scan whose added columns n would output: target, or the first scan if target is nil. It
// returns nil if there is none, or if an outer join pads it and allowsPadding is false.
func (r *Rewriter) replaceScan(
	n plan.Node, target *plan.Scan, allowsPadding bool, edit func(plan.Scan) plan.Node,
) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		if target == nil || n == target {
			return edit(*n)
		}
	case *plan.Map, *plan.Filter, *plan.Sort, *plan.Limit, *plan.Window:
		if input := r.replaceScan(n.Inputs()[0], target, allowsPadding, edit); input != nil {
			return replaceInput(n, input)
		}
	case *plan.Join:
		if allowsPadding || !n.Kind.PadsLeft() {
			if left := r.replaceScan(n.Left, target, allowsPadding, edit); left != nil {
				return copyJoin(n, left, n.Right, n.On)
			}
		}
		if n.Kind.YieldsRight() && (allowsPadding || !n.Kind.PadsRight()) {
			if right := r.replaceScan(n.Right, target, allowsPadding, edit); right != nil {
				return copyJoin(n, n.Left, right, n.On)
			}
		}
	}
	return nil
}
