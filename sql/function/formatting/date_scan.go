package formatting

import (
	"math"
	"strings"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function/text"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// parsedFields holds the field values parsed from the input. An absent field is zero.
type parsedFields struct {
	values [dateFieldCount]int
	// fields is a bitmask of the fields scanned before the end of the input.
	fields     uint64
	yearDigits int
	// precision is the number of fractional digits specified by FF1 to FF6.
	precision int
	zoneSign  int64
}

// dateScanner parses input according to a format pattern. Unless the pattern starts with FX, parsing is lenient: spaces
// around fields are skipped, and a separator matches any separator or the empty string.
type dateScanner struct {
	parsedFields
	input    string
	offset   int
	isStrict bool
	// extraSkipped is the number of characters skipped since the last field, minus those matched to pattern literals.
	extraSkipped int
}

func (t *dateFormat) scanInput(s *dateScanner) error {
	for i := 0; i < len(t.nodes) && s.offset < len(s.input); i++ {
		n := &t.nodes[i]
		s.isStrict = s.isStrict || n.field == fieldFixed
		if i == 0 || n.field > fieldSeparator {
			s.skipSpaces()
		}
		if n.field <= fieldSeparator {
			s.skipLiteral(n)
			continue
		}
		s.fields |= 1 << n.field
		if err := s.readField(n); err != nil {
			return err
		}
		s.extraSkipped = 0
		s.skipSpaces()
	}
	return nil
}

func (s *dateScanner) peekByte() byte {
	if s.offset < len(s.input) {
		return s.input[s.offset]
	}
	return 0
}

func (s *dateScanner) skipSpaces() {
	for !s.isStrict && isSpace(s.peekByte()) {
		s.offset++
		s.extraSkipped++
	}
}

func (s *dateScanner) skipCharacters(n int64) { s.offset += text.FindCharOffset(s.input[s.offset:], n) }

func (s *dateScanner) skipLiteral(n *dateNode) {
	switch {
	case s.isStrict, n.field == fieldLiteral && s.extraSkipped <= 0:
		s.skipCharacters(1)
	case n.field == fieldSeparator && isSeparator(s.peekByte()):
		s.offset++
	default:
		s.extraSkipped--
	}
}

func (s *dateScanner) readField(n *dateNode) error {
	switch n.field {
	case fieldFixed:
		return nil
	case fieldZoneName, fieldZoneOffset:
		return pgerr.New(pgerr.FeatureNotSupported, `formatting field "%s" is only supported in to_char`, n.text)
	case fieldMeridiem:
		return s.readWord(n, fieldMeridiem, n.selectWordPair(&meridiems), 0)
	case fieldEra:
		return s.readWord(n, fieldEra, n.selectWordPair(&eras), 0)
	case fieldMonthName:
		return s.readWord(n, fieldMonth, datetime.MonthNames[:], 1)
	case fieldRomanMonth:
		return s.readWord(n, fieldMonth, romanMonths[:], 1)
	case fieldDayName:
		return s.readWord(n, fieldWeekday, datetime.DayNames[:], 1)
	case fieldGroupedYear:
		return s.readGroupedYear(n)
	case fieldZoneHour:
		s.readZoneSign()
	}
	start := s.offset
	value, err := s.readInt(n)
	if err != nil {
		return err
	}
	field, value := s.normalizeField(n, value, s.offset-start)
	return s.storeField(n, field, value)
}

// normalizeField maps value, parsed from length characters, to its canonical field and unit.
func (s *dateScanner) normalizeField(n *dateNode, value, length int) (dateField, int) {
	switch n.field {
	case fieldHour12:
		return fieldHour24, value
	case fieldMillisecond:
		return n.field, value * int(decimal.GetPowerOfTen(int32(max(3-length, 0))))
	case fieldFraction:
		s.precision = n.width
		fallthrough
	case fieldMicrosecond:
		return fieldMicrosecond, value * int(decimal.GetPowerOfTen(int32(max(datetime.MaxPrecision-length, 0))))
	case fieldZoneMinute:
		s.zoneSign |= 1
	case fieldISOWeekday:
		if value >= 7 {
			return fieldWeekday, 1
		}
		return fieldWeekday, value + 1
	case fieldYear, fieldISOYear:
		s.yearDigits = n.width
		if n.width < 4 && length < 4 {
			value = expandPartialYear(value)
		}
		return fieldYear, value
	case fieldISOWeek:
		return fieldYearWeek, value
	case fieldISOYearDay:
		return fieldYearDay, value
	}
	return n.field, value
}

// expandPartialYear returns the year nearest to 2020 that ends in digits.
func expandPartialYear(digits int) int {
	switch {
	case digits < 0:
		return digits + 2000
	case digits < 100:
		return datetime.CompleteYear(digits, 100, 1970)
	default:
		return datetime.CompleteYear(digits, 1000, 1520)
	}
}

func (s *dateScanner) storeField(n *dateNode, field dateField, value int) error {
	if previous := s.values[field]; previous != 0 && previous != value && field != fieldQuarter {
		return pgerr.New(pgerr.InvalidDatetimeFormat, `conflicting values for "%s" field in formatting string`, n.text)
	}
	s.values[field] = value
	if n.ordinal && n.field >= fieldHour12 {
		s.skipCharacters(2)
	}
	return nil
}

// readZoneSign parses the sign of a zone offset, including a minus sign already consumed as a separator.
func (s *dateScanner) readZoneSign() {
	s.zoneSign = 1
	if c := s.peekByte(); c == '+' || c == '-' || c == ' ' {
		s.offset++
	} else if s.extraSkipped <= 0 {
		return
	}
	if s.input[s.offset-1] == '-' {
		s.zoneSign = -1
	}
}

func (s *dateScanner) newInvalidValueError(n *dateNode) *pgerr.Error {
	rest := s.input[s.offset:]
	return pgerr.New(pgerr.InvalidDatetimeFormat, `invalid value "%s" for "%s"`,
		rest[:text.FindCharOffset(rest, int64(n.width))], n.text)
}

// readWord matches the longest of words, each truncated to n.width, and stores firstValue plus its index in field.
func (s *dateScanner) readWord(n *dateNode, field dateField, words []string, firstValue int) error {
	matchIndex, length := -1, 0
	for i, word := range words {
		word = word[:min(len(word), n.width)]
		if rest := s.input[s.offset:]; len(word) > length && len(rest) >= len(word) &&
			strings.EqualFold(rest[:len(word)], word) {
			matchIndex, length = i, len(word)
		}
	}
	if matchIndex < 0 {
		return s.newInvalidValueError(n).WithDetail("The value does not match any allowed value of this field.")
	}
	s.offset += length
	return s.storeField(n, field, firstValue+matchIndex)
}

// readInt parses all consecutive digits if n.delimited is set, and otherwise exactly n.width characters.
func (s *dateScanner) readInt(n *dateNode) (int, error) {
	for isSpace(s.peekByte()) {
		s.offset++
	}
	digits := s.input[s.offset:]
	if !n.delimited {
		if len(digits) < n.width {
			return 0, pgerr.New(pgerr.InvalidDatetimeFormat,
				`source string too short for "%s" formatting field`, n.text).
				WithHint(`The prefix "FM" reads a field of any width.`)
		}
		digits = digits[:n.width]
	}
	unsigned, negative := decimal.CutSign(digits)
	value, length := 0, 0
	for ; length < len(unsigned) && isDigit(unsigned[length]); length++ {
		if value = 10*value + int(unsigned[length]-'0'); value > math.MaxInt32 {
			return 0, pgerr.New(pgerr.DatetimeFieldOverflow, `value for "%s" in source string is out of range`, n.text)
		}
	}
	if length == 0 || !n.delimited && length < len(unsigned) {
		return 0, s.newInvalidValueError(n).WithDetail("The field takes an integer of %d digits.", n.width)
	}
	s.offset += len(digits) - len(unsigned) + length
	if negative {
		value = -value
	}
	return value, nil
}

func (s *dateScanner) readGroupedYear(n *dateNode) error {
	thousands, err := s.readInt(&dateNode{text: n.text, width: n.width, delimited: true})
	if err != nil || s.peekByte() != ',' {
		return s.newInvalidValueError(n)
	}
	s.offset++
	rest, err := s.readInt(&dateNode{text: n.text, width: 3})
	if err != nil {
		return err
	}
	s.yearDigits = 4
	return s.storeField(n, fieldYear, 1000*thousands+rest)
}
