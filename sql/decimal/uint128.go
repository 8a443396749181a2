package decimal

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
)

// uint128 is the magnitude of a coefficient that needs no allocation.
type uint128 struct{ hi, lo uint64 }

// The largest powers of ten that fit an int64, a uint64 and a uint128.
const (
	MaxInt64Power = 18
	maxPower64    = 19
	maxPower128   = 38
)

var powersOfTen = func() (table [maxPower128 + 1]uint128) {
	table[0].lo = 1
	for i := 1; i < len(table); i++ {
		table[i], _ = table[i-1].mul(uint128{lo: 10})
	}
	return table
}()

// GetPowerOfTen returns 10^n for n up to MaxInt64Power.
func GetPowerOfTen(n int32) int64 { return int64(powersOfTen[n].lo) }

func (u uint128) isZero() bool { return u.hi|u.lo == 0 }

func (u uint128) isLess(v uint128) bool { return u.hi < v.hi || u.hi == v.hi && u.lo < v.lo }

func (u uint128) add(v uint128) (sum uint128, ok bool) {
	lo, carry := bits.Add64(u.lo, v.lo, 0)
	hi, carry := bits.Add64(u.hi, v.hi, carry)
	return uint128{hi, lo}, carry == 0
}

func (u uint128) sub(v uint128) uint128 {
	lo, borrow := bits.Sub64(u.lo, v.lo, 0)
	return uint128{u.hi - v.hi - borrow, lo}
}

func (u uint128) mul(v uint128) (product uint128, ok bool) {
	if v.hi != 0 {
		u, v = v, u
	}
	hi, lo := bits.Mul64(u.lo, v.lo)
	overflow, cross := bits.Mul64(u.hi, v.lo)
	hi, carry := bits.Add64(hi, cross, 0)
	return uint128{hi, lo}, v.hi|overflow|carry == 0
}

// multiplyByPowerOfTen returns u × 10^n.
func (u uint128) multiplyByPowerOfTen(n int32) (uint128, bool) {
	switch {
	case n == 0:
		return u, true
	case n > maxPower128:
		return uint128{}, u.isZero()
	}
	return u.mul(powersOfTen[n])
}

func (u uint128) divideByUint64(v uint64) (quotient uint128) {
	if u.hi >= v {
		quotient.hi, u.hi = u.hi/v, u.hi%v
	}
	quotient.lo, _ = bits.Div64(u.hi, u.lo, v)
	return quotient
}

func (u uint128) divMod(v uint128) (quotient, remainder uint128) {
	if u.hi|v.hi|(u.lo|v.lo)>>32 == 0 { // 32-bit division is several times faster
		return uint128{lo: uint64(uint32(u.lo) / uint32(v.lo))}, uint128{lo: uint64(uint32(u.lo) % uint32(v.lo))}
	}
	if v.hi == 0 {
		quotient = u.divideByUint64(v.lo)
		return quotient, uint128{lo: u.lo - quotient.lo*v.lo}
	}
	// Dividing by the divisor's top 64 bits yields the quotient or the quotient plus one.
	shift := uint(bits.LeadingZeros64(v.hi))
	estimate, _ := bits.Div64(u.hi>>1, u.hi<<63|u.lo>>1, v.hi<<shift|v.lo>>(64-shift))
	quotient.lo = max(estimate>>(63-shift), 1) - 1
	product, _ := v.mul(quotient)
	if remainder = u.sub(product); !remainder.isLess(v) {
		quotient.lo++
		remainder = remainder.sub(v)
	}
	return quotient, remainder
}

// countDigits returns the number of decimal digits in u, which is 0 for zero.
func (u uint128) countDigits() int32 {
	length := bits.Len64(u.lo)
	if u.hi != 0 {
		length = 64 + bits.Len64(u.hi)
	}
	n := length * 1233 >> 12 // 1233/4096 is just under log10(2)
	if !u.isLess(powersOfTen[n]) {
		n++
	}
	return int32(n)
}

func (u uint128) appendBytes(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, u.hi), u.lo)
}

func decodeUint128(data []byte) uint128 {
	return uint128{binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])}
}

func (u uint128) toBigInt() *big.Int {
	if u.hi == 0 {
		return new(big.Int).SetUint64(u.lo)
	}
	var data [16]byte
	return new(big.Int).SetBytes(u.appendBytes(data[:0]))
}

func computeBigPowerOfTen(n int32) *big.Int {
	if n <= maxPower128 {
		return powersOfTen[n].toBigInt()
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func (u uint128) toFloat64() float64 { return float64(u.hi)*(1<<64) + float64(u.lo) }

// computeRoundedSqrt returns the integer nearest to the square root of u, which is below 2^126.
func (u uint128) computeRoundedSqrt() uint64 {
	if u.isZero() {
		return 0
	}
	// One Newton iteration from the 53-bit float estimate yields the floor of the root, or the floor plus one.
	root := uint64(math.Sqrt(u.toFloat64()))
	quotient, _ := bits.Div64(u.hi, u.lo, root)
	root = root/2 + quotient/2 + root&quotient&1
	if hi, lo := bits.Mul64(root, root); u.isLess(uint128{hi, lo}) {
		root--
	}
	if hi, lo := bits.Mul64(root, root+1); (uint128{hi, lo}).isLess(u) {
		root++
	}
	return root
}
