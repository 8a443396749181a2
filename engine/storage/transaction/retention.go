package transaction

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// A table version stays in memory while it is reachable. The functions in this file drop the references to versions
// that can no longer be read.

// releaseStatementSnapshot drops tx.base between statements, unless it is the transaction snapshot.
func (tx *Tx) releaseStatementSnapshot() {
	if !tx.hasTxSnapshot && !tx.isInStatement() {
		tx.base = emptyDatabase
	}
}

// releaseVersions drops all table versions of a transaction that has ended, which its caller may still reference.
func (tx *Tx) releaseVersions() {
	tx.base, tx.hasTxSnapshot, tx.serializable = emptyDatabase, false, nil
	tx.txState = txState{definitions: tx.definitions, cluster: tx.cluster}
}

// Restrict returns a snapshot that can read, and retains, only the committed versions of the tables oids.
func (s *Snapshot) Restrict(oids []catalog.OID) *Snapshot {
	restricted := new(*s)
	restricted.committed = &databaseSnapshot{catalog: s.committed.catalog}
	restricted.isRestricted, restricted.readable = true, oids
	for _, oid := range oids {
		restricted.committed.tables = restricted.committed.tables.withValue(oid, s.committed.tables.get(oid))
	}
	return restricted
}

func (s *Snapshot) canRead(oid catalog.OID) bool {
	return !s.isRestricted || slices.Contains(s.readable, oid)
}

// InspectAnyTable is InspectTable, but returns the latest version of a table that Restrict has excluded.
func (s *Snapshot) InspectAnyTable(t *catalog.Table) (*table.Snapshot, error) {
	if !s.canRead(t.OID) {
		s = new(*s)
		s.committed, s.isRestricted = s.session.loadCommitted(), false
	}
	return s.InspectTable(t)
}
