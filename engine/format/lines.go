package format

import (
	"strings"

	"github.com/coppicedb/coppice/sql/vector"
)

// endMarker, alone on a line, terminates text or CSV input.
const endMarker = `\.`

// lineParser parses the text and CSV formats. This file finds line boundaries, and fields.go splits lines into fields.
type lineParser struct {
	*Options
	columns []Column
	isCSV   bool
	// lineBreak is the terminator of the first line, which all other lines must use.
	lineBreak string
	// isForceNotNull and isForceNull hold FORCE_NOT_NULL and FORCE_NULL by column index.
	isForceNotNull, isForceNull []bool
}

func newLineParser(source *Source) *lineParser {
	s := &lineParser{
		Options: source.Options, columns: source.Columns, isCSV: source.Options.Format == CSV, lineBreak: "\n",
	}
	for _, column := range source.Columns {
		s.isForceNotNull = append(s.isForceNotNull, s.forceNotNull.includesColumn(column.Name))
		s.isForceNull = append(s.isForceNull, s.forceNull.includesColumn(column.Name))
	}
	return s
}

func (s *lineParser) parseHeader(data string, final bool) (int, error) {
	switch rest := data[s.findLineEnd(data):]; {
	case (rest == "" || rest == "\r") && !final:
		return -1, nil
	case strings.HasPrefix(rest, "\r\n"):
		s.lineBreak = "\r\n"
	case strings.HasPrefix(rest, "\r"):
		s.lineBreak = "\r"
	}
	return 0, nil
}

// findLineEnd returns the offset of the first line break that is neither quoted nor escaped, or the length of data.
func (s *lineParser) findLineEnd(data string) int {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case !s.isCSV && c == '\\', quoted && s.isEscapeAt(data, i):
			i++
		case s.isCSV && c == s.quote:
			quoted = !quoted
		case !quoted && isLineBreak(c):
			return i
		}
	}
	return len(data)
}

// isEscapeAt reports whether data[i], which is inside quotes, escapes the next byte.
func (s *lineParser) isEscapeAt(data string, i int) bool {
	return data[i] == s.escape && i+1 < len(data) && (data[i+1] == s.quote || data[i+1] == s.escape)
}

func (s *lineParser) getRowText(data string) *string { return new(data[:s.findLineEnd(data)]) }

func (s *lineParser) findRowBoundary(data string) int {
	terminator := s.lineBreak[len(s.lineBreak)-1]
	if s.isCSV && s.escape != s.quote {
		return s.findRowBoundaryForward(data, terminator)
	}
	// Searching from the end needs only the parity of the quotes or backslashes before a line break.
	quote, quoteCount := string(s.quote), 0
	if s.isCSV {
		quoteCount = strings.Count(data, quote)
	}
	for {
		offset := strings.LastIndexByte(data, terminator)
		if offset < 0 {
			return 0
		}
		if s.isCSV {
			quoteCount -= strings.Count(data[offset:], quote)
		} else {
			quoteCount = countTrailingBackslashes(data[:offset])
		}
		if quoteCount%2 == 0 {
			return offset + 1
		}
		data = data[:offset]
	}
}

func (s *lineParser) findRowBoundaryForward(data string, terminator byte) int {
	end := 0
	for offset := s.findLineEnd(data); offset < len(data); offset += 1 + s.findLineEnd(data[offset+1:]) {
		if data[offset] == terminator {
			end = offset + 1
		}
	}
	return end
}

func countTrailingBackslashes(text string) int { return len(text) - len(strings.TrimRight(text, `\`)) }

func (s *lineParser) parseBlock(b *block) *inputError {
	decodeErr := s.decodeAndTruncate(b)
	p := fieldSplitter{lineParser: s, block: b, data: b.data}
	p.mask = p.findSpecialBytes(0)
	if b.isFirst && s.header && (b.data != "" || decodeErr == nil) {
		if failure := p.readHeader(); failure != nil {
			return failure
		}
	}
	for p.pos < len(p.data) {
		capacity := min(vector.BatchSize, (len(p.data)-p.pos)/max(len(s.columns), 1)+1)
		rows := b.allocateBatch(capacity)
		failure := p.splitRows(rows, capacity)
		if conversionErr := b.convertFields(rows); conversionErr != nil {
			return conversionErr
		}
		if failure != nil {
			return failure
		}
	}
	if decodeErr != nil {
		return &inputError{err: decodeErr, line: b.lineCount + 1}
	}
	return nil
}

// decodeAndTruncate converts b.data to UTF-8 and truncates it at the end marker or before the first line with invalid
// encoding. It returns the error for the line after the truncation point, if any.
func (s *lineParser) decodeAndTruncate(b *block) error {
	var decodeErr error
	if s.charset != nil {
		b.data, decodeErr = convertToUTF8(s.charset, b.data)
	}
	if valid, err := findValidPrefix(b.data); err != nil {
		b.data, decodeErr = valid, err
	}
	if offset := s.findEndMarker(b.data); offset >= 0 {
		b.hasEndMarker = strings.HasPrefix(b.data[offset+len(endMarker):], s.lineBreak)
		decodeErr = nil
		b.data = b.data[:offset]
		if !b.hasEndMarker {
			decodeErr = newFormatError("end-of-copy marker corrupt")
		}
	}
	if decodeErr != nil {
		b.data = b.data[:s.findRowBoundary(b.data)]
	}
	return decodeErr
}

// findEndMarker returns the offset of the first end marker, or -1. In the text format it may be anywhere in a line.
func (s *lineParser) findEndMarker(data string) int {
	// In CSV, offset rowStart is always outside quotes.
	for from, rowStart := 0, 0; ; {
		found := strings.Index(data[from:], endMarker)
		if found < 0 {
			return -1
		}
		offset := from + found
		from = offset + len(endMarker)
		if !s.isCSV && countTrailingBackslashes(data[:offset])%2 == 0 {
			return offset
		}
		if s.isCSV && strings.HasPrefix(data[from:], s.lineBreak) {
			for rowStart < offset {
				rowStart += s.findLineEnd(data[rowStart:]) + 1
			}
			if rowStart == offset {
				return offset
			}
		}
	}
}
