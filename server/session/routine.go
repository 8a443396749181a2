package session

import (
	"slices"
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/plpgsql"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// routineContext holds the restrictions that the active routines impose on the statements that they run.
type routineContext struct {
	isInRoutine bool
	// canCommit is set if the call stack contains only DO and CALL statements, and the client is outside a transaction
	// block.
	canCommit bool
	// isAtomic is set if the routine was called in a context where it cannot commit. An exception block does not change
	// it.
	isAtomic bool
	// snapshot is set in a non-volatile function, which reads its caller's snapshot and cannot write.
	snapshot *transaction.Snapshot
	// hasSwitchedRole is set if a function runs as a different role than its caller.
	hasSwitchedRole bool
	// writes are the Write nodes of the statements that are suspended in a function call.
	writes []plan.Write
}

// InterpretRoutine implements intrinsics.Interpreter.
func (x *execution) InterpretRoutine(
	r intrinsics.Routine, call *function.Call, args []types.Value,
) (_ []types.Value, isRepeatable bool, _ error) {
	s := x.session
	invocation := plpgsql.Invocation{
		Function: x.resolver.Catalog.FindFunction(r.Function), Result: call.Result, Memory: call.Memory,
	}
	if invocation.Function == nil { // another session dropped the function after a routine's expression was bound
		return nil, false, pgerr.New(pgerr.UndefinedFunction, "function with OID %d does not exist", r.Function)
	}
	invocation.Args = make([]plpgsql.Value, len(args))
	for i, arg := range args {
		arg.Str = strings.Clone(arg.Str)
		invocation.Args[i] = plpgsql.Value{Value: arg, Type: call.Args[i]}
	}
	defer func(outer routineContext) { s.routineContext = outer }(s.routineContext)
	s.routineContext.canCommit = false
	s.routineContext.snapshot = nil
	s.routineContext.writes = slices.Concat(s.routineContext.writes, x.writes)
	if !invocation.Function.IsVolatile() {
		s.routineContext.snapshot = x.env.Snapshot
	}
	routines := s.getRoutineSession()
	effectCount := routines.effectCount
	results, err := s.invokeRoutine(invocation, r.Caller)
	isRepeatable = routines.effectCount == effectCount
	if invocation.Function.IsVolatile() || !isRepeatable {
		x.refreshSettings()
	}
	return results, isRepeatable, err
}

// invokeRoutine runs a routine with its SET clauses applied, as its owner if it is SECURITY DEFINER and otherwise as
// caller.
func (s *Session) invokeRoutine(call plpgsql.Invocation, caller catalog.OID) ([]types.Value, error) {
	defer func(outer routineContext) { s.routineContext = outer }(s.routineContext)
	fn := call.Function
	if fn.SecurityDefiner {
		caller = fn.Owner
	}
	s.routineContext.isInRoutine = true
	s.routineContext.canCommit = s.routineContext.canCommit && !fn.SecurityDefiner && len(fn.Settings) == 0
	s.routineContext.isAtomic = !s.routineContext.canCommit
	if previous := s.settings.User; caller != previous.OID || fn.SecurityDefiner {
		s.routineContext.hasSwitchedRole = true
		s.settings.SetCurrentUser(newPrincipal(s.getClusterCatalog().FindRole(caller)))
		defer s.settings.SetCurrentUser(previous)
	}
	restore, err := s.applySettings(fn.Settings)
	if err != nil {
		return nil, err
	}
	defer restore()
	defer func(wasMultiStatement bool) { s.txn.isMultiStatement = wasMultiStatement }(s.txn.isMultiStatement)
	s.txn.isMultiStatement = true
	return s.getRoutineSession().interpreter.Call(call)
}

// applySettings applies a routine's SET clauses until restore is called. If it fails, no setting is changed.
func (s *Session) applySettings(list []catalog.Setting) (restore func(), err error) {
	if len(list) == 0 {
		return func() {}, nil
	}
	d, err := settings.FindDefinition(list[0].Name)
	if err != nil {
		return nil, err
	}
	previous := s.settings.GetRawValue(d)
	if err := s.assignSetting(d, list[0].Value, true); err != nil {
		return nil, err
	}
	restoreFirst := func() { _ = s.assignSetting(d, previous, true) } // the previous value is valid
	restoreRest, err := s.applySettings(list[1:])
	if err != nil {
		restoreFirst()
		return nil, err
	}
	return func() {
		restoreRest()
		restoreFirst()
	}, nil
}

// invokeFromStatement runs the routine of a DO or a CALL statement.
func (s *Session) invokeFromStatement(call plpgsql.Invocation) ([]types.Value, error) {
	defer func(outer routineContext) { s.routineContext = outer }(s.routineContext)
	if !s.routineContext.isInRoutine {
		s.routineContext.canCommit = !s.txn.isInBlock() && !s.txn.isPipelined
	}
	return s.invokeRoutine(call, s.settings.User.OID)
}

func (s *Session) executeDo(stmt *pg.DoStmt) error {
	block := &catalog.Function{Language: catalog.LanguagePLpgSQL, Volatility: function.Effectful, Result: types.Void}
	for _, node := range stmt.Args {
		option := node.GetDefElem()
		switch text := option.Arg.GetString_().GetSval(); {
		case option.Defname == "as":
			block.Body.Text = text
		case text == catalog.LanguageSQL, text == catalog.LanguageSQLScript, text == "c", text == "internal":
			return pgerr.New(pgerr.FeatureNotSupported, `language "%s" does not support inline code execution`, text)
		case text != catalog.LanguagePLpgSQL:
			return pgerr.New(pgerr.UndefinedObject, `language "%s" does not exist`, text)
		}
	}
	_, err := s.invokeFromStatement(plpgsql.Invocation{Function: block, Result: types.Void})
	return err
}

// describeCallResult describes the row of a procedure's output parameters, or returns nil if it has none.
func describeCallResult(b *plancache.Binding) *RowDescription {
	var columns []plan.Output
	for _, field := range b.Returns.Fields {
		columns = append(columns, plan.Output{Name: field.Name, Type: field.Type})
	}
	if columns == nil {
		return nil
	}
	return &RowDescription{Columns: columns}
}

func (s *Session) executeCall(st *plancache.Statement, args arguments) (*result, error) {
	b, values, err := s.evaluateSingleRow(st, args)
	if err != nil {
		return nil, err
	}
	results, err := s.invokeFromStatement(plpgsql.Invocation{Function: b.Procedure, Args: values, Result: b.Returns})
	r := &result{tag: "CALL", description: describeCallResult(b), procedure: b.Procedure}
	if err != nil || r.description == nil {
		return r, err
	}
	buffer := &spool{}
	r.memory = s.manager.config.Memory.NewChild()
	r.typeEnv = &s.newExecution(nil).typeEnv
	r.produce = buffer.emitBatches
	row := &vector.Batch{Rows: 1}
	fields := plpgsql.DecodeRecord(plpgsql.Value{Value: results[0], Type: b.Returns})
	for i, column := range r.description.Columns {
		value := types.Null
		if fields != nil {
			value = fields[i]
		}
		row.Columns = append(row.Columns, vector.NewFromValues(column.Type, value))
	}
	buffer.memory = r.memory
	return r, buffer.appendBatch(row)
}

// isWritingTable reports whether a statement that is suspended in a function call modifies table.
func (n *routineContext) isWritingTable(table catalog.OID) bool {
	return slices.ContainsFunc(n.writes, func(w plan.Write) bool {
		_, written := w.DescribeOperation()
		return written != nil && written.OID == table
	})
}

// routineSession implements plpgsql.Session.
type routineSession struct {
	*Session
	interpreter plpgsql.Interpreter
	// effectCount counts the notices that routines have sent, and the volatile expressions and statements that they
	// have run.
	effectCount uint64
	// sharedExecution serves all operations that need no snapshot. It is valid at sharedVersion, and allocates from
	// sharedMemory.
	sharedExecution *execution
	sharedVersion   sessionVersion
	sharedCheckedAt sessionProgress
	sharedMemory    *memory.Budget
	// loopCursors are the cursors of the active FOR loops, outermost first.
	loopCursors []*loopCursor
}

func (s *Session) getRoutineSession() *routineSession {
	if s.routines == nil {
		s.routines = &routineSession{Session: s, sharedMemory: s.memory.NewChild()}
		s.routines.interpreter.Session = s.routines
	}
	return s.routines
}

func (s *routineSession) ResolveBody(fn *catalog.Function) (*parser.Body, error) {
	return s.manager.bindCache.GetBody(fn)
}

func (s *routineSession) AppendValue(dst []byte, value plpgsql.Value) (text []byte, err error) {
	defer s.sharedMemory.Close()
	defer pgerr.RecoverAbort(&err)
	typeEnv := &s.getSharedExecution().typeEnv
	text = value.Type.AppendText(dst, value.Value, typeEnv)
	typeEnv.CheckGrowth(len(dst), len(text))
	return text, nil
}

func (s *routineSession) NewMemoryBudget() *memory.Budget { return s.manager.config.Memory.NewChild() }

func (s *routineSession) CheckCancellation() error { return s.ctx.Err() }

func (s *routineSession) SendNotice(severity string, message *pgerr.Error) {
	s.effectCount++
	s.getSharedExecution().Notify(severity, message)
}

func (s *routineSession) ParseStatements(text string) (list []*parser.Statement, err error) {
	statements, err := s.parseStatements(text)
	for _, st := range statements {
		list = append(list, st.Statement)
	}
	return list, err
}

func (s *routineSession) RunInSubtransaction(callback func() error) error {
	defer func(outer routineContext) { s.routineContext = outer }(s.routineContext)
	s.routineContext.canCommit = false
	savepoint := s.newSavepoint("")
	err := callback()
	if err != nil {
		s.restoreSessionState(savepoint)
		s.txn.tx.RollbackTo(savepoint.store)
		s.invalidateSharedExecution()
	}
	return err
}

// executeTransactionControl runs a routine's COMMIT or ROLLBACK, and starts a new transaction in which the routine
// continues.
func (s *routineSession) executeTransactionControl(stmt *pg.TransactionStmt) (err error) {
	modes := s.settings.Current
	isCommit := stmt.Kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT
	switch {
	case !isCommit && stmt.Kind != pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return pgerr.NewUnsupported("this transaction command in PL/pgSQL")
	case !s.routineContext.canCommit:
		return pgerr.New(pgerr.InvalidTransactionTermination, "invalid transaction termination")
	}
	if err := s.materializeLoopCursors(); err != nil {
		return err
	}
	if isCommit {
		err = s.commitTransaction()
	} else {
		s.rollbackTransaction()
	}
	s.beginImplicitTransaction()
	s.txn.isMultiStatement = true
	s.txn.start = time.Now()
	if stmt.Chain {
		s.settings.Current = modes
	}
	return err
}

// parseTagRowCount returns the row count at the end of a command tag, or -1 if it has none.
func parseTagRowCount(tag string) int64 {
	count, err := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64)
	if err != nil {
		return -1
	}
	return count
}
