package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// addColumn adds a column to accounts that is computed from the key, and is NULL for each multiple of 7.
func addColumn(typ types.T, value func(key int64) types.Value) statement {
	return func(tx *transaction.Tx) error {
		definition := accounts.GetDefinition(tx).Clone()
		definition.Columns = append(definition.Columns,
			catalog.Column{Name: fmt.Sprint("c", len(definition.Columns)), Type: typ})
		tx.SetCatalog(tx.Catalog().Put(definition))
		return tx.FillColumn(definition, len(definition.Columns)-1,
			func(snapshot *table.Snapshot, rows []int64) (*vector.Vector, error) {
				var keys vector.Vector
				snapshot.GetColumn(storagetest.Key).Gather(rows, &keys)
				values := slices.Repeat([]types.Value{types.Null}, len(rows))
				for i, key := range keys.Ints {
					if key%7 != 0 {
						values[i] = value(key)
					}
				}
				return vector.NewFromValues(typ, values...), nil
			})
	}
}

func computeNumeric(key int64) types.Value {
	return types.NewStringValue(string(decimal.AppendFixedPoint(nil, -key, int32(key/69_000))))
}

func TestRecoveryFromWALAndFromCheckpoint(t *testing.T) {
	steps := []statement{
		accounts.Create(storagetest.PrimaryKey),
		accounts.Insert(storagetest.GenerateRows(0, 70_000)...),
		addColumn(types.Float8, func(key int64) types.Value { return types.NewFloatValue(float64(key) / 8) }),
		addColumn(types.UUID, func(key int64) types.Value {
			return types.NewInt128Value(types.Int128{Hi: uint64(key), Lo: 5})
		}),
		func(tx *transaction.Tx) error {
			return errors.Join(accounts.AddAmount(1, 3, 66_000)(tx), addColumn(types.Numeric, computeNumeric)(tx))
		},
		addColumn(types.Bytea, func(key int64) types.Value {
			return types.NewStringValue(strings.Repeat("x", int(key/66_000*400)))
		}),
		cloneDatabase,
		accounts.Delete(storagetest.GenerateKeys(100, 30_000)...),
		accounts.AddAmount(1, 5, 69_999),
		func(tx *transaction.Tx) error { return tx.Truncate(accounts.GetDefinition(tx)) },
	}
	for _, checkpoints := range []bool{false, true} {
		dir := newFaultyDirectory(1)
		c := openCluster(t, dir)
		for i, s := range steps {
			requireNoError(t, commitStatements(c, s))
			if checkpoints && i%2 == 0 {
				requireNoError(t, c.WriteCheckpoint())
			}
			expected := summarizeContents(t, c)
			dir = dir.simulateCrash()
			requireNoError(t, c.Close())
			c = openCluster(t, dir)
			if summarizeContents(t, c) != expected {
				t.Fatalf("after step %d the cluster contains\n%s\nexpected\n%s", i, summarizeContents(t, c), expected)
			}
		}
		requireNoError(t, c.Close())
	}
}

func TestRecoveryOmitsUncommittedRowsAndTemporaryTables(t *testing.T) {
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	defer c.Close()
	const sequenceOID = 800_000
	var sequenceValue int64
	advanceSequence := func(tx *transaction.Tx) (err error) {
		sequenceValue, err = storagetest.GetNextValue(tx, sequenceOID,
			transaction.SequenceOptions{Increment: 1, Max: 99})
		return err
	}
	requireNoError(t, commitStatements(c, entries.Create(), func(tx *transaction.Tx) error {
		tx.CreateSequence(sequenceOID, 1)
		return nil
	}))
	s, err := c.Connect(catalog.DefaultDatabase)
	requireNoError(t, err)
	defer s.Close()
	requireNoError(t, storagetest.Run(s.Begin(), entries.Insert(row{Key: 1})))
	requireNoError(t, commitStatements(c, entries.Insert(row{Key: 2})))
	requireNoError(t, commitStatements(c, advanceSequence))
	expectedContents, operationCount := summarizeContents(t, c), dir.operationCount
	requireNoError(t, commitStatements(c, func(tx *transaction.Tx) error {
		schema := &catalog.Schema{OID: tx.NewOID(), Name: "pg_temp_1", Temporary: true}
		table := entries.GetDefinition(tx).Clone()
		table.OID, table.Schema, table.Temporary = tx.NewOID(), schema.OID, true
		tx.SetCatalog(tx.Catalog().Put(schema, table))
		tx.CreateTable(table)
		return nil
	}))
	if dir.operationCount != operationCount {
		t.Error("a temporary table was logged")
	}
	// The WAL record covers 32 values beyond the returned one. The checkpoint stores the exact position.
	for _, expected := range []int64{34, 2} {
		after := openCluster(t, dir.simulateCrash())
		requireNoError(t, commitStatements(after, advanceSequence))
		if summarizeContents(t, after) != expectedContents || sequenceValue != expected {
			t.Errorf("got sequence value %d, expected %d; the cluster contains\n%s", sequenceValue, expected,
				summarizeContents(t, after))
		}
		requireNoError(t, errors.Join(after.Close(), c.WriteCheckpoint()))
	}
}

func TestCheckpointIsIncremental(t *testing.T) {
	dir := newFaultyDirectory(1)
	listDataFiles := func() []string {
		names, _ := dir.List()
		return slices.DeleteFunc(names, func(name string) bool { return datadir.DataFiles.ParseNumber(name) == 0 })
	}
	c := openCluster(t, dir)
	requireNoError(t, errors.Join(commitStatements(c, accounts.Create(),
		accounts.Insert(storagetest.GenerateRows(0, 140_000)...)), c.Close()))
	first := listDataFiles() // one pack file
	c = openCluster(t, dir)
	requireNoError(t, errors.Join(commitStatements(c, cloneDatabase), commitStatements(c, accounts.Delete(5)),
		c.WriteCheckpoint()))
	if len(first) != 1 || !slices.Equal(listDataFiles(), first) {
		t.Errorf("the data files changed from %v to %v", first, listDataFiles())
	}
	requireNoError(t, errors.Join(commitStatements(c, accounts.Insert(row{Note: "new"})), c.WriteCheckpoint()))
	if got := listDataFiles(); len(got) != 2 || got[0] != first[0] {
		t.Errorf("the data files changed from %v to %v", first, got)
	}
	expected := summarizeContents(t, c)
	requireNoError(t, c.Close())
	c = openCluster(t, dir)
	if summarizeContents(t, c) != expected {
		t.Errorf("with a multi-part dictionary the cluster contains\n%s\nexpected\n%s",
			summarizeContents(t, c), expected)
	}
	requireNoError(t, errors.Join(commitStatements(c, accounts.Drop()),
		commitInDatabase(c, clone, accounts.Drop()), c.Close()))
	if names, _ := dir.List(); len(names) != 2 {
		t.Errorf("got files %v, expected only the manifest and a log file", names)
	}
}

func TestOpenChecksDirectoryLockModeAndContents(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	c, err := Open(path, options)
	requireNoError(t, err)
	if _, err := Open(path, options); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second Open returned %v, expected a lock error", err)
	}
	requireNoError(t, c.Close())
	for _, name := range []string{".", datadir.ManifestName} {
		if info, err := os.Stat(filepath.Join(path, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is accessible to other users: %v", name, err)
		}
	}
	if _, err := Open(filepath.Dir(path), options); err == nil || !strings.Contains(err.Error(), `contains "data"`) {
		t.Errorf("Open of a directory with unrelated files returned %v", err)
	}
}

func TestOpenRejectsNewerFormat(t *testing.T) {
	dir, _ := newCrashedDirectory(t)
	data := dir.files[datadir.ManifestName].data
	binary.LittleEndian.PutUint32(data[8:], 4)
	binary.LittleEndian.PutUint32(data[28:], datadir.UpdateChecksum(0, data[:28]))
	if _, err := openDirectory(dir, options); err == nil || !strings.Contains(err.Error(), "it has format 4") {
		t.Errorf("got %v, expected an unsupported format error", err)
	}
}

// This follows "Backup" in docs/durability.md.
func TestOnlineBackupContainsAcknowledgedCommits(t *testing.T) {
	path := t.TempDir()
	c, err := Open(path, options)
	requireNoError(t, err)
	createWorkloadTables(t, c)
	var mu sync.Mutex
	var acknowledged []int64
	stop := startWorkload(c, 0, func(id int64) {
		mu.Lock()
		defer mu.Unlock()
		acknowledged = append(acknowledged, id)
	})
	defer func() { requireNoError(t, errors.Join(stop(), c.Close())) }()
	for range 5 {
		mu.Lock()
		before := slices.Clone(acknowledged)
		mu.Unlock()
		target := filepath.Join(t.TempDir(), "backup")
		requireNoError(t, Backup(path, target))
		if Backup(path, target) == nil {
			t.Error("Backup to a nonempty directory succeeded")
		}
		verifyWorkload(t, target, before)
	}
}
