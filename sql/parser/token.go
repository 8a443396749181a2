package parser

import (
	"slices"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// token is a lexical token other than a comment. The kind of a single-character token is that character.
type token struct {
	kind       pg.Token
	keyword    pg.KeywordKind
	start, end int
}

// span is the half-open range [lo, hi) of token indexes.
type span struct{ lo, hi int }

func (s span) isEmpty() bool { return s.lo >= s.hi }

// source is tokenized text that has passed checkDepth.
type source struct {
	text   string
	tokens []token
	// maskedText is a copy of text with the extracted extensions replaced by spaces. It is nil until maskSpan is
	// called.
	maskedText []byte
}

func newSource(text string) (*source, error) {
	scanned, err := pg.Scan(text)
	if err != nil {
		return nil, translateError(err, text, 0)
	}
	s := &source{text: text, tokens: make([]token, 0, len(scanned.Tokens))}
	for i, t := range scanned.Tokens {
		end := int(t.End)
		switch t.Token {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
			continue
		case pg.Token_UIDENT, pg.Token_USCONST: // the scanner reports a wrong end for these
			if end = len(text); i+1 < len(scanned.Tokens) {
				end = int(scanned.Tokens[i+1].Start)
			}
		}
		s.tokens = append(s.tokens, token{t.Token, t.KeywordKind, int(t.Start), end})
	}
	return s, checkDepth(s.tokens)
}

func (s *source) fullSpan() span { return span{0, len(s.tokens)} }

// getToken returns token i, or an empty token at the end of the text if i is out of range.
func (s *source) getToken(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{start: len(s.text), end: len(s.text)}
	}
	return s.tokens[i]
}

func (s *source) hasKind(i int, kinds ...pg.Token) bool {
	return slices.Contains(kinds, s.getToken(i).kind)
}

func (s *source) getTokenText(i int) string { return s.text[s.getToken(i).start:s.getToken(i).end] }

// getSpanText returns the original text of the tokens in r.
func (s *source) getSpanText(r span) string {
	return s.text[s.getToken(r.lo).start:s.getToken(r.hi-1).end]
}

// matchesKeywords reports whether the tokens starting at i equal words, unquoted and case-insensitively.
func (s *source) matchesKeywords(i int, words ...string) bool {
	for j, word := range words {
		if !strings.EqualFold(s.getTokenText(i+j), word) {
			return false
		}
	}
	return true
}

// isName reports whether token i can name a column or a table.
func (s *source) isName(i int) bool {
	t := s.getToken(i)
	return t.kind == pg.Token_IDENT || t.keyword == pg.KeywordKind_UNRESERVED_KEYWORD ||
		t.keyword == pg.KeywordKind_COL_NAME_KEYWORD
}

const maxNameLength = 63

// parseIdentifier reads token i as an identifier.
func (s *source) parseIdentifier(i int) string {
	if !s.isName(i) && (s.getToken(i).keyword == pg.KeywordKind_NO_KEYWORD || !s.hasKind(i-1, '.')) {
		s.rejectToken(i)
	}
	name := s.getTokenText(i)
	if name[0] == '"' {
		name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	} else {
		name = ident.FoldCase(name)
	}
	for len(name) > maxNameLength {
		_, size := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-size]
	}
	return name
}

// parseQualifiedName reads names joined by dots, and returns the index of the token after them.
func (s *source) parseQualifiedName(i int) (names []string, next int) {
	for ; ; i += 2 {
		if names = append(names, s.parseIdentifier(i)); !s.hasKind(i+1, '.') {
			return names, i + 1
		}
	}
}

// skipTokenGroup returns the index after token i or, if it is an opening bracket, after the matching closing bracket.
func (s *source) skipTokenGroup(i int) int {
	for depth := 0; i < len(s.tokens); i++ {
		switch s.tokens[i].kind {
		case '(', '[':
			depth++
		case ')', ']':
			depth--
		}
		if depth <= 0 {
			return i + 1
		}
	}
	return i + 1
}

// findBracketContents returns the tokens between the opening bracket at i and its closing bracket.
func (s *source) findBracketContents(i int) span {
	closeIndex := s.skipTokenGroup(i) - 1
	if s.hasKind(i, '[') {
		s.expectToken(closeIndex, ']')
	} else {
		s.expectToken(closeIndex, ')')
	}
	return span{i + 1, closeIndex}
}

// findToken returns the index of the first token of r outside brackets that satisfies predicate, or r.hi.
func (s *source) findToken(r span, predicate func(i int) bool) int {
	for i := r.lo; i < r.hi; i = s.skipTokenGroup(i) {
		if predicate(i) {
			return i
		}
	}
	return r.hi
}

// findTokenKind returns the first token of r outside brackets that is of one of the kinds, or r.hi.
func (s *source) findTokenKind(r span, kinds ...pg.Token) int {
	return s.findToken(r, func(i int) bool { return s.hasKind(i, kinds...) })
}

// splitAtCommas splits r at the commas outside brackets.
func (s *source) splitAtCommas(r span) []span {
	var items []span
	for r.lo <= r.hi {
		end := s.findTokenKind(r, ',')
		items = append(items, span{r.lo, end})
		r.lo = end + 1
	}
	return items
}

func (s *source) expectToken(i int, kind pg.Token) {
	if !s.hasKind(i, kind) {
		s.rejectToken(i)
	}
}

func (s *source) rejectToken(i int) { abortParse(s.newSyntaxError(i)) }

func (s *source) newSyntaxError(i int) *pgerr.Error {
	if i >= len(s.tokens) {
		return pgerr.New(pgerr.SyntaxError, "syntax error at end of input").WithPosition(len(s.text))
	}
	return pgerr.New(pgerr.SyntaxError, `syntax error at or near "%s"`, s.getTokenText(i)).
		WithPosition(s.getToken(i).start)
}

// maskSpan replaces the tokens of r with spaces in maskedText, the input of PostgreSQL's grammar.
func (s *source) maskSpan(r span) {
	if s.maskedText == nil {
		s.maskedText = []byte(s.text)
	}
	for i := s.getToken(r.lo).start; i < s.getToken(r.hi-1).end; i++ {
		s.maskedText[i] = ' '
	}
}

// getMaskedText returns the text of r with the extracted extensions replaced by spaces.
func (s *source) getMaskedText(r span) string {
	if s.maskedText == nil {
		return s.getSpanText(r)
	}
	return string(s.maskedText[s.getToken(r.lo).start:s.getToken(r.hi-1).end])
}

// splitStatements splits the tokens at the semicolons outside brackets and function bodies.
func (s *source) splitStatements() []span {
	var spans []span
	start, blockDepth := 0, 0
	for i := 0; i < len(s.tokens); i = s.skipTokenGroup(i) {
		switch {
		case s.hasKind(i, ';') && blockDepth <= 0:
			spans = append(spans, span{start, i})
			start, blockDepth = i+1, 0
		case s.hasKind(i, pg.Token_BEGIN_P) && s.isRoutineDefinition(start),
			s.hasKind(i, pg.Token_CASE) && blockDepth > 0 && !s.hasKind(i-1, pg.Token_END_P):
			blockDepth++
		case s.hasKind(i, pg.Token_END_P) && !s.hasKind(i+1, pg.Token_IF_P):
			blockDepth--
		}
	}
	return slices.DeleteFunc(append(spans, span{start, len(s.tokens)}), span.isEmpty)
}

func (s *source) isRoutineDefinition(i int) bool {
	if s.matchesKeywords(i, "create", "or", "replace") {
		return s.hasKind(i+3, pg.Token_FUNCTION, pg.Token_PROCEDURE)
	}
	return s.hasKind(i, pg.Token_CREATE) && s.hasKind(i+1, pg.Token_FUNCTION, pg.Token_PROCEDURE)
}
