package numbers

import (
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	t := types.Numeric
	registerBinary(t, cheap|canFail,
		withFixedPointFastPath(newFixedPointAddKernel(1), liftWithOverflowCheck(decimal.Decimal.Add)), "+")
	registerBinary(t, cheap|canFail,
		withFixedPointFastPath(newFixedPointAddKernel(-1), liftWithOverflowCheck(decimal.Decimal.Sub)), "-")
	registerBinary(t, cheap|canFail,
		withFixedPointFastPath(multiplyFixedPoint, liftWithOverflowCheck(decimal.Decimal.Mul)), "*")
	registerDivision(t, 0, liftBinaryBatch((*decimal.Batch).Div, decimal.Decimal.Div), isSafeNumericDivisor, "/")
	registerDivision(t, 0, withFixedPointFastPath(computeFixedPointRemainder, liftBinaryNumeric(decimal.Decimal.Mod)),
		isSafeNumericDivisor, "%", "mod")
	registerDivision(t, 0, liftBinaryNumeric(decimal.Decimal.DivTrunc), isSafeNumericDivisor, "div")
	registerUnary(t, cheap|injective|monotonic, evalIdentity, "+")
	registerUnary(t, cheap|injective,
		withFixedPointFastPath(liftPreservingScale(negateVector), liftInfallible(decimal.Decimal.Neg)), "-")
	registerUnary(t, cheap,
		withFixedPointFastPath(liftPreservingScale(absVector), liftInfallible(decimal.Decimal.Abs)), "@", "abs")

	registerUnary(t, cheap|monotonic, withRescaleFastPath(roundUp, liftInfallible(decimal.Decimal.Ceil)),
		"ceil", "ceiling")
	registerUnary(t, cheap|monotonic, withRescaleFastPath(roundDown, liftInfallible(decimal.Decimal.Floor)), "floor")
	for name, eval := range map[string]function.Kernel{
		"round": newRoundingKernel(roundHalfAway, decimal.Decimal.Round),
		"trunc": newRoundingKernel(roundTowardZero, decimal.Decimal.Trunc),
	} {
		function.Register(defineScalar(name, cheap|canFail|monotonic, eval, t, t),
			defineScalar(name, cheap|canFail, eval, t, t, types.Int4))
	}
	function.RegisterModifierCast(t, defineScalar("numeric", cheap|canFail|monotonic, applyNumericModifier, t, t))
}

// isSafeNumericDivisor reports whether |v| >= 1, so that dividing by v cannot overflow.
func isSafeNumericDivisor(v types.Value) bool {
	return decimal.Decode(v.Str).Abs().Cmp(decimal.NewFromInt(1)) >= 0
}

// fixedPointKernel computes the coefficients of the FixedPoint vector out from arguments that are not Bytes-encoded. It
// sets out.Scale, or returns false if the results do not fit.
type fixedPointKernel func(args []*vector.Vector, out *vector.Vector) bool

// withFixedPointFastPath returns a kernel that tries fast and runs fallback if fast does not apply or returns false.
func withFixedPointFastPath(fast fixedPointKernel, fallback function.Kernel) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		if args[0].Encoding == vector.FixedPoint && args[len(args)-1].Encoding != vector.Bytes {
			out.Reset(vector.FixedPoint, call.Rows)
			if fast(args, out) {
				return nil
			}
		}
		return fallback(call, args, out)
	}
}

// computeNumericRows computes a numeric for each row in which neither the first nor the last argument is NULL.
func computeNumericRows(
	call *function.Call, args []*vector.Vector, out *vector.Vector, f func(row int) (decimal.Decimal, error),
) error {
	first, last := args[0], args[len(args)-1]
	return function.BuildNumerics(out, call.Rows, func(n *function.NumericScratch) error {
		for row := range call.Rows {
			if first.IsNull(row) || last.IsNull(row) {
				out.SetNull(row)
				continue
			}
			d, err := f(row)
			if err != nil {
				return err
			}
			n.Results.Set(row, d)
			if row%cancellationCheckInterval == 0 && isCancelled(call) {
				return call.Ctx.Err()
			}
		}
		return nil
	})
}

// cancellationCheckInterval is a small row count, because one operation on a large numeric can take milliseconds.
const cancellationCheckInterval = 16

func isCancelled(call *function.Call) bool { return call.Ctx != nil && call.Ctx.Err() != nil }

func liftUnaryNumeric(f func(decimal.Decimal) (decimal.Decimal, error)) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		return computeNumericRows(call, args, out, func(i int) (decimal.Decimal, error) {
			return f(function.GetNumeric(args[0], i))
		})
	}
}

func liftBinaryNumeric(f func(a, b decimal.Decimal) (decimal.Decimal, error)) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		return computeNumericRows(call, args, out, func(i int) (decimal.Decimal, error) {
			return f(function.GetNumeric(args[0], i), function.GetNumeric(args[1], i))
		})
	}
}

// runBatchOperation runs batchOp on arguments without NULLs, and then f on the rows that batchOp did not compute.
func runBatchOperation(
	call *function.Call, out *vector.Vector, batchOp func(*function.NumericScratch),
	f func(row int) (decimal.Decimal, error),
) error {
	return function.BuildNumerics(out, call.Rows, func(n *function.NumericScratch) error {
		batchOp(n)
		for row := range n.Results.IteratePendingRows {
			d, err := f(row)
			if err != nil {
				return err
			}
			n.Results.Set(row, d)
			if isCancelled(call) {
				return call.Ctx.Err()
			}
		}
		return nil
	})
}

// liftUnaryBatch returns a kernel that runs batchOp, with f as the per-row fallback.
func liftUnaryBatch(
	batchOp func(results, a *decimal.Batch), f func(decimal.Decimal) (decimal.Decimal, error),
) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		return runBatchOperation(call, out,
			func(n *function.NumericScratch) { batchOp(&n.Results, n.LoadOperand(0, args[0])) },
			func(row int) (decimal.Decimal, error) { return f(function.GetNumeric(args[0], row)) })
	}
}

// liftBinaryBatch is the two-argument variant of liftUnaryBatch.
func liftBinaryBatch(
	batchOp func(results, a, b *decimal.Batch), f func(a, b decimal.Decimal) (decimal.Decimal, error),
) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		return runBatchOperation(call, out,
			func(n *function.NumericScratch) {
				batchOp(&n.Results, n.LoadOperand(0, args[0]), n.LoadOperand(1, args[1]))
			},
			func(row int) (decimal.Decimal, error) {
				return f(function.GetNumeric(args[0], row), function.GetNumeric(args[1], row))
			})
	}
}

// liftInfallible returns a kernel for an operation f that cannot fail.
func liftInfallible(f func(decimal.Decimal) decimal.Decimal) function.Kernel {
	return liftUnaryNumeric(func(d decimal.Decimal) (decimal.Decimal, error) { return f(d), nil })
}

// liftWithOverflowCheck returns a kernel for an operation f whose result may exceed the numeric digit limits.
func liftWithOverflowCheck(f func(a, b decimal.Decimal) decimal.Decimal) function.Kernel {
	return liftBinaryNumeric(func(a, b decimal.Decimal) (decimal.Decimal, error) {
		result := f(a, b)
		return result, result.CheckOverflow()
	})
}

func newFixedPointAddKernel(sign int64) fixedPointKernel {
	return func(args []*vector.Vector, out *vector.Vector) bool {
		a, b := args[0], args[1]
		out.Scale = max(a.Scale, b.Scale)
		return out.Scale-min(a.Scale, b.Scale) <= decimal.MaxInt64Power &&
			addTerms(out, newTerm(a, decimal.GetPowerOfTen(out.Scale-a.Scale)),
				newTerm(b, sign*decimal.GetPowerOfTen(out.Scale-b.Scale)))
	}
}

func multiplyFixedPoint(args []*vector.Vector, out *vector.Vector) bool {
	out.Scale = args[0].Scale + args[1].Scale
	return out.Scale <= decimal.MaxFixedPointScale && multiplyVectors(out, args[0], args[1])
}

func computeFixedPointRemainder(args []*vector.Vector, out *vector.Vector) bool {
	a, b := args[0], args[1]
	if !b.Const {
		return false
	}
	modulus, scale, ok := function.GetNumeric(b, 0).Round(max(a.Scale, b.Scale)).ToFixedPoint()
	if !ok || absUint64(modulus) < 2 || !rescaleNumerics(out, a, scale, roundTowardZero) {
		return false
	}
	newDivisor(absUint64(modulus)).computeRemainders(out.Ints, out.Ints)
	return true
}

func liftPreservingScale(f func(out, v *vector.Vector) bool) fixedPointKernel {
	return func(args []*vector.Vector, out *vector.Vector) bool {
		out.Scale = args[0].Scale
		return f(out, args[0])
	}
}

// rescaleNumerics rounds v to scale fractional digits, stores the coefficients in out.Ints, and sets out.Scale and
// out.Bits. It returns false if they might overflow.
func rescaleNumerics(out, v *vector.Vector, scale int32, mode roundingMode) bool {
	if v.Encoding == vector.Bytes {
		return rescaleEncoded(out, v, scale, mode)
	}
	scaleDelta := scale - v.Scale
	if max(scaleDelta, -scaleDelta, -scale) > decimal.MaxInt64Power || scale > decimal.MaxFixedPointScale {
		return false
	}
	out.Scale = max(scale, 0)
	if scaleDelta >= 0 {
		return multiplyByConstant(out, v, decimal.GetPowerOfTen(scaleDelta))
	}
	d := newDivisor(uint64(decimal.GetPowerOfTen(-scaleDelta)))
	d.computeQuotients(out.Ints, v.Ints, mode)
	out.Bits = d.computeQuotientBits(v.Bits)
	return scale >= 0 || multiplyByConstant(out, out, decimal.GetPowerOfTen(-scale))
}

// rescaleEncoded is the variant of rescaleNumerics for Bytes-encoded values, such as quotients, whose scales differ by
// row.
func rescaleEncoded(out, v *vector.Vector, scale int32, mode roundingMode) bool {
	if scale < 0 || scale > decimal.MaxInt64Power {
		return false
	}
	dst := out.Ints
	for i, encoded := range v.Strs[:len(dst)] {
		coefficient, from, ok := decimal.DecodeFixedPoint(encoded)
		switch droppedDigits := from - scale; {
		case v.IsNull(i):
			dst[i] = 0
		case ok && droppedDigits >= 0 && droppedDigits <= decimal.MaxInt64Power:
			unit, sign := uint64(decimal.GetPowerOfTen(droppedDigits)), coefficient>>63
			dst[i] = int64((absUint64(coefficient)+mode.computeBias(unit, sign))/unit) ^ sign - sign
		default:
			if dst[i], ok = mode.roundToCoefficient(decimal.Decode(encoded), scale); !ok {
				return false
			}
		}
	}
	out.Scale, out.Bits = scale, measureBitWidth(dst)
	return true
}

// computeBias returns the addend that makes truncating division of a magnitude by unit round according to mode. sign is
// 0 or -1.
func (mode roundingMode) computeBias(unit uint64, sign int64) uint64 {
	switch mode {
	case roundHalfAway:
		return unit / 2
	case roundUp:
		return (unit - 1) &^ uint64(sign)
	case roundDown:
		return (unit - 1) & uint64(sign)
	}
	return 0
}

// roundToCoefficient rounds d to scale. It returns false unless the result has an int64 coefficient at that scale.
func (mode roundingMode) roundToCoefficient(d decimal.Decimal, scale int32) (int64, bool) {
	switch mode {
	case roundHalfAway:
		d = d.Round(scale)
	case roundTowardZero:
		d = d.Trunc(scale)
	case roundUp:
		d = d.Ceil()
	case roundDown:
		d = d.Floor()
	}
	coefficient, got, ok := d.ToFixedPoint()
	return coefficient, ok && got == scale
}

// getTargetScale returns the second argument at row, or zero if there is none.
func getTargetScale(args []*vector.Vector, row int) int32 {
	if len(args) == 1 {
		return 0
	}
	return int32(max(args[1].Ints[row], -2*decimal.MaxIntegerDigits))
}

// withRescaleFastPath returns a kernel that rounds a batch to a constant scale, and runs fallback if the scale varies
// or the results do not fit.
func withRescaleFastPath(mode roundingMode, fallback function.Kernel) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		out.Reset(vector.FixedPoint, call.Rows)
		if (len(args) == 1 || args[1].Const) && rescaleNumerics(out, args[0], getTargetScale(args, 0), mode) {
			return nil
		}
		return fallback(call, args, out)
	}
}

func newRoundingKernel(mode roundingMode, round func(decimal.Decimal, int32) decimal.Decimal) function.Kernel {
	return withRescaleFastPath(mode, func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		return computeNumericRows(call, args, out, func(i int) (decimal.Decimal, error) {
			result := round(function.GetNumeric(args[0], i), getTargetScale(args, i))
			return result, result.CheckOverflow()
		})
	})
}

func applyNumericModifier(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	mod, v := call.Result.Mod, args[0]
	if mod == types.NoMod {
		return evalIdentity(call, args, out)
	}
	if precision, scale := types.DecodeNumericModifier(mod); scale >= 0 {
		out.Reset(vector.FixedPoint, call.Rows)
		if rescaleNumerics(out, v, scale, roundHalfAway) && isWithinPrecision(out, precision) {
			return nil
		}
	}
	return computeNumericRows(call, args, out, func(i int) (decimal.Decimal, error) {
		return types.ApplyNumericModifier(function.GetNumeric(v, i), mod)
	})
}

// isWithinPrecision reports whether no coefficient has more digits than precision.
func isWithinPrecision(v *vector.Vector, precision int32) bool {
	return precision > decimal.MaxInt64Power ||
		isWithinRange(v, 1-decimal.GetPowerOfTen(precision), decimal.GetPowerOfTen(precision)-1)
}
