package session

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// arguments are the values of a statement's parameters.
type arguments struct {
	types  []types.T
	values []types.Value
	// lookup is set for a simple query that may be auto-parameterized.
	lookup *plancache.Lookup
	// isAutoParameterized is set if the statement is the one that lookup has found, rather than that of the literal
	// text.
	isAutoParameterized bool
	// isSuspendable is set if the rows may be fetched incrementally, with other statements running between the fetches.
	isSuspendable bool
}

// ExecuteSimpleQuery runs the statements of a Query message. They form one implicit transaction unless they contain
// transaction control.
func (s *Session) ExecuteSimpleQuery(text string) error {
	s.reportQueryStart(text)
	s.CloseStatement("")
	s.ClosePortal("")
	var args arguments
	statements, isCached := s.manager.planCache.FindStatements(text)
	if !isCached {
		if s.manager.planCache.LookUpShape(&s.lookup, text) {
			args.lookup = &s.lookup
			if err := s.runAutoParameterized(); !errors.Is(err, errCacheMiss) {
				return err
			}
		}
		var err error
		if statements, err = s.parseStatements(text); err != nil {
			return err
		}
	}
	if len(statements) == 0 {
		s.client.SendCommandComplete("")
		return s.CommitImplicitTransaction()
	}
	for i, st := range statements {
		if i > 0 {
			s.restartStatementTimeout()
		}
		s.beginImplicitTransaction()
		s.txn.isMultiStatement = s.txn.isMultiStatement || len(statements) > 1
		if err := s.runSimpleStatement(st, args, i == len(statements)-1); err != nil {
			return err
		}
	}
	return nil
}

// parserBytesPerTextByte is the parser's approximate peak memory for each byte of text.
const parserBytesPerTextByte = 48

func (s *Session) parseStatements(text string) ([]*plancache.Statement, error) {
	if len(text) > plancache.MaxTextLength {
		return s.manager.parseInBackground(s.ctx, text)
	}
	return s.manager.planCache.Parse(text)
}

// parseInBackground parses on a separate goroutine, because the parser is not interruptible. After a cancellation that
// goroutine runs to completion, and its memory stays reserved until then.
func (manager *Manager) parseInBackground(ctx context.Context, text string) ([]*plancache.Statement, error) {
	reservedBytes := parserBytesPerTextByte * int64(len(text))
	if err := manager.config.Memory.Reserve(reservedBytes); err != nil {
		return nil, pgerr.ConvertError(err).
			WithHint("The statement is too long to parse. COPY loads data in far less memory.")
	}
	var statements []*plancache.Statement
	parsed := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = pgerr.NewInternal("internal error: %v", cause)
			}
			manager.config.Memory.Release(reservedBytes)
			parsed <- err
		}()
		statements, err = manager.planCache.Parse(text)
	}()
	select {
	case err := <-parsed:
		return statements, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Session) runSimpleStatement(st *plancache.Statement, args arguments, isLast bool) error {
	s.beginImplicitTransaction()
	r, err := s.executeStatement(st, args)
	if err != nil {
		return err
	}
	var binary []bool
	if r.description != nil {
		binary = r.description.Binary
		s.client.SendRowDescription(r.description)
	}
	tag, err := s.sendResult(r, binary)
	if err == nil {
		s.recycleResult(r)
	}
	if err == nil && isLast {
		// the commit precedes the command tag, which must not be sent if the commit fails
		err = s.CommitImplicitTransaction()
	}
	if err == nil {
		s.client.SendCommandComplete(tag)
	}
	return err
}

// executeStatement runs st in the current transaction. The rows of a read-only query are produced only when the result
// is read.
func (s *Session) executeStatement(st *plancache.Statement, args arguments) (*result, error) {
	defer s.restoreRoutineText(s.recordStatementStart(st, args))
	if err := s.checkRunnable(st); err != nil {
		return nil, err
	}
	if st.IsQuery() {
		return s.executeQuery(st, args)
	}
	switch n := st.Node.Node.(type) {
	case *pg.Node_TransactionStmt:
		return newCommandResult(s.executeTransactionStatement(n.TransactionStmt))
	case *pg.Node_VariableSetStmt:
		return newCommandResult(s.executeSet(n.VariableSetStmt))
	case *pg.Node_VariableShowStmt:
		return s.executeShow(n.VariableShowStmt.Name)
	case *pg.Node_ExplainStmt:
		return s.executeExplain(st.Inner, n.ExplainStmt, args)
	case *pg.Node_PrepareStmt:
		return newCommandResult("PREPARE", s.executePrepare(st, n.PrepareStmt))
	case *pg.Node_ExecuteStmt:
		return s.executePrepared(st, s.executeAsDescribed)
	case *pg.Node_DeallocateStmt:
		return newCommandResult(s.executeDeallocate(n.DeallocateStmt.Name))
	case *pg.Node_DeclareCursorStmt:
		return newCommandResult("DECLARE CURSOR", s.declareCursor(st, n.DeclareCursorStmt, args))
	case *pg.Node_FetchStmt:
		return s.executeFetch(n.FetchStmt)
	case *pg.Node_ClosePortalStmt:
		return newCommandResult(s.closeCursor(n.ClosePortalStmt.Portalname))
	case *pg.Node_DiscardStmt:
		return newCommandResult(s.executeDiscard(n.DiscardStmt.Target))
	case *pg.Node_ConstraintsSetStmt:
		return newCommandResult("SET CONSTRAINTS", s.setConstraints(n.ConstraintsSetStmt))
	case *pg.Node_LockStmt:
		return newCommandResult("LOCK TABLE", s.lockTables(n.LockStmt))
	case *pg.Node_CopyStmt:
		return newCommandResult(s.executeCopy(st, n.CopyStmt))
	case *pg.Node_CreateTableAsStmt:
		if n.CreateTableAsStmt.Query.GetExecuteStmt() != nil {
			return s.createTableAsExecute(st)
		}
	case *pg.Node_DoStmt:
		return newCommandResult("DO", s.executeDo(n.DoStmt))
	case *pg.Node_CallStmt:
		return s.executeCall(st, args)
	case *pg.Node_CheckPointStmt:
		return newCommandResult("CHECKPOINT", s.executeCheckpoint())
	case *pg.Node_UnlistenStmt:
		return newCommandResult("UNLISTEN", nil) // LISTEN is unsupported, so there is no subscription
	}
	return newCommandResult(s.executeDDL(st, args))
}

// checkRunnable returns an error if the message has been cancelled, or if the transaction has failed and st does not
// end or roll it back.
func (s *Session) checkRunnable(st *plancache.Statement) error {
	if s.txn.hasFailed && !isAllowedAfterFailure(st) {
		return newAbortedTransactionError()
	}
	return s.ctx.Err()
}

func newAbortedTransactionError() error {
	return pgerr.New(pgerr.InFailedSQLTransaction,
		"current transaction is aborted, commands ignored until end of transaction block")
}

// executeQuery plans st. A read-only query runs lazily as its result is read; a modifying one runs immediately and
// buffers its rows.
func (s *Session) executeQuery(st *plancache.Statement, args arguments) (*result, error) {
	q := s.acquireQueryState()
	r := &q.result
	r.state, r.memory = q, s.manager.config.Memory.NewChild()
	isPlanned := false
	defer func() {
		if !isPlanned {
			r.memory.Close()
		}
	}()
	err := s.runStatementIn(&q.execution, r.memory, func(x *execution) error {
		b, query, err := x.planQuery(st, args)
		if err != nil {
			return err
		}
		r.description, r.typeEnv = nil, &x.typeEnv
		if returnsRows(st, b) {
			r.description, q.description = &q.description, RowDescription{Columns: b.Query.Outputs}
		}
		r.tag, r.hasRowCount = "SELECT", true
		if err := x.checkWritable(b); err != nil {
			return err
		}
		if !slices.ContainsFunc(b.Writes, isModify) {
			r.query, r.execution, r.binding = query, x, b
			q.binding, q.query, r.produce = b, query, q.runQuery
			return nil
		}
		x.readsAllRows = true
		q.buffer = spool{memory: r.memory}
		out, err := x.runPlan(s.ctx, b, query, q.appendToBuffer)
		x.releaseSnapshot()
		r.produce = q.emitBuffer
		if st.Node.GetSelectStmt() == nil {
			r.tag, r.hasRowCount = formatWriteTag(st.Node, out.affectedRowCount), false
		}
		return err
	})
	isPlanned = err == nil
	if !isPlanned {
		return nil, err
	}
	return r, nil
}

func isModify(write plan.Write) bool {
	_, ok := write.(*plan.Modify)
	return ok
}

func newMissingParameterError(q *plan.Query) error {
	return pgerr.New(pgerr.UndefinedParameter, "there is no parameter $%d", len(q.Params))
}

// describeResult returns nil for SELECT INTO, and for a write without RETURNING.
func describeResult(st *plancache.Statement, b *plancache.Binding) *RowDescription {
	if b.Procedure != nil {
		return describeCallResult(b)
	}
	if !returnsRows(st, b) {
		return nil
	}
	return &RowDescription{Columns: b.Query.Outputs}
}

func returnsRows(st *plancache.Statement, b *plancache.Binding) bool {
	return st.IsQuery() && (len(b.Query.Outputs) > 0 || st.Node.GetSelectStmt() != nil)
}

func formatWriteTag(node *pg.Node, rowCount int64) string {
	singleRowTag := "MERGE 1"
	switch node.Node.(type) {
	case *pg.Node_InsertStmt:
		singleRowTag = "INSERT 0 1"
	case *pg.Node_UpdateStmt:
		singleRowTag = "UPDATE 1"
	case *pg.Node_DeleteStmt:
		singleRowTag = "DELETE 1"
	}
	if rowCount == 1 {
		return singleRowTag
	}
	return strings.TrimSuffix(singleRowTag, "1") + strconv.FormatInt(rowCount, 10)
}

// checkWritable returns an error if the transaction is read-only and b modifies or locks rows of a permanent table.
func (x *execution) checkWritable(b *plancache.Binding) error {
	if !x.settings.Current.ReadOnly {
		return nil
	}
	for _, write := range b.Writes {
		operation, table := write.DescribeOperation()
		if locks, ok := write.(*plan.LockRows); ok {
			if slices.ContainsFunc(locks.Locks, func(l plan.RowLock) bool { return !l.Table.Temporary }) {
				return newReadOnlyError("SELECT FOR UPDATE")
			}
		} else if !table.Temporary {
			return newReadOnlyError(strings.ToUpper(operation))
		}
	}
	return nil
}

func newReadOnlyError(command string) error {
	return pgerr.New(pgerr.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
}
