package json

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func (f jsonType[D]) registerSetFunctions() {
	key := types.Field{Name: "key", Type: types.Text}
	for suffix, t := range map[string]types.T{"": f.t, "_text": types.Text} {
		value := types.Field{Name: "value", Type: t}
		function.Register(
			f.newSetFunction("array_elements"+suffix, t, jsonb.Array, value),
			f.newSetFunction("each"+suffix, types.Record, jsonb.Object, key, value),
		)
	}
	keys := f.newSetFunction("object_keys", types.Text, jsonb.Object, key)
	keys.Columns = nil
	function.Register(keys)
}

// newSetFunction defines a function that returns one row per array element or object member, with the key, the value or
// both as columns.
func (f jsonType[D]) newSetFunction(
	name string, result types.T, kind jsonb.Kind, columns ...types.Field,
) *function.SetReturning {
	addRow := func(call *function.Call, list *function.RowList, entry [2]D, meter *function.BatchMeter) error {
		row, err := list.AddRows(call, 1)
		for i := 0; i < len(columns) && err == nil; i++ {
			v, value := list.Columns[i], types.NewStringValue(string(entry[i]))
			if !columns[i].Type.Is(f.t) {
				value, err = convertToText(entry[i], v.Arena(), call.Env)
			}
			if err == nil && len(value.Str) > len(entry[i]) {
				err = meter.AddValue(call, len(value.Str))
			}
			v.SetValue(row, value)
		}
		return err
	}
	fn := &function.SetReturning{
		Signature: function.NewSignature(f.prefixName(name), result, f.t), Columns: columns, Strict: true,
	}
	return fn.WithRowAppender(func(call *function.Call, args []*vector.Vector, row int, list *function.RowList) (_ bool, err error) {
		d := D(args[0].Strs[row])
		if d.Kind() != kind {
			return true, requireKind(d.Kind(), kind, fn.Name)
		}
		var entry [2]D
		var meter function.BatchMeter
		for cursor := 0; err == nil; {
			if entry[0], cursor = d.NextItem(cursor); entry[0] == "" {
				break
			}
			if kind == jsonb.Object {
				entry[1], cursor = d.NextItem(cursor)
			}
			err = addRow(call, list, entry, &meter)
		}
		return true, err
	})
}

func getFieldTypes(fields []types.Field) []types.T {
	list := make([]types.T, len(fields))
	for i, field := range fields {
		list[i] = field.Type
	}
	return list
}
