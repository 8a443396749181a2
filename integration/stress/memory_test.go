package stress

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// maxResidentMB is 1.3 GB in units of 2^20 bytes. The memory limit is 1024 of those units.
	maxResidentMB = 1_300_000_000 >> 20
	hugeSeries    = " generate_series(1, 10000000000) "
)

// runWithMemoryLimit runs workload on a new server with a 1 GB memory limit, while a concurrent client reads and
// writes.
func runWithMemoryLimit(t *testing.T, workload func(s *server)) {
	s := startServer(t, "--ephemeral", "--memory-limit", "1GB")
	otherClient := s.connect(t)
	otherClient.runQuery(
		"CREATE TABLE t (a text); CREATE TABLE other AS SELECT g AS id, 0 AS n FROM generate_series(1, 100000) g")
	stop, done := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(done)
		for {
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
			}
			if err := otherClient.tryQuery(
				"UPDATE other SET n = n + 1 WHERE id = 7; SELECT id % 100, sum(n) FROM other GROUP BY 1"); err != nil {
				done <- err
				return
			}
		}
	}()
	workload(s)
	close(stop)
	if err := <-done; err != nil {
		t.Errorf("the concurrent client failed: %v", err)
	}
	if peakMB := s.readMemoryMB("VmHWM"); peakMB > maxResidentMB {
		t.Errorf("resident memory reached %d MB", peakMB)
	} else {
		t.Logf("resident memory reached %d MB", peakMB)
	}
}

func expectOutOfMemory(t *testing.T, err error) {
	t.Helper()
	if getSQLState(err) != "53200" {
		t.Errorf("got %v, expected SQLSTATE 53200", err)
	}
}

var runawayQueries = [][2]string{
	{"join", "SELECT count(*) FROM" + hugeSeries + "a JOIN" + hugeSeries + "b ON a * 7 = b * 3"},
	{"text join", "SELECT count(*) FROM" + hugeSeries + "a JOIN" + hugeSeries + "b ON a::text = b::text"},
	{"sort", "SELECT g FROM" + hugeSeries + "g ORDER BY g % 1000"},
	{"text sort", "SELECT g FROM" + hugeSeries + "g ORDER BY g::text"},
	{"numeric sort", "SELECT g FROM" + hugeSeries + "g ORDER BY g * 1e40"},
	{"window", "SELECT sum(g) OVER (ORDER BY g % 1000) FROM" + hugeSeries + "g"},
	{"aggregate", "SELECT count(*) FROM" + hugeSeries + "g GROUP BY g * 7919"},
	{"text aggregate", "SELECT max(g::text) FROM" + hugeSeries + "g GROUP BY g::text"},
	{"count distinct", "SELECT count(DISTINCT g * 7919), sum(DISTINCT g * 3) FROM" + hugeSeries + "g"},
	{"string_agg", "SELECT length(string_agg(repeat('x', 100) || g, ',')) FROM" + hugeSeries + "g"},
	{"array_agg", "SELECT cardinality(array_agg(g)) FROM" + hugeSeries + "g GROUP BY g % 100"},
	{"jsonb_agg", "SELECT jsonb_agg(repeat('x', 100)) IS NULL FROM" + hugeSeries + "g GROUP BY g % 10"},
	{"percentile", "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY g) FROM" + hugeSeries + "g"},
	{"recursion", "WITH RECURSIVE r (n) AS (SELECT 'x' UNION ALL SELECT n || g FROM r, generate_series(1, 9) g) SELECT count(*) FROM r"},
	{"distinct recursion",
		"WITH RECURSIVE r (n) AS (SELECT 1::bigint UNION SELECT n * 9 + g FROM r, generate_series(1, 9) g) SELECT count(*) FROM r"},
	{"doubling recursion",
		"WITH RECURSIVE r (n) AS (SELECT 'x' UNION ALL SELECT n || n FROM r) SELECT count(*) FROM r"},
	{"repeat", "SELECT length(repeat('x', 1000000000))"},
	{"many repeats", "SELECT " + repeatPattern(20, "repeat(g || '#', 50000000)",
		", ") + " FROM generate_series(1, 1) g"},
	{"wide batch", "SELECT " + repeatPattern(20, "repeat(g || '#', 20000)",
		", ") + " FROM generate_series(1, 100000) g"},
	{"wide array", "SELECT cardinality(regexp_split_to_array(repeat('x', 200000000), ''))"},
	{"jsonb input", "SELECT jsonb_array_length(('[' || repeat('1,', 100000000) || '1]')::jsonb)"},
	{"array input", "SELECT cardinality(('{' || repeat('1,', 100000000) || '1}')::bigint[])"},
	{"held cursor", "DECLARE c CURSOR WITH HOLD FOR SELECT g FROM" + hugeSeries + "g"},
	{"insert", "INSERT INTO t SELECT repeat('x', 100) || g FROM" + hugeSeries + "g"},
	{"keyed insert", "CREATE TABLE k (a bigint PRIMARY KEY); INSERT INTO k SELECT g * 7919 % 1000000007 FROM" +
		hugeSeries + "g"},
	{"text key", "CREATE TABLE k (a text PRIMARY KEY); INSERT INTO k SELECT repeat('x', 40) || g FROM" +
		hugeSeries + "g"},
	{"returning", "INSERT INTO t SELECT 'x' FROM" + hugeSeries + "g RETURNING repeat(a, 100)"},
}

// infiniteReader is an io.Reader that concatenates the results of generateLine and never returns EOF.
type infiniteReader struct {
	generateLine func(n int) string
	lineNumber   int
	pending      string
}

func (e *infiniteReader) Read(p []byte) (int, error) {
	filled := 0
	for filled < len(p) {
		if e.pending == "" {
			e.lineNumber++
			e.pending = e.generateLine(e.lineNumber)
		}
		n := copy(p[filled:], e.pending)
		filled, e.pending = filled+n, e.pending[n:]
	}
	return filled, nil
}

func copyInfiniteInput(c client) error {
	padding := strings.Repeat("x", 200)
	var rows io.Reader = &infiniteReader{generateLine: func(n int) string { return fmt.Sprint(padding, n, "\n") }}
	_, err := c.CopyFrom(c.t.Context(), rows, "COPY t FROM STDIN")
	return err
}

func TestRunawaysFailWithoutAffectingOtherSessions(t *testing.T) {
	skipUnlessMeasuring(t)
	for _, runaway := range runawayQueries {
		t.Run(runaway[0], func(t *testing.T) {
			runWithMemoryLimit(t, func(s *server) { expectOutOfMemory(t, s.connect(t).tryQuery(runaway[1])) })
		})
	}
	t.Run("copy", func(t *testing.T) {
		runWithMemoryLimit(t, func(s *server) { expectOutOfMemory(t, copyInfiniteInput(s.connect(t))) })
	})
	t.Run("sequential", func(t *testing.T) {
		runWithMemoryLimit(t, func(s *server) {
			c := s.connect(t)
			expectOutOfMemory(t, copyInfiniteInput(c))
			for _, i := range []int{0, 3, 6, 13, 16} {
				expectOutOfMemory(t, c.tryQuery(runawayQueries[i][1]))
			}
			// the failed statements released their memory
			c.runQuery("SELECT g FROM generate_series(1, 10000000) g ORDER BY g % 1000 OFFSET 9999999")
		})
	})
}

func TestSlowReadersUseBoundedMemory(t *testing.T) {
	skipUnlessMeasuring(t)
	runWithMemoryLimit(t, func(s *server) {
		for range 30 {
			c := s.connect(t)
			c.Frontend().Send(&pgproto3.Query{String: "SELECT repeat(g::text, 1000) FROM" + hugeSeries + "g"})
			requireNoError(t, c.Frontend().Flush())
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(3 * time.Second)
	})
}

// Short statements can have very large plans, and a statement text is cached on its second execution.
func TestPlanCachesUseBoundedMemory(t *testing.T) {
	skipUnlessMeasuring(t)
	runWithMemoryLimit(t, func(s *server) {
		c := s.connect(t)
		c.runQuery("CREATE VIEW v0 AS SELECT id, n FROM other; " + repeatPattern(8,
			"CREATE VIEW v# AS TABLE v^ UNION ALL TABLE v^", "; "))
		for i := range 3000 {
			sql := fmt.Sprintf("SELECT n + %d FROM v8 LIMIT 0", i)
			c.runQuery(sql)
			c.runQuery(sql)
		}
		if residentMB := s.readMemoryMB("VmRSS"); residentMB > 512 {
			t.Errorf("resident memory with cached plans is %d MB, expected at most 512", residentMB)
		}
	})
}
