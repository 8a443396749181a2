package datetime

import "strings"

// fieldMask is a bit set of the fields of date and time input. Each field may occur at most once.
type fieldMask uint16

const (
	hasYear fieldMask = 1 << iota
	hasMonth
	hasDay
	hasYearDay
	hasTime
	hasZone
	hasDaylight
	hasMeridiem
	hasEra
	hasWeekday

	hasDate = hasYear | hasMonth | hasDay
)

// timestampParser parses free-form date and time input from left to right. The field of a number depends on seenFields
// and on DateStyle.
type timestampParser struct {
	settings Settings
	timeOnly bool

	seenFields fieldMask
	// label is the kind of the next token after a J or T prefix, or zero.
	label int

	civil     CivilDate
	yearDay   int
	timeOfDay timeFields
	zone      Zone
	infinity  int

	meridiemHours int64
	// daylightOffset is added to a numeric or standard zone.
	daylightOffset int64

	bc, shortYear, monthByName, julian bool
}

func (p *timestampParser) hasFields(fields fieldMask) bool { return p.seenFields&fields == fields }

func (p *timestampParser) markFieldsSeen(fields fieldMask) error {
	if p.seenFields&fields != 0 {
		return errSyntax
	}
	p.seenFields |= fields
	return nil
}

// parseText parses text. On success either civil, timeOfDay and zone are valid, or infinity is nonzero.
func (p *timestampParser) parseText(text string) error {
	var buffer [maxTokens]token
	tokens, err := appendTokens(buffer[:0], text)
	if err != nil {
		return err
	}
	for i, t := range tokens {
		// In time input, a date is allowed only as the first token, and only if it is distinguishable from a time.
		dateAllowed := !p.timeOnly || i == 0 && len(tokens) > 1 &&
			(tokens[len(tokens)-1].kind == tokenCompound || t.kind == tokenCompound && tokens[1].kind == tokenTime)
		if err := p.consumeToken(t, dateAllowed); err != nil {
			return err
		}
	}
	if p.label != 0 {
		return errSyntax
	}
	if p.infinity != 0 {
		return nil
	}
	for _, step := range [...]func(*timestampParser) error{
		(*timestampParser).resolveDate, (*timestampParser).resolveTime, (*timestampParser).resolveZone,
	} {
		if err := step(p); err != nil {
			return err
		}
	}
	return nil
}

func (p *timestampParser) consumeToken(t token, dateAllowed bool) error {
	switch {
	case t.kind == tokenWord:
		return p.consumeKeyword(t.text)
	case t.kind == tokenSigned:
		return p.consumeOffset(t.text)
	case p.label != 0:
		return p.consumeLabeledToken(t)
	case t.kind == tokenTime:
		return p.consumeTime(t.text)
	case t.kind == tokenNumber:
		return p.consumeNumber(t.text, dateAllowed)
	case dateAllowed && !p.hasFields(hasMonth|hasDay):
		return p.consumeDate(t.text)
	case isDigit(t.text[0]):
		return p.consumePackedTimeAndOffset(t.text)
	default:
		return p.consumeZoneName(t.text, newUnknownZoneError(t.text))
	}
}

func (p *timestampParser) consumeLabeledToken(t token) error {
	label := p.label
	p.label = 0
	switch {
	case label == labelJulian && t.kind != tokenTime:
		return p.consumeJulianDay(t)
	case label != labelTime:
		return errSyntax
	case t.kind == tokenTime:
		return p.consumeTime(t.text)
	case t.kind == tokenCompound:
		return p.consumePackedTimeAndOffset(t.text)
	default:
		return p.consumePackedFields(t.text, false)
	}
}

func (p *timestampParser) consumeJulianDay(t token) error {
	day, rest, err := parseLeadingInt32(t.text)
	if err != nil {
		return err
	}
	p.civil, p.julian = ConvertToCivilDate(int64(day)+JulianEpoch), true
	if err := p.markFieldsSeen(hasDate); err != nil || rest == "" {
		return err
	}
	if t.kind == tokenCompound {
		err = p.consumeOffset(rest)
	} else {
		var fraction float64
		fraction, err = parseFraction(rest)
		p.setTimeOfDay(int64(fraction * Day))
	}
	if err != nil {
		return err
	}
	return p.markFieldsSeen(hasTime)
}

func (p *timestampParser) setTimeOfDay(timeOfDay int64) {
	p.timeOfDay = timeFields{timeOfDay / Hour, timeOfDay / Minute % 60, timeOfDay / Second % 60, timeOfDay % Second}
}

func (p *timestampParser) consumeTime(text string) (err error) {
	if p.timeOfDay, err = parseTimeFields(text, false); err != nil {
		return err
	}
	if !p.timeOfDay.isTimeOfDay() {
		return errFieldRange
	}
	return p.markFieldsSeen(hasTime)
}

func (p *timestampParser) consumeOffset(text string) error {
	offset, err := parseOffset(text)
	if err != nil {
		return err
	}
	p.zone = NewFixedZone(offset)
	return p.markFieldsSeen(hasZone)
}

func (p *timestampParser) consumeZoneName(name string, notFoundErr error) error {
	location := findLocation(name)
	if location == nil {
		return notFoundErr
	}
	p.zone = Zone{location: location}
	return p.markFieldsSeen(hasZone)
}

// consumePackedTimeAndOffset reads 040506-08.
func (p *timestampParser) consumePackedTimeAndOffset(text string) error {
	dash := strings.IndexByte(text, '-')
	if dash < 0 || p.hasFields(hasTime) {
		return errSyntax
	}
	if err := p.consumeOffset(text[dash:]); err != nil {
		return err
	}
	return p.consumePackedFields(text[:dash], !p.timeOnly)
}

func (p *timestampParser) consumeKeyword(text string) error {
	if a, ok := getAbbreviations()[text]; ok {
		p.zone = a.loadZone()
		if a.daylight {
			return p.markFieldsSeen(hasZone | hasDaylight)
		}
		return p.markFieldsSeen(hasZone)
	}
	switch w := lookupKeyword(text); w.kind {
	case wordUnknown:
		return p.consumeZoneName(text, errSyntax)
	case wordIgnored:
		return nil
	case wordMeridiem:
		p.meridiemHours = int64(w.value)
		return p.markFieldsSeen(hasMeridiem)
	case wordEra:
		p.bc = w.value == 1
		return p.markFieldsSeen(hasEra)
	case wordDaylight:
		p.daylightOffset = Hour / Second
		return p.markFieldsSeen(hasDaylight)
	case wordLabel:
		if p.label != 0 || w.value == labelTime && !p.timeOnly && !p.hasFields(hasDate) {
			return errSyntax
		}
		p.label = w.value
		return nil
	case wordNow:
		return p.consumeNow()
	case wordMidnight:
		return p.markFieldsSeen(hasTime | hasZone)
	default:
		return p.consumeDateKeyword(w)
	}
}

func (p *timestampParser) consumeDateKeyword(w keyword) error {
	switch {
	case p.timeOnly:
		return errSyntax
	case w.kind == wordWeekday:
		return p.markFieldsSeen(hasWeekday)
	case w.kind == wordRelativeDay:
		today, _, _ := p.getCurrentTime()
		p.civil = ConvertToCivilDate(today + int64(w.value))
		return p.markFieldsSeen(hasDate)
	case w.kind == wordMonth:
		// A number that was parsed as the month is reinterpreted as the day, as in "8 January".
		field := hasMonth
		if p.hasFields(hasMonth) && !p.monthByName && !p.hasFields(hasDay) && p.civil.Month >= 1 &&
			p.civil.Month <= 31 {
			p.civil.Day = p.civil.Month
			field = hasDay
		}
		p.civil.Month, p.monthByName = w.value, true
		return p.markFieldsSeen(field)
	default:
		p.civil, p.infinity = ConvertToCivilDate(UnixEpoch), w.value
		return p.markFieldsSeen(hasDate | hasTime | hasZone)
	}
}

func (p *timestampParser) getCurrentTime() (date, timeOfDay, offset int64) {
	zone := NewZone(p.settings.Zone)
	return splitLocalTime(ConvertGoTime(p.settings.Now), &zone)
}

func (p *timestampParser) consumeNow() error {
	date, timeOfDay, offset := p.getCurrentTime()
	p.setTimeOfDay(timeOfDay)
	if p.timeOnly {
		return p.markFieldsSeen(hasTime)
	}
	p.civil, p.zone = ConvertToCivilDate(date), NewFixedZone(offset)
	return p.markFieldsSeen(hasDate | hasTime | hasZone)
}

func (p *timestampParser) resolveDate() error {
	c := &p.civil
	if p.hasFields(hasYear) && !p.julian {
		switch {
		case p.shortYear && !p.bc:
			c.Year = CompleteYear(c.Year, 100, 1970)
		case c.Year <= 0:
			return errFieldRange
		case p.bc:
			c.Year = 1 - c.Year
		}
	}
	if p.hasFields(hasYearDay) {
		*c = ConvertToCivilDate(ComputeYearStart(c.Year) + int64(p.yearDay) - 1)
	}
	if p.hasFields(hasMonth) && (c.Month < 1 || c.Month > 12) || p.hasFields(hasDay) && (c.Day < 1 || c.Day > 31) ||
		p.hasFields(hasDate) && !c.IsValid() {
		return errFieldRange
	}
	return nil
}

// CompleteYear returns the smallest year that is at least earliest and is congruent to digits modulo span.
func CompleteYear(digits, span, earliest int) int {
	return earliest + ((digits-earliest)%span+span)%span
}

func (p *timestampParser) resolveTime() error {
	if p.hasFields(hasMeridiem) {
		if p.timeOfDay.hour > 12 {
			return errFieldRange
		}
		p.timeOfDay.hour = p.timeOfDay.hour%12 + p.meridiemHours
	}
	switch {
	case p.timeOnly && !p.timeOfDay.isTimeOfDay():
		return errFieldRange
	case p.timeOnly && !p.hasFields(hasTime), !p.timeOnly && !p.hasFields(hasDate):
		return errSyntax
	default:
		return nil
	}
}

func (p *timestampParser) resolveZone() error {
	if p.daylightOffset != 0 {
		if !p.hasFields(hasZone) || p.zone.location != nil {
			return errSyntax
		}
		p.zone = NewFixedZone(p.zone.lastPeriod.offset + p.daylightOffset)
	}
	if !p.hasFields(hasDate) {
		if p.hasFields(hasZone) && p.zone.abbreviation == "" && !p.zone.isConstant() {
			return errSyntax
		}
		today, _, _ := p.getCurrentTime()
		p.civil = ConvertToCivilDate(today)
	}
	if !p.hasFields(hasZone) {
		p.zone = NewZone(p.settings.Zone)
	}
	return nil
}
