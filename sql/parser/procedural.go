package parser

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxBlockDepth bounds the statement nesting of a routine body, which checkDepth does not measure.
const maxBlockDepth = 200

// stepParser is the recursive descent parser for PL/pgSQL and SQLScript. It resolves variable and label references as
// it reads them.
type stepParser struct {
	*extensionPreprocessor
	body        *Body
	next, depth int
	// names is the namespace in scope for the next step.
	names *namespace
	// enclosing lists the blocks and loops around the next step, outermost first.
	enclosing  []labelScope
	labelCount Label
}

type labelScope struct {
	name   string
	label  Label
	isLoop bool
}

func (b *Body) parseSteps(text string, script bool) (err error) {
	src, err := newSource(text)
	if err != nil {
		return err
	}
	defer recoverParseError(&err)
	p := &stepParser{extensionPreprocessor: src.newPreprocessor(), body: b, names: b.declareParams(true)}
	if b.ResultName != "" {
		b.Outputs = append(b.Outputs, p.declareVariable(b.ResultName))
	}
	p.colonVariables = script
	if script {
		b.Found = b.newVariable("")
	} else {
		b.Found = p.declareVariable("found")
		p.parseDirectives()
	}
	b.Steps = []Step{p.parseBlock(p.parseLabel())}
	p.acceptKeywords(";")
	if p.next < len(p.tokens) {
		p.rejectToken(p.next)
	}
	return nil
}

var precedences = map[string]Precedence{"error": Ambiguous, "use_column": PreferColumn, "use_variable": PreferVariable}

func (p *stepParser) parseDirectives() {
	for p.body.Precedence = Ambiguous; p.acceptKeywords("#"); p.next++ {
		p.expectKeywords("variable_conflict")
		var known bool
		if p.body.Precedence, known = precedences[p.peekWord()]; !known {
			p.rejectToken(p.next)
		}
	}
}

// peekWord returns the next token in lower case.
func (p *stepParser) peekWord() string { return strings.ToLower(p.getTokenText(p.next)) }

func (p *stepParser) acceptKeywords(words ...string) bool {
	found := p.matchesKeywords(p.next, words...)
	if found {
		p.next += len(words)
	}
	return found
}

func (p *stepParser) expectKeywords(words ...string) {
	for _, word := range words {
		if !p.acceptKeywords(word) {
			p.rejectToken(p.next)
		}
	}
}

// consumeUntil consumes tokens up to the first semicolon, or the first of words outside brackets and CASE expressions.
func (p *stepParser) consumeUntil(words ...string) span {
	caseDepth := 0
	r := span{p.next, p.findToken(span{p.next, len(p.tokens)}, func(i int) bool {
		switch {
		case p.hasKind(i, ';'),
			caseDepth == 0 && !p.hasKind(i-1, '.') && slices.ContainsFunc(words, func(word string) bool {
				return p.matchesKeywords(i, word)
			}):
			return true
		case p.hasKind(i, pg.Token_CASE):
			caseDepth++
		case p.hasKind(i, pg.Token_END_P):
			caseDepth--
		}
		return false
	})}
	p.next = r.hi
	return r
}

// parseValue parses an expression up to one of words. An expression with a FROM clause is parsed as a scalar subquery
// with an implicit SELECT.
func (p *stepParser) parseValue(words ...string) Expr {
	r := p.consumeUntil(words...)
	if p.findToken(r, func(i int) bool {
		return p.hasKind(i, pg.Token_FROM) && !p.hasKind(i-1, pg.Token_DISTINCT, '.')
	}) == r.hi {
		return p.parseExpr(r)
	}
	query := &pg.SubLink{
		SubLinkType: pg.SubLinkType_EXPR_SUBLINK, Subselect: p.parseSpan("SELECT ", r),
		Location: int32(p.getToken(r.lo).start),
	}
	return p.newExpr(&pg.Node{Node: &pg.Node_SubLink{SubLink: query}}, r)
}

// newExpr wraps node, which was parsed from r, in an Expr with the current scope. extra is appended to the scope's
// variables.
func (p *stepParser) newExpr(node *pg.Node, r span, extra ...*Variable) Expr {
	scope := p.newScope(r)
	scope.Variables = append(scope.Variables, extra...)
	e := &Statement{Node: node, Ext: p.ext, Scope: scope}
	if r.lo < r.hi {
		e.Text = p.getSpanText(r)
	}
	return e
}

func (p *stepParser) parseExpr(r span) Expr { return p.newExpr(p.parseExprNode(r), r) }

func (p *stepParser) parseExprs(r span) (exprs []Expr) {
	for _, item := range p.splitAtCommas(r) {
		exprs = append(exprs, p.parseExpr(item))
	}
	return exprs
}

func (p *stepParser) readName() string {
	p.next++
	return p.parseIdentifier(p.next - 1)
}

// position returns the byte offset of the next token.
func (p *stepParser) position() int { return p.getToken(p.next).start }

// findTargetEnd returns the index of the token after the name at i and its field selections and subscripts.
func (p *stepParser) findTargetEnd(i int) int {
	for i++; ; {
		switch {
		case p.hasKind(i, '.'):
			i += 2
		case p.hasKind(i, '['):
			i = p.skipTokenGroup(i)
		default:
			return i
		}
	}
}

func (p *stepParser) parseTarget() Target {
	r, pos := span{p.next, p.findTargetEnd(p.next)}, p.position()
	v, partStart := p.resolveVariable(r.lo)
	switch {
	case v == nil:
		abortParse(pgerr.New(pgerr.SyntaxError, `"%s" is not a known variable`, p.getTokenText(r.lo)).WithPosition(pos))
	case v.Constant:
		abortParse(pgerr.New(pgerr.ErrorInAssignment, `variable "%s" is declared CONSTANT`, v.Name).WithPosition(pos))
	}
	t := Target{Variable: v}
	p.body.Sequential = p.body.Sequential || v == p.body.Found
	if partStart < r.hi {
		p.markSequential("assignment to part of a variable")
		node := p.parseExprNode(r)
		parts := node.GetAIndirection().GetIndirection()
		if parts != nil {
			node = node.GetAIndirection().Arg
		}
		if fields := node.GetColumnRef().GetFields(); fields != nil {
			nameCount := (partStart - r.lo + 1) / 2
			parts = slices.Concat(fields[nameCount:], parts)
		}
		part := &pg.Node{
			Node: &pg.Node_ResTarget{ResTarget: &pg.ResTarget{Name: v.Name, Indirection: parts, Location: int32(pos)}},
		}
		t.PartValue = p.body.newVariable("")
		t.Part = p.newExpr(part, span{partStart, r.hi}, v, t.PartValue)
	}
	p.next = r.hi
	return t
}

func (p *stepParser) parseTargets() []Target {
	list := []Target{p.parseTarget()}
	for p.acceptKeywords(",") {
		list = append(list, p.parseTarget())
	}
	return list
}

func (p *stepParser) rejectUnsupported(feature string) {
	abortParse(pgerr.NewUnsupported("%s in a function", feature).WithPosition(p.position()))
}

// markSequential sets Body.Sequential for a feature that cannot be inlined as an expression. SQLScript rejects the
// feature.
func (p *stepParser) markSequential(feature string) {
	p.body.Sequential = true
	if p.colonVariables {
		p.rejectUnsupported(feature)
	}
}

func (p *stepParser) parseLabel() (name string) {
	if p.acceptKeywords("<<") {
		name = p.readName()
		p.expectKeywords(">>")
	}
	return name
}

// parseLabelScope calls parseContents to parse a block or loop called name, consumes the optional end label, and
// returns the new Label.
func (p *stepParser) parseLabelScope(name string, isLoop bool, parseContents func()) Label {
	p.labelCount++
	label := p.labelCount
	p.enclosing = append(p.enclosing, labelScope{name, label, isLoop})
	parseContents()
	p.enclosing = p.enclosing[:len(p.enclosing)-1]
	if p.isName(p.next) && p.readName() != name {
		p.rejectToken(p.next - 1)
	}
	return label
}

func (p *stepParser) parseBlock(name string) *Block {
	defer p.openScope(name)()
	block := &Block{}
	block.Label = p.parseLabelScope(name, false, func() {
		for p.acceptKeywords("declare") {
			for !p.hasKind(p.next, pg.Token_BEGIN_P, pg.Token_DECLARE) {
				if step := p.parseDeclaration(); step != nil {
					block.Steps = append(block.Steps, step)
				}
				p.expectKeywords(";")
			}
		}
		p.expectKeywords("begin")
		steps := p.parseStepList()
		if p.matchesKeywords(p.next, "exception") {
			steps = []Step{p.parseHandlers(steps)}
		}
		block.Steps = append(block.Steps, steps...)
		p.expectKeywords("end")
	})
	return block
}

// parseDeclaration parses one variable declaration. It returns nil for ALIAS FOR, which needs no step.
func (p *stepParser) parseDeclaration() Step {
	pos, name := p.position(), p.readName()
	p.checkUniqueName(name, pos)
	switch {
	case p.acceptKeywords("alias", "for"):
		p.declareAlias(name)
		return nil
	case p.hasKind(p.next, pg.Token_CURSOR, pg.Token_SCROLL, pg.Token_NO):
		p.rejectUnsupported("a cursor")
	}
	d := &Declare{}
	constant := p.acceptKeywords("constant")
	if r := p.consumeUntil(":=", "=", "default", "not", "collate"); !p.parseTypeReference(d, r) {
		d.Type = p.parseDeclaredType(r)
	}
	if p.acceptKeywords("collate") {
		d.Collation = new(p.readCollation())
	}
	notNull := p.acceptKeywords("not", "null")
	if notNull {
		p.markSequential("NOT NULL")
	}
	if !p.hasKind(p.next, ';') {
		p.next++
		d.Value = p.parseValue()
	} else if notNull {
		abortParse(pgerr.New(pgerr.NullValueNotAllowed,
			`variable "%s" must have a default value, since it's declared NOT NULL`, name).WithPosition(pos))
	}
	d.Variable = p.declareVariable(name)
	d.Constant, d.NotNull = constant, notNull
	return d
}

func (p *stepParser) readCollation() types.Collation {
	names, next := p.parseQualifiedName(p.next)
	name := names[len(names)-1]
	collation, ok := types.ParseCollation(name)
	if !ok {
		abortParse(pgerr.New(pgerr.UndefinedObject, `collation "%s" for encoding "UTF8" does not exist`, name).
			WithPosition(p.position()))
	}
	p.next = next
	return collation
}

func (p *stepParser) declareAlias(name string) {
	if p.colonVariables {
		p.rejectUnsupported("ALIAS")
	}
	v, next := p.resolveVariable(p.next)
	if v == nil {
		abortParse(pgerr.New(pgerr.UndefinedObject, `variable "%s" does not exist`, p.getTokenText(p.next)).
			WithPosition(p.position()))
	}
	p.next = next
	p.names = &namespace{p.names, name, v}
}

// parseTypeReference sets d.TypeOf if r is variable%TYPE, and reports whether it is.
func (p *stepParser) parseTypeReference(d *Declare, r span) bool {
	if !p.matchesKeywords(r.hi-2, "%", "type") {
		return false
	}
	v, next := p.resolveVariable(r.lo)
	if next != r.hi-2 {
		return false
	}
	if v == nil {
		abortParse(pgerr.New(pgerr.SyntaxError, `"%s" is not a known variable`, p.getTokenText(r.lo)).
			WithPosition(p.getToken(r.lo).start))
	}
	d.TypeOf = v
	return true
}

func (p *stepParser) parseDeclaredType(r span) *pg.TypeName {
	isRowType := p.matchesKeywords(r.hi-2, "%", "rowtype")
	if isRowType || p.matchesKeywords(r.lo, "record") {
		p.markSequential("a record variable")
	}
	if isRowType || p.matchesKeywords(r.hi-2, "%", "type") {
		names, next := p.parseQualifiedName(r.lo)
		p.expectToken(next, '%')
		typeName := &pg.TypeName{PctType: !isRowType, Location: int32(p.getToken(r.lo).start)}
		for _, name := range names {
			typeName.Names = append(typeName.Names, pg.MakeStrNode(name))
		}
		return typeName
	}
	if p.findTokenKind(r, '%', pg.Token_FOR) < r.hi {
		abortParse(pgerr.NewUnsupported(`the declaration "%s"`, p.getSpanText(r)).WithPosition(p.getToken(r.lo).start))
	}
	return p.parseTypeName(r)
}

// parseStepList parses statements up to a terminating keyword such as END or ELSE.
func (p *stepParser) parseStepList() []Step {
	defer p.enterNestingLevel()()
	defer func(outer *namespace) { p.names = outer }(p.names)
	var steps []Step
	for p.next < len(p.tokens) && !p.isStepListEnd() {
		if step := p.parseStep(); step != nil {
			steps = append(steps, step)
		}
		p.expectKeywords(";")
	}
	return steps
}

func (p *stepParser) enterNestingLevel() (leaveLevel func()) {
	if p.depth++; p.depth > maxBlockDepth {
		abortParse(newTooDeepError().WithPosition(p.position()))
	}
	return func() { p.depth-- }
}

func (p *stepParser) isAssignment() bool {
	return p.hasKind(p.findTargetEnd(p.next), pg.Token_COLON_EQUALS, '=')
}

func (p *stepParser) isStepListEnd() bool {
	return slices.Contains([]string{"end", "else", "elsif", "elseif", "when", "exception"}, p.peekWord()) &&
		!p.isAssignment()
}

func (p *stepParser) parseStep() Step {
	if p.isAssignment() {
		target := p.parseTarget()
		p.next++
		return &Assign{target, p.parseValue()}
	}
	if p.colonVariables && p.acceptKeywords("declare") {
		return p.parseDeclaration()
	}
	label := p.parseLabel()
	switch word := p.peekWord(); {
	case word == "declare", word == "begin":
		return p.parseBlock(label)
	case word == "loop", word == "while", word == "for", word == "foreach":
		return p.parseLoop(label)
	case label != "":
		p.rejectToken(p.next)
	}
	return p.parseUnlabeledStep()
}

func (p *stepParser) parseUnlabeledStep() Step {
	switch word := p.peekWord(); {
	case p.acceptKeywords("if"):
		return p.parseIf()
	case p.acceptKeywords("case"):
		return p.parseCase()
	case p.acceptKeywords("return"):
		return p.parseReturn()
	case p.acceptKeywords("raise"):
		return p.parseRaise()
	case p.acceptKeywords("assert"):
		return p.parseAssert()
	case p.acceptKeywords("exit"), p.acceptKeywords("continue"):
		return p.parseExit(word == "continue")
	case p.acceptKeywords("get"):
		return p.parseGetDiagnostics()
	case p.acceptKeywords("null"):
		return nil
	case word == "open", word == "fetch", word == "move", word == "close":
		p.rejectUnsupported("a cursor")
	}
	return p.parseSQLStep()
}

func (p *stepParser) parseIf() *If {
	defer p.enterNestingLevel()()
	step := &If{Cond: p.parseValue("then")}
	p.expectKeywords("then")
	step.Then = p.parseStepList()
	if p.acceptKeywords("elsif") || p.acceptKeywords("elseif") {
		step.Else = []Step{p.parseIf()}
		return step
	}
	if p.acceptKeywords("else") {
		step.Else = p.parseStepList()
	}
	p.expectKeywords("end", "if")
	return step
}

// caseOperandName names the variable that holds the operand of a simple CASE statement. Its zero byte prevents
// collisions with identifiers.
const caseOperandName = "\x00case"

func (p *stepParser) parseCase() Step {
	r := p.consumeUntil("when")
	p.expectKeywords("when")
	if r.isEmpty() {
		return p.parseWhenClause(nil)
	}
	defer p.openScope("")()
	operand := &Declare{Value: p.parseExpr(r)}
	operand.Variable = p.declareVariable(caseOperandName)
	return &Block{Steps: []Step{operand, p.parseWhenClause(operand.Variable)}}
}

func (p *stepParser) parseWhenClause(operand *Variable) *If {
	defer p.enterNestingLevel()()
	step := &If{}
	tests := p.consumeUntil("then")
	if operand == nil {
		step.Cond = p.parseExpr(tests)
	} else {
		var values []*pg.Node
		for _, item := range p.splitAtCommas(tests) {
			values = append(values, p.parseExprNode(item))
		}
		operandRef := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(caseOperandName)}, -1)
		in := pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_IN, []*pg.Node{pg.MakeStrNode("=")},
			operandRef, pg.MakeListNode(values), int32(p.getToken(tests.lo).start))
		step.Cond = p.newExpr(in, tests, operand)
	}
	p.expectKeywords("then")
	step.Then = p.parseStepList()
	if p.acceptKeywords("when") {
		step.Else = []Step{p.parseWhenClause(operand)}
		return step
	}
	step.Else = []Step{&Raise{Level: "exception", Code: pgerr.CaseNotFound, Format: "case not found"}}
	if p.acceptKeywords("else") {
		step.Else = p.parseStepList()
	}
	p.expectKeywords("end", "case")
	return step
}

func (p *stepParser) parseReturn() Step {
	pos := p.getToken(p.next - 1).start
	rejectIf := func(invalid bool, code pgerr.Code, message string) {
		if invalid {
			abortParse(pgerr.New(code, "%s", message).WithPosition(pos))
		}
	}
	parseOptionalValue := func() Expr {
		if p.hasKind(p.next, ';') {
			return nil
		}
		return p.parseValue()
	}
	explicit, returnsSet := p.body.HasExplicitResult(), p.body.ReturnsSet
	switch {
	case p.acceptKeywords("next"):
		p.markSequential("RETURN NEXT")
		rejectIf(!returnsSet, pgerr.DatatypeMismatch, "cannot use RETURN NEXT in a non-SETOF function")
		value := parseOptionalValue()
		rejectIf(value == nil && explicit, pgerr.SyntaxError, "RETURN NEXT needs a value")
		rejectIf(value != nil && len(p.body.Outputs) > 0, pgerr.DatatypeMismatch,
			"RETURN NEXT cannot have a value in a function with OUT parameters")
		return &Yield{Value: value}
	case p.acceptKeywords("query"):
		rejectIf(!returnsSet, pgerr.DatatypeMismatch, "cannot use RETURN QUERY in a non-SETOF function")
		return &Yield{Query: p.parseRowSource()}
	}
	value := parseOptionalValue()
	needsValue := explicit && !returnsSet
	rejectIf(value == nil && needsValue, pgerr.SyntaxError, "RETURN needs a value")
	rejectIf(value != nil && !needsValue && p.body.ResultName == "", pgerr.DatatypeMismatch,
		"RETURN cannot have a value in a function that returns void or a set, or has OUT parameters")
	return &Return{value}
}
