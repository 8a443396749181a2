package integration

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

const deferredSchema = `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
	CREATE TABLE child (parent int REFERENCES parent DEFERRABLE INITIALLY DEFERRED)`

const latestOutcome = `SELECT query, state, sqlstate FROM coppice.queries ORDER BY query_id DESC LIMIT 1`

func TestImplicitCommitFailureMarksStatementFailed(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(deferredSchema)
	c.ExpectError(`INSERT INTO child VALUES (2)`, "23503")
	c.ExpectResult(latestOutcome, "INSERT INTO child VALUES (2)|failed|23503")

	_, err := c.Exec(t.Context(), `INSERT INTO child VALUES ($1)`, 3)
	harness.ExpectSQLState(t, err, "23503")
	c.ExpectResult(latestOutcome, "INSERT INTO child VALUES ($1)|failed|23503")

	c.ExpectError(`WITH w AS (INSERT INTO child VALUES (4)) SELECT 1`, "23503")
	c.ExpectResult(latestOutcome, "WITH w AS (INSERT INTO child VALUES (4)) SELECT 1|failed|23503")

	if _, err := c.Exec(t.Context(), `INSERT INTO child VALUES ($1)`, 1); err != nil {
		t.Fatal(err)
	}
	c.ExpectResult(latestOutcome, "INSERT INTO child VALUES ($1)|finished|")
}

func TestQueryPlannedAtBindIsObservedAtExecute(t *testing.T) {
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(deferredSchema +
		`; CREATE FUNCTION add_child(int) RETURNS void LANGUAGE sql AS 'INSERT INTO child VALUES ($1)'`)
	deltas := measureDeltas(t, s, func() {
		if _, err := c.Exec(t.Context(), `SELECT pg_sleep($1)`, 0.05); err != nil {
			t.Fatal(err)
		}
	})
	const latency = "coppice_query_duration_seconds"
	if count, seconds := deltas[latency+"_count"], deltas[latency+"_sum"]; count != 1 || seconds < 0.05 {
		t.Errorf("got %v queries in %v s, expected 1 in at least 0.05 s", count, seconds)
	}

	_, err := c.Exec(t.Context(), `SELECT add_child($1)`, 2)
	harness.ExpectSQLState(t, err, "23503")
	c.ExpectResult(`SELECT state FROM coppice.queries WHERE query = 'SELECT add_child($1)'`, "failed")
}

func TestLaterFailureDoesNotChangeStatementState(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(deferredSchema)
	c.ExpectError(`BEGIN; INSERT INTO child VALUES (2); COMMIT`, "23503")
	c.ExpectResult(`SELECT state FROM coppice.queries WHERE query LIKE '%VALUES (2)'`, "finished")

	batch := &pgx.Batch{}
	batch.Queue(`INSERT INTO parent VALUES ($1)`, 5)
	batch.Queue(`SELECT 1 / $1::int`, 0)
	harness.ExpectSQLState(t, c.SendBatch(t.Context(), batch).Close(), "22012")
	c.ExpectResult(`SELECT state FROM coppice.queries WHERE query = 'INSERT INTO parent VALUES ($1)'`, "finished")
}

func TestStatementIsListedWhileItWaitsForATableLock(t *testing.T) {
	s := harness.StartServer(t)
	c, holder := s.Connect(t), s.Connect(t)
	const query = `SELECT id FROM parent`
	c.RunQuery(deferredSchema)
	for range 3 { // so that its plan is cached
		c.RunQuery(query)
	}
	holder.RunQuery(`BEGIN; LOCK TABLE parent`)
	done := c.StartQuery(query)
	holder.WaitForResult(`SELECT query FROM coppice.queries WHERE state = 'running'`, query)
	id := holder.RunQuery(`SELECT query_id FROM coppice.queries WHERE state = 'running'`)
	holder.RunQuery(`COMMIT`)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	holder.ExpectResult(`SELECT state, rows_out FROM coppice.queries WHERE query_id = `+id, "finished|1")

	holder.RunQuery(`BEGIN; LOCK TABLE parent`)
	c.RunQuery(`SET lock_timeout = 1`)
	c.ExpectError(query, "55P03")
	c.ExpectResult(latestOutcome, query+"|failed|55P03")
}

// slowConstant is a query whose expression takes minutes to evaluate during constant folding.
const slowConstant = `SELECT repeat('a', 5000) ~ '^(a*)(a*)(a*)\1\2\3b'`

func TestStatementIsListedWhileItIsPlanned(t *testing.T) {
	s := harness.StartServer(t)
	c, observer := s.Connect(t), s.Connect(t)
	for _, statement := range []string{slowConstant, "EXPLAIN " + slowConstant} {
		done := c.StartQuery(statement)
		observer.WaitForResult(`SELECT query, plan FROM coppice.queries WHERE state = 'running'`, statement+"|")
		observer.RunQuery(`SELECT pg_cancel_backend(pid) FROM coppice.queries WHERE state = 'running'`)
		harness.ExpectSQLState(t, <-done, "57014")
		observer.ExpectResult(latestOutcome, statement+"|failed|57014")
	}
	c.RunQuery(`EXPLAIN SELECT 1`)
	c.ExpectError(`SELECT missing`, "42703")
	observer.ExpectResult(`SELECT count(*) FROM coppice.queries`, "2")
}

// The decorrelated plan divides by zero. EXISTS short-circuits before that row, so the statement is re-executed with a
// subplan.
func TestHistoryRecordsPlanOfFinalExecution(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`CREATE TABLE fraction AS SELECT i % 2 AS k, 3000 - i AS divisor FROM generate_series(1, 3000) i;
		CREATE TABLE outer_row AS SELECT i % 2 AS k FROM generate_series(1, 3000) i`)
	const query = `SELECT k FROM outer_row o WHERE EXISTS (SELECT FROM fraction f WHERE f.k = o.k AND 9000 / divisor > 0)`
	c.RunQuery(query)
	c.ExpectResult(`SELECT state, rows_out FROM coppice.queries WHERE query = '`+query+`'`, "finished|3000")
	c.ExpectResult(`SELECT rows_out FROM coppice.last_query_operators WHERE id = 1`, "3000")
	plan := c.RunQuery(`EXPLAIN (ANALYZE, TIMING OFF) ` + query)
	if root, _, _ := strings.Cut(plan, "\n"); !strings.HasSuffix(root, "(actual rows=3000 loops=1)") ||
		!strings.Contains(plan, "\n  SubPlan ") {
		t.Errorf("expected 3000 rows from a subplan in\n%s", plan)
	}
}
