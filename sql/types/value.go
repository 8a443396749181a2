package types

import "math"

// Int128 is a 128-bit value.
type Int128 struct{ Hi, Lo uint64 }

// Value is one value outside a vector: a constant, a parameter or an array element.
// Only the field of its type's layout is set, so == compares representations, except that 0 equals -0.
//
// Booleans are 0 and 1. Dates are days and timestamps are microseconds since 2000-01-01. A float4 is widened to
// float64. A numeric is the encoding of a decimal.Decimal in Str.
type Value struct {
	Null   bool
	Int    int64
	Float  float64
	Int128 Int128
	Str    string
}

// IsIdentical reports whether v and other have the same representation. Unlike ==, it distinguishes 0 from -0.
func (v Value) IsIdentical(other Value) bool {
	return v == other && math.Signbit(v.Float) == math.Signbit(other.Float)
}

// Null is SQL's NULL, of any type.
var Null = Value{Null: true}

// NewIntValue returns a value of a type with LayoutInt.
func NewIntValue(i int64) Value { return Value{Int: i} }

// NewFloatValue returns a value of a type with LayoutFloat.
func NewFloatValue(f float64) Value { return Value{Float: f} }

// NewInt128Value returns a value of a type with LayoutInt128.
func NewInt128Value(w Int128) Value { return Value{Int128: w} }

// NewStringValue returns a value of a type with LayoutBytes.
func NewStringValue(s string) Value { return Value{Str: s} }

// NewBoolValue returns b as a boolean Value.
func NewBoolValue(b bool) Value { return Value{Int: BoolToInt(b)} }

// BoolToInt returns 1 for true and 0 for false.
func BoolToInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
