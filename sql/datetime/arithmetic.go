package datetime

import "github.com/coppicedb/coppice/sql/pgerr"

// The Zone methods in this file take UTC instants and compute in the zone's local calendar. With the zero Zone they
// implement the operations on timestamp without time zone.

// AddInterval adds v to instant: first v.Months and then v.Days, both preserving the local time of day, then v.Micros.
// The day is clamped to the length of the resulting month.
func (z *Zone) AddInterval(instant int64, v Interval) (_ int64, err error) {
	if IsInfiniteTimestamp(instant) {
		return instant, nil
	}
	if v.Months != 0 {
		date, timeOfDay := SplitTimestamp(z.ToLocal(instant))
		c := ConvertToCivilDate(date)
		months := int64(12*c.Year+c.Month-1) + int64(v.Months)
		year := DivideFloor(months, 12)
		c.Year, c.Month = int(year), int(months-12*year)+1
		if c.Day > minDaysPerMonth {
			c.Day = min(c.Day, CountDaysInMonth(c.Year, c.Month))
		}
		if instant, err = z.MakeInstant(c.ToDate(), timeOfDay); err != nil {
			return 0, err
		}
	}
	if v.Days != 0 {
		date, timeOfDay := SplitTimestamp(z.ToLocal(instant))
		if instant, err = z.MakeInstant(date+int64(v.Days), timeOfDay); err != nil {
			return 0, err
		}
	}
	return addMicroseconds(instant, v.Micros)
}

func addMicroseconds(instant, micros int64) (int64, error) {
	sum, ok := addChecked(instant, micros)
	if !ok || !IsValidTimestamp(sum) {
		return 0, ErrTimestampRange
	}
	return sum, nil
}

// SubtractTimestamps returns a - b in days of 24 hours.
func SubtractTimestamps(a, b int64) (Interval, error) {
	if IsInfiniteTimestamp(a) || IsInfiniteTimestamp(b) {
		return Interval{}, pgerr.New(pgerr.DatetimeFieldOverflow, "cannot subtract infinite timestamps")
	}
	micros, ok := subtractChecked(a, b)
	if !ok {
		return Interval{}, ErrIntervalRange
	}
	return Interval{Days: int32(micros / Day), Micros: micros % Day}, nil
}

// ComputeAge returns a - b field by field. Days are borrowed from the month of the earlier instant.
func (z *Zone) ComputeAge(a, b int64) (Interval, error) {
	if IsInfiniteTimestamp(a) || IsInfiniteTimestamp(b) {
		return Interval{}, ErrTimestampRange
	}
	sign := int64(1)
	if a < b {
		a, b, sign = b, a, -1
	}
	laterDate, laterTime := SplitTimestamp(z.ToLocal(a))
	earlierDate, earlierTime := SplitTimestamp(z.ToLocal(b))
	later, earlier := ConvertToCivilDate(laterDate), ConvertToCivilDate(earlierDate)
	months, days := 12*(later.Year-earlier.Year)+later.Month-earlier.Month, later.Day-earlier.Day
	micros := laterTime - earlierTime
	if micros < 0 {
		days, micros = days-1, micros+Day
	}
	for days < 0 {
		months, days = months-1, days+CountDaysInMonth(earlier.Year, earlier.Month)
	}
	return MakeInterval(sign*int64(months), sign*int64(days), sign*micros)
}

// TruncateInstant returns the start of the unit, at most FieldMillennium, that contains instant. Units shorter than a
// day preserve the UTC offset, so the two occurrences of an hour repeated by a DST transition remain distinct.
func (z *Zone) TruncateInstant(instant int64, unit Field) (int64, error) {
	if IsInfiniteTimestamp(instant) {
		return instant, nil
	}
	date, timeOfDay := SplitTimestamp(z.ToLocal(instant))
	if unit < FieldDay {
		return CheckTimestamp(instant-timeOfDay%unit.Micros(), nil)
	}
	return z.MakeInstant(TruncateDate(date, unit), 0)
}

// TruncateDate returns the first day of the unit, from FieldDay to FieldMillennium, in which a finite date falls.
func TruncateDate(date int64, unit Field) int64 {
	switch unit {
	case FieldDay:
		return date
	case FieldWeek:
		return TruncateToWeek(date)
	}
	c := ConvertToCivilDate(date)
	switch unit {
	case FieldMonth:
		return date - int64(c.Day) + 1
	case FieldQuarter:
		return CivilDate{c.Year, c.Month - (c.Month-1)%3, 1}.ToDate()
	case FieldYear:
		return ComputeYearStart(c.Year)
	case FieldDecade:
		return ComputeYearStart(int(DivideFloor(int64(c.Year), 10) * 10))
	default: // Centuries and millennia start with year 1.
		years := unit.Months() / 12
		return ComputeYearStart(int(DivideFloor(int64(c.Year)-1, years)*years + 1))
	}
}

// BinTimestamp returns the greatest origin + n × stride that is not after timestamp.
func BinTimestamp(stride Interval, timestamp, origin int64) (int64, error) {
	if IsInfiniteTimestamp(timestamp) {
		return timestamp, nil
	}
	step, stepFits := multiplyAddChecked(stride.Micros, int64(stride.Days), Day)
	distance, distanceFits := subtractChecked(timestamp, origin)
	switch {
	case IsInfiniteTimestamp(origin):
		return 0, pgerr.New(pgerr.DatetimeFieldOverflow, "origin out of range")
	case stride.Months != 0:
		return 0, pgerr.New(pgerr.FeatureNotSupported,
			"timestamps cannot be binned into intervals containing months or years")
	case stepFits && step <= 0:
		return 0, pgerr.New(pgerr.DatetimeFieldOverflow, "stride must be greater than zero")
	case !stepFits || !distanceFits:
		return 0, ErrIntervalRange
	}
	remainder := distance % step
	if remainder < 0 {
		remainder += step
	}
	return addMicroseconds(timestamp, -remainder)
}

// AddToTimeOfDay adds micros to timeOfDay, modulo 24 hours.
func AddToTimeOfDay(timeOfDay, micros int64) int64 {
	_, timeOfDay = SplitTimestamp(timeOfDay + micros%Day)
	return timeOfDay
}
