package parser

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// parseEmbeddedSQL parses the SQL statement in r. into is the span of its INTO clause, which is empty if it has none.
func (p *stepParser) parseEmbeddedSQL(r, into span) *Statement {
	if r.isEmpty() {
		p.rejectToken(r.hi)
	}
	preprocessor := p.extensionPreprocessor
	if p.hasKind(r.lo, pg.Token_CREATE) { // needs separate Extensions for its WITH ASSOCIATIONS clause
		preprocessor = p.newPreprocessor()
	}
	scope := p.newScope(span{r.lo, into.lo}, span{into.hi, r.hi})
	return &Statement{
		Node: preprocessor.parseStatement(r), Source: p.text, Text: p.getSpanText(r), Offset: p.getToken(r.lo).start,
		Ext: preprocessor.ext, Scope: scope,
	}
}

// parseRowSource parses a query, or EXECUTE with its arguments, up to one of words.
func (p *stepParser) parseRowSource(words ...string) *Source {
	if !p.acceptKeywords("execute") {
		r := p.consumeUntil(words...)
		return &Source{Statement: p.parseEmbeddedSQL(r, span{r.hi, r.hi})}
	}
	p.markSequential("EXECUTE")
	source := &Source{Text: p.parseValue(append(words, "using")...)}
	if p.acceptKeywords("using") {
		source.Using = p.parseExprs(p.consumeUntil(words...))
	}
	return source
}

func (p *stepParser) parseSQLStep() *Run {
	switch word := strings.ToUpper(p.peekWord()); {
	case p.acceptKeywords("execute"):
		p.markSequential(word)
		return p.parseExecute()
	case p.acceptKeywords("perform"):
		p.markSequential(word)
		r := p.consumeUntil()
		query := &Statement{Node: p.parseSpan("SELECT ", r), Source: p.text, Ext: p.ext, Scope: p.newScope(r)}
		query.Text = p.getSpanText(span{r.lo - 1, r.hi}) // with the keyword
		return &Run{Statement: query, Discard: true}
	}
	step := &Run{}
	r := p.consumeUntil()
	into := p.findToken(r, func(i int) bool {
		return p.hasKind(i, pg.Token_INTO) && !p.hasKind(i-1, pg.Token_INSERT, pg.Token_MERGE, '.', pg.Token_AS)
	})
	if into < r.hi {
		p.next = into + 1
		step.Strict, step.Into = p.acceptKeywords("strict"), p.parseTargets()
		p.maskSpan(span{into, p.next})
	}
	step.Statement = p.parseEmbeddedSQL(r, span{into, p.next})
	switch {
	case step.Strict: // the second row is an error
		step.Statement.limitRows(2)
	case step.Into != nil:
		step.Statement.limitRows(1)
	}
	if !step.isPlainSelect() {
		p.next = r.lo
		p.markSequential("this " + strings.ToUpper(p.peekWord()))
	}
	p.next = r.hi
	return step
}

// isPlainSelect reports whether the step only copies each column of a query's first row to a variable.
func (r *Run) isPlainSelect() bool {
	query, plain := r.Statement.Node.GetSelectStmt(), true
	if query == nil || r.Strict || len(r.Into) == 0 || !IsReadOnly(query) {
		return false
	}
	for query.Larg != nil {
		query = query.Larg
	}
	for _, target := range query.TargetList {
		value := target.GetResTarget().Val
		parts := slices.Concat(value.GetColumnRef().GetFields(), value.GetAIndirection().GetIndirection())
		plain = plain && (len(parts) == 0 || parts[len(parts)-1].GetAStar() == nil)
	}
	return plain && len(query.TargetList) == len(r.Into)
}

// IsReadOnly reports whether query has no locking clause and no data-modifying CTE. Function calls are not inspected.
func IsReadOnly(query *pg.SelectStmt) bool {
	return query != nil && len(query.LockingClause) == 0 &&
		!slices.ContainsFunc(query.WithClause.GetCtes(), func(cte *pg.Node) bool {
			return !IsReadOnly(cte.GetCommonTableExpr().Ctequery.GetSelectStmt())
		})
}

func (p *stepParser) parseExecute() *Run {
	step := &Run{Text: p.parseValue("into", "using"), Discard: true}
	for {
		switch {
		case step.Into == nil && p.acceptKeywords("into"):
			step.Strict, step.Into = p.acceptKeywords("strict"), p.parseTargets()
		case step.Using == nil && p.acceptKeywords("using"):
			step.Using = p.parseExprs(p.consumeUntil("into"))
		default:
			return step
		}
	}
}

func (p *stepParser) parseLoop(name string) *Loop {
	p.markSequential("a loop")
	defer p.openScope(name)()
	loop := &Loop{}
	switch {
	case p.acceptKeywords("while"):
		loop.While = p.parseValue("loop")
	case p.acceptKeywords("foreach"):
		loop.Into = p.parseTargets()
		if p.matchesKeywords(p.next, "slice") {
			p.rejectUnsupported("SLICE")
		}
		p.expectKeywords("in", "array")
		loop.Array = p.parseValue("loop")
	case p.acceptKeywords("for"):
		p.parseForHeader(loop)
	}
	loop.Label = p.parseLabelScope(name, true, func() {
		p.expectKeywords("loop")
		loop.Steps = p.parseStepList()
		p.expectKeywords("end", "loop")
	})
	return loop
}

// parseForHeader parses the tokens between FOR and LOOP. An integer FOR loop implicitly declares its counter variable.
func (p *stepParser) parseForHeader(loop *Loop) {
	header := p.consumeUntil("loop")
	p.next = header.lo
	if p.findTokenKind(header, pg.Token_DOT_DOT) == header.hi {
		loop.Into = p.parseTargets()
		p.expectKeywords("in")
		loop.Rows = p.parseRowSource("loop")
		return
	}
	counter := p.readName()
	p.expectKeywords("in")
	loop.Range = p.parseIntegerRange()
	loop.Into = []Target{{Variable: p.declareVariable(counter)}}
}

func (p *stepParser) parseIntegerRange() *Range {
	r := &Range{Reverse: p.acceptKeywords("reverse"), From: p.parseValue("..")}
	p.expectKeywords("..")
	r.To = p.parseValue("by", "loop")
	if p.acceptKeywords("by") {
		r.By = p.parseValue("loop")
	}
	return r
}

func (p *stepParser) parseExit(isContinue bool) Step {
	p.markSequential("EXIT")
	step := &Exit{Continue: isContinue}
	pos, name := p.getToken(p.next-1).start, ""
	if p.isName(p.next) {
		name = p.readName()
	}
	for _, e := range slices.Backward(p.enclosing) {
		if name == "" && e.isLoop || name != "" && e.name == name {
			if e.isLoop || !isContinue {
				step.Label = e.label
			}
			break
		}
	}
	if step.Label == 0 {
		abortParse(pgerr.New(pgerr.SyntaxError, "EXIT or CONTINUE names no loop that encloses it").WithPosition(pos))
	}
	if p.acceptKeywords("when") {
		return &If{Cond: p.parseValue(), Then: []Step{step}}
	}
	return step
}
