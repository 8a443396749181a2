package vector

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Dict is the append-only dictionary used for dictionary encoding: a code identifies the same value for the lifetime of
// the Dict. It may contain values that no visible row has. It is safe for concurrent use, and reading by code is
// lock-free. The zero Dict is empty.
type Dict struct {
	mu        sync.RWMutex
	set       StringSet
	published atomic.Pointer[Strings]
	ranks     atomic.Pointer[[]int32]
	// unrankedRowCount counts the rows that were sorted without ranks.
	unrankedRowCount atomic.Int64
}

var emptyStrings Strings

// Values returns a snapshot of the entries, indexed by code. Entries added later do not change it.
func (d *Dict) Values() *Strings {
	if values := d.published.Load(); values != nil {
		return values
	}
	return &emptyStrings
}

// Len returns the current number of entries.
func (d *Dict) Len() int { return d.Values().Len() }

// FindCodes stores the code of each value in codes, or -1 if the value is absent.
func (d *Dict) FindCodes(values []string, codes []int64) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if len(values) == 1 || d.set.slots == nil {
		for i, value := range values {
			codes[i] = int64(d.set.Find(value))
		}
		return
	}
	d.set.forEachHashed(values, func(i int, hash uint64) bool {
		code, _ := d.set.probeSlot(values[i], hash)
		codes[i] = int64(code)
		return true
	})
}

// AddValues stores the code of each value in codes, and inserts the values that are new. A value whose flag in nulls is
// set gets code 0 and is not inserted; nulls may be nil. It returns false if the dictionary is full.
func (d *Dict) AddValues(values []string, nulls []bool, codes []int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.publishValues()
	if d.set.Len() <= smallDictSize && len(values) > 4*smallDictSize {
		return d.addToSmallDict(values, nulls, codes)
	}
	return d.set.forEachHashed(values, func(i int, hash uint64) bool {
		codes[i] = 0
		if nulls == nil || !nulls[i] {
			codes[i] = int64(d.set.AddWithHash(values[i], hash))
		}
		return codes[i] >= 0
	})
}

// smallDictSize is the maximum entry count for which lookups first try a cache keyed by a value's length, first byte
// and last byte.
const smallDictSize = 32

func (d *Dict) addToSmallDict(values []string, nulls []bool, codes []int64) bool {
	var cache [256]struct {
		value string
		code  int64
	}
	for i, value := range values {
		codes[i] = 0
		if nulls != nil && nulls[i] {
			continue
		}
		cacheIndex := uint8(len(value))
		if value != "" {
			cacheIndex = cacheIndex*59 + value[0]*7 + value[len(value)-1]
		}
		entry := &cache[cacheIndex]
		if value == "" || entry.value != value {
			entry.value, entry.code = value, int64(d.set.Add(value))
			if entry.code < 0 {
				return false
			}
		}
		codes[i] = entry.code
	}
	return true
}

func (d *Dict) publishValues() {
	if d.set.Len() != d.Len() {
		values := d.set.Strings
		d.published.Store(&values)
	}
}

// ComputeRanks returns the rank of each code in bytewise order, for at least the entries that exist at the call. Ranks
// from different calls are not comparable.
func (d *Dict) ComputeRanks() []int32 {
	values := d.Values()
	if ranks := d.ranks.Load(); ranks != nil && len(*ranks) >= values.Len() {
		return *ranks
	}
	order := make([]int32, values.Len())
	for code := range order {
		order[code] = int32(code)
	}
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(values.Get(int(a)), values.Get(int(b))) })
	ranks := make([]int32, len(order))
	for rank, code := range order {
		ranks[code] = int32(rank)
	}
	d.ranks.Store(&ranks)
	return ranks
}

// Size returns the number of bytes allocated.
func (d *Dict) Size() int64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.set.Size()
}

// EstimateGrowth returns an upper bound on the bytes that adding values would allocate.
func (d *Dict) EstimateGrowth(values []string) int64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.set.EstimateGrowth(values)
}

// maxEntriesPerSortedRow is the ratio of dictionary entries to sorted rows above which ranking costs more than
// comparing strings.
const maxEntriesPerSortedRow = 2

// ShouldUseRanks reports whether a sort of rows rows should call ComputeRanks. The row counts of sorts that do not are
// accumulated, so that many small sorts amortize the ranking as one large sort does.
func (d *Dict) ShouldUseRanks(rows int) bool {
	if ranks := d.ranks.Load(); ranks != nil && len(*ranks) >= d.Len() {
		return true
	}
	if maxEntriesPerSortedRow*d.unrankedRowCount.Add(int64(rows)) < int64(d.Len()) {
		return false
	}
	d.unrankedRowCount.Store(0)
	return true
}
