package exec

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
)

// statementState is shared by all executors of one run of a plan, and tracks its side effects.
type statementState struct {
	// effects is computed on first use.
	effects *plan.Effects
	// writeSource is the input of the write in a speculative plan. isWriting is set once that input is fully
	// materialized.
	writeSource plan.Node
	isWriting   bool
	// modifyingCTEs run to completion, regardless of how many of their rows are read.
	modifyingCTEs []*lazyCTE
	// streamsGroups is set if an aggregate or a sort emits rows before it has read all of its input.
	streamsGroups bool
	// readBounds has the bounds of the operators that are being built.
	readBounds []*readBound
}

// needsSession reports whether e must be evaluated on the statement's goroutine.
func needsSession(e plan.Expr) bool {
	return e != nil && (plan.GetVolatility(e) == function.Effectful || plan.HasSubPlan(e))
}

// prepareEvaluation makes s serial or row-at-a-time if exprs, which may contain nil, require that. It reports whether
// exprs may be re-evaluated for the same rows.
func (ex *executor) prepareEvaluation(s *pipeline, exprs ...plan.Expr) (isRepeatable bool) {
	if !slices.ContainsFunc(exprs, needsSession) {
		return true
	}
	s.isSerial = true
	// A subplan or routine call costs far more than a single-row batch, and may not be needed for later rows.
	isCostly := slices.ContainsFunc(exprs, func(e plan.Expr) bool {
		return e != nil && (plan.HasSubPlan(e) || plan.Contains(e, isStableRoutineOfRow))
	})
	if !(s.isRowCountExact && s.estimatedRows <= 1) && (isCostly || ex.hasInterleavedEffects()) {
		s.rowAtATime()
	}
	return false
}

// isStableRoutineOfRow reports whether e is an interpreted call that is not volatile, with arguments that depend on the
// row.
func isStableRoutineOfRow(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Fn.Volatility == function.Effectful && call.Fn.Effect == function.NoEffect &&
		!plan.CollectCols(call).IsEmpty()
}

// hasInterleavedEffects reports whether the plan's side effects must occur row by row. A writing statement advances
// sequences once per batch. A query must not, because it may stop early and would have advanced them too far.
func (ex *executor) hasInterleavedEffects() bool {
	if ex.statement.effects == nil {
		effects := new(plan.Effects)
		effects.AddTree(ex.query.Root)
		effects.Interleaved = effects.Interleaved || ex.OpenWriter == nil && effects.AdvancesSequence()
		ex.statement.effects = effects
	}
	return ex.statement.effects.Interleaved
}

// needsRowAtATimeWrites reports whether a constraint or RETURNING could observe that later rows were already written.
func (ex *executor) needsRowAtATimeWrites(n plan.Write) bool {
	modify, ok := n.(*plan.Modify)
	if !ok {
		return false
	}
	var checks plan.Effects
	checks.AddChecks(modify.Constraints)
	return checks.Interleaved || modify.Returning && ex.hasInterleavedEffects()
}

// rowAtATime splits batches into single rows, so that all downstream operators finish one row before receiving the
// next.
func (s *pipeline) rowAtATime() *pipeline {
	layout := s.layout
	return s.appendOperator(func(w *worker, next consumer) consumer {
		row := w.scratch.NewBatch(layout)
		return func(f *batch.LazyBatch) error {
			if f.Rows == 1 {
				return next(f)
			}
			return forEachRow(f, row, next)
		}
	})
}

// forEachRow calls next once per row of f, using row as the single-row batch.
func forEachRow(f, row *batch.LazyBatch, next consumer) error {
	position := []int32{0}
	for i := range f.Rows {
		position[0] = int32(i)
		row.SelectRows(f, kernel.Subset{Positions: position})
		if err := next(row); err != nil {
			return err
		}
	}
	return nil
}

// batchTransform computes an operator's output for one batch, or nil if it has no rows.
type batchTransform func(*batch.LazyBatch) (*batch.LazyBatch, error)

// appendEvaluation appends an operator that evaluates expressions. If they are repeatable and fail for a batch, the
// rows before the failing one are still emitted, since they may satisfy a LIMIT or make a downstream operator fail
// first.
func (ex *executor) appendEvaluation(
	s *pipeline, isRepeatable bool, newTransform func(*worker) batchTransform,
) *pipeline {
	// A speculative plan does not retry, because the exact plan replaces it on error.
	layout, retriesPerRow := s.layout, isRepeatable && ex.query.PlanExactly == nil
	return s.appendOperator(func(w *worker, next consumer) consumer {
		evaluate := newTransform(w)
		var consume consumer
		var row *batch.LazyBatch
		consume = func(f *batch.LazyBatch) error {
			out, err := evaluate(f)
			switch {
			case err == nil:
				return emitIfNonEmpty(next, out)
			case retriesPerRow && f.Rows > 1 && isEvaluationError(err):
				if row == nil {
					row = w.scratch.NewBatch(layout)
				}
				return cmp.Or(forEachRow(f, row, consume), err)
			}
			return err
		}
		return consume
	})
}
