package vector

import (
	"math"

	"github.com/coppicedb/coppice/sql/decimal"
)

// maxInt64Digits is the number of decimal digits that always fit in an int64.
const maxInt64Digits = 18

// AlignScales is EncodeFixedPoint for callers that only compare: it rescales values of different scales to the maximum
// scale.
func (v *Vector) AlignScales(scratch *Vector) *Vector {
	if v.Encoding != Bytes {
		return v
	}
	scratch.Reset(FixedPoint, len(v.Strs))
	for i, encoded := range v.Strs {
		scratch.Ints[i] = 0
		if v.IsNull(i) {
			continue
		}
		coefficient, scale, ok := decimal.DecodeFixedPoint(encoded)
		if !ok || scale > maxInt64Digits ||
			scale > scratch.Scale && !multiplyByPowerOfTen(scratch.Ints[:i], scale-scratch.Scale) {
			return v
		}
		scratch.Ints[i] = coefficient
		scratch.Scale = max(scale, scratch.Scale)
		if scale < scratch.Scale && !multiplyByPowerOfTen(scratch.Ints[i:i+1], scratch.Scale-scale) {
			return v
		}
	}
	scratch.UpdateBits()
	scratch.AddNulls(v.Nulls)
	return scratch
}

// multiplyByPowerOfTen multiplies coefficients by 10^exponent in place, and returns false on overflow.
func multiplyByPowerOfTen(coefficients []int64, exponent int32) bool {
	for range exponent {
		for i, coefficient := range coefficients {
			if absUint64(coefficient) > math.MaxInt64/10 {
				return false
			}
			coefficients[i] *= 10
		}
	}
	return true
}

// EncodeFixedPoint converts a numeric vector to the FixedPoint encoding in scratch, if all values have one scale and
// fit in an int64. Otherwise it returns v.
func (v *Vector) EncodeFixedPoint(scratch *Vector) *Vector {
	if v.Encoding != Bytes {
		return v
	}
	scratch.Reset(FixedPoint, len(v.Strs))
	var magnitudeBits uint64
	isFirst := true
	for i, encoded := range v.Strs {
		if v.IsNull(i) {
			scratch.Ints[i] = 0
			continue
		}
		coefficient, scale, ok := decimal.DecodeFixedPoint(encoded)
		if !ok || !isFirst && scale != scratch.Scale {
			return v
		}
		scratch.Ints[i], scratch.Scale = coefficient, scale
		isFirst = false
		magnitudeBits |= absUint64(coefficient)
	}
	scratch.Const = v.Const
	scratch.Bits = ComputeBits(0, int64(magnitudeBits>>1)) + 1
	scratch.AddNulls(v.Nulls)
	return scratch
}
