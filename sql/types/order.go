package types

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"
)

// Ordering selects the SQL operations that derive from a type's order, which [T.Compare] defines.
type Ordering uint8

// The orderings.
const (
	// OrderingSortOnly allows sorting and grouping. The type has no operators: those of a cast target or a polymorphic
	// type may apply.
	OrderingSortOnly Ordering = iota
	// OrderingOperators adds =, <>, <, <=, > and >=, and the default B-tree and hash operator classes.
	OrderingOperators
	// OrderingMinMax is OrderingOperators plus the aggregates min and max.
	OrderingMinMax
	// OrderingNone forbids comparison, sorting and grouping, as for json.
	OrderingNone
)

// HasComparisonOperators reports whether comparison operators are declared for exactly t.
func (t T) HasComparisonOperators() bool {
	return t.Ordering == OrderingOperators || t.Ordering == OrderingMinMax
}

// OrderedCodec is the codec of a type whose order or equality differs from that of its layout, such as numeric, where
// 1.0 equals 1.00.
type OrderedCodec interface {
	Compare(t T, a, b Value) int
	// AppendKey follows the contract of [T.AppendKey].
	AppendKey(dst []byte, t T, v Value) []byte
}

// HasLayoutOrder reports whether t's values compare by their layout: as signed integers, as floats under
// [ComputeFloatKey], as unsigned 128-bit integers or as bytes.
func (t T) HasLayoutOrder() bool {
	_, ordered := t.Codec.(OrderedCodec)
	return !ordered
}

// Compare orders two non-NULL values.
func (t T) Compare(a, b Value) int {
	if o, ok := t.Codec.(OrderedCodec); ok {
		return o.Compare(t, a, b)
	}
	switch t.Layout {
	case LayoutInt:
		return cmp.Compare(a.Int, b.Int)
	case LayoutFloat:
		return cmp.Compare(ComputeFloatKey(a.Float), ComputeFloatKey(b.Float))
	case LayoutInt128:
		return cmp.Or(cmp.Compare(a.Int128.Hi, b.Int128.Hi), cmp.Compare(a.Int128.Lo, b.Int128.Lo))
	default:
		return strings.Compare(a.Str, b.Str)
	}
}

// AppendKey appends a non-NULL value's normalised key. Keys compare bytewise as their values
// do, equal values have equal keys, and no key is a prefix of another, so keys can be concatenated.
func (t T) AppendKey(dst []byte, v Value) []byte {
	if o, ok := t.Codec.(OrderedCodec); ok {
		return o.AppendKey(dst, t, v)
	}
	switch t.Layout {
	case LayoutInt:
		return AppendIntKey(dst, v.Int)
	case LayoutFloat:
		return AppendIntKey(dst, ComputeFloatKey(v.Float))
	case LayoutInt128:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, v.Int128.Hi), v.Int128.Lo)
	default:
		return AppendBytesKey(dst, v.Str)
	}
}

// AppendIntKey appends the normalised key of an integer.
func AppendIntKey(dst []byte, i int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(i)^1<<63)
}

// AppendBytesKey appends the normalised key of a string: its bytes with each zero escaped, then two zeros.
func AppendBytesKey(dst []byte, s string) []byte {
	for {
		zero := strings.IndexByte(s, 0)
		if zero < 0 {
			return append(append(dst, s...), 0, 0)
		}
		dst = append(append(dst, s[:zero]...), 0, 1)
		s = s[zero+1:]
	}
}

// ComputeFloatKey maps a float to an integer in PostgreSQL's order: -0 equals 0, and NaN equals itself and is greatest.
func ComputeFloatKey(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f))
	if bits < 0 {
		return math.MinInt64 - bits
	}
	return bits
}
