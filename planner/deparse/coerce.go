package deparse

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/types"
)

// castFormat distinguishes a cast that the text contains from one that its context requires.
type castFormat bool

const (
	explicitCast castFormat = false
	implicitCast castFormat = true
)

func isUnknown(t types.T) bool { return t.Is(types.Unknown) }

// formatType returns the name of t in a cast.
func (p *printer) formatType(t types.T) string { return system.FormatCastType(p.env.Resolver, t) }

func (p *printer) convertConstant(node *pg.Node) *expr {
	if constant := p.resolution.Exprs[node].Bound.(*plan.Const); !isUnknown(constant.T) {
		return p.newConstant(constant.Value, constant.T)
	}
	return p.readLiteral(node.GetAConst(), types.Unknown)
}

// readLiteral returns a quoted literal or a NULL as a constant of type t.
func (p *printer) readLiteral(literal *pg.A_Const, t types.T) *expr {
	value := types.Null
	if !literal.Isnull {
		value = requireValue(p.resolution.ReadLiteral(literal, t))
	}
	e := p.newConstant(value, t)
	if isUnknown(t) {
		e.literal = literal
	}
	return e
}

func (p *printer) newConstant(value types.Value, t types.T) *expr {
	e := &expr{kind: kindConstant, t: t}
	switch {
	case value.Null:
		e.text = "NULL"
		e.needsLabel = true
	case t.Is(types.Bool):
		e.text = selectValue(value.Int != 0, "true", "false")
	case isUnknown(t):
		e.text = ident.QuoteLiteral(value.Str)
	default:
		e.text = t.FormatText(value, p.env.Types)
		isUnsigned := e.text != "" && e.text[0] >= '0' && e.text[0] <= '9'
		if !isUnsigned || !t.Is(types.Int4) && (!t.Is(types.Numeric) || !strings.Contains(e.text, ".")) {
			e.text = ident.QuoteLiteral(e.text)
			e.needsLabel = true
		}
	}
	return e
}

// coerce returns e with the implicit cast to t that a function, an operator or a construct such as CASE applies.
func (p *printer) coerce(e *expr, t types.T) *expr {
	if e.t.DeclaredOID() == t.DeclaredOID() {
		return e
	}
	if t.Domain == 0 {
		t = t.WithoutModifier()
	}
	return p.coerceWithModifier(e, t, implicitCast)
}

func (p *printer) coerceAll(exprs []*expr, t types.T) []*expr {
	return mapSlice(exprs, func(e *expr) *expr { return p.coerce(e, t) })
}

// resolveUnknown returns e as text if its type is unknown.
func (p *printer) resolveUnknown(e *expr) *expr {
	if isUnknown(e.t) {
		return p.coerce(e, types.Text)
	}
	return e
}

// coerceWithModifier converts e to t with its type modifier, as a cast or an assignment does.
func (p *printer) coerceWithModifier(e *expr, t types.T, format castFormat) *expr {
	isRecord := getElementType(t).Is(types.Record)
	switch {
	case e.fields != nil && t.Is(types.Record) && t.Domain == 0:
		return p.coerceRow(e, t, format)
	case isRecord && t.RowTypeOID == 0 && t.Domain == 0 && !isUnknown(e.t),
		!isRecord && t.Category == types.CategoryPseudo:
		return e
	case e.kind == kindCollate:
		converted := p.coerceWithModifier(e.arg, t, format)
		if getElementType(t).Category != types.CategoryString {
			return converted
		}
		return &expr{kind: kindCollate, t: t, text: e.text, arg: converted}
	case e.literal != nil && t.Is(types.Interval): // the modifier of an interval determines how its literal is parsed
		e = p.readLiteral(e.literal, t.WithMod(t.Mod))
	case e.literal != nil:
		e = p.readLiteral(e.literal, t.WithoutModifier())
	}
	isSameType := e.t.DeclaredOID() == t.DeclaredOID()
	if isSameType && (e.t.Mod == t.Mod || t.Domain != 0) || isRecord && format == implicitCast && e.t.RowTypeOID == 0 {
		return e
	}
	// The conversion of the type, the type modifier and the domain are separate steps, of which only the last is
	// printed.
	if t.Domain != 0 {
		if base := t.WithMod(t.Mod); !e.t.Is(base) || base.Mod != types.NoMod {
			e = p.coerceWithModifier(e, base, implicitCast)
		}
	} else if t.Mod != types.NoMod && !isSameType {
		e = p.coerceWithModifier(e, t.WithoutModifier(), implicitCast)
	}
	return &expr{
		kind: selectValue(isFunctionCast(e.t, t), kindFunctionCast, kindOtherCast), t: t, arg: e, format: format,
	}
}

// coerceRow converts the row constructor e to the record type t, field by field.
func (p *printer) coerceRow(e *expr, t types.T, format castFormat) *expr {
	fields := slices.Clone(e.fields)
	for i, field := range selectValue(t.RowTypeOID != 0, t.Fields, nil) {
		if i == len(fields) { // the column was added after the text was stored
			fields = append(fields, &expr{kind: kindConstant, t: field.Type, text: "NULL"})
		}
		fields[i] = p.coerceWithModifier(fields[i], field.Type, implicitCast)
	}
	// Even a cast to record is printed, since two uncast constructors would be compared field by field.
	return newExpr(kindDelimited, t, p.buildRowParts(fields),
		selectValue(format == explicitCast, "::"+p.formatType(t), ""))
}

func getElementType(t types.T) types.T {
	if t.IsArray() {
		return t.Element()
	}
	return t
}

// isFunctionCast reports whether PostgreSQL converts from source to target with a function,
// as opposed to relabeling the value, converting it through text or converting its elements.
func isFunctionCast(source, target types.T) bool {
	isText := func(t types.T) bool { return t.Is(types.Text) || t.Is(types.Varchar) }
	isOID := func(t types.T) bool { return t.Is(types.Int4) || t.Is(types.Oid) || t.IsObjectName() }
	isNameOrChar := func(t types.T) bool { return t.Is(types.Name) || t.Is(types.Char) }
	switch {
	case target.Domain != 0 || target.IsArray():
		return false
	case target.Mod != types.NoMod:
		return true
	case source.Is(target), isOID(source) && isOID(target), source.Is(types.JSON), target.Is(types.JSON),
		target.Is(types.Record):
		return false
	case isText(source):
		return isNameOrChar(target) || target.Is(types.RegClass)
	case source.Is(types.Bpchar):
		return isText(target) || isNameOrChar(target)
	case isText(target) || target.Is(types.Bpchar):
		return source.Is(types.Bool) || isNameOrChar(source)
	}
	return !target.Is(types.Name) && !source.Is(types.Name)
}

func (p *printer) convertCast(n *pg.TypeCast) *expr {
	t := requireValue(p.resolution.ResolveType(n.TypeName))
	if array := n.Arg.GetAArrayExpr(); array != nil && t.IsArray() {
		return p.coerceWithModifier(p.convertArray(array, t.WithMod(t.Mod)), t, explicitCast)
	}
	return p.coerceWithModifier(p.convertExpr(n.Arg), t, explicitCast)
}

// convertArray converts an array constructor. If it is the operand of a cast, castType is the target type, to which
// each element is cast. Otherwise castType is zero, and the elements are coerced to their common type.
func (p *printer) convertArray(n *pg.A_ArrayExpr, castType types.T) *expr {
	elements := mapSlice(n.Elements, func(node *pg.Node) *expr {
		if inner := node.GetAArrayExpr(); inner != nil {
			return p.convertArray(inner, castType)
		}
		return p.convertExpr(node)
	})
	if castType.Def == nil {
		elementType := requireValue(findCommonType(elements))
		t, _ := elementType.GetArrayType()
		return p.newArray(p.coerceAll(elements, elementType), t)
	}
	elementType := castType.Element()
	if slices.ContainsFunc(elements, func(e *expr) bool { return e.t.IsArray() }) {
		elementType = castType
	}
	return p.newArray(mapSlice(elements,
		func(e *expr) *expr { return p.coerceWithModifier(e, elementType, explicitCast) }), castType)
}

func findCommonType(exprs []*expr) (types.T, error) {
	return function.FindCommonType("", listTypes(exprs))
}

func listTypes(exprs []*expr) []types.T { return mapSlice(exprs, func(e *expr) types.T { return e.t }) }

func (p *printer) newArray(elements []*expr, t types.T) *expr {
	return newExpr(kindDelimited, t, "ARRAY[", joinArguments(elements), "]",
		selectValue(len(elements) == 0, "::"+p.formatType(t), ""))
}
