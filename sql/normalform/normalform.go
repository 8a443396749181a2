// Package normalform converts text to a Unicode normalisation form.
package normalform

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Normalize returns s in a normalisation form. Package norm alone inserts a grapheme joiner after
// 30 consecutive combining characters (the stream-safe format), which PostgreSQL does not.
func Normalize(form norm.Form, s string) string {
	result := form.String(s)
	if strings.Count(result, norm.GraphemeJoiner) == strings.Count(s, norm.GraphemeJoiner) {
		return result
	}
	decomposition := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposition = norm.NFKD
	}
	characters := decomposeString(decomposition, s)
	if form != decomposition {
		characters = composeRunes(characters)
	}
	return string(characters)
}

func getCombiningClass(r rune) uint8 { return norm.NFD.PropertiesString(string(r)).CCC() }

// decomposeString returns the decomposition of s in canonical order.
func decomposeString(form norm.Form, s string) []rune {
	var characters []rune
	for _, r := range s {
		characters = append(characters, []rune(form.String(string(r)))...)
	}
	for start := 0; start < len(characters); start++ {
		end := start
		for end < len(characters) && getCombiningClass(characters[end]) != 0 {
			end++
		}
		slices.SortStableFunc(characters[start:end], func(a, b rune) int {
			return cmp.Compare(getCombiningClass(a), getCombiningClass(b))
		})
		start = end
	}
	return characters
}

// composeRunes applies canonical composition in place.
func composeRunes(characters []rune) []rune {
	result, starter := characters[:0], -1
	for _, r := range characters {
		class, last := getCombiningClass(r), len(result)-1
		if starter >= 0 && (starter == last || getCombiningClass(result[last]) < class) {
			pair := norm.NFC.String(string([]rune{result[starter], r}))
			if composite, size := utf8.DecodeRuneInString(pair); size == len(pair) {
				result[starter] = composite
				continue
			}
		}
		if class == 0 {
			starter = len(result)
		}
		result = append(result, r)
	}
	return result
}
