package differential

import (
	"fmt"

	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/pgerr"
)

const effectViewCount = 3

// pushdownSwitches are the rules that push a predicate into a subquery and its union branches, below their effects.
const pushdownSwitches = rules.FilterPushdown | rules.UnionPruning

// consumer describes how the enclosing query reads a relation with effects. It always reads all the rows that pass its
// filter.
type consumer struct {
	// needsVolatile is true if the consumer may not read the columns a and b, which contain the effects.
	needsVolatile bool
	// hasFilter is true if the consumer may filter on column k. PostgreSQL pushes that predicate below the effects.
	hasFilter bool
}

// effectView is the signature of a view whose query has effects. Any consumer may filter it.
type effectView struct {
	needsVolatile bool
	failure       pgerr.Code
}

func getEffectViewName(number int) string { return fmt.Sprint("e", number) }

func (s *Script) declareEffectViews(t *choiceSequence) {
	for range effectViewCount {
		failure := pickOption(t, "", "", pgerr.DivisionByZero, pgerr.InvalidTextRepresentation, pgerr.RaiseException)
		s.effectViews = append(s.effectViews,
			effectView{needsVolatile: failure == "" || t.drawOneIn(2), failure: failure})
	}
}

func (g *generator) buildEffectView(number int) string {
	view, name := g.script.effectViews[number], getEffectViewName(number)
	g.readableEffectViewCount = number
	g.lastSite = 1000 * (number + 1)
	g.budget = 2
	g.mayReadLarge = false
	g.chooseFailure(view.failure)
	query := g.buildEffectRelation(nil, consumer{needsVolatile: view.needsVolatile, hasFilter: true})
	return fmt.Sprintf("CREATE VIEW %s AS %s%s", name, query, buildSelectGrant(name))
}

func (g *generator) buildEffectQuery() string {
	g.hasEffects = true
	g.budget = 3
	g.mayReadLarge = g.script.size == multiBatchSize && g.drawOneIn(4)
	g.chooseFailure(g.pickQueryFailure())
	switch g.drawChoice(12) {
	case 8:
		return g.buildOrderedCalls()
	case 9:
		// An unread column is evaluated only if it is volatile.
		g.requiredSwitches |= rules.ColumnPruning
		return fmt.Sprintf("SELECT %s FROM (%s) AS whole", pickOption(g.choiceSequence, "k, s", "count(*)", "a"),
			g.buildProjection(nil, consumer{}))
	case 10:
		list := pickOption(g.choiceSequence, "count(*)", "DISTINCT s", "sum(k)", "sum(a)", "k, b")
		return fmt.Sprintf("SELECT %s FROM (%s) AS whole", list,
			g.buildEffectRelation(nil, consumer{needsVolatile: true}))
	case 11:
		// No index has this order, so the sort reads every row whatever the limit.
		relation := g.buildEffectRelation(nil, consumer{})
		return fmt.Sprintf("SELECT * FROM (%s) AS whole ORDER BY a + b%s, a, b, k, s, n LIMIT 3%s", relation,
			g.pickSortDirection(), orderedMarker)
	}
	return g.buildEffectRelation(nil, consumer{})
}

// buildOrderedCalls returns a query with one effect for each of its ordered rows. That determines each value that the
// sequence returns, and the first error.
func (g *generator) buildOrderedCalls() string {
	g.chooseFailure("")
	g.otherFailures = append(g.otherFailures, routineFailures...)
	e, from := g.buildOrderedItem(nil, false)
	operand := g.pickOperand(e)
	var call string
	switch g.drawChoice(5) {
	case 0:
		g.addFeature(featureNextval)
		call = fmt.Sprintf("CASE WHEN %s THEN nextval('counter') END", g.buildGuard(operand))
	case 1:
		g.addFeature(featureCallLog)
		call = fmt.Sprintf("log_plpgsql(%d, count_calls())", g.allocateCallSite())
	case 2:
		g.addFeature(featureGeneratedPLpgSQL)
		return fmt.Sprintf("SELECT %s(%s, %s)", getRoutineName(0), g.pickIntValue(), g.pickValueOrNull(g.pickInteger()))
	default:
		g.addFeature(featureGeneratedPLpgSQL)
		call = fmt.Sprintf("%s(%s, %s)", getRoutineName(0), operand, g.pickOperand(e))
	}
	return fmt.Sprintf("SELECT *, %s FROM %s%s", call, from, pickOption(g.choiceSequence, "", g.buildLimitClause()))
}

// buildEffectRelation returns a query with the five columns, of which a and b have effects.
// If outer is set, every scan in it is correlated with outer, so that PostgreSQL caches no part of it.
func (g *generator) buildEffectRelation(outer *scope, c consumer) string {
	switch kind := g.drawChoice(20); {
	case kind == 3 || kind == 4:
		return g.buildLimitQuery(outer, c)
	case kind == 5:
		return g.buildTopNQuery(outer)
	case kind == 6 && !c.hasFilter:
		return g.buildGroupedQuery(outer, c)
	case kind == 7 && !c.hasFilter:
		return pickOption(g.choiceSequence, g.buildDistinctQuery, g.buildWindowQuery)(outer, c)
	case kind == 8:
		return g.buildRecursiveQuery(outer, c)
	case kind >= 9 && kind <= 12 && g.trySpendBudget():
		return g.buildLateralJoin(outer, c)
	case kind >= 13 && kind <= 15 && g.trySpendBudget():
		return g.buildNestedQuery(outer, c)
	case kind == 16 && g.trySpendBudget():
		return g.buildSetOperation(outer, c)
	case kind == 17 && g.trySpendBudget():
		return g.buildSharedCTE(outer, c)
	case kind >= 18 && outer == nil:
		return g.buildJoinedProjection(c)
	}
	return g.buildProjection(outer, c)
}

// buildEffectList returns a select list with the five columns, which passes k, s and n through from e's first item.
func (g *generator) buildEffectList(e effectScope) string {
	alias := e.items[0].alias
	return g.formatSelectList(alias+".k", g.buildEffect(e, 2),
		pickOption(g.choiceSequence, g.buildOperand, g.buildEffect)(e, 1), alias+".s", alias+".n")
}

// buildEffectFilter returns a WHERE clause with effects, or "".
func (g *generator) buildEffectFilter(e effectScope) string {
	if !g.drawOneIn(3) {
		return ""
	}
	e.needsVolatile = false
	return " WHERE " + g.buildEffectCondition(e, 1)
}

// addOptimizationFence wraps source in a subquery with OFFSET 0, which disables subquery pull-up and predicate pushdown
// in PostgreSQL.
func (g *generator) addOptimizationFence(source string) string {
	return fmt.Sprintf("(SELECT * FROM %s AS %s OFFSET 0)", source, g.generateName("x"))
}

// buildItem returns a FROM item without effects, none of whose columns PostgreSQL can fold to a constant.
func (g *generator) buildItem(outer *scope, needsVolatile bool) (e effectScope, from string) {
	source := g.pickTable(outer)
	switch kind := g.drawChoice(8); {
	case kind == 5 && g.trySpendBudget():
		source = g.addOptimizationFence("(" + g.buildRelation(nil) + ")")
	case kind == 6 && !g.isReader && !g.isDefinition:
		source = keyedTable
	case kind == 7 && !g.isDefinition:
		source = g.pickBarrier()
		e.isBarrier = true
	}
	alias := g.generateName("x")
	e.scope = &scope{items: []fromItem{{alias: alias}}, outer: outer}
	e.needsVolatile = needsVolatile
	return e, source + " AS " + alias
}

func (g *generator) buildCorrelation(e effectScope) string {
	return fmt.Sprintf("%s %s %s", g.pickOperand(e), pickOption(g.choiceSequence, "=", "=", "=", "<"),
		g.pickColumn(e.outer.withoutPaths(), g.pickIntColumnName()))
}

// buildPureFilter returns the WHERE clause that correlates e with its outer scope, if it has one, and may filter
// further.
func (g *generator) buildPureFilter(e effectScope) string {
	switch {
	case e.outer != nil && g.drawOneIn(4):
		return " WHERE " + g.buildCorrelation(e) + " AND " + g.buildGuard(g.pickOperand(e))
	case e.outer != nil:
		return " WHERE " + g.buildCorrelation(e)
	case g.drawOneIn(2):
		return " WHERE " + g.buildGuard(g.pickOperand(e))
	}
	return ""
}

// buildFilteredItem returns a FROM item followed by its WHERE clause, which may have effects.
func (g *generator) buildFilteredItem(outer *scope, c consumer) (e effectScope, from string) {
	e, from = g.buildItem(outer, c.needsVolatile)
	if c.hasFilter || !g.drawOneIn(4) {
		return e, from + g.buildPureFilter(e)
	}
	condition := g.buildEffectCondition(effectScope{scope: e.scope}, 1)
	if outer != nil {
		condition = fmt.Sprintf("CASE WHEN %s THEN %s END", g.buildCorrelation(e), condition)
	}
	if e.isBarrier {
		condition = keepAboveBarrier(condition, e.items[0].alias)
	}
	return e, from + " WHERE " + condition
}

// buildOrderedItem returns a FROM item without effects whose rows have a total order.
func (g *generator) buildOrderedItem(outer *scope, needsVolatile bool) (e effectScope, from string) {
	e, from = g.buildItem(outer, needsVolatile)
	order := pickOption(g.choiceSequence, "1", "2", "3") + g.pickSortDirection()
	return e, fmt.Sprintf("(SELECT * FROM %s%s ORDER BY %s, 1, 2, 3, 4, 5 OFFSET 0) AS %s", from, g.buildPureFilter(e),
		order, e.items[0].alias)
}

func (g *generator) buildProjection(outer *scope, c consumer) string {
	e, from := g.buildFilteredItem(outer, c)
	return "SELECT " + g.buildEffectList(e) + " FROM " + from
}

// buildJoinedProjection evaluates effects for the result of any joins and conditions without effects.
func (g *generator) buildJoinedProjection(c consumer) string {
	defer func(fencesSources bool) { g.fencesSources = fencesSources }(g.fencesSources)
	g.fencesSources = true
	return g.buildSelect(nil, func(s *scope) (list, tail string) {
		return g.buildEffectList(effectScope{scope: s.withoutPaths(), needsVolatile: c.needsVolatile}), ""
	})
}

// buildLimitQuery returns a query that evaluates effects on ordered rows until its LIMIT is reached.
func (g *generator) buildLimitQuery(outer *scope, c consumer) string {
	g.addFeature(featureLimit)
	buildBranch := func() string {
		e, from := g.buildOrderedItem(outer, c.needsVolatile || c.hasFilter)
		return "SELECT " + g.buildEffectList(e) + " FROM " + from + g.buildEffectFilter(e)
	}
	switch kind := g.drawChoice(6); {
	case kind == 4 && g.trySpendBudget():
		return buildBranch() + " UNION ALL " + buildBranch() + g.buildLimitClause()
	case kind == 5:
		name := g.generateName("c")
		return fmt.Sprintf("WITH %s AS (%s) SELECT * FROM %[1]s%[3]s", name, buildBranch(), g.buildLimitClause())
	}
	return buildBranch() + g.buildLimitClause()
}

// buildTopNQuery returns a query that evaluates volatile effects after the sort, for the rows that LIMIT fetches.
func (g *generator) buildTopNQuery(outer *scope) string {
	g.addFeature(featureLimit)
	e, from := g.buildItem(outer, true)
	from += g.buildPureFilter(e)
	e.isAfterSort = true
	alias := e.items[0].alias
	list := g.formatSelectList(alias+".k", g.buildEffect(e, 2), g.pickOperand(e), alias+".s", alias+".n")
	return fmt.Sprintf("SELECT %s FROM %s ORDER BY %s.k%s, %[3]s.a, %[3]s.b, %[3]s.s, %[3]s.n%[5]s", list, from, alias,
		g.pickSortDirection(), g.buildLimitClause())
}

func (g *generator) buildGroupedQuery(outer *scope, c consumer) string {
	e, from := g.buildFilteredItem(outer, c)
	key, tail := "count(*)", ""
	if g.drawOneIn(2) {
		key = g.pickOperand(e)
		if g.drawOneIn(2) {
			// No other expression equals this one, so PostgreSQL cannot reuse the key's value in an aggregate.
			key = "(1 * " + g.buildEffect(e, 0) + ")"
		}
		tail = pickOption(g.choiceSequence, " GROUP BY 1", " GROUP BY 1", " GROUP BY ROLLUP (1)")
	}
	if g.drawOneIn(4) {
		tail += fmt.Sprintf(" HAVING %s > 1", g.buildVolatileCall("count(*)"))
	}
	second := "count(*)"
	if g.drawOneIn(2) {
		second = g.buildVolatileCall(second)
	}
	return "SELECT " + g.formatSelectList(key, g.buildEffectAggregate(e), second,
		"max("+g.pickColumn(e.scope, "s")+")", "1.0") + " FROM " + from + tail
}

func (g *generator) buildDistinctQuery(outer *scope, c consumer) string {
	e, from := g.buildFilteredItem(outer, c)
	return "SELECT DISTINCT " + g.formatSelectList("1", g.buildEffect(e, 2), g.pickOperand(e), "'x'",
		"1.0") + " FROM " + from
}

func (g *generator) buildWindowQuery(outer *scope, c consumer) string {
	e, from := g.buildFilteredItem(outer, c)
	alias := e.items[0].alias
	window := fmt.Sprintf("(sum(%s) OVER (%s %s) %% 7)", g.buildEffect(e, 1),
		pickOption(g.choiceSequence, "PARTITION BY", "ORDER BY"), g.pickOperand(e))
	return "SELECT " + g.formatSelectList(alias+".k", window, g.buildEffect(e, 1), alias+".s",
		alias+".n") + " FROM " + from
}

// buildRecursiveQuery returns a recursive CTE that produces one row per iteration, and may be terminated by LIMIT.
func (g *generator) buildRecursiveQuery(outer *scope, c consumer) string {
	g.addFeature(featureRecursion)
	name, start := g.generateName("c"), g.pickInteger()
	if outer != nil {
		start = g.pickColumn(outer.withoutPaths(), g.pickIntColumnName())
	}
	e := effectScope{
		scope: &scope{items: []fromItem{{alias: name}}, outer: outer}, needsVolatile: c.needsVolatile || c.hasFilter,
	}
	iterations, limit := 3, ""
	if g.drawOneIn(2) {
		g.addFeature(featureLimit)
		iterations, limit = 40, pickOption(g.choiceSequence, " LIMIT 1", " LIMIT 3", " WHERE k % 2 = 1 LIMIT 2")
	}
	first := g.formatSelectList("0", start, "1", "'x'", "1.0")
	next := g.formatSelectList("(k + 1)", "("+g.buildEffect(e, 1)+" % 7)", "a", "s", "n")
	return fmt.Sprintf("WITH RECURSIVE %s AS (SELECT %s %s SELECT %s FROM %[1]s WHERE k < %[5]d) SELECT * FROM %[1]s%[6]s",
		name, first, pickOption(g.choiceSequence, "UNION ALL", "UNION"), next, iterations, limit)
}

// buildSubrelation returns a subquery or a view with effects, for a FROM clause.
func (g *generator) buildSubrelation(outer *scope, c consumer) string {
	if outer == nil && g.readableEffectViewCount > 0 && g.drawOneIn(2) {
		number := g.drawChoice(g.readableEffectViewCount)
		view := g.script.effectViews[number]
		if (view.failure == "" || view.failure == g.failure) && (view.needsVolatile || !c.needsVolatile) {
			g.addFeature(featureEffectView)
			g.requiredSwitches |= pushdownSwitches
			return getEffectViewName(number)
		}
	}
	return "(" + g.buildEffectRelation(outer, c) + ")"
}

// buildKeyFilter returns a predicate on key that c's filter cannot contradict with a second equality. PostgreSQL would
// detect that contradiction, and skip the effects below a LIMIT or in a CTE.
func (g *generator) buildKeyFilter(key string, c consumer) string {
	if c.hasFilter {
		return key + pickOption(g.choiceSequence, " <> ", " < ", " >= ") + g.pickInteger()
	}
	return g.buildGuard(key)
}

// buildNestedQuery filters a relation with effects, joins it, or evaluates further effects for its rows.
func (g *generator) buildNestedQuery(outer *scope, c consumer) string {
	alias, where := g.generateName("x"), ""
	if g.drawOneIn(2) {
		g.requiredSwitches |= pushdownSwitches
		where = " WHERE " + g.buildKeyFilter(alias+".k", c)
		c.hasFilter = true
	}
	if g.drawOneIn(2) {
		return fmt.Sprintf("SELECT * FROM %s AS %s%s", g.buildSubrelation(outer, c), alias, where)
	}
	from := g.buildSubrelation(outer, consumer{needsVolatile: true, hasFilter: c.hasFilter}) + " AS " + alias
	e := effectScope{scope: &scope{items: []fromItem{{alias: alias}}, outer: outer}, needsVolatile: c.needsVolatile}
	if g.drawOneIn(3) {
		// Every plan reads the preserved side of a left join once.
		joined := g.generateName("x")
		from += fmt.Sprintf(" LEFT JOIN t%d AS %s ON %[2]s.k = %s.a", 1+g.drawChoice(tableCount-1), joined, alias)
		e.items = append(e.items, fromItem{alias: joined})
	}
	return "SELECT " + g.buildEffectList(e) + " FROM " + from + where
}

func (g *generator) buildSetOperation(outer *scope, c consumer) string {
	operator := "UNION ALL"
	if !c.hasFilter {
		operator = pickOption(g.choiceSequence, "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT ALL")
	}
	return fmt.Sprintf("(%s) %s (%s)", g.buildEffectRelation(outer, c), operator, g.buildEffectRelation(outer, c))
}

// buildSharedCTE reads a CTE twice, once or never. If it is volatile, it runs at most once.
func (g *generator) buildSharedCTE(outer *scope, c consumer) string {
	name := g.generateName("c")
	definition := g.buildEffectRelation(outer, consumer{needsVolatile: true, hasFilter: true})
	body := "SELECT * FROM " + name
	switch g.drawChoice(5) {
	case 4:
		e, from := g.buildFilteredItem(outer, c)
		alias := e.items[0].alias
		total := fmt.Sprintf("CASE WHEN %s THEN (SELECT sum(a) %% 7 FROM %s) END", g.buildGuard(g.pickOperand(e)), name)
		// Except for its WHERE clause, PostgreSQL does not classify this query as volatile, so its columns must be
		// read.
		if !c.needsVolatile {
			body = "SELECT " + g.formatSelectList(alias+".k", total, alias+".b", alias+".s",
				alias+".n") + " FROM " + from
		}
	case 1, 2:
		g.requiredSwitches |= pushdownSwitches
		body += fmt.Sprintf(" WHERE %s UNION ALL %s", g.buildKeyFilter("k", c), body)
	case 3:
		body = g.buildProjection(outer, c)
	}
	return fmt.Sprintf("WITH %s AS %s(%s) %s", name,
		pickOption(g.choiceSequence, "", "MATERIALIZED ", "NOT MATERIALIZED "), definition, body)
}
