package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// consumer receives a batch of at least one row, which is valid until it returns.
type consumer func(*batch.LazyBatch) error

// producer pushes the rows of one morsel.
type producer func(morsel int) error

// operatorFactory creates one worker's instance of an operator that pushes its output to next.
type operatorFactory func(w *worker, next consumer) consumer

// phase is a sequence of morsels. Each phase of a pipeline completes before the next starts.
type phase struct {
	morselCount int
	// isEager starts extra workers without waiting for ParallelStartDelay.
	isEager bool
	start   func(w *worker, next consumer) producer
}

// pipeline is a source and a chain of operators, without a sink.
type pipeline struct {
	layout *batch.Layout
	phases []phase
	// estimatedRows is the expected row count, and isRowCountExact is set if it is known.
	estimatedRows   float64
	isRowCountExact bool
	// isSerial is set if the operators have side effects and must run on the statement's goroutine.
	isSerial bool
	// sourceScan is set while a filter can be pushed into that scan: removing a row there affects no other row of the
	// pipeline.
	sourceScan *scanner
	// isInStorageOrder is set while each morsel of sourceScan emits its rows in storage order, or the pipeline emits
	// those of an ordered index scan in index order.
	isInStorageOrder bool
	// presortedKeys is the order of that index scan, until the sort that requires it is built.
	presortedKeys []plan.SortKey
}

// appendOperator appends op to every phase.
func (s *pipeline) appendOperator(op operatorFactory) *pipeline {
	for i := range s.phases {
		start := s.phases[i].start
		s.phases[i].start = func(w *worker, next consumer) producer { return start(w, op(w, next)) }
	}
	return s
}

// appendCounter appends an operator that counts rows into counters and checks for cancellation.
func (s *pipeline) appendCounter(counters *metrics.Counters) {
	s.appendOperator(func(w *worker, next consumer) consumer { return w.newCountingConsumer(counters, next) })
}

// newEmptyPipeline returns a pipeline with the columns cols and no rows.
func (ex *executor) newEmptyPipeline(cols plan.ColSet) *pipeline {
	return &pipeline{layout: ex.newLayout(slices.Collect(cols.All())), isRowCountExact: true}
}

// newLayout returns a layout with one slot for each of cols, in order.
func (ex *executor) newLayout(cols []plan.ColID) *batch.Layout {
	layout := new(batch.Layout)
	for _, col := range cols {
		layout.Add(col, batch.Column{Type: ex.query.Columns.GetType(col)})
	}
	return layout
}

// newCallbackPipeline returns a pipeline whose source is run, which is called on the statement's goroutine. The batches
// that run emits fill the first slots of layout.
func newCallbackPipeline(layout *batch.Layout, run func(emit func(*vector.Batch) error) error) *pipeline {
	start := func(w *worker, next consumer) producer {
		f := w.scratch.NewBatch(layout)
		emit := func(rows *vector.Batch) error {
			if rows.Rows == 0 {
				return nil
			}
			f.FillRoot(rows.Rows, rows.Columns)
			return next(f)
		}
		return func(int) error { return run(emit) }
	}
	return &pipeline{layout: layout, phases: []phase{{morselCount: 1, start: start}}}
}

// deliverToOperator is deliverRows for the operator n of a callback pipeline. The input's operators run within n but
// record their own time, so that time is subtracted from n's.
func (ex *executor) deliverToOperator(
	n plan.Node, input *pipeline, slots []batch.Slot, consume func(*vector.Batch) error,
) error {
	inputTime := -readClock()
	err := ex.deliverRows(input, slots, func(rows *vector.Batch) error {
		inputTime += readClock()
		err := consume(rows)
		inputTime -= readClock()
		return err
	})
	ex.profile.StartOperator(n).Nanos.Add(-int64(inputTime + readClock()))
	return err
}

// chooseMorselSize returns a power of two, so that no morsel of a table spans two segments. Small inputs get small
// morsels, which balances the load if their rows are expensive.
func (ex *executor) chooseMorselSize(rowCount int) int {
	morselRows := ex.thresholds.MinMorselRows
	for morselRows < ex.thresholds.MaxMorselRows && morselRows*ex.thresholds.TargetMorselCount < rowCount {
		morselRows *= 2
	}
	return morselRows
}

// newRangePhase splits the positions below rowCount into morsels. It calls start once per worker.
func (ex *executor) newRangePhase(
	rowCount int, start func(w *worker, next consumer) func(first, rows int) error,
) phase {
	morselRows := ex.chooseMorselSize(rowCount)
	return phase{
		morselCount: (rowCount + morselRows - 1) / morselRows,
		isEager:     rowCount > ex.thresholds.EagerParallelRows,
		start: func(w *worker, next consumer) producer {
			push := start(w, next)
			return func(morsel int) error {
				first := morsel * morselRows
				return push(first, min(morselRows, rowCount-first))
			}
		},
	}
}

// forEachBatch splits the rows positions starting at first into batches, and calls push for each.
func forEachBatch(first, rows int, push func(first, rows int) error) error {
	for end := first + rows; first < end; first += vector.BatchSize {
		if err := push(first, min(vector.BatchSize, end-first)); err != nil {
			return err
		}
	}
	return nil
}

// scanPositions returns a pipeline over the first rowCount rows of the Buffered columns of layout.
func (ex *executor) scanPositions(layout *batch.Layout, rowCount int) *pipeline {
	p := ex.newRangePhase(rowCount, func(w *worker, next consumer) func(first, rows int) error {
		f := w.scratch.NewBatch(layout)
		push := func(first, rows int) error {
			f.BeginRoot(first, rows)
			return next(f)
		}
		return func(first, rows int) error { return forEachBatch(first, rows, push) }
	})
	return &pipeline{layout: layout, phases: []phase{p}, estimatedRows: float64(rowCount), isRowCountExact: true}
}
