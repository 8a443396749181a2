package deparse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/types"
)

// exprKind classifies an expression by the rules for its parentheses.
type exprKind uint8

const (
	kindConstant exprKind = iota
	kindColumn
	kindField
	kindSubscript
	// kindCall is a call of a function, an aggregate, a window function or a JSON constructor.
	kindCall
	// kindCallLike has the syntax of a call, as COALESCE does, or is a keyword such as CURRENT_DATE.
	kindCallLike
	// kindDelimited is any other expression that needs no parentheses, such as CASE, ARRAY or a parameter.
	kindDelimited
	// kindFunctionCast is a cast that PostgreSQL implements by a function, and kindOtherCast is any other.
	kindFunctionCast
	kindOtherCast
	kindSubquery
	kindRowComparison

	// The remaining kinds are always parenthesized, except in the pretty layout.

	kindOperator
	// kindTest is IS NULL, IS TRUE, IS DISTINCT FROM or IS JSON.
	kindTest
	// kindQuantified compares a value with several others, as ANY does.
	kindQuantified
	kindCollate
	kindNot
	kindAnd
	kindOr
)

// expr is a node of the normalized expression tree, in which each coercion is a node. Nodes are immutable and may be
// shared.
type expr struct {
	kind exprKind
	t    types.T
	// storedType is set if t is a relation's row type whose columns have changed. It has the fields that the stored
	// text knows.
	storedType types.T
	// text is the literal of a constant, the symbol of an infix operator or the name of a collation.
	text string
	// needsLabel reports whether a constant needs a cast to be read back as type t.
	needsLabel bool
	// literal is set for a quoted literal or a NULL whose type is still unknown.
	literal *pg.A_Const
	// arg is the operand of a cast or of COLLATE.
	arg    *expr
	format castFormat
	column *bind.EntryColumn
	// fields is set for a row constructor without a cast.
	fields           []*expr
	isScalarSubquery bool
	// outputNumber is the position in the select list of a sort or grouping key that is an output, or zero.
	outputNumber int
	// parts is the content of any other kind.
	parts []part
}

// part is a piece of an expression's text. One of text, arg and write is set.
type part struct {
	text string
	arg  *expr
	// visibility applies to an implicit cast at the top of arg.
	visibility castVisibility
	// isOperand marks an arg that the pretty layout parenthesizes if precedence requires it.
	isOperand bool
	write     func()
	// source identifies what write prints, for comparison.
	source any
}

// castVisibility selects whether an implicit cast at the top of an expression is printed.
type castVisibility bool

const (
	showImplicitCast castVisibility = false
	hideImplicitCast castVisibility = true
)

func newExpr(kind exprKind, t types.T, pieces ...any) *expr {
	return &expr{kind: kind, t: t, parts: buildParts(pieces...)}
}

// buildParts concatenates pieces, each of which is a string, an *expr, a part or a []part.
func buildParts(pieces ...any) (parts []part) {
	for _, piece := range pieces {
		switch piece := piece.(type) {
		case string:
			parts = append(parts, part{text: piece})
		case *expr:
			parts = append(parts, part{arg: piece})
		case part:
			parts = append(parts, piece)
		case []part:
			parts = append(parts, piece...)
		}
	}
	return parts
}

func newPart(e *expr) part       { return part{arg: e} }
func newUncastPart(e *expr) part { return part{arg: e, visibility: hideImplicitCast} }
func newOperand(e *expr) part    { return part{arg: e, isOperand: true} }
func newUncastOperand(e *expr) part {
	return part{arg: e, isOperand: true, visibility: hideImplicitCast}
}

// joinParts applies newItem to each of exprs, and puts separator between the results.
func joinParts(exprs []*expr, separator string, newItem func(*expr) part) (parts []part) {
	for i, e := range exprs {
		if i > 0 {
			parts = append(parts, part{text: separator})
		}
		parts = append(parts, newItem(e))
	}
	return parts
}

func joinArguments(exprs []*expr) []part { return joinParts(exprs, ", ", newPart) }

// hasCallSyntax reports whether the grammar accepts e where it requires a function call, as in FROM or an index key.
func (e *expr) hasCallSyntax() bool { return e.kind == kindCall || e.kind == kindCallLike }

func (e *expr) isCast() bool { return e.kind == kindFunctionCast || e.kind == kindOtherCast }

func (e *expr) stripImplicitCasts() *expr {
	for e.isCast() && e.format == implicitCast {
		e = e.arg
	}
	return e
}

// isSameExpr reports whether a and b, either of which may be nil, are structurally equal.
func (p *printer) isSameExpr(a, b *expr) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	if a.kind != b.kind || a.text != b.text || a.column != b.column || a.t.DeclaredOID() != b.t.DeclaredOID() ||
		a.t.Mod != b.t.Mod {
		return false
	}
	p.countStep()
	return p.isSameExpr(a.arg, b.arg) && slices.EqualFunc(a.parts, b.parts, func(x, y part) bool {
		return x.text == y.text && x.source == y.source && p.isSameExpr(x.arg, y.arg)
	})
}

func (p *printer) writeExpr(e *expr, visibility castVisibility) {
	p.countStep()
	switch e.kind {
	case kindConstant:
		p.write(e.text)
		if e.needsLabel {
			p.write("::", p.formatType(e.t))
		}
	case kindColumn:
		p.writeColumn(e.column, p.scope.qualifiesColumns)
	case kindFunctionCast, kindOtherCast:
		p.writeCast(e, visibility)
	case kindCollate:
		p.writeEnclosed(!p.layout.IsPretty, func() {
			p.writeOperand(e.arg, visibility, e, false)
			p.write(" COLLATE ", p.quoteName(e.text))
		})
	default:
		p.writeEnclosed(e.kind >= kindOperator && !p.layout.IsPretty, func() { p.writeParts(e.parts, e) })
	}
}

// writeParts writes the parts of parent, which may be nil if none is an operand.
func (p *printer) writeParts(parts []part, parent *expr) {
	for i, piece := range parts {
		switch {
		case piece.write != nil:
			piece.write()
		case piece.isOperand:
			p.writeOperand(piece.arg, piece.visibility, parent, i == 0)
		case piece.arg != nil:
			p.writeExpr(piece.arg, piece.visibility)
		default:
			p.write(piece.text)
		}
	}
}

func (p *printer) writeOperand(e *expr, visibility castVisibility, parent *expr, isLeft bool) {
	isChained := p.isCompact && isLeft && e.kind == kindOperator && parent.kind == kindOperator &&
		e.text == parent.text &&
		!slices.Contains(comparisonSymbols, e.text)
	p.writeEnclosed(p.layout.IsPretty && !isChained && needsParentheses(e, parent, isLeft), func() {
		p.writeExpr(e, visibility)
	})
}

func (p *printer) writeCast(e *expr, visibility castVisibility) {
	switch {
	case e.format == implicitCast && visibility == hideImplicitCast && e.t.Domain != 0:
		p.writeExpr(e.arg, hideImplicitCast)
		return
	case e.format == implicitCast && visibility == hideImplicitCast:
		p.writeOperand(e.arg, hideImplicitCast, e, false)
		return
	case e.arg.kind == kindConstant && e.arg.t.DeclaredOID() == e.t.DeclaredOID() && e.arg.t.Mod == types.NoMod:
		p.write(e.arg.text) // the cast only applies a type modifier, and serves as the constant's label
	default:
		p.writeEnclosed(!p.layout.IsPretty, func() { p.writeOperand(e.arg, hideImplicitCast, e, false) })
	}
	p.write("::", p.formatType(e.t))
}

// arithmeticPrecedence has the operators between which the pretty layout relies on precedence.
var arithmeticPrecedence = map[string]int{"+": 1, "-": 1, "*": 2, "/": 2, "%": 2}

// needsParentheses reports whether the pretty layout parenthesizes e as an operand of parent.
func needsParentheses(e, parent *expr, isLeft bool) bool {
	isUnderConnective := parent.kind >= kindNot
	switch e.kind {
	case kindOtherCast:
		return needsParentheses(e.arg, e, false)
	case kindOperator:
		if parent.kind != kindOperator {
			return !isUnderConnective
		}
		inner, outer := arithmeticPrecedence[e.text], arithmeticPrecedence[parent.text]
		return inner == 0 || outer == 0 || inner < outer || inner == outer && !isLeft
	case kindSubquery, kindTest:
		return !isUnderConnective
	case kindNot, kindAnd:
		return parent.kind != kindAnd && parent.kind != kindOr
	case kindOr:
		return parent.kind != kindOr
	}
	return e.kind == kindRowComparison || e.kind == kindQuantified || e.kind == kindCollate
}
