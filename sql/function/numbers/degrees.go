package numbers

import (
	"math"

	"github.com/coppicedb/coppice/sql/floatmath"
)

// The degree-based trigonometric functions are exact where the true result is a multiple of 0.5. As in PostgreSQL, the
// angle is reduced to the first quadrant, and each result is normalized by the result for a reference angle.

const radiansPerDegree = math.Pi / 180

func convertToRadians(degrees float64) float64 { return degrees * radiansPerDegree }

func convertToDegrees(radians float64) float64 { return radians / radiansPerDegree }

func computeVersine(degrees float64) float64 { return 1 - floatmath.Cos(convertToRadians(degrees)) }

var (
	sin30, versine60           = floatmath.Sin(convertToRadians(30)), computeVersine(60)
	asinHalf, acosHalf, atan45 = floatmath.Asin(0.5), floatmath.Acos(0.5), floatmath.Atan(1)
)

// computeAcuteSin takes both degrees and complement (90 - degrees), because deriving one from the other may introduce
// rounding error.
func computeAcuteSin(degrees, complement float64) float64 {
	if degrees <= 30 {
		return floatmath.Sin(convertToRadians(degrees)) / sin30 / 2
	}
	return 1 - computeVersine(complement)/versine60/2
}

// reducedAngle is an angle in [0, 90] degrees, with the signs of the sine and cosine of the original angle.
type reducedAngle struct{ degrees, sinSign, cosSign float64 }

func reduceAngle(degrees float64) reducedAngle {
	f := reducedAngle{math.Abs(degrees), 1, 1}
	if f.degrees < 1<<53 {
		f.degrees -= float64(int64(f.degrees) / 360 * 360)
	} else {
		f.degrees = math.Mod(f.degrees, 360)
	}
	switch {
	case f.degrees == 0:
		f.degrees = math.Copysign(0, degrees)
	case degrees < 0:
		f.sinSign = -1
	}
	if f.degrees > 180 {
		f.degrees, f.sinSign = 360-f.degrees, -f.sinSign
	}
	if f.degrees > 90 {
		f.degrees, f.cosSign = 180-f.degrees, -1
	}
	return f
}

func (f reducedAngle) computeSin() float64 {
	return f.sinSign * computeAcuteSin(f.degrees, 90-f.degrees)
}

func (f reducedAngle) computeCos() float64 {
	return f.cosSign * computeAcuteSin(90-f.degrees, f.degrees)
}

func computeSinDegrees(degrees float64) float64 { return reduceAngle(degrees).computeSin() }

func computeCosDegrees(degrees float64) float64 { return reduceAngle(degrees).computeCos() }

func computeTanDegrees(degrees float64) float64 {
	f := reduceAngle(degrees)
	return computeRatio(f.computeSin(), f.computeCos())
}

func computeCotDegrees(degrees float64) float64 {
	f := reduceAngle(degrees)
	return computeRatio(f.computeCos(), f.computeSin())
}

// computeRatio returns a / b, or positive zero if a is zero.
func computeRatio(a, b float64) float64 {
	if a == 0 {
		return 0
	}
	return a / b
}

func computeAsinDegrees(x float64) float64 {
	if absX := math.Abs(x); absX > 0.5 {
		return math.Copysign(90-computeAcosDegrees(absX), x)
	}
	return floatmath.Asin(x) / asinHalf * 30
}

func computeAcosDegrees(x float64) float64 {
	if x > 0.5 {
		return float64(floatmath.Acos(x) / acosHalf * 60)
	}
	return 90 - float64(computeAsinDegrees(x))
}

func computeAtanDegrees(x float64) float64 { return computeAtan2Degrees(x, 1) }

func computeAtan2Degrees(y, x float64) float64 { return floatmath.Atan2(y, x) / atan45 * 45 }
