package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// RowEvaluator evaluates an expression of a routine for one row at a time. Its kernels keep their state until Clear. It
// is not reentrant.
type RowEvaluator struct {
	scratch    *batch.Scratch
	rowBatch   *batch.LazyBatch
	inputs     []*vector.Vector
	inputTypes []types.T
	eval       Eval
}

// NewRowEvaluator compiles e, which reads the columns inputs, of the types inputTypes. Unless isGeneric is set,
// subexpressions that read no input and are not volatile are evaluated now.
func NewRowEvaluator(env *Env, e plan.Expr, inputs []plan.ColID, inputTypes []types.T, isGeneric bool) *RowEvaluator {
	c := Compiler{Env: env, Layout: new(batch.Layout), IsGeneric: isGeneric}
	r := &RowEvaluator{scratch: batch.NewRetainedScratch(), inputTypes: inputTypes}
	for i, col := range inputs {
		c.Layout.Add(col, batch.Column{Type: inputTypes[i]})
		r.inputs = append(r.inputs, r.scratch.NewVector())
	}
	r.eval = c.CompileValue(e).New(r.scratch)
	r.rowBatch = r.scratch.NewBatch(c.Layout)
	r.rowBatch.FillRoot(1, r.inputs)
	return r
}

// SetInput sets the input at index to value. Every input that the expression reads must be set before Eval.
func (r *RowEvaluator) SetInput(index int, value *types.Value) {
	column, t := r.inputs[index], &r.inputTypes[index]
	if t.Is(types.Numeric) {
		column.Fill(*t, *value, 1) // chooses the fixed-point encoding
		column.Const = false
		return
	}
	column.Reset(vector.Encoding(t.Layout), 1)
	switch {
	case value.Null || t.Layout == types.LayoutInt128 || t.Layout == types.LayoutInt:
		column.SetValue(0, *value)
	case t.Layout == types.LayoutFloat:
		column.Floats[0] = value.Float
	default:
		column.Strs[0] = value.Str
	}
}

// SetIntInput is SetInput for a non-NULL value of a type with the integer layout.
func (r *RowEvaluator) SetIntInput(index int, value int64) { setSingleInt(r.inputs[index], value) }

// Eval returns a vector with the value for the current inputs, which is valid until the next call of any method.
func (r *RowEvaluator) Eval() (*vector.Vector, error) { return r.eval(r.rowBatch) }

// Clear drops the kernels' state and the references to inputs and results.
func (r *RowEvaluator) Clear() {
	r.scratch.Clear()
	r.rowBatch.FillRoot(1, r.inputs)
}
