package storage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
)

func getNumberedTable(number int) storagetest.Table {
	return storagetest.Table(fmt.Sprint("t", number))
}

// forEachTable returns a statement that runs the statements of build on the tables with numbers in [first, end).
func forEachTable(first, end int, build func(storagetest.Table) []statement) statement {
	return func(tx *transaction.Tx) error {
		for number := first; number < end; number++ {
			for _, s := range build(getNumberedTable(number)) {
				if err := s(tx); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func createTables(first, end int, rows ...row) statement {
	return forEachTable(first, end, func(t storagetest.Table) []statement {
		return []statement{t.Create(), t.Insert(rows...)}
	})
}

// expectRecovery checks that a crash image of dir has the contents of c.
func expectRecovery(t *testing.T, dir *faultyDirectory, c *transaction.Cluster) {
	t.Helper()
	recovered := openCluster(t, dir.simulateCrash())
	if got, expected := summarizeContents(t, recovered), summarizeContents(t, c); got != expected {
		t.Fatalf("the recovered cluster contains\n%s\nexpected\n%s", got, expected)
	}
	requireNoError(t, recovered.Close())
}

func TestCheckpointPacksSmallTables(t *testing.T) {
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	defer c.Close()
	for first := 0; first < 7000; first += 100 {
		requireNoError(t, commitStatements(c, createTables(first, first+100, row{Key: 1, Note: "a"}, row{Key: 2})))
	}
	requireNoError(t, c.WriteCheckpoint())
	fileCount, size := dir.measureFiles(datadir.DataFiles)
	if fileCount > 2 {
		t.Errorf("7000 small tables have %d data files, expected at most 2", fileCount)
	}
	requireNoError(t, commitStatements(c, getNumberedTable(5).Insert(row{Key: 3, Note: "b"})))
	requireNoError(t, c.WriteCheckpoint())
	if newCount, newSize := dir.measureFiles(datadir.DataFiles); newCount != fileCount+1 || newSize > size+4096 {
		t.Errorf("one row changed %d data files of %d bytes to %d of %d bytes", fileCount, size, newCount, newSize)
	}
	expectRecovery(t, dir, c)
}

func TestCheckpointsMergeSmallFiles(t *testing.T) {
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	defer c.Close()
	for number := range 200 {
		note := strings.Repeat("x", 200-number)
		requireNoError(t, commitStatements(c, createTables(number, number+1, row{Key: 1, Note: note}),
			getNumberedTable(0).Insert(row{Note: note})))
		requireNoError(t, c.WriteCheckpoint())
		// Each file has more than twice the size of the next, which allows log2(200) + 1 files.
		if fileCount, _ := dir.measureFiles(datadir.DataFiles); fileCount > 9 {
			t.Fatalf("%d checkpoints left %d data files, expected at most 9", number+1, fileCount)
		}
	}
	expectRecovery(t, dir, c)
}

func TestCheckpointBoundsObsoleteData(t *testing.T) {
	const tableCount, noteSize = 100, 50_000
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	requireNoError(t, commitStatements(c, createTables(0, tableCount, row{Note: strings.Repeat("x", noteSize)})))
	for first := 0; first < tableCount-10; first += 10 {
		requireNoError(t, c.Close())
		c = openCluster(t, dir)
		requireNoError(t, commitStatements(c, forEachTable(first, first+10, func(t storagetest.Table) []statement {
			return []statement{t.Drop()}
		})))
		requireNoError(t, c.WriteCheckpoint())
		liveSize := (tableCount - first - 10) * noteSize
		if _, size := dir.measureFiles(datadir.DataFiles); size > liveSize*21/10 {
			t.Fatalf("the data files have %d bytes for %d bytes of values", size, liveSize)
		}
		expectRecovery(t, dir, c)
	}
	requireNoError(t, c.Close())
}
