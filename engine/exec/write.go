package exec

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// Writer executes a plan.Write. It runs on the statement's goroutine and receives its input in row order.
type Writer interface {
	// InputColumns lists the columns of the batches that it receives, and OutputColumns those of the batches that it
	// emits.
	InputColumns() []plan.ColID
	OutputColumns() []plan.ColID
	Write(in *vector.Batch, emit func(*vector.Batch) error) error
	// Flush emits the rows that Write has buffered.
	Flush(emit func(*vector.Batch) error) error
	// SetInputReader is called before Write.
	SetInputReader(InputReader)
}

// InputReader runs one of a Write's inputs other than the first.
type InputReader func(input plan.Branch, emit func(*vector.Batch) error) error

func (ex *executor) readInput(input plan.Branch, emit func(*vector.Batch) error) error {
	s, slots, err := ex.buildColumns(input.Input, input.Cols)
	if err != nil {
		return err
	}
	return ex.deliverRows(s, slots, emit)
}

// writeOperator is the state of a plan.Write.
type writeOperator struct {
	ex           *executor
	node         plan.Write
	readInput    InputReader
	isRowAtATime bool
	writer       Writer
	emit         func(*vector.Batch) error
}

func (ex *executor) buildWrite(n plan.Write) (*pipeline, error) {
	w := &writeOperator{ex: ex, node: n, readInput: ex.readInput}
	if _, err := w.openWriter(); err != nil {
		return nil, err
	}
	if ex.isRetaining {
		ex.retained.addStartStep(w.openWriter)
		ex.retained.addClearer(func() { w.writer = nil })
	}
	input, slots, err := ex.buildColumns(n.Inputs()[0], w.writer.InputColumns())
	if err != nil {
		return nil, err
	}
	if w.isRowAtATime = ex.needsRowAtATimeWrites(n); w.isRowAtATime {
		input.rowAtATime()
	}
	writeInput := ex.prepareDelivery(n, input, slots, w.writeBatch)
	return newCallbackPipeline(ex.newLayout(w.writer.OutputColumns()), func(emit func(*vector.Batch) error) error {
		w.emit = emit
		if err := writeInput(); err != nil {
			return err
		}
		return w.writer.Flush(emit)
	}), nil
}

// openWriter is a startStep.
func (w *writeOperator) openWriter() (_ bool, err error) {
	if w.writer == nil {
		if w.writer, err = w.ex.OpenWriter(w.node); err != nil {
			return false, err
		}
		w.writer.SetInputReader(w.readInput)
	}
	return true, nil
}

func (w *writeOperator) writeBatch(rows *vector.Batch) error {
	// A speculative plan that has written must not be replaced by the exact plan, wherever the write is in the plan.
	w.ex.statement.isWriting = true
	if err := w.writer.Write(rows, w.emit); err != nil || !w.isRowAtATime {
		return err
	}
	return w.writer.Flush(w.emit)
}
