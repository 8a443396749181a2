package exec

import (
	"errors"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Each run of a subplan for one outer row, and each iteration of a recursive CTE, has a nested executor. A result that
// does not depend on that executor's inputs is cached by an enclosing executor, and so is computed once.

// newNestedExecutor returns an executor with a child budget, in which the outer parameters or SharedIDs in inputs have
// new values.
func (ex *executor) newNestedExecutor(inputs plan.ColSet) *executor {
	inner := new(executor)
	ex.initializeNested(inner, inputs)
	return inner
}

func (ex *executor) initializeNested(inner *executor, inputs plan.ColSet) {
	if ex.cteResults == nil {
		ex.cteResults = map[plan.SharedID]*cteResult{}
	}
	*inner = executor{
		Env: ex.Env, query: ex.query, profile: ex.profile, budget: ex.budget.NewChild(), exprEnv: ex.exprEnv,
		workerGroup: ex.workerGroup,
		cteResults:  ex.cteResults, statement: ex.statement, loops: ex.getLoopState(), parent: ex, inputs: inputs,
		thresholds: ex.thresholds,
	}
	inner.exprEnv.Memory, inner.exprEnv.Subqueries = inner.budget, inner
}

// loopState is shared by all nested executors of a statement.
type loopState struct {
	// outerInputs caches [plan.FindOuterInputs].
	outerInputs map[plan.Node]plan.ColSet
	systemRows  map[*plan.SystemScan]*vector.Batch
	// subPlans has nil for a subplan whose pipeline cannot be retained.
	subPlans map[*plan.SubPlan]*RetainedPlan
}

func (ex *executor) getLoopState() *loopState {
	if ex.loops == nil {
		ex.loops = &loopState{
			outerInputs: map[plan.Node]plan.ColSet{}, systemRows: map[*plan.SystemScan]*vector.Batch{},
			subPlans: map[*plan.SubPlan]*RetainedPlan{},
		}
	}
	return ex.loops
}

// discardSubPlans recycles the buffers of the retained subplans, at the end of the statement.
func (l *loopState) discardSubPlans() {
	for _, r := range l.subPlans {
		if r != nil && !r.isRunning && r.worker.scratch != nil {
			r.worker.scratch.Discard()
		}
	}
	clear(l.subPlans)
}

// findOwner returns the outermost executor within which the rows of n are invariant.
func (ex *executor) findOwner(n plan.Node) *executor {
	if ex.parent == nil {
		return ex
	}
	outerInputs, isCached := ex.loops.outerInputs[n]
	if !isCached {
		outerInputs = plan.FindOuterInputs(n)
		ex.loops.outerInputs[n] = outerInputs
	}
	for ex.parent != nil && !ex.inputs.Overlaps(outerInputs) {
		ex = ex.parent
	}
	return ex
}

type subqueryResult struct {
	value types.Value
	err   error
}

// RunSubquery implements expr.Subqueries.
func (ex *executor) RunSubquery(sub *plan.Subquery) (types.Value, error) {
	owner := ex
	if _, isColumn := sub.Result.(*plan.Col); isColumn || sub.Result == nil {
		owner = ex.findOwner(sub.Root)
	}
	result, isCached := owner.subqueries[sub]
	if !isCached {
		result.value, result.err = owner.evaluateSubquery(sub)
		if owner.subqueries == nil {
			owner.subqueries = map[*plan.Subquery]subqueryResult{}
		}
		owner.subqueries[sub] = result
	}
	return result.value, result.err
}

// RunSubPlan implements expr.Subqueries.
func (ex *executor) RunSubPlan(sub *plan.SubPlan, args []types.Value) (types.Value, error) {
	inner := ex.enterSubPlan(sub, args)
	defer inner.close()
	return inner.evaluateSubquery(sub.Query)
}

// enterSubPlan returns the executor for one run of a subplan, which the caller closes.
func (ex *executor) enterSubPlan(sub *plan.SubPlan, args []types.Value) *executor {
	var ids plan.ColSet
	r := ex.findRetainedSubPlan(sub)
	isRetained := r != nil && !r.isRunning
	var params []expr.OuterParam
	if isRetained {
		params = r.outerParams[:0]
	}
	params = append(slices.Grow(params, len(ex.exprEnv.OuterParams)+len(args)), ex.exprEnv.OuterParams...)
	for i, arg := range sub.Args {
		ids.Add(arg.Col)
		params = append(params, expr.OuterParam{ID: arg.Col, Value: args[i]})
	}
	var inner *executor
	if isRetained {
		inner = &r.ex
		ex.initializeNested(inner, ids)
		inner.retained, r.isRunning, r.outerParams = r, true, params
	} else {
		inner = ex.newNestedExecutor(ids)
	}
	inner.exprEnv.OuterParams = params
	return inner
}

func (ex *executor) findRetainedSubPlan(sub *plan.SubPlan) *RetainedPlan {
	subPlans := ex.getLoopState().subPlans
	r, isKnown := subPlans[sub]
	if !isKnown {
		r = newRetainedPlan(sub.Query.Root, ex.thresholds.MaxRetainedRows)
		subPlans[sub] = r
	}
	return r
}

var errMultipleRows = pgerr.New(pgerr.CardinalityViolation,
	"more than one row returned by a subquery used as an expression")

// evaluateSubquery stops reading rows as soon as the result is determined.
func (ex *executor) evaluateSubquery(sub *plan.Subquery) (types.Value, error) {
	build := func() (*pipeline, []batch.Slot, error) {
		s, err := ex.buildPipeline(sub.Root, plan.CollectCols(sub.Result))
		if err != nil || sub.Result == nil {
			return s, nil, err
		}
		return s, ex.projectExprs(s, sub.Result), nil
	}
	if sub.Kind == plan.ScalarSubquery {
		return ex.readScalarValue(sub.Root, build)
	}
	value := types.NewBoolValue(false)
	err := ex.buildAndDeliver(sub.Root, build, func(rows *vector.Batch) error {
		if sub.Kind == plan.ExistsSubquery {
			return errDecided
		}
		for row := range rows.Rows {
			if test := rows.Columns[0].GetValue(row); test.Null {
				value = types.Null
			} else if test.Int != 0 {
				return errDecided
			}
		}
		return nil
	})
	if errors.Is(err, errDecided) {
		return types.NewBoolValue(true), nil
	}
	return value, err
}

var errDecided = errors.New("a row makes the subquery true")

func (ex *executor) readScalarValue(root plan.Node, build pipelineBuilder) (types.Value, error) {
	value, rowCount := types.Null, 0
	err := ex.buildAndDeliver(root, build, func(rows *vector.Batch) error {
		if rowCount += rows.Rows; rowCount > 1 {
			return errMultipleRows
		}
		value = rows.Columns[0].GetValue(0)
		return nil
	})
	return value, err
}
