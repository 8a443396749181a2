package differential

import (
	"fmt"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// maxLiteralFactRows bounds the VALUES rows of t0. It is large enough for the cost model to choose aggregate pushdown.
const maxLiteralFactRows = 40

// buildTable returns SQL that creates and populates table number. Rows with a duplicate key are skipped.
func (g *generator) buildTable(number int) string {
	name, values := getTableName(number), g.script.distinctValueCount
	key := pickOption(g.choiceSequence, "", ", PRIMARY KEY (k)", ", PRIMARY KEY (k)", ", UNIQUE (k)",
		", PRIMARY KEY (k, s)")
	reference, rows := "", values
	if !g.script.satisfiesDeclarations {
		rows = g.drawChoice(values + 3)
	}
	switch number {
	case 0:
		rows = g.drawChoice(maxLiteralFactRows)
		if g.script.satisfiesDeclarations {
			reference = pickOption(g.choiceSequence, "", " REFERENCES t3 (k)", " NOT NULL REFERENCES t3 (k)")
		}
	case 3:
		key = ", PRIMARY KEY (k)"
	}
	check := pickOption(g.choiceSequence, "", "", fmt.Sprintf(" CHECK (b < %d)", values+3),
		" CHECK (b IN (0, 1, 2, 3, 4, 5) OR b > 5)")
	if values == tinySize.distinctValueCount && g.drawOneIn(4) {
		check = " CHECK (b IN (0, 1, 2, 3, 4, 5))"
	}
	sql := fmt.Sprintf("CREATE TABLE %s (k %s, a %s%s, b %s%s, s %s, n numeric(12,1)%s)%s", name,
		pickOption(g.choiceSequence, "int", g.script.integerType),
		g.pickColumnType(), reference, g.pickColumnType(), check, pickOption(g.choiceSequence, "text", "varchar(9)"),
		key, g.script.formatAssociationClause(name))
	var list []string
	for k := range rows {
		list = append(list, g.buildLiteralRow(k, !strings.Contains(key, "PRIMARY")))
	}
	if len(list) > 0 {
		sql += fmt.Sprintf("; INSERT INTO %s VALUES %s ON CONFLICT DO NOTHING", name, strings.Join(list, ", "))
	}
	if g.script.isLarge(name) {
		sql += "; " + g.buildFactInsert() + "; " + g.buildSparseUpdate()
	}
	return sql + g.buildInvertedIndexes(name) + formatDialectVariants(g.buildBTreeIndexes(name), "; ANALYZE "+name)
}

// buildBTreeIndexes returns SQL that creates up to three indexes on table. The reference does not get them, so that its
// order of evaluation stays that of a sequential scan.
func (g *generator) buildBTreeIndexes(table string) (sql string) {
	for range g.drawChoice(4) {
		sql += fmt.Sprintf("; CREATE INDEX ON %s %s", table, pickOption(g.choiceSequence,
			"(a)", "(b DESC)", "(s)", "(n NULLS FIRST)", "(a, b)", "(b, k DESC)", "(s, a)", "(a) WHERE b > 1"))
	}
	return sql
}

// pickColumnType returns an integer type that is no wider than the script's integerType.
func (g *generator) pickColumnType() string {
	return pickOption(g.choiceSequence, g.script.integerType, g.script.integerType, g.script.integerType,
		"int", "smallint")
}

// buildFactInsert returns a bulk INSERT into t0, either sorted by column a or in pseudo-random order.
func (g *generator) buildFactInsert() string {
	values, rows := g.script.distinctValueCount, g.script.minFactRows+g.drawChoice(2000)
	a := pickOption(g.choiceSequence, fmt.Sprintf("i * 7919 %% 10007 %% %d", values),
		fmt.Sprintf("i * %d / %d", values, rows+1))
	if !g.script.satisfiesDeclarations {
		a = "nullif(" + a + ", 2)"
	}
	s := pickOption(g.choiceSequence, "substr('xyz', 1 + i % 3, 1 + i % 5 / 4)",
		"CASE WHEN i % 9 = 0 THEN 'x' ELSE 'w' || i END")
	return fmt.Sprintf("INSERT INTO t0 SELECT i + %d, %s, nullif(i * 4799 %% 10009 %% %d, 3), %s, nullif(i %% 11, 7) * 0.5 FROM generate_series(1, %d) AS g(i)",
		2*values+maxLiteralFactRows, a, values, s, rows)
}

// buildSparseUpdate returns an UPDATE of so few rows of t0 that the subject leaves their values in deltas.
func (g *generator) buildSparseUpdate() string {
	return fmt.Sprintf("UPDATE t0 SET b = nullif(k %% %d, 1), n = nullif(k %% 13, 7) * 0.5 WHERE k %% 67 = 66",
		g.script.distinctValueCount)
}

func (g *generator) buildLiteralRow(k int, nullable bool) string {
	key, a, s := fmt.Sprint(k), g.pickInteger(), g.pickString()
	if !g.script.satisfiesDeclarations {
		a = g.pickValueOrNull(a)
		if g.drawOneIn(6) {
			key = g.pickInteger()
		}
	}
	if nullable {
		s = g.pickValueOrNull(s)
	}
	if nullable && !g.script.satisfiesDeclarations {
		key = g.pickValueOrNull(key)
	}
	return fmt.Sprintf("(%s, %s, %s, %s, %s)", key, a, g.pickValueOrNull(g.pickInteger()), s,
		g.pickValueOrNull(g.pickDecimal()))
}

func (g *generator) pickValueOrNull(value string) string {
	if g.drawOneIn(5) {
		return "NULL"
	}
	return value
}

// buildPlainWrite returns an INSERT, UPDATE or DELETE on table number. It may violate a constraint, and must then fail
// on both servers.
func (g *generator) buildPlainWrite(number int) string {
	name, values := getTableName(number), g.script.distinctValueCount
	g.mayReadLarge = false
	g.hasEffects = true
	g.writtenTables = []string{name}
	g.otherFailures = []pgerr.Code{
		pgerr.NotNullViolation, pgerr.CheckViolation, pgerr.UniqueViolation, pgerr.ForeignKeyViolation,
	}
	target := &scope{items: []fromItem{{alias: "w", relation: name}}}
	switch g.drawChoice(8) {
	case 0:
		return fmt.Sprintf("DELETE FROM %s WHERE %s = %s", name, g.pickIntColumnName(), g.pickInteger())
	case 1:
		return fmt.Sprintf("UPDATE %s SET %s = %s WHERE k = %s", name, g.pickIntColumnName(),
			g.pickValueOrNull(g.pickInteger()), g.pickInteger())
	case 2:
		return fmt.Sprintf("DELETE FROM %s AS w WHERE w.k %% 3 = 1 AND %s", name, g.buildPredicate(target, 2))
	case 3:
		return fmt.Sprintf("UPDATE %s AS w SET %s WHERE %s", name,
			pickOption(g.choiceSequence, "a = b", "b = a", "s = 'y'"), g.buildPredicate(target, 2))
	}
	return fmt.Sprintf("INSERT INTO %s VALUES (%s, %s, %s, %s, %s)", name,
		g.pickValueOrNull(fmt.Sprint(g.drawChoice(values*2))), g.pickValueOrNull(fmt.Sprint(g.drawChoice(values+2))),
		g.pickValueOrNull(g.pickInteger()), g.pickString(), g.pickDecimal())
}
