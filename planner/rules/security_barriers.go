package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// DropBarriers removes each SecurityBarrier above which no condition can fail.
//
// Sound because a condition that cannot fail reveals nothing about the rows that the view filters out.
func DropBarriers(r *Rewriter, root plan.Node) plan.Node { return r.dropBarriers(root, false, false) }

// dropBarriers rewrites n. hasCondition is set if there is a condition above n, and mayLeak if one of those can fail.
func (r *Rewriter) dropBarriers(n plan.Node, hasCondition, mayLeak bool) plan.Node {
	switch n := n.(type) {
	case *plan.SecurityBarrier:
		if !mayLeak {
			return r.dropBarriers(n.Input, hasCondition, mayLeak)
		}
	case *plan.Filter:
		hasCondition = true
	case *plan.Join:
		// Decorrelation applies the conditions of a lateral right side to the left rows.
		hasCondition = true
		mayLeak = mayLeak || n.Lateral && mayRaise(n.Right)
	case *plan.With:
		// The conditions of any reader may be pushed to directly above the definition.
		return n.WithInputs([]plan.Node{
			r.dropBarriers(n.Def, true, true), r.dropBarriers(n.Body, hasCondition, mayLeak),
		})
	}
	exprs := listExprs(n)
	hasCondition = hasCondition || slices.ContainsFunc(exprs, hasSubquery)
	mayLeak = mayLeak || hasCondition && !allMatch(exprs, isInfallibleAndStable)
	return r.mapChildren(n, func(child plan.Node) plan.Node { return r.dropBarriers(child, hasCondition, mayLeak) })
}

// SealBarriers replaces each SecurityBarrier by a Limit without count or offset, through which join ordering moves no
// condition.
func SealBarriers(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if barrier, ok := n.(*plan.SecurityBarrier); ok {
			return &plan.Limit{Input: barrier.Input}
		}
		return n
	})
}
