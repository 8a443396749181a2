package decimal

import "math/bits"

// Sum accumulates numerics, with a 128-bit fast path for terms of similar scale. The zero Sum is 0.
type Sum struct {
	// hi and lo are a two's complement coefficient, which is flushed to flushedSum before it can overflow.
	hi         int64
	lo         uint64
	scale      int32
	flushedSum Decimal
}

// maxHighBits bounds the bit length of both hi and the high word of an addend.
const maxHighBits = 61

// ComputeTotal returns the sum, at the largest scale of its terms.
func (s *Sum) ComputeTotal() Decimal { return s.flushedSum.Add(NewFromInt128(s.hi, s.lo, s.scale)) }

// canAccumulate reports whether a term with scale can be added to the 128-bit coefficient.
func (s *Sum) canAccumulate(scale int32) bool {
	return uint32(s.scale-scale) <= MaxInt64Power && hasHeadroom(s.hi)
}

// addMagnitude adds magnitude if sign is 0, and subtracts it if sign is -1.
func (s *Sum) addMagnitude(magnitude uint128, sign int64) {
	lo, carry := bits.Add64(s.lo, magnitude.lo^uint64(sign), uint64(sign)&1)
	s.hi, s.lo = s.hi+(int64(magnitude.hi)^sign)+int64(carry), lo
}

// Add adds d to the sum.
func (s *Sum) Add(d Decimal) {
	if !s.canAccumulate(d.scale) {
		*s = Sum{scale: d.scale, flushedSum: s.ComputeTotal()}
	}
	magnitude, fits := d.small.mul(uint128{lo: powersOfTen[s.scale-d.scale].lo})
	switch {
	case !fits || magnitude.hi>>maxHighBits != 0 || d.large != nil || d.kind != finite:
		s.flushedSum = s.flushedSum.Add(d)
	case d.negative:
		s.addMagnitude(magnitude, -1)
	default:
		s.addMagnitude(magnitude, 0)
	}
}

// AddEncoded decodes encoded and adds it to the sum.
func (s *Sum) AddEncoded(encoded string) {
	coefficient, scale, ok := DecodeFixedPoint(encoded)
	if !ok || !s.canAccumulate(scale) {
		s.Add(Decode(encoded))
		return
	}
	s.hi, s.lo = addProduct(s.hi, s.lo, coefficient, powersOfTen[s.scale-scale].lo)
}

// AddAll is AddEncoded for many terms.
func (s *Sum) AddAll(encodings []string) {
	for i := 0; i < len(encodings); i++ {
		hi, lo := s.hi, s.lo // kept in registers during the fast path
		for ; i < len(encodings); i++ {
			coefficient, scale, ok := DecodeFixedPoint(encodings[i])
			if !ok || uint32(s.scale-scale) > MaxInt64Power || !hasHeadroom(hi) {
				break
			}
			hi, lo = addProduct(hi, lo, coefficient, powersOfTen[s.scale-scale].lo)
		}
		s.hi, s.lo = hi, lo
		if i < len(encodings) {
			s.Add(Decode(encodings[i]))
		}
	}
}

func hasHeadroom(hi int64) bool { return uint64(hi+1<<maxHighBits)>>(maxHighBits+1) == 0 }

func addProduct(hi int64, lo uint64, coefficient int64, factor uint64) (int64, uint64) {
	high, low := bits.Mul64(uint64(coefficient), factor)
	lo, carry := bits.Add64(lo, low, 0)
	return hi + int64(high+carry) - coefficient>>63&int64(factor), lo
}
