package importexport

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isPreamble reports whether there is evidence that the rows before rows[header] are a preamble, and not a header
// followed by data. Without such evidence the first row is the header, so that no row is dropped.
func isPreamble(rows []row, header int, delimiterMayBeData bool) bool {
	first, candidate := rows[0], rows[header]
	label := first.fields[slices.IndexFunc(first.fields, func(field string) bool { return field != "" })]
	isSingleField := len(first.fields) == 1
	switch {
	case candidate.followsBlankLine, first.countTypedFields() > 0, strings.HasSuffix(label, ":"),
		strings.HasPrefix(label, "#"):
		return true
	case len(first.fields) < len(candidate.fields) && (!isSingleField || !delimiterMayBeData):
		return true
	case first.countNonEmptyFields() == len(first.fields) && !isSingleField:
		return false
	}
	return candidate.followsEmptyRow || strings.Contains(label, " ") || isDistinctFromData(candidate, rows[header+1:])
}

// fieldShape is a coarse class of fields.
type fieldShape uint8

const (
	emptyShape fieldShape = iota
	valueShape
	upperCaseShape
	otherShape
)

func classifyField(field string) fieldShape {
	switch initial, _ := utf8.DecodeRuneInString(field); {
	case field == "":
		return emptyShape
	case isNumberOrDate(field):
		return valueShape
	case unicode.IsUpper(initial):
		return upperCaseShape
	}
	return otherShape
}

// isDistinctFromData reports whether candidate has a text field whose fieldShape is atypical of the same column in
// data.
func isDistinctFromData(candidate row, data []row) bool {
	for i, field := range candidate.fields {
		shape := classifyField(field)
		if shape == emptyShape || shape == valueShape {
			continue
		}
		var shapeCounts [otherShape + 1]int
		for _, r := range data {
			if i < len(r.fields) {
				shapeCounts[classifyField(r.fields[i])]++
			}
		}
		if shapeCounts[valueShape] > shapeCounts[shape] ||
			shapeCounts[shape] == 0 && shapeCounts[upperCaseShape]+shapeCounts[otherShape] > 0 {
			return true
		}
	}
	return false
}
