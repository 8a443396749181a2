package datetime

import "strings"

// consumeNumber parses a standalone numeric token.
func (p *timestampParser) consumeNumber(text string, dateAllowed bool) error {
	point := strings.IndexByte(text, '.')
	switch {
	case point >= 0 && dateAllowed && p.seenFields&hasDate == 0:
		return p.consumeDate(text)
	case p.timeOnly:
		return p.consumePackedFields(text, false)
	case point > 2, len(text) >= len("yymmdd") && (p.seenFields&hasDate == 0 || !p.hasFields(hasTime)):
		return p.consumePackedFields(text, true)
	default:
		return p.consumeDateNumber(text)
	}
}

// consumePackedFields parses fields without separators: [yy]yymmdd if dateAllowed and the date is incomplete, otherwise
// hhmm[ss][.f].
func (p *timestampParser) consumePackedFields(text string, dateAllowed bool) (err error) {
	digits, _, hasFraction := strings.Cut(text, ".")
	if p.timeOfDay.micros, err = p.parseOptionalMicros(text[len(digits):]); err != nil ||
		skipDigits(digits, 0) != len(digits) {
		return errSyntax
	}
	switch n := len(digits); {
	case dateAllowed && !hasFraction && !p.hasFields(hasDate) && n >= len("yymmdd"):
		year, _, err := parseLeadingInt32(digits[:n-4])
		if err != nil {
			return err
		}
		p.civil, p.shortYear = CivilDate{year, parseTwoDigits(digits, n-4), parseTwoDigits(digits, n-2)},
			n == len("yymmdd")
		return p.markFieldsSeen(hasDate)
	case n == len("hhmmss"):
		p.timeOfDay.second = int64(parseTwoDigits(digits, 4))
		fallthrough
	case n == len("hhmm"):
		p.timeOfDay.hour, p.timeOfDay.minute = int64(parseTwoDigits(digits, 0)), int64(parseTwoDigits(digits, 2))
		return p.markFieldsSeen(hasTime)
	default:
		return errSyntax
	}
}

// parseOptionalMicros parses fraction as microseconds. If fraction is empty it returns the previously parsed value.
func (p *timestampParser) parseOptionalMicros(fraction string) (int64, error) {
	if fraction == "" {
		return p.timeOfDay.micros, nil
	}
	return parseMicros(fraction)
}

// consumeDate parses a token that contains a complete date. A month name is assigned before the numeric fields.
func (p *timestampParser) consumeDate(text string) error {
	var buffer [4]string
	numbers := buffer[:0]
	for rest := text; rest != ""; {
		if rest = strings.TrimLeft(rest, "+-/_.:"); rest == "" {
			return errSyntax
		}
		end := skipCharacters(rest, 0, isDigit(rest[0]), isLetter(rest[0]), "")
		if isDigit(rest[0]) {
			numbers = append(numbers, rest[:end])
		} else if w := lookupKeyword(rest[:end]); w.kind == wordMonth && p.markFieldsSeen(hasMonth) == nil {
			p.civil.Month, p.monthByName = w.value, true
		} else {
			return errSyntax
		}
		rest = rest[min(end+1, len(rest)):]
	}
	for _, number := range numbers {
		if err := p.consumeDateNumber(number); err != nil {
			return err
		}
	}
	if p.seenFields&^(hasYearDay|hasZone) != hasDate {
		return errSyntax
	}
	return nil
}

// consumeDateNumber assigns the number in text to the next date field, or to the time if the date is complete.
func (p *timestampParser) consumeDateNumber(text string) error {
	n, fraction, err := parseLeadingInt32(text)
	if err != nil {
		return err
	}
	if p.timeOfDay.micros, err = p.parseOptionalMicros(fraction); err != nil || fraction == text {
		return errSyntax
	}
	if len(text) == 3 && p.seenFields&hasDate == hasYear && n >= 1 && n <= 366 {
		p.yearDay = n
		return p.markFieldsSeen(hasYearDay | hasMonth | hasDay)
	}
	hasManyDigits := len(text) > 2
	next := p.selectNextDateField(hasManyDigits)
	switch next {
	case hasYear:
		p.civil.Year, p.shortYear = n, !hasManyDigits
	case hasMonth:
		p.civil.Month = n
	case hasDay:
		// In 08-Jan-1999 with YMD order, the two-digit number that was parsed as the year is reinterpreted as the day.
		p.civil.Day = n
		if hasManyDigits && p.monthByName && p.shortYear {
			p.civil.Day, p.civil.Year, p.shortYear = p.civil.Year, n, false
		}
	default:
		return p.consumePackedFields(text, false)
	}
	return p.markFieldsSeen(next)
}

func (p *timestampParser) selectNextDateField(hasManyDigits bool) fieldMask {
	style := p.settings.DateStyle
	isLikelyYear := hasManyDigits || style.isYearFirst()
	switch p.seenFields & hasDate {
	case 0:
		if isLikelyYear {
			return hasYear
		}
		if style.isDayFirst() {
			return hasDay
		}
		return hasMonth
	case hasMonth:
		if p.monthByName && isLikelyYear {
			return hasYear
		}
		return hasDay
	case hasYear | hasMonth:
		return hasDay
	case hasMonth | hasDay:
		return hasYear
	case hasDate:
		return hasTime
	default:
		return hasMonth
	}
}
