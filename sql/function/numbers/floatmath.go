package numbers

import (
	"math"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/floatmath"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	t := types.Float8
	registerUnary(t, cheap|monotonic, newFloatKernel(ceilFloats, nil), "ceil", "ceiling")
	registerUnary(t, cheap|monotonic, newFloatKernel(floorFloats, nil), "floor")
	registerUnary(t, cheap|monotonic, newFloatKernel(roundFloats, nil), "round")
	registerUnary(t, cheap|monotonic, newFloatKernel(truncateFloats, nil), "trunc")
	registerUnary(t, cheap, newFloatKernel(mapFloats(computeSign), nil), "sign")
	registerUnary(t, canFail, newFloatKernel(sqrtFloats, checkSqrtArgument), "sqrt", "|/")
	registerUnary(t, 0, newFloatKernel(mapFloats(floatmath.Cbrt), nil), "cbrt", "||/")
	registerUnary(t, canFail, newFloatKernel(mapFloats(floatmath.Exp), checkResultRange), "exp")
	registerUnary(t, canFail, newFloatKernel(mapFloats(floatmath.Log), checkLogArgument), "ln")
	registerUnary(t, canFail, newFloatKernel(mapFloats(floatmath.Log10), checkLogArgument), "log", "log10")
	registerBinary(t, canFail, evalPower, "^", "power", "pow")

	function.Register(defineScalar("pi", cheap, evalPi, t))
	registerUnary(t, canFail, newFloatKernel(mapFloats(convertToDegrees), checkResultRange), "degrees")
	registerUnary(t, canFail, newFloatKernel(mapFloats(convertToRadians), checkResultRange), "radians")
	for name, f := range map[string]sliceFunc{
		"sin": mapFloats(floatmath.Sin), "cos": mapFloats(floatmath.Cos), "tan": mapFloats(floatmath.Tan),
		"cot":  mapFloats(computeCotangent),
		"asin": mapFloats(floatmath.Asin), "acos": mapFloats(floatmath.Acos), "acosh": mapFloats(floatmath.Acosh),
		"atanh": mapFloats(math.Atanh),
		"sind":  mapFloats(computeSinDegrees), "cosd": mapFloats(computeCosDegrees),
		"tand": mapFloats(computeTanDegrees), "cotd": mapFloats(computeCotDegrees),
		"asind": mapFloats(computeAsinDegrees), "acosd": mapFloats(computeAcosDegrees),
	} {
		registerUnary(t, canFail, newFloatKernel(f, checkArgumentRange), name)
	}
	for name, f := range map[string]sliceFunc{
		"atan": mapFloats(floatmath.Atan), "sinh": mapFloats(floatmath.Sinh), "cosh": mapFloats(floatmath.Cosh),
		"tanh":  mapFloats(floatmath.Tanh),
		"asinh": mapFloats(floatmath.Asinh), "erf": mapFloats(math.Erf), "erfc": mapFloats(math.Erfc),
		"atand": mapFloats(computeAtanDegrees),
	} {
		registerUnary(t, 0, newFloatKernel(f, nil), name)
	}
	registerBinary(t, 0, function.MapBinary(floatmath.Atan2), "atan2")
	registerBinary(t, 0, function.MapBinary(computeAtan2Degrees), "atan2d")
}

// sliceFunc applies a function to each element of x and stores the results in dst, which has the same length.
type sliceFunc func(dst, x []float64)

// newFloatKernel returns a kernel that applies f and then calls check, if not nil, for each zero or non-finite result.
func newFloatKernel(f sliceFunc, check func(x, result float64) error) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		dst := vector.ResetValues[float64](out, call.Rows)
		x := args[0].Floats[:len(dst)]
		f(dst, x)
		if check == nil {
			return nil
		}
		for i, result := range dst {
			if isFiniteNonzero(result) {
				continue
			}
			if err := check(x[i], result); err != nil {
				return err
			}
		}
		return nil
	}
}

func mapFloats(f func(float64) float64) sliceFunc {
	return func(dst, x []float64) {
		for i, value := range x {
			dst[i] = f(value)
		}
	}
}

// These operations are single instructions, so the indirect call in mapFloats would make them several times slower.

func ceilFloats(dst, x []float64) {
	for i, value := range x {
		dst[i] = math.Ceil(value)
	}
}

func floorFloats(dst, x []float64) {
	for i, value := range x {
		dst[i] = math.Floor(value)
	}
}

func roundFloats(dst, x []float64) {
	for i, value := range x {
		dst[i] = math.RoundToEven(value)
	}
}

func truncateFloats(dst, x []float64) {
	for i, value := range x {
		dst[i] = math.Trunc(value)
	}
}

func sqrtFloats(dst, x []float64) {
	for i, value := range x {
		dst[i] = math.Sqrt(value)
	}
}

func computeSign(x float64) float64 { return float64(types.BoolToInt(x > 0) - types.BoolToInt(x < 0)) }

func computeCotangent(x float64) float64 { return 1 / floatmath.Tan(x) }

func evalPi(call *function.Call, _ []*vector.Vector, out *vector.Vector) error {
	out.Fill(types.Float8, types.NewFloatValue(math.Pi), call.Rows)
	return nil
}

func evalPower(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst := vector.ResetValues[float64](out, call.Rows)
	x, y := args[0].Floats[:len(dst)], args[1].Floats[:len(dst)]
	if args[1].Const && y[0] == 2 {
		applyFloatOperator('*', dst, x, x)
	} else {
		for i := range dst {
			dst[i] = floatmath.Pow(x[i], y[i])
		}
	}
	for i, result := range dst {
		switch {
		case isFiniteNonzero(result) || math.IsNaN(y[i]):
		case x[i] == 0 && y[i] < 0:
			return decimal.ErrZeroPower
		case x[i] < 0 && y[i] != math.Floor(y[i]):
			return decimal.ErrComplexPower
		case isFiniteNonzero(x[i]) && isFiniteNonzero(y[i]):
			return checkRange(result)
		}
	}
	return nil
}

func checkSqrtArgument(x, _ float64) error {
	if x < 0 {
		return decimal.ErrNegativeRoot
	}
	return nil
}

func checkLogArgument(x, _ float64) error {
	switch {
	case x == 0:
		return decimal.ErrLogOfZero
	case x < 0:
		return decimal.ErrLogOfNegative
	}
	return nil
}

func checkResultRange(x, result float64) error {
	if isFiniteNonzero(x) {
		return checkRange(result)
	}
	return nil
}

func checkArgumentRange(x, result float64) error {
	if math.IsNaN(result) && !math.IsNaN(x) {
		return pgerr.New(pgerr.NumericValueOutOfRange, "input is out of range")
	}
	return nil
}
