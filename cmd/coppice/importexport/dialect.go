package importexport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// csvDialect describes the encoding, delimiter, quoting and layout of a delimited text file.
type csvDialect struct {
	encoding  encoding.Encoding
	delimiter rune
	quoting   quoteStyle
	// skipLineCount is the number of lines before the header, and skipLastRowCount the number of footer rows.
	skipLineCount, skipLastRowCount int
	hasHeader                       bool
	// allowsShortRows permits rows with fewer fields than the header.
	allowsShortRows bool
	// names has the column name of each field, or "" if the header has none.
	names []string
	// header is the header row.
	header row
	// hasRedundantQuotes is set if the first row has a quoted field that needs no quotes.
	hasRedundantQuotes bool
	// quotesEmptyFields is set if the file quotes all text fields, so that "" is NULL and not the empty string.
	quotesEmptyFields bool
	// startsLikeExport is set if the file has no byte-order mark, and its first line is the header and ends with LF.
	startsLikeExport bool
	loadsEmptyRows   bool

	stats scanStats
	// notes are buffered until openCSV selects this dialect.
	notes []string
}

// scanStats are the statistics of the last pass over the rows.
type scanStats struct {
	emptyRows, repeatedHeaders, ambiguousQuotes occurrences
	// isIrregular is set if there are blank lines, or rows whose field count differs from the header's.
	isIrregular       bool
	hasBackslashQuote bool
	// hasQuotedEmpty and hasUnquotedEmpty are set if any row has such a field. A blank line counts only in a one-column
	// file.
	hasQuotedEmpty, hasUnquotedEmpty bool
}

type occurrences struct {
	count     int64
	firstLine int
}

func (o *occurrences) addLine(line int) {
	o.count++
	o.firstLine = cmp.Or(o.firstLine, line)
}

func (s *csvDialect) addNote(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (s *csvDialect) addScanNotes() {
	if repeated := s.stats.repeatedHeaders; repeated.count > 0 {
		s.addNote("skipped %s equal to the header, first line %d; to load such a row, put one of its fields in quotes",
			formatCount(repeated.count, "row"), repeated.firstLine)
	}
	if quoted := s.stats.ambiguousQuotes; quoted.count > 0 {
		s.addNote("line %d starts a quoted value of several lines, each of which could be a row; --quotes none reads them as rows", quoted.firstLine)
	}
}

func (s *csvDialect) hasStandardDelimiter() bool { return s.delimiter == ',' || s.delimiter == '\t' }

// hasExportLayout reports whether the file has the layout that Export and COPY write, which is rare for spreadsheets.
func (s *csvDialect) hasExportLayout() bool { return s.hasRegularLayout() && !s.hasRedundantQuotes }

// hasRegularLayout is like hasExportLayout, but ignores quoting.
func (s *csvDialect) hasRegularLayout() bool {
	return s.startsLikeExport && s.hasStandardDelimiter() && !slices.Contains(s.names, "") &&
		!s.stats.isIrregular && s.stats.repeatedHeaders.count == 0
}

// row is a parsed record. fields has the text of cells with surrounding white space trimmed.
type row struct {
	fields []string
	cells  []cell
	line   int
	// followsEmptyRow and followsBlankLine are set only by readSampleRows, which omits empty rows.
	followsEmptyRow, followsBlankLine bool
}

func (r row) clone() row {
	r.fields = slices.Clone(r.fields)
	r.cells = slices.Clone(r.cells)
	return r
}

// getNames returns the fields as column names. Quoted fields keep their surrounding spaces.
func (r row) getNames() []string {
	names := slices.Clone(r.fields)
	for i, c := range r.cells {
		if c.isQuoted {
			names[i] = c.text
		}
	}
	return names
}

func findEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is unknown: try utf-8, windows-1252, latin2 or shift_jis", name)
	}
	if found == unicode.UTF8 {
		return encoding.Nop, nil // invalid UTF-8 must be reported, not replaced
	}
	return found, nil
}

func (s *csvDialect) newDecodingReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(s.encoding.NewDecoder()))
}

// forEachRow calls visit for each row after the skipped lines, until visit returns an error. A row is valid only during
// the call.
func (s *csvDialect) forEachRow(text io.Reader, visit func(row) error) (err error) {
	records := newRecordReader(text, s.delimiter, s.quoting)
	s.stats = scanStats{}
	for range s.skipLineCount {
		if err := records.readLine(); errors.Is(err, io.EOF) {
			return fmt.Errorf("the file has no more than the %s to skip", formatCount(int64(s.skipLineCount), "line"))
		} else if err != nil {
			return err
		}
	}
	for r := (row{}); err == nil; {
		if r.cells, r.line, err = records.readRecord(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.stats.hasBackslashQuote = records.hasBackslashQuote
		if records.isValidWithoutQuotes() {
			s.stats.ambiguousQuotes.addLine(r.line)
		}
		r.fields = r.fields[:0]
		for _, c := range r.cells {
			r.fields = append(r.fields, strings.TrimSpace(c.text))
		}
		err = visit(r)
	}
	return err
}

func (r row) countNonEmptyFields() (n int) {
	for _, field := range r.fields {
		if field != "" {
			n++
		}
	}
	return n
}

// forEachDataRow calls visit for each data row, padded or truncated to len(s.names) fields.
func (s *csvDialect) forEachDataRow(file io.Reader, visit func(row) error) error {
	var buffered []row
	return s.forEachRow(s.newDecodingReader(file), func(r row) error {
		if r.line <= s.header.line {
			return nil
		}
		s.stats.isIrregular = s.stats.isIrregular || len(r.fields) != len(s.names)
		switch {
		case s.isRepeatedHeader(r):
			s.stats.repeatedHeaders.addLine(r.line)
			return nil
		case !s.isEmptyRow(r):
		case len(r.fields) == 1 && len(s.names) > 1: // a blank line
			return nil
		default:
			s.stats.emptyRows.addLine(r.line)
			s.observeEmptyFields(r)
			if !s.loadsEmptyRows {
				return nil
			}
		}
		if s.skipLastRowCount > 0 {
			if buffered = append(buffered, r.clone()); len(buffered) <= s.skipLastRowCount {
				return nil
			}
			r, buffered = buffered[0], buffered[1:]
		}
		s.observeEmptyFields(r)
		if err := s.normalizeRowWidth(&r); err != nil {
			return err
		}
		return visit(r)
	})
}

func (s *csvDialect) observeEmptyFields(r row) {
	for i, c := range r.cells[:min(len(r.cells), len(s.names))] {
		switch {
		case r.fields[i] != "":
		case c.isQuoted:
			s.stats.hasQuotedEmpty = true
		case s.names[i] != "":
			s.stats.hasUnquotedEmpty = true
		}
	}
}

// isEmptyRow reports whether all fields of r are NULL. An empty string counts as a value.
func (s *csvDialect) isEmptyRow(r row) bool {
	for i, field := range r.fields {
		if c := r.cells[i]; field != "" || c.isQuoted && (c.text != "" || !s.quotesEmptyFields) {
			return false
		}
	}
	return true
}

// isRepeatedHeader reports whether r repeats the header, as in paginated or concatenated files. A row that is quoted
// differently is data. If all header fields require quotes, data cannot differ in that way, so the result is false.
func (s *csvDialect) isRepeatedHeader(r row) bool {
	if len(s.names) < 2 || !slices.Equal(r.fields, s.header.fields) {
		return false
	}
	hasSameQuotes := slices.EqualFunc(r.cells, s.header.cells, func(a, b cell) bool {
		return a.isQuoted == b.isQuoted && (!a.isQuoted || a.text == b.text)
	})
	return hasSameQuotes && slices.ContainsFunc(r.cells, func(c cell) bool {
		return !c.isQuoted || !needsQuotesInHeader(c.text, s.delimiter)
	})
}

var errFieldCount = errors.New("wrong number of fields")

// normalizeRowWidth pads or truncates r to len(s.names) fields. Surplus fields must be empty, and missing fields must
// be unnamed unless allowsShortRows is set.
func (s *csvDialect) normalizeRowWidth(r *row) error {
	actual, expected := len(r.fields), len(s.names)
	if actual > expected && (row{fields: r.fields[expected:]}).countNonEmptyFields() > 0 {
		return fmt.Errorf("%w: line %d has %d fields where the header has %d: put a field with %q in it in quotes, or check --delimiter and --skip",
			errFieldCount, r.line, actual, expected, s.delimiter)
	}
	if actual < expected && !s.allowsShortRows &&
		(!s.hasHeader || (row{fields: s.names[actual:]}).countNonEmptyFields() > 0) {
		return fmt.Errorf("%w: line %d, which starts with %q, has %s where the header has %d: "+
			"pass --short-rows if the rest are empty, or --skip-last if it is a footer",
			errFieldCount, r.line, r.fields[0], formatCount(int64(actual), "field"), expected)
	}
	for len(r.fields) < expected {
		r.fields, r.cells = append(r.fields, ""), append(r.cells, cell{})
	}
	r.fields = r.fields[:expected]
	return nil
}

func (r row) checkUTF8() error {
	for _, field := range r.fields {
		if !utf8.ValidString(field) || strings.IndexByte(field, 0) >= 0 {
			return fmt.Errorf("line %d: %q is not UTF-8 text: name the file's encoding, as in --encoding windows-1252",
				r.line, field)
		}
	}
	return nil
}
