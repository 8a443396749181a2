package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// ShareAggregates pre-aggregates the definition of a With, if all its readers only aggregate it. That is the plan of
// ROLLUP, which then processes the detail rows once instead of once per grouping set.
//
// Sound for the reason given at [PushAggregates]: the definition groups by all the keys of all its readers.
func ShareAggregates(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if with, ok := n.(*plan.With); ok && !r.HasFeature(SubPlans) { // a reader's calls may read outer parameters
			return r.shareAggregates(with)
		}
		return n
	})
}

// matchAggregatedReader returns the SharedScan of id that n aggregates, if n can be split into a partial and a final
// step. Otherwise it returns nil.
func matchAggregatedReader(n plan.Node, id plan.SharedID) *plan.SharedScan {
	agg, ok := n.(*plan.Aggregate)
	if !ok || !allMatch(agg.Calls, isCombinable) || !allMatch(listExprs(agg), isInfallibleAndStable) {
		return nil
	}
	if reader, ok := agg.Input.(*plan.SharedScan); ok && reader.ID == id {
		return reader
	}
	return nil
}

func (r *Rewriter) shareAggregates(with *plan.With) plan.Node {
	var keys plan.ColSet
	readerCount, aggregateCount, maxKeyCount := 0, 0, 0
	r.walkPlan(with.Body, func(n plan.Node) {
		if reader, ok := n.(*plan.SharedScan); ok && reader.ID == with.ID {
			readerCount++
		} else if reader := matchAggregatedReader(n, with.ID); reader != nil {
			readerKeys := mapSlice(aggregateSplit{agg: n.(*plan.Aggregate)}.listGroupCols(),
				newRenaming(reader.Cols, reader.From).renameCol)
			keys.Add(readerKeys...)
			aggregateCount++
			maxKeyCount = max(maxKeyCount, len(readerKeys))
		}
	})
	if readerCount < 2 || aggregateCount < readerCount || keys.IsEmpty() || r.props.IsUnique(with.Def, keys) {
		return with
	}
	// If one reader groups by all the keys, the partial step adds no work.
	if maxKeyCount < keys.Len() &&
		r.estimateGroups(with.Def, keys.ToSlice())*minReductionFactor > r.estimateRows(with.Def) {
		return with
	}
	r.recordRewrite("aggregate_shared_rows")
	calls := &callSet{Rewriter: r, input: with.Def}
	shared := &plan.With{ID: with.ID, Name: with.Name, Def: &plan.Aggregate{Input: with.Def, Keys: keys.ToSlice()}}
	r.props.RegisterCTE(shared)
	shared.Body = r.rewriteBottomUp(with.Body, func(n plan.Node) plan.Node {
		if reader := matchAggregatedReader(n, with.ID); reader != nil {
			return aggregateSplit{Rewriter: r, agg: n.(*plan.Aggregate)}.combineSharedPartials(reader, calls)
		}
		return n
	})
	shared.Def = &plan.Aggregate{Input: with.Def, Keys: keys.ToSlice(), Calls: calls.calls}
	r.props.RegisterCTE(shared)
	return shared
}

// combineSharedPartials adds the aggregate's calls to those of the definition, and combines their results.
func (s aggregateSplit) combineSharedPartials(reader *plan.SharedScan, calls *callSet) plan.Node {
	names := newRenaming(reader.Cols, reader.From)
	partials := mapSlice(listCallCols(s.agg.Calls), s.columns.AddCopy)
	scan := &plan.SharedScan{
		ID: reader.ID, Name: reader.Name, Cols: slices.Concat(s.listGroupCols(), partials),
		From: mapSlice(s.listGroupCols(), names.renameCol),
	}
	for _, call := range s.agg.MapExprs(names.renameExpr).(*plan.Aggregate).Calls {
		call.Col = s.columns.AddCopy(call.Col)
		scan.From = append(scan.From, calls.addCall(call))
	}
	return s.buildFinalAggregate(scan, mapSlice(partials, s.newColRef))
}
