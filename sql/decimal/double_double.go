package decimal

import (
	"math"

	"github.com/coppicedb/coppice/sql/floatmath"
)

// Logarithms and powers are attempted at three precisions, each of which falls back to the next if the rounding
// direction is ambiguous: about 20 digits in a [Batch], about 27 in this file, and arbitrary precision with big.Float.

type doubleDouble = floatmath.DoubleDouble

var doubleDoublePowers = func() (table [maxPower128 + 1]doubleDouble) {
	for i := range table {
		table[i] = powersOfTen[i].toDoubleDouble()
	}
	return table
}()

// tryDoubleDouble computes f(a, b) in double-double arithmetic and rounds it to scale. digits is the required
// precision. It returns false if that precision is unattainable or the rounding direction is ambiguous.
func tryDoubleDouble(digits, scale int32, a, b Decimal, f func(a, b doubleDouble) doubleDouble) (Decimal, bool) {
	const maxDigits, accurateDigits, minErrorMargin = 24, 27, 1e-5
	x, okX := a.toDoubleDouble()
	y, okY := b.toDoubleDouble()
	if !okX || !okY || digits > maxDigits || scale > maxPower128 {
		return Decimal{}, false
	}
	result := f(x, y).Mul(doubleDoublePowers[scale])
	if inRange := math.Abs(result.Hi) < 1e25; !inRange {
		return Decimal{}, false
	}
	// Split the integer into high and low parts that are exact as float64 values.
	high := math.Round(result.Hi / (1 << 32))
	remainder := result.Add(doubleDouble{Hi: -high * (1 << 32)}).Hi
	low := math.Round(remainder)
	if errorMargin := max(math.Pow10(int(digits-accurateDigits)),
		minErrorMargin); math.Abs(remainder-low) > 0.5-errorMargin {
		return Decimal{}, false
	}
	return NewFixedPoint(int64(high), scale).Mul(NewFromInt(1 << 32)).Add(NewFixedPoint(int64(low), scale)), true
}

func (d Decimal) toDoubleDouble() (doubleDouble, bool) {
	if d.large != nil || d.scale > maxPower128 {
		return doubleDouble{}, false
	}
	x := d.small.toDoubleDouble().Div(doubleDoublePowers[d.scale])
	if d.negative {
		x = x.MulPowerOfTwo(-1)
	}
	return x, true
}

func (u uint128) toDoubleDouble() doubleDouble {
	x := floatmath.AddExact(float64(u.lo&^math.MaxUint32), float64(uint32(u.lo)))
	if u.hi != 0 {
		x = x.Add(uint128{lo: u.hi}.toDoubleDouble().MulPowerOfTwo(1 << 64))
	}
	return x
}
