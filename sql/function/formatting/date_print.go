package formatting

import (
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/text"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	const nullable, session = function.ReturnsNull, function.ReadsSession
	registerToChar(types.Date, nullable|session, nil, newToCharKernel(compileDateFormat, formatDate))
	registerToChar(types.Timestamp, nullable, nil, newToCharKernel(compileDateFormat, formatTimestamp))
	registerToChar(types.TimestampTZ, nullable|session, nil, newToCharKernel(compileDateFormat, formatTimestampTZ))
	registerToChar(types.Interval, nullable, newFormatValidator(compileIntervalFormat),
		newToCharKernel(compileIntervalFormat, formatInterval))
}

func newFormatValidator[T any](compile func(string) (T, error)) func(string) bool {
	return func(source string) bool {
		_, err := compile(source)
		return err == nil
	}
}

func compileIntervalFormat(source string) (*dateFormat, error) {
	t, err := compileDateFormat(source)
	if t.fields&calendarFields != 0 {
		return nil, pgerr.New(pgerr.InvalidDatetimeFormat, "invalid format specification for an interval value").
			WithHint("An interval has no weekday, month name, era or zone.")
	}
	return t, err
}

func (t *dateFormat) getSessionZone(call *function.Call) *datetime.Zone {
	if !t.zone.HasLocation(call.Env.Zone) {
		t.zone = new(datetime.NewZone(call.Env.Zone))
	}
	return t.zone
}

// dateTimeFields holds the fields of a timestamp in local time, or of an interval, whose fields may be negative.
type dateTimeFields struct {
	datetime.CivilDate
	date, timeOfDay int64
	isInterval      bool
	offset          int64
	zoneName        string
}

// formatDate converts to timestamptz, as PostgreSQL does, only if the format pattern has time or zone fields.
func formatDate(call *function.Call, dst []byte, t *dateFormat, dates *vector.Vector, row int) ([]byte, bool) {
	date := dates.Ints[row]
	if t.fields&(zoneFields|timeFields) != 0 {
		if instant, err := t.getSessionZone(call).MakeInstant(date, 0); err == nil {
			return t.formatInstant(dst, t.zone, instant)
		}
	}
	if datetime.IsInfiniteDate(date) {
		return dst, false
	}
	return t.formatFields(dst, &dateTimeFields{CivilDate: datetime.ConvertToCivilDate(date), date: date})
}

func formatTimestamp(_ *function.Call, dst []byte, t *dateFormat, timestamps *vector.Vector, row int) ([]byte, bool) {
	return t.formatInstant(dst, nil, timestamps.Ints[row])
}

func formatTimestampTZ(
	call *function.Call, dst []byte, t *dateFormat, instants *vector.Vector, row int,
) ([]byte, bool) {
	return t.formatInstant(dst, t.getSessionZone(call), instants.Ints[row])
}

func (t *dateFormat) formatInstant(dst []byte, zone *datetime.Zone, instant int64) ([]byte, bool) {
	if datetime.IsInfiniteTimestamp(instant) {
		return dst, false
	}
	var p dateTimeFields
	if zone != nil {
		p.offset = zone.FindOffset(instant)
		if t.fields&(1<<fieldZoneName) != 0 {
			p.zoneName = zone.FindAbbreviation(instant)
		}
	}
	p.date, p.timeOfDay = datetime.SplitTimestamp(instant + p.offset*datetime.Second)
	p.CivilDate = datetime.ConvertToCivilDate(p.date)
	return t.formatFields(dst, &p)
}

func formatInterval(_ *function.Call, dst []byte, t *dateFormat, intervals *vector.Vector, row int) ([]byte, bool) {
	v := intervals.Int128s[row].UnpackInterval()
	c := datetime.CivilDate{Year: int(v.Months / 12), Month: int(v.Months % 12), Day: int(v.Days)}
	date := datetime.CivilDate{Year: c.Year - 1 + (c.Month+11)/12, Month: (c.Month+11)%12 + 1, Day: c.Day}.ToDate()
	return t.formatFields(dst, &dateTimeFields{CivilDate: c, date: date, timeOfDay: v.Micros, isInterval: true})
}

// formatFields appends p to dst. It returns false for an empty format pattern, whose result is NULL.
func (t *dateFormat) formatFields(dst []byte, p *dateTimeFields) ([]byte, bool) {
	if t.fixedWidth != nil && !p.isInterval && p.Year >= 1 && p.Year <= 9999 {
		return t.fixedWidth.formatFields(dst, p), len(t.nodes) > 0
	}
	for i := range t.nodes {
		switch n := &t.nodes[i]; {
		case n.field <= fieldSeparator && len(n.text) == 1:
			dst = append(dst, n.text[0])
		case n.field >= fieldHour12:
			dst = n.appendNumber(dst, p)
		default:
			dst = n.appendWord(dst, p)
		}
	}
	return dst, len(t.nodes) > 0
}

func (n *dateNode) appendNumber(dst []byte, p *dateTimeFields) []byte {
	start, value, width := len(dst), n.getFieldValue(p), n.width
	switch {
	case n.field == fieldQuarter && p.Month == 0:
		return dst
	case n.field == fieldMillisecond, n.field == fieldMicrosecond, n.field == fieldFraction:
	case n.unpadded, n.field == fieldDaySecond:
		width = 1
	}
	if value < 0 {
		dst = append(dst, '-')
		value = -value
		// The width of these fields includes the sign.
		if n.field >= fieldYearWeek || n.field >= fieldMillisecond && n.field <= fieldFraction {
			width--
		}
	}
	if n.field == fieldGroupedYear {
		dst = append(datetime.AppendZeroPadded(dst, value/1000, 1), ',')
		value, width = value%1000, 3
	}
	dst = datetime.AppendZeroPadded(dst, value, width)
	if n.ordinal {
		dst = appendWithCase(dst, getOrdinalSuffix(dst[start:]), n.ordinalCase)
	}
	return dst
}

func (n *dateNode) getFieldValue(p *dateTimeFields) int64 {
	switch n.field {
	case fieldHour12:
		if hour := p.timeOfDay / datetime.Hour % 12; hour != 0 {
			return hour
		}
		return 12
	case fieldHour24:
		return p.timeOfDay / datetime.Hour
	case fieldMinute:
		return p.timeOfDay / datetime.Minute % 60
	case fieldSecond:
		return p.timeOfDay / datetime.Second % 60
	case fieldMillisecond, fieldMicrosecond, fieldFraction:
		return p.timeOfDay % datetime.Second / decimal.GetPowerOfTen(int32(datetime.MaxPrecision-n.width))
	case fieldDaySecond:
		return p.timeOfDay / datetime.Second
	case fieldZoneMinute:
		return max(p.offset, -p.offset) / 60 % 60
	case fieldYear, fieldGroupedYear:
		return n.getYearDigits(p, p.Year)
	case fieldISOYear:
		year, _ := datetime.ExtractISOWeek(p.date)
		return n.getYearDigits(p, year)
	default:
		return int64(n.getCalendarValue(p))
	}
}

func (n *dateNode) getYearDigits(p *dateTimeFields, year int) int64 {
	if !p.isInterval {
		year = datetime.ConvertToEraYear(year)
	}
	if n.width < len("YYYY") {
		return int64(year) % decimal.GetPowerOfTen(int32(n.width))
	}
	return int64(year)
}

func (n *dateNode) getCalendarValue(p *dateTimeFields) int {
	switch n.field {
	case fieldMonth:
		return p.Month
	case fieldDay:
		return p.Day
	case fieldCentury:
		return p.computeCentury()
	case fieldQuarter:
		return (p.Month-1)/3 + 1
	case fieldYearWeek:
		return (p.computeYearDay()-1)/7 + 1
	case fieldMonthWeek:
		return (p.Day-1)/7 + 1
	case fieldYearDay:
		return p.computeYearDay()
	case fieldISOWeek:
		_, week := datetime.ExtractISOWeek(p.date)
		return week
	case fieldISOYearDay:
		_, week := datetime.ExtractISOWeek(p.date)
		return 7*(week-1) + datetime.ExtractISOWeekday(p.date)
	case fieldWeekday:
		return datetime.ExtractWeekday(p.date) + 1
	case fieldISOWeekday:
		return datetime.ExtractISOWeekday(p.date)
	default:
		return int(p.date - datetime.JulianEpoch)
	}
}

func (p *dateTimeFields) computeCentury() int {
	switch {
	case p.isInterval:
		return p.Year / 100
	case p.Year > 0:
		return (p.Year-1)/100 + 1
	default:
		return p.Year/100 - 1
	}
}

func (p *dateTimeFields) computeYearDay() int {
	if p.isInterval {
		return (12*p.Year+p.Month)*datetime.DaysPerMonth + p.Day
	}
	return datetime.ExtractDayOfYear(p.date)
}

// Meridiem and era indicators, without and with periods.
var (
	meridiems = [2][2]string{{"AM", "PM"}, {"A.M.", "P.M."}}
	eras      = [2][2]string{{"AD", "BC"}, {"A.D.", "B.C."}}
)

func (n *dateNode) selectWordPair(words *[2][2]string) []string { return words[n.width/len("A.M.")][:] }

func (n *dateNode) appendWord(dst []byte, p *dateTimeFields) []byte {
	var word string
	switch n.field {
	case fieldLiteral:
		return append(dst, n.text...)
	case fieldZoneOffset, fieldZoneHour:
		return n.appendOffset(dst, p.offset)
	case fieldMeridiem:
		word = n.selectWordPair(&meridiems)[types.BoolToInt(p.timeOfDay%datetime.Day >= 12*datetime.Hour)]
	case fieldEra:
		word = n.selectWordPair(&eras)[types.BoolToInt(p.Year <= 0)]
	case fieldMonthName:
		word = datetime.MonthNames[p.Month-1]
	case fieldDayName:
		word = datetime.DayNames[datetime.ExtractWeekday(p.date)]
	case fieldZoneName:
		return appendWithCase(dst, p.zoneName, n.wordCase)
	case fieldRomanMonth:
		switch {
		case p.Month > 0:
			word = romanMonths[p.Month-1]
		case p.Month < 0 || p.Year < 0: // negative intervals index from December
			word = romanMonths[(p.Month+12)%12]
		case p.Year > 0:
			word = romanMonths[11]
		default:
			return dst
		}
	}
	dst = appendWithCase(dst, word[:min(len(word), n.width)], n.wordCase)
	if !n.unpadded {
		dst = appendRepeated(dst, ' ', n.width-len(word))
	}
	return dst
}

func (n *dateNode) appendOffset(dst []byte, offset int64) []byte {
	sign, width := byte('+'), n.width
	if offset < 0 {
		sign, offset = '-', -offset
	}
	if n.unpadded && n.field == fieldZoneOffset {
		width = 1
	}
	dst = datetime.AppendZeroPadded(append(dst, sign), offset/3600, width)
	if n.field == fieldZoneOffset && offset%3600 != 0 {
		dst = datetime.AppendZeroPadded(append(dst, ':'), offset/60%60, 2)
	}
	return dst
}

func appendWithCase(dst []byte, word string, wordCase letterCase) []byte {
	switch wordCase {
	case upperCase:
		return text.AppendUpper(dst, word)
	case lowerCase:
		return text.AppendLower(dst, word)
	default:
		return append(dst, word...)
	}
}
