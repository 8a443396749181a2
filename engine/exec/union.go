package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// buildUnion concatenates the phases of the branches, so that they push into the same downstream operators.
func (ex *executor) buildUnion(n *plan.Union, required plan.ColSet) (*pipeline, error) {
	var requiredIndexes []int
	for i, col := range n.Cols {
		if required.Has(col) {
			requiredIndexes = append(requiredIndexes, i)
		}
	}
	u := &pipeline{layout: new(batch.Layout)}
	for _, i := range requiredIndexes {
		u.layout.Add(n.Cols[i], batch.Column{Type: ex.query.Columns.GetType(n.Cols[i])})
	}
	if ex.query.OnDemand {
		return ex.buildOnDemandUnion(n, requiredIndexes, u.layout), nil
	}
	for _, branch := range n.Branches {
		cols := make([]plan.ColID, len(requiredIndexes))
		for slot, i := range requiredIndexes {
			cols[slot] = branch.Cols[i]
			if ex.groupKeys.Has(n.Cols[i]) {
				ex.groupKeys = ex.groupKeys.With(cols[slot])
			}
		}
		s, err := ex.buildPipeline(branch.Input, plan.NewColSet(cols...))
		if err != nil {
			return nil, err
		}
		if len(s.phases) > 0 {
			u.appendBranch(s, s.layout.FindSlots(cols))
		}
	}
	return u, nil
}

// buildOnDemandUnion starts each branch only after the previous branches' rows are consumed. layout has one slot for
// each union column in indexes.
func (ex *executor) buildOnDemandUnion(n *plan.Union, indexes []int, layout *batch.Layout) *pipeline {
	u := newCallbackPipeline(layout, func(emit func(*vector.Batch) error) error {
		for _, branch := range n.Branches {
			cols := make([]plan.ColID, len(indexes))
			for slot, index := range indexes {
				cols[slot] = branch.Cols[index]
			}
			s, err := ex.buildPipeline(branch.Input, plan.NewColSet(cols...))
			if err != nil {
				return err
			}
			if err := ex.deliverToOperator(n, s, s.layout.FindSlots(cols), emit); err != nil {
				return err
			}
		}
		return nil
	})
	u.isSerial = true
	return u
}

// appendBranch appends the rows of branch, whose slots map to the first slots of s.
func (s *pipeline) appendBranch(branch *pipeline, slots []batch.Slot) {
	for to, from := range slots {
		valueRange := &s.layout.GetColumn(batch.Slot(to)).ValueRange
		if branchRange := branch.layout.GetColumn(from).ValueRange; len(s.phases) == 0 {
			*valueRange = branchRange
		} else {
			*valueRange = valueRange.Union(branchRange)
		}
	}
	layout := s.layout
	branch.appendOperator(func(w *worker, next consumer) consumer {
		out := w.scratch.NewBatch(layout)
		return func(f *batch.LazyBatch) error {
			out.BeginRoot(0, f.Rows)
			for to, from := range slots {
				out.SetColumn(batch.Slot(to), f.LoadColumn(from))
			}
			return next(out)
		}
	})
	s.phases = append(s.phases, branch.phases...)
	s.estimatedRows += branch.estimatedRows
	s.isSerial = s.isSerial || branch.isSerial
}
