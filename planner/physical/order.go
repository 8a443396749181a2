package physical

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/function"
)

const (
	// Every order is enumerated if there are at most maxExhaustiveLeaves leaves, and they cost more than the search.
	maxExhaustiveLeaves = 10
	costPerSubset       = 500
)

// planJoinTree plans a tree of joins.
func (c *physicalPlanner) planJoinTree(n plan.Node) plan.Node {
	g := &joinGraph{physicalPlanner: c, remainingLeaves: maxLeaves - 1}
	if j, ok := n.(*plan.Join); ok && (!c.IsEnabled(rules.JoinReordering) || !isReorderable(j)) {
		return g.planFixedJoin(j)
	}
	g.addTree(n)
	g.classifyConditions()
	parts, totalCost := make([]*partialPlan, len(g.leaves)), 0.0
	for i := range parts {
		parts[i] = g.newLeafPlan(i)
		totalCost += parts[i].Cost()
	}
	var best *partialPlan
	if len(parts) > 2 && len(parts) <= maxExhaustiveLeaves && totalCost > float64(int(costPerSubset)<<len(parts)) {
		best = g.searchExhaustively(parts)
	}
	if best == nil {
		best = g.searchGreedily(parts)
	}
	return g.addFilter(g.buildNodes(best), best, g.selectConditions(func(c *condition) bool {
		return c.requiredLeaves == 0
	}))
}

// planFixedJoin chooses the algorithm of a join that is not reordered.
func (g *joinGraph) planFixedJoin(j *plan.Join) plan.Node {
	g.remainingLeaves = 0
	g.addNonInnerJoin(j, g.addLeaf(j.Left))
	best := g.planJoin(g.newLeafPlan(0), g.newLeafPlan(1), true)
	return g.buildNodes(&best)
}

// searchExhaustively is dynamic programming over the connected sets of leaves. It returns nil if joining all of them
// requires a cross product.
func (g *joinGraph) searchExhaustively(parts []*partialPlan) *partialPlan {
	best := make([]*partialPlan, 1<<len(parts))
	for i, p := range parts {
		best[1<<i] = p
	}
	for set := 3; set < len(best); set++ {
		if bits.OnesCount(uint(set)) < 2 {
			continue
		}
		var found partialPlan
		for sub := (set - 1) & set; sub > set&^sub; sub = (sub - 1) & set {
			if best[sub] == nil || best[set&^sub] == nil {
				continue
			}
			if p := g.planJoin(best[sub], best[set&^sub], false); p.leaves != 0 &&
				(found.leaves == 0 || p.exhaustiveRank() < found.exhaustiveRank()) {
				found = p
			}
		}
		if found.leaves != 0 {
			best[set] = new(found)
		}
	}
	return best[len(best)-1]
}

// searchGreedily repeatedly joins the two parts with the smallest result, using a cross product only if no two are
// connected.
func (g *joinGraph) searchGreedily(parts []*partialPlan) *partialPlan {
	var candidates []partialPlan
	addCandidates := func(newest int, cross bool) {
		for _, other := range parts[:newest] {
			if p := g.planJoin(other, parts[newest], cross); p.leaves != 0 {
				candidates = append(candidates, p)
			}
		}
	}
	for i := range parts {
		addCandidates(i, false)
	}
	for len(parts) > 1 {
		for i, isDisconnected := 0, len(candidates) == 0; isDisconnected && i < len(parts); i++ {
			addCandidates(i, true)
		}
		best := slices.MinFunc(candidates, func(a, b partialPlan) int {
			return cmp.Compare(a.greedyRank(), b.greedyRank())
		})
		candidates = slices.DeleteFunc(candidates, func(p partialPlan) bool {
			return p.isCrossProduct || p.leaves&best.leaves != 0
		})
		parts = append(slices.DeleteFunc(parts, func(p *partialPlan) bool { return p.leaves&best.leaves != 0 }), &best)
		addCandidates(len(parts)-1, false)
	}
	return parts[0]
}

// partialPlan is a plan for a subset of the leaves.
type partialPlan struct {
	cost.Estimate
	leaves leafSet
	// pendingJoin is set while the leaves have yet to be joined as the right side of that non-inner join.
	pendingJoin *nonInnerJoin
	// sourceLeaf is the index of the leaf at the source of the plan's probe pipeline.
	sourceLeaf int

	// For a join: its logical inputs, and its algorithm.
	left, right    *partialPlan
	swapped        bool
	lookup         *indexLookup
	isCrossProduct bool
}

// exhaustiveRank adds the row count to the cost, so that a tie is resolved in favour of the plan with the cheaper
// parent joins.
func (p *partialPlan) exhaustiveRank() float64 { return p.Cost() + p.Rows }

// greedyRank ranks a join by its row count, and secondarily by its cost.
func (p *partialPlan) greedyRank() float64 {
	return p.Rows + (p.Cost()-p.left.Cost()-p.right.Cost())/100
}

func (g *joinGraph) newLeafPlan(i int) *partialPlan {
	l := g.leaves[i]
	p := &partialPlan{
		Estimate: g.estimator.EstimateNode(l.node), leaves: 1 << i, pendingJoin: l.nonInnerJoin, sourceLeaf: i,
	}
	for _, c := range g.conditions {
		if c.requiredLeaves == p.leaves && p.pendingJoin == nil {
			p.Rows = max(p.Rows*c.selectivity, 1)
		}
	}
	return p
}

// selectConditions returns the conditions that satisfy predicate, with those that can fail last.
func (g *joinGraph) selectConditions(predicate func(*condition) bool) []plan.Expr {
	var safe, fallible []plan.Expr
	for i := range g.conditions {
		if c := &g.conditions[i]; predicate(c) && plan.CanFail(c.expr) {
			fallible = append(fallible, c.expr)
		} else if predicate(c) {
			safe = append(safe, c.expr)
		}
	}
	return append(safe, fallible...)
}

func (g *joinGraph) addFilter(n plan.Node, p *partialPlan, conds []plan.Expr) plan.Node {
	if len(conds) == 0 {
		return n
	}
	n = &plan.Filter{Input: n, Conds: conds}
	g.estimator.SetEstimate(n, p.Estimate)
	return n
}

// buildNodes converts p into plan nodes.
func (g *joinGraph) buildNodes(p *partialPlan) plan.Node {
	if p.left == nil {
		localConds := g.selectConditions(func(c *condition) bool {
			return c.requiredLeaves == p.leaves && p.pendingJoin == nil
		})
		return g.addFilter(g.leaves[p.sourceLeaf].node, p, localConds)
	}
	j, conds := &plan.Join{}, g.selectConditions(func(c *condition) bool {
		return p.pendingJoin == nil && c.isFirstEvaluableAt(p.left, p.right)
	})
	if a := p.right.pendingJoin; a != nil {
		*j = *a.join
	} else {
		j.On, conds = append(g.buildClassEqualities(p.left, p.right), conds...), nil
	}
	j.Left, j.Right = g.buildNodes(p.left), g.buildNodes(p.right)
	if p.swapped {
		j.Left, j.Right, j.Kind = j.Right, j.Left, mirroredKinds[j.Kind]
		j.Declared.Left, j.Declared.Right = j.Declared.Right, j.Declared.Left
	}
	if p.lookup != nil {
		g.applyIndexLookup(j, p.lookup)
	}
	if j.Index == nil || j.ArmIndexes != nil {
		g.markDisjunctive(j)
	}
	g.estimator.SetEstimate(j, p.Estimate)
	if searched := g.chooseIndexJoin(j); searched != nil {
		return g.addFilter(searched, p, conds)
	}
	return g.addFilter(g.chooseInvertedJoin(j), p, conds)
}

func (g *joinGraph) applyIndexLookup(j *plan.Join, l *indexLookup) {
	scan := *j.Right.(*plan.Scan)
	if l.armAttrs != nil {
		if j.ArmIndexes = findArmIndexes(j, l); j.ArmIndexes != nil {
			j.Index = j.ArmIndexes[0]
		}
	} else if _, _, ok := plan.FindLookupKeys(&scan, l.attrs, slices.Concat(scan.Filter, j.On)); ok {
		j.Index = l.attrs
	}
	if j.Index == nil {
		return
	}
	scan.Index, scan.Inverted = nil, nil
	j.Right = &scan
	found := g.estimator.EstimateRows(j.Left) * l.Matches
	g.estimator.SetEstimate(&scan, cost.Estimate{Rows: found, VariableCost: found})
	g.query.RecordRewrite("join_indexes")
}

func (g *joinGraph) buildClassEqualities(left, right *partialPlan) []plan.Expr {
	var conds []plan.Expr
	for i := range g.classes {
		if c := &g.classes[i]; c.leaves&left.leaves != 0 && c.leaves&right.leaves != 0 {
			conds = append(conds, &plan.Compare{
				Op: function.Eq, Left: c.chooseRepresentative(left).expr, Right: c.chooseRepresentative(right).expr,
			})
		}
	}
	return conds
}
