package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

// strengthenJoin returns j with the kind that allows the most join orders.
//
//	Filter o.total > 9        Filter o.total > 9
//	  LeftJoin c, o      =>     InnerJoin c, o
//
// An input need not be padded if the ancestors discard every padded row. Counterexample: "o.cid IS NULL" keeps them.
// With at most one match, a Single join cannot raise its error, and an inner join duplicates no row of a Semi join.
func (p *predicatePushdown) strengthenJoin(j *plan.Join, conds []plan.Expr, nullRejected plan.ColSet) *plan.Join {
	dropsPadded := func(side plan.Node) bool {
		return nullRejected.Overlaps(p.getOutputs(side)) || props.RejectsNulls(conds, p.getOutputs(side))
	}
	changeKind := func(kind plan.JoinKind, rule string) {
		p.recordRewrite(rule)
		j = copyJoin(j, j.Left, j.Right, j.On)
		j.Kind = kind
	}
	switch j.Kind {
	case plan.Single:
		if p.props.HasAtMostOneMatch(j.Right, j.On, nil) {
			changeKind(plan.Left, "single_to_left")
		}
	case plan.Semi:
		if allMatch(j.On, isInfallibleAndStable) && p.props.HasAtMostOneMatch(j.Right, j.On, nil) {
			changeKind(plan.Inner, "semi_to_inner")
		}
	case plan.Full:
		if dropsPadded(j.Left) {
			changeKind(plan.Left, "full_to_left")
		} else if dropsPadded(j.Right) {
			j = mirrorJoin(j)
			changeKind(plan.Left, "full_to_left")
		}
	}
	if j.Kind == plan.Left && dropsPadded(j.Right) && !hasGuardedFailure(j.On, p.getOutputs(j.Right)) {
		changeKind(plan.Inner, "left_to_inner")
	}
	return j
}

// hasGuardedFailure reports whether a fallible condition in on follows one that reads only the left input. An inner
// join would push that guard down separately.
func hasGuardedFailure(on []plan.Expr, right plan.ColSet) bool {
	guard := slices.IndexFunc(on, func(cond plan.Expr) bool { return !readsAny(cond, right) })
	return guard >= 0 && slices.ContainsFunc(on[guard+1:], plan.CanFail)
}

// matchAntiJoin matches a left join of which conds keep only the padded rows. It also returns the remaining conditions.
//
//	Filter o.cid IS NULL             Map o.* = NULL
//	  LeftJoin o.cid = c.id    =>      AntiJoin o.cid = c.id
//
// Sound when the tested column cannot be NULL in a matched row.
func (p *predicatePushdown) matchAntiJoin(j *plan.Join, conds []plan.Expr) (plan.Node, []plan.Expr) {
	if j.Kind != plan.Left {
		return nil, nil
	}
	right := p.getOutputs(j.Right)
	index := slices.IndexFunc(conds, func(cond plan.Expr) bool {
		col := matchNullTest(cond)
		return right.Has(col) && (p.props.GetNotNullCols(j.Right).Has(col) || props.FindNullRejectedCols(j.On).Has(col))
	})
	if index < 0 {
		return nil, nil
	}
	p.recordRewrite("left_to_anti")
	// The right input's columns are now defined above the join, so the input needs new ids.
	rightCopy, names := p.duplicatePlan(j.Right)
	anti := &plan.Join{Kind: plan.Anti, Left: j.Left, Right: rightCopy, On: mapSlice(j.On, names.renameExpr)}
	return p.addNullColumns(anti, right), slices.Delete(slices.Clone(conds), index, index+1)
}
