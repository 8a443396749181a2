package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
)

// condPlacement assigns the conditions in and above a join to its inputs, its ON clause, or a filter above it.
type condPlacement struct{ left, right, on, above []plan.Expr }

// pushIntoJoin pushes conditions into a join.
//
// A condition from above may be pushed into an input that is not padded, and one from ON into an input that is not
// preserved. Counterexample: below "c LEFT JOIN o ON c.active", c.active would discard the customers that the join
// pads.
func (p *predicatePushdown) pushIntoJoin(j *plan.Join, conds []plan.Expr, nullRejected plan.ColSet) plan.Node {
	j = copyJoin(j, j.Left, j.Right,
		mapSlice(plan.SplitConjuncts(plan.CombineConjuncts(j.On)), func(cond plan.Expr) plan.Expr {
			return p.makeKeyStrict(cond, j)
		}))
	if p.IsEnabled(JoinSimplification) {
		j = p.strengthenJoin(j, conds, nullRejected)
		if anti, rest := p.matchAntiJoin(j, conds); anti != nil {
			return p.pushConds(anti, rest, nullRejected)
		}
	}
	if j.Kind != plan.Full && slices.ContainsFunc(j.On, isNeverTrue) && !p.hasEffects(j.Right) {
		return p.pushConds(p.propagateEmpty(copyJoin(j, j.Left, p.newEmptyRelation(j.Right), nil)), conds, nullRejected)
	}
	placed := p.distributeConds(j, conds)

	leftRejected, rightRejected := nullRejected, nullRejected
	if j.Kind != plan.Full {
		rightRejected = nullRejected.Union(props.FindNullRejectedCols(placed.on))
	}
	if props.YieldsOnlyMatches(j.Kind) {
		leftRejected = rightRejected
	}
	if j.Kind == plan.AsOf {
		// A right row that an ancestor discards still prevents the later rows from matching.
		rightRejected = props.FindNullRejectedCols(placed.on)
	}
	j = copyJoin(j, p.pushConds(j.Left, placed.left, leftRejected), p.pushConds(j.Right, placed.right, rightRejected),
		orderConds(placed.on))
	if p.visited != nil {
		j = p.inferAcrossJoin(j)
	}
	return p.attachFilter(p.propagateEmpty(j), placed.above)
}

// makeKeyStrict turns IS NOT DISTINCT FROM into = if a side is never NULL, so that indexes and null rejection apply.
func (p *predicatePushdown) makeKeyStrict(cond plan.Expr, j *plan.Join) plan.Expr {
	c, ok := cond.(*plan.Compare)
	if !ok || c.Op != function.NotDistinct {
		return cond
	}
	notNull := p.props.GetNotNullCols(j.Left).Union(p.props.GetNotNullCols(j.Right))
	if props.IsNeverNull(c.Left, notNull) || props.IsNeverNull(c.Right, notNull) {
		return newCompare(function.Eq, c.Left, c.Right)
	}
	return cond
}

// distributeConds assigns j.On and conds. It may mutate j, which must be the caller's private copy.
func (p *predicatePushdown) distributeConds(j *plan.Join, conds []plan.Expr) condPlacement {
	left, right := p.getOutputs(j.Left), p.getOutputs(j.Right)
	var placed condPlacement
	switch j.Kind {
	case plan.Full:
		return condPlacement{on: j.On, above: conds}
	case plan.Inner:
		placed = distributeInnerJoinConds(slices.Concat(j.On, conds), left, right)
		if !allMatch(placed.on, func(cond plan.Expr) bool { return slices.Contains(j.On, cond) }) {
			// The cardinality declared for the original condition guarantees no match under a stricter one.
			j.Declared.Left, j.Declared.Right = min(j.Declared.Left, plan.AtMostOne),
				min(j.Declared.Right, plan.AtMostOne)
		}
	default:
		placed = distributeOnClause(j, left, right)
		pushed, above := splitPushableWithVolatile(conds, newColumnRestriction(left))
		placed.left, placed.above = slices.Concat(placed.left, pushed, p.deriveImpliedConds(above, left)), above
	}
	if props.YieldsOnlyMatches(j.Kind) {
		placed.left = append(placed.left, p.deriveImpliedConds(placed.on, left)...)
	}
	placed.right = append(placed.right, p.deriveImpliedConds(placed.on, right)...)
	return placed
}

func distributeInnerJoinConds(conds []plan.Expr, left, right plan.ColSet) condPlacement {
	var placed condPlacement
	for _, cond := range conds {
		switch cols := plan.CollectCols(cond); {
		case cols.IsEmpty() || isUnmovable(cond):
			placed.above = append(placed.above, cond)
		case cols.IsSubsetOf(left):
			placed.left = append(placed.left, cond)
		case cols.IsSubsetOf(right):
			placed.right = append(placed.right, cond)
		case isVolatile(cond):
			placed.above = append(placed.above, cond)
		default:
			placed.on = append(placed.on, cond)
		}
	}
	return placed
}

// distributeOnClause assigns the ON conditions of a join that is neither inner nor full. Keys guard no other condition,
// as in an inner join, except in a Single join, which represents a subquery that ran only for its matching rows.
func distributeOnClause(j *plan.Join, left, right plan.ColSet) condPlacement {
	var placed condPlacement
	guarded := false
	for _, cond := range j.On {
		cols := plan.CollectCols(cond)
		movable := !cols.IsEmpty() && !isUnmovable(cond) && (!guarded || !plan.CanFail(cond))
		switch {
		case movable && cols.IsSubsetOf(right):
			placed.right = append(placed.right, cond)
		case movable && cols.IsSubsetOf(left) && j.Kind == plan.Semi && isInfallibleAndStable(cond):
			placed.left = append(placed.left, cond)
		default:
			_, isKey := plan.MatchJoinKey(cond, right)
			placed.on = append(placed.on, cond)
			guarded = guarded || !isKey || j.Kind == plan.Single
		}
	}
	return placed
}
