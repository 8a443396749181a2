package physical

import (
	"math"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/planner/cost"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/function"
)

// A join tree is decomposed into leaves, conditions and non-inner joins, and may be reassembled in any order that these
// identities allow (⋈ is inner, and ∘ left, semi, anti or mark):
//
//	(A ⋈ B) ∘ C  =  (A ∘ C) ⋈ B      if ∘ reads nothing of B
//	(A ∘ B) ∘ C  =  (A ∘ C) ∘ B      if the second reads nothing of B
//	(A ⟕ B) ⟕ C  =  A ⟕ (B ⟕ C)      if the second reads only B and C, and rejects a padded B
//
// NULL padding forbids moving an inner join or a filter into or out of the right side of ∘. Such a side is therefore
// one leaf, ordered separately. Full joins are leaves too, as are single joins and fallible as-of joins, whose errors
// must not be raised for rows that would have been filtered out.

// leafSet has a bit for each leaf.
type leafSet uint64

const maxLeaves = 64

func (s leafSet) containsAll(other leafSet) bool { return other&^s == 0 }
func (s leafSet) firstIndex() int                { return bits.TrailingZeros64(uint64(s)) }

type joinLeaf struct {
	node plan.Node
	cols plan.ColSet
	// preservesOrder is set if clients rely on the leaf's stored row order, so it should be the source of its pipeline.
	preservesOrder bool
	// nonInnerJoin is set if the leaf is the right side of a non-inner join.
	nonInnerJoin *nonInnerJoin
	// lookups caches the best join index for each requested set of the leaf's columns.
	lookups map[uint64]*indexLookup
}

// nonInnerJoin joins a leaf, as the right side, to any set of leaves that includes requiredLeaves.
type nonInnerJoin struct {
	join           *plan.Join
	requiredLeaves leafSet
	// isAssociative is set if the join may run before the left join that pads its left side.
	isAssociative bool

	keys          []cost.Key
	joinKeys      []plan.JoinKey
	residualCount int
	selectivity   float64
	disjunctions  []plan.Expr
}

// condition is a conjunct of an inner join or of a filter.
type condition struct {
	expr           plan.Expr
	requiredLeaves leafSet
	selectivity    float64
	// sides is set for an equality, which is a join key if its operands' leaves are in different inputs of a join.
	sides                  [2]keySide
	isDisjunctionCandidate bool
}

// keySide is one operand of an equality.
type keySide struct {
	expr   plan.Expr
	leaves leafSet
	cost.KeySide
}

// equivalenceClass is a set of columns of different leaves that inner joins equate, so that any two can be joined
// directly.
type equivalenceClass struct {
	members []keySide
	leaves  leafSet
}

type joinGraph struct {
	*physicalPlanner
	leaves     []*joinLeaf
	conditions []condition
	classes    []equivalenceClass
	// remainingLeaves is the number of leaves that may still be added.
	remainingLeaves int
	pendingConds    []plan.Expr
	// edge is a reused buffer, since the search considers thousands of edges.
	edge joinEdge
}

// canEvaluateEarly reports whether conds may be evaluated earlier than written: none can fail or is volatile.
func canEvaluateEarly(conds []plan.Expr) bool {
	return !slices.ContainsFunc(conds, func(cond plan.Expr) bool {
		return plan.CanFail(cond) || plan.GetVolatility(cond).IsVolatile()
	})
}

func isReorderable(j *plan.Join) bool {
	return j.Kind != plan.Full && j.Kind != plan.Single && !plan.GetNodeVolatility(j).IsVolatile() &&
		(j.Kind != plan.AsOf || canEvaluateEarly(j.On))
}

// addTree decomposes n into the graph, and returns its leaves.
func (g *joinGraph) addTree(n plan.Node) leafSet {
	switch n := n.(type) {
	case *plan.Filter:
		if _, overJoin := n.Input.(*plan.Join); overJoin && g.remainingLeaves > 0 && canEvaluateEarly(n.Conds) {
			leaves := g.addTree(n.Input)
			g.pendingConds = append(g.pendingConds, n.Conds...)
			return leaves
		}
	case *plan.Join:
		if g.remainingLeaves == 0 || !isReorderable(n) {
			break
		}
		g.remainingLeaves--
		left := g.addTree(n.Left)
		if n.Kind != plan.Inner {
			return left | g.addNonInnerJoin(n, left)
		}
		right := g.addTree(n.Right)
		g.pendingConds = append(g.pendingConds, n.On...)
		return left | right
	}
	return g.addLeaf(n)
}

func (g *joinGraph) addLeaf(n plan.Node) leafSet {
	n = g.planNode(n)
	g.estimator.EstimateNode(n)
	l := &joinLeaf{node: n, cols: plan.DeriveOutputs(n)}
	plan.Walk(n, func(n plan.Node) {
		system, ok := n.(*plan.SystemScan)
		l.preservesOrder = l.preservesOrder || ok && system.Table.Ordered
	})
	g.leaves = append(g.leaves, l)
	return 1 << (len(g.leaves) - 1)
}

// addNonInnerJoin adds the right side of the non-inner join j, and returns its leaves.
func (g *joinGraph) addNonInnerJoin(j *plan.Join, left leafSet) leafSet {
	if inner, ok := j.Right.(*plan.Join); ok && g.remainingLeaves > 0 && j.Kind == plan.Left &&
		inner.Kind == plan.Left && isReorderable(inner) &&
		!plan.CollectCols(j.On...).Overlaps(plan.DeriveOutputs(inner.Right)) && canEvaluateEarly(inner.On) &&
		props.RejectsNulls(inner.On, plan.DeriveOutputs(inner.Left)) {
		g.remainingLeaves--
		middle := g.addNonInnerJoin(j.WithInputs([]plan.Node{j.Left, inner.Left}).(*plan.Join), left)
		return middle | g.addNonInnerJoin(inner, middle)
	}
	rightLeaf := g.addLeaf(j.Right)
	l, a := g.leaves[rightLeaf.firstIndex()], &nonInnerJoin{join: j}
	a.requiredLeaves = g.findLeaves(plan.CollectMentionedCols(j)) &^ rightLeaf
	if a.requiredLeaves == 0 {
		a.requiredLeaves = left
	}
	a.isAssociative = j.Kind == plan.Left && canEvaluateEarly(j.On) &&
		props.RejectsNulls(j.On, g.collectCols(a.requiredLeaves))
	var residuals []plan.Expr
	a.joinKeys, residuals = plan.SplitKeys(j.On, l.cols)
	for _, key := range a.joinKeys {
		a.keys = append(a.keys, g.estimator.DescribeKey(key))
	}
	for _, cond := range residuals {
		if j.Test == nil && j.Kind != plan.AsOf && g.isDisjunctionCandidate(cond) {
			a.disjunctions = append(a.disjunctions, cond)
		}
	}
	a.residualCount = len(residuals)
	a.selectivity = g.estimator.EstimateSelectivity(residuals)
	l.nonInnerJoin = a
	l.cols = l.cols.With(j.Mark)
	return rightLeaf
}

func (g *joinGraph) findLeaves(cols plan.ColSet) (leaves leafSet) {
	for i, l := range g.leaves {
		if l.cols.Overlaps(cols) {
			leaves |= 1 << i
		}
	}
	return leaves
}

func (g *joinGraph) describeKeySide(e plan.Expr) keySide {
	return keySide{e, g.findLeaves(plan.CollectCols(e)), g.estimator.DescribeKeySide(e)}
}

// classifyConditions converts the pending conjuncts into equivalence classes and conditions.
func (g *joinGraph) classifyConditions() {
	for _, e := range g.pendingConds {
		c := condition{expr: e, requiredLeaves: g.findLeaves(plan.CollectCols(e))}
		compare, isCompare := e.(*plan.Compare)
		if isCompare && (compare.Op == function.Eq || compare.Op == function.NotDistinct) {
			c.sides = [2]keySide{g.describeKeySide(compare.Left), g.describeKeySide(compare.Right)}
			if compare.Op == function.Eq && g.IsEnabled(rules.JoinReordering) &&
				g.mergeClasses(c.sides[0], c.sides[1]) {
				continue
			}
		}
		c.selectivity = g.estimator.EstimateSelectivity([]plan.Expr{e})
		c.isDisjunctionCandidate = g.isDisjunctionCandidate(e)
		g.conditions = append(g.conditions, c)
	}
}

// mergeClasses puts columns a and b in one equivalence class, and reports whether the class then implies their
// equality.
func (g *joinGraph) mergeClasses(a, b keySide) bool {
	i, j := g.findOrAddClass(a), g.findOrAddClass(b)
	if i < 0 || j < 0 {
		return false
	}
	if i == j {
		return bits.OnesCount64(uint64(a.leaves|b.leaves)) == 2
	}
	if g.classes[i].leaves&g.classes[j].leaves != 0 {
		return false
	}
	g.classes[i] = equivalenceClass{
		append(g.classes[i].members, g.classes[j].members...), g.classes[i].leaves | g.classes[j].leaves,
	}
	g.classes = slices.Delete(g.classes, j, j+1)
	return true
}

// findOrAddClass returns the index of the equivalence class of side, creating one if necessary, or -1 if side is not an
// eligible column.
func (g *joinGraph) findOrAddClass(side keySide) int {
	col, ok := side.expr.(*plan.Col)
	if !ok || side.leaves == 0 || !col.T.HasLayoutOrder() || g.leaves[side.leaves.firstIndex()].nonInnerJoin != nil {
		return -1
	}
	for i, c := range g.classes {
		if slices.ContainsFunc(c.members, func(m keySide) bool { return m.expr.(*plan.Col).ID == col.ID }) {
			return i
		}
	}
	g.classes = append(g.classes, equivalenceClass{[]keySide{side}, side.leaves})
	return len(g.classes) - 1
}

// chooseRepresentative returns the member that represents c in p: that of the leaf at the source of p's pipeline, if
// there is one. Its distinct count is the minimum over the members in p.
func (c *equivalenceClass) chooseRepresentative(p *partialPlan) (best keySide) {
	distinctCount, filteredCount := math.Inf(1), math.Inf(1)
	var sources []cost.Source
	for _, m := range c.members {
		if m.leaves&p.leaves == 0 {
			continue
		}
		if sources == nil {
			sources = slices.Clip(m.Sources)
		} else {
			sources = append(sources, m.Sources...)
		}
		distinctCount, filteredCount = min(distinctCount, m.DistinctCount), min(filteredCount, m.FilteredDistinctCount)
		if best.expr == nil || m.leaves == 1<<p.sourceLeaf {
			best = m
		}
	}
	best.DistinctCount, best.FilteredDistinctCount, best.Sources = distinctCount, filteredCount, sources
	return best
}
