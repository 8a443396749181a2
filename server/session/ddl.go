package session

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// executeDDL passes st to package ddl, which executes it or reports it as unsupported.
func (s *Session) executeDDL(st *plancache.Statement, args arguments) (tag string, err error) {
	if s.settings.Current.ReadOnly && st.Node.GetVacuumStmt() == nil {
		return "", newReadOnlyError("this statement")
	}
	commitsImmediately := false
	var sentNotices []string
	err = s.runWithDDLContext(args, func(d *ddlContext) (err error) {
		d.earlierNotices = sentNotices
		tag, err = ddl.Execute(d, st.Statement)
		sentNotices = append(sentNotices, d.notices...)
		commitsImmediately = d.commitsImmediately
		return err
	})
	if err == nil && commitsImmediately {
		err = s.commitTransaction()
	}
	return tag, err
}

// createTableAsExecute runs CREATE TABLE AS EXECUTE by substituting the prepared query for the EXECUTE clause.
func (s *Session) createTableAsExecute(st *plancache.Statement) (*result, error) {
	return s.executePrepared(st.Inner, func(p *preparedStatement, args arguments) (*result, error) {
		if p.statement.Node.GetSelectStmt() == nil {
			return nil, pgerr.New(pgerr.WrongObjectType, "prepared statement is not a SELECT")
		}
		original := st.Node.GetCreateTableAsStmt()
		create := &pg.CreateTableAsStmt{
			Query: p.statement.Node, Into: original.Into, Objtype: original.Objtype, IfNotExists: original.IfNotExists,
		}
		node := &pg.Node{Node: &pg.Node_CreateTableAsStmt{CreateTableAsStmt: create}}
		return newCommandResult(s.executeDDL(plancache.NewStatement(p.statement.Statement, node), args))
	})
}

func (s *Session) runWithDDLContext(args arguments, callback func(*ddlContext) error) error {
	return s.runStatementWithTempBudget(func(x *execution) error {
		return callback(&ddlContext{session: s, args: args, memory: x.env.Memory})
	})
}

func (s *Session) executeCheckpoint() error {
	if !s.isSuperuser() {
		return pgerr.New(pgerr.InsufficientPrivilege, "permission denied to execute CHECKPOINT command")
	}
	return s.manager.config.Cluster.WriteCheckpoint()
}

func (s *Session) dropTemporaryObjects() error {
	if resolver := s.newNameResolver(); resolver.TempSchema() == nil {
		return nil
	}
	return s.runWithDDLContext(arguments{}, func(d *ddlContext) error { return ddl.DropTempSchema(d) })
}

// ddlContext implements ddl.Session for one statement. Each call reads the transaction's current catalog.
type ddlContext struct {
	session *Session
	args    arguments
	memory  *memory.Budget
	// commitsImmediately is set if the statement cannot run in a transaction block, and therefore commits even within a
	// pipeline.
	commitsImmediately bool
	// notices are the messages that this attempt has sent, and earlierNotices those of the attempts before a restart.
	notices, earlierNotices []string
}

func (d *ddlContext) newExecution() *execution {
	x := d.session.newExecution(d.memory)
	x.env.Snapshot, x.env.Params = x.tx.TakeSnapshot(), d.args.values
	return x
}

func (d *ddlContext) ParamTypes() []types.T { return d.args.types }

func (d *ddlContext) Tx() *transaction.Tx { return d.session.txn.tx }

func (d *ddlContext) BindEnv() *bind.Env { return d.newExecution().newBindEnv() }

func (d *ddlContext) ExprEnv() *expr.Env { return &d.newExecution().env.Env }

func (d *ddlContext) RunQuery(q *plan.Query, readsLatestRows bool, emit func(*vector.Batch) error) error {
	x, b := d.newExecution(), plancache.NewBinding(nil, &bind.Result{Query: q})
	if len(q.Params) > len(d.args.values) {
		return newMissingParameterError(q)
	}
	if readsLatestRows {
		x.env.Snapshot, x.keepsSnapshot = x.tx.TakeLatestSnapshot(), true
	}
	query, err := x.optimizeBinding(b)
	if err != nil {
		return err
	}
	_, err = x.runPlan(d.session.ctx, b, query, emit)
	return err
}

func (d *ddlContext) ReportNotice(notice *pgerr.Error) {
	if slices.Contains(d.earlierNotices, notice.Message) {
		return
	}
	d.notices = append(d.notices, notice.Message)
	if notice.Code.Class() == pgerr.Warning.Class() {
		d.session.sendWarning(notice)
	} else {
		d.session.sendNotice(notice)
	}
}

// IsInTransactionBlock also sets commitsImmediately, because only a statement that cannot run in a block calls it.
func (d *ddlContext) IsInTransactionBlock() bool {
	d.commitsImmediately = true
	return d.session.txn.isInBlockOrPipeline()
}

func (d *ddlContext) HasDeferredChecks(table catalog.OID) bool {
	return d.session.txn.deferred.HasPendingChecks(table)
}

func (d *ddlContext) IsBeingWritten(table catalog.OID) bool {
	return d.session.routineContext.isWritingTable(table) || d.session.isLockingRows(table)
}

func (d *ddlContext) SessionUser() catalog.OID { return d.session.settings.SessionUser.OID }

func (d *ddlContext) GetSetting(name string) (string, error) {
	_, value, err := d.session.settings.ShowParameter(name)
	return value, err
}

func (d *ddlContext) CheckSetting(name, value string) error {
	definition, err := d.session.findSettableParameter(name)
	if err == nil {
		_, err = d.session.settings.With(definition, value)
	}
	return err
}

func (d *ddlContext) RunWithSettings(list []catalog.Setting, callback func() error) error {
	restore, err := d.session.applySettings(list)
	if err != nil {
		return err
	}
	defer restore()
	return callback()
}

func (d *ddlContext) ExcludeOtherSessions(database catalog.OID, force bool) error {
	return d.session.excludeOtherSessions(d.Tx().Cluster().FindDatabase(database), force)
}
