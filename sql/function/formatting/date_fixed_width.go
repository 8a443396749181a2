package formatting

import (
	"slices"

	"github.com/coppicedb/coppice/sql/datetime"
)

// fixedWidthFormat is the precomputed output text of a format pattern whose fields all have a fixed width, with the
// field offsets. Writing or parsing fields by offset is several times faster than interpreting the nodes.
type fixedWidthFormat struct {
	text []byte
	// digitPairOffsets locates the two-digit fields, and nameOffsets the three-letter names.
	digitPairOffsets, nameOffsets []fieldOffset
	// canParse is true if the pattern has only separators and numeric fields, and no field is repeated.
	canParse bool
}

type fieldOffset struct {
	offset int
	part   datePart
}

// datePart identifies the value stored at a fieldOffset.
type datePart uint8

const (
	partHundreds datePart = iota
	partYear
	partMonth
	partDay
	partHour
	partMinute
	partSecond
	partCount
)

// partFields maps each datePart from partYear onward to its dateField.
var partFields = [...]dateField{fieldYear, fieldMonth, fieldDay, fieldHour24, fieldMinute, fieldSecond}

const abbreviationLength = 3

// newFixedWidthFormat returns nil if a node is not a supported fixed-width field.
func newFixedWidthFormat(nodes []dateNode) *fixedWidthFormat {
	s := &fixedWidthFormat{canParse: true}
	for _, n := range nodes {
		offset := len(s.text)
		p := partYear + datePart(slices.Index(partFields[:], n.field))
		switch {
		case n.unpadded || n.ordinal:
			return nil
		case n.field <= fieldSeparator:
			s.canParse = s.canParse && n.field == fieldSeparator
		case n.field == fieldMonthName && n.width == abbreviationLength && n.wordCase == titleCase:
			s.nameOffsets = append(s.nameOffsets, fieldOffset{offset, partMonth})
		case n.field == fieldDayName && n.width == abbreviationLength && n.wordCase == titleCase:
			s.nameOffsets = append(s.nameOffsets, fieldOffset{offset, partDay})
		case n.field == fieldYear && n.width == len("YYYY"):
			s.digitPairOffsets = append(s.digitPairOffsets, fieldOffset{offset, partHundreds},
				fieldOffset{offset + 2, partYear})
		case p > partYear:
			s.digitPairOffsets = append(s.digitPairOffsets, fieldOffset{offset, p})
		default:
			return nil
		}
		if n.field <= fieldSeparator {
			s.text = append(s.text, n.text...)
		} else {
			s.text = appendRepeated(s.text, '0', n.width)
		}
	}
	var seen [partCount]bool
	for _, field := range s.digitPairOffsets {
		s.canParse = s.canParse && !seen[field.part]
		seen[field.part] = true
	}
	s.canParse = s.canParse && s.nameOffsets == nil
	return s
}

var digitPairs = func() (table [100][2]byte) {
	for n := range byte(len(table)) {
		table[n] = [2]byte{'0' + n/10, '0' + n%10}
	}
	return table
}()

// formatFields appends p to dst. p.Year must be in the range 1 to 9999.
func (s *fixedWidthFormat) formatFields(dst []byte, p *dateTimeFields) []byte {
	year, seconds := uint32(p.Year), uint32(p.timeOfDay/datetime.Second)
	parts := [partCount]uint32{
		year / 100, year % 100, uint32(p.Month), uint32(p.Day), seconds / 3600, seconds / 60 % 60, seconds % 60,
	}
	dst = append(dst, s.text...)
	text := dst[len(dst)-len(s.text):]
	for _, field := range s.digitPairOffsets {
		*(*[2]byte)(text[field.offset:]) = digitPairs[parts[field.part]]
	}
	for _, field := range s.nameOffsets {
		name := datetime.MonthNames[p.Month-1]
		if field.part == partDay {
			name = datetime.DayNames[datetime.ExtractWeekday(p.date)]
		}
		text[field.offset], text[field.offset+1], text[field.offset+2] = name[0], name[1], name[2]
	}
	return dst
}

// parseDateTime returns false unless input is exactly the output of formatFields for a valid timestamp.
func (s *fixedWidthFormat) parseDateTime(input string) (date, timeOfDay int64, ok bool) {
	if !s.canParse || len(input) != len(s.text) {
		return 0, 0, false
	}
	for i, c := range s.text {
		if input[i] != c && (c != '0' || !isDigit(input[i])) {
			return 0, 0, false
		}
	}
	parts := [partCount]int{partMonth: 1, partDay: 1}
	for _, field := range s.digitPairOffsets {
		parts[field.part] = 10*int(input[field.offset]-'0') + int(input[field.offset+1]-'0')
	}
	c := datetime.CivilDate{
		Year: 100*parts[partHundreds] + parts[partYear], Month: parts[partMonth], Day: parts[partDay],
	}
	timeOfDay = int64(3600*parts[partHour]+60*parts[partMinute]+parts[partSecond]) * datetime.Second
	return c.ToDate(), timeOfDay, c.Year > 0 && c.IsValid() && parts[partHour] < 24 && parts[partMinute] < 60 &&
		parts[partSecond] < 60
}
