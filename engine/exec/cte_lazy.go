package exec

import (
	"iter"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// lazyCTE evaluates a With in a coroutine, only as far as its readers request rows.
type lazyCTE struct {
	ex   *executor
	with *plan.With
	cols []plan.ColID

	batches []*vector.Batch
	// pull is nil until the first row is requested.
	pull func() (*vector.Batch, bool)
	err  error
}

func (l *lazyCTE) produceBatches(yield func(*vector.Batch) bool) {
	s, err := l.ex.buildPipeline(l.with.Def, plan.NewColSet(l.cols...))
	if err == nil {
		err = l.ex.deliverRows(s, s.layout.FindSlots(l.cols), func(rows *vector.Batch) error {
			size := measureBatch(rows)
			if err := l.ex.budget.Reserve(size); err != nil {
				return err
			}
			l.ex.profile.StartOperator(l.with).Memory.Add(size)
			if !yield(copyBatch(rows)) {
				return errAborted
			}
			return nil
		})
	}
	l.err = err
}

// getBatch returns the batch with the given index, or nil after the last.
func (l *lazyCTE) getBatch(index int) (*vector.Batch, error) {
	if index < len(l.batches) {
		return l.batches[index], nil
	}
	if l.pull == nil {
		var stop func()
		l.pull, stop = iter.Pull(l.produceBatches)
		l.ex.cleanups = append(l.ex.cleanups, stop)
	}
	rows, ok := l.pull()
	if !ok {
		return nil, l.err
	}
	l.batches = append(l.batches, rows)
	return rows, nil
}

// finishModifyingCTEs completes the data-modifying CTEs after the main query, in reverse order as PostgreSQL does.
func (ex *executor) finishModifyingCTEs() error {
	for _, l := range slices.Backward(ex.statement.modifyingCTEs) {
		for {
			rows, err := l.getBatch(len(l.batches))
			if err != nil {
				return err
			}
			if rows == nil {
				break
			}
		}
	}
	return nil
}

// buildScan returns the pipeline for the reader n.
func (l *lazyCTE) buildScan(n *plan.SharedScan) *pipeline {
	s := newCallbackPipeline(l.ex.newLayout(n.Cols), func(emit func(*vector.Batch) error) error {
		out := vector.Batch{Columns: make([]*vector.Vector, len(n.From))}
		for index := 0; ; index++ {
			rows, err := l.getBatch(index)
			if rows == nil {
				return err
			}
			out.Rows = rows.Rows
			for i, from := range n.From {
				out.Columns[i] = rows.Columns[slices.Index(l.cols, from)]
			}
			if err := emit(&out); err != nil {
				return err
			}
		}
	})
	s.isSerial = true
	return s
}
