// Package ctype classifies characters and maps their case, as PostgreSQL does in the locales C and C.UTF-8.
//
// The tables are those of glibc 2.36 (Unicode 14). They are independent of Go's, so a compiler upgrade cannot change
// the value of a stored index expression or constraint. Start with [Locale].
package ctype

//go:generate go run ./gen

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

// Locale selects the characters that have a case and belong to classes.
type Locale uint8

// The locales. Both order text by code point.
const (
	// C applies case mapping and character classes to ASCII characters only.
	C Locale = iota
	// Unicode is C.UTF-8.
	Unicode
)

// ParseLocale returns the locale called name, case-insensitively. ok is false for an unsupported name.
func ParseLocale(name string) (locale Locale, ok bool) {
	switch strings.ToUpper(name) {
	case "C", "POSIX":
		return C, true
	case "C.UTF-8", "C.UTF8":
		return Unicode, true
	}
	return C, false
}

// Range holds the code points from Lo to Hi inclusive.
type Range struct{ Lo, Hi rune }

var unicodeClasses = map[string][]Range{
	"alpha": alphaRanges, "upper": upperRanges, "lower": lowerRanges, "space": spaceRanges,
	"punct": punctRanges, "graph": graphRanges, "print": printRanges,
	"alnum": append([]Range{{'0', '9'}}, alphaRanges...),
	"word":  append([]Range{{'0', '9'}, {'_', '_'}}, alphaRanges...),
}

// GetUnicodeClass returns the members of a POSIX class in the Unicode locale, or nil if they are the same as in C.
// The caller must not modify the result.
func GetUnicodeClass(name string) []Range { return unicodeClasses[name] }

func (l Locale) isMember(ranges []Range, r rune) bool {
	if l == C && r >= utf8.RuneSelf {
		return false
	}
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].Hi >= r })
	return i < len(ranges) && ranges[i].Lo <= r
}

// IsAlphanumeric reports whether r is a letter or a digit.
func (l Locale) IsAlphanumeric(r rune) bool {
	return '0' <= r && r <= '9' || l.isMember(alphaRanges, r)
}

// IsSpace reports whether r is white space.
func (l Locale) IsSpace(r rune) bool { return l.isMember(spaceRanges, r) }

// casePair maps a character to its other case.
type casePair struct{ from, to rune }

type caseMapping struct {
	// pairs is sorted by from.
	pairs []casePair
	// direct is a lookup table for the code points whose UTF-8 encoding has one or two bytes.
	direct [0x800]rune
}

var lowerMapping, upperMapping = newCaseMapping(lowerPairs), newCaseMapping(upperPairs)

func newCaseMapping(pairs []casePair) *caseMapping {
	m := &caseMapping{pairs: pairs}
	for r := range m.direct {
		m.direct[r] = rune(r)
	}
	for _, pair := range m.findPairs(Range{0, rune(len(m.direct) - 1)}) {
		m.direct[pair.from] = pair.to
	}
	return m
}

func (m *caseMapping) findIndex(r rune) (index int, found bool) {
	return slices.BinarySearchFunc(m.pairs, r, func(pair casePair, r rune) int { return int(pair.from - r) })
}

func (m *caseMapping) findPairs(r Range) []casePair {
	start, _ := m.findIndex(r.Lo)
	end, _ := m.findIndex(r.Hi + 1)
	return m.pairs[start:max(start, end)]
}

func (m *caseMapping) mapRune(l Locale, r rune) rune {
	switch {
	case l == C && r >= utf8.RuneSelf:
		return r
	case uint32(r) < uint32(len(m.direct)):
		return m.direct[r]
	}
	if i, found := m.findIndex(r); found {
		return m.pairs[i].to
	}
	return r
}

// ToLower returns the lower case of r.
func (l Locale) ToLower(r rune) rune { return lowerMapping.mapRune(l, r) }

// ToUpper returns the upper case of r.
func (l Locale) ToUpper(r rune) rune { return upperMapping.mapRune(l, r) }

// AppendOtherCases appends the upper and lower cases of the characters in r that are not in r themselves.
func (l Locale) AppendOtherCases(dst []Range, r Range) []Range {
	cased := r
	if l == C {
		cased.Hi = min(r.Hi, utf8.RuneSelf-1)
	}
	for _, m := range []*caseMapping{lowerMapping, upperMapping} {
		for _, pair := range m.findPairs(cased) {
			switch last := len(dst) - 1; {
			case r.Lo <= pair.to && pair.to <= r.Hi:
			case last >= 0 && dst[last].Hi+1 == pair.to:
				dst[last].Hi++
			default:
				dst = append(dst, Range{pair.to, pair.to})
			}
		}
	}
	return dst
}
