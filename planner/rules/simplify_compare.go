package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// simplifyCompare moves a literal or parameter to the right operand, and minimises the left operand.
func (r *Rewriter) simplifyCompare(e *plan.Compare) plan.Expr {
	if isLiteral(e.Left) && !isLiteral(e.Right) || isLiteralOrParam(e.Left) && !isLiteralOrParam(e.Right) {
		e = &plan.Compare{Op: e.Op.Commutator(), Left: e.Right, Right: e.Left}
	}
	literal, ok := e.Right.(*plan.Const)
	if !ok {
		left, right := stripWideningCast(e.Left), stripWideningCast(e.Right)
		if left != nil && right != nil && left.Type().Is(right.Type()) {
			return newCompare(e.Op, left, right)
		}
		return e
	}
	if literal.Value.Null {
		return r.simplifyNullComparison(e)
	}
	switch left := e.Left.(type) {
	case *plan.Const:
		if left.Value.Null {
			return r.simplifyNullComparison(&plan.Compare{Op: e.Op, Left: literal, Right: left})
		}
		return plan.NewBool(e.Op.MatchesOrder(left.T.Compare(left.Value, literal.Value)))
	case *plan.Case:
		if hasOnlyLiteralResults(left) {
			return simplifyCase(mapResults(left, types.Bool, func(result plan.Expr) plan.Expr {
				return r.simplifyCompare(&plan.Compare{Op: e.Op, Left: result, Right: literal})
			}))
		}
	}
	if literal.T.Is(types.Bool) && (e.Op == function.Eq || e.Op == function.Ne) {
		if isBool(literal, e.Op == function.Eq) {
			return e.Left
		}
		return negateExpr(e.Left)
	}
	return r.narrowCompare(e, literal)
}

func (r *Rewriter) simplifyNullComparison(e *plan.Compare) plan.Expr {
	switch {
	case e.Op == function.NotDistinct:
		return r.simplifyOperator(&plan.IsNull{Arg: e.Left})
	case e.Op == function.Distinct:
		return negateExpr(r.simplifyOperator(&plan.IsNull{Arg: e.Left}))
	case isVolatile(e.Left):
		return e
	}
	return plan.NewNull(types.Bool)
}

// hasOnlyLiteralResults reports whether every result of e is a literal, however deeply CASEs nest.
func hasOnlyLiteralResults(e plan.Expr) bool {
	if c, ok := e.(*plan.Case); ok {
		return hasOnlyLiteralResults(c.Else) && allMatch(c.Whens, func(when plan.When) bool {
			return hasOnlyLiteralResults(when.Then)
		})
	}
	return isLiteral(e)
}

// mapResults applies f, which yields type t, to each result of a CASE.
func mapResults(c *plan.Case, t types.T, f func(plan.Expr) plan.Expr) *plan.Case {
	whens := mapSlice(c.Whens, func(when plan.When) plan.When { return plan.When{Cond: when.Cond, Then: f(when.Then)} })
	return &plan.Case{Whens: whens, Else: f(c.Else), T: t}
}

// stripWideningCast returns the argument of e if e is an injective, order-preserving cast, and otherwise nil.
func stripWideningCast(e plan.Expr) plan.Expr {
	call, ok := e.(*plan.Call)
	if !ok || len(call.Args) != 1 {
		return nil
	}
	from, to := call.Args[0].Type(), call.T
	small := from.Is(types.Int2) || from.Is(types.Int4)
	exact := from.Is(types.Date) && to.Is(types.Timestamp) || small && to.Is(types.Float8) ||
		(small || from.Is(types.Int8)) && to.Is(types.Numeric)
	if !exact || !isCastCall(call) {
		return nil
	}
	return call.Args[0]
}

// isCastCall reports whether call, which has one argument, converts it to a type without a modifier.
func isCastCall(call *plan.Call) bool {
	from, to := call.Args[0].Type(), call.T
	cast, ok := function.FindCast(from, to)
	return ok && to.Mod == types.NoMod && (cast.Fn == call.Fn || function.FindSaturatingCast(from, to) == call.Fn)
}

// castLiteral folds a cast of a literal.
func (r *Rewriter) castLiteral(literal *plan.Const, to types.T) (*plan.Const, bool) {
	cast, ok := function.FindCast(literal.T, to)
	if !ok || cast.Fn == nil {
		return nil, false
	}
	converted, ok := r.foldCall(&plan.Call{Fn: cast.Fn, Args: []plan.Expr{literal},
		T: to.WithoutModifier()}).(*plan.Const)
	return converted, ok
}

// narrowLiteral returns a value of type t that is adjacent or equal to literal, and the result of comparing it with
// literal.
func (r *Rewriter) narrowLiteral(literal *plan.Const, t types.T) (nearest *plan.Const, order int, ok bool) {
	if nearest, ok = r.castLiteral(literal, t); !ok || literal.Value.Null {
		return nearest, 0, ok
	}
	back, ok := r.castLiteral(nearest, literal.T)
	if !ok {
		return nil, 0, false
	}
	return nearest, literal.T.Compare(back.Value, literal.Value), true
}

// narrowCompare compares a widened value in its original type, so that scan filters and indexes apply.
//
//	day::timestamp < '2020-01-01 12:00'    =>    day <= '2020-01-01'
func (r *Rewriter) narrowCompare(e *plan.Compare, literal *plan.Const) plan.Expr {
	arg := stripWideningCast(e.Left)
	if arg == nil {
		return e
	}
	nearest, order, ok := r.narrowLiteral(literal, arg.Type())
	below, above := e.Op == function.Lt || e.Op == function.Le, e.Op == function.Gt || e.Op == function.Ge
	switch {
	case !ok:
		return e
	case order == 0:
		return newCompare(e.Op, arg, nearest)
	case below && order < 0:
		return newCompare(function.Le, arg, nearest)
	case below:
		return newCompare(function.Lt, arg, nearest)
	case above && order < 0:
		return newCompare(function.Gt, arg, nearest)
	case above:
		return newCompare(function.Ge, arg, nearest)
	}
	return e
}

func (r *Rewriter) simplifyIn(e *plan.In) plan.Expr {
	newEquality := func(value plan.Expr) plan.Expr {
		return r.simplifyCompare(&plan.Compare{Op: function.Eq, Left: e.Arg, Right: value})
	}
	if len(e.List) == 1 {
		return newEquality(e.List[0])
	}
	if !allMatch(e.List, isLiteral) {
		return e
	}
	if isLiteral(e.Arg) {
		return buildDisjunction(mapSlice(e.List, newEquality))
	}
	arg := stripWideningCast(e.Arg)
	if arg == nil {
		return e
	}
	list := make([]plan.Expr, len(e.List))
	for i, value := range e.List {
		nearest, order, ok := r.narrowLiteral(value.(*plan.Const), arg.Type())
		if !ok || order != 0 {
			return e
		}
		list[i] = nearest
	}
	return &plan.In{Arg: arg, List: list}
}

// simplifyAnyElement turns x = ANY (literal array) into x IN (its elements).
func (r *Rewriter) simplifyAnyElement(e *plan.AnyElement) plan.Expr {
	literal, isLiteral := e.Array.(*plan.Const)
	constructor := e.MatchParameterizedList()
	isParameterized := constructor != nil && allMatch(constructor.Args, isLiteralOrParam)
	test, isCompare := e.Test.(*plan.Compare)
	if !isLiteral && !isParameterized || !isCompare || test.Op != function.Eq || isVolatile(test) {
		return e
	}
	arg, element := test.Left, test.Right
	if countUses(arg, e.Col) > 0 {
		arg, element = element, arg
	}
	if countUses(arg, e.Col) > 0 || !slices.Equal(plan.CollectCols(element).ToSlice(), []plan.ColID{e.Col}) {
		return e
	}
	buildIn := func(values []plan.Expr) plan.Expr {
		list := mapSlice(values, func(value plan.Expr) plan.Expr {
			return r.simplifyExpr(plan.SubstituteCol(element, e.Col, value))
		})
		return r.simplifyIn(&plan.In{Arg: arg, List: list})
	}
	if isParameterized {
		return buildIn(constructor.Args)
	}
	if literal.Value.Null {
		return plan.NewNull(types.Bool)
	}
	array := types.ReadArray(literal.Value.Str)
	if array.Len() == 0 {
		return plan.NewBool(false)
	}
	return buildIn(mapSlice(array.DecodeValues(), func(value types.Value) plan.Expr {
		return &plan.Const{Value: value, T: literal.T.Element()}
	}))
}
