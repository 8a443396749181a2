package numbers

import (
	"math"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

var (
	errOverflow  = pgerr.New(pgerr.NumericValueOutOfRange, "value out of range: overflow")
	errUnderflow = pgerr.New(pgerr.NumericValueOutOfRange, "value out of range: underflow")
)

func init() {
	for _, op := range []byte("+-*/") {
		symbol, eval := string(op), newFloatArithmeticKernel(op)
		for _, t := range floatTypes {
			registerBinary(t, cheap|canFail, eval, symbol)
		}
		// These overloads make an operation on a real and an integer or numeric resolve to double precision.
		function.Register(
			defineScalar(symbol, cheap|canFail, eval, types.Float8, types.Float4, types.Float8),
			defineScalar(symbol, cheap|canFail, eval, types.Float8, types.Float8, types.Float4))
	}
	for _, t := range floatTypes {
		registerUnary(t, cheap|injective|monotonic, evalIdentity, "+")
		registerUnary(t, cheap|injective, newFloatKernel(negateFloats, nil), "-")
		registerUnary(t, cheap, newFloatKernel(absFloats, nil), "@", "abs")
	}
}

func negateFloats(dst, x []float64) {
	for i, value := range x {
		dst[i] = -value
	}
}

func absFloats(dst, x []float64) {
	for i, value := range x {
		dst[i] = math.Abs(value)
	}
}

// newFloatArithmeticKernel returns a kernel that applies op without checks and then validates the zero and non-finite
// results. For float4, rounding the float8 result is equivalent to computing in single precision.
func newFloatArithmeticKernel(op byte) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		dst := vector.ResetValues[float64](out, call.Rows)
		a, b := args[0].Floats[:len(dst)], args[1].Floats[:len(dst)]
		applyFloatOperator(op, dst, a, b)
		if call.Result.Size == types.Float4.Size {
			narrowFloats(dst, dst)
		}
		for i, result := range dst {
			if isFiniteNonzero(result) {
				continue
			}
			if err := checkArithmetic(op, a[i], b[i], result); err != nil {
				return err
			}
		}
		return nil
	}
}

func applyFloatOperator(op byte, dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	switch op {
	case '+':
		for i := range dst {
			dst[i] = a[i] + b[i]
		}
	case '-':
		for i := range dst {
			dst[i] = a[i] - b[i]
		}
	case '*':
		for i := range dst {
			dst[i] = a[i] * b[i]
		}
	default:
		for i := range dst {
			dst[i] = a[i] / b[i]
		}
	}
}

func narrowFloats(dst, src []float64) {
	for i, value := range src[:len(dst)] {
		dst[i] = float64(float32(value))
	}
}

// isFiniteNonzero reports whether f is finite and not zero, in one comparison.
func isFiniteNonzero(f float64) bool {
	const infinity = 0x7FF << 53 // without its sign bit
	return math.Float64bits(f)<<1-1 < infinity-1
}

func isInf(f float64) bool { return math.IsInf(f, 0) }

func checkArithmetic(op byte, a, b, result float64) error {
	switch {
	case op == '/' && b == 0 && !math.IsNaN(a):
		return decimal.ErrDivisionByZero
	case !isFiniteNonzero(a) || !isFiniteNonzero(b) || result == 0 && (op == '+' || op == '-'):
		return nil
	}
	return checkRange(result)
}

// checkRange returns an overflow or underflow error if result is infinite or zero. The exact result must be finite and
// nonzero.
func checkRange(result float64) error {
	switch {
	case isInf(result):
		return errOverflow
	case result == 0:
		return errUnderflow
	}
	return nil
}
