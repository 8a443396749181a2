package datetime

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ParseInterval parses text as an interval in any IntervalStyle. The unit of a number without one is the smallest of
// fields. If style is sql_standard, a leading minus sign applies to all following unsigned fields.
func ParseInterval(text string, fields FieldSet, style string) (Interval, error) {
	sum, err := parseUnitSyntax(text, fields, style == IntervalStandard)
	if errors.Is(err, errSyntax) {
		sum, err = parseISODuration(text)
	}
	if err == nil && sum.overflowed {
		err = errFieldRange
	}
	if err != nil {
		return Interval{}, translateInputError(err, "interval", text)
	}
	return MakeInterval(12*sum.years+sum.months, sum.days, sum.micros)
}

// intervalAccumulator sums the fields of an interval. All except micros must fit in 32 bits.
type intervalAccumulator struct {
	years, months, days, micros int64
	overflowed                  bool
}

func (a *intervalAccumulator) addScaled(field *int64, n, scale int64) {
	sum, ok := multiplyAddChecked(*field, n, scale)
	if !ok || field != &a.micros && (!fitsInt32(n*scale) || !fitsInt32(sum)) {
		a.overflowed = true
	}
	*field = sum
}

// addMicros adds micros rounded to the nearest integer, half toward zero.
func (a *intervalAccumulator) addMicros(micros float64) {
	a.addScaled(&a.micros, int64(math.Copysign(math.Ceil(math.Abs(micros)-0.5), micros)), 1)
}

func (a *intervalAccumulator) addDays(days float64) {
	whole, part := math.Modf(days)
	a.addScaled(&a.days, int64(whole), 1)
	a.addMicros(part * Day)
}

// addAmount adds whole + fraction of unit. A fraction of a year is rounded to months; other fractions cascade to
// smaller units.
func (a *intervalAccumulator) addAmount(unit Field, whole int64, fraction float64) error {
	switch unit {
	case FieldMicrosecond, FieldMillisecond, FieldSecond, FieldMinute, FieldHour:
		a.addScaled(&a.micros, whole, unit.Micros())
		a.addMicros(fraction * float64(unit.Micros()))
	case FieldDay:
		a.addScaled(&a.days, whole, 1)
		a.addDays(fraction)
	case FieldWeek:
		a.addScaled(&a.days, whole, 7)
		a.addDays(fraction * 7)
	case FieldMonth:
		a.addScaled(&a.months, whole, 1)
		a.addDays(fraction * DaysPerMonth)
	case FieldYear, FieldDecade, FieldCentury, FieldMillennium:
		years := unit.Months() / 12
		a.addScaled(&a.years, whole, years)
		a.addScaled(&a.months, int64(math.RoundToEven(fraction*float64(years)*12)), 1)
	default:
		return errSyntax
	}
	return nil
}

// unitParser parses formats such as "1 year 2 days 03:04 ago" and "1-2 3 4:05". It consumes tokens from right to left,
// because the unit of a number depends on the following token.
type unitParser struct {
	intervalAccumulator
	fields      FieldSet
	unit        Field
	seenUnits   uint32
	allNegative bool
	ago         bool
}

const (
	secondUnits = 1<<FieldMicrosecond | 1<<FieldMillisecond | 1<<FieldSecond
	timeUnits   = secondUnits | 1<<FieldMinute | 1<<FieldHour
)

func parseUnitSyntax(text string, fields FieldSet, standard bool) (intervalAccumulator, error) {
	var buffer [maxTokens]token
	tokens, err := appendTokens(buffer[:0], text)
	if err != nil || len(tokens) == 0 {
		return intervalAccumulator{}, errSyntax
	}
	isSigned := func(t token) bool { return t.text[0] == '-' || t.text[0] == '+' }
	p := unitParser{fields: fields, unit: fields.SmallestField()}
	p.allNegative = standard && tokens[0].text[0] == '-' && !slices.ContainsFunc(tokens[1:], isSigned)
	for _, t := range slices.Backward(tokens) {
		if err := p.consumeToken(t); err != nil {
			return intervalAccumulator{}, err
		}
	}
	if p.seenUnits == 0 {
		return intervalAccumulator{}, errSyntax
	}
	if p.ago {
		p.overflowed = p.overflowed || p.micros == math.MinInt64 || min(p.years, p.months, p.days) == math.MinInt32
		p.years, p.months, p.days, p.micros = -p.years, -p.months, -p.days, -p.micros
	}
	return p.intervalAccumulator, nil
}

func (p *unitParser) consumeToken(t token) error {
	switch {
	case t.kind == tokenWord && t.text == "ago":
		p.ago, p.unit = true, 0
		return nil
	case t.kind == tokenWord:
		if p.unit = LookupUnit(t.text); p.unit == 0 {
			return errSyntax
		}
		return nil
	case t.kind == tokenTime:
		return p.consumeTime(t.text, p.allNegative)
	case t.kind == tokenSigned && strings.Contains(t.text, ":"):
		if p.consumeTime(t.text[1:], p.allNegative || t.text[0] == '-') != nil {
			return errSyntax
		}
		return nil
	default:
		return p.consumeNumber(t.text)
	}
}

func (p *unitParser) markUnitsSeen(units uint32) error {
	switch {
	case p.overflowed:
		return errFieldRange
	case p.seenUnits&units != 0:
		return errSyntax
	}
	p.seenUnits |= units
	return nil
}

func (p *unitParser) consumeTime(text string, negative bool) error {
	timeFields, err := parseTimeFields(text, p.fields == SetMinute|SetSecond)
	if err != nil {
		return err
	}
	hours, sign := timeFields.hour, int64(1)
	timeFields.hour = 0
	if negative {
		sign = -1
	}
	p.addScaled(&p.micros, sign*hours, Hour)
	p.addScaled(&p.micros, sign*timeFields.totalMicros(), 1)
	p.unit = FieldDay
	return p.markUnitsSeen(timeUnits)
}

func (p *unitParser) consumeNumber(text string) error {
	whole, rest, err := parseLeadingInt(text)
	if err != nil {
		return err
	}
	var fraction float64
	if peekByte(rest, 0) == '-' {
		p.unit = FieldMonth
		whole, err = parseYearMonth(whole, rest[1:], text[0] == '-')
	} else {
		fraction, err = parseFraction(rest)
	}
	if err != nil {
		return err
	}
	if text[0] == '-' || p.allNegative {
		whole, fraction = min(whole, -whole), -fraction
	}
	if err := p.addAmount(p.unit, whole, fraction); err != nil {
		return err
	}
	units := uint32(1) << p.unit
	switch {
	case p.unit == FieldSecond && fraction != 0:
		units = secondUnits
	case p.unit == FieldHour:
		p.unit = FieldDay
	}
	return p.markUnitsSeen(units)
}

// parseYearMonth parses text, the month field of the SQL standard format "1-2", and returns the total number of months.
func parseYearMonth(years int64, text string, negative bool) (int64, error) {
	months, rest, err := parseLeadingInt(text)
	switch {
	case err != nil || months < 0 || months > 11 || !fitsInt32(years):
		return 0, errFieldRange
	case rest != "":
		return 0, errSyntax
	case negative:
		return 12*years - months, nil
	default:
		return 12*years + months, nil
	}
}

// durationSection describes the part of an ISO 8601 duration before or after the T designator.
type durationSection struct {
	designators string
	units       []Field
	separator   byte
	packedWidth int
}

var (
	dateSection = durationSection{"YMDW", []Field{FieldYear, FieldMonth, FieldDay, FieldWeek}, '-', len("yyyymmdd")}
	timeSection = durationSection{"HMS", []Field{FieldHour, FieldMinute, FieldSecond}, ':', len("hhmmss")}
)

// parseISODuration reads P1Y2M3DT4H5M6S, P0001-02-03T04:05:06 or P00010203T040506.
func parseISODuration(text string) (sum intervalAccumulator, err error) {
	body, ok := strings.CutPrefix(text, "P")
	if !ok || body == "" {
		return sum, errSyntax
	}
	section := dateSection
	for part := range strings.SplitSeq(body, "T") {
		if err := section.parseSection(&sum, part); err != nil {
			return sum, err
		}
		section = timeSection
	}
	return sum, nil
}

func (s durationSection) parseSection(sum *intervalAccumulator, text string) error {
	for first := true; text != ""; first = false {
		whole, fraction, rest, err := parseLeadingDecimal(text)
		if err != nil {
			return err
		}
		if index := strings.IndexByte(s.designators, peekByte(rest, 0)); index >= 0 {
			err = sum.addAmount(s.units[index], whole, fraction)
			text = rest[1:]
		} else if !first {
			return errSyntax
		} else if digits := strings.TrimPrefix(text, "-"); rest == "" && skipDigits(digits, 0) == s.packedWidth {
			return s.addPackedFields(sum, whole, fraction)
		} else {
			return s.parseSeparatedFields(sum, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s durationSection) addPackedFields(sum *intervalAccumulator, digits int64, fraction float64) error {
	if s.units[0] == FieldHour {
		sum.addMicros(fraction)
		fraction = 0
	}
	return errors.Join(
		sum.addAmount(s.units[0], digits/10000, 0),
		sum.addAmount(s.units[1], digits/100%100, 0),
		sum.addAmount(s.units[2], digits%100, fraction))
}

func (s durationSection) parseSeparatedFields(sum *intervalAccumulator, text string) error {
	for _, unit := range s.units[:3] {
		whole, fraction, rest, err := parseLeadingDecimal(text)
		if err != nil {
			return err
		}
		if err := sum.addAmount(unit, whole, fraction); err != nil || rest == "" {
			return err
		}
		if rest[0] != s.separator {
			break
		}
		text = rest[1:]
	}
	return errSyntax
}

// parseLeadingDecimal parses the decimal number at the start of s, with an optional exponent.
func parseLeadingDecimal(s string) (whole int64, fraction float64, rest string, err error) {
	const largestExact = 1e15
	end := 0
	if peekByte(s, 0) == '-' {
		end++
	}
	if end = skipCharacters(s, end, true, false, "."); peekByte(s, end)|0x20 == 'e' {
		end = skipDigits(s, skipCharacters(s, end+1, false, false, "+-"))
	}
	f, err := strconv.ParseFloat(s[:end], 64)
	if err != nil {
		return 0, 0, "", errSyntax
	}
	if math.Abs(f) > largestExact {
		return 0, 0, "", errFieldRange
	}
	integer, fraction := math.Modf(f)
	return int64(integer), fraction, s[end:], nil
}
