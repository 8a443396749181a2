package json

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	t := types.JSONB
	contains := newPredicateKernel(func(v jsonb.Value, operand string) bool { return v.Contains(jsonb.Value(operand)) })
	registerOperator("@>", "jsonb_contains", types.Bool, t, function.DefaultTraits, contains)
	registerOperator("<@", "jsonb_contained", types.Bool, t, function.DefaultTraits, function.SwapArguments(contains))
	registerOperator("?", "jsonb_exists", types.Bool, types.Text, function.DefaultTraits,
		newPredicateKernel(jsonb.Value.HasKey))
	registerOperator("?|", "jsonb_exists_any", types.Bool, textArray, function.DefaultTraits,
		newPredicateKernel(func(v jsonb.Value, keys string) bool { return hasMatchingKey(v, keys, true) }))
	registerOperator("?&", "jsonb_exists_all", types.Bool, textArray, function.DefaultTraits,
		newPredicateKernel(func(v jsonb.Value, keys string) bool { return !hasMatchingKey(v, keys, false) }))
	registerOperator("||", "jsonb_concat", t, t, function.DefaultTraits, newJSONBKernel(concatenateValues))
	registerOperator("-", "jsonb_delete", t, types.Text, function.CanFail, newJSONBKernel(deleteKey))
	registerOperator("-", "jsonb_delete", t, textArray, function.CanFail, newJSONBKernel(deleteKeys))
	registerOperator("-", "jsonb_delete", t, types.Int4, function.CanFail, newJSONBKernel(deleteElement))
	registerOperator("#-", "jsonb_delete_path", t, textArray, function.CanFail, newJSONBKernel(deleteAtPath))

	function.Register(
		function.DefineScalar(function.NewSignature("jsonb_pretty", types.Text, t), function.DefaultTraits,
			function.BuildUnary(
				func(call *function.Call, dst []byte, v string) ([]byte, error) {
					return jsonb.Value(v).AppendPretty(dst, call.Env), nil
				})),
		function.DefineScalar(function.NewSignature("json_strip_nulls", types.JSON, types.JSON), function.CanFail,
			function.BuildUnary(
				func(_ *function.Call, dst []byte, text string) ([]byte, error) {
					return jsonb.Text(text).AppendWithoutNulls(dst)
				})),
		function.DefineScalar(function.NewSignature("jsonb_strip_nulls", t, t), function.DefaultTraits,
			newJSONBKernel(stripNulls)),
	)
}

// registerOperator registers the operator symbol, whose left operand is jsonb, and the equivalent function name.
func registerOperator(symbol, name string, result, right types.T, traits function.Traits, eval function.Kernel) {
	for _, name := range []string{symbol, name} {
		function.Register(function.DefineScalar(function.NewSignature(name, result, types.JSONB, right), traits, eval))
	}
}

func newPredicateKernel(predicate func(v jsonb.Value, operand string) bool) function.Kernel {
	return function.MapBinary(func(v, operand string) int64 {
		return types.BoolToInt(predicate(jsonb.Value(v), operand))
	})
}

// hasMatchingKey reports whether v.Has(key) equals present for any non-NULL key in array.
func hasMatchingKey(v jsonb.Value, array string, present bool) bool {
	keys := types.ReadArray(array)
	for i := range keys.Len() {
		if !keys.IsNull(i) && v.HasKey(keys.GetString(i)) == present {
			return true
		}
	}
	return false
}

func getJSONBValue(arg *vector.Vector, row int) jsonb.Value { return jsonb.Value(arg.Strs[row]) }

func concatenateValues(b *jsonb.Builder, _ *function.Call, args []*vector.Vector, row int) error {
	b.AddConcatenated(getJSONBValue(args[0], row), getJSONBValue(args[1], row))
	return nil
}

func stripNulls(b *jsonb.Builder, _ *function.Call, args []*vector.Vector, row int) error {
	b.AddWithoutNulls(getJSONBValue(args[0], row))
	return nil
}

func deleteKey(b *jsonb.Builder, _ *function.Call, args []*vector.Vector, row int) error {
	return b.AddWithoutKeys(getJSONBValue(args[0], row), args[1].Strs[row])
}

func deleteKeys(b *jsonb.Builder, _ *function.Call, args []*vector.Vector, row int) error {
	keys, err := appendPathSteps(make([]string, 0, typicalPathLength), args[1].Strs[row])
	if err != nil {
		return err
	}
	return b.AddWithoutKeys(getJSONBValue(args[0], row), keys...)
}

func deleteElement(b *jsonb.Builder, _ *function.Call, args []*vector.Vector, row int) error {
	return b.AddWithoutElement(getJSONBValue(args[0], row), int(args[1].Ints[row]))
}
