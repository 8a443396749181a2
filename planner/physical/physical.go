// Package physical is the physical planner. It chooses the join order, each join's build side and algorithm (hash or
// index lookup), each scan's access path, and the runtime filters for semi-join reduction. No choice changes the
// result.
//
// Start with [OrderJoins]. graph.go defines the valid join orders, and order.go searches among them.
package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
	"github.com/coppicedb/coppice/planner/rules"
)

// physicalPlanner is the state of one physical planning pass.
type physicalPlanner struct {
	*rules.Rewriter
	query               *plan.Query
	statistics          plan.StatisticsProvider
	estimator           *cost.Estimator
	lastRuntimeFilterID plan.RuntimeFilterID
	// plannedDefs lists the CTE definitions that planSubqueries has already planned.
	plannedDefs []plan.Node
	// settingChangeWiths has the ids of the Withs for which changesSettingOnce holds.
	settingChangeWiths plan.ColSet
}

func newPhysicalPlanner(r *rules.Rewriter) *physicalPlanner {
	return &physicalPlanner{Rewriter: r, query: r.Query(), statistics: r.Statistics(), estimator: r.Estimator()}
}

// OrderJoins chooses the join order, each join's build side and algorithm, and each scan's access path. These are
// one search, because the cost of an order depends on the others. Later passes preserve the estimates that it caches.
func OrderJoins(r *rules.Rewriter, root plan.Node) plan.Node {
	r.ResetEstimator()
	return newPhysicalPlanner(r).planQueryBlock(root)
}

// RecordEstimates stores the estimate of every node in the query's Estimates.
func RecordEstimates(r *rules.Rewriter, root plan.Node) plan.Node {
	estimates := map[plan.Node]plan.Estimate{}
	r.Query().Estimates = estimates
	return r.RewriteQueryBlocks(root, func(block plan.Node) plan.Node {
		plan.Walk(block, func(n plan.Node) {
			estimate := r.Estimator().EstimateNode(n)
			estimates[n] = plan.Estimate{Rows: estimate.Rows, Cost: estimate.Cost()}
		})
		return block
	})
}

// planQueryBlock plans a query or a subquery.
func (c *physicalPlanner) planQueryBlock(root plan.Node) plan.Node {
	root = c.planNode(c.planSubqueries(root))
	c.estimator.EstimateNode(root)
	return root
}

// planSubqueries plans the subqueries and CTE definitions in n and below it.
func (c *physicalPlanner) planSubqueries(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.With:
		// The readers of a With may be in subqueries, and need its estimate.
		def := c.planNode(c.planSubqueries(n.Def))
		c.plannedDefs = append(c.plannedDefs, def)
		c.estimator.SetSharedRowCount(n.ID, c.estimator.EstimateRows(def))
		return n.WithInputs([]plan.Node{def, c.planSubqueries(n.Body)})
	case *plan.Fence:
		// A With at the root of an expansion has no reader in a subquery, so it is planned with the expansion.
		if with, ok := n.Input.(*plan.With); ok {
			return n.WithInputs([]plan.Node{plan.MapInputs(with, c.planSubqueries)})
		}
	}
	var planExpr func(plan.Expr) plan.Expr
	planExpr = func(e plan.Expr) plan.Expr {
		if sub, ok := e.(*plan.Subquery); ok {
			e = sub.WithRoot(c.planQueryBlock(sub.Root))
		}
		return plan.MapArgs(e, planExpr)
	}
	return plan.MapInputs(n, c.planSubqueries).MapExprs(planExpr)
}

func (c *physicalPlanner) planNode(n plan.Node) plan.Node {
	if slices.Contains(c.plannedDefs, n) {
		return n
	}
	switch n := n.(type) {
	case *plan.Scan:
		return c.chooseAccessPath(c.addInvertedScan(n))
	case *plan.Fence:
		c.estimator.EstimateNode(n.OriginalInput)
		return c.planNode(n.Input)
	case *plan.Join:
		return c.planJoinTree(n)
	case *plan.Filter:
		if _, overJoin := n.Input.(*plan.Join); overJoin && c.IsEnabled(rules.JoinReordering) &&
			canEvaluateEarly(n.Conds) {
			return c.planJoinTree(n)
		}
	}
	return plan.MapInputs(n, c.planNode)
}
