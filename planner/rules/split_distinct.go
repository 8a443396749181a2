package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// SplitDistinctAggregates rewrites DISTINCT aggregates into groupings by their arguments, which run in
// parallel and on integer keys, unlike the engine's per-group deduplication.
//
//	Aggregate k: count(DISTINCT x), sum(y)   =>   Aggregate k: count(x), sum(s)
//	                                                Aggregate k, x: s = sum(y)
//
// Sound because the inner grouping yields each argument value once per group, a strict call ignores the NULL
// group, and the other calls combine partial results. With several DISTINCT arguments, each is aggregated
// separately over the same rows; all results have the same groups, so a join on the keys loses no row.
// Counterexample: array_agg(DISTINCT x ORDER BY x) depends on its input's order, and is not rewritten.
func SplitDistinctAggregates(r *Rewriter, root plan.Node) plan.Node {
	return rewriteTopDownByCost(r, root, r.splitDistinct)
}

// needsDistinct reports whether a call is computed from the distinct values of its argument.
func needsDistinct(call plan.AggregateCall) bool {
	return call.Distinct && !call.Fn.IgnoresDuplicates || needsCounts(call)
}

// needsCounts reports whether call also needs the number of rows with each value.
func needsCounts(call plan.AggregateCall) bool {
	return call.Fn.CountedVariant != nil && !call.Order[0].Descending
}

func readsDistinctValues(call plan.AggregateCall) bool {
	return needsDistinct(call) && !call.Fn.IgnoresValues
}

// splitDistinct returns the replacement for n, or nil if the rule does not apply.
func (r *Rewriter) splitDistinct(n *plan.Aggregate) plan.Node {
	var args []plan.Expr
	combinable := true
	for _, call := range n.Calls {
		switch {
		case !needsCounts(call) && (len(call.Order) > 0 || call.Fn.OrderSensitive || call.Fn.WithinGroup):
			return nil
		case !needsDistinct(call):
			combinable = combinable && call.Fn.Combine != nil
		case len(call.Args) != 1:
			return nil
		case !slices.ContainsFunc(args, func(arg plan.Expr) bool { return plan.Equal(arg, buildFilteredArg(call)) }):
			args = append(args, buildFilteredArg(call))
		}
		if needsDistinct(call) && (!call.Fn.Strict || plan.GetVolatility(buildFilteredArg(call)).IsVolatile()) {
			return nil
		}
	}
	switch {
	case len(args) == 0:
		return nil
	case len(args) == 1 && combinable:
		return r.groupByArgument(n, args[0])
	case r.estimateRows(n.Input) < minSplitRows:
		return nil
	default:
		return r.aggregateSeparately(n, args)
	}
}

// minSplitRows is the minimum input size at which several groupings are cheaper than the engine's general algorithm.
const minSplitRows = 20_000

// buildFilteredArg returns the argument of a strict call, with NULL for the rows that its FILTER rejects.
func buildFilteredArg(call plan.AggregateCall) plan.Expr {
	arg := call.Args[0]
	if call.Filter == nil {
		return arg
	}
	return &plan.Case{Whens: []plan.When{{Cond: call.Filter, Then: arg}}, Else: plan.NewNull(arg.Type()), T: arg.Type()}
}

// groupByArgument rewrites an aggregate whose only DISTINCT argument is arg. To count distinct
// row values such as (x, y), it groups by their fields.
func (r *Rewriter) groupByArgument(n *plan.Aggregate, arg plan.Expr) plan.Node {
	parts, countsRows := []plan.Expr{arg}, false
	if row, ok := arg.(*plan.Call); ok && row.Fn.IsRowConstructor && len(row.Args) > 0 &&
		!slices.ContainsFunc(n.Calls, readsDistinctValues) {
		parts, countsRows = row.Args, true
	}
	computed := &plan.Map{Input: n.Input}
	inner := &plan.Aggregate{Input: computed, Keys: slices.Clip(n.Keys), Carried: n.Carried}
	for _, part := range parts {
		key := r.columns.Add("distinct", part.Type())
		computed.Defs = append(computed.Defs, plan.Def{Col: key, Expr: part})
		inner.Keys = append(inner.Keys, key)
	}
	outer := &plan.Aggregate{Input: inner, Keys: n.Keys, Carried: n.Carried}
	for _, call := range n.Calls {
		final := plan.AggregateCall{Col: call.Col, Fn: call.Fn, Args: []plan.Expr{r.newColRef(computed.Defs[0].Col)}}
		if countsRows && needsDistinct(call) {
			final.Fn, final.Args = getCountStar(), nil
		}
		if needsCounts(call) {
			rows := plan.AggregateCall{Col: r.columns.Add("count", types.Int8), Fn: getCountStar()}
			inner.Calls = append(inner.Calls, rows)
			final.Fn = call.Fn.CountedVariant
			final.Args = append(final.Args, r.newColRef(rows.Col))
		}
		if !needsDistinct(call) {
			call.Col, call.Distinct = r.columns.AddCopy(call.Col), false
			inner.Calls = append(inner.Calls, call)
			final.Fn, final.Args[0] = call.Fn.Combine, r.newColRef(call.Col)
		}
		outer.Calls = append(outer.Calls, final)
	}
	return outer
}

// aggregateSeparately computes the input once, aggregates it for each DISTINCT argument and for the
// other calls, and joins the results. All of them have the same groups.
func (r *Rewriter) aggregateSeparately(n *plan.Aggregate, args []plan.Expr) plan.Node {
	calls := make([][]plan.AggregateCall, len(args)+1)
	for _, call := range n.Calls {
		index := len(args)
		if needsDistinct(call) {
			index = slices.IndexFunc(args, func(arg plan.Expr) bool { return plan.Equal(arg, buildFilteredArg(call)) })
		}
		calls[index] = append(calls[index], call)
	}
	// The first result defines the keys' original ids, so the input's key columns are renamed.
	groupCols := slices.Concat(n.Keys, n.Carried)
	defNames := r.allocateRenaming(groupCols)
	with := r.materializeInput("distinct", n.Input, defNames)
	var first *plan.Aggregate
	for _, partCalls := range calls {
		if partCalls == nil {
			continue
		}
		part := &plan.Aggregate{Keys: n.Keys, Carried: n.Carried, Calls: partCalls}
		readCols := plan.CollectMentionedCols(part).Intersect(plan.DeriveOutputs(n.Input))
		renamedCols := readCols
		if first == nil {
			renamedCols = readCols.Subtract(plan.NewColSet(groupCols...))
		}
		partNames := r.allocateRenaming(renamedCols.ToSlice())
		part.Input = newSharedScan(with, readCols, defNames, partNames)
		part = partNames.renameNode(part).(*plan.Aggregate)
		if first == nil {
			first, with.Body = part, part
			continue
		}
		join := &plan.Join{Left: with.Body, Right: part}
		for i, key := range part.Keys {
			join.On = append(join.On, newCompare(function.NotDistinct, r.newColRef(first.Keys[i]), r.newColRef(key)))
		}
		with.Body = join
	}
	r.features |= Joins
	return &plan.Fence{Input: with, OriginalInput: n.Input}
}
