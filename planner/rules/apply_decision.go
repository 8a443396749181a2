package rules

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// needsApply reports whether the correlated query sub must be a subplan. If it becomes a join and can raise an error,
// the plan is marked speculative.
func (r *Rewriter) needsApply(sub *plan.Subquery, outer outerContext, isSemiJoin bool) bool {
	mayStop := !math.IsInf(outer.requestedRows, 1)
	// A recursion has already emitted the rows of its earlier iterations, so an exact plan could not replace it.
	mustBeExact := r.HasFeature(Recursions) && containsNode(outer.input, isNode[*plan.SharedScan]) &&
		r.subqueryMayRaise(sub)
	switch {
	case r.cannotDecorrelate(sub.Root, r.getMaxNesting()-countLevels(sub, outer.node)) ||
		readsBothSidesOfFullJoin(outer.node, sub) || !plan.IsDeterministic(sub):
		return true
	case r.HasFeature(Effects) && containsNode(outer.input, isWrite):
		// A join would find the conflicts of all rows before the first is written, or speculate after the write.
		return true
	case mustBeExact && !r.isExactAsOfQuery(sub, outer):
		return true
	case r.HasFeature(Recursions) &&
		(r.mayStopRecursionEarly(sub, mayStop) || mayStop && containsNode(outer.input, isNode[*plan.Recursive])):
		return true
	case r.isExact && !isSemiJoin && plan.GetTreeVolatility(outer.node) == function.Effectful:
		// A join would evaluate all outer rows first, including their side effects.
		return true
	case r.IsEnabled(ApplyByCost) && r.prefersApply(sub, outer):
		return true
	}
	return !mustBeExact && r.subqueryMayRaise(sub) && !r.trySpeculate(outer.dropsRows && !failsBeforeFirstRow(sub))
}

func isWrite(n plan.Node) bool { return isNode[*plan.FindConflict](n) || isNode[*plan.Modify](n) }

// failsBeforeFirstRow reports whether every fallible expression of sub is below an aggregate, which a join computes
// completely before it yields a row.
func failsBeforeFirstRow(sub *plan.Subquery) bool {
	n := sub.Root
	for isNode[*plan.Map](n) && allMatch(listExprs(n), isInfallibleAndStable) {
		n = n.Inputs()[0]
	}
	return yieldsOneRow(n) && isNode[*plan.Aggregate](n) && (sub.Result == nil || isInfallibleAndStable(sub.Result))
}

// maxDecorrelatedLevels bounds the nesting depth of the correlated queries that become joins. Each level multiplies the
// cost of decorrelation.
const maxDecorrelatedLevels = 4

// getMaxNesting returns how many levels may become joins here. Within a subplan, they would run again for each outer
// row.
func (r *Rewriter) getMaxNesting() int {
	if r.subPlanDepth > 0 {
		return 1
	}
	return maxDecorrelatedLevels
}

// countLevels returns 0 for a subquery of parent that becomes a join without reading the outer rows twice, and
// otherwise 1.
func countLevels(sub *plan.Subquery, parent plan.Node) int {
	if !sub.IsCorrelated() {
		return 0
	}
	isComplex := func(n plan.Node) bool {
		return !isNode[*plan.Scan](n) && !isNode[*plan.Filter](n) && !isNode[*plan.Map](n)
	}
	isTest := sub.Kind == plan.ExistsSubquery || sub.Kind == plan.AnySubquery
	if isTest && isNode[*plan.Filter](parent) && readsOnlyCols(sub, plan.DeriveOutputs(parent)) &&
		!containsNode(stripExistsLimit(sub), isComplex) {
		return 0
	}
	return 1
}

// cannotDecorrelate reports whether n has a part that no join can express, or is nested deeper than levelsLeft.
func (r *Rewriter) cannotDecorrelate(n plan.Node, levelsLeft int) bool {
	if levelsLeft < 0 {
		return true
	}
	readsColumn := func(e plan.Expr) bool { return !plan.CollectCols(e).IsEmpty() }
	switch n := n.(type) {
	case *plan.Limit:
		if readsColumn(n.Count) || readsColumn(n.Offset) {
			return true
		}
	case *plan.Window:
		if slices.ContainsFunc(n.Calls, func(call plan.WindowCall) bool {
			return readsColumn(call.Frame.Start.Offset) || readsColumn(call.Frame.End.Offset)
		}) {
			return true
		}
	case *plan.Join:
		if n.Lateral && r.cannotDecorrelate(n.Right, levelsLeft-1) {
			return true
		}
	}
	return slices.ContainsFunc(plan.ListSubqueries(n), func(sub *plan.Subquery) bool {
		return r.cannotDecorrelate(sub.Root, levelsLeft-countLevels(sub, n)) || readsBothSidesOfFullJoin(n, sub)
	}) || slices.ContainsFunc(n.Inputs(), func(input plan.Node) bool { return r.cannotDecorrelate(input, levelsLeft) })
}

func readsBothSidesOfFullJoin(n plan.Node, sub *plan.Subquery) bool {
	j, ok := n.(*plan.Join)
	return ok && j.Kind == plan.Full && readsAny(sub, plan.DeriveOutputs(j.Left)) &&
		readsAny(sub, plan.DeriveOutputs(j.Right))
}

// mayStopRecursionEarly reports whether a recursion within sub, which may be infinite, can be stopped before it
// completes.
func (r *Rewriter) mayStopRecursionEarly(sub *plan.Subquery, mayStop bool) bool {
	recursive := false
	mayStop = mayStop && sub.Kind == plan.RowsSubquery
	r.walkPlan(plan.WrapInNode(sub), func(n plan.Node) {
		recursive = recursive || isNode[*plan.Recursive](n)
		mayStop = mayStop || isNode[*plan.Limit](n) ||
			slices.ContainsFunc(plan.ListSubqueries(n), func(sub *plan.Subquery) bool {
				return sub.Kind == plan.ExistsSubquery || sub.Kind == plan.AnySubquery
			})
	})
	return recursive && mayStop
}

// needsLazyEvaluation reports whether an ANY over an uncorrelated query must be a subplan. A join would run that query
// even if no row evaluates the ANY.
func (r *Rewriter) needsLazyEvaluation(sub *plan.Subquery) bool {
	return mayRaise(sub.Root) && !r.trySpeculate(false)
}
