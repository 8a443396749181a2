package array

import (
	"sort"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	elem, arrayType := types.AnyCompatible, types.AnyCompatibleArray
	registerScalar("@>", function.DefaultTraits, withEqualityCheck(newContainmentKernel(0, 1, true)), types.Bool,
		types.AnyArray, types.AnyArray)
	registerScalar("<@", function.DefaultTraits, withEqualityCheck(newContainmentKernel(1, 0, true)), types.Bool,
		types.AnyArray, types.AnyArray)
	registerScalar("&&", function.DefaultTraits, withEqualityCheck(newContainmentKernel(0, 1, false)), types.Bool,
		types.AnyArray, types.AnyArray)
	registerScalar("array_position", acceptsNull|returnsNull|canFail, withEqualityCheck(evalArrayPosition), types.Int4,
		arrayType, elem)
	registerScalar("array_position", acceptsNull|returnsNull|canFail, withEqualityCheck(evalArrayPosition), types.Int4,
		arrayType, elem, types.Int4)
	registerScalar("array_positions", acceptsNull|returnsNull|canFail,
		withEqualityCheck(newArrayKernel(buildPositions)), intArray, arrayType, elem)
	registerScalar("array_remove", acceptsNull|returnsNull|canFail, withEqualityCheck(newArrayKernel(removeElements)),
		arrayType, arrayType, elem)
	registerScalar("array_replace", acceptsNull|returnsNull, withEqualityCheck(newArrayKernel(replaceElements)),
		arrayType, arrayType, elem, elem)
	registerScalar("width_bucket", canFail, evalWidthBucket, types.Int4, elem, arrayType)
}

// withEqualityCheck wraps kernel so that it fails if the element type of the first argument has no equality operator.
func withEqualityCheck(kernel function.Kernel) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		if elem := call.Args[0].Element(); !function.IsComparable(elem) {
			return pgerr.New(pgerr.UndefinedFunction, "could not identify an equality operator for type %s", elem)
		}
		return kernel(call, args, out)
	}
}

// elementFinder searches arrays whose element type is elem.
type elementFinder struct {
	elem    types.T
	isPlain bool
}

func newElementFinder(call *function.Call) elementFinder {
	elem := call.Args[0].Element()
	return elementFinder{elem, elem.HasLayoutOrder()}
}

// findElement returns the first index >= start whose element is not distinct from the value at row of v, or a.Len().
func (f elementFinder) findElement(a types.Array, start int, v *vector.Vector, row int) int {
	index := min(start, a.Len())
	switch {
	case v.IsNull(row):
		for index < a.Len() && !a.IsNull(index) {
			index++
		}
	case f.isPlain && v.Encoding == vector.Int:
		for target := v.Ints[row]; index < a.Len() && (a.GetInt(index) != target || a.IsNull(index)); {
			index++
		}
	case f.isPlain && v.Encoding == vector.Bytes:
		for target := v.Strs[row]; index < a.Len() && (a.GetString(index) != target || a.IsNull(index)); {
			index++
		}
	default:
		for target := v.GetValue(row); index < a.Len() &&
			(a.IsNull(index) || f.elem.Compare(a.GetValue(index), target) != 0); {
			index++
		}
	}
	return index
}

// newContainmentKernel tests whether all (if requireAll) or any of the elements of contentsArg occur in containerArg.
// NULL elements never match.
func newContainmentKernel(containerArg, contentsArg int, requireAll bool) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		f, target := newElementFinder(call), function.GetScratch[vector.Vector](call)
		target.Reset(vector.Encoding(f.elem.Layout), 1)
		for row := range vector.ResetValues[int64](out, call.Rows) {
			a, b := readArray(args[containerArg], row), readArray(args[contentsArg], row)
			satisfied := requireAll
			for i := 0; i < b.Len() && satisfied == requireAll; i++ {
				if satisfied = !b.IsNull(i); satisfied {
					function.SetElement(target, 0, b, i)
					satisfied = f.findElement(a, 0, target, 0) < a.Len()
				}
				if a.Len() > vector.BatchSize && call.Ctx != nil && call.Ctx.Err() != nil {
					return call.Ctx.Err()
				}
			}
			out.Ints[row] = types.BoolToInt(satisfied)
		}
		return nil
	}
}

var errMultidimensionalSearch = pgerr.NewUnsupported("searching for elements in multidimensional arrays")

func evalArrayPosition(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	f := newElementFinder(call)
	for row := range vector.ResetValues[int64](out, call.Rows) {
		a, start := readArray(args[0], row), 0
		switch {
		case a.DimCount() > 1:
			return errMultidimensionalSearch
		case a.DimCount() == 0 || len(args) == 2:
		case args[2].IsNull(row):
			return pgerr.New(pgerr.NullValueNotAllowed, "initial position must not be null")
		default:
			start = max(int(args[2].Ints[row])-a.GetDim(0).Lower, 0)
		}
		if index := f.findElement(a, start, args[1], row); index < a.Len() {
			out.Ints[row] = int64(a.GetDim(0).Lower + index)
		} else {
			out.SetNull(row)
		}
	}
	return nil
}

func buildPositions(r *resultBuilder, args []*vector.Vector, row int) error {
	a, f := readArray(args[0], row), newElementFinder(r.call)
	r.isNull = args[0].IsNull(row)
	if a.DimCount() > 1 {
		return errMultidimensionalSearch
	}
	for index := f.findElement(a, 0, args[1], row); index < a.Len(); index = f.findElement(a, index+1, args[1], row) {
		r.AddInt(int64(a.GetDim(0).Lower + index))
	}
	return nil
}

func removeElements(r *resultBuilder, args []*vector.Vector, row int) error {
	a, f := readArray(args[0], row), newElementFinder(r.call)
	r.isNull = args[0].IsNull(row)
	if a.DimCount() > 1 {
		return pgerr.NewUnsupported("removing elements from multidimensional arrays")
	}
	for start := 0; start < a.Len(); {
		index := f.findElement(a, start, args[1], row)
		r.AddRange(a, start, index)
		start = index + 1
	}
	r.copyLowerBound(a)
	return nil
}

func replaceElements(r *resultBuilder, args []*vector.Vector, row int) error {
	a, f := readArray(args[0], row), newElementFinder(r.call)
	r.isNull = args[0].IsNull(row)
	r.dims = a.AppendDims(r.dims)
	for r.Len() < a.Len() {
		r.AddRange(a, r.Len(), f.findElement(a, r.Len(), args[1], row))
		if r.Len() == a.Len() {
			break
		}
		if err := r.addRepeated(args[2].GetValue(row), 1); err != nil {
			return err
		}
	}
	return nil
}

// evalWidthBucket counts the thresholds that are <= the operand. The thresholds must be sorted.
func evalWidthBucket(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	for row := range vector.ResetValues[int64](out, call.Rows) {
		operand, thresholds := args[0].GetValue(row), readArray(args[1], row)
		switch {
		case thresholds.DimCount() > 1:
			return newSubscriptError("thresholds must be one-dimensional array")
		case thresholds.HasNulls():
			return pgerr.New(pgerr.NullValueNotAllowed, "thresholds array must not contain NULLs")
		}
		exceedsOperand := func(i int) bool { return call.Args[0].Compare(operand, thresholds.GetValue(i)) < 0 }
		out.Ints[row] = int64(sort.Search(thresholds.Len(), exceedsOperand))
	}
	return nil
}
