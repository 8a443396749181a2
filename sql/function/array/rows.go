package array

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	function.Register(
		&function.SetReturning{
			Signature: function.NewSignature("unnest", types.AnyElement, types.AnyArray),
			Strict:    true, Open: openElementIterator, AppendRows: appendElementRows, CountRows: countElements,
		},
		&function.SetReturning{
			Signature: function.NewSignature("generate_subscripts", types.Int4, types.AnyArray, types.Int4),
			Strict:    true, Open: openSubscriptIterator,
		},
		&function.SetReturning{
			Signature: function.NewSignature("generate_subscripts", types.Int4, types.AnyArray, types.Int4,
				types.Bool), Strict: true, Open: openSubscriptIterator,
		},
	)
}

// elementIterator yields the array elements with indexes in [next, end).
type elementIterator struct {
	array     types.Array
	encoding  vector.Encoding
	next, end int
}

// openElementIterator runs once per input row, so it reuses the iterator in the call's scratch state, which is
// exhausted by then.
func openElementIterator(call *function.Call, args []types.Value) (function.Rows, error) {
	a, e := types.ReadArray(args[0].Str), function.GetScratch[elementIterator](call)
	*e = elementIterator{array: a, encoding: vector.Encoding(call.Args[0].Elem.Layout), end: a.Len()}
	return e, nil
}

func appendElementRows(call *function.Call, args []*vector.Vector, row int, list *function.RowList) (bool, error) {
	a := types.ReadArray(args[0].Strs[row])
	if a.Len() > vector.BatchSize {
		return false, nil
	}
	first, err := list.AddRows(call, a.Len())
	if err == nil {
		function.SetElements(list.Columns[0], first, a, 0, a.Len())
	}
	return true, err
}

func countElements(args []types.Value) int64 {
	a := types.ReadArray(args[0].Str)
	return int64(a.Len())
}

func (e *elementIterator) Len() int64 { return int64(e.end - e.next) }

func (e *elementIterator) OpenRange(lo, hi int64) function.Rows {
	return &elementIterator{array: e.array, encoding: e.encoding, next: e.next + int(lo), end: e.next + int(hi)}
}

func (e *elementIterator) NextItem(out []*vector.Vector) (int, error) {
	n, v := min(e.end-e.next, vector.BatchSize), out[0]
	if n == 0 {
		return 0, nil
	}
	v.Reset(e.encoding, n)
	function.SetElements(v, 0, e.array, e.next, e.next+n)
	e.next += n
	return n, nil
}

// subscriptIterator yields remaining integers, starting at next and advancing by step.
type subscriptIterator struct{ next, step, remaining int }

func openSubscriptIterator(_ *function.Call, args []types.Value) (function.Rows, error) {
	a, n := types.ReadArray(args[0].Str), int(args[1].Int)
	if n < 1 || n > a.DimCount() {
		return &subscriptIterator{}, nil
	}
	dim := a.GetDim(n - 1)
	if reverse := len(args) > 2 && args[2].Int != 0; reverse {
		return &subscriptIterator{next: dim.Upper(), step: -1, remaining: dim.Len}, nil
	}
	return &subscriptIterator{next: dim.Lower, step: 1, remaining: dim.Len}, nil
}

func (s *subscriptIterator) NextItem(out []*vector.Vector) (int, error) {
	values := vector.ResetValues[int64](out[0], min(s.remaining, vector.BatchSize))
	for i := range values {
		values[i] = int64(s.next)
		s.next += s.step
	}
	s.remaining -= len(values)
	return len(values), nil
}
