package transaction_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

func TestColumnRewritePreservesOlderSnapshots(t *testing.T) {
	f := newFixture(t)
	f.commitStatements(accounts.Delete(0, 4, 9))
	before := f.beginTx(transaction.RepeatableRead, f.checkAmount(5, 100))
	rewrite := func(tx *transaction.Tx) error {
		return tx.FillColumn(accounts.GetDefinition(tx), storagetest.Amount,
			func(snapshot *table.Snapshot, rows []int64) (*vector.Vector, error) {
				keys := new(vector.Vector)
				snapshot.GetColumn(storagetest.Key).Gather(rows, keys)
				return keys, nil
			})
	}
	f.beginTx(transaction.ReadCommitted, rewrite, f.checkAmount(5, 5)).Rollback()
	f.commitStatements(f.checkAmount(5, 100), accounts.Insert(row{Key: 20}), rewrite, accounts.AddAmount(1, 5))
	f.commitStatements(f.checkAmount(3, 3), f.checkAmount(4, -1), f.checkAmount(5, 6), f.checkAmount(20, 20))
	before.execute(f.checkAmount(5, 100))
	f.requireSQLState(pgerr.SerializationFailure, before.tryExecute(accounts.AddAmount(1, 5)))
}

func addKey(tx *transaction.Tx) error {
	table := entries.GetDefinition(tx).Clone()
	table.Indexes = []*catalog.Index{
		{OID: tx.NewOID(), Name: "key", Attrs: []catalog.Attr{storagetest.Key}, Unique: true},
	}
	tx.SetCatalog(tx.Catalog().Put(table))
	return errors.Join(tx.LockTable(table.OID, lock.Share, false), tx.AddKey(table, table.Indexes[0], nil))
}

func TestAddKeyAfterDuplicatesAreDeleted(t *testing.T) {
	f := newFixture(t)
	f.commitStatements(entries.Insert(row{Key: 1}, row{Key: 1}))
	f.requireSQLState(pgerr.UniqueViolation, f.tryCommit(entries.Delete(1), addKey, entries.Insert(row{Key: 1})))
	repeatable := f.beginTx(transaction.RepeatableRead, f.checkAmount(1, 100))
	f.commitStatements(entries.Delete(1))
	repeatable.execute(addKey)
	if !repeatable.MayViolateConstraints(lock.NewSet([]lock.RelationLock{
		{Relation: entries.GetDefinition(repeatable.Tx).OID},
	})) {
		t.Error("MayViolateConstraints is false for a snapshot with duplicate keys")
	}
}

func TestWriterBlockedByDDLUsesNewDefinition(t *testing.T) {
	f := newFixture(t)
	f.commitStatements(entries.Insert(row{Key: 1}, row{Key: 1}))
	f.requireSQLState(pgerr.UniqueViolation, f.tryCommit(addKey))
	ddl := f.beginTx(transaction.ReadCommitted, entries.Delete(1), addKey)
	result := f.beginTx(transaction.ReadCommitted).startBlockedStatement(entries.Insert(row{Key: 1}))
	f.requireNoError(ddl.Commit())
	f.requireSQLState(pgerr.UniqueViolation, result())
}

func TestConcurrentDDLMergesUnlessNamesConflict(t *testing.T) {
	f := newFixture(t)
	const one, other storagetest.Table = "one", "other"
	a := f.beginTx(transaction.ReadCommitted, one.Create())
	b := f.beginTx(transaction.ReadCommitted, other.Create())
	c := f.beginTx(transaction.ReadCommitted, one.Create())
	f.requireNoError(errors.Join(a.Commit(), b.Commit()))
	f.requireSQLState(pgerr.DuplicateTable, c.Commit())
	f.commitStatements(one.Insert(row{}), other.Insert(row{}))
}

func TestClonedDatabaseIsCopyOnWrite(t *testing.T) {
	f := newFixture(t)
	const clone, sequenceOID = 900_000, 900_001
	f.commitStatements(accounts.Insert(storagetest.GenerateRows(10, 140_000)...), func(tx *transaction.Tx) error {
		tx.CreateSequence(sequenceOID, 5)
		return nil
	})
	accounting.CollectGarbage()
	used := f.MemoryUsed()
	f.commitStatements(func(tx *transaction.Tx) error { tx.CloneDatabase(clone, catalog.DefaultDatabase); return nil })
	if f.MemoryUsed() != used {
		t.Errorf("the clone allocated %d bytes, expected 0", f.MemoryUsed()-used)
	}
	checkNextValue := func(tx *transaction.Tx) error {
		value, err := storagetest.GetNextValue(tx, sequenceOID, transaction.SequenceOptions{Increment: 1, Max: 9})
		if value != 5 {
			t.Errorf("got sequence value %d, expected 5", value)
		}
		return err
	}
	s := f.connectDatabase(clone)
	f.requireNoError(storagetest.Commit(s, accounts.AddAmount(1, 1),
		accounts.Insert(row{Key: -1, Amount: 1, Note: "new"}), checkNextValue))
	f.commitStatements(checkNextValue, f.checkAmount(1, 100), f.checkAmount(-1, -1), accounts.Drop())
	f.requireNoError(storagetest.Commit(s, f.checkAmount(1, 101), f.checkAmount(-1, 1), f.checkAmount(139_999, 100)))
	accounting.CollectGarbage()
	if f.MemoryUsed() < used/2 {
		t.Error("the shared rows are no longer charged")
	}
	open := s.Begin()
	f.requireNoError(storagetest.Run(open, entries.Insert(row{})))
	f.commitStatements(func(tx *transaction.Tx) error { tx.DropDatabase(clone); return nil })
	f.requireSQLState(pgerr.DatabaseDropped, open.Commit())
	f.waitUntil("the memory is released", func() bool { return f.MemoryUsed() <= 10_000 })
}

func TestSequenceFailsOrCyclesAtBounds(t *testing.T) {
	for _, c := range []struct {
		series   transaction.SequenceOptions
		start    int64
		expected string
	}{
		{transaction.SequenceOptions{Increment: 2, Min: 1, Max: 5}, 2, "[2 4]"},
		{transaction.SequenceOptions{Increment: -2, Min: 1, Max: 5, Cycle: true}, 2, "[2 5 3 1]"},
		{transaction.SequenceOptions{Increment: 9, Min: 1, Max: math.MaxInt64}, math.MaxInt64, "[9223372036854775807]"},
	} {
		f := newFixture(t)
		f.commitStatements(func(tx *transaction.Tx) error { tx.CreateSequence(1, c.start); return nil })
		var got []int64
		for s := f.connectDefault(); len(got) < 4; {
			tx := s.Begin()
			value, err := storagetest.GetNextValue(tx, 1, c.series)
			tx.Rollback()
			if err != nil {
				f.requireSQLState(pgerr.SequenceGeneratorLimitExceeded, err)
				break
			}
			got = append(got, value)
		}
		if fmt.Sprint(got) != c.expected {
			t.Errorf("%+v: got %v, expected %s", c.series, got, c.expected)
		}
	}
}

func TestOversizedInsertFailsAndReleasesMemory(t *testing.T) {
	f := newLimitedFixture(t, 4<<20)
	f.commitStatements(entries.Insert(storagetest.GenerateRows(0, 20_000)...), entries.Delete(0),
		entries.AddAmount(1, 1))
	hasIndex := func() bool { return f.takeSnapshot(entries).HasIndex([]catalog.Attr{storagetest.Key}) }
	if !hasIndex() {
		t.Fatal("no index was built")
	}
	const oversized storagetest.Table = "oversized"
	f.commitStatements(oversized.Create(), oversized.Insert(row{Key: 1}))
	f.requireSQLState(pgerr.OutOfMemory,
		f.tryCommit(slices.Repeat([]statement{oversized.Insert(storagetest.GenerateRows(0, 2000)...)}, 2000)...))
	if hasIndex() {
		t.Error("the index was not evicted")
	}
	f.waitUntil("the memory is released", func() bool { return f.MemoryUsed() < 1<<20 })
	f.commitStatements(entries.AddAmount(1, 1), oversized.Insert(row{Key: 2}))
}

func TestDuplicateInPrefixBuildsNoIndex(t *testing.T) {
	f, key := newFixture(t), []catalog.Attr{storagetest.Key}
	f.commitStatements(entries.Insert(row{Key: 7}), entries.Insert(storagetest.GenerateRows(0, 20_000)...))
	if unique, err := f.takeSnapshot(entries).IsUnique(key); unique || err != nil ||
		f.takeSnapshot(entries).HasIndex(key) {
		t.Errorf("unique: %v, %v; has index: %v", unique, err, f.takeSnapshot(entries).HasIndex(key))
	}
	f.commitStatements(entries.Delete(7))
	if unique, err := f.takeSnapshot(entries).IsUnique(key); !unique || err != nil {
		t.Errorf("without the duplicate, unique: %v, %v", unique, err)
	}
}
