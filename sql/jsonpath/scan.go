package jsonpath

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// scanner consumes tokens from rest, the unread suffix of a jsonpath. The first error clears rest, which terminates
// every parsing loop.
type scanner struct {
	rest string
	err  error
}

const (
	whitespace  = " \t\n\r\f"
	punctuation = `?%$.[]{}()|&!=<>@#,*:-+/\"`
)

func (s *scanner) setError(err error) {
	s.err = cmp.Or(s.err, err)
	s.rest = ""
}

func (s *scanner) setSyntaxError() {
	if s.rest == "" {
		s.setError(pgerr.New(pgerr.SyntaxError, "syntax error at end of jsonpath input"))
	}
	s.setError(pgerr.New(pgerr.SyntaxError, `syntax error at or near "%.10s" of jsonpath input`, s.rest))
}

// peekByte returns the first byte of the next token, or zero at the end.
func (s *scanner) peekByte() byte {
	for s.rest = strings.TrimLeft(s.rest, whitespace); strings.HasPrefix(s.rest,
		"/*"); s.rest = strings.TrimLeft(s.rest, whitespace) {
		var closed bool
		if _, s.rest, closed = strings.Cut(s.rest[2:], "*/"); !closed {
			s.setSyntaxError()
		}
	}
	if s.rest == "" {
		return 0
	}
	return s.rest[0]
}

// acceptAnySymbol consumes and returns the first of symbols that matches the next token, or returns "".
func (s *scanner) acceptAnySymbol(symbols ...string) string {
	s.peekByte()
	for _, symbol := range symbols {
		if strings.HasPrefix(s.rest, symbol) {
			s.rest = s.rest[len(symbol):]
			return symbol
		}
	}
	return ""
}

func (s *scanner) acceptSymbol(symbol string) bool { return s.acceptAnySymbol(symbol) != "" }

func (s *scanner) expectSymbol(symbol string) {
	if !s.acceptSymbol(symbol) {
		s.setSyntaxError()
	}
}

// peekWord returns the unquoted name at the start of rest, without consuming it.
func (s *scanner) peekWord() string {
	if end := strings.IndexAny(s.rest, punctuation+whitespace); end >= 0 {
		return s.rest[:end]
	}
	return s.rest
}

func (s *scanner) acceptKeyword(keyword string) bool {
	s.peekByte()
	return strings.EqualFold(s.peekWord(), keyword) && s.acceptSymbol(s.peekWord())
}

func (s *scanner) expectKeyword(keyword string) {
	if !s.acceptKeyword(keyword) {
		s.setSyntaxError()
	}
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func (s *scanner) isAtNumber() bool {
	c := s.peekByte()
	return isDigit(c) || c == '.' && len(s.rest) > 1 && isDigit(s.rest[1])
}

func (s *scanner) scanNumber() decimal.Decimal {
	end, point := 0, false
	for ; end < len(s.rest); end++ {
		c := s.rest[end]
		exponentSign := (c == '+' || c == '-') && s.rest[end-1]|0x20 == 'e' && !decimal.HasBasePrefix(s.rest)
		if c == '.' && !point {
			point = true
		} else if !exponentSign && strings.IndexByte(punctuation+whitespace, c) >= 0 {
			break
		}
	}
	d, err := decimal.Parse(s.rest[:end])
	if err != nil || end > 1 && s.rest[0] == '0' && isDigit(s.rest[1]) {
		s.setSyntaxError()
		return decimal.Decimal{}
	}
	s.rest = s.rest[end:]
	return d
}

// scanName reads a key or a variable's name, with or without quotes.
func (s *scanner) scanName() string {
	if s.peekByte() == '"' {
		return s.scanString()
	}
	word := s.peekWord()
	if word == "" || isDigit(word[0]) {
		s.setSyntaxError()
	}
	return s.acceptAnySymbol(word)
}

func (s *scanner) scanString() string {
	var text []byte
	for s.expectSymbol(`"`); s.err == nil; {
		end := strings.IndexAny(s.rest, `"\`)
		if end < 0 {
			s.setSyntaxError()
			break
		}
		closed := s.rest[end] == '"'
		text = append(text, s.rest[:end]...)
		s.rest = s.rest[end+1:]
		if closed {
			break
		}
		text = utf8.AppendRune(text, s.scanEscape())
	}
	return string(text)
}

// scanEscape decodes the escape sequence after a backslash, including a surrogate pair.
func (s *scanner) scanEscape() rune {
	c := s.scanCodeUnit()
	if utf16.IsSurrogate(c) {
		s.rest = strings.TrimPrefix(s.rest, `\`)
		if c = utf16.DecodeRune(c, s.scanCodeUnit()); c == utf8.RuneError {
			s.setError(pgerr.New(pgerr.InvalidTextRepresentation, "invalid Unicode surrogate pair in jsonpath input"))
		}
	}
	if c == 0 {
		s.setError(pgerr.New(pgerr.UntranslatableCharacter, "unsupported Unicode escape sequence"))
	}
	return c
}

func (s *scanner) scanCodeUnit() rune {
	c, size := utf8.DecodeRuneInString(s.rest)
	s.rest = s.rest[size:]
	if index := strings.IndexRune("bfnrtv", c); index >= 0 {
		return rune("\b\f\n\r\t\v"[index])
	}
	var digits string
	switch {
	case c == 'u' && strings.HasPrefix(s.rest, "{"):
		digits, s.rest, _ = strings.Cut(s.rest[1:], "}")
	case c == 'u' && len(s.rest) >= 4:
		digits, s.rest = s.rest[:4], s.rest[4:]
	case c == 'x' && len(s.rest) >= 2:
		digits, s.rest = s.rest[:2], s.rest[2:]
	default:
		return c
	}
	n, err := strconv.ParseUint(digits, 16, 32)
	if err != nil || n > utf8.MaxRune {
		s.setSyntaxError()
	}
	return rune(n)
}
