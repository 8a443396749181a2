package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// EvalConstant evaluates an expression that reads no column.
func EvalConstant(env *Env, e plan.Expr) (types.Value, error) {
	switch e := e.(type) {
	case *plan.Const:
		return e.Value, nil
	case *plan.Param:
		return env.findParam(e)
	}
	c := Compiler{Env: env, Layout: new(batch.Layout)}
	return c.evalOnce(c.CompileValue(e))
}

// Evaluator evaluates expressions over materialized batches, outside any pipeline. It is not safe for concurrent use.
type Evaluator struct {
	scratch    *batch.Scratch
	inputBatch *batch.LazyBatch
	list       List
}

// NewEvaluator compiles expressions over batches that have the columns cols.
func NewEvaluator(env *Env, cols []plan.ColID, exprs ...plan.Expr) *Evaluator {
	return newEvaluator(Compiler{Env: env}, cols, exprs)
}

// NewGenericEvaluator is NewEvaluator for any number of executions. Between them, the caller calls Clear and may change
// the contents of env.
func NewGenericEvaluator(env *Env, cols []plan.ColID, exprs ...plan.Expr) *Evaluator {
	return newEvaluator(Compiler{Env: env, IsGeneric: true}, cols, exprs)
}

func newEvaluator(c Compiler, cols []plan.ColID, exprs []plan.Expr) *Evaluator {
	c.Layout = new(batch.Layout)
	for _, col := range cols {
		c.Layout.Add(col, batch.Column{})
	}
	scratch := batch.NewRetainedScratch()
	return &Evaluator{scratch, scratch.NewBatch(c.Layout), NewList(scratch, c.CompileValues(exprs))}
}

// Eval returns one vector per expression, valid until the next call. input has from 1 to vector.BatchSize rows.
func (e *Evaluator) Eval(input *vector.Batch) ([]*vector.Vector, error) {
	e.inputBatch.FillRoot(input.Rows, input.Columns)
	return e.list.Eval(e.inputBatch)
}

// Clear drops the kernels' state and the references to inputs and results.
func (e *Evaluator) Clear() { e.scratch.Clear() }
