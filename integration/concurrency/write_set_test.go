package concurrency

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// An iteration's cost must not depend on the transaction's earlier writes. Allocated bytes measure it.
func TestLoopCostIsLinearInIterations(t *testing.T) {
	bodies := map[string]string{
		"rollback after a read": `UPDATE t SET n = 1 WHERE id = i;
			BEGIN UPDATE t SET n = 2 WHERE id = i; PERFORM n FROM t WHERE id = i; RAISE 'undo';
			EXCEPTION WHEN raise_exception THEN END;`,
		"deferrable key": "INSERT INTO deferrable_keys SELECT 50 * i + g FROM generate_series(0, 49) g;",
	}
	for name, body := range bodies {
		t.Run(name, func(t *testing.T) {
			conn := harness.StartServer(t).Connect(t)
			conn.RunQuery(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 1000);
				CREATE TABLE deferrable_keys (id int UNIQUE DEFERRABLE)`)
			measureAllocatedBytes := func(iterationCount int) uint64 {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				conn.RunQuery(fmt.Sprintf("BEGIN; DO $$ BEGIN FOR i IN 1..%d LOOP %s END LOOP; END $$; ROLLBACK",
					iterationCount, body))
				runtime.ReadMemStats(&after)
				return after.TotalAlloc - before.TotalAlloc
			}
			if short, long := measureAllocatedBytes(100), measureAllocatedBytes(800); long > 20*short {
				t.Errorf("800 iterations allocated %d bytes, and 100 iterations %d", long, short)
			}
		})
	}
}

func TestRowIDOfInsertedRowIsNotReusedAfterDDL(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	rowID := conn.RunQuery("CREATE TABLE t (id int); BEGIN; INSERT INTO t VALUES (1); SELECT ctid FROM t")
	conn.RunQuery("ALTER TABLE t ADD extra int; INSERT INTO t VALUES (2)")
	conn.ExpectResult("SELECT count(*) FROM t WHERE id = 2 AND ctid = '"+rowID+"'", "0")
}
