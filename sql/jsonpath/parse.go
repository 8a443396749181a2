package jsonpath

import (
	"strings"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/regex"
)

// maxHeight bounds the height of a syntax tree, and therefore the recursion depth.
const maxHeight = 1000

var errTooDeep = pgerr.New(pgerr.StatementTooComplex, "jsonpath is nested more than %d levels deep", maxHeight)

type parser struct {
	scanner
	depth int
	// @ is valid only if filterDepth > 0, and last only if subscriptDepth > 0.
	filterDepth, subscriptDepth int
	locale                      ctype.Locale
	// numberBytes is the total length of the numeric literals in canonical form, which has no exponents.
	numberBytes int
}

const maxNumberBytes = 16 << 20

func (p *parser) parseNumberLiteral() jsonb.Value {
	number := p.scanNumber()
	if p.numberBytes += len(number.String()); p.numberBytes > maxNumberBytes {
		p.setError(pgerr.New(pgerr.ProgramLimitExceeded, "the numbers in a jsonpath exceed %d bytes", maxNumberBytes))
	}
	return jsonb.NewNumber(number)
}

// Parse parses text as a jsonpath. Its like_regex predicates are compiled for locale.
func Parse(text string, locale ctype.Locale) (*Path, error) {
	p := parser{rest: text, locale: locale}
	if p.peekByte() == 0 {
		return nil, pgerr.New(pgerr.InvalidTextRepresentation, `invalid input syntax for type jsonpath: "%s"`, text)
	}
	jsonPath := &Path{strict: !p.acceptKeyword("lax") && p.acceptKeyword("strict")}
	jsonPath.root = p.parseDisjunction()
	if p.peekByte() != 0 {
		p.setSyntaxError()
	}
	return jsonPath, p.err
}

func (p *parser) newNode(k kind, text string, left, right *node) *node {
	n := &node{kind: k, text: text, left: left, right: right, height: left.height + 1}
	if right != nil {
		n.height = max(n.height, right.height+1)
	}
	if n.height > maxHeight {
		p.setError(errTooDeep)
	}
	return n
}

// requirePredicate returns n, and records a syntax error unless n is a predicate.
func (p *parser) requirePredicate(n *node) *node {
	if !n.isPredicate() {
		p.setSyntaxError()
	}
	return n
}

func (p *parser) requireValue(n *node) *node {
	if n.isPredicate() {
		p.setSyntaxError()
	}
	return n
}

// parseBinaryChain parses a left-associative sequence of operands separated by operators, which have equal precedence.
func (p *parser) parseBinaryChain(
	k kind, parseOperand func() *node, checkOperand func(*node) *node, operators ...string,
) *node {
	n := parseOperand()
	for operator := p.acceptAnySymbol(operators...); operator != ""; operator = p.acceptAnySymbol(operators...) {
		n = p.newNode(k, operator, checkOperand(n), checkOperand(parseOperand()))
	}
	return n
}

// parseDisjunction parses a complete expression, which is a predicate or a value.
func (p *parser) parseDisjunction() *node {
	return p.parseBinaryChain(kindOr, p.parseConjunction, p.requirePredicate, "||")
}
func (p *parser) parseConjunction() *node {
	return p.parseBinaryChain(kindAnd, p.parseComparison, p.requirePredicate, "&&")
}
func (p *parser) parseSum() *node {
	return p.parseBinaryChain(kindSum, p.parseProduct, p.requireValue, "+", "-")
}
func (p *parser) parseProduct() *node {
	return p.parseBinaryChain(kindProduct, p.parseUnary, p.requireValue, "*", "/", "%")
}

func (p *parser) parseComparison() *node {
	n := p.parseSum()
	switch operator := p.acceptAnySymbol("==", "!=", "<>", "<=", ">=", "<", ">"); {
	case operator != "":
		return p.newNode(kindComparison, strings.Replace(operator, "<>", "!=", 1), p.requireValue(n),
			p.requireValue(p.parseSum()))
	case p.acceptKeyword("starts"):
		p.expectKeyword("with")
		prefix := p.parsePrimary()
		if prefix.kind != kindVariable && (prefix.kind != kindLiteral || prefix.value.Kind() != jsonb.String) {
			p.setSyntaxError()
		}
		return p.newNode(kindStartsWith, "starts with", p.requireValue(n), prefix)
	case p.acceptKeyword("like_regex"):
		return p.parseLikeRegex(p.requireValue(n))
	default:
		return n
	}
}

func (p *parser) parseLikeRegex(subject *node) *node {
	n := p.newNode(kindLikeRegex, p.scanString(), subject, nil)
	var flagText string
	if p.acceptKeyword("flag") {
		flagText = p.scanString()
	}
	const validFlags = "ismxq"
	for _, flag := range validFlags {
		if strings.ContainsRune(flagText, flag) {
			n.flags += string(flag)
		}
	}
	if strings.Trim(flagText, validFlags) != "" {
		p.setError(pgerr.New(pgerr.SyntaxError, `unrecognized flag in "%s" of like_regex`, flagText))
	}
	var err error
	if n.pattern, err = compilePattern(n.text, n.flags, p.locale); err != nil {
		p.setError(err)
	}
	return n
}

// compilePattern compiles pattern with XQuery flags: a dot matches a newline only with s, and ^ and $ match at line
// boundaries only with m.
func compilePattern(pattern, flags string, locale ctype.Locale) (*regex.Regex, error) {
	hasFlag := func(flag string) bool { return strings.Contains(flags, flag) }
	mode := "p"
	switch {
	case hasFlag("q"):
		mode = "q"
	case hasFlag("x"):
		return nil, pgerr.NewUnsupported(`the flag "x" of like_regex`)
	case hasFlag("s") && hasFlag("m"):
		mode = "w"
	case hasFlag("s"):
		mode = "s"
	case hasFlag("m"):
		mode = "n"
	}
	options, err := regex.ParseOptions(mode)
	if err != nil {
		return nil, err
	}
	options.IgnoreCase = hasFlag("i")
	options.Locale = locale
	return regex.Compile(pattern, options)
}

func (p *parser) parseUnary() *node {
	if p.depth++; p.depth > maxHeight {
		p.setError(errTooDeep)
	}
	defer func() { p.depth-- }()
	switch operator := p.acceptAnySymbol("+", "-", "!"); {
	case operator == "!" && p.peekByte() == '(':
		return p.newNode(kindNot, "", p.requirePredicate(p.parseParenthesized()), nil)
	case operator == "!":
		p.expectKeyword("exists")
		return p.newNode(kindNot, "", p.parseExists(), nil)
	case operator != "":
		return p.applySign(operator, p.requireValue(p.parseUnary()))
	case p.acceptKeyword("exists"):
		return p.parseExists()
	}
	n := p.parsePrimary()
	if p.acceptKeyword("is") {
		p.expectKeyword("unknown")
		return p.newNode(kindIsUnknown, "", p.requirePredicate(n), nil)
	}
	for opening := p.acceptAnySymbol(".", "[", "?"); opening != ""; opening = p.acceptAnySymbol(".", "[", "?") {
		n = p.parseAccessor(opening, n)
	}
	return n
}

func (p *parser) parseExists() *node {
	return p.newNode(kindExists, "", p.requireValue(p.parseParenthesized()), nil)
}

func (p *parser) applySign(sign string, operand *node) *node {
	if !operand.isNumber() {
		return p.newNode(kindSign, sign, operand, nil)
	}
	if sign == "-" {
		operand.value = jsonb.NewNumber(operand.value.DecodeNumber().Neg())
	}
	return operand
}

func (p *parser) parseParenthesized() *node {
	p.expectSymbol("(")
	if p.err != nil {
		return &node{value: jsonb.NullValue}
	}
	defer p.expectSymbol(")")
	return p.parseDisjunction()
}

func (p *parser) parsePrimary() *node {
	literal := jsonb.NullValue
	switch c := p.peekByte(); {
	case c == '(':
		return p.parseParenthesized()
	case c == '"':
		literal = jsonb.NewString(p.scanString())
	case p.isAtNumber():
		literal = p.parseNumberLiteral()
	case p.acceptSymbol("$"):
		if p.peekWord() == "" && !strings.HasPrefix(p.rest, `"`) {
			return &node{kind: kindRoot, text: "$"}
		}
		return &node{kind: kindVariable, text: p.scanName()}
	case p.filterDepth > 0 && p.acceptSymbol("@"):
		return &node{kind: kindCurrent, text: "@"}
	case p.subscriptDepth > 0 && p.acceptKeyword("last"):
		return &node{kind: kindLast, text: "last"}
	case p.acceptKeyword("true"):
		literal = jsonb.True
	case p.acceptKeyword("false"):
		literal = jsonb.False
	case !p.acceptKeyword("null"):
		p.setSyntaxError()
	}
	return &node{value: literal}
}

func (p *parser) parseAccessor(opening string, source *node) *node {
	switch {
	case opening == "?":
		p.filterDepth++
		defer func() { p.filterDepth-- }()
		return p.newNode(kindFilter, "", source, p.requirePredicate(p.parseParenthesized()))
	case opening == "[":
		return p.parseSubscripts(source)
	case p.acceptSymbol("**"):
		return p.parseDescendants(source)
	case p.acceptSymbol("*"):
		return p.newNode(kindAnyKey, "", source, nil)
	}
	name := p.scanName()
	if !p.acceptSymbol("(") {
		return p.newNode(kindKey, name, source, nil)
	}
	switch name = strings.ToLower(name); name {
	case "type", "size", "double", "abs", "floor", "ceiling", "keyvalue":
		p.expectSymbol(")")
	case "datetime":
		p.setError(pgerr.NewUnsupported("the jsonpath method datetime()"))
	default:
		p.setSyntaxError()
	}
	return p.newNode(kindMethod, name, source, nil)
}

func (p *parser) parseSubscripts(source *node) *node {
	defer p.expectSymbol("]")
	if p.acceptSymbol("*") {
		return p.newNode(kindAnyElement, "", source, nil)
	}
	n := p.newNode(kindSubscripts, "", source, nil)
	p.subscriptDepth++
	for more := true; more; more = p.acceptSymbol(",") {
		subscript := [2]*node{p.requireValue(p.parseSum())}
		if p.acceptKeyword("to") {
			subscript[1] = p.requireValue(p.parseSum())
		}
		n.height = max(n.height, p.newNode(kindSubscripts, "", subscript[0], subscript[1]).height)
		n.subscripts = append(n.subscripts, subscript)
	}
	p.subscriptDepth--
	return n
}

func (p *parser) parseDescendants(source *node) *node {
	n := p.newNode(kindDescendants, "", source, nil)
	n.toLevel = lastLevel
	if p.acceptSymbol("{") {
		n.fromLevel = p.parseLevel()
		n.toLevel = n.fromLevel
		if p.acceptKeyword("to") {
			n.toLevel = p.parseLevel()
		}
		p.expectSymbol("}")
	}
	return n
}

func (p *parser) parseLevel() int {
	if p.acceptKeyword("last") {
		return lastLevel
	}
	if isDigit(p.peekByte()) {
		if level, ok := p.scanNumber().RoundToInt64(); ok && level < lastLevel {
			return int(level)
		}
	}
	p.setSyntaxError()
	return 0
}
