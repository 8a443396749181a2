package column

import (
	"math"
	"slices"
	"unsafe"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// tail is the last, appendable chunk of a column. A copy of its Chunk stays valid, because appends write only beyond
// the existing rows, and any other change allocates new buffers.
type tail struct {
	Chunk
	// finalRowCount is the row count that the chunk will reach, if that is known. It avoids spare capacity.
	finalRowCount int
}

func newTail(encoding vector.Encoding, scale int32) tail {
	t := tail{Chunk: Chunk{Encoding: encoding, Scale: scale, Min: math.MaxInt64, Max: math.MinInt64, Sorted: true}}
	switch encoding {
	case vector.Float:
		t.Width = 8
	case vector.Int128:
		t.Width = 16
		t.Sorted = false
	case vector.Bytes:
		t.Sorted = false
	default:
		t.Width = 1
	}
	return t
}

// appendVector appends v, which must have the tail's encoding and fit in its segment.
func (t *tail) appendVector(v *vector.Vector) error {
	switch v.Encoding {
	case vector.Float:
		t.addFloats(v)
	case vector.Int128:
		copy(castSlice[types.Int128](t.extendData(len(v.Int128s))), v.Int128s)
	case vector.Bytes:
		if err := t.addStrings(v); err != nil {
			return err
		}
	default:
		t.addInts(v)
	}
	t.addNulls(v)
	t.RowCount += v.Len()
	return nil
}

func castSlice[E any](data []byte) []E {
	var e E
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(e)))
}

// NewData allocates a Chunk.Data of size bytes, with DataPadding bytes of extra capacity.
func NewData(size int) []byte { return make([]byte, size, size+DataPadding) }

// computeRowCapacity returns the capacity in rows to allocate when rowCount rows are required.
func (t *tail) computeRowCapacity(rowCount int) int {
	if rowCount <= t.finalRowCount {
		return t.finalRowCount
	}
	if rowCount >= vector.BatchSize {
		return min(8*rowCount, SegmentRows)
	}
	return 2 * rowCount
}

// extendData extends Data by n values, and returns the added bytes.
func (t *tail) extendData(n int) []byte {
	oldSize, width := len(t.Data), int(t.Width)
	if oldSize+n*width+DataPadding > cap(t.Data) {
		t.Data = append(NewData(t.computeRowCapacity(t.RowCount+n) * width)[:0], t.Data...)
	}
	t.Data = t.Data[:oldSize+n*width]
	return t.Data[oldSize:]
}

// updateZoneMap updates Min, Max and Sorted with the next non-NULL number.
func (t *tail) updateZoneMap(number int64) {
	t.Sorted = t.Sorted && number >= t.Max
	t.Min, t.Max = min(t.Min, number), max(t.Max, number)
}

func (t *tail) addFloats(v *vector.Vector) {
	copy(castSlice[float64](t.extendData(len(v.Floats))), v.Floats)
	for i, f := range v.Floats {
		if !v.IsNull(i) {
			t.updateZoneMap(types.ComputeFloatKey(f))
		}
	}
}

// maxSpareTextSize limits the spare capacity of a text buffer, in addition to half of its size.
const maxSpareTextSize = 4 << 20

func (t *tail) addStrings(v *vector.Vector) error {
	size := len(t.Text.Data)
	for i, s := range v.Strs {
		if !v.IsNull(i) {
			size += len(s)
		}
	}
	if size > vector.MaxStringsSize {
		return newTextLimitError()
	}
	data, offsets := t.Text.Data, t.Text.Offsets
	if size > cap(data) {
		rowCount := t.RowCount + len(v.Strs)
		data = append(make([]byte, 0,
			min(size*t.computeRowCapacity(rowCount)/rowCount+size/16, size+size/2+maxSpareTextSize)), data...)
	}
	if len(offsets) == 0 {
		offsets = []int32{0}
	}
	offsets = slices.Grow(offsets, len(v.Strs))
	for i, s := range v.Strs {
		if !v.IsNull(i) {
			data = append(data, s...)
		}
		offsets = append(offsets, int32(len(data)))
	}
	t.Text = vector.Strings{Offsets: offsets, Data: data}
	return nil
}

func newTextLimitError() error {
	return pgerr.New(pgerr.ProgramLimitExceeded, "the text of a column segment or dictionary exceeds %d bytes",
		vector.MaxStringsSize).
		WithDetail("%d consecutive rows of a column, and the distinct values of a key, are limited to 2 GB.",
			SegmentRows)
}

func (t *tail) addInts(v *vector.Vector) {
	wasAllNull, oldMin := t.NullCount == t.RowCount, t.Min
	if v.Nulls == nil && !t.Sorted {
		lo, hi := kernel.FindBounds(v.Ints)
		t.Min, t.Max = min(t.Min, lo), max(t.Max, hi)
	} else {
		for i, number := range v.Ints {
			if !v.IsNull(i) {
				t.updateZoneMap(number)
			}
		}
	}
	if t.Min <= t.Max && (wasAllNull || t.Min < t.Base || uint64(t.Max-t.Base) > computeMaxOffset(t.Width)) {
		t.repackInts(!wasAllNull && t.Min < oldMin, len(v.Ints))
	}
	Pack(kernel.Packed{Data: t.extendData(len(v.Ints)), Width: t.Width}, v.Ints, v.Nulls, t.Base)
}

func computeMaxOffset(width uint8) uint64 { return math.MaxUint64 >> (64 - 8*width) }

// ComputeWidth returns the smallest width in bytes that can represent the offsets up to span.
func ComputeWidth(span uint64) uint8 {
	width := uint8(1)
	for span > computeMaxOffset(width) {
		width *= 2
	}
	return width
}

// repackInts re-encodes the rows with a base and width that cover Min and Max. If the values have decreased, it
// reserves half of the spare range below Min, so that repacking is rare for any insertion order.
func (t *tail) repackInts(isDecreasing bool, incomingCount int) {
	old, span := t.Chunk, uint64(t.Max-t.Min)
	t.Width, t.Base = ComputeWidth(span), t.Min
	if isDecreasing || old.Base < t.Min && t.Width == old.Width && old.NullCount < old.RowCount {
		floor := int64(0)
		if t.Min < 0 {
			floor = math.MinInt64
		}
		t.Base -= int64(min((computeMaxOffset(t.Width)-span)/2, uint64(t.Min-floor)))
	}
	t.Data = NewData(t.computeRowCapacity(t.RowCount+incomingCount) * int(t.Width))[:t.RowCount*int(t.Width)]
	if old.NullCount == old.RowCount {
		return
	}
	var block [256]int64
	for lo := 0; lo < t.RowCount; lo += len(block) {
		hi := min(lo+len(block), t.RowCount)
		numbers := block[:hi-lo]
		kernel.WidenInts(numbers, old.GetPacked(lo, hi), old.Base)
		for i := 0; old.NullCount > 0 && i < len(numbers); i++ {
			if old.IsNull(lo + i) {
				numbers[i] = t.Base
			}
		}
		Pack(t.GetPacked(lo, hi), numbers, nil, t.Base)
	}
}

// Pack stores in dst the offset of each number from base, or 0 for a row that is set in nulls. nulls may be nil.
func Pack(dst kernel.Packed, numbers []int64, nulls []bool, base int64) {
	switch dst.Width {
	case 1:
		packOffsets(dst.Data, numbers, nulls, base)
	case 2:
		packOffsets(castSlice[uint16](dst.Data), numbers, nulls, base)
	case 4:
		packOffsets(castSlice[uint32](dst.Data), numbers, nulls, base)
	default:
		packOffsets(castSlice[uint64](dst.Data), numbers, nulls, base)
	}
}

// A concurrent reader's 8-byte load of its last row overlaps the bytes written here. The reader masks them off.
//
//go:norace
func packOffsets[U uint8 | uint16 | uint32 | uint64](dst []U, numbers []int64, nulls []bool, base int64) {
	dst = dst[:len(numbers)]
	for i, number := range numbers {
		dst[i] = U(number - base)
	}
	for i, null := range nulls {
		if null {
			dst[i] = 0
		}
	}
}

// addNulls updates the validity bitmap. Bits beyond the last row stay set, so only a NULL requires a write.
func (t *tail) addNulls(v *vector.Vector) {
	if t.Valid == nil && !slices.Contains(v.Nulls, true) {
		return
	}
	for len(t.Valid) < (t.RowCount+v.Len()+63)/64 {
		t.Valid = append(t.Valid, math.MaxUint64)
	}
	t.NullCount += clearValidityBits(t.Valid, t.RowCount, v.Nulls)
	t.Sorted = false
}

// A concurrent reader may load a word that contains both its last rows and these rows. It ignores the new bits.
//
//go:norace
func clearValidityBits(valid []uint64, first int, nulls []bool) (count int) {
	for i, null := range nulls {
		if null {
			valid[(first+i)>>6] &^= 1 << ((first + i) & 63)
			count++
		}
	}
	return count
}

// trimBuffers returns c, or a copy charged to ledger if its buffers have more than a sixteenth of spare capacity.
func (c *Chunk) trimBuffers(ledger *accounting.Ledger) *Chunk {
	if size := len(c.Data) + len(c.Text.Data); cap(c.Data)+cap(c.Text.Data) <= size+size/16+DataPadding {
		return c
	}
	t := tail{Chunk: *c}
	t.copyBuffers()
	t.charge(ledger)
	return &t.Chunk
}

// acquireBuffers makes the buffers appendable. It copies them if another version of the chunk has appended to them.
func (t *tail) acquireBuffers() {
	if t.RowCount > 0 && t.buffers != nil && t.buffers.appendableRowCount.CompareAndSwap(int32(t.RowCount), 0) {
		return
	}
	t.copyBuffers()
}

func (t *tail) copyBuffers() {
	t.buffers = new(chunkBuffers)
	if t.RowCount == 0 {
		return
	}
	t.Text = vector.Strings{Offsets: slices.Clone(t.Text.Offsets), Data: slices.Clone(t.Text.Data)}
	if t.Width > 0 {
		t.Data = append(NewData(len(t.Data))[:0], t.Data...)
	}
	t.Valid = t.copyValidity()
}

// Detach returns c, which has no delta, with a validity bitmap to which no later append writes.
func (c *Chunk) Detach() *Chunk {
	detached := *c
	detached.Valid = c.copyValidity()
	return &detached
}

// copyValidity returns a copy of Valid in which the bits beyond the last row are set.
//
//go:norace
func (c *Chunk) copyValidity() []uint64 {
	if c.Valid == nil {
		return nil
	}
	valid := make([]uint64, (c.RowCount+63)/64)
	for i := range valid {
		valid[i] = c.Valid[i]
	}
	if c.RowCount&63 != 0 {
		valid[c.RowCount>>6] |= math.MaxUint64 << (c.RowCount & 63)
	}
	return valid
}
