package decimal

import (
	"bytes"
	"encoding/binary"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The binary format is four 16-bit words (the group count, the first group's weight, a sign code and the scale),
// followed by the base-10000 digit groups.
const (
	binaryHeaderSize = 8

	signPositive         = 0x0000
	signNegative         = 0x4000
	signNaN              = 0xC000
	signInfinity         = 0xD000
	signNegativeInfinity = 0xF000
)

func (d Decimal) signCode() uint16 {
	switch {
	case d.IsNaN():
		return signNaN
	case d.IsInf() && d.negative:
		return signNegativeInfinity
	case d.IsInf():
		return signInfinity
	case d.negative:
		return signNegative
	}
	return signPositive
}

// AppendBinary appends d to dst in the wire protocol's binary format.
func (d Decimal) AppendBinary(dst []byte) []byte {
	var buffer [maxPower128 + 1]byte
	var digits []byte
	var weight, leadingZeros int
	if d.kind == finite && !d.IsZero() {
		digits = bytes.TrimRight(d.appendDigits(buffer[:0]), "0")
		top := int(d.ComputeMagnitude() - 1)
		weight, leadingZeros = top>>2, groupDigits-1-top&3
	}
	groups := (leadingZeros + len(digits) + groupDigits - 1) / groupDigits
	for _, word := range [...]uint16{uint16(groups), uint16(weight), d.signCode(), uint16(d.scale)} {
		dst = binary.BigEndian.AppendUint16(dst, word)
	}
	for start := -leadingZeros; start < len(digits); start += groupDigits {
		var group uint16
		for i := start; i < start+groupDigits; i++ {
			if group *= 10; i >= 0 && i < len(digits) {
				group += uint16(digits[i] - '0')
			}
		}
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	return dst
}

// ParseBinary is the inverse of AppendBinary.
func ParseBinary(data []byte) (Decimal, error) {
	readWord := func(i int) uint16 { return binary.BigEndian.Uint16(data[2*i:]) }
	if len(data) < binaryHeaderSize || len(data) != binaryHeaderSize+2*int(readWord(0)) {
		return rejectBinaryField("length")
	}
	groups, weight, sign, scale := int32(readWord(0)), int32(int16(readWord(1))), readWord(2), int32(readWord(3))
	switch {
	case sign == signNaN:
		return NaN(), nil
	case sign == signInfinity:
		return Inf(1), nil
	case sign == signNegativeInfinity:
		return Inf(-1), nil
	case sign != signPositive && sign != signNegative:
		return rejectBinaryField("sign")
	case scale > MaxScale:
		return rejectBinaryField("scale")
	}
	var d Decimal
	for i := range int(groups) {
		group := readWord(binaryHeaderSize/2 + i)
		if group > 9999 {
			return rejectBinaryField("digit")
		}
		d = d.ShiftPoint(groupDigits).Add(NewFromInt(int64(group)))
	}
	if sign == signNegative {
		d = d.Neg()
	}
	return d.ShiftPoint(groupDigits * (weight + 1 - groups)).Trunc(scale), nil
}

func rejectBinaryField(field string) (Decimal, error) {
	return Decimal{}, pgerr.New(pgerr.InvalidBinaryRepresentation, "invalid %s in the binary form of a numeric", field)
}
