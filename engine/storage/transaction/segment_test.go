package transaction_test

import (
	"fmt"
	"testing"

	"github.com/coppicedb/coppice/engine/storage/storagetest"
)

// An append buffer shares the table's dictionary, which here exceeds the maximum chunk size of 2 MB.
func TestSmallInsertsShareSegmentDespiteLargeDictionary(t *testing.T) {
	f := newLimitedFixture(t, 64<<20)
	rows := storagetest.GenerateRows(0, 3000)
	for i := range rows {
		rows[i].Note = fmt.Sprintf("%01000d", i)
	}
	f.commitStatements(entries.Insert(rows...))
	for key := range int64(5) {
		f.commitStatements(entries.Insert(row{Key: key, Note: "note"}))
	}
	if got := f.takeSnapshot(entries).RowCount(); got != 3005 {
		t.Errorf("got %d positions, expected 3005", got)
	}
}
