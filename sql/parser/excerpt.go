package parser

import (
	"sort"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Excerpt is a substring of a statement that is stored and parsed separately.
type Excerpt struct {
	Text string
	// Offset converts a location in Text to one in the statement's Source by addition. It is -1 if unknown.
	Offset int
}

// ShiftErrorPosition converts the position of err from excerpt-relative to statement-relative by adding offset. A
// negative offset clears the position.
func ShiftErrorPosition(err error, offset int) error {
	e := *pgerr.ConvertError(err)
	if offset < 0 {
		e.Position = pgerr.NoPosition
	} else if e.Position != pgerr.NoPosition {
		e.Position += offset
	}
	return &e
}

func (s *Statement) newExcerpt(src *source, r span) Excerpt {
	return Excerpt{src.getSpanText(r), s.Offset + src.getToken(r.lo).start}
}

// ExtractExprText returns the original text of the expression node and its offset in Source. Parse trees have no end
// locations, so the result is the shortest token sequence that parses to an equal tree.
func (s *Statement) ExtractExprText(node *pg.Node) (text string, offset int, err error) {
	src, err := newSource(s.Text)
	if err != nil {
		return "", 0, err
	}
	first, last := findLocationRange(node)
	r := span{src.findTokenIndex(first - s.Offset), src.findTokenIndex(last-s.Offset) + 1}
	for ; first >= 0 && r.hi <= len(src.tokens); r.hi++ {
		balancedSpan, ok := src.balanceBrackets(r)
		if !ok {
			continue
		}
		text = src.getSpanText(balancedSpan)
		if parsed, err := ParseExpr(text); err == nil && AreTreesEqual(parsed.Node, node) {
			return text, s.Offset + src.getToken(balancedSpan.lo).start, nil
		}
	}
	return "", 0, pgerr.NewInternal("cannot find the text of an expression").WithPosition(first)
}

// findTokenIndex returns the index of the token that contains the byte offset.
func (s *source) findTokenIndex(offset int) int {
	return sort.Search(len(s.tokens), func(i int) bool { return s.tokens[i].end > offset })
}

// balanceBrackets extends r to the left until each closing bracket has its opening bracket. It returns false if r
// contains an unclosed bracket.
func (s *source) balanceBrackets(r span) (span, bool) {
	depth := 0
	for i := r.lo; i < r.hi; i++ {
		switch {
		case s.hasKind(i, '(', '['):
			depth++
		case s.hasKind(i, ')', ']') && depth > 0:
			depth--
		case s.hasKind(i, ')', ']'):
			for r.lo--; r.lo > 0 && !s.hasKind(r.lo, '(', '['); {
				r.lo--
			}
		}
	}
	return r, depth == 0 && r.lo >= 0
}

// ExtractQueryText returns the query of a CREATE [MATERIALIZED] VIEW statement.
func (s *Statement) ExtractQueryText() (Excerpt, error) {
	src, err := newSource(s.Text)
	if err != nil {
		return Excerpt{}, err
	}
	r := src.fullSpan()
	if len(s.Ext.Associations) > 0 {
		r.hi = src.findTokenIndex(s.Ext.associationsOffset - s.Offset)
	}
	view, as := src.findTokenKind(r, pg.Token_VIEW), src.findTokenKind(r, pg.Token_AS)
	r.lo = as + 1
	for _, option := range []string{
		"with data", "with no data", "with check option", "with local check option", "with cascaded check option",
	} {
		if words := strings.Fields(option); src.matchesKeywords(r.hi-len(words), words...) {
			r.hi -= len(words)
		}
	}
	query := s.newExcerpt(src, r)
	if !src.hasKind(view-1, pg.Token_RECURSIVE) {
		return query, nil
	}
	open := src.findTokenKind(span{view, as}, '(')
	name := src.getTokenText(open - 1)
	prefix := "WITH RECURSIVE " + name + src.getSpanText(span{open, src.skipTokenGroup(open)}) + " AS ("
	return Excerpt{prefix + query.Text + ") SELECT * FROM " + name, query.Offset - len(prefix)}, nil
}
