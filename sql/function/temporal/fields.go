package temporal

import (
	"math"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const (
	secondsPerDay = datetime.Day / datetime.Second
	// unixEpochOffset is added to a timestamp to get microseconds since 1970-01-01.
	unixEpochOffset = -datetime.UnixEpoch * datetime.Day
)

// mapInts is small enough to be inlined together with f, so each call site compiles to a loop without calls.
func mapInts(dst, src []int64, f func(int64) int64) {
	for i, v := range src[:len(dst)] {
		dst[i] = f(v)
	}
}

func readDateField(_ *function.Call, field datetime.Field, src *vector.Vector, dst []int64) {
	if timeFields.containsField(field) {
		clear(dst)
		return
	}
	extractDateField(field, src.Ints, dst)
}

// extractDateField stores field of each of dates in dst, which may alias dates.
func extractDateField(field datetime.Field, dates, dst []int64) {
	switch field {
	case datetime.FieldDay:
		mapInts(dst, dates, func(date int64) int64 { return int64(datetime.ConvertToCivilDate(date).Day) })
	case datetime.FieldMonth:
		mapInts(dst, dates, func(date int64) int64 { return int64(datetime.ConvertToCivilDate(date).Month) })
	case datetime.FieldQuarter:
		mapInts(dst, dates, func(date int64) int64 { return int64(datetime.ConvertToCivilDate(date).Month+2) / 3 })
	case datetime.FieldYear:
		mapInts(dst, dates, func(date int64) int64 { return skipYearZero(int64(datetime.ExtractYear(date))) })
	case datetime.FieldDecade:
		mapInts(dst, dates, func(date int64) int64 {
			return datetime.DivideFloor(int64(datetime.ExtractYear(date)), 10)
		})
	case datetime.FieldCentury, datetime.FieldMillennium:
		years := field.Months() / 12
		mapInts(dst, dates, func(date int64) int64 {
			return skipYearZero(datetime.DivideFloor(int64(datetime.ExtractYear(date))-1, years) + 1)
		})
	case datetime.FieldWeek:
		mapInts(dst, dates, func(date int64) int64 { _, week := datetime.ExtractISOWeek(date); return int64(week) })
	case datetime.FieldISOYear:
		mapInts(dst, dates, func(date int64) int64 {
			year, _ := datetime.ExtractISOWeek(date)
			return skipYearZero(int64(year))
		})
	case datetime.FieldWeekday:
		mapInts(dst, dates, func(date int64) int64 { return int64(datetime.ExtractWeekday(date)) })
	case datetime.FieldISOWeekday:
		mapInts(dst, dates, func(date int64) int64 { return int64(datetime.ExtractISOWeekday(date)) })
	case datetime.FieldYearDay:
		mapInts(dst, dates, func(date int64) int64 { return int64(datetime.ExtractDayOfYear(date)) })
	case datetime.FieldJulian:
		mapInts(dst, dates, func(date int64) int64 { return date - datetime.JulianEpoch })
	default:
		mapInts(dst, dates, func(date int64) int64 { return (date - datetime.UnixEpoch) * secondsPerDay })
	}
}

// skipYearZero converts an astronomical year or century n to BC/AD numbering, in which -1 precedes 1.
func skipYearZero(n int64) int64 {
	if n <= 0 {
		return n - 1
	}
	return n
}

// extractTimeField stores field of each time of day, or time part of an interval, in dst, which may alias timesOfDay.
func extractTimeField(field datetime.Field, timesOfDay, dst []int64) {
	switch field {
	case datetime.FieldHour:
		mapInts(dst, timesOfDay, func(timeOfDay int64) int64 { return timeOfDay / datetime.Hour })
	case datetime.FieldMinute:
		mapInts(dst, timesOfDay, func(timeOfDay int64) int64 { return timeOfDay / datetime.Minute % 60 })
	case datetime.FieldEpoch:
		copy(dst, timesOfDay)
	default: // Seconds, milliseconds and microseconds differ only in scale.
		mapInts(dst, timesOfDay, func(timeOfDay int64) int64 { return timeOfDay % datetime.Minute })
	}
}

func extractZoneField(field datetime.Field, offset int64) int64 {
	switch field {
	case datetime.FieldZoneHour:
		return offset / 3600
	case datetime.FieldZoneMinute:
		return offset / 60 % 60
	default:
		return offset
	}
}

func newTimestampExtractor(kind timestampKind, fields fieldSet) fieldExtractor {
	return fieldExtractor{
		t: kind.t, traits: kind.traits | function.ReturnsNull, fields: fields,
		needsSlowPath: needsTimestampSlowPath, isInfinite: datetime.IsInfiniteTimestamp,
		readField: func(call *function.Call, field datetime.Field, src *vector.Vector, dst []int64) {
			extractTimestampField(kind.getZone(call), field, src.Ints, dst)
		},
		computeExact: func(call *function.Call, field datetime.Field, v types.Value) decimal.Decimal {
			if field == datetime.FieldEpoch {
				return decimal.NewFixedPoint(v.Int, datetime.MaxPrecision).
					Add(decimal.NewFromInt(unixEpochOffset / datetime.Second))
			}
			date, timeOfDay := datetime.SplitTimestamp(kind.getZone(call).ToLocal(v.Int))
			fraction, _ := decimal.NewFromInt(timeOfDay).Div(decimal.NewFromInt(datetime.Day))
			return fraction.Add(decimal.NewFromInt(date - datetime.JulianEpoch))
		},
	}
}

func extractTimestampField(zone *datetime.Zone, field datetime.Field, instants, dst []int64) {
	switch {
	case field == datetime.FieldEpoch:
		mapInts(dst, instants, func(instant int64) int64 { return instant + unixEpochOffset })
	case zoneFields.containsField(field):
		mapInts(dst, instants, func(instant int64) int64 { return extractZoneField(field, zone.FindOffset(instant)) })
	case timeFields.containsField(field):
		mapInts(dst, convertToLocalTimes(zone, instants, dst), func(local int64) int64 {
			_, timeOfDay := datetime.SplitTimestamp(local)
			return timeOfDay
		})
		extractTimeField(field, dst, dst)
	default:
		mapInts(dst, convertToLocalTimes(zone, instants, dst), func(local int64) int64 {
			return datetime.DivideFloor(local, datetime.Day)
		})
		extractDateField(field, dst, dst)
	}
}

func needsTimestampSlowPath(field datetime.Field, src *vector.Vector) bool {
	if src.Bits >= 63 {
		for _, timestamp := range src.Ints {
			if timestamp == datetime.TimestampNegInfinity || timestamp > math.MaxInt64-unixEpochOffset {
				return true
			}
		}
	}
	return field == datetime.FieldJulian
}

func readTimeField(_ *function.Call, field datetime.Field, src *vector.Vector, dst []int64) {
	extractTimeField(field, src.Ints, dst)
}

func readTimeTZField(_ *function.Call, field datetime.Field, src *vector.Vector, dst []int64) {
	for i, zoned := range src.Int128s {
		switch t := zoned.UnpackTimeTZ(); {
		case zoneFields.containsField(field):
			dst[i] = extractZoneField(field, t.Offset)
		case field == datetime.FieldEpoch:
			dst[i] = t.TimeOfDay - t.Offset*datetime.Second
		default:
			dst[i] = t.TimeOfDay
		}
	}
	if timeFields.containsField(field) {
		extractTimeField(field, dst, dst)
	}
}

func readIntervalField(_ *function.Call, field datetime.Field, src *vector.Vector, dst []int64) {
	for i, packed := range src.Int128s {
		switch v := packed.UnpackInterval(); {
		case field == datetime.FieldEpoch:
			dst[i] = computeCalendarSeconds(v)*datetime.Second + v.Micros
		case field == datetime.FieldDay:
			dst[i] = int64(v.Days)
		case field == datetime.FieldMonth:
			dst[i] = int64(v.Months % 12)
		case field == datetime.FieldQuarter:
			dst[i] = int64(v.Months%12/3 + 1)
		case yearFields.containsField(field):
			dst[i] = int64(v.Months / int32(field.Months()))
		default:
			dst[i] = v.Micros
		}
	}
	if timeFields.containsField(field) {
		extractTimeField(field, dst, dst)
	}
}

// computeCalendarSeconds converts v.Months and v.Days to seconds, with 365.25 days per year.
func computeCalendarSeconds(v datetime.Interval) int64 {
	const secondsPerYear = 365.25 * secondsPerDay
	return int64(v.Months/12)*secondsPerYear + (int64(v.Months%12)*datetime.DaysPerMonth+int64(v.Days))*secondsPerDay
}

func computeExactIntervalEpoch(_ *function.Call, _ datetime.Field, value types.Value) decimal.Decimal {
	v := value.Int128.UnpackInterval()
	return decimal.NewFromInt(computeCalendarSeconds(v)).Add(decimal.NewFixedPoint(v.Micros, datetime.MaxPrecision))
}

func needsIntervalSlowPath(field datetime.Field, src *vector.Vector) bool {
	if field != datetime.FieldEpoch {
		return false
	}
	const limit = math.MaxInt64 / 2 / datetime.Second
	for _, packed := range src.Int128s {
		v := packed.UnpackInterval()
		if a, b := computeCalendarSeconds(v), v.Micros/datetime.Second; max(a, -a, b, -b) >= limit {
			return true
		}
	}
	return false
}
