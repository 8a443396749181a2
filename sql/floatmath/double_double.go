// Package floatmath computes elementary functions more accurately than package math.
//
// PostgreSQL prints floats at full precision and uses the C library's functions, which are nearly always correctly
// rounded. Package math often is not: its log10(1000) is 2.9999999999999996. This package uses table-based argument
// reduction and at least 65 bits of intermediate precision, so the result is correctly rounded except very near a tie.
// Extreme or non-finite arguments fall back to package math.
//
// An explicit float64 conversion prevents the compiler from emitting a fused multiply-add.
//
// Start with [DoubleDouble].
package floatmath

import "math"

// DoubleDouble is the unevaluated sum of two float64 values, with about 31 digits of precision (Dekker, "A
// Floating-Point Technique for Extending the Available Precision").
type DoubleDouble struct{ Hi, Lo float64 }

var one = DoubleDouble{Hi: 1}

// AddExact returns a + b exactly (the TwoSum algorithm).
func AddExact(a, b float64) DoubleDouble {
	sum := a + b
	part := sum - a
	return DoubleDouble{sum, (a - (sum - part)) + (b - part)}
}

// addOrdered is AddExact for a == 0 or |a| >= |b| (the Fast2Sum algorithm).
func addOrdered(a, b float64) DoubleDouble {
	sum := a + b
	return DoubleDouble{sum, b - (sum - a)}
}

// MultiplyExact returns a × b exactly.
func MultiplyExact(a, b float64) DoubleDouble {
	product := float64(a * b)
	return DoubleDouble{product, math.FMA(a, b, -product)}
}

// DivideExtended returns a / b in double-double precision.
func DivideExtended(a, b float64) DoubleDouble {
	quotient := a / b
	return DoubleDouble{quotient, math.FMA(-quotient, b, a) / b}
}

// Add returns x + y.
func (x DoubleDouble) Add(y DoubleDouble) DoubleDouble {
	sum := AddExact(x.Hi, y.Hi)
	return addOrdered(sum.Hi, sum.Lo+(x.Lo+y.Lo))
}

// Mul returns x × y.
func (x DoubleDouble) Mul(y DoubleDouble) DoubleDouble {
	product := MultiplyExact(x.Hi, y.Hi)
	return addOrdered(product.Hi, product.Lo+(x.Hi*y.Lo+x.Lo*y.Hi))
}

// MulPowerOfTwo returns x × factor, where |factor| is a power of two.
func (x DoubleDouble) MulPowerOfTwo(factor float64) DoubleDouble {
	return DoubleDouble{x.Hi * factor, x.Lo * factor}
}

// Div returns x / y.
func (x DoubleDouble) Div(y DoubleDouble) DoubleDouble {
	quotient := x.Hi / y.Hi
	return addOrdered(quotient, (math.FMA(-quotient, y.Hi, x.Hi)+(x.Lo-quotient*y.Lo))/y.Hi)
}

// Sqrt returns the square root.
func (x DoubleDouble) Sqrt() DoubleDouble {
	root := math.Sqrt(x.Hi)
	if root == 0 {
		return DoubleDouble{}
	}
	return DoubleDouble{root, (math.FMA(-root, root, x.Hi) + x.Lo) / (2 * root)}
}

// RoundToInteger rounds x, with |x| < 2^51, to the nearest integer, and returns it as a float64 and an int.
func RoundToInteger(x float64) (float64, int) {
	const shifter = 3 << 51
	shifted := float64(x) + shifter
	return shifted - shifter, int(int64(math.Float64bits(shifted) - math.Float64bits(shifter)))
}

// seriesTerms is the number of Taylor series terms for initializing the lookup tables. It is sufficient for their small
// arguments.
const seriesTerms = 30

// sumExpSeries returns e^x.
func sumExpSeries(x DoubleDouble) DoubleDouble {
	sum := one
	for n := float64(seriesTerms); n > 0; n-- {
		sum = sum.Mul(x).Div(DoubleDouble{Hi: n}).Add(one)
	}
	return sum
}

// sumSinSeries returns the sine of x.
func sumSinSeries(x DoubleDouble) DoubleDouble {
	sum, square := one, x.Mul(x)
	for n := float64(2 * seriesTerms); n > 0; n -= 2 {
		sum = sum.Mul(square).Div(DoubleDouble{Hi: -n * (n + 1)}).Add(one)
	}
	return sum.Mul(x)
}

// sumArctanSeries returns atanh(x) if sign is 1, and atan(x) if sign is -1.
func sumArctanSeries(x DoubleDouble, sign float64) DoubleDouble {
	sum, square := DoubleDouble{}, x.Mul(x).MulPowerOfTwo(sign)
	for n := float64(2*seriesTerms + 1); n > 0; n -= 2 {
		sum = sum.Mul(square).Add(DivideExtended(1, n))
	}
	return sum.Mul(x)
}
