package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

var restartSeedCount = flag.Uint64("restart-seeds", 3, "number of seeds of TestRestartsDoNotChangeResults")

// generateTableChange returns statements on table t whose effect is independent of the order of its rows. Its keys
// are unique for each step.
func generateTableChange(r *rand.Rand, step int) string {
	rowCount := []int{1, 3, 50, 50, 3000, 3000, 3000, 70_000}[r.IntN(8)]
	filter := fmt.Sprintf("abs(id) %% %d = %d", []int{2, 3, 40, 1000}[r.IntN(4)], r.IntN(2))
	choices := []string{
		"INSERT INTO t (id, n, label, note, amount) SELECT $step * 100000 + g, nullif(g % 7, 0), 'l' || g % 5, " +
			"CASE WHEN g < 4000 THEN md5(g || '$step') END, g / 4.0::numeric(2,1) FROM generate_series(1, $rows) g",
		"INSERT INTO t (id) SELECT $step * 100000 + g FROM generate_series(1, $rows) g",
		"UPDATE t SET n = coalesce(n, 0) + $step WHERE $filter",
		"UPDATE t SET label = 'step $step', amount = $step.5 WHERE $filter",
		"UPDATE t SET note = nullif(label, 'l1') || id WHERE $filter",
		"UPDATE t SET label = NULL, n = NULL WHERE $filter",
		"UPDATE t SET id = -id WHERE $filter",
		"DELETE FROM t WHERE $filter",
		"DELETE FROM t WHERE NOT $filter",
		"SAVEPOINT s; INSERT INTO t (id, label) VALUES (0, 'undone $step'); UPDATE t SET n = 0; ROLLBACK TO s",
		"ALTER TABLE t DROP IF EXISTS extra; ALTER TABLE t ADD extra text DEFAULT 'e$step'",
		"ALTER TABLE t ALTER n TYPE bigint USING n + 1",
		"DROP INDEX IF EXISTS t_key; CREATE UNIQUE INDEX t_key ON t ((abs(id) + $step), lower(label))",
		"SELECT nextval('s'); ALTER SEQUENCE s RESTART $step",
	}
	replacer := strings.NewReplacer("$step", fmt.Sprint(step), "$rows", fmt.Sprint(rowCount), "$filter", filter)
	return replacer.Replace(choices[r.IntN(len(choices))])
}

// A server that is restarted, from a checkpoint or from the WAL, must behave like one that keeps running.
func TestRestartsDoNotChangeResults(t *testing.T) {
	const summarizeTable = `SELECT (SELECT count(*) || ' ' || sum(hashtext(t::text)::bigint) FROM t),
		(SELECT string_agg(concat(label, count), ' ' ORDER BY label) FROM (SELECT label, count(*) FROM t GROUP BY 1) g),
		(SELECT count(*) FROM t WHERE label = (SELECT max(label || '') FROM t)), (SELECT last_value FROM s)`
	for seed := range *restartSeedCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, directory := rand.New(rand.NewPCG(seed, 3)), t.TempDir()
			reference := harness.StartServerWithConfig(t, server.Config{})
			restarted := harness.StartServerWithConfig(t, server.Config{DataDir: directory})
			run := func(database, sql string) {
				t.Log(database, sql)
				var results []string
				for _, s := range []*harness.Server{reference, restarted} {
					c := s.Connect(t, "dbname="+database)
					results = append(results, c.RunQuery(sql))
					_ = c.Close(t.Context()) // the result has been read
				}
				if results[0] != results[1] {
					t.Fatalf("got %s, expected %s", results[1], results[0])
				}
			}
			databases := []string{"d0"}
			run("postgres", "CREATE DATABASE d0")
			run("d0", `CREATE TABLE t (id int PRIMARY KEY, n int, label text, note text, amount numeric);
				INSERT INTO t SELECT g, g, 'l' || g % 3, 'n' || g, g FROM generate_series(1, 100) g; CREATE SEQUENCE s`)
			for step := 2; step < 160; step += 2 {
				index := r.IntN(len(databases))
				switch choice := r.IntN(12); {
				case choice == 0 && len(databases) < 4:
					databases = append(databases, fmt.Sprint("d", step))
					run("postgres", fmt.Sprintf("CREATE DATABASE d%d TEMPLATE %s", step, databases[index]))
				case choice == 0:
					run("postgres", "DROP DATABASE "+databases[index])
					databases = append(databases[:index], databases[index+1:]...)
				case choice == 1:
					run("postgres", "CHECKPOINT")
				case choice == 2 || choice == 3:
					if choice == 2 {
						directory = copyCrashImage(t, directory)
					}
					if err := restarted.Close(); err != nil {
						t.Fatal(err)
					}
					t.Log("restart", choice)
					restarted = harness.StartServerWithConfig(t, server.Config{DataDir: directory})
					for _, database := range databases {
						run(database, summarizeTable)
					}
				default:
					run(databases[index], fmt.Sprintf("BEGIN; %s; %s; COMMIT; %s", generateTableChange(r, step),
						generateTableChange(r, step+1), summarizeTable))
				}
			}
		})
	}
}
