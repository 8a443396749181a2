package jsonb

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// ValidateText returns an error if text is not syntactically valid JSON. As for the type json, it does not evaluate
// escapes or numbers.
func ValidateText(text string) error { return (&parser{text: text}).parseDocument() }

// AddText parses the JSON text and adds its value.
func (b *Builder) AddText(text string) error { return (&parser{text: text, out: b}).parseDocument() }

// parser validates JSON text and, if out is not nil, builds its Value.
type parser struct {
	text          string
	offset, depth int
	out           *Builder
}

func newSyntaxError(format string, args ...any) error {
	return pgerr.New(pgerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail(format, args...)
}

func (p *parser) newUnexpectedTokenError(expected string) error {
	if p.offset >= len(p.text) {
		return newSyntaxError("The input string ended unexpectedly.")
	}
	return newSyntaxError(`Expected %s at byte %d, but found "%.20s".`, expected, p.offset+1, p.text[p.offset:])
}

func isWhitespace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func skipWhitespace(text string, offset int) int {
	for offset < len(text) && isWhitespace(text[offset]) {
		offset++
	}
	return offset
}

func (p *parser) peekByte() byte {
	if p.offset < len(p.text) {
		return p.text[p.offset]
	}
	return 0
}

func (p *parser) acceptByte(c byte) bool {
	if p.peekByte() != c {
		return false
	}
	p.offset++
	return true
}

func (p *parser) acceptAfterWhitespace(c byte) bool {
	p.offset = skipWhitespace(p.text, p.offset)
	return p.acceptByte(c)
}

func (p *parser) parseDocument() error {
	if err := p.parseValue(); err != nil {
		return err
	}
	if p.offset = skipWhitespace(p.text, p.offset); p.offset < len(p.text) {
		return p.newUnexpectedTokenError("the end of the input")
	}
	return nil
}

func (p *parser) parseValue() error {
	switch p.offset = skipWhitespace(p.text, p.offset); p.peekByte() {
	case '{':
		return p.parseContainer(Object, '}')
	case '[':
		return p.parseContainer(Array, ']')
	case '"':
		return p.parseString()
	case 't':
		return p.parseKeyword("true", True)
	case 'f':
		return p.parseKeyword("false", False)
	case 'n':
		return p.parseKeyword("null", NullValue)
	default:
		return p.parseNumber()
	}
}

func (p *parser) parseKeyword(word string, v Value) error {
	if !strings.HasPrefix(p.text[p.offset:], word) {
		return p.newUnexpectedTokenError("a JSON value")
	}
	p.offset += len(word)
	if p.out != nil {
		p.out.AddValue(v)
	}
	return nil
}

func (p *parser) parseContainer(kind Kind, closing byte) error {
	if p.depth++; p.depth > MaxDepth {
		return ErrTooDeep
	}
	p.offset++
	if p.out != nil {
		p.out.OpenContainer(kind)
	}
	for first := true; !p.acceptAfterWhitespace(closing); first = false {
		if !first && !p.acceptByte(',') {
			return p.newUnexpectedTokenError(`"," or "` + string(closing) + `"`)
		}
		if kind == Object {
			if err := p.parseKey(); err != nil {
				return err
			}
		}
		if err := p.parseValue(); err != nil {
			return err
		}
	}
	p.depth--
	if p.out != nil {
		p.out.CloseContainer()
	}
	return nil
}

func (p *parser) parseKey() error {
	if p.offset = skipWhitespace(p.text, p.offset); p.peekByte() != '"' {
		return p.newUnexpectedTokenError("a string")
	}
	if err := p.parseString(); err != nil {
		return err
	}
	if !p.acceptAfterWhitespace(':') {
		return p.newUnexpectedTokenError(`":"`)
	}
	return nil
}

func (p *parser) skipDigits() bool {
	start := p.offset
	for p.peekByte()-'0' <= 9 {
		p.offset++
	}
	return p.offset > start
}

func (p *parser) parseNumber() error {
	start := p.offset
	p.acceptByte('-')
	valid := (p.acceptByte('0') || p.skipDigits()) && (!p.acceptByte('.') || p.skipDigits())
	if valid && (p.acceptByte('e') || p.acceptByte('E')) {
		if !p.acceptByte('+') {
			p.acceptByte('-')
		}
		valid = p.skipDigits()
	}
	if !valid {
		p.offset = start
		return p.newUnexpectedTokenError("a JSON value")
	}
	if p.out == nil {
		return nil
	}
	d, err := decimal.Parse(p.text[start:p.offset])
	size := len(p.out.data)
	p.out.data = d.AppendEncoded(append(p.out.data, byte(Number)))
	admitGrowth(p.out.Guard, size, len(p.out.data))
	p.out.endItem(0)
	return err
}

// needsEscape is true for the bytes that must be escaped in a JSON string.
var needsEscape = func() (table [256]bool) {
	for c := range ' ' {
		table[c] = true
	}
	table['"'], table['\\'] = true, true
	return table
}()

func skipPlainText(text string, offset int) int {
	for offset < len(text) && !needsEscape[text[offset]] {
		offset++
	}
	return offset
}

// The single-letter escapes, and the bytes that they denote.
const (
	escapeLetters       = `"\bfnrt/`
	escapedBytes        = "\"\\\b\f\n\r\t/"
	unicodeEscapeLength = len(`\u0000`)
)

func (p *parser) parseString() (err error) {
	start := p.offset + 1
	for p.offset = skipPlainText(p.text, start); !p.acceptByte('"'); p.offset = skipPlainText(p.text, p.offset) {
		_, isUnicode := parseUnicodeEscape(p.text[p.offset:])
		switch {
		case isUnicode:
			p.offset += unicodeEscapeLength
		case p.acceptByte('\\') && strings.IndexByte(escapeLetters, p.peekByte()) >= 0:
			p.offset++
		default:
			return p.newUnexpectedTokenError("a valid escape or the end of the string")
		}
	}
	if p.out != nil {
		p.out.data, err = appendUnescaped(append(p.out.data, byte(String)), p.text[start:p.offset-1])
		p.out.endItem(0)
	}
	return err
}

func parseUnicodeEscape(s string) (rune, bool) {
	if len(s) < unicodeEscapeLength || s[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:unicodeEscapeLength], 16, 16)
	return rune(n), err == nil
}

// appendUnescaped appends s with its escapes decoded. s is the syntactically valid contents of a string literal,
// without the quotes.
func appendUnescaped(dst []byte, s string) ([]byte, error) {
	for {
		offset := strings.IndexByte(s, '\\')
		if offset < 0 {
			return append(dst, s...), nil
		}
		dst, s = append(dst, s[:offset]...), s[offset:]
		c, isUnicode := parseUnicodeEscape(s)
		if !isUnicode {
			dst, s = append(dst, escapedBytes[strings.IndexByte(escapeLetters, s[1])]), s[2:]
			continue
		}
		if s = s[unicodeEscapeLength:]; utf16.IsSurrogate(c) {
			low, _ := parseUnicodeEscape(s)
			if c = utf16.DecodeRune(c, low); c == unicode.ReplacementChar {
				return dst, newSyntaxError("A Unicode high surrogate must be followed by a low surrogate.")
			}
			s = s[unicodeEscapeLength:]
		}
		if c == 0 {
			return dst, pgerr.New(pgerr.UntranslatableCharacter, "unsupported Unicode escape sequence").
				WithDetail(`\u0000 cannot be converted to text.`)
		}
		dst = utf8.AppendRune(dst, c)
	}
}
