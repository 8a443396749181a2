package differential

import (
	"fmt"
	"strings"
)

// generator generates one statement, whose outcome is deterministic. Only effects (see effect_expr.go) raise errors.
type generator struct {
	*choiceSequence
	statement
	script *Script
	// readableViewCount and readableEffectViewCount are the numbers of views of each kind that the statement may read.
	readableViewCount, readableEffectViewCount int
	// budget is the remaining number of joins, subqueries and set operations.
	budget    int
	hasParams bool
	// mayReadLarge is true until the statement reads a large relation.
	mayReadLarge bool
	nameCount    int
	ctes         []string

	// isDefinition is true if the statement defines an object, which may read only the tables and views of the model.
	isDefinition bool
	// isRoutine is true if the statement defines a routine, and isReadOnly if that routine is not volatile.
	isRoutine, isReadOnly bool
	// readsSecured allows FROM clauses to read the views and functions that filter the table secret.
	readsSecured bool
	// fencesSources adds optimization fences, so that PostgreSQL cannot fold the columns of views and subqueries to
	// constants.
	fencesSources bool
	// Failing expressions fail for failingValue, and tend to read failingColumn.
	failingColumn, failingValue string
	lastSite                    int
	hasRowAssignment            bool
}

// fromItem is an entry of a FROM clause.
type fromItem struct {
	alias string
	// relation is the name of the table or view, if the item exposes its association.
	relation string
	// isSecured is true if the item is a security barrier over the table secret.
	isSecured bool
}

// scope is one level of a query.
type scope struct {
	items []fromItem
	outer *scope
	// paths collects the joins that the standard dialect requires for association paths. It is nil where paths are not
	// allowed.
	paths *[]pathJoin
}

func (g *generator) generateName(prefix string) string {
	g.nameCount++
	return fmt.Sprint(prefix, g.nameCount)
}

func (g *generator) trySpendBudget() bool {
	g.budget--
	return g.budget >= 0
}

// orderedMarker is the suffix of a query that sorts by all its columns, whose row order is therefore compared too.
const orderedMarker = " /* in order */"

// buildPureQuery returns a query without effects. Most read only some columns, which exercises column pruning.
func (g *generator) buildPureQuery() string {
	switch g.drawChoice(12) {
	case 9, 10:
		return g.buildRelation(nil)
	case 11:
		return "SELECT * FROM (" + g.buildRelation(nil) + ") AS whole ORDER BY 3" + g.pickSortDirection() +
			", 4, 1, 2, 5" + pickOption(g.choiceSequence, "", g.buildLimitClause()) + orderedMarker
	}
	return g.buildSelect(nil, func(s *scope) (list, tail string) {
		switch g.drawChoice(7) {
		case 0, 1:
			return g.buildIntExpr(s, 1), ""
		case 2:
			return g.buildIntExpr(s, 2) + ", " + g.buildTextExpr(s,
				1), " ORDER BY 1" + g.pickSortDirection() + ", 2" + g.buildLimitClause() + orderedMarker
		case 3:
			return g.buildIntAggregate(s) + ", " + g.buildIntAggregate(s), ""
		case 4:
			return pickOption(g.choiceSequence, g.buildIntExpr, g.buildTextExpr)(s,
				1) + ", " + g.buildIntAggregate(s), " GROUP BY 1"
		case 5:
			return g.buildIntExpr(s, 1) + ", " + g.buildTextExpr(s,
				1) + ", " + g.buildIntAggregate(s) + ", " + g.buildAnyTypeAggregate(s), " GROUP BY 1, 2"
		}
		return "DISTINCT " + g.buildIntExpr(s, 1), ""
	})
}

// buildSelect returns a SELECT. buildClauses generates its select list and the clauses after WHERE.
func (g *generator) buildSelect(outer *scope, buildClauses func(*scope) (list, tail string)) string {
	s := &scope{outer: outer}
	from := g.buildFromClause(s)
	s.paths = new([]pathJoin)
	var conjuncts []string
	if outer != nil && g.drawOneIn(12) {
		conjuncts = append(conjuncts, g.buildDisjunction(outer.withoutPaths(), s))
	} else if outer != nil && !g.drawOneIn(4) {
		conjuncts = append(conjuncts,
			fmt.Sprintf("%s %s %s", g.pickColumn(s, g.pickIntColumnName()),
				pickOption(g.choiceSequence, "=", "=", "=", "<"),
				g.pickColumn(outer.withoutPaths(), g.pickIntColumnName())))
	}
	for range pickOption(g.choiceSequence, 0, 0, 1, 1, 2) {
		conjuncts = append(conjuncts, g.buildPredicate(s, 2))
	}
	where := ""
	if len(conjuncts) > 0 {
		where = " WHERE " + strings.Join(conjuncts, " AND ")
	}
	list, tail := buildClauses(s)
	return "SELECT " + list + " FROM " + from + formatPathJoins(*s.paths, list+where+tail) + where + tail
}

// withoutPaths returns a copy of s in which association paths are not allowed, so that no join is added to s.
func (s *scope) withoutPaths() *scope { return &scope{items: s.items, outer: s.outer} }

// buildRelation returns a query with the five standard columns k, a, b, s and n.
func (g *generator) buildRelation(outer *scope) string {
	switch kind := g.drawChoice(12); {
	case kind == 3 && outer != nil:
		return g.buildAsOfQuery(outer, false)
	case kind == 5:
		return g.buildSelect(outer, g.buildGroupByClauses)
	case kind == 6:
		return g.buildSelect(outer, func(s *scope) (string, string) { return "DISTINCT " + g.buildSelectList(s), "" })
	case kind == 7:
		return g.buildSelect(outer, func(s *scope) (string, string) {
			return g.buildSelectList(s), g.buildTopNClauses()
		})
	case kind == 4 && g.drawOneIn(3):
		return g.buildSelect(outer, func(s *scope) (string, string) {
			return "DISTINCT ON (2) " + g.buildSelectList(s), " ORDER BY 2, 1, 3, 4, 5"
		})
	case kind == 8:
		return g.buildSelect(outer, g.buildWindowClauses)
	case kind == 9 && g.trySpendBudget():
		return g.buildPureSetOperation(outer)
	case kind == 10 && g.trySpendBudget():
		return g.buildTaggedBranch("x",
			outer) + " UNION ALL " + g.buildTaggedBranch(pickOption(g.choiceSequence, "y", "y", "x"),
			outer) + " UNION ALL " + g.buildTaggedBranch("z", outer)
	case kind == 11 && g.trySpendBudget():
		return g.buildCTEQuery(outer)
	}
	return g.buildSelect(outer, func(s *scope) (string, string) { return g.buildSelectList(s), "" })
}

func (g *generator) buildPureSetOperation(outer *scope) string {
	left, right := g.buildRelation(outer), g.buildRelation(outer)
	if g.drawOneIn(8) {
		return fmt.Sprintf("(%s) UNION ALL %s FROM (%s) AS named", left,
			formatDialectVariants("BY NAME SELECT s, a, n, k", "SELECT k, a, NULL, s, n"), right)
	}
	operator := pickOption(g.choiceSequence, "UNION ALL", "UNION ALL", "UNION ALL", "UNION", "INTERSECT",
		"INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
	return fmt.Sprintf("(%s) %s (%s)", left, operator, right)
}

func (g *generator) buildTaggedBranch(tag string, outer *scope) string {
	table := g.pickTable(outer)
	return formatDialectVariants(fmt.Sprintf("SELECT * FROM %s WITH CONSTANTS (s = '%s')", table, tag),
		fmt.Sprintf("SELECT k, a, b, '%s'::text AS s, n FROM %s", tag, table))
}

func (g *generator) buildCTEQuery(outer *scope) string {
	g.mayReadLarge = false // the CTE may be joined to itself
	name, definition := g.generateName("c"), g.buildRelation(outer)
	if g.drawOneIn(4) {
		definition = fmt.Sprintf("SELECT %s FROM (%s) AS base UNION SELECT k + 1, b, a, s, n FROM %s WHERE k BETWEEN 0 AND 2", g.formatSelectList("k", "a", "b", "s", "n"), definition, name)
	}
	g.ctes = append(g.ctes, name)
	body := g.buildRelation(outer)
	g.ctes = g.ctes[:len(g.ctes)-1]
	return fmt.Sprintf("WITH RECURSIVE %s AS %s(%s) SELECT * FROM (%s) %s", name,
		pickOption(g.choiceSequence, "", "MATERIALIZED "), definition, body, g.generateName("x"))
}

func (g *generator) formatSelectList(k, a, b, s, n string) string {
	return fmt.Sprintf("%s::%[6]s AS k, %[2]s::%[6]s AS a, %[3]s::%[6]s AS b, %[4]s::text AS s, %[5]s::numeric(24,1) AS n", k, a, b, s, n, g.script.integerType)
}

func (g *generator) buildSelectList(s *scope) string {
	return g.formatSelectList(s.items[0].alias+".k", g.buildIntExpr(s, g.drawChoice(2)), g.buildIntExpr(s, 2),
		g.buildTextExpr(s, 2), g.pickColumn(s, "n"))
}

func (g *generator) pickSortDirection() string {
	return pickOption(g.choiceSequence, "", " DESC", " NULLS FIRST")
}

func (g *generator) buildLimitClause() string {
	count := pickOption(g.choiceSequence, "3", "1", "7", "0", "2", "2500")
	if g.hasParams && g.drawOneIn(4) {
		count = "$1"
	}
	return " LIMIT " + count + pickOption(g.choiceSequence, "", "", " OFFSET 2")
}

// buildTopNClauses returns ORDER BY and LIMIT or FETCH clauses for a query with the five standard columns.
func (g *generator) buildTopNClauses() string {
	order := " ORDER BY " + pickOption(g.choiceSequence, "1", "2", "4", "5") + g.pickSortDirection()
	if g.drawOneIn(6) {
		return order + " FETCH FIRST 2 ROWS WITH TIES"
	}
	return order + ", 1, 2, 3, 4, 5" + g.buildLimitClause()
}
