package column

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// A delta is divided into pages of pageRows rows, so that an update copies the entries of one page only.
const (
	pageRows  = vector.BatchSize
	pageCount = SegmentRows / pageRows
)

// delta is the immutable new values of some rows of one chunk.
type delta struct {
	pages [pageCount]*deltaPage
	// encoding, scale and dict are those of all pages. If the pages differ, encoding is Bytes.
	encoding vector.Encoding
	scale    int32
	dict     *vector.Dict
	// min, max and nullCount are bounds, which also cover overwritten entries.
	min, max            int64
	rowCount, nullCount int
	// size is the bytes of the entries. writtenSize also includes overwritten ones, whose text may still be allocated.
	size, writtenSize int64
	// account is shared by the successive deltas of a chunk.
	account *accounting.LazyAccount
}

// deltaPage has the ascending offsets, within the segment, of a page's updated rows, and their values.
type deltaPage struct {
	offsets vector.SelectionVector
	values  vector.Vector
	mask    [pageRows / 64]uint64
	size    int64
}

// newDelta returns the delta that sets the ascending positions rows, which are in one segment, to values.
func newDelta(rows []int64, values *vector.Vector) *delta {
	d := &delta{
		encoding: values.Encoding, scale: values.Scale, dict: values.Dict, min: math.MaxInt64, max: math.MinInt64,
		rowCount: len(rows),
	}
	for lo := 0; lo < len(rows); {
		n, _ := slices.BinarySearch(rows[lo:], (rows[lo]/pageRows+1)*pageRows)
		part := values.Slice(lo, lo+n)
		p := &deltaPage{offsets: make(vector.SelectionVector, n), values: part}
		p.values.Ints, p.values.Floats = slices.Clone(part.Ints), slices.Clone(part.Floats)
		p.values.Int128s, p.values.Strs = slices.Clone(part.Int128s), slices.Clone(part.Strs)
		p.values.Nulls = slices.Clone(part.Nulls)
		for i, row := range rows[lo : lo+n] {
			p.offsets[i] = int32(row & rowMask)
			p.mask[row&(pageRows-1)>>6] |= 1 << (row & 63)
		}
		p.computeSize()
		d.pages[rows[lo]&rowMask/pageRows] = p
		d.size += p.size
		lo += n
	}
	d.writtenSize = d.size
	d.computeBounds(values)
	return d
}

func (d *delta) computeBounds(values *vector.Vector) {
	if values.Encoding.UsesInts() && values.Nulls == nil {
		d.min, d.max = kernel.FindBounds(values.Ints)
		return
	}
	for i := range values.Len() {
		switch {
		case values.IsNull(i):
			d.nullCount++
		case values.Encoding.UsesInts():
			d.min, d.max = min(d.min, values.Ints[i]), max(d.max, values.Ints[i])
		case values.Encoding == vector.Float:
			key := types.ComputeFloatKey(values.Floats[i])
			d.min, d.max = min(d.min, key), max(d.max, key)
		}
	}
}

func (p *deltaPage) computeSize() {
	const headerSize = 512
	p.size = headerSize + 4*int64(len(p.offsets)) + p.values.Size()
}

// findEntry returns the index in values of the row at offset in the segment, or -1. p may be nil.
func (p *deltaPage) findEntry(offset int) int {
	w := offset & (pageRows - 1) >> 6
	if p == nil || p.mask[w]>>(offset&63)&1 == 0 {
		return -1
	}
	index := bits.OnesCount64(p.mask[w] & (1<<(offset&63) - 1))
	for _, word := range p.mask[:w] {
		index += bits.OnesCount64(word)
	}
	return index
}

// unionDeltas returns the entries of newer and the other entries of older, which may be nil.
func unionDeltas(older, newer *delta) *delta {
	if older == nil {
		return newer
	}
	d := new(*older)
	if d.encoding != newer.encoding || d.scale != newer.scale || d.dict != newer.dict {
		d.encoding, d.scale, d.dict = vector.Bytes, 0, nil
	}
	d.min, d.max = min(d.min, newer.min), max(d.max, newer.max)
	d.nullCount += newer.nullCount
	d.writtenSize += newer.writtenSize
	for i, p := range newer.pages {
		if p == nil {
			continue
		}
		if old := older.pages[i]; old != nil {
			p = unionPages(old, p)
			d.rowCount -= len(old.offsets)
			d.size -= old.size
		}
		d.pages[i] = p
		d.rowCount += len(p.offsets)
		d.size += p.size
	}
	return d
}

func unionPages(older, newer *deltaPage) *deltaPage {
	a, b := &older.values, &newer.values
	if !a.HasSameEncoding(b) {
		a, b = a.Flatten(new(vector.Vector)), b.Flatten(new(vector.Vector))
	}
	p := &deltaPage{values: vector.Vector{Encoding: a.Encoding, Scale: a.Scale, Dict: a.Dict, Bits: vector.UnknownBits}}
	for w := range p.mask {
		p.mask[w] = older.mask[w] | newer.mask[w]
	}
	n := kernel.CountBits(p.mask[:])
	p.offsets = unionEntries(older, newer, older.offsets, newer.offsets, n)
	switch a.Encoding {
	case vector.Float:
		p.values.Floats = unionEntries(older, newer, a.Floats, b.Floats, n)
	case vector.Int128:
		p.values.Int128s = unionEntries(older, newer, a.Int128s, b.Int128s, n)
	case vector.Bytes:
		p.values.Strs = unionEntries(older, newer, a.Strs, b.Strs, n)
	default:
		p.values.Ints = unionEntries(older, newer, a.Ints, b.Ints, n)
	}
	if a.Nulls != nil || b.Nulls != nil {
		p.values.Nulls = unionEntries(older, newer, vector.ExtendSlice(a.Nulls, a.Len()),
			vector.ExtendSlice(b.Nulls, b.Len()), n)
	}
	p.computeSize()
	return p
}

// unionEntries returns, in offset order, the n elements of the union of two pages. a belongs to older and b to newer.
func unionEntries[E any](older, newer *deltaPage, a, b []E, n int) []E {
	result, i := make([]E, 0, n), 0
	for j, offset := range newer.offsets {
		first := i
		for i < len(a) && older.offsets[i] < offset {
			i++
		}
		result = append(append(result, a[first:i]...), b[j])
		if i < len(a) && older.offsets[i] == offset {
			i++
		}
	}
	return append(result, a[i:]...)
}

// withDelta returns c with its values overridden by the entries of d. If their encodings differ, the result has Bytes.
func (c *Chunk) withDelta(d *delta) *Chunk {
	updated := &Chunk{
		Encoding: vector.Bytes, RowCount: c.RowCount, NullCount: min(c.NullCount+d.nullCount, c.RowCount),
		Min: min(c.Min, d.min), Max: max(c.Max, d.max), Previous: c, delta: d,
	}
	if c.Encoding == d.encoding && c.Scale == d.scale && c.Dict == d.dict {
		updated.Encoding, updated.Scale, updated.Dict = c.Encoding, c.Scale, c.Dict
	}
	return updated
}

// ScanDelta yields the offsets and the values of the entries of c's delta, for each page that overlaps [lo, hi).
func (c *Chunk) ScanDelta(lo, hi int) iter.Seq2[vector.SelectionVector, *vector.Vector] {
	return func(yield func(vector.SelectionVector, *vector.Vector) bool) {
		for _, p := range c.delta.pages[lo/pageRows : (hi+pageRows-1)/pageRows] {
			if p != nil && !yield(p.offsets, &p.values) {
				return
			}
		}
	}
}

// findReplacement returns the vector and the index of the delta entry for the row at offset, or nil.
func (c *Chunk) findReplacement(offset int) (*vector.Vector, int) {
	for ; c.Previous != nil; c = c.Previous {
		p := c.delta.pages[offset/pageRows]
		if i := p.findEntry(offset); i >= 0 {
			return &p.values, i
		}
	}
	return nil, 0
}

// adaptOutput converts out, which was read from c.Previous, to the encoding of c.
func (c *Chunk) adaptOutput(out *vector.Vector) {
	if out.Encoding != c.Encoding {
		out.Flatten(out)
	}
	describeValues(out, c.Scale, c.Dict, c.Min, c.Max)
}

// overwriteRange applies the delta of c to out, which has the n rows of c.Previous from offset lo on.
func (c *Chunk) overwriteRange(lo, n int, out *vector.Vector) {
	c.adaptOutput(out)
	for offsets, values := range c.ScanDelta(lo, lo+n) {
		isPlainCopy := out.Encoding.UsesInts() && out.Nulls == nil && values.Nulls == nil
		for i, offset := range offsets {
			switch row := int(offset) - lo; {
			case uint(row) >= uint(n):
			case isPlainCopy:
				out.Ints[row] = values.Ints[i]
			default:
				copyValue(out, row, values, i)
			}
		}
	}
}

// overwriteSelected applies the delta of c to out, which has the rows of c.Previous at lo plus each offset in sel.
func (c *Chunk) overwriteSelected(lo int, sel vector.SelectionVector, out *vector.Vector) {
	c.adaptOutput(out)
	for row, offset := range sel {
		p := c.delta.pages[(lo+int(offset))/pageRows]
		if i := p.findEntry(lo + int(offset)); i >= 0 {
			copyValue(out, row, &p.values, i)
		}
	}
}

// overwriteGathered applies the deltas of c to out, which has the values below them at the positions rows.
func (c *Column) overwriteGathered(rows []int64, out *vector.Vector) {
	for row, position := range rows {
		if position < 0 || c.Chunks[position>>SegmentBits].Previous == nil {
			continue
		}
		if values, i := c.Chunks[position>>SegmentBits].findReplacement(int(position & rowMask)); values != nil {
			copyValue(out, row, values, i)
		}
	}
}

// copyValue stores the value i of src at index row of out, which has the encoding of src or Bytes.
func copyValue(out *vector.Vector, row int, src *vector.Vector, i int) {
	isNull := src.IsNull(i)
	if isNull || out.Nulls != nil {
		out.EnsureNullMask()[row] = isNull
	}
	switch out.Encoding {
	case vector.Float:
		out.Floats[row] = src.Floats[i]
	case vector.Int128:
		out.Int128s[row] = src.Int128s[i]
	case vector.Bytes:
		out.Strs[row] = src.GetValue(i).Str
	default:
		if !isNull {
			out.Ints[row] = src.Ints[i]
		}
	}
}
