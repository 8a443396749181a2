package kernel

import (
	"math/bits"
	"unsafe"
)

// KeepInRange keeps the rows of mask whose value minus lo, wrapping at the width, is at most span. The wraparound lets
// one kernel handle signed values and the complement of a range.
func KeepInRange(mask []uint64, src Packed, lo, span uint64) {
	done := keepInRangeSIMD(mask, src, lo, span)
	mask, src = mask[done>>6:], src.sliceFrom(done)
	switch src.Width {
	case 1:
		keepInRangePortable(mask, viewElements[uint8](src), lo, span)
	case 2:
		keepInRangePortable(mask, viewElements[uint16](src), lo, span)
	case 4:
		keepInRangePortable(mask, viewElements[uint32](src), lo, span)
	default:
		keepInRangePortable(mask, viewElements[uint64](src), lo, span)
	}
}

func keepInRangePortable[U unsigned](mask []uint64, src []U, lo, span uint64) {
	for w := 0; len(src) > 0; w++ {
		block := src[:min(64, len(src))]
		src = src[len(block):]
		if mask[w] == 0 {
			continue
		}
		var word uint64
		for i := len(block) - 1; i >= 0; i-- {
			word = word<<1 | BoolToBit(block[i]-U(lo) <= U(span))
		}
		mask[w] &= word
	}
}

// MemberSet is a bitmap over a range of values: a value v with v-Lo <= Span has bit index v-Lo+First, which must be
// below 2^32.
type MemberSet struct {
	// Bits has at least MemberSetPadding words after the last one in use.
	Bits            []uint64
	Lo, Span, First uint64
}

// MemberSetPadding is the number of words that allow a kernel to load a whole register at any offset in a bitmap.
const MemberSetPadding = 8

// KeepMembers keeps the rows whose value's bit is set.
func KeepMembers(mask []uint64, src Packed, set MemberSet) {
	done := keepMembersSIMD(mask, src, set)
	mask, src = mask[done>>6:], src.sliceFrom(done)
	switch src.Width {
	case 1:
		keepMembersPortable(mask, viewElements[uint8](src), set)
	case 2:
		keepMembersPortable(mask, viewElements[uint16](src), set)
	case 4:
		keepMembersPortable(mask, viewElements[uint32](src), set)
	default:
		keepMembersPortable(mask, viewElements[uint64](src), set)
	}
}

func keepMembersPortable[U unsigned](mask []uint64, src []U, set MemberSet) {
	lo, span, first, words := U(set.Lo), U(set.Span), set.First, set.Bits
	for w := 0; len(src) > 0; w++ {
		block := src[:min(64, len(src))]
		src = src[len(block):]
		var word uint64
		for remaining := mask[w]; remaining != 0; remaining &= remaining - 1 {
			i := bits.TrailingZeros64(remaining)
			if offset := block[i] - lo; offset <= span {
				bit := uint64(offset) + first
				word |= words[bit>>6] >> (bit & 63) & 1 << (i & 63)
			}
		}
		mask[w] = word
	}
}

// KeepLess keeps the rows where a < b or, if negated, the others.
func KeepLess(mask []uint64, a, b []int64, negated bool) {
	flip := -BoolToBit(negated)
	for offset := keepLessSIMD(mask, a, b[:len(a)], flip); offset < len(a); offset += 64 {
		var word uint64
		for i := min(offset+64, len(a)) - 1; i >= offset; i-- {
			word = word<<1 | BoolToBit(a[i] < b[i])
		}
		mask[offset>>6] &= word ^ flip
	}
}

// KeepEqual keeps the rows where a == b or, if negated, the others.
func KeepEqual(mask []uint64, a, b []int64, negated bool) {
	flip := -BoolToBit(negated)
	for offset := keepEqualSIMD(mask, a, b[:len(a)], flip); offset < len(a); offset += 64 {
		var word uint64
		for i := min(offset+64, len(a)) - 1; i >= offset; i-- {
			word = word<<1 | BoolToBit(a[i] == b[i])
		}
		mask[offset>>6] &= word ^ flip
	}
}

// KeepFlagged keeps the rows of mask whose flag equals required.
func KeepFlagged(mask []uint64, flags []bool, required bool) {
	KeepInRange(mask, Packed{unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags)), 1},
		BoolToBit(required), 0)
}
