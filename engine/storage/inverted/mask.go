package inverted

import (
	"slices"
	"sync"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

var maskPool = sync.Pool{New: func() any { return new([]uint64) }}

// acquireMask returns a zeroed mask from maskPool.
func acquireMask(wordCount int) *[]uint64 {
	mask := maskPool.Get().(*[]uint64)
	*mask = vector.ResizeSlice(*mask, wordCount)
	clear(*mask)
	return mask
}

// IntersectMask clears the bits of the positions that are not in c. mask starts at the position first, a multiple of
// 64. It may be called concurrently.
func (c *Candidates) IntersectMask(mask []uint64, first int) {
	if c.isUnrestricted {
		return
	}
	members := acquireMask(len(mask))
	defer maskPool.Put(members)
	for _, list := range c.lists {
		list.setBits(*members, first)
	}
	for _, operands := range c.intersections {
		common := acquireMask(len(mask))
		copy(*common, mask)
		for i := 0; i < len(operands) && kernel.CountBits(*common) > 0; i++ {
			operands[i].IntersectMask(*common, first)
		}
		kernel.UnionMask(*members, *common)
		maskPool.Put(common)
	}
	kernel.IntersectMask(mask, *members)
}

// setBits sets the bits of the positions of l. mask starts at the position first, a multiple of 64.
func (l postingList) setBits(mask []uint64, first int) {
	end := min(first+64*len(mask), l.run.end)
	if l.isBitmap() {
		for position := max(first, l.run.first); position < end; position += 32 {
			mask[(position-first)/64] |= uint64(l.words[1+(position-l.run.first)/32]) << (position % 64)
		}
		return
	}
	i, _ := slices.BinarySearch(l.words, uint32(first))
	for ; i < len(l.words) && int(l.words[i]) < end; i++ {
		kernel.SetBit(mask, int(l.words[i])-first)
	}
}
