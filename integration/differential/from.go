package differential

import (
	"fmt"
	"slices"
	"strings"
)

// buildFromClause returns a join tree, and adds its FROM items to s.
func (g *generator) buildFromClause(s *scope) string {
	from := g.buildFromItem(s, s.outer)
	for g.drawChoice(5) >= 2 && g.trySpendBudget() {
		from += g.buildJoin(s)
	}
	return from
}

func (g *generator) buildJoin(s *scope) string {
	kind, left := pickOption(g.choiceSequence, "INNER", "LEFT", "LEFT", "LEFT", "INNER", "RIGHT", "FULL"),
		s.withoutPaths()
	if (kind == "INNER" || kind == "LEFT") && !g.fencesSources && g.drawOneIn(6) {
		return fmt.Sprintf(" %s JOIN LATERAL %s ON %s", kind, g.buildDerivedTable(s, left),
			pickOption(g.choiceSequence, func(*scope, int) string { return "true" }, g.buildPredicate)(s, 1))
	}
	right := &scope{outer: s.outer}
	source := g.buildFromItem(right, s.outer)
	if g.drawOneIn(8) && g.trySpendBudget() {
		source = "(" + source + g.buildJoin(right) + ")"
	}
	s.items = slices.Concat(s.items, right.items)
	on := g.buildJoinCondition(left, right, kind == "FULL")
	switch extra := g.drawChoice(10); {
	case extra == 7 && kind != "FULL":
		on += " AND " + g.buildPredicate(s, 1)
	case extra == 8:
		on += fmt.Sprintf(" AND %s = %s", g.pickColumn(right, "s"), g.pickString())
	case extra == 9 && len(right.items) == 1 && (kind == "INNER" || kind == "LEFT"):
		language := g.pickColumn(right, "s")
		return fmt.Sprintf(" %s JOIN %s ON %s%s",
			formatDialectVariants(strings.TrimPrefix(kind, "INNER")+" TEXT", kind), source, on,
			formatDialectVariants(" LANGUAGE "+language, " AND "+language+" = '"+textLanguage+"'"))
	}
	declared := kind + pickOption(g.choiceSequence, "", " MANY TO ONE", " MANY TO EXACT ONE", " ONE TO MANY")
	if kind == "INNER" && g.drawOneIn(3) {
		declared = "REFERENTIAL"
	}
	return fmt.Sprintf(" %s JOIN %s ON %s", formatDialectVariants(declared, kind), source, on)
}

// buildJoinCondition returns a join predicate between left and right. needsEquality is set for a full join, which
// PostgreSQL supports only on an equality.
func (g *generator) buildJoinCondition(left, right *scope, needsEquality bool) string {
	rightKey, leftKey := g.pickColumn(right, pickOption(g.choiceSequence, "k", "k", "k", "k", "a")),
		g.pickColumn(left, pickOption(g.choiceSequence, "a", "a", "a", "b", "k"))
	buildEquality := func(name string) string { return g.pickColumn(right, name) + " = " + g.pickColumn(left, name) }
	switch kind := g.drawChoice(24); {
	case kind == 15 || kind == 16:
		return rightKey + " = " + leftKey + " AND " + buildEquality("s")
	case kind == 17:
		return rightKey + " = " + leftKey + " AND " + buildEquality(pickOption(g.choiceSequence, "b", "n"))
	case kind == 18 || kind == 19:
		return buildEquality("s")
	case kind == 20:
		return g.pickColumn(right, pickOption(g.choiceSequence, "n", "k")) + " = " + g.pickColumn(left, "n")
	case kind == 21:
		return fmt.Sprintf(pickOption(g.choiceSequence, "%s = %s + 1", "%s = coalesce(%s, 0)", "coalesce(%s, 1) = %s"),
			rightKey, leftKey)
	case kind == 22 && !needsEquality:
		return rightKey + " IS NOT DISTINCT FROM " + leftKey
	case kind >= 12 && kind <= 14 && !needsEquality && g.script.size != multiSegmentSize:
		return g.buildDisjunction(left, right)
	case kind == 23 && !needsEquality && g.script.size == tinySize:
		return fmt.Sprintf(pickOption(g.choiceSequence, "%s < %s", "(%[1]s = %[2]s OR %[1]s = 1)"), rightKey, leftKey)
	}
	return rightKey + " = " + leftKey
}

// buildFromItem returns a table, view, CTE or subquery, and adds it to s.
func (g *generator) buildFromItem(s, outer *scope) string {
	entry := fromItem{alias: g.generateName("x")}
	if g.fencesSources {
		return g.buildFencedSource(s, entry)
	}
	switch kind := g.drawChoice(8); {
	case g.readsSecured && kind < 4:
		return g.buildSecuredSource(s, entry)
	case kind == 3 && g.drawOneIn(6):
		s.items = append(s.items, entry)
		return g.buildComputedSource(outer) + " AS " + entry.alias + " (k, a, b, s, n)"
	case kind >= 4 && len(g.ctes) > 0:
		s.items = append(s.items, entry)
		return pickOption(g.choiceSequence, g.ctes...) + " AS " + entry.alias
	case kind == 7 && g.trySpendBudget():
		return g.buildDerivedTable(s, outer)
	case kind >= 5 && g.readableViewCount > 0:
		entry.relation = getViewName(g.drawChoice(g.readableViewCount))
	case len(s.items) == 0 && g.nameCount == 1 && kind < 3:
		entry.relation = getTableName(0)
	default:
		entry.relation = getTableName(g.drawChoice(tableCount))
	}
	entry.relation = g.substituteIfTooLarge(entry.relation, outer)
	s.items = append(s.items, entry)
	return entry.relation + " AS " + entry.alias
}

// buildFencedSource returns a table or a fenced view, and adds it to s.
func (g *generator) buildFencedSource(s *scope, entry fromItem) string {
	entry.relation = g.pickTable(s.outer)
	source := entry.relation
	if g.drawOneIn(4) {
		entry.relation = ""
		source = g.addOptimizationFence(g.substituteIfTooLarge(getViewName(g.drawChoice(g.readableViewCount)), s.outer))
	}
	s.items = append(s.items, entry)
	return source + " AS " + entry.alias
}

// buildComputedSource returns a subquery over VALUES, generate_series or an association path.
func (g *generator) buildComputedSource(outer *scope) string {
	value := g.pickInteger
	if outer != nil {
		value = func() string { return g.pickColumn(outer.withoutPaths(), g.pickIntColumnName()) }
	}
	switch g.drawChoice(3) {
	case 0:
		return fmt.Sprintf("(VALUES (1, %s, 2, 'x', 1.0), (%s, 3, NULL, 'y', 2.5))", value(), value())
	case 1:
		return fmt.Sprintf("(SELECT i, i %% 2, %s, 'x'::text, 2.0 FROM generate_series(1, %s %% 4) AS g(i))",
			value(), value())
	}
	return g.buildFromPathSubquery(g.pickTable(outer))
}

func (g *generator) buildDerivedTable(s, outer *scope) string {
	body, alias := g.buildRelation(outer), g.generateName("x")
	s.items = append(slices.Clip(s.items), fromItem{alias: alias})
	return "(" + body + ") AS " + alias
}
