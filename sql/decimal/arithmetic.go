package decimal

import (
	"math/big"
	"math/bits"
)

// Add returns d + e, at the larger of their scales.
func (d Decimal) Add(e Decimal) Decimal {
	switch {
	case d.kind == finite && e.kind == finite:
	case e.kind == finite:
		return d
	case d.kind == finite || d.metadata == e.metadata:
		return e
	default:
		return NaN()
	}
	a, b, scale, ok := alignScales(d, e)
	switch {
	case !ok:
	case d.negative == e.negative:
		if sum, ok := a.add(b); ok {
			return newFromUint128(sum, scale, d.negative)
		}
	case a.isLess(b):
		return newFromUint128(b.sub(a), scale, e.negative)
	default:
		return newFromUint128(a.sub(b), scale, d.negative)
	}
	sum := d.rescaleCoefficient(scale)
	return NewFromBigInt(sum.Add(sum, e.rescaleCoefficient(scale)), scale)
}

// Sub returns d - e, at the larger of their scales.
func (d Decimal) Sub(e Decimal) Decimal { return d.Add(e.Neg()) }

// Mul returns d × e, at the sum of their scales, rounded to MaxScale if that is smaller.
func (d Decimal) Mul(e Decimal) Decimal {
	product := d.MulExact(e)
	if product.scale > MaxScale {
		return product.Round(MaxScale)
	}
	return product
}

// MulExact is Mul for an intermediate result, whose scale may be too large to encode.
func (d Decimal) MulExact(e Decimal) Decimal {
	if d.kind != finite || e.kind != finite {
		if d.IsNaN() || e.IsNaN() || d.IsZero() || e.IsZero() {
			return NaN()
		}
		return Inf(d.Sign() * e.Sign())
	}
	if product, ok := d.small.mul(e.small); ok && d.large == nil && e.large == nil {
		return newFromUint128(product, d.scale+e.scale, d.negative != e.negative)
	}
	product := d.CopyCoefficient()
	return NewFromBigInt(product.Mul(product, e.CopyCoefficient()), d.scale+e.scale)
}

// significantDigits is the minimum precision of an inexact result, which is then at least as precise as a float8.
const significantDigits = 16

// Div returns d / e, rounded to at least 16 significant digits and at least the scale of both operands.
func (d Decimal) Div(e Decimal) (Decimal, error) {
	if d.kind != finite || e.kind != finite || e.IsZero() {
		return divideSpecial(d, e)
	}
	weightD, leadD := d.findLeadingGroup()
	weightE, leadE := e.findLeadingGroup()
	quotient := d.divideWithMode(e, chooseQuotientScale(weightD-weightE, leadD <= leadE, max(d.scale, e.scale)),
		halfAwayFromZero)
	return quotient, quotient.CheckOverflow()
}

// DivToScale returns d / e rounded to scale. Both must be finite, and e must be nonzero.
func (d Decimal) DivToScale(e Decimal, scale int32) Decimal {
	return d.divideWithMode(e, scale, halfAwayFromZero)
}

// DivTrunc returns the integer part of d / e.
func (d Decimal) DivTrunc(e Decimal) (Decimal, error) {
	if d.kind != finite || e.kind != finite || e.IsZero() {
		return divideSpecial(d, e)
	}
	quotient := d.divideWithMode(e, 0, towardZero)
	return quotient, quotient.CheckOverflow()
}

func divideSpecial(d, e Decimal) (Decimal, error) {
	switch {
	case d.IsNaN() || e.IsNaN() || d.IsInf() && e.IsInf():
		return NaN(), nil
	case e.IsZero():
		return Decimal{}, ErrDivisionByZero
	case d.IsInf():
		return Inf(d.Sign() * e.Sign()), nil
	}
	return Decimal{}, nil
}

// Mod returns the remainder of DivTrunc, which has d's sign.
func (d Decimal) Mod(e Decimal) (Decimal, error) {
	switch {
	case d.IsNaN() || e.IsNaN():
		return NaN(), nil
	case e.IsZero():
		return Decimal{}, ErrDivisionByZero
	case d.IsInf():
		return NaN(), nil
	case e.IsInf():
		return d, nil
	}
	a, b, scale, ok := alignScales(d, e)
	if ok {
		_, remainder := a.divMod(b)
		return newFromUint128(remainder, scale, d.negative), nil
	}
	remainder := d.rescaleCoefficient(scale)
	return NewFromBigInt(remainder.Rem(remainder, e.rescaleCoefficient(scale)), scale), nil
}

// groupDigits is the number of decimal digits in one base-10000 digit group of PostgreSQL's numeric, aligned at the
// decimal point. The groups determine result scales and the binary format. The weight of a group is its power of 10000.
const groupDigits = 4

// chooseQuotientScale returns the result scale of a division. It estimates the quotient's magnitude from the operands'
// leading groups.
func chooseQuotientScale(weightDifference int32, leadNotGreater bool, operandScale int32) int32 {
	var borrow int32 // a separate variable compiles to branch-free code
	if leadNotGreater {
		borrow = 1
	}
	return chooseScale(groupDigits*(weightDifference-borrow), operandScale)
}

// findLeadingGroup64 is findLeadingGroup for a coefficient of at most 2^63.
func findLeadingGroup64(coefficient uint64, scale int32) (weight int32, value uint64) {
	if coefficient == 0 {
		return 0, 0
	}
	weight = computeLeadingWeight(coefficient, scale)
	trailingDigits := scale + groupDigits*weight
	return weight, coefficient * powersOfTen[max(-trailingDigits, 0)].lo / powersOfTen[max(trailingDigits, 0)].lo
}

// computeLeadingWeight returns the weight of the leading group. coefficient must be in [1, 2^63].
func computeLeadingWeight(coefficient uint64, scale int32) int32 {
	digits := bits.Len64(coefficient) * 1233 >> 12
	_, borrow := bits.Sub64(coefficient, powersOfTen[digits].lo, 0)
	return (int32(digits) - int32(borrow) - scale) >> 2
}

// findLeadingGroup returns the first nonzero digit group and its weight: |d| is approximately value × 10000^weight.
func (d Decimal) findLeadingGroup() (weight int32, value uint64) {
	if d.large == nil && d.small.hi|d.small.lo>>63 == 0 {
		return findLeadingGroup64(d.small.lo, d.scale)
	}
	weight = (d.ComputeMagnitude() - 1) >> 2
	trailingDigits := d.scale + groupDigits*weight
	if d.large != nil {
		return weight, new(big.Int).Quo(d.large, computeBigPowerOfTen(trailingDigits)).Uint64()
	}
	lead, _ := d.small.divMod(powersOfTen[trailingDigits])
	return weight, lead.lo
}

type roundingMode uint8

const (
	halfAwayFromZero roundingMode = iota
	towardZero
	awayFromZero
)

// computeThreshold returns the minimum remainder of a division by unit, a power of ten, for which mode rounds the
// magnitude up.
func (mode roundingMode) computeThreshold(unit uint64) uint64 {
	switch mode {
	case halfAwayFromZero:
		return unit / 2
	case awayFromZero:
		return 1
	}
	return unit
}

// divideWithMode returns d / e rounded to scale with mode. d and e must be finite, and scale non-negative.
func (d Decimal) divideWithMode(e Decimal, scale int32, mode roundingMode) Decimal {
	shift := scale + e.scale - d.scale
	dividendShift, divisorShift := max(shift, 0), max(-shift, 0)
	a, fitsA := d.small.multiplyByPowerOfTen(dividendShift)
	b, fitsB := e.small.multiplyByPowerOfTen(divisorShift)
	if fitsA && fitsB && d.large == nil && e.large == nil {
		quotient, remainder := a.divMod(b)
		if mode == halfAwayFromZero && !remainder.isLess(b.sub(remainder)) ||
			mode == awayFromZero && !remainder.isZero() {
			quotient, _ = quotient.add(uint128{lo: 1})
		}
		return newFromUint128(quotient, scale, d.negative != e.negative)
	}
	quotient, divisor := d.Abs().rescaleCoefficient(d.scale+dividendShift),
		e.Abs().rescaleCoefficient(e.scale+divisorShift)
	_, remainder := quotient.QuoRem(quotient, divisor, new(big.Int))
	if mode == halfAwayFromZero && remainder.Lsh(remainder, 1).Cmp(divisor) >= 0 ||
		mode == awayFromZero && remainder.Sign() != 0 {
		quotient.Add(quotient, big.NewInt(1))
	}
	if d.negative != e.negative {
		quotient.Neg(quotient)
	}
	return NewFromBigInt(quotient, scale)
}

// Round rounds d to scale fractional digits, half away from zero. A negative scale rounds to tens, hundreds and so on.
func (d Decimal) Round(scale int32) Decimal { return d.roundWithMode(scale, halfAwayFromZero) }

// Trunc is Round toward zero.
func (d Decimal) Trunc(scale int32) Decimal { return d.roundWithMode(scale, towardZero) }

// Ceil returns the least integer that is not below d.
func (d Decimal) Ceil() Decimal {
	if d.negative {
		return d.roundWithMode(0, towardZero)
	}
	return d.roundWithMode(0, awayFromZero)
}

// Floor returns the greatest integer that is not above d.
func (d Decimal) Floor() Decimal { return d.Neg().Ceil().Neg() }

func (d Decimal) roundWithMode(scale int32, mode roundingMode) Decimal {
	switch {
	case d.kind != finite || scale == d.scale:
		return d
	case scale > d.scale:
		return d.extendScale(min(scale, MaxScale))
	case scale >= 0 && d.large == nil && d.scale-scale <= maxPower64:
		unit := powersOfTen[d.scale-scale].lo
		quotient := d.small.divideByUint64(unit)
		_, borrow := bits.Sub64(d.small.lo-quotient.lo*unit, mode.computeThreshold(unit), 0)
		quotient, _ = quotient.add(uint128{lo: 1 - borrow})
		return newFromUint128(quotient, scale, d.negative)
	case scale >= 0:
		return d.divideWithMode(one, scale, mode)
	}
	exponent := -max(scale, -MaxIntegerDigits-1)
	return d.ShiftPoint(-exponent).roundWithMode(0, mode).ShiftPoint(exponent)
}

// extendScale returns the finite d with trailing zeros added up to scale.
func (d Decimal) extendScale(scale int32) Decimal {
	if magnitude, ok := d.small.multiplyByPowerOfTen(scale - d.scale); ok && d.large == nil {
		return newFromUint128(magnitude, scale, d.negative)
	}
	return NewFromBigInt(d.rescaleCoefficient(scale), scale)
}

// ShiftPoint returns d × 10^exponent by moving the decimal point. The scale decreases by exponent, to a minimum of
// zero.
func (d Decimal) ShiftPoint(exponent int32) Decimal {
	if d.kind != finite {
		return d
	}
	if exponent > d.scale {
		d = d.extendScale(exponent)
	}
	d.scale -= exponent
	return d
}

// TrimScale returns d without trailing fractional zeros.
func (d Decimal) TrimScale() Decimal {
	if d.IsZero() {
		return Decimal{}
	}
	if d.scale == 0 {
		return d
	}
	var buffer [maxPower128 + 1]byte
	digits, scale := d.appendDigits(buffer[:0]), d.scale
	for i := len(digits) - 1; scale > 0 && digits[i] == '0'; i-- {
		scale--
	}
	return d.Trunc(scale)
}

// IsInteger reports whether d is finite and has no fraction.
func (d Decimal) IsInteger() bool { return d.kind == finite && d.TrimScale().scale == 0 }
