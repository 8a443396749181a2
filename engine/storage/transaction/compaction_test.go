package transaction_test

import (
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

func TestCompactionWaitsForNoTransaction(t *testing.T) {
	f := newFixture(t)
	f.StopCompactor()
	f.commitStatements(accounts.Insert(storagetest.GenerateRows(10, 5000)...))
	repeatable := f.beginTx(transaction.RepeatableRead, f.checkAmount(1, 100))
	f.commitStatements(accounts.Delete(storagetest.GenerateKeys(5, 4990)...))
	oid := accounts.GetDefinition(repeatable.Tx).OID
	writer := f.beginTx(transaction.ReadCommitted, accounts.AddAmount(1, 4997), accounts.AddAmountByMoving(1, 4998),
		accounts.Delete(4999), accounts.Insert(row{Key: 7, Amount: 7}))
	writer.execute(func(tx *transaction.Tx) error {
		if !f.CompactTable(oid) {
			t.Error("the table was not compacted")
		}
		return accounts.AddAmount(1, 4995)(tx) // it reads the layout from before the compaction
	})
	if snapshot := f.takeSnapshot(accounts); snapshot.RowCount() != 15 ||
		snapshot.GetColumn(storagetest.Note).Summary().Dict.Len() != 15 {
		t.Errorf("got %d rows and %d dictionary entries, expected 15 of each", snapshot.RowCount(),
			snapshot.GetColumn(storagetest.Note).Summary().Dict.Len())
	}
	writer.execute(f.checkAmount(4997, 101), f.checkAmount(4998, 101), f.checkAmount(4999, -1), f.checkAmount(7, 7))
	repeatable.execute(accounts.AddAmount(2, 4996), f.checkAmount(4996, 102), f.checkAmount(2000, 100),
		accounts.Insert(row{Key: 6000, Amount: 6}), f.checkAmount(6000, 6))
	f.requireNoError(errors.Join(repeatable.Commit(), writer.Commit()))
	f.commitStatements(f.checkAmount(4995, 101), f.checkAmount(4996, 102), f.checkAmount(4997, 101),
		f.checkAmount(4998, 101), f.checkAmount(4999, -1), f.checkAmount(7, 7), f.checkAmount(6000, 6))
}

func TestCompactionOfFullMemoryProceedsBySegment(t *testing.T) {
	const limit = 16 << 20
	f := newLimitedFixture(t, limit)
	f.StopCompactor()
	var rowCount int64
	r, rows := rand.New(rand.NewPCG(1, 2)), make([]row, 2000)
	for ; ; rowCount += 2000 {
		for i := range rows {
			rows[i] = row{Key: r.Int64(), Amount: r.Int64(), Note: "note"}
		}
		if f.tryCommit(entries.Insert(rows...)) != nil {
			break
		}
	}
	for first := int64(0); first < rowCount; first += 6000 {
		f.commitStatements(func(tx *transaction.Tx) error {
			w, err := tx.OpenWriter(entries.GetDefinition(tx))
			snapshot, openErr := entries.OpenSnapshot(tx)
			if err = errors.Join(err, openErr); err == nil {
				_, err = w.Delete(snapshot, storagetest.GenerateKeys(first, first+2000))
			}
			return err
		})
	}
	f.CompactTable(entries.GetDefinition(f.beginTx(transaction.ReadCommitted).Tx).OID)
	accounting.CollectGarbage()
	if stats := f.CompactionStats(); stats.CompactionCount < 2 || f.MemoryUsed() > limit*9/10 {
		t.Errorf("%d of %d bytes are used after a third of the rows were deleted; %+v", f.MemoryUsed(), limit, stats)
	}
}

// rowModel is the expected rows of a table, by key.
type rowModel map[int64]row

// generateWrite applies a random write to m, on keys that are congruent to remainder modulo 3. It returns the
// statement.
func (m rowModel) generateWrite(r *rand.Rand, remainder int64) statement {
	var present, absent []int64
	first := r.Int64N(50_000)
	for i := range []int64{1, 1, 20, 2000}[r.IntN(4)] {
		if key := 3*(first+i) + remainder; m[key] != (row{}) {
			present = append(present, key)
		} else {
			absent = append(absent, key)
		}
	}
	r.Shuffle(len(present), func(i, j int) { present[i], present[j] = present[j], present[i] })
	updateRows := func(update func(*row)) {
		for _, key := range present {
			updated := m[key]
			update(&updated)
			m[key] = updated
		}
	}
	switch r.IntN(6) {
	case 0:
		var rows []row
		for _, key := range absent {
			m[key] = row{Key: key, Amount: 1, Note: "new"}
			rows = append(rows, m[key])
		}
		return accounts.Insert(rows...)
	case 1:
		updateRows(func(updated *row) { updated.Amount += 1000 })
		return accounts.AddAmount(1000, present...)
	case 2:
		updateRows(func(updated *row) { updated.Amount++ })
		return accounts.AddAmountByMoving(1, present...)
	case 3:
		note := []string{"", "a", "b"}[r.IntN(3)]
		updateRows(func(updated *row) { updated.Note = note })
		return accounts.SetNote(note, present...)
	}
	for _, key := range present {
		delete(m, key)
	}
	return accounts.Delete(present...)
}

// requireModel returns a statement that checks the rows whose key is congruent to remainder modulo 3.
func (f fixture) requireModel(m rowModel, remainder int64) statement {
	return func(tx *transaction.Tx) error {
		var rows []row
		err := accounts.Scan(&rows)(tx)
		rows = slices.DeleteFunc(rows, func(r row) bool { return r.Key%3 != remainder })
		if len(rows) != len(m) || slices.ContainsFunc(rows, func(r row) bool { return m[r.Key] != r }) {
			f.Fatalf("the %d rows with remainder %d differ from the %d expected ones", len(rows), remainder, len(m))
		}
		return err
	}
}

// Three transactions at a time write disjoint keys, while the background compactor runs.
func TestOverlappingWritersMatchModel(t *testing.T) {
	f, r := newFixture(t), rand.New(rand.NewPCG(7, 8))
	initial := storagetest.GenerateRows(0, 150_000)
	f.commitStatements(accounts.Insert(initial[10:]...))
	var committed, current [3]rowModel
	var open [3]*client
	for i := range committed {
		committed[i] = rowModel{}
	}
	for _, r := range initial {
		committed[r.Key%3][r.Key] = r
	}
	for step := range 1200 {
		i := r.Int64N(3)
		if open[i] == nil {
			open[i], current[i] = new(f.beginTx(transaction.Isolation(r.IntN(2)))), maps.Clone(committed[i])
		}
		open[i].execute(current[i].generateWrite(r, i))
		if step%20 == 0 {
			savepoint := open[i].CreateSavepoint()
			open[i].execute(maps.Clone(current[i]).generateWrite(r, i))
			open[i].RollbackTo(savepoint)
			open[i].execute(f.requireModel(current[i], i))
		}
		switch r.IntN(40) {
		case 0:
			open[i].Rollback()
			open[i] = nil
		case 1, 2, 3:
			f.requireNoError(open[i].Commit())
			open[i], committed[i] = nil, current[i]
		}
	}
	for i, m := range committed {
		f.commitStatements(f.requireModel(m, int64(i)))
	}
	if stats := f.CompactionStats(); stats.CompactionCount == 0 || stats.FailureCount > 0 {
		t.Errorf("got %+v, expected compactions and no failure", stats)
	}
}

// The work of a statement is measured by the bytes that it allocates, which do not depend on the machine's load.
func TestLongTransactionKeepsItsCostPerUpdate(t *testing.T) {
	f := newFixture(t)
	f.StopCompactor()
	f.commitStatements(accounts.Insert(storagetest.GenerateRows(10, 100_000)...))
	long, other := f.beginTx(transaction.ReadCommitted), f.connectDefault()
	measureUpdates := func(first, end int64) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i := first; i < end; i++ {
			long.execute(accounts.AddAmount(1, 2*(i*7919%50_000)))
			f.requireNoError(storagetest.Commit(other, accounts.AddAmount(1, 1)))
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	measureUpdates(0, 100)
	early := measureUpdates(100, 600)
	measureUpdates(600, 7500)
	if late := measureUpdates(7500, 8000); late > early*3/2 {
		t.Errorf("500 updates allocate %d bytes at first, and %d after 7,500", early, late)
	}
	f.requireNoError(long.Commit())
	f.commitStatements(f.checkAmount(2*7919, 101), f.checkAmount(1, 8100))
}

// failingWAL discards its records. Its syncs fail while isFailing is true.
type failingWAL struct {
	transaction.WAL
	isFailing bool
}

func (*failingWAL) EnsureWritable() error                                   { return nil }
func (*failingWAL) EncodeTables([]table.Change) (*wal.EncodedTables, error) { return nil, nil }
func (*failingWAL) Append(*wal.Record) (int64, error)                       { return 0, nil }
func (*failingWAL) Close() error                                            { return nil }

func (w *failingWAL) Sync(int64) error {
	if w.isFailing {
		return errors.New("injected sync failure")
	}
	return nil
}

func TestFailedCompactionIsLoggedAndCounted(t *testing.T) {
	var log strings.Builder
	failing := new(failingWAL)
	cluster := transaction.NewEmptyCluster(transaction.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err := cluster.Start(failing, storagetest.Bootstrap); err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	cluster.StopCompactor()
	s, err := cluster.Connect(catalog.DefaultDatabase)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := errors.Join(storagetest.Commit(s, entries.Create(), entries.Insert(storagetest.GenerateRows(0, 5000)...)),
		storagetest.Commit(s, entries.Delete(storagetest.GenerateKeys(0, 4000)...))); err != nil {
		t.Fatal(err)
	}
	failing.isFailing = true
	cluster.CompactTable(entries.GetDefinition(s.Begin()).OID)
	if stats := cluster.CompactionStats(); stats.FailureCount != 1 || stats.DeadRowCount != 4000 ||
		!strings.Contains(log.String(), "injected sync failure") {
		t.Errorf("got %+v and the log %q, expected one logged failure and 4000 dead rows", stats, &log)
	}
}
