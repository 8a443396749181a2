package transaction

import (
	"context"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Snapshot is an MVCC snapshot of a database, including the transaction's writes up to the time it was taken.
// It is safe for concurrent use, and remains valid after the transaction ends.
type Snapshot struct {
	build     table.IndexBuildContext
	session   *Session
	committed *databaseSnapshot
	writeSets oidMap[table.WriteSet]
	// reads is nil unless the transaction is serializable.
	reads *readSet
	// If isRestricted is true, committed has only the tables in readable.
	isRestricted bool
	readable     []catalog.OID
}

// WithContext returns the same snapshot with ctx instead of the context of the statement that took it.
func (s *Snapshot) WithContext(ctx context.Context) *Snapshot {
	if ctx != s.build.Context {
		s = new(*s)
		s.build.Context = ctx
	}
	return s
}

// OpenTable returns the table snapshot of t. In a serializable transaction it records a read of the whole table.
func (s *Snapshot) OpenTable(t *catalog.Table) (*table.Snapshot, error) {
	s.RecordRead(t, nil, nil)
	return s.InspectTable(t)
}

// InspectTable is OpenTable for estimates, and for a caller that records its reads with RecordRead.
func (s *Snapshot) InspectTable(t *catalog.Table) (*table.Snapshot, error) {
	if !s.canRead(t.OID) {
		return nil, pgerr.NewInternal(`the snapshot no longer has the table "%s"`, t.Name)
	}
	v, err := s.resolveVersion(t)
	if err != nil {
		return nil, err
	}
	return table.NewSnapshot(v, t, s.build), nil
}

func newUndefinedTableError(t *catalog.Table) error {
	return pgerr.New(pgerr.UndefinedTable, `relation "%s" does not exist`, t.Name)
}

// TakeSnapshot returns the snapshot of the current statement. It includes the transaction's earlier writes, but no
// later ones.
func (tx *Tx) TakeSnapshot() *Snapshot {
	if !tx.isInStatement() {
		_ = tx.refreshSnapshot() // the next statement or the commit reports a catalog merge conflict
		defer tx.releaseStatementSnapshot()
	}
	if tx.hasWrittenNewerRows && !tx.hasTxSnapshot {
		tx.base, tx.hasWrittenNewerRows = tx.session.loadCommitted(), false
	}
	tx.ensureTxSnapshot()
	s := &Snapshot{
		build: tx.session.newBuildContext(), session: tx.session, committed: tx.base, writeSets: tx.writeSets,
	}
	if tx.serializable != nil {
		s.reads = &tx.serializable.reads
	}
	return s
}

// RenewSnapshot returns s, or a new snapshot if lock acquisition has advanced the statement to a later commit.
func (tx *Tx) RenewSnapshot(s *Snapshot) *Snapshot {
	if s.committed == tx.base {
		return s
	}
	return tx.TakeSnapshot()
}

// ensureTxSnapshot makes tx.base the transaction snapshot, if the isolation level requires one and there is none.
func (tx *Tx) ensureTxSnapshot() {
	if tx.isolation == ReadCommitted || tx.hasTxSnapshot {
		return
	}
	if tx.base == emptyDatabase {
		tx.base = tx.session.loadCommitted()
	}
	tx.hasTxSnapshot = true
	if tx.isolation == Serializable {
		tx.serializable = new(serializableState)
	}
}

// TakeLatestSnapshot returns the latest committed rows and the transaction's writes, at any isolation level.
// It is for constraint checks, after locks have excluded conflicting changes.
func (tx *Tx) TakeLatestSnapshot() *Snapshot {
	return &Snapshot{
		build: tx.session.newBuildContext(), session: tx.session, committed: tx.session.loadCommitted(),
		writeSets: tx.writeSets,
	}
}
