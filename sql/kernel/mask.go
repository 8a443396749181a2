package kernel

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// CountWords returns the number of words in a mask for n rows.
func CountWords(n int) int { return (n + 63) >> 6 }

var allOnes = slices.Repeat([]uint64{math.MaxUint64}, 256)

// FillMask truncates mask to n rows, sets all their bits and returns it.
func FillMask(mask []uint64, n int) []uint64 {
	mask = mask[:CountWords(n)]
	for remaining := mask; len(remaining) > 0; {
		remaining = remaining[copy(remaining, allOnes):]
	}
	if n&63 != 0 {
		mask[len(mask)-1] = 1<<(n&63) - 1
	}
	return mask
}

// CountBits returns the number of set bits in mask.
func CountBits(mask []uint64) int {
	n, done := countBitsSIMD(mask)
	for _, word := range mask[done:] {
		n += bits.OnesCount64(word)
	}
	return n
}

// BoolToBit returns 1 for true, without a branch.
func BoolToBit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// HasBit reports whether the bit for row is set in mask.
func HasBit(mask []uint64, row int) bool { return mask[row>>6]>>(row&63)&1 != 0 }

// SetBit sets the bit for row in mask.
func SetBit(mask []uint64, row int) { mask[row>>6] |= 1 << (row & 63) }

// UnionMask adds the rows of other to mask.
func UnionMask(mask, other []uint64) {
	for i, word := range other {
		mask[i] |= word
	}
}

// IntersectMask keeps the rows of mask that are in other, which is at least as long.
func IntersectMask(mask, other []uint64) {
	for i := range mask {
		mask[i] &= other[i]
	}
}

// SubtractMask clears the bits of mask that are set in other. Their lengths may differ.
func SubtractMask(mask, other []uint64) {
	for i, word := range other[:min(len(mask), len(other))] {
		mask[i] &^= word
	}
}

// KeepMatching keeps the rows of mask that satisfy predicate, which it calls only for rows in mask.
func KeepMatching(mask []uint64, predicate func(row int) bool) {
	for w, remaining := range mask {
		var word uint64
		for ; remaining != 0; remaining &= remaining - 1 {
			i := bits.TrailingZeros64(remaining)
			word |= BoolToBit(predicate(w<<6+i)) << (i & 63)
		}
		mask[w] = word
	}
}

// SetSelectedBits sets bit positions[i] of mask for each bit i that is set in hits.
func SetSelectedBits(mask, hits []uint64, positions []int32) {
	for w, word := range hits {
		for ; word != 0; word &= word - 1 {
			SetBit(mask, int(positions[w<<6+bits.TrailingZeros64(word)]))
		}
	}
}

// unsetBitFlags maps each byte value to eight flags, which are true for its unset bits.
var unsetBitFlags = func() (table [256][8]bool) {
	for b := range table {
		for bit := range table[b] {
			table[b][bit] = b>>bit&1 == 0
		}
	}
	return table
}()

// FlagUnsetBits sets flags[i] to whether bit first+i of bitmap is unset.
func FlagUnsetBits(flags []bool, bitmap []uint64, first int) {
	i := 0
	for ; first&7 == 0 && i+8 <= len(flags); i += 8 {
		*(*[8]bool)(flags[i:]) = unsetBitFlags[uint8(bitmap[(first+i)>>6]>>((first+i)&63))]
	}
	for ; i < len(flags); i++ {
		flags[i] = !HasBit(bitmap, first+i)
	}
}

// FlagUnsetBitsInMask is FlagUnsetBits for only the rows of mask. flags has one element per such row and must be all
// false. The cost is proportional to the number of flags set.
func FlagUnsetBitsInMask(flags []bool, bitmap, mask []uint64) {
	for w, word := range mask {
		for cleared := word &^ bitmap[w]; cleared != 0; cleared &= cleared - 1 {
			flags[bits.OnesCount64(word&(cleared&-cleared-1))] = true
		}
		flags = flags[bits.OnesCount64(word):]
	}
}

// UnionFlags sets flags[i] for each i at which other is true.
func UnionFlags(flags, other []bool) {
	flags = flags[:len(other)]
	i := 0
	for ; i+8 <= len(other); i += 8 {
		*(*uint64)(unsafe.Pointer(&flags[i])) |= *(*uint64)(unsafe.Pointer(&other[i]))
	}
	for ; i < len(other); i++ {
		flags[i] = flags[i] || other[i]
	}
}
