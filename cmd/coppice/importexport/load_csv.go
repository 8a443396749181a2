package importexport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/types"
)

// csvSource is a delimited text file with its detected dialect and inferred column types.
type csvSource struct {
	*fileLoader
	dialect    *csvDialect
	inferences []*columnTypeInference
	// targets has the column of an existing table, or nil, for each column of the file.
	targets         []*column
	fileConventions conventions
	// hasPointGrouping is set if any column uses the point as its thousands separator.
	hasPointGrouping bool
}

// openCSV scans the file with the quote style of --quotes, by default doubled quotes. Without the flag, it retries with
// backslash escapes after a syntax error or if it found escaped quotes.
func (l *fileLoader) openCSV(ctx context.Context) (*csvSource, error) {
	source, err := l.scanCSV(ctx, quoteStyles[l.Quotes])
	if l.Quotes == "" && (isSyntaxError(err) || source.dialect.stats.hasBackslashQuote) {
		if escaped, escapedErr := l.scanCSV(ctx, backslashQuotes); !isSyntaxError(escapedErr) {
			source, err = escaped, escapedErr
			source.dialect.addNote(`read \" as a quote and \\ as a backslash; --quotes double overrides that`)
		}
	}
	for _, note := range source.dialect.notes {
		l.printNote("%s", note)
	}
	return source, err
}

func isSyntaxError(err error) bool {
	return errors.Is(err, errOpenQuote) || errors.Is(err, errAfterQuote) || errors.Is(err, errFieldCount)
}

// scanCSV detects the dialect and infers the column types. The result is non-nil even on error, so that its notes can
// be printed.
func (l *fileLoader) scanCSV(ctx context.Context, quoting quoteStyle) (*csvSource, error) {
	s := &csvDialect{
		quoting: quoting, skipLineCount: max(l.Skip, 0), skipLastRowCount: l.SkipLast, hasHeader: !l.NoHeader,
		allowsShortRows: l.ShortRows,
	}
	s.loadsEmptyRows = l.EmptyRows == loadEmptyRows
	source := &csvSource{fileLoader: l, dialect: s}
	if err := l.detectLayout(s); err != nil {
		return source, err
	}
	source.targets = make([]*column, len(s.names))
	if !l.table.isNew {
		source.targets = l.table.matchNames(s.names, l.NoHeader)
	}
	if err := source.inferColumnTypes(ctx); err != nil {
		return source, err
	}
	source.inferConventions()
	return source, nil
}

// inferColumnTypes scans the whole file, because even the last row can change a column's type or date order.
func (l *csvSource) inferColumnTypes(ctx context.Context) error {
	s := l.dialect
	s.quotesEmptyFields = l.QuotedEmpty == quotedEmptyNull || l.QuotedEmpty == "" && s.hasRedundantQuotes
	last, err := l.scanRows(ctx)
	if err == nil && l.QuotedEmpty == "" && s.quotesEmptyFields && s.stats.hasUnquotedEmpty {
		s.quotesEmptyFields = false
		if s.stats.hasQuotedEmpty && s.stats.emptyRows.count > 0 { // some empty rows may contain empty strings
			last, err = l.scanRows(ctx)
		}
	}
	if err != nil {
		return err
	}
	l.chooseEmptyRowAction()
	s.addScanNotes()
	return l.checkFooter(last)
}

// scanRows sets l.inferences and returns the last row.
func (l *csvSource) scanRows(ctx context.Context) (last row, err error) {
	allowedMarks, err := l.decimal.resolveMarks(l.dialect.names)
	if err != nil {
		return last, err
	}
	l.inferences = nil
	for _, allowed := range allowedMarks {
		l.inferences = append(l.inferences, &columnTypeInference{
			kinds: anyKind, marks: allowed, hasExplicitMark: allowed != eitherMark, orders: dateOrders[l.Dates],
		})
	}
	err = l.dialect.forEachDataRow(l.newProgressReader(ctx, "Reading"), func(r row) error {
		last.fields = append(last.fields[:0], r.fields...)
		last.cells = append(last.cells[:0], r.cells...)
		last.line = r.line
		for i, field := range r.fields {
			if field != "" && field != l.Null {
				l.inferences[i].observeField(field, r.line)
			}
		}
		return r.checkUTF8()
	})
	return last, err
}

// chooseEmptyRowAction sets loadsEmptyRows if the dialect indicates that empty rows are exported rows of NULLs.
// Otherwise they are skipped.
func (l *csvSource) chooseEmptyRowAction() {
	s, empty := l.dialect, l.dialect.stats.emptyRows
	if empty.count == 0 || l.EmptyRows != "" {
		return
	}
	allowsNulls := !slices.ContainsFunc(l.targets, func(c *column) bool { return c != nil && c.notNull })
	writesNulls := s.hasExportLayout() || !s.quotesEmptyFields && (s.stats.hasQuotedEmpty || s.hasRegularLayout())
	s.loadsEmptyRows = allowsNulls && l.SkipLast <= 0 && writesNulls
	if s.loadsEmptyRows {
		s.addNote("read %s without values as NULLs, first line %d; --empty-rows skip leaves them out",
			formatCount(empty.count, "row"), empty.firstLine)
		return
	}
	hint := "--empty-rows load reads them as NULLs"
	if s.quotesEmptyFields && l.QuotedEmpty == "" {
		hint += `, and --quoted-empty string reads "" as the empty string`
	}
	s.addNote("skipped %s without values, first line %d; %s", formatCount(empty.count, "row"), empty.firstLine, hint)
}

// isTotalsLabel reports whether a field is a word with which spreadsheets start a row of totals.
func isTotalsLabel(field string) bool {
	return containsFold(strings.TrimSuffix(field, ":"), "total", "totals", "grand total", "grand totals",
		"subtotal", "subtotals",
		"totale", "total général", "sum", "summe", "gesamt", "gesamtsumme", "gesamtergebnis")
}

// checkFooter rejects a last row that starts with a totals label, or that has only one text field in a numeric or date
// column.
func (l *csvSource) checkFooter(last row) error {
	first := slices.IndexFunc(last.fields, func(field string) bool { return field != "" })
	if first < 0 || l.SkipLast == 0 {
		return nil
	}
	s := l.inferences[first]
	isRemark := last.countNonEmptyFields() == 1 && len(last.fields) > 1 && last.countTypedFields() == 0 &&
		s.firstUntyped.line == last.line && s.typedCount > 0
	isTotals := isTotalsLabel(last.fields[first]) && (!last.cells[first].isQuoted || l.dialect.hasRedundantQuotes)
	problem := fmt.Sprintf("line %d looks like a row of totals or a footer: pass --skip-last %d to leave it out",
		last.line, max(l.SkipLast, 0)+1)
	switch {
	case isTotals || isRemark && (l.table.isNew || !l.dialect.hasExportLayout()):
		return errors.New(problem + ", or --skip-last 0 to load it")
	case isRemark:
		l.dialect.addNote("%s", problem)
	}
	return nil
}

// getFileFields implements rowSource. A column with no header and no values gets an empty name.
func (l *csvSource) getFileFields() []types.Field {
	fields := make([]types.Field, len(l.inferences))
	for i, s := range l.inferences {
		fields[i] = types.Field{Name: l.dialect.names[i], Type: s.inferType(l.fileConventions)}
		if fields[i].Name == "" && (s.valueCount > 0 || l.NoHeader) {
			fields[i].Name = "column" + strconv.Itoa(i+1)
		}
	}
	return fields
}

// sendRows implements rowSource.
func (l *csvSource) sendRows(ctx context.Context, columns []*column) (_ int64, err error) {
	writers := make([]*columnWriter, len(l.inferences))
	for i, s := range l.inferences {
		if columns[i] == nil {
			continue
		}
		if writers[i], err = l.newColumnWriter(columns[i], s); err != nil {
			return 0, err
		}
		if partition, found := l.shadowedPartitions[i]; found {
			writers[i].partition = partition
			writers[i].contradictsPartition = partition.newMismatchCheck(columns[i].Type)
		}
	}
	var constants []byte
	for i, partition := range l.partitions {
		switch {
		case columns[len(writers)+i] == nil:
		case partition.value.Null:
			constants = append(constants, copyNull+"\t"...)
		default:
			constants = append(appendEscaped(constants, partition.value.Str), '\t')
		}
	}
	pipeReader, pipeWriter := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		pipeWriter.CloseWithError(l.writeRows(ctx, writers, constants, pipeWriter))
	}()
	rowCount, err := l.runCopy(ctx, columns, "FORMAT text", pipeReader)
	pipeReader.Close()
	<-written
	if rowErr, ok := errors.AsType[*rowError](err); ok {
		l.resolveErrorLine(rowErr)
	}
	for _, w := range writers {
		if w != nil && err == nil {
			w.reportChanges()
		}
	}
	return rowCount, err
}

// writeRows writes the rows to output in COPY text format. constants, a list of tab-terminated fields, is appended to
// each row.
func (l *csvSource) writeRows(ctx context.Context, writers []*columnWriter, constants []byte, output io.Writer) error {
	buffered := bufio.NewWriterSize(output, 1<<16)
	var line []byte
	err := l.dialect.forEachDataRow(l.newProgressReader(ctx, "Loading"), func(r row) error {
		line = line[:0]
		for i, w := range writers {
			if w != nil {
				line = append(w.appendCell(line, r.fields[i], r.cells[i], r.line), '\t')
			}
		}
		line = append(line, constants...)
		line[len(line)-1] = '\n'
		_, err := buffered.Write(line)
		return err
	})
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// resolveErrorLine replaces the row number in rowErr.location with the line number in the file.
func (l *csvSource) resolveErrorLine(rowErr *rowError) {
	remaining := rowErr.row
	_ = l.dialect.forEachDataRow(l.input.newReader(), func(r row) error { // on error, the row number remains
		if remaining--; remaining > 0 {
			return nil
		}
		rowErr.location = "line " + strconv.Itoa(r.line)
		return errStopIteration
	})
}
