package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

// This file decorrelates a top-N, min or max whose sort key has an outer value as a bound.
//
//	LateralJoin                           AsOfJoin q.at <= t.at, by q.at DESC, limit 1
//	  Scan t                         =>     Scan t
//	  Limit 1, Sort q.at DESC               Scan q
//	    Filter q.at <= t.at, Scan q
//
// The general method would form all pairs that satisfy the inequality. min(x) is the first x that is not NULL in
// ascending order, or NULL if there is none, as in a padded row.

// asOfQuery is a correlated query that yields the rows of input that limit selects.
type asOfQuery struct {
	input plan.Node
	limit plan.MatchLimit
	// extreme is set if the query is this call of min or max.
	extreme *plan.AggregateCall
}

// matchAsOfQuery matches n as a top-N, or as a single min or max without keys.
func (r *Rewriter) matchAsOfQuery(n plan.Node) (asOfQuery, bool) {
	if !r.IsEnabled(AsOfJoins) {
		return asOfQuery{}, false
	}
	switch n := n.(type) {
	case *plan.Limit:
		order := mapSlice(props.GetSortOrder(n.Input), func(key plan.SortKey) plan.OrderKey {
			return plan.OrderKey{Expr: r.newColRef(key.Col), Descending: key.Descending, NullsFirst: key.NullsFirst}
		})
		return asOfQuery{input: n.Input, limit: plan.MatchLimit{Order: order, Count: n.Count, Offset: n.Offset}},
			len(order) > 0 && len(n.Ties) == 0 && isLiteralOrParam(n.Count) &&
				(n.Offset == nil || isLiteralOrParam(n.Offset))
	case *plan.Aggregate:
		if len(n.Keys) > 0 || len(n.Carried) > 0 || len(n.Calls) != 1 {
			break
		}
		call := &n.Calls[0]
		if call.Fn.Combine != call.Fn || call.Fn.Name != "min" && call.Fn.Name != "max" || call.Filter != nil ||
			!isInfallibleAndStable(call.Args[0]) {
			break
		}
		order := []plan.OrderKey{{Expr: call.Args[0], Descending: call.Fn.Name == "max"}}
		return asOfQuery{input: n.Input, limit: plan.MatchLimit{Order: order, Count: newBigint(1)}, extreme: call}, true
	}
	return asOfQuery{}, false
}

// findBoundedOrder returns the keys of order from the first that conds do not equate with an outer value, or nil unless
// conds have a bound on that key. conds select the rows of input for one outer row.
func (r *Rewriter) findBoundedOrder(order []plan.OrderKey, input plan.Node, conds []plan.Expr) []plan.OrderKey {
	inner := r.getOutputs(input)
	keys, residuals := plan.SplitKeys(conds, inner)
	for len(order) > 0 && slices.ContainsFunc(keys, func(key plan.JoinKey) bool {
		return plan.Equal(key.Right, order[0].Expr)
	}) {
		order = order[1:]
	}
	if len(order) == 0 || slices.ContainsFunc(conds, isVolatile) ||
		!allMatch(order, func(key plan.OrderKey) bool { return readsOnlyCols(key.Expr, inner) }) {
		return nil
	}
	// Sort keys and operands may be different aliases or casts of a column.
	findSourceCols := func(e plan.Expr) plan.ColSet {
		cols := plan.CollectCols(e)
		plan.Walk(input, func(n plan.Node) {
			if m, ok := n.(*plan.Map); ok {
				cols = addSourceCols(cols, m.Defs).Subtract(collectDefCols(m.Defs))
			}
		})
		return cols
	}
	orderCols := findSourceCols(order[0].Expr)
	if !slices.ContainsFunc(residuals, func(cond plan.Expr) bool {
		bound, ok := plan.MatchJoinBound(cond, inner)
		return ok && findSourceCols(bound.Right).IsSubsetOf(orderCols)
	}) {
		return nil
	}
	return order
}

// matchAsOfJoin returns the as-of join for n, whose hoisted input is h, without its inputs and conditions, or nil. It
// also returns h with the conditions that the join needs.
func (d *dependentJoin) matchAsOfJoin(n plan.Node, h hoistedPlan) (*plan.Join, hoistedPlan) {
	q, ok := d.matchAsOfQuery(n)
	if !ok || h.outerValues != nil || isOneRow(h.node) {
		return nil, h
	}
	order := slices.Clone(q.limit.Order)
	for i := range order {
		// A deferred sort key that reads no outer column is evaluated for all rows, which is speculative if it can
		// fail.
		if order[i].Expr, ok = inlineDefs(order[i].Expr, h.deferredDefs); !ok {
			return nil, h
		}
	}
	if q.limit.Order = d.findBoundedOrder(order, h.node, h.conds); q.limit.Order == nil ||
		!d.prefersAsOfJoin(d.left, q) {
		return nil, h
	}
	if q.extreme != nil {
		h = d.applyConds(h, []plan.Expr{newIsNotNull(q.extreme.Args[0])})
	}
	d.recordRewrite("as_of_join")
	h.order = nil
	return &plan.Join{Kind: plan.AsOf, Limit: &q.limit}, h
}

// joinAsOf returns left with the inner as-of join j to h, whose outer columns are named by outerValues.
func (d *dependentJoin) joinAsOf(j *plan.Join, left plan.Node, outerValues renaming, h hoistedPlan) plan.Node {
	right, matched := d.requireMatchMarker(h.node)
	on := h.conds
	if outerValues == nil {
		on = d.applyGuardToConds(d.guard, on, right)
	}
	joined := addFilter(copyJoin(j, left, right, mapSlice(on, outerValues.renameExpr)), []plan.Expr{matched})
	return addDefs(joined, mapSlice(h.deferredDefs, func(def plan.Def) plan.Def {
		return plan.Def{Col: def.Col, Expr: outerValues.renameExpr(def.Expr)}
	})...)
}

// attachLimit joins the right input of j, which is limit below Maps and Filters, to the left input. Where the kind of j
// allows it, an as-of join reads the left rows directly, and not their distinct outer values.
func (d *dependentJoin) attachLimit(j *plan.Join, limit *plan.Limit) plan.Node {
	asOf, h := d.matchAsOfJoin(limit, d.hoistNode(limit.Input))
	isPadding := j.Kind == plan.Left || j.Kind == plan.Single && asOf != nil && asOf.Limit.KeepsAtMostOne()
	switch {
	case asOf == nil:
	case j.Kind == plan.Inner:
		return addFilter(replaceSource(j.Right, limit, d.joinAsOf(asOf, d.left, nil, h)), j.On)
	case isPadding && len(j.On) == 0:
		var defs []plan.Def
		n := j.Right
		for m, ok := n.(*plan.Map); ok; m, ok = n.(*plan.Map) {
			n, defs = m.Input, slices.Concat(m.Defs, defs)
		}
		if n == limit {
			return d.attachHoisted(asOf, d.applyDefs(h, defs))
		}
	}
	return d.attachHoisted(j, d.applyRowwiseNodes(j.Right, limit, d.applyLimit(limit, asOf, h)))
}

// applyRowwiseNodes applies the Maps and Filters from n down to source to h, which is the hoisted source.
func (d *dependentJoin) applyRowwiseNodes(n, source plan.Node, h hoistedPlan) hoistedPlan {
	if n == source {
		return h
	}
	h = d.applyRowwiseNodes(n.Inputs()[0], source, h)
	if m, ok := n.(*plan.Map); ok {
		return d.applyDefs(h, m.Defs)
	}
	return d.applyConds(h, n.(*plan.Filter).Conds)
}

// findAsOfQuery matches the correlated query root, which has not been decorrelated, with an as-of join's pattern.
func (r *Rewriter) findAsOfQuery(root plan.Node) (asOfQuery, bool) {
	source := findRowwiseSource(root, false)
	if agg, ok := source.(*plan.Aggregate); ok && len(agg.Calls) > 1 {
		return r.findAsOfQueryOfEachCall(agg)
	}
	q, ok := r.matchAsOfQuery(source)
	if ok {
		q.limit.Order = r.findBoundedOrder(q.limit.Order, q.input, listConjunctsBelow(q.input))
	}
	return q, ok && q.limit.Order != nil
}

// maxSeparateExtremes bounds the calls of an aggregate that get an as-of join each.
const maxSeparateExtremes = 4

// findAsOfQueryOfEachCall returns the as-of query of the last call of agg, if it has several and each is one.
func (r *Rewriter) findAsOfQueryOfEachCall(agg *plan.Aggregate) (q asOfQuery, ok bool) {
	if len(agg.Calls) < 2 || len(agg.Calls) > maxSeparateExtremes {
		return q, false
	}
	for i := range agg.Calls {
		if q, ok = r.findAsOfQuery(selectCall(agg, i)); !ok {
			break
		}
	}
	return q, ok
}

// selectCall returns agg with only its call at index.
func selectCall(agg *plan.Aggregate, index int) *plan.Aggregate {
	return &plan.Aggregate{Input: agg.Input, Keys: agg.Keys, Carried: agg.Carried, Calls: agg.Calls[index : index+1]}
}

// joinEachExtreme is joinScalarAggregate with a separate copy of the input of agg for each of its calls.
func (d *dependentJoin) joinEachExtreme(agg *plan.Aggregate) (defs []plan.Def) {
	for i, call := range agg.Calls {
		part, _ := d.duplicatePlan(selectCall(agg, i))
		separate := *d
		defs = append(defs, plan.Def{Col: call.Col, Expr: separate.joinScalarAggregate(part.(*plan.Aggregate))[0].Expr})
		d.left = separate.wrapInWith(separate.left)
	}
	return defs
}

// listConjunctsBelow returns the conditions of the filters and joins in root and below it.
func listConjunctsBelow(root plan.Node) (conds []plan.Expr) {
	plan.Walk(root, func(n plan.Node) {
		if isNode[*plan.Filter](n) || isNode[*plan.Join](n) {
			conds = append(conds, plan.SplitConjuncts(plan.CombineConjuncts(listExprs(n)))...)
		}
	})
	return conds
}

// isExactAsOfQuery reports whether sub becomes an as-of join that raises only the errors of a subplan. That holds if
// only the outer operands of its inequalities can fail, since the join raises such an error when it tests a candidate.
func (r *Rewriter) isExactAsOfQuery(sub *plan.Subquery, outer outerContext) bool {
	q, isAsOf := r.findAsOfQuery(sub.Root)
	if outer.dropsRows || r.HasFeature(Effects) || !isAsOf ||
		sub.Result != nil && !isInfallibleAndStable(sub.Result) ||
		sub.Kind == plan.ScalarSubquery && !r.props.HasAtMostOneRow(sub.Root) ||
		sub.Kind != plan.ScalarSubquery && sub.Kind != plan.RowsSubquery {
		return false
	}
	source := findRowwiseSource(sub.Root, false)
	for n := sub.Root; ; n = n.Inputs()[0] {
		if plan.CollectOuterCols(n).IsEmpty() {
			return !mayRaise(n) && r.prefersAsOfJoin(outer.input, q)
		}
		exprs := listExprs(n)
		switch {
		case isNode[*plan.Filter](n):
			exprs = filterSlice(plan.SplitConjuncts(plan.CombineConjuncts(exprs)), func(cond plan.Expr) bool {
				bound, ok := plan.MatchJoinBound(cond, r.getOutputs(n))
				return !ok || plan.CanFail(bound.Right) || hasSubquery(cond)
			})
		case n != source && !isNode[*plan.Map](n) && !isNode[*plan.Sort](n):
			return false
		}
		if !allMatch(exprs, isInfallibleAndStable) {
			return false
		}
	}
}
