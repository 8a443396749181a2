package array

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	elem, arrayType := types.AnyCompatible, types.AnyCompatibleArray
	registerScalar("array_construct", acceptsNull, evalConstructor, arrayType, elem).Variadic = true
	for _, name := range []string{"array_append", "||"} {
		registerScalar(name, acceptsNull|canFail, newArrayKernel(newElementInserter(0, 1)), arrayType, arrayType,
			elem).UpdateExpanded = appendExpandedElement
	}
	for _, name := range []string{"array_prepend", "||"} {
		registerScalar(name, acceptsNull|canFail, newArrayKernel(newElementInserter(1, 0)), arrayType, elem, arrayType)
	}
	for _, name := range []string{"array_cat", "||"} {
		registerScalar(name, acceptsNull|returnsNull|canFail, newArrayKernel(concatenateArrays), arrayType,
			arrayType, arrayType).UpdateExpanded = appendExpandedArray
	}
	registerScalar("array_fill", acceptsNull|canFail, newArrayKernel(fillArray), types.AnyArray,
		types.AnyElement, intArray)
	registerScalar("array_fill", acceptsNull|canFail, newArrayKernel(fillArray), types.AnyArray, types.AnyElement,
		intArray, intArray)
}

var elementsKernel, subarraysKernel = newArrayKernel(buildFromElements), newArrayKernel(buildFromSubarrays)

// evalConstructor implements ARRAY[...]. The arguments are either all elements or all arrays.
func evalConstructor(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	if len(args) > 0 && call.Args[0].IsArray() && !call.Args[0].Is(call.Result.Element()) {
		return subarraysKernel(call, args, out)
	}
	if len(args) == 0 || slices.ContainsFunc(args, func(v *vector.Vector) bool {
		return v.Encoding != vector.Int || v.Nulls != nil
	}) {
		return elementsKernel(call, args, out)
	}
	return buildIntArrays(call, args, out)
}

// buildIntArrays encodes fixed-size arrays of non-NULL integers, one argument column at a time.
func buildIntArrays(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	size := types.ComputeIntArraySize(len(args))
	if err := call.CheckValueSize(int64(size * call.Rows)); err != nil {
		return err
	}
	arena := out.Arena()
	encoded := arena.GetBuffer(size * call.Rows)[:size*call.Rows]
	types.EncodeIntArrays(encoded, len(args), func(element int) []int64 { return args[element].Ints[:call.Rows] })
	buffer, results := arena.CommitString(encoded), vector.ResetValues[string](out, call.Rows)
	for row := range results {
		results[row] = buffer[row*size : (row+1)*size]
	}
	return nil
}

func buildFromElements(r *resultBuilder, args []*vector.Vector, row int) error {
	for _, arg := range args {
		r.addElement(arg, row)
		if arg.Encoding == vector.Bytes {
			r.call.Env.CheckGrowth(r.Size()-len(arg.Strs[row]), r.Size())
		}
	}
	return nil
}

func buildFromSubarrays(r *resultBuilder, args []*vector.Vector, row int) error {
	first := readArray(args[0], row)
	r.dims = first.AppendDims(append(r.dims, types.Dim{Lower: 1, Len: len(args)}))
	for _, arg := range args {
		a := readArray(arg, row)
		if !a.HasSameDims(first) {
			return newSubscriptError("multidimensional arrays must have array expressions with matching dimensions")
		}
		r.addElements(a)
		if err := r.checkGrowth(0); err != nil {
			return err
		}
	}
	return nil
}

// newElementInserter returns a build function that prepends the element if elementArg < arrayArg, and otherwise appends
// it.
func newElementInserter(arrayArg, elementArg int) func(*resultBuilder, []*vector.Vector, int) error {
	return func(r *resultBuilder, args []*vector.Vector, row int) error {
		a := readArray(args[arrayArg], row)
		if a.DimCount() > 1 {
			return pgerr.New(pgerr.DataException, "argument must be empty or one-dimensional array")
		}
		if elementArg < arrayArg {
			r.addElement(args[elementArg], row)
			r.addElements(a)
		} else {
			r.addElements(a)
			r.addElement(args[elementArg], row)
		}
		r.copyLowerBound(a)
		return nil
	}
}

// concatenateArrays concatenates two arrays along the first dimension. One operand may have one dimension fewer than
// the other.
func concatenateArrays(r *resultBuilder, args []*vector.Vector, row int) error {
	a, b := readArray(args[0], row), readArray(args[1], row)
	r.isNull = args[0].IsNull(row) && args[1].IsNull(row)
	r.addElements(a)
	r.addElements(b)
	if a.DimCount() < b.DimCount() {
		a, b = b, a
	}
	r.dims = a.AppendDims(r.dims)
	if b.DimCount() == 0 {
		return nil
	}
	var buffer [types.MaxDims]types.Dim
	itemCount, shape := 1, b.AppendDims(buffer[:0])
	if len(shape) == len(r.dims) {
		itemCount, shape = shape[0].Len, shape[1:]
	}
	if !slices.Equal(shape, r.dims[1:]) {
		return newSubscriptError("cannot concatenate incompatible arrays")
	}
	r.dims[0].Len += itemCount
	return nil
}

func fillArray(r *resultBuilder, args []*vector.Vector, row int) error {
	lengths, lowerBounds := readArray(args[1], row), readArray(args[len(args)-1], row)
	switch {
	case args[1].IsNull(row) || args[len(args)-1].IsNull(row) || lengths.HasNulls() || lowerBounds.HasNulls():
		return pgerr.New(pgerr.NullValueNotAllowed, "dimensions and lower bounds cannot be null")
	case lengths.DimCount() > 1 || lowerBounds.DimCount() > 1 || lengths.Len() != lowerBounds.Len():
		return newSubscriptError("wrong number of array subscripts")
	}
	for i := range min(lengths.Len(), types.MaxDims+1) {
		r.dims = append(r.dims, types.Dim{Lower: 1, Len: int(lengths.GetInt(i))})
		if len(args) > 2 {
			r.dims[i].Lower = int(lowerBounds.GetInt(i))
		}
	}
	count, err := types.CountElements(r.dims)
	if err != nil {
		return err
	}
	return r.addRepeated(args[0].GetValue(row), count)
}
