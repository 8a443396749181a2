package rules

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

// newEmptyRelation returns a relation with n's columns and no rows.
func (r *Rewriter) newEmptyRelation(n plan.Node) plan.Node {
	return &plan.Values{Cols: r.getOutputs(n).ToSlice()}
}

// propagateEmpty simplifies a node that has an empty input. Counterexample: an aggregate without keys still yields one
// row.
func (r *Rewriter) propagateEmpty(n plan.Node) plan.Node {
	var isEmpty bool
	switch n := n.(type) {
	case *plan.Join:
		return r.propagateEmptyJoin(n)
	case *plan.Aggregate:
		isEmpty = len(n.Keys) > 0 && props.IsEmpty(n.Input)
	case *plan.Limit:
		// An invalid count must still raise its error.
		count, hasCount := props.GetLiteralCount(n.Count)
		_, hasOffset := props.GetLiteralCount(n.Offset)
		valid := (hasCount || n.Count == nil) && (hasOffset || n.Offset == nil)
		isEmpty = valid && (props.IsEmpty(n.Input) || hasCount && count == 0 && !r.hasEffects(n.Input))
	case *plan.Map, *plan.Sort, *plan.Window, *plan.Generate, *plan.Apply, *plan.SecurityBarrier:
		isEmpty = props.IsEmpty(n.Inputs()[0])
	}
	if isEmpty {
		return r.newEmptyRelation(n)
	}
	return n
}

func (r *Rewriter) propagateEmptyJoin(j *plan.Join) plan.Node {
	isLeftEmpty, isRightEmpty := props.IsEmpty(j.Left), props.IsEmpty(j.Right)
	switch {
	case !isLeftEmpty && !isRightEmpty || r.hasEffects(j):
		return j
	case isLeftEmpty && j.Kind == plan.Full:
		return r.propagateEmpty(r.addNullColumns(j.Right, r.getOutputs(j.Left)))
	case isLeftEmpty || props.YieldsOnlyMatches(j.Kind):
		return r.newEmptyRelation(j)
	case j.Kind == plan.Anti:
		return j.Left
	case j.Kind == plan.Mark:
		return addDefs(j.Left, plan.Def{Col: j.Mark, Expr: plan.NewBool(false)})
	}
	return r.addNullColumns(j.Left, r.getOutputs(j.Right))
}
