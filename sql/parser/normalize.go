package parser

import (
	"math"
	"strconv"
	"strings"
)

// LiteralKind is the type that the grammar assigns to a literal.
type LiteralKind byte

// The kinds of literal. The context of a string determines its type.
const (
	StringLiteral  LiteralKind = 's'
	Int4Literal    LiteralKind = 'i'
	Int8Literal    LiteralKind = 'l'
	NumericLiteral LiteralKind = 'n'
)

// Literal is an unsigned number or a string in a query's text.
type Literal struct {
	Kind LiteralKind
	// Offset is the position of the token's first byte.
	Offset int
	// Value is the text of a number, or the content of a string with its escapes decoded.
	Value string
}

// NormalizedQuery is a query split into its shape and its literals. Two queries with equal shapes have parse trees that
// differ only in the values of those literals and in locations. A NormalizedQuery can be reused, and keeps its buffers.
type NormalizedQuery struct {
	// Shape is the statement without its semicolon, with one space for each run of whitespace and comments between
	// tokens, and a NUL byte and the kind for each literal.
	Shape    []byte
	Literals []Literal
	// Text is the statement without its semicolon, like [Statement.Text].
	Text string
}

// queryKeywords are the keywords that can start a query.
var queryKeywords = [...]string{"select", "update", "insert", "delete", "with", "merge", "values"}

// Normalize tokenizes source without calling the grammar, in a small fraction of the time of [Parse]. It reports false
// unless source is a single query or DML statement without parameters, Unicode escapes or continued strings.
// Bit strings and rare spellings, such as hexadecimal numbers and octal escapes, remain part of the shape.
func (q *NormalizedQuery) Normalize(source string) bool {
	q.Shape, q.Literals = q.Shape[:0], q.Literals[:0]
	var (
		tokenEnd, statementEnd    = 0, len(source)
		hasKeyword, followsString bool
	)
	var end int
	for start := 0; start < len(source); start = end {
		var literal Literal
		isString := false
		end = start + 1
		switch c := source[start]; {
		case c <= ' ' && strings.IndexByte(whitespace, c) >= 0:
			continue
		case c == '-' && strings.HasPrefix(source[start:], "--"), c == '/' && strings.HasPrefix(source[start:], "/*"):
			if end = findCommentEnd(source, start); end < 0 {
				return false
			}
			continue
		case start > statementEnd:
			return false
		case isIdentifierStart(rune(c)):
			end = findWordEnd(source, end)
			if !hasKeyword && !isQueryKeyword(source[start:end]) {
				return false
			}
			hasKeyword = true
			if end == start+1 && end < len(source) {
				literal, end, isString = scanPrefixedString(source, start)
			}
		case c == '\'':
			literal, end = scanString(source, start)
			isString = true
		case c == '$':
			literal, end = scanDollarQuoted(source, start)
			isString = true
		case c == '"':
			end = findQuoteEnd(source, start)
		case isDigitAt(source, start), c == '.' && isDigitAt(source, end):
			literal, end = scanNumber(source, start)
		case c == ';':
			statementEnd = start
			continue
		}
		if end < 0 || isString && followsString {
			return false
		}
		followsString = isString
		if start > tokenEnd && len(q.Shape) > 0 {
			q.Shape = append(q.Shape, ' ')
		}
		tokenEnd = end
		if literal.Kind != 0 {
			literal.Offset = start
			q.Literals = append(q.Literals, literal)
			q.Shape = append(q.Shape, 0, byte(literal.Kind))
		} else {
			q.Shape = append(q.Shape, source[start:end]...)
		}
	}
	q.Text = strings.Trim(source[:statementEnd], whitespace)
	return hasKeyword && checkEncoding(source) == nil
}

func isQueryKeyword(word string) bool {
	for _, keyword := range queryKeywords {
		if len(word) == len(keyword) && strings.EqualFold(word, keyword) {
			return true
		}
	}
	return false
}

func isDigitAt(text string, offset int) bool {
	return offset < len(text) && '0' <= text[offset] && text[offset] <= '9'
}

// findWordEnd returns the end of the identifier characters that start at offset.
func findWordEnd(text string, offset int) int {
	for offset < len(text) &&
		(isIdentifierStart(rune(text[offset])) || isDigitAt(text, offset) || text[offset] == '$') {
		offset++
	}
	return offset
}

func findDigitsEnd(text string, offset int) int {
	for isDigitAt(text, offset) {
		offset++
	}
	return offset
}

// findCommentEnd returns the end of the comment at start, or -1 if it is unterminated. Block comments nest.
func findCommentEnd(text string, start int) int {
	if text[start] == '-' {
		if length := strings.IndexAny(text[start:], "\r\n"); length >= 0 {
			return start + length
		}
		return len(text)
	}
	depth := 0
	for offset := start; offset+1 < len(text); offset++ {
		switch text[offset : offset+2] {
		case "/*":
			depth++
			offset++
		case "*/":
			depth--
			offset++
		}
		if depth == 0 {
			return offset + 1
		}
	}
	return -1
}

// findQuoteEnd returns the end of the quoted token at start, or -1 if it is unterminated. A doubled quote is an escape.
func findQuoteEnd(text string, start int) int {
	end := start
	for end < len(text) && text[end] == text[start] {
		length := strings.IndexByte(text[end+1:], text[start])
		if length < 0 {
			return -1
		}
		end += length + 2
	}
	return end
}

// The scan functions return a zero Literal for a token that remains in the shape, and an end of -1 for an unsupported
// one.

func scanString(text string, start int) (_ Literal, end int) {
	if end = findQuoteEnd(text, start); end < 0 {
		return Literal{}, end
	}
	return Literal{Kind: StringLiteral, Value: strings.ReplaceAll(text[start+1:end-1], "''", "'")}, end
}

// scanPrefixedString scans the one-letter word at start, together with the string that it prefixes, if any.
func scanPrefixedString(text string, start int) (literal Literal, end int, isString bool) {
	prefix, rest := text[start]|0x20, text[start+1:]
	switch {
	case prefix == 'u' && (strings.HasPrefix(rest, "&'") || strings.HasPrefix(rest, `&"`)):
		return Literal{}, -1, false
	case rest[0] != '\'':
	case prefix == 'e':
		literal, end = scanEscapeString(text, start+1)
		return literal, end, true
	case prefix == 'b' || prefix == 'x' || prefix == 'n':
		return Literal{}, findQuoteEnd(text, start+1), true
	}
	return Literal{}, start + 1, false
}

// scanEscapeString scans the part of E'...' that starts at the opening quote.
func scanEscapeString(text string, start int) (_ Literal, end int) {
	const escapes, decoded = `\'"bfnrt`, "\\'\"\b\f\n\r\t"
	var value strings.Builder
	isDecoded := true
	for offset := start + 1; offset < len(text); offset++ {
		switch c := text[offset]; {
		case c == '\\' && offset+1 < len(text):
			offset++
			if index := strings.IndexByte(escapes, text[offset]); index >= 0 {
				value.WriteByte(decoded[index])
			} else {
				isDecoded = false
			}
		case c != '\'':
			value.WriteByte(c)
		case strings.HasPrefix(text[offset:], "''"):
			value.WriteByte(c)
			offset++
		case isDecoded:
			return Literal{Kind: StringLiteral, Value: value.String()}, offset + 1
		default:
			return Literal{}, offset + 1
		}
	}
	return Literal{}, -1
}

func scanDollarQuoted(text string, start int) (_ Literal, end int) {
	tag, rest, isClosed := strings.Cut(text[start+1:], "$")
	if !isClosed || isDigitAt(tag, 0) || findWordEnd(tag, 0) < len(tag) {
		return Literal{}, -1
	}
	delimiter := text[start : start+len(tag)+2]
	value, _, isClosed := strings.Cut(rest, delimiter)
	if !isClosed {
		return Literal{}, -1
	}
	return Literal{Kind: StringLiteral, Value: value}, start + 2*len(delimiter) + len(value)
}

func scanNumber(text string, start int) (_ Literal, end int) {
	integerEnd := findDigitsEnd(text, start)
	end = integerEnd
	if end < len(text) && text[end] == '.' {
		end = findDigitsEnd(text, end+1)
	}
	if end+1 < len(text) && text[end]|0x20 == 'e' {
		exponent := end + 1
		if text[exponent] == '+' || text[exponent] == '-' {
			exponent++
		}
		if isDigitAt(text, exponent) {
			end = findDigitsEnd(text, exponent)
		}
	}
	if end < len(text) && (text[end] == '.' || text[end] == '$') {
		return Literal{}, -1
	}
	if wordEnd := findWordEnd(text, end); wordEnd > end { // a radix prefix, a digit separator or a syntax error
		if strings.ContainsRune(text[end:wordEnd], '$') ||
			wordEnd < len(text) && strings.IndexByte(".'", text[wordEnd]) >= 0 {
			return Literal{}, -1
		}
		return Literal{}, wordEnd
	}
	literal := Literal{Kind: NumericLiteral, Value: text[start:end]}
	if end > integerEnd {
		return literal, end
	}
	// The type of 2^31 and of 2^63 depends on whether a minus sign precedes it.
	switch value, err := strconv.ParseInt(literal.Value, 10, 64); {
	case err != nil || value == math.MaxInt32+1:
		return Literal{}, end
	case value <= math.MaxInt32:
		literal.Kind = Int4Literal
	default:
		literal.Kind = Int8Literal
	}
	return literal, end
}
