package index

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const (
	maxProbeCaches = 8
	// A cache is built after probeCacheBuildFactor uncached probes for each dictionary code. This amortizes the build
	// cost, however often writers invalidate the cache.
	probeCacheBuildFactor = 4
)

// dictionaryProbeCache caches the probes in which one key part is encoded in dict and all others are constant. It
// stores the result for every code, which reduces such a join to one gather.
type dictionaryProbeCache struct {
	dict weak.Pointer[vector.Dict]
	part int
	// constants has the value of each key part except the dictionary-encoded one.
	constants []types.Value

	results   atomic.Pointer[probeResults]
	missCount atomic.Int64
	buildMu   sync.Mutex
}

// probeResults stores the head row plus 1 for each code. It covers the first rowCount rows of the table.
type probeResults struct {
	heads    kernel.Packed
	rowCount int
}

// findDictionaryPart returns the index of the only non-constant key part if that is dictionary-encoded, or else -1.
func findDictionaryPart(keys []*vector.Vector) int {
	part := -1
	for p, key := range keys {
		switch {
		case key.Const:
		case part >= 0 || key.Encoding != vector.Dictionary:
			return -1
		default:
			part = p
		}
	}
	return part
}

func (c *dictionaryProbeCache) canAnswer(keys []*vector.Vector, part int) bool {
	for p, key := range keys {
		if p != part && key.GetValue(0) != c.constants[p] {
			return false
		}
	}
	return c.part == part && c.dict.Value() == keys[part].Dict
}

func (t *Table) listProbeCaches() []*dictionaryProbeCache {
	if list := t.probeCaches.Load(); list != nil {
		return *list
	}
	return nil
}

// getProbeCache returns the cache for keys, creating it if necessary. It returns nil if a cache is inapplicable or
// would not be faster.
func (t *Table) getProbeCache(keys []*vector.Vector) *dictionaryProbeCache {
	part := findDictionaryPart(keys)
	if part < 0 || len(t.encoder.digits) == 1 && t.encoder.digits[0].hasSameEncoding(keys[0]) {
		return nil
	}
	old := t.listProbeCaches()
	if index := slices.IndexFunc(old,
		func(c *dictionaryProbeCache) bool { return c.canAnswer(keys, part) }); index >= 0 {
		return old[index]
	}
	c := &dictionaryProbeCache{dict: weak.Make(keys[part].Dict), part: part, constants: make([]types.Value, len(keys))}
	for p, key := range keys {
		if p != part {
			c.constants[p] = key.GetValue(0)
		}
	}
	list := []*dictionaryProbeCache{c}
	for _, other := range old {
		if other.dict.Value() != nil && len(list) < maxProbeCaches {
			list = append(list, other)
		}
	}
	t.probeCaches.Store(&list) // a cache that a concurrent Store drops is recreated later
	return c
}

// probeWithCache is probeKeys using a dictionaryProbeCache. It returns false on a cache miss.
func (t *Table) probeWithCache(
	keys []*vector.Vector, minRowCount int, rows []int64, s *scratch,
) (maxRow int64, ok bool) {
	c := t.getProbeCache(keys)
	if c == nil {
		return 0, false
	}
	key := keys[c.part]
	codes := key.Ints[:len(rows)]
	if a := c.results.Load(); a != nil && a.rowCount >= minRowCount {
		if lo, hi := kernel.FindBounds(codes); lo >= 0 && hi < int64(a.heads.Len()) {
			s.positions = vector.ResizeSlice(s.positions, len(codes))
			kernel.NarrowInts(s.positions, codes, 0)
			kernel.WidenSelected(rows, a.heads, -1, s.positions)
			return int64(a.rowCount) - 1, true
		}
	}
	if c.missCount.Add(int64(len(codes))) >= probeCacheBuildFactor*int64(key.Dict.Len()) && c.buildMu.TryLock() {
		defer c.buildMu.Unlock()
		c.build(t, key.Dict, s)
		c.missCount.Store(0)
	}
	return 0, false
}

func (c *dictionaryProbeCache) build(t *Table, dict *vector.Dict, s *scratch) {
	codeCount, coveredRowCount := dict.Len(), t.RowCount()
	if t.account.CheckCapacity(4*int64(codeCount)) != nil {
		return
	}
	data := column.NewData(4 * codeCount)
	heads := unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(data))), codeCount)
	keys, found := make([]*vector.Vector, len(c.constants)), make([]int64, min(codeCount, vector.BatchSize))
	for p := range keys {
		keys[p] = new(vector.Vector)
	}
	for first := 0; first < codeCount; first += len(found) {
		found = found[:min(len(found), codeCount-first)]
		for p, key := range keys {
			key.Fill(t.encoder.parts[p].Type, c.constants[p], len(found))
		}
		keys[c.part].Reset(vector.Dictionary, len(found))
		keys[c.part].Dict = dict
		kernel.FillSequence(keys[c.part].Ints, int64(first))
		t.probeKeys(keys, found, s)
		clearNullMatches(s.mergeNullMasks(keys), found)
		chain := t.Chain()
		for i, row := range found {
			for row >= int64(coveredRowCount) {
				row = chain.GetOlderRow(row)
			}
			heads[first+i] = uint32(row + 1)
		}
	}
	c.results.Store(&probeResults{kernel.Packed{Data: data, Width: 4}, coveredRowCount})
	t.onGrowth()
}

func (c *dictionaryProbeCache) computeSize() int64 {
	if a := c.results.Load(); a != nil {
		return int64(len(a.heads.Data))
	}
	return 0
}
