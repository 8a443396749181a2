// Package exec runs plans as push-based, vectorized pipelines with morsel-driven parallelism.
//
// Building a node returns a [pipeline]: a source and the operators that its rows are pushed through. A pipeline
// breaker, such as a sort or the build side of a hash join, runs its input pipeline to completion immediately and
// starts a new one from the result. A plan is therefore compiled during execution, using the value ranges and
// runtime filters that earlier pipelines produced. Algorithm choices depend on [tuning.Thresholds].
//
// A plan that is run repeatedly on few rows keeps its pipeline instead: see [RetainedPlan].
//
// Morsels are numbered in row order, and [executor.deliverRows] emits rows in that order for any number of workers.
// Start with [Run] and [executor.buildPipeline], then pipeline.go and scan.go.
package exec

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// Env is the execution environment of one statement.
type Env struct {
	expr.Env
	Snapshot *transaction.Snapshot
	// Pool provides up to Workers - 1 additional workers. If it is nil, the statement is single-threaded.
	Pool    *Pool
	Workers int
	// ReadSystem computes the given columns of a system relation.
	ReadSystem func(table *catalog.Table, attrs []catalog.Attr) (*vector.Batch, error)
	// OpenWriter returns the Writer for a plan.Write node. It is nil if the plan has none.
	OpenWriter func(n plan.Node) (Writer, error)
	// Profile, if set, receives the counters, so that a running query can be monitored. It is valid for one Run.
	Profile *metrics.Profile
	// Retained, if set, is the result of NewRetainedPlan for the query of the next Run. It can serve another Run unless
	// that one fails.
	Retained *RetainedPlan
}

// Run executes q. It calls emit in row order, never concurrently and never after returning, with one vector in any
// encoding for each of q.Outputs. It returns a profile even on error.
func Run(q *plan.Query, env *Env, emit func(*vector.Batch) error) (*metrics.Profile, error) {
	if q.PlanExactly != nil {
		return runSpeculative(q, env, emit)
	}
	if r := env.Retained; r != nil && r.root == q.Root && (!r.hasSequentialScan || !shouldRunDetached(q, env)) {
		startTime := readClock()
		ex := r.newExecutor(q, env)
		defer r.clearRun()
		err := ex.run(emit)
		return ex.finishProfile(startTime), err
	}
	return runPlan(q, env, new(statementState), emit)
}

func runPlan(
	q *plan.Query, env *Env, state *statementState, emit func(*vector.Batch) error,
) (profile *metrics.Profile, err error) {
	startTime := readClock()
	var ex *executor
	if shouldRunDetached(q, env) {
		fence := new(cancellationFence)
		ex = newExecutor(q, fence.wrapEnv(env), state)
		err = fence.runDetached(env.Ctx, func() error {
			return ex.run(func(rows *vector.Batch) error {
				return fence.runGuarded(func() error { return emit(rows) })
			})
		})
	} else {
		ex = newExecutor(q, env, state)
		err = ex.run(emit)
	}
	return ex.finishProfile(startTime), err
}

func (ex *executor) finishProfile(startTime time.Duration) *metrics.Profile {
	ex.profile.Duration, ex.profile.PeakMemory = readClock()-startTime, ex.budget.Peak()
	return ex.profile
}

func (ex *executor) run(emit func(*vector.Batch) error) error {
	defer ex.close()
	defer ex.workerGroup.isStopped.Store(true)
	return recoverPanic(func() error {
		if err := ex.buildAndDeliver(ex.query.Root, ex.buildOutputs, emit); err != nil {
			return err
		}
		return ex.finishModifyingCTEs()
	})
}

func (ex *executor) buildOutputs() (*pipeline, []batch.Slot, error) {
	cols := make([]plan.ColID, len(ex.query.Outputs))
	for i, output := range ex.query.Outputs {
		cols[i] = output.Col
	}
	return ex.buildColumns(ex.query.Root, cols)
}

// buildColumns returns a pipeline over the rows of n, and the slots of cols.
func (ex *executor) buildColumns(n plan.Node, cols []plan.ColID) (*pipeline, []batch.Slot, error) {
	s, err := ex.buildPipeline(n, plan.NewColSet(cols...))
	if err != nil {
		return nil, nil, err
	}
	return s, s.layout.FindSlots(cols), nil
}

// recoverPanic calls run and converts a panic to an error, so that a bug fails one statement and not the server.
func recoverPanic(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = pgerr.NewInternal("the query failed unexpectedly: %v", cause).WithDetail("%s", debug.Stack())
		}
	}()
	defer pgerr.RecoverAbort(&err)
	return run()
}

// executor holds the state of one execution. Only the statement's goroutine builds pipelines.
type executor struct {
	*Env
	query   *plan.Query
	profile *metrics.Profile
	// thresholds is never nil.
	thresholds *tuning.Thresholds
	// budget owns the buffers, which are valid until it is closed.
	budget      *memory.Budget
	exprEnv     expr.Env
	workerGroup *workerGroup

	// groupKeys are the columns that an aggregate above the node being built groups by.
	groupKeys      plan.ColSet
	runtimeFilters map[plan.RuntimeFilterID]*runtimeFilter
	cteResults     map[plan.SharedID]*cteResult
	subqueries     map[*plan.Subquery]subqueryResult
	ctesByNode     map[*plan.With]*cteResult
	cleanups       []func()
	statement      *statementState

	// A nested executor has a parent, and inputs are the outer parameters and SharedIDs that differ from the parent's.
	parent *executor
	inputs plan.ColSet
	loops  *loopState

	// retained is set if the executor belongs to a RetainedPlan, and isRetaining while it builds that plan's pipeline.
	retained    *RetainedPlan
	isRetaining bool
}

// close stops the executor's coroutines and frees its buffers.
func (ex *executor) close() {
	for _, cleanup := range ex.cleanups {
		cleanup()
	}
	ex.budget.Close()
	if ex.retained != nil && ex.parent != nil {
		ex.retained.clearRun()
	} else if ex.parent == nil && ex.loops != nil {
		ex.loops.discardSubPlans()
	}
}

func newExecutor(q *plan.Query, env *Env, state *statementState) *executor {
	ex := new(executor)
	ex.initialize(q, env, state, &workerGroup{pool: env.Pool})
	return ex
}

func (ex *executor) initialize(q *plan.Query, env *Env, state *statementState, workers *workerGroup) {
	*ex = executor{
		Env: env, query: q, profile: env.Profile, thresholds: env.Thresholds.OrDefault(),
		budget: env.Memory.NewChild(), exprEnv: env.Env, statement: state, workerGroup: workers,
	}
	if ex.profile == nil {
		ex.profile = metrics.NewProfile(metrics.NewOutline(q))
	}
	ex.exprEnv.Memory, ex.exprEnv.Subqueries = ex.budget, ex
}

func (ex *executor) workerCount() int {
	if ex.Pool == nil {
		return 1
	}
	return max(ex.Workers, 1)
}

func (ex *executor) checkInterrupt() error {
	if ex.Ctx.Err() != nil {
		return context.Cause(ex.Ctx)
	}
	return nil
}

// buildPipeline returns a pipeline over the rows of n. It provides at least the columns of n that are in required.
func (ex *executor) buildPipeline(n plan.Node, required plan.ColSet) (*pipeline, error) {
	if err := ex.checkInterrupt(); err != nil {
		return nil, err
	}
	if ex.isRetaining {
		return ex.retained.buildCountedOperator(n, required)
	}
	s, err := ex.buildTrackedOperator(n, required)
	if err != nil {
		return nil, err
	}
	if estimate, ok := ex.query.Estimates[n]; ok && !s.isRowCountExact {
		s.estimatedRows = estimate.Rows
	}
	s.appendCounter(ex.profile.StartOperator(n))
	if n == ex.statement.writeSource {
		return ex.endSpeculation(n, s, required)
	}
	return s, nil
}

func (ex *executor) buildOperator(n plan.Node, required plan.ColSet) (*pipeline, error) {
	switch n := n.(type) {
	case *plan.Scan:
		return ex.buildScan(n)
	case *plan.SystemScan:
		return ex.buildSystemScan(n, required)
	case *plan.Values:
		return ex.buildValues(n)
	case *plan.Generate:
		return ex.buildGenerate(n, required)
	case *plan.Map:
		return ex.buildProjection(n, required)
	case *plan.Filter:
		return ex.buildFilter(n, required)
	case *plan.Join:
		return ex.buildJoin(n, required)
	case *plan.Apply:
		return ex.buildApply(n, required)
	case *plan.Aggregate:
		return ex.buildAggregate(n, required)
	case *plan.Window:
		return ex.buildWindow(n, required)
	case *plan.Sort:
		return ex.buildSort(n, required, noLimit, false)
	case *plan.Limit:
		return ex.buildLimit(n, required)
	case *plan.Union:
		return ex.buildUnion(n, required)
	case *plan.With:
		return ex.buildWith(n, required)
	case *plan.SharedScan:
		return ex.buildCTEScan(n)
	case *plan.Recursive:
		return ex.buildRecursiveCTE(n)
	case plan.Write:
		return ex.buildWrite(n)
	default:
		panic(fmt.Sprintf("no operator for %T", n))
	}
}

// newCompiler returns a compiler for expressions over the rows of s.
func (ex *executor) newCompiler(s *pipeline) *expr.Compiler {
	return &expr.Compiler{Env: &ex.exprEnv, Layout: s.layout, EstimatedRows: s.estimatedRows, IsGeneric: ex.isRetaining}
}
