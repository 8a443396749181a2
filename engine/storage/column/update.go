package column

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// visitSegments calls visit with the part of the ascending, distinct positions rows that is in each segment, and its
// values. Those have the encoding of the segment's chunk where that can represent them.
func (v *Values) visitSegments(
	rows []int64, values *vector.Vector, visit func(segment int, rows []int64, values *vector.Vector) error,
) error {
	scratch := scratchPool.Get().(*[3]vector.Vector)
	defer releaseScratch(scratch)
	for lo := 0; lo < len(rows); {
		segment := int(rows[lo] >> SegmentBits)
		n, _ := slices.BinarySearch(rows[lo:], int64(segment+1)<<SegmentBits)
		chunk, part := v.GetChunk(segment), new(values.Slice(lo, lo+n))
		var err error
		switch {
		case part.IsAllNull():
			scratch[0].ResetNulls(&vector.Vector{Encoding: chunk.Encoding, Scale: chunk.Scale, Dict: chunk.Dict}, n)
			clear(scratch[0].Strs)
			part = &scratch[0]
		case chunk.Encoding == vector.FixedPoint:
			part = part.EncodeFixedPoint(&scratch[0])
		default:
			part, err = v.encodeText(part, scratch)
		}
		if err == nil {
			err = visit(segment, rows[lo:lo+n], part)
		}
		if err != nil {
			return err
		}
		lo += n
	}
	v.dict.charge(v.ledger)
	return nil
}

// Update returns v with values at the ascending, distinct positions rows. The result may share the text of values. It
// merges the deltas that have become large, or sets needsMerge if one should be left to a background task.
func (v *Values) Update(rows []int64, values *vector.Vector) (next *Values, needsMerge bool, err error) {
	v = v.withPrivateDictionary()
	chunks := v.ListChunks()
	err = v.visitSegments(rows, values, func(segment int, rows []int64, values *vector.Vector) (err error) {
		if patched := chunks[segment].patchInts(rows, values, v.ledger); patched != nil {
			chunks[segment] = patched
			return nil
		}
		root, isBulk := chunks[segment].getRoot(), len(rows) >= SegmentRows/mergeRowDivisor
		if values.Encoding == vector.Bytes && !isBulk {
			values = copyText(values)
		}
		d := unionDeltas(chunks[segment].delta, newDelta(rows, values))
		chunk := root.withDelta(d)
		if chunk.Encoding != root.Encoding {
			if chunks[segment], err = v.MergeDelta(chunk); err == nil {
				chunks = alignNullChunks(chunks, chunks[segment])
			}
			return err
		}
		isLarge, size := chunk.NeedsMerge(false), root.Size()
		hasMemory := size <= v.ledger.ComputeSpareBytes(MergeLimitPercent) ||
			size <= d.size && root.Encoding != vector.Bytes
		if isLarge && (isBulk || size <= maxInlineMergeSize) && hasMemory {
			chunks[segment], err = v.MergeDelta(chunk)
			return err
		}
		d.charge(v.ledger)
		chunks[segment], needsMerge = chunk, needsMerge || isLarge
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	next = v.WithChunks(chunks)
	next.writtenRowCount += len(rows)
	return next, needsMerge, nil
}

// copyText returns values with a copy of its text. A delta would otherwise retain the whole batch of an update, until
// the last of the chunks that the batch has touched is merged.
func copyText(values *vector.Vector) *vector.Vector {
	copied := new(values.Slice(0, values.Len()))
	copied.Strs = make([]string, len(values.Strs))
	for i, s := range values.Strs {
		copied.Strs[i] = strings.Clone(s)
	}
	return copied
}

// maxPatchedSize is the size in bytes up to which copying a chunk is cheaper than a delta of one row.
const maxPatchedSize = 1024

// patchInts returns a copy of c with values at the positions rows, or nil if a delta should be used. It skips the delta
// that would be merged at once, if both have no NULL and the values fit the width of c.
func (c *Chunk) patchInts(rows []int64, values *vector.Vector, ledger *accounting.Ledger) *Chunk {
	if c.Previous != nil || !c.Encoding.UsesInts() || c.NullCount > 0 || values.Nulls != nil || c.isSequence() ||
		c.Encoding != values.Encoding || c.Scale != values.Scale || c.Dict != values.Dict ||
		len(c.Data) > maxPatchedSize && (len(rows)*mergeRowDivisor < c.RowCount ||
			len(c.Data) > len(rows)*deltaEntrySize &&
				int64(len(c.Data)) > ledger.ComputeSpareBytes(MergeLimitPercent)) {
		return nil
	}
	lo, hi := kernel.FindBounds(values.Ints)
	if lo < c.Base || uint64(hi-c.Base) > computeMaxOffset(c.Width) {
		return nil
	}
	t := &tail{Chunk: *c}
	t.copyBuffers()
	t.Min, t.Max, t.Sorted = min(c.Min, lo), max(c.Max, hi), false
	switch c.Width {
	case 1:
		scatterOffsets(t.Data, rows, values.Ints, c.Base)
	case 2:
		scatterOffsets(castSlice[uint16](t.Data), rows, values.Ints, c.Base)
	case 4:
		scatterOffsets(castSlice[uint32](t.Data), rows, values.Ints, c.Base)
	default:
		scatterOffsets(castSlice[uint64](t.Data), rows, values.Ints, c.Base)
	}
	t.charge(ledger)
	return &t.Chunk
}

// IncrementDense returns v, a column of integers without NULLs, with 1 added at the ascending, distinct positions rows.
// It skips the segments with few of them, or whose chunk would need more than a copy, and returns those positions in
// the memory of rows.
func (v *Values) IncrementDense(rows []int64) (next *Values, skipped []int64) {
	if len(rows) < SegmentRows/mergeRowDivisor {
		return v, rows
	}
	chunks, skipped := v.ListChunks(), rows[:0]
	for len(rows) > 0 {
		segment := rows[0] >> SegmentBits
		n, _ := slices.BinarySearch(rows, (segment+1)<<SegmentBits)
		c := chunks[segment]
		if n*mergeRowDivisor < c.RowCount || c.Previous != nil || c.Width != 1 || c.Max-c.Base >= math.MaxUint8 {
			skipped = append(skipped, rows[:n]...)
		} else {
			t := &tail{Chunk: *c}
			t.copyBuffers()
			t.Max, t.Sorted = c.Max+1, false
			for _, row := range rows[:n] {
				t.Data[row&rowMask]++
			}
			t.charge(v.ledger)
			chunks[segment] = &t.Chunk
		}
		rows = rows[n:]
	}
	return v.WithChunks(chunks), skipped
}

func scatterOffsets[U uint8 | uint16 | uint32 | uint64](dst []U, rows, numbers []int64, base int64) {
	for i, row := range rows {
		dst[row&rowMask] = U(numbers[i] - base)
	}
}

func (d *delta) charge(ledger *accounting.Ledger) {
	if d.account == nil {
		d.account = new(accounting.LazyAccount)
	}
	d.account.SetSize(ledger, d.size)
}

const (
	// A delta is merged when it has 1/mergeRowDivisor of the rows of a fixed-width chunk, which slows scans, or when
	// its updates have written 1/mergeSizeDivisor of the bytes of a variable-width one.
	mergeRowDivisor  = 32
	mergeSizeDivisor = 16
	// deltaEntrySize is the size in bytes of an integer and its offset in a delta.
	deltaEntrySize = 12
	// maxInlineMergeSize is the size in bytes of the largest chunk that a small update merges itself.
	maxInlineMergeSize = 1 << 20
	// MergeLimitPercent is the memory usage, in percent of the limit, up to which chunks are copied. Old snapshots may
	// retain the originals, and the remainder is for writers and queries.
	MergeLimitPercent = 90
)

// NeedsMerge reports whether c has a delta that should be merged. If isMemoryLow is true, a smaller delta qualifies.
func (c *Chunk) NeedsMerge(isMemoryLow bool) bool {
	factor := 1
	if isMemoryLow {
		factor = 4
	}
	switch {
	case c.Previous == nil:
		return false
	case c.Encoding == vector.Bytes:
		return c.delta.writtenSize*mergeSizeDivisor*int64(factor) >= c.Previous.Size()
	}
	return c.delta.rowCount*mergeRowDivisor*factor >= c.RowCount
}

// MergeSegment returns v with the delta of segment merged.
func (v *Values) MergeSegment(segment int) (_ *Values, err error) {
	v = v.withPrivateDictionary()
	chunks := v.ListChunks()
	if chunks[segment], err = v.MergeDelta(chunks[segment]); err != nil {
		return nil, err
	}
	return v.WithChunks(chunks), nil
}

// MergeDelta returns the rows of chunk, a chunk of v, in new buffers with an exact zone map.
func (v *Values) MergeDelta(chunk *Chunk) (*Chunk, error) {
	b := Builder{contents: contents{kind: v.kind, ledger: v.ledger, dict: v.dict}}
	v.ledger.PrepareCopy(chunk.Size())
	b.reserveRows(chunk.RowCount)
	if b.tail.Encoding == vector.Bytes {
		b.tail.Text.Data = make([]byte, 0, chunk.computeTextSize())
		b.tail.Text.Offsets = make([]int32, 1, chunk.RowCount+1)
	}
	if err := b.AppendChunk(chunk); err != nil {
		return nil, err
	}
	b.closeTail()
	return b.last, nil
}

// reserveRows makes the empty tail allocate exactly rowCount rows.
func (b *Builder) reserveRows(rowCount int) {
	b.openTail()
	b.tail.finalRowCount = rowCount
}

func (c *Chunk) computeTextSize() (size int) {
	var values vector.Vector
	for lo := 0; lo < c.RowCount; lo += vector.BatchSize {
		c.Read(lo, min(vector.BatchSize, c.RowCount-lo), &values)
		for _, s := range values.Strs {
			size += len(s)
		}
	}
	return min(size, vector.MaxStringsSize)
}

// Overlay is one transaction's uncommitted updates of a column, by position. It is immutable, and applies to any
// version with those positions at a cost that does not depend on its row count. The zero value is empty.
type Overlay struct{ deltas []*delta }

// ExtendOverlay returns o with values at the ascending, distinct positions rows of v.
func (v *Values) ExtendOverlay(o Overlay, rows []int64, values *vector.Vector) (Overlay, error) {
	deltas := slices.Clone(o.deltas)
	err := v.withPrivateDictionary().visitSegments(rows, values,
		func(segment int, rows []int64, values *vector.Vector) error {
			deltas = vector.ExtendSlice(deltas, segment+1)
			d := unionDeltas(deltas[segment], newDelta(rows, values))
			d.charge(v.ledger)
			deltas[segment] = d
			return nil
		})
	return Overlay{deltas}, err
}

// WithOverlay returns v with the updates of o. The result is only for reading.
func (v *Values) WithOverlay(o Overlay) *Values {
	v = v.withPrivateDictionary()
	chunks := v.ListChunks()
	for segment, d := range o.deltas[:min(len(o.deltas), len(chunks))] {
		if d != nil {
			chunks[segment] = chunks[segment].withDelta(d)
		}
	}
	return v.WithChunks(chunks)
}

// ScanDifferences yields the positions at which v and other, two versions of a column of integers without NULLs, both
// have a row and differ. It skips the pages that they share.
func (v *Values) ScanDifferences(other *Values) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		var x, y vector.Vector
		for segment := range min(v.SegmentCount(), other.SegmentCount()) {
			a, b := v.GetChunk(segment), other.GetChunk(segment)
			for lo, end := 0, min(a.RowCount, b.RowCount); a != b && lo < end; lo += pageRows {
				if &a.getRoot().Data[0] == &b.getRoot().Data[0] && a.getPage(lo) == b.getPage(lo) {
					continue
				}
				a.Read(lo, min(pageRows, end-lo), &x)
				b.Read(lo, min(pageRows, end-lo), &y)
				for i, number := range x.Ints {
					if number != y.Ints[i] && !yield(int64(segment<<SegmentBits+lo+i)) {
						return
					}
				}
			}
		}
	}
}

// getPage returns the page of c's delta that contains offset, or nil.
func (c *Chunk) getPage(offset int) *deltaPage {
	if c.delta == nil {
		return nil
	}
	return c.delta.pages[offset/pageRows]
}
