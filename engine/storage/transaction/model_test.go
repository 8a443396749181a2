package transaction_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/types"
)

// modelState is a snapshot of both tables and their expected rows.
type modelState struct {
	accounts, entries      *table.Snapshot
	accountRows, entryRows []row
}

func countKey(rows []row, key int64) (n int) {
	for _, r := range rows {
		if r.Key == key {
			n++
		}
	}
	return n
}

// verifySnapshots compares scans, index lookups and constraint validation with the expected rows.
func (m modelState) verifySnapshots(f fixture) {
	f.Helper()
	if got := sortByKey(storagetest.ReadRows(m.entries)); !slices.Equal(got, sortByKey(m.entryRows)) ||
		m.entries.VisibleRowCount() != len(got) {
		f.Fatalf("entries contains %v, expected %v", got, m.entryRows)
	}
	key := []catalog.Attr{storagetest.Key}
	lookup, err := m.entries.OpenIndex(key)
	f.requireNoError(err)
	ids, counts := make([]int64, 12), make([]int, 12)
	for lookup.FindFirst(storagetest.NewKeys(storagetest.GenerateKeys(0, 12)...),
		ids); slices.Max(ids) >= 0; lookup.FindNext(ids) {
		for i, id := range ids {
			counts[i] += int(types.BoolToInt(id >= 0))
		}
	}
	for k, n := range counts {
		if expected := countKey(m.entryRows, int64(k)); n != expected {
			f.Fatalf("the lookup finds %d rows with key %d, expected %d", n, k, expected)
		}
	}
	contained, err := m.entries.HasInclusionDependency(key, m.accounts, key, nil)
	f.requireNoError(err)
	keyAndAmount := []catalog.Attr{storagetest.Key, storagetest.Amount}
	withAmount, err := m.entries.HasInclusionDependency(key, m.accounts, keyAndAmount,
		[]types.Value{types.NewIntValue(100)})
	f.requireNoError(err)
	holdsForAll := func(predicate func(row) bool) bool {
		return !slices.ContainsFunc(m.entryRows, func(r row) bool { return !predicate(r) })
	}
	got := [...]bool{lookup.IsUnique(), !m.entries.HasNulls(storagetest.Note), contained, withAmount}
	expected := [...]bool{
		slices.Max(counts) < 2,
		holdsForAll(func(r row) bool { return r.Note != "" }),
		holdsForAll(func(r row) bool { return countKey(m.accountRows, r.Key) > 0 }),
		holdsForAll(func(r row) bool {
			return slices.ContainsFunc(m.accountRows, func(a row) bool { return a.Key == r.Key && a.Amount == 100 })
		}),
	}
	if got != expected {
		f.Fatalf("unique, without NULLs, contained, with amount: %v, expected %v, for %v in %v", got, expected,
			m.entryRows, m.accountRows)
	}
}

// generateChange applies a random change to the expected rows, and returns the equivalent statement.
func (m *modelState) generateChange(r *rand.Rand) statement {
	key := r.Int64N(12)
	hasKey := func(r row) bool { return r.Key == key }
	m.accountRows, m.entryRows = slices.Clone(m.accountRows), slices.Clone(m.entryRows)
	switch index := slices.IndexFunc(m.accountRows, hasKey); {
	case r.IntN(4) > 0 && len(m.entryRows) < 1+r.IntN(6):
		added := row{Key: key, Note: []string{"", "a", "b", "c", "d"}[r.IntN(5)]}
		m.entryRows = append(m.entryRows, added)
		return entries.Insert(added)
	case r.IntN(2) > 0 && len(m.entryRows) > 0:
		key = m.entryRows[r.IntN(len(m.entryRows))].Key
		n := countKey(m.entryRows, key)
		m.entryRows = slices.DeleteFunc(m.entryRows, hasKey)
		return func(tx *transaction.Tx) error {
			return storagetest.Run(tx, slices.Repeat([]statement{entries.Delete(key)}, n)...)
		}
	case index < 0:
		m.accountRows = append(m.accountRows, row{Key: key, Amount: 100})
		return accounts.Insert(row{Key: key, Amount: 100})
	case r.IntN(4) == 0:
		m.accountRows = slices.Delete(m.accountRows, index, index+1)
		return accounts.Delete(key)
	default:
		delta := 100 + int64(r.IntN(5)/4) - m.accountRows[index].Amount
		m.accountRows[index].Amount += delta
		if r.IntN(2) == 0 {
			return accounts.AddAmountByMoving(delta, key)
		}
		return accounts.AddAmount(delta, key)
	}
}

func TestSnapshotsLookupsAndValidationMatchModel(t *testing.T) {
	f, r := newFixture(t), rand.New(rand.NewPCG(5, 6))
	committed, history := modelState{accountRows: storagetest.GenerateRows(0, 10)}, []modelState(nil)
	for round := range 600 {
		// The rows of a concurrent transaction are aborted, and never visible.
		concurrent, c, current := f.beginTx(transaction.ReadCommitted), f.beginTx(transaction.ReadCommitted), committed
		savepoint, savedState := c.CreateSavepoint(), current
		for range r.IntN(6) {
			concurrent.execute(entries.Insert(storagetest.GenerateRows(0, int64(r.IntN(40)))...))
			switch r.IntN(8) {
			case 0:
				savepoint, savedState = c.CreateSavepoint(), current
			case 1:
				c.RollbackTo(savepoint)
				current = savedState
			}
			c.execute(current.generateChange(r), func(tx *transaction.Tx) (err error) {
				if current.accounts, err = accounts.OpenSnapshot(tx); err == nil {
					current.entries, err = entries.OpenSnapshot(tx)
				}
				return err
			})
			history = append(history, current)
			current.verifySnapshots(f)
			history[max(0, len(history)-1-r.IntN(20))].verifySnapshots(f)
		}
		concurrent.Rollback()
		if round%5 > 0 {
			f.requireNoError(c.Commit())
			committed = current
		}
		c.Rollback()
	}
}

func TestVisibilityAcrossSegments(t *testing.T) {
	f := newFixture(t)
	f.StopCompactor()
	slow := f.beginTx(transaction.ReadCommitted, entries.Insert(storagetest.GenerateRows(0, 70_000)...))
	f.commitStatements(entries.Insert(storagetest.GenerateRows(70_000, 140_000)...), entries.Delete(70_000, 139_000))
	if snapshot := f.takeSnapshot(entries); snapshot.VisibleRowCount() != 69_998 ||
		len(storagetest.ListPositions(snapshot)) != 69_998 {
		t.Errorf("got %d visible rows, expected 69998", snapshot.VisibleRowCount())
	}
	f.requireNoError(slow.Commit())
	if snapshot := f.takeSnapshot(entries); len(storagetest.ListPositions(snapshot)) != 139_998 ||
		snapshot.StoredRowCount() != 140_000 {
		t.Errorf("got %d visible rows, expected 139998 of 140000", snapshot.VisibleRowCount())
	}
}
