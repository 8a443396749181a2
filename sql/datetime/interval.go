package datetime

import (
	"math"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Interval is a duration with three components that have no exact conversion: months vary in days, and days vary in
// hours at DST transitions.
type Interval struct {
	Months, Days int32
	Micros       int64
}

// MakeInterval returns an Interval, or ErrIntervalRange if months or days overflows int32.
func MakeInterval(months, days, micros int64) (Interval, error) {
	if !fitsInt32(months) || !fitsInt32(days) {
		return Interval{}, ErrIntervalRange
	}
	return Interval{int32(months), int32(days), micros}, nil
}

// ComputeSpan returns the comparison key of v: whole days, with 30 days per month and 24 hours per day, and a
// non-negative remainder in microseconds.
func (v Interval) ComputeSpan() (days, micros int64) {
	days, micros = SplitTimestamp(v.Micros)
	return days + int64(v.Months)*DaysPerMonth + int64(v.Days), micros
}

// Add returns v + w.
func (v Interval) Add(w Interval) (Interval, error) {
	micros, ok := addChecked(v.Micros, w.Micros)
	if !ok {
		return Interval{}, ErrIntervalRange
	}
	return MakeInterval(int64(v.Months)+int64(w.Months), int64(v.Days)+int64(w.Days), micros)
}

// Sub returns v - w.
func (v Interval) Sub(w Interval) (Interval, error) {
	micros, ok := subtractChecked(v.Micros, w.Micros)
	if !ok {
		return Interval{}, ErrIntervalRange
	}
	return MakeInterval(int64(v.Months)-int64(w.Months), int64(v.Days)-int64(w.Days), micros)
}

// Neg returns -v.
func (v Interval) Neg() (Interval, error) { return Interval{}.Sub(v) }

// Mul returns v × factor.
func (v Interval) Mul(factor float64) (Interval, error) {
	return cascadeFractions(float64(v.Months)*factor, float64(v.Days)*factor, float64(v.Micros)*factor)
}

// Div returns v / divisor.
func (v Interval) Div(divisor float64) (Interval, error) {
	if divisor == 0 {
		return Interval{}, pgerr.New(pgerr.DivisionByZero, "division by zero")
	}
	return cascadeFractions(float64(v.Months)/divisor, float64(v.Days)/divisor, float64(v.Micros)/divisor)
}

// cascadeFractions converts the fractional parts of months and days to the smaller components, and never carries
// upward. Each fraction is first rounded to six decimal digits, so that a tenth of 30 days is exactly 3 days. The
// float64 conversions prevent fused multiply-add, which would round differently on some processors.
func cascadeFractions(months, days, micros float64) (Interval, error) {
	if !isInIntegerRange(months, math.MinInt32) || !isInIntegerRange(days, math.MinInt32) {
		return Interval{}, ErrIntervalRange
	}
	roundToSixDigits := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	wholeMonths, partMonth := math.Modf(months)
	wholeDays, partDay := math.Modf(days)
	monthDays := roundToSixDigits(partMonth * DaysPerMonth)
	seconds := roundToSixDigits((partDay + monthDays - math.Trunc(monthDays)) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	micros = math.RoundToEven(micros + float64((seconds-float64(carried*secondsPerDay))*Second))
	if !isInIntegerRange(micros, math.MinInt64) {
		return Interval{}, ErrIntervalRange
	}
	return MakeInterval(int64(wholeMonths), int64(wholeDays+carried+math.Trunc(monthDays)), int64(micros))
}

// isInIntegerRange reports whether f fits the signed integer type whose smallest value is minimum. It is false for NaN.
func isInIntegerRange(f, minimum float64) bool { return f >= minimum && f < -minimum }

// carryUnits carries multiples of unit from low to high, and normalizes both to the same sign.
func carryUnits(high, low, unit int64) (int64, int64) {
	high, low = high+low/unit, low%unit
	switch {
	case high > 0 && low < 0:
		return high - 1, low + unit
	case high < 0 && low > 0:
		return high + 1, low - unit
	default:
		return high, low
	}
}

// JustifyHours converts each 24 hours to a day.
func (v Interval) JustifyHours() (Interval, error) {
	days, micros := carryUnits(int64(v.Days), v.Micros, Day)
	return MakeInterval(int64(v.Months), days, micros)
}

// JustifyDays converts each 30 days to a month.
func (v Interval) JustifyDays() (Interval, error) {
	months, days := carryUnits(int64(v.Months), int64(v.Days), DaysPerMonth)
	return MakeInterval(months, days, v.Micros)
}

// Justify combines JustifyHours and JustifyDays, and normalizes all three components to the same sign.
func (v Interval) Justify() (Interval, error) {
	days, micros := carryUnits(int64(v.Months)*DaysPerMonth+int64(v.Days), v.Micros, Day)
	return MakeInterval(days/DaysPerMonth, days%DaysPerMonth, micros)
}

// Truncate zeroes the fields of v that are smaller than unit, which must not be FieldWeek.
func (v Interval) Truncate(unit Field) Interval {
	switch {
	case unit < FieldDay:
		v.Micros -= v.Micros % unit.Micros()
	case unit == FieldDay:
		v.Micros = 0
	default:
		v = Interval{Months: v.Months - v.Months%int32(unit.Months())}
	}
	return v
}

// Months returns the duration of f in months. f must be from FieldMonth to FieldMillennium.
func (f Field) Months() int64 { return [...]int64{1, 3, 12, 120, 1200, 12000}[f-FieldMonth] }

// FieldSet is the qualifier of an interval type, such as DAY TO SECOND, in PostgreSQL's typmod bit layout.
type FieldSet int32

// The members of a FieldSet.
const (
	SetMonth  FieldSet = 1 << 1
	SetYear   FieldSet = 1 << 2
	SetDay    FieldSet = 1 << 3
	SetHour   FieldSet = 1 << 10
	SetMinute FieldSet = 1 << 11
	SetSecond FieldSet = 1 << 12
	AllFields FieldSet = 0x7FFF
)

// SmallestField returns the smallest field in the set.
func (s FieldSet) SmallestField() Field {
	switch {
	case s&SetSecond != 0:
		return FieldSecond
	case s&SetMinute != 0:
		return FieldMinute
	case s&SetHour != 0:
		return FieldHour
	case s&SetDay != 0:
		return FieldDay
	case s&SetMonth != 0:
		return FieldMonth
	default:
		return FieldYear
	}
}

// Qualifier returns s in SQL syntax, or "" if s is not a valid interval qualifier.
func (s FieldSet) Qualifier() string {
	switch s {
	case SetYear:
		return "year"
	case SetMonth:
		return "month"
	case SetDay:
		return "day"
	case SetHour:
		return "hour"
	case SetMinute:
		return "minute"
	case SetSecond:
		return "second"
	case SetYear | SetMonth:
		return "year to month"
	case SetDay | SetHour:
		return "day to hour"
	case SetDay | SetHour | SetMinute:
		return "day to minute"
	case SetDay | SetHour | SetMinute | SetSecond:
		return "day to second"
	case SetHour | SetMinute:
		return "hour to minute"
	case SetHour | SetMinute | SetSecond:
		return "hour to second"
	case SetMinute | SetSecond:
		return "minute to second"
	default:
		return ""
	}
}
