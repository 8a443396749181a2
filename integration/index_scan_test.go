package integration

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

const memberSchema = `
CREATE TABLE member (id int PRIMARY KEY, team int, email text, created timestamp, profile jsonb, state text);
INSERT INTO member SELECT i, i % 100, 'U' || md5(i::text),
	TIMESTAMP '2025-01-01' + i * 7919 % 50021 * INTERVAL '1 hour',
	jsonb_build_object('sku', i::text), CASE WHEN i > 100 THEN 'ready' END FROM generate_series(1, 50000) i;
CREATE INDEX ON member (lower(email));
CREATE INDEX ON member (email);
CREATE INDEX ON member (created, id);
CREATE INDEX ON member (team, created DESC);
CREATE INDEX ON member USING hash ((profile ->> 'sku'));
CREATE INDEX ON member (team, id) WHERE state = 'ready';
CREATE TABLE team AS SELECT i AS id, i % 2 = 0 AS is_active FROM generate_series(0, 99) i;
ALTER TABLE team ADD PRIMARY KEY (id)`

// countReadRows runs sql, and returns the number of stored rows that its scans have read.
func countReadRows(t *testing.T, conn *harness.Conn, sql string) int {
	t.Helper()
	conn.RunQuery(sql)
	count, err := strconv.Atoi(
		conn.RunQuery("SELECT sum(rows_in) FROM coppice.last_query_operators WHERE operator LIKE '%Scan'"))
	if err != nil {
		t.Fatal(err)
	}
	return count
}

func TestIndexScansReadFewRows(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(memberSchema)
	for _, format := range []string{
		"SELECT id FROM member WHERE lower(email) = 'u' || md5('%d')",
		"SELECT id FROM member WHERE profile ->> 'sku' = ANY (ARRAY['%d', '5'])",
		"SELECT count(*) FROM member WHERE email LIKE 'Uab%d%%'",
		"SELECT count(*) FROM member WHERE starts_with(email, 'Uab%d')",
		"SELECT id FROM member WHERE id = %d OR email = 'U'",
		"SELECT id FROM member ORDER BY id DESC LIMIT %d",
		"SELECT id FROM member WHERE email > 'U%d' ORDER BY email LIMIT 20",
		"SELECT id FROM member WHERE (created, id) < ('2025-02-01', %d) ORDER BY created DESC, id DESC LIMIT 20",
		"SELECT id FROM member WHERE created > TIMESTAMPTZ '2030-09-1%d'",
		"SELECT id FROM member ORDER BY created DESC NULLS LAST, email LIMIT %d",
		"SELECT id FROM member WHERE team = %d ORDER BY created LIMIT 5",
		"SELECT id FROM member WHERE id %% 10 = %d ORDER BY email LIMIT 5",
		"SELECT m.id FROM member m JOIN team t ON t.id = m.team WHERE is_active ORDER BY email LIMIT %d",
		"SELECT min(id), max(id), max(email) FROM member WHERE id <> %d",
		"SELECT max(created) FROM member WHERE team = %d",
		"SELECT l.id FROM (VALUES ('U%d'), ('Ua')) v (e), " +
			"LATERAL (SELECT id FROM member WHERE email > e ORDER BY email LIMIT 2) l",
		"SELECT id FROM (VALUES ('u%d'), ('u')) v (e) LEFT JOIN member ON lower(email) = e",
		"SELECT id FROM member WHERE profile ->> 'sku' IN (SELECT id::text FROM team WHERE id < %d)",
		"SELECT m.id FROM team t JOIN member m " +
			"ON email BETWEEN 'U' || t.id * 1111 AND 'U' || t.id * 1112 WHERE t.id = %d",
		"SELECT id FROM member WHERE state = 'ready' ORDER BY team, id LIMIT %d FOR UPDATE SKIP LOCKED",
		"UPDATE member SET state = NULL WHERE lower(email) = 'u' || md5('%d')",
		"DELETE FROM member WHERE id IN (SELECT id FROM member ORDER BY created LIMIT %d)",
	} {
		// From the second or third text on, the plan cache replaces the literals with parameters.
		for literal := 1; literal <= 4; literal++ {
			if sql := fmt.Sprintf(format, literal); countReadRows(t, conn, sql) > 400 {
				t.Errorf("%s read more than 400 rows:\n%s", sql, conn.RunQuery("EXPLAIN ANALYZE "+sql))
				break
			}
		}
	}
}

func TestCursorReadsIndexOnDemand(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(memberSchema)
	// A sort would evaluate the division for every row before it returns the first.
	conn.RunQuery("BEGIN; DECLARE c CURSOR FOR SELECT id FROM member WHERE 1 / (id - 7) = 0 ORDER BY id DESC")
	conn.ExpectResult("FETCH 2 FROM c", "50000\n49999")
}

func TestWideRangesAreScannedSequentially(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(memberSchema)
	for _, sql := range []string{
		"SELECT count(*) FROM member WHERE created > '2026-01-01'",
		"SELECT count(*) FROM member WHERE id BETWEEN 100 AND 20000",
		"SELECT id FROM member ORDER BY email",
		"SELECT id FROM member WHERE profile ->> 'other' = 'x' ORDER BY email LIMIT 40000",
		"SELECT max(id), count(*) FROM member",
	} {
		if plan := conn.RunQuery("EXPLAIN " + sql); !strings.Contains(plan, "Seq Scan on member") {
			t.Errorf("%s: expected a sequential scan, got\n%s", sql, plan)
		}
	}
	// One plan serves both ranges, whichever it was made for.
	for i, bounds := range [][]string{{"U", "Ufff", "U"}, {"ufff", "u", "ufff"}} {
		key := []string{"email", "lower(email)"}[i]
		conn.RunQuery(fmt.Sprintf("PREPARE q%d (text) AS SELECT count(*) FROM member WHERE %s > $1", i, key))
		for _, bound := range bounds {
			count := countReadRows(t, conn, fmt.Sprintf("EXECUTE q%d ('%s')", i, bound))
			if isWide := len(bound) == 1; isWide && count != 50000 || !isWide && count > 100 {
				t.Errorf("%s > %s read %d rows", key, bound, count)
			}
		}
	}
}

// The rows that pass the filter are at the end of the index, so the scan must give up after a few entries and sort.
func TestOrderedScanFallsBackForSparseMatches(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(memberSchema)
	const sql = "SELECT id FROM member WHERE id + 0 > 40000 ORDER BY id LIMIT 2"
	conn.ExpectResult(sql, "40001\n40002")
	conn.ExpectResult("SELECT min(id) FROM member WHERE id + 0 > 40000", "40001")
	if count := countReadRows(t, conn, sql); count <= 50000 || count > 70000 {
		t.Errorf("read %d rows, expected the table and a small part of the index", count)
	}
}

func TestReplacedFunctionDiscardsIndexEntries(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	const define = "CREATE OR REPLACE FUNCTION shift(x int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT x + %d'"
	conn.RunQuery(fmt.Sprintf(define, 1) + `; CREATE TABLE item AS SELECT generate_series(1, 100) AS id;
		CREATE INDEX ON item (shift(id)); SET enable_seqscan = off`)
	for offset := range 3 {
		conn.RunQuery(fmt.Sprintf(define, offset))
		conn.ExpectResult("SELECT id FROM item WHERE shift(id) = 49", fmt.Sprint(49-offset))
		conn.ExpectResult("SELECT sum(rows_in) FROM coppice.last_query_operators WHERE relation = 'item'", "1")
	}
}

// The keys take 400 MB.
func TestIndexLargerThanMemoryLimitIsNotUsed(t *testing.T) {
	conn := harness.StartServerWithConfig(t, server.Config{MemoryLimit: 256 << 20}).Connect(t)
	conn.RunQuery(`CREATE TABLE wide AS SELECT i AS id, md5(i::text) AS hash FROM generate_series(1, 100000) i;
		CREATE INDEX ON wide (repeat(hash, 128))`)
	conn.ExpectResult("SELECT id FROM wide WHERE repeat(hash, 128) = repeat(md5('7'), 128)", "7")
	conn.ExpectResult("SELECT sum(rows_in) FROM coppice.last_query_operators WHERE relation = 'wide'", "100000")
}

func TestQueueWorkersClaimEachJobOnce(t *testing.T) {
	const workerCount, claimsPerWorker = 4, 150
	s := harness.StartServer(t)
	conn := s.Connect(t)
	conn.RunQuery(`CREATE TABLE job (id int PRIMARY KEY, priority int, state text, claim_count int DEFAULT 0);
		INSERT INTO job SELECT i, i % 10, 'ready' FROM generate_series(1, 20000) i;
		CREATE INDEX ON job (priority, id) WHERE state = 'ready'`)
	const claim = `UPDATE job SET state = 'running', claim_count = claim_count + 1 WHERE id =
		(SELECT id FROM job WHERE state = 'ready' ORDER BY priority, id LIMIT 1 FOR UPDATE SKIP LOCKED)`
	var workers sync.WaitGroup
	for range workerCount {
		worker := s.Connect(t)
		workers.Go(func() {
			for range claimsPerWorker {
				if _, err := worker.TryQuery(claim); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	conn.ExpectResult("SELECT count(*), max(claim_count), max(priority), max(id) FROM job WHERE state = 'running'",
		fmt.Sprintf("%d|1|0|%d", workerCount*claimsPerWorker, 10*workerCount*claimsPerWorker))
}
