package importexport

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// decimalMarkSet is a bit set of decimal separators.
type decimalMarkSet uint8

const (
	pointMark decimalMarkSet = 1 << iota
	commaMark
	eitherMark = pointMark | commaMark
)

var decimalMarks = map[string]decimalMarkSet{
	"": eitherMark, "point": pointMark, ".": pointMark, "comma": commaMark, ",": commaMark,
}

// parsedNumber is a field parsed as a number.
type parsedNumber struct {
	ok bool
	// text is the number in SQL input syntax.
	text string
	// hasFraction is set if the field has a decimal mark or an exponent.
	hasFraction bool
	// isIdentifier is set if the field is more likely an identifier, such as 007, +4930123 or 12E3.
	isIdentifier bool
	// isDigitGroups is set for an integer of more than 6 digits grouped by points or spaces, like an IP address or a
	// phone number.
	isDigitGroups bool
	// currency is the leading or trailing currency symbol, if any.
	currency string
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// cutSign splits the sign from field. It also accepts U+2212 and the accounting formats (1) and 1-.
func cutSign(field string) (body, sign string) {
	switch {
	case field == "" || isDigit(field[0]) && field[len(field)-1] != '-':
		return field, ""
	case field[0] == '-' || field[0] == '+':
		return field[1:], field[:1]
	case strings.HasPrefix(field, "−"):
		return field[len("−"):], "-"
	case field[0] == '(' && field[len(field)-1] == ')':
		return field[1 : len(field)-1], "-"
	case field[len(field)-1] == '-':
		return field[:len(field)-1], "-"
	}
	return field, ""
}

// currencyPattern matches an amount with a leading or trailing currency symbol, such as € or R$, or a common currency
// code.
var currencyPattern = regexp.MustCompile(strings.ReplaceAll(`^([-+−(]?)(SIGN)\pZ*(.+)$|^(.+?)\pZ*(SIGN)(\)?)$`,
	"SIGN", `[A-Z]{0,2}\p{Sc}|CHF|EUR|GBP|USD|kr\.?|zł|Kč`))

// parseNumber parses field with mark as its decimal separator.
func parseNumber(field string, mark decimalMarkSet) parsedNumber {
	if n := parseDigits(field, mark); n.ok || !canBeAmount(field) {
		return n
	}
	parts := currencyPattern.FindStringSubmatch(field)
	if parts == nil {
		return parsedNumber{}
	}
	n := parseDigits(parts[1]+parts[3]+parts[4]+parts[6], mark)
	n.currency = parts[2] + parts[5]
	n.isDigitGroups = false
	// EUR123 and USD 007 are identifiers.
	if n.isIdentifier ||
		len(parts[2]) == len("EUR") && parts[2][0] < utf8.RuneSelf && isDigit(field[len(parts[1]+parts[2])]) {
		return parsedNumber{}
	}
	return n
}

// canBeAmount is a prefilter that avoids running currencyPattern on most fields.
func canBeAmount(field string) bool {
	const maxLength = 40
	return len(field) <= maxLength && strings.ContainsFunc(field, func(r rune) bool { return r > '9' || r == '$' })
}

func parseDigits(field string, mark decimalMarkSet) (n parsedNumber) {
	point, thousands := ".", ", '’\u00a0\u202f"
	if mark == commaMark {
		point, thousands = ",", ". '’\u00a0\u202f"
	}
	body, sign := cutSign(field)
	integerPart, rest := cutDigits(body)
	separator, size := utf8.DecodeRuneInString(rest)
	grouped := len(integerPart) >= 1 && len(integerPart) <= 3 && integerPart[0] != '0' && rest != "" &&
		strings.ContainsRune(thousands, separator)
	for grouped && strings.HasPrefix(rest, string(separator)) {
		var group string
		group, rest = cutDigits(rest[size:])
		// Indian digit grouping has groups of two before the last three digits: 12,34,567.
		if lakh := len(group) == 2 && separator == ',' && strings.HasPrefix(rest, ","); len(group) != 3 && !lakh {
			return n
		}
		integerPart += group
	}
	var decimals string
	if rest, n.hasFraction = strings.CutPrefix(rest, point); n.hasFraction {
		decimals, rest = cutDigits(rest)
	}
	if integerPart == "" && decimals == "" || n.hasFraction && decimals == "" || rest != "" && !isExponent(rest) {
		return parsedNumber{}
	}
	n.isIdentifier = len(integerPart) > 1 && integerPart[0] == '0' ||
		!n.hasFraction && (sign == "+" && len(integerPart) > 6 || rest != "" && isDigit(rest[1]))
	n.isDigitGroups = grouped && len(integerPart) > 6 && !strings.ContainsRune(",'’", separator) && !n.hasFraction
	switch {
	case !grouped && (mark == pointMark || !n.hasFraction) && (sign == "" || field[0] == '-'):
		n.text = field
	case n.hasFraction:
		n.text = sign + integerPart + "." + decimals + rest
	default:
		n.text = sign + integerPart + rest
	}
	n.ok = true
	n.hasFraction = n.hasFraction || rest != ""
	return n
}

func isExponent(text string) bool {
	digits, rest := cutDigits(strings.TrimLeft(text[1:], "+-"))
	return text[0]|0x20 == 'e' && rest == "" && len(digits) >= 1 && len(digits) <= 3 && len(text) <= len(digits)+2
}

func isNonFinite(field string) bool {
	body, _ := cutSign(field)
	return containsFold(body, "nan", "inf", "infinity")
}

func containsFold(field string, words ...string) bool {
	for _, word := range words {
		if len(word) == len(field) && strings.EqualFold(field, word) {
			return true
		}
	}
	return false
}
