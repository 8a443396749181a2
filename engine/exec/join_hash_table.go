package exec

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/vector"
)

// matcher finds the build rows that match probe rows. It is implemented by indexMatcher, joinHashTable and rangeTable.
type matcher interface {
	// newFinder returns a per-worker function that keeps in mask the rows with a match, and stores the first match of
	// each in rows. The entries of the other rows are unspecified.
	newFinder(w *worker) func(f *batch.LazyBatch, mask []uint64, rows []int64)
	// isUnique reports whether every probe row has at most one match.
	hasUniqueKeys() bool
}

// chainedMatcher is a matcher whose matches form linked lists.
type chainedMatcher interface {
	// advanceCursors replaces each of rows by the next match, or by -1.
	advanceCursors(rows []int64)
}

// tableKey is one key of a joinHashTable.
type tableKey struct {
	*buildKeys
	// probeSlot and buildSlot hold the key's values on the two sides.
	probeSlot, buildSlot batch.Slot
	nullsMatch           bool
}

// joinHashTable indexes the build side of a hash join by key. Rows with equal keys form a chain.
//
// Keys with an integer encoding are packed into one integer that fits in a word together with a row number. Other keys
// are hashed to such an integer, and the table then returns only candidates. Dense integers index an array, either
// directly or by their rank in a bitmap. Sparse ones use an open-addressing table.
type joinHashTable struct {
	ex         *executor
	counters   *metrics.Counters
	rowCount   int
	probeSlots []batch.Slot
	keys       []tableKey
	// isExistenceOnly is set if only the mask of matching probe rows is required.
	isExistenceOnly bool
	// isParallel is set if several workers insert concurrently.
	isParallel bool

	// radix is set if several keys, or one key with matching NULLs, are packed. hashedColumns is set if the keys are
	// hashed.
	radix         batch.MixedRadix
	hashedColumns []keys.Column
	ints          *intKeys
	excluded      []bool

	keyBitmap keys.Set
	ranks     []int32
	// heads and next hold a row number plus one. A bucket holds a key's offset from the minimum key, and such a row
	// number in its low rowBits bits.
	heads          []int32
	buckets        []uint64
	shift, rowBits uint8
	next           []int32
	hasDuplicates  atomic.Bool
}

// build indexes the rows that are not marked in excluded, which may be nil.
func (t *joinHashTable) build(probeSide *pipeline, excluded []bool) (err error) {
	for _, key := range t.keys {
		t.probeSlots = append(t.probeSlots, key.probeSlot)
	}
	t.excluded = excluded
	t.rowBits = uint8(bits.Len(uint(t.rowCount)) | 1)
	if err := t.packKeys(probeSide.layout); err != nil {
		return err
	}
	if t.ints == nil {
		if err := t.hashKeys(); err != nil {
			return err
		}
	}
	thresholds := t.ex.thresholds
	t.isParallel = t.rowCount > thresholds.ParallelBuildRows
	maxDirectSpan := max(thresholds.DirectJoinSlotsPerRow*float64(t.rowCount),
		min(probeSide.estimatedRows, thresholds.SmallDirectJoinSpan))
	isDense := t.ints.isDense(probeSide.estimatedRows, thresholds)
	isDirect := isDense && float64(keys.ComputeSpan(t.ints.lo, t.ints.hi)) <= maxDirectSpan
	if isDense && (t.isExistenceOnly || !isDirect) {
		if t.keyBitmap, err = t.ints.buildBitmap(t.ex); err != nil || t.isExistenceOnly {
			return err
		}
	}
	if t.next, err = memory.AllocUninitialized[int32](t.ex.budget, t.rowCount); err != nil {
		return err
	}
	switch {
	case isDirect:
		return t.buildDirectArray()
	case isDense:
		return t.buildRankedArray()
	default:
		return t.buildBuckets()
	}
}

// maxKeyOffset returns the largest offset from the minimum key that a bucket can hold.
func (t *joinHashTable) maxKeyOffset() uint64 { return math.MaxUint64 >> t.rowBits }

// excludeRows adds the rows set in marks, which may be nil, to the excluded rows.
func (t *joinHashTable) excludeRows(marks []bool) {
	if marks == nil {
		return
	}
	if t.excluded != nil {
		marks = slices.Clone(marks)
		for row, isExcluded := range t.excluded {
			marks[row] = marks[row] || isExcluded
		}
	}
	t.excluded = marks
}

// packKeys sets ints if the keys fit in one integer.
func (t *joinHashTable) packKeys(probeSide *batch.Layout) error {
	keyColumns := make([]*vector.Vector, len(t.keys))
	radix, excludedByKey := make(batch.MixedRadix, len(t.keys)), make([][]bool, len(t.keys))
	for i, key := range t.keys {
		ints, err := key.convertToInts(t.ex, *probeSide.GetColumn(key.probeSlot))
		if ints == nil {
			return err
		}
		nullIsKey := key.nullsMatch && key.keys.Nulls != nil
		if keys.ComputeSpan(ints.lo, ints.hi) > min(t.maxKeyOffset(), t.ex.thresholds.MaxPackedJoinSpan) {
			return nil
		}
		if len(t.keys) == 1 && !nullIsKey && t.excluded == nil {
			t.ints, t.excluded = ints, ints.excluded
			return nil
		}
		radix[i] = batch.ValueRange{Bounded: true, Lo: ints.lo, Hi: ints.hi, NotNull: !nullIsKey}
		keyColumns[i] = &vector.Vector{Ints: ints.values}
		excludedByKey[i] = ints.excluded
		if nullIsKey {
			keyColumns[i].Nulls = key.keys.Nulls
			excludedByKey[i] = slices.Clone(ints.excluded)
			for row, null := range key.keys.Nulls {
				excludedByKey[i][row] = excludedByKey[i][row] && !null
			}
		}
	}
	if radix.Size() >= float64(t.maxKeyOffset()/2) {
		return nil
	}
	for _, marks := range excludedByKey {
		t.excludeRows(marks)
	}
	packed, err := memory.AllocUninitialized[int64](t.ex.budget, t.rowCount)
	if err != nil {
		return err
	}
	radix.Pack(packed, keyColumns)
	t.radix = radix
	t.ints = &intKeys{values: packed, excluded: t.excluded, counters: t.counters}
	t.ints.lo, t.ints.hi = keys.ComputeBounds(packed, t.excluded)
	return nil
}

// hashKeys sets ints to the hashes of the keys.
func (t *joinHashTable) hashKeys() error {
	for _, key := range t.keys {
		t.hashedColumns = append(t.hashedColumns, keys.Column{Type: key.compareType})
		if !key.nullsMatch {
			t.excludeRows(key.keys.Nulls)
		}
	}
	hashes, err := memory.AllocUninitialized[int64](t.ex.budget, t.rowCount)
	if err != nil {
		return err
	}
	t.ints = &intKeys{values: hashes, excluded: t.excluded, hi: int64(t.maxKeyOffset()), counters: t.counters}
	return t.ex.forEachMorsel(t.rowCount, t.counters, func(_ *worker, first, rows int) error {
		hasher, keyColumns := keys.Hasher{Columns: t.hashedColumns}, make([]*vector.Vector, len(t.keys))
		return forEachBatch(first, rows, func(first, rows int) error {
			for i, key := range t.keys {
				keyColumns[i] = new(key.keys.Slice(first, first+rows))
			}
			t.computeHashes(hashes[first:first+rows], &hasher, keyColumns)
			return nil
		})
	})
}

func (t *joinHashTable) computeHashes(hashes []int64, hasher *keys.Hasher, keyColumns []*vector.Vector) {
	hasher.HashRows(hashes, keyColumns)
	for i, hash := range hashes {
		hashes[i] = int64(uint64(hash) >> (t.rowBits & 63))
	}
}

// insertRows calls insert for each row. insert returns the previous head of the row's chain, plus one. Inserting in
// reverse keeps the chains of a serially built table in row order.
func (t *joinHashTable) insertRows(insert func(row int) int32) error {
	needsPrefetch := len(t.buckets) > t.ex.thresholds.PrefetchJoinEntries
	insertRange := func(w *worker, first, rows int) error {
		hasDuplicates := false
		for row := first + rows - 1; row >= first; row-- {
			if (row+1)%vector.BatchSize == 0 && needsPrefetch {
				t.prefetchBuckets(t.ints.values[row+1-vector.BatchSize : row+1])
			}
			if t.excluded == nil || !t.excluded[row] {
				t.next[row] = insert(row)
				hasDuplicates = hasDuplicates || t.next[row] != 0
			}
		}
		if hasDuplicates {
			t.hasDuplicates.Store(true)
		}
		return w.checkInterrupt()
	}
	if !t.isParallel {
		return t.ex.runParallel(1, false, t.counters, func(w *worker, _ int) error {
			return insertRange(w, 0, t.rowCount)
		})
	}
	return t.ex.forEachMorsel(t.rowCount, t.counters, insertRange)
}

// buildDirectArray allocates one head per integer in the key range, and one more for keys outside it.
func (t *joinHashTable) buildDirectArray() (err error) {
	span := int(keys.ComputeSpan(t.ints.lo, t.ints.hi))
	if t.heads, err = memory.AllocZeroed[int32](t.ex.budget, span+1+gatherPadding); err != nil {
		return err
	}
	t.heads = t.heads[:span+1]
	t.counters.Memory.Add(int64(4*span + 4*t.rowCount))
	return t.insertRows(func(row int) int32 { return t.swapHead(int(t.ints.values[row]-t.ints.lo), row) })
}

// gatherPadding is the number of elements that kernel.WidenSelected may read past the end of heads.
const gatherPadding = 2

func (t *joinHashTable) swapHead(index, row int) (previousHead int32) {
	if t.isParallel {
		return atomic.SwapInt32(&t.heads[index], int32(row+1))
	}
	previousHead, t.heads[index] = t.heads[index], int32(row+1)
	return previousHead
}

func (t *joinHashTable) buildRankedArray() (err error) {
	if t.ranks, err = memory.AllocUninitialized[int32](t.ex.budget, len(t.keyBitmap.Bits)); err != nil {
		return err
	}
	distinct := 0
	for i, word := range t.keyBitmap.Bits {
		t.ranks[i] = int32(distinct)
		distinct += bits.OnesCount64(word)
	}
	if t.heads, err = memory.AllocZeroed[int32](t.ex.budget, distinct); err != nil {
		return err
	}
	t.counters.Memory.Add(int64(12*len(t.ranks) + 4*distinct + 4*t.rowCount))
	if distinct == t.rowCount {
		// The keys are unique, so no two rows write the same head and there are no chains.
		return t.ex.forEachMorsel(t.rowCount, t.counters, func(_ *worker, first, rows int) error {
			for i, key := range t.ints.values[first : first+rows] {
				t.heads[t.computeRank(key)] = int32(first + i + 1)
			}
			return nil
		})
	}
	return t.insertRows(func(row int) int32 { return t.swapHead(t.computeRank(t.ints.values[row]), row) })
}

func (t *joinHashTable) computeRank(key int64) int {
	offset := uint64(key - t.keyBitmap.Lo)
	return int(t.ranks[offset>>6]) + bits.OnesCount64(t.keyBitmap.Bits[offset>>6]&(1<<(offset&63)-1))
}

// maxSparseBuckets is the table size up to which the load factor is at most 1/4 instead of 2/3.
const maxSparseBuckets = 1 << 16

func (t *joinHashTable) buildBuckets() (err error) {
	logSize := bits.Len(uint(max(t.rowCount+t.rowCount/2, min(4*t.rowCount, maxSparseBuckets-1), 1)))
	if t.buckets, err = memory.AllocZeroed[uint64](t.ex.budget, 1<<logSize); err != nil {
		return err
	}
	t.shift = uint8(64 - logSize)
	t.counters.Memory.Add(int64(8*len(t.buckets) + 4*t.rowCount))
	return t.insertRows(t.insertIntoBucket)
}

// prefetchBuckets loads the buckets of probeKeys in a branch-free loop, so that the cache misses overlap.
//
//go:noinline
func (t *joinHashTable) prefetchBuckets(probeKeys []int64) (unused uint64) {
	buckets, shift := t.buckets, t.shift&63
	for _, key := range probeKeys {
		unused += atomic.LoadUint64(&buckets[keys.HashInt(key)>>shift])
	}
	return unused
}

// insertIntoBucket makes row the head of its key's chain. It is safe for concurrent use.
func (t *joinHashTable) insertIntoBucket(row int) (previousHead int32) {
	key, rowBits := t.ints.values[row], t.rowBits&63
	keyOffset := uint64(key - t.ints.lo)
	for index, bucketMask := keys.HashInt(key)>>(t.shift&63), uint64(len(t.buckets)-1); ; {
		old := atomic.LoadUint64(&t.buckets[index])
		if old != 0 && old>>rowBits != keyOffset {
			index = (index + 1) & bucketMask
		} else if atomic.CompareAndSwapUint64(&t.buckets[index], old, keyOffset<<rowBits|uint64(row+1)) {
			return int32(old & (1<<rowBits - 1))
		}
	}
}

// probeBuckets looks up activeRows by linear probing. Each branch-free round tests one more bucket for the unresolved
// rows.
func (t *joinHashTable) probeBuckets(probeKeys []int64, activeRows []int32, rows []int64) {
	buckets, bucketMask := t.buckets, uint64(len(t.buckets)-1)
	shift, rowBits, lo := t.shift&63, t.rowBits&63, t.ints.lo
	for step := uint64(0); len(activeRows) > 0; step++ {
		for _, i := range activeRows {
			rows[i] = int64(buckets[(keys.HashInt(probeKeys[i])>>shift+step)&bucketMask])
		}
		n := uint64(0)
		for _, i := range activeRows {
			bucket := uint64(rows[i])
			rows[i], activeRows[n] = int64(bucket&(1<<rowBits-1))-1, i
			n += kernel.BoolToBit(bucket != 0) & kernel.BoolToBit(bucket>>rowBits != uint64(probeKeys[i]-lo))
		}
		activeRows = activeRows[:n]
	}
}

func (t *joinHashTable) hasUniqueKeys() bool { return !t.hasDuplicates.Load() }

func (t *joinHashTable) advanceCursors(rows []int64) {
	for i, row := range rows {
		rows[i] = int64(t.next[row]) - 1
	}
}

func (t *joinHashTable) newFinder(w *worker) func(f *batch.LazyBatch, mask []uint64, rows []int64) {
	var keyColumns []*vector.Vector
	packed, sel, hasher := w.scratch.NewInts(), w.scratch.NewSelectionVector(), keys.Hasher{Columns: t.hashedColumns}
	return func(f *batch.LazyBatch, mask []uint64, rows []int64) {
		keyColumns = f.LoadColumns(keyColumns, t.probeSlots)
		probeKeys := packed[:f.Rows]
		if t.hashedColumns != nil {
			t.computeHashes(probeKeys, &hasher, keyColumns)
		} else {
			probeKeys = t.packProbeKeys(keyColumns, mask, probeKeys)
		}
		switch {
		case t.buckets != nil:
			t.probeBuckets(probeKeys, kernel.ExtractPositions(sel, mask), rows)
		case t.ranks != nil || t.heads == nil:
			t.probeBitmap(probeKeys, mask, sel, rows)
			return
		default:
			kernel.ComputeOffsets(sel[:f.Rows], probeKeys, t.ints.lo, int32(len(t.heads)-1))
			kernel.WidenSelected(rows, kernel.ViewInt32s(t.heads), -1, sel[:f.Rows])
		}
		kernel.KeepInRange(mask, kernel.ViewInt64s(rows), 0, math.MaxInt64)
	}
}

func (t *joinHashTable) probeBitmap(probeKeys []int64, mask []uint64, sel []int32, rows []int64) {
	t.keyBitmap.KeepInts(mask, probeKeys)
	if t.isExistenceOnly {
		return
	}
	sel = kernel.ExtractPositions(sel, mask)
	for _, i := range sel {
		rows[i] = int64(t.computeRank(probeKeys[i]))
	}
	for _, i := range sel {
		rows[i] = int64(t.heads[rows[i]]) - 1
	}
}

func dropNullKeys(mask []uint64, v *vector.Vector) {
	if v.Nulls != nil {
		kernel.KeepFlagged(mask, v.Nulls, false)
	}
}

// packProbeKeys returns the packed keys of the probe rows, and removes from mask the rows outside the build side's key
// ranges.
func (t *joinHashTable) packProbeKeys(keyColumns []*vector.Vector, mask []uint64, packed []int64) []int64 {
	if t.radix == nil {
		dropNullKeys(mask, keyColumns[0])
		return keyColumns[0].Ints
	}
	for i, part := range keyColumns {
		var buffer batch.Mask
		nulls := buffer[:copy(buffer[:], mask)]
		keyRange := keys.NewRange(t.radix[i].Lo, t.radix[i].Hi)
		dropNullKeys(mask, part)
		kernel.SubtractMask(nulls, mask)
		keyRange.KeepInts(mask, part.Ints)
		if !t.radix[i].NotNull {
			kernel.UnionMask(mask, nulls)
		}
	}
	t.radix.Pack(packed, keyColumns)
	return packed
}
