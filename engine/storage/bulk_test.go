package storage

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// bulkSize exceeds the size in bytes of the table changes that a log record contains.
const bulkSize = 1<<20 + 1000

// generateBulkRows returns rows from firstKey on whose notes have bulkSize bytes in all, and so need two fragments.
func generateBulkRows(firstKey int64) []row {
	return []row{{Key: firstKey, Note: strings.Repeat("x", bulkSize)}, {Key: firstKey + 1, Note: "second fragment"}}
}

func expectBulkFileCount(t *testing.T, dir *faultyDirectory, expected int) {
	t.Helper()
	if count, _ := dir.measureFiles(datadir.BulkFiles); count != expected {
		t.Fatalf("got %d bulk files, expected %d", count, expected)
	}
}

func beginTransaction(t *testing.T, c *transaction.Cluster, statements ...statement) (commit func() error) {
	s, err := c.Connect(catalog.DefaultDatabase)
	requireNoError(t, err)
	tx := s.Begin()
	requireNoError(t, storagetest.Run(tx, statements...))
	return func() error {
		defer s.Close()
		return tx.Commit()
	}
}

func TestCommitLogsOnlyItsOwnRows(t *testing.T) {
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	defer c.Close()
	requireNoError(t, commitStatements(c, accounts.Create(storagetest.PrimaryKey),
		accounts.Insert(generateBulkRows(-10)...)))
	commit := beginTransaction(t, c, accounts.Insert(storagetest.GenerateRows(0, 150_000)...))
	for i, s := range []statement{
		accounts.Insert(row{Key: -1, Note: "new"}), accounts.AddAmount(1, -1), accounts.SetKey(-1, -2),
		accounts.Delete(-10),
	} {
		before := c.WALStats().ByteCount
		requireNoError(t, commitStatements(c, s))
		if size := c.WALStats().ByteCount - before; size > 200 {
			t.Errorf("statement %d logged %d bytes for one row, expected at most 200", i, size)
		}
	}
	expectRecovery(t, dir, c)
	requireNoError(t, commit())
	expectRecovery(t, dir, c)
}

// pausingDirectory blocks each creation of a bulk file between two receives from pauses.
type pausingDirectory struct {
	*faultyDirectory
	pauses chan struct{}
}

func (d pausingDirectory) Create(name string) (datadir.File, error) {
	f, err := d.faultyDirectory.Create(name)
	if datadir.BulkFiles.ParseNumber(name) != 0 {
		d.pauses <- struct{}{}
		d.pauses <- struct{}{}
	}
	return f, err
}

func TestCommitsAndCheckpointsContinueDuringBulkCommit(t *testing.T) {
	dir := newFaultyDirectory(1)
	pauses, result := make(chan struct{}), make(chan error)
	c := openCluster(t, pausingDirectory{dir, pauses})
	defer c.Close()
	requireNoError(t, commitStatements(c, entries.Create()))
	go func() { result <- commitStatements(c, entries.Insert(generateBulkRows(10)...)) }()
	<-pauses
	requireNoError(t, errors.Join(commitStatements(c, entries.Insert(row{Key: 1})), c.WriteCheckpoint()))
	expectBulkFileCount(t, dir, 1)
	requireNoError(t, dir.Sync())
	crashImage := dir.simulateCrash()
	requireNoError(t, openCluster(t, crashImage).Close())
	expectBulkFileCount(t, crashImage, 0)

	<-pauses
	requireNoError(t, <-result)
	if size := c.WALStats().LogSize; size < bulkSize {
		t.Errorf("the log size is %d bytes, expected it to include the bulk file", size)
	}
	expectRecovery(t, dir, c)
	requireNoError(t, c.WriteCheckpoint())
	expectBulkFileCount(t, dir, 0)
}

func TestFailedBulkCommitFreesItsDiskSpace(t *testing.T) {
	for first, faulted := 0, true; faulted; first++ {
		dir := newFaultyDirectory(first)
		c := openCluster(t, dir)
		requireNoError(t, commitStatements(c, entries.Create()))
		commit := beginTransaction(t, c, entries.Insert(generateBulkRows(0)...))
		dir.injectFaults(first, 1)
		err := commit()
		faulted = dir.hasFaulted()
		dir.injectFaults(0, 0)
		if err != nil {
			if !pgerr.HasCode(err, pgerr.DiskFull) {
				t.Errorf("fault %d: got %v, expected SQLSTATE %s", first, err, pgerr.DiskFull)
			}
			// After a failed sync of the log, this commit writes a checkpoint first.
			requireNoError(t, commitStatements(c, entries.Insert(row{Key: 5})))
			expectBulkFileCount(t, dir, 0)
		}
		expectRecovery(t, dir, c)
		requireNoError(t, c.Close())
	}
}

func TestCorruptBulkFileIsReported(t *testing.T) {
	original := newFaultyDirectory(1)
	c := openCluster(t, original)
	defer c.Close()
	requireNoError(t, commitStatements(c, entries.Create(), entries.Insert(generateBulkRows(0)...)))
	requireNoError(t, commitStatements(c, entries.Insert(generateBulkRows(10)...)))
	name, otherName := datadir.BulkFiles.FormatName(2), datadir.BulkFiles.FormatName(1)
	for i, corrupt := range []func(d *faultyDirectory){
		func(d *faultyDirectory) { delete(d.files, name) },
		func(d *faultyDirectory) { d.files[name] = d.files[otherName] },
		func(d *faultyDirectory) { d.files[name].data[20] ^= 1 },
		func(d *faultyDirectory) { d.files[name].data[bulkSize/2] ^= 1 },
		func(d *faultyDirectory) { d.putFile(name, d.files[name].data[:len(d.files[name].data)-1]) },
	} {
		dir := original.simulateCrash()
		corrupt(dir)
		dir.injectFaults(0, math.MaxInt32)
		_, err := openDirectory(dir, options)
		if !pgerr.HasCode(err, pgerr.DataCorrupted) || !strings.Contains(err.Error(), name) || dir.hasFaulted() {
			t.Errorf("corruption %d: got %v after %d write operations", i, err, dir.operationCount)
		}
	}
}

func TestBulkCommitIsStreamedAndBackedUp(t *testing.T) {
	const noteCount, noteSize = 400, 100_000
	path, target := t.TempDir(), t.TempDir()
	c, err := Open(path, options)
	requireNoError(t, err)
	defer c.Close()
	rows := storagetest.GenerateRows(0, noteCount)
	for i := range rows {
		rows[i].Note += strings.Repeat("x", noteSize)
	}
	commit := beginTransaction(t, c, entries.Create(), entries.Insert(rows...))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	requireNoError(t, commit())
	runtime.ReadMemStats(&after)
	if size := after.TotalAlloc - before.TotalAlloc; size > noteCount*noteSize/4 {
		t.Errorf("the commit of %d bytes allocated %d bytes", noteCount*noteSize, size)
	}

	requireNoError(t, Backup(path, target))
	restored, err := Open(target, options)
	requireNoError(t, err)
	defer restored.Close()
	if got, expected := summarizeContents(t, restored), summarizeContents(t, c); got != expected {
		t.Errorf("the backup contains\n%s\nexpected\n%s", got, expected)
	}
	name := datadir.BulkFiles.FormatName(1)
	requireNoError(t, os.Truncate(filepath.Join(path, name), noteSize))
	if err := Backup(path, t.TempDir()); !pgerr.HasCode(err, pgerr.DataCorrupted) {
		t.Errorf("the backup of a truncated bulk file returned %v, expected SQLSTATE %s", err, pgerr.DataCorrupted)
	}
}
