package differential

import (
	"fmt"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// keyedTable and unkeyedTable are the targets of writes with effects. Each has a CHECK that rejects b = 5, and a view
// whose CHECK OPTION rejects a = 4.
const keyedTable, unkeyedTable = "keyed", "unkeyed"

func (g *generator) buildWriteTargets() string {
	var statements []string
	for _, table := range []string{keyedTable, unkeyedTable} {
		key := ""
		if table == keyedTable {
			key = " PRIMARY KEY"
		}
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE %s (k %s%s, a %[2]s, b %[2]s DEFAULT %[4]s CHECK (b <> 5), s text, n numeric(24,1))",
				table, g.script.integerType, key, pickOption(g.choiceSequence, "1", "log_plpgsql(0, 1)")),
			fmt.Sprintf("INSERT INTO %s SELECT i, i * %d %% 6, nullif(i %% 5, 3), 'x', 1 FROM generate_series(0, 7) AS i", table, 1+g.drawChoice(5)),
			fmt.Sprintf("CREATE VIEW %s_view AS SELECT * FROM %[1]s WHERE a IS DISTINCT FROM 4 WITH CHECK OPTION",
				table),
			fmt.Sprintf("GRANT ALL ON %s, %[1]s_view TO %s", table, readerRole))
	}
	return strings.Join(append(statements, "DELETE FROM call_log"), ";\n")
}

// writeTarget is a table or a view that a statement writes, under the alias w.
type writeTarget struct{ relation, table string }

func (t writeTarget) isView() bool { return t.relation != t.table }

func (t writeTarget) isSecured() bool { return t.table == "secret" }

// newScope returns a scope with the target and the items of the given aliases.
func (t writeTarget) newScope(aliases ...string) effectScope {
	s := &scope{items: []fromItem{{alias: "w", isSecured: t.isSecured()}}}
	for _, alias := range aliases {
		s.items = append(s.items, fromItem{alias: alias})
	}
	return effectScope{scope: s}
}

// pickTarget returns the table or one of its views.
func (g *generator) pickTarget(table string) writeTarget {
	target := writeTarget{relation: table, table: table}
	switch {
	case target.isSecured() && g.isReader:
		target.relation = pickOption(g.choiceSequence, "barrier_view", "stacked_view", "implicit_view")
	case target.isSecured():
		target.relation = pickOption(g.choiceSequence, "barrier_view", "stacked_view")
	case g.drawOneIn(4):
		target.relation += "_view"
	}
	if target.isView() {
		g.addFeature(featureViewWrite)
	}
	g.writtenTables = append(g.writtenTables, table)
	return target
}

// buildEffectWrite returns a write whose expressions have effects.
func (g *generator) buildEffectWrite() string {
	g.hasEffects = true
	g.budget = 2
	g.mayReadLarge = false
	g.chooseRole()
	if g.isReader {
		g.addFeature(featurePrivileges)
		g.otherFailures = append(g.otherFailures, pgerr.InsufficientPrivilege)
	}
	failure := g.pickQueryFailure()
	if g.drawOneIn(4) {
		failure = pickOption(g.choiceSequence, pgerr.UniqueViolation, pgerr.CheckViolation,
			pgerr.WithCheckOptionViolation, pgerr.CardinalityViolation)
	}
	g.chooseFailure(failure)
	switch g.drawChoice(6) {
	case 4:
		return g.buildMerge()
	case 5:
		return g.buildModifyingCTE()
	}
	target := g.pickTarget(pickOption(g.choiceSequence, keyedTable, keyedTable, unkeyedTable, "secret"))
	write := g.buildDML(target)
	if g.drawOneIn(2) {
		write += g.buildReturning(target, false)
	}
	return write
}

func (g *generator) buildDML(target writeTarget) string {
	return pickOption(g.choiceSequence, g.buildUpdate, g.buildInsert, g.buildDelete, g.buildUpdate,
		g.buildInsert)(target)
}

func (g *generator) buildReturning(target writeTarget, needsVolatile bool) string {
	g.addFeature(featureReturning)
	e := target.newScope()
	e.needsVolatile = needsVolatile
	return " RETURNING " + g.buildEffectList(e)
}

// constrainValue reduces value, which is assigned to column a or b, modulo 6. It maps the invalid value to NULL unless
// g.failure is the SQLSTATE of that column's constraint.
func (g *generator) constrainValue(column, value string) string {
	invalid, failure := 4, pgerr.WithCheckOptionViolation
	if column == "b" {
		invalid, failure = 5, pgerr.CheckViolation
	}
	if g.failure == failure {
		return value + " % 6"
	}
	return fmt.Sprintf("nullif(%s %% 6, %d)", value, invalid)
}

// buildRow returns the five values of a row to insert, from the item with the given alias.
func (g *generator) buildRow(alias, a, b string) string {
	return fmt.Sprintf("%s.k, %s, %s, %[1]s.s, %[1]s.n", alias, g.constrainValue("a", a), g.constrainValue("b", b))
}

// buildKeySource returns a FROM item with the alias x whose rows are ordered, and whose k is not NULL.
func (g *generator) buildKeySource(isUnique bool) string {
	distinct := ""
	if isUnique {
		distinct = "DISTINCT ON (1) "
	}
	e, from := g.buildItem(nil, false)
	return fmt.Sprintf("(SELECT %scoalesce(%s + %d, 0) %% 12 AS k, a, b, s, n FROM %s%s ORDER BY 1, 2, 3, 4, 5 LIMIT 12) AS x",
		distinct, g.pickOperand(e), g.drawChoice(8), from, g.buildPureFilter(e))
}

func (g *generator) buildInsert(target writeTarget) string {
	g.addFeature(featureInsert)
	insert := "INSERT INTO " + target.relation + " AS w "
	if target.table == unkeyedTable && !g.drawOneIn(3) {
		return fmt.Sprintf("%sSELECT %s FROM %s AS x", insert, g.buildRow("x", "x.a", "x.b"),
			g.buildSubrelation(nil, consumer{}))
	}
	hasDoUpdate := target.table == keyedTable && g.drawOneIn(2)
	if g.drawOneIn(4) {
		key := g.drawChoice(11)
		insert += fmt.Sprintf("VALUES (%d, %s, DEFAULT, 'y', 2.5), (%d, 1, %s, 'z', NULL)",
			key, g.constrainValue("a", g.buildVolatileCall(g.pickInteger())), key+1,
			g.constrainValue("b", g.buildVolatileCall(g.pickInteger())))
	} else {
		e := effectScope{scope: &scope{items: []fromItem{{alias: "x"}}}}
		source := g.buildKeySource(hasDoUpdate && g.failure != pgerr.CardinalityViolation || g.drawOneIn(2))
		insert += fmt.Sprintf("SELECT %s FROM %s%s", g.buildRow("x", g.buildEffect(e, 1), g.buildEffect(e, 0)), source,
			g.buildEffectFilter(e))
	}
	if !hasDoUpdate && (target.table == unkeyedTable || g.failure == pgerr.UniqueViolation) {
		return insert
	}
	g.addFeature(featureOnConflict)
	if !hasDoUpdate {
		return insert + " ON CONFLICT DO NOTHING"
	}
	e := target.newScope("excluded")
	return insert + " ON CONFLICT (k) DO UPDATE SET " + g.buildAssignments(e) + g.buildEffectFilter(e)
}

// buildAssignments returns a SET list. It always assigns a, which an upsert through a view needs to satisfy the CHECK
// OPTION.
func (g *generator) buildAssignments(e effectScope) string {
	kind := g.drawChoice(5)
	if kind == 2 {
		e = e.enterSubquery()
	}
	a := g.constrainValue("a", g.buildEffect(e, 2))
	switch {
	case kind == 1:
		return fmt.Sprintf("a = %s, b = %s", a, g.constrainValue("b", g.buildEffect(e, 1)))
	case kind == 2 && !g.hasRowAssignment:
		// PostgreSQL 16 confuses the values of two multi-column assignments in one MERGE.
		g.hasRowAssignment = true
		return fmt.Sprintf("(a, b) = (SELECT %s, %s)", a, g.constrainValue("b", g.buildEffect(e, 0)))
	case kind == 3:
		return fmt.Sprintf("a = %s, b = DEFAULT, s = %s", a, g.pickString())
	}
	return "a = " + a
}

// buildTargetFilter returns the clauses that select the target rows, and the scope of the other clauses. A target row
// joins at most one source row; otherwise the result would depend on the plan.
func (g *generator) buildTargetFilter(target writeTarget, joinKeyword string) (e effectScope, clauses string) {
	e = target.newScope()
	switch kind := g.drawChoice(5); {
	case kind == 2:
		return e, " WHERE " + g.buildPredicate(e.scope, 2)
	case kind == 3 && target.isSecured():
		return e, " WHERE " + keepAboveBarrier(g.buildEffectCondition(e, 1), "w")
	case kind == 3 && !target.isView(): // the condition of any other view is a second conjunct
		return e, " WHERE " + g.buildEffectCondition(e, 1)
	case kind == 4:
		clauses = fmt.Sprintf(" %s %s WHERE x.k = %s", joinKeyword, g.buildKeySource(true), g.pickOperand(e))
		return target.newScope("x"), clauses
	}
	return e, " WHERE " + g.buildGuard(g.pickOperand(e))
}

func (g *generator) buildUpdate(target writeTarget) string {
	g.addFeature(featureUpdate)
	e, clauses := g.buildTargetFilter(target, "FROM")
	assignments := g.buildAssignments(e)
	if g.failure == pgerr.UniqueViolation && target.table == keyedTable {
		assignments += fmt.Sprint(", k = ", g.drawChoice(12))
	}
	return "UPDATE " + target.relation + " AS w SET " + assignments + clauses
}

func (g *generator) buildDelete(target writeTarget) string {
	g.addFeature(featureDelete)
	_, clauses := g.buildTargetFilter(target, "USING")
	return "DELETE FROM " + target.relation + " AS w" + clauses
}

func (g *generator) buildMerge() string {
	g.addFeature(featureMerge)
	table := pickOption(g.choiceSequence, keyedTable, unkeyedTable)
	g.writtenTables = append(g.writtenTables, table)
	matched := writeTarget{relation: table, table: table}.newScope("x")
	unmatched := effectScope{scope: &scope{items: matched.items[1:]}}
	buildCondition := func(e effectScope) string {
		return " AND " + pickOption(g.choiceSequence, g.buildGuard(g.pickOperand(e)), g.buildEffectCondition(e, 1))
	}
	buildAction := func() string {
		if g.drawOneIn(3) {
			return pickOption(g.choiceSequence, "DELETE", "DO NOTHING")
		}
		return "UPDATE SET " + g.buildAssignments(matched)
	}
	source := g.buildKeySource(table == keyedTable || g.failure != pgerr.CardinalityViolation)
	merge := fmt.Sprintf("MERGE INTO %s AS w USING %s ON w.k = x.k", table, source)
	if g.drawOneIn(2) {
		merge += " WHEN MATCHED" + buildCondition(matched) + " THEN " + buildAction()
	}
	merge += " WHEN MATCHED THEN " + buildAction()
	if !g.drawOneIn(4) {
		merge += " WHEN NOT MATCHED"
		if g.drawOneIn(2) {
			merge += buildCondition(unmatched)
		}
		merge += " THEN INSERT VALUES (" + g.buildRow("x", g.buildEffect(unmatched, 1), g.pickOperand(unmatched)) + ")"
	}
	return merge
}

// buildModifyingCTE returns a statement with a data-modifying CTE, which runs to completion regardless of how many of
// its rows are read.
func (g *generator) buildModifyingCTE() string {
	g.addFeature(featureModifyingCTE)
	target := g.pickTarget(pickOption(g.choiceSequence, keyedTable, keyedTable, "secret"))
	with := "WITH changed AS (" + g.buildDML(target) + g.buildReturning(target, true) + ") "
	e := effectScope{scope: &scope{items: []fromItem{{alias: "changed"}}}}
	switch g.drawChoice(5) {
	case 1:
		return with + "SELECT " + g.buildEffectList(e) + " FROM changed" + g.buildEffectFilter(e)
	case 2:
		return with + pickOption(g.choiceSequence, "SELECT 1", "SELECT 1 FROM changed LIMIT 1",
			"SELECT * FROM changed LIMIT 0", "SELECT count(*) FROM changed")
	case 3:
		return with + "SELECT * FROM changed UNION ALL SELECT * FROM " + target.relation
	case 4:
		return with + "INSERT INTO " + g.pickTarget(unkeyedTable).relation + " SELECT " + g.buildRow("changed",
			g.buildEffect(e, 1), "changed.b") + " FROM changed"
	}
	return with + "SELECT * FROM changed"
}
