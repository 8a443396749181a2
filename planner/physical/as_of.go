package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
)

// planAsOfLookup returns j with a B-tree index that has its order, or as a subplan over one that has a part of it. It
// returns nil unless j is an as-of join for which searching an index for each left row is cheaper than sorting the
// right input.
func (c *physicalPlanner) planAsOfLookup(j *plan.Join) plan.Node {
	if j.Kind != plan.AsOf {
		return nil
	}
	scan := c.findIndexedSource([]plan.Node{j.Right})
	if scan == nil {
		return nil
	}
	// An index is matched with values that are constant during a search, so the left columns become parameters.
	leftCols := plan.DeriveOutputs(j.Left)
	conds := slices.Clone(scan.Filter)
	for _, cond := range j.On {
		conds = append(conds, plan.Substitute(cond, func(col plan.ColID) plan.Expr {
			if !leftCols.Has(col) {
				return nil
			}
			return &plan.Param{Outer: col, T: c.query.Columns.GetType(col)}
		}))
	}
	var terms []orderTerm
	for _, key := range j.Limit.Order {
		terms = append(terms, orderTerm{key.Expr, key.Descending, key.NullsFirst})
	}
	leftRows, storedRows := c.estimator.EstimateRows(j.Left), c.statistics.EstimateRowCount(scan.Table)
	var best *indexMatch
	bestCost := c.estimateUnorderedCost(scan) + cost.EstimateAsOfSort(leftRows, c.estimator.EstimateRows(scan))
	for _, m := range c.matchIndexes(scan, conds, terms...) {
		if m.matchOrder(scan, terms) < len(terms) || !m.isSingleInterval() {
			continue
		}
		entryCount := min(1/c.estimator.EstimateSelectivity(m.residual), storedRows)
		if lookupCost := cost.EstimateAsOfLookup(leftRows, entryCount); lookupCost < bestCost {
			best, bestCost = m, lookupCost
		}
	}
	if best == nil {
		return c.planAsOfSubPlan(j, scan, bestCost)
	}
	for i, condition := range best.Alternatives[0] {
		if condition.Test != plan.KeyNotNull {
			best.Alternatives[0][i].Values.Exprs = []plan.Expr{restoreColumns(condition.Values.Exprs[0], leftCols)}
		}
	}
	c.query.RecordRewrite("as_of_lookup")
	lookup, limit, right := *j, *j.Limit, *scan
	limit.Range, right.RuntimeFilters = &best.IndexRange, nil
	lookup.Left, lookup.Right, lookup.Limit = c.chooseIndexScans(j.Left), &right, &limit
	c.estimator.SetEstimate(&right, cost.Estimate{Rows: leftRows, FixedCost: bestCost})
	c.estimator.SetEstimate(&lookup, cost.Estimate{
		Rows: c.estimator.EstimateRows(j), FixedCost: c.estimator.EstimateNode(lookup.Left).Cost() + bestCost,
	})
	return &lookup
}

// planAsOfSubPlan returns the as-of join j, whose right input is scan, as a top-N over an ordered index scan for each
// left row. That can sort ties and read several intervals. It returns nil if there is none, or it exceeds maxCost.
func (c *physicalPlanner) planAsOfSubPlan(j *plan.Join, scan *plan.Scan, maxCost float64) plan.Node {
	leftRows, filtered := c.estimator.EstimateRows(j.Left), *scan
	filtered.Filter, filtered.RuntimeFilters = slices.Concat(scan.Filter, j.On), nil
	if cost.EstimateSubPlanRuns(leftRows, 0) >= maxCost || plan.GetNodeVolatility(j).IsVolatile() ||
		plan.HasSubqueries(&filtered) {
		return nil
	}
	sort := &plan.Sort{Input: &filtered}
	for _, key := range j.Limit.Order {
		col, isCol := key.Expr.(*plan.Col)
		if !isCol || !plan.HasSameEquality(col.T, c.query.Columns.GetType(col.ID)) {
			col = &plan.Col{ID: c.query.Columns.Add("key", key.Expr.Type())}
			sort.Input = &plan.Map{Input: sort.Input, Defs: []plan.Def{{Col: col.ID, Expr: key.Expr}}}
		}
		sort.Keys = append(sort.Keys, plan.SortKey{Col: col.ID, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	sub := c.ParameterizeOuterColumns(plan.NewSubquery(plan.RowsSubquery,
		&plan.Limit{Input: sort, Count: j.Limit.Count, Offset: j.Limit.Offset}, nil))
	limit := sub.Query.Root.(*plan.Limit)
	c.estimator.EstimateNode(limit)
	topN := c.planOrderedScan([]plan.Node{limit, limit.Input}, limit)
	if topN == nil || cost.EstimateSubPlanRuns(leftRows, c.estimator.EstimateNode(topN).Cost()) >= maxCost {
		return nil
	}
	c.query.RecordRewrite("apply")
	sub.Query = sub.Query.WithRoot(topN)
	return &plan.Apply{
		Input: c.chooseIndexScans(j.Left), Right: sub, Cols: scan.DeriveOutputs(nil).ToSlice(), Outer: true,
	}
}

// isSingleInterval reports whether the range of m is one interval of keys, and usable for any outer values.
func (m *indexMatch) isSingleInterval() bool {
	return len(m.Alternatives) == 1 && !m.SwapsNulls &&
		(m.UsableIf == nil || !plan.Contains(m.UsableIf, plan.IsOuterParam)) &&
		!slices.ContainsFunc(m.Alternatives[0], func(condition plan.KeyCondition) bool {
			return condition.Test == plan.KeyIn
		})
}

// restoreColumns replaces each outer parameter in e that represents one of cols by that column.
func restoreColumns(e plan.Expr, cols plan.ColSet) plan.Expr {
	if param, ok := e.(*plan.Param); ok && cols.Has(param.Outer) {
		return &plan.Col{ID: param.Outer, T: param.T}
	}
	return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return restoreColumns(arg, cols) })
}
