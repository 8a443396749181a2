package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// buildApply runs the right side of a lateral join once per input row, and streams the resulting rows.
func (ex *executor) buildApply(n *plan.Apply, required plan.ColSet) (*pipeline, error) {
	s, err := ex.buildPipeline(n.Input, required.Union(plan.CollectCols(n.Right)))
	if err != nil {
		return nil, err
	}
	spec := applySpec{ex: ex, node: n, cols: plan.NewColSet(n.Cols...).Intersect(required).ToSlice()}
	for _, arg := range n.Right.Args {
		spec.args = append(spec.args, ex.projectExpr(s, arg.Expr, false))
	}
	for _, col := range spec.cols {
		spec.slots = append(spec.slots, s.layout.Add(col, batch.Column{Type: ex.query.Columns.GetType(col)}))
	}
	s.isSerial, s.isRowCountExact, s.isInStorageOrder = true, false, false
	if plan.GetVolatility(n.Right).IsVolatile() {
		s.sourceScan = nil
	}
	layout := s.layout
	return s.appendOperator(func(w *worker, next consumer) consumer {
		a := &applyOperator{
			applySpec: spec, next: next, out: w.scratch.NewBatch(layout), parentRows: w.scratch.NewSelectionVector(),
		}
		a.values = make([]types.Value, len(a.args))
		return a.consumeBatch
	}), nil
}

// applySpec has the slots of an Apply's arguments (args) and of the right side's columns cols (slots).
type applySpec struct {
	ex          *executor
	node        *plan.Apply
	cols        []plan.ColID
	args, slots []batch.Slot
}

// applyOperator is the run-time state of an Apply.
type applyOperator struct {
	applySpec
	next       consumer
	out        *batch.LazyBatch
	parentRows []int32
	values     []types.Value
	padding    *vector.Batch
}

func (a *applyOperator) consumeBatch(f *batch.LazyBatch) error {
	for row := range f.Rows {
		matched, err := a.joinRow(f, row)
		if err == nil && !matched && a.node.Outer {
			err = a.emitJoined(f, row, a.getPadding())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *applyOperator) joinRow(f *batch.LazyBatch, row int) (matched bool, err error) {
	for i, slot := range a.args {
		a.values[i] = f.LoadColumn(slot).GetValue(row)
	}
	inner := a.ex.enterSubPlan(a.node.Right, a.values)
	defer inner.close()
	root := a.node.Right.Query.Root
	build := func() (*pipeline, []batch.Slot, error) { return inner.buildColumns(root, a.cols) }
	err = inner.buildAndDeliver(root, build, func(rightRows *vector.Batch) error {
		if a.node.IsSingle && (matched || rightRows.Rows > 1) {
			return errMultipleRows
		}
		matched = true
		return a.emitJoined(f, row, rightRows)
	})
	return matched, err
}

// emitJoined emits one row of f paired with each of rightRows.
func (a *applyOperator) emitJoined(f *batch.LazyBatch, row int, rightRows *vector.Batch) error {
	parents := a.parentRows[:rightRows.Rows]
	for i := range parents {
		parents[i] = int32(row)
	}
	a.out.SelectRows(f, kernel.Subset{Positions: parents})
	for i, slot := range a.slots {
		a.out.SetColumn(slot, rightRows.Columns[i])
	}
	return a.next(a.out)
}

func (a *applyOperator) getPadding() *vector.Batch {
	if a.padding == nil {
		a.padding = &vector.Batch{Rows: 1}
		for _, col := range a.cols {
			a.padding.Columns = append(a.padding.Columns,
				vector.NewFromValues(a.ex.query.Columns.GetType(col), types.Null))
		}
	}
	return a.padding
}
