package transaction

import (
	"context"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Isolation is a transaction's isolation level.
type Isolation uint8

// The isolation levels.
const (
	// ReadCommitted takes a snapshot for each statement.
	ReadCommitted Isolation = iota
	// RepeatableRead uses its first snapshot for the whole transaction.
	RepeatableRead
	// Serializable also fails the commit of a writing transaction if the result of a read may have changed since that
	// snapshot. Writing transactions are therefore serializable in commit order.
	Serializable
)

// Tx is a transaction. Unless a method documents otherwise, only the session's goroutine may use it.
type Tx struct {
	session   *Session
	isolation Isolation
	// base is the committed state that the current statement reads. It does not advance once hasTxSnapshot is true.
	// Without a transaction snapshot, it is emptyDatabase between statements.
	base          *databaseSnapshot
	hasTxSnapshot bool
	// serializable is set once a serializable transaction has its snapshot.
	serializable *serializableState
	// inconsistentTables lists the tables whose transaction snapshot, with the write set applied, may violate a unique
	// or foreign key.
	inconsistentTables []catalog.OID
	txState

	statement statementState
	// epoch increases at each savepoint and each rollback. See lock.Holder.
	epoch int
	locks lock.Transaction
	// writtenBytes is the estimated size of the values that the transaction has written, and commitBytes that of the
	// memory that its commit will need.
	writtenBytes, commitBytes int64
	// hasWrittenNewerRows is true if the current statement has written rows that base may lack.
	hasWrittenNewerRows bool
	// advancedSequences makes the commit wait for the WAL records that cover the transaction's sequence values.
	advancedSequences atomic.Bool
}

// txState is the uncommitted changes of a transaction. Later changes do not affect a copy of it.
type txState struct {
	definitions, cluster modifiedCatalog
	writeSets            oidMap[table.WriteSet]
	sequences            oidMap[sequence]
	databaseActions      []databaseAction
}

// modifiedCatalog is a transaction's local version of a catalog, and the committed version from which it derives.
type modifiedCatalog struct{ base, local *catalog.Catalog }

// rebase merges the local changes into latest.
func (m modifiedCatalog) rebase(latest *catalog.Catalog) (modifiedCatalog, error) {
	merged, err := catalog.Merge(latest, m.base, m.local)
	if err != nil {
		return m, err
	}
	return modifiedCatalog{latest, merged}, nil
}

func (m modifiedCatalog) discardChanges() modifiedCatalog { return modifiedCatalog{m.base, m.base} }

// statementState is the state of one execution attempt of a statement.
type statementState struct {
	// epoch is the transaction's epoch when the attempt began. It identifies the attempt, like PostgreSQL's command id.
	epoch int
	// needsRestart is true if the attempt was bound to outdated definitions.
	needsRestart bool
	// calledRoutine is true if the attempt has run a statement of a routine, whose side effects a restart would repeat.
	calledRoutine bool
}

func newConcurrentUpdateError() error {
	return pgerr.New(pgerr.SerializationFailure, "could not serialize access due to concurrent update")
}

// restartStatement returns the error that aborts the current attempt and makes Run start a new one.
func (tx *Tx) restartStatement() error {
	tx.statement.needsRestart = true
	return newConcurrentUpdateError()
}

// Begin starts a transaction. The caller must commit it or roll it back before it begins another.
func (s *Session) Begin() *Tx {
	latest := s.cluster.published.Load()
	definitions := latest.getDatabase(s.database).catalog
	s.tx = &Tx{session: s, base: emptyDatabase, locks: s.locks.NewTransaction()}
	s.tx.definitions = modifiedCatalog{definitions, definitions}
	s.tx.cluster = modifiedCatalog{latest.catalog, latest.catalog}
	return s.tx
}

// SetIsolation sets the isolation level. It does not affect an existing transaction snapshot.
func (tx *Tx) SetIsolation(level Isolation) { tx.isolation = level }

// refreshSnapshot advances the catalogs to the latest commit, and also tx.base unless it is a transaction snapshot.
func (tx *Tx) refreshSnapshot() (err error) {
	latest := tx.session.cluster.published.Load()
	db := latest.getDatabase(tx.session.database)
	if !tx.hasTxSnapshot {
		tx.base, tx.hasWrittenNewerRows = db, false
	}
	if tx.definitions, err = tx.definitions.rebase(db.catalog); err != nil {
		return err
	}
	tx.cluster, err = tx.cluster.rebase(latest.catalog)
	return err
}

// Run executes one statement by calling run, and undoes its writes if it fails. If a definition turns out to be
// outdated when its table is locked, Run undoes the attempt, retains the table locks and calls run again. So a
// statement must acquire its table locks before any observable side effect. If it has already called a routine, it
// fails with 40001 instead. A row conflict never restarts a statement.
//
// Cancelling ctx ends lock waits with the context's cause. A nested Run, for a statement of a routine, has a separate
// snapshot and separate attempts, and uses the context of the outermost Run.
func (tx *Tx) Run(ctx context.Context, run func() error) error {
	if tx.isInStatement() {
		tx.statement.calledRoutine = true
		defer func(outer statementState) { tx.statement = outer }(tx.statement)
	} else {
		tx.session.statementContext.Store(new(ctx))
		defer tx.releaseStatementSnapshot()
		defer tx.session.statementContext.Store(nil)
	}
	start := tx.CreateSavepoint()
	for {
		tx.statement = statementState{epoch: tx.epoch}
		err := tx.refreshSnapshot()
		if err == nil {
			err = run()
		}
		tx.locks.LeaveQueue()
		if tx.statement.needsRestart && !tx.statement.calledRoutine {
			if err = context.Cause(ctx); err == nil {
				tx.undoWrites(start)
				continue
			}
		}
		if err != nil {
			tx.RollbackTo(start)
		}
		return err
	}
}

func (tx *Tx) isInStatement() bool { return tx.session.statementContext.Load() != nil }

// refreshBetweenStatements ignores a catalog merge conflict, which the next statement or the commit reports.
func (tx *Tx) refreshBetweenStatements() {
	if !tx.isInStatement() {
		_ = tx.refreshSnapshot()
		tx.releaseStatementSnapshot()
	}
}

// Catalog returns the database's definitions, including the transaction's changes.
func (tx *Tx) Catalog() *catalog.Catalog {
	tx.refreshBetweenStatements()
	return tx.definitions.local
}

// GetDatabaseCatalog returns the committed definitions of database, or an empty catalog if it has been dropped.
func (tx *Tx) GetDatabaseCatalog(database catalog.OID) *catalog.Catalog {
	return tx.session.cluster.published.Load().getDatabase(database).catalog
}

// SetCatalog replaces the transaction's definitions by c, which must derive from the result of Catalog.
func (tx *Tx) SetCatalog(c *catalog.Catalog) { tx.definitions.local = c }

// Cluster returns the catalog of roles and databases, including the transaction's changes.
func (tx *Tx) Cluster() *catalog.Catalog {
	tx.refreshBetweenStatements()
	return tx.cluster.local
}

// SetCluster replaces the transaction's roles and databases by c, which must derive from the result of Cluster.
func (tx *Tx) SetCluster(c *catalog.Catalog) { tx.cluster.local = c }

// NewOID allocates an OID that is unique in the cluster and never reused.
func (tx *Tx) NewOID() catalog.OID { return catalog.OID(tx.session.cluster.lastOID.Add(1)) }

// Savepoint is a transaction state that RollbackTo can restore. It holds no resources, so it needs no release.
type Savepoint struct {
	state       txState
	commitBytes int64
	locks       lock.Savepoint
}

// CreateSavepoint captures the transaction's current state.
func (tx *Tx) CreateSavepoint() Savepoint {
	tx.epoch++
	return Savepoint{tx.txState, tx.commitBytes, tx.locks.Savepoint()}
}

// RollbackTo undoes the writes and releases the locks that followed sp. Later savepoints become invalid.
func (tx *Tx) RollbackTo(sp Savepoint) {
	tx.validateChecks()
	tx.undoWrites(sp)
	tx.locks.ReleaseAfter(sp.locks)
}

// undoWrites is RollbackTo without the release of table, object and advisory locks.
func (tx *Tx) undoWrites(sp Savepoint) {
	discarded := tx.writeSets
	tx.txState = sp.state
	tx.epoch++
	tx.locks.ReleaseRowsAfter(sp.locks)
	tx.commitBytes = sp.commitBytes
	tx.writeSets.visitChanges(discarded, func(oid catalog.OID, _, _ *table.WriteSet) {
		s := tx.session
		s.cluster.compactor.scheduleIfNeeded(tableRef{s.database, oid}, s.loadCommitted().tables.get(oid))
	})
}

// Rollback aborts the transaction. It does nothing if the transaction has ended.
func (tx *Tx) Rollback() {
	if tx.session.tx == tx {
		tx.undoWrites(Savepoint{
			state: txState{definitions: tx.definitions.discardChanges(), cluster: tx.cluster.discardChanges()},
		})
		tx.releaseResources()
		tx.releaseVersions()
	}
}

// releaseResources ends the transaction: it releases the locks and the transaction snapshot.
func (tx *Tx) releaseResources() {
	tx.locks.ReleaseAfter(lock.Savepoint{})
	tx.session.tx = nil
	tx.session.cluster.compactor.reportGarbage(tx.writtenBytes)
}
