package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
)

// SimplifyAggregates removes duplicate work among an aggregate's calls. It splits an average into a sum and a count,
// replaces the count of a non-null value by count(*), and merges the calls that are then equal.
func SimplifyAggregates(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteAggregates(root, func(agg *plan.Aggregate) plan.Node {
		s := &callSet{Rewriter: r, input: agg.Input}
		var defs []plan.Def
		for _, call := range agg.Calls {
			if value := s.decomposeCall(call); value != nil {
				defs = append(defs, plan.Def{Col: call.Col, Expr: value})
			}
		}
		return addDefs(&plan.Aggregate{Input: agg.Input, Keys: agg.Keys, Carried: agg.Carried, Calls: s.calls}, defs...)
	})
}

func (r *Rewriter) rewriteAggregates(root plan.Node, rule func(*plan.Aggregate) plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if agg, ok := n.(*plan.Aggregate); ok {
			return rule(agg)
		}
		return n
	})
}

// callSet accumulates the distinct calls of one Aggregate.
type callSet struct {
	*Rewriter
	input plan.Node
	calls []plan.AggregateCall
}

func getCountStar() *function.Aggregate { return function.MustLookup[*function.Aggregate]("count") }

// decomposeCall adds the calls that are needed to compute call. It returns an expression for its value, or nil if call
// itself was added.
func (s *callSet) decomposeCall(call plan.AggregateCall) plan.Expr {
	ratio := call.Fn.Ratio
	if ratio == nil || call.Distinct || !allMatch(listCallExprs(call), isRepeatable) {
		if col := s.addCall(call); col != call.Col {
			return s.newColRef(col)
		}
		return nil
	}
	addPart := func(fn *function.Aggregate) plan.Expr {
		return s.newColRef(s.addCall(plan.AggregateCall{
			Col: s.columns.Add(fn.Name, fn.Result), Fn: fn, Args: call.Args, Filter: call.Filter,
		}))
	}
	return &plan.Call{
		Fn: ratio.Divide, Args: []plan.Expr{addPart(ratio.Sum), addPart(ratio.Count)}, T: s.columns.GetType(call.Col),
	}
}

// isAlwaysCounted reports whether arg is never NULL, and neither it nor the calculation of a column that it reads can
// fail.
func (s *callSet) isAlwaysCounted(arg plan.Expr) bool {
	return isInfallibleAndStable(arg) && props.IsNeverNull(arg, s.props.GetNotNullCols(s.input)) &&
		!plan.CollectCols(arg).Overlaps(s.props.GetFallibleCols(s.input))
}

func (s *callSet) addCall(call plan.AggregateCall) plan.ColID {
	call.Distinct = call.Distinct && !call.Fn.IgnoresDuplicates
	if call.Fn.IgnoresValues && len(call.Args) == 1 && !call.Distinct && s.isAlwaysCounted(call.Args[0]) {
		call.Fn, call.Args = getCountStar(), nil
	}
	for _, other := range s.calls {
		if other.Fn == call.Fn && other.Distinct == call.Distinct && slices.Equal(other.Order, call.Order) &&
			slices.EqualFunc(other.Args, call.Args, plan.Equal) && plan.Equal(other.Filter, call.Filter) &&
			allMatch(listCallExprs(call), isRepeatable) {
			return other.Col
		}
	}
	s.calls = append(s.calls, call)
	return call.Col
}

func listCallExprs(call plan.AggregateCall) []plan.Expr {
	if call.Filter == nil {
		return call.Args
	}
	return append(slices.Clip(call.Args), call.Filter)
}
