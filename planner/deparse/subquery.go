package deparse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/types"
)

func (p *printer) newSubqueryPart(link *pg.SubLink) part {
	return part{source: link, write: func() { p.writeStatement(link.Subselect, outputLabels{}) }}
}

func (p *printer) convertSubquery(node *pg.Node) *expr {
	link := node.GetSubLink()
	switch {
	case link.Subselect.GetSelectStmt() == nil:
		return p.convertExistsPath(link.Subselect)
	case link.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK:
		return newExpr(kindSubquery, types.Bool, "(EXISTS (", p.newSubqueryPart(link), "))")
	case link.Testexpr == nil:
		isArray := link.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK
		e := newExpr(kindSubquery, p.getType(node), selectValue(isArray, "ARRAY(", "("), p.newSubqueryPart(link), ")")
		e.isScalarSubquery = !isArray
		return e
	}
	symbol := "="
	if len(link.OperName) > 0 {
		symbol = getLastName(link.OperName)
	}
	keywords := " " + symbol + " ALL "
	if link.SubLinkType == pg.SubLinkType_ANY_SUBLINK {
		keywords = selectValue(symbol == "=", " IN ", " "+symbol+" ANY ")
	}
	return p.convertSubqueryComparison(link.Testexpr, symbol, keywords, link)
}

// convertSubqueryComparison converts the comparison by symbol of the value or row at node with the rows of link.
func (p *printer) convertSubqueryComparison(node *pg.Node, symbol, keywords string, link *pg.SubLink) *expr {
	subject := p.convertExpr(node)
	values := slices.Clone(subject.fields)
	if values == nil {
		values = []*expr{subject}
	}
	for i, column := range p.resolution.ResultColumns[link.Subselect.GetSelectStmt()] {
		t, _, _ := findOperandTypes(symbol, values[i].t, column.Type)
		values[i] = p.coerce(values[i], t)
	}
	if len(values) == 1 && values[0].fields != nil { // the only field of a row is a row itself
		values[0] = p.coerceRow(values[0], types.Record, explicitCast)
	}
	// PostgreSQL's pretty layout omits the parentheses around a condition here, which changes how it is parsed.
	isCondition := values[0].kind >= kindOperator && values[0].t.Is(types.Bool)
	left := joinArguments(values)
	if len(values) > 1 || isCondition && p.layout.IsPretty {
		left = buildParts("(", left, ")")
	}
	return newExpr(kindSubquery, types.Bool, "(", left, keywords+"(", p.newSubqueryPart(link), "))")
}
