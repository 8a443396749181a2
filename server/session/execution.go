package session

import (
	"context"
	"sync"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/engine/dml"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// execution is the context of one statement: catalogs, MVCC snapshot, settings and parameters. It implements
// function.Host.
type execution struct {
	session  *Session
	tx       *transaction.Tx
	resolver catalog.NameResolver
	// snapshotCatalog, if set, replaces resolver.Catalog for reads of the system catalogs.
	snapshotCatalog *catalog.Catalog
	typeEnv         types.Env
	env             exec.Env
	// writes are the Write nodes of the running plan.
	writes         []plan.Write
	historyContext historyContext
	// isSuspendable is copied from the statement's arguments.
	isSuspendable bool
	// isAutoParameterized is set if the parameters are literals of the statement's text.
	isAutoParameterized bool
	// history caches the query history for the duration of the statement.
	history []*metrics.Record
	// keepsSnapshot is set if the snapshot is inherited from another statement or reads the latest rows. It is then not
	// renewed after locking.
	keepsSnapshot bool
	// readsAllRows is set if the whole result is consumed without suspension, so that rows may be locked a batch at a
	// time.
	readsAllRows bool

	// settingsMu synchronises the workers' reads of settings with set_config.
	settingsMu sync.Mutex
	settings   settings.State
	// settingChangeCount counts the changes that refreshSettings has applied.
	settingChangeCount int

	callbacks executionCallbacks
}

// newExecution returns an execution with the transaction's current catalogs and no snapshot.
func (s *Session) newExecution(budget *memory.Budget) *execution {
	return s.resetExecution(new(execution), budget)
}

func (s *Session) resetExecution(x *execution, budget *memory.Budget) *execution {
	callbacks := x.callbacks
	if callbacks.readSystem == nil {
		callbacks.readSystem, callbacks.objectNames = x.readSystemRelation, system.ObjectNameResolver{Host: x}
	}
	*x = execution{}
	x.session, x.tx, x.callbacks = s, s.txn.tx, callbacks
	x.resolver, x.historyContext = s.newNameResolver(), s.newHistoryContext()
	x.copySessionSettings()
	x.env.Context = function.Context{Ctx: s.ctx, Env: &x.typeEnv, Memory: budget, Host: x}
	x.env.Pool, x.env.Workers = s.manager.config.Pool, s.manager.config.Workers
	x.env.ReadSystem = callbacks.readSystem
	if limit := s.settings.Workers; limit > 0 {
		x.env.Workers = min(x.env.Workers, limit)
	}
	s.store.WorkerCount = x.env.Workers
	if getThresholds := s.manager.config.GetThresholds; getThresholds != nil {
		x.env.Thresholds = getThresholds()
	}
	return x
}

// copySessionSettings copies the session's current settings, timestamps and context into an execution that has not
// started.
func (x *execution) copySessionSettings() {
	s := x.session
	x.settings, x.typeEnv = s.settings, s.settings.FormatEnv
	x.typeEnv.TransactionStart, x.typeEnv.StatementStart = s.txn.start, s.messageStart
	x.typeEnv.Objects = x.callbacks.objectNames
	x.typeEnv.Ctx = s.ctx
	x.typeEnv.Memory = s.memory // only its limit is read, and the execution's budget may be nil
}

func (s *Session) newNameResolver() catalog.NameResolver {
	return catalog.NameResolver{
		Catalog: s.txn.tx.Catalog(), Cluster: s.txn.tx.Cluster(), Database: s.database,
		User: s.settings.User.OID, SearchPath: s.settings.SearchPath, SessionID: int(s.pid),
		QuotesAllNames: s.settings.QuoteAllIdentifiers,
	}
}

// hasTemporarySchema reports whether the session has a temporary schema. It runs for every statement, so the result is
// cached by catalog version.
func (s *Session) hasTemporarySchema(definitions *catalog.Catalog) bool {
	if definitions.Version() != s.tempSchemaVersion {
		resolver := catalog.NameResolver{Catalog: definitions, SessionID: int(s.pid)}
		s.hasTempSchema, s.tempSchemaVersion = resolver.TempSchema() != nil, definitions.Version()
	}
	return s.hasTempSchema
}

// runStatement runs callback as one atomic statement of the transaction, with a snapshot. An error rolls back its
// changes. callback is restarted if a definition changed during a lock wait, so it must acquire its locks before any
// observable effect.
func (s *Session) runStatement(budget *memory.Budget, callback func(x *execution) error) error {
	return s.runStatementIn(new(execution), budget, callback)
}

// runStatementIn is runStatement with x as the memory of the execution.
func (s *Session) runStatementIn(x *execution, budget *memory.Budget, callback func(x *execution) error) error {
	s.txn.hasSnapshot = true
	s.txn.tx.SetIsolation(convertIsolationLevel(s.settings.Current.Isolation))
	s.store.LockTimeout = s.settings.LockTimeout
	deferred := s.txn.deferred
	return s.txn.tx.Run(s.ctx, func() error {
		budget.Close()
		s.txn.deferred = deferred
		s.resetExecution(x, budget)
		x.env.Snapshot, x.keepsSnapshot = s.routineContext.snapshot, s.routineContext.snapshot != nil
		if !x.keepsSnapshot {
			x.env.Snapshot = x.tx.TakeSnapshot()
		}
		x.snapshotCatalog = x.tx.SnapshotCatalog()
		return callback(x)
	})
}

// runStatementWithTempBudget is runStatement with a memory budget that is released when callback returns.
func (s *Session) runStatementWithTempBudget(callback func(x *execution) error) error {
	budget := s.manager.config.Memory.NewChild()
	defer budget.Close()
	return s.runStatement(budget, callback)
}

func (x *execution) newBindEnv() *bind.Env {
	return &bind.Env{
		Resolver: &x.resolver, Types: &x.typeEnv, Cache: x.session.manager.bindCache,
		KeepJoins: x.settings.Planner.Disabled&rules.JoinPruning != 0, SkipBodyCheck: !x.settings.CheckFunctionBodies,
		DisableVolatileReaderInlining: x.isSuspendable,
		DisableInlining:               x.settings.Planner.Disabled&rules.FunctionInlining != 0,
		CheckInterrupt:                exec.NewStatisticsProvider(&x.env).CheckInterrupt,
	}
}

// emitter receives the batches of a result. A batch is valid only until the call returns.
type emitter = func(*vector.Batch) error

func discardBatch(*vector.Batch) error { return nil }

// executionStats holds the counters of one execution of a plan.
type executionStats struct {
	profile *metrics.Profile
	// affectedRowCount is the number of rows that the statement inserted, updated or deleted.
	affectedRowCount int64
}

// runPlan executes query, an optimised plan of b.
func (x *execution) runPlan(
	ctx context.Context, b *plancache.Binding, query *plan.Query, emit emitter,
) (stats executionStats, err error) {
	x.env.Ctx = ctx
	x.env.Snapshot = x.env.Snapshot.WithContext(ctx)
	x.writes = b.Writes
	x.typeEnv.Ctx = ctx
	state := x.acquireRetainedState(b, query)
	x.env.Retained = state.getPlan()
	var writer *dml.Statement
	if len(b.Writes) > 0 {
		writer = x.startWriter()
		if x.env.Retained != nil {
			writer.Retained = &state.writer
		}
	}
	profile, record := x.startRecord(b, query)
	defer func() { x.endRecord(record, profile, err) }()
	stats.profile, err = exec.Run(query, &x.env, emit)
	if writer != nil && err == nil {
		err = writer.Finish()
		stats.affectedRowCount = writer.AffectedRowCount()
	}
	if err == nil {
		state.release()
	}
	return stats, err
}

// startWriter returns the write state for a run of a plan.
func (x *execution) startWriter() *dml.Statement {
	c := &x.callbacks
	if c.writer == nil {
		c.writer = new(dml.Statement)
		c.openWriter = c.writer.OpenWriter
	}
	*c.writer = *dml.NewStatement(&x.env.Env, x.tx, x.env.Snapshot, &x.resolver, &x.session.txn.deferred)
	c.writer.ReadsAllRows, x.env.OpenWriter = x.readsAllRows, c.openWriter
	return c.writer
}

func (x *execution) readSystemRelation(table *catalog.Table, attrs []catalog.Attr) (*vector.Batch, error) {
	if definitions := x.snapshotCatalog; definitions != nil && table.Kind != catalog.KindSequence {
		reader := &execution{
			session: x.session, tx: x.tx, resolver: x.resolver, typeEnv: x.typeEnv, env: x.env,
			settings: x.getSettings(), history: x.history,
		}
		reader.resolver.Catalog = definitions
		defer func() { x.history = reader.history }()
		return system.Read(reader, table, attrs)
	}
	return system.Read(x, table, attrs)
}

// NameResolver implements system.Host.
func (x *execution) NameResolver() *catalog.NameResolver { return &x.resolver }

// EstimateTableSize implements system.Host.
func (x *execution) EstimateTableSize(table *catalog.Table) (rowCount, byteCount int64) {
	source := x.env.Snapshot
	if routines := x.session.routines; source == nil && routines != nil && x == routines.sharedExecution {
		if source = x.session.routineContext.snapshot; source == nil {
			source = x.tx.TakeSnapshot()
		}
	}
	if source == nil {
		return 0, 0
	}
	snapshot, err := source.InspectAnyTable(table)
	if err != nil {
		return 0, 0 // the relation has no storage
	}
	return int64(snapshot.VisibleRowCount()), snapshot.Size()
}

// ReadSequenceState implements system.Host.
func (x *execution) ReadSequenceState(sequence *catalog.Table) (system.SequenceRow, error) {
	state, err := x.tx.GetSequenceState(sequence.OID)
	return system.SequenceRow{LastValue: state.Value, LogCnt: int64(state.LogCount), IsCalled: state.Called}, err
}

// GetGenerator implements function.GeneratorHost.
func (x *execution) GetGenerator() *function.Generator { return &x.session.random }

func (x *execution) getSettings() settings.State {
	x.settingsMu.Lock()
	defer x.settingsMu.Unlock()
	return x.settings
}
