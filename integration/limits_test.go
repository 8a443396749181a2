package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// panic_at(value, panicValue) simulates a kernel bug: it panics if its arguments are equal.
func init() {
	function.Register(function.DefineScalar(function.NewSignature("panic_at", types.Int4, types.Int4, types.Int4),
		function.CanFail,
		function.MapBinary(func(value, panicValue int64) int64 {
			if value == panicValue {
				panic("a bug in a kernel")
			}
			return value
		})))
}

// uninterruptibleRelease unblocks the SQL function unstoppable(value), which simulates an operation without
// cancellation checks.
var uninterruptibleRelease = make(chan struct{})

func init() {
	function.Register(function.DefineScalar(function.NewSignature("unstoppable", types.Int4, types.Text),
		function.CanFail,
		function.MapUnary(func(string) int64 { <-uninterruptibleRelease; return 1 })))
}

// newLimitedConfig returns a configuration with memoryLimit. settings alternates names and values.
func newLimitedConfig(memoryLimit int64, settings ...string) server.Config {
	config := server.Config{MemoryLimit: memoryLimit, Workers: 4, Settings: map[string]string{}}
	for i := 0; i < len(settings); i += 2 {
		config.Settings[settings[i]] = settings[i+1]
	}
	return config
}

func TestErrorsAndPanicsAbortOnlyTheirTransaction(t *testing.T) {
	c := harness.StartServerWithConfig(t, newLimitedConfig(0)).Connect(t)
	c.RunQuery("CREATE TABLE source AS SELECT g FROM generate_series(1, 500000) g; CREATE TABLE target (a int)")
	expectError := func(err error, sqlState, cause string) {
		t.Helper()
		if e := harness.ExpectSQLState(t, err, sqlState); !strings.Contains(e.Message+e.Where, cause) {
			t.Errorf("error %q (%s) does not contain %q", e.Message, e.Where, cause)
		}
		c.ExpectResult("SELECT count(*) FROM target", "0")
	}
	_, err := c.TryQuery("INSERT INTO target VALUES (1); INSERT INTO target VALEUS (2)")
	expectError(err, "42601", "VALEUS")
	_, err = c.PgConn().CopyFrom(t.Context(),
		strings.NewReader(strings.Repeat("1\n", 100_000)+"x\n"+strings.Repeat("1\n", 100_000)),
		"COPY target FROM STDIN")
	expectError(err, "22P02", "line 100001")
	for _, sql := range []string{
		"INSERT INTO target SELECT panic_at(g, 400000) FROM source",
		"INSERT INTO target SELECT max(panic_at(g, 400000)) FROM source",
		"INSERT INTO target VALUES (panic_at(1, 1))",
	} {
		_, err = c.TryQuery(sql)
		expectError(err, "XX000", "a bug in a kernel")
	}
}

// longRunningQueries run until they are cancelled, each in a different operator.
var longRunningQueries = map[string]string{
	"sleep":     "SELECT pg_sleep(1000)",
	"aggregate": "SELECT sum(g) FROM generate_series(1, 1000000000000) g",
	"join":      "SELECT count(*) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b WHERE a + b < 0",
	"recursion": "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
	"cursor":    "DECLARE c CURSOR WITH HOLD FOR SELECT sum(g) FROM generate_series(1, 1000000000000) g",
}

func TestStatementTimeout(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	for name, sql := range longRunningQueries {
		startTime := time.Now()
		e := c.ExpectError("SET LOCAL statement_timeout = '20ms'; "+sql, "57014")
		// The 5 s bound allows for a heavily loaded machine.
		if elapsed := time.Since(startTime); elapsed > 5*time.Second ||
			!strings.Contains(e.Message, "statement timeout") {
			t.Errorf("%s: %q after %v", name, e.Message, elapsed)
		}
	}
}

func TestTimeoutDoesNotWaitForUninterruptibleFunction(t *testing.T) {
	s := harness.StartServer(t)
	c := s.Connect(t)
	c.RunQuery("CREATE TABLE t (a int)")
	usedBefore := s.MemoryUsed()
	for _, sql := range []string{
		"SELECT unstoppable('folded by the planner')",
		"SELECT unstoppable(g::text) FROM generate_series(1, 1) g",
		"INSERT INTO t SELECT unstoppable(g::text) FROM generate_series(1, 1) g",
	} {
		c.ExpectError("SET LOCAL statement_timeout = '200ms'; "+sql, "57014")
		s.Connect(t).RunQuery("BEGIN; LOCK t NOWAIT; COMMIT")
		select {
		case uninterruptibleRelease <- struct{}{}:
		case <-time.After(time.Second):
			t.Logf("the statement timed out before it called unstoppable: %s", sql)
		}
	}
	c.ExpectResult("SELECT count(*) FROM t", "0")
	if usedAfter := s.MemoryUsed(); usedAfter != usedBefore {
		t.Errorf("%d bytes stay reserved", usedAfter-usedBefore)
	}
}

func TestTimeoutCancelsPlanning(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery("CREATE TABLE v0 (a int, b int)")
	for i := range 14 {
		c.RunQuery(fmt.Sprintf("CREATE VIEW v%d AS SELECT l.a, r.b FROM v%d l JOIN v%[2]d r ON l.b = r.a", i+1, i))
	}
	c.ExpectError("SET LOCAL statement_timeout = '20ms'; EXPLAIN TABLE v14", "57014")
}

func TestCancellation(t *testing.T) {
	s := harness.StartServer(t)
	c, admin := s.Connect(t), s.Connect(t)
	pid := c.PgConn().PID()
	startSleepQuery := func() <-chan error {
		done := c.StartQuery(longRunningQueries["sleep"])
		admin.WaitForResult(fmt.Sprint("SELECT state, query FROM pg_stat_activity WHERE pid = ", pid),
			"active|"+longRunningQueries["sleep"])
		return done
	}

	done := startSleepQuery()
	cancelConn := dialWireClient(t, s)
	cancelConn.sendMessages(&pgproto3.CancelRequest{ProcessID: pid, SecretKey: []byte("none")})
	cancelConn.expectDisconnect()
	admin.ExpectResult(fmt.Sprint("SELECT state FROM pg_stat_activity WHERE pid = ", pid), "active")
	if err := c.PgConn().CancelRequest(t.Context()); err != nil {
		t.Fatal(err)
	}
	harness.ExpectSQLState(t, <-done, "57014")

	// cancellation has no effect on an idle session
	admin.ExpectResult(fmt.Sprintf("SELECT pg_cancel_backend(%d)", pid), "t")
	c.ExpectResult("SELECT 1", "1")

	done = startSleepQuery()
	admin.ExpectResult(fmt.Sprintf("SELECT pg_terminate_backend(%d, 30000)", pid), "t")
	harness.ExpectSQLState(t, <-done, "57P01")
	admin.ExpectResult(fmt.Sprintf("SELECT pg_cancel_backend(%d)", pid), "f")
}

func TestIdleTimeouts(t *testing.T) {
	s := harness.StartServer(t)
	w := connectWireClient(t, s)
	w.expectQueryMessages("BEGIN; SET idle_in_transaction_session_timeout = 20; CREATE TABLE t ()",
		"BEGIN | SET | CREATE TABLE | ready T | FATAL 25P03")
	w.expectDisconnect()
	connectWireClient(t, s).expectQueryMessages("CREATE TABLE t (); SET idle_session_timeout = 20",
		"CREATE TABLE | SET | ready I | FATAL 57P05")
}

func TestConnectionLimits(t *testing.T) {
	s := harness.StartServerWithConfig(t, newLimitedConfig(0, "max_connections", "4"))
	expectRejected := func(parameters ...string) {
		t.Helper()
		_, err := s.Dial(t, parameters...)
		harness.ExpectSQLState(t, err, "53300")
	}
	s.Connect(t).RunQuery("CREATE ROLE solo LOGIN CONNECTION LIMIT 1; CREATE ROLE app LOGIN")
	s.Connect(t, "user=solo")
	expectRejected("user=solo")
	s.Connect(t, "user=app")
	expectRejected("user=app") // the last connection slot is reserved for superusers
	s.Connect(t)
	expectRejected()
}

func TestRunawayStatementsFailAndReleaseMemory(t *testing.T) {
	s := harness.StartServerWithConfig(t, newLimitedConfig(32<<20))
	c := s.Connect(t)
	c.RunQuery("CREATE TABLE t (a text)")
	const hugeSeries = " generate_series(1, 1000000000) "
	usedBefore := s.MemoryUsed()
	for name, sql := range map[string]string{
		"sort":      "SELECT g FROM" + hugeSeries + "g ORDER BY g % 1000",
		"aggregate": "SELECT count(*) FROM" + hugeSeries + "g GROUP BY g::text",
		"join":      "SELECT count(*) FROM" + hugeSeries + "a JOIN" + hugeSeries + "b ON a::text = b::text",
		"recursion": "WITH RECURSIVE r (n) AS (SELECT 'x' UNION ALL SELECT n || g FROM r, generate_series(1, 9) g) SELECT count(*) FROM r",
		"value":     "SELECT length(repeat('x', 500000000))",
		"cursor":    "DECLARE c CURSOR WITH HOLD FOR SELECT g FROM" + hugeSeries + "g",
		"message":   "SELECT '" + strings.Repeat("x", 33<<20) + "'",
	} {
		t.Log(name)
		c.ExpectError(sql, "53200")
		c.ExpectResult("SELECT 1", "1")
		if usedAfter := s.MemoryUsed(); usedAfter != usedBefore {
			t.Errorf("%s left %d bytes reserved", name, usedAfter-usedBefore)
		}
	}
	c.ExpectError("INSERT INTO t SELECT md5(g::text) FROM"+hugeSeries+"g", "53200")
	c.ExpectResult("SELECT count(*) FROM t", "0")
}

func TestSlowReaderDoesNotBlockOtherSessions(t *testing.T) {
	s := harness.StartServerWithConfig(t, newLimitedConfig(32<<20))
	stalled := connectWireClient(t, s)
	stalled.expectQueryMessages("SELECT g FROM generate_series(1, 1000000000000) g", `columns g:20:0 | ["1"]`)
	c := s.Connect(t)
	c.ExpectResult("SELECT count(*) FROM generate_series(1, 3000000) g WHERE g % 3 = 0", "1000000")
	c.ExpectResult("SELECT state, pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE pid <> pg_backend_pid()", "active|t")
}

func TestShutdownDrainsOpenTransactions(t *testing.T) {
	s := harness.StartServer(t)
	idle, committing, uncommitted := connectWireClient(t, s), connectWireClient(t, s), connectWireClient(t, s)
	committing.expectQueryMessages("BEGIN", "BEGIN | ready T")
	uncommitted.expectQueryMessages("BEGIN", "BEGIN | ready T")
	ctx, stopWaiting := context.WithCancel(t.Context())
	defer stopWaiting()
	stopped := make(chan error)
	go func() { stopped <- s.Shutdown(ctx) }()
	idle.expectMessages("FATAL 57P01")
	_, err := s.Dial(t)
	harness.ExpectSQLState(t, err, "57P03")
	committing.expectQueryMessages("CREATE TABLE t (); COMMIT", "CREATE TABLE | COMMIT | ready I | FATAL 57P01")
	stopWaiting()
	uncommitted.expectMessages("FATAL 57P01")
	expectSuccess(t, stopped)
	if used := s.MemoryUsed(); used != 0 {
		t.Errorf("%d bytes are still reserved", used)
	}
}

func TestHTTPEndpoints(t *testing.T) {
	s := harness.StartServerWithConfig(t, server.Config{HTTP: "127.0.0.1:0"})
	s.Connect(t).RunQuery("CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2), (3); SELECT a FROM t")
	for path, expected := range map[string]string{
		"/healthz": "ok", "/metrics": `coppice_operator_rows_total{direction="out",operator="Seq Scan"} 3`,
	} {
		response, err := http.Get("http://" + s.HTTPAddr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil || !strings.Contains(string(body), expected) {
			t.Errorf("%s: got %q, %v; expected %q", path, body, err, expected)
		}
	}
}
