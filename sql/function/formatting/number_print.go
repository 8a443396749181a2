package formatting

import (
	"bytes"
	"math"
	"strconv"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// The number of reliable significant decimal digits of float4 and float8.
const (
	float4Digits = 6
	float8Digits = 15
)

func init() {
	registerType := func(t types.T, appendRow func(*function.Call, []byte, *numberFormat, *vector.Vector, int) ([]byte, bool)) {
		registerToChar(t, function.DefaultTraits, newFormatValidator(compileNumberFormat),
			newToCharKernel(compileNumberFormat, appendRow))
	}
	registerType(types.Numeric,
		func(_ *function.Call, dst []byte, t *numberFormat, v *vector.Vector, row int) ([]byte, bool) {
			return t.formatDecimal(dst, function.GetNumeric(v, row)), true
		})
	for _, integer := range []types.T{types.Int4, types.Int8} {
		registerType(integer,
			func(_ *function.Call, dst []byte, t *numberFormat, v *vector.Vector, row int) ([]byte, bool) {
				return t.formatDecimal(dst, decimal.NewFromInt(v.Ints[row])), true
			})
	}
	for float, digits := range map[types.T]int{types.Float4: float4Digits, types.Float8: float8Digits} {
		registerType(float,
			func(_ *function.Call, dst []byte, t *numberFormat, v *vector.Vector, row int) ([]byte, bool) {
				return t.formatFloat(dst, v.Floats[row], digits), true
			})
	}
}

func (t *numberFormat) formatDecimal(dst []byte, d decimal.Decimal) []byte {
	switch {
	case t.hasAnyField(numberRoman):
		n, _ := d.RoundToInt64()
		return t.formatRoman(dst, n)
	case t.hasAnyField(numberExponent):
		return t.formatScientific(dst, d)
	}
	t.digits = d.ShiftPoint(int32(t.shift)).Round(int32(t.fractionDigits)).AppendText(t.digits[:0])
	return t.formatDigits(dst, t.digits, t.fractionDigits)
}

// formatFloat omits fractional digits beyond significantDigits.
func (t *numberFormat) formatFloat(dst []byte, f float64, significantDigits int) []byte {
	switch {
	case math.IsInf(f, 0) && !t.hasAnyField(numberRoman) && !t.hasAnyField(numberExponent): // PostgreSQL counts the letters as digits
		t.digits = decimal.ConvertFloat(f, significantDigits).AppendText(t.digits[:0])
		return t.formatDigits(dst, t.digits, min(t.fractionDigits, max(significantDigits-len("Infinity"), 0)))
	case math.IsNaN(f) || math.IsInf(f, 0):
		return t.formatDecimal(dst, decimal.ConvertFloat(f, significantDigits))
	case t.hasAnyField(numberRoman):
		return t.formatRoman(dst, int64(math.RoundToEven(min(max(f, 0), math.MaxInt32))))
	case t.hasAnyField(numberExponent):
		if !math.Signbit(f) {
			dst = append(dst, ' ')
		}
		return strconv.AppendFloat(dst, f, 'e', t.fractionDigits, 64)
	}
	f *= math.Pow10(t.shift)
	t.digits = strconv.AppendFloat(t.digits[:0], math.Abs(f), 'f', 0, 64)
	decimals := min(t.fractionDigits, max(significantDigits-len(t.digits), 0))
	t.digits = strconv.AppendFloat(t.digits[:0], f, 'f', decimals, 64)
	return t.formatDigits(dst, t.digits, decimals)
}

func (t *numberFormat) formatScientific(dst []byte, d decimal.Decimal) []byte {
	if !d.IsFinite() {
		return appendRepeated(append(appendRepeated(append(dst, ' '), '#', t.integerDigits), '.'), '#',
			t.fractionDigits+len("e+00"))
	}
	if d.Sign() >= 0 {
		dst = append(dst, ' ')
	}
	exponent, sign := int32(0), byte('+')
	if !d.IsZero() {
		exponent = d.ComputeMagnitude() - 1
	}
	dst = d.ShiftPoint(-exponent).Round(int32(t.fractionDigits)).AppendText(dst)
	if exponent < 0 {
		exponent, sign = -exponent, '-'
	}
	return datetime.AppendZeroPadded(append(dst, 'e', sign), int64(exponent), 2)
}

func (t *numberFormat) formatRoman(dst []byte, n int64) []byte {
	const width, maxValue = 15, 3999
	numeral := appendRepeated(t.digits[:0], '#', width)
	if n >= 1 && n <= maxValue {
		numeral = numeral[:0]
		symbols := [...]string{"M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"}
		for i, value := range [...]int64{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
			for ; n >= value; n -= value {
				numeral = append(numeral, symbols[i]...)
			}
		}
	}
	for _, node := range t.nodes {
		dst = append(dst, node.text...)
		if node.field == numberRoman {
			if !t.hasAnyField(numberUnpadded) {
				dst = appendRepeated(dst, ' ', width-len(numeral))
			}
			dst = appendWithCase(dst, string(numeral), node.wordCase)
		}
	}
	t.digits = numeral
	return dst
}

// numberWriter writes the characters of a number to the digit positions of a format pattern.
type numberWriter struct {
	*numberFormat
	number   []byte
	negative bool
	unpadded bool
	// leadingPositions is the number of positions before the first digit; positionCount is the total number of
	// positions to fill.
	leadingPositions, positionCount int
	// retainedLength is the length of number after FM trims trailing zeros.
	retainedLength int
	// omitsLeadingZero is true if 0.5 is formatted as .5.
	omitsLeadingZero bool

	position             int
	signWritten, inDigit bool
}

// formatDigits appends number, which is decimal text with decimals fractional digits.
func (t *numberFormat) formatDigits(dst, number []byte, decimals int) []byte {
	l := numberWriter{
		numberFormat: t, unpadded: t.hasAnyField(numberUnpadded), positionCount: t.integerDigits + decimals,
	}
	l.number, l.negative = bytes.CutPrefix(number, []byte("-"))
	l.computeLayout(decimals)
	for i := range t.nodes {
		switch n := &t.nodes[i]; {
		case n.field > numberPoint:
			dst = l.appendSymbol(dst, n)
		case l.position-l.leadingPositions >= len(l.number) && l.retainedLength == len(l.number) && !l.unpadded:
			return dst // the significant digits of a float are exhausted
		default:
			dst = l.appendDigitPosition(dst, n)
		}
	}
	return dst
}

func (l *numberWriter) computeLayout(decimals int) {
	integerDigits := bytes.IndexByte(l.number, '.')
	if integerDigits < 0 {
		integerDigits = len(l.number)
	}
	if l.leadingPositions = l.integerDigits - integerDigits; l.leadingPositions < 0 {
		l.number = appendRepeated(append(appendRepeated(l.digits[:0], '#', l.integerDigits), '.'), '#', decimals)
		l.leadingPositions = 0
	}
	l.retainedLength = len(l.number)
	if l.hasAnyField(numberPoint) {
		l.positionCount++
		if l.unpadded && decimals > 0 {
			l.retainedLength = max(len(bytes.TrimRight(l.number, "0")),
				min(l.lastZero-l.leadingPositions+1, l.retainedLength))
		}
	}
	allZerosDropped := l.unpadded && l.number[l.retainedLength-1] == '.'
	l.omitsLeadingZero = l.firstZero < 0 && l.number[0] == '0' && decimals > 0 && !allZerosDropped
	l.signWritten = l.hasAnyField(numberMinus, numberSign)
}

func (l *numberWriter) getSignChar() byte {
	if l.negative {
		return '-'
	}
	return '+'
}

func (l *numberWriter) appendBlank(dst []byte) []byte {
	if l.unpadded {
		return dst
	}
	return append(dst, ' ')
}

// appendCharOrBlank appends c if condition is true, and otherwise a blank.
func (l *numberWriter) appendCharOrBlank(dst []byte, condition bool, c byte) []byte {
	if condition {
		return append(dst, c)
	}
	return l.appendBlank(dst)
}

func (l *numberWriter) appendDigitPosition(dst []byte, n *numberNode) []byte {
	index := l.position - l.leadingPositions
	zeroPadded := index < 0 && l.firstZero >= 0 && l.position >= l.firstZero
	blank := index < 0 && !zeroPadded || index == 0 && l.omitsLeadingZero
	if !blank && !l.signWritten {
		dst = l.appendLeadingSign(dst)
		l.signWritten = true
	}
	l.inDigit = false
	switch {
	case blank:
		dst = l.appendBlank(dst)
	case zeroPadded:
		dst = append(dst, '0')
		l.inDigit = true
	case index < l.retainedLength, index < len(l.number) && n.field == numberZero:
		dst = append(dst, l.number[index])
		l.inDigit = l.number[index] != '.'
	}
	if l.position++; l.position == l.positionCount {
		dst = l.appendTrailingSign(dst)
	}
	return dst
}

func (l *numberWriter) appendLeadingSign(dst []byte) []byte {
	switch {
	case l.hasLeadingSign:
		return append(dst, l.getSignChar())
	case l.hasAnyField(numberAnchored):
		return dst
	case l.hasAnyField(numberBrackets):
		return l.appendCharOrBlank(dst, l.negative, '<')
	default:
		return l.appendCharOrBlank(dst, l.negative, '-')
	}
}

func (l *numberWriter) appendTrailingSign(dst []byte) []byte {
	switch {
	case l.hasAnyField(numberAnchored) && !l.hasLeadingSign:
		return append(dst, l.getSignChar())
	case l.hasAnyField(numberBrackets):
		return l.appendCharOrBlank(dst, l.negative, '>')
	default:
		return dst
	}
}

func (l *numberWriter) appendSymbol(dst []byte, n *numberNode) []byte {
	switch n.field {
	case numberGroup:
		return l.appendCharOrBlank(dst, l.inDigit, ',')
	case numberCurrency:
		return append(dst, ' ')
	case numberMinus:
		return l.appendCharOrBlank(dst, l.negative, '-')
	case numberPlus:
		return l.appendCharOrBlank(dst, !l.negative, '+')
	case numberSign:
		return append(dst, l.getSignChar())
	case numberOrdinal:
		if !l.negative && !l.hasAnyField(numberPoint) && isDigit(l.number[0]) {
			return appendWithCase(dst, getOrdinalSuffix(l.number), n.wordCase)
		}
	}
	return append(dst, n.text...)
}
