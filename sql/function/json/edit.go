package json

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	t := types.JSONB
	names := []string{"jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment"}
	function.Register(
		function.DefineScalar(function.NewSignature("jsonb_set", t, t, textArray, t, types.Bool).
			WithArgNames(names[:4], "true"), function.CanFail,
			newJSONBKernel(newFlagSelectedEdit(jsonb.Replace, jsonb.Create))),
		function.DefineScalar(function.NewSignature("jsonb_insert", t, t, textArray, t, types.Bool).
			WithArgNames([]string{"jsonb_in", "path", "replacement", "insert_after"}, "false"), function.CanFail,
			newJSONBKernel(newFlagSelectedEdit(jsonb.InsertBefore, jsonb.InsertAfter))),
		function.DefineScalar(function.NewSignature("jsonb_set_lax", t, t, textArray, t, types.Bool, types.Text).
			WithArgNames(names, "true", "use_json_null"),
			function.CanFail|function.AcceptsNull|function.ReturnsNull, newJSONBKernel(evalSetLax)),
		// jsonb_assign implements UPDATE … SET column[…] = value.
		function.DefineScalar(function.NewSignature("jsonb_assign", t, t, textArray, t),
			function.CanFail|function.AcceptsNull, newJSONBKernel(assignSubscript)),
	)
}

// typicalPathLength is the maximum number of JSON path steps that needs no heap allocation.
const typicalPathLength = 8

func appendPathSteps(steps []string, array string) ([]string, error) {
	jsonPath := types.ReadArray(array)
	if jsonPath.DimCount() > 1 {
		return nil, pgerr.New(pgerr.ArraySubscriptError, "wrong number of array subscripts")
	}
	for i := range jsonPath.Len() {
		steps = append(steps, jsonPath.GetString(i))
		if jsonPath.IsNull(i) {
			steps[i] = jsonb.NullStep
		}
	}
	return steps, nil
}

// applyEdit applies action to the document args[0] at the JSON path args[1]. The new value is args[2], or JSON null if
// that is absent or NULL.
func applyEdit(b *jsonb.Builder, action jsonb.Action, args []*vector.Vector, row int) error {
	jsonPath, err := appendPathSteps(make([]string, 0, typicalPathLength), args[1].Strs[row])
	if err != nil {
		return err
	}
	return b.AddEdited(getJSONBValue(args[0], row),
		&jsonb.Edit{Action: action, Path: jsonPath, Value: getReplacementValue(args, row)})
}

func getReplacementValue(args []*vector.Vector, row int) jsonb.Value {
	if len(args) < 3 || args[2].IsNull(row) {
		return jsonb.NullValue
	}
	return getJSONBValue(args[2], row)
}

func deleteAtPath(b *jsonb.Builder, _ *function.Call, args []*vector.Vector, row int) error {
	return applyEdit(b, jsonb.Delete, args, row)
}

// newFlagSelectedEdit returns a function that applies ifTrue or ifFalse, depending on the boolean args[3].
func newFlagSelectedEdit(
	ifFalse, ifTrue jsonb.Action,
) func(*jsonb.Builder, *function.Call, []*vector.Vector, int) error {
	return func(b *jsonb.Builder, _ *function.Call, args []*vector.Vector, row int) error {
		if args[3].Ints[row] != 0 {
			return applyEdit(b, ifTrue, args, row)
		}
		return applyEdit(b, ifFalse, args, row)
	}
}

func evalSetLax(b *jsonb.Builder, call *function.Call, args []*vector.Vector, row int) error {
	switch treatment := args[4].GetValue(row); {
	case args[0].IsNull(row) || args[1].IsNull(row) || args[3].IsNull(row):
		return nil
	case !treatment.Null && (!args[2].IsNull(row) || treatment.Str == "use_json_null"):
		return newFlagSelectedEdit(jsonb.Replace, jsonb.Create)(b, call, args, row)
	case treatment.Str == "delete_key":
		return applyEdit(b, jsonb.Delete, args, row)
	case treatment.Str == "return_target":
		b.AddValue(getJSONBValue(args[0], row))
		return nil
	case treatment.Str == "raise_exception":
		return pgerr.New(pgerr.NullValueNotAllowed, "JSON value must not be null")
	default:
		return newInvalidParameterError(
			`null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"`)
	}
}

func assignSubscript(b *jsonb.Builder, call *function.Call, args []*vector.Vector, row int) error {
	jsonPath, err := appendPathSteps(nil, args[1].GetValue(row).Str)
	if err != nil {
		return err
	}
	if jsonPath == nil || slices.Contains(jsonPath, jsonb.NullStep) {
		return pgerr.New(pgerr.NullValueNotAllowed, "jsonb subscript in assignment must not be null")
	}
	target := jsonb.EmptyObject
	if !args[0].IsNull(row) {
		target = getJSONBValue(args[0], row)
	} else if _, isIndex := jsonb.ParseIndex(jsonPath[0]); isIndex {
		target = jsonb.EmptyArray
	}
	return b.AddEdited(target, &jsonb.Edit{
		Action: jsonb.Assign, Path: jsonPath, Value: getReplacementValue(args, row), ReserveMemory: call.CheckValueSize,
	})
}
