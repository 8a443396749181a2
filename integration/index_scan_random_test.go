package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/engine/tuning/tuningtest"
	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// indexedColumn is a column of the table item. formatValue is an expression that maps the integer %[1]s to a value.
type indexedColumn struct{ name, typeName, formatValue string }

var indexedColumns = []indexedColumn{
	{"small", "smallint", "%[1]s %% 4"},
	{"large", "bigint", "(%[1]s - 20) * 1000000007::bigint"},
	{"amount", "numeric", "round((%[1]s - 20) / 8.0, 1 + %[1]s %% 3)"},
	{"ratio", "float8", "CASE %[1]s WHEN 1 THEN 'NaN' WHEN 2 THEN '-Infinity' ELSE (%[1]s - 20) / 3.0::float8 END"},
	{"label", "text", "substr('aAb%%_', 1 + %[1]s %% 5, %[1]s %% 3) || nullif(%[1]s / 5, 0)"},
	{"code", "varchar(9)", "repeat('x', %[1]s %% 4) || %[1]s / 8"},
	{"padded", "char(4)", "(%[1]s %% 13)::text"},
	{"token", "uuid", "md5(%[1]s::text)::uuid"},
	{"created", "timestamp", "TIMESTAMP '2025-01-01' + %[1]s * INTERVAL '7 hours'"},
	{"duration", "interval", "%[1]s %% 3 * INTERVAL '1 day' - %[1]s * INTERVAL '6 hours'"},
	{"flag", "boolean", "%[1]s %% 3 = 0"},
	{"path", "int[]", "(ARRAY[%[1]s %% 3, %[1]s])[:%[1]s %% 4]"},
}

// indexWorkload generates a table with random indexes, writes to it, and queries that match those indexes.
type indexWorkload struct {
	*rand.Rand
	indexes []generatedIndex
	nextID  int
}

type generatedIndex struct {
	keys      []generatedKey
	predicate string
}

// generatedKey is a column, or the function of it that formatKey applies.
type generatedKey struct {
	indexedColumn
	formatKey              string
	descending, nullsFirst bool
}

func (w *indexWorkload) pickOption(options ...string) string { return options[w.IntN(len(options))] }

func (k generatedKey) formatExpr() string { return fmt.Sprintf(k.formatKey, k.name) }

func (k generatedKey) formatOrder(isReversed, swapsNulls bool) string {
	return k.formatExpr() + map[bool]string{true: " DESC"}[k.descending != isReversed] +
		map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[k.nullsFirst != isReversed != swapsNulls]
}

func (w *indexWorkload) buildSchema() string {
	sql := "DROP TABLE IF EXISTS item; CREATE TABLE item (id int PRIMARY KEY"
	for _, column := range indexedColumns {
		sql += ", " + column.name + " " + column.typeName
	}
	sql += "); " + w.buildInsert(700)
	for range 4 {
		index := generatedIndex{predicate: w.pickOption("", "", "", "small = 1", "large > 0", "token IS NOT NULL")}
		var orders []string
		for _, i := range w.Perm(len(indexedColumns))[:1+w.IntN(3)] {
			key := generatedKey{indexedColumns[i], "%s", w.IntN(3) == 0, w.IntN(3) == 0}
			if key.name == "label" {
				key.formatKey = w.pickOption("%s", "lower(%s)", "(%s || 'z')")
			}
			index.keys, orders = append(index.keys, key), append(orders, key.formatOrder(false, false))
		}
		sql += fmt.Sprintf("; CREATE INDEX ON item (%s)", strings.Join(orders, ", "))
		if index.predicate != "" {
			sql += " WHERE " + index.predicate
		}
		w.indexes = append(w.indexes, index)
	}
	return sql
}

func (w *indexWorkload) buildInsert(rowCount int) string {
	sql := "INSERT INTO item SELECT i"
	for _, column := range indexedColumns {
		sql += ", " + fmt.Sprintf(column.formatValue, fmt.Sprintf("nullif(i * %d %% 1009 %% 40, 7)", 1+w.IntN(1000)))
	}
	w.nextID += rowCount
	return sql + fmt.Sprintf(" FROM generate_series(%d, %d) i", w.nextID-rowCount+1, w.nextID)
}

func (w *indexWorkload) buildWrite() string {
	column, rows := indexedColumns[w.IntN(len(indexedColumns))], fmt.Sprintf("id %% 9 = %d", w.IntN(9))
	return w.pickOption(w.buildInsert(1+w.IntN(90)), "DELETE FROM item WHERE "+rows,
		fmt.Sprintf("UPDATE item SET %s = %s WHERE %s", column.name,
			fmt.Sprintf(column.formatValue, "(id % 37)"), rows))
}

// buildValue returns a constant for key, or a value that depends on the column n of the enclosing query.
func (w *indexWorkload) buildValue(key generatedKey, isCorrelated bool) string {
	seed := fmt.Sprint(w.IntN(42))
	if isCorrelated && w.IntN(2) == 0 {
		seed = "n"
	} else if w.IntN(15) == 0 {
		seed = "NULL::int"
	}
	return fmt.Sprintf(key.formatKey, fmt.Sprintf("(%s)::%s", fmt.Sprintf(key.formatValue, seed), key.typeName))
}

func (w *indexWorkload) buildEquality(key generatedKey, isCorrelated bool) string {
	value, other := w.buildValue(key, isCorrelated), w.buildValue(key, isCorrelated)
	options := []string{" = " + value, " = " + value, " IS NULL", " IS NOT DISTINCT FROM " + value,
		" IN (" + value + ", " + other + ")"}
	if key.name != "path" {
		options = append(options, " = ANY (ARRAY["+other+", "+value+", "+other+"])")
	}
	return key.formatExpr() + w.pickOption(options...)
}

// buildBound returns a condition on the first of keys, or a row comparison of all of them.
func (w *indexWorkload) buildBound(keys []generatedKey, isCorrelated bool) string {
	var exprs, values []string
	for _, key := range keys {
		exprs, values = append(exprs, key.formatExpr()), append(values, w.buildValue(key, isCorrelated))
	}
	operator, other := w.pickOption(" < ", " <= ", " > ", " >= "), w.buildValue(keys[0], isCorrelated)
	options := []string{
		exprs[0] + operator + values[0], values[0] + operator + exprs[0], exprs[0] + " IS NOT NULL",
		exprs[0] + " BETWEEN " + values[0] + " AND " + other,
		"(" + strings.Join(exprs, ", ") + ")" + operator + "(" + strings.Join(values, ", ") + ")",
		"(" + exprs[0] + operator + values[0] + " OR " + w.buildEquality(keys[0], isCorrelated) + ")",
	}
	if keys[0].name == "label" || keys[0].name == "code" || keys[0].name == "padded" {
		options = append(options, "starts_with("+exprs[0]+", "+w.pickOption("'x'", "'A'", "''", other)+")",
			exprs[0]+" LIKE "+w.pickOption("'a%'", `'b\%%'`, "'x_1'", "'xx%'", "'%1'", "'1%'", `'\_%'`))
	}
	return w.pickOption(options...)
}

func (w *indexWorkload) buildQuery() string {
	index, isCorrelated := w.indexes[w.IntN(len(w.indexes))], w.IntN(5) == 0
	conds, equalityCount := []string{"true"}, w.IntN(len(index.keys))
	for _, key := range index.keys[:equalityCount] {
		conds = append(conds, w.buildEquality(key, isCorrelated))
	}
	for range w.IntN(3) {
		conds = append(conds, w.buildBound(index.keys[equalityCount:], isCorrelated))
	}
	if index.predicate != "" {
		conds = append(conds, w.pickOption(index.predicate, index.predicate, "large > 5", "small = 2", "true"))
	}
	if w.IntN(3) == 0 {
		conds = append(conds, w.pickOption("id % 3 = 0", "id % 200 = 1", "small <> 2"))
	}
	from := " FROM item WHERE " + strings.Join(conds, " AND ")
	if w.IntN(8) == 0 {
		from += " OR " + w.buildEquality(w.indexes[w.IntN(len(w.indexes))].keys[0], isCorrelated)
	}
	sql := w.buildSelect(index.keys[w.IntN(equalityCount+1):], from)
	if isCorrelated {
		return "SELECT n, s::text FROM (VALUES (3), (7), (22), (NULL)) v (n), LATERAL (" + sql + ") s ORDER BY 1, 2"
	}
	return sql
}

// buildSelect returns a query whose result does not depend on the order of ties, or on which of equal values is output.
func (w *indexWorkload) buildSelect(keys []generatedKey, from string) string {
	var orders, exprs []string
	isReversed := w.IntN(2) == 0
	for _, key := range keys[:1+w.IntN(len(keys))] {
		orders = append(orders, key.formatOrder(isReversed != (w.IntN(12) == 0), w.IntN(4) == 0))
		exprs = append(exprs, key.formatCanonical(key.formatExpr()))
	}
	order, limit := " ORDER BY "+strings.Join(orders, ", "), w.pickOption("1", "3", "20", "200", "4 OFFSET 9")
	options := []string{
		"SELECT count(*), sum(id)" + from, "SELECT id" + from + order + ", id LIMIT " + limit,
		"SELECT " + strings.Join(exprs, ", ") + from + order + " LIMIT " + limit,
		"SELECT sum(id) FROM (SELECT id" + from + order + " FETCH FIRST 5 ROWS WITH TIES) tied",
	}
	if key := keys[0]; key.name != "token" && key.name != "flag" {
		least, greatest := key.formatCanonical("min("+key.formatExpr()+")"),
			key.formatCanonical("max("+key.formatExpr()+")")
		options = append(options, "SELECT "+w.pickOption(least, greatest, least+", "+greatest)+from)
	}
	return w.pickOption(options...)
}

// formatCanonical returns an expression that prints the same text for equal values of expr, which has the type of k.
func (k generatedKey) formatCanonical(expr string) string {
	switch k.name {
	case "amount":
		return "trim_scale(" + expr + ")"
	case "duration":
		return "extract(epoch FROM " + expr + ")"
	}
	return expr
}

// A query must have the same result through an index as from a sequential scan, for committed rows, for the rows of its
// own transaction, and in a snapshot that is older than the index.
func TestIndexScansMatchSequentialScans(t *testing.T) {
	var thresholds atomic.Pointer[tuning.Thresholds]
	s := harness.StartServerWithConfig(t, server.Config{GetThresholds: thresholds.Load})
	writer, oldReader := s.Connect(t), s.Connect(t)
	queryCount, indexedCount := 0, 0
	for seed := range uint64(8) {
		thresholds.Store(tuningtest.Generate(seed))
		w := &indexWorkload{Rand: rand.New(rand.NewPCG(seed, 1))}
		writer.RunQuery(w.buildSchema())
		oldReader.RunQuery("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM item")
		for round := range 8 {
			writer.RunQuery("BEGIN; " + w.buildWrite() + "; " + w.buildWrite())
			for i := range 20 {
				conn, sql := []*harness.Conn{writer, writer, writer, oldReader}[i%4], w.buildQuery()
				conn.RunQuery("SET coppice.enable_index_scans = off")
				expected := conn.RunQuery(sql)
				conn.RunQuery(fmt.Sprint("RESET coppice.enable_index_scans; SET enable_seqscan = ", i%5 == 0))
				if actual, plan := conn.RunQuery(sql), conn.RunQuery("EXPLAIN "+sql); actual != expected {
					t.Fatalf("seed %d, round %d: %s\nreturned\n%s\nexpected\n%s\n%s", seed, round, sql,
						actual, expected, plan)
				} else if queryCount++; strings.Contains(plan, " using item_") {
					indexedCount++
				}
			}
			writer.RunQuery(w.pickOption("COMMIT", "COMMIT", "ROLLBACK"))
			if round == 5 {
				oldReader.RunQuery("COMMIT")
				writer.RunQuery("VACUUM item")
			}
		}
	}
	if 2*indexedCount < queryCount {
		t.Errorf("%d of %d queries used a B-tree index, expected at least half", indexedCount, queryCount)
	}
}
