package differential

import "fmt"

// buildLateralJoin evaluates a subquery or a function with effects for each row of one relation that passes WHERE.
func (g *generator) buildLateralJoin(outer *scope, c consumer) string {
	left, from := g.buildItem(outer, c.needsVolatile || g.drawOneIn(3))
	where := g.buildPureFilter(left)
	if where != "" {
		g.requiredSwitches |= pushdownSwitches
	}
	alias, right := left.items[0].alias, g.generateName("x")
	isLeft := g.drawOneIn(2)
	var lateral string
	on := "true"
	a, b := right+".a", right+".b"
	if g.drawOneIn(3) {
		lateral = g.buildLateralFunction(left) + " AS " + right + " (a)"
		b = alias + ".b"
	} else {
		lateral = "(" + g.buildLateralSubquery(left, isLeft) + ") AS " + right
	}
	if left.needsVolatile && g.drawOneIn(2) {
		// The lateral item is executed although its columns are unused.
		a, b = alias+".a", alias+".b"
	} else if left.needsVolatile && g.drawOneIn(3) {
		on = fmt.Sprintf("(%s.a + %s.k) %% 2 = 0", right, alias)
	}
	join := "INNER"
	if isLeft {
		join = "LEFT"
	}
	return fmt.Sprintf("SELECT %s FROM %s %s JOIN LATERAL %s ON %s%s",
		g.formatSelectList(alias+".k", a, b, alias+".s", alias+".n"), from, join, lateral, on, where)
}

func (g *generator) buildLateralFunction(left effectScope) string {
	g.addFeature(featureLateralFunction)
	argument := g.buildEffect(left, 1)
	switch g.drawChoice(5) {
	case 0:
		g.addFeature(featureCallLog)
		return fmt.Sprintf("log_plpgsql(%d, %s)", g.allocateCallSite(), argument)
	case 1:
		g.addFeature(featureCallLog)
		return fmt.Sprintf("log_series(%d, %s)", g.allocateCallSite(), argument)
	case 2:
		return fmt.Sprintf("generate_series(1, %s %% 3)", argument)
	case 3:
		return fmt.Sprintf("unnest(ARRAY[%s, 1])", argument)
	}
	return "abs(" + argument + ")"
}

// buildLateralSubquery returns a subquery with the columns a and b. PostgreSQL cannot pull it up if it scans a table.
func (g *generator) buildLateralSubquery(left effectScope, isLeft bool) string {
	g.addFeature(featureLateralSubquery)
	outer, c := left.withoutPaths(), consumer{needsVolatile: left.needsVolatile}
	switch kind := g.drawChoice(6); {
	case kind == 0:
		return fmt.Sprintf("SELECT %s AS a, %s AS b", g.buildEffect(left.enterSubquery(), 1), g.buildEffect(left, 0))
	case kind == 1:
		e, from := g.buildFilteredItem(outer, consumer{needsVolatile: true, hasFilter: true})
		return fmt.Sprintf("SELECT %s AS a, %s AS b FROM %s", g.buildVolatileCall(g.pickOperand(e)),
			g.buildEffect(e, 1), from)
	case kind == 2:
		return g.buildTopNQuery(outer)
	case kind == 3 && (!isLeft || !left.needsVolatile): // an unread left join with an aggregate is removed
		return g.buildGroupedQuery(outer, c)
	}
	return fmt.Sprintf("SELECT * FROM (%s) AS %s OFFSET 0", g.buildEffectRelation(outer, c), g.generateName("x"))
}
