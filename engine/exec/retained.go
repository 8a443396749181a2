package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const (
	// maxRetainedParamSize is the size in bytes of the largest parameter of a retained pipeline, whose generic
	// expressions may process a parameter once per row.
	maxRetainedParamSize = 8 << 10
	// runsPerSample is the number of runs after which the operators' shares of the time are sampled again.
	runsPerSample = 512
)

// RetainedPlan keeps the pipeline of a plan or a subplan between runs, because building one costs more than running it
// on a few rows. It is not safe for concurrent use, and not reentrant.
//
// The pipeline is built by [executor.buildPipeline] with isRetaining set. An operator then compiles generic
// expressions, and reads no parameter, snapshot, profile or budget. It registers a start step for that, and a
// batch.Clearer that drops the references after the run. All operators run on one worker, as one morsel. If a start
// step finds that the run does not suit the pipeline, for example because it has many rows, the same executor builds an
// ordinary pipeline for that run.
type RetainedPlan struct {
	root plan.Node
	// ex is initialized again for each run. The operators point to it.
	ex          executor
	statement   statementState
	workerGroup workerGroup
	// hasSequentialScan is set if a run must check whether it should be detached.
	hasSequentialScan bool
	// isRunning is set between [executor.enterSubPlan] and [executor.close].
	isRunning bool
	// outerParams is the buffer for the parameters of a subplan's runs.
	outerParams []expr.OuterParam

	job    job
	worker worker
	// operatorIDs has the metrics.Step ID for each of worker.operatorCounters.
	operatorIDs []int
	startSteps  []startStep
	// produce is nil until the pipeline is built. It passes the rows to emit.
	produce  producer
	emit     func(*vector.Batch) error
	runCount int
}

// startStep prepares an operator for a run. It returns false if the run needs an ordinary pipeline, so it must have no
// effect that building one would repeat.
type startStep func() (bool, error)

// NewRetainedPlan returns a value for [Env.Retained], or nil if the pipeline of q cannot be retained.
func NewRetainedPlan(q *plan.Query, env *Env) *RetainedPlan {
	thresholds := env.Thresholds.OrDefault()
	if q.PlanExactly != nil || q.Estimates[q.Root].Cost > thresholds.DetachedPlanCost {
		return nil
	}
	return newRetainedPlan(q.Root, thresholds.MaxRetainedRows)
}

func newRetainedPlan(root plan.Node, maxRows int) *RetainedPlan {
	hasSequentialScan := false
	for n := root; ; n = n.Inputs()[0] {
		if !canRetainOperator(n, maxRows) {
			return nil
		}
		if scan, ok := n.(*plan.Scan); ok {
			hasSequentialScan = !readsKeyIndex(scan)
		}
		if len(n.Inputs()) == 0 {
			return &RetainedPlan{root: root, hasSequentialScan: hasSequentialScan}
		}
	}
}

// canRetainOperator reports whether the operator of n supports isRetaining. Such an operator builds only its first
// input with the pipeline.
func canRetainOperator(n plan.Node, maxRows int) bool {
	switch n := n.(type) {
	case *plan.Scan:
		return canRetainScan(n)
	case *plan.Values:
		return len(n.Rows) == 1 || len(n.Rows) <= maxRows && plan.GetNodeVolatility(n) != function.Effectful
	case *plan.Aggregate:
		return len(n.Keys)+len(n.Carried) == 0 && !slices.ContainsFunc(n.Calls, isHolistic)
	case *plan.Sort:
		return isPresorted(n)
	case *plan.Limit:
		// A start step may be followed by an ordinary build, which evaluates the counts again.
		return n.Ties == nil && !plan.GetNodeVolatility(n).IsVolatile()
	case *plan.Map, *plan.Filter, plan.Write:
		return true
	}
	return false
}

// newExecutor is the function of the same name for a run of r.
func (r *RetainedPlan) newExecutor(q *plan.Query, env *Env) *executor {
	r.statement, r.workerGroup = statementState{}, workerGroup{pool: env.Pool}
	r.ex.initialize(q, env, &r.statement, &r.workerGroup)
	r.ex.retained = r
	return &r.ex
}

// clearRun drops every reference to the run that has ended.
func (r *RetainedPlan) clearRun() {
	if r.worker.scratch != nil {
		r.worker.scratch.Clear()
	}
	r.ex, r.emit, r.isRunning = executor{}, nil, false
}

// pipelineBuilder builds a pipeline, and returns the slots of its results.
type pipelineBuilder func() (*pipeline, []batch.Slot, error)

// buildAndDeliver passes the rows of root to emit. It calls build unless it has retained that function's pipeline.
func (ex *executor) buildAndDeliver(root plan.Node, build pipelineBuilder, emit func(*vector.Batch) error) error {
	if r := ex.retained; r != nil && r.root == root && !hasLargeParam(&ex.exprEnv) && !ex.hasReadBound(root) {
		if r.produce == nil {
			if err := r.buildPipeline(build); err != nil {
				return err
			}
		}
		if ok, err := r.runStartSteps(); err != nil {
			return err
		} else if ok {
			return r.runPipeline(emit)
		}
	}
	s, slots, err := build()
	if err != nil {
		return err
	}
	return ex.deliverRows(s, slots, emit)
}

func hasLargeParam(env *expr.Env) bool {
	for i := range env.Params {
		if len(env.Params[i].Str) > maxRetainedParamSize {
			return true
		}
	}
	return slices.ContainsFunc(env.OuterParams, func(p expr.OuterParam) bool {
		return len(p.Value.Str) > maxRetainedParamSize
	})
}

func (r *RetainedPlan) buildPipeline(build pipelineBuilder) error {
	r.job.ex = &r.ex
	r.worker, r.operatorIDs, r.startSteps = worker{job: &r.job, scratch: batch.NewRetainedScratch()}, nil, nil
	r.ex.isRetaining = true
	defer func() { r.ex.isRetaining = false }()
	s, slots, err := build()
	if err == nil {
		r.produce = r.instantiate(s, slots, func(rows *vector.Batch) error { return r.emit(rows) })
	}
	return err
}

// instantiate creates the operators of s, and returns a producer that passes their rows to emit.
func (r *RetainedPlan) instantiate(s *pipeline, slots []batch.Slot, emit func(*vector.Batch) error) producer {
	return s.phases[0].start(&r.worker, newEmittingConsumer(r.worker.scratch.NewVectorList(len(slots)), slots, emit))
}

// newEmittingConsumer returns a consumer that loads slots into columns, and passes them to emit.
func newEmittingConsumer(columns []*vector.Vector, slots []batch.Slot, emit func(*vector.Batch) error) consumer {
	var output vector.Batch
	return func(f *batch.LazyBatch) error {
		output.Rows, output.Columns = f.Rows, f.LoadColumns(columns, slots)
		return emit(&output)
	}
}

// prepareDelivery returns a function that calls [executor.deliverToOperator] with the same arguments.
func (ex *executor) prepareDelivery(
	n plan.Node, input *pipeline, slots []batch.Slot, consume func(*vector.Batch) error,
) func() error {
	if !ex.isRetaining {
		return func() error { return ex.deliverToOperator(n, input, slots, consume) }
	}
	produce := ex.retained.instantiate(input, slots, consume)
	return func() error { return produce(0) }
}

// buildCountedOperator is [executor.buildPipeline] for a retained pipeline, which has other counters in each run.
func (r *RetainedPlan) buildCountedOperator(n plan.Node, required plan.ColSet) (*pipeline, error) {
	s, err := r.buildOperator(n, required)
	if err != nil {
		return nil, err
	}
	counters := new(operatorCounters)
	r.worker.operatorCounters = slices.Insert(r.worker.operatorCounters, 0, counters)
	r.operatorIDs = slices.Insert(r.operatorIDs, 0, r.ex.profile.GetID(n))
	return s.appendOperator(func(w *worker, next consumer) consumer { return w.countRows(counters, next) }), nil
}

func (r *RetainedPlan) buildOperator(n plan.Node, required plan.ColSet) (*pipeline, error) {
	switch n := n.(type) {
	case *plan.Scan:
		return r.buildScan(n), nil
	case *plan.Values:
		return r.buildValues(n), nil
	case *plan.Sort:
		return r.buildSort(n, required)
	case *plan.Limit:
		return r.buildLimit(n, required)
	}
	return r.ex.buildOperator(n, required)
}

func (r *RetainedPlan) addStartStep(step startStep) { r.startSteps = append(r.startSteps, step) }

// clearFunc implements batch.Clearer.
type clearFunc func()

func (f clearFunc) Clear() { f() }

func (r *RetainedPlan) addClearer(f clearFunc) { r.worker.scratch.AddClearer(f) }

func (r *RetainedPlan) runStartSteps() (bool, error) {
	for _, step := range r.startSteps {
		if ok, err := step(); !ok || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *RetainedPlan) runPipeline(emit func(*vector.Batch) error) error {
	w := &r.worker
	if r.runCount++; r.runCount%runsPerSample == 0 {
		w.sampledTime = 0
	}
	for i, t := range w.operatorCounters {
		*t = operatorCounters{counters: r.ex.profile.StartStep(r.operatorIDs[i]), downstreamTime: t.downstreamTime}
		if w.sampledTime == 0 {
			t.downstreamTime = 0
		}
	}
	w.busyTime, w.pollCount, w.pollInterval, w.progressTime, r.emit = 0, 0, 0, 0, emit
	defer w.publishTime(0)
	if err := r.ex.checkInterrupt(); err != nil {
		return err
	}
	return w.runMorsel(r.produce, 0)
}

// constantList evaluates generic expressions that read no column.
type constantList struct {
	row  *batch.LazyBatch
	list expr.List
}

func (r *RetainedPlan) compileConstants(exprs ...plan.Expr) constantList {
	c := expr.Compiler{Env: &r.ex.exprEnv, Layout: new(batch.Layout), IsGeneric: true}
	scratch := r.worker.scratch
	return constantList{scratch.NewBatch(c.Layout), expr.NewList(scratch, c.CompileValues(exprs))}
}

// evalVectors returns a vector of one row for each expression.
func (c constantList) evalVectors() ([]*vector.Vector, error) {
	c.row.BeginRoot(0, 1)
	return c.list.Eval(c.row)
}

// retainOneTimeFilter is [executor.evalOneTimeFilter] for a retained pipeline, which runs only if the row-independent
// conditions are true.
func (r *RetainedPlan) retainOneTimeFilter(conds []plan.Expr) (remaining []plan.Expr) {
	for _, cond := range conds {
		if !isRowIndependent(cond) {
			remaining = append(remaining, cond)
			continue
		}
		constants := r.compileConstants(cond)
		r.addStartStep(func() (bool, error) {
			values, err := constants.evalVectors()
			return err == nil && values[0].GetValue(0) == types.NewBoolValue(true), nil
		})
	}
	return remaining
}
