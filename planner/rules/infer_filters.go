package rules

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
)

// InferFilters propagates comparisons with literals and parameters across the equalities of joins.
//
//	a.id = b.id AND a.id < 9    =>    ... AND b.id < 9
//
// Sound for an input whose unmatched rows are discarded, since the rows that the new condition removes have no match.
// It runs late, because a filter on the right input prevents the proof that every left row has a match.
func InferFilters(r *Rewriter, root plan.Node) plan.Node {
	return (&predicatePushdown{Rewriter: r, visited: map[plan.Node]bool{}}).rewritePlan(root)
}

func (p *predicatePushdown) inferAcrossJoin(j *plan.Join) *plan.Join {
	if j.Kind == plan.Full {
		return j
	}
	left, right := j.Left, p.inferFromEqualities(j.On, j.Left, j.Right)
	if props.YieldsOnlyMatches(j.Kind) {
		left = p.inferFromEqualities(j.On, right, left)
	}
	return copyJoin(j, left, right, j.On)
}

// inferFromEqualities returns to, filtered by the conditions on the columns of from that on equates with columns of to.
func (p *predicatePushdown) inferFromEqualities(on []plan.Expr, from, to plan.Node) plan.Node {
	var derived []plan.Expr
	for _, cond := range on {
		target, other, ok := p.matchEquality(cond, p.getOutputs(to))
		source, isCol := other.(*plan.Col)
		if !ok || !isCol || !p.props.PreservesEquality(source) {
			continue
		}
		for _, known := range p.props.FindConditions(from, source.ID) {
			if c, ok := known.(*plan.Compare); ok && c.Op == function.Ne {
				continue
			}
			if known = (renaming{source.ID: target}).renameExpr(known); !containsExpr(p.props.FindConditions(to,
				target), known) {
				p.recordRewrite("infer_filter")
				derived = append(derived, known)
			}
		}
	}
	return p.pushConds(to, derived, plan.ColSet{})
}

// deriveImpliedConds returns conditions on cols alone that follow from the ORs among conds.
//
//	(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)    =>    a.x IN (1, 3)
func (p *predicatePushdown) deriveImpliedConds(conds []plan.Expr, cols plan.ColSet) []plan.Expr {
	if p.visited != nil || !p.IsEnabled(FilterInference) {
		return nil
	}
	var result []plan.Expr
	for _, cond := range conds {
		if _, ok := cond.(*plan.Or); ok {
			if weaker := weakenCond(cond, cols); !isOneTimeFilter(weaker) {
				p.recordRewrite("imply_filter")
				result = append(result, plan.SplitConjuncts(weaker)...)
			}
		}
	}
	return result
}

// weakenCond replaces by TRUE each part of cond that reads a column outside cols, can fail or is volatile.
func weakenCond(cond plan.Expr, cols plan.ColSet) plan.Expr {
	weakenArg := func(arg plan.Expr) plan.Expr { return weakenCond(arg, cols) }
	switch cond := cond.(type) {
	case *plan.And:
		return buildConjunction(mapSlice(cond.Args, weakenArg))
	case *plan.Or:
		return buildDisjunction(mapSlice(cond.Args, weakenArg))
	}
	if isInfallibleAndStable(cond) && readsOnlyCols(cond, cols) {
		return cond
	}
	return plan.NewBool(true)
}
