package floatmath

import "math"

// The C library's hyperbolic functions are not correctly rounded. This file uses the same standard identities in expm1,
// exp and log, so that the results match.

// saturationThreshold is the x above which e^-x is negligible relative to e^x.
const saturationThreshold = 22

// computeHalfExp returns e^x / 2, even where e^x alone overflows.
func computeHalfExp(x float64) float64 {
	if power := Exp(x); !math.IsInf(power, 0) {
		return power / 2
	}
	root := Exp(x / 2)
	return root / 2 * root
}

// Sinh returns the hyperbolic sine.
func Sinh(x float64) float64 {
	absX := math.Abs(x)
	if absX >= saturationThreshold {
		return math.Copysign(computeHalfExp(absX), x)
	}
	t := math.Expm1(absX)
	if absX < 1 {
		return math.Copysign(2*t-t*t/(t+1), x) / 2
	}
	return math.Copysign(t+t/(t+1), x) / 2
}

// Cosh returns the hyperbolic cosine.
func Cosh(x float64) float64 {
	switch absX := math.Abs(x); {
	case absX < math.Ln2/2:
		t := math.Expm1(absX)
		return 1 + t*t/(2*(1+t))
	case absX < saturationThreshold:
		t := Exp(absX)
		return t/2 + 0.5/t
	default:
		return computeHalfExp(absX)
	}
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) float64 {
	absX := math.Abs(x)
	if absX >= 1 {
		return math.Copysign(1-2/(math.Expm1(2*absX)+2), x)
	}
	t := math.Expm1(-2 * absX)
	return math.Copysign(t/(t+2), x)
}

// largeArgumentThreshold is the x above which 1 is negligible relative to x².
const largeArgumentThreshold = 1 << 28

// Asinh returns the inverse hyperbolic sine.
func Asinh(x float64) float64 {
	switch absX := math.Abs(x); {
	case absX > largeArgumentThreshold:
		return math.Copysign(Log(absX)+math.Ln2, x)
	case absX > 2:
		return math.Copysign(Log(2*absX+1/(math.Sqrt(float64(x*x)+1)+absX)), x)
	}
	return math.Asinh(x)
}

// Acosh returns the inverse hyperbolic cosine.
func Acosh(x float64) float64 {
	switch {
	case x >= largeArgumentThreshold:
		return Log(x) + math.Ln2
	case x > 2:
		return Log(2*x - 1/(x+math.Sqrt(float64(x*x)-1)))
	}
	return math.Acosh(x)
}
