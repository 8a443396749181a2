package deparse

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/types"
)

// convertJSON converts an SQL/JSON constructor or IS JSON.
func (p *printer) convertJSON(node *pg.Node) *expr {
	t := p.getType(node)
	returning := " RETURNING " + p.formatType(t) + ")"
	switch n := node.Node.(type) {
	case *pg.Node_JsonIsPredicate:
		itemType := strings.TrimPrefix(n.JsonIsPredicate.ItemType.String(), "JS_TYPE_")
		arg := p.resolveUnknown(p.convertExpr(n.JsonIsPredicate.Expr))
		if arg.t.Category == types.CategoryString {
			arg = p.coerce(arg, types.Text)
		}
		return newExpr(kindTest, t, newOperand(arg), " IS JSON"+selectValue(itemType == "ANY", "", " "+itemType))
	case *pg.Node_JsonArrayConstructor:
		elements := mapSlice(n.JsonArrayConstructor.Exprs, func(e *pg.Node) *expr {
			return p.convertJSONValue(e.GetJsonValueExpr())
		})
		nulls := selectValue(n.JsonArrayConstructor.AbsentOnNull, "", " NULL ON NULL")
		return newExpr(kindCall, t, "JSON_ARRAY(", joinArguments(elements), nulls, returning)
	case *pg.Node_JsonObjectConstructor:
		members := mapSlice(n.JsonObjectConstructor.Exprs, func(e *pg.Node) *expr {
			return p.convertJSONMember(e.GetJsonKeyValue())
		})
		nulls := selectValue(n.JsonObjectConstructor.AbsentOnNull, " ABSENT ON NULL", "")
		return newExpr(kindCall, t, "JSON_OBJECT(", joinArguments(members), nulls, returning)
	case *pg.Node_JsonArrayAgg:
		options := selectValue(n.JsonArrayAgg.AbsentOnNull, "", " NULL ON NULL") + returning
		return p.convertJSONAggregate("JSON_ARRAYAGG(", p.convertJSONValue(n.JsonArrayAgg.Arg), options,
			n.JsonArrayAgg.Constructor, t)
	case *pg.Node_JsonObjectAgg:
		options := selectValue(n.JsonObjectAgg.AbsentOnNull, " ABSENT ON NULL", "") + returning
		return p.convertJSONAggregate("JSON_OBJECTAGG(", p.convertJSONMember(n.JsonObjectAgg.Arg), options,
			n.JsonObjectAgg.Constructor, t)
	}
	n := node.GetJsonArrayQueryConstructor()
	return newExpr(kindSubquery, t, "(", part{source: n, write: func() { p.writeJSONArrayQuery(n, returning) }}, ")")
}

func formatJSONFormat(format *pg.JsonFormat) string {
	return selectValue(format.GetFormatType() == pg.JsonFormatType_JS_FORMAT_JSON, " FORMAT JSON", "")
}

func (p *printer) convertJSONValue(n *pg.JsonValueExpr) *expr {
	value := p.resolveUnknown(p.convertExpr(n.RawExpr))
	if format := formatJSONFormat(n.Format); format != "" {
		return newExpr(kindDelimited, types.JSON, value, format)
	}
	return value
}

func (p *printer) convertJSONMember(n *pg.JsonKeyValue) *expr {
	return newExpr(kindDelimited, types.JSON, p.convertExpr(n.Key), " : ", p.convertJSONValue(n.Value))
}

func (p *printer) convertJSONAggregate(
	opening string, arg *expr, options string, n *pg.JsonAggConstructor, t types.T,
) *expr {
	order := p.convertAggregateOrder(n.AggOrder, nil)
	return newExpr(kindCall, t, opening, arg, order, options, p.convertFilterAndWindow(n.AggFilter, n.Over))
}

// writeJSONArrayQuery writes JSON_ARRAY(query) as the aggregation over query that defines it.
func (p *printer) writeJSONArrayQuery(n *pg.JsonArrayQueryConstructor, returning string) {
	defer p.enterScope()()
	alias, column := p.quoteName(p.scope.reserveAlias("q")), p.quoteName("a")
	p.indentClauses()
	p.write("SELECT JSON_ARRAYAGG(", alias, ".", column, formatJSONFormat(n.Format), returning, ` AS "json_arrayagg"`)
	p.writeClauseKeyword(" FROM (", 2)
	p.writeStatement(n.Query, outputLabels{areVisible: true})
	p.write(") ", alias, "(", column, ")")
}
