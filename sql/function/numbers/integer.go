package numbers

import (
	"math"
	"math/bits"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	for _, t := range integerTypes {
		registerBinary(t, cheap|canFail|monotonic, newIntAddKernel(1), "+")
		registerBinary(t, cheap|canFail, newIntAddKernel(-1), "-")
		registerBinary(t, cheap|canFail, multiplyInts, "*")
		registerDivision(t, cheap, divideInts, func(v types.Value) bool { return v.Int != 0 && v.Int != -1 }, "/")
		registerDivision(t, cheap, evalIntRemainder, func(v types.Value) bool { return v.Int != 0 }, "%", "mod")
		registerRangeDerivation(t)
		registerSingleRowKernels(t)
		registerUnary(t, cheap|injective|monotonic, evalIdentity, "+")
		registerUnary(t, cheap|canFail|injective, negateInts, "-")
		registerUnary(t, cheap|canFail, evalIntAbs, "@", "abs")

		registerBinary(t, cheap, evalBitAnd, "&")
		registerBinary(t, cheap, evalBitOr, "|")
		registerBinary(t, cheap, evalBitXor, "#")
		registerUnary(t, cheap|injective, evalBitNot, "~")
		function.Register(defineScalar("<<", cheap, evalShiftLeft, t, t, types.Int4),
			defineScalar(">>", cheap, evalShiftRight, t, t, types.Int4))
		if !t.Is(types.Int2) {
			registerBinary(t, canFail, function.LiftBinary(evalIntGCD), "gcd")
			registerBinary(t, canFail, function.LiftBinary(evalIntLCM), "lcm")
		}
	}
}

func newOutOfRangeError(t types.T) error {
	return pgerr.New(pgerr.NumericValueOutOfRange, "%s out of range", t)
}

// checkInts returns an out-of-range error unless noOverflow is true and results fit the integer type t.
func checkInts(t types.T, results *vector.Vector, noOverflow bool) error {
	if noOverflow && isWithinRange(results, ^t.MaxInt(), t.MaxInt()) {
		return nil
	}
	return newOutOfRangeError(t)
}

func evalIdentity(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.ResetLike(args[0], call.Rows)
	switch out.Encoding {
	case vector.Float:
		copy(out.Floats, args[0].Floats)
	case vector.Bytes:
		copy(out.Strs, args[0].Strs)
	default:
		copy(out.Ints, args[0].Ints)
	}
	return nil
}

func newIntAddKernel(sign int64) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		out.Reset(vector.Int, call.Rows)
		a, b := newTerm(args[0], 1), newTerm(args[1], sign)
		width := 8 * uint8(call.Result.Size)
		a.bits, b.bits = min(a.bits, width), min(b.bits, width)
		return checkInts(call.Result, out, addTerms(out, a, b))
	}
}

func multiplyInts(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.Reset(vector.Int, call.Rows)
	return checkInts(call.Result, out, multiplyVectors(out, args[0], args[1]))
}

// getConstantDivisor returns the reciprocal divisor for |v| if v is a constant with |v| >= 2.
func getConstantDivisor(v *vector.Vector) (divisor, bool) {
	if !v.Const || absUint64(v.Ints[0]) < 2 {
		return divisor{}, false
	}
	return newDivisor(absUint64(v.Ints[0])), true
}

func divideInts(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst := vector.ResetValues[int64](out, call.Rows)
	a, b := args[0].Ints[:len(dst)], args[1].Ints[:len(dst)]
	if d, ok := getConstantDivisor(args[1]); ok {
		d.computeQuotients(dst, a, roundTowardZero)
		if b[0] < 0 {
			kernel.MultiplyAddInts(dst, dst, -1, 0)
		}
		out.Bits = d.computeQuotientBits(args[0].Bits)
		return nil
	}
	minValue := ^call.Result.MaxInt()
	for i := range dst {
		switch x, y := a[i], b[i]; {
		case y == 0:
			return decimal.ErrDivisionByZero
		case uint64(x|y) <= math.MaxUint32: // 32-bit division is several times faster
			dst[i] = int64(uint32(x) / uint32(y))
		case x == minValue && y == -1:
			return newOutOfRangeError(call.Result)
		default:
			dst[i] = x / y
		}
	}
	out.Bits = args[0].Bits
	return nil
}

func evalIntRemainder(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst := vector.ResetValues[int64](out, call.Rows)
	a, b := args[0].Ints[:len(dst)], args[1].Ints[:len(dst)]
	if d, ok := getConstantDivisor(args[1]); ok {
		d.computeRemainders(dst, a)
		out.Bits = min(args[0].Bits, uint8(d.shift)+1)
		return nil
	}
	for i := range dst {
		switch x, y := a[i], b[i]; {
		case y == 0:
			return decimal.ErrDivisionByZero
		case uint64(x|y) <= math.MaxUint32:
			dst[i] = int64(uint32(x) % uint32(y))
		default:
			dst[i] = x % y
		}
	}
	out.Bits = min(args[0].Bits, args[1].Bits)
	return nil
}

func negateInts(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.Reset(vector.Int, call.Rows)
	return checkInts(call.Result, out, negateVector(out, args[0]))
}

// negateVector stores -v in out.Ints. It returns false on overflow.
func negateVector(out, v *vector.Vector) bool {
	return multiplyByConstant(out, v, -1) || addTermsChecked(out.Ints, newTerm(v, 0), newTerm(v, -1))
}

func evalIntAbs(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	out.Reset(vector.Int, call.Rows)
	return checkInts(call.Result, out, absVector(out, args[0]))
}

// absVector stores |v| in out.Ints. It returns false on overflow.
func absVector(out, v *vector.Vector) bool {
	var combinedBits int64
	dst := out.Ints
	for i, value := range v.Ints[:len(dst)] {
		dst[i] = int64(absUint64(value))
		combinedBits |= dst[i]
	}
	out.Bits = vector.ComputeBits(0, combinedBits)
	return combinedBits >= 0
}

// prepareBitwise initializes out for an operator whose result is no wider than its operands in two's complement.
func prepareBitwise(call *function.Call, args []*vector.Vector, out *vector.Vector) (dst, a, b []int64) {
	dst = vector.ResetValues[int64](out, call.Rows)
	last := args[len(args)-1]
	out.Bits = min(max(args[0].Bits, last.Bits)+1, vector.UnknownBits)
	return dst, args[0].Ints[:len(dst)], last.Ints[:len(dst)]
}

func evalBitAnd(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst, a, b := prepareBitwise(call, args, out)
	for i := range dst {
		dst[i] = a[i] & b[i]
	}
	if args[1].Const && b[0] >= 0 {
		out.Bits = vector.ComputeBits(0, b[0])
	}
	return nil
}

func evalBitOr(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst, a, b := prepareBitwise(call, args, out)
	for i := range dst {
		dst[i] = a[i] | b[i]
	}
	return nil
}

func evalBitXor(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst, a, b := prepareBitwise(call, args, out)
	for i := range dst {
		dst[i] = a[i] ^ b[i]
	}
	return nil
}

func evalBitNot(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst, a, _ := prepareBitwise(call, args, out)
	kernel.MultiplyAddInts(dst, a, -1, -1)
	return nil
}

// getShiftMask returns the mask that the CPU applies to a shift count for type t. A smallint is shifted as an integer.
func getShiftMask(t types.T) int64 { return 8*int64(max(t.Size, 4)) - 1 }

func evalShiftLeft(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst, a, counts := prepareBitwise(call, args, out)
	mask, unusedBits := getShiftMask(call.Result), uint(64-8*call.Result.Size)
	for i := range dst {
		dst[i] = a[i] << (counts[i] & mask & 63) << (unusedBits & 63) >> (unusedBits & 63)
	}
	out.Bits = 8 * uint8(call.Result.Size)
	return nil
}

func evalShiftRight(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	dst, a, counts := prepareBitwise(call, args, out)
	mask := getShiftMask(call.Result)
	for i := range dst {
		dst[i] = a[i] >> (counts[i] & mask & 63)
	}
	return nil
}

func evalIntGCD(call *function.Call, a, b int64) (int64, error) {
	g := computeGCD(absUint64(a), absUint64(b))
	if g > uint64(call.Result.MaxInt()) {
		return 0, newOutOfRangeError(call.Result)
	}
	return int64(g), nil
}

// computeGCD uses the binary GCD algorithm, which needs no division.
func computeGCD(a, b uint64) uint64 {
	if a == 0 || b == 0 {
		return a | b
	}
	commonShift := bits.TrailingZeros64(a | b)
	for a >>= bits.TrailingZeros64(a); b != 0; {
		b >>= bits.TrailingZeros64(b)
		a, b = min(a, b), max(a, b)-min(a, b)
	}
	return a << commonShift
}

func evalIntLCM(call *function.Call, a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	hi, lo := bits.Mul64(absUint64(a)/computeGCD(absUint64(a), absUint64(b)), absUint64(b))
	if hi != 0 || lo > uint64(call.Result.MaxInt()) {
		return 0, newOutOfRangeError(call.Result)
	}
	return int64(lo), nil
}
