package wal

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// A log record stores values as a dictionary, which may be empty, followed by the vectors of each segment.
// The format is independent of the column's in-memory encoding, which may therefore differ after recovery.

// valueWriter contains the reusable buffers for encoding column values.
type valueWriter struct {
	vector vector.Vector
	buffer []byte
}

// writeValues is a ValueEncoder.
func (w *valueWriter) writeValues(e *Encoder, c *table.ColumnChange) {
	entries, dict := new(vector.Strings), c.Values.Dictionary()
	if dict != nil && 2*dict.Len() <= c.Values.End() {
		entries = dict.Values()
	}
	e.WriteCount(entries.Len())
	for code := range entries.Len() {
		writeBytes(e, entries.Get(code))
	}
	e.WriteBool(c.Values.KeepsDictionary())
	e.WriteCount(c.Values.SegmentCount())
	v := &w.vector
	for segment := range c.Values.SegmentCount() {
		chunk := c.Values.GetChunk(segment)
		e.WriteCount(chunk.RowCount)
		for lo := 0; lo < chunk.RowCount && e.err == nil; lo += vector.BatchSize {
			chunk.Read(lo, min(chunk.RowCount-lo, vector.BatchSize), v)
			if v.Encoding == vector.Dictionary && entries.Len() == 0 {
				v.Flatten(v)
			}
			w.writeVector(e, v)
			clear(v.Strs) // the strings would keep a dropped table's memory reachable
			v.Strs = v.Strs[:0]
		}
	}
	v.Dict = nil
}

func (w *valueWriter) writeVector(e *Encoder, v *vector.Vector) {
	e.WriteUint(uint64(v.Encoding))
	e.WriteCount(v.Len())
	w.buffer = vector.ExtendSlice(w.buffer[:0], (len(v.Nulls)+7)/8)
	for i, null := range v.Nulls {
		w.buffer[i/8] |= byte(types.BoolToInt(null)) << (i % 8)
	}
	writeBytes(e, w.buffer)
	w.buffer = w.buffer[:0]
	switch v.Encoding {
	case vector.Bytes:
		for _, s := range v.Strs {
			writeBytes(e, s)
		}
		return
	case vector.Float:
		for _, f := range v.Floats {
			w.buffer = littleEndian.AppendUint64(w.buffer, math.Float64bits(f))
		}
	case vector.Int128:
		for _, value := range v.Int128s {
			w.buffer = littleEndian.AppendUint64(littleEndian.AppendUint64(w.buffer, value.Hi), value.Lo)
		}
	default:
		minValue, maxValue := kernel.FindBounds(v.Ints)
		width := column.ComputeWidth(uint64(maxValue - minValue))
		e.WriteCount(int(v.Scale))
		e.writeInt(minValue)
		w.buffer = vector.ResizeSlice(w.buffer, len(v.Ints)*int(width))
		column.Pack(kernel.Packed{Data: w.buffer, Width: width}, v.Ints, nil, minValue)
	}
	writeBytes(e, w.buffer)
}

// valueReader contains the reusable buffers for decoding column values.
type valueReader struct {
	vector     vector.Vector
	dictionary []string
	packed     []byte
}

func (r *valueReader) readString(d *Decoder) string {
	return r.vector.Arena().CopyString(d.readBytes())
}

// readValues is a ValueDecoder.
func (r *valueReader) readValues(d *Decoder, kind column.Kind, rowCount int) *column.Values {
	b := column.NewBuilder(kind, nil)
	r.dictionary = ReadList(d, func() string { return r.readString(d) })
	if d.Format() < rowIDFormat {
		r.readVectors(d, b, rowCount)
		return b.Build()
	}
	if d.ReadBool() {
		b.KeepDictionary()
	}
	for segmentCount := d.ReadCount(); segmentCount > 0 && d.err == nil; segmentCount-- {
		b.StartSegment()
		rowCount = d.readBounded(column.SegmentRows)
		d.checkValid(rowCount > 0)
		r.readVectors(d, b, rowCount)
	}
	return b.Build()
}

func (r *valueReader) readVectors(d *Decoder, b *column.Builder, rowCount int) {
	for v := &r.vector; rowCount > 0 && d.err == nil; rowCount -= v.Len() {
		r.readVector(d, v, min(rowCount, vector.BatchSize))
		if d.checkValid(v.Len() > 0 && b.Kind().CanStore(v)) {
			d.err = b.Append(v)
			b.DropIneffectiveDictionary()
		}
	}
}

func (r *valueReader) readVector(d *Decoder, v *vector.Vector, maxLength int) {
	encoding, n := vector.Encoding(d.readBounded(int(vector.Dictionary))), d.readBounded(maxLength)
	v.Reset(encoding, n)
	if nulls := d.readBytes(); len(nulls) > 0 && d.checkValid(len(nulls) == (n+7)/8) {
		for i := range v.EnsureNullMask() {
			v.Nulls[i] = nulls[i/8]>>(i%8)&1 != 0
		}
	}
	switch encoding {
	case vector.Bytes:
		for i := range v.Strs {
			v.Strs[i] = r.readString(d)
		}
	case vector.Float:
		for i, data := 0, d.readBytes(); d.checkValid(len(data) == 8*n) && i < n; i++ {
			v.Floats[i] = math.Float64frombits(littleEndian.Uint64(data[8*i:]))
		}
	case vector.Int128:
		for i, data := 0, d.readBytes(); d.checkValid(len(data) == 16*n) && i < n; i++ {
			v.Int128s[i] = types.Int128{Hi: littleEndian.Uint64(data[16*i:]), Lo: littleEndian.Uint64(data[16*i+8:])}
		}
	default:
		r.readInts(d, v)
	}
}

func (r *valueReader) readInts(d *Decoder, v *vector.Vector) {
	scale, base, data := d.readBounded(decimal.MaxFixedPointScale), d.readInt(), d.readBytes()
	width := len(data) / max(len(v.Ints), 1)
	isValidWidth := slices.Contains([]int{1, 2, 4, 8}, width) && len(data) == width*len(v.Ints)
	if !d.checkValid(isValidWidth && (scale == 0 || v.Encoding == vector.FixedPoint)) {
		return
	}
	r.packed = append(slices.Grow(r.packed[:0], len(data)+column.DataPadding), data...)
	kernel.WidenInts(v.Ints, kernel.Packed{Data: r.packed, Width: uint8(width)}, base)
	v.Scale = int32(scale)
	if v.Encoding != vector.Dictionary {
		return
	}
	v.Encoding = vector.Bytes
	v.Strs = vector.ResizeSlice(v.Strs, len(v.Ints))
	for i, code := range v.Ints {
		v.Strs[i] = ""
		if !v.IsNull(i) && d.checkValid(uint64(code) < uint64(len(r.dictionary))) {
			v.Strs[i] = r.dictionary[code]
		}
	}
}
