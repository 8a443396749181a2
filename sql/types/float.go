package types

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

type floatCodec struct{}

// FloatDigits returns the number of decimal digits that a round trip through the float type t preserves.
func (t T) FloatDigits() int {
	if t.Size == 4 {
		return 6
	}
	return 15
}

// ParseFloat parses the text format of the float type t.
func ParseFloat(t T, text string) (float64, error) {
	if f, ok := decimal.ParseShortFloat(text); ok && t.Size == 8 {
		return f, nil
	}
	number, exponentMarks := decimal.TrimWhitespace(text), "eE"
	switch body, _ := decimal.CutSign(number); {
	case strings.IndexByte(body, '_') >= 0:
		return 0, newSyntaxError(t, text)
	case len(body) == 3 && strings.EqualFold(body, "nan"):
		return math.NaN(), nil
	case decimal.HasBasePrefix(body):
		exponentMarks = "pP"
		if !strings.ContainsAny(body, exponentMarks) {
			number += "p0"
		}
	}
	f, err := strconv.ParseFloat(number, 8*int(t.Size))
	switch {
	case errors.Is(err, strconv.ErrRange), err == nil && f == 0 && hasNonzeroDigit(number, exponentMarks):
		return 0, pgerr.New(pgerr.NumericValueOutOfRange, `"%s" is out of range for type %s`, text, t)
	case err != nil:
		return 0, newSyntaxError(t, text)
	}
	return f, nil
}

// hasNonzeroDigit reports whether the mantissa of number is nonzero. If number parsed as zero, it has underflowed.
func hasNonzeroDigit(number, exponentMarks string) bool {
	if mark := strings.IndexAny(number, exponentMarks); mark >= 0 {
		number = number[:mark]
	}
	return strings.Trim(number, "+-0.xX") != ""
}

func (floatCodec) Parse(t T, text string, _ *Env) (Value, error) {
	f, err := ParseFloat(t, text)
	return NewFloatValue(f), err
}

func (floatCodec) AppendText(dst []byte, t T, v Value, env *Env) []byte {
	f, bitSize := v.Float, 8*int(t.Size)
	switch magnitude := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return decimal.ConvertFloat(f, 1).AppendText(dst)
	case env != nil && env.ExtraFloatDigits <= 0:
		return strconv.AppendFloat(dst, f, 'g', max(t.FloatDigits()+env.ExtraFloatDigits, 1), 64)
	case magnitude >= math.Pow10(t.FloatDigits()):
		return appendLargeFloat(dst, f, bitSize)
	case magnitude != 0 && magnitude < 1e-4 && (bitSize == 64 || float32(magnitude) < 1e-4):
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
}

// appendLargeFloat appends the shortest digits strictly between the midpoints from f to the adjacent floats. Go's
// shortest representation may be a midpoint, which some parsers do not round to f.
func appendLargeFloat(dst []byte, f float64, bitSize int) []byte {
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	for isMidpoint(dst[start:], bitSize) {
		decimals := max(bytes.IndexByte(bytes.TrimPrefix(dst[start:], []byte("-")), 'e')-2, 0)
		for shorter := string(dst[start:]); ; {
			decimals++
			dst = strconv.AppendFloat(dst[:start], f, 'e', decimals, bitSize)
			reparsed, _ := strconv.ParseFloat(string(dst[start:]), bitSize)
			if reparsed == f && string(dst[start:]) != shorter {
				break
			}
		}
	}
	return dst
}

// isMidpoint reports whether an integer in e-notation needs exactly one bit more than a float has.
func isMidpoint(text []byte, bitSize int) bool {
	mantissa, power, _ := bytes.Cut(text, []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	var odd uint64
	for _, c := range mantissa {
		if c >= '0' {
			odd = odd*10 + uint64(c-'0')
			exponent--
		}
	}
	odd >>= bits.TrailingZeros64(odd)
	for exponent++; exponent > 0 && odd < math.MaxUint64/5; exponent-- {
		odd *= 5
	}
	width := bits.Len64(odd)
	return exponent == 0 && (bitSize == 64 && width == 54 || bitSize == 32 && width == 25)
}

func (floatCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	v, err := bigEndianCodec{}.Decode(t, data, env)
	if t.Size == 4 {
		return NewFloatValue(float64(math.Float32frombits(uint32(v.Int)))), err
	}
	return NewFloatValue(math.Float64frombits(uint64(v.Int))), err
}

func (floatCodec) AppendBinary(dst []byte, t T, v Value, env *Env) []byte {
	const quietNaN = 0x7FF8 << 48 // Go's NaN has a payload
	pattern := math.Float64bits(v.Float)
	if t.Size == 4 {
		pattern = uint64(math.Float32bits(float32(v.Float)))
	} else if pattern == math.Float64bits(math.NaN()) {
		pattern = quietNaN
	}
	return bigEndianCodec{}.AppendBinary(dst, t, NewIntValue(int64(pattern)), env)
}
