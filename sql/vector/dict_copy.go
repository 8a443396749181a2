package vector

import (
	"math/bits"
	"slices"
)

// NewDictFromEntries returns a dictionary that takes ownership of entries. It returns false if entries contains
// duplicates.
func NewDictFromEntries(entries Strings) (*Dict, bool) {
	d, n := new(Dict), entries.Len()
	slotBits := max(bits.Len(uint(n*8/5)), 4)
	s := &d.set
	s.Strings, s.slots, s.shift = entries, make([]uint64, 1<<slotBits), uint8(64-slotBits)
	var hashes [256]uint64
	for first := 0; first < n; first += len(hashes) {
		block := hashes[:min(len(hashes), n-first)]
		for i := range block {
			block[i] = HashString(s.Get(first + i))
		}
		s.prefetchSlots(block)
		for i, hash := range block {
			index, slot := s.probeSlot(s.Get(first+i), hash)
			if index >= 0 {
				return nil, false
			}
			s.slots[slot] = hash&hashMask | uint64(first+i+1)
		}
	}
	d.publishValues()
	return d, true
}

// Clone returns a dictionary with the same codes as d. Later additions to either do not affect the other.
func (d *Dict) Clone() *Dict {
	d.mu.RLock()
	defer d.mu.RUnlock()
	c := &Dict{set: d.set}
	c.set.Offsets, c.set.Data = slices.Clip(d.set.Offsets), slices.Clip(d.set.Data)
	c.set.slots = slices.Clone(d.set.slots)
	c.publishValues()
	return c
}
