package plan

import (
	"reflect"
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// exprMapper applies f to the child expressions of a node or expression and records whether any changed, so that an
// unchanged parent keeps its pointer identity.
type exprMapper struct {
	f       func(Expr) Expr
	changed bool
}

func (m *exprMapper) mapExpr(e Expr) Expr {
	if e == nil {
		return nil
	}
	mapped := m.f(e)
	m.changed = m.changed || mapped != e
	return mapped
}

func (m *exprMapper) mapExprs(list []Expr) []Expr { return mapList(list, m.mapExpr) }

// mapList copies list only if f changes an element.
func mapList[E comparable](list []E, f func(E) E) []E {
	result, copied := list, false
	for i, e := range list {
		if mapped := f(e); mapped != e {
			if !copied {
				result, copied = slices.Clone(list), true
			}
			result[i] = mapped
		}
	}
	return result
}

// selectIfChanged returns a pointer to changed if m recorded a change, and otherwise original.
func selectIfChanged[T any](m *exprMapper, original *T, changed T) *T {
	if m.changed {
		return new(changed)
	}
	return original
}

// MapArgs returns e with f applied to each direct argument, or e itself if f changes none. It visits a subquery's
// Result but not its plan.
func MapArgs(e Expr, f func(Expr) Expr) Expr {
	m := &exprMapper{f: f}
	switch e := e.(type) {
	case *Call:
		return selectIfChanged(m, e, Call{e.Fn, m.mapExprs(e.Args), e.T})
	case *Relabel:
		if arg := m.mapExpr(e.Arg); m.changed {
			return RelabelType(arg, e.T)
		}
	case *Compare:
		return selectIfChanged(m, e, Compare{e.Op, m.mapExpr(e.Left), m.mapExpr(e.Right)})
	case *And:
		return selectIfChanged(m, e, And{m.mapExprs(e.Args)})
	case *Or:
		return selectIfChanged(m, e, Or{m.mapExprs(e.Args)})
	case *Not:
		return selectIfChanged(m, e, Not{m.mapExpr(e.Arg)})
	case *IsNull:
		return selectIfChanged(m, e, IsNull{m.mapExpr(e.Arg)})
	case *Case:
		whens := mapList(e.Whens, func(w When) When { return When{m.mapExpr(w.Cond), m.mapExpr(w.Then)} })
		return selectIfChanged(m, e, Case{whens, m.mapExpr(e.Else), e.T})
	case *Coalesce:
		return selectIfChanged(m, e, Coalesce{m.mapExprs(e.Args), e.T})
	case *In:
		return selectIfChanged(m, e, In{m.mapExpr(e.Arg), m.mapExprs(e.List)})
	case *Let:
		return selectIfChanged(m, e, Let{e.Col, m.mapExpr(e.Value), m.mapExpr(e.Body)})
	case *AnyElement:
		return selectIfChanged(m, e, AnyElement{e.Col, m.mapExpr(e.Array), m.mapExpr(e.Test)})
	case *Subquery:
		return selectIfChanged(m, e, Subquery{e.Kind, e.Root, m.mapExpr(e.Result), e.memo})
	case *SubPlan:
		args := mapList(e.Args, func(d Def) Def { return Def{d.Col, m.mapExpr(d.Expr)} })
		return selectIfChanged(m, e, SubPlan{args, m.mapExpr(e.Query).(*Subquery)})
	}
	return e
}

// ForEachArg calls f for each direct argument of e.
func ForEachArg(e Expr, f func(Expr)) {
	// The most frequent expressions bypass MapArgs, which dominates the planning time of a large query otherwise.
	switch e := e.(type) {
	case *Col, *Const, *Param:
	case *Call:
		for _, arg := range e.Args {
			f(arg)
		}
	case *Compare:
		f(e.Left)
		f(e.Right)
	case *Coalesce:
		visitExprs(f, e.Args...)
	case *Subquery:
		visitExprs(f, e.Result)
	case *SubPlan:
		for _, arg := range e.Args {
			f(arg.Expr)
		}
		f(e.Query)
	default:
		MapArgs(e, func(arg Expr) Expr { f(arg); return arg })
	}
}

// ListArgs lists the direct arguments of e.
func ListArgs(e Expr) []Expr {
	var args []Expr
	ForEachArg(e, func(arg Expr) { args = append(args, arg) })
	return args
}

// Contains reports whether e or one of its subexpressions satisfies predicate. It does not visit a subquery's plan.
func Contains(e Expr, predicate func(Expr) bool) bool {
	if predicate(e) {
		return true
	}
	switch e := e.(type) {
	case *Col, *Const, *Param:
		return false
	case *Call:
		for _, arg := range e.Args {
			if Contains(arg, predicate) {
				return true
			}
		}
		return false
	}
	found := false
	ForEachArg(e, func(arg Expr) { found = found || Contains(arg, predicate) })
	return found
}

// CollectCols returns the free columns of exprs: those that they reference and do not bind.
func CollectCols(exprs ...Expr) ColSet {
	var cols ColSet
	for _, e := range exprs {
		addCols(&cols, e)
	}
	return cols
}

func addCols(cols *ColSet, e Expr) {
	switch e := e.(type) {
	case *Col:
		cols.Add(e.ID)
	case *Let:
		addCols(cols, e.Value)
		cols.AddAll(CollectCols(e.Body).Subtract(NewColSet(e.Col)))
	case *AnyElement:
		addCols(cols, e.Array)
		cols.AddAll(CollectCols(e.Test).Subtract(NewColSet(e.Col)))
	case *Subquery:
		outer, outputs := e.getColumns()
		cols.AddAll(outer)
		cols.AddAll(CollectCols(e.Result).Subtract(outputs))
	case *SubPlan:
		for _, arg := range e.Args {
			addCols(cols, arg.Expr)
		}
	default:
		ForEachArg(e, func(arg Expr) { addCols(cols, arg) })
	}
}

// Substitute replaces each column for which replacement returns an expression, inside subqueries too. Columns that a
// subquery's nodes reference by id, such as sort keys, are never outer columns and are not replaced.
func Substitute(e Expr, replacement func(ColID) Expr) Expr {
	var substitute func(Expr) Expr
	substitute = func(e Expr) Expr {
		switch e := e.(type) {
		case *Col:
			if r := replacement(e.ID); r != nil {
				return RelabelType(r, e.T)
			}
			return e
		case *Subquery:
			if e.mayRead(replacement) {
				return MapArgs(e.WithRoot(RewriteBottomUp(e.Root,
					func(n Node) Node { return n.MapExprs(substitute) })), substitute)
			}
		}
		return MapArgs(e, substitute)
	}
	return substitute(e)
}

// SubstituteCol replaces col with value in e.
func SubstituteCol(e Expr, col ColID, value Expr) Expr {
	return Substitute(e, func(id ColID) Expr {
		if id != col {
			return nil
		}
		return value
	})
}

// GetVolatility returns the greatest volatility in e. Parameters and subqueries are at least stable.
func GetVolatility(e Expr) function.Volatility { return findVolatilities(e).all }

// CanFail reports whether e may raise an error for some row.
func CanFail(e Expr) bool {
	return Contains(e, func(e Expr) bool {
		switch e := e.(type) {
		case *Call:
			return e.CanFail()
		case *Subquery:
			return true
		}
		return false
	})
}

// CanFail reports whether the call itself, apart from its arguments, may raise an error.
func (e *Call) CanFail() bool {
	return e.Fn.CanFailWithArgs(func(i int) (types.Value, bool) {
		if c, ok := e.Args[i].(*Const); ok {
			return c.Value, true
		}
		return types.Null, false
	})
}

// Equal reports whether a and b are structurally equal. A volatile call is equal only to itself.
func Equal(a, b Expr) bool {
	if a == b {
		return true
	}
	if a == nil || b == nil || !a.Type().Is(b.Type()) {
		return false
	}
	if !hasEqualOperator(a, b) {
		assumeDistinct(a, b)
		return false
	}
	return slices.EqualFunc(ListArgs(a), ListArgs(b), Equal)
}

func hasEqualOperator(a, b Expr) bool {
	switch a := a.(type) {
	case *Col:
		return matchesAs(b, func(b *Col) bool { return a.ID == b.ID })
	case *Const:
		return matchesAs(b, func(b *Const) bool { return a.Value.IsIdentical(b.Value) })
	case *Param:
		return matchesAs(b, func(b *Param) bool { return a.Index == b.Index && a.Outer == b.Outer })
	case *Call:
		return matchesAs(b, func(b *Call) bool {
			return a.Fn == b.Fn && a.T.Mod == b.T.Mod && !a.Fn.Volatility.IsVolatile()
		})
	case *Compare:
		return matchesAs(b, func(b *Compare) bool { return a.Op == b.Op })
	case *Let:
		return matchesAs(b, func(b *Let) bool { return a.Col == b.Col })
	case *AnyElement:
		return matchesAs(b, func(b *AnyElement) bool { return a.Col == b.Col })
	case *Subquery:
		return matchesAs(b, func(b *Subquery) bool { return a.Kind == b.Kind && a.Root == b.Root })
	}
	return reflect.TypeOf(a) == reflect.TypeOf(b)
}

func matchesAs[E Expr](e Expr, predicate func(E) bool) bool {
	typed, ok := e.(E)
	return ok && predicate(typed)
}
