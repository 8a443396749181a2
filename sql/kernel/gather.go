package kernel

import "math/bits"

// WidenInts stores base plus each value of src in dst.
func WidenInts(dst []int64, src Packed, base int64) {
	done := widenIntsSIMD(dst, src, base)
	dst, src = dst[done:], src.sliceFrom(done)
	switch src.Width {
	case 1:
		widenIntsPortable(dst, viewElements[uint8](src), base)
	case 2:
		widenIntsPortable(dst, viewElements[uint16](src), base)
	case 4:
		widenIntsPortable(dst, viewElements[uint32](src), base)
	default:
		widenIntsPortable(dst, viewElements[uint64](src), base)
	}
}

func widenIntsPortable[U unsigned](dst []int64, src []U, base int64) {
	for i, v := range src[:len(dst)] {
		dst[i] = base + int64(v)
	}
}

// WidenSelected stores base plus each selected value of src in dst. Unless its width is 8,
// src must have 8 bytes of capacity beyond its length.
func WidenSelected(dst []int64, src Packed, base int64, sel []int32) {
	done := widenSelectedSIMD(dst[:len(sel)], src, base, sel)
	dst, sel = dst[done:], sel[done:]
	switch src.Width {
	case 1:
		widenSelectedPortable(dst, viewElements[uint8](src), base, sel)
	case 2:
		widenSelectedPortable(dst, viewElements[uint16](src), base, sel)
	case 4:
		widenSelectedPortable(dst, viewElements[uint32](src), base, sel)
	default:
		widenSelectedPortable(dst, viewElements[uint64](src), base, sel)
	}
}

func widenSelectedPortable[U unsigned](dst []int64, src []U, base int64, sel []int32) {
	dst = dst[:len(sel)]
	for i, index := range sel {
		dst[i] = base + int64(src[index])
	}
}

// Subset is an ordered subset of a batch's rows. Positions is its selection vector.
type Subset struct {
	Positions []int32
	// Mask marks the same rows. It may be nil.
	Mask []uint64
}

// WidenSubset is WidenSelected that scans and compresses src instead of gathering, if subset is dense enough.
func WidenSubset(dst []int64, src Packed, base int64, subset Subset) {
	done := 0
	if len(subset.Positions) >= 6*len(subset.Mask) {
		done = compressIntsSIMD(dst[:len(subset.Positions)], src, base, subset.Mask)
	}
	WidenSelected(dst[done:], src, base, subset.Positions[done:])
}

// ExtractPositions converts mask to a selection vector: it stores the indexes of the set bits in sel, which needs a
// capacity of 64 per word, and returns the filled prefix.
func ExtractPositions(sel []int32, mask []uint64) []int32 {
	sel = sel[:64*len(mask)]
	if n, ok := extractPositionsSIMD(sel, mask); ok {
		return sel[:n]
	}
	n := 0
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			sel[n] = int32(i<<6 + bits.TrailingZeros64(word))
			n++
		}
	}
	return sel[:n]
}

// ExtractNextPositions is ExtractPositions for a long, sparse mask. It starts at word first and processes words while
// sel has 64 unused elements. next is the index of the first unprocessed word.
func ExtractNextPositions(sel []int32, mask []uint64, first int) (positions []int32, next int) {
	n := 0
	for next = first; next < len(mask) && n+64 <= len(sel); next++ {
		word, base := mask[next], int32(next<<6)
		count, out := bits.OnesCount64(word), sel[n:n+64]
		// Writing four indexes unconditionally avoids a mispredicted branch for most words.
		for i := 0; i < count; i += 4 {
			four := out[i : i+4]
			four[0], word = base+int32(bits.TrailingZeros64(word)), word&(word-1)
			four[1], word = base+int32(bits.TrailingZeros64(word)), word&(word-1)
			four[2], word = base+int32(bits.TrailingZeros64(word)), word&(word-1)
			four[3], word = base+int32(bits.TrailingZeros64(word)), word&(word-1)
		}
		n += count
	}
	return sel[:n], next
}

// TranslateIndexes stores table[index] - 1 in dst for each of indexes. It returns false if one of those entries is
// zero.
func TranslateIndexes(dst, table []int32, indexes []int64) bool {
	done := translateIndexesSIMD(dst, table, indexes)
	indexes = indexes[done:]
	dst = dst[done:][:len(indexes)]
	for i, index := range indexes {
		entry := table[index] - 1
		if entry < 0 {
			return false
		}
		dst[i] = entry
	}
	return true
}
