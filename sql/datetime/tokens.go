package datetime

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Sentinel errors of the input parsers. [translateInputError] converts them to client errors.
var (
	errSyntax     = errors.New("invalid syntax")
	errFieldRange = errors.New("field out of range")
	errZoneRange  = errors.New("zone offset out of range")
)

func translateInputError(err error, typeName, text string) error {
	switch {
	case errors.Is(err, errSyntax):
		return pgerr.New(pgerr.InvalidDatetimeFormat, `invalid input syntax for type %s: "%s"`, typeName, text)
	case errors.Is(err, errFieldRange) && typeName == "interval":
		return pgerr.New(pgerr.IntervalFieldOverflow, `interval field value out of range: "%s"`, text)
	case errors.Is(err, errFieldRange):
		return pgerr.New(pgerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, text)
	case errors.Is(err, errZoneRange):
		return pgerr.New(pgerr.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, text)
	case errors.Is(err, ErrDateRange), errors.Is(err, ErrTimestampRange):
		return pgerr.New(pgerr.DatetimeFieldOverflow, `%s: "%s"`, pgerr.ConvertError(err).Message, text)
	default:
		return err
	}
}

// tokenKind is the lexical category of a token. The field that it denotes depends on the adjacent tokens.
type tokenKind uint8

const (
	tokenNumber   tokenKind = iota // 19990108, 1.5
	tokenWord                      // january, -infinity
	tokenTime                      // 04:05:06.7
	tokenCompound                  // 1999-01-08, jan/8/99, america/new_york
	tokenSigned                    // +02:00, -1-2
)

type token struct {
	kind tokenKind
	text string
}

// maxTokens and maxTokenBytes bound the parsing cost of invalid input.
const (
	maxTokens     = 25
	maxTokenBytes = 256
)

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c-'a' <= 'z'-'a' }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' <= '\r'-'\t' }

// skipCharacters returns the end of the run, starting at offset, of digits (if digits), letters (if letters) and bytes
// in others.
func skipCharacters(s string, offset int, digits, letters bool, others string) int {
	for offset < len(s) &&
		(digits && isDigit(s[offset]) || letters && isLetter(s[offset]) || strings.IndexByte(others, s[offset]) >= 0) {
		offset++
	}
	return offset
}

func skipDigits(s string, offset int) int {
	for offset < len(s) && isDigit(s[offset]) {
		offset++
	}
	return offset
}

// peekByte returns s[offset], or zero if offset is out of range.
func peekByte(s string, offset int) byte {
	if offset < len(s) {
		return s[offset]
	}
	return 0
}

// appendTokens appends the lower-cased tokens of text to tokens. It skips whitespace and punctuation between them.
func appendTokens(tokens []token, text string) ([]token, error) {
	for rest := strings.ToLower(text); rest != ""; {
		var t token
		switch c := rest[0]; {
		case isDigit(c):
			t = scanNumericToken(rest)
		case c == '.':
			t = token{tokenNumber, rest[:skipDigits(rest, 1)]}
		case isLetter(c):
			t = scanWordToken(rest)
		case c == '+' || c == '-':
			if isSpace(peekByte(rest, 1)) {
				rest = rest[:1] + strings.TrimLeft(rest[1:], " \t\n\v\f\r")
			}
			t = scanSignedToken(rest)
		case isSpace(c) || c > ' ' && c <= '~':
			rest = rest[1:]
			continue
		}
		if t.text == "" || len(tokens) == maxTokens || len(t.text) > maxTokenBytes {
			return nil, errSyntax
		}
		tokens = append(tokens, t)
		rest = rest[len(t.text):]
	}
	return tokens, nil
}

func scanNumericToken(s string) token {
	offset := skipDigits(s, 0)
	switch peekByte(s, offset) {
	case ':':
		return token{tokenTime, s[:skipCharacters(s, offset, true, false, ":.")]}
	case '-', '/', '.':
	default:
		return token{tokenNumber, s[:offset]}
	}
	separator := s[offset : offset+1]
	if !isDigit(peekByte(s, offset+1)) {
		return token{tokenCompound, s[:skipCharacters(s, offset, true, true, separator)]}
	}
	offset = skipDigits(s, offset+1)
	if separator == "." && peekByte(s, offset) != '.' {
		return token{tokenNumber, s[:offset]}
	}
	return token{tokenCompound, s[:skipCharacters(s, offset, true, false, separator)]}
}

func scanWordToken(s string) token {
	offset := skipCharacters(s, 0, false, true, "")
	next := peekByte(s, offset)
	// A keyword may directly precede a number, as in j2451187; any other word in that position starts a zone name, as
	// in gmt+8.
	if next == '-' || next == '/' || next == '.' ||
		(next == '+' || isDigit(next)) && lookupKeyword(s[:offset]).kind == wordUnknown {
		return token{tokenCompound, s[:skipCharacters(s, offset, true, true, "+-/_.:")]}
	}
	return token{tokenWord, s[:offset]}
}

func scanSignedToken(s string) token {
	switch next := peekByte(s, 1); {
	case isDigit(next):
		return token{tokenSigned, s[:skipCharacters(s, 1, true, false, ":.-")]}
	case isLetter(next):
		return token{tokenWord, s[:skipCharacters(s, 1, false, true, "")]}
	default:
		return token{}
	}
}

// parseLeadingInt parses an optional sign and digits at the start of s. Without digits it returns zero and s unchanged.
func parseLeadingInt(s string) (n int64, rest string, err error) {
	start := 0
	if c := peekByte(s, 0); c == '+' || c == '-' {
		start = 1
	}
	end := skipDigits(s, start)
	if end == start {
		return 0, s, nil
	}
	if n, err = strconv.ParseInt(s[:end], 10, 64); err != nil {
		return 0, "", errFieldRange
	}
	return n, s[end:], nil
}

// parseLeadingInt32 is parseLeadingInt for a field that PostgreSQL holds in 32 bits.
func parseLeadingInt32(s string) (n int, rest string, err error) {
	value, rest, err := parseLeadingInt(s)
	if !fitsInt32(value) {
		return 0, "", errFieldRange
	}
	return int(value), rest, err
}

// parseFraction parses s, which must be empty or a decimal point followed by any number of digits.
func parseFraction(s string) (float64, error) {
	if s == "" || s == "." {
		return 0, nil
	}
	if s[0] != '.' || skipDigits(s, 1) != len(s) {
		return 0, errSyntax
	}
	return strconv.ParseFloat(s, 64)
}

func parseMicros(fraction string) (int64, error) {
	f, err := parseFraction(fraction)
	return int64(math.RoundToEven(f * Second)), err
}

// timeFields is a time split into fields. hour is unbounded, as in an interval.
type timeFields struct{ hour, minute, second, micros int64 }

// parseTimeFields parses h:m, h:m:s[.f] or m:s.f. If isMinuteSecond is true, two numbers are parsed as m:s.
func parseTimeFields(s string, isMinuteSecond bool) (r timeFields, err error) {
	var numbers [3]int64
	count := 0
	for more := true; more && count < len(numbers); count++ {
		if numbers[count], s, err = parseLeadingInt(s); err != nil {
			return r, err
		}
		if more = count < 2 && peekByte(s, 0) == ':'; more {
			s = s[1:]
		}
	}
	if r.micros, err = parseMicros(s); err != nil || count < 2 {
		return r, errSyntax
	}
	r.hour, r.minute, r.second = numbers[0], numbers[1], numbers[2]
	if count == 2 && (isMinuteSecond || s != "") {
		r.hour, r.minute, r.second = 0, numbers[0], numbers[1]
	}
	if r.hour < 0 || uint64(r.minute) > 59 || uint64(r.second) > 60 {
		return r, errFieldRange
	}
	return r, nil
}

func (r timeFields) totalMicros() int64 {
	return r.hour*Hour + r.minute*Minute + r.second*Second + r.micros
}

// isTimeOfDay allows 24:00:00 and a leap second.
func (r timeFields) isTimeOfDay() bool {
	return r.hour <= 24 && r.minute <= 59 && r.second <= 60 && r.totalMicros() <= Day
}

// MaxOffsetHours is the maximum hour field of a numeric zone offset in input.
const MaxOffsetHours = 15

// parseOffset reads ±h, ±hhmm or ±h:m[:s].
func parseOffset(s string) (int64, error) {
	if c := peekByte(s, 0); c != '+' && c != '-' {
		return 0, errSyntax
	}
	var parts [3]int
	rest, count := s, 0
	for ; count == 0 || count < len(parts) && peekByte(rest, 0) == ':'; count++ {
		var err error
		if parts[count], rest, err = parseLeadingInt32(rest[1:]); err != nil {
			return 0, errZoneRange
		}
	}
	if count == 1 && rest == "" && len(s) > len("+hh") {
		parts[0], parts[1] = parts[0]/100, parts[0]%100
	}
	if uint(parts[0]) > MaxOffsetHours || uint(parts[1]) > 59 || uint(parts[2]) > 59 {
		return 0, errZoneRange
	}
	if rest != "" {
		return 0, errSyntax
	}
	offset := int64(parts[0]*3600 + parts[1]*60 + parts[2])
	if s[0] == '-' {
		offset = -offset
	}
	return offset, nil
}

// ParseOffset parses a numeric zone offset such as +05:30 to seconds. ok is false if text is not a numeric offset.
func ParseOffset(text string) (offset int64, ok bool, err error) {
	offset, err = parseOffset(text)
	if errors.Is(err, errZoneRange) {
		return 0, false, pgerr.New(pgerr.InvalidParameterValue, `numeric time zone "%s" out of range`, text)
	}
	return offset, err == nil, nil
}
