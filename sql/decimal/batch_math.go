package decimal

import (
	"math"
	"math/bits"

	"github.com/coppicedb/coppice/sql/floatmath"
)

// Each operation in this file overwrites its receiver with the row-wise results of the [Decimal] method of the same
// name.

// Div computes a / denominators for each row.
func (b *Batch) Div(a, denominators *Batch) {
	b.Reset(len(a.scales))
	dividends, divisors := a.findLeadingGroups(), denominators.findLeadingGroups()
	for i := range b.scales {
		// The quotient's weight is one lower if the divisor's leading group is equal or greater, as in
		// chooseQuotientScale.
		weight := groupDigits * ((dividends[i] - divisors[i] - 1) >> groupBits)
		b.scales[i] = uint8(min(max(significantDigits-weight, int32(a.scales[i]), int32(denominators.scales[i])),
			pendingScale))
	}
	for i, scale := range b.scales {
		x, y, shift := a.coefficients[i], denominators.coefficients[i],
			int(scale)+int(denominators.scales[i])-int(a.scales[i])
		divisor, sign := computeAbs(y), (x^y)>>63
		numerator, fits := powersOfTen[min(shift, maxPower128)].mul(uint128{lo: computeAbs(x)})
		if !fits || shift > maxPower128 || numerator.hi>>63 != 0 || y == 0 || scale == pendingScale {
			b.scales[i] = pendingScale
			continue
		}
		numerator, _ = numerator.add(uint128{lo: divisor / 2})
		if quotient := numerator.divideByUint64(divisor); quotient.hi|quotient.lo>>63 == 0 {
			b.coefficients[i] = int64(quotient.lo) ^ sign - sign
		} else {
			b.Set(i, newFromUint128(quotient, int32(scale), sign != 0))
		}
	}
}

// groupBits is the bit width of a digit group, whose maximum value is 9999.
const groupBits = 14

// findLeadingGroups returns weight<<groupBits + value for the leading digit group of each row.
func (b *Batch) findLeadingGroups() []int32 {
	b.leadingGroups = resizeSlice(b.leadingGroups, len(b.scales))
	for i, coefficient := range b.coefficients[:b.countRowsToCompute()] {
		weight, lead := findLeadingGroup64(computeAbs(coefficient), int32(b.scales[i]))
		b.leadingGroups[i] = weight<<groupBits + int32(lead)
	}
	if b.constant {
		broadcastFirst(b.leadingGroups)
	}
	return b.leadingGroups
}

// countRowsToCompute returns 1 for a constant batch, and otherwise the row count.
func (b *Batch) countRowsToCompute() int {
	if b.constant {
		return 1
	}
	return len(b.scales)
}

// estimate is an approximation with an absolute errorBound. Its value is NaN if no approximation is available.
type estimate struct {
	doubleDouble
	errorBound float64
}

// inversePowers holds 10^-scale, or NaN if scale exceeds maxPower128.
var inversePowers = func() (table [pendingScale + 1]doubleDouble) {
	for scale := range table {
		table[scale].Hi = math.NaN()
		if scale <= maxPower128 {
			table[scale] = doubleDouble{Hi: 1}.Div(doubleDoublePowers[scale])
		}
	}
	return table
}()

// approximateValues converts each row to a double-double at full precision.
func (b *Batch) approximateValues() []estimate {
	const lowBits = 1<<11 - 1 // a coefficient without these bits is exact as a float64
	b.estimates = resizeSlice(b.estimates, len(b.scales))
	estimates, scales := b.estimates[:b.countRowsToCompute()], b.scales
	for i, coefficient := range b.coefficients[:len(estimates)] {
		x := doubleDouble{Hi: float64(coefficient)}
		if computeAbs(coefficient)>>MaxExactFloatBits != 0 {
			x = floatmath.AddExact(float64(coefficient&^lowBits), float64(coefficient&lowBits))
		}
		estimates[i].doubleDouble = x.Mul(inversePowers[scales[i]])
	}
	if b.constant {
		broadcastFirst(b.estimates)
	}
	return b.estimates
}

// estimateLogarithms returns the natural logarithm of each row, or NaN if the row is not positive.
func (b *Batch) estimateLogarithms() []estimate {
	estimates := b.approximateValues()
	for i := range estimates[:b.countRowsToCompute()] {
		x := &estimates[i]
		if !(x.Hi > 0) {
			x.Hi = math.NaN()
			continue
		}
		// Lo may now exceed one ulp of Hi, which requires renormalization only for a divisor.
		ln := floatmath.ApproximateLog(x.Hi)
		x.doubleDouble, x.errorBound = doubleDouble{Hi: ln.Hi, Lo: ln.Lo + x.Lo/x.Hi}, 0x1p-71
	}
	if b.constant {
		broadcastFirst(estimates)
	}
	return estimates
}

// estimateLnWeight is Decimal.estimateLnWeight for the value at row, whose natural logarithm is ln.
func (b *Batch) estimateLnWeight(row int, ln float64) int32 {
	if square := ln * ln; square > 0.012 && (square-100)*(square-100) > 1e-16 {
		return int32(math.Float64bits(100-square) >> 63)
	}
	return b.estimateLnWeightSlow(row)
}

func (b *Batch) estimateLnWeightSlow(row int) int32 {
	if b.coefficients[row] <= 0 || b.scales[row] > maxPower128 {
		return 0
	}
	return NewFixedPoint(b.coefficients[row], int32(b.scales[row])).estimateLnWeight()
}

// chooseRowScale is chooseScale for a batch row, with pendingScale as the maximum.
func chooseRowScale(weight int32, operandScale uint8) uint8 {
	return uint8(min(max(significantDigits-weight, int32(operandScale)), pendingScale))
}

// roundEstimates rounds each estimate to its row's scale. It marks the row as pending if the rounding direction is
// ambiguous within errorBound or the result is too large.
func (b *Batch) roundEstimates(estimates []estimate) {
	const minErrorMargin = 1e-6
	coefficients, scales := b.coefficients[:len(estimates)], b.scales[:len(estimates)]
	for i := range estimates {
		x, unit := &estimates[i], exactPowers[scales[i]]
		scaled := floatmath.MultiplyExact(x.Hi, unit)
		whole := int64(scaled.Hi)
		remainder := scaled.Hi - float64(whole) + (scaled.Lo + x.Lo*unit)
		last, steps := floatmath.RoundToInteger(remainder)
		coefficients[i] = whole + int64(steps)
		if isUnambiguous := math.Abs(scaled.Hi) < 1<<62 &&
			math.Abs(remainder-last) < 0.5-minErrorMargin-x.errorBound*unit; !isUnambiguous {
			scales[i] = pendingScale
		}
	}
}

// exactPowers holds 10^scale, or NaN if that is not exactly representable as a float64.
var exactPowers = func() (table [pendingScale + 1]float64) {
	for scale := range table {
		table[scale] = math.NaN()
		if scale <= MaxExactFloatPower {
			table[scale] = math.Pow10(scale)
		}
	}
	return table
}()

// Sqrt computes the square root of each row of a.
func (b *Batch) Sqrt(a *Batch) {
	b.Reset(len(a.scales))
	estimates := a.approximateValues()
	for i := range estimates {
		estimates[i] = estimate{doubleDouble: estimates[i].Sqrt()}
	}
	for i, coefficient := range a.coefficients {
		b.scales[i] = pendingScale
		if coefficient > 0 {
			b.scales[i] = chooseRowScale(estimateRootWeight(computeLeadingWeight(uint64(coefficient),
				int32(a.scales[i]))), a.scales[i])
		}
	}
	b.roundEstimates(estimates)
}

// Ln computes the natural logarithm of each row of a.
func (b *Batch) Ln(a *Batch) {
	b.Reset(len(a.scales))
	estimates := a.estimateLogarithms()
	for i := range estimates {
		b.scales[i] = chooseRowScale(a.estimateLnWeight(i, estimates[i].Hi), a.scales[i])
	}
	b.roundEstimates(estimates)
}

// Log computes the logarithm of each row of a to the base in the same row of bases.
func (b *Batch) Log(a, bases *Batch) {
	b.Reset(len(a.scales))
	estimates, divisors := a.estimateLogarithms(), bases.estimateLogarithms()
	for i := range estimates {
		x, divisor := &estimates[i], &divisors[i]
		b.scales[i] = chooseRowScale(a.estimateLnWeight(i, x.Hi)-bases.estimateLnWeight(i, divisor.Hi),
			max(a.scales[i], bases.scales[i]))
		x.doubleDouble = x.Div(floatmath.AddExact(divisor.Hi, divisor.Lo))
		x.errorBound = (x.errorBound + divisor.errorBound*math.Abs(x.Hi)) / math.Abs(divisor.Hi)
	}
	b.roundEstimates(estimates)
}

// Exp computes e^x for each row x of a.
func (b *Batch) Exp(a *Batch) {
	b.Reset(len(a.scales))
	estimates := a.approximateValues()
	for i := range estimates {
		estimates[i].errorBound = 0
	}
	copy(b.scales, a.scales)
	b.exponentiateEstimates(estimates)
}

// Pow raises each row of a to the same row of exponents.
func (b *Batch) Pow(a, exponents *Batch) {
	b.Reset(len(a.scales))
	estimates, factors := a.estimateLogarithms(), exponents.approximateValues()
	for i := range estimates {
		x, y := &estimates[i], factors[i].doubleDouble
		x.doubleDouble, x.errorBound = x.Mul(y), x.errorBound*math.Abs(y.Hi)
		b.scales[i] = max(a.scales[i], exponents.scales[i])
	}
	b.exponentiateEstimates(estimates)
}

// exponentiateEstimates sets each row of b to e^estimates[row]. On entry, b.scales holds the operand scales.
func (b *Batch) exponentiateEstimates(estimates []estimate) {
	const maxArgument = 43 // e^43 fits in an int64
	for i := range estimates {
		x := &estimates[i]
		magnitude := x.Hi * log10E
		b.scales[i] = chooseRowScale(int32(magnitude), b.scales[i])
		// Decimal.Pow estimates the weight from eight digits, so it may choose a different weight if magnitude is near
		// an integer.
		if whole, _ := floatmath.RoundToInteger(magnitude); !(math.Abs(x.Hi) < maxArgument) ||
			math.Abs(magnitude-whole) < 1e-5 && whole != 0 {
			x.doubleDouble, b.scales[i] = doubleDouble{}, pendingScale
		}
	}
	for i := range estimates {
		x := &estimates[i]
		power := x.ApproximateExp()
		x.doubleDouble, x.errorBound = power, power.Hi*(x.errorBound+0x1p-69)
	}
	b.roundEstimates(estimates)
}

// ConvertFloats is the vectorized ConvertFloat for digits up to 15. It multiplies by a power of ten instead of
// formatting text.
func (b *Batch) ConvertFloats(floats []float64, digits int) {
	b.Reset(len(floats))
	b.estimates = resizeSlice(b.estimates, len(floats))
	for i, f := range floats {
		absValue := math.Abs(f)
		scale := digits - 1 - (int(math.Float64bits(absValue)>>52)-1023)*1233>>12 // the correct scale, or one greater
		b.estimates[i] = estimate{Hi: f}
		switch {
		case scale >= 1 && scale <= MaxExactFloatPower:
			excess := float64(absValue*exactPowers[scale]) - exactPowers[digits]
			b.scales[i] = uint8(scale) - uint8(^math.Float64bits(excess)>>63)
		case f == 0:
			b.scales[i] = 0
		default:
			b.scales[i] = pendingScale
		}
	}
	b.roundEstimates(b.estimates)
	b.trimScales()
}

// trimScales removes up to 15 trailing fractional zeros from each row.
func (b *Batch) trimScales() {
	// Multiplying by the modular inverse of 5^n and rotating right by n divides a multiple of 10^n exactly, and maps
	// any other number above limit.
	for _, step := range [...]struct {
		zeros   uint8
		inverse uint64
	}{{8, 0xC767074B22E90E21}, {4, 0xD288CE703AFB7E91}, {2, 0x8F5C28F5C28F5C29}, {1, 0xCCCCCCCCCCCCCCCD}} {
		limit := math.MaxUint64 / powersOfTen[step.zeros].lo
		for i, coefficient := range b.coefficients {
			quotient := bits.RotateLeft64(computeAbs(coefficient)*step.inverse, -int(step.zeros))
			if scale := b.scales[i]; quotient <= limit && scale >= step.zeros && scale != pendingScale {
				b.coefficients[i], b.scales[i] = int64(quotient)^coefficient>>63-coefficient>>63, scale-step.zeros
			}
		}
	}
}
