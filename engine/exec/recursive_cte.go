package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// recursiveCTE evaluates a Recursive by iteration over a working table. Rows are emitted as they are produced, so a
// LIMIT can stop an infinite recursion.
type recursiveCTE struct {
	ex      *executor
	node    *plan.Recursive
	payload *payloadLayout

	encoder         keys.Encoder
	seen            vector.StringSet
	rowIDs, newRows []int32
	reservedBytes   int64
}

func (ex *executor) buildRecursiveCTE(n *plan.Recursive) (*pipeline, error) {
	r := &recursiveCTE{ex: ex, node: n, payload: &payloadLayout{source: new(batch.Layout)}}
	for _, col := range n.Cols {
		t := ex.query.Columns.GetType(col)
		r.payload.addSlot(r.payload.source.Add(col, batch.Column{Type: t}))
		r.encoder.Columns = append(r.encoder.Columns, keys.Column{Type: t})
	}
	r.payload.addColumns(plan.NewColSet(n.Cols...), lateIfWide)
	return newCallbackPipeline(r.payload.newLayout(), r.run), nil
}

func (r *recursiveCTE) run(emit func(*vector.Batch) error) error {
	for branch := r.node.Base; ; branch = r.node.Step {
		newRows, err := r.runIteration(branch, emit)
		if err != nil || newRows.rowCount == 0 {
			return err
		}
		if branch.Input == r.node.Base.Input && isStreamingStep(r.node) {
			return r.runStreamingStep(newRows, emit)
		}
		if previous := r.ex.cteResults[r.node.ID]; previous != nil && branch.Input == r.node.Step.Input {
			previous.rows.free()
		}
		r.ex.registerCTE(r.node.ID, &cteResult{rows: newRows})
	}
}

// runIteration runs branch on a nested executor, whose buffers are freed afterwards, and returns the new rows.
func (r *recursiveCTE) runIteration(branch plan.Branch, emit func(*vector.Batch) error) (*rowBuffer, error) {
	ex := r.ex.newNestedExecutor(plan.NewColSet(r.node.ID))
	defer ex.close()
	s, err := ex.buildPipeline(branch.Input, plan.NewColSet(branch.Cols...))
	if err != nil {
		return nil, err
	}
	newRows := r.ex.newRowBuffer(r.payload)
	return newRows, ex.deliverToOperator(r.node, s, s.layout.FindSlots(branch.Cols), func(input *vector.Batch) error {
		return r.emitNewRows(input, newRows, emit)
	})
}

// emitNewRows appends the rows of input that belong to the result to newRows, and emits them.
func (r *recursiveCTE) emitNewRows(
	input *vector.Batch, newRows *rowBuffer, emit func(*vector.Batch) error,
) (err error) {
	if r.node.Distinct {
		if input, err = r.selectUnseenRows(input); err != nil || input.Rows == 0 {
			return err
		}
	}
	if err := newRows.appendVectors(input.Rows, 0,
		func(index int) *vector.Vector { return input.Columns[index] }); err != nil {
		return err
	}
	return emit(input)
}

func (r *recursiveCTE) selectUnseenRows(input *vector.Batch) (*vector.Batch, error) {
	r.rowIDs = vector.ResizeSlice(r.rowIDs, input.Rows)
	rows := r.encoder.Encode(input.Columns, input.Rows)
	if err := r.ex.budget.CheckCapacity(r.seen.EstimateGrowth(rows), 0); err != nil {
		return nil, err
	}
	newRows, ok := r.seen.AddAll(rows, r.rowIDs, r.newRows[:0])
	if !ok {
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "the rows of a recursive UNION exceed %d bytes",
			vector.MaxStringsSize)
	}
	unseen := &vector.Batch{Rows: len(newRows), Columns: make([]*vector.Vector, len(input.Columns))}
	for i, v := range input.Columns {
		unseen.Columns[i] = new(vector.Vector)
		unseen.Columns[i].Gather(v, newRows)
	}
	growth := r.seen.Size() - r.reservedBytes
	r.newRows = newRows
	r.reservedBytes += growth
	return unseen, r.ex.budget.Reserve(growth)
}
