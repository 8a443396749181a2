package exec

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// scanVectors returns a pipeline over in-memory columns.
func (ex *executor) scanVectors(cols []plan.ColID, columns []*vector.Vector, rows int) *pipeline {
	layout := new(batch.Layout)
	for i, col := range cols {
		layout.Add(col, batch.Column{
			Type: ex.query.Columns.GetType(col), ValueRange: batch.ComputeVectorRange(columns[i]),
			Origin: batch.Buffered, Buffer: columns[i],
		})
	}
	return ex.scanPositions(layout, rows)
}

func (ex *executor) buildValues(n *plan.Values) (*pipeline, error) {
	if len(n.Rows) > 1 && plan.GetNodeVolatility(n) == function.Effectful && ex.hasInterleavedEffects() {
		return ex.buildRowAtATimeValues(n), nil
	}
	columns, err := ex.evaluateRows(n.Cols, n.Rows)
	if err != nil {
		return nil, err
	}
	return ex.scanVectors(n.Cols, columns, len(n.Rows)), nil
}

// buildRowAtATimeValues evaluates each row only after downstream operators have processed the previous one.
func (ex *executor) buildRowAtATimeValues(n *plan.Values) *pipeline {
	s := newCallbackPipeline(ex.newLayout(n.Cols), func(emit func(*vector.Batch) error) error {
		for row := range slices.Chunk(n.Rows, 1) {
			columns, err := ex.evaluateRows(n.Cols, row)
			if err == nil {
				err = emit(&vector.Batch{Rows: 1, Columns: columns})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	s.isSerial = true
	return s
}

func (ex *executor) evaluateRows(cols []plan.ColID, rows [][]plan.Expr) ([]*vector.Vector, error) {
	columns := make([]*vector.Vector, len(cols))
	for i, col := range cols {
		columns[i] = new(vector.Vector)
		columns[i].Reset(vector.Encoding(ex.query.Columns.GetType(col).Layout), len(rows))
	}
	for row, exprs := range rows {
		for i, e := range exprs {
			value, err := expr.EvalConstant(&ex.exprEnv, e)
			if err != nil {
				return nil, err
			}
			columns[i].SetValue(row, value)
		}
	}
	for i, col := range cols {
		if ex.query.Columns.GetType(col).Is(types.Numeric) {
			columns[i] = columns[i].EncodeFixedPoint(new(vector.Vector))
		}
	}
	return columns, nil
}

// readSystemOnce computes a system relation, and caches it across subplan runs and recursive iterations.
func (ex *executor) readSystemOnce(n *plan.SystemScan, attrs []catalog.Attr) (*vector.Batch, error) {
	if ex.parent == nil {
		return ex.ReadSystem(n.Table, attrs)
	}
	if result := ex.loops.systemRows[n]; result != nil {
		return result, nil
	}
	result, err := ex.ReadSystem(n.Table, attrs)
	ex.loops.systemRows[n] = result
	return result, err
}

func (ex *executor) buildSystemScan(n *plan.SystemScan, required plan.ColSet) (*pipeline, error) {
	var cols []plan.ColID
	var attrs []catalog.Attr
	for _, col := range n.Cols {
		if required.Has(col.Col) {
			cols, attrs = append(cols, col.Col), append(attrs, col.Attr)
		}
	}
	result, err := ex.readSystemOnce(n, attrs)
	if err != nil {
		return nil, err
	}
	ex.profile.StartOperator(n).Read.Add(int64(result.Rows))
	if result.Rows == 0 {
		return ex.newEmptyPipeline(plan.NewColSet(cols...)), nil
	}
	return ex.scanVectors(cols, result.Columns, result.Rows), nil
}
