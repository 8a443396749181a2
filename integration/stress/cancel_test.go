package stress

import (
	"fmt"
	"testing"
	"time"
)

const cancelSetup = `CREATE TABLE big AS SELECT g AS id, (g * 7919::bigint % 10000019)::int AS n, g * 7919::bigint % 10000019 || ' text' AS s FROM generate_series(1, 10000000) g;
	CREATE TABLE small (id int PRIMARY KEY, n int); INSERT INTO small VALUES (1, 1);
	CREATE TABLE long AS SELECT repeat('ab ', 20000) || g AS s FROM generate_series(1, 2000) g;
	CREATE VIEW v0 AS TABLE small;`

// slowStatements are pairs of name and SQL. Each statement spends its time in a different server component.
var slowStatements = [][2]string{
	{"parser", "SELECT 1 IN (" + repeatPattern(300_000, "#", ",") + ")"},
	{"views", "EXPLAIN SELECT * FROM v14"},
	{"join order", "EXPLAIN SELECT FROM " + repeatPattern(400, "small t#",
		", ") + ", small t0 WHERE " + repeatPattern(400, "t#.n = t^.id", " AND ")},
	{"conditions", "EXPLAIN SELECT FROM small WHERE " + repeatPattern(8000, "(n = # AND id <> ^)", " OR ")},
	{"conjuncts", "EXPLAIN SELECT FROM small WHERE " + repeatPattern(8000, "n + # <> id", " AND ")},
	{"subqueries", "EXPLAIN SELECT " + repeatPattern(800, "(SELECT max(n) + # FROM small i WHERE i.n < o.n)",
		", ") + " FROM small o"},
	{"sort", "SELECT id FROM big ORDER BY n OFFSET 9999999"},
	{"text sort", "SELECT id FROM big ORDER BY s DESC OFFSET 9999999"},
	{"numeric sort", "SELECT id FROM big WHERE id < 2000000 ORDER BY n / 7.0 OFFSET 9999999"},
	{"rank", "SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY n % 2 ORDER BY n) r FROM big) w"},
	{"lag", "SELECT max(r) FROM (SELECT lag(s) OVER (ORDER BY n) r FROM big) w"},
	{"moving sum", "SELECT max(r) FROM (SELECT sum(n) OVER (ORDER BY n RANGE 1000 PRECEDING) r FROM big) w"},
	{"moving min", "SELECT max(r) FROM (SELECT min(s) OVER (ORDER BY id ROWS 1000 PRECEDING) r FROM big) w"},
	{"hash join", "SELECT count(*) FROM big a FULL JOIN big b ON a.n * 1000::bigint = b.id * 1000::bigint"},
	{"text join", "SELECT count(*) FROM big a JOIN big b ON a.s || '' = b.s || ''"},
	{"join index", "SELECT count(*) FROM big a JOIN big b ON a.id = b.n"},
	{"skewed join", "SELECT count(*) FROM big a JOIN big b ON a.n % 2 = b.n % 2 AND a.id + b.id < 0"},
	{"nested loop", "SELECT count(*) FROM big a WHERE NOT EXISTS (SELECT FROM big b WHERE a.id + b.id < 0)"},
	{"groups", "SELECT max(c) FROM (SELECT count(*) c FROM big GROUP BY n * 1000::bigint) g"},
	{"text groups", "SELECT max(c) FROM (SELECT count(*) c FROM big GROUP BY s) g"},
	{"count distinct", "SELECT count(DISTINCT s), count(DISTINCT n), sum(DISTINCT id) FROM big"},
	{"percentile", "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY s), mode() WITHIN GROUP (ORDER BY n) FROM big"},
	{"ordered aggregate", "SELECT length(string_agg(s, ',' ORDER BY n)), cardinality(array_agg(n)) FROM big"},
	{"except", "SELECT count(*) FROM (SELECT n FROM big EXCEPT ALL SELECT id FROM big) e"},
	{"deep recursion", "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r"},
	{"wide recursion", "WITH RECURSIVE r (n) AS (SELECT n FROM big UNION SELECT n + 1 FROM r WHERE n < 0) SELECT count(*) FROM r"},
	{"series", "SELECT count(*) FROM generate_series(1, 1e12) g"},
	{"split", "SELECT count(*) FROM long, regexp_split_to_table(s, ' ') p"},
	{"regex", "SELECT count(*) FROM long WHERE s ~ '(a|b| )*a.{30}c'"},
	{"backreference", `SELECT repeat('a', 5000) ~ '^(a*)(a*)(a*)\1\2\3b'`},
	{"long regex", "SELECT regexp_replace(repeat('ab', 20000000), '(a|b)+?b', 'x', 'g') IS NULL"},
	{"like", "SELECT count(*) FROM long WHERE s LIKE '%' || repeat('_', 500) || 'c%'"},
	{"long values", "SELECT max(md5(initcap(reverse(translate(s, 'a', 'é'))))) FROM long"},
	{"numeric", "SELECT max(power(1.0001 + id, 300.5)) FROM big"},
	{"json", "SELECT max(length(to_jsonb(string_to_array(s, ' '))::text)) FROM long"},
	{"update", "UPDATE big SET n = n + 1"},
	{"delete", "DELETE FROM big"},
	{"lock rows", "SELECT FROM big FOR UPDATE"},
	{"add key", "ALTER TABLE big ADD UNIQUE (s)"},
	{"change type", "ALTER TABLE big ALTER n TYPE numeric, ADD extra int DEFAULT 1"},
	{"copy out", "COPY big TO STDOUT"},
}

// Each statement runs with increasing values of statement_timeout. The measured latency includes the rollback and the
// network round trip.
func TestTimeoutsHaveBoundedLatency(t *testing.T) {
	skipUnlessMeasuring(t)
	const (
		maxLatency = 100 * time.Millisecond
		maxTimeout = 3 * time.Second
	)
	c := startServer(t, "--ephemeral").connect(t)
	c.runQuery(cancelSetup + repeatPattern(14, "CREATE VIEW v# AS SELECT a.id, b.n FROM v^ a JOIN v^ b ON a.n = b.id",
		"; "))
	for _, statement := range slowStatements {
		t.Run(statement[0], func(t *testing.T) {
			var worstLatency time.Duration
			for timeout := 20 * time.Millisecond; timeout < maxTimeout; timeout = timeout * 5 / 3 {
				c.runQuery(fmt.Sprint("BEGIN; SET LOCAL statement_timeout = ", timeout.Milliseconds()))
				startTime := time.Now()
				err := c.tryQuery(statement[1])
				worstLatency = max(worstLatency, time.Since(startTime)-timeout)
				c.runQuery("ROLLBACK")
				if err == nil {
					break
				}
				if getSQLState(err) != "57014" {
					t.Fatal(err)
				}
			}
			t.Logf("maximum cancellation latency: %v", worstLatency.Round(time.Millisecond))
			if worstLatency > maxLatency {
				t.Fail()
			}
		})
	}
}
