package session

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plpgsql"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Counters, conditions and subscripts dominate the loops of routines, and a vector for each operand costs several
// times their arithmetic. This file compiles such expressions to closures that read the variables directly.

// integerFunc evaluates an immutable expression of the integer layout. It returns false, without any effect, if it
// encounters a NULL or an error. The vectorized evaluator then computes the result.
type integerFunc func(variables []plpgsql.Variable) (int64, bool)

// compileInteger returns nil if it does not support e.
func (p *scalarProgram) compileInteger(e plan.Expr) integerFunc {
	if e.Type().Layout != types.LayoutInt {
		return nil
	}
	switch e := e.(type) {
	case *plan.Const:
		value, isValid := e.Value.Int, !e.Value.Null
		return func([]plpgsql.Variable) (int64, bool) { return value, isValid }
	case *plan.Col:
		if slot, ok := p.findSlot(e); ok {
			return func(variables []plpgsql.Variable) (int64, bool) {
				value := &variables[slot].Value
				return value.Int, !value.Null
			}
		}
	case *plan.Relabel:
		return p.compileInteger(e.Arg)
	case *plan.Call:
		if e.Fn.EvalInts != nil {
			return p.compileOperator(e.Fn.EvalInts, e.Args...)
		}
		return p.compileExpandedRead(e)
	case *plan.Compare:
		if e.Left.Type().HasLayoutOrder() && e.Op.IsStrict() {
			return p.compileOperator(func(a, b int64) (int64, bool) {
				return types.NewBoolValue(e.Op.MatchesOrder(cmp.Compare(a, b))).Int, true
			}, e.Left, e.Right)
		}
	case *plan.And:
		return p.compileOperator(func(a, b int64) (int64, bool) { return a & b, true }, e.Args...)
	case *plan.Or:
		return p.compileOperator(func(a, b int64) (int64, bool) { return a | b, true }, e.Args...)
	}
	return nil
}

// findSlot returns the slot of the variable that e references.
func (p *scalarProgram) findSlot(e plan.Expr) (slot int, isVariable bool) {
	col, isColumn := e.(*plan.Col)
	if !isColumn || !slices.Contains(p.inputs, col.ID) {
		return 0, false
	}
	return p.slots[slices.Index(p.inputs, col.ID)], true
}

// compileOperator applies a left-associative binary operator to args.
func (p *scalarProgram) compileOperator(apply func(a, b int64) (int64, bool), args ...plan.Expr) integerFunc {
	switch len(args) {
	case 0:
		return nil
	case 1:
		return p.compileInteger(args[0])
	}
	last := len(args) - 1
	evalLeft, evalRight := p.compileOperator(apply, args[:last]...), p.compileInteger(args[last])
	if evalLeft == nil || evalRight == nil {
		return nil
	}
	return func(variables []plpgsql.Variable) (int64, bool) {
		a, isLeftValid := evalLeft(variables)
		b, isRightValid := evalRight(variables)
		if !isLeftValid || !isRightValid {
			return 0, false
		}
		return apply(a, b)
	}
}

// expandedCall is a call whose first argument is a variable, and whose other arguments are integers.
type expandedCall struct {
	kernel   function.ExpandedKernel
	slot     int
	operands []integerFunc
	call     function.Call
	args     []*vector.Vector
	out      vector.Vector
}

// compileExpandedCall returns nil if kernel is nil, or if it does not support the arguments of e.
func (p *scalarProgram) compileExpandedCall(e *plan.Call, kernel function.ExpandedKernel) *expandedCall {
	if kernel == nil {
		return nil
	}
	slot, isVariable := p.findSlot(e.Args[0])
	if !isVariable {
		return nil
	}
	c := &expandedCall{
		kernel: kernel, slot: slot, args: []*vector.Vector{nil},
		call: function.Call{Context: &p.env.Context, Args: []types.T{e.Args[0].Type()}, Result: e.T, Rows: 1},
	}
	for _, arg := range e.Args[1:] {
		operand, values := p.compileInteger(arg), new(vector.Vector)
		if operand == nil {
			return nil
		}
		values.Reset(vector.Int, 1)
		c.operands, c.args = append(c.operands, operand), append(c.args, values)
		c.call.Args = append(c.call.Args, arg.Type())
	}
	return c
}

// runKernel returns false, without any effect, unless the variable is expanded and the kernel accepts the arguments.
func (c *expandedCall) runKernel(variables []plpgsql.Variable) (ok bool, err error) {
	expanded := variables[c.slot].Expanded
	if expanded == nil {
		return false, nil
	}
	for i, evalOperand := range c.operands {
		if c.args[i+1].Ints[0], ok = evalOperand(variables); !ok {
			return false, nil
		}
	}
	return c.kernel(&c.call, expanded, c.args, &c.out)
}

func (p *scalarProgram) compileExpandedRead(e *plan.Call) integerFunc {
	c := p.compileExpandedCall(e, e.Fn.ReadExpanded)
	if c == nil {
		return nil
	}
	return func(variables []plpgsql.Variable) (int64, bool) {
		if ok, err := c.runKernel(variables); !ok || err != nil || c.out.IsNull(0) {
			return 0, false
		}
		return c.out.Ints[0], true
	}
}

// compileExpandedUpdate returns nil unless e is a call that can update target, which may be nil, in place.
func (p *scalarProgram) compileExpandedUpdate(e plan.Expr, target *parser.Variable) *expandedCall {
	if call, ok := e.(*plan.Call); ok && target != nil {
		if c := p.compileExpandedCall(call, call.Fn.UpdateExpanded); c != nil && c.slot == target.Slot {
			return c
		}
	}
	return nil
}
