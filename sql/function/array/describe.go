package array

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	arrayType := types.AnyArray
	registerScalar("cardinality", function.DefaultTraits, evalCardinality, types.Int4,
		arrayType).ReadExpanded = countExpandedElements
	registerScalar("array_ndims", returnsNull, evalArrayNDims, types.Int4, arrayType)
	registerScalar("array_dims", returnsNull, evalArrayDims, types.Text, arrayType)
	registerDimensionFunction("array_length", func(d types.Dim) int { return d.Len })
	registerDimensionFunction("array_lower", func(d types.Dim) int { return d.Lower })
	registerDimensionFunction("array_upper", types.Dim.Upper)
	registerScalar("array_to_string", function.ReadsSession, evalArrayToString, types.Text, arrayType, types.Text)
	registerScalar("array_to_string", acceptsNull|returnsNull|function.ReadsSession, evalArrayToString, types.Text,
		arrayType, types.Text, types.Text)
}

func registerDimensionFunction(name string, property func(types.Dim) int) {
	fn := registerScalar(name, returnsNull, newDimensionKernel(property), types.Int4, types.AnyArray, types.Int4)
	fn.ReadExpanded = newExpandedDimensionKernel(property)
}

func evalCardinality(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	for row := range vector.ResetValues[int64](out, call.Rows) {
		a := types.ReadArray(args[0].Strs[row])
		out.Ints[row] = int64(a.Len())
	}
	return nil
}

func evalArrayNDims(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	for row := range vector.ResetValues[int64](out, call.Rows) {
		a := types.ReadArray(args[0].Strs[row])
		out.SetValue(row, types.Value{Int: int64(a.DimCount()), Null: a.DimCount() == 0})
	}
	return nil
}

func evalArrayDims(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	const typicalSize = 32
	for row := range vector.ResetValues[string](out, call.Rows) {
		a := types.ReadArray(args[0].Strs[row])
		out.SetValue(row, types.Value{
			Str: out.Arena().CommitString(a.AppendBounds(out.Arena().GetBuffer(typicalSize))), Null: a.DimCount() == 0,
		})
	}
	return nil
}

func newDimensionKernel(property func(types.Dim) int) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		for row := range vector.ResetValues[int64](out, call.Rows) {
			if a, n := types.ReadArray(args[0].Strs[row]), int(args[1].Ints[row]); n >= 1 && n <= a.DimCount() {
				out.Ints[row] = int64(property(a.GetDim(n - 1)))
			} else {
				out.SetNull(row)
			}
		}
		return nil
	}
}

// evalArrayToString joins the elements with a separator. NULL elements are skipped unless a third argument specifies
// their text.
func evalArrayToString(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	elem := call.Args[0].Element()
	return function.BuildRows(call, out, func(text []byte, row int) ([]byte, error) {
		if args[0].IsNull(row) || args[1].IsNull(row) {
			out.SetNull(row)
			return text, nil
		}
		a, separator, nullText := readArray(args[0], row), args[1].Strs[row], types.Null
		if len(args) > 2 {
			nullText = args[2].GetValue(row)
		}
		if err := call.CheckValueSize(int64(a.Len()) * int64(len(separator)+len(nullText.Str))); err != nil {
			return nil, err
		}
		for i, prefix := 0, ""; i < a.Len(); i++ {
			if start := len(text); !a.IsNull(i) {
				text = a.AppendElement(append(text, prefix...), elem, i, call.Env)
				prefix = separator
				call.Env.CheckGrowth(start, len(text))
			} else if !nullText.Null {
				text = append(append(text, prefix...), nullText.Str...)
				prefix = separator
			}
		}
		return text, nil
	})
}
