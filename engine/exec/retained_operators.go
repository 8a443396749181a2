package exec

import (
	"errors"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// buildValues evaluates the rows of n when the pipeline runs.
func (r *RetainedPlan) buildValues(n *plan.Values) *pipeline {
	rows := make([]constantList, len(n.Rows))
	for i, row := range n.Rows {
		rows[i] = r.compileConstants(row...)
	}
	layout := r.ex.newLayout(n.Cols)
	start := func(w *worker, next consumer) producer {
		f := w.scratch.NewBatch(layout)
		return func(int) error {
			if err := fillValues(f, layout, rows); err != nil || len(rows) == 0 {
				return err
			}
			return next(f)
		}
	}
	return &pipeline{
		layout: layout, phases: []phase{{morselCount: 1, start: start}},
		estimatedRows: float64(len(rows)), isRowCountExact: true,
	}
}

// fillValues resets f, which has layout, to a root batch with the values of rows.
func fillValues(f *batch.LazyBatch, layout *batch.Layout, rows []constantList) error {
	f.BeginRoot(0, len(rows))
	for row, constants := range rows {
		values, err := constants.evalVectors()
		if err != nil {
			return err
		}
		for i, value := range values {
			slot := batch.Slot(i)
			if len(rows) == 1 {
				f.SetColumn(slot, value)
				continue
			}
			if row == 0 {
				f.AllocateColumn(slot).Reset(vector.Encoding(layout.GetColumn(slot).Type.Layout), len(rows))
			}
			f.LoadColumn(slot).SetValue(row, value.GetValue(0))
		}
	}
	return nil
}

// singleGroup is the group number of each row of a batch in an aggregate without keys.
var singleGroup [vector.BatchSize]int32

// buildAggregate aggregates all rows of s, the input of n, into one group.
func (r *RetainedPlan) buildAggregate(n *plan.Aggregate, s *pipeline) *pipeline {
	ex, w, layout := &r.ex, &r.worker, new(batch.Layout)
	calls, updaters := make([]aggregateCall, len(n.Calls)), make([]callUpdater, len(n.Calls))
	for i, call := range n.Calls {
		calls[i] = ex.compileCall(s, call)
		updaters[i] = newCallUpdater(w.scratch, i, &calls[i])
		layout.Add(call.Col, batch.Column{Type: calls[i].callSite.Result})
	}
	states := make([]function.Accumulator, len(calls))
	r.addClearer(func() { clear(states) })
	accumulateInput := s.phases[0].start(w, func(f *batch.LazyBatch) error {
		for i, state := range states {
			size := state.Size()
			if err := updaters[i].updateState(state, f, singleGroup[:f.Rows]); err != nil {
				return err
			}
			if err := ex.budget.Reserve(max(state.Size()-size, 0)); err != nil {
				return err
			}
		}
		return nil
	})
	start := func(w *worker, next consumer) producer {
		f := w.scratch.NewBatch(layout)
		return func(int) error {
			for i := range calls {
				states[i] = calls[i].Fn.New(new(calls[i].callSite))
				states[i].Grow(1)
			}
			if err := accumulateInput(0); err != nil {
				return err
			}
			f.BeginRoot(0, 1)
			for i, state := range states {
				if err := state.Finalize(singleGroup[:1], f.AllocateColumn(batch.Slot(i))); err != nil {
					return err
				}
			}
			return next(f)
		}
	}
	return &pipeline{
		layout: layout, phases: []phase{{morselCount: 1, start: start}}, estimatedRows: 1, isRowCountExact: true,
	}
}

// buildLimit evaluates the row counts of n when a run starts. An ordinary pipeline serves LIMIT 0 and raises the
// errors.
func (r *RetainedPlan) buildLimit(n *plan.Limit, required plan.ColSet) (*pipeline, error) {
	ex, l := &r.ex, new(limiter)
	r.addStartStep(func() (bool, error) {
		var offsetErr, countErr error
		l.remainingOffset, offsetErr = ex.evalRowCount(n.Offset, 0, pgerr.InvalidRowCountInResultOffsetClause, "OFFSET")
		l.remainingCount, countErr = ex.evalRowCount(n.Count, noLimit, pgerr.InvalidRowCountInLimitClause, "LIMIT")
		return offsetErr == nil && countErr == nil && l.remainingCount > 0, nil
	})
	r.addClearer(func() { clear(l.views) })
	s, err := ex.buildPipeline(n.Input, required)
	if err != nil {
		return nil, err
	}
	l.source = s.layout
	l.addColumns(plan.DeriveOutputs(n).Intersect(required), alwaysLate)
	layout, errLimitReached := l.newLayout(), errors.New("the LIMIT is reached")
	var emit func(*vector.Batch) error
	limitInput := r.instantiate(s, l.slots, func(input *vector.Batch) error {
		isLast := l.sliceBatch(input)
		if err := emit(&l.out); err != nil || !isLast {
			return err
		}
		return errLimitReached
	})
	return newCallbackPipeline(layout, func(next func(*vector.Batch) error) error {
		emit = next
		if err := limitInput(0); !errors.Is(err, errLimitReached) {
			return err
		}
		return nil
	}), nil
}
