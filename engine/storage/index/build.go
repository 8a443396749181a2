package index

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/vector"
)

// The array layout is used up to maxArrayEntriesPerRow entries for each row, at which its size is close to a hash
// table's.
const (
	maxArrayEntriesPerRow = 8
	smallArraySize        = 4096
)

// newTable returns an empty table sized for src. If old, which may be nil, has overflowed, the new table is larger.
func (x *Index) newTable(src keySource, old *Table) (*Table, error) {
	t := &Table{account: x.account, onGrowth: x.updateAccounting}
	if old != nil && old.isPublished && old.RowCount() == 0 {
		old = nil // old was sized without any rows
	}
	switch {
	case old == nil:
		t.encoder = x.newKeyEncoder(src, nil)
	case old.encoder.canEncode(src):
		t.encoder = old.encoder
	default:
		t.encoder = x.newKeyEncoder(src, old.encoder)
	}
	lo, hi := t.encoder.computeWordBounds(src)
	t.base = lo
	span := uint64(hi - lo)
	switch {
	case old == nil && (src.rowCount == 0 || span == uint64(src.rowCount-1)):
		return t, nil
	case span < uint64(maxArrayEntriesPerRow*src.countRows()+smallArraySize) && lo > math.MinInt64/2 &&
		hi < math.MaxInt64/2:
		return t, t.allocateArray(int64(span)+1, old)
	default:
		return t, t.allocateSlots(t.estimateKeyCount(src, old))
	}
}

func (t *Table) allocateArray(span int64, old *Table) error {
	headroom := span/8 + 16
	if old != nil && old.layout != identityLayout {
		headroom = span/2 + 16
		if t.base < old.base || old.layout == arrayLayout && t.base > old.base {
			t.base -= headroom
			span += headroom
		}
	}
	if err := t.account.CheckCapacity(4 * (span + headroom)); err != nil {
		return err
	}
	t.layout = arrayLayout
	t.heads = allocateZeroedWords(int(span + headroom))
	return nil
}

// allocateZeroedWords allocates n zeros on huge pages where possible, which reduces the page faults and TLB misses of
// random access.
func allocateZeroedWords(n int) []uint32 {
	words := make([]uint32, n)
	memory.PreferHugePages(words)
	return words
}

// estimateKeyCount samples complete keys, because the parts of a key are often correlated.
func (t *Table) estimateKeyCount(src keySource, old *Table) int {
	const smallTableRows = 1 << 16
	if src.countRows() <= smallTableRows {
		return max(src.countRows(), 2*old.countUsedSlots())
	}
	s := scratchPool.Get()
	defer scratchPool.Put(s)
	keys := make([]*vector.Vector, len(src.columns))
	for i := range keys {
		keys[i] = new(vector.Vector)
	}
	distinct := src.columns[0].EstimateDistinct(float64(src.countRows()),
		func(fingerprints []uint64, rows []int64) []uint64 {
			for i, c := range src.columns {
				c.Gather(rows, keys[i])
			}
			nulls := s.mergeNullMasks(keys)
			for i, word := range t.encoder.encodeWords(keys, len(rows), s) {
				if nulls == nil || !nulls[i] {
					fingerprints = append(fingerprints, uint64(word))
				}
			}
			return fingerprints
		})
	return max(min(int(1.25*distinct), src.countRows()), 2*old.countUsedSlots())
}

// countUsedSlots returns the number of occupied slots. t may be nil.
func (t *Table) countUsedSlots() int {
	if t == nil {
		return 0
	}
	return t.usedCount
}

func isOverloaded(usedCount, slotCount int) bool { return 4*usedCount >= 3*slotCount }

func (t *Table) allocateSlots(keyCount int) error {
	count := keyCount + keyCount*3/4 + 16
	if err := t.account.CheckCapacity(12 * int64(count)); err != nil {
		return err
	}
	t.layout = hashLayout
	t.slots = unsafe.Slice((*slot)(unsafe.Pointer(&allocateZeroedWords(3 * count)[0])), count)
	return nil
}

// insertRows inserts the rows of src that t does not cover yet. It returns false if t overflows.
func (t *Table) insertRows(ctx context.Context, src keySource, workerCount int) (bool, error) {
	if workerCount = t.chooseWorkerCount(src, workerCount); workerCount > 1 {
		return t.insertInParallel(ctx, src, workerCount)
	}
	s := scratchPool.Get()
	defer scratchPool.Put(s)
	for first, n := range src.columns[0].ScanBatches(t.RowCount()) {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		keys := s.readKeys(src, first, n)
		words, err := t.encoder.encodeInsertedWords(keys, n, s)
		if err != nil {
			return false, err
		}
		b := insertBatch{
			Table: t, words: words, nulls: s.mergeNullMasks(keys), first: first, src: src,
		}
		var insertedCount int
		switch t.layout {
		case identityLayout:
			insertedCount = b.matchIdentity()
		case arrayLayout:
			insertedCount = b.fillArray()
		default:
			insertedCount = b.fillSlots()
		}
		t.rowCount.Store(int64(first + insertedCount))
		if insertedCount < n {
			return false, b.err
		}
	}
	return true, nil
}

// insertBatch is the key words of consecutive rows to insert. matchIdentity, fillArray and fillSlots return the number
// of inserted rows.
type insertBatch struct {
	*Table
	words []int64
	nulls []bool
	first int
	src   keySource
	chain *Chain
	err   error
}

func (b *insertBatch) isNull(i int) bool { return b.nulls != nil && b.nulls[i] }

func (b *insertBatch) matchIdentity() int {
	for i, word := range b.words {
		if word-b.base != int64(b.first+i) || b.isNull(i) {
			return i
		}
	}
	return len(b.words)
}

func (b *insertBatch) fillArray() int {
	heads, base := b.heads, b.base
	for i, word := range b.words {
		if b.isNull(i) {
			continue
		}
		position := uint64(word - base)
		if position >= uint64(len(heads)) || heads[position] != 0 && !b.linkRow(b.first+i, heads[position]) {
			return i
		}
		b.setHead(&heads[position], i)
	}
	return len(b.words)
}

func (b *insertBatch) fillSlots() int {
	var homeSlots [probeBlockSize]int
	for i, word := range b.words {
		if i%probeBlockSize == 0 {
			b.prefetchHomeSlots(b.words[i:min(i+probeBlockSize, len(b.words))], &homeSlots)
		}
		if b.isNull(i) {
			continue
		}
		s, head := b.findSlot(word, homeSlots[i%probeBlockSize])
		switch {
		case head != 0:
			if !b.linkRow(b.first+i, head) {
				return i
			}
		case isOverloaded(b.usedCount, len(b.slots)):
			return i
		default:
			s.lo, s.hi = uint32(word), uint32(word>>32)
			b.usedCount++
		}
		b.setHead(&s.head, i)
	}
	return len(b.words)
}

func (b *insertBatch) setHead(head *uint32, i int) {
	if b.isPublished {
		atomic.StoreUint32(head, uint32(b.first+i+1))
	} else {
		*head = uint32(b.first + i + 1)
	}
}

func (b *insertBatch) linkRow(row int, older uint32) bool {
	if b.chain == nil && !b.ensureChain() {
		return false
	}
	b.chain.links[b.chain.findLink(int64(row))] = older
	return true
}

// ensureChain extends the table's chain to the rows of b.src. It returns false, and sets b.err, if that fails.
func (b *insertBatch) ensureChain() bool {
	b.linksMu.Lock()
	defer b.linksMu.Unlock()
	old, chunks, rowCount := cmp.Or(b.Chain(), new(Chain)), b.src.columns[0].Chunks, b.src.countRows()
	grown := *old
	if rowCount < b.src.rowCount && len(old.gapCounts) < len(chunks) {
		grown.gapCounts = make([]int32, len(chunks))
		for i, chunk := range chunks[:len(chunks)-1] {
			grown.gapCounts[i+1] = grown.gapCounts[i] + int32(column.SegmentRows-chunk.RowCount)
		}
	}
	// A reader of a chain without gapCounts would misread the links after the first gap, so those are not shared.
	if len(old.links) < rowCount || old.gapCounts == nil && grown.gapCounts != nil {
		size := rowCount + rowCount/4 + 16
		if b.err = b.account.CheckCapacity(4 * int64(size)); b.err != nil {
			return false
		}
		grown.links = allocateZeroedWords(size)
		copy(grown.links, old.links)
	}
	if b.chain = old; len(grown.links) != len(old.links) || len(grown.gapCounts) != len(old.gapCounts) {
		b.chain = new(grown)
		b.links.Store(b.chain)
	}
	return true
}
