package index

import (
	"sync"
	"sync/atomic"
	"weak"

	"github.com/coppicedb/coppice/sql/vector"
)

const (
	// maxTranslations limits the source dictionaries that are cached for one column.
	maxTranslations = 8
	// maxDirectLookupKeys is the largest batch that is looked up by value instead of creating a translation.
	maxDirectLookupKeys = 64
)

// translator maps text keys to the codes of target, a column's dictionary. For keys encoded in another dictionary it
// caches each result, so that a join on text needs an array load instead of a string hash.
type translator struct {
	target   *vector.Dict
	onGrowth func()

	mu    sync.Mutex
	cache atomic.Pointer[[]translation]
}

// translation has one entry for each code of source: 0 if it has not been looked up, the target code plus 1 if it was
// found, or -(n+1) if it was missing when the target had n entries.
type translation struct {
	source  weak.Pointer[vector.Dict]
	entries []atomic.Int32
}

// translateKeys stores in codes the target code of each value of key, or absentWord.
func (t *translator) translateKeys(key *vector.Vector, codes []int64, s *scratch) {
	var entries []atomic.Int32
	if key.Encoding == vector.Dictionary {
		entries = t.getEntries(key.Dict, len(codes) > maxDirectLookupKeys)
	}
	if entries == nil {
		s.flat = vector.ExtendSlice(s.flat, 1)
		t.target.FindCodes(key.Flatten(&s.flat[0]).Strs, codes)
		return
	}
	var signBits int64
	for i, code := range key.Ints[:len(codes)] {
		entry := int64(0)
		if uint64(code) < uint64(len(entries)) {
			entry = int64(entries[code].Load())
		}
		codes[i] = entry - 1
		signBits |= entry - 1
	}
	if signBits < 0 {
		t.resolveMisses(key, entries, codes, s)
	}
}

// resolveMisses looks up the keys that have no entry, and those that were missing when the target was smaller.
func (t *translator) resolveMisses(key *vector.Vector, entries []atomic.Int32, codes []int64, s *scratch) {
	values, missingEntry := key.Dict.Values(), int32(-t.target.Len()-1)
	isUnresolved := func(i int) bool { return codes[i] < 0 && codes[i] >= int64(missingEntry) && !key.IsNull(i) }
	s.strings = s.strings[:0]
	for i := range codes {
		if isUnresolved(i) {
			s.strings = append(s.strings, values.Get(int(key.Ints[i])))
		}
	}
	found := make([]int64, len(s.strings))
	if len(found) > 0 {
		t.target.FindCodes(s.strings, found)
	}
	for i := range codes {
		if !isUnresolved(i) {
			codes[i] = max(codes[i], absentWord)
			continue
		}
		entry := missingEntry
		if codes[i], found = found[0], found[1:]; codes[i] >= 0 {
			entry = int32(codes[i]) + 1
		}
		if code := key.Ints[i]; code < int64(len(entries)) {
			entries[code].Store(entry)
		}
	}
}

func (t *translator) listTranslations() []translation {
	if cached := t.cache.Load(); cached != nil {
		return *cached
	}
	return nil
}

func (t *translator) findEntries(source *vector.Dict) []atomic.Int32 {
	for _, cached := range t.listTranslations() {
		if cached.source.Value() == source {
			return cached.entries
		}
	}
	return nil
}

// getEntries returns the translation entries of source. If grow is false, they may be nil or fewer than its codes.
func (t *translator) getEntries(source *vector.Dict, grow bool) []atomic.Int32 {
	length := source.Len()
	if entries := t.findEntries(source); !grow || len(entries) >= length {
		return entries
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.findEntries(source)
	if len(old) >= length {
		return old
	}
	entries := make([]atomic.Int32, length+length/8)
	for i := range old {
		if entry := old[i].Load(); entry != 0 {
			entries[i].Store(entry)
		}
	}
	list := []translation{{weak.Make(source), entries}}
	for _, cached := range t.listTranslations() {
		if dict := cached.source.Value(); dict != nil && dict != source && len(list) < maxTranslations {
			list = append(list, cached)
		}
	}
	t.cache.Store(&list)
	t.onGrowth()
	return entries
}

func (t *translator) computeSize() (size int64) {
	for _, cached := range t.listTranslations() {
		size += 4 * int64(len(cached.entries))
	}
	return size
}
