package function

import (
	"slices"
	"sync"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

var variadicArrayVariants sync.Map

// GetVariadicArrayVariant returns the variant of the variadic function fn for f(…, VARIADIC array). It takes the
// repeated arguments as one array and returns NULL for a NULL array, except that format treats a NULL array as empty.
// The result is the same pointer on every call.
func GetVariadicArrayVariant(fn *Scalar) *Scalar {
	variant := *fn
	variant.Args = append(slices.Clone(fn.Args[:len(fn.Args)-1]), types.AnyArray)
	if array, ok := fn.Args[len(fn.Args)-1].GetArrayType(); ok {
		variant.Args[len(variant.Args)-1] = array
	}
	variant.Variadic, variant.NeverNull, variant.Cheap, variant.AcceptsFixedPoint = false, false, false, false
	variant.CanFail, variant.safeArgument = true, safeArgumentCheck{}
	variant.Eval = LiftValues(func(call *Call, args []types.Value) (types.Value, error) {
		return evalVariadicArray(fn, call, args)
	})
	first, _ := variadicArrayVariants.LoadOrStore(fn, &variant)
	return first.(*Scalar)
}

func evalVariadicArray(fn *Scalar, call *Call, args []types.Value) (types.Value, error) {
	last := len(args) - 1
	if args[last].Null && fn.Name != "format" {
		return types.Null, nil
	}
	if args[last].Null {
		args[last] = types.NewArrayValue(call.Args[last].Element())
	}
	array := types.ReadArray(args[last].Str)
	const bytesPerArgument = 512 // a vector, a value and a type
	if err := call.checkBatchMemory(bytesPerArgument * int64(array.Len())); err != nil {
		return types.Null, err
	}
	inner := Call{Context: call.Context, Result: call.Result, Rows: 1}
	inner.Args = slices.Concat(call.Args[:last], slices.Repeat([]types.T{call.Args[last].Element()}, array.Len()))
	vectors := make([]*vector.Vector, len(inner.Args))
	for i, v := range slices.Concat(args[:last], array.DecodeValues()) {
		if v.Null && fn.Strict {
			return types.Null, nil
		}
		vectors[i] = vector.NewFromValues(inner.Args[i], v)
	}
	var out vector.Vector
	if err := fn.Eval(&inner, vectors, &out); err != nil {
		return types.Null, err
	}
	return out.GetValue(0), nil
}
