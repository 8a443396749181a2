// Package expr is the vectorized expression evaluator. Queries, constraints and constant folding all use it, so their
// results are consistent.
//
// An expression is compiled once per execution, when the parameters and each column's [batch.ValueRange] are known, and
// is then instantiated per worker. Subexpressions that are constant for the execution are evaluated once. Those that
// depend only on columns with few possible values are evaluated once per value (lookup_table.go). Errors in either case
// are deferred: an error is raised only if a row reaches the failing expression.
//
// A generic expression (generic.go) is compiled without that knowledge, and serves any number of executions.
//
// Start with [Compiler.CompileValue]. Conditions are in predicate.go.
package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Env is the environment shared by the expressions of one execution.
type Env struct {
	function.Context
	Params []types.Value
	// Thresholds configures the executor's algorithm choices. Nil means the defaults.
	Thresholds *tuning.Thresholds
	// The executor sets OuterParams, with those of the innermost subplan last, and Subqueries.
	OuterParams []OuterParam
	Subqueries  Subqueries
}

// Eval computes a value for each row of a batch. The result is valid until the next call.
type Eval func(*batch.LazyBatch) (*vector.Vector, error)

// traits are the properties that propagate from an expression to its parent. The zero value describes a cheap constant.
type traits struct {
	// isVarying is set if the value may differ between rows.
	isVarying bool
	canFail   bool
	// isExpensive is set if removing unselected rows before evaluation is faster than evaluating all rows.
	isExpensive bool
}

func (t *traits) mergeTraits(other traits) {
	t.isVarying = t.isVarying || other.isVarying
	t.canFail = t.canFail || other.canFail
	t.isExpensive = t.isExpensive || other.isExpensive
}

// Compiled is a compiled expression. Each worker calls New for an instance.
type Compiled struct {
	traits
	Type   types.T
	Domain batch.ValueRange
	New    func(*batch.Scratch) Eval
	// NewConditional is set for a CASE or COALESCE.
	NewConditional func(*batch.Scratch) *Conditional

	// constant is the value of an expression that neither varies nor fails.
	constant *types.Value
}

// Compiler compiles expressions over the columns of one pipeline.
type Compiler struct {
	Env    *Env
	Layout *batch.Layout
	// EstimatedRows is the expected input size, which bounds the size of lookup tables.
	EstimatedRows float64
	// IsGeneric is set if the expression must stay valid when the contents of Env change.
	IsGeneric bool
}

func (c *Compiler) thresholds() *tuning.Thresholds { return c.Env.Thresholds.OrDefault() }

// CompileValue compiles an expression.
func (c *Compiler) CompileValue(e plan.Expr) *Compiled { return c.compileExpr(e, false) }

// CompileGroupKey is CompileValue for a group key. It uses lookup tables even for cheap expressions, to obtain a
// bounded value range.
func (c *Compiler) CompileGroupKey(e plan.Expr) *Compiled {
	compiled := c.compileExpr(e, true)
	if compiled.constant != nil {
		return encodeTextConstants([]*Compiled{compiled})[0]
	}
	return compiled
}

// CompileAggregateArg is CompileValue for a caller that can use NewConditional. It builds no lookup table for a numeric
// CASE or COALESCE, whose arms are faster to sum separately than a table with mixed scales.
func (c *Compiler) CompileAggregateArg(e plan.Expr) *Compiled {
	switch e.(type) {
	case *plan.Case, *plan.Coalesce:
		if e.Type().Is(types.Numeric) {
			return c.compileOperation(e)
		}
	}
	return c.CompileValue(e)
}

// CompileValues compiles each expression in list.
func (c *Compiler) CompileValues(list []plan.Expr) []*Compiled {
	compiled := make([]*Compiled, len(list))
	for i, e := range list {
		compiled[i] = c.CompileValue(e)
	}
	return compiled
}

func (c *Compiler) compileExpr(e plan.Expr, forKey bool) *Compiled {
	switch e := e.(type) {
	case *plan.Col:
		return c.CompileSlot(c.Layout.FindSlot(e.ID))
	case *plan.Const:
		return newConstant(e.T, e.Value)
	case *plan.Param:
		if c.IsGeneric {
			return c.compileGenericParam(e)
		}
		value, err := c.Env.findParam(e)
		if err != nil {
			return newFailingExpr(e.T, err)
		}
		return newConstant(e.T, value)
	case *plan.Relabel:
		return c.compileExpr(e.Arg, forKey)
	case *plan.Call:
		if e.Fn.Identity {
			return c.compileExpr(e.Args[0], forKey)
		}
	case *plan.Subquery:
		return c.compileSubquery(e)
	case *plan.SubPlan:
		return c.compileSubPlan(e)
	}
	if table := c.compileLookup(e, forKey); table != nil {
		return table
	}
	compiled := c.compileOperation(e)
	if compiled.isVarying || compiled.constant != nil {
		return compiled
	}
	if c.IsGeneric {
		return c.compileBroadcast(compiled)
	}
	return c.foldConstant(compiled)
}

func (c *Compiler) compileOperation(e plan.Expr) *Compiled {
	switch e := e.(type) {
	case *plan.Call:
		return c.compileCall(e)
	case *plan.Case:
		return c.compileCase(e)
	case *plan.Coalesce:
		return c.compileCoalesce(e)
	case *plan.Let:
		return c.compileLet(e)
	case *plan.Compare:
		return c.compileComparisonValue(e)
	default:
		return convertToValue(c.compileCondition(e))
	}
}

// CompileSlot returns the expression that reads slot.
func (c *Compiler) CompileSlot(slot batch.Slot) *Compiled {
	column := c.Layout.GetColumn(slot)
	eval := Eval(func(f *batch.LazyBatch) (*vector.Vector, error) {
		if v := f.GetLoadedColumn(slot); v != nil {
			return v, nil
		}
		return f.LoadColumn(slot), nil
	})
	return &Compiled{
		isVarying: true, Type: column.Type, Domain: column.ValueRange,
		New: func(*batch.Scratch) Eval { return eval },
	}
}

// foldConstant evaluates an expression that is the same for all rows. An error is deferred until a row reaches it.
func (c *Compiler) foldConstant(compiled *Compiled) *Compiled {
	value, err := c.evalOnce(compiled)
	if err != nil {
		return newFailingExpr(compiled.Type, err)
	}
	return newConstant(compiled.Type, value)
}

// evalOnce evaluates an expression that reads no column.
func (c *Compiler) evalOnce(compiled *Compiled) (types.Value, error) {
	if compiled.constant != nil {
		return *compiled.constant, nil
	}
	scratch := batch.NewScratch()
	defer scratch.Release()
	f := scratch.NewBatch(c.Layout)
	f.BeginRoot(0, 1)
	v, err := compiled.New(scratch)(f)
	if err != nil {
		return types.Null, err
	}
	return v.GetValue(0), nil
}

func (c *Compiler) compileLet(e *plan.Let) *Compiled {
	value := c.CompileValue(e.Value)
	slot := c.Layout.Add(e.Col, batch.Column{Type: e.Value.Type(), ValueRange: value.Domain})
	body := c.CompileValue(e.Body)
	result := &Compiled{traits: body.traits, Type: body.Type, Domain: body.Domain}
	result.mergeTraits(value.traits)
	result.isVarying = value.isVarying || !plan.CollectCols(e).IsEmpty() || plan.GetVolatility(e.Body).IsVolatile() ||
		plan.HasSubPlan(e.Body)
	result.New = func(s *batch.Scratch) Eval {
		evalValue, evalBody := value.New(s), body.New(s)
		return func(f *batch.LazyBatch) (*vector.Vector, error) {
			v, err := evalValue(f)
			if err != nil {
				return nil, err
			}
			f.SetColumn(slot, v)
			return evalBody(f)
		}
	}
	return result
}

// List evaluates several expressions for one worker.
type List struct {
	evals  []Eval
	values []*vector.Vector
}

// NewList instantiates expressions.
func NewList(s *batch.Scratch, list []*Compiled) List {
	l := List{make([]Eval, len(list)), s.NewVectorList(len(list))}
	for i, compiled := range list {
		l.evals[i] = compiled.New(s)
	}
	return l
}

// Eval returns one vector per expression. The caller may overwrite the elements of the slice.
func (l List) Eval(f *batch.LazyBatch) (values []*vector.Vector, err error) {
	for i, eval := range l.evals {
		if l.values[i], err = eval(f); err != nil {
			return nil, err
		}
	}
	return l.values, nil
}
