package regex

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/ctype"
)

// charClass is a set of characters, stored as unsorted ranges.
type charClass []ctype.Range

// namedClasses maps each POSIX class name to the pairs of range bounds in the C locale.
var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "ascii": "\x00\x7f", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\u009f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~",
	"space": "  \t\r", "upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}

// lookupNamedClass returns nil for an unknown name.
func lookupNamedClass(name string, locale ctype.Locale) (c charClass) {
	if members := ctype.GetUnicodeClass(name); members != nil && locale == ctype.Unicode {
		return slices.Clone(members)
	}
	for ends := range slices.Chunk([]rune(namedClasses[name]), 2) {
		c = append(c, ctype.Range{Lo: ends[0], Hi: ends[1]})
	}
	return c
}

func newSingletonClass(c rune) charClass { return charClass{{Lo: c, Hi: c}} }

// getCases returns the characters that the pattern character c matches. As in PostgreSQL, case-insensitive matching
// excludes title case characters, such as U+01C5.
func (t *translator) getCases(c rune) charClass {
	if !t.IgnoreCase {
		return newSingletonClass(c)
	}
	return slices.Compact(append(newSingletonClass(t.Locale.ToUpper(c)), newSingletonClass(t.Locale.ToLower(c))...))
}

func (c charClass) computeComplement() (rest charClass) {
	slices.SortFunc(c, func(a, b ctype.Range) int { return cmp.Compare(a.Lo, b.Lo) })
	var next rune
	for _, r := range append(c, newSingletonClass(unicode.MaxRune+1)...) {
		if r.Lo > next {
			rest = append(rest, ctype.Range{Lo: next, Hi: r.Lo - 1})
		}
		next = max(next, r.Hi+1)
	}
	return rest
}

func (c charClass) formatSource() string {
	const firstSurrogate, lastSurrogate = 0xD800, 0xDFFF // these have no UTF-8 encoding
	var source strings.Builder
	for _, r := range c {
		if utf16.IsSurrogate(r.Lo) {
			r.Lo = lastSurrogate + 1
		}
		if utf16.IsSurrogate(r.Hi) {
			r.Hi = firstSurrogate - 1
		}
		if r.Lo <= r.Hi {
			source.WriteString(escapeRune(r.Lo) + "-" + escapeRune(r.Hi))
		}
	}
	if source.Len() == 0 {
		return escapeRune(0)
	}
	return "[" + source.String() + "]"
}

// escapeRune returns the pattern syntax that matches c literally, inside or outside a bracket expression.
func escapeRune(c rune) string {
	if c >= utf8.RuneSelf || isLetter(byte(c)) || isDigit(byte(c)) {
		return string(c)
	}
	return fmt.Sprintf(`\x%02x`, c)
}

func (t *translator) negateClass(c charClass) charClass {
	if t.stopAtNewline {
		c = append(c, newSingletonClass('\n')...)
	}
	return c.computeComplement()
}

// parseShorthandClass reads the letter of \d, \s, \w or their complements.
func (t *translator) parseShorthandClass() (charClass, bool) {
	index := strings.IndexByte("dswDSW", t.peekByte(0))
	if index < 0 {
		return nil, false
	}
	c := lookupNamedClass([...]string{"digit", "space", "word"}[index%3], t.Locale)
	if t.readRune() < 'a' {
		c = c.computeComplement()
	}
	return c, true
}

// parseBracketExpression parses a bracket expression after its opening [.
func (t *translator) parseBracketExpression() (c charClass) {
	negated := t.acceptPrefix("^")
	for first := true; t.err == nil && (first || !t.acceptPrefix("]")); first = false {
		item, single := t.parseBracketItem()
		switch {
		case t.peekByte(0) == '-' && t.peekByte(1) != ']' && t.acceptPrefix("-"):
			item = t.readRange(item, single)
		case single:
			item = t.getCases(item[0].Lo)
		}
		t.addSourceSize(len(item))
		c = append(c, item...)
	}
	if negated {
		return t.negateClass(c)
	}
	return c
}

// readRange reads the end of a range that starts with first.
func (t *translator) readRange(first charClass, firstSingle bool) charClass {
	last, lastSingle := t.parseBracketItem()
	if !firstSingle || !lastSingle || last[0].Lo < first[0].Lo || t.peekByte(0) == '-' && t.peekByte(1) != ']' {
		t.setSyntaxError("invalid character range")
		return nil
	}
	members := charClass{{Lo: first[0].Lo, Hi: last[0].Hi}}
	if t.IgnoreCase {
		return t.Locale.AppendOtherCases(members, members[0])
	}
	return members
}

// parseBracketItem parses one item of a bracket expression. single is true for a single character, the only valid range
// endpoint.
func (t *translator) parseBracketItem() (item charClass, single bool) {
	var c rune
	switch {
	case t.rest == "":
		t.setSyntaxError("brackets [] not balanced")
	case t.acceptPrefix("[:"):
		name := t.consumeUntil(":]")
		if t.IgnoreCase && (name == "lower" || name == "upper") {
			name = "alpha"
		}
		if item = lookupNamedClass(name, t.Locale); item == nil {
			t.setSyntaxError("invalid character class")
		}
		return item, false
	case t.acceptPrefix("[."):
		c = t.parseCollatingElement(".]")
	case t.acceptPrefix("[="):
		c = t.parseCollatingElement("=]")
	case t.acceptPrefix(`\`):
		if shorthand, ok := t.parseShorthandClass(); ok {
			return shorthand, false
		}
		c = t.parseCharacterEscape()
	default:
		c = t.readRune()
	}
	return newSingletonClass(c), true
}

func (t *translator) consumeUntil(closing string) string {
	contents, rest, closed := strings.Cut(t.rest, closing)
	t.rest = rest
	if !closed {
		t.setSyntaxError("brackets [] not balanced")
	}
	return contents
}

func (t *translator) parseCollatingElement(closing string) rune {
	name := t.consumeUntil(closing)
	c, size := utf8.DecodeRuneInString(name)
	if name == "" || size != len(name) {
		t.setSyntaxError("invalid collating element")
	}
	return c
}
