package floatmath

import "math"

// ln 2 split into two parts. ln2Hi has few enough significant bits that its product with an exponent is exact.
const (
	ln2Hi = 0x1.62e42fefp-1
	ln2Lo = math.Ln2 - ln2Hi
)

var ln2 = DoubleDouble{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}

const (
	expBits  = 8
	expSteps = 1 << expBits
)

// rootsOfTwo holds 2^(i/expSteps).
var rootsOfTwo = func() (table [expSteps]DoubleDouble) {
	for i := range table {
		table[i] = sumExpSeries(ln2.Mul(DoubleDouble{Hi: float64(i) / expSteps}))
	}
	return table
}()

// decomposeExp returns e^x as a significand of approximately 1 to 2, and a binary exponent.
func decomposeExp(x DoubleDouble) (DoubleDouble, int) {
	steps, n := RoundToInteger(x.Hi * (expSteps / math.Ln2))
	exact, tail := x.Hi-steps*(ln2Hi/expSteps), x.Lo-steps*(ln2Lo/expSteps)
	r := AddExact(exact, tail)
	square := r.Hi * r.Hi
	higherTerms := r.Lo + square*(1.0/2+r.Hi*(1.0/6)+square*(1.0/24+r.Hi*(1.0/120)+square*(1.0/720)))
	root := rootsOfTwo[n&(expSteps-1)]
	linear := MultiplyExact(root.Hi, r.Hi)
	sum := addOrdered(root.Hi, linear.Hi)
	return addOrdered(sum.Hi, sum.Lo+linear.Lo+(root.Lo+root.Lo*r.Hi)+root.Hi*higherTerms), n >> expBits
}

// makePowerOfTwo returns 2^n, which must be a normal float.
func makePowerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

func computeExp(x DoubleDouble) float64 {
	const normalLimit, limit = 708, 750
	switch absX := math.Abs(x.Hi); {
	case absX < normalLimit:
		fraction, power := decomposeExp(x)
		return fraction.Hi * makePowerOfTwo(power)
	case absX < limit:
		fraction, power := decomposeExp(x)
		return math.Ldexp(fraction.Hi, power)
	}
	return math.Exp(x.Hi)
}

// Exp returns e^x.
func Exp(x float64) float64 { return computeExp(DoubleDouble{Hi: x}) }

// ApproximateExp returns e^x, for an x between -600 and 600, with a relative error below 2^-69.
func (x DoubleDouble) ApproximateExp() DoubleDouble {
	fraction, power := decomposeExp(x)
	return fraction.MulPowerOfTwo(makePowerOfTwo(power))
}

var sixth = DivideExtended(1, 6)

// Exp returns e^x, for x between -600 and 600, to nearly full double-double precision.
func (x DoubleDouble) Exp() DoubleDouble {
	steps, n := RoundToInteger(x.Hi * (expSteps / math.Ln2))
	r := x.Add(ln2.Mul(DoubleDouble{Hi: -steps / expSteps}))
	tail := 1.0/120 + r.Hi*(1.0/720+r.Hi*(1.0/5040+r.Hi*(1.0/40320)))
	series := DoubleDouble{Hi: tail}.Mul(r).Add(sixth.MulPowerOfTwo(0.25)).Mul(r).Add(sixth)
	series = series.Mul(r).Add(DoubleDouble{Hi: 0.5}).Mul(r).Add(one).Mul(r).Add(one)
	return series.Mul(rootsOfTwo[n&(expSteps-1)]).MulPowerOfTwo(math.Ldexp(1, n>>expBits))
}

// Pow returns x^y.
func Pow(x, y float64) float64 {
	absX := math.Abs(x)
	if !isPositive(absX) || !(math.Abs(y) < 1<<63) || x < 0 && y != math.Trunc(y) {
		return math.Pow(x, y)
	}
	logarithm := ApproximateLog(absX)
	exponent := MultiplyExact(logarithm.Hi, y)
	exponent.Lo += logarithm.Lo * y
	if x < 0 && int64(y)&1 != 0 {
		return -computeExp(exponent)
	}
	return computeExp(exponent)
}

// Cbrt returns the cube root of x. It refines math.Cbrt by one Newton iteration with an exact residual.
func Cbrt(x float64) float64 {
	root := math.Cbrt(x)
	if absX := math.Abs(x); !(absX > 1e-250 && absX < 1e250) {
		return root
	}
	square := MultiplyExact(root, root)
	return root - (math.FMA(square.Hi, root, -x)+square.Lo*root)/(3*square.Hi)
}
