// Package sorter implements a stable MSD radix sort over normalized keys.
//
// The sort keys are split into levels, each of which gives a row one 64-bit digit: as many integer keys as fit, packed
// by their actual ranges, or the next seven bytes of a string. Rows are radix-sorted by the first digit, and only runs
// of ties are sorted by the next. Start with [Sorter.AddKey], then [Sorter.Sort] in sort.go.
package sorter

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"runtime"
	"sync"

	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// ParallelRunner calls task for each index below taskCount, possibly concurrently.
type ParallelRunner func(taskCount int, task func(i int) error) error

// RunSerially is a ParallelRunner that runs the tasks sequentially.
func RunSerially(taskCount int, task func(i int) error) error {
	for i := range taskCount {
		if err := task(i); err != nil {
			return err
		}
	}
	return nil
}

// Sorter sorts rows by the keys added with AddKey.
type Sorter struct {
	Ctx      context.Context
	Budget   *memory.Budget
	Parallel ParallelRunner
	// Thresholds must not be nil.
	Thresholds *tuning.Thresholds
	levels     []level
}

// level defines one digit, from either packed integer fields or text.
type level struct {
	fields []field
	width  int

	text       []string
	nulls      []bool
	descending bool
}

// field is an integer key packed into width bits. If values is nil, it is a NULL flag.
type field struct {
	values []int64
	nulls  []bool
	lo     int64
	width  int
	// invertMask has the bits to invert, for descending order or NULLS FIRST.
	invertMask uint64
}

// AddKey appends the sort key with the values v.
func (s *Sorter) AddKey(v *vector.Vector, key keys.Column) error {
	if v.Nulls != nil {
		s.addField(field{nulls: v.Nulls, width: 1, invertMask: kernel.BoolToBit(key.NullsFirst)})
	}
	if key.Type.Is(types.Numeric) {
		v = v.AlignScales(new(vector.Vector))
	}
	switch isPlain := key.Type.HasLayoutOrder(); {
	case v.Encoding == vector.Int || v.Encoding == vector.FixedPoint:
		return s.addInts(v.Ints, v.Nulls, key.Descending)
	case v.Encoding == vector.Float:
		return s.addComputedKey(v, key, func(dst []int64, first int) { kernel.ComputeFloatKeys(dst, v.Floats[first:]) })
	case v.Encoding == vector.Int128 && isPlain:
		return errors.Join(
			s.addComputedKey(v, key, func(dst []int64, first int) {
				for i := range dst {
					dst[i] = int64(v.Int128s[first+i].Hi ^ 1<<63)
				}
			}),
			s.addComputedKey(v, key, func(dst []int64, first int) {
				for i := range dst {
					dst[i] = int64(v.Int128s[first+i].Lo ^ 1<<63)
				}
			}))
	case v.Encoding == vector.Dictionary && isPlain && v.Dict.ShouldUseRanks(v.Len()):
		ranks := v.Dict.ComputeRanks()
		return s.addComputedKey(v, key, func(dst []int64, first int) {
			for i := range dst {
				if !v.IsNull(first + i) {
					dst[i] = int64(ranks[v.Ints[first+i]])
				}
			}
		})
	default:
		return s.addText(v, key)
	}
}

// addComputedKey adds a key whose integer representation compute stores in dst, for the rows starting at first.
func (s *Sorter) addComputedKey(v *vector.Vector, key keys.Column, compute func(dst []int64, first int)) error {
	values, err := memory.AllocUninitialized[int64](s.Budget, v.Len())
	if err != nil {
		return err
	}
	if err := s.forEachSlice(len(values), s.Parallel, func(_, lo, hi int) { compute(values[lo:hi], lo) }); err != nil {
		return err
	}
	return s.addInts(values, v.Nulls, key.Descending)
}

func (s *Sorter) addInts(values []int64, nulls []bool, descending bool) error {
	var mu sync.Mutex
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	err := s.forEachSlice(len(values), s.Parallel, func(_, from, to int) {
		part := (&vector.Vector{Ints: values, Nulls: nulls}).Slice(from, to)
		sliceMin, sliceMax := keys.ComputeBounds(part.Ints, part.Nulls)
		mu.Lock()
		defer mu.Unlock()
		lo, hi = min(lo, sliceMin), max(hi, sliceMax)
	})
	if lo < hi {
		width := bits.Len64(uint64(hi - lo))
		s.addField(field{values, nulls, lo, width, -kernel.BoolToBit(descending) >> (64 - width)})
	}
	return err
}

func (s *Sorter) addField(f field) {
	if n := len(s.levels); n == 0 || s.levels[n-1].fields == nil || s.levels[n-1].width+f.width > 64 {
		s.levels = append(s.levels, level{})
	}
	last := &s.levels[len(s.levels)-1]
	last.fields = append(last.fields, f)
	last.width += f.width
}

func (s *Sorter) addText(v *vector.Vector, key keys.Column) error {
	if err := s.Budget.Reserve(16 * int64(v.Len())); err != nil {
		return err
	}
	v = v.Flatten(new(vector.Vector))
	text := v.Strs
	if !key.Type.HasLayoutOrder() {
		if err := s.Budget.Reserve(v.Size()); err != nil {
			return err
		}
		text = make([]string, v.Len())
		var arena vector.Arena
		for row := range text {
			if !v.IsNull(row) {
				text[row] = arena.CommitString(key.Type.AppendKey(arena.GetBuffer(32), v.GetValue(row)))
			}
		}
	}
	s.levels = append(s.levels, level{text: text, nulls: v.Nulls, descending: key.Descending})
	return nil
}

// An entry is a digit and a row number.
type entry = [2]uint64

// A string's digit is its next textDigitBytes bytes, followed by the remaining length, capped at textDigitBytes+1.
const textDigitBytes = 7

// computeDigits stores each entry's digit. For text, offset is the byte offset of the digit.
func (l *level) computeDigits(entries []entry, offset int) {
	if l.fields == nil {
		invertMask := -kernel.BoolToBit(l.descending)
		for i := range entries {
			if i%prefetchBatchSize == 0 && len(entries) > minPrefetchEntries {
				l.prefetchKeys(entries[i:min(i+prefetchBatchSize, len(entries))], offset)
			}
			entries[i][0] = l.computeTextDigit(entries[i][1], offset) ^ invertMask
		}
		return
	}
	for i := range entries {
		entries[i][0] = 0
	}
	for j := range l.fields {
		l.fields[j].appendToDigits(entries)
	}
}

// appendToDigits shifts the field into the low bits of each entry's digit.
func (f *field) appendToDigits(entries []entry) {
	for i := range entries {
		row := entries[i][1]
		var part uint64
		if f.values != nil {
			part = uint64(f.values[row] - f.lo)
		}
		if f.nulls != nil {
			null := kernel.BoolToBit(f.nulls[row])
			part = part&(null-1) | null&kernel.BoolToBit(f.values == nil)
		}
		entries[i][0] = entries[i][0]<<f.width | (part ^ f.invertMask)
	}
}

// prefetchKeys loads the values that computeDigits will read, in simple loops so that the cache misses overlap.
func (l *level) prefetchKeys(entries []entry, offset int) {
	var unused int64
	for _, f := range l.fields {
		for i := 0; f.values != nil && i < len(entries); i++ {
			unused += f.values[entries[i][1]]
		}
	}
	for i := 0; l.fields == nil && i < len(entries); i++ {
		unused += int64(len(l.text[entries[i][1]]))
	}
	for i := 0; l.fields == nil && i < len(entries); i++ {
		if text := l.text[entries[i][1]]; offset < len(text) {
			unused += int64(text[offset])
		}
	}
	runtime.KeepAlive(unused)
}

func (l *level) computeTextDigit(row uint64, offset int) uint64 {
	if l.nulls != nil && l.nulls[row] {
		return 0
	}
	suffix := l.text[row][offset:]
	if len(suffix) > textDigitBytes {
		return binary.BigEndian.Uint64([]byte(suffix[:8]))&^0xFF | (textDigitBytes + 1)
	}
	var padded [8]byte
	copy(padded[:], suffix)
	return binary.BigEndian.Uint64(padded[:]) | uint64(len(suffix))
}

// hasMoreBytes reports whether the strings with digit continue after it.
func (l *level) hasMoreBytes(digit uint64) bool {
	return l.fields == nil && uint8(digit^-kernel.BoolToBit(l.descending)) > textDigitBytes
}
