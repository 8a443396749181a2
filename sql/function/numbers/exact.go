package numbers

import (
	"math"
	"math/bits"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// safeBits is the largest magnitude bit width that cannot overflow an int64.
const safeBits = 63

// term represents the integers of a vector, each multiplied by factor.
type term struct {
	values     []int64
	factor     int64
	bits       uint8 // upper bound on the bit width of values
	isConstant bool
}

func newTerm(v *vector.Vector, factor int64) term {
	if v.Const {
		return term{v.Ints, factor, measureBitWidth(v.Ints[:1]), true}
	}
	return term{v.Ints, factor, v.Bits, false}
}

// computeBitWidth returns an upper bound on the bit width of value × factor.
func (t *term) computeBitWidth() int { return int(t.bits) + bits.Len64(absUint64(t.factor)-1) }

// tightenBitWidth scans t.values to replace t.bits with their actual bit width.
func (t *term) tightenBitWidth() {
	if !t.isConstant {
		t.bits = min(t.bits, measureBitWidth(t.values))
	}
}

func absUint64(i int64) uint64 { return uint64(i ^ i>>63 - i>>63) }

// measureBitWidth returns the bit width of the largest magnitude in values.
func measureBitWidth(values []int64) uint8 {
	var a, b, c, d uint64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a|absUint64(values[0]), b|absUint64(values[1]), c|absUint64(values[2]), d|absUint64(values[3])
	}
	for _, value := range values {
		a |= absUint64(value)
	}
	return uint8(bits.Len64(a | b | c | d))
}

// addTerms stores a + b in out.Ints and sets out.Bits. It returns false on overflow. a.factor must be positive, and one
// of the two factors must be 1 or -1.
func addTerms(out *vector.Vector, a, b term) bool {
	if max(a.computeBitWidth(), b.computeBitWidth()) >= safeBits {
		a.tightenBitWidth()
		b.tightenBitWidth()
	}
	dst, bitWidth := out.Ints, max(a.computeBitWidth(), b.computeBitWidth())+1
	switch {
	case bitWidth > safeBits:
		return addTermsChecked(dst, a, b)
	case a.isConstant:
		kernel.MultiplyAddInts(dst, b.values, b.factor, a.values[0]*a.factor)
	case b.isConstant:
		kernel.MultiplyAddInts(dst, a.values, a.factor, b.values[0]*b.factor)
	default:
		addNonConstantTerms(dst, a, b)
	}
	out.Bits = uint8(bitWidth)
	return true
}

func addNonConstantTerms(dst []int64, a, b term) {
	if a.factor != 1 {
		kernel.MultiplyAddInts(dst, a.values, a.factor, 0)
		a.values = dst
	}
	switch b.factor {
	case 1:
		kernel.AddInts(dst, a.values, b.values)
	case -1:
		kernel.SubtractInts(dst, a.values, b.values)
	default:
		kernel.MultiplyAddInts(dst, b.values, b.factor, 0)
		kernel.AddInts(dst, dst, a.values)
	}
}

func addTermsChecked(dst []int64, a, b term) bool {
	for i := range dst {
		hiA, loA := multiply128(a.values[i], a.factor)
		hiB, loB := multiply128(b.values[i], b.factor)
		lo, carry := bits.Add64(uint64(loA), uint64(loB), 0)
		dst[i] = int64(lo)
		if hiA+hiB+int64(carry) != dst[i]>>63 {
			return false
		}
	}
	return true
}

// multiply128 returns the signed 128-bit product a × b. It fits an int64 if hi is the sign extension of lo.
func multiply128(a, b int64) (hi, lo int64) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(high) - a>>63&b - b>>63&a, int64(low)
}

// multiplyVectors stores x × y in out.Ints and sets out.Bits. It returns false on overflow.
func multiplyVectors(out, x, y *vector.Vector) bool {
	a, b, dst := newTerm(x, 1), newTerm(y, 1), out.Ints
	if a.bits+b.bits > safeBits {
		a.tightenBitWidth()
		b.tightenBitWidth()
	}
	switch {
	case a.bits+b.bits > safeBits:
		for i := range dst {
			hi, lo := multiply128(a.values[i], b.values[i])
			dst[i] = lo
			if hi != lo>>63 {
				return false
			}
		}
		return true
	case a.isConstant:
		kernel.MultiplyAddInts(dst, b.values, a.values[0], 0)
	case b.isConstant:
		kernel.MultiplyAddInts(dst, a.values, b.values[0], 0)
	default:
		kernel.MultiplyInts(dst, a.values, b.values)
	}
	out.Bits = a.bits + b.bits
	return true
}

// multiplyByConstant stores v × factor in out.Ints and sets out.Bits. It returns false if the product might overflow.
func multiplyByConstant(out, v *vector.Vector, factor int64) bool {
	t := newTerm(v, factor)
	if t.computeBitWidth() > safeBits {
		t.tightenBitWidth()
	}
	if t.computeBitWidth() > safeBits {
		return false
	}
	kernel.MultiplyAddInts(out.Ints, v.Ints, factor, 0)
	out.Bits = uint8(t.computeBitWidth())
	return true
}

// isWithinRange reports whether all of v.Ints are in [lo, hi], where lo <= -hi. It may lower v.Bits.
func isWithinRange(v *vector.Vector, lo, hi int64) bool {
	sufficientBits := uint8(bits.Len64(uint64(hi)+1) - 1)
	if v.Bits <= sufficientBits || hi == math.MaxInt64 {
		return true
	}
	if v.Bits = min(v.Bits, measureBitWidth(v.Ints)); v.Bits <= sufficientBits {
		return true
	}
	for _, value := range v.Ints {
		if value < lo || value > hi {
			return false
		}
	}
	return true
}

// divisor divides by a constant of at least 2 with a multiplication (Granlund and Montgomery,
// "Division by Invariant Integers using Multiplication").
type divisor struct {
	value, reciprocal uint64
	shift             uint
}

func newDivisor(value uint64) divisor {
	shift := uint(bits.Len64(value-1)) - 1
	reciprocal, _ := bits.Div64(1<<shift, value-1, value)
	return divisor{value, reciprocal, shift}
}

// divide returns n / d for n up to 2^63.
func (d divisor) divide(n uint64) uint64 {
	hi, _ := bits.Mul64(n, d.reciprocal)
	return hi >> (d.shift & 63)
}

// roundingMode is the rounding direction of a quotient.
type roundingMode uint8

const (
	roundTowardZero roundingMode = iota
	roundHalfAway
	roundUp
	roundDown
)

// computeQuotients stores src / d in dst.
func (d divisor) computeQuotients(dst, src []int64, mode roundingMode) {
	// A magnitude is rounded up if its remainder reaches the threshold for its sign.
	positive, negative := d.value, d.value
	switch mode {
	case roundTowardZero:
		for i, value := range src[:len(dst)] {
			dst[i] = int64(d.divide(absUint64(value))) ^ value>>63 - value>>63
		}
		return
	case roundHalfAway:
		positive, negative = (d.value+1)/2, (d.value+1)/2
	case roundUp:
		positive = 1
	case roundDown:
		negative = 1
	}
	for i, value := range src[:len(dst)] {
		n, sign := absUint64(value), value>>63
		q, threshold := d.divide(n), positive^(positive^negative)&uint64(sign)
		q += (threshold - 1 - (n - q*d.value)) >> 63
		dst[i] = int64(q) ^ sign - sign
	}
}

// computeRemainders stores src % d in dst.
func (d divisor) computeRemainders(dst, src []int64) {
	for i, value := range src[:len(dst)] {
		n := absUint64(value)
		dst[i] = int64(n-d.divide(n)*d.value) ^ value>>63 - value>>63
	}
}

// computeQuotientBits returns an upper bound on the bit width of the rounded quotient of a dividend of dividendBits
// bits.
func (d divisor) computeQuotientBits(dividendBits uint8) uint8 {
	return uint8(min(max(int(dividendBits)-int(d.shift), 0)+1, vector.UnknownBits))
}
