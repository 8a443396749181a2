package storage

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
)

func measureLiveHeap() int64 {
	accounting.CollectGarbage()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestClonesShareMemoryAfterRestart(t *testing.T) {
	const cloneCount, tableCount = 150, 30
	modifyClone := func(number int) []statement {
		return []statement{getNumberedTable(number%tableCount).AddAmount(1, 3), entries.Create()}
	}
	for name, test := range map[string]struct {
		modifiesClones bool
		modifyTemplate func(storagetest.Table) []statement
	}{
		"unchanged":       {},
		"modified clones": {modifiesClones: true},
		"modified template": {modifyTemplate: func(t storagetest.Table) []statement {
			return []statement{t.AddAmount(1, 3)}
		}},
		"dropped tables": {modifyTemplate: func(t storagetest.Table) []statement { return []statement{t.Drop()} }},
	} {
		t.Run(name, func(t *testing.T) {
			path := t.TempDir()
			emptySize := measureLiveHeap()
			c, err := Open(path, options)
			requireNoError(t, err)
			requireNoError(t, commitStatements(c, createTables(0, tableCount, storagetest.GenerateRows(0, 20)...)))
			requireNoError(t, commitStatements(c, func(tx *transaction.Tx) error {
				for number := range catalog.OID(cloneCount) {
					tx.SetCluster(tx.Cluster().Put(&catalog.Database{OID: clone + number, Name: fmt.Sprint(number)}))
					tx.CloneDatabase(clone+number, catalog.DefaultDatabase)
				}
				return nil
			}))
			for number := 0; test.modifiesClones && number < cloneCount; number++ {
				requireNoError(t, commitInDatabase(c, clone+catalog.OID(number), modifyClone(number)...))
			}
			if test.modifyTemplate != nil {
				requireNoError(t, commitStatements(c, forEachTable(0, tableCount, test.modifyTemplate)))
			}
			requireNoError(t, c.WriteCheckpoint())
			expectedSize := measureLiveHeap() - emptySize
			expected := summarizeContents(t, c)
			// The second restart reads a checkpoint of the state that the first one has recovered.
			for restart := range 2 {
				requireNoError(t, commitStatements(c, getNumberedTable(-1).Create()))
				requireNoError(t, commitStatements(c, getNumberedTable(-1).Drop()))
				requireNoError(t, c.Close())
				c, err = Open(path, options)
				requireNoError(t, err)
				if size := measureLiveHeap() - emptySize - int64(len(expected)); size > expectedSize*105/100 {
					t.Errorf("restart %d: the cluster has %d bytes, expected %d", restart, size, expectedSize)
				}
				if summarizeContents(t, c) != expected {
					t.Errorf("restart %d has changed the contents", restart)
				}
			}
			requireNoError(t, c.Close())
		})
	}
}

// A clone's first new text copies the dictionary, and its complete segments keep sharing their codes with the template.
func TestSharedChunksKeepTheirDictionariesAfterRestart(t *testing.T) {
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	requireNoError(t, commitStatements(c, entries.Create(), entries.Insert(storagetest.GenerateRows(0, 70_000)...)))
	requireNoError(t, commitStatements(c, cloneDatabase))
	requireNoError(t, commitInDatabase(c, clone, entries.Insert(row{Key: -1, Note: "in the clone"})))
	requireNoError(t, c.Close())

	c = openCluster(t, dir)
	defer c.Close()
	for _, database := range []catalog.OID{catalog.DefaultDatabase, clone} {
		requireNoError(t, commitInDatabase(c, database, func(tx *transaction.Tx) error {
			snapshot, err := entries.OpenSnapshot(tx)
			requireNoError(t, err)
			if chunks := snapshot.GetColumn(storagetest.Note).Chunks; chunks[0].Dict != chunks[1].Dict {
				t.Errorf("the chunks of a column in database %d have different dictionaries", database)
			}
			return nil
		}))
		note := fmt.Sprint("in database ", database)
		requireNoError(t, commitInDatabase(c, database, entries.SetNote(note, 5)))
		var rows []row
		requireNoError(t, commitInDatabase(c, database, entries.Scan(&rows)))
		if rows[5].Note != note || rows[6].Note != "note 6" {
			t.Errorf("database %d has the rows %v, expected the note %q in the first", database, rows[5:7], note)
		}
	}
	expectRecovery(t, dir, c)
}
