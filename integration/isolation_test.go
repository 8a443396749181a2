package integration

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// beginTwoTransactions creates a table of two accounts with balance 10, and returns two connections, each in a
// transaction with isolation level level.
func beginTwoTransactions(t *testing.T, level string) (a, b *harness.Conn) {
	t.Helper()
	s := harness.StartServer(t)
	a, b = s.Connect(t), s.Connect(t)
	a.RunQuery("CREATE TABLE account (id int PRIMARY KEY, balance int); INSERT INTO account VALUES (1, 10), (2, 10)")
	a.RunQuery("BEGIN ISOLATION LEVEL " + level)
	b.RunQuery("BEGIN ISOLATION LEVEL " + level)
	return a, b
}

// startBlockedStatement starts sql on c, and returns when observer finds it waiting for a lock in pg_stat_activity.
func startBlockedStatement(observer, c *harness.Conn, sql string) <-chan error {
	query := fmt.Sprint("SELECT wait_event_type FROM pg_stat_activity WHERE pid = ", c.PgConn().PID())
	done := c.StartQuery(sql)
	observer.WaitForResult(query, "Lock")
	return done
}

func expectSuccess(t *testing.T, done <-chan error) {
	t.Helper()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

func TestReadAnomalies(t *testing.T) {
	for level, expected := range map[string]string{
		"READ UNCOMMITTED": "3|41", "READ COMMITTED": "3|41", "REPEATABLE READ": "2|20", "SERIALIZABLE": "2|20",
	} {
		t.Run(level, func(t *testing.T) {
			const totalsQuery = "SELECT count(*), sum(balance) FROM account"
			reader, writer := beginTwoTransactions(t, level)
			writer.RunQuery("UPDATE account SET balance = 11 WHERE id = 1; INSERT INTO account VALUES (3, 20)")
			reader.ExpectResult(totalsQuery, "2|20") // no level allows a dirty read
			writer.RunQuery("COMMIT")
			reader.ExpectResult(totalsQuery, expected) // a nonrepeatable read and a phantom, or neither
			reader.RunQuery("COMMIT")
		})
	}
}

func TestReadCommittedWaitsAndRechecks(t *testing.T) {
	a, b := beginTwoTransactions(t, "READ COMMITTED")
	a.RunQuery("UPDATE account SET balance = balance + id")
	done := startBlockedStatement(a, b, "UPDATE account SET balance = balance * 2 WHERE balance < 12")
	a.RunQuery("COMMIT")
	expectSuccess(t, done)
	b.ExpectResult("SELECT balance FROM account ORDER BY id", "22\n12")
}

func TestRepeatableReadPreventsLostUpdate(t *testing.T) {
	a, b := beginTwoTransactions(t, "REPEATABLE READ")
	b.RunQuery("SELECT FROM account")
	a.RunQuery("UPDATE account SET balance = 11 WHERE id = 1")
	done := startBlockedStatement(a, b, "UPDATE account SET balance = 12 WHERE id = 1")
	a.RunQuery("COMMIT")
	harness.ExpectSQLState(t, <-done, "40001")
}

func TestWriteSkew(t *testing.T) {
	for level, expected := range map[string]string{"REPEATABLE READ": "-10", "SERIALIZABLE": "5"} {
		t.Run(level, func(t *testing.T) {
			const withdraw = "UPDATE account SET balance = balance - 15 WHERE id = %d AND (SELECT sum(balance) FROM account) >= 15"
			a, b := beginTwoTransactions(t, level)
			a.RunQuery(fmt.Sprintf(withdraw, 1))
			b.RunQuery(fmt.Sprintf(withdraw, 2))
			a.RunQuery("COMMIT")
			if _, err := b.TryQuery("COMMIT"); level == "SERIALIZABLE" {
				harness.ExpectSQLState(t, err, "40001")
			}
			b.ExpectResult("SELECT sum(balance) FROM account", expected)
		})
	}
}

// This is the example in PostgreSQL's manual: each transaction sums one class and inserts into the other.
func TestSerializationAnomaly(t *testing.T) {
	for level, expected := range map[string]string{"READ COMMITTED": "4", "REPEATABLE READ": "4", "SERIALIZABLE": "3"} {
		t.Run(level, func(t *testing.T) {
			a, b := beginTwoTransactions(t, level)
			a.RunQuery("INSERT INTO account SELECT 4, sum(balance) FROM account WHERE id % 2 = 1")
			b.RunQuery("INSERT INTO account SELECT 3, sum(balance) FROM account WHERE id % 2 = 0")
			a.RunQuery("COMMIT")
			if _, err := b.TryQuery("COMMIT"); level == "SERIALIZABLE" {
				harness.ExpectSQLState(t, err, "40001")
			}
			b.ExpectResult("SELECT count(*) FROM account", expected)
		})
	}
}

func TestSkipLockedAndNowait(t *testing.T) {
	const dequeue = "SELECT id FROM account ORDER BY id LIMIT 1 FOR UPDATE "
	a, b := beginTwoTransactions(t, "READ COMMITTED")
	a.ExpectResult(dequeue+"SKIP LOCKED", "1")
	b.ExpectResult(dequeue+"SKIP LOCKED", "2")
	b.ExpectError(dequeue+"NOWAIT", "55P03")
}

// An update keeps the rows in order. Reinserted rows follow the sorted prefix, and their groups must not be emitted twice.
func TestStreamingAggregateMergesGroupsAfterUpdates(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery("CREATE TABLE t AS SELECT g / 4 AS k, g % 4 AS v FROM generate_series(0, 399999) g; UPDATE t SET v = v + 1 WHERE v = 0 AND k % 50 = 0")
	const query = "SELECT n, s, count(*) FROM (SELECT count(*) n, sum(v) s FROM t GROUP BY k) g GROUP BY n, s ORDER BY s"
	c.ExpectResult(query, "4|6|98000\n4|7|2000")
	c.RunQuery("WITH d AS (DELETE FROM t WHERE v = 3 AND k % 50 = 0 RETURNING *) INSERT INTO t TABLE d")
	c.ExpectResult(query, "4|6|98000\n4|7|2000")
}

func TestDeadlockAbortsOneTransactionAndUnblocksTheOther(t *testing.T) {
	a, b := beginTwoTransactions(t, "READ COMMITTED")
	a.RunQuery("DELETE FROM account WHERE id = 1")
	b.RunQuery("DELETE FROM account WHERE id = 2")
	first, second := a.StartQuery("DELETE FROM account WHERE id = 2"), b.StartQuery("DELETE FROM account WHERE id = 1")
	victimErr, survivorErr := <-first, <-second
	if victimErr == nil {
		victimErr, survivorErr = survivorErr, victimErr
	}
	harness.ExpectSQLState(t, victimErr, "40P01")
	if survivorErr != nil {
		t.Fatal(survivorErr)
	}
}

func TestLockTable(t *testing.T) {
	a, b := beginTwoTransactions(t, "REPEATABLE READ")
	a.RunQuery("INSERT INTO account VALUES (3, 10)")
	b.RunQuery("SAVEPOINT s")
	b.ExpectError("LOCK account IN SHARE MODE NOWAIT", "55P03")
	b.RunQuery("ROLLBACK TO s; SET LOCAL lock_timeout = '20ms'")
	b.ExpectError("LOCK account IN SHARE MODE", "55P03")
	b.RunQuery("ROLLBACK TO s")
	done := startBlockedStatement(a, b, "LOCK account IN SHARE MODE")
	a.ExpectResult("SELECT mode, granted FROM pg_locks WHERE relation = 'account'::regclass ORDER BY mode",
		"RowExclusiveLock|t\nShareLock|f")
	a.RunQuery("COMMIT")
	expectSuccess(t, done)
	b.ExpectResult("SELECT count(*) FROM account", "3") // the snapshot is taken after the lock
}

func TestAdvisoryLocksAreReleasedAtTransactionOrSessionEnd(t *testing.T) {
	a, b := beginTwoTransactions(t, "READ COMMITTED")
	a.RunQuery("SELECT pg_advisory_lock(1), pg_advisory_xact_lock(2), pg_advisory_lock_shared(3)")
	b.ExpectResult("SELECT pg_try_advisory_lock(1), pg_try_advisory_lock(2), pg_try_advisory_lock(3), pg_try_advisory_lock_shared(3)", "f|f|f|t")
	a.RunQuery("ROLLBACK")
	b.ExpectResult("SELECT pg_try_advisory_lock(1), pg_try_advisory_lock(2)", "f|t")
	done := startBlockedStatement(a, b, "SELECT pg_advisory_lock(1)")
	a.ExpectResult("SELECT locktype, classid, objid, objsubid, mode, granted FROM pg_locks WHERE objid = 1 ORDER BY granted",
		"advisory|0|1|1|ExclusiveLock|f\nadvisory|0|1|1|ExclusiveLock|t")
	if err := a.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectSuccess(t, done)
}

func TestFunctionSnapshotAfterLockWait(t *testing.T) {
	// Under READ COMMITTED each statement of a volatile function takes a new snapshot.
	for level, expected := range map[string]string{"READ COMMITTED": "3\n4", "REPEATABLE READ": "3\n3"} {
		t.Run(level, func(t *testing.T) {
			a, b := beginTwoTransactions(t, level)
			a.RunQuery(`CREATE TABLE opened (id int);
				CREATE FUNCTION open_account() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
					PERFORM pg_advisory_xact_lock(1);
					RETURN (SELECT max(id) + 1 FROM account);
				END $$; COMMIT; BEGIN`)
			a.RunQuery("INSERT INTO account VALUES (open_account(), 0); INSERT INTO opened VALUES (3)")
			done := startBlockedStatement(a, b, "INSERT INTO opened VALUES (open_account())")
			a.RunQuery("CREATE TABLE unrelated (); COMMIT")
			expectSuccess(t, done)
			b.RunQuery("COMMIT")
			b.ExpectResult("SELECT id FROM opened ORDER BY id", expected)
		})
	}
}

func TestTransfersPreserveTotalBalance(t *testing.T) {
	const accountCount, writerCount, transferCount = 8, 4, 150
	s := harness.StartServer(t)
	reader := s.Connect(t)
	reader.RunQuery(fmt.Sprintf(`CREATE TABLE owner (id int PRIMARY KEY, name text);
		CREATE TABLE account (id int PRIMARY KEY, balance int);
		INSERT INTO owner SELECT g, 'owner ' || g FROM generate_series(0, %d) g;
		INSERT INTO account SELECT id, 100 FROM owner;
		CREATE VIEW holding AS SELECT name, balance FROM account a REFERENTIAL JOIN owner o ON o.id = a.id`,
		accountCount-1))
	var writerGroup sync.WaitGroup
	for seed := range uint64(writerCount) {
		c, random := s.Connect(t), rand.New(rand.NewPCG(seed, 0))
		writerGroup.Go(func() {
			for range transferCount {
				// The lower account is always written first, so there is no deadlock.
				lowID, amount := random.IntN(accountCount-1), random.IntN(21)-10
				const updateFormat = "UPDATE account SET balance = balance + %d WHERE id = %d;"
				if _, err := c.TryQuery(fmt.Sprintf(updateFormat+updateFormat, amount, lowID, -amount,
					lowID+1+random.IntN(accountCount-1-lowID))); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	finished := make(chan struct{})
	go func() {
		writerGroup.Wait()
		close(finished)
	}()
	defer writerGroup.Wait()
	for isFinished := false; !isFinished; {
		select {
		case <-finished:
			isFinished = true
		default:
		}
		reader.ExpectResult("SELECT sum(balance), count(name) FROM holding",
			fmt.Sprintf("%d|%d", 100*accountCount, accountCount))
	}
}

func TestPlanCacheRespectsSessionState(t *testing.T) {
	s := harness.StartServer(t)
	a, b := s.Connect(t), s.Connect(t)
	a.RunQuery("CREATE TABLE t AS SELECT 'stored' AS kind")
	b.RunQuery("CREATE TEMP TABLE t AS SELECT 'temporary' AS kind")
	for range 3 {
		a.ExpectResult("SELECT kind FROM t", "stored")
		b.ExpectResult("SELECT kind FROM t", "temporary")
	}
	timestamps := map[string]bool{}
	for range 4 {
		timestamps[a.RunQuery("SELECT 'now'::timestamptz")] = true
	}
	if len(timestamps) != 4 {
		t.Errorf("expected 4 distinct values of 'now' despite the plan cache, got %v", timestamps)
	}
}
