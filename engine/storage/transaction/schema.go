package transaction

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/vector"
)

// The functions in this file change a table's storage to match a new definition, which the caller adds to the catalog.
// They create a new version, so the old one remains valid for older snapshots and for a rollback.

// Fill computes a column's values for the visible rows at the positions rows. source is the table before the change.
type Fill func(source *table.Snapshot, rows []int64) (*vector.Vector, error)

func (tx *Tx) setWriteSet(oid catalog.OID, writeSet *table.WriteSet) {
	tx.writeSets = tx.writeSets.withValue(oid, writeSet)
}

// CreateTable creates the storage of the new table t.
func (tx *Tx) CreateTable(t *catalog.Table) {
	tx.setWriteSet(t.OID, table.NewReplacement(t.OID, table.NewVersion(tx.session.cluster.ledger, t)))
}

// excludeWriters takes an Exclusive lock, which conflicts with all writers and row lockers of the table oid.
func (tx *Tx) excludeWriters(oid catalog.OID) error { return tx.LockTable(oid, lock.Exclusive, false) }

// DropTable removes the storage of the table oid.
func (tx *Tx) DropTable(oid catalog.OID) error {
	if err := tx.excludeWriters(oid); err != nil {
		return err
	}
	tx.setWriteSet(oid, table.NewReplacement(oid, nil))
	return nil
}

// Truncate removes all rows of t.
func (tx *Tx) Truncate(t *catalog.Table) error {
	if err := tx.excludeWriters(t.OID); err != nil {
		return err
	}
	tx.CreateTable(t)
	return nil
}

// materializeWrites returns the write set of t with its row changes applied to the latest version. The caller holds a
// lock that excludes other writers.
func (tx *Tx) materializeWrites(t *catalog.Table) (*table.WriteSet, error) {
	writeSet, committed := tx.writeSets.get(t.OID), tx.session.loadCommitted().tables.get(t.OID)
	if writeSet.ResolveBase(committed) == nil {
		return nil, newUndefinedTableError(t)
	}
	return writeSet.Materialize(t.OID, committed)
}

// rewriteTable excludes other writers of t, and replaces its materialized write set by the result of rewrite.
func (tx *Tx) rewriteTable(t *catalog.Table, rewrite func(*table.WriteSet) (*table.WriteSet, error)) error {
	if err := tx.excludeWriters(t.OID); err != nil {
		return err
	}
	writeSet, err := tx.materializeWrites(t)
	if err == nil {
		writeSet, err = rewrite(writeSet)
	}
	if err == nil {
		tx.setWriteSet(t.OID, writeSet)
	}
	return err
}

// FillColumn adds the column attr or replaces its values. If fill is nil, the values are NULL.
// The caller must call AddKey again for each key on the column.
func (tx *Tx) FillColumn(t *catalog.Table, attr catalog.Attr, fill Fill) error {
	return tx.rewriteTable(t, func(w *table.WriteSet) (*table.WriteSet, error) {
		return w.WithColumn(t, attr, tx.session.newBuildContext(), fill)
	})
}

// DropColumn removes the values of the column attr.
func (tx *Tx) DropColumn(t *catalog.Table, attr catalog.Attr) error {
	return tx.rewriteTable(t, func(w *table.WriteSet) (*table.WriteSet, error) {
		return w.WithoutColumn(t.OID, attr), nil
	})
}

// AddKey validates the unique index key on the existing rows, and returns a *DuplicateError on a violation.
// For a computed index, fill returns the result of EncodeKeys. The caller holds a lock that excludes other writers.
func (tx *Tx) AddKey(t *catalog.Table, key *catalog.Index, fill Fill) error {
	if key.HasComputedKey() {
		if err := tx.FillColumn(t, table.GetComputedKeyColumn(key.OID), fill); err != nil {
			return err
		}
	} else if tx.writeSets.get(t.OID).HasKeyChanges(key.Attrs) {
		// Key checks read the rows without the transaction's updates in place, and rely on its delete intents.
		writeSet, err := tx.materializeWrites(t)
		if err != nil {
			return err
		}
		tx.setWriteSet(t.OID, writeSet)
	}
	latest, err := tx.TakeLatestSnapshot().OpenTable(t)
	if err != nil {
		return err
	}
	row, err := latest.FindDuplicateKey(table.ListKeyColumns(key))
	if row >= 0 {
		return &DuplicateError{Index: key, RowID: latest.ListRowIDs([]int64{row})[0]}
	}
	return err
}

// DropKey removes the stored key column of the index key, if it has one.
func (tx *Tx) DropKey(t *catalog.Table, key catalog.OID) error {
	id := table.GetComputedKeyColumn(key)
	if v := tx.writeSets.get(t.OID).ResolveBase(tx.session.loadCommitted().tables.get(t.OID)); v == nil ||
		!v.HasColumn(id) {
		return nil
	}
	return tx.DropColumn(t, id)
}
