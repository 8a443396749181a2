package formatting

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	text := types.Text
	function.Register(
		function.DefineScalar(function.NewSignature("to_date", types.Date, text), function.CanFail,
			function.LiftUnary(evalToDateWithoutFormat)),
		function.DefineScalar(function.NewSignature("to_date", types.Date, text, text), function.CanFail,
			function.LiftBinary(evalToDate)),
		function.DefineScalar(function.NewSignature("to_timestamp", types.TimestampTZ, text, text),
			function.CanFail|function.ReadsSession, function.LiftBinary(evalToTimestamp)),
	)
}

// evalToDateWithoutFormat implements HANA's TO_DATE, which parses YYYYMMDD or ISO text regardless of DateStyle. Unlike
// parsing with a format pattern, it rejects month or day 00 instead of defaulting to 1.
func evalToDateWithoutFormat(call *function.Call, input string) (int64, error) {
	if date, ok := datetime.ParseISODate(input); ok {
		return date, nil
	}
	digits := len(input) - len(strings.TrimLeft(input, "0123456789"))
	if digits != len("YYYYMMDD") && (digits != len("YYYY") || !strings.HasPrefix(input[digits:], "-")) {
		return 0, pgerr.New(pgerr.InvalidDatetimeFormat, `invalid input syntax for type date: "%s"`, input).
			WithHint("Without a format pattern, to_date accepts YYYYMMDD or YYYY-MM-DD.")
	}
	return datetime.ParseDate(input, datetime.Settings{
		Zone: time.UTC, DateStyle: datetime.ISODateStyle, Now: call.Env.TransactionStart,
	})
}

func evalToDate(call *function.Call, input, pattern string) (int64, error) {
	s := dateScanner{input: input}
	_, date, _, err := s.parseDateTime(call, pattern)
	if err == nil && !datetime.IsValidDate(date) {
		return 0, pgerr.New(pgerr.DatetimeFieldOverflow, `date out of range: "%s"`, input)
	}
	return date, err
}

func evalToTimestamp(call *function.Call, input, pattern string) (int64, error) {
	s := dateScanner{input: input}
	t, date, timeOfDay, err := s.parseDateTime(call, pattern)
	if err != nil {
		return 0, err
	}
	zone := t.getSessionZone(call)
	if s.zoneSign != 0 {
		hours, minutes := s.values[fieldZoneHour], s.values[fieldZoneMinute]
		if uint(hours) > datetime.MaxOffsetHours || uint(minutes) > 59 {
			return 0, pgerr.New(pgerr.InvalidTimeZoneDisplacementValue,
				`time zone displacement out of range: "%s"`, input)
		}
		zone = new(datetime.NewFixedZone(s.zoneSign * int64(3600*hours+60*minutes)))
	}
	instant, err := zone.MakeInstant(date, timeOfDay)
	if s.precision != 0 {
		instant, _ = datetime.RoundMicros(instant, s.precision)
	}
	return instant, err
}

// errFieldOutOfRange is a sentinel that parseDateTime converts to a client error containing the input text.
var errFieldOutOfRange = errors.New("field out of range")

func (s *dateScanner) parseDateTime(
	call *function.Call, pattern string,
) (t *dateFormat, date, timeOfDay int64, err error) {
	t, _ = function.MemoizeLast(call, pattern, compileDateFormat) // compileDateFormat never fails
	if t.fixedWidth != nil {
		if date, timeOfDay, ok := t.fixedWidth.parseDateTime(s.input); ok {
			return t, date, timeOfDay, nil
		}
	}
	if err = t.scanInput(s); err == nil {
		timeOfDay, err = s.computeTimeOfDay()
	}
	if err == nil {
		date, err = s.computeDate()
	}
	if err != nil && errors.Is(err, errFieldOutOfRange) {
		err = pgerr.New(pgerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, s.input)
	}
	return t, date, timeOfDay, err
}

func (s *parsedFields) computeTimeOfDay() (int64, error) {
	v := &s.values
	hour := cmp.Or(v[fieldHour24], v[fieldDaySecond]/3600)
	minute := cmp.Or(v[fieldMinute], v[fieldDaySecond]/60%60)
	second := cmp.Or(v[fieldSecond], v[fieldDaySecond]%60)
	micros := 1000*v[fieldMillisecond] + v[fieldMicrosecond]
	if s.fields&(1<<fieldHour12|1<<fieldMeridiem) != 0 {
		if hour < 1 || hour > 12 {
			return 0, pgerr.New(pgerr.InvalidDatetimeFormat, `hour "%d" is invalid for the 12-hour clock`, hour).
				WithHint("HH24 reads the hours of a 24-hour clock.")
		}
		hour = hour%12 + 12*v[fieldMeridiem]
	}
	if uint(hour) > 23 || uint(minute) > 59 || uint(second) > 59 || uint(micros) >= datetime.Second {
		return 0, errFieldOutOfRange
	}
	return int64(3600*hour+60*minute+second)*datetime.Second + int64(micros), nil
}

// computeYear returns the astronomical year. The default is 0 (1 BC).
func (s *parsedFields) computeYear() int {
	year, century := s.values[fieldYear], s.values[fieldCentury]
	sign := 1 - 2*s.values[fieldEra]
	if century != 0 && (year == 0 || s.yearDigits <= 2) {
		if century < 0 {
			century, sign = -century, -sign
		}
		yearOfCentury := cmp.Or(year%100, 100)
		if year == 0 && sign > 0 {
			yearOfCentury = 1
		}
		year = 100*(century-1) + yearOfCentury
	}
	if year *= sign; year < 0 {
		year++
	}
	return year
}

const (
	isoFields       = 1<<fieldISOYear | 1<<fieldISOWeek | 1<<fieldISOYearDay | 1<<fieldISOWeekday
	gregorianFields = 1<<fieldYear | 1<<fieldGroupedYear | 1<<fieldMonth | 1<<fieldMonthName | 1<<fieldRomanMonth | 1<<fieldYearWeek |
		1<<fieldMonthWeek | 1<<fieldDay | 1<<fieldYearDay | 1<<fieldWeekday
)

func (s *parsedFields) computeDate() (int64, error) {
	v, isISO := &s.values, s.fields&isoFields != 0
	c, yearDay := datetime.CivilDate{Year: s.computeYear(), Month: 1, Day: 1}, v[fieldYearDay]
	switch {
	case isISO && s.fields&gregorianFields != 0:
		return 0, pgerr.New(pgerr.InvalidDatetimeFormat, "invalid combination of date conventions").
			WithHint("A format pattern may use ISO week date fields or Gregorian date fields, not both.")
	case max(c.Year, -c.Year) > 1<<30:
		return 0, errFieldOutOfRange
	case v[fieldJulian] != 0:
		c = datetime.ConvertToCivilDate(int64(v[fieldJulian]) + datetime.JulianEpoch)
	case isISO && v[fieldYearWeek] != 0:
		daysAfterMonday := (cmp.Or(v[fieldWeekday], 2) + 5) % 7
		return datetime.ComputeISOYearStart(c.Year) + int64(7*(v[fieldYearWeek]-1)+daysAfterMonday), nil
	case v[fieldYearWeek] != 0:
		yearDay = 7*(v[fieldYearWeek]-1) + 1
	}
	c.Month, c.Day = cmp.Or(v[fieldMonth], c.Month), cmp.Or(v[fieldDay], c.Day)
	if v[fieldMonthWeek] != 0 {
		c.Day = 7*(v[fieldMonthWeek]-1) + 1
	}
	if yearDay != 0 && (c.Month <= 1 || c.Day <= 1) {
		return s.computeDateFromYearDay(c, yearDay, isISO)
	}
	if !c.IsValid() {
		return 0, errFieldOutOfRange
	}
	return c.ToDate(), nil
}

// computeDateFromYearDay derives the month or day that is unset in c from yearDay.
func (s *parsedFields) computeDateFromYearDay(c datetime.CivilDate, yearDay int, isISO bool) (int64, error) {
	switch {
	case c.Year == 0 && s.values[fieldEra] == 0:
		return 0, pgerr.New(pgerr.InvalidDatetimeFormat, "cannot calculate day of year without year information")
	case isISO:
		return datetime.ComputeISOYearStart(c.Year) + int64(yearDay-1), nil
	}
	derived := datetime.ConvertToCivilDate(datetime.ComputeYearStart(c.Year) + int64(yearDay-1))
	if c.Month <= 1 {
		c.Month = derived.Month
	}
	if c.Day <= 1 {
		c.Day = derived.Day
	}
	if derived.Year != c.Year || !c.IsValid() {
		return 0, errFieldOutOfRange
	}
	return c.ToDate(), nil
}
