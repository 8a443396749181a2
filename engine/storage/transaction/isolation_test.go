package transaction_test

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func TestUncommittedWritesAreInvisibleToOtherTransactions(t *testing.T) {
	f := newFixture(t)
	writer := f.beginTx(transaction.ReadCommitted, accounts.AddAmount(5, 1), accounts.Delete(2),
		accounts.Insert(row{Key: 20, Amount: 7}))
	writer.execute(f.checkAmount(1, 105), f.checkAmount(2, -1), f.checkAmount(20, 7))
	f.commitStatements(accounts.Insert(row{Key: 21, Amount: 8}), f.checkAmount(1, 100), f.checkAmount(2, 100),
		f.checkAmount(20, -1))
	f.requireNoError(writer.Commit())
	f.commitStatements(f.checkAmount(1, 105), f.checkAmount(2, -1), f.checkAmount(20, 7), f.checkAmount(21, 8))
}

func TestLaterCommitsAreVisibleOnlyInReadCommitted(t *testing.T) {
	f := newFixture(t)
	readCommitted := f.beginTx(transaction.ReadCommitted, f.checkAmount(1, 100))
	repeatable := f.beginTx(transaction.RepeatableRead, f.checkAmount(1, 100))
	f.commitStatements(accounts.AddAmount(5, 1), accounts.Insert(row{Key: 20, Amount: 7}))
	readCommitted.execute(f.checkAmount(1, 105), f.checkAmount(20, 7))
	repeatable.execute(f.checkAmount(1, 100), f.checkAmount(20, -1))
}

func TestConcurrentUpdateWaitsForRowLock(t *testing.T) {
	for name, c := range map[string]struct {
		level  transaction.Isolation
		commit bool
		code   pgerr.Code
		amount int64
	}{
		"read committed updates the new version": {transaction.ReadCommitted, true, "", 103},
		"repeatable read fails after a commit": {transaction.RepeatableRead, true,
			pgerr.SerializationFailure, 101},
		"repeatable read proceeds after a rollback": {transaction.RepeatableRead, false, "", 102},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first, second := f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 3)), f.beginTx(c.level)
			result := second.startBlockedStatement(accounts.AddAmount(2, 4, 3))
			if c.commit {
				f.requireNoError(first.Commit())
			}
			first.Rollback()
			other := int64(102)
			if c.code == "" {
				f.requireNoError(result())
			} else {
				f.requireSQLState(c.code, result())
				other = 100
			}
			f.requireNoError(second.Commit())
			f.commitStatements(f.checkAmount(3, c.amount), f.checkAmount(4, other))
		})
	}
}

func TestOnlySerializableRejectsWriteSkew(t *testing.T) {
	for _, level := range []transaction.Isolation{transaction.RepeatableRead, transaction.Serializable} {
		f := newFixture(t)
		var rows []row
		a := f.beginTx(level, accounts.Scan(&rows), entries.Insert(row{Key: 1}))
		b := f.beginTx(level, entries.Scan(&rows), accounts.Insert(row{Key: 20}))
		reader := f.beginTx(level, accounts.Scan(&rows), entries.Scan(&rows))
		f.requireNoError(a.Commit())
		if level == transaction.Serializable {
			f.requireSQLState(pgerr.SerializationFailure, b.Commit())
			f.commitStatements(f.checkAmount(20, -1))
		} else {
			f.requireNoError(b.Commit())
		}
		f.requireNoError(reader.Commit())
	}
}

func TestRowConflictDoesNotRestartStatement(t *testing.T) {
	f := newFixture(t)
	attempts := 0
	f.commitStatements(func(tx *transaction.Tx) error {
		attempts++
		for key := range int64(10) {
			concurrent := f.connectDefault()
			concurrent.LockTimeout = 1
			if err := storagetest.Commit(concurrent, accounts.AddAmount(1, key)); err != nil {
				f.requireSQLState(pgerr.LockNotAvailable, err)
			}
			if err := accounts.AddAmount(1000, key)(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if attempts != 1 {
		t.Errorf("got %d attempts, expected 1", attempts)
	}
	f.commitStatements(f.checkAmount(0, 1101), f.checkAmount(9, 1101))
}

func TestStatementIsNotRestartedAfterRoutineCall(t *testing.T) {
	f := newFixture(t)
	ddl := f.beginTx(transaction.ReadCommitted, addKey)
	callCount := 0
	result := f.beginTx(transaction.ReadCommitted).startBlockedStatement(func(tx *transaction.Tx) error {
		err := storagetest.Run(tx, func(*transaction.Tx) error { callCount++; return nil })
		return errors.Join(err, entries.Insert(row{Key: 1})(tx))
	})
	f.requireNoError(ddl.Commit())
	f.requireSQLState(pgerr.SerializationFailure, result())
	if callCount != 1 {
		t.Errorf("the routine ran %d times, expected 1", callCount)
	}
}

func TestPartialRollbackPreservesEarlierWrites(t *testing.T) {
	f := newFixture(t)
	c := f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 1))
	savepoint := c.CreateSavepoint()
	c.execute(accounts.AddAmount(10, 1, 2), entries.Drop())
	waiter := f.beginTx(transaction.ReadCommitted)
	result := waiter.startBlockedStatement(accounts.AddAmount(5, 2))
	c.RollbackTo(savepoint)
	f.requireNoError(errors.Join(result(), waiter.Commit()))
	f.requireSQLState(pgerr.UniqueViolation, c.tryExecute(func(tx *transaction.Tx) error {
		return errors.Join(accounts.Delete(3)(tx), accounts.Insert(row{Key: 20}, row{Key: 4})(tx))
	}))
	c.execute(entries.Insert(row{Key: 1}))
	f.requireNoError(c.Commit())
	f.commitStatements(f.checkAmount(1, 101), f.checkAmount(2, 105), f.checkAmount(3, 100), f.checkAmount(20, -1))
}

func TestTransfersPreserveSumDuringCompaction(t *testing.T) {
	f := newFixture(t)
	const transferCount = 1500
	var writers, reader sync.WaitGroup
	levels := []transaction.Isolation{
		transaction.ReadCommitted, transaction.ReadCommitted, transaction.RepeatableRead, transaction.Serializable,
	}
	for _, level := range levels {
		s := f.connectDefault()
		writers.Go(func() {
			for commitCount := 0; commitCount < transferCount; {
				setLevel := func(tx *transaction.Tx) error { tx.SetIsolation(level); return nil }
				err := storagetest.Commit(s, setLevel,
					accounts.AddAmount(-3, rand.Int64N(10)), accounts.AddAmount(3, rand.Int64N(10)),
					entries.Insert(row{}))
				switch {
				case err == nil:
					commitCount++
				case !pgerr.HasCode(err, pgerr.DeadlockDetected) &&
					(level == transaction.ReadCommitted || !pgerr.HasCode(err, pgerr.SerializationFailure)):
					t.Error(err)
					return
				}
			}
		})
	}
	var finished atomic.Bool
	reader.Go(func() {
		for last := false; !last; {
			last = finished.Load()
			rows, sum := storagetest.ReadRows(f.takeSnapshot(accounts)), int64(0)
			for _, r := range rows {
				sum += r.Amount
			}
			if len(rows) != 10 || sum != 1000 {
				t.Errorf("got %d accounts with sum %d, expected 10 with sum 1000", len(rows), sum)
				return
			}
		}
	})
	writers.Wait()
	finished.Store(true)
	reader.Wait()
	if n := f.takeSnapshot(entries).VisibleRowCount(); n != 4*transferCount {
		t.Errorf("got %d entries, expected %d", n, 4*transferCount)
	}
	f.waitUntil("the dead rows are compacted", func() bool { return f.takeSnapshot(accounts).RowCount() < 2100 })
}

func BenchmarkUpdateThenRead(b *testing.B) {
	f := newFixture(b)
	f.commitStatements(accounts.Insert(storagetest.GenerateRows(10, 1e6)...))
	for s := f.connectDefault(); b.Loop(); {
		key := rand.Int64N(1e6)
		f.requireNoError(storagetest.Commit(s, accounts.AddAmount(1, key), func(tx *transaction.Tx) error {
			_, _, err := accounts.FindRows(tx, key)
			return err
		}))
	}
}

func BenchmarkInsertRow(b *testing.B) {
	f := newFixture(b)
	for s, key := f.connectDefault(), int64(10); b.Loop(); key++ {
		f.requireNoError(storagetest.Commit(s, accounts.Insert(row{Key: key, Note: "note"})))
	}
}

func BenchmarkInsertBatch(b *testing.B) {
	f, rows := newFixture(b), storagetest.NewBatch(storagetest.GenerateRows(10, 2058)...)
	f.commitStatements(func(tx *transaction.Tx) error {
		w, err := tx.OpenWriter(accounts.GetDefinition(tx))
		for keys := rows.Batch.Columns[storagetest.Key].Ints; err == nil && b.Loop(); {
			err = w.Insert(rows)
			for i := range keys {
				keys[i] += int64(len(keys))
			}
		}
		return err
	})
}
