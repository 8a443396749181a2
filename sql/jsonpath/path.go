// Package jsonpath implements the SQL/JSON path language of PostgreSQL 16, except the method datetime().
//
// A jsonpath is parsed into a syntax tree, deparsed to canonical text, and evaluated on a jsonb value to a sequence of
// items. Start with [Parse], then [Path.Evaluate].
package jsonpath

import (
	"strconv"

	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/regex"
)

// Path is a parsed jsonpath. Its regular expressions cache DFA states, so it is not safe for concurrent use.
type Path struct {
	strict bool
	root   *node
}

type kind uint8

// The node kinds. An accessor applies to the items of node.left. kindOr and the following kinds are predicates.
const (
	kindLiteral kind = iota
	kindRoot
	kindCurrent
	kindLast
	kindVariable

	kindKey
	kindAnyKey
	kindAnyElement
	kindSubscripts
	kindDescendants
	kindFilter
	kindMethod

	kindSum
	kindProduct
	kindSign

	kindOr
	kindAnd
	kindComparison
	kindStartsWith
	kindLikeRegex
	kindNot
	kindIsUnknown
	kindExists
)

type node struct {
	kind        kind
	left, right *node
	// text is a name, an operator or a pattern.
	text  string
	value jsonb.Value
	// subscripts holds index ranges, whose end is nil for a single index.
	subscripts [][2]*node
	// fromLevel and toLevel bound the depths that .** visits.
	fromLevel, toLevel int
	flags              string
	pattern            *regex.Regex
	height             int
}

// lastLevel is "last" in the bounds of .**.
const lastLevel = jsonb.MaxDepth + 1

func (n *node) isPredicate() bool { return n.kind >= kindOr }
func (n *node) isAccessor() bool  { return n.kind >= kindKey && n.kind <= kindMethod }

// precedence returns the operator precedence of n. A higher value binds more tightly.
func (n *node) precedence() int {
	switch n.kind {
	case kindOr:
		return 0
	case kindAnd:
		return 1
	case kindComparison, kindStartsWith:
		return 2
	case kindSum:
		return 3
	case kindProduct:
		return 4
	case kindSign:
		return 5
	default:
		return 6
	}
}

// String returns the canonical text.
func (p *Path) String() string {
	var dst []byte
	if p.strict {
		dst = append(dst, "strict "...)
	}
	return string(p.root.appendText(dst, true))
}

// appendText appends the canonical text of n. An operator expression is enclosed in parentheses if parenthesize is
// true.
func (n *node) appendText(dst []byte, parenthesize bool) []byte {
	switch {
	case parenthesize && n.kind >= kindSum && n.kind <= kindLikeRegex:
		return n.appendParenthesized(dst)
	case n.isAccessor():
		return n.appendAccessor(dst)
	}
	switch n.kind {
	case kindLiteral:
		return n.value.AppendText(dst, nil)
	case kindRoot, kindCurrent, kindLast:
		return append(dst, n.text...)
	case kindVariable:
		return jsonb.AppendQuoted(append(dst, '$'), n.text)
	case kindSign:
		return n.appendOperand(append(dst, n.text...), n.left)
	case kindNot:
		return n.left.appendParenthesized(append(dst, '!'))
	case kindExists:
		return n.left.appendParenthesized(append(dst, "exists "...))
	case kindIsUnknown:
		return append(n.left.appendParenthesized(dst), " is unknown"...)
	case kindLikeRegex:
		dst = jsonb.AppendQuoted(append(n.appendOperand(dst, n.left), " like_regex "...), n.text)
		if n.flags != "" {
			dst = jsonb.AppendQuoted(append(dst, " flag "...), n.flags)
		}
		return dst
	default:
		return n.appendOperand(append(n.appendOperand(dst, n.left), " "+n.text+" "...), n.right)
	}
}

func (n *node) appendParenthesized(dst []byte) []byte {
	return append(n.appendText(append(dst, '('), false), ')')
}

func (n *node) appendOperand(dst []byte, operand *node) []byte {
	return operand.appendText(dst, operand.precedence() <= n.precedence())
}

func (n *node) appendAccessor(dst []byte) []byte {
	if n.left.kind >= kindSum || n.left.isNumber() {
		dst = n.left.appendParenthesized(dst)
	} else {
		dst = n.left.appendText(dst, false)
	}
	switch n.kind {
	case kindKey:
		return jsonb.AppendQuoted(append(dst, '.'), n.text)
	case kindAnyKey:
		return append(dst, ".*"...)
	case kindAnyElement:
		return append(dst, "[*]"...)
	case kindFilter:
		return n.right.appendParenthesized(append(dst, '?'))
	case kindMethod:
		return append(dst, "."+n.text+"()"...)
	case kindDescendants:
		return n.appendLevels(append(dst, ".**"...))
	}
	separator := byte('[')
	for _, subscript := range n.subscripts {
		dst = subscript[0].appendText(append(dst, separator), false)
		separator = ','
		if subscript[1] != nil {
			dst = subscript[1].appendText(append(dst, " to "...), false)
		}
	}
	return append(dst, ']')
}

func (n *node) isNumber() bool { return n.kind == kindLiteral && n.value.Kind() == jsonb.Number }

func (n *node) appendLevels(dst []byte) []byte {
	formatLevel := func(l int) string {
		if l == lastLevel {
			return "last"
		}
		return strconv.Itoa(l)
	}
	switch {
	case n.fromLevel == 0 && n.toLevel == lastLevel:
		return dst
	case n.fromLevel == n.toLevel:
		return append(dst, "{"+formatLevel(n.toLevel)+"}"...)
	default:
		return append(dst, "{"+formatLevel(n.fromLevel)+" to "+formatLevel(n.toLevel)+"}"...)
	}
}
