package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// ChooseEvaluation decides whether the plan may speculate: evaluate a fallible expression for rows for which PostgreSQL
// does not, as a decorrelated subquery or a calculation below a join does. If a speculative plan raises an error, the
// engine runs an exact plan instead, so a statement with observable side effects never speculates.
func ChooseEvaluation(r *Rewriter, root plan.Node) plan.Node {
	r.isExact = r.isExact || r.HasFeature(Effects) && r.isObservable(root)
	if r.disabled&guardingSwitches != 0 && mayRaise(root) && !r.trySpeculate(true) {
		r.disabled &^= guardingSwitches
	}
	// A With, a union branch or a window is computed before its rows are requested, unless the plan is on demand.
	stopsEarly := r.HasFeature(Limits|Subqueries) && r.HasFeature(Withs|Unions|Windows)
	r.query.OnDemand = r.isExact || stopsEarly && r.HasFeature(Withs|Windows) && r.HasFeature(Recursions)
	if stopsEarly && r.HasFeature(Limits) && mayRaise(root) {
		r.trySpeculate(true)
	}
	return root
}

// guardingSwitches are the optimisations that restrict an expression to the rows for which PostgreSQL evaluates it. An
// exact plan requires them.
const guardingSwitches = FilterPushdown | CalculationPullup | LimitPushdown

// isObservable reports whether a part of root that may speculate can have a side effect. The statement's top-level
// write and the nextval calls for its serial columns are exempt, because the engine computes all rows of the write's
// source before them.
func (r *Rewriter) isObservable(root plan.Node) (observable bool) {
	source := plan.FindWriteSource(root)
	isAboveSource := source != nil
	needsSession := func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		if !ok || call.Fn.Volatility != function.Effectful {
			return false
		}
		switch call.Fn.Effect {
		case function.AdvancesSequence:
			return !isAboveSource
		case function.NoEffect: // PostgreSQL may also repeat a stable call that reads no column, during planning
			return !plan.CollectCols(call).IsEmpty()
		}
		return true
	}
	r.walkPlan(root, func(n plan.Node) {
		isAboveSource = isAboveSource && n != source
		switch n := n.(type) {
		case *plan.With:
			observable = observable || r.hasEffects(n.Def)
		case *plan.LockRows:
			observable = true
		case *plan.Generate:
			observable = observable || n.Volatility() == function.Effectful
		}
		plan.ForEachExpr(n, func(e plan.Expr) { observable = observable || plan.Contains(e, needsSession) })
	})
	return observable
}

// RequireExact disables speculation.
func (r *Rewriter) RequireExact() { r.isExact = true }

// trySpeculate reports whether the plan may speculate, and if so records that it does. isStreamed is set if the
// spurious error may occur after some rows have reached the root.
func (r *Rewriter) trySpeculate(isStreamed bool) bool {
	switch {
	case r.isExact:
		return false
	case isStreamed:
		r.query.Speculation = plan.SpeculatesWhileStreaming
	default:
		r.query.Speculation = max(r.query.Speculation, plan.SpeculatesBeforeFirstRow)
	}
	return true
}

// yieldsOneRow reports whether n has exactly one row.
func yieldsOneRow(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Map:
		return yieldsOneRow(n.Input)
	case *plan.Aggregate:
		return len(n.Keys) == 0
	}
	return isOneRow(n)
}

// containsNode reports whether n or a node below it satisfies predicate. It does not visit subqueries.
func containsNode(n plan.Node, predicate func(plan.Node) bool) bool {
	return predicate(n) || slices.ContainsFunc(n.Inputs(), func(input plan.Node) bool {
		return containsNode(input, predicate)
	})
}

func isNode[N plan.Node](n plan.Node) bool {
	_, ok := n.(N)
	return ok
}
