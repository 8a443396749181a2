package types

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unsafe"
)

// ArrayBuilder accumulates the elements of an array. Call Reset before each array; the buffers are reused.
type ArrayBuilder struct {
	// nulls has one byte per element, up to the last NULL. It is empty if no element is NULL.
	nulls, slots, bytes []byte
	count               int
	layout              Layout
}

// Reset starts an empty array with element type elem.
func (b *ArrayBuilder) Reset(elem T) {
	b.nulls, b.slots, b.bytes, b.count, b.layout = b.nulls[:0], b.slots[:0], b.bytes[:0], 0, elem.Layout
}

// Len returns the number of elements added since Reset.
func (b *ArrayBuilder) Len() int { return b.count }

// Size returns the encoded size in bytes of the array with one dimension.
func (b *ArrayBuilder) Size() int {
	return arrayHeaderSize + dimSize + min(len(b.nulls), 1)*b.count + len(b.slots) + len(b.bytes)
}

// Capacity returns the number of bytes allocated.
func (b *ArrayBuilder) Capacity() int { return cap(b.nulls) + cap(b.slots) + cap(b.bytes) }

// growBytes returns s with capacity for n more bytes. It doubles the capacity, because append would copy a large slice
// too often.
func growBytes(s []byte, n int) []byte {
	const minGrowth = 32
	if len(s)+n > cap(s) {
		return slices.Grow(s, max(n, len(s), minGrowth))
	}
	return s
}

// AddInt appends an element of LayoutInt.
func (b *ArrayBuilder) AddInt(i int64) {
	if len(b.slots)+8 > cap(b.slots) {
		b.slots = growBytes(b.slots, 8)
	}
	b.slots = b.slots[:len(b.slots)+8]
	binary.LittleEndian.PutUint64(b.slots[len(b.slots)-8:], uint64(i))
	b.count++
}

// AddFloat appends an element of LayoutFloat.
func (b *ArrayBuilder) AddFloat(f float64) { b.AddInt(int64(math.Float64bits(f))) }

// AddString appends an element of LayoutBytes.
func (b *ArrayBuilder) AddString(s string) {
	b.bytes = append(growBytes(b.bytes, len(s)), s...)
	b.slots = binary.LittleEndian.AppendUint32(growBytes(b.slots, 4), uint32(len(b.bytes)))
	b.count++
}

// Add appends an element of any layout, or NULL.
func (b *ArrayBuilder) Add(v Value) {
	if v.Null {
		b.nulls = append(appendZeros(b.nulls, b.count-len(b.nulls)), 1)
		v = Null
	}
	if b.layout == LayoutBytes {
		b.AddString(v.Str)
		return
	}
	b.slots = appendFixed(growBytes(b.slots, slotSizes[b.layout]), b.layout, &v)
	b.count++
}

// AddRange appends the elements of a with indexes in [lo, hi).
func (b *ArrayBuilder) AddRange(a Array, lo, hi int) {
	if lo >= hi {
		return
	}
	if a.HasNulls() {
		if nulls := a.encoded[a.slotsOffset-a.count:][lo:hi]; strings.IndexByte(nulls, 1) >= 0 {
			b.nulls = append(appendZeros(b.nulls, b.count-len(b.nulls)), nulls...)
		}
	}
	b.count += hi - lo
	if size := slotSizes[b.layout]; b.layout != LayoutBytes {
		b.slots = append(b.slots, a.encoded[a.slotsOffset:][lo*size:hi*size]...)
		return
	}
	shift := uint32(len(b.bytes)) - a.getOffset(lo)
	for i := lo; i < hi; i++ {
		b.slots = binary.LittleEndian.AppendUint32(b.slots, a.getOffset(i+1)+shift)
	}
	b.bytes = append(b.bytes, a.getData()[a.getOffset(lo):a.getOffset(hi)]...)
}

// AppendEncoded appends the array's encoding to dst. The product of the lengths in dims must equal Len. If dims is
// empty, the array has one dimension with lower bound 1.
func (b *ArrayBuilder) AppendEncoded(dst []byte, dims ...Dim) []byte {
	if b.count == 0 {
		return dst
	}
	if len(dims) == 0 {
		dims = []Dim{{Lower: 1, Len: b.count}}
	}
	dst = append(growBytes(dst, b.Size()+dimSize*(len(dims)-1)), byte(len(dims)), byte(b.layout),
		byte(min(len(b.nulls), 1)))
	for _, dim := range dims {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(dim.Len)<<32|uint64(uint32(dim.Lower)))
	}
	if len(b.nulls) > 0 {
		dst = appendZeros(append(dst, b.nulls...), b.count-len(b.nulls))
	}
	dst = append(dst, b.slots...)
	if len(b.bytes) > 0 {
		dst = append(dst, b.bytes...)
	}
	return dst
}

// BuildValue returns the result of AppendEncoded as a Value.
func (b *ArrayBuilder) BuildValue(dims ...Dim) Value {
	encoded := b.AppendEncoded(nil, dims...)
	return NewStringValue(unsafe.String(unsafe.SliceData(encoded), len(encoded))) // encoded has no other reference
}

// ComputeIntArraySize returns the encoded size in bytes of a one-dimensional integer array without NULLs.
func ComputeIntArraySize(elementCount int) int { return arrayHeaderSize + dimSize + 8*elementCount }

// EncodeIntArrays fills dst with consecutive one-dimensional integer arrays without NULLs. getColumn returns the
// element with a given index of every array.
func EncodeIntArrays(dst []byte, elementCount int, getColumn func(element int) []int64) {
	b, size := ArrayBuilder{count: elementCount, layout: LayoutInt}, ComputeIntArraySize(elementCount)
	header := [arrayHeaderSize + dimSize]byte(b.AppendEncoded(nil))
	for offset := 0; offset < len(dst); offset += size {
		*(*[len(header)]byte)(dst[offset:]) = header
	}
	for element := range elementCount {
		for i, value := range getColumn(element) {
			binary.LittleEndian.PutUint64(dst[i*size+len(header)+8*element:], uint64(value))
		}
	}
}

func appendZeros(dst []byte, n int) []byte { return append(dst, make([]byte, n)...) }

// NewArrayValue returns a one-dimensional array of values, which have type elem.
func NewArrayValue(elem T, values ...Value) Value {
	var b ArrayBuilder
	b.Reset(elem)
	for _, v := range values {
		b.Add(v)
	}
	return b.BuildValue()
}
