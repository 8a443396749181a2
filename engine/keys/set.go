// Package keys provides lookup structures for column values: integer sets, hash tables that number distinct keys, and
// the hashing and normalized encoding of multi-column keys. Equal rows have equal keys in any vector encoding.
// Start with set.go and table.go.
package keys

import (
	"math"

	"github.com/coppicedb/coppice/sql/kernel"
)

// Set is the integers from Lo to Hi or, if Bits is not nil, those of them whose bit is set. It represents a
// single-column predicate in a way that applies to zone maps and to packed stored values.
type Set struct {
	Lo, Hi int64
	// Bit 0 of Bits corresponds to Lo.
	Bits []uint64
	// IsComplement inverts the set.
	IsComplement bool
}

// NewRange returns the integers from lo to hi.
func NewRange(lo, hi int64) Set { return Set{Lo: lo, Hi: hi} }

// EmptySet has no integer, and FullSet has every int64.
var (
	EmptySet = NewRange(1, 0)
	FullSet  = NewRange(math.MinInt64, math.MaxInt64)
)

// CountBitmapWords returns the length of Bits for a set from lo to hi.
func CountBitmapWords(lo, hi int64) int { return int(uint64(hi-lo)>>6) + 1 + kernel.MemberSetPadding }

// ComputeSpan returns the number of integers from lo to hi, saturated at math.MaxUint64.
func ComputeSpan(lo, hi int64) uint64 {
	if lo > hi {
		return 0
	}
	return max(uint64(hi-lo), uint64(hi-lo)+1)
}

// ComputeBounds returns the minimum and maximum of the non-NULL values. If there are none, lo > hi.
func ComputeBounds(values []int64, nulls []bool) (lo, hi int64) {
	if nulls == nil {
		return kernel.FindBounds(values)
	}
	lo, hi = math.MaxInt64, math.MinInt64
	for i, v := range values {
		if !nulls[i] {
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	return lo, hi
}

// NewSet returns the set of members, whose range must be small enough for a bitmap.
func NewSet(members []int64) Set {
	s := NewRange(ComputeBounds(members, nil))
	if s.Lo >= s.Hi {
		return s
	}
	s.Bits = make([]uint64, CountBitmapWords(s.Lo, s.Hi))
	for _, member := range members {
		s.Add(member)
	}
	if uint64(kernel.CountBits(s.Bits)) == ComputeSpan(s.Lo, s.Hi) {
		s.Bits = nil
	}
	return s
}

// Add sets the bit of a value between Lo and Hi.
func (s *Set) Add(v int64) { s.Bits[(v-s.Lo)>>6] |= 1 << ((v - s.Lo) & 63) }

// IsRange reports whether the set is all of Lo to Hi.
func (s *Set) IsRange() bool { return s.Bits == nil && !s.IsComplement }

// Coverage classifies how many values of a range are in a set.
type Coverage uint8

// The coverage classes. Some is the conservative result.
const (
	None Coverage = iota
	Some
	All
)

// maxScannedWords bounds the bitmap words that CheckCoverage reads to prove a range empty.
const maxScannedWords = 1024

// CheckCoverage returns whether none, some or all of the integers from lo to hi are in the set.
func (s *Set) CheckCoverage(lo, hi int64) Coverage {
	coverage := Some
	from, to := max(lo, s.Lo), min(hi, s.Hi)
	switch {
	case from > to:
		coverage = None
	case s.Bits != nil && !hasSetBit(s.Bits, uint64(from-s.Lo), uint64(to-s.Lo)):
		coverage = None
	case lo == hi || s.Bits == nil && from == lo && to == hi:
		coverage = All
	}
	if s.IsComplement {
		return All - coverage
	}
	return coverage
}

func hasSetBit(bits []uint64, first, last uint64) bool {
	if last>>6-first>>6 > maxScannedWords {
		return true
	}
	for w := first >> 6; w <= last>>6; w++ {
		word := bits[w]
		if w == first>>6 {
			word &= math.MaxUint64 << (first & 63)
		}
		if w == last>>6 {
			word &= math.MaxUint64 >> (63 - last&63)
		}
		if word != 0 {
			return true
		}
	}
	return false
}

// KeepInts keeps the rows of mask whose value is in the set.
func (s *Set) KeepInts(mask []uint64, values []int64) {
	s.KeepPacked(mask, kernel.ViewInt64s(values), 0, math.MinInt64, math.MaxInt64)
}

// KeepPacked keeps the rows of mask for which base plus their offset in src is in the set. Those sums must be between
// lo and hi, except in NULL rows, whose result is unspecified.
func (s *Set) KeepPacked(mask []uint64, src kernel.Packed, base, lo, hi int64) {
	switch s.CheckCoverage(lo, hi) {
	case None:
		clear(mask)
		return
	case All:
		return
	}
	from, to := max(lo, s.Lo), min(hi, s.Hi)
	start, span := uint64(from-base), uint64(to-from)
	members := kernel.MemberSet{Bits: s.Bits, Lo: start, Span: span, First: uint64(from - s.Lo)}
	switch {
	case s.IsRange():
		kernel.KeepInRange(mask, src, start, span)
	case s.Bits == nil:
		kernel.KeepInRange(mask, src, (start+span+1)&src.MaxValue(), src.MaxValue()-span-1)
	case !s.IsComplement:
		kernel.KeepMembers(mask, src, members)
	default:
		keepNonMembers(mask, src, members)
	}
}

func keepNonMembers(mask []uint64, src kernel.Packed, members kernel.MemberSet) {
	var buffer [32]uint64
	for len(mask) > 0 {
		memberMask := buffer[:copy(buffer[:], mask)]
		bytes := min(64*len(memberMask)*int(src.Width), len(src.Data))
		kernel.KeepMembers(memberMask, kernel.Packed{Data: src.Data[:bytes], Width: src.Width}, members)
		kernel.SubtractMask(mask, memberMask)
		mask, src.Data = mask[len(memberMask):], src.Data[bytes:]
	}
}
