package importexport

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// cell is the raw text of a field, without its enclosing quotes.
type cell struct {
	text     string
	isQuoted bool
}

// quoteStyle is the way a quote is escaped inside a field.
type quoteStyle uint8

const (
	doubledQuotes quoteStyle = iota
	backslashQuotes
	// noQuotes makes a quote an ordinary character.
	noQuotes
)

var quoteStyles = map[string]quoteStyle{
	"": doubledQuotes, "double": doubledQuotes, "backslash": backslashQuotes, "none": noQuotes,
}

const byteOrderMark = "\ufeff"

// recordReader splits delimited text into cells. Unlike encoding/csv, it reports which cells were quoted, and thus
// whether their spaces are significant. It accepts LF, CR LF and CR, and a bare quote such as an inch mark.
type recordReader struct {
	lines     *bufio.Scanner
	delimiter string
	quoting   quoteStyle
	// line is the number of lines read. text is the current line without its terminator, rest is the unparsed suffix of
	// text, and end is the terminator.
	line            int
	text, rest, end string
	cells           []cell
	// delimiterCounts has the delimiter count of each line of a multi-line record, except the last line.
	delimiterCounts []int
	// hasBackslashQuote is set if an unquoted field contains quotes that are all preceded by a backslash.
	hasBackslashQuote bool
}

// maxLineSize is the server's limit for a row.
const maxLineSize = 256 << 20

func newRecordReader(text io.Reader, delimiter rune, quoting quoteStyle) *recordReader {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 1<<16), maxLineSize)
	lines.Split(splitLines)
	return &recordReader{lines: lines, delimiter: string(delimiter), quoting: quoting}
}

// splitLines is a bufio.SplitFunc that keeps the line terminator: LF, CR LF or CR.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	end := findLineEnd(data) + 1
	switch {
	case !atEOF && (end == 0 || end == len(data)), len(data) == 0:
		return 0, nil, nil
	case end == 0:
		end = len(data)
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}

// findLineEnd is bytes.IndexAny for CR and LF, at the speed of bytes.IndexByte.
func findLineEnd(data []byte) int {
	const windowSize = 256 // bounds the search for LF in a file that has only CR
	for start := 0; start < len(data); start += windowSize {
		window := data[start:min(start+windowSize, len(data))]
		lineFeed := bytes.IndexByte(window, '\n')
		if lineFeed >= 0 {
			window = window[:lineFeed]
		}
		if carriageReturn := bytes.IndexByte(window, '\r'); carriageReturn >= 0 {
			return start + carriageReturn
		} else if lineFeed >= 0 {
			return start + lineFeed
		}
	}
	return -1
}

func (r *recordReader) readLine() error {
	if !r.lines.Scan() {
		if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
			return fmt.Errorf("line %d is longer than %d MB", r.line+1, maxLineSize>>20)
		}
		return cmp.Or(r.lines.Err(), io.EOF)
	}
	line := r.lines.Text()
	r.line++
	r.text = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	if r.end = line[len(r.text):]; r.end == "" {
		r.text = strings.TrimSuffix(r.text, "\x1a") // Ctrl-Z is the DOS end-of-file marker
	}
	r.rest = r.text
	return nil
}

// readRecord returns the next record and its first line number, or io.EOF. cells is valid until the next call.
func (r *recordReader) readRecord() (cells []cell, line int, err error) {
	if err := r.readLine(); err != nil {
		return nil, 0, err
	}
	line = r.line
	r.cells = r.cells[:0]
	r.delimiterCounts = r.delimiterCounts[:0]
	r.rest = strings.TrimPrefix(r.rest, byteOrderMark) // concatenated files have a byte-order mark in the middle
	hasQuotes := r.quoting == backslashQuotes || r.quoting == doubledQuotes && strings.IndexByte(r.rest, '"') >= 0
	if !hasQuotes {
		for text := range strings.SplitSeq(r.rest, r.delimiter) {
			r.cells = append(r.cells, cell{text: text})
		}
		return r.cells, line, nil
	}
	for more := true; more; r.rest, more = strings.CutPrefix(r.rest, r.delimiter) {
		c, err := r.readCell()
		if err != nil {
			return nil, 0, fmt.Errorf("line %d: %w", line, err)
		}
		r.cells = append(r.cells, c)
	}
	return r.cells, line, nil
}

// isValidWithoutQuotes reports whether the last record spans several lines that would each be a complete row under
// noQuotes.
func (r *recordReader) isValidWithoutQuotes() bool {
	expected := len(r.cells) - 1
	return len(r.delimiterCounts) > 0 && strings.Count(r.text, r.delimiter) == expected &&
		!slices.ContainsFunc(r.delimiterCounts, func(count int) bool { return count != expected })
}

var (
	errOpenQuote = errors.New(
		"a quote is opened and never closed: pass --quotes none if quotes are ordinary characters")
	errAfterQuote = errors.New(`a quoted field continues after its closing quote: a quote inside a field must be doubled, as in "5"" pipe"` +
		", or pass --quotes none if quotes are ordinary characters")
)

// readCell reads up to the next delimiter or the end of the record.
func (r *recordReader) readCell() (cell, error) {
	unquoted, _, _ := strings.Cut(r.rest, r.delimiter)
	original, line := r.rest, r.line
	if opening := strings.TrimLeft(unquoted, " "); strings.HasPrefix(opening, `"`) {
		r.rest = r.rest[len(unquoted)-len(opening)+1:]
		text, err := r.readQuotedText()
		if err != nil {
			return cell{}, err
		}
		after, _, _ := strings.Cut(r.rest, r.delimiter)
		if strings.TrimSpace(after) == "" {
			r.rest = r.rest[len(after):]
			return cell{text, true}, nil
		}
		// A field with text after the closing quote, such as "Big" Joe, is parsed as unquoted.
		if r.line > line || strings.Contains(text, r.delimiter) || strings.Contains(after, `"`) {
			return cell{}, errAfterQuote
		}
	}
	r.rest = original[len(unquoted):]
	if r.quoting == backslashQuotes {
		return cell{backslashUnescaper.Replace(unquoted), false}, nil
	}
	if quoteCount := strings.Count(unquoted, `"`); quoteCount > 0 && quoteCount == strings.Count(unquoted, `\"`) {
		r.hasBackslashQuote = true
	}
	return cell{unquoted, false}, nil
}

// readQuotedText reads the text after an opening quote, and consumes the closing quote.
func (r *recordReader) readQuotedText() (string, error) {
	var text strings.Builder
	for {
		if r.quoting == backslashQuotes {
			r.readEscapes(&text)
		}
		before, after, found := strings.Cut(r.rest, `"`)
		switch r.rest = after; {
		case !found:
			text.WriteString(before + r.end)
			r.delimiterCounts = append(r.delimiterCounts, strings.Count(r.text, r.delimiter))
			if err := r.readLine(); errors.Is(err, io.EOF) {
				return "", errOpenQuote
			} else if err != nil {
				return "", err
			}
		case strings.HasPrefix(after, `"`):
			text.WriteString(before + `"`)
			r.rest = after[1:]
		default:
			return text.String() + before, nil
		}
	}
}

var backslashUnescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// readEscapes unescapes r.rest up to the first unescaped quote, and appends the result to text.
func (r *recordReader) readEscapes(text *strings.Builder) {
	end := 0
	for end < len(r.rest) && r.rest[end] != '"' {
		if r.rest[end] == '\\' && end+1 < len(r.rest) {
			end++
		}
		end++
	}
	text.WriteString(backslashUnescaper.Replace(r.rest[:end]))
	r.rest = r.rest[end:]
}

// needsQuotes reports whether text must be quoted to round-trip through Load.
func needsQuotes(text string, delimiter rune) bool {
	return text == "" || strings.ContainsAny(text, "\"\r\n") || strings.ContainsRune(text, delimiter) ||
		len(strings.TrimSpace(text)) < len(text) || strings.HasPrefix(text, byteOrderMark)
}

// needsQuotesInHeader is like needsQuotes, but is also true if text would make Load detect another delimiter or format.
func needsQuotesInHeader(text string, delimiter rune) bool {
	return needsQuotes(text, delimiter) || hasDelimiter(text) || strings.HasPrefix(text, "sep=") ||
		text[0] == '{' || text[0] == '['
}

func hasDelimiter(text string) bool { return strings.ContainsAny(text, delimiters) }
