package rules

import "github.com/coppicedb/coppice/plan"

// ShareArguments is common subexpression elimination for an Aggregate: each call that occurs more than once in its
// arguments is computed once, in a Map below it.
//
// Sound because it moves only calls that are evaluated for every row, so no guard is lost.
func ShareArguments(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteAggregates(root, func(agg *plan.Aggregate) plan.Node {
		var defs []plan.Def
		for len(agg.Calls) <= maxPairwiseCompared {
			common := findRepeatedCall(agg.Calls)
			if common == nil {
				break
			}
			def := r.newDef("shared", common)
			var replace func(plan.Expr) plan.Expr
			replace = func(e plan.Expr) plan.Expr {
				if plan.Equal(e, common) {
					return r.newColRef(def.Col)
				}
				return plan.MapArgs(e, replace)
			}
			agg = agg.MapExprs(replace).(*plan.Aggregate)
			defs = append(defs, def)
		}
		return replaceInput(agg, addDefs(agg.Input, defs...))
	})
}

func findRepeatedCall(calls []plan.AggregateCall) plan.Expr {
	var seen []plan.Expr
	var found plan.Expr
	var visit func(plan.Expr)
	visit = func(e plan.Expr) {
		call, ok := e.(*plan.Call)
		if !ok || found != nil {
			return
		}
		if containsExpr(seen, e) && isRepeatable(e) && !plan.CollectCols(e).IsEmpty() {
			found = e
		}
		seen = append(seen, e)
		for _, arg := range call.Args {
			visit(arg)
		}
	}
	for _, call := range calls {
		if call.Filter == nil {
			for _, arg := range call.Args {
				visit(arg)
			}
		}
	}
	return found
}
