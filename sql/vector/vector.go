// Package vector defines the typed column vectors that operators exchange. It does not depend on SQL text or plans.
//
// Vectors are dense: a filter produces a selection vector ([SelectionVector]), and columns are gathered through it when
// they are next needed, so kernels run over whole slices. The value of a NULL row is unspecified. A vector is borrowed,
// and valid until the next call of its producer: copy it to retain it. String bytes are never overwritten, so strings
// may be retained without copying.
//
// Start with [Vector] in vector.go, then [Dict].
package vector

import (
	"math/bits"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
)

// BatchSize is the maximum number of rows in a batch that operators exchange.
const BatchSize = 2048

// SelectionVector lists row indexes in a vector. In functions that document it, a negative index represents NULL.
type SelectionVector = []int32

// Batch is a set of rows stored as one vector per column.
type Batch struct {
	Rows    int
	Columns []*Vector
}

// Encoding is the physical representation of a vector's values. A column's encoding may differ between batches.
type Encoding uint8

// The first four encodings are the type layouts. The last two are compressed alternatives to Bytes.
const (
	Int    = Encoding(types.LayoutInt)
	Float  = Encoding(types.LayoutFloat)
	Int128 = Encoding(types.LayoutInt128)
	Bytes  = Encoding(types.LayoutBytes)
	// FixedPoint stores numerics of one display scale as coefficients in Ints.
	FixedPoint = Bytes + 1
	// Dictionary is dictionary encoding: Ints stores codes of Dict.
	Dictionary = Bytes + 2
)

// UsesInts reports whether the encoding stores its values in Ints.
func (f Encoding) UsesInts() bool { return f == Int || f >= FixedPoint }

// UnknownBits is the Bits of a vector whose range is not known.
const UnknownBits = 64

// Vector is a sequence of values of one type. Only the slice for its encoding is valid. The zero Vector is empty and
// ready for Reset or Append.
type Vector struct {
	Encoding Encoding
	// Const is set if all rows have the same value, so a kernel may read only the first.
	Const bool
	// Bits bounds Ints: every non-NULL value has a magnitude below 2^Bits. Kernels skip the overflow checks that this
	// bound makes unnecessary.
	Bits  uint8
	Scale int32
	Dict  *Dict

	Ints    []int64
	Floats  []float64
	Int128s []types.Int128
	Strs    []string
	// Nulls is nil when no value is NULL.
	Nulls []bool

	nullBuffer []bool
	arena      Arena
}

// ComputeBits returns the Bits of values between lo and hi.
func ComputeBits(lo, hi int64) uint8 {
	return uint8(bits.Len64(max(absUint64(lo), absUint64(hi))))
}

func absUint64(i int64) uint64 {
	if i < 0 {
		return -uint64(i)
	}
	return uint64(i)
}

// Len returns the number of values.
func (v *Vector) Len() int {
	switch v.Encoding {
	case Float:
		return len(v.Floats)
	case Int128:
		return len(v.Int128s)
	case Bytes:
		return len(v.Strs)
	default:
		return len(v.Ints)
	}
}

// ResizeSlice returns s with length n, reusing its memory if the capacity suffices. The contents are unspecified.
func ResizeSlice[E any](s []E, n int) []E {
	if n <= cap(s) {
		return s[:n]
	}
	return make([]E, n, max(n, min(4*n, BatchSize)))
}

// Reset resets v to n unspecified, non-NULL values with the given encoding, reusing its memory.
func (v *Vector) Reset(encoding Encoding, n int) {
	v.Encoding, v.Const, v.Bits, v.Scale, v.Dict, v.Nulls = encoding, false, UnknownBits, 0, nil, nil
	switch encoding {
	case Float:
		v.Floats = ResizeSlice(v.Floats, n)
	case Int128:
		v.Int128s = ResizeSlice(v.Int128s, n)
	case Bytes:
		v.Strs = ResizeSlice(v.Strs, n)
	default:
		v.Ints = ResizeSlice(v.Ints, n)
	}
}

// ResetLike is Reset with the Encoding, Scale, Dict and Bits of src.
func (v *Vector) ResetLike(src *Vector, n int) {
	bitCount, scale, dict := src.Bits, src.Scale, src.Dict
	v.Reset(src.Encoding, n)
	v.Bits, v.Scale, v.Dict = bitCount, scale, dict
}

// Elem is the Go type of a layout.
type Elem interface {
	int64 | float64 | types.Int128 | string
}

// GetValues returns the slice of v whose element type is E.
func GetValues[E Elem](v *Vector) []E {
	var values any
	switch any((*E)(nil)).(type) {
	case *int64:
		values = &v.Ints
	case *float64:
		values = &v.Floats
	case *types.Int128:
		values = &v.Int128s
	default:
		values = &v.Strs
	}
	return *values.(*[]E)
}

// ResetValues resets v to n values of the layout whose Go type is E, and returns the slice for the caller to fill.
func ResetValues[E Elem](v *Vector, n int) []E {
	switch any((*E)(nil)).(type) {
	case *int64:
		v.Reset(Int, n)
	case *float64:
		v.Reset(Float, n)
	case *types.Int128:
		v.Reset(Int128, n)
	default:
		v.Reset(Bytes, n)
	}
	return GetValues[E](v)
}

// Arena returns the allocator for v's strings.
func (v *Vector) Arena() *Arena { return &v.arena }

// IsNull reports whether the value at i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls[i] }

// EnsureNullMask returns Nulls for writing. If it is nil, it is first set to an all-false mask.
func (v *Vector) EnsureNullMask() []bool {
	if v.Nulls == nil {
		v.nullBuffer = ResizeSlice(v.nullBuffer, max(v.Len(), 1))[:v.Len()]
		clear(v.nullBuffer)
		v.Nulls = v.nullBuffer
	}
	return v.Nulls
}

// SetNull sets the value at index i to NULL.
func (v *Vector) SetNull(i int) { v.EnsureNullMask()[i] = true }

// AddNulls sets v to NULL at each index where nulls is true. nulls may be nil.
func (v *Vector) AddNulls(nulls []bool) {
	if nulls == nil {
		return
	}
	if v.Nulls == nil {
		copy(v.EnsureNullMask(), nulls)
		return
	}
	kernel.UnionFlags(v.Nulls, nulls)
}

// GetValue returns the value at index i in any encoding. It is too slow for per-row loops in hot code.
func (v *Vector) GetValue(i int) types.Value {
	if v.IsNull(i) {
		return types.Null
	}
	switch v.Encoding {
	case Int:
		return types.NewIntValue(v.Ints[i])
	case Float:
		return types.NewFloatValue(v.Floats[i])
	case Int128:
		return types.NewInt128Value(v.Int128s[i])
	case Bytes:
		return types.NewStringValue(v.Strs[i])
	case FixedPoint:
		return types.NewStringValue(string(decimal.AppendFixedPoint(nil, v.Ints[i], v.Scale)))
	default:
		return types.NewStringValue(v.Dict.Values().Get(int(v.Ints[i])))
	}
}

// SetValue stores value at index i. The vector's encoding must be the value's layout.
func (v *Vector) SetValue(i int, value types.Value) {
	if value.Null || v.Nulls != nil {
		v.EnsureNullMask()[i] = value.Null
	}
	switch v.Encoding {
	case Float:
		v.Floats[i] = value.Float
	case Int128:
		v.Int128s[i] = value.Int128
	case Bytes:
		v.Strs[i] = value.Str
	default:
		v.Ints[i] = value.Int
	}
}

// Fill makes v a constant vector of n copies of a value of type t.
func (v *Vector) Fill(t types.T, value types.Value, n int) {
	encoding, scale := Encoding(t.Layout), int32(0)
	if t.Is(types.Numeric) {
		if coefficient, s, ok := decimal.DecodeFixedPoint(value.Str); ok || value.Null {
			encoding, scale, value.Int = FixedPoint, s, coefficient
		}
	}
	v.Reset(encoding, n)
	v.Const, v.Scale, v.Bits = true, scale, ComputeBits(value.Int, value.Int)
	switch encoding {
	case Float:
		fillSlice(v.Floats, value.Float)
	case Int128:
		fillSlice(v.Int128s, value.Int128)
	case Bytes:
		fillSlice(v.Strs, value.Str)
	default:
		fillSlice(v.Ints, value.Int)
	}
	if value.Null {
		fillSlice(v.EnsureNullMask(), true)
	}
}

func fillSlice[E any](s []E, value E) {
	for i := range s[:min(len(s), 32)] {
		s[i] = value
	}
	for done := 32; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// NewFromValues returns a vector that contains values, which have type t.
func NewFromValues(t types.T, values ...types.Value) *Vector {
	v := new(Vector)
	v.Reset(Encoding(t.Layout), len(values))
	for i, value := range values {
		v.SetValue(i, value)
	}
	return v
}

// Slice returns a read-only view of the rows with indexes in [lo, hi).
func (v *Vector) Slice(lo, hi int) Vector {
	s := Vector{Encoding: v.Encoding, Const: v.Const, Bits: v.Bits, Scale: v.Scale, Dict: v.Dict}
	switch v.Encoding {
	case Float:
		s.Floats = v.Floats[lo:hi:hi]
	case Int128:
		s.Int128s = v.Int128s[lo:hi:hi]
	case Bytes:
		s.Strs = v.Strs[lo:hi:hi]
	default:
		s.Ints = v.Ints[lo:hi:hi]
	}
	if v.Nulls != nil {
		s.Nulls = v.Nulls[lo:hi:hi]
	}
	return s
}

// Size returns the approximate size in bytes of a copy of v.
func (v *Vector) Size() int64 {
	size := 8*v.Len() + len(v.Nulls)
	if v.Encoding == Int128 || v.Encoding == Bytes {
		size += 8 * v.Len()
	}
	if v.Encoding == Bytes {
		for _, s := range v.Strs {
			size += len(s)
		}
	}
	return int64(size)
}

// UpdateBits computes Bits from the values in Ints.
func (v *Vector) UpdateBits() {
	if !v.Encoding.UsesInts() {
		return
	}
	v.Bits = 0
	if len(v.Ints) > 0 {
		v.Bits = ComputeBits(kernel.FindBounds(v.Ints))
	}
}
