package decimal

import (
	"math"
	"math/big"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The errors for arguments outside a function's argument range. The float functions use them too.
var (
	ErrNegativeRoot  = pgerr.New(pgerr.InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
	ErrLogOfZero     = pgerr.New(pgerr.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	ErrLogOfNegative = pgerr.New(pgerr.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
	ErrZeroPower     = pgerr.New(pgerr.InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined")
	ErrComplexPower  = pgerr.New(pgerr.InvalidArgumentForPowerFunction,
		"a negative number raised to a non-integer power yields a complex result")
)

var one = NewFromInt(1)

const (
	// maxExponent is the x at and above which e^x is an overflow and e^-x underflows to zero.
	maxExponent = 6000
	// log10E has PostgreSQL's digits, on which its choice of scale for exact powers of ten depends.
	log10E = 0.434294481903252
)

// chooseScale returns the scale of an inexact result of about 10^weight: at least operandScale, and at most
// maxChosenScale.
func chooseScale(weight, operandScale int32) int32 {
	return min(max(significantDigits-weight, operandScale), maxChosenScale)
}

// Sqrt returns the square root.
func (d Decimal) Sqrt() (Decimal, error) {
	switch {
	case d.negative:
		return Decimal{}, ErrNegativeRoot
	case d.kind != finite:
		return d, nil
	}
	groupWeight, _ := d.findLeadingGroup()
	return d.SqrtToScale(chooseScale(estimateRootWeight(groupWeight), d.scale)), nil
}

func estimateRootWeight(groupWeight int32) int32 { return groupWeight*(groupDigits/2) + 1 }

// SqrtToScale returns the square root of the finite, non-negative d, rounded to scale.
func (d Decimal) SqrtToScale(scale int32) Decimal {
	if shift := 2*scale - d.scale; shift >= 0 && d.large == nil {
		if square, ok := d.small.multiplyByPowerOfTen(shift); ok && square.hi>>62 == 0 {
			return newFromUint128(uint128{lo: square.computeRoundedSqrt()}, scale, false)
		}
	}
	workingScale := max(scale, d.scale/2) + 1
	square := d.rescaleCoefficient(2 * workingScale)
	return NewFromBigInt(square.Sqrt(square), workingScale).Round(scale)
}

// estimateLog10 estimates the decimal logarithm of a finite |d| that is not zero.
func (d Decimal) estimateLog10() float64 {
	groupWeight := (d.ComputeMagnitude() - 1) >> 2
	return math.Log10(d.Abs().ShiftPoint(-groupDigits*groupWeight).ToFloat(64)) + float64(groupDigits*groupWeight)
}

// estimateLnWeight estimates the decimal logarithm of ln(d), rounded toward zero.
func (d Decimal) estimateLnWeight() int32 {
	switch distance := d.Sub(one).Abs(); {
	case distance.IsZero():
		return 0
	case distance.Cmp(NewFixedPoint(1, 1)) <= 0:
		return distance.ComputeMagnitude() - 1
	}
	return int32(math.Log10(math.Abs(d.estimateLog10() * math.Ln10)))
}

// Exp returns e^d.
func (d Decimal) Exp() (Decimal, error) {
	switch {
	case d.IsInf() && d.negative:
		return Decimal{}, nil
	case d.kind != finite:
		return d, nil
	}
	x := d.ToFloat(64)
	if math.Abs(x) >= maxExponent {
		return handleOverflowOrUnderflow(x)
	}
	weight := int32(x * log10E)
	scale := chooseScale(weight, d.scale)
	if result, ok := tryDoubleDouble(weight+scale, scale, d, d,
		func(x, _ doubleDouble) doubleDouble { return x.Exp() }); ok {
		return result, nil
	}
	precision := computePrecisionBits(weight + scale)
	return roundFloat(computeBigExp(d.toBigFloat(precision), precision), scale), nil
}

// handleOverflowOrUnderflow returns the result of a power that is out of range: ErrOverflow if logarithm is positive,
// otherwise zero.
func handleOverflowOrUnderflow(logarithm float64) (Decimal, error) {
	if logarithm > 0 {
		return Decimal{}, ErrOverflow
	}
	return NewFixedPoint(0, maxChosenScale), nil
}

func (d Decimal) checkLogArgument() error {
	switch {
	case d.negative:
		return ErrLogOfNegative
	case d.IsZero():
		return ErrLogOfZero
	}
	return nil
}

// Ln returns the natural logarithm.
func (d Decimal) Ln() (Decimal, error) {
	if err := d.checkLogArgument(); err != nil || d.kind != finite {
		return d, err
	}
	return d.computeLn(chooseScale(d.estimateLnWeight(), d.scale)), nil
}

func (d Decimal) computeLn(scale int32) Decimal {
	if result, ok := tryDoubleDouble(scale+2, scale, d, d,
		func(x, _ doubleDouble) doubleDouble { return x.Log() }); ok {
		return result
	}
	return roundFloat(d.computeBigLn(computePrecisionBits(scale)), scale)
}

// Log returns the logarithm of d to base.
func (d Decimal) Log(base Decimal) (Decimal, error) {
	switch {
	case d.IsNaN() || base.IsNaN():
		return NaN(), nil
	case base.checkLogArgument() != nil:
		return d, base.checkLogArgument()
	case d.checkLogArgument() != nil:
		return d, d.checkLogArgument()
	case base.IsInf():
		return divideSpecial(d, base)
	case d.IsInf():
		return d, nil
	case base.Cmp(one) == 0:
		return d, ErrDivisionByZero
	}
	baseWeight := base.estimateLnWeight()
	weight := d.estimateLnWeight() - baseWeight
	scale := chooseScale(weight, max(d.scale, base.scale))
	digits := scale + max(weight, 0) + max(-baseWeight, 0) + 2
	if result, ok := tryDoubleDouble(digits, scale, d, base,
		func(x, b doubleDouble) doubleDouble { return x.Log().Div(b.Log()) }); ok {
		return result, nil
	}
	quotient := d.computeBigLn(computePrecisionBits(digits))
	return roundFloat(quotient.Quo(quotient, base.computeBigLn(computePrecisionBits(digits))), scale), nil
}

// Pow returns d^e.
func (d Decimal) Pow(e Decimal) (Decimal, error) {
	switch {
	case d.IsNaN() && e.IsZero(), e.kind != finite && d.Cmp(one) == 0:
		return one, nil
	case d.IsNaN() || e.IsNaN():
		return NaN(), nil
	case d.IsZero() && e.negative:
		return d, ErrZeroPower
	case d.negative && e.kind == finite && !e.IsInteger():
		return d, ErrComplexPower
	}
	result, err := d.Abs().computeNonNegativePower(e)
	if d.negative && e.kind == finite {
		if parity, _ := e.Mod(NewFromInt(2)); !parity.IsZero() {
			result = result.Neg()
		}
	}
	return result, err
}

func (d Decimal) computeNonNegativePower(e Decimal) (Decimal, error) {
	if d.IsInf() || e.IsInf() {
		switch d.Cmp(one) * e.Sign() {
		case 0:
			return one, nil
		case 1:
			return Inf(1), nil
		}
		return Decimal{}, nil
	}
	if n, ok := e.RoundToInt64(); ok && n == int64(int32(n)) && e.IsInteger() {
		return d.computeIntegerPower(n, max(d.scale, e.scale))
	}
	if d.IsZero() {
		return NewFixedPoint(0, significantDigits), nil
	}
	const estimateDigits = 8
	estimateScale := max(estimateDigits-d.estimateLnWeight(), 0)
	logarithm := d.computeLn(estimateScale).Mul(e).Round(estimateScale).ToFloat(64)
	if math.Abs(logarithm) >= maxExponent {
		return handleOverflowOrUnderflow(logarithm)
	}
	weight := int32(logarithm * log10E)
	scale := chooseScale(weight, max(d.scale, e.scale))
	digits := max(weight+scale, 0) + max(e.ComputeMagnitude(), 0) + 2
	if result, ok := tryDoubleDouble(digits, scale, d, e,
		func(x, y doubleDouble) doubleDouble { return x.Log().Mul(y).Exp() }); ok {
		return result, nil
	}
	if d.Cmp(one) == 0 { // the only base whose exponent may have any number of digits
		return one.Round(scale), nil
	}
	precision := computePrecisionBits(digits)
	exponent := d.computeBigLn(precision)
	return roundFloat(computeBigExp(exponent.Mul(exponent, e.toBigFloat(precision)), precision), scale), nil
}

func (d Decimal) computeIntegerPower(n int64, operandScale int32) (Decimal, error) {
	const exactDigits = 2000
	var weight float64
	if !d.IsZero() {
		weight = float64(n) * d.estimateLog10()
	}
	if weight > MaxIntegerDigits || weight+1 < -maxChosenScale {
		return handleOverflowOrUnderflow(weight)
	}
	scale, absExponent := chooseScale(int32(weight), operandScale), max(n, -n)
	if d = d.TrimScale(); d.IsZero() || absExponent*int64(d.ComputeMagnitude()+2*d.scale) <= exactDigits {
		power := exponentiateBySquaring(d, one, absExponent, Decimal.Mul)
		if n < 0 {
			return one.DivToScale(power, scale), nil
		}
		return power.Round(scale), nil
	}
	precision := computePrecisionBits(int32(weight) + scale)
	unit := one.toBigFloat(precision)
	power := exponentiateBySquaring(d.toBigFloat(precision), unit, absExponent, func(a, b *big.Float) *big.Float {
		return new(big.Float).Mul(a, b)
	})
	if n < 0 {
		power = new(big.Float).Quo(unit, power)
	}
	result := roundFloat(power, scale)
	return result, result.CheckOverflow()
}

// exponentiateBySquaring returns base^n by repeated squaring.
func exponentiateBySquaring[N any](base, unit N, n int64, mul func(a, b N) N) N {
	for result := unit; ; base = mul(base, base) {
		if n&1 != 0 {
			result = mul(result, base)
		}
		if n >>= 1; n == 0 {
			return result
		}
	}
}

// ComputeGCD returns the greatest common divisor of d and e, or NaN if either is not finite.
func (d Decimal) ComputeGCD(e Decimal) Decimal {
	if d.kind != finite || e.kind != finite {
		return NaN()
	}
	a, b, scale, ok := alignScales(d, e)
	if !ok {
		return NewFromBigInt(new(big.Int).GCD(nil, nil, d.rescaleCoefficient(scale), e.rescaleCoefficient(scale)),
			scale)
	}
	for !b.isZero() {
		_, remainder := a.divMod(b)
		a, b = b, remainder
	}
	return newFromUint128(a, scale, false)
}

// ComputeLCM returns the least common multiple of d and e, or NaN if either is not finite.
func (d Decimal) ComputeLCM(e Decimal) Decimal {
	divisor := d.ComputeGCD(e)
	if divisor.kind != finite || divisor.IsZero() {
		return divisor
	}
	return d.DivToScale(divisor, 0).Mul(e).Abs().Round(divisor.scale)
}
