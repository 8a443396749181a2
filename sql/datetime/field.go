package datetime

import "strings"

// Field identifies a component of a date, time or interval, as in EXTRACT.
type Field uint8

// The fields. Those up to FieldMillennium are also units of duration, in ascending order.
const (
	FieldMicrosecond Field = iota + 1
	FieldMillisecond
	FieldSecond
	FieldMinute
	FieldHour
	FieldDay
	FieldWeek
	FieldMonth
	FieldQuarter
	FieldYear
	FieldDecade
	FieldCentury
	FieldMillennium
	FieldZone
	FieldZoneHour
	FieldZoneMinute
	FieldWeekday
	FieldISOWeekday
	FieldYearDay
	FieldISOYear
	FieldJulian
	FieldEpoch
)

// Micros returns the duration of f in microseconds. f must be at most FieldDay.
func (f Field) Micros() int64 { return [...]int64{0, 1, Millisecond, Second, Minute, Hour, Day}[f] }

// unitPrefixLength is the number of significant bytes in a unit name, so "microsecond" equals "microseconds".
const unitPrefixLength = 10

// LookupUnit returns the field called name in interval input and date_trunc, or zero if there is none.
func LookupUnit(name string) Field {
	switch strings.ToLower(name[:min(len(name), unitPrefixLength)]) {
	case "microsecon", "us", "usec", "usecs", "usecond", "useconds":
		return FieldMicrosecond
	case "millisecon", "ms", "msec", "msecs", "msecond", "mseconds":
		return FieldMillisecond
	case "second", "seconds", "s", "sec", "secs":
		return FieldSecond
	case "minute", "minutes", "m", "min", "mins":
		return FieldMinute
	case "hour", "hours", "h", "hr", "hrs":
		return FieldHour
	case "day", "days", "d":
		return FieldDay
	case "week", "weeks", "w":
		return FieldWeek
	case "month", "months", "mon", "mons":
		return FieldMonth
	case "quarter", "qtr":
		return FieldQuarter
	case "year", "years", "y", "yr", "yrs":
		return FieldYear
	case "decade", "decades", "dec", "decs":
		return FieldDecade
	case "century", "centuries", "c", "cent":
		return FieldCentury
	case "millennium", "millennia", "mil", "mils":
		return FieldMillennium
	case "timezone":
		return FieldZone
	case "timezone_h":
		return FieldZoneHour
	case "timezone_m":
		return FieldZoneMinute
	default:
		return 0
	}
}

// LookupField returns the field called name in EXTRACT, or zero if there is none.
func LookupField(name string) Field {
	switch strings.ToLower(name) {
	case "dow":
		return FieldWeekday
	case "isodow":
		return FieldISOWeekday
	case "doy":
		return FieldYearDay
	case "isoyear":
		return FieldISOYear
	case "julian", "j", "jd":
		return FieldJulian
	case "epoch":
		return FieldEpoch
	case "mm":
		return FieldMinute
	default:
		return LookupUnit(name)
	}
}
