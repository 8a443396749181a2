package parser

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// extractJoinDeclaration extracts the cardinality, REFERENTIAL or TEXT before the JOIN token at index keyword.
func (p *extensionPreprocessor) extractJoinDeclaration(keyword, end int) attachFunc {
	join := &Join{}
	cardinality, start := p.parseCardinalityBefore(keyword)
	switch {
	case start < keyword:
		join.Cardinality = cardinality
	case p.isReferentialJoin(keyword - 1):
		join.Cardinality.Target, start = ExactOne, keyword-1
	case p.hasKind(keyword-1, pg.Token_TEXT_P):
		if join.Language = p.extractLanguageClause(keyword, end); join.Language == nil {
			return nil
		}
		join.Cardinality.Target, start = ExactOne, keyword-1
		if p.hasKind(start-1, pg.Token_LEFT, pg.Token_OUTER_P) {
			join.Cardinality.Target = One
		}
	default:
		return nil
	}
	p.maskSpan(span{start, keyword})
	return func(tree *nodeIndex) {
		node := findNodeAfter(p, tree.joins, keyword)
		if join.Language != nil && node.Jointype != pg.JoinType_JOIN_INNER && node.Jointype != pg.JoinType_JOIN_LEFT {
			abortParse(p.newSyntaxError(start).WithHint("A text join is an inner or a left join."))
		}
		putMapEntry(&p.ext.Joins, node, join)
	}
}

// parseCardinalityBefore parses "x TO y" backwards from token end. start is its first token, or end if there is no
// cardinality.
func (s *source) parseCardinalityBefore(end int) (c Cardinality, start int) {
	var to int
	if c.Target, to = s.parseMultiplicityBefore(end); to == end || !s.hasKind(to-1, pg.Token_TO) {
		return c, end
	}
	if c.Source, start = s.parseMultiplicityBefore(to - 1); start == to-1 {
		abortParse(s.newSyntaxError(to - 2).WithHint("Each side of a cardinality is MANY, ONE or EXACT ONE."))
	}
	return c, start
}

func (s *source) parseMultiplicityBefore(end int) (Multiplicity, int) {
	switch {
	case s.matchesKeywords(end-2, "exact", "one"):
		return ExactOne, end - 2
	case s.matchesKeywords(end-1, "one"):
		return One, end - 1
	case s.matchesKeywords(end-1, "many"):
		return Many, end - 1
	case s.hasKind(end-2, pg.Token_TO) && (s.matchesKeywords(end-3, "many") || s.matchesKeywords(end-3, "one")):
		abortParse(s.newSyntaxError(end - 1).WithHint("Each side of a cardinality is MANY, ONE or EXACT ONE."))
	}
	return Many, end
}

// isReferentialJoin reports whether token i starts REFERENTIAL JOIN, and is not the name of a table or a column.
func (s *source) isReferentialJoin(i int) bool {
	return s.matchesKeywords(i, "referential", "join") && !s.hasKind(i-1,
		pg.Token_AS, pg.Token_FROM, pg.Token_JOIN, pg.Token_ONLY, pg.Token_USING, pg.Token_ON, pg.Token_AND,
		pg.Token_OR, pg.Token_NOT,
		pg.Token_LEFT, pg.Token_RIGHT, pg.Token_FULL, pg.Token_OUTER_P, pg.Token_CROSS, '.', ',', '(', '=', '<', '>')
}

// extractLanguageClause extracts the LANGUAGE clause of a text join. It returns nil if there is none, in which case
// "text" is an alias.
func (p *extensionPreprocessor) extractLanguageClause(join, end int) *pg.Node {
	on := p.findTokenKind(span{join + 1, end}, pg.Token_ON, pg.Token_USING, ',', ')')
	stop := p.findToken(span{on, end}, func(i int) bool {
		isClause := p.hasKind(i, pg.Token_LANGUAGE) && p.isName(i+1) &&
			!p.hasKind(i-1, '.', pg.Token_ON, pg.Token_AND, pg.Token_OR)
		return isClause || p.hasKind(i, pg.Token_JOIN, pg.Token_WHERE, ',', ')') || p.hasKind(i, exprTerminators...)
	})
	if stop == end || !p.hasKind(stop, pg.Token_LANGUAGE) {
		if p.hasKind(join-2, pg.Token_LEFT, pg.Token_OUTER_P, pg.Token_INNER_P) {
			abortParse(pgerr.New(pgerr.SyntaxError, "a text join needs LANGUAGE and a column after its condition").
				WithPosition(p.getToken(join - 1).start))
		}
		return nil
	}
	_, after := p.parseQualifiedName(stop + 1)
	column := p.parseExprNode(span{stop + 1, after})
	p.maskSpan(span{stop, after})
	return column
}

// extractAssociations extracts a trailing WITH ASSOCIATIONS clause from r. It returns the index of its first token, or
// r.hi.
func (p *extensionPreprocessor) extractAssociations(r span) int {
	with := p.findToken(r, func(i int) bool {
		return p.matchesKeywords(i, "with", "associations", "(") && !p.hasKind(p.skipTokenGroup(i+2), pg.Token_AS)
	})
	if with == r.hi {
		return with
	}
	entries := p.findBracketContents(with + 2)
	if after := entries.hi + 1; after < r.hi &&
		(!p.hasKind(after, pg.Token_WITH) || !p.matchesKeywords(r.hi-2, "check", "option")) {
		p.rejectToken(after)
	}
	p.ext.associationsOffset = p.getToken(with).start
	for _, entry := range p.splitAtCommas(entries) {
		p.ext.Associations = append(p.ext.Associations, p.parseAssociation(entry))
	}
	p.maskSpan(span{with, entries.hi + 1})
	return with
}

func (p *extensionPreprocessor) parseAssociation(r span) *Association {
	a := &Association{Pos: p.getToken(r.lo).start}
	join := p.findTokenKind(r, pg.Token_JOIN)
	if join == r.hi {
		var next int
		a.ExportedName, next = p.parseQualifiedName(r.lo)
		if a.Name, next = p.parseOptionalAlias(next, a.ExportedName); next < r.hi {
			p.rejectToken(next)
		}
		return a
	}
	var start int
	if a.Cardinality, start = p.parseCardinalityBefore(join); start != r.lo {
		p.rejectToken(r.lo)
	}
	target, next := p.parseQualifiedName(join + 1)
	a.Target = p.parseSpan("TABLE ", span{join + 1, next}).GetSelectStmt().FromClause[0].GetRangeVar()
	a.Name, next = p.parseOptionalAlias(next, target)
	p.expectToken(next, pg.Token_ON)
	condition := span{next + 1, p.findToken(span{next, r.hi}, func(i int) bool {
		return p.matchesKeywords(i, "with", "default")
	})}
	a.Condition = p.parseConditionExcerpt(condition)
	if condition.hi < r.hi {
		p.expectToken(condition.hi+2, pg.Token_FILTER)
		a.DefaultFilter = p.parseConditionExcerpt(span{condition.hi + 3, r.hi})
	}
	return a
}

// parseConditionExcerpt validates the syntax of the expression in r and returns its text for storage.
func (p *extensionPreprocessor) parseConditionExcerpt(r span) Excerpt {
	p.parseExprNode(r)
	return Excerpt{p.getSpanText(r), p.getToken(r.lo).start}
}

// parseOptionalAlias reads "AS name" at token i. The name defaults to the last of names.
func (s *source) parseOptionalAlias(i int, names []string) (string, int) {
	if s.hasKind(i, pg.Token_AS) {
		return s.parseIdentifier(i + 1), i + 2
	}
	return names[len(names)-1], i
}
