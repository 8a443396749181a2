package expr

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Subqueries runs the subqueries of expressions, on the statement's goroutine.
type Subqueries interface {
	// RunSubquery returns the value of a subquery that reads no column. It runs at most once.
	RunSubquery(sub *plan.Subquery) (types.Value, error)
	// RunSubPlan runs a subplan with a value for each of its Args.
	RunSubPlan(sub *plan.SubPlan, args []types.Value) (types.Value, error)
}

// OuterParam is the current value of an argument of an enclosing subplan.
type OuterParam struct {
	ID    plan.ColID
	Value types.Value
}

// findParam returns the value of the parameter e. An outer parameter has no value during planning.
func (env *Env) findParam(e *plan.Param) (types.Value, error) {
	if e.Outer == plan.NoCol && e.Index < len(env.Params) {
		return env.Params[e.Index], nil
	}
	for _, param := range slices.Backward(env.OuterParams) {
		if param.ID == e.Outer {
			return param.Value, nil
		}
	}
	return types.Null, pgerr.New(pgerr.UndefinedParameter, "there is no parameter $%d", e.Index+1)
}

var errNoSubqueries = pgerr.NewUnsupported("a subquery here")

// compileSubquery runs an uncorrelated subquery immediately, unless it has side effects or the expression is generic.
// Then it runs when the first row evaluates it.
func (c *Compiler) compileSubquery(e *plan.Subquery) *Compiled {
	runner := c.Env.Subqueries
	if runner == nil {
		return newFailingExpr(e.Type(), errNoSubqueries)
	}
	if c.IsGeneric || plan.GetVolatility(e) == function.Effectful {
		return newPerRowExpr(e.Type(), nil, func([]types.Value) (types.Value, error) { return runner.RunSubquery(e) })
	}
	value, err := runner.RunSubquery(e)
	if err != nil {
		return newFailingExpr(e.Type(), err)
	}
	return newConstant(e.Type(), value)
}

func (c *Compiler) compileSubPlan(e *plan.SubPlan) *Compiled {
	runner := c.Env.Subqueries
	if runner == nil {
		return newFailingExpr(e.Type(), errNoSubqueries)
	}
	args := make([]*Compiled, len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.CompileValue(arg.Expr)
	}
	return newPerRowExpr(e.Type(), args, func(values []types.Value) (types.Value, error) {
		return runner.RunSubPlan(e, values)
	})
}

// newPerRowExpr returns an expression that calls run for each row that reaches it.
func newPerRowExpr(t types.T, args []*Compiled, run func(args []types.Value) (types.Value, error)) *Compiled {
	return &Compiled{isVarying: true, canFail: true, isExpensive: true, Type: t, New: func(s *batch.Scratch) Eval {
		list, values, out := NewList(s, args), make([]types.Value, len(args)), s.NewVector()
		return func(f *batch.LazyBatch) (*vector.Vector, error) {
			columns, err := list.Eval(f)
			if err != nil {
				return nil, err
			}
			out.Reset(vector.Encoding(t.Layout), f.Rows)
			for row := range f.Rows {
				for i, column := range columns {
					values[i] = column.GetValue(row)
				}
				result, err := run(values)
				if err != nil {
					return nil, err
				}
				out.SetValue(row, result)
			}
			clear(values)
			return out, nil
		}
	}}
}
