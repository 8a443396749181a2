package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
)

// chooseInvertedJoin replaces a nested loop by a search in a GIN index for each outer row, if that is cheaper.
//
//	Join m.tags && t.tags         Apply $1 = t.tags
//	  Scan t                 =>     Scan t
//	  Scan m                        Scan m where m.tags && $1
func (c *physicalPlanner) chooseInvertedJoin(j *plan.Join) plan.Node {
	if j.Index != nil || !slices.ContainsFunc(j.Inputs(), hasInvertedIndex) {
		return j
	}
	if keys, _ := plan.SplitKeys(j.On, plan.DeriveOutputs(j.Right)); len(keys) > 0 {
		return j
	}
	var best plan.Node
	bestCost := cost.EstimateNestedLoopTests(c.estimator.EstimateRows(j.Left), c.estimator.EstimateRows(j.Right))
	if j.IsDisjunctive {
		bestCost = c.estimator.EstimateNode(j).Cost()
	}
	for _, side := range listProbeSides(j) {
		search := cost.EstimateInvertedSearch(c.statistics.EstimateRowCount(side.scan.Table))
		if total := c.estimator.EstimateRows(side.outer) * search.Cost(); total < bestCost {
			if n := c.buildInvertedJoin(side, j.On, search); n != nil {
				best, bestCost = n, total
			}
		}
	}
	if best == nil {
		return j
	}
	return c.estimator.CopyEstimate(j, best)
}

func hasInvertedIndex(n plan.Node) bool {
	scan := findSourceScan(n)
	return scan != nil && slices.ContainsFunc(scan.Indexes, isInverted)
}

// buildInvertedJoin returns the join side as a subplan with the estimate search, or nil if no GIN index can evaluate
// conds.
func (c *physicalPlanner) buildInvertedJoin(side probeSide, conds []plan.Expr, search cost.Estimate) plan.Node {
	inner := side.addConditions(conds)
	if inner == nil || plan.MatchInvertedSearch(inner, c.listInvertedIndexes(inner), conds) == nil {
		return nil
	}
	sub := c.parameterizeScan(side, inner)
	indexed := c.addInvertedScan(findSourceScan(sub.Query.Root))
	c.estimator.SetEstimate(indexed, search)
	sub.Query = sub.Query.WithRoot(replaceSourceScan(sub.Query.Root, indexed))
	return side.buildJoin(sub)
}
