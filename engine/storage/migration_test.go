package storage

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

// oldFixtures lists the data directories of formats 1 and 2. Package integration compares their contents with
// PostgreSQL's.
var oldFixtures = []string{"format1/with_wal", "format1/without_wal", "format2/with_wal", "format2/without_wal"}

func getFixturePath(fixture string) string {
	return filepath.Join("../../integration/testdata/upgrade", fixture)
}

func loadFixture(t *testing.T, fixture string, seed int) *faultyDirectory {
	dir := newFaultyDirectory(seed)
	files, err := os.ReadDir(getFixturePath(fixture))
	requireNoError(t, err)
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(getFixturePath(fixture), file.Name()))
		requireNoError(t, err)
		dir.putFile(file.Name(), data)
	}
	return dir
}

func summarizeFixture(t *testing.T, fixture string) string {
	c := openCluster(t, loadFixture(t, fixture, 1))
	defer c.Close()
	return summarizeContents(t, c)
}

// expectMigration checks that dir opens with the expected contents, and that it then has only the current format.
func expectMigration(t *testing.T, dir *faultyDirectory, expected string) {
	t.Helper()
	c := openCluster(t, dir)
	if got := summarizeContents(t, c); got != expected {
		t.Fatalf("the cluster contains\n%s\nexpected\n%s", got, expected)
	}
	dir.mu.Lock()
	for name, n := range dir.files {
		if datadir.IsClusterFile(name) && len(n.data) >= wal.HeaderSize {
			if format := binary.LittleEndian.Uint32(n.data[8:]); format != wal.CurrentFormat && format != 0 {
				t.Errorf("%s has format %d after the migration", name, format)
			}
		}
	}
	dir.mu.Unlock()
	requireNoError(t, c.Close())
}

func TestIOFaultDuringMigrationLosesNoData(t *testing.T) {
	for _, fixture := range oldFixtures {
		expected := summarizeFixture(t, fixture)
		for _, faultCount := range []int{1, math.MaxInt32} {
			for first, faulted := 0, true; faulted; first++ {
				t.Run(fmt.Sprintf("%s/%d faults from operation %d", fixture, faultCount, first), func(t *testing.T) {
					faulted = false
					dir := loadFixture(t, fixture, first)
					dir.injectFaults(first, faultCount)
					c, err := openDirectory(dir, options)
					faulted = dir.hasFaulted()
					crashImage := dir.simulateCrash()
					if err == nil {
						_ = c.Close() // Close may fail with the injected fault
					}
					expectMigration(t, crashImage, expected)

					// A restart without a power failure finds the unsynced files too.
					dir.injectFaults(0, 0)
					expectMigration(t, dir, expected)
					expectMigration(t, dir.simulateCrash(), expected)
				})
			}
		}
	}
}

func TestMigrationPacksSmallFiles(t *testing.T) {
	dir := loadFixture(t, "format2/without_wal", 1)
	requireNoError(t, openCluster(t, dir).Close())
	if count, _ := dir.measureFiles(datadir.DataFiles); count != 1 {
		t.Errorf("got %d data files for less than 1 MB, expected 1", count)
	}
}

// late_clone has not changed the tables of schema early since it was cloned from source.
func TestMigrationSharesUnchangedTablesOfClones(t *testing.T) {
	c := openCluster(t, loadFixture(t, "format2/without_wal", 1))
	defer c.Close()
	var columns []*column.Column
	for _, name := range []string{"source", "late_clone"} {
		requireNoError(t, commitInDatabase(c, c.Catalog().FindDatabaseByName(name).OID, func(tx *transaction.Tx) error {
			definition, _ := tx.Catalog().FindRelationByName(tx.Catalog().FindSchemaByName("early").OID, "item")
			snapshot, err := tx.TakeSnapshot().OpenTable(definition)
			requireNoError(t, err)
			columns = append(columns, snapshot.GetColumn(0))
			return nil
		}))
	}
	if columns[0] != columns[1] {
		t.Error("the two databases have separate copies of an unchanged column")
	}
}
