package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/engine/storage"
	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

var remakeFormat1 = flag.Bool("remake-format1", false, "write the stored data directory anew; never after a release of format 1")

const format1 = "testdata/format1"

func makeFormat1(t *testing.T, target string) {
	source := t.TempDir()
	c := harness.StartWith(t, server.Config{DataDir: source}).Connect(t)
	for _, name := range []string{"before_checkpoint.sql", "after_checkpoint.sql"} {
		script, err := os.ReadFile(filepath.Join(format1, name))
		if err != nil {
			t.Fatal(err)
		}
		c.Run("CHECKPOINT")
		c.Run(string(script))
	}
	if err := os.RemoveAll(target); err != nil {
		t.Fatal(err)
	}
	if err := storage.Backup(source, target); err != nil {
		t.Fatal(err)
	}
}

// The directory was made by the two scripts beside it, and the answers follow from them.
func TestFormat1StillOpens(t *testing.T) {
	stored, dir := filepath.Join(format1, "data"), t.TempDir()
	if *remakeFormat1 {
		makeFormat1(t, stored)
	}
	if err := os.CopyFS(dir, os.DirFS(stored)); err != nil {
		t.Fatal(err)
	}
	s := harness.StartWith(t, server.Config{DataDir: dir})
	c := s.Connect(t)
	const full = `t|1.5|-2.25e+100|123456789012345678901234567890.50|2024-02-29|2024-02-29 12:00:00.5+00|23:59:01|1 year 2 days 00:00:03|` +
		`00112233-4455-6677-8899-aabbccddeeff|\x00ff|{"a": [1, null, "x"]}|{{1,2},{3,NULL}}|{"a b",ü}`
	c.Expect("SET timezone = 'UTC'; SELECT * FROM shop.kinds ORDER BY b", full+"\n"+full+"\n|||NaN|||||||||")
	c.Expect("SELECT * FROM shop.customer ORDER BY id", "1|Ada@example.com|5\n2|bo@example.com|5\n4|di@example.com|5")
	c.Expect("SELECT nextval('shop.customer_id_seq'), nextval('shop.orders_id_seq')", "5|4")
	c.Refuse("INSERT INTO shop.customer (email) VALUES ('ADA@example.com')", "23505")
	c.Refuse("INSERT INTO shop.orders (customer, state) VALUES (3, 'open')", "23503")
	c.Refuse("UPDATE shop.orders SET total = -1", "23514")
	analyst := s.Connect(t, "user=analyst")
	analyst.Expect("SELECT * FROM shop.revenue ORDER BY state", "open|17.250\npaid|30.000")
	analyst.Refuse("SELECT * FROM shop.orders", "42501")
}

// churn returns a transaction that leaves the sum of the totals as it is.
func churn(r *rand.Rand) string {
	a, b, item := r.IntN(20), r.IntN(20), r.IntN(300)
	return []string{
		fmt.Sprintf("INSERT INTO owner VALUES (%d, 0, 'o%[1]d') ON CONFLICT (id) DO UPDATE SET name = 'n%d'", a, r.Int()),
		fmt.Sprintf("INSERT INTO item (id, owner, amount) SELECT i, %d, 0 FROM generate_series(%d, %[2]d + 20) i ON CONFLICT DO NOTHING", a, item),
		fmt.Sprintf("UPDATE item SET amount = amount WHERE owner <> %d", a),
		fmt.Sprintf("UPDATE owner SET total = total + 1 WHERE id = 100; UPDATE owner SET total = total - 1 WHERE id = 101 + %d", a%2),
		fmt.Sprintf("UPDATE item SET owner = %d WHERE owner = %d", a, b),
		fmt.Sprintf("DELETE FROM owner WHERE id = %d", a),
		fmt.Sprintf("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM item; UPDATE item SET amount = 1 WHERE id = %d; COMMIT", item),
		"BEGIN; UPDATE item SET amount = 2; SAVEPOINT s; DELETE FROM item; ROLLBACK TO s; COMMIT",
		[]string{"ALTER TABLE item ADD COLUMN IF NOT EXISTS note text DEFAULT 'x'", "ALTER TABLE item DROP COLUMN IF EXISTS note", "CHECKPOINT"}[item%3],
	}[r.IntN(9)]
}

func TestConstraintsHoldUnderChurnAndSurviveACrash(t *testing.T) {
	const (
		broken = `SELECT (SELECT sum(total) FROM owner), (SELECT count(*) - count(DISTINCT id + 0) FROM item),
			(SELECT count(*) FROM item WHERE owner + 0 NOT IN (SELECT id + 0 FROM owner))`
		everything = "SELECT * FROM owner o LEFT JOIN item i ON i.owner = o.id ORDER BY o.id, i.id"
	)
	dir := t.TempDir()
	s := harness.StartWith(t, server.Config{DataDir: dir, Settings: map[string]string{"synchronous_commit": "off"}})
	c := s.Connect(t)
	c.Run(`CREATE TABLE owner (id int PRIMARY KEY, total int, name text UNIQUE);
		CREATE TABLE item (id int PRIMARY KEY, owner int NOT NULL REFERENCES owner ON DELETE CASCADE, amount int);
		INSERT INTO owner (id, total) VALUES (100, 0), (101, 0), (102, 0)`)
	var clients sync.WaitGroup
	for seed := range uint64(4) {
		conn, r := s.Connect(t), rand.New(rand.NewPCG(seed, 1))
		clients.Go(func() {
			for range 1000 {
				sql := churn(r)
				if _, err := conn.Try(sql); err != nil {
					if !slices.ContainsFunc([]string{"23503", "40001", "40P01"}, func(code string) bool { return strings.Contains(err.Error(), code) }) {
						t.Errorf("%s: %v", sql, err)
					}
					_, _ = conn.Try("ROLLBACK")
				}
				if got, err := conn.Try(broken); got != "0|0|0" {
					t.Errorf("after %s: sum, duplicates and orphans are %s, %v", sql, got, err)
					return
				}
			}
		})
	}
	clients.Wait()
	// A backup has what a crash would leave: a checkpoint and the log since.
	backup := t.TempDir()
	if err := storage.Backup(dir, backup); err != nil {
		t.Fatal(err)
	}
	harness.StartWith(t, server.Config{DataDir: backup}).Connect(t).Expect(everything, c.Run(everything))
}
