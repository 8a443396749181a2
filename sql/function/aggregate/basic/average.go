package basic

import (
	"errors"
	"sync"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// newAverage returns the avg aggregate for the argument type of sum.
func newAverage(sum, count *function.Aggregate) *function.Aggregate {
	divide := &function.Scalar{
		Signature: function.NewSignature("/", sum.Result, sum.Result, types.Int8), Strict: true, NeverNull: true,
	}
	switch sum.Result.Layout {
	case types.LayoutFloat:
		divide.Eval = function.LiftBinary(func(_ *function.Call, total float64, n int64) (float64, error) {
			return total / float64(n), nil
		})
	case types.LayoutInt128:
		divide.Eval = function.LiftBinary(func(_ *function.Call, total types.Int128, n int64) (types.Int128, error) {
			mean, err := total.UnpackInterval().Div(float64(max(n, 1)))
			return types.PackInterval(mean), err
		})
	default:
		divide.Result, divide.AcceptsFixedPoint, divide.Eval = types.Numeric, true, divideNumeric
	}
	ratio := &function.Ratio{Sum: sum, Count: count, Divide: divide}
	return &function.Aggregate{
		Signature: function.NewSignature("avg", divide.Result, sum.Args[0]), Strict: true,
		AcceptsFixedPoint: true, Ratio: ratio,
		New: func(call *function.Call) function.Accumulator {
			return &averageAccumulator{call: *call, divide: divide, sum: sum.New(call), count: count.New(call)}
		},
	}
}

func divideNumeric(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	totals, means, arena := args[0], vector.ResetValues[string](out, call.Rows), out.Arena()
	for i, n := range args[1].Ints {
		var total decimal.Decimal
		if totals.Encoding == vector.Bytes {
			total = decimal.Decode(totals.Strs[i])
		} else {
			total = decimal.NewFixedPoint(totals.Ints[i], totals.Scale)
		}
		quotient, err := total.Div(decimal.NewFromInt(max(n, 1)))
		if err != nil {
			return err
		}
		means[i] = arena.CommitString(quotient.AppendEncoded(arena.GetBuffer(32)))
	}
	return nil
}

// averageAccumulator computes avg where the planner has not decomposed it into sum and count.
type averageAccumulator struct {
	call       function.Call
	divide     *function.Scalar
	sum, count function.Accumulator
}

func (m *averageAccumulator) Size() int64 { return m.sum.Size() + m.count.Size() }

func (m *averageAccumulator) Reset() {
	m.sum.(function.ResettableAccumulator).Reset()
	m.count.(function.ResettableAccumulator).Reset()
}

func (m *averageAccumulator) Grow(groups int) {
	m.sum.Grow(groups)
	m.count.Grow(groups)
}

func (m *averageAccumulator) Add(groups []int32, args []*vector.Vector) error {
	return errors.Join(m.sum.Add(groups, args), m.count.Add(groups, nil))
}

func (m *averageAccumulator) Merge(other function.Accumulator, from, into []int32) error {
	o := other.(*averageAccumulator)
	return errors.Join(m.sum.Merge(o.sum, from, into), m.count.Merge(o.count, from, into))
}

// averageScratchPool replaces per-accumulator scratch vectors, because several workers may call Finalize concurrently.
var averageScratchPool = sync.Pool{New: func() any { return new([2]vector.Vector) }}

func (m *averageAccumulator) Finalize(groups []int32, out *vector.Vector) error {
	parts := averageScratchPool.Get().(*[2]vector.Vector)
	defer averageScratchPool.Put(parts)
	totals, counts := &parts[0], &parts[1]
	if err := errors.Join(m.sum.Finalize(groups, totals), m.count.Finalize(groups, counts)); err != nil {
		return err
	}
	call := m.call
	call.Rows = len(groups)
	if err := m.divide.Eval(&call, []*vector.Vector{totals, counts}, out); err != nil {
		return err
	}
	out.AddNulls(totals.Nulls)
	return nil
}
