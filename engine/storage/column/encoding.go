package column

import (
	"slices"

	"github.com/coppicedb/coppice/sql/vector"
)

// convertEncoding returns v in the encoding of the tail. If that cannot represent v, it re-encodes the tail.
func (b *Builder) convertEncoding(v *vector.Vector, scratch *[3]vector.Vector) (*vector.Vector, error) {
	switch {
	case v.IsAllNull():
		scratch[0].ResetNulls(&vector.Vector{Encoding: b.tail.Encoding, Scale: b.tail.Scale}, v.Len())
		return &scratch[0], nil
	case b.kind == KindNumeric:
		return b.convertNumeric(v, scratch)
	}
	return b.encodeText(v, scratch)
}

// encodeText returns v as codes of the column's dictionary, to which it adds, or flat if the column has none.
func (c *contents) encodeText(v *vector.Vector, scratch *[3]vector.Vector) (*vector.Vector, error) {
	if c.dict != nil && v.Dict == c.dict.Dict {
		return v, nil
	}
	v = v.Flatten(&scratch[0])
	if c.dict == nil {
		return v, nil
	}
	codes := &scratch[1]
	codes.Reset(vector.Dictionary, len(v.Strs))
	codes.Dict = c.dict.Dict
	codes.AddNulls(v.Nulls)
	if !c.dict.AddValues(v.Strs, v.Nulls, codes.Ints) {
		return nil, newTextLimitError()
	}
	return codes, nil
}

func (b *Builder) convertNumeric(v *vector.Vector, scratch *[3]vector.Vector) (*vector.Vector, error) {
	if v.Encoding == vector.Dictionary {
		v = v.Flatten(&scratch[0])
	}
	isAllNull := b.tail.NullCount == b.tail.RowCount
	if b.tail.Encoding == vector.Bytes && !isAllNull {
		return v.Flatten(&scratch[0]), nil
	}
	v = v.EncodeFixedPoint(&scratch[1])
	switch {
	case v.Encoding == b.tail.Encoding && v.Scale == b.tail.Scale:
		return v, nil
	case isAllNull:
		b.replaceTail(*newNullChunk(v.Encoding, v.Scale, b.tail.RowCount))
		b.sealed = alignNullChunks(b.sealed, &b.tail.Chunk)
		return v, nil
	}
	flat := NewBuilder(KindBytes, nil)
	if err := flat.AppendChunk(&b.tail.Chunk); err != nil {
		return nil, err
	}
	b.replaceTail(flat.tail.Chunk)
	return v.Flatten(&scratch[0]), nil
}

// replaceTail replaces the tail by chunk, which has the same rows in buffers of its own.
func (b *Builder) replaceTail(chunk Chunk) {
	chunk.buffers, chunk.Sorted = new(chunkBuffers), chunk.Sorted && (b.tail.Sorted || b.tail.finalRowCount == 0)
	b.tail.Chunk = chunk
}

func newNullChunk(encoding vector.Encoding, scale int32, rowCount int) *Chunk {
	t, nulls := newTail(encoding, scale), new(vector.Vector)
	t.finalRowCount = rowCount
	if rowCount > 0 {
		nulls.ResetNulls(&vector.Vector{Encoding: encoding}, rowCount)
		_ = t.appendVector(nulls) // only text can exceed the size limit
	}
	return &t.Chunk
}

// alignNullChunks returns chunks with the encoding and scale of prototype in those that have only NULLs. That keeps a
// numeric column uniform.
func alignNullChunks(chunks []*Chunk, prototype *Chunk) []*Chunk {
	var aligned *Chunk
	for i, c := range chunks {
		if c.Previous != nil || c.NullCount < c.RowCount ||
			c.Encoding == prototype.Encoding && c.Scale == prototype.Scale {
			continue
		}
		if aligned == nil {
			chunks = slices.Clone(chunks)
		}
		if aligned == nil || aligned.RowCount != c.RowCount {
			aligned = newNullChunk(prototype.Encoding, prototype.Scale, c.RowCount)
		}
		chunks[i] = aligned
	}
	return chunks
}
