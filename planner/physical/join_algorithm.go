package physical

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
	"github.com/coppicedb/coppice/planner/rules"
)

// mirroredKinds maps a join kind to its equivalent with swapped inputs, for the kinds that have one.
var mirroredKinds = map[plan.JoinKind]plan.JoinKind{
	plan.Inner: plan.Inner, plan.Full: plan.Full, plan.Left: plan.Right, plan.Semi: plan.RightSemi,
	plan.Anti: plan.RightAnti,
}

// isFirstEvaluableAt reports whether the join of left and right is the lowest at which c can be evaluated. It cannot be
// evaluated within a plan with a pending non-inner join, whose rows are not yet padded.
func (c *condition) isFirstEvaluableAt(left, right *partialPlan) bool {
	return c.requiredLeaves != 0 && (left.leaves | right.leaves).containsAll(c.requiredLeaves) &&
		!left.leaves.containsAll(c.requiredLeaves) &&
		(right.pendingJoin != nil || !right.leaves.containsAll(c.requiredLeaves))
}

// joinEdge describes the join of two partial plans.
type joinEdge struct {
	kind plan.JoinKind
	keys []cost.Key
	// sides has the operands of each key.
	sides         [][2]plan.Expr
	residualCount int
	// disjunctions has the residual conditions that may be a plan.Disjunction.
	disjunctions []plan.Expr
	// selectivity is that of the join's residual conditions, and filterSelectivity that of the filter above the join.
	selectivity, filterSelectivity float64
}

func (e *joinEdge) addKey(left, right keySide) {
	e.keys = append(e.keys, cost.Key{Left: left.KeySide, Right: right.KeySide, IsText: cost.IsText(left.expr)})
	e.sides = append(e.sides, [2]plan.Expr{left.expr, right.expr})
}

func (e *joinEdge) swapSides() {
	e.kind = mirroredKinds[e.kind]
	for i := range e.keys {
		e.keys[i].Left, e.keys[i].Right = e.keys[i].Right, e.keys[i].Left
		e.sides[i][0], e.sides[i][1] = e.sides[i][1], e.sides[i][0]
	}
}

func canAttach(left, right *partialPlan) bool {
	a := right.pendingJoin
	return a != nil && left.leaves.containsAll(a.requiredLeaves) &&
		(left.pendingJoin == nil || a.isAssociative && left.pendingJoin.join.Kind == plan.Left)
}

// buildEdge describes the join of left and right in g.edge, and returns a pointer to it.
func (g *joinGraph) buildEdge(left, right *partialPlan) *joinEdge {
	e := &g.edge
	*e = joinEdge{keys: e.keys[:0], sides: e.sides[:0], selectivity: 1, filterSelectivity: 1}
	a := right.pendingJoin
	if a != nil {
		e.kind, e.keys, e.residualCount, e.selectivity = a.join.Kind, append(e.keys, a.keys...),
			a.residualCount, a.selectivity
		e.disjunctions = a.disjunctions
		for _, key := range a.joinKeys {
			e.sides = append(e.sides, [2]plan.Expr{key.Left, key.Right})
		}
	}
	for i := range g.classes {
		if c := &g.classes[i]; c.leaves&left.leaves != 0 && c.leaves&right.leaves != 0 {
			e.addKey(c.chooseRepresentative(left), c.chooseRepresentative(right))
		}
	}
	for i := range g.conditions {
		c := &g.conditions[i]
		if left.pendingJoin != nil || !c.isFirstEvaluableAt(left, right) {
			continue
		}
		x, y := c.sides[0], c.sides[1]
		if y.leaves&left.leaves != 0 {
			x, y = y, x
		}
		switch {
		case a != nil:
			e.filterSelectivity *= c.selectivity
		case x.leaves != 0 && y.leaves != 0 && left.leaves.containsAll(x.leaves) && right.leaves.containsAll(y.leaves):
			e.addKey(x, y)
		default:
			e.residualCount, e.selectivity = e.residualCount+1, e.selectivity*c.selectivity
			if c.isDisjunctionCandidate {
				e.disjunctions = append(e.disjunctions, c.expr)
			}
		}
	}
	return e
}

// planJoin returns the cheapest join of left and right, or the zero partialPlan if the join is invalid or a disallowed
// cross product.
func (g *joinGraph) planJoin(left, right *partialPlan, allowCrossProduct bool) (best partialPlan) {
	g.query.Columns.PollInterrupt()
	if canAttach(right, left) {
		left, right = right, left
	} else if !canAttach(left, right) && (left.pendingJoin != nil || right.pendingJoin != nil) {
		return partialPlan{}
	}
	e := g.buildEdge(left, right)
	unconnected := right.pendingJoin == nil && len(e.keys) == 0 && e.residualCount == 0
	if unconnected && !allowCrossProduct {
		return partialPlan{}
	}
	rows := cost.EstimateJoinRows(e.kind, left.Rows, right.Rows, cost.EstimateKeyCombinations(e.keys), e.selectivity)
	best = partialPlan{
		leaves: left.leaves | right.leaves, pendingJoin: left.pendingJoin, left: left, right: right,
		isCrossProduct: unconnected, sourceLeaf: left.sourceLeaf,
	}
	best.Estimate, best.lookup = g.chooseAlgorithm(e, left, right, rows)
	if _, ok := mirroredKinds[e.kind]; ok && g.IsEnabled(rules.JoinReordering) &&
		(!g.leaves[left.sourceLeaf].preservesOrder || g.leaves[right.sourceLeaf].preservesOrder) {
		e.swapSides()
		// The written order is kept on a tie, which is common for small tables.
		if estimate, lookup := g.chooseAlgorithm(e, right, left,
			rows); estimate.Cost() < best.Cost()-swapCostThreshold ||
			e.kind == plan.Inner && g.leaves[right.sourceLeaf].preservesOrder &&
				!g.leaves[left.sourceLeaf].preservesOrder {
			best.Estimate, best.lookup, best.swapped, best.sourceLeaf = estimate, lookup, true, right.sourceLeaf
		}
	}
	best.Rows = max(rows*e.filterSelectivity, 1)
	return best
}

const swapCostThreshold = 200

// chooseAlgorithm chooses between a hash join and an index lookup into build.
func (g *joinGraph) chooseAlgorithm(
	e *joinEdge, probe, build *partialPlan, rows float64,
) (cost.Estimate, *indexLookup) {
	j := cost.Join{
		Kind: e.kind, Left: probe.Estimate, Right: build.Estimate, Keys: e.keys,
		ResidualCount: e.residualCount, Rows: rows,
	}
	filterSelectivity := 1.0
	for i, key := range e.keys {
		col, isCol := e.sides[i][0].(*plan.Col)
		keySelectivity := key.EstimateFilterSelectivity(build.Rows)
		if isCol && keySelectivity <= maxFilterSelectivity && dropsUnmatchedProbeRows(e.kind) &&
			g.IsEnabled(rules.SemiJoinReduction) && g.leaves[probe.sourceLeaf].cols.Has(col.ID) {
			filterSelectivity = min(filterSelectivity, keySelectivity)
		}
	}
	best, bestLookup := j.EstimateHashJoin(filterSelectivity), (*indexLookup)(nil)
	if estimate, l, ok := g.chooseDisjunctiveAlgorithm(j, e, build); ok && estimate.Cost() < best.Cost() {
		best, bestLookup = estimate, l
	}
	if l := g.findIndexLookup(e, build); l != nil {
		lookupCost := l.Lookup
		col, isCol := e.sides[0][0].(*plan.Col)
		lookupCost.IsProbeOrdered = l.Clustered && e.keys[0].Left.Sorted && isCol &&
			g.leaves[probe.sourceLeaf].cols.Has(col.ID)
		if found := j.EstimateLookupJoin(lookupCost); found.Cost() < best.Cost() {
			return found, l
		}
	}
	return best, bestLookup
}

// indexLookup is a candidate join index on a leaf.
type indexLookup struct {
	cost.Lookup
	attrs []catalog.Attr
	// armAttrs, if set instead of attrs, has the index for each arm of disjunction.
	armAttrs    [][]catalog.Attr
	disjunction plan.Expr
}

// findIndexLookup returns the best join index on build for the keys of e, or nil.
func (g *joinGraph) findIndexLookup(e *joinEdge, build *partialPlan) *indexLookup {
	l := g.leaves[build.sourceLeaf]
	scan, isScan := l.node.(*plan.Scan)
	if !isScan || build.left != nil || !g.IsEnabled(rules.JoinIndexes) || e.kind == plan.Full || e.kind >= plan.Right ||
		slices.ContainsFunc(g.conditions, func(c condition) bool {
			return c.requiredLeaves == build.leaves && build.pendingJoin == nil
		}) {
		return nil
	}
	var keyMask uint64
	for _, sides := range e.sides {
		if col, ok := sides[1].(*plan.Col); ok {
			if index := slices.IndexFunc(scan.Cols,
				func(c plan.ScanCol) bool { return c.Col == col.ID }); index >= 0 && index < 64 {
				keyMask |= 1 << index
			}
		}
	}
	found, known := l.lookups[keyMask]
	if !known && keyMask != 0 {
		found = g.chooseLookupIndex(scan, keyMask)
		if l.lookups == nil {
			l.lookups = map[uint64]*indexLookup{}
		}
		l.lookups[keyMask] = found
	}
	return found
}

// chooseLookupIndex returns the index with the fewest matches per key, or nil. keyMask has a bit for each column of
// scan that the join equates.
func (g *joinGraph) chooseLookupIndex(scan *plan.Scan, keyMask uint64) *indexLookup {
	var keyAttrs, constantAttrs []catalog.Attr
	for index, col := range scan.Cols {
		if index < 64 && keyMask>>index&1 != 0 {
			keyAttrs = append(keyAttrs, col.Attr)
		}
	}
	scanCols := scan.DeriveOutputs(nil)
	for _, cond := range scan.Filter {
		if attr, _, ok := plan.MatchColumnEquality(scan, scanCols, cond); ok && !slices.Contains(keyAttrs, attr) &&
			!slices.Contains(constantAttrs, attr) {
			constantAttrs = append(constantAttrs, attr)
		}
	}
	var best *indexLookup
	storedRows := max(g.statistics.EstimateRowCount(scan.Table), 1)
	considerIndex := func(attrs []catalog.Attr) {
		if matches := storedRows / g.estimateDistinct(scan.Table, attrs); best == nil || matches < best.Matches {
			best = &indexLookup{Lookup: cost.Lookup{StoredRows: storedRows, Matches: matches}, attrs: attrs}
		}
	}
	for _, attrs := range listIndexableColumns(scan.Table) {
		usable := !slices.ContainsFunc(attrs, func(a catalog.Attr) bool {
			return !slices.Contains(keyAttrs, a) && !slices.Contains(constantAttrs, a)
		})
		if usable && slices.ContainsFunc(attrs, func(a catalog.Attr) bool { return slices.Contains(keyAttrs, a) }) {
			considerIndex(attrs)
		}
	}
	for _, attrs := range [][]catalog.Attr{keyAttrs, slices.Concat(keyAttrs, constantAttrs)} {
		if (best == nil || best.Matches > 2) && g.isLikelyUnique(scan.Table, attrs) {
			considerIndex(attrs)
		}
	}
	if best != nil {
		_, rest, _ := plan.FindLookupKeys(scan, best.attrs, scan.Filter)
		best.FilterCost, best.FilterColumns = g.estimator.EstimateExprCost(plan.CombineConjuncts(rest)),
			float64(plan.CollectCols(rest...).Len())
		if storedRows > maxSpeculativeIndexRows && !g.statistics.HasIndex(scan.Table, best.attrs) {
			best.UnbuiltColumns = len(best.attrs)
		}
		best.Clustered = g.statistics.GetColumnStats(scan.Table, best.attrs[0]).Sorted
	}
	return best
}
