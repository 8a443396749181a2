package script

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
)

// statement is SQL text and the line on which it starts.
type statement struct {
	sql  string
	line int
}

// scanner splits a script into statements and meta-commands at the same boundaries as psql. The SQL parser cannot do
// this, because a dump must be streamed and has COPY data between its statements.
type scanner struct {
	input     *bufio.Reader
	variables map[string]string
	// rest is the unscanned suffix of the current line, and line is its number. err is the read error that ended the
	// input.
	rest string
	line int
	err  error

	pendingStatement
}

// pendingStatement is the partially scanned statement.
type pendingStatement struct {
	text      []byte
	startLine int
	// parenDepth and blockDepth count open parentheses and BEGIN blocks. A semicolon ends the statement only if both
	// are zero.
	parenDepth, blockDepth int
	// leadingWords holds the first maxLeadingWords words, and previousWord the last token if it was a word. Both are
	// lower case.
	leadingWords []string
	previousWord string
}

// readLine returns the next line including its terminator, or "" at the end of the input.
func (s *scanner) readLine() (line string) {
	if s.err == nil {
		if line, s.err = s.input.ReadString('\n'); line != "" {
			s.line++
		}
	}
	return line
}

func (s *scanner) fillBuffer() bool {
	if s.rest == "" {
		s.rest = s.readLine()
	}
	return s.rest != ""
}

// scanNext returns the next statement, or the next meta-command without its backslash. It returns io.EOF at the end of
// the input.
func (s *scanner) scanNext() (st statement, command string, err error) {
	for s.fillBuffer() {
		switch c := s.rest[0]; {
		case c == '\\':
			command = strings.TrimSpace(s.rest[1:])
			s.rest = "\n"
			if command == "" {
				return st, "", errors.New("a backslash needs a command after it")
			}
			return st, command, nil
		case c == ';' && s.parenDepth <= 0 && s.blockDepth <= 0:
			s.consumeBytes(1)
			return s.takeStatement(), "", nil
		case c <= ' ':
			s.consumeWhitespace(1)
		case strings.HasPrefix(s.rest, "--"):
			s.consumeWhitespace(len(s.rest))
		case strings.HasPrefix(s.rest, "/*"):
			s.scanBlockComment()
		case isWordByte(c) && c != '$':
			s.scanWord()
		default:
			s.scanSymbol()
		}
	}
	if len(s.text) > 0 && errors.Is(s.err, io.EOF) {
		return s.takeStatement(), "", nil
	}
	return st, "", s.err
}

// takeStatement returns the pending statement and resets it.
func (s *scanner) takeStatement() statement {
	st := statement{string(s.text), s.startLine}
	s.pendingStatement = pendingStatement{text: s.text[:0]}
	return st
}

func (s *scanner) appendText(text string) {
	if len(s.text) == 0 {
		s.startLine = s.line
	}
	s.text = append(s.text, text...)
}

// consumeBytes moves n bytes from s.rest to the pending statement.
func (s *scanner) consumeBytes(n int) {
	s.appendText(s.rest[:n])
	s.rest = s.rest[n:]
}

// consumeWhitespace is like consumeBytes for white space and comments, which are discarded if the pending statement is
// empty.
func (s *scanner) consumeWhitespace(n int) {
	if len(s.text) > 0 {
		s.appendText(s.rest[:n])
	}
	s.rest = s.rest[n:]
}

// scanBlockComment scans a nested block comment. An unterminated comment stays in the statement, so that the server
// reports it.
func (s *scanner) scanBlockComment() {
	leading, depth := len(s.text) == 0, 0
	for s.fillBuffer() {
		switch {
		case strings.HasPrefix(s.rest, "/*"):
			s.consumeBytes(2)
			depth++
		case strings.HasPrefix(s.rest, "*/"):
			s.consumeBytes(2)
			depth--
		default:
			s.consumeBytes(1)
		}
		if depth == 0 {
			if leading {
				s.takeStatement()
			}
			return
		}
	}
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || c-'0' <= 9 || c|0x20-'a' < 26
}

func (s *scanner) scanWord() {
	n := 1
	for n < len(s.rest) && isWordByte(s.rest[n]) {
		n++
	}
	word := strings.ToLower(s.rest[:n])
	s.consumeBytes(n)
	if word == "e" && strings.HasPrefix(s.rest, "'") {
		s.scanQuoted(true)
	}
	if len(s.leadingWords) < maxLeadingWords {
		s.leadingWords = append(s.leadingWords, word)
	}
	switch {
	case s.parenDepth > 0:
	case word == "begin" && routinePattern.MatchString(strings.Join(s.leadingWords, " ")):
		s.blockDepth++
	case word == "end" && s.blockDepth > 0:
		s.blockDepth--
	case word == "case" && s.blockDepth > 0 && s.previousWord != "end", word == "if" && s.previousWord == "end":
		s.blockDepth++ // the END of END IF closes no block
	}
	s.previousWord = word
}

// maxLeadingWords is the number of words in CREATE OR REPLACE FUNCTION.
const maxLeadingWords = 4

var (
	routinePattern  = regexp.MustCompile(`^create (or replace )?(function|procedure)\b`)
	dollarPattern   = regexp.MustCompile(`^\$([\pL_][\pL\w]*)?\$`)
	variablePattern = regexp.MustCompile(`^:(\w+|'\w+'|"\w+")`)
)

func (s *scanner) scanSymbol() {
	s.previousWord = ""
	switch c := s.rest[0]; {
	case c == '\'' || c == '"':
		s.scanQuoted(false)
		return
	case c == '$' && dollarPattern.MatchString(s.rest):
		s.scanDollarQuoted(dollarPattern.FindString(s.rest))
		return
	case strings.HasPrefix(s.rest, "::"):
		s.consumeBytes(1)
	case c == ':':
		if value, n := expandVariable(s.rest, s.variables); n > 0 {
			s.appendText(value)
			s.rest = s.rest[n:]
			return
		}
	case c == '(':
		s.parenDepth++
	case c == ')':
		s.parenDepth--
	}
	s.consumeBytes(1)
}

// scanQuoted scans a string literal or quoted identifier through its closing quote.
func (s *scanner) scanQuoted(allowsEscapes bool) {
	quote := s.rest[0]
	for s.consumeBytes(1); s.fillBuffer(); s.consumeBytes(1) {
		switch c := s.rest[0]; {
		case len(s.rest) > 1 && (allowsEscapes && c == '\\' || c == quote && s.rest[1] == quote):
			s.consumeBytes(1)
		case c == quote:
			s.consumeBytes(1)
			return
		}
	}
}

func (s *scanner) scanDollarQuoted(tag string) {
	for s.consumeBytes(len(tag)); s.fillBuffer(); s.consumeBytes(len(s.rest)) {
		if index := strings.Index(s.rest, tag); index >= 0 {
			s.consumeBytes(index + len(tag))
			return
		}
	}
}

// expandVariable returns the value and the length of the :name, :'name' or :"name" reference at the start of text.
// length is 0 if text does not start with a reference to a defined variable.
func expandVariable(text string, variables map[string]string) (value string, length int) {
	reference := variablePattern.FindString(text)
	value, defined := variables[strings.Trim(reference, `:'"`)]
	if reference == "" || !defined {
		return "", 0
	}
	if quote := reference[1:2]; quote == `'` || quote == `"` {
		value = quote + strings.ReplaceAll(value, quote, quote+quote) + quote
	}
	return value, len(reference)
}

// copyDataReader reads the inline data after a COPY statement, up to the line \. or EOF.
type copyDataReader struct {
	*scanner
	unread string
	done   bool
}

func (d *copyDataReader) Read(buffer []byte) (n int, err error) {
	for n < len(buffer) && !d.done {
		if d.unread == "" {
			if d.unread = d.readLine(); d.unread == "" && n == 0 {
				return 0, d.err
			} else if d.unread == "" {
				break
			}
			if d.done = strings.TrimRight(d.unread, "\r\n") == `\.`; d.done {
				break
			}
		}
		copied := copy(buffer[n:], d.unread)
		n += copied
		d.unread = d.unread[copied:]
	}
	if d.done {
		return n, io.EOF
	}
	return n, nil
}
