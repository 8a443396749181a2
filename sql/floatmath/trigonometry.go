package floatmath

import "math"

// π in three parts. Package math's constant has 62 digits, which is enough for them.
const (
	piHi  = 0x1.921fb54442d18p1
	piMid = 0x1.1a62633145c07p-53
	piLo  = math.Pi - piHi - piMid
)

var pi = DoubleDouble{piHi, piMid}

const (
	stepsPerPeriod   = 512
	stepsPerQuadrant = stepsPerPeriod / 4
	// maxReducibleAngle is the limit above which the three-part π is too imprecise for argument reduction.
	maxReducibleAngle = 1 << 40
)

// sineTable holds sin(2π × i/stepsPerPeriod).
var sineTable = func() (table [stepsPerPeriod]DoubleDouble) {
	const half = stepsPerPeriod / 2
	for i := 1; i <= stepsPerQuadrant; i++ {
		sine := sumSinSeries(pi.Mul(DoubleDouble{Hi: float64(i) / half}))
		table[i], table[half-i], table[half+i], table[stepsPerPeriod-i] = sine, sine, sine.MulPowerOfTwo(-1),
			sine.MulPowerOfTwo(-1)
	}
	return table
}()

// reduceAngle splits x into a multiple of 2π/stepsPerPeriod and a remainder.
func reduceAngle(x float64) (int, DoubleDouble) {
	const stepFraction = 2.0 / stepsPerPeriod
	steps, n := RoundToInteger(x * (1 / (stepFraction * math.Pi)))
	middle := MultiplyExact(steps, -stepFraction*piMid)
	r := AddExact(math.FMA(steps, -stepFraction*piHi, x), middle.Hi)
	return n, DoubleDouble{r.Hi, r.Lo + (middle.Lo - steps*(stepFraction*piLo))}
}

// computeSine returns sin(2π × n/stepsPerPeriod + r).
func computeSine(n int, r DoubleDouble) DoubleDouble {
	sin, cos := sineTable[n&(stepsPerPeriod-1)], sineTable[(n+stepsPerQuadrant)&(stepsPerPeriod-1)]
	square := r.Hi * r.Hi
	sinTail := r.Lo + r.Hi*square*(-1.0/6+square*(1.0/120-square*(1.0/5040)))
	cosTail := square*(-1.0/2+square*(1.0/24-square*(1.0/720))) - r.Hi*r.Lo
	linear := MultiplyExact(cos.Hi, r.Hi)
	sum := addOrdered(sin.Hi, linear.Hi)
	return addOrdered(sum.Hi, (sum.Lo+linear.Lo)+(sin.Lo+cos.Lo*r.Hi)+(cos.Hi*sinTail+sin.Hi*cosTail))
}

func isReducible(x float64) bool { return math.Abs(x) < maxReducibleAngle && x != 0 }

// Sin returns the sine.
func Sin(x float64) float64 {
	if !isReducible(x) {
		return math.Sin(x)
	}
	return computeSine(reduceAngle(x)).Hi
}

// Cos returns the cosine.
func Cos(x float64) float64 {
	if !isReducible(x) {
		return math.Cos(x)
	}
	n, r := reduceAngle(x)
	return computeSine(n+stepsPerQuadrant, r).Hi
}

// Tan returns the tangent.
func Tan(x float64) float64 {
	if !isReducible(x) {
		return math.Tan(x)
	}
	n, r := reduceAngle(x)
	return computeSine(n, r).Div(computeSine(n+stepsPerQuadrant, r)).Hi
}

const slopeSteps = 128

// arctanTable holds the angles whose slope, from the nearer axis, is i/slopeSteps. The first index adds 1 for an angle
// that is nearer to the y axis, and 2 for one left of it.
var arctanTable = func() (table [4][slopeSteps + 1]DoubleDouble) {
	var arc DoubleDouble
	for i := range slopeSteps + 1 {
		if i > 0 {
			arc = arc.Add(sumArctanSeries(DivideExtended(slopeSteps, float64(slopeSteps*slopeSteps+i*(i-1))), -1))
		}
		for octant, axis := range []float64{0, 0.5, 1, 0.5} {
			table[octant][i] = pi.MulPowerOfTwo(axis).Add(arc.MulPowerOfTwo(octantSigns[octant]))
		}
	}
	return table
}()

// octantSigns is 1 for each octant of arctanTable in which the angle increases with the slope, and otherwise -1.
var octantSigns = [4]float64{1, -1, -1, 1}

// computeAngle returns atan2(y, x) for a non-negative y. It rotates the point by the nearest angle in arctanTable and
// evaluates a series for the small remainder. It is branch-free.
func computeAngle(y, x DoubleDouble) float64 {
	left := math.Float64bits(x.Hi) >> 63
	x = x.MulPowerOfTwo(octantSigns[left])
	steep := (math.Float64bits(x.Hi) - math.Float64bits(y.Hi)) >> 63
	coordinates, octant := [2]DoubleDouble{x, y}, 2*left+steep
	x, y = coordinates[steep], coordinates[steep^1]
	steps, n := RoundToInteger(y.Hi / x.Hi * slopeSteps)
	slope := steps * (1.0 / slopeSteps)
	slopeTimesX, slopeTimesY := MultiplyExact(slope, x.Hi), MultiplyExact(slope, y.Hi)
	rotatedX := addOrdered(x.Hi, slopeTimesY.Hi)
	rotatedX.Lo += slopeTimesY.Lo + (x.Lo + slope*y.Lo)
	rotatedY := AddExact(y.Hi-slopeTimesX.Hi, (y.Lo-slope*x.Lo)-slopeTimesX.Lo)
	inverse := 1 / rotatedX.Hi
	// The division remainder and the series have no data dependency, so they can execute in parallel.
	r := float64(rotatedY.Hi * inverse)
	remainder, square := (math.FMA(-r, rotatedX.Hi, rotatedY.Hi)+(rotatedY.Lo-r*rotatedX.Lo))*inverse, r*r
	series := r * square * ((-1.0/3 + square*(1.0/5)) + square*square*(-1.0/7+square*(1.0/9)))
	arc, sign := arctanTable[octant][n], octantSigns[octant]
	sum := addOrdered(arc.Hi, r*sign)
	return sum.Hi + ((sum.Lo + arc.Lo) + (remainder+series)*sign)
}

// isInSafeRange reports whether |x| is in (1e-100, 1e100), where products and quotients neither overflow nor underflow.
func isInSafeRange(x float64) bool { return math.Abs(x) > 1e-100 && math.Abs(x) < 1e100 }

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 {
	if !isInSafeRange(y) || !isInSafeRange(x) {
		return math.Copysign(math.Atan2(y, x), y)
	}
	return math.Copysign(computeAngle(DoubleDouble{Hi: math.Abs(y)}, DoubleDouble{Hi: x}), y)
}

// Atan returns the arc tangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// sqrtOneMinusSquare returns √(1 - x²).
func sqrtOneMinusSquare(x float64) DoubleDouble { return one.Add(MultiplyExact(x, -x)).Sqrt() }

// Asin returns the arc sine.
func Asin(x float64) float64 {
	if !isInSafeRange(x) || math.Abs(x) > 1 {
		return math.Asin(x)
	}
	return math.Copysign(computeAngle(DoubleDouble{Hi: math.Abs(x)}, sqrtOneMinusSquare(x)), x)
}

// Acos returns the arc cosine.
func Acos(x float64) float64 {
	if !isInSafeRange(x) || math.Abs(x) > 1 {
		return math.Acos(x)
	}
	return computeAngle(sqrtOneMinusSquare(x), DoubleDouble{Hi: x})
}
