package differential

import (
	"fmt"
	"strings"
)

func (g *generator) buildGroupByClauses(s *scope) (list, tail string) {
	key, second, text, tail := g.pickColumn(s, g.pickIntColumnName()), g.buildIntAggregate(s),
		"max("+g.pickColumn(s, "s")+")", " GROUP BY 1"
	switch g.drawChoice(6) {
	case 1:
		second = g.pickColumn(s, g.pickIntColumnName())
		tail = " GROUP BY " + pickOption(g.choiceSequence, "1, 2", "1, 2", "1, 2", "ROLLUP (1, 2)", "CUBE (1, 2)",
			"GROUPING SETS (1, 2)")
	case 2:
		key, tail = g.buildIntAggregate(s), ""
	case 3:
		text, tail = g.pickColumn(s, "s"), " GROUP BY 1, 4"
	case 4:
		key, text, tail = g.buildIntAggregate(s),
			g.buildTextExpr(&scope{items: s.items, paths: s.paths}, 0), " GROUP BY 4"
	}
	if g.drawOneIn(4) {
		tail += fmt.Sprintf(" HAVING %s %s %s", g.buildIntAggregate(s), g.pickComparisonOperator(), g.pickInteger())
	}
	average := fmt.Sprintf("%s(%s)", pickOption(g.choiceSequence, "sum", "avg", "min"),
		g.pickColumn(s, pickOption(g.choiceSequence, "n", "b")))
	return g.formatSelectList(key, second, g.buildIntAggregate(s), text, average), tail
}

// buildIntAggregate returns an aggregate call of integer type. Its argument is a column of s, so that the aggregate
// belongs to that query level.
func (g *generator) buildIntAggregate(s *scope) string {
	arg := g.pickColumn(s, g.pickIntColumnName())
	if g.drawOneIn(4) {
		arg = fmt.Sprintf(pickOption(g.choiceSequence, "%s + %s", "coalesce(%s, %s)"), arg,
			g.pickColumn(s, g.pickIntColumnName()))
	}
	call := pickOption(g.choiceSequence, "count(*)", "count(*)", "count(?)", "sum(?)", "sum(?)", "sum(?)", "min(?)",
		"max(?)", "count(DISTINCT ?)", "sum(DISTINCT ?)",
		"avg(?)", "count(*) FILTER (WHERE ? > 2)", "count(DISTINCT ?) FILTER (WHERE ? <> 1)", "bool_and(? < 4)::int")
	return "(" + strings.ReplaceAll(call, "?", arg) + ")::" + g.script.integerType
}

// buildAnyTypeAggregate returns an aggregate call of any result type, for the top-level select list.
func (g *generator) buildAnyTypeAggregate(s *scope) string {
	if g.drawOneIn(2) {
		call := pickOption(g.choiceSequence, "count(DISTINCT ?)", "min(?)", "md5(string_agg(?, ',' ORDER BY ?))",
			"md5(string_agg(DISTINCT ?, ','))")
		return strings.ReplaceAll(call, "?", g.pickColumn(s, "s"))
	}
	call := pickOption(g.choiceSequence, "avg(?)", "avg(DISTINCT ?)", "percentile_disc(0.5) WITHIN GROUP (ORDER BY ?)",
		"md5(array_agg(? ORDER BY ? DESC)::text)")
	return strings.ReplaceAll(call, "?", g.pickColumn(s, pickOption(g.choiceSequence, "n", "b")))
}

func (g *generator) buildWindowClauses(s *scope) (list, tail string) {
	key, text, fraction := s.items[0].alias+".k", g.pickColumn(s, "s"), g.pickColumn(s, "n")
	partition, arg := g.pickColumn(s, g.pickIntColumnName()), g.pickColumn(s, g.pickIntColumnName())
	order, frame := arg+g.pickSortDirection(), ""
	call := pickOption(g.choiceSequence, "rank()", "count(*)", "dense_rank()", "sum(?)", "max(?)")
	switch g.drawChoice(4) {
	case 1:
		frame = pickOption(g.choiceSequence, " RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING",
			" GROUPS 1 PRECEDING EXCLUDE GROUP")
		if g.script.size != tinySize {
			frame = "" // PostgreSQL would take quadratic time
		}
	case 2:
		// These functions depend on row position, so the ORDER BY may tie only on identical rows.
		order = strings.Join([]string{order, partition, key, text, fraction}, ", ")
		call, frame = pickOption(g.choiceSequence, "row_number()", "row_number()", "lag(?)", "lead(?, 2, 0)",
			"ntile(3)", "sum(?)", "first_value(?)"), " ROWS 2 PRECEDING"
	}
	over := pickOption(g.choiceSequence, "PARTITION BY "+partition, "PARTITION BY "+partition, "PARTITION BY "+text, "")
	window := fmt.Sprintf("(%s OVER (%s ORDER BY %s%s))", strings.ReplaceAll(call, "?", arg), over, order, frame)
	return g.formatSelectList(key, partition, window, text, fraction), ""
}
