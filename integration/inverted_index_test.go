package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// articleSchema has 10,000 rows. Each tag from t0 to t999 is in 10 of them, and each sku in one.
const articleSchema = `
CREATE TABLE article (id int PRIMARY KEY, is_active bool, tags text[], profile jsonb, extra jsonb);
INSERT INTO article SELECT i, i <= 5000, ARRAY['t' || i % 1000, 'all'],
  jsonb_build_object('sku', i, 'tier', i % 5, 'k' || i % 1000, true), jsonb_build_object('codes', ARRAY[i % 1000])
FROM generate_series(1, 10000) i;
CREATE INDEX ON article USING gin (tags);
CREATE INDEX ON article USING gin (profile jsonb_path_ops);
CREATE INDEX ON article USING gin ((extra -> 'codes')) WHERE is_active;
CREATE TABLE request (tag text);
INSERT INTO request VALUES ('t1'), ('t2'), ('absent')`

// expectRowsRead asserts that sql yields expected, and that its scans of article read rowCount rows.
func expectRowsRead(conn *harness.Conn, sql string, expected, rowCount int) {
	conn.ExpectResult(sql, fmt.Sprint(expected))
	conn.ExpectResult(fmt.Sprintf(`SELECT sum(rows_in) FROM coppice.last_query_operators WHERE relation = 'article'
		AND operator LIKE '%%Scan' /* after %s */`, sql), fmt.Sprint(rowCount))
}

func TestInvertedIndexReadsOnlyCandidates(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(articleSchema)
	cases := []struct {
		condition          string
		expected, rowsRead int
	}{
		{"tags @> '{all, t7}'", 10, 10},
		{"tags @> ARRAY['t8']", 10, 10},
		{"ARRAY['t7'] <@ tags", 10, 10},
		{"tags && '{t7, t8, absent}'", 20, 20},
		{"tags <@ '{t7, absent}'", 0, 10},
		{"tags = '{t7, all}'", 10, 10},
		{"lower('T7') = ANY (tags)", 10, 10},
		{"tags @> (SELECT ARRAY[max(tag)] FROM request)", 10, 10},
		{`profile @> '{"sku": 77.0}'`, 1, 1},
		{`profile @> ANY (ARRAY['{"sku": 1}', '{"sku": 2}']::jsonb[])`, 2, 2},
		{"profile ? 'k7'", 10, 10},
		{"profile ?| '{k7, k8}'", 20, 20},
		{"profile ?& '{k7, sku}'", 10, 10},
		{"profile @? '$.sku ? (@ == 5 || @ == 6)'", 2, 2},
		{"profile @@ '$.sku == 5 && $.tier >= 0'", 1, 1},
		{`tags && '{t7, t8}' AND profile @> '{"tier": 2}'`, 10, 10},
		{`tags @> '{t7}' AND id > 5000 OR profile @> '{"sku": 8}'`, 6, 11},
		{"tags @> '{t7}' OR id = 8 OR id IN (7, 9) AND is_active", 12, 12},
		{"extra -> 'codes' @> '7' AND is_active", 5, 5},
		{"extra -> 'codes' @> '8' AND is_active", 5, 5},
		{`profile @> '{"tier": 2}' OR profile @> '{"tier": 3}' AND tags @> '{all}'`, 4000, 4000},
		// The indexes exclude no row for the remaining conditions.
		{"extra -> 'codes' @> '7'", 10, 10000},
		{"tags @> '{all}'", 10000, 10000},
		{"tags @> '{t7}' OR NOT is_active", 5005, 10000},
	}
	for _, c := range cases {
		// Later executions reuse the plan, and then its pipeline.
		for range 4 {
			expectRowsRead(conn, "SELECT count(*) FROM article WHERE "+c.condition, c.expected, c.rowsRead)
		}
	}
	if text := conn.RunQuery("EXPLAIN SELECT id FROM article WHERE tags @> '{t7}'"); !strings.Contains(text,
		"Index Scan using article_tags_idx on article") {
		t.Errorf("the plan does not name the index:\n%s", text)
	}
}

func TestInvertedIndexIsSearchedForEachOuterRow(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(articleSchema)
	for sql, expected := range map[string]int{
		"SELECT count(*) FROM request r JOIN article a ON a.tags @> ARRAY[r.tag]":                        20,
		"SELECT count(*) FROM request r LEFT JOIN article a ON a.tags && ARRAY[r.tag]":                   21,
		"SELECT count(*) FROM request r WHERE EXISTS (SELECT FROM article WHERE tags @> ARRAY[tag])":     2,
		"SELECT count(*) FROM request r WHERE NOT EXISTS (SELECT FROM article WHERE tags @> ARRAY[tag])": 1,
		"SELECT sum((SELECT count(*) FROM article WHERE tags @> ARRAY[tag])) FROM request":               20,
	} {
		expectRowsRead(conn, sql, expected, 20)
	}
	expectRowsRead(conn, `SELECT count(*) FROM request
		WHERE tag = 'other' OR EXISTS (SELECT FROM article WHERE tags @> ARRAY[tag])`, 2, 20)
	const scalarFormat = "SELECT sum((SELECT id + 1 FROM article WHERE tags @> ARRAY[tag] AND id < %d)) FROM request"
	expectRowsRead(conn, fmt.Sprintf(scalarFormat, 1000), 5, 20)
	conn.ExpectError(fmt.Sprintf(scalarFormat, 2000), "21000")
}

func TestInvertedIndexFollowsEachSnapshot(t *testing.T) {
	s := harness.StartServer(t)
	reader, writer := s.Connect(t), s.Connect(t)
	writer.RunQuery(articleSchema)
	const countQuery = "SELECT count(*) FROM article WHERE tags @> '{t7}'"
	reader.RunQuery("BEGIN ISOLATION LEVEL REPEATABLE READ")
	expectRowsRead(reader, countQuery, 10, 10)
	writer.RunQuery(`BEGIN; INSERT INTO article (id, tags) VALUES (0, '{t7}');
		UPDATE article SET tags = '{t7}' WHERE tags @> '{t8}'; DELETE FROM article WHERE profile @> '{"sku": 7}'`)
	expectRowsRead(writer, countQuery, 20, 20)
	expectRowsRead(s.Connect(t), countQuery, 10, 10)
	writer.RunQuery("COMMIT")
	expectRowsRead(reader, countQuery, 10, 10)
	reader.RunQuery("COMMIT")
	expectRowsRead(reader, countQuery, 20, 20)
}

// Each round moves, updates, deletes and inserts rows of several segments, so that compactions relocate the index.
func TestInvertedIndexMatchesSequentialScanAfterWrites(t *testing.T) {
	s := startHTTPServer(t, server.Config{})
	conn := s.Connect(t)
	countCompactions := func() float64 { return scrapeMetrics(t, s)["coppice_compactions_total"] }
	conn.RunQuery(`CREATE TABLE post (id int, views int, tags int[]); CREATE INDEX ON post USING gin (tags);
		INSERT INTO post SELECT i, 0, ARRAY[i % 5, 10 + i % 997] FROM generate_series(1, 140000) i`)
	compareWithScan := func() {
		for _, condition := range []string{
			"tags @> '{77}'", "tags @> '{3}'", "tags @> '{2}' AND tags && '{1, 20, 30}'",
		} {
			sql := "SELECT count(*), sum(id), sum(views) FROM post WHERE "
			conn.ExpectResult(sql+condition, conn.RunQuery(sql+"("+condition+")::int = 1"))
		}
	}
	for round := range 3 {
		compareWithScan()
		conn.RunQuery(fmt.Sprintf(`BEGIN; DELETE FROM post WHERE id / 50000 = %d AND id %% 3 > 0;
			UPDATE post SET views = views + 1 WHERE tags @> '{3}';
			UPDATE post SET tags = '{3, 77}' WHERE tags @> ARRAY[100 + %[1]d];
			INSERT INTO post SELECT -i, 0, ARRAY[i %% 5, 77] FROM generate_series(1, 5000) i`, round))
		compareWithScan()
		compactionCount := countCompactions()
		conn.RunQuery("COMMIT")
		compareWithScan()
		waitUntil(t, "a compaction", func() bool { return countCompactions() > compactionCount })
	}
	compareWithScan()
}
