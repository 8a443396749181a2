package transaction_test

import (
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func recordKeyRead(key int64) statement {
	return func(tx *transaction.Tx) error {
		read := tx.TakeSnapshot().RecordRead(accounts.GetDefinition(tx), []catalog.Attr{storagetest.Key}, nil)
		read.AddKeys(storagetest.NewKeys(key))
		return nil
	}
}

func TestValidationFindsChangedRowsAcrossCompaction(t *testing.T) {
	f := newFixture(t)
	f.StopCompactor()
	f.commitStatements(accounts.Insert(storagetest.GenerateRows(10, 5000)...))
	// The keys are those of an updated, a moved, a deleted, an inserted, an unchanged and a missing row.
	hasConflict := map[int64]bool{4995: true, 4996: true, 100: true, 6000: true, 4997: false, 7000: false}
	readers := map[int64]*transaction.Tx{}
	for key := range hasConflict {
		readers[key] = f.beginTx(transaction.Serializable, recordKeyRead(key), entries.Insert(row{Key: key})).Tx
	}
	f.commitStatements(accounts.AddAmount(1, 4995), accounts.AddAmountByMoving(1, 4996),
		accounts.Delete(storagetest.GenerateKeys(5, 4990)...), accounts.Insert(row{Key: 6000}))
	if !f.CompactTable(accounts.GetDefinition(readers[100]).OID) {
		t.Fatal("the table was not compacted")
	}
	for key, reader := range readers {
		if hasConflict[key] {
			f.requireSQLState(pgerr.SerializationFailure, reader.Commit())
		} else {
			f.requireNoError(reader.Commit())
		}
	}
}
