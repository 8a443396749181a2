// Package array implements array constructors, subscripts, operators and functions.
//
// An array is encoded as one string, read without copying by types.Array and built by types.ArrayBuilder, so every
// kernel is a loop over rows. Start with [newArrayKernel], which the functions that return arrays use.
package array

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

var intArray, _ = types.Int4.GetArrayType()

// Abbreviations of the traits that most declarations in this package combine.
const (
	acceptsNull = function.AcceptsNull
	returnsNull = function.ReturnsNull
	canFail     = function.CanFail
)

func registerScalar(
	name string, traits function.Traits, eval function.Kernel, result types.T, args ...types.T,
) *function.Scalar {
	fn := function.DefineScalar(function.NewSignature(name, result, args...), traits, eval)
	function.Register(fn)
	return fn
}

// readArray decodes the array at row of v. NULL is decoded as an empty array.
func readArray(v *vector.Vector, row int) types.Array {
	if v.IsNull(row) {
		return types.Array{}
	}
	return types.ReadArray(v.Strs[row])
}

func newSubscriptError(format string, args ...any) error {
	return pgerr.New(pgerr.ArraySubscriptError, format, args...)
}

// resultBuilder accumulates the result array of one row.
type resultBuilder struct {
	types.ArrayBuilder
	call *function.Call
	// dims may be empty for a one-dimensional array with lower bound 1.
	dims   []types.Dim
	isNull bool
}

// newArrayKernel returns a kernel that calls build once per row to produce the result array.
func newArrayKernel(build func(r *resultBuilder, args []*vector.Vector, row int) error) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		r := function.GetScratch[resultBuilder](call)
		r.call = call
		element := call.Result.Element()
		return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
			r.Reset(element)
			r.dims, r.isNull = r.dims[:0], false
			if err := build(r, args, row); err != nil {
				return nil, err
			}
			if r.isNull {
				out.SetNull(row)
				return dst, nil
			}
			if len(r.dims) == 0 {
				return r.AppendEncoded(dst), nil
			}
			_, err := types.CountElements(r.dims)
			return r.AppendEncoded(dst, r.dims...), err
		})
	}
}

// checkGrowth returns an error if adding extraBytes would exceed the value size limit or the memory budget.
func (r *resultBuilder) checkGrowth(extraBytes int) error {
	return r.call.CheckValueSize(int64(r.Size() + extraBytes))
}

// addRepeated appends n copies of v.
func (r *resultBuilder) addRepeated(v types.Value, n int) error {
	const slotSize = 8
	if err := r.checkGrowth(n * (slotSize + len(v.Str))); err != nil {
		return err
	}
	for range n {
		r.Add(v)
	}
	return nil
}

func (r *resultBuilder) addElement(v *vector.Vector, row int) {
	function.AddElement(&r.ArrayBuilder, v, row)
}

func (r *resultBuilder) addElements(a types.Array) { r.AddRange(a, 0, a.Len()) }

// copyLowerBound makes the result one-dimensional, with the lower bound of the first dimension of source.
func (r *resultBuilder) copyLowerBound(source types.Array) {
	if source.DimCount() > 0 && source.GetDim(0).Lower != 1 {
		r.dims = append(r.dims, types.Dim{Lower: source.GetDim(0).Lower, Len: r.Len()})
	}
}
