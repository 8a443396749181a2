package rules

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
)

const (
	// minApplyStoredRows is the row count of a subquery's tables below which a subplan has no advantage over a join.
	minApplyStoredRows = 1000
	// defaultJoinRows is the assumed row count of a join, which cannot be estimated before predicate pushdown.
	defaultJoinRows = 100_000
)

// prefersApply reports whether sub is cheaper as a subplan. A query without an aggregate, limit or window never is,
// because it becomes a plain join, which can also probe an index.
func (r *Rewriter) prefersApply(sub *plan.Subquery, outer outerContext) bool {
	root := stripExistsLimit(sub)
	if !containsNode(root, func(n plan.Node) bool {
		return isNode[*plan.Aggregate](n) || isNode[*plan.Limit](n) || isNode[*plan.Window](n)
	}) {
		return false
	}
	c := r.describeCorrelation(root)
	// Within a subplan, the pipelines of a join would be built again for each run, however small its tables are.
	if c.StoredRows < minApplyStoredRows && r.subPlanDepth == 0 {
		return false
	}
	c.OuterRows = r.estimateOuterRows(outer.input)
	r.describeAsOfQuery(&c, root, outer)
	if !isNode[*plan.Filter](outer.node) {
		c.OuterRows = math.Min(c.OuterRows, outer.requestedRows)
	}
	return c.PrefersApply()
}

func (r *Rewriter) estimateOuterRows(outer plan.Node) float64 {
	if containsNode(outer, isNode[*plan.Join]) && !isNode[*plan.Limit](findRowwiseSource(outer, false)) {
		return defaultJoinRows
	}
	// A separate estimator is used, because the rewriter's would cache these nodes as the sources of their columns.
	return cost.NewEstimator(r.columns, r.statistics).EstimateRows(outer)
}

// describeCorrelation derives the cost inputs of root from its tables and its correlated conditions.
func (r *Rewriter) describeCorrelation(root plan.Node) (c cost.Correlation) {
	outer, selectivity := plan.CollectOuterCols(root), 1.0
	addConds := func(input plan.Node, conds []plan.Expr) {
		for _, cond := range plan.SplitConjuncts(plan.CombineConjuncts(conds)) {
			if !readsAny(cond, outer) || !readsAny(cond, r.getOutputs(input)) {
				continue
			}
			if _, isKey := plan.MatchJoinKey(cond, r.getOutputs(input)); !isKey {
				c.HasRangeCondition = true
				continue
			}
			col, _, _ := r.matchEquality(cond, r.getOutputs(input))
			origin, stored := r.props.FindOrigin(input, col)
			if !stored {
				selectivity = 0
				continue
			}
			selectivity /= r.statistics.GetColumnStats(origin.Scan.Table, origin.Attr).DistinctCount
			c.HasIndex = c.HasIndex ||
				slices.ContainsFunc(origin.Scan.Table.Indexes, func(index *catalog.Index) bool {
					return index.Attrs[0] == origin.Attr
				})
		}
	}
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			c.TableCount++
			c.StoredRows += r.statistics.EstimateRowCount(n.Table)
		case *plan.Filter:
			addConds(n.Input, n.Conds)
		case *plan.Join:
			addConds(n, n.On)
		}
	})
	c.Matches = c.StoredRows * selectivity
	return c
}
