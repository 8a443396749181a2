package parser

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The languages in which functions can be written.
const (
	LanguageSQL       = "sql"
	LanguagePLpgSQL   = "plpgsql"
	LanguageSQLScript = "sqlscript"
)

// parseScriptFunction parses a function definition in HANA syntax as a CreateFunctionStmt with the language sqlscript.
func (l *extensionPreprocessor) parseScriptFunction(r span) (*pg.Node, bool) {
	returns := l.findTokenKind(r, pg.Token_RETURNS)
	as := l.findTokenKind(span{returns, r.hi}, pg.Token_AS)
	language := l.findTokenKind(span{returns, as}, pg.Token_LANGUAGE)
	quoted := l.hasKind(as+1, pg.Token_SCONST) && as+2 == r.hi
	isScript := language == as || l.matchesKeywords(language+1, LanguageSQLScript) ||
		l.getTokenText(language+1) == `"`+LanguageSQLScript+`"`
	if as == r.hi || !quoted && !l.hasKind(as+1, pg.Token_BEGIN_P) || !isScript {
		return nil, false
	}
	if _, err := l.tryParseSpan("", r); err == nil {
		return nil, false
	}
	body := l.getSpanText(span{as + 1, r.hi})
	if quoted {
		body = l.parseExprNode(span{as + 1, r.hi}).GetAConst().GetSval().GetSval()
	}
	options := []*pg.Node{newOptionNode("as", pg.MakeListNode([]*pg.Node{pg.MakeStrNode(body)}))}
	if language == as {
		options = append(options, newOptionNode("language", pg.MakeStrNode(LanguageSQLScript)))
	}
	if i := l.findToken(span{returns + 3, as},
		func(i int) bool { return l.matchesKeywords(i, "deterministic") }); i < as {
		l.maskSpan(span{i, i + 1})
		options = append(options, newOptionNode("volatility", pg.MakeStrNode("immutable")))
	}
	l.ext.resultName = l.parseIdentifier(returns + 1)
	l.maskSpan(span{returns + 1, returns + 2})
	node := l.parseSpan("", span{r.lo, as})
	create := node.GetCreateFunctionStmt()
	create.Options = append(create.Options, options...)
	return node, true
}

func newOptionNode(name string, value *pg.Node) *pg.Node {
	return pg.MakeSimpleDefElemNode(name, value, -1)
}

// ResultName returns the variable that holds the result of the SQLScript function that the statement creates.
func (s *Statement) ResultName() string { return s.Ext.resultName }

// ExtractBodyText returns the body of a CREATE FUNCTION statement: the contents of the string literal, or the text from
// RETURN or BEGIN ATOMIC to the end.
func (s *Statement) ExtractBodyText() (Excerpt, error) {
	create := s.Node.GetCreateFunctionStmt()
	if create.SqlBody != nil {
		src, err := newSource(s.Text)
		if err != nil {
			return Excerpt{}, err
		}
		r := src.fullSpan()
		return s.newExcerpt(src, span{src.findTokenKind(r, pg.Token_RETURN, pg.Token_BEGIN_P), r.hi}), nil
	}
	for _, node := range create.Options {
		if option := node.GetDefElem(); option.Defname == "as" {
			body := Excerpt{Text: ExtractStrings(option.Arg.GetList().Items)[0]}
			if body.Offset = strings.LastIndex(s.Text, body.Text); body.Offset >= 0 {
				body.Offset += s.Offset
			}
			return body, nil
		}
	}
	return Excerpt{}, pgerr.New(pgerr.InvalidFunctionDefinition, "no function body specified")
}

// Body is a routine's body in resolved form: Queries for the language sql, and otherwise Steps. It is immutable.
type Body struct {
	Signature
	Queries    []*Statement
	Steps      []Step
	Precedence Precedence
	// Sequential is true if Steps cannot be inlined as an expression, for example because they loop or modify data.
	Sequential bool

	// SlotCount is the number of variables.
	SlotCount int
	// Positional lists the variables that $1, $2 and so on refer to. Inputs are assigned the call arguments.
	Positional, Inputs []*Variable
	// Outputs hold the result of Steps, unless RETURN has a value.
	Outputs []*Variable
	// Found is the variable FOUND. It is nil in the language sql.
	Found *Variable
}

// HasExplicitResult reports whether the results of Steps are the values of RETURN or RETURN NEXT, and not of Outputs.
func (b *Body) HasExplicitResult() bool { return len(b.Outputs) == 0 && !b.ReturnsVoid }

// ParseBody parses text, a routine body from a string literal, and resolves its variables and labels.
func ParseBody(language, text string, signature Signature) (body *Body, err error) {
	body = &Body{Signature: signature}
	switch language {
	case LanguageSQL:
		body.Queries, err = Parse(text)
		body.resolveQueries()
	case LanguagePLpgSQL, LanguageSQLScript:
		err = body.parseSteps(text, language == LanguageSQLScript)
	default:
		err = pgerr.NewUnsupported(`language "%s"`, language)
	}
	return body, err
}

// ParseStandardBody parses a body that is RETURN or BEGIN ATOMIC.
func ParseStandardBody(text string, signature Signature) (*Body, error) {
	bodyStmt, err := parseFragment(text, func(l *extensionPreprocessor, all span) *pg.Node {
		return l.parseSpan("CREATE FUNCTION f() ", all).GetCreateFunctionStmt().SqlBody
	})
	if err != nil {
		return nil, err
	}
	nodes := []*pg.Node{bodyStmt.Node}
	if list := bodyStmt.Node.GetList(); list != nil {
		nodes = list.Items[0].GetList().GetItems()
	}
	body := &Body{Signature: signature}
	for _, node := range nodes {
		query := *bodyStmt
		query.Node = node
		if node.GetReturnStmt() != nil {
			query.Node = newSelectNode(node.GetReturnStmt().Returnval)
		}
		body.Queries = append(body.Queries, &query)
	}
	body.resolveQueries()
	return body, nil
}

func newSelectNode(value *pg.Node) *pg.Node {
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: &pg.SelectStmt{
		TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(value, -1)},
		Op:         pg.SetOperation_SETOP_NONE,
	}}}
}
