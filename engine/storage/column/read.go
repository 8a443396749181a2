package column

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const rowMask = SegmentRows - 1

// GetPacked returns the packed offsets of the rows in [lo, hi).
func (c *Chunk) GetPacked(lo, hi int) kernel.Packed {
	return kernel.Packed{Data: c.Data[lo*int(c.Width) : hi*int(c.Width)], Width: c.Width}
}

// IsNull reports whether the value at offset row of a chunk without a delta is NULL.
func (c *Chunk) IsNull(row int) bool { return c.Valid != nil && c.Valid[row>>6]>>(row&63)&1 == 0 }

func viewFixedWidth[E float64 | types.Int128](c *Chunk) []E {
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(c.Data))), c.RowCount)
}

func (c *Chunk) resetOutput(out *vector.Vector, n int) {
	out.Reset(c.Encoding, n)
	describeValues(out, c.Scale, c.Dict, c.Min, c.Max)
}

// describeValues sets the Scale, Dict and Bits of out, whose numbers are between lo and hi.
func describeValues(out *vector.Vector, scale int32, dict *vector.Dict, lo, hi int64) {
	out.Scale, out.Dict = scale, dict
	if out.Encoding.UsesInts() {
		out.Bits = vector.ComputeBits(min(lo, hi), hi)
		if lo > hi {
			out.Bits = 0
		}
	}
}

// Read stores in out the n rows that start at position first. They must be in one segment.
func (c *Column) Read(first, n int, out *vector.Vector) {
	c.Chunks[first>>SegmentBits].Read(first&rowMask, n, out)
}

// Read stores in out the n rows that start at offset lo.
func (c *Chunk) Read(lo, n int, out *vector.Vector) {
	if c.Previous != nil {
		c.Previous.Read(lo, n, out)
		c.overwriteRange(lo, n, out)
		return
	}
	c.resetOutput(out, n)
	switch c.Encoding {
	case vector.Float:
		copy(out.Floats, viewFixedWidth[float64](c)[lo:])
	case vector.Int128:
		copy(out.Int128s, viewFixedWidth[types.Int128](c)[lo:])
	case vector.Bytes:
		c.Text.GetRange(out.Strs, lo)
	default:
		kernel.WidenInts(out.Ints, c.GetPacked(lo, lo+n), c.Base)
	}
	if c.NullCount > 0 {
		kernel.FlagUnsetBits(out.EnsureNullMask(), c.Valid, lo)
	}
}

// ReadSubset stores in out the rows at first plus each offset in subset. They must be in the segment of first.
func (c *Column) ReadSubset(first int, subset kernel.Subset, out *vector.Vector) {
	c.Chunks[first>>SegmentBits].ReadSubset(first&rowMask, subset, out)
}

// ReadSubset stores in out the rows at offset lo plus each position of subset.
func (c *Chunk) ReadSubset(lo int, subset kernel.Subset, out *vector.Vector) {
	sel := subset.Positions
	if c.Previous != nil {
		c.Previous.ReadSubset(lo, subset, out)
		c.overwriteSelected(lo, sel, out)
		return
	}
	c.resetOutput(out, len(sel))
	switch c.Encoding {
	case vector.Float:
		gatherSelected(out.Floats, viewFixedWidth[float64](c)[lo:], sel)
	case vector.Int128:
		gatherSelected(out.Int128s, viewFixedWidth[types.Int128](c)[lo:], sel)
	case vector.Bytes:
		for i, offset := range sel {
			out.Strs[i] = c.Text.Get(lo + int(offset))
		}
	default:
		kernel.WidenSubset(out.Ints, c.GetPacked(lo, c.RowCount), c.Base, subset)
	}
	if c.NullCount > 0 {
		c.markNulls(lo, subset, out)
	}
}

// markNulls sets the NULL mask of out. It omits the mask if a word-wise test of subset.Mask finds no selected NULL.
func (c *Chunk) markNulls(lo int, subset kernel.Subset, out *vector.Vector) {
	if subset.Mask != nil && lo&63 == 0 && c.NullCount < c.RowCount/4 {
		valid, nullBits := c.Valid[lo>>6:], uint64(0)
		for w, word := range subset.Mask {
			nullBits |= word &^ valid[w]
		}
		if nullBits != 0 {
			kernel.FlagUnsetBitsInMask(out.EnsureNullMask(), valid, subset.Mask)
		}
		return
	}
	nulls, valid := out.EnsureNullMask(), c.Valid
	for i, offset := range subset.Positions {
		nulls[i] = !kernel.HasBit(valid, lo+int(offset))
	}
}

func gatherSelected[E any](dst, src []E, sel vector.SelectionVector) {
	for i, offset := range sel {
		dst[i] = src[offset]
	}
}

// Gather stores in out the values of the positions rows, which may be in any order. A negative one yields NULL.
func (c *Column) Gather(rows []int64, out *vector.Vector) {
	s := c.Summary()
	out.Reset(s.Encoding, len(rows))
	describeValues(out, s.Scale, s.Dict, s.Min, s.Max)
	var signBits int64
	switch {
	case len(c.Chunks) == 0:
		signBits = -1
	case s.Encoding.UsesInts():
		signBits = gatherInts(out.Ints, c.summary.accessors, rows)
	default:
		signBits = c.gatherNonInts(rows, out)
	}
	if signBits < 0 || s.NullCount > 0 {
		nulls := out.EnsureNullMask()
		for i, row := range rows {
			nulls[i] = row < 0 || s.NullCount > 0 && c.summary.roots[row>>SegmentBits].IsNull(int(row&rowMask))
		}
		if !slices.Contains(nulls, true) {
			out.Nulls = nil
		}
	}
	if c.summary.hasDeltas {
		c.overwriteGathered(rows, out)
	}
}

// gatherInts returns the bitwise OR of rows, which is negative if any position is negative.
func gatherInts(dst []int64, accessors []chunkAccessor, rows []int64) (signBits int64) {
	dst = dst[:len(rows)]
	for i, row := range rows {
		signBits |= row
		row &^= row >> 63
		p := &accessors[row>>SegmentBits]
		// The 8-byte load may extend into the chunk's DataPadding.
		word := *(*[8]byte)(unsafe.Add(p.data, uintptr(row&rowMask)*p.width))
		dst[i] = p.base + int64(binary.LittleEndian.Uint64(word[:])&p.mask)
	}
	return signBits
}

func (c *Column) gatherNonInts(rows []int64, out *vector.Vector) (signBits int64) {
	for i, row := range rows {
		signBits |= row
		row = max(row, 0)
		chunk, offset := c.summary.roots[row>>SegmentBits], int(row&rowMask)
		switch {
		case chunk.Encoding == vector.Float:
			out.Floats[i] = viewFixedWidth[float64](chunk)[offset]
		case chunk.Encoding == vector.Int128:
			out.Int128s[i] = viewFixedWidth[types.Int128](chunk)[offset]
		case chunk.Encoding == vector.Bytes:
			out.Strs[i] = chunk.Text.Get(offset)
		case chunk.IsNull(offset):
			out.Strs[i] = ""
		case chunk.Encoding == vector.Dictionary:
			out.Strs[i] = chunk.Dict.Values().Get(int(chunk.GetInt(offset)))
		default:
			arena := out.Arena()
			out.Strs[i] = arena.CommitString(decimal.AppendFixedPoint(arena.GetBuffer(decimal.FixedPointSize),
				chunk.GetInt(offset), chunk.Scale))
		}
	}
	return signBits
}

// GetInt returns the integer, coefficient or dictionary code at offset row.
func (c *Chunk) GetInt(row int) int64 {
	if c.Previous != nil {
		if values, i := c.findReplacement(row); values != nil {
			return values.Ints[i]
		}
		c = c.getRoot()
	}
	return c.Base + int64(c.GetPacked(0, c.RowCount).Get(row))
}
