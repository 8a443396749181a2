package types

import (
	"encoding/binary"
	"math"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The limits on an array's dimension count, element count and encoded size in bytes.
const (
	MaxDims          = 6
	MaxArrayElements = 1<<27 - 1
	MaxArraySize     = 1<<30 - 1
)

// Errors for arrays that exceed MaxArrayElements or MaxDims.
var (
	ErrArrayTooLarge = pgerr.New(pgerr.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)",
		MaxArrayElements)
	ErrTooManyDims = pgerr.New(pgerr.ProgramLimitExceeded,
		"number of array dimensions exceeds the maximum allowed (%d)", MaxDims)
)

// NewArray returns the type of arrays of elem, and links elem to it.
func NewArray(elem *Def, oid OID) *Def {
	elem.Array = &Def{
		OID: oid, Name: "_" + elem.Name, Category: CategoryArray,
		Layout: LayoutBytes, Size: -1, Elem: elem, Codec: arrayCodec{}, IOFunctionPrefix: "array_",
	}
	return elem.Array
}

// Dim is one dimension of an array.
type Dim struct{ Lower, Len int }

// Upper returns the upper bound, which is inclusive.
func (d Dim) Upper() int { return d.Lower + d.Len - 1 }

// CountElements returns the element count of an array with dims, or an error if it exceeds a limit.
func CountElements(dims []Dim) (int, error) {
	if len(dims) > MaxDims {
		return 0, ErrTooManyDims
	}
	count := min(len(dims), 1)
	for _, dim := range dims {
		count *= dim.Len
		if dim.Len < 0 || dim.Len > MaxArrayElements || count > MaxArrayElements {
			return 0, ErrArrayTooLarge
		}
		if dim.Lower < math.MinInt32 || dim.Upper() >= math.MaxInt32 {
			return 0, pgerr.New(pgerr.ProgramLimitExceeded, "array lower bound is too large: %d", dim.Lower)
		}
	}
	return count, nil
}

// An array is encoded in one string, with little-endian integers:
//
//	header    the number of dimensions, the elements' layout, and 1 if any is NULL
//	dims      the lower bound and the length of each, in 4 bytes each
//	nulls     a byte per element, if any is NULL
//	slots     per element its value, or for LayoutBytes where its bytes end, in 4 bytes
//	bytes     for LayoutBytes
//
// An empty array has no dimensions and is encoded as the empty string.
const (
	arrayHeaderSize = 3
	dimSize         = 8
)

var slotSizes = [...]int{LayoutInt: 8, LayoutFloat: 8, LayoutInt128: 16, LayoutBytes: 4}

// Array reads an encoded array without copying it. Element indexes are zero-based, in row-major order.
type Array struct {
	encoded string
	count   int
	// slotsOffset is the byte offset of the first slot in encoded.
	slotsOffset int
}

func readUint32(s string, offset int) uint32 {
	return binary.LittleEndian.Uint32([]byte(s[offset : offset+4]))
}
func readUint64(s string, offset int) uint64 {
	return binary.LittleEndian.Uint64([]byte(s[offset : offset+8]))
}

// ReadArray returns a reader for encoded, the Str of an array value.
func ReadArray(encoded string) Array {
	if encoded == "" {
		return Array{}
	}
	count, slots := 1, arrayHeaderSize
	for range encoded[0] {
		count *= int(readUint32(encoded, slots+4))
		slots += dimSize
	}
	return Array{encoded, count, slots + count*int(encoded[2])}
}

// Len returns the number of elements in all dimensions.
func (a Array) Len() int { return a.count }

// DimCount returns the number of dimensions, which is zero for an empty array.
func (a Array) DimCount() int {
	if a.count == 0 {
		return 0
	}
	return int(a.encoded[0])
}

// GetDim returns the dimension with zero-based index i.
func (a Array) GetDim(i int) Dim {
	packed := readUint64(a.encoded, arrayHeaderSize+dimSize*i)
	return Dim{Lower: int(int32(packed)), Len: int(packed >> 32)}
}

// DecodeDims returns all dimensions.
func (a Array) DecodeDims() []Dim { return a.AppendDims(make([]Dim, 0, MaxDims)) }

// AppendDims appends all dimensions to dst.
func (a Array) AppendDims(dst []Dim) []Dim {
	for i := range a.DimCount() {
		dst = append(dst, a.GetDim(i))
	}
	return dst
}

// HasSameDims reports whether a and b have the same dimensions and bounds.
func (a Array) HasSameDims(b Array) bool {
	end := arrayHeaderSize + dimSize*a.DimCount()
	return a.DimCount() == b.DimCount() &&
		(a.count == 0 || a.encoded[arrayHeaderSize:end] == b.encoded[arrayHeaderSize:end])
}

// HasNulls reports whether any element is NULL.
func (a Array) HasNulls() bool { return a.count > 0 && a.encoded[2] != 0 }

// IsNull reports whether element i is NULL.
func (a Array) IsNull(i int) bool {
	return a.encoded[2] != 0 && a.encoded[a.slotsOffset-a.count+i] != 0
}

// GetInt returns element i of an array whose elements have LayoutInt.
func (a Array) GetInt(i int) int64 { return int64(readUint64(a.encoded, a.slotsOffset+8*i)) }

// GetFloat returns element i of an array whose elements have LayoutFloat.
func (a Array) GetFloat(i int) float64 { return math.Float64frombits(uint64(a.GetInt(i))) }

// GetInt128 returns element i of an array whose elements have LayoutInt128.
func (a Array) GetInt128(i int) Int128 {
	return Int128{Hi: uint64(a.GetInt(2 * i)), Lo: uint64(a.GetInt(2*i + 1))}
}

// GetString returns element i of an array whose elements have LayoutBytes.
func (a Array) GetString(i int) string { return a.getData()[a.getOffset(i):a.getOffset(i+1)] }

func (a Array) getData() string { return a.encoded[a.slotsOffset+4*a.count:] }

func (a Array) getOffset(i int) uint32 {
	if i == 0 {
		return 0
	}
	return readUint32(a.encoded, a.slotsOffset+4*i-4)
}

// GetValue returns element i.
func (a Array) GetValue(i int) Value {
	switch layout := Layout(a.encoded[1]); {
	case a.IsNull(i):
		return Null
	case layout == LayoutBytes:
		return NewStringValue(a.GetString(i))
	default:
		return readFixedValue(layout, a.encoded, a.slotsOffset+i*slotSizes[layout])
	}
}

// DecodeValues returns all elements.
func (a Array) DecodeValues() []Value {
	values := make([]Value, a.count)
	for i := range values {
		values[i] = a.GetValue(i)
	}
	return values
}

func readFixedValue(layout Layout, s string, offset int) Value {
	switch layout {
	case LayoutInt:
		return NewIntValue(int64(readUint64(s, offset)))
	case LayoutFloat:
		return NewFloatValue(math.Float64frombits(readUint64(s, offset)))
	}
	return NewInt128Value(Int128{Hi: readUint64(s, offset), Lo: readUint64(s, offset+8)})
}

func appendFixed(dst []byte, layout Layout, v *Value) []byte {
	switch layout {
	case LayoutInt:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Int))
	case LayoutFloat:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float))
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, v.Int128.Hi), v.Int128.Lo)
}
