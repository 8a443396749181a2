package formatting

import (
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/text"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	signature := function.NewSignature("to_number", types.Numeric, types.Text, types.Text)
	function.Register(function.DefineScalar(signature, function.CanFail|function.ReturnsNull, evalToNumber))
}

func evalToNumber(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildNumerics(out, call.Rows, func(n *function.NumericScratch) error {
		return function.ForEachRun(args[1], call.Rows, func(source string, lo, hi int) error {
			t, err := function.MemoizeLast(call, source, compileNumberFormat)
			for row := lo; row < hi && err == nil; row++ {
				var d decimal.Decimal
				if source == "" {
					out.SetNull(row)
				} else if d, err = t.parseNumber(args[0].Strs[row]); err == nil {
					n.Results.Set(row, d)
				}
			}
			return err
		})
	})
}

// numberScanner collects the digits of the input in the digits buffer of the numberFormat. Most nodes consume one
// arbitrary character, but a node whose symbol is absent does not consume a digit.
type numberScanner struct {
	*numberFormat
	rest string
	sign byte
	// digitCount counts all digits read, and fractionDigitCount those after the decimal point.
	digitCount, fractionDigitCount int
	afterPoint                     bool
}

func (t *numberFormat) parseNumber(input string) (decimal.Decimal, error) {
	if t.hasAnyField(numberRoman, numberExponent) {
		return decimal.Decimal{}, pgerr.NewUnsupported(`input by "RN" or "EEEE"`)
	}
	t.digits = t.digits[:0]
	s := numberScanner{numberFormat: t, rest: input}
	for i := 0; i < len(t.nodes) && s.rest != ""; i++ {
		s.scanNode(&t.nodes[i])
	}
	d, err := decimal.Parse(string(t.digits))
	switch {
	case err != nil:
		return d, err
	case !d.IsZero() && int(d.ComputeMagnitude()) > t.integerDigits:
		return d, pgerr.New(pgerr.NumericValueOutOfRange, "numeric field overflow")
	case s.sign == '-':
		d = d.Neg()
	}
	if t.hasAnyField(numberShift) {
		// PostgreSQL multiplies by a power of ten whose scale is 16 + t.shift.
		d = d.ShiftPoint(int32(-t.shift)).Round(int32(16 + t.shift))
	}
	return d, nil
}

func (s *numberScanner) scanNode(n *numberNode) {
	switch n.field {
	case numberDigit, numberZero, numberPoint:
		s.scanDigitPosition(n)
	case numberLiteral:
		s.rest = s.rest[text.FindCharOffset(s.rest, int64(text.CountChars(n.text))):]
	case numberGroup:
		if !s.hasAnyField(numberUnpadded) {
			s.rest = strings.TrimPrefix(s.rest, ",")
		}
	case numberCurrency:
		s.skipNonNumeric()
	case numberOrdinal:
		if !s.hasAnyField(numberPoint) {
			s.skipNonNumeric()
			s.skipNonNumeric()
		}
	case numberMinus, numberPlus, numberSign:
		if !s.consumeSign([...]string{"-", "+", "-+"}[n.field-numberMinus]) {
			s.skipNonNumeric()
		}
	}
}

func (s *numberScanner) skipNonNumeric() {
	if s.rest != "" && strings.IndexByte("0123456789.,+-", s.rest[0]) < 0 {
		s.rest = s.rest[text.FindCharOffset(s.rest, 1):]
	}
}

func (s *numberScanner) consumeSign(signs string) bool {
	if s.rest == "" || strings.IndexByte(signs, s.rest[0]) < 0 {
		return false
	}
	s.sign = '-'
	if s.rest[0] == '+' {
		s.sign = '+'
	}
	s.rest = s.rest[1:]
	return true
}

func (s *numberScanner) scanDigitPosition(n *numberNode) {
	s.rest = strings.TrimPrefix(s.rest, " ")
	if s.sign == 0 && s.digitCount == 0 && n.field != numberPoint {
		if !s.consumeSign("-+") && s.hasAnyField(numberBrackets) {
			s.consumeSign("<")
		}
	}
	if s.rest == "" {
		return
	}
	c, accepted := s.rest[0], true
	switch {
	case isDigit(c) && s.afterPoint && s.fractionDigitCount == s.fractionDigits:
		s.rest = s.rest[1:]
		return
	case isDigit(c):
		s.digitCount++
		if s.afterPoint {
			s.fractionDigitCount++
		}
	case c == '.' && s.hasAnyField(numberPoint) && !s.afterPoint:
		s.afterPoint = true
	default:
		accepted = false
	}
	allowsTrailingSign := s.sign == 0 && s.digitCount > 0
	if !accepted && allowsTrailingSign && s.hasAnyField(numberMinus, numberPlus, numberSign) && s.consumeSign("-+") {
		return
	}
	s.rest = s.rest[1:]
	if accepted {
		s.digits = append(s.digits, c)
		if allowsTrailingSign && s.hasAnyField(numberAnchored) {
			s.consumeSign("-+")
		}
	}
}
