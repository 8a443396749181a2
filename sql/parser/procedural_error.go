package parser

import (
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

var sqlStatePattern = regexp.MustCompile(`^[0-9A-Z]{5}$`)

// ParseErrorCode parses text as a SQLSTATE or a condition name.
func ParseErrorCode(text string) (pgerr.Code, error) {
	if code, ok := pgerr.LookupCondition(text); ok {
		return code, nil
	}
	if !sqlStatePattern.MatchString(text) {
		return "", pgerr.New(pgerr.UndefinedObject, `unrecognized exception condition "%s"`, text)
	}
	return pgerr.Code(text), nil
}

// parseErrorCondition parses a condition name, or SQLSTATE and a code. text is the name or code as written.
func (p *stepParser) parseErrorCondition() (code pgerr.Code, text string) {
	if p.acceptKeywords("sqlstate") {
		if text = strings.Trim(p.getTokenText(p.next), "'"); !p.hasKind(p.next, pg.Token_SCONST) ||
			!sqlStatePattern.MatchString(text) {
			p.rejectToken(p.next)
		}
		p.next++
		return pgerr.Code(text), text
	}
	pos, name := p.position(), p.readName()
	code, err := ParseErrorCode(name)
	if err != nil {
		abortParse(pgerr.ConvertError(err).WithPosition(pos))
	}
	return code, name
}

// parseHandlers reads the EXCEPTION clause that follows steps.
func (p *stepParser) parseHandlers(steps []Step) *Try {
	p.markSequential("EXCEPTION")
	try := &Try{Steps: steps, SQLState: p.declareVariable("sqlstate"), SQLErrm: p.declareVariable("sqlerrm")}
	try.SQLState.Constant, try.SQLErrm.Constant = true, true
	p.expectKeywords("exception", "when")
	for more := true; more; more = p.acceptKeywords("when") {
		var h Handler
		for another := true; another; another = p.acceptKeywords("or") {
			if p.acceptKeywords("others") {
				h.Others = true
			} else {
				code, _ := p.parseErrorCondition()
				h.Codes = append(h.Codes, code)
			}
		}
		p.expectKeywords("then")
		h.Steps = p.parseStepList()
		try.Handlers = append(try.Handlers, h)
	}
	return try
}

var (
	raiseLevels  = []string{"exception", "warning", "notice", "info", "log", "debug"}
	raiseOptions = []string{"errcode", "message", "detail", "hint", "column", "constraint", "table", "schema"}
)

func (p *stepParser) parseRaise() Step {
	if p.hasKind(p.next, ';') {
		p.markSequential("RAISE without a message")
		return &Reraise{}
	}
	step := &Raise{Level: "exception"}
	if slices.Contains(raiseLevels, p.peekWord()) {
		step.Level = p.peekWord()
		p.next++
	}
	hasMessage := p.hasKind(p.next, pg.Token_SCONST)
	if hasMessage {
		p.parseRaiseMessage(step)
	} else if !p.hasKind(p.next, pg.Token_USING) {
		step.Code, step.Format = p.parseErrorCondition()
	}
	seen := map[string]bool{}
	for more := p.acceptKeywords("using"); more; more = p.acceptKeywords(",") {
		name := p.peekWord()
		if !slices.Contains(raiseOptions, name) || !p.hasKind(p.next+1, '=', pg.Token_COLON_EQUALS) {
			p.rejectToken(p.next)
		}
		if seen[name] || name == "message" && hasMessage || name == "errcode" && step.Code != "" {
			abortParse(pgerr.New(pgerr.SyntaxError, "RAISE option already specified: %s", strings.ToUpper(name)).
				WithPosition(p.getToken(p.next).start))
		}
		p.next += 2
		seen[name] = true
		value := p.parseExpr(p.consumeUntil(","))
		if code, err := ParseErrorCode(value.Node.GetAConst().GetSval().GetSval()); err == nil &&
			name == "errcode" && hasMessage {
			step.Code = code
		} else {
			step.Options = append(step.Options, RaiseOption{name, value})
		}
	}
	step.HasMessage = hasMessage || seen["message"]
	if len(step.Options) > 0 {
		p.markSequential("this option of RAISE")
	}
	return step
}

func (p *stepParser) parseRaiseMessage(step *Raise) {
	start, args := p.position(), p.parseExprs(p.consumeUntil("using"))
	step.Format, step.Args = args[0].Node.GetAConst().GetSval().GetSval(), args[1:]
	if args[0].Node.GetAConst() == nil {
		abortParse(pgerr.New(pgerr.SyntaxError, "the message of RAISE must be one string literal").WithPosition(start))
	}
	if len(step.SplitFormat()) != len(args) {
		abortParse(pgerr.New(pgerr.SyntaxError, "RAISE needs one argument for each %% in its message").
			WithPosition(start))
	}
}

// SplitFormat splits Format at its % placeholders and unescapes each %%.
func (r *Raise) SplitFormat() []string {
	const percent = "\x00" // temporary replacement for %% while Format is split
	pieces := strings.Split(strings.ReplaceAll(r.Format, "%%", percent), "%")
	for i, piece := range pieces {
		pieces[i] = strings.ReplaceAll(piece, percent, "%")
	}
	return pieces
}

func (p *stepParser) parseAssert() *If {
	failure := &Raise{Level: "exception", Code: pgerr.AssertFailure, Format: "assertion failed"}
	step := &If{Cond: p.parseValue(","), Else: []Step{failure}}
	if p.acceptKeywords(",") {
		failure.Format, failure.Args = "%", []Expr{p.parseValue()}
	}
	return step
}

var stackedItems = []string{
	"returned_sqlstate", "message_text", "pg_exception_detail", "pg_exception_hint", "pg_exception_context",
	"column_name", "constraint_name", "table_name", "schema_name",
}

func (p *stepParser) parseGetDiagnostics() *Block {
	p.markSequential("GET DIAGNOSTICS")
	items := []string{"row_count"}
	if p.acceptKeywords("stacked") {
		items = stackedItems
	} else {
		p.acceptKeywords("current")
	}
	p.expectKeywords("diagnostics")
	block := &Block{}
	for more := true; more; more = p.acceptKeywords(",") {
		target := p.parseTarget()
		if !p.acceptKeywords(":=") {
			p.expectKeywords("=")
		}
		if !slices.Contains(items, p.peekWord()) {
			p.rejectUnsupported("the diagnostics item " + strings.ToUpper(p.peekWord()))
		}
		block.Steps = append(block.Steps, &GetDiagnostics{target, p.peekWord()})
		p.next++
	}
	return block
}
