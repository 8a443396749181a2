package json

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// rowWriter appends the JSON text of the result for row to dst.
type rowWriter func(e *encoder, dst []byte, call *function.Call, args []*vector.Vector, row int) ([]byte, error)

func init() {
	for name, t := range map[string]types.T{"row_to_json": types.Record, "array_to_json": types.AnyArray} {
		function.Register(function.DefineScalar(function.NewSignature(name, types.JSON, t, types.Bool).
			WithArgNames(nil, "false"),
			function.ReadsSession, newTextKernel(writeComposite)))
	}
}

func registerConstructors(t types.T) {
	const session, acceptsNull = function.ReadsSession, function.ReadsSession | function.AcceptsNull
	function.Register(
		function.DefineScalar(function.NewSignature("to_"+t.Name, t, types.AnyElement), session|function.CanFail,
			newTextKernel(writeValue)),
		function.DefineScalar(function.NewSignature(t.Name+"_build_array", t), acceptsNull, newTextKernel(writeArray)),
		function.DefineScalar(function.NewSignature(t.Name+"_build_array", t, types.Any).WithVariadic(),
			acceptsNull|function.CanFail, newTextKernel(writeArray)),
		function.DefineScalar(function.NewSignature(t.Name+"_build_object", t), acceptsNull,
			newTextKernel(writeObject)),
		function.DefineScalar(function.NewSignature(t.Name+"_build_object", t, types.Any).WithVariadic(),
			acceptsNull|function.CanFail, newTextKernel(writeObject)),
		function.DefineScalar(function.NewSignature(t.Name+"_object", t, textArray), function.CanFail,
			newTextKernel(writePairs)),
		function.DefineScalar(function.NewSignature(t.Name+"_object", t, textArray, textArray), function.CanFail,
			newTextKernel(writePairs)),
	)
}

func newTextKernel(write rowWriter) function.Kernel {
	type state struct {
		encoder
		resultConverter
	}
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		s := function.GetScratch[state](call)
		s.env = call.Env
		return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
			dst, err := write(&s.encoder, dst, call, args, row)
			if err != nil {
				return nil, err
			}
			return s.convertResult(call, dst)
		})
	}
}

func writeValue(e *encoder, dst []byte, call *function.Call, args []*vector.Vector, row int) ([]byte, error) {
	return e.appendValue(dst, call.Args[0], args[0].GetValue(row)), nil
}

func writeComposite(e *encoder, dst []byte, call *function.Call, args []*vector.Vector, row int) ([]byte, error) {
	separator := compactSeparator
	if args[1].Ints[row] != 0 {
		separator = multilineSeparator
	}
	return e.appendComposite(dst, call.Args[0], args[0].GetValue(row), separator), nil
}

func appendSeparator(dst []byte, itemIndex int) []byte {
	if itemIndex > 0 {
		return append(dst, ", "...)
	}
	return dst
}

func writeArray(e *encoder, dst []byte, call *function.Call, args []*vector.Vector, row int) ([]byte, error) {
	dst = append(dst, '[')
	for i, arg := range args {
		dst = e.appendValue(appendSeparator(dst, i), call.Args[i], arg.GetValue(row))
	}
	return append(dst, ']'), nil
}

func writeObject(e *encoder, dst []byte, call *function.Call, args []*vector.Vector, row int) (_ []byte, err error) {
	if len(args)%2 != 0 {
		return nil, newInvalidParameterError("argument list must have even number of elements")
	}
	dst = append(dst, '{')
	for i := 0; i < len(args) && err == nil; i += 2 {
		dst, err = e.appendMember(appendSeparator(dst, i), call.Result, call.Args[i:], args[i].GetValue(row),
			args[i+1].GetValue(row))
	}
	return append(dst, '}'), err
}

// writePairs builds an object from an array of keys and an array of values, or from one array of alternating keys and
// values.
func writePairs(e *encoder, dst []byte, _ *function.Call, args []*vector.Vector, row int) (_ []byte, err error) {
	keys, values := types.ReadArray(args[0].Strs[row]), types.ReadArray(args[len(args)-1].Strs[row])
	stride, validShape := 1, keys.DimCount() <= 1 && values.DimCount() <= 1 && keys.Len() == values.Len()
	if len(args) == 1 {
		stride, validShape = 2, validShape && keys.Len()%2 == 0 || keys.DimCount() == 2 && keys.GetDim(1).Len == 2
	}
	if !validShape {
		return nil, pgerr.New(pgerr.ArraySubscriptError, "array dimensions do not form key/value pairs")
	}
	dst = append(dst, '{')
	for i := 0; i < keys.Len() && err == nil; i += stride {
		dst, err = e.appendMember(appendSeparator(dst, i), types.JSON, []types.T{types.Text, types.Text},
			keys.GetValue(i), values.GetValue(i+stride-1))
	}
	return append(dst, '}'), err
}
