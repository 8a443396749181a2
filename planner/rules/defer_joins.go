package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// joinDeferral removes joins from a join tree, so that they can run later, above a top-N or an aggregate.
//
// Any join except a full join, removed from a side that is not padded, commutes with the joins above it unless they
// read its right input. Joins that are themselves deferred may read it.
type joinDeferral struct {
	*Rewriter
	// accept reports whether to defer a join whose right input no remaining node reads.
	accept func(*plan.Join) bool
	// joins are the deferred joins, outermost first.
	joins []*plan.Join
}

// extractJoins returns n without the accepted joins. The result still outputs requiredCols.
func (d *joinDeferral) extractJoins(n plan.Node, requiredCols plan.ColSet) plan.Node {
	if plan.GetNodeVolatility(n).IsVolatile() {
		return n
	}
	switch n := n.(type) {
	case *plan.Filter:
		return replaceInput(n, d.extractJoins(n.Input, requiredCols.Union(plan.CollectCols(n.Conds...))))
	case *plan.Join:
		if n.Kind != plan.Full && d.tryDeferJoin(n, requiredCols) {
			return d.extractJoins(n.Left, requiredCols)
		}
		if n.Lateral {
			requiredCols = requiredCols.Union(plan.CollectCols(n.On...)).Union(plan.CollectOuterCols(n.Right))
			return copyJoin(n, d.extractJoins(n.Left, requiredCols), n.Right, n.On)
		}
		if n.Kind == plan.Inner && d.tryDeferJoin(mirrorJoin(n), requiredCols) {
			return d.extractJoins(n.Right, requiredCols)
		}
		if n.Kind == plan.Full || n.Kind == plan.Single {
			return n
		}
		requiredCols = requiredCols.Union(plan.CollectCols(listExprs(n)...))
		left, right := d.extractJoins(n.Left, requiredCols), n.Right
		if n.Kind == plan.Inner {
			right = d.extractJoins(right, requiredCols)
		}
		return n.WithInputs([]plan.Node{left, right})
	}
	return n
}

func (d *joinDeferral) tryDeferJoin(j *plan.Join, requiredCols plan.ColSet) bool {
	if requiredCols.Overlaps(d.getOutputs(j.Right)) || requiredCols.Has(j.Mark) || !d.accept(j) {
		return false
	}
	d.joins = append(d.joins, j)
	return true
}

// collectReadCols returns the columns that the deferred joins read.
func (d *joinDeferral) collectReadCols() plan.ColSet {
	var cols plan.ColSet
	for _, j := range d.joins {
		cols.AddAll(plan.CollectCols(listExprs(j)...))
	}
	return cols
}

// reapplyJoins applies the deferred joins to n.
func (d *joinDeferral) reapplyJoins(n plan.Node) plan.Node {
	for _, j := range slices.Backward(d.joins) {
		n = copyJoin(j, n, j.Right, j.On)
	}
	return n
}
