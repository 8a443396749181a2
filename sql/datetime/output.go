package datetime

import "strconv"

// AppendZeroPadded appends n, which must be non-negative, with leading zeros up to width digits.
func AppendZeroPadded(dst []byte, n int64, width int) []byte {
	switch {
	case width == 2 && n < 100:
		return appendTwoDigits(dst, int(n))
	case width == 4 && n < 10000:
		return appendTwoDigits(appendTwoDigits(dst, int(n/100)), int(n%100))
	}
	for limit := int64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendTwoDigits(dst []byte, n int) []byte {
	return append(dst, '0'+uint8(n)/10, '0'+uint8(n)%10)
}

// appendFraction appends micros as a decimal fraction of a second without trailing zeros, or nothing if micros is zero.
func appendFraction(dst []byte, micros int64) []byte {
	if micros == 0 {
		return dst
	}
	dst = appendTwoDigits(appendTwoDigits(appendTwoDigits(append(dst, '.'), int(micros/10000)), int(micros/100%100)),
		int(micros%100))
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// AppendTime appends a time of day.
func AppendTime(dst []byte, timeOfDay int64) []byte {
	return appendTimeFields(dst, uint64(timeOfDay), 2)
}

func appendTimeFields(dst []byte, micros uint64, hourWidth int) []byte {
	seconds := micros / Second
	dst = append(AppendZeroPadded(dst, int64(seconds/3600), hourWidth), ':')
	dst = append(appendTwoDigits(dst, int(seconds/60%60)), ':')
	return appendFraction(appendTwoDigits(dst, int(seconds%60)), int64(micros%Second))
}

// AppendOffset appends offset, in seconds, as ±hh[:mm[:ss]], omitting trailing zero fields.
func AppendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = AppendZeroPadded(append(dst, sign), offset/3600, 2)
	if offset%3600 != 0 {
		dst = appendTwoDigits(append(dst, ':'), int(offset/60%60))
	}
	if offset%60 != 0 {
		dst = appendTwoDigits(append(dst, ':'), int(offset%60))
	}
	return dst
}

func appendInfinity(dst []byte, value int64) []byte {
	if value < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendYear(dst []byte, year int) []byte {
	return AppendZeroPadded(dst, int64(ConvertToEraYear(year)), 4)
}

func appendEra(dst []byte, year int) []byte {
	if year <= 0 {
		return append(dst, " BC"...)
	}
	return dst
}

func appendCivilDate(dst []byte, c CivilDate, style DateStyle) []byte {
	first, second, separator := c.Month, c.Day, byte('-')
	switch style.outputStyle() {
	case styleISO:
		return appendTwoDigits(append(appendTwoDigits(append(appendYear(dst, c.Year), '-'), c.Month), '-'), c.Day)
	case styleSQL:
		separator = '/'
	case styleGerman:
		separator = '.'
	}
	if style.isDayFirst() || style.outputStyle() == styleGerman {
		first, second = second, first
	}
	return appendYear(append(appendTwoDigits(append(appendTwoDigits(dst, first), separator), second), separator),
		c.Year)
}

// AppendDate appends a date.
func AppendDate(dst []byte, date int64, style DateStyle) []byte {
	if IsInfiniteDate(date) {
		return appendInfinity(dst, date)
	}
	c := ConvertToCivilDate(date)
	return appendEra(appendCivilDate(dst, c, style), c.Year)
}

// AppendTimestamp appends timestamp in style, as a timestamptz if zone is not nil.
func AppendTimestamp(dst []byte, timestamp int64, zone *Zone, style DateStyle) []byte {
	if IsInfiniteTimestamp(timestamp) {
		return appendInfinity(dst, timestamp)
	}
	date, timeOfDay, offset := splitLocalTime(timestamp, zone)
	c := ConvertToCivilDate(date)
	if style.outputStyle() == stylePostgres {
		dst = appendYear(append(AppendTime(appendTextualDate(dst, date, c, style), timeOfDay), ' '), c.Year)
	} else {
		dst = AppendTime(append(appendCivilDate(dst, c, style), ' '), timeOfDay)
	}
	switch {
	case zone == nil:
	case style.outputStyle() == styleISO:
		dst = AppendOffset(dst, offset)
	default:
		dst = append(append(dst, ' '), zone.FindAbbreviation(timestamp)...)
	}
	return appendEra(dst, c.Year)
}

// AppendXSDTimestamp is AppendTimestamp in the format that JSON output uses, such as 2024-01-02T03:04:05+01:00.
func AppendXSDTimestamp(dst []byte, timestamp int64, zone *Zone) []byte {
	if IsInfiniteTimestamp(timestamp) {
		return appendInfinity(dst, timestamp)
	}
	date, timeOfDay, offset := splitLocalTime(timestamp, zone)
	c := ConvertToCivilDate(date)
	dst = AppendTime(append(appendCivilDate(dst, c, ISODateStyle), 'T'), timeOfDay)
	if zone != nil {
		dst = AppendOffset(dst, offset)
		if offset%3600 == 0 {
			dst = append(dst, ":00"...)
		}
	}
	return appendEra(dst, c.Year)
}

// ISODateStyle is the default DateStyle.
const ISODateStyle DateStyle = "ISO, MDY"

func splitLocalTime(timestamp int64, zone *Zone) (date, timeOfDay, offset int64) {
	if zone != nil {
		offset = zone.FindOffset(timestamp)
	}
	date, timeOfDay = SplitTimestamp(timestamp + offset*Second)
	return date, timeOfDay, offset
}

func appendTextualDate(dst []byte, date int64, c CivilDate, style DateStyle) []byte {
	dst = append(append(dst, DayNames[ExtractWeekday(date)][:3]...), ' ')
	month := MonthNames[c.Month-1][:3]
	if style.isDayFirst() {
		return append(append(append(appendTwoDigits(dst, c.Day), ' '), month...), ' ')
	}
	return append(appendTwoDigits(append(append(dst, month...), ' '), c.Day), ' ')
}
