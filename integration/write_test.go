package integration

import (
	"fmt"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

func TestConstraintViolationErrorFields(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`CREATE TABLE p (id int PRIMARY KEY, name text NOT NULL, n int CHECK (n > 0)); CREATE UNIQUE INDEX by_name ON p (lower(name));
		CREATE TABLE c (p int REFERENCES p); INSERT INTO p VALUES (1, 'Ann'); INSERT INTO c VALUES (1);
		CREATE ROLE clerk; GRANT UPDATE (n) ON p TO clerk`)
	for _, expected := range []struct{ sql, state, table, name, detail string }{
		{"INSERT INTO p VALUES (1, 'Bo')", "23505", "p", "p_pkey", "Key (id)=(1) already exists."},
		{"INSERT INTO p VALUES (2, 'Bo'), (3, 'ANN')", "23505", "p", "by_name",
			"Key (lower(name))=(ann) already exists."},
		{"INSERT INTO p VALUES (2)", "23502", "p", "name", "Failing row contains (2, null, null)."},
		{"UPDATE p SET n = 0", "23514", "p", "p_n_check", "Failing row contains (1, Ann, 0)."},
		{"UPDATE c SET p = 2", "23503", "c", "c_p_fkey", `Key (p)=(2) is not present in table "p".`},
		{"DELETE FROM p", "23503", "c", "c_p_fkey", `Key (id)=(1) is still referenced from table "c".`},
		{"SET LOCAL ROLE clerk; UPDATE p SET n = 0", "23514", "p", "p_n_check", ""},
	} {
		got := c.ExpectError(expected.sql, expected.state)
		if got.SchemaName != "public" || got.TableName != expected.table ||
			got.ConstraintName+got.ColumnName != expected.name || got.Detail != expected.detail {
			t.Errorf("%s: got %+v", expected.sql, got)
		}
	}
}

func TestWritesRequirePrivileges(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY UNIQUE, open int, secret int); CREATE VIEW v AS SELECT open, secret FROM t;
		CREATE ROLE clerk; GRANT INSERT (open), UPDATE (open), SELECT (open) ON t TO clerk; GRANT DELETE ON v TO clerk; SET ROLE clerk`)
	c.ExpectResult("INSERT INTO t (open) VALUES (1) RETURNING open", "1")
	c.ExpectResult("UPDATE t SET open = open + 1 RETURNING open", "2")
	for _, sql := range []string{
		"INSERT INTO t (secret) VALUES (1)", "UPDATE t SET open = secret", "UPDATE t SET open = 1 WHERE secret > 0",
		"DELETE FROM t",
		"UPDATE t SET open = 1 RETURNING t", "INSERT INTO t (open) VALUES (1) ON CONFLICT (id) DO NOTHING",
		"MERGE INTO t USING (SELECT) s ON true WHEN MATCHED THEN DELETE", "UPDATE v SET open = 1",
		"DELETE FROM v RETURNING secret",
	} {
		c.ExpectError(sql, "42501")
	}
	c.RunQuery("DELETE FROM v")
	c.ExpectResult("SELECT count(*) FROM t", "0")
}

// runConcurrently runs roundCount statements on each of 4 concurrent clients. Any error other than allowedSQLState
// fails the test.
func runConcurrently(
	t *testing.T, server *harness.Server, roundCount int, allowedSQLState string,
	buildStatement func(client, round int) string,
) {
	t.Helper()
	var clients sync.WaitGroup
	for client := range 4 {
		c := server.Connect(t)
		clients.Go(func() {
			for round := range roundCount {
				_, err := c.TryQuery(buildStatement(client, round))
				if pgErr, ok := err.(interface{ SQLState() string }); err != nil &&
					(!ok || pgErr.SQLState() != allowedSQLState) {
					t.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
}

func TestConcurrentUpsertsLoseNoUpdates(t *testing.T) {
	server := harness.StartServer(t)
	c := server.Connect(t)
	c.RunQuery("CREATE TABLE hits (page int PRIMARY KEY, n int)")
	runConcurrently(t, server, 300, "", func(_, round int) string {
		return fmt.Sprintf("INSERT INTO hits VALUES (%d, 1) ON CONFLICT (page) DO UPDATE SET n = hits.n + 1", round/3)
	})
	c.ExpectResult("SELECT count(*), min(n), max(n) FROM hits", "100|12|12")
}

func TestSkipLockedDequeuesEachJobOnce(t *testing.T) {
	server := harness.StartServer(t)
	c, other := server.Connect(t), server.Connect(t)
	c.RunQuery("CREATE TABLE jobs (id int PRIMARY KEY, runs int); INSERT INTO jobs SELECT g, 0 FROM generate_series(1, 200) g")
	const nextJobQuery = "SELECT id FROM jobs WHERE runs = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED"
	c.ExpectResult("BEGIN; "+nextJobQuery, "1")
	other.ExpectResult(nextJobQuery, "2")
	other.ExpectError("SELECT FROM jobs WHERE id = 1 FOR SHARE NOWAIT", "55P03")
	c.RunQuery("ROLLBACK")
	runConcurrently(t, server, 60, "", func(int, int) string {
		return "UPDATE jobs SET runs = runs + 1 WHERE id = (" + nextJobQuery + ")"
	})
	c.ExpectResult("SELECT min(runs), max(runs) FROM jobs", "1|1")
}

func TestConcurrentWritersPreserveReferentialIntegrity(t *testing.T) {
	server := harness.StartServer(t)
	c := server.Connect(t)
	c.RunQuery(`CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p SELECT generate_series(0, 299);
		CREATE TABLE kept (p int REFERENCES p); CREATE TABLE swept (p int REFERENCES p ON DELETE CASCADE)`)
	runConcurrently(t, server, 300, "23503", func(client, round int) string {
		return fmt.Sprintf([]string{"DELETE FROM p WHERE id = %d", "INSERT INTO kept VALUES (%d + 1)",
			"INSERT INTO swept VALUES (%d)", "INSERT INTO swept VALUES (%d + 1)"}[client], round)
	})
	c.ExpectResult("SELECT count(*) FROM (TABLE kept UNION ALL TABLE swept) s WHERE p NOT IN (SELECT id + 0 FROM p)",
		"0")
}
