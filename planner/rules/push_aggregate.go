package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

const (
	// minReductionFactor is the minimum average number of rows per partial group that justifies an additional
	// aggregation step.
	minReductionFactor = 4
	// maxDeferredJoins bounds the joins that are tried above a partial aggregate.
	maxDeferredJoins = 8
	// Costs in approximate nanoseconds per row: of an index lookup join, and of processing a partial group in the nodes
	// above.
	lookupCost, partialCost = 2, 10
)

// PushAggregates splits an aggregate into a partial and a final step where the partial step can run earlier and reduces
// the row count: below joins that it does not read, within each branch of a union, or on the right input of a left
// join.
//
// The partial step groups by every input column that is still needed, so all rows of a partial group would have had the
// same matches. The final step combines each partial result once per match, as the rows would have been counted. A
// DISTINCT or ordered aggregate cannot be combined from partial results, and is not split.
func PushAggregates(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteAggregates(root, r.pushAggregate)
}

func (r *Rewriter) pushAggregate(agg *plan.Aggregate) plan.Node {
	s := aggregateSplit{Rewriter: r, agg: agg, source: agg.Input}
	if m, ok := agg.Input.(*plan.Map); ok {
		s.source, s.defs = m.Input, m.Defs
	}
	exprs := slices.Concat(listExprs(agg), listDefExprs(s.defs))
	if !allMatch(agg.Calls, isCombinable) || !allMatch(exprs, isRepeatable) {
		return agg
	}
	s.isInfallible = allMatch(exprs, isInfallibleAndStable)
	var result plan.Node
	switch source := s.source.(type) {
	case *plan.Union:
		result = s.pushIntoBranches(source)
	case *plan.Join:
		if result = s.pushBelowJoins(); result == nil {
			result = s.pushIntoRightInput(source)
		}
	case *plan.Filter:
		result = s.pushBelowJoins()
	}
	if result == nil {
		return agg
	}
	return result
}

func isCombinable(call plan.AggregateCall) bool {
	return call.Fn.Combine != nil && !call.Distinct && !call.Fn.OrderSensitive && len(call.Order) == 0
}

// aggregateSplit is an Aggregate, over defs, over source, that is being split into a partial and a final step.
type aggregateSplit struct {
	*Rewriter
	agg          *plan.Aggregate
	defs         []plan.Def
	source       plan.Node
	isInfallible bool
}

func (s aggregateSplit) listGroupCols() []plan.ColID { return slices.Concat(s.agg.Keys, s.agg.Carried) }

// newPartialCalls returns copies of the calls with new column ids.
func (s aggregateSplit) newPartialCalls() []plan.AggregateCall {
	return mapSlice(s.agg.Calls, func(call plan.AggregateCall) plan.AggregateCall {
		call.Col = s.columns.AddCopy(call.Col)
		return call
	})
}

func listCallCols(calls []plan.AggregateCall) []plan.ColID {
	return mapSlice(calls, func(call plan.AggregateCall) plan.ColID { return call.Col })
}

// buildFinalAggregate computes the aggregate from partials, a partial result for each call. If each group has one input
// row, a Map suffices.
func (s aggregateSplit) buildFinalAggregate(input plan.Node, partials []plan.Expr) plan.Node {
	var defs []plan.Def
	if len(s.agg.Keys) > 0 && s.props.IsUnique(input, plan.NewColSet(s.agg.Keys...)) {
		for i, call := range s.agg.Calls {
			defs = append(defs, plan.Def{Col: call.Col, Expr: partials[i]})
		}
		return addDefs(input, defs...)
	}
	final := &plan.Aggregate{Input: input, Keys: s.agg.Keys, Carried: s.agg.Carried}
	for i, call := range s.agg.Calls {
		total := plan.AggregateCall{Col: call.Col, Fn: call.Fn.Combine, Args: partials[i : i+1]}
		if call.Fn.NeverNull && !total.Fn.NeverNull {
			total.Col = s.columns.AddCopy(call.Col)
			defs = append(defs, plan.Def{Col: call.Col, Expr: s.coalesceWithEmptyResult(total.Col, call.Fn)})
		}
		final.Calls = append(final.Calls, total)
	}
	return addDefs(final, defs...)
}

func (s aggregateSplit) pushIntoBranches(u *plan.Union) plan.Node {
	if len(s.agg.Keys) > 0 &&
		s.estimateGroups(s.agg.Input, s.agg.Keys)*float64(len(u.Branches))*minReductionFactor > s.estimateRows(u) {
		return nil
	}
	s.recordRewrite("aggregate_into_union")
	partials := listCallCols(s.newPartialCalls())
	parts := &plan.Union{Cols: slices.Concat(s.listGroupCols(), partials)}
	for _, branch := range u.Branches {
		names := newRenaming(u.Cols, branch.Cols)
		for _, col := range slices.Concat(collectDefCols(s.defs).ToSlice(), listCallCols(s.agg.Calls)) {
			names[col] = s.columns.AddCopy(col)
		}
		defs := mapSlice(s.defs, func(def plan.Def) plan.Def {
			return plan.Def{Col: names[def.Col], Expr: names.renameExpr(def.Expr)}
		})
		part := dropRepeatedKeys(replaceInput(names.renameNode(s.agg),
			addDefs(branch.Input, defs...)).(*plan.Aggregate))
		cols := mapSlice(slices.Concat(s.listGroupCols(), listCallCols(s.agg.Calls)), names.renameCol)
		parts.Branches = append(parts.Branches, plan.Branch{Input: s.pushAggregate(part), Cols: cols})
	}
	return s.buildFinalAggregate(parts, mapSlice(partials, s.newColRef))
}

// estimateGroupingCost returns the nanoseconds per row for finding its group, which increase as groupCount exceeds the
// CPU caches.
func estimateGroupingCost(keyCount int, groupCount float64) float64 {
	perKey := 1.0
	if groupCount > 1<<18 {
		perKey = 6
	} else if groupCount > 1<<14 {
		perKey = 2.5
	}
	return float64(keyCount) * perKey
}

// deferralCandidate is one choice of joins to defer.
type deferralCandidate struct {
	joins        *joinDeferral
	input        plan.Node
	keys         []plan.ColID
	deferredDefs []plan.Def
	// saving is the estimated time saved, before the cost of grouping.
	saving float64
}

// pushBelowJoins defers the joins that only supply group keys, choosing the number of joins with the greatest saving.
func (s aggregateSplit) pushBelowJoins() plan.Node {
	var best *deferralCandidate
	for count := 1; count <= maxDeferredJoins; count++ {
		c := s.evaluateDeferral(count)
		if len(c.joins.joins) < count {
			break
		}
		if c.saving > 0 && (best == nil || c.saving > best.saving) {
			best = c
		}
	}
	if best == nil {
		return nil
	}
	s.recordRewrite("aggregate_below_join")
	partial := &plan.Aggregate{Input: best.input, Keys: best.keys, Calls: s.newPartialCalls()}
	joined := addDefs(best.joins.reapplyJoins(s.pushAggregate(partial)), best.deferredDefs...)
	return s.buildFinalAggregate(joined, mapSlice(listCallCols(partial.Calls), s.newColRef))
}

func (s aggregateSplit) evaluateDeferral(count int) *deferralCandidate {
	c := &deferralCandidate{joins: &joinDeferral{Rewriter: s.Rewriter}}
	c.joins.accept = func(j *plan.Join) bool { return len(c.joins.joins) < count && s.isDeferralProfitable(j) }
	rest := c.joins.extractJoins(s.source, addSourceCols(plan.CollectCols(listExprs(s.agg)...), s.defs))
	if len(c.joins.joins) < count {
		return c
	}
	available := s.getOutputs(rest).Clone()
	var early []plan.Def
	early, c.deferredDefs = partitionSlice(s.defs, func(def plan.Def) bool {
		if readsOnlyCols(def.Expr, available) {
			available.Add(def.Col)
		}
		return available.Has(def.Col)
	})
	grouped := plan.NewColSet(s.listGroupCols()...)
	c.input, c.keys = addDefs(rest, early...),
		addSourceCols(grouped, c.deferredDefs).Union(c.joins.collectReadCols()).Intersect(available).ToSlice()
	computed := plan.CollectCols(listDefExprs(c.deferredDefs)...)
	if len(c.keys) == 0 || !allMatch(c.keys, func(col plan.ColID) bool {
		return !computed.Has(col) || props.HasUniqueRepresentation(s.columns.GetType(col))
	}) {
		return c
	}
	if rows, groups := s.estimateRows(rest), s.estimateGroups(c.input, c.keys); groups*minReductionFactor <= rows {
		perRow := float64(count)*lookupCost + estimateGroupingCost(len(s.agg.Keys),
			s.estimateGroups(s.agg.Input, s.agg.Keys))
		c.saving = (rows-groups)*perRow - rows*estimateGroupingCost(len(c.keys),
			groups) - groups*partialCost/minReductionFactor
	}
	return c
}

// isDeferralProfitable reports whether j retains most of its left rows, and those have few distinct keys. Fallible
// arguments must not be evaluated for a row that j would have discarded.
func (s aggregateSplit) isDeferralProfitable(j *plan.Join) bool {
	keys, rest := plan.SplitKeys(j.On, s.getOutputs(j.Right))
	if j.Kind != plan.Inner && j.Kind != plan.Left || len(keys) == 0 || len(rest) > 0 ||
		!allMatch(keys, func(key plan.JoinKey) bool { return isLeaf(key.Left) }) {
		return false
	}
	leftRows, cols := s.estimateRows(j.Left), plan.CollectCols(j.On...).Intersect(s.getOutputs(j.Left))
	if s.estimateRows(j) < leftRows*0.7 || s.estimateGroups(j.Left, cols.ToSlice())*minReductionFactor > leftRows ||
		s.hasEffects(j.Right) {
		return false
	}
	return j.Kind == plan.Left || s.isInfallible || s.proveAtLeastOneMatch(j).proven
}

// pushIntoRightInput aggregates the right input of a left join by its join keys, if the calls read only that input.
//
//	Aggregate c.id: count(o.id)          Map coalesce(n, 0)
//	  LeftJoin o.cid = c.id        =>      LeftJoin o.cid = c.id
//	    Scan c                               Scan c
//	    Scan o                               Aggregate o.cid: n = count(o.id), Scan o
//
// A padded row must contribute nothing to any call except count(*), to which it contributes one.
func (s aggregateSplit) pushIntoRightInput(j *plan.Join) plan.Node {
	rightCols := s.getOutputs(j.Right)
	keys, rest := plan.SplitKeys(j.On, rightCols)
	if j.Kind != plan.Left || !s.isInfallible || len(keys) == 0 || len(rest) > 0 ||
		addSourceCols(plan.NewColSet(s.listGroupCols()...), s.defs).Overlaps(rightCols) {
		return nil
	}
	cols := plan.CollectCols(j.On...).Intersect(rightCols).ToSlice()
	if !allMatch(keys, func(key plan.JoinKey) bool { return isLeaf(key.Right) }) ||
		!allMatch(s.agg.Calls, func(call plan.AggregateCall) bool {
			return allMatch(listCallExprs(call), func(e plan.Expr) bool { return readsOnlyCols(e, rightCols) }) &&
				ignoresPadding(call, rightCols)
		}) {
		return nil
	}
	if rows := s.estimateRows(j.Right); s.estimateGroups(j.Right, cols)*minReductionFactor > rows ||
		s.estimateRows(j) < rows/2 {
		return nil
	}
	s.recordRewrite("aggregate_far_side")
	calls := s.newPartialCalls()
	joined := copyJoin(j, j.Left, s.pushAggregate(&plan.Aggregate{Input: j.Right, Keys: cols, Calls: calls}), j.On)
	return s.buildFinalAggregate(addDefs(joined, s.defs...), mapSlice(calls, func(call plan.AggregateCall) plan.Expr {
		if len(call.Args) == 0 {
			return newCoalesce(s.newColRef(call.Col), newBigint(1))
		}
		return s.coalesceWithEmptyResult(call.Col, call.Fn)
	}))
}

// ignoresPadding reports whether call skips a row in which rightCols are NULL, or is a plain count(*).
func ignoresPadding(call plan.AggregateCall, rightCols plan.ColSet) bool {
	if len(call.Args) == 0 {
		return call.Filter == nil
	}
	return call.Fn.Strict && props.PreservesNulls(call.Args[0], rightCols)
}
