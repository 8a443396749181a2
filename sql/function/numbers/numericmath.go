package numbers

import (
	"math/big"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	t := types.Numeric
	registerUnary(t, canFail, liftUnaryBatch((*decimal.Batch).Sqrt, decimal.Decimal.Sqrt), "sqrt")
	registerUnary(t, canFail, liftUnaryBatch((*decimal.Batch).Exp, decimal.Decimal.Exp), "exp")
	registerUnary(t, canFail, liftUnaryBatch((*decimal.Batch).Ln, decimal.Decimal.Ln), "ln")
	registerUnary(t, canFail, evalNumericLog10, "log", "log10")
	registerBinary(t, canFail, function.SwapArguments(logKernel), "log")
	registerBinary(t, canFail, liftBinaryBatch((*decimal.Batch).Pow, decimal.Decimal.Pow), "^", "power", "pow")
	registerBinary(t, 0, liftWithOverflowCheck(decimal.Decimal.ComputeGCD), "gcd")
	registerBinary(t, canFail, liftWithOverflowCheck(decimal.Decimal.ComputeLCM), "lcm")
	registerUnary(t, cheap|monotonic,
		withFixedPointFastPath(computeFixedPointSigns, liftInfallible(computeNumericSign)), "sign")
	registerUnary(t, injective|monotonic, liftInfallible(decimal.Decimal.TrimScale), "trim_scale")
	function.Register(
		defineScalar("scale", function.ReturnsNull, newScaleKernel(decimal.Decimal.Scale), types.Int4, t),
		defineScalar("min_scale", function.ReturnsNull,
			newScaleKernel(func(d decimal.Decimal) int32 { return d.TrimScale().Scale() }), types.Int4, t),
		defineScalar("factorial", canFail, evalFactorial, t, types.Int8),
	)
}

var logKernel = liftBinaryBatch((*decimal.Batch).Log, decimal.Decimal.Log)

func evalNumericLog10(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	ten := function.GetScratch[vector.Vector](call)
	ten.Fill(types.Numeric, types.NewStringValue(decimal.NewFromInt(10).Encode()), call.Rows)
	return logKernel(call, []*vector.Vector{args[0], ten}, out)
}

func computeNumericSign(d decimal.Decimal) decimal.Decimal {
	if d.IsNaN() {
		return d
	}
	return decimal.NewFromInt(int64(d.Sign()))
}

func computeFixedPointSigns(args []*vector.Vector, out *vector.Vector) bool {
	for i, coefficient := range args[0].Ints[:len(out.Ints)] {
		out.Ints[i] = min(max(coefficient, -1), 1)
	}
	out.Bits = 1
	return true
}

func newScaleKernel(scale func(decimal.Decimal) int32) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		for i := range vector.ResetValues[int64](out, call.Rows) {
			if d := function.GetNumeric(args[0], i); d.IsFinite() {
				out.Ints[i] = int64(scale(d))
			} else {
				out.SetNull(i)
			}
		}
		return nil
	}
}

func evalFactorial(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	const maxInt64Arg, maxNumericArg = 20, 32177 // the largest n whose factorial fits each type
	return computeNumericRows(call, args, out, func(i int) (decimal.Decimal, error) {
		switch n := args[0].Ints[i]; {
		case n < 0:
			return decimal.Decimal{}, pgerr.New(pgerr.NumericValueOutOfRange,
				"factorial of a negative number is undefined")
		case n > maxNumericArg:
			return decimal.Decimal{}, decimal.ErrOverflow
		case n > maxInt64Arg:
			return decimal.NewFromBigInt(new(big.Int).MulRange(1, n), 0), nil
		default:
			result := int64(1)
			for ; n > 1; n-- {
				result *= n
			}
			return decimal.NewFromInt(result), nil
		}
	})
}
