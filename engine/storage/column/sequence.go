package column

import (
	"slices"
	"sort"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// A chunk of consecutive or equal integers needs no memory: its Data is one of these buffers. Row ids and the other
// hidden columns of a table consist mostly of such chunks.
var (
	zeroData        = NewData(2 * SegmentRows)
	consecutiveData = newConsecutiveData()
)

func newConsecutiveData() []byte {
	data := NewData(2 * SegmentRows)
	for i := range SegmentRows {
		castSlice[uint16](data)[i] = uint16(i)
	}
	return data
}

func (c *Chunk) isSequence() bool {
	return len(c.Data) > 0 && (&c.Data[0] == &zeroData[0] || &c.Data[0] == &consecutiveData[0])
}

// IsConsecutive reports whether the values of a strictly ascending chunk are consecutive.
func (c *Chunk) IsConsecutive() bool { return c.Max-c.Min == int64(c.RowCount-1) }

// AppendConsecutive adds the rowCount integers from first on.
func (b *Builder) AppendConsecutive(first int64, rowCount int) {
	b.appendSequence(consecutiveData, first, 1, rowCount)
}

// AppendZeros adds rowCount zeros.
func (b *Builder) AppendZeros(rowCount int) { b.appendSequence(zeroData, 0, 0, rowCount) }

func (b *Builder) appendSequence(data []byte, first, step int64, rowCount int) {
	for rowCount > 0 {
		offset := b.NextPosition() & rowMask
		if offset == 0 {
			b.StartSegment()
		}
		b.closeTail()
		n, base := min(rowCount, SegmentRows-offset), first-step*int64(offset)
		if offset == 0 || b.last.isSequence() && &b.last.Data[0] == &data[0] && b.last.Base == base {
			b.last = &Chunk{
				Encoding: vector.Int, RowCount: offset + n, Data: data[:2*(offset+n)], Width: 2, Base: base,
				Min: base, Max: first + step*int64(n-1), Sorted: true,
			}
		} else {
			numbers := vector.Vector{Ints: make([]int64, n)}
			if step != 0 {
				kernel.FillSequence(numbers.Ints, first)
			}
			_ = b.Append(&numbers) // only text can exceed the size limit
		}
		first += step * int64(n)
		rowCount -= n
	}
}

// Searcher finds values in a strictly ascending column of integers. It is fastest for ascending values.
type Searcher struct {
	values  *Values
	chunk   *Chunk
	segment int
	offset  int
}

// NewSearcher returns a searcher of v.
func (v *Values) NewSearcher() Searcher { return Searcher{values: v} }

// FindPosition returns the position of value, or -1.
func (s *Searcher) FindPosition(value int64) int64 {
	if c := s.chunk; c != nil && c.Min <= value && value <= c.Max && c.IsConsecutive() {
		return int64(s.segment)<<SegmentBits + value - c.Min
	}
	if position, found := s.Search(value); found {
		return position
	}
	return -1
}

// ConvertToPositions replaces each of values, which are between lo and hi, by its position. It reports whether it has
// found all.
func (s *Searcher) ConvertToPositions(values []int64, lo, hi int64) bool {
	if first := s.FindPosition(lo); first >= 0 && hi <= s.chunk.Max && s.chunk.IsConsecutive() {
		kernel.MultiplyAddInts(values, values, 1, first-lo)
		return true
	}
	for i, value := range values {
		values[i] = s.FindPosition(value)
	}
	return !slices.Contains(values, -1)
}

// Search returns the position of the first value that is at least value, or else End, and whether it equals value.
func (s *Searcher) Search(value int64) (position int64, found bool) {
	v := s.values
	if s.chunk == nil || value < s.chunk.Min || value > s.chunk.Max {
		segment := sort.Search(v.SegmentCount(), func(i int) bool { return v.GetChunk(i).Max >= value })
		if segment == v.SegmentCount() {
			return int64(v.End()), false
		}
		s.chunk, s.segment, s.offset = v.GetChunk(segment), segment, 0
	}
	c := s.chunk
	lo, hi := 0, int(min(max(value-c.Min, 0), int64(c.RowCount-1)))
	if distance := value - c.GetInt(s.offset); distance >= 0 {
		lo, hi = s.offset, min(hi, s.offset+int(min(distance, SegmentRows)))
	}
	if c.GetInt(hi) != value {
		hi = lo + sort.Search(hi-lo, func(i int) bool { return c.GetInt(lo+i) >= value })
	}
	s.offset = hi
	return int64(s.segment)<<SegmentBits + int64(hi), c.GetInt(hi) == value
}
