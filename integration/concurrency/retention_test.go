package concurrency

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coppicedb/coppice/integration/harness"
)

func measureLiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// In each case a session runs the steps and then stays idle. The memory of the table big must be freed once another
// session has deleted its rows. The last step, if it has a result, runs after that.
func TestIdleSessionRetainsNoDeletedRows(t *testing.T) {
	const tableBytes = 6000 * 2048
	const declare, bindPortal = "BEGIN; DECLARE c CURSOR FOR ", `\bind c `
	cases := map[string][]string{
		"transaction without a statement": {"BEGIN"},
		"read committed":                  {"BEGIN; SELECT max(body) FROM big; SAVEPOINT s; SELECT * FROM small"},
		"write and savepoint": {
			"BEGIN; INSERT INTO big VALUES (0, ''); SELECT count(*) FROM big; SAVEPOINT s; INSERT INTO big VALUES (-1, '')",
			"SELECT count(*) FROM big", "SELECT count(*) FROM big => 2",
		},
		"failed transaction": {"BEGIN; SAVEPOINT s; SELECT body::int FROM big"},
		"ended snapshot":     {"BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT get_length(); DELETE FROM small; COMMIT"},
		"cached plans": {
			"PREPARE p (int) AS SELECT upper(body) FROM big WHERE id = $1; EXECUTE p (1); EXECUTE p (2); EXECUTE p (3)",
			"SELECT body FROM big WHERE id = 1", "SELECT body FROM big WHERE id = 2",
			"SELECT body FROM big WHERE id = 3",
			"SELECT a.body < b.body FROM big a JOIN big b ON a.id = b.id + 1 ORDER BY a.body LIMIT 1",
			"EXPLAIN ANALYZE SELECT count(DISTINCT body) FROM big_view",
		},
		"cached writes": {
			"UPDATE small SET note = (SELECT left(body, 1) FROM big WHERE id = 1) WHERE id = 1",
			"UPDATE big SET body = body WHERE id = 1", "UPDATE big SET body = body WHERE id = 2",
			"UPDATE big SET body = body WHERE id = 3", "UPDATE big SET body = body WHERE id = 4",
		},
		"routine":       {"SELECT get_length()", "DO $$ BEGIN PERFORM get_length(); END $$"},
		"setting":       {"SELECT set_config('my.value', body, false) FROM big WHERE id = 1"},
		"deferred key":  {"BEGIN; INSERT INTO child SELECT body FROM big WHERE id = 1"},
		"unread cursor": {declare + "SELECT id FROM small", "FETCH 1 FROM c => 1"},
		"open cursor":   {declare + "SELECT id, random() < 1 FROM small; FETCH 1 FROM c", "FETCH 1 FROM c => 2|t"},
		"cursor with a pruned join": {
			declare + "SELECT s.id FROM small s LEFT JOIN big USING (id); FETCH 1 FROM c", "FETCH 1 FROM c => 2",
		},
		"cursor that locks rows": {declare + "SELECT id FROM small FOR SHARE; FETCH 1 FROM c", "FETCH 1 FROM c => 2"},
		"exhausted cursor":       {declare + "SELECT max(body) FROM big; FETCH ALL FROM c"},
		"holdable cursor": {
			"DECLARE c CURSOR WITH HOLD FOR SELECT body FROM big WHERE id = 1",
			"FETCH 1 FROM c => " + strings.Repeat("c4ca4238a0b923820dcc509a6f75849b", 64),
		},
		"bound portal":     {"BEGIN", bindPortal + "SELECT count(*) FROM small", `\execute c 0 => 2`},
		"suspended portal": {"BEGIN", bindPortal + "SELECT id FROM small", `\execute c 1`, `\execute c 1 => 2`},
		"finished portal":  {"BEGIN", bindPortal + "SELECT max(body) FROM big", `\execute c 0`},
		"finished write": {
			"BEGIN", bindPortal + "UPDATE small SET id = id RETURNING (SELECT body FROM big WHERE id = 1)",
			`\execute c 0`,
		},
	}
	for name, steps := range cases {
		t.Run(name, func(t *testing.T) {
			url := harness.StartServer(t).URL()
			writer, idle := connectSession(t, url, "public"), connectSession(t, url, "public")
			writer.runStatement(t, `CREATE TABLE big (id int PRIMARY KEY, body text); CREATE VIEW big_view AS TABLE big;
				CREATE TABLE small (id int, note text UNIQUE); INSERT INTO small VALUES (1, 'a'), (2, NULL);
				CREATE TABLE child (note text REFERENCES small (note) INITIALLY DEFERRED);
				CREATE FUNCTION get_length() RETURNS int STABLE LANGUAGE plpgsql AS $$ DECLARE v text; BEGIN
					FOR v IN SELECT body FROM big LIMIT 3 LOOP v := coalesce(v, ''); END LOOP;
					SELECT body INTO v FROM big WHERE id = 1; RETURN length(v); END $$`)
			emptySize := measureLiveHeap()
			writer.runStatement(t, "INSERT INTO big SELECT g, repeat(md5(g::text), 64) FROM generate_series(1, 6000) g")
			lastStep, expected, hasResult := strings.Cut(steps[len(steps)-1], " => ")
			if hasResult {
				steps = steps[:len(steps)-1]
			}
			for _, step := range steps {
				idle.startStatement(step)
				if result := <-idle.result; strings.HasPrefix(result, "ERROR") != (name == "failed transaction") {
					t.Fatalf("%s: %s (%s)", step, result, idle.errorMessage)
				}
			}
			writer.runStatement(t, "DELETE FROM big")
			for deadline := time.Now().Add(stepTimeout / 6); measureLiveHeap() > emptySize+tableBytes/2; {
				if time.Now().After(deadline) {
					t.Fatalf("the heap has grown by %d bytes", measureLiveHeap()-emptySize)
				}
				writer.runStatement(t, "SELECT id + 1 FROM small") // keeps the pools in use
			}
			if hasResult {
				if result := idle.runStatement(t, lastStep); result != expected {
					t.Errorf("%s returned %q, expected %q", lastStep, result, expected)
				}
			}
		})
	}
}
