package transaction

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// As in PostgreSQL, every statement is bound to the latest definitions, so its snapshot may be older than they are.

// resolveVersion returns the snapshot's rows of t with the columns of t.
func (s *Snapshot) resolveVersion(t *catalog.Table) (*table.Version, error) {
	writeSet := s.writeSets.get(t.OID)
	v, err := writeSet.Overlay(s.committed.tables.get(t.OID))
	if err != nil {
		return nil, err
	}
	if v != nil && (v.HasReadCache(t) || writeSet != nil || hasAllColumns(s.committed.catalog.FindTable(t.OID), t)) {
		return v, nil
	}
	latest := s.session.loadCommitted().tables.get(t.OID)
	if latest == nil || writeSet != nil {
		return nil, newUndefinedTableError(t)
	}
	if v = v.MigrateToShape(latest); v == nil {
		return nil, newConcurrentRewriteError(t)
	}
	return v, nil
}

// hasAllColumns reports whether the definition older, which may be nil, has every column of newer with the same type.
func hasAllColumns(older, newer *catalog.Table) bool {
	if older == newer {
		return true
	}
	return older != nil && !slices.ContainsFunc(newer.ListAttrs(), func(attr catalog.Attr) bool {
		return attr >= len(older.Columns) || !older.Columns[attr].Type.Is(newer.Columns[attr].Type)
	})
}

func newConcurrentRewriteError(t *catalog.Table) error {
	return pgerr.New(pgerr.SerializationFailure,
		`could not serialize access due to a concurrent rewrite of table "%s"`, t.Name)
}

// migrateTxSnapshot moves the transaction snapshot of the table oid to its columns in latest, and reports success.
func (tx *Tx) migrateTxSnapshot(oid catalog.OID, latest *databaseSnapshot) bool {
	source, target := tx.base.tables.get(oid), latest.tables.get(oid)
	if target == nil || source != nil && source.HasSameShape(target) {
		return true
	}
	migrated := source.MigrateToShape(target)
	if migrated != nil {
		tx.base = tx.base.withTable(oid, migrated)
	}
	return migrated != nil
}

// SnapshotCatalog returns the definitions of the transaction snapshot, for queries on the system catalogs. It returns
// nil if those queries must use Catalog: without a transaction snapshot, after DDL in the transaction, or if both are
// equal.
func (tx *Tx) SnapshotCatalog() *catalog.Catalog {
	if tx.hasTxSnapshot && tx.definitions.local == tx.definitions.base && tx.base.catalog != tx.definitions.local {
		return tx.base.catalog
	}
	return nil
}

// MayViolateConstraints reports whether the transaction snapshot of a relation in set may violate its constraints.
// Constraints are enforced on the latest rows. A transaction snapshot can combine rows that a later commit has deleted
// with the transaction's writes, or with constraints added since.
func (tx *Tx) MayViolateConstraints(set *lock.Set) bool {
	if !tx.hasTxSnapshot || tx.inconsistentTables == nil && tx.base.catalog == tx.definitions.local {
		return false
	}
	return slices.ContainsFunc(set.Locks(), func(l lock.RelationLock) bool {
		oid := l.Relation
		return slices.Contains(tx.inconsistentTables, oid) ||
			tx.base.catalog.FindTable(oid) != tx.definitions.local.FindTable(oid)
	})
}

func (w *Writer) markInconsistent() {
	if !slices.Contains(w.tx.inconsistentTables, w.table.OID) {
		w.tx.inconsistentTables = append(w.tx.inconsistentTables, w.table.OID)
	}
}

// RecordReferencedKeyRemoval records that the transaction has removed keys that the table may reference. Referencing
// rows that a later commit has deleted do not prevent the removal, but are still visible in the transaction snapshot.
func (w *Writer) RecordReferencedKeyRemoval() {
	if w.tx.hasTxSnapshot && w.getSnapshotVersion().CommitSerial() != w.getCommittedVersion().CommitSerial() {
		w.markInconsistent()
	}
}
