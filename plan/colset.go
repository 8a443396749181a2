package plan

import (
	"iter"
	"math/bits"
	"slices"
)

// ColID identifies a column within a query.
type ColID int32

// NoCol is the zero ColID, which no column has.
const NoCol ColID = 0

// ColSet is a bitset of columns. Add and AddAll mutate the receiver, so call them only on a set that is not shared; no
// other method mutates its operands. The zero ColSet is empty.
type ColSet struct {
	// low has the first lowColumnCount columns, so that the sets of a small query need no allocation.
	low  [lowWordCount]uint64
	high []uint64
}

const (
	lowWordCount   = 2
	lowColumnCount = 64 * lowWordCount
)

// NewColSet returns the set of cols.
func NewColSet(cols ...ColID) ColSet {
	var s ColSet
	s.Add(cols...)
	return s
}

func (s *ColSet) growTo(highWordCount int) {
	if highWordCount > len(s.high) {
		s.high = append(s.high, make([]uint64, highWordCount-len(s.high))...)
	}
}

func (s *ColSet) getHighWord(i int) uint64 {
	if i < len(s.high) {
		return s.high[i]
	}
	return 0
}

// Add inserts cols into s, ignoring NoCol.
func (s *ColSet) Add(cols ...ColID) {
	for _, col := range cols {
		if col >= lowColumnCount {
			index := int(col>>6) - lowWordCount
			s.growTo(index + 1)
			s.high[index] |= 1 << (col & 63)
		} else if col != NoCol {
			s.low[col>>6] |= 1 << (col & 63)
		}
	}
}

// AddAll inserts the columns of other into s.
func (s *ColSet) AddAll(other ColSet) {
	s.low[0] |= other.low[0]
	s.low[1] |= other.low[1]
	s.growTo(len(other.high))
	for i, word := range other.high {
		s.high[i] |= word
	}
}

// Has reports whether col is in s.
func (s ColSet) Has(col ColID) bool {
	if col < lowColumnCount {
		return s.low[col>>6]>>(col&63)&1 != 0
	}
	return s.getHighWord(int(col>>6)-lowWordCount)>>(col&63)&1 != 0
}

// Clone returns a copy of s that may be mutated.
func (s ColSet) Clone() ColSet { return ColSet{s.low, slices.Clone(s.high)} }

// With returns a copy of s with cols added.
func (s ColSet) With(cols ...ColID) ColSet {
	s = s.Clone()
	s.Add(cols...)
	return s
}

// Union returns the columns in either set.
func (s ColSet) Union(other ColSet) ColSet {
	s = s.Clone()
	s.AddAll(other)
	return s
}

// Intersect returns the columns in both sets.
func (s ColSet) Intersect(other ColSet) ColSet {
	s = s.Clone()
	s.low[0] &= other.low[0]
	s.low[1] &= other.low[1]
	for i := range s.high {
		s.high[i] &= other.getHighWord(i)
	}
	return s
}

// Subtract returns the columns of s that are not in other.
func (s ColSet) Subtract(other ColSet) ColSet {
	s = s.Clone()
	s.low[0] &^= other.low[0]
	s.low[1] &^= other.low[1]
	for i := range s.high {
		s.high[i] &^= other.getHighWord(i)
	}
	return s
}

// Overlaps reports whether s and other have a column in common.
func (s ColSet) Overlaps(other ColSet) bool {
	if s.low[0]&other.low[0]|s.low[1]&other.low[1] != 0 {
		return true
	}
	for i, word := range s.high {
		if word&other.getHighWord(i) != 0 {
			return true
		}
	}
	return false
}

// IsSubsetOf reports whether other has every column of s.
func (s ColSet) IsSubsetOf(other ColSet) bool {
	if s.low[0]&^other.low[0]|s.low[1]&^other.low[1] != 0 {
		return false
	}
	for i, word := range s.high {
		if word&^other.getHighWord(i) != 0 {
			return false
		}
	}
	return true
}

// IsEmpty reports whether s has no column.
func (s ColSet) IsEmpty() bool { return s.IsSubsetOf(ColSet{}) }

// Len returns the number of columns.
func (s ColSet) Len() int {
	n := bits.OnesCount64(s.low[0]) + bits.OnesCount64(s.low[1])
	for _, word := range s.high {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the columns in ascending order.
func (s ColSet) All() iter.Seq[ColID] {
	return func(yield func(ColID) bool) {
		for i := range lowWordCount + len(s.high) {
			var word uint64
			if i < lowWordCount {
				word = s.low[i]
			} else {
				word = s.high[i-lowWordCount]
			}
			for ; word != 0; word &= word - 1 {
				if !yield(ColID(i<<6 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// ToSlice returns the columns in ascending order.
func (s ColSet) ToSlice() []ColID { return slices.Collect(s.All()) }
