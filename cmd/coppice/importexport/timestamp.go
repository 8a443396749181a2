package importexport

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/datetime"
)

// dateOrderSet is a bit set of the possible orders of day, month and year in a date.
type dateOrderSet uint8

const (
	dayFirst dateOrderSet = 1 << iota
	monthFirst
	yearFirst
	anyOrder = dayFirst | monthFirst | yearFirst
)

var dateOrders = map[string]dateOrderSet{"": anyOrder, "dmy": dayFirst, "mdy": monthFirst, "ymd": yearFirst}

// parsedTimestamp is a field parsed as a date with an optional time of day.
type parsedTimestamp struct {
	// orders is the set of orders in which parts is a valid date. It is anyOrder if fixedOrder is set.
	orders dateOrderSet
	parts  [3]int
	// fixedOrder is the order of parts if the format determines it, and otherwise 0.
	fixedOrder  dateOrderSet
	timeOfDay   string
	hasTimeZone bool
	// isDotted is set if the separator is a point. The default order is then dayFirst.
	isDotted bool
}

var (
	timeOfDayPattern = regexp.MustCompile(
		`(?i)^\d{1,2}:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?:\pZ?[ap]m)?( ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?$`)
	timeNormalizer = strings.NewReplacer(",", ".", "\u00a0", " ", "\u202f", " ")
	// namedMonthPattern matches dates such as 31 Jan 2024, 31-Jan-24, 31JAN2024, Wednesday, January 31, 2024 and
	// 2024-Jan-31.
	namedMonthPattern = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?:` +
		`(?:(\d{1,2})(?:st|nd|rd|th|\.)?[ /-]?(\pL{3,10})\.?,?[ /-]?|(\pL{3,10})\.?[ /-](\d{1,2})(?:st|nd|rd|th)?(?:, ?|[ /-]))(\d{4}|\d\d)\b` +
		`|(\d{4})[ /-](\pL{3,10})[ /-](\d{1,2})\b)`)
	// monthNames has the English name, then the distinct German, French and Spanish names. A prefix of a name also
	// matches.
	monthNames = [12][]string{
		{"january", "januar", "janvier", "enero"}, {"february", "februar", "février", "febrero"},
		{"march", "märz", "mrz", "mars", "marzo"},
		{"april", "avril", "abril"}, {"may", "mai", "mayo"}, {"june", "juni", "juin", "junio"},
		{"july", "juli", "juillet", "julio"},
		{"august", "août", "agosto"}, {"september", "septembre", "septiembre"},
		{"october", "oktober", "octobre", "octubre"},
		{"november", "novembre", "noviembre"}, {"december", "dezember", "décembre", "diciembre"},
	}
)

func parseIntOrZero(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// expandTwoDigitYear maps a year below 100 to the range 1970 to 2069, as PostgreSQL does.
func expandTwoDigitYear(year int) int {
	switch {
	case year < 70:
		return year + 2000
	case year < 100:
		return year + 1900
	}
	return year
}

func parseTimestamp(field string) parsedTimestamp {
	m, rest := parseNumericDate(field)
	if m.orders == 0 {
		m, rest = parseNamedMonthDate(field)
	}
	if m.orders != 0 && rest != "" {
		m.timeOfDay = strings.TrimLeft(rest, " ,T")
		if m.timeOfDay == rest {
			return parsedTimestamp{}
		}
		if !isISOTime(m.timeOfDay) {
			match := timeOfDayPattern.FindStringSubmatch(m.timeOfDay)
			if match == nil {
				return parsedTimestamp{}
			}
			m.timeOfDay, m.hasTimeZone = timeNormalizer.Replace(m.timeOfDay), match[1] != ""
		}
	}
	for order := dayFirst; order <= yearFirst; order <<= 1 {
		if m.orders&order != 0 && !m.buildCivilDate(order).IsValid() {
			m.orders &^= order
		}
	}
	return m
}

// isISOTime is the fast path for the most common match of timeOfDayPattern: HH:MM:SS with an optional fraction.
func isISOTime(text string) bool {
	wholeSeconds, fraction, hasFraction := strings.Cut(text, ".")
	if digits, rest := cutDigits(fraction); rest != "" || hasFraction && digits == "" ||
		len(wholeSeconds) != len("05:06:07") {
		return false
	}
	const maxDigits = "99:59:69"
	for i := range len(wholeSeconds) {
		if wholeSeconds[i] > maxDigits[i] || wholeSeconds[i] < "00:00:00"[i] {
			return false
		}
	}
	return true
}

func parseNumericDate(field string) (m parsedTimestamp, rest string) {
	first, rest := cutDigits(field)
	if first == "" || rest == "" || !strings.ContainsAny(rest[:1], "-/.") {
		return m, ""
	}
	separator := rest[:1]
	second, rest := cutDigits(rest[1:])
	rest, repeated := strings.CutPrefix(rest, separator)
	third, rest := cutDigits(rest)
	m.parts = [3]int{parseIntOrZero(first), parseIntOrZero(second), parseIntOrZero(third)}
	switch short := len(first) == 2 && len(second) == 2 && len(third) == 2; {
	case !repeated || second == "" || len(second) > 2 || third == "":
	case len(first) == 4 && len(third) <= 2:
		m.orders, m.fixedOrder = anyOrder, yearFirst
	case len(first) > 2 || len(third) != 4 && len(third) != 2:
	case separator == "." && (short || len(third) == 4):
		m.orders, m.isDotted = dayFirst|monthFirst, true
	case separator == "-" && short:
		m.orders = anyOrder
	case separator == "/" || len(third) == 4:
		m.orders = dayFirst | monthFirst
	}
	if m.fixedOrder == 0 && len(third) == 4 && m.parts[2] < 100 || len(first) == 4 && m.parts[0] < 100 {
		m.orders = 0
	}
	return m, rest
}

func parseNamedMonthDate(field string) (m parsedTimestamp, rest string) {
	const maxLength = 64
	if len(field) < len("1Jan2024") || len(field) > maxLength || !strings.ContainsAny(field, "0123456789") {
		return m, ""
	}
	match := namedMonthPattern.FindStringSubmatch(field)
	if match == nil {
		return m, ""
	}
	name := strings.ToLower(match[2] + match[3] + match[7])
	for month, names := range monthNames {
		if !slices.ContainsFunc(names, func(full string) bool { return strings.HasPrefix(full, name) }) {
			continue
		}
		if m.orders != 0 { // ambiguous prefix, such as "jui"
			return parsedTimestamp{}, ""
		}
		m = parsedTimestamp{
			orders: anyOrder, fixedOrder: dayFirst, parts: [3]int{
				parseIntOrZero(match[1] + match[4] + match[8]), month + 1, parseIntOrZero(match[5] + match[6]),
			},
		}
	}
	return m, field[len(match[0]):]
}

// buildCivilDate interprets m.parts in the given order, unless m.fixedOrder overrides it.
func (m parsedTimestamp) buildCivilDate(order dateOrderSet) datetime.CivilDate {
	if m.fixedOrder != 0 {
		order = m.fixedOrder
	}
	switch p := m.parts; order {
	case dayFirst:
		return datetime.CivilDate{Year: expandTwoDigitYear(p[2]), Month: p[1], Day: p[0]}
	case monthFirst:
		return datetime.CivilDate{Year: expandTwoDigitYear(p[2]), Month: p[0], Day: p[1]}
	default:
		return datetime.CivilDate{Year: expandTwoDigitYear(p[0]), Month: p[1], Day: p[2]}
	}
}

// isAmbiguous reports whether two of m.orders produce different dates. A dotted date is never ambiguous.
func (m parsedTimestamp) isAmbiguous() bool {
	first := m.orders & -m.orders
	for order := first << 1; order <= yearFirst; order <<= 1 {
		if m.orders&order != 0 && m.buildCivilDate(order) != m.buildCivilDate(first) && !m.isDotted {
			return true
		}
	}
	return false
}

func (m parsedTimestamp) appendISO(dst []byte, order dateOrderSet) []byte {
	date := m.buildCivilDate(order)
	dst = append(datetime.AppendZeroPadded(dst, int64(date.Year), 4), '-')
	dst = append(datetime.AppendZeroPadded(dst, int64(date.Month), 2), '-')
	dst = datetime.AppendZeroPadded(dst, int64(date.Day), 2)
	if m.timeOfDay != "" {
		dst = append(append(dst, ' '), m.timeOfDay...)
	}
	return dst
}
