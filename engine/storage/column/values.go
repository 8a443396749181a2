package column

import (
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Values is one immutable version of a column. Later versions share its chunks and its dictionary.
type Values struct {
	contents
	// The caches are filled on first use, because that iterates over all chunks. The next version inherits estimate.
	column   atomic.Pointer[Column]
	estimate atomic.Pointer[distinctEstimate]
}

// contents is the state that Values and Builder have in common.
type contents struct {
	kind   Kind
	ledger *accounting.Ledger
	// last is separate from the chunks before it, so that an append does not copy their list. It is nil if there are no
	// rows, or if the next row must start a segment.
	sealed []*Chunk
	last   *Chunk
	// sealedSize is the size of sealed in bytes. sealedMin and sealedMax bound its zone maps and 0.
	sealedSize, sealedMin, sealedMax int64
	// dict is nil unless the column is dictionary-encoded. keepsDictionary keeps it so at any distinct count.
	dict            *dictionary
	keepsDictionary bool
	// writtenRowCount counts the non-NULL values that were appended or updated.
	writtenRowCount int
}

// Restore returns a column that takes ownership of chunks and of dict, the dictionary of the dictionary-encoded chunks.
// Several columns may be restored from the same chunks.
func Restore(kind Kind, dict *vector.Dict, chunks []*Chunk) *Values {
	if len(chunks) == 0 {
		return NewBuilder(kind, nil).Build()
	}
	v := &Values{contents: contents{kind: kind}}
	if dict != nil {
		v.dict = &dictionary{Dict: dict}
	}
	for i, chunk := range chunks {
		if chunk.buffers == nil {
			chunk.buffers = new(chunkBuffers)
		}
		if chunk.Dict != nil && chunk.Dict != dict {
			chunks[i] = chunk.withDictionary(dict)
		} else if chunk.Encoding == vector.Dictionary {
			chunk.Dict = dict
		}
		v.writtenRowCount += chunk.RowCount - chunk.NullCount
	}
	v.setChunks(chunks)
	return v
}

func (c *contents) setChunks(chunks []*Chunk) {
	old := c.sealed
	c.sealed, c.last = nil, nil
	if last := len(chunks) - 1; last >= 0 {
		c.sealed, c.last = chunks[:last:last], chunks[last]
	}
	for i, chunk := range old {
		if i >= len(c.sealed) || chunk != c.sealed[i] {
			c.sealedSize -= chunk.Size()
		}
	}
	for i, chunk := range c.sealed {
		if i >= len(old) || chunk != old[i] {
			c.addSealed(chunk)
		}
	}
}

func (c *contents) addSealed(chunk *Chunk) {
	c.sealedSize += chunk.Size()
	c.sealedMin, c.sealedMax = min(c.sealedMin, chunk.Min), max(c.sealedMax, chunk.Max)
}

// MayOverlap reports whether the zone maps allow a number between lo and hi.
func (v *Values) MayOverlap(lo, hi int64) bool {
	return len(v.sealed) > 0 && lo <= v.sealedMax && hi >= v.sealedMin ||
		v.last != nil && lo <= v.last.Max && hi >= v.last.Min
}

// derive returns a copy of v that the caller may modify until it publishes it.
func (v *Values) derive() *Values {
	next := &Values{contents: v.contents}
	next.estimate.Store(v.estimate.Load())
	return next
}

// WithLedger returns v, whose memory is not charged yet, with it and its later versions charged to ledger.
func (v *Values) WithLedger(ledger *accounting.Ledger) *Values {
	if v.ledger == ledger {
		return v
	}
	next := v.derive()
	next.ledger = ledger
	for _, chunk := range v.ListChunks() {
		chunk.getRoot().charge(ledger)
	}
	next.dict.charge(ledger)
	return next
}

// WithChunks returns a column like v that consists of chunks, which must have the dictionary of v.
func (v *Values) WithChunks(chunks []*Chunk) *Values {
	next := v.derive()
	next.setChunks(chunks)
	return next
}

// Rewrite returns a column with the dictionary of v and the rows that copyRows adds to an empty builder. copyRows
// receives the chunks of v.
func (v *Values) Rewrite(copyRows func(b *Builder, chunks []*Chunk) error) (*Values, error) {
	v = v.withPrivateDictionary()
	b := v.NewEmptyBuilder()
	if err := copyRows(b, v.ListChunks()); err != nil {
		return nil, err
	}
	return v.WithChunks(b.Build().ListChunks()), nil
}

// Kind returns the column's storage class.
func (c *contents) Kind() Kind { return c.kind }

// SegmentCount returns the number of chunks.
func (c *contents) SegmentCount() int {
	if c.last == nil {
		return len(c.sealed)
	}
	return len(c.sealed) + 1
}

// GetChunk returns the chunk of segment.
func (c *contents) GetChunk(segment int) *Chunk {
	if segment < len(c.sealed) {
		return c.sealed[segment]
	}
	return c.last
}

// ListChunks returns a new slice with all chunks.
func (c *contents) ListChunks() []*Chunk {
	if c.last == nil {
		return slices.Clone(c.sealed)
	}
	return append(append(make([]*Chunk, 0, len(c.sealed)+1), c.sealed...), c.last)
}

// End returns the position after the last row.
func (v *Values) End() int {
	last := v.SegmentCount() - 1
	if last < 0 {
		return 0
	}
	return last*SegmentRows + v.GetChunk(last).RowCount
}

// SharesChunks reports whether v and other consist of the same chunks.
func (v *Values) SharesChunks(other *Values) bool {
	return v.last == other.last && slices.Equal(v.sealed, other.sealed)
}

// GetInt returns the integer at position.
func (v *Values) GetInt(position int64) int64 {
	return v.GetChunk(int(position >> SegmentBits)).GetInt(int(position & rowMask))
}

// GetColumn returns the rows as values of type t.
func (v *Values) GetColumn(t types.T) *Column {
	c := v.column.Load()
	if c == nil || c.Type != t {
		c = &Column{Type: t, Chunks: v.ListChunks()}
		v.column.Store(c)
	}
	return c
}

// Concatenate returns, as values of type t, the rows of v and then, from the next segment on, those of other.
func (v *Values) Concatenate(t types.T, other *Values) *Column {
	return &Column{Type: t, Chunks: append(v.withPrivateDictionary().ListChunks(), other.ListChunks()...)}
}

// Size returns the allocated bytes, including those that are shared with other columns.
func (v *Values) Size() int64 {
	size := v.sealedSize + v.DictionarySize()
	if v.last != nil {
		size += v.last.Size()
	}
	return size
}
