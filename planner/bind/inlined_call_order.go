package bind

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/views"
)

// This file preserves the evaluation order of an inlined body. The planner may drop, move or duplicate an expression,
// but a routine's statement raises its error even if its value is unused.

// mayRaise is like plan.CanFail, except that a subquery counts only if its plan or its row count can cause an error.
func mayRaise(e plan.Expr) bool {
	return plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			return e.CanFail()
		case *plan.Subquery:
			return e.Kind == plan.ScalarSubquery && !hasAtMostOneRow(e.Root) || mayQueryRaise(e.Root)
		}
		return false
	})
}

func hasAtMostOneRow(root plan.Node) bool {
	switch n := root.(type) {
	case *plan.Map:
		return hasAtMostOneRow(n.Input)
	case *plan.Aggregate:
		return len(n.Keys) == 0
	case *plan.Limit:
		count, ok := n.Count.(*plan.Const)
		return ok && !count.Value.Null && count.Value.Int <= 1 && n.Ties == nil
	}
	return false
}

func mayQueryRaise(root plan.Node) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		switch n.(type) {
		case *plan.Generate, *views.Ref:
			found = true
		}
		plan.ForEachExpr(n, func(e plan.Expr) { found = found || mayRaise(e) })
	})
	return found
}

// findFallibleCols returns the columns of root that are computed from an expression that satisfies canFail.
func findFallibleCols(root plan.Node, canFail func(plan.Expr) bool) (fallible plan.ColSet) {
	isFallible := func(e plan.Expr) bool { return canFail(e) || plan.CollectCols(e).Overlaps(fallible) }
	plan.RewriteBottomUp(root, func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.Map:
			for _, def := range n.Defs {
				if isFallible(def.Expr) {
					fallible.Add(def.Col)
				}
			}
		case *plan.Values:
			for _, row := range n.Rows {
				for i, value := range row {
					if isFallible(value) {
						fallible.Add(n.Cols[i])
					}
				}
			}
		case *plan.Aggregate:
			for _, call := range n.Calls {
				if slices.ContainsFunc(call.Args, isFallible) {
					fallible.Add(call.Col)
				}
			}
		case *plan.Union:
			for _, branch := range n.Branches {
				for i, col := range branch.Cols {
					if fallible.Has(col) {
						fallible.Add(n.Cols[i])
					}
				}
			}
		}
		return n
	})
	return fallible
}

// isSubstitutable reports whether value may be substituted for each reference to its variable, and otherwise left
// unevaluated.
func isSubstitutable(value plan.Expr) bool { return isCopyable(value) && !mayRaise(value) }

// evaluateFirst returns an expression that evaluates value once, and then the result of build, which receives a
// reference to it.
func (in *inlinedCall) evaluateFirst(value plan.Expr, build func(plan.Expr) plan.Expr) plan.Expr {
	if isSubstitutable(value) {
		return build(value)
	}
	col := in.columns.Add("", value.Type())
	return in.bindEagerly(col, value, build(in.columns.NewRef(col)))
}

// bindEagerly defines col as value within body. If value can fail, it is evaluated before body even if body does not
// reference col.
func (in *inlinedCall) bindEagerly(col plan.ColID, value, body plan.Expr) plan.Expr {
	if ref, ok := body.(*plan.Col); ok && ref.ID == col || !mayRaise(value) {
		return buildLet(col, value, body)
	}
	// Decorrelation turns the Let into a column of the query, which is pruned or deferred unless it is referenced.
	in.rejectIf((hasSubquery(value) || hasSubquery(body)) && !isAlwaysReferenced(body, col))
	if isCopyable(value) && plan.CollectCols(value).IsEmpty() { // a constant must not make a subquery correlated
		body = plan.SubstituteCol(body, col, value)
	}
	return &plan.Let{Col: col, Value: value, Body: body}
}

// bindLazily defines col as value within body, and evaluates value only at the references to col unless that would
// duplicate work.
func bindLazily(col plan.ColID, value, body plan.Expr) plan.Expr {
	readCount := 0
	plan.Contains(body, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Col:
			if e.ID == col {
				readCount++
			}
		case *plan.AnyElement: // its test is evaluated once per element
			if plan.CollectCols(e.Test).Has(col) {
				readCount++
			}
		}
		return false
	})
	if readCount > 1 && !isCopyable(value) {
		return &plan.Let{Col: col, Value: value, Body: body}
	}
	return plan.SubstituteCol(body, col, value)
}

// isAlwaysReferenced reports whether every evaluation of e that does not end in RAISE references col.
func isAlwaysReferenced(e plan.Expr, col plan.ColID) bool {
	reads := func(e plan.Expr) bool { return isAlwaysReferenced(e, col) }
	switch e := e.(type) {
	case *plan.Col:
		return e.ID == col
	case *plan.Subquery:
		return plan.CollectCols(e).Has(col)
	case *plan.And, *plan.Or, *plan.Coalesce, *plan.AnyElement:
		return reads(plan.ListArgs(e)[0])
	case *plan.Case:
		for _, when := range e.Whens {
			if reads(when.Cond) {
				return true
			}
			if !reads(when.Then) {
				return false
			}
		}
		return reads(e.Else)
	}
	return slices.ContainsFunc(plan.ListArgs(e), reads)
}

// keepOperandErrors evaluates first each fallible operand in e that constant folding could drop, as it drops x from "x
// AND false" and from "x + NULL". In an interpreted call those constants would be variables, which are not folded.
func (in *inlinedCall) keepOperandErrors(e plan.Expr) plan.Expr {
	e = plan.MapArgs(e, in.keepOperandErrors)
	switch e := e.(type) {
	case *plan.And:
		return in.keepConditionErrors(e.Args, func(args []plan.Expr) plan.Expr { return &plan.And{Args: args} })
	case *plan.Or:
		return in.keepConditionErrors(e.Args, func(args []plan.Expr) plan.Expr { return &plan.Or{Args: args} })
	case *plan.Call, *plan.Compare:
		operands := plan.ListArgs(e)
		if len(operands) > 1 && slices.ContainsFunc(operands, mayFoldToNull) {
			return in.evaluateAllFirst(operands, func(values []plan.Expr) plan.Expr {
				index := -1
				return plan.MapArgs(e, func(plan.Expr) plan.Expr { index++; return values[index] })
			})
		}
	}
	return e
}

func (in *inlinedCall) keepConditionErrors(args []plan.Expr, combine func([]plan.Expr) plan.Expr) plan.Expr {
	for i, arg := range slices.Backward(args) {
		if !plan.CollectCols(arg).IsEmpty() || !slices.ContainsFunc(args[:i], mayRaise) {
			continue
		}
		prefix := args[0]
		if i > 1 {
			prefix = in.keepConditionErrors(args[:i], combine)
		}
		return in.evaluateFirst(prefix, func(prefix plan.Expr) plan.Expr {
			return combine(slices.Concat([]plan.Expr{prefix}, args[i:]))
		})
	}
	return combine(args)
}

// keepConjunctOrder prevents a filter from evaluating a conjunct before an earlier one that can fail.
func (in *inlinedCall) keepConjunctOrder(and *plan.And) plan.Expr {
	conjuncts := plan.SplitConjuncts(and)
	first := slices.IndexFunc(conjuncts, mayRaise)
	if first < 0 || first == len(conjuncts)-1 {
		return and
	}
	ordered := in.evaluateFirst(conjuncts[first], func(tested plan.Expr) plan.Expr {
		return plan.CombineConjuncts(slices.Concat([]plan.Expr{tested}, conjuncts[first+1:]))
	})
	return plan.CombineConjuncts(append(conjuncts[:first], ordered))
}

func mayFoldToNull(e plan.Expr) bool {
	return plan.CollectCols(e).IsEmpty() && plan.Contains(e, isNullConst)
}

func isNullConst(e plan.Expr) bool {
	c, ok := e.(*plan.Const)
	return ok && c.Value.Null
}

// evaluateAllFirst is evaluateFirst for several values, in order.
func (in *inlinedCall) evaluateAllFirst(values []plan.Expr, build func([]plan.Expr) plan.Expr) plan.Expr {
	refs := slices.Clone(values)
	var evaluateFrom func(i int) plan.Expr
	evaluateFrom = func(i int) plan.Expr {
		if i == len(values) {
			return build(refs)
		}
		return in.evaluateFirst(values[i], func(ref plan.Expr) plan.Expr {
			refs[i] = ref
			return evaluateFrom(i + 1)
		})
	}
	return evaluateFrom(0)
}

// removeMarkers removes the markVolatile wrappers from e, a function body. Only the outermost function's marker
// controls pruning.
func removeMarkers(e plan.Expr) plan.Expr {
	if call, ok := e.(*plan.Call); ok && call.Fn.Identity {
		return removeMarkers(call.Args[0])
	}
	return plan.MapArgs(e, removeMarkers)
}

// hasVolatileSubquery reports whether e has a subquery that must be re-evaluated for each call, whereas an uncorrelated
// one is evaluated once.
func hasVolatileSubquery(e plan.Expr) bool {
	return plan.Contains(e, func(e plan.Expr) bool {
		sub, ok := e.(*plan.Subquery)
		return ok && plan.GetTreeVolatility(sub.Root).IsVolatile()
	})
}
