package datetime

import (
	"math"
	"time"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Durations in microseconds.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
)

// The infinity sentinels are outside the valid ranges, so integer comparison orders them correctly.
const (
	DateInfinity         = math.MaxInt32
	DateNegInfinity      = math.MinInt32
	TimestampInfinity    = math.MaxInt64
	TimestampNegInfinity = math.MinInt64
)

// Epochs and range bounds, in days since 2000-01-01.
const (
	// JulianEpoch is Julian day zero, 4714-11-24 BC, and the first date and timestamp.
	JulianEpoch = -2451545
	// UnixEpoch is 1970-01-01.
	UnixEpoch = -10957
	// TimestampEnd is 294277-01-01, the exclusive upper bound of timestamps.
	TimestampEnd = 106751983
	// dateEnd is 5874898-01-01, the exclusive upper bound of dates.
	dateEnd = 2145031949
)

const (
	secondsPerDay = Day / Second
	// DaysPerMonth is the month length in interval arithmetic.
	DaysPerMonth    = 30
	minDaysPerMonth = 28

	// The conversions count unsigned days from a March 1 that precedes all valid dates, so a leap day is the last day
	// of its year and every division is an unsigned division by a constant.
	daysPerEra         = 146097
	shiftEras          = 1 << 24
	shiftYears         = 400 * shiftEras
	shiftDays          = daysPerEra*shiftEras + 730425
	daysMarchToJanuary = 306
)

// The errors for results outside a type's range.
var (
	ErrDateRange      = pgerr.New(pgerr.DatetimeFieldOverflow, "date out of range")
	ErrTimestampRange = pgerr.New(pgerr.DatetimeFieldOverflow, "timestamp out of range")
	ErrIntervalRange  = pgerr.New(pgerr.DatetimeFieldOverflow, "interval out of range")
)

// MonthNames and DayNames are in English. Days start with Sunday.
var (
	MonthNames = [12]string{
		"January", "February", "March", "April", "May", "June",
		"July", "August", "September", "October", "November", "December",
	}
	DayNames = [7]string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
)

// CivilDate is a proleptic Gregorian year, month and day.
type CivilDate struct{ Year, Month, Day int }

// ConvertToCivilDate converts a finite date to its year, month and day.
func ConvertToCivilDate(date int64) CivilDate {
	year, day := computeMarchYear(date)
	packed := 2141*day + 197913
	yearCarry := computeYearCarry(day)
	return CivilDate{year + yearCarry, int(packed>>16) - 12*yearCarry, int(packed&0xFFFF/2141) + 1}
}

// ExtractYear returns the year of a finite date.
func ExtractYear(date int64) int {
	year, day := computeMarchYear(date)
	return year + computeYearCarry(day)
}

// computeMarchYear returns the year of the latest March 1 on or before date, and the number of days since that day.
func computeMarchYear(date int64) (year int, day uint32) {
	quarters := 4*uint64(date+shiftDays) + 3
	ofCentury := uint32(quarters%daysPerEra) | 3
	return int(quarters/daysPerEra*100) + int(ofCentury/1461) - shiftYears, ofCentury % 1461 / 4
}

// computeYearCarry returns 1 if day, counted from March 1, is in January or February, and 0 otherwise. It is
// branch-free because unsorted dates would cause branch mispredictions.
func computeYearCarry(day uint32) int { return int((daysMarchToJanuary - 1 - day) >> 31) }

// ToDate returns c in days since 2000-01-01. c.Month must be valid; a c.Day beyond the month's length carries into the
// next month.
func (c CivilDate) ToDate() int64 {
	yearBorrow := uint64(c.Month-3) >> 63 // 1 in January and February, computed branch-free
	year, month := uint64(c.Year+shiftYears)-yearBorrow, uint64(c.Month)+12*yearBorrow
	century := year / 100
	return int64(1461*year/4-century+century/4+(979*month-2919)/32) + int64(c.Day) - 1 - shiftDays
}

// IsValid reports whether c.Month and c.Day are in range for c.Year.
func (c CivilDate) IsValid() bool {
	return c.Month >= 1 && c.Month <= 12 && c.Day >= 1 &&
		(c.Day <= minDaysPerMonth || c.Day <= CountDaysInMonth(c.Year, c.Month))
}

// CountDaysInMonth returns the number of days in month (1 to 12) of year.
func CountDaysInMonth(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month>>3)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	default:
		return 28
	}
}

// ComputeYearStart returns the date of January 1 of year.
func ComputeYearStart(year int) int64 { return CivilDate{year, 1, 1}.ToDate() }

// ExtractWeekday returns the day of the week of date, from 0 (Sunday) to 6 (Saturday).
func ExtractWeekday(date int64) int { return int(uint64(date+shiftDays+3) % 7) }

// ExtractISOWeekday returns the day of the week of date, from 1 (Monday) to 7 (Sunday).
func ExtractISOWeekday(date int64) int { return ExtractWeekday(date-1) + 1 }

// ExtractDayOfYear returns the 1-based day of the year of date.
func ExtractDayOfYear(date int64) int { return int(date-ComputeYearStart(ExtractYear(date))) + 1 }

// TruncateToWeek returns the Monday of the ISO week that contains date.
func TruncateToWeek(date int64) int64 { return date - int64(ExtractWeekday(date-1)) }

// ExtractISOWeek returns the ISO 8601 year and week of a date. A week belongs to the year of its Thursday.
func ExtractISOWeek(date int64) (year, week int) {
	thursday := TruncateToWeek(date) + 3
	year = ExtractYear(thursday)
	return year, int(thursday-ComputeYearStart(year))/7 + 1
}

// ComputeISOYearStart returns the Monday of an ISO year's first week.
func ComputeISOYearStart(year int) int64 { return TruncateToWeek(ComputeYearStart(year) + 3) }

// ConvertToEraYear converts an astronomical year to the positive year number that is printed with AD or BC.
func ConvertToEraYear(year int) int {
	if year <= 0 {
		return 1 - year
	}
	return year
}

// DivideFloor returns a / b rounded toward negative infinity. b must be positive.
func DivideFloor(a, b int64) int64 {
	quotient := a / b
	return quotient + (a-quotient*b)>>63
}

// SplitTimestamp splits a finite timestamp into its date and time of day.
func SplitTimestamp(timestamp int64) (date, timeOfDay int64) {
	date = DivideFloor(timestamp, Day)
	return date, timestamp - date*Day
}

// JoinTimestamp is the inverse of SplitTimestamp. The result may be a few days out of range, because applying a zone
// offset can still make it valid: pass it to [CheckTimestamp] or [Zone.ToInstant].
func JoinTimestamp(date, timeOfDay int64) (int64, error) {
	const marginDays = 2
	if date < JulianEpoch-marginDays || date > TimestampEnd+marginDays {
		return 0, ErrTimestampRange
	}
	timestamp, ok := addChecked(date*Day, timeOfDay)
	if !ok {
		return 0, ErrTimestampRange
	}
	return timestamp, nil
}

// IsValidDate reports whether a date is finite and in range.
func IsValidDate(date int64) bool { return uint64(date-JulianEpoch) < dateEnd-JulianEpoch }

// IsValidTimestamp reports whether a timestamp is finite and in range.
func IsValidTimestamp(timestamp int64) bool {
	return timestamp >= JulianEpoch*Day && timestamp < TimestampEnd*Day
}

// CheckTimestamp returns timestamp and err unchanged, or ErrTimestampRange if err is nil and timestamp is out of range.
func CheckTimestamp(timestamp int64, err error) (int64, error) {
	if err == nil && !IsValidTimestamp(timestamp) {
		return 0, ErrTimestampRange
	}
	return timestamp, err
}

// IsInfiniteDate reports whether a date is one of the infinities.
func IsInfiniteDate(date int64) bool { return date == DateInfinity || date == DateNegInfinity }

// IsInfiniteTimestamp reports whether a timestamp is one of the infinities.
func IsInfiniteTimestamp(timestamp int64) bool {
	return timestamp == TimestampInfinity || timestamp == TimestampNegInfinity
}

// ConvertDateToTimestamp returns the timestamp of midnight at the start of date.
func ConvertDateToTimestamp(date int64) (int64, error) {
	switch {
	case date == DateNegInfinity:
		return TimestampNegInfinity, nil
	case date < TimestampEnd:
		return date * Day, nil
	case date == DateInfinity:
		return TimestampInfinity, nil
	default:
		return 0, pgerr.New(pgerr.DatetimeFieldOverflow, "date out of range for timestamp")
	}
}

// ExtractDate returns the date that contains timestamp, and preserves infinities.
func ExtractDate(timestamp int64) int64 {
	switch timestamp {
	case TimestampInfinity:
		return DateInfinity
	case TimestampNegInfinity:
		return DateNegInfinity
	default:
		return DivideFloor(timestamp, Day)
	}
}

// ConvertGoTime converts t to a timestamptz.
func ConvertGoTime(t time.Time) int64 { return t.UnixMicro() + UnixEpoch*Day }

// MaxPrecision is the maximum number of fractional digits of a second.
const MaxPrecision = 6

// RoundMicros rounds micros to precision fractional digits of a second, half away from zero. It returns false on
// overflow.
func RoundMicros(micros int64, precision int) (int64, bool) {
	unit := [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[precision]
	half := unit / 2
	if micros < 0 {
		half = -half
	}
	micros, ok := addChecked(micros, half)
	return micros / unit * unit, ok
}

func addChecked(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0)
}

func subtractChecked(a, b int64) (int64, bool) {
	difference := a - b
	return difference, (difference < a) == (b > 0)
}

// multiplyAddChecked returns sum + a*scale, and false on overflow. scale must be positive.
func multiplyAddChecked(sum, a, scale int64) (int64, bool) {
	product := a * scale
	sum, ok := addChecked(sum, product)
	return sum, ok && product/scale == a
}

func fitsInt32(i int64) bool { return i == int64(int32(i)) }
