package decimal

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Whitespace lists the characters that may surround the text representation of a number.
const Whitespace = " \t\n\r\v\f"

// TrimWhitespace returns text without leading and trailing Whitespace.
func TrimWhitespace(text string) string {
	if text != "" && text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return strings.Trim(text, Whitespace)
}

// CutSign returns text without its leading + or -.
func CutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// Parse parses the text representation of a numeric: digits with an optional decimal point and exponent, an integer
// with the prefix 0x, 0o or 0b, NaN or an infinity. Single underscores may separate digits.
func Parse(text string) (Decimal, error) {
	trimmed := TrimWhitespace(text)
	body, negative := CutSign(trimmed)
	d, rest, ok := scanDigits(body)
	var err error
	switch {
	case ok && rest == "":
	case ok && rest[0]|0x20 == 'e':
		d, ok, err = applyExponent(d, rest[1:])
	case strings.EqualFold(trimmed, "nan"):
		return NaN(), nil
	case strings.EqualFold(body, "inf") || strings.EqualFold(body, "infinity"):
		d, ok = Inf(1), true
	case HasBasePrefix(body) && len(body) > maxPrefixedLength:
		return Decimal{}, ErrOverflow
	default:
		d, ok = parsePrefixedInteger(body)
	}
	switch {
	case !ok:
		return Decimal{}, pgerr.New(pgerr.InvalidTextRepresentation,
			`invalid input syntax for type numeric: "%s"`, text)
	case err != nil || d.scale > MaxScale:
		return Decimal{}, ErrOverflow
	case negative:
		d = d.Neg()
	}
	return d, d.CheckOverflow()
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isDigitSeparator(text string, i int) bool {
	return text[i] == '_' && i > 0 && isDigit(text[i-1]) && i+1 < len(text) && isDigit(text[i+1])
}

// scanDigits reads digits with at most one point from the start of text.
func scanDigits(text string) (d Decimal, rest string, ok bool) {
	var value uint64
	end, digits, point := 0, 0, -1
	for ; end < len(text); end++ {
		if c := text[end]; isDigit(c) {
			value = value*10 + uint64(c-'0')
			digits++
		} else if c == '.' && point < 0 {
			point = digits
		} else if !isDigitSeparator(text, end) {
			break
		}
	}
	d.small.lo = value
	if digits > maxPower64 {
		d = parseLongInteger(text[:end])
	}
	if point >= 0 {
		d.scale = int32(digits - point)
	}
	return d, text[end:], digits > 0
}

// parseLongInteger parses the digits in text as an integer, and skips all other bytes.
func parseLongInteger(text string) Decimal {
	digits := make([]byte, 0, 2*maxPower64)
	for i := range len(text) {
		if c := text[i]; isDigit(c) && (c != '0' || len(digits) > 0) {
			digits = append(digits, c)
		}
	}
	if len(digits) > maxPower128 {
		// A longer digit string overflows at any decimal point position, so it is truncated to bound the parsing cost.
		digits = digits[:min(len(digits), MaxIntegerDigits+MaxScale+1)]
		coefficient, _ := new(big.Int).SetString(string(digits), 10)
		return NewFromBigInt(coefficient, 0)
	}
	var value uint128
	for _, c := range digits {
		value, _ = value.multiplyByPowerOfTen(1)
		value, _ = value.add(uint128{lo: uint64(c - '0')})
	}
	return Decimal{small: value}
}

func applyExponent(d Decimal, text string) (result Decimal, ok bool, err error) {
	text, negative := CutSign(text)
	absExponent, rest, ok := scanDigits(text)
	if !ok || rest != "" || strings.Contains(text, ".") {
		return d, false, nil
	}
	exponent, fits := absExponent.RoundToInt64()
	if !fits || exponent > math.MaxInt32/2 {
		return d, true, ErrOverflow
	}
	if negative {
		exponent = -exponent
	}
	if !d.IsZero() && exponent-int64(d.scale) > MaxIntegerDigits {
		return d, true, ErrOverflow
	}
	return d.ShiftPoint(int32(exponent)), true, nil
}

// maxPrefixedLength is sufficient for the largest numeric in base 2, including underscores.
const maxPrefixedLength = 8 * MaxIntegerDigits

// HasBasePrefix reports whether text starts with 0x, 0o or 0b.
func HasBasePrefix(text string) bool {
	return len(text) > 2 && text[0] == '0' && strings.IndexByte("xXoObB", text[1]) >= 0
}

func parsePrefixedInteger(text string) (Decimal, bool) {
	if !HasBasePrefix(text) {
		return Decimal{}, false
	}
	value, ok := new(big.Int).SetString(text, 0)
	if !ok {
		return Decimal{}, false
	}
	return NewFromBigInt(value, 0), true
}

// appendDigits appends the magnitude of a finite value's coefficient.
func (d Decimal) appendDigits(dst []byte) []byte {
	switch {
	case d.large != nil:
		return append(dst, d.large.Text(10)...)
	case d.small.hi == 0:
		return strconv.AppendUint(dst, d.small.lo, 10)
	}
	high, low := d.small.divMod(powersOfTen[maxPower64])
	dst = Decimal{small: high}.appendDigits(dst)
	for range maxPower64 - max(low.countDigits(), 1) {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, low.lo, 10)
}

// AppendText appends the text representation of d to dst.
func (d Decimal) AppendText(dst []byte) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	switch d.kind {
	case notANumber:
		return append(dst, "NaN"...)
	case infinite:
		return append(dst, "Infinity"...)
	}
	start, scale := len(dst), int(d.scale)
	dst = d.appendDigits(dst)
	if scale == 0 {
		return dst
	}
	if missing := scale + 1 - (len(dst) - start); missing > 0 {
		dst = slices.Grow(dst, missing+1)[:len(dst)+missing]
		copy(dst[start+missing:], dst[start:])
		for i := range missing {
			dst[start+i] = '0'
		}
	}
	point := len(dst) - scale
	dst = append(dst, 0)
	copy(dst[point+1:], dst[point:])
	dst[point] = '.'
	return dst
}

func (d Decimal) String() string { return string(d.AppendText(nil)) }

// Integers below 2^MaxExactFloatBits and powers of ten up to 10^MaxExactFloatPower are exactly representable as
// float64, so their quotient is correctly rounded.
const (
	MaxExactFloatBits  = 53
	MaxExactFloatPower = 22
)

// ToFloat returns the nearest float with bitSize 32 or 64. A finite d that overflows converts to an infinity.
func (d Decimal) ToFloat(bitSize int) float64 {
	if c, scale, ok := d.ToFixedPoint(); ok && bitSize == 64 && d.small.lo < 1<<MaxExactFloatBits &&
		scale <= MaxExactFloatPower {
		return float64(c) / doubleDoublePowers[scale].Hi
	}
	// x.Hi is the correctly rounded result if adding a slightly enlarged x.Lo does not change it.
	if x, ok := d.toDoubleDouble(); ok && d.kind == finite && bitSize == 64 && x.Hi+float64(x.Lo*(1+1e-9)) == x.Hi {
		return x.Hi
	}
	var buffer [64]byte
	f, _ := strconv.ParseFloat(string(d.AppendText(buffer[:0])), bitSize)
	return f
}

// ParseShortFloat parses text of at most 15 bytes after the sign, for which one division is correctly rounded. It
// returns false unless text consists of an optional sign, digits and an optional decimal point.
func ParseShortFloat(text string) (float64, bool) {
	const maxLength = 15
	body, negative := CutSign(text)
	if len(body) > maxLength {
		return 0, false
	}
	var coefficient int64
	point := -1
	for i := range len(body) {
		if c := body[i]; isDigit(c) {
			coefficient = 10*coefficient + int64(c-'0')
		} else if c == '.' && point < 0 {
			point = i
		} else {
			return 0, false
		}
	}
	f := float64(coefficient)
	if point >= 0 {
		f /= doubleDoublePowers[len(body)-1-point].Hi
	}
	if negative {
		f = -f
	}
	return f, body != "" && body != "."
}

// ConvertFloat rounds f to digits (at most 17) significant digits and removes trailing zeros.
func ConvertFloat(f float64, digits int) Decimal {
	switch {
	case math.IsNaN(f):
		return NaN()
	case math.IsInf(f, 0):
		return Inf(int(math.Copysign(1, f)))
	}
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', digits-1, 64)
	mantissaEnd := slices.Index(text, 'e')
	exponent, _ := strconv.Atoi(string(text[mantissaEnd+1:]))
	for mantissaEnd > 1 && text[mantissaEnd-1] == '0' {
		mantissaEnd--
	}
	d, _, _ := scanDigits(string(text[:mantissaEnd]))
	if f < 0 {
		d = d.Neg()
	}
	return d.ShiftPoint(int32(exponent))
}
