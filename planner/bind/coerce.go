package bind

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// tryCoerce converts e to the type to, ignoring type modifiers. It reports whether context permits the cast.
func (b *binder) tryCoerce(e plan.Expr, to types.T, context function.CastContext) (plan.Expr, bool) {
	if isUnknown(e.Type()) && (isUnknown(to) || to.Is(types.Any)) {
		to = types.Text
	}
	to = to.InheritCollation(e.Type())
	if isUnknown(e.Type()) {
		switch untyped := e.(type) {
		case *plan.Const:
			return b.coerceLiteral(untyped, to), true
		case *plan.Param:
			e = b.params.inferType(untyped, to)
		}
	}
	if to.Is(types.Any) {
		return e, true
	}
	if e.Type().Is(to) {
		return b.convertRecord(e, to.WithoutModifier(), context)
	}
	cast, ok := function.FindCast(e.Type(), to)
	switch {
	case !ok || cast.Context > context:
		return nil, false
	case cast.Fn == nil:
		return plan.RelabelType(e, to.WithoutModifier()), true
	}
	return &plan.Call{Fn: cast.Fn, Args: []plan.Expr{e}, T: to.WithoutModifier()}, true
}

// coerce is like tryCoerce, but throws an error if context permits no cast.
func (b *binder) coerce(e plan.Expr, to types.T, context function.CastContext) plan.Expr {
	b.checkInterrupt()
	converted, ok := b.tryCoerce(e, to, context)
	if !ok {
		throwError(newCastError(e, to))
	}
	return converted
}

func newCastError(e plan.Expr, to types.T) *pgerr.Error {
	if p, ok := e.(*plan.Param); ok && isUnknown(p.T) {
		return pgerr.New(pgerr.AmbiguousParameter, "inconsistent types deduced for parameter $%d", p.Index+1)
	}
	return pgerr.New(pgerr.CannotCoerce, "cannot cast type %s to %s", e.Type().WithoutModifier(), to.WithoutModifier())
}

// resolveUnknown coerces e to text if its type is unknown.
func (b *binder) resolveUnknown(e plan.Expr) plan.Expr {
	if !isUnknown(e.Type()) {
		return e
	}
	if p, ok := e.(*plan.Param); ok {
		return b.params.inferType(p, types.Text)
	}
	return b.coerce(e, types.Text, function.Implicit)
}

// enforceType applies the type modifier of to, and its constraints if it is a domain, to e, which has that base type.
func (b *binder) enforceType(e plan.Expr, to types.T, explicit bool) plan.Expr {
	to = to.InheritCollation(e.Type())
	e = b.enforceTypeModifier(e, to.WithMod(to.Mod), explicit)
	if to.Domain != 0 {
		return b.coerceToDomain(e, to)
	}
	return e
}

func (b *binder) enforceTypeModifier(e plan.Expr, to types.T, explicit bool) plan.Expr {
	if e.Type().Mod == to.Mod {
		return plan.RelabelType(e, e.Type().WithMod(to.Mod))
	}
	fn := function.FindModifierCast(to, explicit)
	if to.Mod == types.NoMod || fn == nil {
		return plan.RelabelType(e, e.Type().WithMod(to.Mod))
	}
	if c, ok := e.(*plan.Const); ok {
		if value, err := to.ApplyModifierWithLimit(c.Value, explicit, b.env.Types); err == nil {
			return &plan.Const{Value: value, T: to}
		}
	}
	return &plan.Call{Fn: fn, Args: []plan.Expr{e}, T: to}
}

// castExpr converts e to the type to by an explicit cast.
func (b *binder) castExpr(e plan.Expr, to types.T, pos int) plan.Expr {
	converted, ok := b.tryCoerce(e, to, function.Explicit)
	if !ok {
		throwError(newCastError(e, to).WithPosition(pos))
	}
	return b.enforceType(converted, to, true)
}

// coerceForColumn converts e to the type of a column by an assignment cast.
func (b *binder) coerceForColumn(e plan.Expr, to types.T, column string, pos int) plan.Expr {
	converted, ok := b.tryCoerce(e, to, function.Assignment)
	if !ok {
		throwError(pgerr.New(pgerr.DatatypeMismatch, `column "%s" is of type %s but expression is of type %s`, column,
			to.WithoutModifier(), e.Type().WithoutModifier()).
			WithPosition(pos).WithHint("Rewrite or cast the expression."))
	}
	return b.enforceType(converted, to, false)
}

// coerceArgument converts e, which was bound from node, to the type that a construct such as WHERE or LIMIT requires.
func (b *binder) coerceArgument(e plan.Expr, to types.T, construct string, node *pg.Node) plan.Expr {
	converted, ok := b.tryCoerce(e, to, function.Assignment)
	if !ok {
		throwErrorAt(parser.FindStartLocation(node), pgerr.DatatypeMismatch,
			"argument of %s must be type %s, not type %s", construct,
			to, e.Type().WithoutModifier())
	}
	return converted
}

// unifyTypes coerces the values of a construct such as CASE to their common type in place, and returns that type.
func (b *binder) unifyTypes(construct string, values []plan.Expr, pos int) types.T {
	t, err := function.FindCommonType(construct, listTypes(values))
	throwIfError(err, pos)
	for i, value := range values {
		values[i] = b.coerce(value, t, function.Implicit)
	}
	return t
}

func listTypes(values []plan.Expr) []types.T { return mapSlice(values, plan.Expr.Type) }

func (b *binder) bindTypeCast(s *scope, n *pg.TypeCast) plan.Expr {
	to, isRow := b.resolveRowType(n.TypeName)
	if isRow {
		return b.castToRow(s, n, to)
	}
	var e plan.Expr
	if array := n.Arg.GetAArrayExpr(); array != nil && to.IsArray() {
		e = b.bindArrayExpr(s, array, to.WithoutModifier())
	} else if e = b.bindExpr(s, n.Arg); isUnknown(to) && isUnknown(e.Type()) {
		return e
	}
	return b.castExpr(e, to, int(n.Location))
}
