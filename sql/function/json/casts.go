package json

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	parse := newJSONBKernel(func(b *jsonb.Builder, call *function.Call, args []*vector.Vector, row int) error {
		if err := call.Env.CheckParseMemory(args[0].Strs[row]); err != nil {
			return err
		}
		return b.AddText(args[0].Strs[row])
	})
	registerCast(types.JSON, types.JSONB, function.Assignment, function.CanFail, parse)
	registerCast(types.Text, types.JSONB, function.Explicit, function.CanFail, parse)
	registerCast(types.JSONB, types.JSON, function.Assignment, function.DefaultTraits, function.PrintText)
	function.RegisterCasts(&function.Cast{From: types.JSON, To: types.Text, Context: function.Assignment})
	registerCast(types.JSONB, types.Bool, function.Explicit, function.CanFail,
		function.LiftUnary(func(_ *function.Call, v string) (int64, error) {
			return types.BoolToInt(jsonb.Value(v) == jsonb.True), checkCast(jsonb.Value(v), jsonb.Boolean, types.Bool)
		}))
	registerCast(types.JSONB, types.Numeric, function.Explicit, function.CanFail, castToNumeric)
	for _, t := range []types.T{types.Int2, types.Int4, types.Int8, types.Float4, types.Float8} {
		registerCast(types.JSONB, t, function.Explicit, function.CanFail, castViaNumeric)
	}
}

func registerCast(from, to types.T, context function.CastContext, traits function.Traits, eval function.Kernel) {
	fn := function.DefineScalar(function.NewSignature(to.Name, to, from), traits, eval)
	function.RegisterCasts(&function.Cast{From: from, To: to, Context: context, Fn: fn})
}

func checkCast(v jsonb.Value, required jsonb.Kind, to types.T) error {
	if v.Kind() != required {
		return newInvalidParameterError("cannot cast jsonb %s to type %s", v.Kind(), to.WithoutModifier())
	}
	return nil
}

func castToNumeric(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	for row := range vector.ResetValues[string](out, call.Rows) {
		v := getJSONBValue(args[0], row)
		if err := checkCast(v, jsonb.Number, call.Result); err != nil {
			return err
		}
		out.Strs[row] = v.Content()
	}
	return nil
}

func castViaNumeric(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	numerics := function.GetScratch[vector.Vector](call)
	if err := castToNumeric(call, args, numerics); err != nil {
		return err
	}
	numericCast, _ := function.FindCast(types.Numeric, call.Result)
	inner := function.Call{Context: call.Context, Args: []types.T{types.Numeric}, Result: call.Result, Rows: call.Rows}
	return numericCast.Fn.Eval(&inner, []*vector.Vector{numerics}, out)
}
