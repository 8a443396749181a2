package parser

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// extensionPreprocessor parses one statement and extracts its syntax extensions into ext.
type extensionPreprocessor struct {
	*source
	ext *Extensions
	// colonVariables is true if ":name" is a variable reference, as in SQLScript.
	colonVariables bool
}

func (s *source) newPreprocessor() *extensionPreprocessor {
	return &extensionPreprocessor{source: s, ext: &Extensions{}}
}

// attachFunc links an extracted extension to its node after the remaining text has been parsed.
type attachFunc func(tree *nodeIndex)

func (s *source) parseStatements() (list []*Statement, err error) {
	defer recoverParseError(&err)
	for _, r := range s.splitStatements() {
		p := s.newPreprocessor()
		list = append(list, &Statement{
			Node: p.parseStatement(r), Source: s.text, Text: s.getSpanText(r),
			Offset: s.getToken(r.lo).start, Ext: p.ext,
		})
	}
	return list, nil
}

func (p *extensionPreprocessor) parseStatement(r span) *pg.Node {
	if p.isRoutineDefinition(r.lo) {
		if node, ok := p.parseScriptFunction(r); ok {
			return node
		}
	}
	with := r.hi
	if p.hasKind(r.lo, pg.Token_CREATE) {
		with = p.extractAssociations(r)
	}
	node := p.parseQuery(r)
	if with < r.hi && node.GetCreateStmt() == nil && node.GetViewStmt() == nil {
		abortParse(p.newSyntaxError(with).
			WithHint("Only CREATE TABLE with a column list and CREATE VIEW take associations."))
	}
	return node
}

// parseQuery parses the statement in r. It extracts extensions only if r is not valid PostgreSQL or is ambiguous.
func (p *extensionPreprocessor) parseQuery(r span) *pg.Node {
	if !p.colonVariables && !p.hasAmbiguousSyntax(r) {
		if node, err := p.tryParseSpan("", r); err == nil {
			return node
		}
	}
	return p.parseSpan("", r)
}

func (p *extensionPreprocessor) hasAmbiguousSyntax(r span) bool {
	for i := r.lo; i < r.hi; i++ {
		if p.isReferentialJoin(i) {
			return true
		}
	}
	return false
}

// parseSpan extracts the extensions from r and parses the remaining text, preceded by prefix to complete a statement.
func (p *extensionPreprocessor) parseSpan(prefix string, r span) *pg.Node {
	attachments := p.extractExtensions(r)
	node, err := p.tryParseSpan(prefix, r)
	if err != nil {
		abortParse(err)
	}
	if len(attachments) > 0 {
		tree := indexTree(node)
		for _, attach := range attachments {
			attach(tree)
		}
	}
	return node
}

func (p *extensionPreprocessor) tryParseSpan(prefix string, r span) (*pg.Node, error) {
	if r.isEmpty() {
		return nil, p.newSyntaxError(r.hi)
	}
	raw, err := callParser(prefix+p.getMaskedText(r), p.getToken(r.lo).start-len(prefix))
	switch {
	case err != nil && pgerr.ConvertError(err).Position >= p.getToken(r.hi-1).end:
		return nil, p.newSyntaxError(r.hi)
	case err != nil:
		return nil, err
	case len(raw) != 1:
		return nil, p.newSyntaxError(p.findTokenKind(r, ';'))
	}
	return raw[0].Stmt, nil
}

// exprTerminators lists the tokens that can follow the WHERE clause of a SELECT.
var exprTerminators = []pg.Token{
	pg.Token_GROUP_P, pg.Token_HAVING, pg.Token_WINDOW, pg.Token_ORDER, pg.Token_LIMIT, pg.Token_OFFSET, pg.Token_FETCH,
	pg.Token_FOR, pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, ';',
}

func (p *extensionPreprocessor) parseExprNode(r span) *pg.Node {
	terminator := p.findToken(r, func(i int) bool {
		return p.hasKind(i, exprTerminators...) && !p.hasKind(i-1, '.', pg.Token_WITHIN, pg.Token_COLLATION)
	})
	if terminator < r.hi {
		p.rejectToken(terminator)
	}
	return p.parseSpan("SELECT WHERE ", r).GetSelectStmt().WhereClause
}

func (p *extensionPreprocessor) parseTypeName(r span) *pg.TypeName {
	const prefix = "SELECT NULL::"
	sel := p.parseSpan(prefix, r).GetSelectStmt()
	if len(sel.TargetList) == 1 &&
		p.findTokenKind(r, append(exprTerminators, pg.Token_FROM, pg.Token_WHERE, pg.Token_INTO,
			pg.Token_TYPECAST)...) == r.hi {
		if target := sel.TargetList[0].GetResTarget(); target.Name == "" && target.Val.GetTypeCast() != nil {
			return target.Val.GetTypeCast().TypeName
		}
	}
	abortParse(pgerr.New(pgerr.SyntaxError, `invalid type name "%s"`, p.getSpanText(r)).
		WithPosition(p.getToken(r.lo).start))
	return nil
}

// extractExtensions replaces the extension syntax in r with spaces, and returns the functions that attach it to the
// tree.
func (p *extensionPreprocessor) extractExtensions(r span) []attachFunc {
	var attachments []attachFunc
	// colonIsStandard records, for each open bracket, whether a colon directly within it is PostgreSQL syntax.
	colonIsStandard := []bool{false}
	for i := r.lo; i < r.hi; i++ {
		if p.maskedText != nil && p.maskedText[p.getToken(i).start] == ' ' {
			continue // already extracted, such as a view's WITH ASSOCIATIONS clause
		}
		var attach attachFunc
		switch p.getToken(i).kind {
		case '(', '[':
			if p.isFromPathStart(i) && !colonIsStandard[len(colonIsStandard)-1] {
				attach, i = p.extractFromPath(i)
			} else {
				colonIsStandard = append(colonIsStandard, p.hasKind(i, '[') ||
					p.hasKind(i-1, pg.Token_JSON_OBJECT, pg.Token_JSON_OBJECTAGG))
			}
		case ')', ']':
			colonIsStandard = colonIsStandard[:max(len(colonIsStandard)-1, 1)]
		case ':':
			if p.isVariablePrefix(i) {
				p.maskSpan(span{i, i + 1})
				putMapEntry(&p.ext.Variables, int32(p.getToken(i+1).start), true)
			} else if !colonIsStandard[len(colonIsStandard)-1] && p.isName(i-1) {
				attach, i = p.extractFromPath(i)
			}
		case pg.Token_JOIN:
			attach = p.extractJoinDeclaration(i, r.hi)
		case pg.Token_UNION:
			attach = p.extractByName(i)
		case pg.Token_SELECT:
			attach = p.extractTop(i)
		case pg.Token_EXISTS:
			attach = p.extractExists(i, r.lo)
		case pg.Token_WITH:
			attach, i = p.extractConstants(i)
		}
		if attach != nil {
			attachments = append(attachments, attach)
		}
	}
	return attachments
}

// isVariablePrefix reports whether colon starts ":name". The colon of a slice or an association path directly follows
// an operand.
func (p *extensionPreprocessor) isVariablePrefix(colon int) bool {
	followsOperand := p.getToken(colon-1).end == p.getToken(colon).start &&
		(p.isName(colon-1) || p.hasKind(colon-1, ']', ')', pg.Token_ICONST))
	return p.colonVariables && !followsOperand && p.isName(colon+1) &&
		p.getToken(colon+1).start == p.getToken(colon).end
}

func (p *extensionPreprocessor) extractByName(union int) attachFunc {
	i := union + 1
	if p.hasKind(i, pg.Token_ALL, pg.Token_DISTINCT) {
		i++
	}
	if !p.matchesKeywords(i, "by", "name") {
		return nil
	}
	p.maskSpan(span{i, i + 2})
	return func(tree *nodeIndex) { putMapEntry(&p.ext.ByName, findNodeAfter(p, tree.setOperations, union), true) }
}

func (p *extensionPreprocessor) extractTop(keyword int) attachFunc {
	i := keyword + 1
	if p.hasKind(i, pg.Token_ALL, pg.Token_DISTINCT) {
		i++
	}
	if !p.matchesKeywords(i, "top") || !p.hasKind(i+1, pg.Token_ICONST, pg.Token_FCONST, pg.Token_PARAM) {
		return nil
	}
	count := p.parseExprNode(span{i + 1, i + 2})
	p.maskSpan(span{i, i + 2})
	return func(tree *nodeIndex) {
		sel := findNodeAfter(p, tree.selects, i)
		if sel.LimitCount != nil {
			abortParse(pgerr.New(pgerr.SyntaxError, "TOP cannot be combined with LIMIT").
				WithPosition(p.getToken(i).start))
		}
		sel.LimitCount, sel.LimitOption = count, pg.LimitOption_LIMIT_OPTION_COUNT
	}
}

// extractExists replaces EXISTS before an association path with a unary plus, which the result converts to a SubLink.
func (p *extensionPreprocessor) extractExists(i, first int) attachFunc {
	isClause := i > first &&
		(p.hasKind(i-1, '.', pg.Token_AS, pg.Token_IF_P) || i-1 > first && p.matchesKeywords(i-2, "if", "not"))
	pathStart := i + 1
	if p.hasKind(pathStart, '(') {
		pathStart++
	}
	if isClause || !p.isName(pathStart) || p.hasKind(pathStart, pg.Token_VALUES) {
		return nil
	}
	p.maskSpan(span{i, i + 1})
	pos := int32(p.getToken(i).start)
	p.maskedText[pos+1] = '+'
	return func(tree *nodeIndex) {
		node := tree.prefixOperators[pos+1]
		if node == nil {
			p.rejectToken(i)
		}
		node.Node = &pg.Node_SubLink{SubLink: &pg.SubLink{
			SubLinkType: pg.SubLinkType_EXISTS_SUBLINK, Subselect: node.GetAExpr().Rexpr, Location: pos,
		}}
	}
}

// isFromPathStart reports whether token i opens the filter in "table[filter]:steps".
func (p *extensionPreprocessor) isFromPathStart(i int) bool {
	return p.hasKind(i, '[') && p.isName(i-1) && p.hasKind(p.skipTokenGroup(i), ':')
}

// extractFromPath extracts "[filter]:steps" and returns the index of its last token.
func (p *extensionPreprocessor) extractFromPath(start int) (attachFunc, int) {
	fromPath, colon := &FromPath{}, start
	if p.hasKind(start, '[') {
		fromPath.Filter, colon = p.parseExprNode(p.findBracketContents(start)), p.skipTokenGroup(start)
	}
	end := colon
	for more := true; more; more = p.hasKind(end, '.') {
		if _, end = p.parseQualifiedName(end + 1); p.hasKind(end, '[') {
			end = p.findBracketContents(end).hi + 1
		}
	}
	fromPath.Steps = p.parseExprNode(span{colon + 1, end})
	p.maskSpan(span{start, end})
	return func(tree *nodeIndex) { putMapEntry(&p.ext.Paths, p.findPrecedingTable(tree, start), fromPath) }, end - 1
}

// extractConstants extracts "WITH CONSTANTS (column = value, ...)" and returns the index of its last token.
func (p *extensionPreprocessor) extractConstants(with int) (attachFunc, int) {
	if !p.matchesKeywords(with+1, "constants", "(") ||
		p.hasKind(p.skipTokenGroup(with+2), pg.Token_AS) && !p.hasKind(with+4, '=') {
		return nil, with
	}
	entries := p.findBracketContents(with + 2)
	var constants []Constant
	for _, entry := range p.splitAtCommas(entries) {
		column := p.parseIdentifier(entry.lo)
		p.expectToken(entry.lo+1, '=')
		constants = append(constants, Constant{
			column, p.parseExprNode(span{entry.lo + 2, entry.hi}), p.getToken(entry.lo).start,
		})
	}
	p.maskSpan(span{with, entries.hi + 1})
	return func(tree *nodeIndex) {
		putMapEntry(&p.ext.Constants, p.findPrecedingTable(tree, with), constants)
	}, entries.hi
}

// findPrecedingTable returns the table reference before token i. Only an association path and an alias may separate
// them.
func (p *extensionPreprocessor) findPrecedingTable(tree *nodeIndex, i int) *pg.RangeVar {
	for j := i - 1; j >= 0; j-- {
		if table := tree.tables[int32(p.getToken(j).start)]; table != nil {
			if p.isSameFromItem(j, i) {
				return table
			}
			break
		}
	}
	p.rejectToken(i)
	return nil
}

// isSameFromItem reports whether the tokens in [from, to) are only the names and brackets of one FROM item.
func (p *extensionPreprocessor) isSameFromItem(from, to int) bool {
	return to == p.findToken(span{from, len(p.tokens)}, func(i int) bool {
		return i >= to || !p.isName(i) && !p.hasKind(i, '.', ':', '[', '(', pg.Token_AS) && !p.hasKind(i-1, '.')
	})
}
