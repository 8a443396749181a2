package index

import (
	"math"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// tableLayout is the data structure that maps a key word to its newest row.
type tableLayout uint8

const (
	// identityLayout stores nothing: the row is the word minus base.
	identityLayout tableLayout = iota
	// arrayLayout uses the word minus base as an index into heads.
	arrayLayout
	// hashLayout uses open addressing with linear probing over slots.
	hashLayout
)

// Table is the fixed-capacity storage of an index. After a larger table replaces it, it remains valid for the rows that
// it covers.
//
// Row ids are stored plus 1, so that 0 means empty. A writer stores a slot's word and a row's link before it publishes
// the row as a head, and readers load heads atomically.
type Table struct {
	encoder *keyEncoder
	layout  tableLayout
	base    int64
	heads   []uint32
	slots   []slot
	// links is nil until a duplicate key is inserted.
	links    atomic.Pointer[Chain]
	linksMu  sync.Mutex
	rowCount atomic.Int64
	// copiedSize is that of the keySource of the last insert.
	copiedSize atomic.Int64

	probeCaches atomic.Pointer[[]*dictionaryProbeCache]

	account Account
	// onGrowth updates the memory accounting.
	onGrowth  func()
	usedCount int
	// isPublished is true if readers may access the table concurrently.
	isPublished bool
}

type slot struct{ lo, hi, head uint32 }

func (s *slot) hasWord(word int64) bool { return s.lo == uint32(word) && s.hi == uint32(word>>32) }

// Chain links each row to the next older row with the same key. A nil Chain has no links.
type Chain struct {
	// links has no entries for gaps. gapCounts is nil if there are none, and else counts those before each segment.
	links     []uint32
	gapCounts []int32
}

// findLink returns the index in links for row, which may be out of range.
func (c *Chain) findLink(row int64) uint64 {
	if c.gapCounts == nil {
		return uint64(row)
	}
	if segment := uint64(row) >> column.SegmentBits; segment < uint64(len(c.gapCounts)) {
		return uint64(row - int64(c.gapCounts[segment]))
	}
	return math.MaxUint64
}

// GetOlderRow returns the next older row with the same key as row, or -1.
func (c *Chain) GetOlderRow(row int64) int64 {
	if c != nil {
		if i := c.findLink(row); i < uint64(len(c.links)) {
			return int64(c.links[i]) - 1
		}
	}
	return -1
}

// Chain returns the links of all rows that FindHeads has returned so far. It is nil if all keys are distinct.
func (t *Table) Chain() *Chain { return t.links.Load() }

// RowCount returns the number of rows that the table covers.
func (t *Table) RowCount() int { return int(t.rowCount.Load()) }

func (t *Table) computeSize() int64 {
	size := int64(4*len(t.heads)+12*len(t.slots)) + t.encoder.computeSize() + t.copiedSize.Load()
	if chain := t.Chain(); chain != nil {
		size += 4 * int64(len(chain.links))
	}
	for _, c := range t.listProbeCaches() {
		size += c.computeSize()
	}
	return size
}

// FindHeads stores in rows the newest row with each key, or -1, and returns an upper bound of those rows. It may ignore
// the rows from minRowCount on.
func (t *Table) FindHeads(keys []*vector.Vector, minRowCount int, rows []int64) (maxRow int64) {
	s := scratchPool.Get()
	defer scratchPool.Put(s)
	isCached := false
	if len(rows) > maxDirectLookupKeys {
		maxRow, isCached = t.probeWithCache(keys, minRowCount, rows, s)
	}
	if !isCached {
		maxRow = t.probeKeys(keys, rows, s)
	}
	clearNullMatches(s.mergeNullMasks(keys), rows)
	return maxRow
}

func clearNullMatches(nulls []bool, rows []int64) {
	if nulls != nil {
		kernel.ReplaceFlagged(rows, rows, nulls, -1)
	}
}

// probeKeys is FindHeads, except that the result for a key with a NULL is unspecified.
func (t *Table) probeKeys(keys []*vector.Vector, rows []int64, s *scratch) (maxRow int64) {
	words := t.encoder.encodeWords(keys, len(rows), s)[:len(rows)]
	switch t.layout {
	case identityLayout:
		return probeIdentity(words, t.base, t.rowCount.Load(), rows)
	case arrayLayout:
		return probeArray(words, t.base, t.heads, rows)
	default:
		return t.probeSlots(words, rows)
	}
}

func probeIdentity(words []int64, base, count int64, rows []int64) int64 {
	rows = rows[:len(words)]
	for i, word := range words {
		row := word - base
		if uint64(row) >= uint64(count) {
			row = -1
		}
		rows[i] = row
	}
	return count - 1
}

func probeArray(words []int64, base int64, heads []uint32, rows []int64) int64 {
	rows = rows[:len(words)]
	var maxRow uint32
	for i, word := range words {
		var head uint32
		if position := uint64(word - base); position < uint64(len(heads)) {
			head = atomic.LoadUint32(&heads[position])
		}
		rows[i] = int64(head) - 1
		maxRow = max(maxRow, head)
	}
	return int64(maxRow) - 1
}

// computeHomeSlot returns the slot at which the linear probe for word starts.
func (t *Table) computeHomeSlot(word int64) int {
	hi, lo := bits.Mul64(uint64(word), 0x9E3779B97F4A7C15)
	position, _ := bits.Mul64((hi^lo)*0xD6E8FEB86659FD93, uint64(len(t.slots)))
	return int(position)
}

// findSlot probes from position, and returns the slot of word and its head, or the first empty slot and 0.
func (t *Table) findSlot(word int64, position int) (*slot, uint32) {
	for {
		s := &t.slots[position]
		if head := atomic.LoadUint32(&s.head); head == 0 || s.hasWord(word) {
			return s, head
		}
		if position++; position == len(t.slots) {
			position = 0
		}
	}
}

// probeBlockSize is the number of probes whose cache misses can overlap.
const probeBlockSize = 128

// prefetchHomeSlots stores the home slot of each word in homeSlots, and loads those slots in a branch-free loop so that
// the cache misses overlap.
func (t *Table) prefetchHomeSlots(words []int64, homeSlots *[probeBlockSize]int) {
	for i, word := range words {
		homeSlots[i] = t.computeHomeSlot(word)
		t.prefetchSlot(homeSlots[i])
	}
}

func (t *Table) prefetchSlot(position int) { atomic.LoadUint32(&t.slots[position].head) }

func (t *Table) probeSlots(words, rows []int64) int64 {
	var maxRow uint32
	var homeSlots [probeBlockSize]int
	for lo := 0; lo < len(words); lo += probeBlockSize {
		block := words[lo:min(lo+probeBlockSize, len(words))]
		t.prefetchHomeSlots(block, &homeSlots)
		for i, word := range block {
			_, head := t.findSlot(word, homeSlots[i])
			rows[lo+i] = int64(head) - 1
			maxRow = max(maxRow, head)
		}
	}
	return int64(maxRow) - 1
}
