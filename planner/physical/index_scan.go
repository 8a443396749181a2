package physical

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/function"
)

// minIndexScanRows is the row count below which a table is always read sequentially.
const minIndexScanRows = 500

// minInvertedCandidates is the number of rows that the search of a GIN index is assumed to find at least.
const minInvertedCandidates = 2000

// ChooseIndexScans gives each scan the B-tree access path for its filter, or for the ORDER BY, min or max above it, if
// that is cheaper than a sequential scan. No later pass may change an expression, because a plan.IndexScan references
// those of its scan's filter.
func ChooseIndexScans(r *rules.Rewriter, root plan.Node) plan.Node {
	c := newPhysicalPlanner(r)
	root = r.RewriteQueryBlocks(root, c.chooseIndexScans)
	if r.IsCursor {
		if planned := c.planOrderedScan(findSourceChain(root, streamsToLimit), nil); planned != nil {
			return planned
		}
	}
	return root
}

func (c *physicalPlanner) chooseIndexScans(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		if candidate := c.findUnorderedScan(n); candidate != nil {
			return c.attachIndexScan(n, candidate)
		}
		return n
	case *plan.Limit:
		if planned := c.planOrderedScan(append([]plan.Node{n}, findSourceChain(n.Input, streamsToLimit)...),
			n); planned != nil {
			return planned
		}
	case *plan.Join:
		if planned := c.planAsOfLookup(n); planned != nil {
			return planned
		}
	case *plan.Aggregate:
		if planned := c.planExtremeScan(n); planned != nil {
			return planned
		}
	}
	return c.chooseInputIndexScans(n, 0, n.Inputs())
}

// chooseInputIndexScans returns n over inputs, and chooses the index scans of those from the index first on.
func (c *physicalPlanner) chooseInputIndexScans(n plan.Node, first int, inputs []plan.Node) plan.Node {
	for i := first; i < len(inputs); i++ {
		if join, isJoin := n.(*plan.Join); !isJoin || join.Index == nil || i == 0 {
			inputs[i] = c.chooseIndexScans(inputs[i])
		}
	}
	originals := n.Inputs()
	if slices.Equal(inputs, originals) {
		return n
	}
	estimate, inputCost := c.estimator.EstimateNode(n), 0.0
	ownCost := estimate.Cost()
	for i, input := range inputs {
		ownCost -= c.estimator.EstimateNode(originals[i]).Cost()
		inputCost += c.estimator.EstimateNode(input).Cost()
	}
	estimate.FixedCost, estimate.VariableCost = inputCost+max(ownCost, 0), 0
	n = n.WithInputs(inputs)
	c.estimator.SetEstimate(n, estimate)
	return n
}

// indexScanCandidate is an access path with its cost.
type indexScanCandidate struct {
	plan.IndexScan
	cost float64
}

// attachIndexScan returns scan with the access path candidate.
func (c *physicalPlanner) attachIndexScan(scan *plan.Scan, candidate *indexScanCandidate) *plan.Scan {
	indexed, estimate := *scan, c.estimator.EstimateNode(scan)
	indexed.IndexScan = &candidate.IndexScan
	if !candidate.IsStandby {
		estimate.FixedCost, estimate.VariableCost = candidate.cost, 0
		if candidate.Kind != plan.UnorderedScan {
			estimate.Rows = candidate.RequestedRows
		}
		c.query.RecordRewrite("index_scan")
	}
	c.estimator.SetEstimate(&indexed, estimate)
	return &indexed
}

// canUseIndexScan reports whether a B-tree access path is worth considering for scan.
func (c *physicalPlanner) canUseIndexScan(scan *plan.Scan) bool {
	return len(scan.Indexes) > 0 && c.IsEnabled(rules.IndexScans) && !scan.UsesIndexScan() &&
		(scan.Index == nil || !isKey(scan.Table, scan.Index)) &&
		(c.PrefersIndexes || c.statistics.EstimateRowCount(scan.Table) >= minIndexScanRows)
}

// isCheaper reports whether candidate should replace a plan for scan that costs baseCost. It also sets the number of
// entries at which an execution returns to that plan.
func (c *physicalPlanner) isCheaper(scan *plan.Scan, candidate *indexScanCandidate, baseCost float64) bool {
	candidate.MaxRowFraction = min(
		cost.CountBreakEvenEntries(baseCost)/max(c.statistics.EstimateRowCount(scan.Table), 1), 1)
	return cost.PrefersIndexScan(candidate.cost, baseCost)
}

// estimateBaseCost returns the cost of scan without a B-tree index for conds.
func (c *physicalPlanner) estimateBaseCost(scan *plan.Scan, conds []plan.Expr) float64 {
	switch {
	case c.PrefersIndexes:
		return math.MaxFloat32
	case scan.Index != nil:
		// The hash index finds all rows with the key, and must be built too, so it has no advantage.
		matchCount := c.statistics.EstimateRowCount(scan.Table) / c.estimateDistinct(scan.Table, scan.Index)
		return 2 * cost.EstimateIndexScan(max(matchCount*countLookupKeys(scan, scan.Index), 1))
	case scan.Inverted != nil:
		// The estimate includes all conditions, so the inverted index may find many more rows.
		return max(c.estimator.EstimateNode(scan).Cost(), cost.EstimateIndexScan(minInvertedCandidates))
	}
	return c.estimator.EstimateSequentialScan(scan, conds)
}

// estimateEntries returns the estimated number of entries in the range of m.
func (c *physicalPlanner) estimateEntries(scan *plan.Scan, m *indexMatch) float64 {
	if len(m.residual) == 0 && m.predicate == nil {
		return c.estimator.EstimateRows(scan)
	}
	conds := m.conds
	if m.predicate != nil && plan.CollectCols(m.predicate).IsSubsetOf(scan.DeriveOutputs(nil)) {
		conds = slices.Concat(plan.SplitConjuncts(m.predicate), conds)
	}
	if len(conds) == 0 {
		return c.statistics.EstimateRowCount(scan.Table)
	}
	return c.estimateRangeRows(scan, conds, &m.IndexRange)
}

// estimateRangeRows returns the estimated number of entries in ranges, which approximate conds.
func (c *physicalPlanner) estimateRangeRows(scan *plan.Scan, conds []plan.Expr, ranges ...*plan.IndexRange) float64 {
	return c.estimator.EstimateFilteredRows(&plan.Scan{
		Table: scan.Table, Cols: scan.Cols, RowID: scan.RowID, Filter: conds,
		IndexScan: &plan.IndexScan{Ranges: ranges},
	})
}

// estimateThroughIndex estimates scan from the size of its most constrained range, if that index is already built.
// Counting the entries is much cheaper than evaluating the filter on a sample.
func (c *physicalPlanner) estimateThroughIndex(scan *plan.Scan) {
	if !c.canUseIndexScan(scan) {
		return
	}
	var best *indexMatch
	for _, m := range c.matchIndexes(scan, scan.Filter) {
		if m.isBounded() && (best == nil || len(m.residual) < len(best.residual)) {
			best = m
		}
	}
	if best != nil {
		counted := *scan
		counted.IndexScan = &plan.IndexScan{Ranges: []*plan.IndexRange{&best.IndexRange}, Residual: best.residual}
		c.estimator.CopyEstimate(&counted, scan)
	}
}

// findUnorderedScan returns the cheapest access path for the filter of scan, or nil if the current one is as cheap for
// all parameter values.
func (c *physicalPlanner) findUnorderedScan(scan *plan.Scan) *indexScanCandidate {
	if len(scan.Filter) == 0 || !c.canUseIndexScan(scan) {
		return nil
	}
	var best *indexScanCandidate
	consider := func(ranges []*plan.IndexRange, conds, residual []plan.Expr, entryCount float64) {
		if indexCost := cost.EstimateIndexScan(entryCount); best == nil || indexCost < best.cost ||
			indexCost == best.cost && len(residual) < len(best.Residual) {
			best = &indexScanCandidate{plan.IndexScan{Ranges: ranges, Conds: conds, Residual: residual}, indexCost}
		}
	}
	for _, m := range c.matchIndexes(scan, scan.Filter) {
		if m.isBounded() && !isServedByHashIndex(scan, m) {
			consider([]*plan.IndexRange{&m.IndexRange}, m.conds, m.residual, c.estimateEntries(scan, m))
		}
	}
	for _, cond := range scan.Filter {
		if ranges := c.matchDisjunction(scan, cond); ranges != nil {
			conds := []plan.Expr{cond}
			consider(ranges, conds, scan.Filter, c.estimateRangeRows(scan, conds, ranges...)+float64(len(ranges)))
		}
	}
	if best == nil {
		return nil
	}
	baseCost, bounds := c.estimateBaseCost(scan, best.Conds), plan.CombineConjuncts(best.Conds)
	switch {
	case c.isCheaper(scan, best, baseCost):
	case scan.Index != nil || scan.Inverted != nil || !cost.PrefersIndexScan(cost.EstimateIndexScan(1), baseCost):
		return nil
	case plan.Contains(bounds, isVariable):
		best.IsStandby = true
	default:
		return nil
	}
	return best
}

// isServedByHashIndex reports whether the lookup that scan already has evaluates as many conditions as m.
func isServedByHashIndex(scan *plan.Scan, m *indexMatch) bool {
	return scan.Index != nil && m.predicate == nil && len(m.conds) <= len(scan.Index) &&
		slices.Contains(scan.Index, m.Definition.Index.Attrs[0])
}

// isVariable reports whether the value of e, apart from its arguments, can differ between executions.
func isVariable(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Param, *plan.Subquery:
		return true
	case *plan.Call:
		return plan.GetVolatility(e) != function.Immutable
	}
	return false
}

// matchDisjunction returns a range for each arm of cond if it is an OR whose arms need different indexes.
func (c *physicalPlanner) matchDisjunction(scan *plan.Scan, cond plan.Expr) (ranges []*plan.IndexRange) {
	or, isOr := cond.(*plan.Or)
	if !isOr || len(or.Args) > maxAlternatives || len(scan.Indexes) < 2 {
		return nil
	}
	hasSeveralIndexes := false
	for _, arm := range or.Args {
		var best *indexMatch
		for _, m := range c.matchIndexes(scan, plan.SplitConjuncts(arm)) {
			if m.isBounded() && (best == nil || len(m.conds) > len(best.conds)) {
				best = m
			}
		}
		if best == nil {
			return nil
		}
		ranges = append(ranges, &best.IndexRange)
		hasSeveralIndexes = hasSeveralIndexes || best.Definition != ranges[0].Definition
	}
	if !hasSeveralIndexes {
		return nil
	}
	return ranges
}
