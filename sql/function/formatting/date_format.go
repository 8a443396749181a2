package formatting

import (
	"strings"

	"github.com/coppicedb/coppice/sql/datetime"
)

// dateField is the kind of a node in a date format pattern.
type dateField uint8

// The fields from fieldHour12 onward are numeric.
const (
	fieldLiteral   dateField = iota // any other character, or a quoted one
	fieldSeparator                  // a space or punctuation
	fieldFixed                      // FX
	fieldMeridiem
	fieldEra
	fieldMonthName
	fieldDayName
	fieldRomanMonth
	fieldZoneName
	fieldZoneOffset
	fieldZoneHour

	fieldHour12
	fieldHour24
	fieldMinute
	fieldSecond
	fieldMillisecond
	fieldMicrosecond
	fieldFraction
	fieldDaySecond
	fieldZoneMinute
	fieldYear
	fieldGroupedYear
	fieldISOYear
	fieldCentury
	fieldQuarter
	fieldMonth
	fieldYearWeek
	fieldISOWeek
	fieldMonthWeek
	fieldDay
	fieldYearDay
	fieldISOYearDay
	fieldWeekday
	fieldISOWeekday
	fieldJulian

	dateFieldCount
)

// dateKeywords lists each keyword before any keyword that is its prefix. width is the digit count of a number or the
// length of a word.
var dateKeywords = []struct {
	name  string
	field dateField
	width int
}{
	{"A.D.", fieldEra, 4}, {"A.M.", fieldMeridiem, 4}, {"AD", fieldEra, 2}, {"AM", fieldMeridiem, 2},
	{"B.C.", fieldEra, 4}, {"BC", fieldEra, 2}, {"CC", fieldCentury, 2},
	{"DAY", fieldDayName, maxNameLength}, {"DDD", fieldYearDay, 3}, {"DD", fieldDay, 2}, {"DY", fieldDayName, 3},
	{"D", fieldWeekday, 1},
	{"FF1", fieldFraction, 1}, {"FF2", fieldFraction, 2}, {"FF3", fieldFraction, 3},
	{"FF4", fieldFraction, 4}, {"FF5", fieldFraction, 5}, {"FF6", fieldFraction, 6}, {"FX", fieldFixed, 0},
	{"HH24", fieldHour24, 2}, {"HH12", fieldHour12, 2}, {"HH", fieldHour12, 2},
	{"IDDD", fieldISOYearDay, 3}, {"ID", fieldISOWeekday, 1}, {"IW", fieldISOWeek, 2},
	{"IYYY", fieldISOYear, 4}, {"IYY", fieldISOYear, 3}, {"IY", fieldISOYear, 2}, {"I", fieldISOYear, 1},
	{"J", fieldJulian, 1},
	{"MI", fieldMinute, 2}, {"MM", fieldMonth, 2}, {"MONTH", fieldMonthName, maxNameLength}, {"MON", fieldMonthName, 3},
	{"MS", fieldMillisecond, 3}, {"OF", fieldZoneOffset, 2}, {"P.M.", fieldMeridiem, 4}, {"PM", fieldMeridiem, 2},
	{"Q", fieldQuarter, 1}, {"RM", fieldRomanMonth, 4}, {"SSSSS", fieldDaySecond, 5}, {"SSSS", fieldDaySecond, 4},
	{"SS", fieldSecond, 2},
	{"TZH", fieldZoneHour, 2}, {"TZM", fieldZoneMinute, 2}, {"TZ", fieldZoneName, 0}, {"US", fieldMicrosecond, 6},
	{"WW", fieldYearWeek, 2}, {"W", fieldMonthWeek, 1},
	{"Y,YYY", fieldGroupedYear, 5}, {"YYYY", fieldYear, 4}, {"YYY", fieldYear, 3}, {"YY", fieldYear, 2},
	{"Y", fieldYear, 1},
}

// maxNameLength is the length of September and of Wednesday.
const maxNameLength = 9

var romanMonths = [12]string{"I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"}

type dateNode struct {
	field dateField
	// text is the single character of a literal, or the name of a keyword.
	text     string
	width    int
	wordCase letterCase
	// unpadded is set by the prefix FM, and ordinal by the suffix TH.
	unpadded, ordinal bool
	ordinalCase       letterCase
	// delimited is true if no digit can follow the field, so that a number of any length may be parsed.
	delimited bool
}

// dateFormat is a compiled date format pattern. It is not shared between calls, because it caches the call's time zone.
type dateFormat struct {
	nodes []dateNode
	// fields is a bitmask of the fields in nodes.
	fields uint64
	// fixedWidth is nil unless every field has a fixed width.
	fixedWidth *fixedWidthFormat
	zone       *datetime.Zone
}

const (
	zoneFields = 1<<fieldZoneName | 1<<fieldZoneOffset | 1<<fieldZoneHour | 1<<fieldZoneMinute
	timeFields = 1<<fieldMeridiem | 1<<fieldHour12 | 1<<fieldHour24 | 1<<fieldMinute | 1<<fieldSecond | 1<<fieldDaySecond
	// calendarFields are invalid for an interval.
	calendarFields = zoneFields | 1<<fieldEra | 1<<fieldMonthName | 1<<fieldDayName | 1<<fieldWeekday | 1<<fieldISOWeekday
)

func compileDateFormat(source string) (*dateFormat, error) {
	t := new(dateFormat)
	for source != "" {
		source = t.compileNextNode(source)
	}
	for i := range t.nodes {
		n := &t.nodes[i]
		t.fields |= 1 << n.field
		n.delimited = n.unpadded || n.ordinal || i+1 == len(t.nodes) || !t.nodes[i+1].startsWithDigit()
	}
	t.fixedWidth = newFixedWidthFormat(t.nodes)
	return t, nil
}

func (n *dateNode) startsWithDigit() bool {
	return n.field >= fieldHour12 || n.field == fieldLiteral && isDigit(n.text[0])
}

func (t *dateFormat) compileNextNode(source string) (rest string) {
	var n dateNode
	var translated bool
	if source, _, n.unpadded = cutKeyword(source, "FM"); !n.unpadded {
		source, _, translated = cutKeyword(source, "TM")
	}
	if rest, ok := n.cutDateKeyword(source); ok {
		n.unpadded = n.unpadded || translated && (n.field == fieldMonthName || n.field == fieldDayName)
		if rest, n.ordinalCase, n.ordinal = cutKeyword(rest, "TH"); !n.ordinal {
			rest = strings.TrimPrefix(rest, "SP")
		}
		t.nodes = append(t.nodes, n)
		return rest
	}
	if source == "" {
		return ""
	}
	literal, rest, quoted := cutLiteral(source)
	for _, c := range literal {
		n = dateNode{field: fieldLiteral, text: string(c)}
		if !quoted && isSeparator(n.text[0]) {
			n.field = fieldSeparator
		}
		t.nodes = append(t.nodes, n)
	}
	return rest
}

func (n *dateNode) cutDateKeyword(source string) (rest string, ok bool) {
	for _, k := range dateKeywords {
		rest, n.wordCase, ok = cutKeyword(source, k.name)
		if !ok && (k.field == fieldMonthName || k.field == fieldDayName) {
			rest, ok = strings.CutPrefix(source, k.name[:1]+strings.ToLower(k.name[1:]))
			n.wordCase = titleCase
		}
		if ok {
			n.field, n.text, n.width = k.field, k.name, k.width
			return rest, true
		}
	}
	return source, false
}

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

func isSeparator(c byte) bool {
	return isSpace(c) || c > ' ' && c <= '~' && !isDigit(c) && (c|0x20)-'a' > 'z'-'a'
}
