// Package column stores, compresses and reads the values of one column.
//
// A column is a list of chunks, one for each segment of its table. A chunk has a zone map, and uses frame-of-reference
// or dictionary encoding where its type allows. Buffers contain no Go pointers and have Arrow's layout. An update adds
// a delta to a chunk, which a later merge folds into a new one. The package is independent of MVCC: [Values] and
// [Column] are immutable, and package table determines which of their rows are visible.
//
// Start with [Chunk], then [Builder] for appending, delta.go for updating and read.go for reading.
package column

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// A position is the segment number in the high bits, and the offset within the segment in the low SegmentBits bits.
// Any segment may have fewer than SegmentRows rows. The positions up to the next segment are then a gap, and have no
// values.
const (
	SegmentBits = 16
	SegmentRows = 1 << SegmentBits
)

// DataPadding is the capacity of Chunk.Data beyond its length, so that kernels can load whole words and SIMD registers.
const DataPadding = 64

// Chunk is the immutable part of a column in one segment.
type Chunk struct {
	Encoding vector.Encoding
	RowCount int
	// Data contains RowCount values of Width bytes. For the integer-based encodings, Width is 1, 2, 4 or 8, and a value
	// is Base plus an unsigned little-endian offset. Width is 8 for Float and 16 for Int128.
	Data  []byte
	Width uint8
	Base  int64
	Scale int32
	// Dict is the dictionary of the Dictionary encoding.
	Dict *vector.Dict
	// Text contains the values of the Bytes encoding.
	Text vector.Strings
	// Valid is the validity bitmap, with a bit set for each non-NULL row. It is nil if NullCount is 0.
	Valid     []uint64
	NullCount int
	// Min and Max are the zone map: bounds of the non-NULL integers, coefficients or codes, or of the
	// types.ComputeFloatKey of floats. Min > Max if all rows are NULL.
	Min, Max int64
	// Sorted is true if there is no NULL and the numbers that Min and Max bound are non-decreasing.
	Sorted bool

	// Previous, if not nil, has the values of the rows that delta does not replace. The chunk itself then has no Data,
	// Text or Valid, and its NullCount is an upper bound.
	Previous *Chunk
	delta    *delta
	// buffers is nil if the chunk has no buffers of its own.
	buffers *chunkBuffers
}

// chunkBuffers identifies the memory that a chunk shares with the longer and shorter versions of itself.
type chunkBuffers struct {
	// appendableRowCount is the length of the only version that may append to the buffers, or 0 if there is none.
	appendableRowCount atomic.Int32
	account            accounting.LazyAccount
}

// getRoot returns the chunk below all deltas of c.
func (c *Chunk) getRoot() *Chunk {
	for c.Previous != nil {
		c = c.Previous
	}
	return c
}

// Size returns the allocated bytes.
func (c *Chunk) Size() int64 {
	switch {
	case c.Previous != nil:
		return c.Previous.Size() + c.delta.size
	case c.isSequence():
		return 0
	}
	return int64(cap(c.Data)+8*cap(c.Valid)) + c.Text.Size()
}

// charge records the size of c, which has no delta, in ledger.
func (c *Chunk) charge(ledger *accounting.Ledger) {
	if c.buffers != nil && ledger != nil {
		c.buffers.account.SetSize(ledger, c.Size())
	}
}

// Column is a read-only view of chunks as values of one type.
type Column struct {
	Type   types.T
	Chunks []*Chunk

	summary lazySummary
}

// End returns the position after the last row.
func (c *Column) End() int {
	if len(c.Chunks) == 0 {
		return 0
	}
	return (len(c.Chunks)-1)*SegmentRows + c.Chunks[len(c.Chunks)-1].RowCount
}

// SlicePrefix returns the rows of c before position end, which is positive. Its zone maps may be wider than required.
func (c *Column) SlicePrefix(end int) *Column {
	chunks := slices.Clone(c.Chunks[:(end-1)>>SegmentBits+1])
	last := new(*chunks[len(chunks)-1])
	last.RowCount = min(last.RowCount, (end-1)&rowMask+1)
	chunks[len(chunks)-1] = last
	return &Column{Type: c.Type, Chunks: chunks}
}

// ScanBatches yields the first position and the row count of each batch of rows from position first on. It skips gaps,
// and no batch crosses a multiple of vector.BatchSize.
func (c *Column) ScanBatches(first int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for segment := first >> SegmentBits; segment < len(c.Chunks); segment++ {
			start := segment << SegmentBits
			for lo, end := max(first, start), start+c.Chunks[segment].RowCount; lo < end; {
				n := min(end-lo, vector.BatchSize-lo%vector.BatchSize)
				if !yield(lo, n) {
					return
				}
				lo += n
			}
		}
	}
}

// ConvertOrdinals replaces each of the ascending ordinals, which count rows without gaps, by the position of its row.
func (c *Column) ConvertOrdinals(ordinals []int64) {
	segment, firstOrdinal := 0, int64(0)
	for i, ordinal := range ordinals {
		for ordinal-firstOrdinal >= int64(c.Chunks[segment].RowCount) {
			firstOrdinal += int64(c.Chunks[segment].RowCount)
			segment++
		}
		ordinals[i] = int64(segment)<<SegmentBits + ordinal - firstOrdinal
	}
}
