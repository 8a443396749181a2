package kernel

import (
	"math"
	"slices"
	"unsafe"
)

// Each function in this file passes the whole blocks of 64 values to the SIMD variant for the current level, if there
// is one, and returns the number of values processed.

// maxRegisterGroups is the number of groups whose partial results the grouped SIMD variants keep in registers.
const maxRegisterGroups = 8

// variantTable holds a kernel's SIMD variants, indexed by Level and then by the base-2 logarithm of the value width.
type variantTable[F any] = [AVX512 + 1][4]F

var (
	widenVariants = variantTable[func([]int64, []byte, int64)]{
		AVX2:   {widenInts1AVX2, widenInts2AVX2, widenInts4AVX2, widenInts8AVX2},
		AVX512: {widenInts1AVX512, widenInts2AVX512, widenInts4AVX512, widenInts8AVX512},
	}
	widenSelectedVariants = variantTable[func([]int64, []byte, int64, []int32)]{
		AVX2:   {widenSelected1AVX2, widenSelected2AVX2, widenSelected4AVX2, widenSelected8AVX2},
		AVX512: {widenSelected1AVX512, widenSelected2AVX512, widenSelected4AVX512, widenSelected8AVX512},
	}
	compressVariants = variantTable[func([]int64, []byte, int64, []uint64) int]{
		AVX512: {compressInts1AVX512, compressInts2AVX512, compressInts4AVX512, compressInts8AVX512},
	}
	keepRangeVariants = variantTable[func([]uint64, []byte, uint64, uint64)]{
		AVX2:   {keepInRange1AVX2, keepInRange2AVX2, keepInRange4AVX2, keepInRange8AVX2},
		AVX512: {keepInRange1AVX512, keepInRange2AVX512, keepInRange4AVX512, keepInRange8AVX512},
	}
	keepMembersVariants = variantTable[func([]uint64, []byte, []uint64, uint64, uint64, uint64)]{
		AVX2:   {keepMembers1AVX2, keepMembers2AVX2, keepMembers4AVX2},
		AVX512: {keepMembers1AVX512, keepMembers2AVX512, keepMembers4AVX512},
	}
)

// hideFromEscapeAnalysis returns s without making it escape. The compiler cannot prove that a variant called through a
// table retains no argument, and would move callers' small buffers to the heap.
func hideFromEscapeAnalysis[E any](s []E) []E {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(s)))
	return unsafe.Slice(*(**E)(unsafe.Pointer(&address)), len(s))
}

func roundDownToBlocks(n int) int { return n &^ 63 }

// selectVariant returns the SIMD variant for the current level and how many of n values it should process.
func selectVariant[F any](n int, avx2, avx512 F) (variant F, count int) {
	switch GetLevel() {
	case AVX512:
		return avx512, roundDownToBlocks(n)
	case AVX2:
		return avx2, roundDownToBlocks(n)
	default:
		return variant, 0
	}
}

// countAVX512Values returns how many of n values to pass to a kernel that has only an AVX-512 variant.
func countAVX512Values(n int) int {
	if GetLevel() < AVX512 {
		return 0
	}
	return roundDownToBlocks(n)
}

func widenIntsSIMD(dst []int64, src Packed, base int64) int {
	variant, n := widenVariants[GetLevel()][src.getWidthShift()], roundDownToBlocks(len(dst))
	if variant == nil || n == 0 {
		return 0
	}
	variant(dst[:n], src.Data[:n<<src.getWidthShift()], base)
	return n
}

func widenSelectedSIMD(dst []int64, src Packed, base int64, sel []int32) int {
	variant, n := widenSelectedVariants[GetLevel()][src.getWidthShift()], roundDownToBlocks(len(dst))
	if variant == nil || n == 0 {
		return 0
	}
	variant(dst[:n], src.Data, base, sel)
	return n
}

func compressIntsSIMD(dst []int64, src Packed, base int64, mask []uint64) int {
	variant, words := compressVariants[GetLevel()][src.getWidthShift()], min(len(mask), src.Len()>>6)
	if variant == nil || words == 0 {
		return 0
	}
	// The variant stores whole registers, so the last mask words are excluded until dst has 8 elements of spare
	// capacity.
	for spareCapacity := cap(dst) - len(dst); spareCapacity < 8 && words > 0; words-- {
		spareCapacity += CountBits(mask[words-1 : words])
	}
	if words == 0 {
		return 0
	}
	return variant(dst, src.Data, base, mask[:words])
}

func extractPositionsSIMD(sel []int32, mask []uint64) (int, bool) {
	switch {
	case len(mask) == 0 || GetLevel() < AVX2:
		return 0, false
	case GetLevel() == AVX2:
		return extractPositionsAVX2(sel, mask, setBitIndexes[:]), true
	}
	return extractPositionsAVX512(sel, mask), true
}

// setBitIndexes maps each byte value to the indexes of its set bits, packed one per byte.
var setBitIndexes = func() (table [256]uint64) {
	for b := range table {
		for bit := 7; bit >= 0; bit-- {
			if b>>bit&1 != 0 {
				table[b] = table[b]<<8 | uint64(bit)
			}
		}
	}
	return table
}()

func keepInRangeSIMD(mask []uint64, src Packed, lo, span uint64) int {
	variant, n := keepRangeVariants[GetLevel()][src.getWidthShift()], roundDownToBlocks(src.Len())
	if variant == nil || n == 0 {
		return 0
	}
	variant(hideFromEscapeAnalysis(mask[:n>>6]), src.Data, lo, span)
	return n
}

func keepMembersSIMD(mask []uint64, src Packed, set MemberSet) int {
	if src.Width == 8 && set.Span < math.MaxInt32 {
		return keepMembers64(mask, viewElements[uint64](src), set)
	}
	variant, n := keepMembersVariants[GetLevel()][src.getWidthShift()], roundDownToBlocks(src.Len())
	// The variants compute in 32 bits, so they cannot handle a range that wraps around at a narrower width.
	if variant == nil || n == 0 || set.Lo > src.MaxValue() || set.Span > src.MaxValue()-set.Lo {
		return 0
	}
	variant(hideFromEscapeAnalysis(mask[:n>>6]), src.Data, set.Bits, set.Lo, set.Span, set.First)
	return n
}

// keepMembers64 narrows 64-bit values first, because the SIMD variants compute in 32 bits.
func keepMembers64(mask, src []uint64, set MemberSet) int {
	var buffer [512]int32
	n := countAVX512Values(len(src))
	for offset := 0; offset < n; offset += len(buffer) {
		offsets := buffer[:min(len(buffer), n-offset)]
		computeOffsetsAVX512(offsets, unsafe.Slice((*int64)(unsafe.Pointer(&src[offset])), len(offsets)),
			int64(set.Lo), int64(set.Span+1))
		keepMembers4AVX512(mask[offset>>6:][:len(offsets)>>6], ViewInt32s(offsets).Data, set.Bits, 0,
			set.Span, set.First)
	}
	return n
}

func keepLessSIMD(mask []uint64, a, b []int64, flip uint64) int {
	variant, n := selectVariant(len(a), keepLessAVX2, keepLessAVX512)
	if n > 0 {
		variant(hideFromEscapeAnalysis(mask[:n>>6]), a, b, flip)
	}
	return n
}

func keepEqualSIMD(mask []uint64, a, b []int64, flip uint64) int {
	variant, n := selectVariant(len(a), keepEqualAVX2, keepEqualAVX512)
	if n > 0 {
		variant(hideFromEscapeAnalysis(mask[:n>>6]), a, b, flip)
	}
	return n
}

func dispatchPairwise(dst, a, b []int64, avx2, avx512 func(dst, a, b []int64)) int {
	variant, n := selectVariant(len(dst), avx2, avx512)
	if n > 0 {
		variant(dst[:n], a, b)
	}
	return n
}

func addIntsSIMD(dst, a, b []int64) int {
	return dispatchPairwise(dst, a, b, addIntsAVX2, addIntsAVX512)
}
func subtractIntsSIMD(dst, a, b []int64) int {
	return dispatchPairwise(dst, a, b, subtractIntsAVX2, subtractIntsAVX512)
}
func multiplyIntsSIMD(dst, a, b []int64) int {
	return dispatchPairwise(dst, a, b, multiplyIntsAVX2, multiplyIntsAVX512)
}

func dispatchAffine(dst, a []int64, x, y int64, avx2, avx512 func(dst, a []int64, x, y int64)) int {
	variant, n := selectVariant(len(dst), avx2, avx512)
	if n > 0 {
		variant(dst[:n], a, x, y)
	}
	return n
}

func multiplyAddIntsSIMD(dst, a []int64, factor, addend int64) int {
	return dispatchAffine(dst, a, factor, addend, multiplyAddIntsAVX2, multiplyAddIntsAVX512)
}

func appendDigitSIMD(dst, digit []int64, radix, lo int64) int {
	return dispatchAffine(dst, digit, radix, lo, appendDigitAVX2, appendDigitAVX512)
}

func narrowIntsSIMD(dst []int32, src []int64, lo int64) int {
	n := countAVX512Values(len(dst))
	if n > 0 {
		narrowIntsAVX512(dst[:n], src, lo)
	}
	return n
}

func computeOffsetsSIMD(dst []int32, src []int64, lo int64, limit int32) int {
	n := countAVX512Values(len(dst))
	if n > 0 {
		computeOffsetsAVX512(dst[:n], src, lo, int64(limit))
	}
	return n
}

func computeFloatKeysSIMD(dst []int64, src []float64) int {
	variant, n := selectVariant(len(dst), computeFloatKeysAVX2, computeFloatKeysAVX512)
	if n > 0 {
		variant(dst[:n], src)
	}
	return n
}

func sumIntsSIMD(values []int64) (sum int64, done int) {
	variant, n := selectVariant(len(values), sumIntsAVX2, sumIntsAVX512)
	if n > 0 {
		sum = variant(hideFromEscapeAnalysis(values[:n]))
	}
	return sum, n
}

func sumByGroupSIMD(sums []int64, groups []int32, values []int64) int {
	n := countAVX512Values(len(groups))
	if n == 0 || len(sums) > maxRegisterGroups {
		return 0
	}
	var lanes [maxRegisterGroups * 8]int64
	if len(sums) <= maxRegisterGroups/2 {
		sumByGroup4AVX512(lanes[:], groups[:n], values)
	} else {
		sumByGroup8AVX512(lanes[:], groups[:n], values)
	}
	for group := range sums {
		sums[group] += SumInts(lanes[8*group : 8*group+8])
	}
	return n
}

func countByGroupSIMD(counts []int64, groups []int32) int {
	n := countAVX512Values(len(groups))
	if n == 0 || len(counts) > maxRegisterGroups {
		return 0
	}
	var lanes [maxRegisterGroups * 16]int32
	if len(counts) <= maxRegisterGroups/2 {
		countByGroup4AVX512(lanes[:], groups[:n])
	} else {
		countByGroup8AVX512(lanes[:], groups[:n])
	}
	for i, count := range lanes[:16*len(counts)] {
		counts[i/16] += int64(count)
	}
	return n
}

// translateIndexesSIMD returns 0 if it reads a zero entry, so that the portable loop detects that entry.
func translateIndexesSIMD(dst, table []int32, indexes []int64) int {
	var register [16]int32
	n := countAVX512Values(len(indexes))
	if n == 0 || len(table) > len(register) {
		return 0
	}
	copy(register[:], table)
	if translateIndexesAVX512(dst[:n], register[:], indexes) != 0 {
		return 0
	}
	return n
}

func findBoundsSIMD(values []int64) (lo, hi int64, done int) {
	var lanes [16]int64
	if done = countAVX512Values(len(values)); done == 0 {
		return math.MaxInt64, math.MinInt64, 0
	}
	findBoundsAVX512(lanes[:], values[:done])
	return slices.Min(lanes[:8]), slices.Max(lanes[8:]), done
}

func replaceFlaggedSIMD(dst, src []int64, flags []bool, value int64) int {
	n := countAVX512Values(len(dst))
	if n > 0 {
		replaceFlaggedAVX512(dst[:n], src, flags, value)
	}
	return n
}

func countBitsSIMD(mask []uint64) (count, done int) {
	if done = len(mask) &^ 3; done == 0 || GetLevel() < AVX2 {
		return 0, 0
	}
	return countBitsAVX2(mask[:done]), done
}
