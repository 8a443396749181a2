package decimal

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The limits of a numeric: the digit counts before and after the decimal point, and the maximum scale that an inexact
// operation chooses.
const (
	MaxIntegerDigits = 131072
	MaxScale         = 16383
	maxChosenScale   = 1000
)

// Errors that are common to several operations.
var (
	ErrOverflow       = pgerr.New(pgerr.NumericValueOutOfRange, "value overflows numeric format")
	ErrDivisionByZero = pgerr.New(pgerr.DivisionByZero, "division by zero")
)

type kind uint8

const (
	finite kind = iota
	infinite
	notANumber
)

// Decimal is an immutable number, coefficient × 10^-scale, or NaN or an infinity. The scale is
// never negative, and is the number of decimals that are printed. Nothing is allocated while the
// coefficient's magnitude fits 128 bits. The zero Decimal is 0.
type Decimal struct {
	small uint128
	// large replaces small if, and only if, the magnitude needs more than 128 bits.
	large *big.Int
	metadata
}

// metadata groups three fields so that Decimal has few enough fields for the compiler to keep it in registers.
type metadata struct {
	scale    int32
	negative bool
	kind     kind
}

// NaN returns the value that equals itself and is greater than all others.
func NaN() Decimal { return Decimal{kind: notANumber} }

// Inf returns negative infinity if sign is negative, and otherwise positive infinity.
func Inf(sign int) Decimal { return Decimal{kind: infinite, negative: sign < 0} }

// NewFromInt returns i with scale 0.
func NewFromInt(i int64) Decimal { return NewFixedPoint(i, 0) }

// NewFixedPoint returns coefficient × 10^-scale.
func NewFixedPoint(coefficient int64, scale int32) Decimal {
	return Decimal{small: uint128{lo: computeAbs(coefficient)}, scale: scale, negative: coefficient < 0}
}

func computeAbs(i int64) uint64 { return uint64(i ^ i>>63 - i>>63) }

// NewFromInt128 is NewFixedPoint for the 128-bit two's complement coefficient in hi and lo.
func NewFromInt128(hi int64, lo uint64, scale int32) Decimal {
	magnitude := uint128{uint64(hi), lo}
	if hi < 0 {
		magnitude = uint128{}.sub(magnitude)
	}
	return newFromUint128(magnitude, scale, hi < 0)
}

func newFromUint128(magnitude uint128, scale int32, negative bool) Decimal {
	return Decimal{small: magnitude, scale: scale, negative: negative && !magnitude.isZero()}
}

// NewFromBigInt is NewFixedPoint for an arbitrary-precision coefficient. It takes ownership of coefficient.
func NewFromBigInt(coefficient *big.Int, scale int32) Decimal {
	negative := coefficient.Sign() < 0
	if coefficient.BitLen() > 128 {
		return Decimal{large: coefficient.Abs(coefficient), scale: scale, negative: negative}
	}
	var data [16]byte
	return newFromUint128(decodeUint128(coefficient.FillBytes(data[:])), scale, negative)
}

// CopyCoefficient returns a newly allocated copy of the coefficient of the finite d.
func (d Decimal) CopyCoefficient() *big.Int { return d.rescaleCoefficient(d.scale) }

// rescaleCoefficient returns the signed coefficient of d at scale, which must be at least d.scale.
func (d Decimal) rescaleCoefficient(scale int32) *big.Int {
	var c *big.Int
	if d.large != nil {
		c = new(big.Int).Set(d.large)
	} else {
		c = d.small.toBigInt()
	}
	if scale > d.scale {
		c.Mul(c, computeBigPowerOfTen(scale-d.scale))
	}
	if d.negative {
		c.Neg(c)
	}
	return c
}

// ToFixedPoint returns the coefficient and scale of d. ok is false if d does not fit the fixed-point encoding.
func (d Decimal) ToFixedPoint() (coefficient int64, scale int32, ok bool) {
	coefficient = int64(d.small.lo)
	if d.negative {
		coefficient = -coefficient
	}
	fits := d.small.hi == 0 && (coefficient < 0) == d.negative
	return coefficient, d.scale, fits && d.large == nil && d.kind == finite && d.scale <= MaxFixedPointScale
}

// RoundToInt64 rounds d to an integer, and reports whether the result fits in an int64.
func (d Decimal) RoundToInt64() (int64, bool) {
	i, _, ok := d.Round(0).ToFixedPoint()
	return i, ok
}

// Scale returns the number of fractional digits.
func (d Decimal) Scale() int32 { return d.scale }

// IsNaN reports whether d is NaN.
func (d Decimal) IsNaN() bool { return d.kind == notANumber }

// IsInf reports whether d is an infinity.
func (d Decimal) IsInf() bool { return d.kind == infinite }

// IsFinite reports whether d is neither NaN nor an infinity.
func (d Decimal) IsFinite() bool { return d.kind == finite }

// IsZero reports whether d is zero, at any scale.
func (d Decimal) IsZero() bool { return d.kind == finite && d.large == nil && d.small.isZero() }

// Sign returns -1, 0 or 1. NaN counts as positive.
func (d Decimal) Sign() int {
	switch {
	case d.negative:
		return -1
	case d.IsZero():
		return 0
	}
	return 1
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	d.negative = !d.negative && !d.IsZero() && !d.IsNaN()
	return d
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal {
	d.negative = false
	return d
}

// ComputeMagnitude returns the n for which 10^(n-1) <= |d| < 10^n. d must be finite and not zero.
func (d Decimal) ComputeMagnitude() int32 {
	if d.large == nil {
		return d.small.countDigits() - d.scale
	}
	digits := int32(float64(d.large.BitLen()) * (math.Ln2 / math.Ln10))
	if d.large.Cmp(computeBigPowerOfTen(digits)) >= 0 {
		digits++
	}
	return digits - d.scale
}

// CheckOverflow returns ErrOverflow if d has more than MaxIntegerDigits integer digits. Add, Sub, Mul and Round do not
// check for overflow, so call it on their final result.
func (d Decimal) CheckOverflow() error {
	const bitsPerDigit = 3 // below log2(10), so the BitLen comparison is a cheap conservative prefilter
	if d.large != nil && d.large.BitLen() > bitsPerDigit*MaxIntegerDigits && d.ComputeMagnitude() > MaxIntegerDigits {
		return ErrOverflow
	}
	return nil
}

// sortClass returns the rank of d among -Infinity, negative, zero, positive, +Infinity and NaN.
func (d Decimal) sortClass() int { return d.Sign() * (1 + int(d.kind)) }

// Cmp returns -1, 0 or 1 by numeric value, independent of the scales of d and e.
func (d Decimal) Cmp(e Decimal) int {
	if order := cmp.Compare(d.sortClass(), e.sortClass()); order != 0 || d.kind != finite {
		return order
	}
	a, b, scale, ok := alignScales(d, e)
	switch {
	case !ok:
		return d.rescaleCoefficient(scale).Cmp(e.rescaleCoefficient(scale))
	case a == b:
		return 0
	case a.isLess(b) != d.negative:
		return -1
	}
	return 1
}

// alignScales returns the magnitudes of the finite d and e at the larger of their scales. ok is false if either exceeds
// 128 bits.
func alignScales(d, e Decimal) (a, b uint128, scale int32, ok bool) {
	scale = max(d.scale, e.scale)
	a, fitsA := d.small.multiplyByPowerOfTen(scale - d.scale)
	b, fitsB := e.small.multiplyByPowerOfTen(scale - e.scale)
	return a, b, scale, fitsA && fitsB && d.large == nil && e.large == nil
}

// The tags of the encodings other than fixed-point. A finite value's tag is followed by its scale in two bytes and its
// big-endian magnitude in at least sixteen.
const (
	tagPositive = iota + 1
	tagNegative
	tagNaN
	tagInfinity
	tagNegativeInfinity

	wideHeaderSize = 3
	// Int128Size is the length of an encoding whose coefficient fits 128 bits.
	Int128Size = wideHeaderSize + 16
)

// AppendEncoded appends the string encoding of d to dst.
func (d Decimal) AppendEncoded(dst []byte) []byte {
	if coefficient, scale, ok := d.ToFixedPoint(); ok {
		return AppendFixedPoint(dst, coefficient, scale)
	}
	var sign byte
	if d.negative {
		sign = 1
	}
	switch d.kind {
	case notANumber:
		return append(dst, tagNaN)
	case infinite:
		return append(dst, tagInfinity+sign)
	}
	dst = binary.LittleEndian.AppendUint16(append(dst, tagPositive+sign), uint16(d.scale))
	if d.large != nil {
		return append(dst, d.large.Bytes()...)
	}
	return d.small.appendBytes(dst)
}

// Encode returns the string encoding of d.
func (d Decimal) Encode() string { return string(d.AppendEncoded(make([]byte, 0, Int128Size))) }

// Decode is the inverse of AppendEncoded. The empty string, which a NULL row may contain, decodes to zero.
func Decode(encoded string) Decimal {
	if coefficient, scale, ok := DecodeFixedPoint(encoded); ok || encoded == "" {
		return NewFixedPoint(coefficient, scale)
	}
	switch encoded[0] {
	case tagNaN:
		return NaN()
	case tagInfinity:
		return Inf(1)
	case tagNegativeInfinity:
		return Inf(-1)
	}
	d := Decimal{scale: int32(encoded[1]) | int32(encoded[2])<<8, negative: encoded[0] == tagNegative}
	if len(encoded) == Int128Size {
		d.small = decodeUint128([]byte(encoded[wideHeaderSize:]))
	} else {
		d.large = new(big.Int).SetBytes([]byte(encoded[wideHeaderSize:]))
	}
	return d
}

// Compare compares the encoded values a and b numerically.
func Compare(a, b string) int {
	x, scaleX, okX := DecodeFixedPoint(a)
	y, scaleY, okY := DecodeFixedPoint(b)
	if okX && okY && scaleX == scaleY {
		return cmp.Compare(x, y)
	}
	return Decode(a).Cmp(Decode(b))
}

// AppendKey appends a prefix-free sort key for d whose bytewise order matches Cmp.
func (d Decimal) AppendKey(dst []byte) []byte {
	dst = append(dst, byte(d.sortClass()+2))
	if d.kind != finite || d.IsZero() {
		return dst
	}
	start := len(dst)
	dst = d.appendDigits(binary.BigEndian.AppendUint32(dst, uint32(d.ComputeMagnitude())^1<<31))
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	dst = append(dst, 0)
	if d.negative {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}
