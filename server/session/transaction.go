package session

import (
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/dml"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// transactionState is the state of the session's transaction. Every statement runs in one: outside a block it is
// implicit, and ends at the next Sync message or at the end of the simple query.
type transactionState struct {
	// tx is nil between transactions, and after a failure outside any savepoint.
	tx    *transaction.Tx
	start time.Time
	// isExplicit is set by BEGIN, and isMultiStatement if an implicit transaction has several statements.
	isExplicit, isMultiStatement bool
	// isPipelined is set once a portal has run in the transaction.
	isPipelined bool
	hasFailed   bool
	// hasSnapshot is set once a snapshot has been taken, after which the isolation level cannot change.
	hasSnapshot bool
	// initialState is the session state that a rollback restores.
	initialState savepoint
	savepoints   []savepoint
	deferred     dml.Deferred
	// id is zero until txid_current assigns it.
	id                int64
	excludedDatabases []catalog.OID
}

type savepoint struct {
	name        string
	store       transaction.Savepoint
	settings    settings.State
	portalCount int
	deferred    dml.Deferred
}

func (t *transactionState) getStatus() TransactionStatus {
	switch {
	case t.hasFailed:
		return FailedBlock
	case t.isExplicit:
		return InBlock
	}
	return NoBlock
}

// isInBlock reports whether the transaction is an explicit block or an implicit one with several statements.
func (t *transactionState) isInBlock() bool { return t.isExplicit || t.isMultiStatement }

// isInBlockOrPipeline is isInBlock, and is also true if an earlier statement of a pipeline has run in the transaction.
func (t *transactionState) isInBlockOrPipeline() bool { return t.isInBlock() || t.isPipelined }

func convertIsolationLevel(level settings.Isolation) transaction.Isolation {
	switch level {
	case settings.RepeatableRead:
		return transaction.RepeatableRead
	case settings.Serializable:
		return transaction.Serializable
	}
	return transaction.ReadCommitted
}

// beginImplicitTransaction starts a transaction if there is none.
func (s *Session) beginImplicitTransaction() {
	if s.txn.tx == nil && !s.txn.hasFailed {
		s.txn = transactionState{
			tx: s.store.Begin(), start: s.messageStart,
			initialState: savepoint{settings: s.settings, portalCount: s.portalCount},
		}
	}
}

// CommitImplicitTransaction handles a Sync message: it commits the implicit transaction, if there is one.
func (s *Session) CommitImplicitTransaction() error {
	if s.txn.isExplicit || s.txn.tx == nil {
		s.restrictPortalSnapshots()
		return nil
	}
	return s.commitTransaction()
}

// commitTransaction commits the transaction, and rolls it back if the commit fails.
func (s *Session) commitTransaction() error {
	s.txn.isExplicit = false // the block ends even if the commit panics
	err := s.runPreCommitActions()
	if err == nil {
		s.store.AsyncCommit = s.settings.AsyncCommit
		err = s.txn.tx.Commit()
	}
	if err != nil {
		s.rollbackTransaction()
		return err
	}
	s.endTransaction()
	return nil
}

func (s *Session) runPreCommitActions() error {
	if err := s.finalizePortalsForCommit(); err != nil {
		return err
	}
	if s.txn.deferred.IsEmpty() && !s.hasTemporarySchema(s.txn.tx.Catalog()) {
		return nil
	}
	return s.runStatementWithTempBudget(func(x *execution) error {
		if err := s.txn.deferred.CheckPending(&x.env.Env, x.tx, &x.resolver); err != nil {
			return err
		}
		return ddl.RunOnCommitActions(x.tx, &x.resolver)
	})
}

func (s *Session) setConstraints(stmt *pg.ConstraintsSetStmt) error {
	if !s.txn.isInBlock() {
		s.sendWarning(newBlockRequiredError("SET CONSTRAINTS"))
	}
	var names []dml.ConstraintName
	for _, node := range stmt.Constraints {
		names = append(names, dml.ConstraintName{
			Schema: node.GetRangeVar().Schemaname, Name: node.GetRangeVar().Relname,
		})
	}
	return s.runStatementWithTempBudget(func(x *execution) error {
		return s.txn.deferred.SetConstraints(&x.env.Env, x.tx, &x.resolver, names, stmt.Deferred)
	})
}

func (s *Session) rollbackTransaction() {
	if s.txn.tx != nil {
		s.restoreSessionState(s.txn.initialState)
		s.txn.tx.Rollback()
	}
	s.closePortals(func(p *portal) bool { return !p.isHoldable }) // the portals created after a failure
	s.endTransaction()
}

func (s *Session) endTransaction() {
	for _, database := range s.txn.excludedDatabases {
		s.manager.adjustExclusionCount(database, -1)
	}
	s.txn = transactionState{}
	s.settings.EndTransaction()
}

// restoreSessionState rolls the portals, settings and deferred constraint checks back to target.
func (s *Session) restoreSessionState(target savepoint) {
	s.closePortals(func(p *portal) bool { return p.sequenceNumber > target.portalCount })
	s.settings.Restore(target.settings)
	s.txn.deferred = target.deferred
}

// abortTransaction rolls back to the last savepoint, or else the whole transaction, after a failed statement. It does
// not wait for the client's ROLLBACK, so that the locks are released immediately.
func (s *Session) abortTransaction() {
	if n := len(s.txn.savepoints); n > 0 && s.txn.isExplicit {
		s.rollbackToSavepoint(n - 1)
		s.txn.hasFailed = true
		return
	}
	explicit, start, modes := s.txn.isExplicit, s.txn.start, s.settings.Current
	s.rollbackTransaction()
	if explicit {
		s.txn = transactionState{isExplicit: true, hasFailed: true, start: start}
		s.settings.Current = modes
	}
}

func (s *Session) rollbackToSavepoint(index int) {
	target := s.txn.savepoints[index]
	s.restoreSessionState(target)
	s.txn.tx.RollbackTo(target.store)
	s.txn.savepoints = s.txn.savepoints[:index+1]
	s.txn.hasFailed = false
}

// isAllowedAfterFailure reports whether st may run in a failed transaction.
func isAllowedAfterFailure(st *plancache.Statement) bool {
	switch st.Node.GetTransactionStmt().GetKind() {
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK,
		pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return true
	}
	return false
}

func (s *Session) executeTransactionStatement(stmt *pg.TransactionStmt) (tag string, err error) {
	switch stmt.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		return "BEGIN", s.beginBlock(stmt.Options)
	case pg.TransactionStmtKind_TRANS_STMT_START:
		return "START TRANSACTION", s.beginBlock(stmt.Options)
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT:
		return s.endBlock("COMMIT", stmt.Chain)
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return s.endBlock("ROLLBACK", stmt.Chain)
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return "SAVEPOINT", s.setSavepoint(stmt.SavepointName)
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		index, err := s.findSavepoint("RELEASE SAVEPOINT", stmt.SavepointName)
		if err == nil {
			s.settings.Current.ReadOnly = s.txn.savepoints[index].settings.Current.ReadOnly
			s.txn.savepoints = s.txn.savepoints[:index]
		}
		return "RELEASE", err
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		index, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", stmt.SavepointName)
		if err == nil {
			s.rollbackToSavepoint(index)
		}
		return "ROLLBACK", err
	}
	return "", pgerr.NewUnsupported("two-phase commit")
}

func (s *Session) beginBlock(modes []*pg.Node) error {
	if s.txn.isExplicit {
		s.sendWarning(pgerr.New(pgerr.ActiveSQLTransaction, "there is already a transaction in progress"))
	}
	s.txn.isExplicit = true
	return s.setTransactionModes("", modes)
}

func (s *Session) endBlock(command string, chain bool) (tag string, err error) {
	if !s.txn.isExplicit && chain {
		return "", newBlockRequiredError(command + " AND CHAIN")
	}
	if !s.txn.isExplicit {
		s.sendWarning(pgerr.New(pgerr.NoActiveSQLTransaction, "there is no transaction in progress"))
	}
	modes := s.settings.Current
	tag = command
	if command == "COMMIT" && !s.txn.hasFailed {
		err = s.commitTransaction()
	} else {
		tag = "ROLLBACK"
		s.rollbackTransaction()
	}
	if chain && err == nil {
		s.beginImplicitTransaction()
		s.txn.isExplicit = true
		s.settings.Current = modes
	}
	return tag, err
}

func newBlockRequiredError(command string) *pgerr.Error {
	return pgerr.New(pgerr.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

func (s *Session) setSavepoint(name string) error {
	if !s.txn.isExplicit {
		return newBlockRequiredError("SAVEPOINT")
	}
	s.txn.savepoints = append(s.txn.savepoints, s.newSavepoint(name))
	return nil
}

func (s *Session) newSavepoint(name string) savepoint {
	return savepoint{name, s.txn.tx.CreateSavepoint(), s.settings, s.portalCount, s.txn.deferred}
}

func (s *Session) findSavepoint(command, name string) (int, error) {
	if !s.txn.isExplicit {
		return 0, newBlockRequiredError(command)
	}
	for i, target := range slices.Backward(s.txn.savepoints) {
		if target.name == name {
			return i, nil
		}
	}
	return 0, pgerr.New(pgerr.InvalidSavepointSpecification, `savepoint "%s" does not exist`, name)
}

// checkModeChange returns an error if a restricted transaction mode changes after the first snapshot or within a
// subtransaction.
func (s *Session) checkModeChange(before, after settings.Characteristics) error {
	var change string
	switch {
	case after.Isolation != before.Isolation:
		change = "SET TRANSACTION ISOLATION LEVEL"
	case after.Deferrable != before.Deferrable:
		change = "SET TRANSACTION [NOT] DEFERRABLE"
	case before.ReadOnly && !after.ReadOnly:
		change = "SET TRANSACTION READ WRITE"
	default:
		return nil
	}
	if s.txn.hasSnapshot {
		return pgerr.New(pgerr.ActiveSQLTransaction, "%s must be called before any query", change)
	}
	if len(s.txn.savepoints) > 0 {
		return pgerr.New(pgerr.ActiveSQLTransaction, "%s must not be called in a subtransaction", change)
	}
	return nil
}
