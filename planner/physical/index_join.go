package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
)

// chooseIndexJoin returns j as a search in a B-tree index for each of a few outer rows, or nil if that is not cheaper.
// It serves the conditions that a lookup join cannot: those on an index's expression, and ranges.
//
//	Join lower(m.email) = t.email         Apply $1 = t.email
//	  Scan t                         =>     Scan t
//	  Scan m                                Scan m where lower(m.email) = $1
//
// [ChooseIndexScans] later gives the scan its access path.
func (c *physicalPlanner) chooseIndexJoin(j *plan.Join) plan.Node {
	if j.Index != nil {
		return nil
	}
	for _, side := range listProbeSides(j) {
		scanCols := side.scan.DeriveOutputs(nil)
		isColumnEquality := func(cond plan.Expr) bool {
			_, _, ok := plan.MatchColumnEquality(side.scan, scanCols, cond)
			return ok
		}
		if side.scan.Index != nil || !c.canUseIndexScan(side.scan) ||
			!slices.ContainsFunc(j.On, func(cond plan.Expr) bool { return !isColumnEquality(cond) }) {
			continue
		}
		outerRows := c.estimator.EstimateRows(side.outer)
		joinCost := c.estimateBaseCost(side.scan, nil) +
			c.estimator.EstimateJoinConditions(j.On, c.estimator.EstimateRows(side.scan))
		inner := side.addConditions(j.On)
		if inner == nil || !cost.PrefersIndexScan(cost.EstimateSubPlanRuns(outerRows, 0), joinCost) {
			continue
		}
		sub := c.parameterizeScan(side, inner)
		inner = findSourceScan(sub.Query.Root)
		if !slices.ContainsFunc(c.matchIndexes(inner, inner.Filter), func(m *indexMatch) bool {
			return slices.ContainsFunc(m.conds, func(cond plan.Expr) bool {
				return !slices.Contains(side.scan.Filter, cond) && !isColumnEquality(cond)
			})
		}) {
			continue
		}
		candidate := c.findUnorderedScan(inner)
		if candidate == nil {
			continue
		}
		searchCost := candidate.cost
		if candidate.IsStandby { // each search may read the table
			searchCost = c.estimateBaseCost(inner, nil)
		}
		if cost.PrefersIndexScan(cost.EstimateSubPlanRuns(outerRows, searchCost), joinCost) {
			n, estimate := side.buildJoin(sub), c.estimator.EstimateNode(j)
			estimate.FixedCost, estimate.VariableCost = c.estimator.EstimateNode(side.outer).Cost(),
				cost.EstimateSubPlanRuns(outerRows, searchCost)
			c.estimator.SetEstimate(n, estimate)
			return n
		}
	}
	return nil
}
