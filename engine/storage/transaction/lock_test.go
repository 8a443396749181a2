package transaction_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

func lockRows(
	strength lock.Strength, policy transaction.WaitPolicy, locked *vector.SelectionVector, keys ...int64,
) statement {
	return func(tx *transaction.Tx) error {
		snapshot, ids, err := accounts.FindRows(tx, keys...)
		if err != nil {
			return err
		}
		w, err := tx.OpenForLocking(accounts.GetDefinition(tx))
		if err != nil {
			return err
		}
		result, err := w.LockRows(snapshot, ids, strength, policy)
		*locked = result.Current
		return err
	}
}

func lockTable(table storagetest.Table, mode lock.Mode, nowait bool) statement {
	return func(tx *transaction.Tx) error { return tx.LockTable(table.GetDefinition(tx).OID, mode, nowait) }
}

// checkForeignKey returns a statement that checks a foreign key reference to the account key.
func checkForeignKey(key int64) statement {
	return func(tx *transaction.Tx) error {
		found := []int64{0}
		err := tx.LockKeys(accounts.GetDefinition(tx), []catalog.Attr{storagetest.Key}, storagetest.NewKeys(key), found)
		if err == nil && found[0] < 0 {
			return pgerr.New(pgerr.ForeignKeyViolation, "the referenced account does not exist")
		}
		return err
	}
}

// The conflict matrices are from "Explicit Locking" in PostgreSQL's manual.
func TestLockConflictMatricesMatchPostgreSQL(t *testing.T) {
	f := newFixture(t)
	checkMatrix := func(matrix []string, acquire func(mode int) statement) {
		for heldMode, line := range matrix {
			holder := f.beginTx(transaction.ReadCommitted, acquire(heldMode))
			for requestedMode, cell := range line {
				if err := f.tryCommit(acquire(requestedMode)); pgerr.HasCode(err,
					pgerr.LockNotAvailable) != (cell == 'x') {
					t.Errorf("with %d modes, requesting mode %d while mode %d is held returned %v", len(matrix),
						requestedMode, heldMode, err)
				}
			}
			holder.Rollback()
		}
	}
	checkMatrix([]string{"...x", "..xx", ".xxx", "xxxx"}, func(mode int) statement {
		return lockRows(lock.Strength(mode), transaction.NoWait, new(vector.SelectionVector), 1)
	})
	checkMatrix([]string{".......x", "......xx", "....xxxx", "...xxxxx", "..xx.xxx", "..xxxxxx", ".xxxxxxx",
		"xxxxxxxx"}, func(mode int) statement {
		return lockTable(accounts, lock.Mode(mode), true)
	})
}

func TestSkipLockedOmitsLockedRows(t *testing.T) {
	f := newFixture(t)
	var locked vector.SelectionVector
	f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 0),
		lockRows(lock.ForShare, transaction.Wait, &locked, 2))
	f.commitStatements(lockRows(lock.ForUpdate, transaction.SkipLocked, &locked, 0, 1, 2, 3))
	if !slices.Equal(locked, vector.SelectionVector{1, 3}) {
		t.Errorf("got locked rows %v, expected [1 3]", locked)
	}
}

func TestKeyShareLockPersistsAcrossNonKeyUpdates(t *testing.T) {
	f := newFixture(t)
	updater := f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 1))
	child := f.beginTx(transaction.ReadCommitted, checkForeignKey(1))
	f.requireNoError(updater.Commit())
	f.commitStatements(accounts.AddAmount(1, 1))
	deleter := f.beginTx(transaction.ReadCommitted)
	deleted := deleter.startBlockedStatement(accounts.Delete(1))
	child.Rollback()
	f.requireNoError(deleted())
	checked := f.beginTx(transaction.ReadCommitted).startBlockedStatement(checkForeignKey(1))
	f.requireNoError(deleter.Commit())
	f.requireSQLState(pgerr.ForeignKeyViolation, checked())
}

func TestForeignKeyCheckUsesTransactionSnapshot(t *testing.T) {
	f := newFixture(t)
	c := f.beginTx(transaction.RepeatableRead, f.checkAmount(1, 100))
	f.commitStatements(accounts.AddAmount(1, 1), accounts.Delete(2), accounts.Insert(row{Key: 20}))
	c.execute(checkForeignKey(1))
	f.requireSQLState(pgerr.SerializationFailure, c.tryExecute(checkForeignKey(2)))
	f.requireSQLState(pgerr.ForeignKeyViolation, c.tryExecute(checkForeignKey(20)))
	f.requireSQLState(pgerr.SerializationFailure,
		c.tryExecute(withWriter(accounts, func(w *transaction.Writer, _ *catalog.Index) error {
			// as a cascade would
			latest, err := w.TakeLatestSnapshot()
			if err == nil {
				_, err = w.Delete(latest, latest.ListRowIDs([]int64{int64(latest.RowCount() - 1)}))
			}
			return err
		})))
}

func TestDeadlockAcrossLockTypesAbortsOneTransaction(t *testing.T) {
	f := newFixture(t)
	advisory := func(tx *transaction.Tx) error {
		_, err := tx.LockAdvisory(context.Background(), lock.Advisory{Key: 7}, false)
		return err
	}
	a := f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 1))
	b := f.beginTx(transaction.ReadCommitted, lockTable(entries, lock.Share, false))
	c := f.beginTx(transaction.ReadCommitted, advisory)
	first, second := a.startBlockedStatement(entries.Insert(row{})), b.startBlockedStatement(advisory)
	waits := slices.DeleteFunc(f.ListLocks(), func(l transaction.LockInfo) bool {
		return l.Granted || l.Advisory == nil
	})
	if len(waits) != 1 || waits[0].Session != b.session || waits[0].Advisory.Key != 7 {
		t.Errorf("got advisory lock waits %v, expected one on key 7", waits)
	}
	f.requireSQLState(pgerr.DeadlockDetected, c.tryExecute(accounts.AddAmount(1, 1)))
	c.Rollback()
	f.requireNoError(errors.Join(second(), b.Commit(), first(), a.Commit()))
}

func TestQueueReorderingResolvesWaitCycle(t *testing.T) {
	f := newFixture(t)
	a, b := f.beginTx(transaction.ReadCommitted, entries.Insert(row{})),
		f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 1))
	exclusive := f.beginTx(transaction.ReadCommitted).startBlockedStatement(lockTable(entries, lock.Exclusive, false))
	queued := b.startBlockedStatement(entries.Insert(row{}))
	last := a.startBlockedStatement(accounts.AddAmount(1, 1))
	f.requireNoError(errors.Join(queued(), b.Commit(), last(), a.Commit(), exclusive()))
}

func TestLockWaitEndsOnTimeoutOrCancellation(t *testing.T) {
	f := newFixture(t)
	f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 1))
	for _, s := range []statement{accounts.AddAmount(1, 1), lockTable(accounts, lock.Share, false)} {
		c := f.beginTx(transaction.ReadCommitted)
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, pgerr.New(pgerr.AdminShutdown, "stop"))
		f.requireSQLState(pgerr.AdminShutdown, c.Run(ctx, func() error { return s(c.Tx) }))
		cancel()
		c.session.LockTimeout = time.Millisecond
		f.requireSQLState(pgerr.LockNotAvailable, c.tryExecute(s))
	}
	f.commitStatements(accounts.AddAmount(1, 2))
}

func TestCancellationAbortsIndexBuild(t *testing.T) {
	f := newFixture(t)
	f.commitStatements(entries.Insert(storagetest.GenerateRows(0, 100)...))
	c := f.beginTx(transaction.ReadCommitted)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f.requireSQLState(pgerr.QueryCanceled, c.Run(ctx, func() error { return entries.Delete(1)(c.Tx) }))
	c.execute(entries.Delete(1))
}

func TestSessionAdvisoryLocksAreReentrantAndReleasedOnClose(t *testing.T) {
	f := newFixture(t)
	a, b, key := f.connectDefault(), f.connectDefault(), lock.Advisory{Key: 1}
	tryLock := func(s *transaction.Session, advisory lock.Advisory) bool {
		ok, err := s.LockAdvisory(t.Context(), advisory, true)
		f.requireNoError(err)
		return ok
	}
	got := []bool{
		tryLock(a, key), tryLock(a, key), a.UnlockAdvisory(key), tryLock(b, key), b.UnlockAdvisory(key),
		tryLock(b, lock.Advisory{Key: 1, Pair: true}),
	}
	a.Close()
	got = append(got, tryLock(b, key))
	if expected := []bool{true, true, true, false, false, true, true}; !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}
