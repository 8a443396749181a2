package array

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Slice bounds are passed as (lower, upper) pairs. These sentinels represent an omitted bound.
const (
	omittedLower = math.MinInt64
	omittedUpper = math.MaxInt64
)

func init() {
	arrayType := types.AnyArray
	subscript := registerScalar("array_subscript", returnsNull, evalSubscript, types.AnyElement, arrayType, types.Int4)
	subscript.Variadic, subscript.ReadExpanded = true, readExpandedElement
	registerScalar("array_slice", function.DefaultTraits, newArrayKernel(buildSlice), arrayType, arrayType,
		types.Int8).Variadic = true
	assign := registerScalar("array_assign", acceptsNull|canFail, newArrayKernel(assignElement), arrayType, arrayType,
		types.AnyElement, types.Int4)
	assign.Variadic, assign.UpdateExpanded = true, assignExpandedElement
	registerScalar("array_assign_slice", acceptsNull|canFail, newArrayKernel(assignSlice), arrayType, arrayType,
		arrayType, types.Int8).Variadic = true
	registerScalar("trim_array", canFail, newArrayKernel(trimArray), arrayType, arrayType, types.Int4)
}

func evalSubscript(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.Reset(vector.Encoding(call.Result.Layout), call.Rows)
	for row, encoded := range args[0].Strs[:call.Rows] {
		a := types.ReadArray(encoded)
		if index, ok := computeElementIndex(a, args[1:], row); ok {
			function.SetElement(out, row, a, index)
		} else {
			out.SetNull(row)
		}
	}
	return nil
}

// computeElementIndex returns the row-major index of the element addressed by subscripts; ok is false if they are out
// of range.
func computeElementIndex(a types.Array, subscripts []*vector.Vector, row int) (index int, ok bool) {
	if a.DimCount() != len(subscripts) {
		return 0, false
	}
	for i, s := range subscripts {
		dim := a.GetDim(i)
		offset := int(s.Ints[row]) - dim.Lower
		if offset < 0 || offset >= dim.Len {
			return 0, false
		}
		index = index*dim.Len + offset
	}
	return index, true
}

// forEachRun calls visit, in row-major order, for each contiguous index range of region within an array of dimensions
// dims.
func forEachRun(dims, region []types.Dim, outerIndex int, visit func(lo, hi int)) {
	first := outerIndex*dims[0].Len + region[0].Lower - dims[0].Lower
	if len(dims) == 1 {
		visit(first, first+region[0].Len)
		return
	}
	for i := range region[0].Len {
		forEachRun(dims[1:], region[1:], first+i, visit)
	}
}

func newDim(lower, upper int) types.Dim { return types.Dim{Lower: lower, Len: upper - lower + 1} }

// extractSlice copies the region r.dims of a to the result and resets the lower bounds to 1.
func (r *resultBuilder) extractSlice(a types.Array) {
	var buffer [types.MaxDims]types.Dim
	forEachRun(a.AppendDims(buffer[:0]), r.dims, 0, func(lo, hi int) { r.AddRange(a, lo, hi) })
	for i := range r.dims {
		r.dims[i].Lower = 1
	}
}

func buildSlice(r *resultBuilder, args []*vector.Vector, row int) error {
	a, bounds := readArray(args[0], row), args[1:]
	if a.DimCount() < len(bounds)/2 {
		return nil
	}
	if a.DimCount() == 1 {
		dim := a.GetDim(0)
		if lower, upper := max(dim.Lower, int(bounds[0].Ints[row])),
			min(dim.Upper(), int(bounds[1].Ints[row])); lower <= upper {
			r.AddRange(a, lower-dim.Lower, upper-dim.Lower+1)
		}
		return nil
	}
	r.dims = a.AppendDims(r.dims)
	for i, dim := range r.dims[:len(bounds)/2] {
		r.dims[i] = newDim(max(dim.Lower, int(bounds[2*i].Ints[row])), min(dim.Upper(), int(bounds[2*i+1].Ints[row])))
		if r.dims[i].Len <= 0 {
			r.dims = r.dims[:0]
			return nil
		}
	}
	r.extractSlice(a)
	return nil
}

func trimArray(r *resultBuilder, args []*vector.Vector, row int) error {
	a, n := readArray(args[0], row), int(args[1].Ints[row])
	if n < 0 || n > countItems(a) {
		return newSubscriptError("number of elements to trim must be between 0 and %d", countItems(a))
	}
	if n < countItems(a) {
		r.dims = a.AppendDims(r.dims)
		r.dims[0].Len -= n
		r.extractSlice(a)
	}
	return nil
}

// countItems returns the length of the first dimension.
func countItems(a types.Array) int {
	if a.DimCount() == 0 {
		return 0
	}
	return a.GetDim(0).Len
}

var errSubscriptCount = newSubscriptError("wrong number of array subscripts")

func checkSubscripts(subscripts []*vector.Vector, row int) error {
	if slices.ContainsFunc(subscripts, func(v *vector.Vector) bool { return v.IsNull(row) }) {
		return pgerr.New(pgerr.NullValueNotAllowed, "array subscript in assignment must not be null")
	}
	return nil
}

func assignElement(r *resultBuilder, args []*vector.Vector, row int) error {
	a, subscripts := readArray(args[0], row), args[2:]
	if err := checkSubscripts(subscripts, row); err != nil {
		return err
	}
	if a.DimCount() > 0 && a.DimCount() != len(subscripts) {
		return errSubscriptCount
	}
	region := make([]types.Dim, len(subscripts))
	for i, s := range subscripts {
		region[i] = types.Dim{Lower: int(s.Ints[row]), Len: 1}
	}
	source := types.ReadArray(types.NewArrayValue(r.call.Result.Element(), args[1].GetValue(row)).Str)
	return r.overwriteRegion(a, region, source)
}

func assignSlice(r *resultBuilder, args []*vector.Vector, row int) error {
	a, source, bounds := readArray(args[0], row), readArray(args[1], row), args[2:]
	if err := checkSubscripts(bounds, row); err != nil {
		return err
	}
	if args[1].IsNull(row) {
		r.addElements(a)
		r.dims = a.AppendDims(r.dims)
		return nil
	}
	region, boundPairCount := a.DecodeDims(), len(bounds)/2
	if a.DimCount() == 0 {
		region = make([]types.Dim, boundPairCount)
	} else if a.DimCount() < boundPairCount {
		return errSubscriptCount
	}
	for i, dim := range region[:boundPairCount] {
		lower, upper := bounds[2*i].Ints[row], bounds[2*i+1].Ints[row]
		if a.DimCount() == 0 && (lower == omittedLower || upper == omittedUpper) {
			return newSubscriptError("array slice subscript must provide both boundaries")
		}
		if lower == omittedLower {
			lower = int64(dim.Lower)
		}
		if upper == omittedUpper {
			upper = int64(dim.Upper())
		}
		region[i] = newDim(int(lower), int(upper))
		if lower > upper {
			return newSubscriptError("upper bound cannot be less than lower bound")
		}
	}
	return r.overwriteRegion(a, region, source)
}

// overwriteRegion sets the result to a with region replaced by the elements of source. Only a one-dimensional array is
// extended to contain region; gaps are filled with NULL.
func (r *resultBuilder) overwriteRegion(a types.Array, region []types.Dim, source types.Array) error {
	requiredCount, err := types.CountElements(region)
	if err != nil {
		return err
	}
	if source.Len() < requiredCount {
		return newSubscriptError("source array too small")
	}
	if a.DimCount() == 0 {
		r.AddRange(source, 0, requiredCount)
		r.dims = append(r.dims, region...)
		return nil
	}
	r.dims = a.AppendDims(r.dims)
	for i, dim := range r.dims {
		if r.dims[i] = newDim(min(dim.Lower, region[i].Lower),
			max(dim.Upper(), region[i].Upper())); r.dims[i] != dim && len(region) > 1 {
			return newSubscriptError("array subscript out of range")
		}
	}
	total, err := types.CountElements(r.dims)
	if err == nil {
		err = r.checkGrowth(total * 8)
	}
	if err != nil {
		return err
	}
	shift, copiedCount := a.GetDim(0).Lower-r.dims[0].Lower, 0
	forEachRun(r.dims, region, 0, func(lo, hi int) {
		r.copyElementsUpTo(lo, a, shift)
		r.AddRange(source, copiedCount, copiedCount+hi-lo)
		copiedCount += hi - lo
	})
	r.copyElementsUpTo(total, a, shift)
	return nil
}

// copyElementsUpTo extends the result to end elements. Result index i receives element i-shift of a, or NULL if that is
// out of range.
func (r *resultBuilder) copyElementsUpTo(end int, a types.Array, shift int) {
	for r.Len() < end {
		if index := r.Len() - shift; index >= 0 && index < a.Len() {
			r.AddRange(a, index, min(end-shift, a.Len()))
		} else {
			r.Add(types.Null)
		}
	}
}
