package column

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/coppicedb/coppice/sql/vector"
)

// Summary contains statistics over all rows of a column, including invisible ones.
type Summary struct {
	// Uniform is true if all chunks have this Encoding, Scale and Dict. Otherwise Encoding is Bytes.
	Uniform  bool
	Encoding vector.Encoding
	Scale    int32
	Dict     *vector.Dict
	// Min and Max combine the zone maps of all chunks. They are valid only if Uniform is true.
	Min, Max int64
	// RowCount excludes gaps. NullCount is an upper bound if a chunk has a delta.
	RowCount, NullCount int
	// Sorted is true if the column has no NULL and is non-decreasing across all chunks.
	Sorted bool
	// SortedRowCount is the number of rows in the longest sorted prefix of chunks.
	SortedRowCount int
	// SortedEnd is the position after those rows.
	SortedEnd int
}

// lazySummary is computed on first use, so that writes do not compute it.
type lazySummary struct {
	once sync.Once
	Summary
	// roots has the chunks below all deltas, which accessors describes.
	roots     []*Chunk
	accessors []chunkAccessor
	hasDeltas bool
}

// chunkAccessor contains the parameters for a branch-free load of an integer of any width from a chunk.
type chunkAccessor struct {
	data  unsafe.Pointer
	base  int64
	mask  uint64
	width uintptr
}

// Summary returns the statistics of the whole column.
func (c *Column) Summary() *Summary {
	c.summary.once.Do(c.computeSummary)
	return &c.summary.Summary
}

// IsMostlySorted reports whether SortedRowCount is at least three quarters of the row count.
func (c *Column) IsMostlySorted() bool {
	s := c.Summary()
	return s.Sorted || 4*s.SortedRowCount >= 3*s.RowCount
}

func (c *Column) computeSummary() {
	s := Summary{
		Uniform: true, Encoding: vector.Encoding(c.Type.Layout), Min: math.MaxInt64, Max: math.MinInt64, Sorted: true,
	}
	c.summary.roots = c.Chunks
	c.summary.accessors = make([]chunkAccessor, len(c.Chunks))
	for i, chunk := range c.Chunks {
		if i == 0 {
			s.Encoding, s.Scale, s.Dict = chunk.Encoding, chunk.Scale, chunk.Dict
		}
		s.Uniform = s.Uniform && chunk.Encoding == s.Encoding && chunk.Scale == s.Scale && chunk.Dict == s.Dict
		s.Sorted = s.Sorted && chunk.Sorted && chunk.Min >= s.Max
		if s.Sorted {
			s.SortedRowCount += chunk.RowCount
			s.SortedEnd = i<<SegmentBits + chunk.RowCount
		}
		s.Min, s.Max = min(s.Min, chunk.Min), max(s.Max, chunk.Max)
		s.RowCount += chunk.RowCount
		s.NullCount += chunk.NullCount
		if chunk.Previous != nil {
			if !c.summary.hasDeltas {
				c.summary.roots, c.summary.hasDeltas = slices.Clone(c.Chunks), true
			}
			chunk = chunk.getRoot()
			c.summary.roots[i] = chunk
		}
		c.summary.accessors[i] = chunkAccessor{
			data: unsafe.Pointer(unsafe.SliceData(chunk.Data)), base: chunk.Base,
			mask: math.MaxUint64 >> (64 - 8*min(chunk.Width, 8)), width: uintptr(chunk.Width),
		}
	}
	if !s.Uniform {
		s.Encoding, s.Scale, s.Dict = vector.Bytes, 0, nil
		s.Sorted, s.SortedRowCount, s.SortedEnd = false, 0, 0
	}
	c.summary.Summary = s
}
