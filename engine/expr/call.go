package expr

import (
	"math"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// GetTypes returns the type of each expression in list.
func GetTypes(list []plan.Expr) []types.T {
	result := make([]types.T, len(list))
	for i, e := range list {
		result[i] = e.Type()
	}
	return result
}

func (c *Compiler) compileCall(e *plan.Call) *Compiled {
	fn, args, argTypes := e.Fn, c.CompileValues(e.Args), GetTypes(e.Args)
	result := &Compiled{Type: e.T, Domain: batch.ValueRange{NotNull: fn.NeverNull}}
	result.traits = traits{
		isVarying: fn.Volatility.IsVolatile(), canFail: e.CanFail() || fn.Volatility == function.Effectful,
		isExpensive: !fn.Cheap,
	}
	for _, arg := range args {
		result.mergeTraits(arg.traits)
		result.Domain.NotNull = result.Domain.NotNull && arg.Domain.NotNull
	}
	if e.T.Is(types.Bool) {
		result.Domain = batch.NewBooleanRange(result.Domain.NotNull)
	}
	if fn.DeriveRange != nil {
		result.Domain = deriveResultRange(fn, args, result.Domain)
	}
	context := &c.Env.Context
	result.New = func(s *batch.Scratch) Eval {
		site := &callSite{
			fn: fn, call: function.Call{Context: context, Args: argTypes, Result: e.T},
			args: NewList(s, args), adapter: ArgumentAdapter{Scratch: s, KeepFixedPoint: fn.AcceptsFixedPoint},
			out: s.NewVector(),
		}
		s.AddClearer(site)
		if fn.EvalInts != nil {
			return site.newIntEval()
		}
		return site.eval
	}
	return result
}

// deriveResultRange returns valueRange with the bounds that fn derives from the ranges of its two integer arguments.
func deriveResultRange(fn *function.Scalar, args []*Compiled, valueRange batch.ValueRange) batch.ValueRange {
	var ranges [2]function.Range
	for i, arg := range args {
		ranges[i] = function.Range{Lo: math.MinInt64, Hi: math.MaxInt64}
		if arg.Domain.Bounded && arg.Domain.Lo <= arg.Domain.Hi {
			ranges[i] = function.Range{Lo: arg.Domain.Lo, Hi: arg.Domain.Hi}
		}
	}
	if r, ok := fn.DeriveRange(ranges[0], ranges[1]); ok {
		valueRange.Bounded, valueRange.Encoding = true, vector.Int
		valueRange.Lo, valueRange.Hi = r.Lo, r.Hi
	}
	return valueRange
}

// ArgumentAdapter converts a function's arguments to the encodings that its kernel accepts, and can remove rows with
// NULLs.
type ArgumentAdapter struct {
	Scratch        *batch.Scratch
	KeepFixedPoint bool

	expanded, filtered []*vector.Vector
	valid              batch.Mask
	sel                []int32
}

func (a *ArgumentAdapter) getScratchVector(list *[]*vector.Vector, i int) *vector.Vector {
	for len(*list) <= i {
		*list = append(*list, a.Scratch.NewVector())
	}
	return (*list)[i]
}

// DecodeArguments decodes the dictionary-encoded vectors in args, and the fixed-point ones unless KeepFixedPoint is
// set.
func (a *ArgumentAdapter) DecodeArguments(args []*vector.Vector) {
	for i, arg := range args {
		if arg.Encoding == vector.Dictionary || arg.Encoding == vector.FixedPoint && !a.KeepFixedPoint {
			args[i] = arg.Flatten(a.getScratchVector(&a.expanded, i))
		}
	}
}

// ComputeValidMask returns a mask of the rows in which no argument is NULL, or nil if args have no NULL mask.
func (a *ArgumentAdapter) ComputeValidMask(args []*vector.Vector, rows int) []uint64 {
	var valid []uint64
	for _, arg := range args {
		if arg.Nulls == nil {
			continue
		}
		if valid == nil {
			valid = kernel.FillMask(a.valid[:], rows)
		}
		kernel.KeepFlagged(valid, arg.Nulls, false)
	}
	return valid
}

// SelectRows replaces each of args by its values at the rows in valid, and returns their positions. hasNoNulls drops
// the NULL masks.
func (a *ArgumentAdapter) SelectRows(args []*vector.Vector, valid []uint64, hasNoNulls bool) []int32 {
	if a.sel == nil {
		a.sel = a.Scratch.NewSelectionVector()
	}
	subset := kernel.Subset{Positions: kernel.ExtractPositions(a.sel, valid), Mask: valid}
	for i, arg := range args {
		values := arg.Slice(0, arg.Len())
		if hasNoNulls {
			values.Nulls = nil
		}
		args[i] = a.getScratchVector(&a.filtered, i)
		args[i].GatherSubset(&values, subset)
	}
	return subset.Positions
}

// callSite is the per-worker state of a function call.
type callSite struct {
	fn             *function.Scalar
	call           function.Call
	args           List
	adapter        ArgumentAdapter
	out, scattered *vector.Vector
}

// Clear implements batch.Clearer. A kernel's state is valid for one statement only.
func (c *callSite) Clear() { c.call.State = nil }

func (c *callSite) eval(f *batch.LazyBatch) (*vector.Vector, error) {
	args, needsAdapter := c.args.values, false
	for i, eval := range c.args.evals {
		arg, err := eval(f)
		if err != nil {
			return nil, err
		}
		args[i] = arg
		needsAdapter = needsAdapter || arg.Nulls != nil || arg.Encoding >= vector.FixedPoint
	}
	if needsAdapter {
		return c.applyKernel(f, args)
	}
	return c.out, c.callDecoded(args, f.Rows)
}

// newIntEval returns eval for a function that has a single-row kernel.
func (c *callSite) newIntEval() Eval {
	evalLeft, evalRight, evalInts, out := c.args.evals[0], c.args.evals[1], c.fn.EvalInts, c.out
	return func(f *batch.LazyBatch) (*vector.Vector, error) {
		a, err := evalLeft(f)
		if err != nil {
			return nil, err
		}
		b, err := evalRight(f)
		if err != nil {
			return nil, err
		}
		if f.Rows == 1 && a.Nulls == nil && b.Nulls == nil {
			if result, ok := evalInts(a.Ints[0], b.Ints[0]); ok {
				setSingleInt(out, result)
				return out, nil
			}
		}
		return c.applyKernel(f, append(c.args.values[:0], a, b))
	}
}

// setSingleInt resets v to one row with value.
func setSingleInt(v *vector.Vector, value int64) {
	// Unlike a call of Reset, this keeps the function small enough to be inlined.
	if len(v.Ints) != 1 || v.Encoding != vector.Int || v.Nulls != nil {
		*v = vector.Vector{Encoding: vector.Int, Ints: append(v.Ints[:0], 0)}
	}
	v.Ints[0], v.Bits = value, vector.UnknownBits
}

func (c *callSite) applyKernel(f *batch.LazyBatch, args []*vector.Vector) (*vector.Vector, error) {
	var valid []uint64
	if c.fn.Strict {
		valid = c.adapter.ComputeValidMask(args, f.Rows)
	}
	if valid == nil {
		return c.out, c.callKernel(args, f.Rows)
	}
	if c.fn.Cheap && c.callKernel(args, f.Rows) == nil {
		for _, arg := range args {
			c.out.AddNulls(arg.Nulls)
		}
		c.out.Const = false
		return c.out, nil
	}
	return c.callOnValidRows(args, valid, f.Rows)
}

func (c *callSite) callKernel(args []*vector.Vector, rows int) error {
	c.adapter.DecodeArguments(args)
	return c.callDecoded(args, rows)
}

func (c *callSite) callDecoded(args []*vector.Vector, rows int) (err error) {
	defer pgerr.RecoverAbort(&err)
	c.call.Rows = rows
	return c.fn.Eval(&c.call, args, c.out)
}

func (c *callSite) callOnValidRows(args []*vector.Vector, valid []uint64, rows int) (*vector.Vector, error) {
	sel := c.adapter.SelectRows(args, valid, true)
	if len(sel) == 0 {
		c.out.Fill(c.call.Result, types.Null, rows)
		return c.out, nil
	}
	if err := c.callKernel(args, len(sel)); err != nil {
		return nil, err
	}
	if c.scattered == nil {
		c.scattered = c.adapter.Scratch.NewVector()
	}
	c.scattered.ResetNulls(c.out, rows)
	c.scattered.Scatter(c.out, sel)
	return c.scattered, nil
}
