package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// The identities in this file hold in three-valued logic, and keep each argument after those that guard it.

// maxPairwiseCompared bounds the length of the lists whose elements are compared pairwise.
const maxPairwiseCompared = 64

func isBool(e plan.Expr, truth bool) bool {
	literal, ok := e.(*plan.Const)
	return ok && literal.Value == types.NewBoolValue(truth)
}

// isNeverTrue reports whether a condition is the literal FALSE or NULL.
func isNeverTrue(cond plan.Expr) bool { return isLiteral(cond) && !isBool(cond, true) }

// removeDuplicateExprs keeps the first of equal expressions.
func removeDuplicateExprs(list []plan.Expr) []plan.Expr {
	index := -1
	return filterSlice(list, func(e plan.Expr) bool {
		index++
		return !containsExpr(list[:min(index, maxPairwiseCompared)], e)
	})
}

func buildConjunction(args []plan.Expr) plan.Expr {
	args = plan.SplitConjuncts(&plan.And{Args: args})
	if slices.ContainsFunc(args, func(arg plan.Expr) bool { return isBool(arg, false) }) {
		return plan.NewBool(false)
	}
	return plan.CombineConjuncts(removeDuplicateExprs(args))
}

func splitDisjuncts(e plan.Expr) []plan.Expr {
	if or, ok := e.(*plan.Or); ok {
		return slices.Concat(mapSlice(or.Args, splitDisjuncts)...)
	}
	if isBool(e, false) {
		return nil
	}
	return []plan.Expr{e}
}

func buildDisjunction(args []plan.Expr) plan.Expr {
	args = splitDisjuncts(&plan.Or{Args: args})
	if slices.ContainsFunc(args, func(arg plan.Expr) bool { return isBool(arg, true) }) {
		return plan.NewBool(true)
	}
	switch args = removeDuplicateExprs(mergeEqualitiesIntoIn(args)); len(args) {
	case 0:
		return plan.NewBool(false)
	case 1:
		return args[0]
	}
	return factorCommonConjuncts(args)
}

// factorCommonConjuncts rewrites (a AND b) OR (a AND c) to a AND (b OR c), which extracts a join key from an OR.
func factorCommonConjuncts(args []plan.Expr) plan.Expr {
	arms := mapSlice(args, plan.SplitConjuncts)
	common := filterSlice(arms[0], func(cond plan.Expr) bool {
		return isInfallibleAndStable(cond) && allMatch(arms[1:], func(arm []plan.Expr) bool {
			return containsExpr(arm, cond)
		})
	})
	if len(common) == 0 {
		return &plan.Or{Args: args}
	}
	rest := mapSlice(arms, func(arm []plan.Expr) plan.Expr {
		return plan.CombineConjuncts(filterSlice(arm, func(cond plan.Expr) bool { return !containsExpr(common, cond) }))
	})
	return buildConjunction(append(slices.Clip(common), buildDisjunction(rest)))
}

// matchInList matches e as "arg IN (values)", where the values are literals or parameters.
func matchInList(e plan.Expr) (arg plan.Expr, values []plan.Expr, ok bool) {
	switch e := e.(type) {
	case *plan.Compare:
		return e.Left, []plan.Expr{e.Right}, e.Op == function.Eq && isLiteralOrParam(e.Right)
	case *plan.In:
		return e.Arg, e.List, allMatch(e.List, isLiteralOrParam)
	}
	return nil, nil, false
}

// mergeEqualitiesIntoIn rewrites x = 1 OR x = 2 to x IN (1, 2), at the position of the first equality.
func mergeEqualitiesIntoIn(args []plan.Expr) []plan.Expr {
	var result []plan.Expr
	var lists []*plan.In
	var resultIndexes []int
	for _, e := range args {
		if arg, values, ok := matchInList(e); ok {
			if index := slices.IndexFunc(lists, func(in *plan.In) bool { return plan.Equal(in.Arg, arg) }); index >= 0 {
				lists[index].List = append(lists[index].List, values...)
				result[resultIndexes[index]] = lists[index]
				continue
			}
			if len(lists) < maxPairwiseCompared && !isVolatile(arg) {
				lists, resultIndexes = append(lists, &plan.In{Arg: arg, List: slices.Clone(values)}),
					append(resultIndexes, len(result))
			}
		}
		result = append(result, e)
	}
	return result
}

// negateExpr returns NOT e, with the NOT pushed down as deep as possible.
func negateExpr(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Const:
		if e.Value.Null {
			return e
		}
		return plan.NewBool(isBool(e, false))
	case *plan.Not:
		return e.Arg
	case *plan.Let:
		return &plan.Let{Col: e.Col, Value: e.Value, Body: negateExpr(e.Body)}
	case *plan.Compare:
		return newCompare(e.Op.Negator(), e.Left, e.Right)
	case *plan.And:
		return buildDisjunction(mapSlice(e.Args, negateExpr))
	case *plan.Or:
		return buildConjunction(mapSlice(e.Args, negateExpr))
	}
	return &plan.Not{Arg: e}
}

// simplifyConds returns conditions that are all true for the same rows as conds, with no AND among them.
func (r *Rewriter) simplifyConds(conds []plan.Expr) []plan.Expr {
	result := make([]plan.Expr, 0, len(conds))
	for _, cond := range conds {
		for _, part := range plan.SplitConjuncts(r.simplifyExpr(cond)) {
			if r.IsEnabled(Simplification) {
				part = simplifyAsCondition(part)
			}
			result = append(result, plan.SplitConjuncts(part)...)
		}
	}
	return result
}

// simplifyAsCondition simplifies e for a context in which NULL is equivalent to FALSE.
func simplifyAsCondition(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Const:
		return plan.NewBool(isBool(e, true))
	case *plan.Compare:
		return simplifyComparisonAsCondition(e)
	case *plan.Coalesce:
		if len(e.Args) == 2 && isNeverTrue(e.Args[1]) && !hasGuardedConjunct(e.Args[0]) {
			return simplifyAsCondition(e.Args[0])
		}
	case *plan.Case:
		return simplifyCaseAsCondition(e)
	case *plan.And:
		// A NULL argument does not short-circuit the later arguments, whereas a FALSE one does.
		if isInfallibleAndStable(e) {
			return buildConjunction(mapSlice(e.Args, simplifyAsCondition))
		}
	case *plan.Or:
		return buildDisjunction(mapSlice(e.Args, simplifyAsCondition))
	}
	return e
}

// hasGuardedConjunct reports whether e is an AND that must not be split into conditions, because an argument can fail
// or is volatile. Conditions are reordered and stop at NULL, whereas e evaluates its arguments in order until one is
// FALSE.
func hasGuardedConjunct(e plan.Expr) bool {
	and, ok := e.(*plan.And)
	return ok && !allMatch(and.Args, isInfallibleAndStable)
}

func simplifyComparisonAsCondition(e *plan.Compare) plan.Expr {
	switch {
	case e.Op == function.NotDistinct && e.Right.Type().Is(types.Bool) && isBool(e.Right, true):
		if !hasGuardedConjunct(e.Left) {
			return simplifyAsCondition(e.Left)
		}
	case e.Op == function.NotDistinct && isLiteral(e.Right) && !isNullLiteral(e.Right):
		return newCompare(function.Eq, e.Left, e.Right)
	case e.Op == function.Eq && isLeaf(e.Left) && plan.Equal(e.Left, e.Right):
		return newIsNotNull(e.Left)
	}
	return e
}

// simplifyCaseAsCondition turns a CASE with one WHEN and a literal result into AND or OR.
func simplifyCaseAsCondition(e *plan.Case) plan.Expr {
	if allMatch(e.Whens, func(when plan.When) bool { return isNeverTrue(when.Then) }) && isNeverTrue(e.Else) &&
		!isVolatile(e) {
		return plan.NewBool(false)
	}
	if len(e.Whens) != 1 || !isInfallibleAndStable(e) {
		return e
	}
	switch when := e.Whens[0]; {
	case isNeverTrue(e.Else):
		return buildConjunction([]plan.Expr{simplifyAsCondition(when.Cond), simplifyAsCondition(when.Then)})
	case isBool(when.Then, true):
		return buildDisjunction([]plan.Expr{simplifyAsCondition(when.Cond), simplifyAsCondition(e.Else)})
	case isNeverTrue(when.Then):
		return buildConjunction([]plan.Expr{newIsNotTruth(when.Cond, true), simplifyAsCondition(e.Else)})
	}
	return e
}
