package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// startHTTPServer starts a server with the HTTP endpoint enabled and 4 workers.
func startHTTPServer(t *testing.T, config server.Config) *harness.Server {
	config.HTTP, config.Workers = "127.0.0.1:0", 4
	return harness.StartServerWithConfig(t, config)
}

func formatPageURL(s *harness.Server, path string) string {
	return "http://" + s.HTTPAddr().String() + path
}

// fetchURL applies options to a GET request for url, sends it, and returns the status code and body.
func fetchURL(t *testing.T, url string, options ...func(*http.Request)) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, option := range options {
		option(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

// metricSamples maps a series, in the text format of /metrics, to its value.
type metricSamples map[string]float64

func scrapeMetrics(t *testing.T, s *harness.Server) metricSamples {
	t.Helper()
	_, body := fetchURL(t, formatPageURL(s, "/metrics"))
	result := metricSamples{}
	for line := range strings.Lines(body) {
		if separatorIndex := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[separatorIndex:]), 64)
			if err != nil {
				t.Fatalf("%q: %v", line, err)
			}
			result[line[:separatorIndex]] = value
		}
	}
	return result
}

// measureDeltas returns the increase of each series during workload.
func measureDeltas(t *testing.T, s *harness.Server, workload func()) metricSamples {
	before := scrapeMetrics(t, s)
	workload()
	after := scrapeMetrics(t, s)
	for series := range after {
		after[series] -= before[series]
	}
	return after
}

func (s metricSamples) expectValues(t *testing.T, expected metricSamples) {
	t.Helper()
	for series, value := range expected {
		if got, ok := s[series]; !ok || got != value {
			t.Errorf("%s is %v (present: %t), expected %v", series, got, ok, value)
		}
	}
}

func (s metricSamples) filterByPrefix(prefix string) metricSamples {
	result := maps.Clone(s)
	maps.DeleteFunc(result, func(series string, _ float64) bool { return !strings.HasPrefix(series, prefix) })
	return result
}

// The table fact spans many morsels. Each of its 1,000 keys has 300 rows. Each key below 100 has two rows in the table
// twice.
const rowCountSchema = `
	CREATE TABLE fact AS SELECT i AS id, i % 1000 AS k FROM generate_series(0, 299999) i;
	CREATE TABLE twice AS SELECT i % 100 AS k, i AS v FROM generate_series(0, 199) i;
	SET coppice.enable_aggregate_pushdown = off; SET coppice.enable_join_indexes = off; SET coppice.enable_filter_inference = off`

const operatorList = `SELECT id, operator, rows_in, rows_out FROM `

// expectSameCounts asserts that the query history and the metric deltas agree on the operator row counts of c's last
// query.
func expectSameCounts(t *testing.T, c *harness.Conn, deltas metricSamples) (counts string) {
	t.Helper()
	counts = c.RunQuery(operatorList + `coppice.last_query_operators ORDER BY id`)
	last := strings.Split(c.RunQuery(`SELECT query_id, fingerprint, plan FROM coppice.queries WHERE pid = pg_backend_pid() ORDER BY 1 DESC LIMIT 1`), "|")
	c.ExpectResult(operatorList+`coppice.query_operators WHERE query_id = `+last[0]+` ORDER BY id`, counts)
	expected := deltas.filterByPrefix("coppice_operator_rows_total")
	for series := range expected {
		expected[series] = 0
	}
	for line := range strings.SplitSeq(counts, "\n") {
		op := strings.Split(line, "|")
		for i, direction := range []string{"in", "out"} {
			rows, _ := strconv.ParseFloat(op[2+i], 64)
			expected[fmt.Sprintf(`coppice_operator_rows_total{direction=%q,operator=%q}`, direction, op[1])] += rows
			expected[fmt.Sprintf(`coppice_statement_operator_rows_total{direction=%q,fingerprint=%q,node=%q,operator=%q,plan=%q}`,
				direction, last[1], op[0], op[1], last[2])] = rows
		}
	}
	deltas.expectValues(t, expected)
	return counts
}

type explainedNode struct {
	Type  string `json:"Node Type"`
	Read  int64  `json:"Rows Read"`
	Rows  int64  `json:"Actual Rows"`
	Plans []explainedNode
}

// appendLines appends n and its descendants to list in preorder, in the row format of operatorList.
func (n explainedNode) appendLines(list []string) []string {
	inputRowCount := n.Read
	for _, input := range n.Plans {
		inputRowCount += input.Rows
	}
	list = append(list, fmt.Sprintf("%d|%s|%d|%d", len(list)+1, n.Type, inputRowCount, n.Rows))
	for _, input := range n.Plans {
		list = input.appendLines(list)
	}
	return list
}

func TestOperatorRowCountsAreExactAndConsistent(t *testing.T) {
	for name, test := range map[string]struct {
		reduction, query string
		// expectedLines lists the operators whose row counts are determined by the data.
		expectedLines    []string
		filteredRowCount float64
	}{
		"filter and grouping": {"off", `SELECT k, count(*) FROM fact WHERE id % 3 = 0 GROUP BY k`,
			[]string{"Seq Scan|300000|100000", "Aggregate|100000|1000"}, 0},
		"join that multiplies": {"off", `SELECT sum(id + v) FROM fact JOIN twice USING (k)`,
			[]string{"Seq Scan|300000|300000", "Seq Scan|200|200", "Hash Join|300200|60000", "Aggregate|60000|1"}, 0},
		"semi-join reduction": {"on", `SELECT sum(id + v) FROM fact JOIN twice USING (k)`,
			[]string{"Seq Scan|300000|30000", "Hash Join|30200|60000"}, 270000},
		"outer join streamed to the client": {"off", `SELECT id, v FROM fact LEFT JOIN twice USING (k)`,
			[]string{"Hash Join|300200|330000"}, 0},
		"union": {"off", `SELECT k FROM fact WHERE k % 2 = 0 UNION ALL SELECT k FROM twice`,
			[]string{"Append|150200|150200"}, 0},
		"limit over a grouping": {"off", `SELECT k, count(*) FROM fact GROUP BY k ORDER BY 2, 1 LIMIT 7`,
			[]string{"Aggregate|300000|1000", "Sort|1000|7", "Limit|7|7"}, 0},
		"limit that stops a scan": {"off", `SELECT v FROM twice LIMIT 7 OFFSET 2`,
			[]string{"Seq Scan|200|200", "Limit|200|7"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := startHTTPServer(t, server.Config{})
			c := s.Connect(t)
			c.RunQuery(rowCountSchema + `; SET coppice.enable_semi_join_reduction = ` + test.reduction)
			deltas := measureDeltas(t, s, func() { c.RunQuery(test.query) })
			counts := expectSameCounts(t, c, deltas)
			for _, expectedLine := range test.expectedLines {
				if !strings.Contains(counts+"\n", "|"+expectedLine+"\n") {
					t.Errorf("no %s in\n%s", expectedLine, counts)
				}
			}
			deltas.expectValues(t, metricSamples{
				"coppice_semi_join_reduced_rows_total":   test.filteredRowCount,
				"coppice_intermediate_result_rows_count": float64(strings.Count(counts, "\n") + 1),
			})
			var explained []struct{ Plan explainedNode }
			if err := json.Unmarshal([]byte(c.RunQuery(`EXPLAIN (ANALYZE, FORMAT JSON) `+test.query)),
				&explained); err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(explained[0].Plan.appendLines(nil), "\n"); got != counts {
				t.Errorf("EXPLAIN ANALYZE has\n%s\nand the views have\n%s", got, counts)
			}
		})
	}
}

func TestCountsWhenALimitStopsParallelWorkers(t *testing.T) {
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(rowCountSchema)
	expectSameCounts(t, c, measureDeltas(t, s, func() {
		c.RunQuery(`SELECT id FROM fact WHERE id % 3 = 0 LIMIT 30000`)
	}))
	c.ExpectResult(`SELECT rows_out, rows_in >= rows_out FROM coppice.last_query_operators WHERE operator = 'Limit'`,
		"30000|t")
}

// The sequence independently counts the rows that reached the aggregate.
func TestCountsOfACancelledQuery(t *testing.T) {
	s := startHTTPServer(t, server.Config{})
	c, observer := s.Connect(t), s.Connect(t)
	c.RunQuery(`CREATE SEQUENCE seen`)
	deltas := measureDeltas(t, s, func() {
		done := c.StartQuery(`SELECT sum(nextval('seen')) FROM generate_series(1, 1e15::int8)`)
		observer.WaitForResult(`SELECT count(*) FROM coppice.queries WHERE state = 'running' AND largest_result > 1`,
			"1")
		observer.RunQuery(`SELECT pg_cancel_backend(pid) FROM coppice.queries WHERE state = 'running'`)
		harness.ExpectSQLState(t, <-done, "57014")
	})
	expectSameCounts(t, c, deltas)
	deltas.expectValues(t, metricSamples{`coppice_errors_total{class="57"}`: 1, "coppice_running_queries": 0})
	c.ExpectResult(`SELECT state, sqlstate FROM coppice.queries`, "failed|57014")
	c.ExpectResult(`SELECT rows_in = (SELECT last_value FROM seen), rows_out FROM coppice.last_query_operators WHERE operator = 'Aggregate'`, "t|0")
}

func TestOperatorTimeExcludesInputTime(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`SELECT * FROM (SELECT i FROM generate_series(1, 3) i WHERE pg_sleep(0.05 + 0 * i) IS NOT NULL) s LIMIT 5`)
	c.ExpectResult(`SELECT sum(time_ms) >= 150, sum(time_ms) FILTER (WHERE operator = 'Limit') < sum(time_ms) / 2 * 0.9
		FROM coppice.last_query_operators`, "t|t")
}

func TestServerMetrics(t *testing.T) {
	s := startHTTPServer(t, server.Config{DataDir: t.TempDir(), MemoryLimit: 1 << 30})
	c := s.Connect(t)
	c.RunQuery(`CREATE TABLE a (k int); CREATE TABLE b (k int); CREATE TABLE keyed (k int PRIMARY KEY);
		INSERT INTO a VALUES (1); INSERT INTO b VALUES (1), (1);
		CREATE VIEW v AS SELECT a.k, keyed.k AS other FROM a LEFT JOIN keyed ON keyed.k = a.k;
		CREATE FUNCTION raises() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'no' USING ERRCODE = 'ZY123'; END $$`)
	measureDeltas(t, s, func() {
		c.RunQuery(`SELECT k FROM v`)
		c.RunQuery(`SELECT k FROM v`)
		c.RunQuery(`SELECT a.k FROM a LEFT MANY TO ONE JOIN b ON b.k = a.k`)
		c.RunQuery(`SELECT a.k FROM a LEFT JOIN b ON b.k = a.k`)
		c.ExpectError(`SELECT 1 / (k - 1) FROM a`, "22012")
		c.ExpectError(`SELECT raises()`, "ZY123")
		c.RunQuery(`INSERT INTO a VALUES (2)`)
		c.RunQuery(`CHECKPOINT`)
		_, err := s.Dial(t, "dbname=missing")
		harness.ExpectSQLState(t, err, "3D000")
		c.RunQuery(`BEGIN`)
	}).expectValues(t, metricSamples{
		`coppice_rewrites_total{rule="prune_join"}`:           2,
		`coppice_broken_declarations_total{found_by="query"}`: 1,
		`coppice_errors_total{class="22"}`:                    1,
		`coppice_errors_total{class="3D"}`:                    1,
		`coppice_errors_total{class="other"}`:                 1,
		`coppice_connections{state="idle in transaction"}`:    1,
		"coppice_query_duration_seconds_count":                9,
		"coppice_log_records_total":                           1,
		"coppice_checkpoints_total":                           1,
	})
	current := scrapeMetrics(t, s)
	current.expectValues(t, metricSamples{"coppice_memory_limit_bytes": 1 << 30, "coppice_log_size_bytes": 0})
	for _, series := range []string{
		"coppice_memory_used_bytes", "coppice_memory_stored_bytes", "coppice_log_written_bytes_total",
		"coppice_checkpoint_seconds_total",
	} {
		if current[series] <= 0 {
			t.Errorf("%s is %v", series, current[series])
		}
	}
}

func TestFingerprintsIgnoreLiterals(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`CREATE TABLE t (k int, s text)`)
	seen := map[string]bool{}
	for _, equivalentQueries := range [][]string{
		{`SELECT s FROM t WHERE k = 1`, `SELECT s FROM t WHERE k = 2`, `SELECT s FROM t WHERE k = 3`,
			`select x.s from t x where k=-4 -- four`},
		{`SELECT s FROM t WHERE k > 1`},
		{`SELECT k FROM t WHERE k = 1`},
		{`SELECT k FROM t WHERE s IN ('a', 'b')`, `SELECT k FROM t WHERE s IN ('c', 'd', 'e')`},
		{`INSERT INTO t VALUES (1, 'a'), (2, 'b')`, `INSERT INTO t VALUES (3, 'c'), (4, 'd'), (5, 'e')`},
	} {
		var fingerprints []string
		for _, query := range equivalentQueries {
			c.RunQuery(query)
			fingerprints = append(fingerprints,
				c.RunQuery(`SELECT fingerprint FROM coppice.queries ORDER BY query_id DESC LIMIT 1`))
			if got := fingerprints[len(fingerprints)-1]; got != fingerprints[0] || seen[got] {
				t.Errorf("%s has the fingerprint %s, after %v", query, got, fingerprints)
			}
		}
		seen[fingerprints[0]] = true
	}
}

func TestSeriesCardinalityIsBounded(t *testing.T) {
	const columnCount = 100
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	var names []string
	for i := range columnCount {
		names = append(names, fmt.Sprintf("'secret' AS secret_%d", i))
	}
	c.RunQuery(`CREATE TABLE secret_table AS SELECT ` + strings.Join(names, ", "))
	c.RunQuery(`SELECT 1 FROM secret_table` + strings.Repeat(` UNION ALL SELECT 1 FROM secret_table`, 100))
	var initialSeriesCount int
	for i := range columnCount {
		var batch strings.Builder
		for j := range columnCount {
			fmt.Fprintf(&batch, "SELECT secret_%d FROM secret_table WHERE secret_%d <> 'secret %d';", i, j,
				i*columnCount+j)
		}
		c.RunQuery(batch.String())
		if i == 0 {
			initialSeriesCount = len(scrapeMetrics(t, s))
		}
	}
	c.ExpectResult(`SELECT count(DISTINCT fingerprint) >= 1000, count(*) <= 1124 FROM coppice.queries`, "t|t")
	allSamples := scrapeMetrics(t, s)
	statementSeriesCount := len(allSamples.filterByPrefix("coppice_statement_"))
	t.Logf("%d series, %d of them by statement", len(allSamples), statementSeriesCount)
	if statementSeriesCount == 0 || statementSeriesCount > 1000 || len(allSamples) > initialSeriesCount+8 {
		t.Errorf("after 100 statements there were %d series", initialSeriesCount)
	}
	for series := range allSamples {
		if strings.Contains(series, "secret") {
			t.Errorf("series %s contains user-supplied text", series)
		}
	}
}

func TestSlowQueryLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	c := harness.StartServerWithConfig(t, server.Config{Logger: slog.New(slog.NewTextHandler(file, nil))}).Connect(t)
	c.RunQuery(`SELECT 'by default', pg_sleep(0.01)`)
	c.RunQuery(`SET log_min_duration_statement = '1h'`)
	c.RunQuery(`SELECT 'too quick'`)
	c.RunQuery(`SET log_min_duration_statement = 5`)
	c.RunQuery("SELECT 'one\nlevel=ERROR', pg_sleep(0.01)")
	id := c.RunQuery(`SELECT max(query_id) FROM coppice.queries`)
	c.RunQuery(`SELECT pg_sleep(0.01); CREATE ROLE bi PASSWORD /* here */ 'hunter2'`)
	c.RunQuery(`DO $$ BEGIN PERFORM pg_sleep(0.01); ALTER ROLE bi PASSWORD 'hunter2'; END $$`)
	c.ExpectResult(`SELECT count(*) FROM coppice.queries WHERE query LIKE '%hunter' || 2 || '%'`, "0")
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for text, expected := range map[string]bool{
		`msg="slow query" duration=`: true, `CREATE ROLE bi PASSWORD …"`: true, "by default": false,
		"too quick": false, "hunter2": false,
		`user=postgres database=postgres query_id=` + id + ` query="SELECT 'one\nlevel=ERROR', pg_sleep(0.01)"`: true,
	} {
		if strings.Contains(string(content), text) != expected {
			t.Errorf("expected presence of %q to be %t in the log:\n%s", text, expected, content)
		}
	}
}
