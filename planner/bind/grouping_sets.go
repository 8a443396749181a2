package bind

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// buildGroupingSets returns a union of one aggregation per grouping set, all over the output of p.
func (g *aggregateBuilder) buildGroupingSets(p *projection, calls []plan.AggregateCall) plan.Node {
	// Each set re-evaluates the arguments, so the non-repeatable ones are computed beforehand. Fallible ones are too,
	// so that the optimizer may add a common pre-aggregation for the sets.
	for i := range calls {
		call := &calls[i]
		for j, arg := range call.Args {
			if !isRepeatable(arg) || plan.CanFail(arg) && !call.Fn.WithinGroup {
				call.Args[j] = g.columns.NewRef(p.addExpr(guardByFilter(call.Filter, arg)))
			}
		}
		if call.Filter != nil && plan.CanFail(call.Filter) {
			call.Filter = g.columns.NewRef(p.addExpr(call.Filter))
		}
	}
	with := &plan.With{ID: g.columns.Add("grouping", types.Void), Name: "grouping sets", Def: p.buildNode()}
	union := &plan.Union{Cols: slices.Clone(g.outputKeys)}
	for _, call := range calls {
		union.Cols = append(union.Cols, call.Col)
	}
	for _, call := range g.s.groupings {
		union.Cols = append(union.Cols, call.col)
	}
	for _, set := range g.s.groupSets {
		union.Branches = append(union.Branches, g.buildSetBranch(with, set, calls))
	}
	with.Body = union
	return with
}

// guardByFilter evaluates e only for the rows that pass an aggregate's filter, which must be repeatable.
func guardByFilter(filter, e plan.Expr) plan.Expr {
	if filter == nil || !plan.CanFail(e) {
		return e
	}
	return buildConditional(filter, e, plan.NewNull(e.Type()))
}

func (g *aggregateBuilder) buildSetBranch(with *plan.With, set keySet, calls []plan.AggregateCall) plan.Branch {
	scan := &plan.SharedScan{ID: with.ID, Name: with.Name}
	shared := plan.DeriveOutputs(with.Def)
	readCol := func(col plan.ColID) plan.ColID {
		i := slices.Index(scan.From, col)
		if i < 0 {
			i = len(scan.From)
			scan.From = append(scan.From, col)
			scan.Cols = append(scan.Cols, g.columns.AddCopy(col))
		}
		return scan.Cols[i]
	}
	node := &plan.Aggregate{Input: scan}
	output := g.newProjection(node)
	var cols []plan.ColID
	for i, key := range g.inputKeys {
		if slices.Contains(set, i) {
			node.Keys = append(node.Keys, readCol(key))
			cols = append(cols, readCol(key))
		} else {
			cols = append(cols, output.defineColumn(g.columns.GetName(key), plan.NewNull(g.columns.GetType(key))))
		}
	}
	for _, call := range calls {
		call.Col = g.columns.AddCopy(call.Col)
		if call.Fn.WithinGroup {
			call.Args = g.rewriteArgsForSet(set, call)
		}
		call.Order = mapSlice(call.Order, func(key plan.SortKey) plan.SortKey {
			key.Col = readCol(key.Col)
			return key
		})
		node.Calls = append(node.Calls, call)
		cols = append(cols, call.Col)
	}
	output.input = node.MapExprs(func(e plan.Expr) plan.Expr {
		return plan.Substitute(e, func(col plan.ColID) plan.Expr {
			if !shared.Has(col) {
				return nil
			}
			return g.columns.NewRef(readCol(col))
		})
	})
	for _, call := range g.s.groupings {
		cols = append(cols, output.defineColumn("grouping", g.computeGroupingMask(call, set)))
	}
	return plan.Branch{Input: output.buildNode(), Cols: cols}
}

// rewriteArgsForSet returns the arguments of an ordered-set aggregate call, with NULL substituted in the direct
// arguments for each key that is not in set.
func (g *aggregateBuilder) rewriteArgsForSet(set keySet, call plan.AggregateCall) []plan.Expr {
	args := slices.Clone(call.Args)
	directCount := call.Fn.DirectArgCount
	if call.Fn.Variadic {
		directCount = 1 + len(args)/2
	}
	for i, arg := range args[:directCount] {
		args[i] = plan.Substitute(arg, func(col plan.ColID) plan.Expr {
			if key := slices.Index(g.inputKeys, col); key < 0 || slices.Contains(set, key) {
				return nil
			}
			return plan.NewNull(g.columns.GetType(col))
		})
	}
	return args
}
