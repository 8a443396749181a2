package importexport

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/coppicedb/coppice/sql/types"
)

// valueKindSet is a bit set of the kinds of value that a field can be parsed as.
type valueKindSet uint8

const (
	numberKind valueKindSet = 1 << iota
	timestampKind
	booleanKind
	timeKind
	uuidKind
	anyKind = uuidKind<<1 - 1
)

// fieldLocation is a field and its line number, for diagnostics. line is 0 if it is unset.
type fieldLocation struct {
	field string
	line  int
}

func (s *fieldLocation) recordFirst(field string, line int) {
	if s.line == 0 {
		*s = fieldLocation{strings.Clone(field), line}
	}
}

// columnTypeInference accumulates the properties of one column's values, from which inferType derives its type.
type columnTypeInference struct {
	// kinds is the intersection of the kinds of all observed values.
	kinds valueKindSet
	// valueCount is the number of non-NULL values, and typedCount the number of those that are numbers or dates.
	valueCount, typedCount int
	// hasNullMarker is set if any field is a NULL marker such as NA.
	hasNullMarker bool

	// marks and orders are the decimal marks and date orders that are consistent with every observed value.
	marks  decimalMarkSet
	orders dateOrderSet
	// The first field that is neither a number nor a date, the first ambiguous number and the first ambiguous date.
	firstUntyped, firstAmbiguousNumber, firstAmbiguousDate fieldLocation
	// The first number and date that do not match the column's conventions, and that the server would parse with its
	// own.
	firstInconsistentNumber, firstInconsistentDate fieldLocation

	firstAmount, firstDecimalComma, firstShortYear fieldLocation
	// firstPointGrouping is the first number that is valid only with the point as the thousands separator.
	firstPointGrouping fieldLocation
	// firstDottedDate is a date such as 05.06.2026, whose day and month could be swapped.
	firstDottedDate fieldLocation

	// currency is the column's currency symbol. An amount with a different symbol does not count as a number.
	currency string
	// ambiguousSeparators are the separators that occur in ambiguous numbers, such as 1.234.
	ambiguousSeparators decimalMarkSet
	// hasComma is set if any number contains a comma, and hasExplicitMark if --decimal sets the column's mark.
	hasComma, hasExplicitMark, hasPlainInteger bool

	// firstLength is the length of the first number. hasVariableLength is set if another number's length differs.
	firstLength       int
	hasVariableLength bool

	// fractionMarks and digitGroupMarks are the marks under which some number has hasFraction or isDigitGroups set.
	fractionMarks, digitGroupMarks decimalMarkSet
	hasIdentifier, exceedsInt8     bool
	hasTimeOfDay, hasTimeZone      bool
	hasNonFinite, hasFinite        bool
}

// sampleSize is the number of values after which inference stops for a column that is mostly text.
const sampleSize = 200

func isNullMarker(field string) bool { return containsFold(field, "null", "na", "n/a", "#n/a", `\N`) }

func (s *columnTypeInference) observeField(field string, line int) {
	if s.kinds == 0 && s.valueCount > sampleSize && 2*s.typedCount < s.valueCount && s.firstInconsistentDate.line != 0 {
		return
	}
	if isNullMarker(field) {
		s.hasNullMarker = true
		return
	}
	s.valueCount++
	switch {
	case s.kinds == timestampKind && s.observeTimestamp(field, line): // fast path: a date is never a number
		s.typedCount++
		return
	case s.observeNumber(field, line):
		s.kinds &= numberKind
		s.typedCount++
	case s.observeTimestamp(field, line):
		s.kinds &= timestampKind
		s.typedCount++
		return
	default:
		s.kinds &= detectOtherKind(field)
		s.firstUntyped.recordFirst(field, line)
		if parseNumber(field, pointMark).ok || parseNumber(field, commaMark).ok {
			s.firstInconsistentNumber.recordFirst(field, line)
		}
	}
	if s.firstInconsistentDate.line == 0 && !yearFirstPattern.MatchString(field) {
		s.firstInconsistentDate.recordFirst(field, line)
	}
}

// yearFirstPattern matches the dates that the server parses independently of DateStyle.
var yearFirstPattern = regexp.MustCompile(`(?i)^(\d{4,}-\d\d-\d\d|(19|20)\d{6}([ T]|$)|[-+]?infinity$)`)

func detectOtherKind(field string) valueKindSet {
	switch {
	case parseBoolean(field) != "":
		return booleanKind
	case isTimeOfDay(field):
		return timeKind
	case len(field) == 36 && field[8] == '-' && canParse(types.UUID, field):
		return uuidKind
	}
	return 0
}

// parseBoolean returns "t" or "f" for the boolean literals of spreadsheets and COPY, and otherwise "".
func parseBoolean(field string) string {
	switch {
	case field == "t" || containsFold(field, "true", "wahr", "vrai", "verdadero"):
		return "t"
	case field == "f" || containsFold(field, "false", "falsch", "faux", "falso"):
		return "f"
	}
	return ""
}

// isTimeOfDay requires seconds, or AM or PM, because 3:45 may be a duration or a score.
func isTimeOfDay(field string) bool {
	colons := strings.Count(field, ":")
	if colons != 2 && (colons != 1 || field[len(field)-1]|0x20 != 'm') {
		return false
	}
	match := timeOfDayPattern.FindStringSubmatch(field)
	return match != nil && match[1] == "" && canParse(types.Time, field)
}

var defaultEnv = types.NewDefaultEnv()

func canParse(t types.T, field string) bool {
	_, err := t.Parse(field, defaultEnv)
	return err == nil
}

func (s *columnTypeInference) observeNumber(field string, line int) bool {
	var validMarks decimalMarkSet
	var parsed [2]parsedNumber
	for i, mark := range [...]decimalMarkSet{pointMark, commaMark} {
		n := parseNumber(field, mark)
		parsed[i] = n
		if !n.ok || n.currency != "" && n.currency != cmp.Or(s.currency, n.currency) {
			continue
		}
		if n.currency != "" {
			s.currency = n.currency
			s.firstAmount.recordFirst(field, line)
		}
		validMarks |= mark
		s.hasIdentifier = s.hasIdentifier || n.isIdentifier
		s.exceedsInt8 = s.exceedsInt8 || !n.hasFraction && len(n.text) > 18 && !canParse(types.Int8, n.text)
		if n.hasFraction {
			s.fractionMarks |= mark
		}
		if n.isDigitGroups {
			s.digitGroupMarks |= mark
		}
	}
	switch {
	case validMarks == 0:
		s.hasNonFinite = s.hasNonFinite || isNonFinite(field)
		return isNonFinite(field)
	case validMarks&s.marks == 0:
		return false
	case validMarks == eitherMark && parsed[0].text != parsed[1].text:
		s.firstAmbiguousNumber.recordFirst(field, line)
		if strings.Contains(parsed[0].text, ".") {
			s.ambiguousSeparators |= pointMark
		} else {
			s.ambiguousSeparators |= commaMark
		}
	case validMarks == eitherMark:
		s.hasPlainInteger = true
	case validMarks == commaMark && strings.Contains(field, "."):
		s.firstPointGrouping.recordFirst(field, line)
	case validMarks == commaMark:
		s.firstDecimalComma.recordFirst(field, line)
	}
	s.marks &= validMarks
	s.hasFinite = true
	s.firstLength = cmp.Or(s.firstLength, len(field))
	s.hasComma = s.hasComma || strings.IndexByte(field, ',') >= 0
	s.hasVariableLength = s.hasVariableLength || len(field) != s.firstLength
	return true
}

func (s *columnTypeInference) observeTimestamp(field string, line int) bool {
	m := parseTimestamp(field)
	if m.orders&s.orders == 0 {
		return false
	}
	if m.isAmbiguous() {
		s.firstAmbiguousDate.recordFirst(field, line)
	}
	if m.isDotted && m.orders == dayFirst|monthFirst && m.parts[0] != m.parts[1] {
		s.firstDottedDate.recordFirst(field, line)
	}
	if max(m.parts[0], m.parts[2]) < 100 {
		s.firstShortYear.recordFirst(field, line)
	}
	s.orders &= m.orders
	s.hasTimeOfDay = s.hasTimeOfDay || m.timeOfDay != ""
	s.hasTimeZone = s.hasTimeZone || m.hasTimeZone
	return true
}

// conventions are the decimal marks and date orders that are consistent with all columns of a file.
type conventions struct {
	marks  decimalMarkSet
	orders dateOrderSet
}

// intersectConventions restricts c, the conventions that the flags allow, to those consistent with inferences.
func intersectConventions(c conventions, inferences []*columnTypeInference) conventions {
	for _, s := range inferences {
		if s.hasMarkEvidence() {
			c.marks &= s.marks
		} else if s.kinds == timestampKind {
			c.orders &= s.orders
		}
	}
	return c
}

// hasMarkEvidence reports whether the column constrains the file's decimal mark. Identifiers, such as IP addresses, do
// not.
func (s *columnTypeInference) hasMarkEvidence() bool {
	return s.kinds == numberKind && !s.hasIdentifier && !s.isGroupedIdentifier(s.marks)
}

func (s *columnTypeInference) hasPointGrouping() bool { return s.firstPointGrouping.line != 0 }

// hasUnconfirmedGrouping reports whether the column has values such as 10.100.200.250, which may be addresses
// or version numbers, and neither a decimal comma, a currency nor --decimal shows that they are numbers.
func (s *columnTypeInference) hasUnconfirmedGrouping() bool {
	return s.hasPointGrouping() && !s.hasComma && s.currency == "" && !s.hasExplicitMark
}

// isGroupedIdentifier reports whether the values are digit groups of equal total length, like IP addresses and phone
// numbers.
func (s *columnTypeInference) isGroupedIdentifier(mark decimalMarkSet) bool {
	return !s.hasVariableLength && mark&^s.digitGroupMarks == 0 && s.fractionMarks&mark == 0
}

// inferType returns the narrowest type that represents all values losslessly, or Unknown if there are no values.
func (s *columnTypeInference) inferType(file conventions) types.T {
	mark := intersectIfNonEmpty(s.marks, file.marks)
	isMarkConfirmed := file.marks == mark || s.hasExplicitMark && s.hasPointGrouping()
	switch {
	case s.valueCount == 0:
		return types.Unknown
	case s.kinds == numberKind &&
		(s.hasIdentifier || !s.hasFinite || s.isGroupedIdentifier(mark) && (mark == eitherMark || !isMarkConfirmed)):
	case s.kinds == numberKind && (s.fractionMarks&mark != 0 || s.currency != "" || s.exceedsInt8 || s.hasNonFinite):
		return types.Numeric
	case s.kinds == numberKind:
		return types.Int8
	case s.kinds == timestampKind && s.hasTimeZone:
		return types.TimestampTZ
	case s.kinds == timestampKind && s.hasTimeOfDay:
		return types.Timestamp
	case s.kinds != 0:
		return map[valueKindSet]types.T{timestampKind: types.Date, booleanKind: types.Bool, timeKind: types.Time,
			uuidKind: types.UUID}[s.kinds]
	}
	return types.Text
}

// intersectIfNonEmpty returns the intersection of column and file, or column if the intersection is empty.
func intersectIfNonEmpty[S decimalMarkSet | dateOrderSet](column, file S) S {
	if column&file != 0 {
		return column & file
	}
	return column
}
