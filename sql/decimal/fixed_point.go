// Package decimal implements the exact arbitrary-precision arithmetic of SQL's numeric type. Values are immutable.
// Start with [Decimal], then [Batch].
package decimal

import (
	"encoding/binary"
)

// A numeric is encoded as a string whose first byte is a tag that identifies the encoding. A value whose coefficient
// fits an int64 and whose scale fits a byte always has the fixed-point encoding, so vectors and segments can store it
// as a plain integer.
const (
	tagFixedPoint = 0
	// FixedPointSize is the length of a fixed-point encoding in bytes.
	FixedPointSize = 10
	// MaxFixedPointScale is the maximum scale of a fixed-point encoding.
	MaxFixedPointScale = 255
)

// AppendFixedPoint appends the encoding of coefficient × 10^-scale.
func AppendFixedPoint(dst []byte, coefficient int64, scale int32) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, tagFixedPoint, byte(scale)), uint64(coefficient))
}

// DecodeFixedPoint is the inverse of AppendFixedPoint. ok is false for any other encoding.
func DecodeFixedPoint(encoded string) (coefficient int64, scale int32, ok bool) {
	if len(encoded) != FixedPointSize || encoded[0] != tagFixedPoint {
		return 0, 0, false
	}
	return int64(binary.LittleEndian.Uint64([]byte(encoded[2:]))), int32(encoded[1]), true
}
