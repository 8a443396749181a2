package deparse

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/types"
)

func (p *printer) convertCall(node *pg.Node) *expr {
	n := node.GetFuncCall()
	call, ok := p.resolution.Calls[n]
	if !ok {
		return p.convertCallSyntax(node)
	}
	if resolved, ok := p.resolution.Exprs[node]; ok { // it also has the fields of a record result
		call.Result = resolved.Bound.Type()
	}
	args := make([]*expr, len(n.Args))
	for i, arg := range n.Args {
		if named := arg.GetNamedArgExpr(); named != nil {
			arg = named.Arg
		}
		args[i] = p.convertExpr(arg)
		args[i] = p.coerce(args[i], findParameterType(call, i, args[i].t))
		if n.AggDistinct {
			args[i] = p.resolveUnknown(args[i])
		}
	}
	if n.Funcformat == pg.CoercionForm_COERCE_SQL_SYNTAX {
		if parts := buildSQLSyntax(getLastName(n.Funcname), n.Args, args); parts != nil {
			return newExpr(kindCall, call.Result, parts)
		}
	}
	opening := "(" + selectValue(n.AggDistinct, "DISTINCT ", "") + selectValue(n.AggStar, "*", "")
	parts := buildParts(p.formatFunctionName(n, call, args), opening)
	parts = append(parts, p.buildArguments(n, call, args)...)
	if n.AggWithinGroup {
		keys := convertSortKeys(n.AggOrder, p.convertExpr)
		for i := range keys {
			keys[i].value = p.resolveUnknown(p.coerce(keys[i].value, call.ParameterTypes[len(args)+i]))
		}
		parts = append(parts, buildParts(") WITHIN GROUP (ORDER BY ", p.buildSortParts(keys))...)
	} else {
		parts = append(parts, p.convertAggregateOrder(n.AggOrder, args)...)
	}
	e := newExpr(kindCall, call.Result, parts, ")", p.convertFilterAndWindow(n.AggFilter, n.Over))
	// a polymorphic result, such as that of json_populate_record, has the row type of its argument
	for _, arg := range args {
		if arg.storedType.Def != nil && call.Result.Is(types.Record) && call.Result.RowTypeOID == 0 &&
			slices.Equal(call.Result.Fields, arg.storedType.Fields) {
			e.t, e.storedType = arg.t, call.Result
		}
	}
	return e
}

// findParameterType returns the type of the parameter at index in PostgreSQL's overload for an argument of type
// argType. It differs from the resolved one where only one of the two systems has an overload that merely saves a cast.
func findParameterType(call bind.ResolvedCall, index int, argType types.T) types.T {
	if _, isUserDefined := call.Function.(*catalog.Function); !isUserDefined && index == 0 {
		switch call.Function.GetSignature().Name {
		case "length", "char_length", "character_length":
			if argType.Is(types.Bpchar) {
				return types.Bpchar
			}
		case "to_char":
			if argType.Is(types.Date) {
				return types.TimestampTZ
			}
		}
	}
	return call.ParameterTypes[index]
}

// buildArguments returns the argument list of a call, in which the variadic arguments of a declared type form an array.
func (p *printer) buildArguments(n *pg.FuncCall, call bind.ResolvedCall, args []*expr) (parts []part) {
	signature, hasArray := call.Function.GetSignature(), n.FuncVariadic
	_, isUserDefined := call.Function.(*catalog.Function)
	_, isScalar := call.Function.(*function.Scalar)
	if last := len(signature.Args) - 1; signature.Variadic && !hasArray && len(args) > last &&
		(isUserDefined || isScalar) {
		if t, ok := args[last].t.WithoutModifier().GetArrayType(); ok && !signature.Args[last].Is(types.Any) {
			args = append(args[:last:last], p.newArray(args[last:], t))
			hasArray = true
		}
	}
	for i, arg := range args {
		prefix := selectValue(i > 0, ", ", "") + selectValue(hasArray && i == len(args)-1, "VARIADIC ", "")
		if named := n.Args[i].GetNamedArgExpr(); named != nil {
			prefix += p.quoteName(named.Name) + " => "
		}
		parts = append(parts, buildParts(prefix, arg)...)
	}
	return parts
}

// formatFunctionName returns the name of the called function, qualified if the bare name would resolve to another one.
func (p *printer) formatFunctionName(n *pg.FuncCall, call bind.ResolvedCall, args []*expr) string {
	name, schema := getLastName(n.Funcname), catalog.SystemSchema
	userDefined, isUserDefined := call.Function.(*catalog.Function)
	if isUserDefined {
		name, schema = userDefined.Name, userDefined.Schema
	} else if strings.HasPrefix(name, "_pg_") {
		return p.quoteName("information_schema") + "." + p.quoteName(name)
	}
	visible, _ := p.env.Resolver.ResolveFunctions("", name) // only a qualified lookup can fail
	candidates := slices.Clone(function.LookupOverloads(name))
	for _, fn := range visible {
		candidates = append(candidates, fn)
	}
	isVisible := !isUserDefined && len(visible) == 0 || len(candidates) == 1 && candidates[0] == call.Function
	if !isVisible {
		chosen, err := bind.ResolveOverload(n, candidates,
			slices.Concat(listTypes(args), call.ParameterTypes[len(args):]))
		_, choseUserDefined := chosen.(*catalog.Function)
		isVisible = err == nil && (chosen == call.Function || !isUserDefined && !choseUserDefined)
	}
	return system.FormatQualifiedName(p.env.Resolver, isVisible, schema, name)
}

// convertCallSyntax converts a call that the binder did not resolve to a function.
func (p *printer) convertCallSyntax(node *pg.Node) *expr {
	n := node.GetFuncCall()
	name, t := getLastName(n.Funcname), p.getType(node)
	if name == "ifnull" {
		return p.convertChoice("COALESCE", n.Args)
	}
	args := mapSlice(n.Args, p.convertExpr)
	if len(args) == 1 && name != "pg_typeof" {
		switch arg := args[0]; {
		case arg.t.Is(types.Record):
			return p.selectField(arg, p.resolution.GetFieldName(arg.getStoredType(), name), t)
		case (t.Name == name || t.DeclaredOID() >= catalog.FirstUserOID) &&
			(arg.literal != nil || !isFunctionCast(arg.t, t)):
			return p.coerceWithModifier(arg, t, explicitCast)
		}
	}
	return newExpr(kindCall, t, p.quoteName(name)+"(", joinArguments(args), ")")
}

// convertAggregateOrder converts the ORDER BY within the arguments args of an aggregate.
// A key that equals an argument is printed with that argument's implicit cast.
func (p *printer) convertAggregateOrder(nodes []*pg.Node, args []*expr) []part {
	if len(nodes) == 0 {
		return nil
	}
	keys := convertSortKeys(nodes, func(node *pg.Node) *expr {
		key := p.convertExpr(node)
		if index := slices.IndexFunc(args,
			func(arg *expr) bool { return p.isSameExpr(arg.stripImplicitCasts(), key) }); index >= 0 {
			key = args[index]
		}
		return p.resolveUnknown(key)
	})
	return buildParts(" ORDER BY ", p.buildSortParts(p.removeDuplicateKeys(keys)))
}

// convertFilterAndWindow converts the FILTER and OVER clauses of a call, either of which may be nil.
func (p *printer) convertFilterAndWindow(filter *pg.Node, over *pg.WindowDef) (parts []part) {
	if filter != nil {
		parts = buildParts(" FILTER (WHERE ", newUncastPart(p.convertCondition(filter)), ")")
	}
	if over != nil {
		parts = append(parts, buildParts(" OVER ", p.convertWindowReference(over))...)
	}
	return parts
}

// buildSQLSyntax returns the keyword syntax of a call of the function name, or nil if it has none.
// args are the converted nodes.
func buildSQLSyntax(name string, nodes []*pg.Node, args []*expr) []part {
	// joinWith puts keywords[i] before the argument at index i.
	joinWith := func(keywords ...string) (parts []part) {
		for i, arg := range args {
			parts = append(parts, buildParts(keywords[i], newUncastPart(arg))...)
		}
		return buildParts(parts, ")")
	}
	getKeyword := func(index int) string { return nodes[index].GetAConst().GetSval().GetSval() }
	switch name {
	case "timezone":
		return buildParts("(", newUncastOperand(args[1]), " AT TIME ZONE ", newUncastOperand(args[0]), ")")
	case "overlaps":
		return buildParts(joinWith("((", ", ", ") OVERLAPS (", ", "), ")")
	case "extract":
		field := getKeyword(0)
		if lower := strings.ToLower(field); ident.Quote(lower) != lower {
			field = ident.QuoteLiteral(field)
		}
		return buildParts("EXTRACT("+field+" FROM ", newUncastPart(args[1]), ")")
	case "is_normalized":
		if len(args) == 2 {
			return buildParts("(", newUncastOperand(args[0]), " IS "+getKeyword(1)+" NORMALIZED)")
		}
		return buildParts("(", newUncastOperand(args[0]), " IS NORMALIZED)")
	case "normalize":
		if len(args) == 2 {
			return buildParts("NORMALIZE(", newUncastPart(args[0]), ", "+getKeyword(1)+")")
		}
		return joinWith("NORMALIZE(")
	case "pg_collation_for":
		return joinWith("COLLATION FOR (")
	case "overlay":
		return joinWith("OVERLAY(", " PLACING ", " FROM ", " FOR ")
	case "position":
		return buildParts("POSITION((", newUncastPart(args[1]), ") IN (", newUncastPart(args[0]), "))")
	case "substring":
		if args[1].t.Is(types.Int4) {
			return joinWith("SUBSTRING(", " FROM ", " FOR ")
		} else if len(args) == 3 {
			return joinWith("SUBSTRING(", " SIMILAR ", " ESCAPE ")
		}
	case "btrim", "ltrim", "rtrim":
		side := map[string]string{"btrim": "BOTH", "ltrim": "LEADING", "rtrim": "TRAILING"}[name]
		if len(args) == 2 {
			return buildParts("TRIM("+side+" ", newUncastPart(args[1]), " FROM ", newUncastPart(args[0]), ")")
		}
		return joinWith("TRIM(" + side + " FROM ")
	case "system_user":
		return buildParts("SYSTEM_USER")
	}
	return nil
}
