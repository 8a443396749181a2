package column

import (
	"sync"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// dictionary is the append-only dictionary that the versions of a text column and its append buffers share.
type dictionary struct {
	*vector.Dict
	// fork is not nil while Dict belongs to the column from which this one was forked. It returns the private copy.
	fork func() *dictionary

	mu      sync.Mutex
	account *accounting.Account
	// checkedSize is the size in bytes at which the unused entries were last counted.
	checkedSize int64
}

// charge records the size of d, which may be nil, in ledger.
func (d *dictionary) charge(ledger *accounting.Ledger) {
	if d == nil || d.fork != nil || ledger == nil || d.Len() == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.account == nil {
		d.account = accounting.NewAccount(ledger, d.Dict)
	}
	d.account.SetSize(d.Size())
}

// getPrivate returns the dictionary to which the column may add entries. d may be nil.
func (d *dictionary) getPrivate(ledger *accounting.Ledger) *dictionary {
	if d != nil && d.fork != nil {
		d = d.fork()
		d.charge(ledger)
	}
	return d
}

// Dictionary returns the dictionary of the column's chunks, or nil.
func (c *contents) Dictionary() *vector.Dict {
	if c.dict == nil {
		return nil
	}
	return c.dict.Dict
}

// DictionarySize returns the allocated bytes of the dictionary.
func (c *contents) DictionarySize() int64 {
	if c.dict == nil {
		return 0
	}
	return c.dict.Size()
}

// EstimateGrowth estimates the bytes that storing v allocates, including a doubling of the dictionary.
func (c *contents) EstimateGrowth(v *vector.Vector) int64 {
	if c.dict != nil && v.Encoding == vector.Bytes {
		return v.Size() + c.dict.EstimateGrowth(v.Strs)
	}
	return v.Size()
}

// Fork returns the rows of v for another table, whose first write copies the dictionary.
func (v *Values) Fork() *Values {
	if v.dict == nil {
		return v
	}
	next, shared := v.derive(), v.dict.Dict
	next.dict = &dictionary{
		Dict: shared, fork: sync.OnceValue(func() *dictionary { return &dictionary{Dict: shared.Clone()} }),
	}
	return next
}

// withPrivateDictionary returns v with a dictionary to which it may add entries.
func (v *Values) withPrivateDictionary() *Values {
	if v.dict == nil || v.dict.fork == nil {
		return v
	}
	next, chunks := v.derive(), v.ListChunks()
	next.dict = v.dict.getPrivate(v.ledger)
	for i, chunk := range chunks {
		chunks[i] = chunk.withDictionary(next.dict.Dict)
	}
	next.setChunks(chunks)
	return next
}

// withDictionary returns c with dict, a copy of its dictionary.
func (c *Chunk) withDictionary(dict *vector.Dict) *Chunk {
	c = new(*c)
	if c.Dict != nil {
		c.Dict = dict
	}
	if c.Previous == nil {
		return c
	}
	c.Previous, c.delta = c.Previous.withDictionary(dict), new(*c.delta)
	c.delta.dict = dict
	for i, p := range c.delta.pages {
		if p != nil {
			c.delta.pages[i] = new(*p)
			c.delta.pages[i].values.Dict = dict
		}
	}
	return c
}

// KeepDictionary keeps a dictionary-encoded column so at any distinct count, which suits the keys of joins.
func (b *Builder) KeepDictionary() { b.keepsDictionary = true }

// KeepsDictionary reports whether KeepDictionary was called for the column or an earlier version.
func (c *contents) KeepsDictionary() bool { return c.keepsDictionary }

// A dictionary's effectiveness is evaluated only after it reaches dictCheckThreshold bytes. With fewer rows, a column
// with a few hundred thousand distinct values is indistinguishable from a unique one.
const (
	dictCheckThreshold = 6 << 20
	dictEntrySize      = 20
	largeDictLen       = 1 << 20
)

// isDictionaryIneffective reports whether a dictionary of entryCount entries and textSize bytes should be dropped from
// a column of valueCount non-NULL values.
func (c *contents) isDictionaryIneffective(entryCount, textSize, valueCount int) bool {
	distinctFraction := float64(entryCount) / float64(valueCount)
	return !c.keepsDictionary && textSize+dictEntrySize*entryCount >= dictCheckThreshold &&
		(distinctFraction >= 0.85 || distinctFraction >= 0.5 && entryCount >= largeDictLen)
}

// DropIneffectiveDictionary decodes a text column if nearly all of its values are distinct.
func (b *Builder) DropIneffectiveDictionary() {
	if b.dict == nil {
		return
	}
	if values := b.dict.Values(); !b.isDictionaryIneffective(values.Len(), len(values.Data), b.writtenRowCount) {
		return
	}
	b.closeTail()
	plain, err := b.reencodeChunks(nil)
	if err != nil {
		b.keepsDictionary = true // the decoded values would exceed the size limit
		return
	}
	b.contents = plain.contents
}

// reencodeChunks returns the same rows in the same segments, with the dictionary dict or, if that is nil, plain.
func (c *contents) reencodeChunks(dict *dictionary) (*Values, error) {
	b := Builder{contents: contents{kind: c.kind, ledger: c.ledger, dict: dict, keepsDictionary: c.keepsDictionary}}
	for segment, chunk := range c.ListChunks() {
		b.reserveRows(chunk.RowCount)
		if err := b.AppendChunk(chunk); err != nil {
			return nil, err
		}
		if segment < len(c.sealed) {
			b.StartSegment()
		}
	}
	return b.Build(), nil
}

// minCheckedDictSize is the size in bytes below which a dictionary's unused entries are not removed.
const minCheckedDictSize = 256 << 10

// HasDictionaryGrown reports whether the dictionary has grown by a quarter since its unused entries were last counted.
func (v *Values) HasDictionaryGrown() bool {
	d := v.dict
	if d == nil || d.fork != nil {
		return false
	}
	size := int64(len(d.Values().Data) + dictEntrySize*d.Len())
	d.mu.Lock()
	defer d.mu.Unlock()
	return size >= minCheckedDictSize && size > d.checkedSize+d.checkedSize/4
}

// RebuildDictionary returns the rows of v without the dictionary entries that no row uses, or v if those are less than
// a third of the dictionary. It returns nil if the copy would need more than spareBytes.
func (v *Values) RebuildDictionary(spareBytes int64) *Values {
	if v.dict == nil || v.dict.fork != nil {
		return v
	}
	entries := v.dict.Values()
	size := len(entries.Data) + dictEntrySize*entries.Len()
	usedCount, usedTextSize, valueCount := v.countUsedEntries(entries)
	next := v
	if usedSize := usedTextSize + dictEntrySize*usedCount; 3*usedSize < 2*size {
		if int64(2*usedSize+4*v.End()) > spareBytes {
			return nil
		}
		dict := &dictionary{Dict: new(vector.Dict), checkedSize: int64(usedSize)}
		if v.isDictionaryIneffective(usedCount, usedTextSize, valueCount) {
			dict = nil
		}
		if rebuilt, err := v.reencodeChunks(dict); err == nil {
			next = rebuilt
		}
	}
	if next == v {
		v.dict.mu.Lock()
		defer v.dict.mu.Unlock()
		v.dict.checkedSize = int64(size)
	}
	return next
}

// countUsedEntries returns the count and text size of the entries that rows use, and the number of non-NULL rows.
func (v *Values) countUsedEntries(entries *vector.Strings) (entryCount, textSize, valueCount int) {
	used := make([]uint64, kernel.CountWords(entries.Len()))
	var codes vector.Vector
	for _, chunk := range v.ListChunks() {
		for lo := 0; lo < chunk.RowCount; lo += vector.BatchSize {
			chunk.Read(lo, min(vector.BatchSize, chunk.RowCount-lo), &codes)
			for i, code := range codes.Ints {
				if codes.IsNull(i) {
					continue
				}
				valueCount++
				if !kernel.HasBit(used, int(code)) {
					used[code>>6] |= 1 << (code & 63)
					entryCount++
					textSize += len(entries.Get(int(code)))
				}
			}
		}
	}
	return entryCount, textSize, valueCount
}
