package differential

import (
	"fmt"
	"strings"
)

// buildAsOfQuery returns a top-N, min or max that has a column of outer as a bound on its sort key. It has the five
// standard columns, or one integer column if isScalar is set.
func (g *generator) buildAsOfQuery(outer *scope, isScalar bool) string {
	s := &scope{outer: outer}
	from, outerRow := g.buildFromClause(s), outer.withoutPaths()
	name := pickOption(g.choiceSequence, "k", "a", "b", "s", "n")
	key := g.pickColumn(s, name)
	buildBound := func() string {
		return fmt.Sprintf("%s %s %s", key, pickOption(g.choiceSequence, "<", "<=", ">", ">="),
			g.pickColumn(outerRow, name))
	}
	conjuncts := []string{buildBound()}
	for range g.drawChoice(3) {
		switch column := pickOption(g.choiceSequence, "a", "b", "s"); g.drawChoice(3) {
		case 0:
			conjuncts = append(conjuncts, g.pickColumn(s, column)+" = "+g.pickColumn(outerRow, column))
		case 1:
			conjuncts = append(conjuncts, buildBound())
		default:
			conjuncts = append(conjuncts, g.buildPredicate(s, 1))
		}
	}
	clauses := " FROM " + from + " WHERE " + strings.Join(conjuncts, " AND ")
	order := " ORDER BY " + key + g.pickSortDirection()
	switch {
	case !isScalar:
		return "SELECT " + g.buildSelectList(s) + clauses + order + ", 1, 2, 3, 4, 5" + g.buildLimitClause()
	case name != "s" && name != "n" && g.drawOneIn(2):
		return fmt.Sprintf(pickOption(g.choiceSequence, "SELECT min(%s)", "SELECT max(%s)",
			"SELECT max(%[1]s) - min(%[1]s)"), key) + clauses
	}
	return "SELECT " + g.buildIntExpr(s, 1) + clauses + order + ", 1 LIMIT 1"
}

// buildDisjunction returns an OR of equalities between left and right, or an equality with any element of an array.
func (g *generator) buildDisjunction(left, right *scope) string {
	if g.drawOneIn(2) {
		left, right = right, left
	}
	pickInt := func(s *scope) string { return g.pickColumn(s, g.pickIntColumnName()) }
	arms := make([]string, 1+g.drawChoice(3))
	for i := range arms {
		switch g.drawChoice(7) {
		case 0:
			arms[i] = fmt.Sprintf("%s IN (%s, %s)", pickInt(right), pickInt(left), pickInt(left))
		case 1:
			arms[i] = fmt.Sprintf("%s = ANY (ARRAY[%s, %s] || %s)", pickInt(right), pickInt(left), pickInt(left),
				pickInt(left))
		case 2:
			arms[i] = fmt.Sprintf("%s = ANY (string_to_array(%s || ',x', ','))", g.pickColumn(right, "s"),
				g.pickColumn(left, "s"))
		case 3:
			arms[i] = fmt.Sprintf("%s = %s AND %s < %s", g.pickColumn(right, "n"), g.pickColumn(left, "n"),
				pickInt(right), pickInt(left))
		case 4:
			arms[i] = pickInt(right) + " IS NULL"
		default:
			arms[i] = pickInt(right) + " = " + pickInt(left)
		}
	}
	return "(" + strings.Join(arms, " OR ") + ")"
}
