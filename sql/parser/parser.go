// Package parser converts SQL text to parse trees. It is the only caller of pg_query's C code, and rejects input that
// would crash that code.
//
// A preprocessor extracts Coppice's syntax extensions before PostgreSQL's grammar parses a statement. Their tokens are
// replaced with spaces, so every location remains a valid byte offset, and their content is stored in [Extensions].
// Valid PostgreSQL statements are not preprocessed, except for REFERENTIAL JOIN. Trees are immutable after parsing, so
// they can be cached and shared.
//
// Start with [Parse], then preprocess.go.
package parser

import (
	"errors"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
	pgparser "github.com/pganalyze/pg_query_go/v5/parser"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Statement is one parsed statement or standalone expression.
type Statement struct {
	Node *pg.Node
	// Source is the whole text that was parsed. Locations are byte offsets into it.
	Source string
	// Text is the substring of Source that contains this statement. It starts at Offset.
	Text   string
	Offset int
	// Ext is never nil.
	Ext *Extensions
	// Scope is set for a statement or an expression of a routine that is being run.
	Scope *Scope
}

// Associations returns the WITH ASSOCIATIONS clause of a CREATE TABLE or CREATE VIEW.
func (s *Statement) Associations() []*Association { return s.Ext.Associations }

// Parse parses any number of statements.
func Parse(text string) ([]*Statement, error) {
	if err := checkEncoding(text); err != nil {
		return nil, err
	}
	ambiguous, short := containsAmbiguousKeyword(text), len(text) <= maxUncheckedLength
	if short && !ambiguous {
		if list, err := parseStandardSQL(text); err == nil {
			return list, nil
		}
	}
	src, err := newSource(text)
	if err != nil {
		return nil, err
	}
	if !short && !ambiguous {
		if list, err := parseStandardSQL(text); err == nil {
			return list, nil
		}
	}
	return src.parseStatements()
}

// ParseSingleStatement parses text, which must contain exactly one statement.
func ParseSingleStatement(text string) (*Statement, error) {
	list, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if len(list) != 1 {
		return nil, pgerr.New(pgerr.SyntaxError, "expected one statement, found %d", len(list))
	}
	return list[0], nil
}

// ParseExpr parses text as a standalone expression.
func ParseExpr(text string) (*Statement, error) {
	return parseFragment(text, (*extensionPreprocessor).parseExprNode)
}

// ParseTypeName parses text as a type name, in the input syntax of regtype.
func ParseTypeName(text string) (*pg.TypeName, error) {
	var name *pg.TypeName
	_, err := parseFragment(text, func(p *extensionPreprocessor, all span) *pg.Node {
		name = p.parseTypeName(all)
		return nil
	})
	return name, err
}

func parseFragment(text string, parse func(*extensionPreprocessor, span) *pg.Node) (_ *Statement, err error) {
	if err := checkEncoding(text); err != nil {
		return nil, err
	}
	src, err := newSource(text)
	if err != nil {
		return nil, err
	}
	defer recoverParseError(&err)
	p := src.newPreprocessor()
	return &Statement{Node: parse(p, src.fullSpan()), Source: text, Text: text, Ext: p.ext}, nil
}

func parseStandardSQL(text string) ([]*Statement, error) {
	raw, err := callParser(text, 0)
	if err != nil {
		return nil, err
	}
	list := make([]*Statement, len(raw))
	for i, r := range raw {
		start, end := int(r.StmtLocation), len(text)
		if r.StmtLen > 0 {
			end = start + int(r.StmtLen)
		}
		stmtText := strings.TrimLeft(text[start:end], whitespace)
		list[i] = &Statement{
			Node: r.Stmt, Source: text, Text: strings.TrimRight(stmtText, whitespace), Offset: end - len(stmtText),
			Ext: &noExtensions,
		}
	}
	return list, nil
}

const whitespace = " \t\r\n\f"

// callParser parses text with PostgreSQL's grammar and adds shift to every location. text must be within the depth
// limit.
func callParser(text string, shift int) ([]*pg.RawStmt, error) {
	tree, err := parseTree(text)
	if err != nil {
		return nil, translateError(err, text, shift)
	}
	if err := checkParameters(tree, text, shift); err != nil {
		return nil, err
	}
	if shift != 0 {
		shiftLocations(tree, shift)
	}
	return tree.Stmts, nil
}

// translateError converts a pg_query error to one with a SQLSTATE and a byte position.
func translateError(err error, text string, shift int) *pgerr.Error {
	cause, ok := errors.AsType[*pgparser.Error](err)
	if !ok || strings.HasPrefix(cause.Message, "memory exhausted") {
		return newTooDeepError()
	}
	e := pgerr.New(classifyGrammarError(cause), "%s", cause.Message)
	if cause.Cursorpos <= 0 {
		return e
	}
	offset := 0
	for range cause.Cursorpos - 1 {
		_, size := utf8.DecodeRuneInString(text[offset:])
		offset += size
	}
	return e.WithPosition(max(offset+shift, 0))
}

// grammarCodes maps message substrings to SQLSTATEs, because pg_query does not return the error code.
var grammarCodes = []struct {
	substring string
	code      pgerr.Code
}{
	{"syntax error", pgerr.SyntaxError},
	{"frame start", pgerr.WindowingError},
	{"frame end", pgerr.WindowingError},
	{"not yet implemented", pgerr.FeatureNotSupported},
	{"not implemented", pgerr.FeatureNotSupported},
	{"constraints cannot be marked", pgerr.FeatureNotSupported},
	{"precision for type float", pgerr.InvalidParameterValue},
	{"invalid byte sequence", pgerr.CharacterNotInRepertoire},
}

func classifyGrammarError(cause *pgparser.Error) pgerr.Code {
	if cause.Message == "invalid Unicode escape" && cause.Filename == "scan.l" { // in an E string, not a U& one
		return pgerr.InvalidEscapeSequence
	}
	for _, entry := range grammarCodes {
		if strings.Contains(cause.Message, entry.substring) {
			return entry.code
		}
	}
	return pgerr.SyntaxError
}

func checkEncoding(text string) error {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return nil
	}
	for i, r := range text {
		if _, size := utf8.DecodeRuneInString(text[i:]); r == 0 || r == utf8.RuneError && size == 1 {
			return pgerr.New(pgerr.CharacterNotInRepertoire,
				`invalid byte sequence for encoding "UTF8": 0x%02x`, text[i])
		}
	}
	return nil
}

// containsAmbiguousKeyword reports whether text contains REFERENTIAL, which pg_query could accept as a table alias.
func containsAmbiguousKeyword(text string) bool {
	const word = "referential"
	for i := range len(text) - len(word) + 1 {
		if text[i]|0x20 == word[0] && strings.EqualFold(text[i:i+len(word)], word) {
			return true
		}
	}
	return false
}

// parseFailure is the panic value that propagates the first error out of the hand-written parsers.
type parseFailure struct{ err error }

func abortParse(err error) { panic(parseFailure{err}) }

func recoverParseError(err *error) {
	switch r := recover().(type) {
	case nil:
	case parseFailure:
		*err = r.err
	default:
		panic(r)
	}
}
