package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// ReduceOuterRows moves conditions and limits below the subqueries and lateral joins that they do not read.
//
//	Filter kind = 'list'               Map n = (SELECT ... body ...)
//	  Map n = (SELECT ... body ...) =>   Filter kind = 'list'
//	    Scan document                      Scan document
//
// Decorrelation materializes the outer rows for two readers, and nothing can be pushed into them afterwards. The rules
// are those of [PushFilters] and [PushLimits], applied only to the subtrees that contain a nested query.
func ReduceOuterRows(r *Rewriter, root plan.Node) plan.Node {
	return r.pushCondsTowardNested(root, nil)
}

func (r *Rewriter) pushTowardNestedQueries(n plan.Node) plan.Node {
	return r.pushCondsTowardNested(n, nil)
}

// pushCondsTowardNested returns n filtered by conds.
func (r *Rewriter) pushCondsTowardNested(n plan.Node, conds []plan.Expr) plan.Node {
	if !r.props.HasNestedQuery(n) {
		return addFilter(n, conds)
	}
	switch n := r.mapSubqueryPlans(n, r.pushTowardNestedQueries).(type) {
	case *plan.Filter:
		return r.pushCondsTowardNested(n.Input,
			slices.Concat(plan.SplitConjuncts(plan.CombineConjuncts(n.Conds)), conds))
	case *plan.Map:
		pushed, remaining := splitPushableWithoutSubqueries(conds, func(cond plan.Expr) (plan.Expr, bool) {
			return inlineDefs(cond, n.Defs)
		})
		return addFilter(addDefs(r.pushCondsTowardNested(n.Input, pushed), n.Defs...), remaining)
	case *plan.Join:
		return r.pushCondsIntoNestedJoin(n, conds)
	case *plan.Union:
		pushed, remaining := splitPushableWithoutSubqueries(conds, newColumnRestriction(r.getOutputs(n)))
		return addFilter(n.WithInputs(mapSlice(n.Branches, func(b plan.Branch) plan.Node {
			return r.pushCondsTowardNested(b.Input, mapSlice(pushed, newRenaming(n.Cols, b.Cols).renameExpr))
		})), remaining)
	case *plan.With:
		r.props.RegisterCTE(n)
		pushed, remaining := splitPushableWithoutSubqueries(conds, newColumnRestriction(r.getOutputs(n)))
		return addFilter(n.WithInputs([]plan.Node{r.pushTowardNestedQueries(n.Def),
			r.pushCondsTowardNested(n.Body, pushed)}), remaining)
	case *plan.Limit:
		n = replaceInput(n, r.pushTowardNestedQueries(n.Input)).(*plan.Limit)
		if n.Count == nil {
			return addFilter(n, conds)
		}
		return addFilter(r.pushLimit(n, r.defersNestedQuery, false), conds)
	case *plan.SecurityBarrier:
		pushed, remaining := partitionSlice(conds, isInfallibleAndStable)
		return addFilter(replaceInput(n, r.pushCondsTowardNested(n.Input, pushed)), remaining)
	default:
		cols := r.findTransparentColumns(n)
		pushed, remaining := splitPushableWithoutSubqueries(conds, func(cond plan.Expr) (plan.Expr, bool) {
			return cond, readsAny(cond, cols) && readsOnlyCols(cond, cols)
		})
		return addFilter(plan.MapInputs(n,
			func(input plan.Node) plan.Node { return r.pushCondsTowardNested(input, pushed) }), remaining)
	}
}

// splitPushableWithoutSubqueries is splitPushable for the conditions that have no subquery. The others do not guard
// them, since PostgreSQL also evaluates a subquery after the cheaper conditions.
func splitPushableWithoutSubqueries(
	conds []plan.Expr, move func(plan.Expr) (plan.Expr, bool),
) (pushed, remaining []plan.Expr) {
	nested, plain := partitionSlice(conds, hasSubquery)
	if pushed, remaining = splitPushable(plain, move); len(pushed) == 0 {
		return nil, conds
	}
	return pushed, append(remaining, nested...)
}

func (r *Rewriter) pushCondsIntoNestedJoin(j *plan.Join, conds []plan.Expr) plan.Node {
	// This pass pushes a condition only into an input that has a nested query, or that a lateral query reads.
	selectCondsForInput := func(side plan.Node, isLateralSource bool) (pushed []plan.Expr) {
		if isLateralSource || r.props.HasNestedQuery(side) {
			pushed, conds = splitPushableWithoutSubqueries(conds, func(cond plan.Expr) (plan.Expr, bool) {
				return cond, readsAny(cond, r.getOutputs(side)) && readsOnlyCols(cond, r.getOutputs(side))
			})
		}
		return pushed
	}
	var left, right []plan.Expr
	if j.Kind != plan.Full {
		left = selectCondsForInput(j.Left, j.Lateral)
	}
	if j.Kind == plan.Inner {
		right = selectCondsForInput(j.Right, false)
	}
	return addFilter(copyJoin(j, r.pushCondsTowardNested(j.Left, left), r.pushCondsTowardNested(j.Right, right), j.On),
		conds)
}

// defersNestedQuery reports whether j yields each left row once, and has a nested query that a limit below j would
// evaluate for fewer rows.
func (r *Rewriter) defersNestedQuery(j *plan.Join) bool {
	switch {
	case !j.Lateral:
		return r.props.HasNestedQuery(j) && r.keepsRowCount(j)
	case r.hasEffects(j.Right):
		return false
	case j.Kind == plan.Left:
		return r.props.HasAtMostOneRow(j.Right)
	}
	return len(j.On) == 0 && yieldsOneRow(j.Right)
}
