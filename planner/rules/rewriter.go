// Package rules rewrites a bound plan into an equivalent one that is cheaper to run. Each rule has a file, which
// explains why it is sound. Package planner defines the order in which they run.
//
// Besides the result rows, every rule preserves the columns that the ancestors read, the number of evaluations of a
// volatile expression per row, and the guards of a fallible expression. Such an expression is never evaluated for a row
// that an earlier condition would have removed, unless the plan is speculative ([ChooseEvaluation]) or it is a
// condition that runs before an inner or semi join, as in PostgreSQL.
//
// Start with [Rewriter], then [PushFilters] and [Prune].
package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/planner/cost"
)

// Rewriter is the state that the passes over one query share.
type Rewriter struct {
	IndexPolicy
	query              *plan.Query
	columns            *plan.Columns
	statistics         plan.StatisticsProvider
	props              *props.Cache
	disabled           Switches
	trustsDeclarations bool
	features           Features
	// checks holds the CHECK constraints that read one column, by that column.
	checks    map[plan.ColID][]plan.Expr
	estimator *cost.Estimator
	// isExact disables speculation. See [ChooseEvaluation].
	isExact bool
	// distrustsConstraints is set if the snapshot may violate table constraints. See [DropConstraints].
	distrustsConstraints bool
	// subPlanDepth counts the subplans around the node that [ChooseApply] is visiting.
	subPlanDepth int
	// recursiveStepDepth counts the recursive steps around that node.
	recursiveStepDepth int
}

// Pass rewrites a whole plan.
type Pass func(r *Rewriter, root plan.Node) plan.Node

// NewRewriter returns a rewriter that changes q: its root, columns, outputs, guards and notes.
func NewRewriter(
	q *plan.Query, statistics plan.StatisticsProvider, disabled Switches, trustDeclarations bool,
) *Rewriter {
	return &Rewriter{
		query: q, columns: q.Columns, statistics: statistics, props: props.New(q.Columns),
		disabled: disabled, trustsDeclarations: trustDeclarations, features: ^Features(0),
	}
}

// RunPass applies a pass to the query.
func (r *Rewriter) RunPass(pass Pass) error {
	return r.columns.RunInterruptibly(r.statistics.CheckInterrupt, func() error {
		r.query.Root = pass(r, r.query.Root)
		return nil
	})
}

// IsEnabled reports whether all optimisations in s are enabled.
func (r *Rewriter) IsEnabled(s Switches) bool { return r.disabled&s == 0 }

// recordRewrite counts one application of rule.
func (r *Rewriter) recordRewrite(rule string) {
	r.columns.PollInterrupt()
	r.query.RecordRewrite(rule)
}

func (r *Rewriter) addNote(note plan.Note) { r.query.Notes = append(r.query.Notes, note) }

// checkProperty reports whether the data satisfies property, and records the result as a guard of the plan.
func (r *Rewriter) checkProperty(property plan.DataProperty) bool {
	for _, g := range r.query.Guards {
		if g.Kind == property.Kind && g.Table == property.Table && g.Target == property.Target &&
			slices.Equal(g.Attrs, property.Attrs) &&
			slices.Equal(g.TargetAttrs, property.TargetAttrs) &&
			slices.EqualFunc(g.FixedValues, property.FixedValues, plan.Equal) {
			return g.Satisfied
		}
	}
	isSatisfied := r.statistics.CheckProperty(property)
	r.query.Guards = append(r.query.Guards, plan.Guard{DataProperty: property, Satisfied: isSatisfied})
	return isSatisfied
}

// Query returns the query that is being rewritten.
func (r *Rewriter) Query() *plan.Query { return r.query }

// Statistics returns the statistics of the query's snapshot.
func (r *Rewriter) Statistics() plan.StatisticsProvider { return r.statistics }

// ResetEstimator discards the cached estimates, which refer to nodes that earlier passes have replaced.
func (r *Rewriter) ResetEstimator() { r.estimator = nil }

// Estimator returns the estimator that the passes share.
func (r *Rewriter) Estimator() *cost.Estimator {
	if r.estimator == nil {
		r.estimator = cost.NewEstimator(r.query.Columns, r.statistics)
	}
	return r.estimator
}

func (r *Rewriter) estimateRows(n plan.Node) float64 { return r.Estimator().EstimateRows(n) }

// estimateGroups returns the estimated number of distinct combinations of cols in the rows of n.
func (r *Rewriter) estimateGroups(n plan.Node, cols []plan.ColID) float64 {
	if len(cols) == 0 {
		return 1
	}
	return r.Estimator().EstimateDistinct(n, plan.NewColSet(cols...))
}

func (r *Rewriter) getOutputs(n plan.Node) plan.ColSet { return r.props.GetOutputs(n) }

// mapSubqueryPlans applies f to the plan of each subquery in the expressions of n.
func (r *Rewriter) mapSubqueryPlans(n plan.Node, f func(plan.Node) plan.Node) plan.Node {
	if !r.HasFeature(Subqueries) {
		return n
	}
	// Most passes change nothing, and a traversal that only reads the expressions is far cheaper.
	roots, isChanged := make([]plan.Node, 0, 4), false
	plan.ForEachSubquery(n, func(sub *plan.Subquery) {
		root := f(sub.Root)
		roots, isChanged = append(roots, root), isChanged || root != sub.Root
	})
	if !isChanged {
		return n
	}
	return replaceSubqueryPlans(n, slices.Clone(roots))
}

// replaceSubqueryPlans returns n with roots as the plans of its subqueries, in the order of [plan.ForEachSubquery].
func replaceSubqueryPlans(n plan.Node, roots []plan.Node) plan.Node {
	var visit func(plan.Expr) plan.Expr
	visit = func(e plan.Expr) plan.Expr {
		switch sub := e.(type) {
		case *plan.Col, *plan.Const, *plan.Param:
			return e
		case *plan.Subquery:
			e, roots = sub.WithRoot(roots[0]), roots[1:]
		}
		return plan.MapArgs(e, visit)
	}
	return n.MapExprs(visit)
}

// mapChildren applies f to n's inputs, and then to its subqueries.
func (r *Rewriter) mapChildren(n plan.Node, f func(plan.Node) plan.Node) plan.Node {
	r.columns.PollInterrupt()
	if with, ok := n.(*plan.With); ok {
		r.props.RegisterCTE(with)
	}
	return r.mapSubqueryPlans(plan.MapInputs(n, f), f)
}

// rewriteBottomUp applies rule to every node in postorder, within subqueries too.
func (r *Rewriter) rewriteBottomUp(root plan.Node, rule func(plan.Node) plan.Node) plan.Node {
	var visit func(plan.Node) plan.Node
	visit = func(n plan.Node) plan.Node { return rule(r.mapChildren(n, visit)) }
	return visit(root)
}

// RewriteQueryBlocks applies rule to the root of each subquery, innermost first, and then to root.
// A node whose subquery changes keeps its estimate.
func (r *Rewriter) RewriteQueryBlocks(root plan.Node, rule func(plan.Node) plan.Node) plan.Node {
	if !r.HasFeature(Subqueries) {
		return rule(root)
	}
	rewriteSubquery := func(n plan.Node) plan.Node { return r.RewriteQueryBlocks(n, rule) }
	var visit func(plan.Node) plan.Node
	visit = func(n plan.Node) plan.Node {
		return r.Estimator().CopyEstimate(n, r.mapSubqueryPlans(plan.MapInputs(n, visit), rewriteSubquery))
	}
	return rule(visit(root))
}

// walkPlan calls f for every node in preorder, within subqueries too.
func (r *Rewriter) walkPlan(root plan.Node, f func(plan.Node)) {
	var visit func(plan.Node) plan.Node
	visit = func(n plan.Node) plan.Node {
		f(n)
		return r.mapChildren(n, visit)
	}
	visit(root)
}
