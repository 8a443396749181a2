package deparse

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// getOriginal returns the node that the binder bound in place of node.
func (p *printer) getOriginal(node *pg.Node) *pg.Node {
	if original := p.resolution.Duplicates[node]; original != nil {
		return original
	}
	return node
}

// getType returns the type of a node that the binder has bound as an expression.
func (p *printer) getType(node *pg.Node) types.T { return p.resolution.Exprs[node].Bound.Type() }

// convertExpr converts a parse tree to the normalized expression tree.
func (p *printer) convertExpr(node *pg.Node) *expr {
	p.countStep()
	node = p.getOriginal(node)
	switch n := node.Node.(type) {
	case *pg.Node_AConst:
		return p.convertConstant(node)
	case *pg.Node_ParamRef:
		return p.newParameter(int(n.ParamRef.Number)-1, p.getType(node))
	case *pg.Node_ColumnRef:
		return p.convertReference(n.ColumnRef)
	case *pg.Node_AIndirection:
		if ref := n.AIndirection.Arg.GetColumnRef(); ref != nil {
			return p.convertReference(ref)
		}
		return p.applyIndirection(p.convertExpr(n.AIndirection.Arg), n.AIndirection.Indirection)
	case *pg.Node_AExpr:
		return p.convertOperation(node)
	case *pg.Node_BoolExpr:
		return p.convertConnective(n.BoolExpr)
	case *pg.Node_FuncCall:
		return p.convertCall(node)
	case *pg.Node_TypeCast:
		e := *p.convertCast(n.TypeCast)
		if bound := p.resolution.Exprs[node].Bound; bound != nil && e.t.RowTypeOID != 0 && e.t.Is(types.Record) &&
			bound.Type().RowTypeOID == 0 {
			e.storedType = bound.Type()
		}
		return &e
	case *pg.Node_CaseExpr:
		return p.convertCase(n.CaseExpr, p.getType(node))
	case *pg.Node_CoalesceExpr:
		return p.convertChoice("COALESCE", n.CoalesceExpr.Args)
	case *pg.Node_MinMaxExpr:
		return p.convertChoice(strings.TrimPrefix(n.MinMaxExpr.Op.String(), "IS_"), n.MinMaxExpr.Args)
	case *pg.Node_NullTest:
		return newExpr(kindTest, types.Bool, newOperand(p.convertExpr(n.NullTest.Arg)),
			formatTestKeywords(n.NullTest.Nulltesttype.String()))
	case *pg.Node_BooleanTest:
		arg := newUncastOperand(p.convertCondition(n.BooleanTest.Arg))
		return newExpr(kindTest, types.Bool, arg, formatTestKeywords(n.BooleanTest.Booltesttype.String()))
	case *pg.Node_SubLink:
		return p.convertSubquery(node)
	case *pg.Node_RowExpr:
		fields := p.convertList(n.RowExpr.Args)
		return &expr{kind: kindDelimited, t: types.Record, parts: p.buildRowParts(fields), fields: fields}
	case *pg.Node_AArrayExpr:
		return p.convertArray(n.AArrayExpr, types.T{})
	case *pg.Node_CollateClause:
		arg := p.convertExpr(n.CollateClause.Arg)
		return &expr{kind: kindCollate, t: arg.t, text: getLastName(n.CollateClause.Collname), arg: arg}
	case *pg.Node_SqlvalueFunction:
		keyword, hasPrecision := strings.CutSuffix(strings.TrimPrefix(n.SqlvalueFunction.Op.String(), "SVFOP_"), "_N")
		if hasPrecision {
			keyword += "(" + strconv.Itoa(int(n.SqlvalueFunction.Typmod)) + ")"
		}
		return newExpr(kindCallLike, p.getType(node), keyword)
	case *pg.Node_GroupingFunc:
		return newExpr(kindDelimited, types.Int4, "GROUPING(",
			joinArguments(mapSlice(n.GroupingFunc.Args, p.convertExpr)), ")")
	case *pg.Node_SetToDefault:
		return newExpr(kindDelimited, types.Any, "DEFAULT")
	}
	return p.convertJSON(node)
}

// formatTestKeywords converts an enum name such as IS_NOT_NULL to its keywords, with a leading space.
func formatTestKeywords(name string) string { return " " + strings.ReplaceAll(name, "_", " ") }

func getLastName(names []*pg.Node) string { return parser.ExtractStrings(names)[len(names)-1] }

func (p *printer) convertCondition(node *pg.Node) *expr {
	return p.coerce(p.convertExpr(node), types.Bool)
}

// convertList converts a list in which stars expand, as in ROW and VALUES.
func (p *printer) convertList(nodes []*pg.Node) (exprs []*expr) {
	for _, node := range nodes {
		if outputs, isStar := p.resolution.Stars[node]; isStar {
			exprs = append(exprs, mapSlice(outputs, p.convertOutput)...)
		} else {
			exprs = append(exprs, p.convertExpr(node))
		}
	}
	return exprs
}

func (p *printer) convertOutput(output *bind.Output) *expr {
	switch {
	case output.Column != nil:
		return &expr{kind: kindColumn, t: output.Type, column: output.Column}
	case output.Field != "":
		return p.selectField(p.convertExpr(output.Node), output.Field, output.Type)
	}
	e := p.convertExpr(output.Node)
	if isUnknown(e.t) {
		return p.coerce(e, output.Type)
	}
	return e
}

func (p *printer) buildRowParts(values []*expr) []part {
	return buildParts("ROW(", joinArguments(mapSlice(values, p.labelWholeRow)), ")")
}

func (p *printer) convertConnective(n *pg.BoolExpr) *expr {
	args := mapSlice(n.Args, p.convertCondition)
	if n.Boolop == pg.BoolExprType_NOT_EXPR {
		return newNegation(args[0])
	}
	return newConnective(selectValue(n.Boolop == pg.BoolExprType_AND_EXPR, kindAnd, kindOr), args...)
}

func newNegation(e *expr) *expr { return newExpr(kindNot, types.Bool, "NOT ", newUncastOperand(e)) }

// newConnective combines args by kindAnd or kindOr. A single argument is returned as it is.
func newConnective(kind exprKind, args ...*expr) *expr {
	if len(args) == 1 {
		return args[0]
	}
	return newExpr(kind, types.Bool, joinParts(args, selectValue(kind == kindAnd, " AND ", " OR "), newUncastOperand))
}

// convertChoice converts COALESCE, GREATEST or LEAST.
func (p *printer) convertChoice(keyword string, nodes []*pg.Node) *expr {
	args := mapSlice(nodes, p.convertExpr)
	t := requireValue(findCommonType(args))
	return newExpr(kindCallLike, t, keyword+"(", joinArguments(p.coerceAll(args, t)), ")")
}

func (p *printer) convertCase(n *pg.CaseExpr, t types.T) *expr {
	newLine := func(keyword string, indentChange int) part {
		return part{source: keyword, write: func() {
			p.indent += min(indentChange, 0)
			p.startLine(0)
			p.writeIf(p.layout.IsSingleLine && indentChange <= 0, " ")
			p.write(keyword)
			p.indent += max(indentChange, 0)
		}}
	}
	parts := buildParts(newLine("CASE", itemIndent))
	var subject *expr
	if n.Arg != nil {
		subject = p.resolveUnknown(p.convertExpr(n.Arg))
		parts = append(parts, buildParts(" ", subject)...)
	}
	for _, node := range n.Args {
		when := node.GetCaseWhen()
		test := p.convertExpr(when.Expr)
		if subject == nil {
			test = p.coerce(test, types.Bool)
		} else {
			_, test, _ = p.coerceOperands("=", subject, test)
		}
		parts = append(parts,
			buildParts(newLine("WHEN ", 0), newUncastPart(test), " THEN ", p.coerce(p.convertExpr(when.Result), t))...)
	}
	otherwise := p.readLiteral(&pg.A_Const{Isnull: true}, types.Unknown)
	if n.Defresult != nil {
		otherwise = p.convertExpr(n.Defresult)
	}
	return newExpr(kindDelimited, t, parts, newLine("ELSE ", 0), p.coerce(otherwise, t), newLine("END", -itemIndent))
}
