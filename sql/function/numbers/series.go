package numbers

import (
	"math"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

var errZeroStep = pgerr.New(pgerr.InvalidParameterValue, "step size cannot equal zero")

func init() {
	for _, t := range []types.T{types.Int4, types.Int8, types.Numeric} {
		for _, args := range [][]types.T{{t, t}, {t, t, t}} {
			fn := &function.SetReturning{Signature: function.NewSignature("generate_series", t, args...), Strict: true}
			fn.Open, fn.AppendRows, fn.CountRows = openIntSeries, appendIntSeriesRows, countIntSeries
			if t.Is(types.Numeric) {
				fn.Open, fn.AppendRows, fn.CountRows = openNumericSeries, nil, countNumericSeries
			}
			function.Register(fn)
		}
	}
}

// intSeries yields remaining integers, starting at next and advancing by step.
type intSeries struct{ next, step, remaining int64 }

func newIntSeries(args []types.Value) *intSeries {
	s := &intSeries{next: args[0].Int, step: 1}
	if len(args) > 2 {
		s.step = args[2].Int
	}
	s.remaining = computeSeriesLength(s.next, args[1].Int, s.step)
	return s
}

func computeSeriesLength(start, stop, step int64) int64 {
	if step < 0 {
		start, stop = stop, start
	}
	if step == 0 || start > stop {
		return 0
	}
	return int64(min(uint64(stop-start)/absUint64(step), math.MaxInt64-1) + 1)
}

func appendIntSeriesRows(call *function.Call, args []*vector.Vector, row int, list *function.RowList) (bool, error) {
	start, step := args[0].Ints[row], int64(1)
	if len(args) > 2 {
		step = args[2].Ints[row]
	}
	n := computeSeriesLength(start, args[1].Ints[row], step)
	if step == 0 || n > vector.BatchSize {
		return false, nil
	}
	first, err := list.AddRows(call, int(n))
	if err != nil {
		return false, err
	}
	values := list.Columns[0].Ints[first:][:n]
	for i := range values {
		values[i] = start + int64(i)*step
	}
	return true, nil
}

func countIntSeries(args []types.Value) int64 { return newIntSeries(args).remaining }

func openIntSeries(_ *function.Call, args []types.Value) (function.Rows, error) {
	s := newIntSeries(args)
	if s.step == 0 {
		return nil, errZeroStep
	}
	return s, nil
}

func (s *intSeries) Len() int64 { return s.remaining }

func (s *intSeries) OpenRange(lo, hi int64) function.Rows {
	return &intSeries{next: s.next + lo*s.step, step: s.step, remaining: hi - lo}
}

func (s *intSeries) NextItem(out []*vector.Vector) (int, error) {
	const initialCount = 16
	n := int(min(s.remaining, vector.BatchSize))
	values := vector.ResetValues[int64](out[0], n)
	if n == 0 {
		return 0, nil
	}
	for i := range min(n, initialCount) {
		values[i] = s.next + int64(i)*s.step
	}
	for filledCount := initialCount; filledCount < n; filledCount *= 2 {
		kernel.MultiplyAddInts(values[filledCount:min(2*filledCount, n)], values, 1, int64(filledCount)*s.step)
	}
	out[0].Bits = vector.ComputeBits(values[0], values[n-1])
	s.next = values[n-1] + s.step
	s.remaining -= int64(n)
	return n, nil
}

type numericSeries struct{ next, stop, step decimal.Decimal }

func newNumericSeries(args []types.Value) (*numericSeries, error) {
	s := &numericSeries{
		next: decimal.Decode(args[0].Str), stop: decimal.Decode(args[1].Str), step: decimal.NewFromInt(1),
	}
	if len(args) > 2 {
		s.step = decimal.Decode(args[2].Str)
	}
	switch {
	case !s.next.IsFinite() || !s.stop.IsFinite() || !s.step.IsFinite():
		return nil, pgerr.New(pgerr.InvalidParameterValue, "the start, stop and step of a series must be finite")
	case s.step.IsZero():
		return nil, errZeroStep
	}
	return s, nil
}

func openNumericSeries(_ *function.Call, args []types.Value) (function.Rows, error) {
	s, err := newNumericSeries(args)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func countNumericSeries(args []types.Value) int64 {
	s, err := newNumericSeries(args)
	if err != nil || s.isExhausted() {
		return 0
	}
	steps, err := s.stop.Sub(s.next).DivTrunc(s.step)
	if count, ok := steps.Add(decimal.NewFromInt(1)).RoundToInt64(); ok && err == nil {
		return count
	}
	return math.MaxInt64
}

func (s *numericSeries) isExhausted() bool { return s.next.Cmp(s.stop) == s.step.Sign() }

func (s *numericSeries) NextItem(out []*vector.Vector) (int, error) {
	n := 0
	for lookahead := *s; n < vector.BatchSize && !lookahead.isExhausted(); n++ {
		lookahead.next = lookahead.next.Add(s.step)
	}
	if n == 0 {
		return 0, nil
	}
	return n, function.BuildNumerics(out[0], n, func(numerics *function.NumericScratch) error {
		for i := range n {
			numerics.Results.Set(i, s.next)
			s.next = s.next.Add(s.step)
		}
		return nil
	})
}
