package array

import (
	"math"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// The kernels of this file read and update a [function.Expanded] array. They leave every error in the arguments to the
// kernels of flat arrays.

// findExpandedIndex is computeElementIndex for an expanded array. It also returns false for a NULL subscript.
func findExpandedIndex(a *function.Expanded, subscripts []*vector.Vector, row int) (index int, ok bool) {
	if len(a.Dims) != len(subscripts) {
		return 0, false
	}
	for i, dim := range a.Dims {
		offset := int(subscripts[i].Ints[row]) - dim.Lower
		if subscripts[i].IsNull(row) || offset < 0 || offset >= dim.Len {
			return 0, false
		}
		index = index*dim.Len + offset
	}
	return index, true
}

func readExpandedElement(
	call *function.Call, a *function.Expanded, args []*vector.Vector, out *vector.Vector,
) (bool, error) {
	out.Reset(a.Elements.Encoding, call.Rows)
	for row := range call.Rows {
		if index, ok := findExpandedIndex(a, args[1:], row); ok {
			out.SetValue(row, a.Elements.GetValue(index))
		} else {
			out.SetNull(row)
		}
	}
	return true, nil
}

func countExpandedElements(
	call *function.Call, a *function.Expanded, _ []*vector.Vector, out *vector.Vector,
) (bool, error) {
	out.Fill(call.Result, types.NewIntValue(int64(a.Elements.Len())), call.Rows)
	return true, nil
}

func newExpandedDimensionKernel(property func(types.Dim) int) function.ExpandedKernel {
	return func(call *function.Call, a *function.Expanded, args []*vector.Vector, out *vector.Vector) (bool, error) {
		for row := range vector.ResetValues[int64](out, call.Rows) {
			if n := int(args[1].Ints[row]); n >= 1 && n <= len(a.Dims) {
				out.Ints[row] = int64(property(a.Dims[n-1]))
			} else {
				out.SetNull(row)
			}
		}
		return true, nil
	}
}

// canExtend reports whether a is one-dimensional, and within the limits of an array if it has elementCount elements.
func canExtend(a *function.Expanded, elementCount int) bool {
	return len(a.Dims) == 1 && elementCount <= types.MaxArrayElements && a.Dims[0].Lower+elementCount <= math.MaxInt32
}

func assignExpandedElement(
	call *function.Call, a *function.Expanded, args []*vector.Vector, _ *vector.Vector,
) (bool, error) {
	subscripts := args[2:]
	index, ok := findExpandedIndex(a, subscripts, 0)
	if !ok && len(a.Dims) == 1 && len(subscripts) == 1 && !subscripts[0].IsNull(0) {
		index = int(subscripts[0].Ints[0]) - a.Dims[0].Lower
		ok = index >= 0 && canExtend(a, index+1)
	}
	if !ok {
		return false, nil
	}
	return true, a.SetElement(call, index, args[1])
}

func appendExpandedElement(
	call *function.Call, a *function.Expanded, args []*vector.Vector, _ *vector.Vector,
) (bool, error) {
	if !canExtend(a, a.Elements.Len()+1) {
		return false, nil
	}
	return true, a.SetElement(call, a.Elements.Len(), args[1])
}

func appendExpandedArray(
	call *function.Call, a *function.Expanded, args []*vector.Vector, _ *vector.Vector,
) (bool, error) {
	suffix, count := readArray(args[1], 0), a.Elements.Len()
	if suffix.DimCount() > 1 || !canExtend(a, count+suffix.Len()) {
		return false, nil
	}
	if suffix.Len() == 0 {
		return true, nil
	}
	return true, a.AppendElements(call, args[1].Strs[0])
}
