package keys

import (
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
)

// HashInt mixes key so that the high bits of the result are suitable as a slot index.
func HashInt(key int64) uint64 {
	h := uint64(key) * 0x9E3779B97F4A7C15
	return (h ^ h>>32) * 0xD6E8FEB86659FD93
}

// IntTable is an open-addressing hash table that numbers distinct integers in insertion order. Concurrent calls of Find
// are safe if no goroutine calls Add. The zero IntTable is empty and charges no budget.
type IntTable struct {
	Budget *memory.Budget
	// A slot holds an index into keys, or zero if it is empty. keys[0] is a sentinel, so that an empty slot can be
	// dereferenced without a branch.
	slots []uint32
	keys  []int64
	shift uint8
}

// Keys returns the keys, indexed by their number.
func (t *IntTable) Keys() []int64 { return t.keys[min(1, len(t.keys)):] }

// Len returns the number of keys.
func (t *IntTable) Len() int { return len(t.Keys()) }

// Reset removes all keys and retains the capacity.
func (t *IntTable) Reset() {
	clear(t.slots)
	t.keys = t.keys[:min(1, len(t.keys))]
}

// FreeSlots frees the slot array, which only Add and Find need.
func (t *IntTable) FreeSlots() {
	memory.FreeSlice(t.Budget, t.slots)
	t.slots = nil
}

// Find returns the number of key, or -1.
func (t *IntTable) Find(key int64) int32 {
	if t.slots == nil {
		return -1
	}
	for slot, mask := HashInt(key)>>(t.shift&63), uint64(len(t.slots)-1); ; slot = (slot + 1) & mask {
		if keyIndex := t.slots[slot]; keyIndex == 0 || t.keys[keyIndex] == key {
			return int32(keyIndex) - 1
		}
	}
}

// Add inserts keys and stores the number of each in numbers. It returns the positions of the new keys, reusing the
// capacity of newRows.
func (t *IntTable) Add(keys []int64, numbers, newRows []int32) ([]int32, error) {
	if err := t.ensureCapacity(t.Len() + len(keys)); err != nil {
		return nil, err
	}
	unresolved := t.probeHomeSlots(keys, numbers, slices.Grow(newRows[:0], len(keys))[:len(keys)])
	slots, stored := t.slots, t.keys
	shift, mask := t.shift&63, uint64(len(t.slots)-1)
	newRows = unresolved[:0]
	for _, i := range unresolved {
		key := keys[i]
		slot := HashInt(key) >> shift
		for slots[slot] != 0 && stored[slots[slot]] != key {
			slot = (slot + 1) & mask
		}
		if slots[slot] == 0 {
			slots[slot] = uint32(len(stored))
			stored = append(stored, key)
			newRows = append(newRows, i)
		}
		numbers[i] = int32(slots[slot]) - 1
	}
	t.keys = stored
	return newRows, nil
}

// probeHomeSlots numbers the keys that are in their home slot, and returns the positions of the others. It is
// branch-free, so its cache misses overlap.
func (t *IntTable) probeHomeSlots(keys []int64, numbers, unresolved []int32) []int32 {
	slots, stored, shift, n := t.slots, t.keys, t.shift&63, uint64(0)
	numbers = numbers[:len(keys)]
	for i, key := range keys {
		numbers[i] = int32(slots[HashInt(key)>>shift])
	}
	for i, keyIndex := range numbers {
		numbers[i], unresolved[n] = keyIndex-1, int32(i)
		n += kernel.BoolToBit(keyIndex == 0) | kernel.BoolToBit(stored[keyIndex] != keys[i])
	}
	return unresolved[:n]
}

// maxSparseSlots is the table size up to which the load factor is at most 1/4 instead of 1/2, since collisions then
// cost more than memory.
const maxSparseSlots = 1 << 17

func (t *IntTable) ensureCapacity(keyCount int) (err error) {
	if t.keys, err = memory.GrowSlice(t.Budget, t.keys, keyCount+1); err != nil {
		return err
	}
	t.keys = t.keys[:max(len(t.keys), 1)]
	if 4*keyCount <= len(t.slots) || 2*keyCount <= len(t.slots) && len(t.slots) >= maxSparseSlots {
		return nil
	}
	logSize := bits.Len(uint(max(3*keyCount, min(8*keyCount, maxSparseSlots-1), 8)))
	slots, err := memory.AllocZeroed[uint32](t.Budget, 1<<logSize)
	if err != nil {
		return err
	}
	t.FreeSlots()
	t.slots, t.shift = slots, uint8(64-logSize)
	for number, key := range t.Keys() {
		slot := HashInt(key) >> (t.shift & 63)
		for slots[slot] != 0 {
			slot = (slot + 1) & uint64(len(slots)-1)
		}
		slots[slot] = uint32(number + 1)
	}
	return nil
}
