package concurrency

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// Each statement increments one row. The statement count is high enough to trigger concurrent compaction.
func TestContendedIncrementsApplyExactlyOnce(t *testing.T) {
	const clientCount, statementCount, rowCount = 4, 700, 3
	increments := []string{
		"UPDATE counter SET n = n + 1 WHERE id = %d",
		"UPDATE counter SET n = n + step FROM (VALUES (%d, 1)) v (id, step) WHERE counter.id = v.id",
		"UPDATE counter SET serial = nextval('serials'), n = n + 1 WHERE id = %d",
		"INSERT INTO counter (id, n) VALUES (%d, 1) ON CONFLICT (id) DO UPDATE SET n = counter.n + excluded.n",
		"MERGE INTO counter USING (VALUES (%d)) v (id) ON counter.id = v.id WHEN MATCHED THEN UPDATE SET n = n + 1",
		"WITH locked AS (SELECT id, n FROM counter WHERE id = %d FOR UPDATE) UPDATE counter SET n = locked.n + 1 FROM locked WHERE counter.id = locked.id",
		"SELECT increment(%d)",
		"BEGIN; LOCK counter; UPDATE counter SET n = n + 1 WHERE id = %d; COMMIT",
	}
	server := harness.StartServer(t)
	admin := server.Connect(t)
	admin.RunQuery(fmt.Sprintf(`CREATE SEQUENCE serials;
		CREATE TABLE counter (id int PRIMARY KEY, n int, serial bigint UNIQUE);
		INSERT INTO counter SELECT g, 0 FROM generate_series(1, %d) g;
		CREATE FUNCTION increment(k int) RETURNS void LANGUAGE plpgsql AS $$ DECLARE old int; BEGIN
			SELECT n INTO STRICT old FROM counter WHERE id = k FOR UPDATE;
			UPDATE counter SET n = old + 1 WHERE id = k;
		END $$`, rowCount))
	var clients sync.WaitGroup
	for seed := range uint64(clientCount) {
		conn, random := server.Connect(t), rand.New(rand.NewPCG(seed, 0))
		clients.Go(func() {
			for range statementCount {
				statement := fmt.Sprintf(increments[random.IntN(len(increments))], 1+random.IntN(rowCount))
				if _, err := conn.TryQuery(statement); err != nil {
					t.Errorf("%s: %v", statement, err)
					return
				}
			}
		})
	}
	clients.Wait()
	admin.ExpectResult("SELECT sum(n) FROM counter", strconv.Itoa(clientCount*statementCount))
}

// A transaction that waits for one key and holds no other cannot be part of a deadlock.
func TestWritersOfOneKeyNeverDeadlock(t *testing.T) {
	const clientCount, transactionCount = 6, 200
	statements := []string{
		"INSERT INTO t VALUES (1, 0) ON CONFLICT DO NOTHING",
		"INSERT INTO t VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET n = t.n + 1",
		"UPDATE t SET n = n + 1",
		"SELECT FROM t FOR SHARE",
		"DELETE FROM t",
		"DELETE FROM t; INSERT INTO t VALUES (1, 0) ON CONFLICT DO NOTHING",
	}
	server := harness.StartServer(t)
	server.Connect(t).RunQuery("CREATE TABLE t (id int PRIMARY KEY, n int)")
	var clients sync.WaitGroup
	for seed := range uint64(clientCount) {
		conn, random := server.Connect(t), rand.New(rand.NewPCG(seed, 0))
		clients.Go(func() {
			for range transactionCount {
				for _, statement := range []string{
					"BEGIN; " + statements[random.IntN(len(statements))],
					[]string{"COMMIT", "ROLLBACK"}[random.IntN(2)],
				} {
					if _, err := conn.TryQuery(statement); err != nil {
						t.Errorf("%s: %v", statement, err)
						return
					}
				}
			}
		})
	}
	clients.Wait()
}
