package transaction_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func TestDuplicateErrorReportsBatchIndex(t *testing.T) {
	f := newFixture(t)
	for _, last := range []int64{5, 20} {
		err := f.tryCommit(accounts.Insert(row{Key: 20}, row{Key: 21}, row{Key: last}))
		if duplicate, ok := errors.AsType[*transaction.DuplicateError](err); !ok || duplicate.BatchIndex != 2 {
			t.Errorf("got %#v, expected a DuplicateError with Position 2", err)
		}
	}
	f.commitStatements(accounts.Insert(row{Key: 20}), accounts.Delete(20, 5),
		accounts.Insert(row{Key: 20}, row{Key: 5}))
}

func TestInsertWaitsForWriteIntentOnKey(t *testing.T) {
	for name, c := range map[string]struct {
		first                                statement
		key                                  int64
		conflictOnCommit, conflictOnRollback bool
	}{
		"insert": {accounts.Insert(row{Key: 20}), 20, true, false},
		"delete": {accounts.Delete(1), 1, false, true},
		"update": {accounts.AddAmount(1, 1), 1, true, true},
	} {
		for commit, hasConflict := range map[bool]bool{true: c.conflictOnCommit, false: c.conflictOnRollback} {
			f := newFixture(t)
			first := f.beginTx(transaction.ReadCommitted, c.first)
			result := f.beginTx(transaction.ReadCommitted).startBlockedStatement(accounts.Insert(row{Key: c.key}))
			if commit {
				f.requireNoError(first.Commit())
			}
			first.Rollback()
			if err := result(); pgerr.HasCode(err, pgerr.UniqueViolation) != hasConflict || !hasConflict && err != nil {
				t.Errorf("after %s, committed %v: %v", name, commit, err)
			}
		}
	}
}

func TestBlockedInsertReservesNoKey(t *testing.T) {
	f := newFixture(t)
	first := f.beginTx(transaction.ReadCommitted, accounts.Delete(1))
	result := f.beginTx(transaction.ReadCommitted).startBlockedStatement(accounts.Insert(row{Key: 1}))
	first.execute(accounts.Insert(row{Key: 1}))
	f.requireNoError(first.Commit())
	f.requireSQLState(pgerr.UniqueViolation, result())
}

func TestConcurrentInsertsStoreEachKeyOnce(t *testing.T) {
	f := newFixture(t)
	var inserters sync.WaitGroup
	var successCount atomic.Int64
	for range 4 {
		s := f.connectDefault()
		inserters.Go(func() {
			for key := range int64(2000) {
				if err := storagetest.Commit(s, accounts.Insert(row{Key: 10 + key})); err == nil {
					successCount.Add(1)
				} else if !pgerr.HasCode(err, pgerr.UniqueViolation) {
					t.Error(err)
				}
			}
		})
	}
	inserters.Wait()
	if live := f.takeSnapshot(accounts).VisibleRowCount(); successCount.Load() != 2000 || live != 2010 {
		t.Errorf("got %d successful inserts and %d rows, expected 2000 and 2010", successCount.Load(), live)
	}
}

func withWriter(table storagetest.Table, write func(w *transaction.Writer, key *catalog.Index) error) statement {
	return func(tx *transaction.Tx) error {
		w, err := tx.OpenWriter(table.GetDefinition(tx))
		if err != nil {
			return err
		}
		return write(w, table.GetDefinition(tx).Indexes[0])
	}
}

func TestDeferredKeyCheck(t *testing.T) {
	const seats storagetest.Table = "seats"
	f := newFixture(t)
	check := withWriter(seats, (*transaction.Writer).CheckDeferredKey)
	f.commitStatements(seats.Create(catalog.Index{Attrs: []catalog.Attr{storagetest.Key}, Unique: true,
		Deferrable: true}), seats.Insert(row{Key: 1}))
	f.requireSQLState(pgerr.UniqueViolation, f.tryCommit(seats.Insert(row{Key: 1}), check))
	f.commitStatements(seats.Insert(row{Key: 1}), seats.Delete(1), check)

	first, second := f.beginTx(transaction.ReadCommitted, seats.Insert(row{Key: 2})),
		f.beginTx(transaction.ReadCommitted, seats.Insert(row{Key: 2}))
	result := second.startBlockedStatement(check)
	first.execute(check)
	f.requireNoError(first.Commit())
	f.requireSQLState(pgerr.UniqueViolation, result())
}

func TestComputedKeyWithPredicateAndNullsNotDistinct(t *testing.T) {
	const tags storagetest.Table = "tags"
	f := newFixture(t)
	f.commitStatements(tags.Create(catalog.Index{
		Attrs: []catalog.Attr{storagetest.Note}, Unique: true, NullsNotDistinct: true,
	}))
	insert := func(note string, included bool) statement {
		return withWriter(tags, func(w *transaction.Writer, key *catalog.Index) error {
			rows := storagetest.NewBatch(row{Note: note})
			keys := transaction.EncodeKeys([]types.T{types.Text}, rows.Batch.Columns[storagetest.Note:],
				[]bool{included}, true)
			rows.Keys = map[catalog.OID]*vector.Vector{key.OID: keys}
			return w.Insert(rows)
		})
	}
	f.commitStatements(insert("a", true), insert("a", false), insert("a", false), insert("", true),
		tags.AddAmount(1, 0))
	f.requireSQLState(pgerr.UniqueViolation, f.tryCommit(insert("a", true)))
	f.requireSQLState(pgerr.UniqueViolation, f.tryCommit(insert("", true)))
}

func TestFindConflictsReturnsRowsCommittedAfterSnapshot(t *testing.T) {
	f := newFixture(t)
	found := make([]int64, 2)
	conflicts := withWriter(accounts, func(w *transaction.Writer, key *catalog.Index) error {
		return w.FindConflicts(key, storagetest.NewBatch(row{Key: 20}, row{Key: 21}), found)
	})
	repeatable := f.beginTx(transaction.RepeatableRead, f.checkAmount(20, -1))
	inserter := f.beginTx(transaction.ReadCommitted, accounts.Insert(row{Key: 20}))
	result := f.beginTx(transaction.ReadCommitted).startBlockedStatement(conflicts)
	f.requireNoError(errors.Join(inserter.Commit(), result()))
	if found[0] != 10 || found[1] != -1 {
		t.Errorf("got conflicting rows %v, expected [10 -1]", found)
	}
	f.requireSQLState(pgerr.SerializationFailure, repeatable.tryExecute(conflicts))
}
