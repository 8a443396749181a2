package vector

import (
	"runtime"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
)

// MaxStringsSize is the maximum length of Strings.Data.
const MaxStringsSize = 1<<31 - 1

// Strings is a list of strings in Arrow's layout, which has no per-string pointer for the garbage collector to scan.
type Strings struct {
	// Offsets is empty, or has one more entry than there are strings.
	Offsets []int32
	Data    []byte
}

// Len returns the number of strings.
func (s *Strings) Len() int { return max(len(s.Offsets)-1, 0) }

// Get returns string i without copying it.
func (s *Strings) Get(i int) string {
	data := s.Data[s.Offsets[i]:s.Offsets[i+1]]
	return unsafe.String(unsafe.SliceData(data), len(data))
}

// GetRange fills dst with consecutive strings starting at index first, without copying their bytes.
func (s *Strings) GetRange(dst []string, first int) {
	if len(dst) == 0 {
		return
	}
	all, start := unsafe.String(unsafe.SliceData(s.Data), len(s.Data)), s.Offsets[first]
	for i, end := range s.Offsets[first+1:][:len(dst)] {
		dst[i], start = all[start:end], end
	}
}

// Append appends value. The caller must keep len(Data) within MaxStringsSize.
func (s *Strings) Append(value string) {
	if len(s.Offsets) == 0 {
		s.Offsets = append(s.Offsets, 0)
	}
	s.Data = appendWithDoubling(s.Data, unsafe.Slice(unsafe.StringData(value), len(value)))
	s.Offsets = appendWithDoubling(s.Offsets, []int32{int32(len(s.Data))})
}

// Size returns the number of bytes allocated.
func (s *Strings) Size() int64 { return int64(4*cap(s.Offsets) + cap(s.Data)) }

// StringSet is a hash set that assigns indexes to distinct strings in insertion order. The zero StringSet is empty.
// Concurrent reads are safe while there is no writer.
type StringSet struct {
	Strings
	// A slot contains the upper 32 bits of a string's hash and its index plus one. The hash's top bits select the slot,
	// so growing the table does not read the strings.
	slots []uint64
	shift uint8
}

const hashMask = 0xFFFFFFFF_00000000

// HashString is the hash that a StringSet uses.
func HashString(s string) uint64 { return xxh3.HashString(s) }

// probeSlot returns the index of value, or -1 and the empty slot in which to insert it.
func (s *StringSet) probeSlot(value string, hash uint64) (index int32, slot uint64) {
	mask := uint64(len(s.slots) - 1)
	for slot = hash >> (s.shift & 63); ; slot = (slot + 1) & mask {
		entry := s.slots[slot]
		if entry == 0 {
			return -1, slot
		}
		if (entry^hash)&hashMask == 0 && s.Get(int(uint32(entry))-1) == value {
			return int32(entry) - 1, slot
		}
	}
}

// Find returns the index of value, or -1.
func (s *StringSet) Find(value string) int32 {
	if s.slots == nil {
		return -1
	}
	index, _ := s.probeSlot(value, HashString(value))
	return index
}

// Add returns the index of value, inserting it if it is new. It returns -1 if the set would exceed MaxStringsSize.
func (s *StringSet) Add(value string) int32 { return s.AddWithHash(value, HashString(value)) }

// AddWithHash is Add with a precomputed hash, which must be HashString(value).
func (s *StringSet) AddWithHash(value string, hash uint64) int32 {
	if 8*s.Len() >= 5*len(s.slots) {
		s.growTable()
	}
	index, slot := s.probeSlot(value, hash)
	if index >= 0 || len(s.Data)+len(value) > MaxStringsSize {
		return index
	}
	s.Append(value)
	s.slots[slot] = hash&hashMask | uint64(s.Len())
	return int32(s.Len() - 1)
}

func (s *StringSet) growTable() {
	if s.slots == nil {
		s.slots, s.shift = make([]uint64, 16), 60
		return
	}
	old := s.slots
	s.slots, s.shift = make([]uint64, 2*len(old)), s.shift-1
	memory.PreferHugePages(s.slots)
	mask := uint64(len(s.slots) - 1)
	for _, entry := range old {
		if entry == 0 {
			continue
		}
		slot := entry >> (s.shift & 63)
		for s.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		s.slots[slot] = entry
	}
}

// Size returns the number of bytes allocated.
func (s *StringSet) Size() int64 { return s.Strings.Size() + int64(8*len(s.slots)) }

// EstimateGrowth returns an upper bound on the bytes that adding values would allocate in addition to the current
// arrays.
func (s *StringSet) EstimateGrowth(values []string) (bytes int64) {
	count, size := s.Len()+len(values), len(s.Data)
	for _, value := range values {
		size += len(value)
	}
	if 8*count >= 5*len(s.slots) {
		bytes += 16 * int64(max(len(s.slots), count))
	}
	if count >= cap(s.Offsets) {
		bytes += 8 * int64(count)
	}
	if size > cap(s.Data) {
		bytes += 2 * int64(size)
	}
	return bytes
}

// hashBlockSize is the number of strings that are hashed and prefetched before the first of them is probed.
const hashBlockSize = 256

// forEachHashed calls visit with the index and hash of each value, until visit returns false.
func (s *StringSet) forEachHashed(values []string, visit func(i int, hash uint64) bool) bool {
	var buffer [hashBlockSize]uint64
	for first := 0; first < len(values); first += hashBlockSize {
		hashes := buffer[:min(hashBlockSize, len(values)-first)]
		for i := range hashes {
			hashes[i] = HashString(values[first+i])
		}
		runtime.KeepAlive(s.prefetchSlots(hashes))
		for i, hash := range hashes {
			if !visit(first+i, hash) {
				return false
			}
		}
	}
	return true
}

// prefetchSlots reads the slots for hashes in a large set, and then their strings, in branch-free loops so that the
// cache misses overlap.
func (s *StringSet) prefetchSlots(hashes []uint64) (sum int32) {
	if len(s.slots) <= 1<<14 {
		return 0
	}
	var offsets [hashBlockSize]int32
	for i, hash := range hashes {
		slot := s.slots[hash>>(s.shift&63)]
		offsets[i] = int32(slot) & -int32(kernel.BoolToBit((slot^hash)&hashMask == 0))
	}
	for i, index := range offsets[:len(hashes)] {
		offsets[i] = s.Offsets[index]
	}
	for _, end := range offsets[:len(hashes)] {
		sum += int32(s.Data[max(end, 1)-1])
	}
	return sum
}

// AddAll stores the index of each value in indexes, and appends the positions of new values to newPositions. It returns
// false if the set would exceed MaxStringsSize.
func (s *StringSet) AddAll(values []string, indexes, newPositions []int32) ([]int32, bool) {
	ok := s.forEachHashed(values, func(i int, hash uint64) bool {
		oldLength := s.Len()
		indexes[i] = s.AddWithHash(values[i], hash)
		if s.Len() > oldLength {
			newPositions = append(newPositions, int32(i))
		}
		return indexes[i] >= 0
	})
	return newPositions, ok
}
