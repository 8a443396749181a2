package floatmath

import (
	"math"
	"math/rand/v2"
	"testing"
)

const sampleCount = 5000

// checkRelativeError fails the test if got differs from expected by a relative error above 2^-bits.
func checkRelativeError(t *testing.T, name string, x float64, got, expected DoubleDouble, bits int) {
	t.Helper()
	if difference := got.Add(
		expected.MulPowerOfTwo(-1)).Hi; !(math.Abs(difference) <= math.Ldexp(math.Abs(expected.Hi), -bits)) {
		t.Fatalf("%s(%v) = %v, expected %v", name, x, got, expected)
	}
}

func TestApproximationsMatchTaylorSeries(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range sampleCount {
		x := DoubleDouble{Hi: math.Ldexp(r.Float64()*2-1, -r.IntN(12))}
		checkRelativeError(t, "QuickExp", x.Hi, x.ApproximateExp(), sumExpSeries(x), 69)
		checkRelativeError(t, "Exp", x.Hi, x.Exp(), sumExpSeries(x), 98)
		checkRelativeError(t, "Sin", x.Hi, computeSine(reduceAngle(x.Hi)), sumSinSeries(x), 65)

		y := 1 + x.Hi*0.4
		logarithm := sumArctanSeries(AddExact(y, -1).Div(AddExact(y, 1)), 1).MulPowerOfTwo(2)
		checkRelativeError(t, "QuickLog", y, ApproximateLog(y), logarithm, 67)
		power := r.IntN(2000) - 1000
		y = math.Ldexp(y, power)
		checkRelativeError(t, "QuickLog", y, ApproximateLog(y),
			logarithm.Add(ln2.Mul(DoubleDouble{Hi: float64(power)})), 67)
	}
}

// The exact angle must be within half an ulp of the result, so the forward function at those two bounds must bracket x.
func TestInverseTrigIsCorrectlyRounded(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	cosine := func(a DoubleDouble) DoubleDouble { return sumSinSeries(pi.MulPowerOfTwo(0.5).Add(a.MulPowerOfTwo(-1))) }
	for range sampleCount / 5 {
		x := r.Float64()*2 - 1
		for name, c := range map[string]struct {
			angle   float64
			inverse func(DoubleDouble) DoubleDouble
		}{
			"Asin":  {Asin(x), sumSinSeries},
			"Acos":  {Acos(x), cosine},
			"Atan":  {Atan(x), func(a DoubleDouble) DoubleDouble { return sumSinSeries(a).Div(cosine(a)) }},
			"Atan2": {Atan2(1, x), func(a DoubleDouble) DoubleDouble { return cosine(a).Div(sumSinSeries(a)) }},
		} {
			halfULP := (math.Nextafter(c.angle, 4) - c.angle) * 0.5001
			below, above := c.inverse(DoubleDouble{c.angle, -halfULP}), c.inverse(DoubleDouble{c.angle, halfULP})
			if below.Add(DoubleDouble{Hi: -x}).Hi*above.Add(DoubleDouble{Hi: -x}).Hi > 0 {
				t.Fatalf("%s(%v) = %v", name, x, c.angle)
			}
		}
	}
}

func TestRepresentableResultsAreExact(t *testing.T) {
	for n := -22; n <= 22; n++ {
		if power := math.Pow10(n); Pow(10, float64(n)) != power || Log10(power) != float64(n) {
			t.Errorf("10^%d = %v, whose logarithm is %v", n, Pow(10, float64(n)), Log10(power))
		}
	}
	for n := -2000.0; n <= 2000; n++ {
		if Cbrt(n*n*n) != n || Pow(n, 3) != n*n*n || Pow(n*n, 0.5) != math.Abs(n) {
			t.Errorf("the powers and roots of %v are %v, %v and %v", n, Cbrt(n*n*n), Pow(n, 3), Pow(n*n, 0.5))
		}
	}
}

// Package math is accurate to a few ulps, which is sufficient to detect a wrong sign, quadrant or range.
func TestFullRangeMatchesPackageMath(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	values := []float64{
		0, math.Copysign(0, -1), 1, -1, 709, -740, 800, -800, math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
	}
	for range 150 {
		values = append(values, math.Ldexp(r.Float64()-0.5, r.IntN(20)-8),
			math.Ldexp(r.Float64()-0.5, r.IntN(2000)-1000))
	}
	checkResult := func(name string, x, y, got, expected float64) {
		isClose := got == expected || math.Abs(got-expected) <= 1e-11*math.Abs(expected)+1e-320
		if math.IsNaN(expected) && !math.IsNaN(got) ||
			!math.IsNaN(expected) && (!isClose || math.Signbit(got) != math.Signbit(expected)) {
			t.Errorf("%s(%v, %v) = %v, expected %v", name, x, y, got, expected)
		}
	}
	for _, x := range values {
		for name, f := range map[string][2]func(float64) float64{
			"Exp": {Exp, math.Exp}, "Log": {Log, math.Log}, "Log10": {Log10, math.Log10}, "Cbrt": {Cbrt, math.Cbrt},
			"Sin": {Sin, math.Sin}, "Cos": {Cos, math.Cos}, "Tan": {Tan, math.Tan}, "Asin": {Asin, math.Asin},
			"Acos": {Acos, math.Acos},
			"Sinh": {Sinh, math.Sinh}, "Cosh": {Cosh, math.Cosh}, "Tanh": {Tanh, math.Tanh},
			"Asinh": {Asinh, math.Asinh}, "Acosh": {Acosh, math.Acosh},
		} {
			checkResult(name, x, 0, f[0](x), f[1](x))
		}
		for _, y := range values {
			checkResult("Pow", x, y, Pow(x, y), math.Pow(x, y))
			if y/x != 0 { // math.Atan2 loses the sign if y/x underflows
				checkResult("Atan2", y, x, Atan2(y, x), math.Atan2(y, x))
			}
		}
	}
}
