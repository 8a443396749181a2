package numbers

import (
	"math"
	"strconv"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// registerCast registers a cast. If eval is nil, the types are binary-coercible.
func registerCast(from, to types.T, context function.CastContext, traits function.Traits, eval function.Kernel) {
	c := &function.Cast{From: from, To: to, Context: context}
	if eval != nil {
		c.Fn = defineScalar(to.Name, traits, eval, to, from)
	}
	function.RegisterCasts(c)
}

func init() {
	for _, t := range integerTypes {
		registerIntegerCasts(t)
	}
	registerCast(types.Float4, types.Float8, function.Implicit, 0, nil)
	registerCast(types.Float8, types.Float4, function.Assignment, cheap|canFail|monotonic, castDoubleToReal)
	for _, t := range floatTypes {
		registerCast(t, types.Numeric, function.Assignment, monotonic, castFloatToNumeric)
		registerCast(types.Numeric, t, function.Implicit, cheap|canFail|monotonic, castNumericToFloat)
	}
	registerCast(types.Bool, types.Int4, function.Explicit, cheap|injective|monotonic, evalIdentity)
	registerCast(types.Int4, types.Bool, function.Explicit, 0, function.MapUnary(castIntToBool))
	registerCast(types.Char, types.Int4, function.Explicit, injective, function.MapUnary(castCharToInt))
	registerCast(types.Int4, types.Char, function.Explicit, canFail|injective, function.LiftUnary(castIntToChar))
	for _, text := range []types.T{types.Text, types.Varchar, types.Bpchar} {
		registerCast(types.Bool, text, function.Assignment, injective|monotonic, function.MapUnary(castBoolToText))
		registerCast(types.Numeric, text, function.Assignment, 0, castNumericToText)
		registerCast(text, types.Numeric, function.Explicit, canFail, castTextToNumeric)
	}
}

func registerIntegerCasts(t types.T) {
	for _, other := range integerTypes {
		if t.Size < other.Size {
			registerCast(t, other, function.Implicit, 0, nil)
			registerCast(other, t, function.Assignment, cheap|canFail|injective|monotonic, narrowInts)
		}
	}
	for _, float := range floatTypes {
		traits := cheap | monotonic
		if t.Size < float.Size {
			traits |= injective
		}
		registerCast(t, float, function.Implicit, traits, castIntToFloat)
		registerCast(float, t, function.Assignment, cheap|canFail|monotonic, castFloatToInt)
	}
	registerCast(t, types.Numeric, function.Implicit, cheap|injective|monotonic, castIntToNumeric)
	registerCast(types.Numeric, t, function.Assignment, cheap|canFail|monotonic, castNumericToInt)
	for _, text := range []types.T{types.Text, types.Varchar, types.Bpchar} {
		registerCast(t, text, function.Assignment, injective, castIntToText)
		registerCast(text, t, function.Explicit, canFail, castTextToInt)
	}
}

func narrowInts(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.ResetLike(args[0], call.Rows)
	copy(out.Ints, args[0].Ints)
	return checkInts(call.Result, out, true)
}

func castIntToFloat(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst := vector.ResetValues[float64](out, call.Rows)
	src := args[0].Ints[:len(dst)]
	if call.Result.Is(types.Float4) {
		for i, value := range src {
			dst[i] = float64(float32(value))
		}
		return nil
	}
	for i, value := range src {
		dst[i] = float64(value)
	}
	return nil
}

func castFloatToInt(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst, limit := vector.ResetValues[int64](out, call.Rows), -float64(^call.Result.MaxInt())
	for i, value := range args[0].Floats[:len(dst)] {
		rounded := math.RoundToEven(value)
		if fits := rounded >= -limit && rounded < limit; !fits {
			return newOutOfRangeError(call.Result)
		}
		dst[i] = int64(rounded)
	}
	out.Bits = 8 * uint8(call.Result.Size)
	return nil
}

func castDoubleToReal(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	narrowFloats(vector.ResetValues[float64](out, call.Rows), args[0].Floats)
	for i, result := range out.Floats {
		if !isFiniteNonzero(result) && isFiniteNonzero(args[0].Floats[i]) {
			return checkRange(result)
		}
	}
	return nil
}

func castIntToNumeric(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.Reset(vector.FixedPoint, call.Rows)
	copy(out.Ints, args[0].Ints)
	out.Bits, out.Const = min(args[0].Bits, 8*uint8(call.Args[0].Size)), args[0].Const
	return nil
}

func castNumericToInt(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	v, dst := args[0], vector.ResetValues[int64](out, call.Rows)
	if rescaleNumerics(out, v, 0, roundHalfAway) {
		return checkInts(call.Result, out, true)
	}
	for i := range dst {
		dst[i] = 0
		if v.IsNull(i) {
			continue
		}
		d := function.GetNumeric(v, i)
		if !d.IsFinite() {
			return pgerr.New(pgerr.FeatureNotSupported, "cannot convert %s to %s", d, call.Result)
		}
		rounded, ok := d.RoundToInt64()
		dst[i] = rounded
		if !ok {
			return newOutOfRangeError(call.Result)
		}
	}
	return checkInts(call.Result, out, true)
}

func castFloatToNumeric(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	floats, digits := args[0].Floats[:call.Rows], call.Args[0].FloatDigits()
	return runBatchOperation(call, out,
		func(n *function.NumericScratch) { n.Results.ConvertFloats(floats, digits) },
		func(row int) (decimal.Decimal, error) { return decimal.ConvertFloat(floats[row], digits), nil })
}

func castNumericToFloat(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	v, dst := args[0], vector.ResetValues[float64](out, call.Rows)
	if v.Encoding == vector.FixedPoint && divideAsFloats(call.Result, dst, v) {
		return nil
	}
	for i := range dst {
		if v.IsNull(i) {
			continue
		}
		d := function.GetNumeric(v, i)
		if dst[i] = d.ToFloat(8 * int(call.Result.Size)); !isFiniteNonzero(dst[i]) && d.IsFinite() && !d.IsZero() {
			return pgerr.New(pgerr.NumericValueOutOfRange, `"%s" is out of range for type %s`, d, call.Result)
		}
	}
	return nil
}

// divideAsFloats converts the FixedPoint vector v by floating-point division. It returns false unless the coefficients
// and the divisor are exactly representable in the float type t.
func divideAsFloats(t types.T, dst []float64, v *vector.Vector) bool {
	const exactRealBits, exactRealPower = 24, 10
	isFloat4 := t.Is(types.Float4)
	maxBits, maxScale := uint8(decimal.MaxExactFloatBits), int32(decimal.MaxExactFloatPower)
	if isFloat4 {
		maxBits, maxScale = exactRealBits, exactRealPower
	}
	if v.Scale > maxScale || v.Bits > maxBits && measureBitWidth(v.Ints) > maxBits {
		return false
	}
	unit := math.Pow10(int(v.Scale))
	for i, coefficient := range v.Ints[:len(dst)] {
		dst[i] = float64(coefficient) / unit
	}
	if isFloat4 {
		narrowFloats(dst, dst)
	}
	return true
}

func castIntToText(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	const maxLength = len("-9223372036854775808")
	dst, arena := vector.ResetValues[string](out, call.Rows), out.Arena()
	for i, value := range args[0].Ints[:len(dst)] {
		dst[i] = arena.CommitString(strconv.AppendInt(arena.GetBuffer(maxLength), value, 10))
	}
	return nil
}

func castTextToInt(call *function.Call, args []*vector.Vector, out *vector.Vector) (err error) {
	dst := vector.ResetValues[int64](out, call.Rows)
	for i, text := range args[0].Strs[:len(dst)] {
		if dst[i], err = types.ParseInt(call.Result, text); err != nil {
			return err
		}
	}
	out.Bits = 8 * uint8(call.Result.Size)
	return nil
}

func castNumericToText(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		return function.GetNumeric(args[0], row).AppendText(dst), nil
	})
}

func castTextToNumeric(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return computeNumericRows(call, args, out, func(i int) (decimal.Decimal, error) {
		return decimal.Parse(args[0].Strs[i])
	})
}

func castIntToBool(i int64) int64 { return types.BoolToInt(i != 0) }

func castBoolToText(b int64) string { return strconv.FormatBool(b != 0) }

func castCharToInt(c int64) int64 { return int64(int8(c)) }

func castIntToChar(_ *function.Call, i int64) (int64, error) {
	if i != int64(int8(i)) {
		return 0, newOutOfRangeError(types.Char)
	}
	return int64(byte(i)), nil
}
