package column

import (
	"slices"
	"sync"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/sql/vector"
)

// Builder derives a new version of a column by appending rows. It is not safe for concurrent use.
type Builder struct {
	contents
	estimate *distinctEstimate
	// While isAppending is true, tail and tailDelta replace last.
	isAppending bool
	tail        tail
	tailDelta   *delta
}

// NewBuilder returns a builder of an empty column, whose memory is charged to ledger.
func NewBuilder(kind Kind, ledger *accounting.Ledger) *Builder {
	b := &Builder{contents: contents{kind: kind, ledger: ledger}}
	if kind == KindText {
		b.dict = &dictionary{Dict: new(vector.Dict)}
	}
	return b
}

// NewBuilder returns a builder that appends to v. It does not modify v.
func (v *Values) NewBuilder() *Builder {
	v = v.withPrivateDictionary()
	return &Builder{contents: v.contents, estimate: v.estimate.Load()}
}

// NewEmptyBuilder returns a builder without rows that has the encoding and the dictionary of v.
func (v *Values) NewEmptyBuilder() *Builder {
	b := &Builder{contents: v.contents}
	b.sealed, b.last, b.sealedSize, b.sealedMin, b.sealedMax = nil, nil, 0, 0, 0
	b.dict = b.dict.getPrivate(b.ledger)
	return b
}

// NewBatch returns a copy of v as a column of one chunk without spare capacity. Text is not dictionary-encoded.
func NewBatch(kind Kind, ledger *accounting.Ledger, v *vector.Vector) (*Values, error) {
	if kind == KindText {
		kind = KindBytes
	}
	b := Builder{contents: contents{kind: kind, ledger: ledger}}
	b.openTail()
	b.tail.finalRowCount, b.tail.Sorted = v.Len(), false
	if err := b.Append(v); err != nil {
		return nil, err
	}
	return b.Build(), nil
}

// Build returns the rows so far. The builder remains usable.
func (b *Builder) Build() *Values {
	b.closeTail()
	b.dict.charge(b.ledger)
	v := &Values{contents: b.contents}
	v.estimate.Store(b.estimate)
	return v
}

// NextPosition returns the position of the next appended row.
func (b *Builder) NextPosition() int {
	switch {
	case b.isAppending:
		return len(b.sealed)*SegmentRows + b.tail.RowCount
	case b.last != nil:
		return len(b.sealed)*SegmentRows + b.last.RowCount
	}
	return len(b.sealed) * SegmentRows
}

// openTail makes tail the chunk that receives the next row.
func (b *Builder) openTail() {
	if b.NextPosition() == (len(b.sealed)+1)*SegmentRows {
		b.StartSegment()
	}
	switch {
	case b.isAppending:
		return
	case b.last != nil:
		b.tail, b.tailDelta = tail{Chunk: *b.last.getRoot()}, b.last.delta
	case len(b.sealed) > 0:
		previous := b.sealed[len(b.sealed)-1].getRoot()
		b.tail = newTail(previous.Encoding, previous.Scale)
	case b.kind == KindText && b.dict == nil:
		b.tail = newTail(vector.Bytes, 0)
	default:
		b.tail = newTail(vector.Encoding(b.kind), 0)
	}
	b.isAppending = true
	b.tail.acquireBuffers()
}

// closeTail stores tail in last.
func (b *Builder) closeTail() {
	if !b.isAppending {
		return
	}
	b.isAppending = false
	if b.tail.RowCount == 0 {
		return
	}
	b.last = new(b.tail.Chunk)
	if b.last.Encoding == vector.Dictionary {
		b.last.Dict = b.dict.Dict
	}
	b.last.charge(b.ledger)
	b.last.buffers.appendableRowCount.Store(int32(b.last.RowCount))
	if b.tailDelta != nil {
		b.last, b.tailDelta = b.last.withDelta(b.tailDelta), nil
	}
}

// StartSegment makes the next row the first of a segment.
func (b *Builder) StartSegment() {
	b.closeTail()
	if b.last == nil {
		return
	}
	if b.last.Previous == nil && b.last.buffers != nil {
		b.last = b.last.trimBuffers(b.ledger)
	}
	b.addSealed(b.last)
	b.sealed, b.last = append(slices.Clip(b.sealed), b.last), nil
}

// scratchPool contains the vectors for encoding conversions. Per-column vectors would exceed the size of a small table.
var scratchPool = sync.Pool{New: func() any { return new([3]vector.Vector) }}

// releaseScratch returns scratch to the pool, without the references that would keep stored text reachable.
func releaseScratch(scratch *[3]vector.Vector) {
	for i := range scratch {
		clear(scratch[i].Strs)
		scratch[i].Strs, scratch[i].Dict = scratch[i].Strs[:0], nil
	}
	scratchPool.Put(scratch)
}

// Append adds the values of v, which may have any encoding of the column's layout. After an error the builder must be
// discarded.
func (b *Builder) Append(v *vector.Vector) error {
	scratch := scratchPool.Get().(*[3]vector.Vector)
	defer releaseScratch(scratch)
	return b.appendVector(v, scratch)
}

func (b *Builder) appendVector(v *vector.Vector, scratch *[3]vector.Vector) error {
	for lo, n := 0, v.Len(); lo < n; {
		b.openTail()
		hi := min(n, lo+vector.BatchSize, lo+SegmentRows-b.tail.RowCount)
		part := v
		if hi-lo < n {
			part = new(v.Slice(lo, hi))
		}
		part, err := b.convertEncoding(part, scratch)
		if err != nil {
			return err
		}
		valueCount := b.tail.RowCount - b.tail.NullCount
		if err := b.tail.appendVector(part); err != nil {
			return err
		}
		b.writtenRowCount += b.tail.RowCount - b.tail.NullCount - valueCount
		lo = hi
	}
	return nil
}

// AppendNulls adds rowCount NULLs.
func (b *Builder) AppendNulls(rowCount int) {
	var nulls vector.Vector
	for ; rowCount > 0; rowCount -= nulls.Len() {
		nulls.ResetNulls(&vector.Vector{}, min(rowCount, vector.BatchSize))
		_ = b.Append(&nulls) // only text can exceed the size limit
	}
}

// AppendChunk copies the rows of chunk, which has the column's layout.
func (b *Builder) AppendChunk(chunk *Chunk) error {
	scratch := scratchPool.Get().(*[3]vector.Vector)
	defer releaseScratch(scratch)
	for lo := 0; lo < chunk.RowCount; lo += vector.BatchSize {
		chunk.Read(lo, min(vector.BatchSize, chunk.RowCount-lo), &scratch[2])
		if err := b.appendVector(&scratch[2], scratch); err != nil {
			return err
		}
	}
	return nil
}

// AdoptChunk adds the rows of chunk as a new segment. It shares the chunk if the column has its dictionary, or none.
func (b *Builder) AdoptChunk(chunk *Chunk) error {
	b.StartSegment()
	if chunk.Dict != b.Dictionary() {
		return b.AppendChunk(chunk)
	}
	chunk.getRoot().charge(b.ledger)
	b.last = chunk
	b.writtenRowCount += chunk.RowCount - chunk.NullCount
	return nil
}

// GetLastChunkSize returns the size in bytes of the values in the chunk that receives the next row.
func (b *Builder) GetLastChunkSize() int64 {
	switch {
	case b.isAppending:
		return int64(len(b.tail.Data) + len(b.tail.Text.Data))
	case b.last != nil:
		return int64(len(b.last.getRoot().Data) + len(b.last.getRoot().Text.Data))
	}
	return 0
}
