package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

const treeSchema = `
CREATE TABLE node (id int PRIMARY KEY, parent int);
INSERT INTO node SELECT i, i - 1 FROM generate_series(1, 5000) i`

// Each nested subquery is correlated with its immediately enclosing query, and traverses one edge of the node chain.
func TestNestedSubqueriesHaveLinearPlanSize(t *testing.T) {
	const depth, maxOperatorsPerLevel = 40, 8
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(treeSchema)
	// The format arguments are the table's alias number, the enclosing table's alias number, and the nested subquery.
	levelFormats := map[string]string{
		"aggregate": "(SELECT max(%[3]s) FROM node t%[1]d WHERE t%[1]d.parent = t%[2]d.id)",
		"top-N":     "(SELECT %[3]s FROM node t%[1]d WHERE t%[1]d.parent = t%[2]d.id ORDER BY t%[1]d.id LIMIT 1)",
		"lateral":   "(SELECT v FROM node t%[1]d LEFT JOIN LATERAL (SELECT %[3]s AS v LIMIT 1) l ON true WHERE t%[1]d.parent = t%[2]d.id)",
	}
	for name, levelFormat := range levelFormats {
		subquery := fmt.Sprintf("t%d.id", depth)
		for i := depth; i > 0; i-- {
			subquery = fmt.Sprintf(levelFormat, i, i-1, subquery)
		}
		conn.ExpectResult("SELECT "+subquery+" FROM node t0 WHERE id IN (7, 4990) ORDER BY id",
			fmt.Sprint(7+depth, "\n"))
		if conn.RunQuery(fmt.Sprintf("SELECT count(*) <= %d FROM coppice.last_query_operators",
			depth*maxOperatorsPerLevel)) != "t" {
			t.Errorf("%s: the plan has more than %d operators for each level", name, maxOperatorsPerLevel)
		}
	}
}

func TestApplyIsChosenByCost(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(treeSchema)
	const previousSubquery = "(SELECT p.id FROM node p WHERE p.parent < n.parent ORDER BY p.parent DESC LIMIT 1)"
	const siblingSubquery = "(SELECT max(p.parent) FROM node p WHERE p.id = n.parent)"
	cases := []struct {
		sql       string
		isApplied bool
	}{
		{"SELECT " + previousSubquery + " FROM node n", false},
		{"SELECT " + previousSubquery + " FROM node n WHERE id = 77", true},
		{"SELECT (SELECT count(*) FROM node p WHERE p.parent < n.parent) FROM node n", true},
		{"SELECT " + siblingSubquery + " FROM node n WHERE id = 77", true},
		{"SELECT * FROM node n, LATERAL " + siblingSubquery + " s ORDER BY id LIMIT 2", true},
		{"SELECT " + siblingSubquery + " FROM node n", false},
		{"SELECT id FROM node n WHERE id = 77 AND EXISTS (SELECT FROM node p WHERE p.id = n.parent)", false},
	}
	for _, c := range cases {
		if plan := conn.RunQuery("EXPLAIN " + c.sql); strings.Contains(plan, "SubPlan") != c.isApplied {
			t.Errorf("%s: expected isApplied = %t, got\n%s", c.sql, c.isApplied, plan)
		}
	}
}

// A decorrelated subquery must be evaluated only for the outer rows that pass the filter or the LIMIT.
func TestLimitIsPushedBelowDecorrelation(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(treeSchema + "; SET coppice.enable_apply_by_cost = off")
	conn.RunQuery("CREATE VIEW ranked AS SELECT id, (SELECT count(*) FROM node p WHERE p.id < n.id) AS earlier FROM node n")
	for sql, expected := range map[string]string{"WHERE id = 77": "77|76", "ORDER BY id LIMIT 2": "1|0\n2|1"} {
		conn.ExpectResult("SELECT * FROM ranked "+sql, expected)
		conn.ExpectResult("SELECT max(rows_out) <= 5000 FROM coppice.last_query_operators", "t")
	}
}

// The result exceeds the output buffer of a speculative plan. The division fails only on a row that the join
// eliminates.
func TestLargeResultRaisesNoSpuriousError(t *testing.T) {
	const rowCount = 100_000
	conn := harness.StartServerWithConfig(t, server.Config{MemoryLimit: 32 << 20}).Connect(t)
	result := conn.PgConn().ExecParams(t.Context(),
		fmt.Sprintf(`SELECT ratio, repeat('x', 400) || i FROM (SELECT i, 1 / (%[1]d + 1 - i) AS ratio FROM generate_series(1, 2 * %[1]d) i) s
		JOIN generate_series(1, %[1]d) j ON j = i`, rowCount), nil, nil, nil, nil)
	if tag, err := result.Close(); err != nil || tag.RowsAffected() != rowCount {
		t.Errorf("got %q and error %v, expected %d rows", tag, err, rowCount)
	}
}
