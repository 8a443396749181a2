package stress

import (
	"fmt"
	"testing"
)

// wideText is an expression for 128 bytes of text that differ for each value of seed.
func wideText(seed string) string { return fmt.Sprintf("repeat(md5((%s)::text), 4)", seed) }

func (s *server) expectStoredMB(maxMB int) {
	s.t.Helper()
	s.waitForMetric("coppice_memory_stored_bytes", func(bytes float64) bool { return bytes <= float64(maxMB<<20) })
}

func (s *server) expectPeakMB(maxMB int) {
	s.t.Helper()
	if peakMB := s.readMemoryMB("VmHWM"); peakMB > maxMB {
		s.t.Errorf("resident memory reached %d MB, expected at most %d", peakMB, maxMB)
	}
}

func (c client) expectInteger(sql string, expected int) {
	c.t.Helper()
	if got := c.queryIntegers(sql)[0][0]; got != expected {
		c.t.Errorf("%s: got %d, expected %d", sql, got, expected)
	}
}

func TestTableAboveHalfTheLimitAcceptsRepeatedUpdates(t *testing.T) {
	for name, assignment := range map[string]string{
		"integer": "n = n + 1",
		"text":    "n = n + 1, note = " + wideText("id + n + 1000000"),
		"key":     "n = n + 1, id = -id",
	} {
		t.Run(name, func(t *testing.T) {
			s := startServerWithMetrics(t, "--ephemeral", "--memory-limit", "128MB")
			c := s.connect(t)
			c.runQuery(`CREATE TABLE item (id int PRIMARY KEY, n int, note text);
				INSERT INTO item SELECT g, 0, ` + wideText("g") + ` FROM generate_series(1, 500000) g`)
			for round := range 30 {
				c.runQuery(fmt.Sprintf("UPDATE item SET %s WHERE abs(id) %% 10 = %d", assignment, round%10))
			}
			c.expectInteger("SELECT count(*) FROM item WHERE n = 3", 500_000)
			s.expectStoredMB(110)
		})
	}
}

func TestCursorRetainsOneVersionOfItsOwnTable(t *testing.T) {
	for _, table := range []string{"empty", "item"} {
		s := startServerWithMetrics(t, "--ephemeral", "--memory-limit", "256MB")
		c, reader := s.connect(t), s.connect(t)
		c.runQuery(`CREATE TABLE empty (n int); CREATE TABLE item (id int PRIMARY KEY, n int, note text);
			INSERT INTO item SELECT g, 0, ` + wideText("g") + ` FROM generate_series(1, 20000) g`)
		reader.runQuery("BEGIN; DECLARE c CURSOR FOR SELECT n FROM " + table)
		for range 150 {
			c.runQuery("UPDATE item SET n = n + 1, note = " + wideText("id * 1000 + n"))
		}
		s.expectStoredMB(40)
		s.expectPeakMB(256 * 120 / 100)
		t.Logf("resident memory reached %d MB", s.readMemoryMB("VmHWM"))
		if rows := reader.queryIntegers("FETCH ALL FROM c"); table == "item" &&
			(len(rows) != 20_000 || rows[19_999][0] != 0) {
			t.Errorf("the cursor returned %d rows, expected 20000 from before the updates", len(rows))
		}
	}
}

func TestOverlappingTransactionsDoNotDelayCompaction(t *testing.T) {
	s := startServerWithMetrics(t, "--ephemeral")
	c, writers := s.connect(t), []client{s.connect(t), s.connect(t)}
	c.runQuery(`CREATE TABLE parent (id int PRIMARY KEY, n int, note text); CREATE INDEX ON parent (n);
		CREATE TABLE child (parent int REFERENCES parent);
		INSERT INTO parent SELECT g, 0, ` + wideText("g") + ` FROM generate_series(1, 5000) g`)
	const insertChild = "BEGIN; INSERT INTO child VALUES (1)"
	writers[1].runQuery(insertChild)
	for round := range 200 {
		writers[round%2].runQuery(insertChild)
		writers[1-round%2].runQuery("COMMIT")
		// The index on n is in use, so the update moves the rows.
		c.expectInteger(fmt.Sprintf("SELECT count(*) FROM parent WHERE n = %d", round+1), 0)
		c.runQuery("UPDATE parent SET n = n + 1, note = " + wideText("id * 1000 + n"))
	}
	s.expectStoredMB(16)
	s.waitForMetric("coppice_dead_rows", func(rowCount float64) bool { return rowCount < 5000 })
	s.waitForMetric("coppice_compactions_total", func(count float64) bool { return count > 0 })
	c.expectInteger("SELECT sum(n) FROM parent", 200*5000)
}

func TestUpdateDoesNotCopyOtherColumns(t *testing.T) {
	s := startServerWithMetrics(t, "--data", t.TempDir())
	c := s.connect(t)
	c.runQuery(`SET synchronous_commit = off; CREATE TABLE document (id int PRIMARY KEY, n int, body jsonb);
		INSERT INTO document SELECT 1, 0, jsonb_agg(md5(g::text)) FROM generate_series(1, 3000) g`)
	const update = "UPDATE document SET n = n + 1, body = body WHERE id = 1"
	for range 1000 {
		c.runQuery(update)
	}
	c.runQuery("BEGIN")
	for range 1000 {
		c.runQuery(update)
	}
	s.expectStoredMB(2)
	c.runQuery("COMMIT")
	c.expectInteger("SELECT n FROM document", 2000)
	if bytes := s.readMetric("coppice_log_written_bytes_total"); bytes > 1<<20 {
		t.Errorf("%.0f bytes were logged, expected the document only once", bytes)
	}
}
