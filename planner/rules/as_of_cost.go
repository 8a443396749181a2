package rules

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
)

// prefersAsOfJoin reports whether an as-of join is the best join of the rows of outer with q.
func (r *Rewriter) prefersAsOfJoin(outer plan.Node, q asOfQuery) bool {
	c := r.describeCorrelation(q.input)
	if c.StoredRows < minApplyStoredRows || containsNode(outer, isNode[*plan.SharedScan]) {
		return true
	}
	c.OuterRows, c.IndexOrder = r.estimateOuterRows(outer), r.findIndexOrder(q)
	return c.PrefersAsOfJoin()
}

// describeAsOfQuery sets the fields of c that concern an as-of join, if root can become one.
func (r *Rewriter) describeAsOfQuery(c *cost.Correlation, root plan.Node, outer outerContext) {
	q, ok := r.findAsOfQuery(root)
	if !ok {
		return
	}
	c.IndexOrder = r.findIndexOrder(q)
	// A recursive step sorts again in every iteration, unless the as-of join is on the pipeline of the working table.
	c.IsAsOf = c.IndexOrder == cost.CompleteOrder || r.recursiveStepDepth == 0 ||
		!outer.dropsRows && !containsNode(outer.input, isNode[*plan.Join])
}

// findIndexOrder returns how much of the order of q a declared index has, after the columns that q equates. It
// anticipates the physical planner, which cannot run before predicate pushdown.
func (r *Rewriter) findIndexOrder(q asOfQuery) cost.IndexOrder {
	source := q.input
	for isNode[*plan.Map](source) || isNode[*plan.Filter](source) || isNode[*plan.Sort](source) {
		source = source.Inputs()[0]
	}
	scan, isScan := source.(*plan.Scan)
	if !isScan || !r.IsEnabled(IndexScans) {
		return cost.NoOrder
	}
	findAttr := func(e plan.Expr) catalog.Attr {
		if col, isCol := e.(*plan.Col); isCol {
			if origin, ok := r.props.FindOrigin(q.input, col.ID); ok {
				return origin.Attr
			}
		}
		return -1
	}
	var equated, correlated []catalog.Attr
	for _, cond := range listConjunctsBelow(q.input) {
		if col, value, ok := r.matchEquality(cond, r.getOutputs(q.input)); ok {
			attr := findAttr(r.newColRef(col))
			if equated = append(equated, attr); !plan.CollectCols(value).IsEmpty() {
				correlated = append(correlated, attr)
			}
		}
	}
	best := cost.NoOrder
	for _, definition := range scan.Indexes {
		attrs := definition.Index.Attrs
		first := slices.IndexFunc(attrs, func(attr catalog.Attr) bool { return !slices.Contains(equated, attr) })
		if first < 0 || slices.Contains(attrs, -1) || definition.Index.Method == "gin" ||
			attrs[first] != findAttr(q.limit.Order[0].Expr) ||
			!allMatch(correlated, func(attr catalog.Attr) bool { return slices.Contains(attrs[:first], attr) }) {
			continue
		}
		isComplete := definition.Where == nil && first+len(q.limit.Order) <= len(attrs)
		isBackward := q.limit.Order[0].Descending != definition.GetKeyOrder(first).Descending
		for i := 1; isComplete && i < len(q.limit.Order); i++ {
			key, order := q.limit.Order[i], definition.GetKeyOrder(first+i)
			isComplete = attrs[first+i] == findAttr(key.Expr) && key.Descending == (order.Descending != isBackward) &&
				key.NullsFirst == (order.NullsFirst != isBackward)
		}
		if isComplete {
			return cost.CompleteOrder
		}
		best = cost.PartialOrder
	}
	return best
}
