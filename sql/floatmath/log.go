package floatmath

import "math"

// The argument of a logarithm is scaled by a power of two into approximately [√½, √2). That range is divided into
// logSteps subintervals, one of which is centered on 1.
const (
	logBits  = 8
	logSteps = 1 << logBits
	logShift = 52 - logBits
	// logOrigin is the bit pattern of the lower bound of the first subinterval.
	logOrigin = 0x3FE6A<<44 - 1<<(logShift-1)
)

// logTableEntry has a factor that maps its subinterval close to 1. The factor has few enough significant bits that the
// product minus 1 is exact.
type logTableEntry struct {
	factor float64
	// logarithm is ln(1/factor). The sum of its Hi and a multiple of ln2Hi is exact.
	logarithm DoubleDouble
}

var logTable = func() (table [logSteps]logTableEntry) {
	for i := range table {
		middle, resolution := math.Float64frombits(logOrigin+uint64(2*i+1)<<(logShift-1)), float64(logSteps)
		if middle > 1 {
			resolution *= 2
		}
		factor := math.Round(resolution/middle) / resolution
		logarithm := sumArctanSeries(DivideExtended(1-factor, 1+factor), 1).MulPowerOfTwo(2)
		hi := math.Round(logarithm.Hi*(1<<40)) / (1 << 40)
		table[i] = logTableEntry{factor, DoubleDouble{hi, logarithm.Hi - hi + logarithm.Lo}}
	}
	return table
}()

// isPositive reports whether x is finite and above zero.
func isPositive(x float64) bool { return math.Float64bits(x)-1 < 0x7FF<<52-1 }

// ApproximateLog returns the logarithm of a finite, positive x with an error below 2^-72, and a relative one below
// 2^-67.
func ApproximateLog(x float64) DoubleDouble {
	const smallestNormal, subnormalShift = 0x1p-1022, 64
	raw := math.Float64bits(x)
	if x < smallestNormal {
		raw = math.Float64bits(x*(1<<subnormalShift)) - subnormalShift<<52
	}
	offset := int64(raw - logOrigin)
	power, step := float64(offset>>52), &logTable[offset>>logShift&(logSteps-1)]
	r := math.FMA(math.Float64frombits(raw-uint64(offset>>52<<52)), step.factor, -1)
	square := MultiplyExact(r, r)
	higherTerms := r * square.Hi * (1.0/3 - r*(1.0/4) + square.Hi*(1.0/5-r*(1.0/6)+square.Hi*(1.0/7-r*(1.0/8))))
	linear := AddExact(power*ln2Hi+step.logarithm.Hi, r)
	sum := addOrdered(linear.Hi, -0.5*square.Hi)
	return addOrdered(sum.Hi, (power*ln2Lo+step.logarithm.Lo)+(linear.Lo-0.5*square.Lo)+(sum.Lo+higherTerms))
}

// Log returns the natural logarithm of a positive x to nearly full double-double precision. It corrects the float64
// logarithm y by ln(x × e^-y), whose argument is close to 1.
func (x DoubleDouble) Log() DoubleDouble {
	y := Log(x.Hi)
	residual := x.Mul(DoubleDouble{Hi: -y}.Exp()).Add(DoubleDouble{Hi: -1})
	return DoubleDouble{Hi: y}.Add(DoubleDouble{residual.Hi, residual.Lo - residual.Hi*residual.Hi/2})
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if !isPositive(x) {
		return math.Log(x)
	}
	return ApproximateLog(x).Hi
}

// Log10 returns the base-10 logarithm of x. Like the C library, it sums the logarithms of the exponent and the
// significand, so it is not correctly rounded. It is exact for powers of ten.
func Log10(x float64) float64 {
	const log2Hi = 0x1.34413509f6p-2
	const log2Lo = math.Ln2/math.Ln10 - log2Hi
	if !isPositive(x) {
		return math.Log(x)
	}
	fraction, exponent := math.Frexp(x)
	if x >= 1 {
		fraction, exponent = 2*fraction, exponent-1
	}
	power := float64(exponent)
	return float64(power*log2Lo) + float64(math.Log10E*ApproximateLog(fraction).Hi) + power*log2Hi
}
