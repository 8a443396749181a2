package importexport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	layoutSampleBytes = 256 << 10
	layoutSampleRows  = 200
	// maxPreambleRows is the maximum number of rows before a header that is detected automatically.
	maxPreambleRows = 30
)

// delimiters are the candidates in order of preference. The comma is last because it occurs most often inside values.
const delimiters = "\t;|,"

var errStopIteration = errors.New("iteration stopped")

// jsonStartPattern matches the start of a JSON object, or of an array of objects or arrays.
var jsonStartPattern = regexp.MustCompile(`^\s*(\[\s*)?(\{\s*["}]|\[\s*["\d\[-].*,.*\]\s*,?\s*\n)`)

// detectLayout detects the delimiter and the header from the first layoutSampleBytes of the file.
func (l *fileLoader) detectLayout(s *csvDialect) (err error) {
	if s.encoding, err = findEncoding(l.Encoding); err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(s.newDecodingReader(l.input.newReader()), layoutSampleBytes))
	if err != nil {
		return err
	}
	sample := string(head)
	if l.Format == "" && l.Delimiter == "" && jsonStartPattern.MatchString(sample) {
		return errors.New("this is JSON or JSON Lines, which cannot be loaded: convert it to CSV or Parquet, or pass --delimiter to read it as delimited text")
	}
	first, found := l.findExactHeader(s, sample)
	if !found {
		if first, err = l.findFirstRow(s, sample); err != nil {
			return err
		}
	}
	s.hasRedundantQuotes = slices.ContainsFunc(first.cells, func(c cell) bool {
		return c.isQuoted && !needsQuotesInHeader(c.text, s.delimiter)
	})
	if !s.hasHeader {
		s.names = make([]string, len(first.fields))
		return nil
	}
	s.header, s.names = first, first.getNames()
	firstLine, _, hasLineFeed := strings.Cut(sample, "\n")
	endsWithLineFeed := hasLineFeed && !strings.HasSuffix(firstLine, "\r")
	s.startsLikeExport = first.line == 1 && endsWithLineFeed &&
		l.input.hasPrefix(sample[:min(len(sample), len(byteOrderMark))])
	return first.checkUTF8()
}

// findExactHeader reports whether the first row equals the table's column names, as in an exported file, and if so sets
// the delimiter. A single unquoted name does not determine a delimiter, and is handled by findFirstRow.
func (l *fileLoader) findExactHeader(s *csvDialect, sample string) (header row, found bool) {
	if l.table.isNew || !s.hasHeader || s.skipLineCount > 0 || l.Delimiter != "" {
		return header, false
	}
	for _, s.delimiter = range ",\t" {
		_ = s.forEachRow(strings.NewReader(sample), func(r row) error { // a row with a syntax error does not match
			header = r.clone()
			return errStopIteration
		})
		if slices.Equal(header.getNames(), l.table.allNames) && (len(header.cells) > 1 || header.cells[0].isQuoted) {
			if len(header.cells) == 1 && l.input.format == tsvFormat {
				s.delimiter = '\t'
			}
			return header, true
		}
	}
	return header, false
}

// findFirstRow sets the delimiter and the lines to skip. It returns the header or, if there is none, the first row of
// data.
func (l *fileLoader) findFirstRow(s *csvDialect, sample string) (row, error) {
	isDetected, err := l.chooseDelimiter(s, sample)
	if err != nil {
		return row{}, err
	}
	rows, err := s.readSampleRows(sample)
	if len(rows) == 0 {
		return row{}, cmp.Or(err, errors.New("the file has no rows"))
	}
	if l.Skip != Detect || !s.hasHeader {
		return rows[0], nil
	}
	delimiterMayBeData := isDetected && !s.hasStandardDelimiter()
	index := findHeader(rows, l.table)
	if index > 0 && l.table.isNew && !isPreamble(rows, index, delimiterMayBeData) {
		if rows[0].countNonEmptyFields() < len(rows[index].fields) {
			s.addNote("took line %d for the header; if it is a title, pass --skip %d", rows[0].line, rows[index].line-1)
		}
		index = 0
	}
	header := rows[index]
	if s.skipLineCount = header.line - 1; index > 0 {
		s.addNote("took line %d for the header, and skipped what is above it; --skip overrides that", header.line)
	}
	if l.table.isNew && isDataRow(rows[index:]) {
		return row{}, fmt.Errorf("line %d looks like data, not like a header: pass --no-header, or --skip %d to take it for one", header.line, s.skipLineCount)
	}
	if isDetected && len(header.fields) == 1 && !s.isSingleNumericColumn(sample) {
		s.delimiter = ',' // the header has no delimiter, so the detected one is part of the values
	}
	return header, nil
}

// chooseDelimiter sets s.delimiter, and reports whether it was detected from sample instead of specified.
func (l *fileLoader) chooseDelimiter(s *csvDialect, sample string) (isDetected bool, err error) {
	delimiter := l.Delimiter
	// Excel reads the delimiter from a first line such as sep=;
	first, _, _ := strings.Cut(strings.ReplaceAll(sample, "\r", "\n"), "\n")
	if declared, ok := strings.CutPrefix(strings.Trim(first, `"`), "sep="); ok && declared != "" && l.Skip == Detect {
		if s.skipLineCount = 1; delimiter == "" {
			delimiter = declared[:1]
		}
	}
	if delimiter == "tab" || delimiter == `\t` || delimiter == "" && l.input.format == tsvFormat {
		delimiter = "\t"
	}
	if delimiter != "" {
		if s.delimiter, _ = utf8.DecodeRuneInString(delimiter); string(s.delimiter) != delimiter ||
			strings.ContainsAny(delimiter, "\"\r\n") {
			return false, fmt.Errorf("--delimiter must be one character, or tab, not %q", delimiter)
		}
		return false, nil
	}
	// Score each candidate. The correct delimiter leaves no quotes inside fields, and it also occurs in the header, so
	// it splits the longest run of consecutive rows.
	best, bestScore := ',', []int(nil)
	for _, s.delimiter = range delimiters {
		rows, err := s.readSampleRows(sample)
		width, rowCount := findModalWidth(rows)
		score := []int{1, findLongestRun(rows), rowCount * width}
		if errors.Is(err, errAfterQuote) || slices.ContainsFunc(rows, row.hasStrayQuote) {
			score[0] = 0
		}
		if width > 1 && 2*rowCount >= min(len(rows), 4) && slices.Compare(score, bestScore) > 0 {
			best, bestScore = s.delimiter, score
		}
	}
	s.delimiter = ';'
	if best != ',' || !s.isSingleNumericColumn(sample) {
		s.delimiter = best
	}
	return true, nil
}

func (r row) hasStrayQuote() bool {
	return slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isQuoted && strings.Contains(c.text, `"`) })
}

// isSingleNumericColumn reports whether text is one column name followed by one number per line. Its commas are then
// not delimiters.
func (s *csvDialect) isSingleNumericColumn(text string) bool {
	rows, _ := s.readSampleRows(text)
	hasUnquotedComma := func(r row) bool { return !r.cells[0].isQuoted && strings.Contains(r.fields[0], ",") }
	return slices.ContainsFunc(rows, hasUnquotedComma) && s.hasHeader && !strings.Contains(rows[0].fields[0], ",") &&
		!slices.ContainsFunc(rows[1:], func(r row) bool { return len(r.fields) > 1 || r.countTypedFields() == 0 })
}

// readSampleRows returns up to layoutSampleRows non-empty rows of text. On a syntax error it returns the rows before
// it.
func (s *csvDialect) readSampleRows(text string) (rows []row, err error) {
	var followsEmptyRow, followsBlankLine bool
	err = s.forEachRow(strings.NewReader(text), func(r row) error {
		if r.countNonEmptyFields() == 0 {
			followsEmptyRow = true
			followsBlankLine = followsBlankLine || len(r.fields) == 1
			return nil
		}
		r.followsEmptyRow, r.followsBlankLine = followsEmptyRow, followsBlankLine
		followsEmptyRow, followsBlankLine = false, false
		if rows = append(rows, r.clone()); len(rows) == layoutSampleRows {
			return errStopIteration
		}
		return nil
	})
	return rows, err
}

// findLongestRun returns the maximum number of consecutive rows that have more than one field.
func findLongestRun(rows []row) (longest int) {
	run := 0
	for _, r := range rows {
		if run++; len(r.fields) == 1 {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// findModalWidth returns the most frequent field count above 1, and the number of rows that have it.
func findModalWidth(rows []row) (width, rowCount int) {
	counts := map[int]int{}
	for _, r := range rows {
		n := len(r.fields)
		if counts[n]++; n > 1 && (counts[n] > rowCount || counts[n] == rowCount && n > width) {
			width, rowCount = n, counts[n]
		}
	}
	// If most rows have one field, the delimiter is part of the values in the others.
	if counts[1] > max(rowCount, maxPreambleRows/3) {
		return 1, counts[1]
	}
	return width, rowCount
}

func isNumberOrDate(field string) bool {
	return parseNumber(field, pointMark).ok || parseNumber(field, commaMark).ok || parseTimestamp(field).orders != 0
}

// isDataRow reports whether rows[0] has a number or a date in each column in which rows[1] does. Years may be column
// names.
func isDataRow(rows []row) bool {
	first, second := rows[0], rows[min(1, len(rows)-1)]
	if first.countTypedFields() == first.countNonEmptyFields() {
		return true
	}
	hasTypedMatch := false
	for i, field := range first.fields[:min(len(first.fields), len(second.fields))] {
		switch year := parseIntOrZero(field); {
		case field == "" || !isNumberOrDate(second.fields[i]):
		case !isNumberOrDate(field):
			return false
		case year < 1900 || year > 2100:
			hasTypedMatch = true
		}
	}
	return hasTypedMatch
}

// countTypedFields returns the number of fields that are numbers or dates.
func (r row) countTypedFields() (n int) {
	for _, field := range r.fields {
		if isNumberOrDate(field) {
			n++
		}
	}
	return n
}

// findHeader returns the index of the row that matches the most column names of t. For a new table it uses guessHeader.
func findHeader(rows []row, t *table) (header int) {
	candidates := rows[:min(len(rows), maxPreambleRows+1)]
	if t.isNew {
		return guessHeader(candidates)
	}
	maxMatchCount := 0
	for i, r := range candidates {
		if matchCount := len(slices.DeleteFunc(t.matchNames(r.fields, false),
			func(c *column) bool { return c == nil })); matchCount > maxMatchCount {
			header, maxMatchCount = i, matchCount
		}
	}
	return header
}

// guessHeader returns the index of the likely header in rows. It skips titles and remarks, which have few non-empty
// fields, key-value rows such as "Exported:,2026-03-04", and a row of column group labels.
func guessHeader(rows []row) int {
	maxNonEmptyCount := 0
	for _, r := range rows {
		maxNonEmptyCount = max(maxNonEmptyCount, r.countNonEmptyFields())
	}
	header := slices.IndexFunc(rows, func(r row) bool { return 2*r.countNonEmptyFields() > maxNonEmptyCount })
	for next := header + 1; next < len(rows); next++ {
		current, r, below := rows[header], rows[next], rows[min(next+1, len(rows)-1)]
		hasMoreFields := r.countNonEmptyFields() > current.countNonEmptyFields()
		isSeparated := r.countNonEmptyFields() == current.countNonEmptyFields() && maxNonEmptyCount == 2 &&
			r.followsEmptyRow
		// A row with fewer fields than the following rows, or with trailing empty fields, cannot be their header.
		isTruncated := len(current.fields) < min(len(r.fields), len(below.fields)) ||
			current.computeTrimmedWidth() < r.countNonEmptyFields()
		if r.countTypedFields() == 0 &&
			(below.countTypedFields() > 0 && (hasMoreFields || isSeparated) ||
				hasMoreFields && isTruncated && r.countNonEmptyFields() == maxNonEmptyCount) {
			return next
		}
		if r.countNonEmptyFields() == maxNonEmptyCount && maxNonEmptyCount > 2 {
			break
		}
	}
	return header
}

// computeTrimmedWidth returns the number of fields, excluding trailing empty ones.
func (r row) computeTrimmedWidth() int {
	n := len(r.fields)
	for n > 0 && r.fields[n-1] == "" {
		n--
	}
	return n
}
