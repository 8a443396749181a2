// Package record declares the functions that construct anonymous records and extract their fields. The binder calls
// them for ROW(...) and field selection; sql/types defines the encoding.
package record

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	row := function.DefineScalar(function.NewSignature("row_construct", types.Record, types.Any).WithVariadic(),
		function.AcceptsNull, evalRowConstructor)
	row.IsRowConstructor = true
	function.Register(
		row,
		// The second argument is a zero-based field index. The binder sets the result type to that field's type.
		function.DefineScalar(function.NewSignature("row_field", types.AnyElement, types.Record, types.Int4),
			function.ReturnsNull, evalFieldSelection),
	)
}

func evalRowConstructor(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildRows(call, out, func(record []byte, row int) ([]byte, error) {
		for i, arg := range args {
			start := len(record)
			record = types.AppendField(record, call.Args[i], arg.GetValue(row))
			call.Env.CheckGrowth(start, len(record))
		}
		return record, nil
	})
}

func evalFieldSelection(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.Reset(vector.Encoding(call.Result.Layout), call.Rows)
	for row := range call.Rows {
		v, ok := findField(call, args[0].Strs[row], args[1].Ints[row])
		if !ok {
			return pgerr.New(pgerr.DatatypeMismatch, "the record's field %d is not of type %s",
				args[1].Ints[row]+1, call.Result)
		}
		out.SetValue(row, v)
	}
	return nil
}

func findField(call *function.Call, record string, fieldIndex int64) (types.Value, bool) {
	for t, v := range types.IterateRecordFields(call.Args[0], record) {
		if fieldIndex == 0 {
			return v, t.Def != nil && t.Is(call.Result)
		}
		fieldIndex--
	}
	return types.Null, false
}
