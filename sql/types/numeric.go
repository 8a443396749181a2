package types

import (
	"fmt"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// modifierOffset is added to the modifiers of numeric and of the character types.
const modifierOffset = 4

// The modifier of numeric has the precision in its upper 16 bits and the signed scale in its lowest scaleBits bits.
const (
	maxNumericPrecision = 1000
	scaleBits           = 11
)

type numericCodec struct{}

// NewNumericValue returns d as a numeric Value.
func NewNumericValue(d decimal.Decimal) Value { return NewStringValue(d.Encode()) }

// DecodeNumericModifier decodes the modifier of numeric(precision, scale).
func DecodeNumericModifier(mod int32) (precision, scale int32) {
	mod -= modifierOffset
	return mod >> 16, mod << (32 - scaleBits) >> (32 - scaleBits)
}

// ApplyNumericModifier rounds d to the scale of mod, and fails if the result exceeds its precision.
func ApplyNumericModifier(d decimal.Decimal, mod int32) (decimal.Decimal, error) {
	precision, scale := DecodeNumericModifier(mod)
	if d = d.Round(scale); d.IsNaN() || d.IsZero() || d.IsFinite() && d.ComputeMagnitude() <= precision-scale {
		return d, nil
	}
	return d, pgerr.New(pgerr.NumericValueOutOfRange, "numeric field overflow").
		WithDetail("A numeric(%d,%d) holds only values that round to less than 10^%d.", precision, scale,
			precision-scale)
}

func (numericCodec) Parse(_ T, text string, _ *Env) (Value, error) {
	d, err := decimal.Parse(text)
	return NewNumericValue(d), err
}

func (numericCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte {
	return decimal.Decode(v.Str).AppendText(dst)
}

func (numericCodec) Decode(_ T, data []byte, _ *Env) (Value, error) {
	d, err := decimal.ParseBinary(data)
	return NewNumericValue(d), err
}

func (numericCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte {
	return decimal.Decode(v.Str).AppendBinary(dst)
}

func (numericCodec) Compare(_ T, a, b Value) int { return decimal.Compare(a.Str, b.Str) }

func (numericCodec) AppendKey(dst []byte, _ T, v Value) []byte {
	return decimal.Decode(v.Str).AppendKey(dst)
}

func (numericCodec) EncodeModifier(_ T, args []int32) (int32, error) {
	if len(args) == 0 || len(args) > 2 {
		return NoMod, pgerr.New(pgerr.InvalidParameterValue, "invalid NUMERIC type modifier")
	}
	precision, scale := args[0], int32(0)
	if len(args) == 2 {
		scale = args[1]
	}
	if precision < 1 || precision > maxNumericPrecision {
		return NoMod, pgerr.New(pgerr.InvalidParameterValue, "NUMERIC precision %d must be between 1 and %d",
			precision, maxNumericPrecision)
	}
	if scale < -maxNumericPrecision || scale > maxNumericPrecision {
		return NoMod, pgerr.New(pgerr.InvalidParameterValue, "NUMERIC scale %d must be between -%d and %[2]d", scale,
			maxNumericPrecision)
	}
	return (precision<<16 | scale&(1<<scaleBits-1)) + modifierOffset, nil
}

func (numericCodec) FormatType(t T) string {
	precision, scale := DecodeNumericModifier(t.Mod)
	return fmt.Sprintf("numeric(%d,%d)", precision, scale)
}

func (numericCodec) ApplyModifier(t T, v Value, _ bool) (Value, error) {
	d := decimal.Decode(v.Str)
	fitted, err := ApplyNumericModifier(d, t.Mod)
	if fitted == d {
		return v, err
	}
	return NewNumericValue(fitted), err
}
