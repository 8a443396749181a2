// Package ddl executes data definition statements: CREATE, ALTER, DROP, TRUNCATE, COMMENT, GRANT and REVOKE.
//
// A statement runs in its session's transaction. It locks the objects that it changes, stores modified copies of their
// definitions in the transaction's catalog, and applies the corresponding row changes through the storage engine. It
// needs no cleanup on failure, since an error rolls back the whole statement. Existing rows are validated by ordinary
// queries. Start with [Execute], then create_table.go.
package ddl

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Session is the interface of a DDL statement to the calling session.
type Session interface {
	Tx() *transaction.Tx
	// BindEnv and ExprEnv reflect the transaction's catalogs at the time of the call.
	BindEnv() *bind.Env
	ExprEnv() *expr.Env
	// RunQuery plans and executes q against the transaction's current catalog, without privilege checks. If latest is
	// set, it reads the latest committed rows and the transaction's writes; otherwise it reads the statement's
	// snapshot.
	RunQuery(q *plan.Query, latest bool, emit func(*vector.Batch) error) error
	// ReportNotice sends a NOTICE, or a WARNING if the SQLSTATE is of class 01.
	ReportNotice(notice *pgerr.Error)
	// CheckDeclarations sends a NOTICE for each declaration of view that the data violates.
	CheckDeclarations(view *catalog.Table) error
	// IsInTransactionBlock reports whether the statement runs in a multi-statement transaction.
	IsInTransactionBlock() bool
	// HasDeferredChecks reports whether table has pending deferred constraint checks.
	HasDeferredChecks(table catalog.OID) bool
	// IsBeingWritten reports whether the statement runs in a function called by a statement that is modifying table.
	IsBeingWritten(table catalog.OID) bool
	// ParamTypes returns the types of the statement's parameters.
	ParamTypes() []types.T
	SessionUser() catalog.OID
	// GetSetting returns a setting's current value. CheckSetting validates name and value as SET does.
	GetSetting(name string) (string, error)
	CheckSetting(name, value string) error
	// RunWithSettings calls body with a routine's SET clauses applied.
	RunWithSettings(settings []catalog.Setting, body func() error) error
	// ExcludeOtherSessions fails with SQLSTATE 55006 if other sessions are connected to database. If force is set, it
	// terminates them instead.
	ExcludeOtherSessions(database catalog.OID, force bool) error
}
