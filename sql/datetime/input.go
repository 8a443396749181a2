package datetime

// ParseDate parses text as a date. A time and a zone are accepted and ignored.
func ParseDate(text string, settings Settings) (int64, error) {
	if date, ok := ParseISODate(text); ok {
		return date, nil
	}
	p := timestampParser{settings: settings}
	err := p.parseText(text)
	switch {
	case err != nil:
	case p.infinity > 0:
		return DateInfinity, nil
	case p.infinity < 0:
		return DateNegInfinity, nil
	case IsValidDate(p.civil.ToDate()):
		return p.civil.ToDate(), nil
	default:
		err = ErrDateRange
	}
	return 0, translateInputError(err, "date", text)
}

// ParseTimestamp parses text as a timestamp. A zone is accepted and ignored.
func ParseTimestamp(text string, settings Settings) (int64, error) {
	if local, rest, ok := parseISOTimestamp(text); ok && rest == "" {
		return local, nil
	}
	p := timestampParser{settings: settings}
	err := p.parseText(text)
	p.zone = Zone{}
	return p.finishTimestamp(err, "timestamp", text)
}

// ParseTimestampTZ parses text as a timestamptz, in settings.Zone unless text specifies a zone.
func ParseTimestampTZ(text string, settings Settings) (int64, error) {
	if local, rest, ok := parseISOTimestamp(text); ok {
		if zone, ok := parseISOZone(rest, settings); ok {
			return zone.ToInstant(local)
		}
	}
	p := timestampParser{settings: settings}
	err := p.parseText(text)
	return p.finishTimestamp(err, "timestamp with time zone", text)
}

func (p *timestampParser) finishTimestamp(err error, typeName, text string) (int64, error) {
	var instant int64
	switch {
	case err != nil:
	case p.infinity > 0:
		instant = TimestampInfinity
	case p.infinity < 0:
		instant = TimestampNegInfinity
	default:
		instant, err = p.zone.MakeInstant(p.civil.ToDate(), p.timeOfDay.totalMicros())
	}
	return instant, translateInputError(err, typeName, text)
}

// ParseTime parses text as a time. A date and a zone are accepted and ignored.
func ParseTime(text string, settings Settings) (int64, error) {
	if timeOfDay, rest, ok := parseISOTime(text); ok && rest == "" {
		return timeOfDay, nil
	}
	p := timestampParser{settings: settings, timeOnly: true}
	err := p.parseText(text)
	return p.timeOfDay.totalMicros(), translateInputError(err, "time", text)
}

// TimeTZ is a time of day with the offset of its zone.
type TimeTZ struct{ TimeOfDay, Offset int64 }

// ParseTimeTZ parses text as a timetz. If the offset depends on the date and text has none, the current date is used.
func ParseTimeTZ(text string, settings Settings) (TimeTZ, error) {
	p := timestampParser{settings: settings, timeOnly: true}
	if err := p.parseText(text); err != nil {
		return TimeTZ{}, translateInputError(err, "time with time zone", text)
	}
	return TimeTZ{p.timeOfDay.totalMicros(), p.zone.FindLocalOffset(p.civil.ToDate(), p.timeOfDay.totalMicros())}, nil
}

// The following functions are the fast path for fixed-width ISO 8601 text, the usual format in bulk loads. They return
// false for any other input, and the caller falls back to timestampParser.

// parseTwoDigits parses the two decimal digits at s[offset:]. It returns a value above 99 if either byte is not a
// digit.
func parseTwoDigits(s string, offset int) int {
	tens, ones := s[offset]-'0', s[offset+1]-'0'
	if tens > 9 || ones > 9 {
		return 1 << 20
	}
	return int(tens)*10 + int(ones)
}

// ParseISODate parses exactly YYYY-MM-DD or YYYYMMDD, and returns false for any other input.
func ParseISODate(s string) (int64, bool) {
	var c CivilDate
	switch {
	case len(s) == len("2006-01-02") && s[4] == '-' && s[7] == '-':
		c = CivilDate{100*parseTwoDigits(s, 0) + parseTwoDigits(s, 2), parseTwoDigits(s, 5), parseTwoDigits(s, 8)}
	case len(s) == len("20060102"):
		c = CivilDate{100*parseTwoDigits(s, 0) + parseTwoDigits(s, 2), parseTwoDigits(s, 4), parseTwoDigits(s, 6)}
	}
	return c.ToDate(), c.Year >= 1 && c.Year <= 9999 && c.IsValid()
}

func parseISOTime(s string) (timeOfDay int64, rest string, ok bool) {
	const length = len("15:04:05")
	if len(s) < length || s[2] != ':' || s[5] != ':' {
		return 0, "", false
	}
	hour, minute, second := parseTwoDigits(s, 0), parseTwoDigits(s, 3), parseTwoDigits(s, 6)
	timeOfDay, rest = int64(hour*3600+minute*60+second)*Second, s[length:]
	if peekByte(rest, 0) == '.' {
		rest = rest[1:]
		for unit := int64(Second / 10); unit > 0 && isDigit(peekByte(rest, 0)); unit /= 10 {
			timeOfDay += unit * int64(rest[0]-'0')
			rest = rest[1:]
		}
	}
	return timeOfDay, rest, hour < 24 && minute < 60 && second < 60
}

func parseISOTimestamp(s string) (local int64, rest string, ok bool) {
	const length = len("2006-01-02")
	date, ok := ParseISODate(s[:min(len(s), length)])
	if !ok || len(s) <= length {
		return date * Day, "", ok
	}
	timeOfDay, rest, ok := parseISOTime(s[length+1:])
	return date*Day + timeOfDay, rest, ok && (s[length] == ' ' || s[length] == 'T')
}

func parseISOZone(s string, settings Settings) (Zone, bool) {
	switch s {
	case "":
		return NewZone(settings.Zone), true
	case "Z", "+00":
		return Zone{}, true
	}
	offset, err := parseOffset(s)
	return NewFixedZone(offset), err == nil && isDigit(peekByte(s, 1))
}
