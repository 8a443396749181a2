package decimal

import (
	"math"
	"math/big"
)

// Arbitrary-precision logarithms and powers are computed in binary, with guardBits extra bits so that the result rounds
// correctly to its scale.
const guardBits = 96

func computePrecisionBits(digits int32) uint {
	return uint(float64(max(digits, 0))*math.Ln10/math.Ln2) + guardBits
}

func (d Decimal) toBigFloat(precision uint) *big.Float {
	f := new(big.Float).SetPrec(precision).SetInt(d.CopyCoefficient())
	return f.Quo(f, new(big.Float).SetInt(computeBigPowerOfTen(d.scale)))
}

func roundFloat(f *big.Float, scale int32) Decimal {
	scaled := new(big.Float).SetPrec(f.Prec()).Mul(f, new(big.Float).SetInt(computeBigPowerOfTen(scale)))
	coefficient, _ := scaled.Add(scaled, big.NewFloat(float64(f.Sign())/2)).Int(nil)
	return NewFromBigInt(coefficient, scale)
}

// computeBigExp returns e^x. It halves x until the Taylor series converges quickly, then squares the sum once per
// halving.
func computeBigExp(x *big.Float, precision uint) *big.Float {
	halvings := max(x.MantExp(nil)+int(math.Sqrt(float64(precision))), 0)
	precision += uint(halvings)
	reduced := new(big.Float).SetMantExp(x, -halvings)
	sum := new(big.Float).SetPrec(precision).SetInt64(1)
	term, n := new(big.Float).Copy(sum), new(big.Float)
	for i := int64(1); term.Sign() != 0 && term.MantExp(nil) > -int(precision); i++ {
		sum.Add(sum, term.Quo(term.Mul(term, reduced), n.SetInt64(i)))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// computeBigLn returns ln(d) with an error of about 2^-precision. Each iteration of Halley's method triples the number
// of correct bits.
func (d Decimal) computeBigLn(precision uint) *big.Float {
	const estimateBits = 30
	x, y := d.toBigFloat(precision), big.NewFloat(d.estimateLog10()*math.Ln10)
	for correctBits := uint(estimateBits); correctBits < precision; {
		correctBits = min(3*correctBits, precision)
		power := computeBigExp(y, correctBits)
		step := new(big.Float).SetPrec(correctBits).Sub(x, power)
		step.Quo(step, power.Add(power, x))
		y.SetPrec(correctBits+estimateBits).Add(y, step.SetMantExp(step, 1))
	}
	return y
}
