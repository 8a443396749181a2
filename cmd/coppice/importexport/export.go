package importexport

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/arrio"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/cmd/coppice/client"
)

// Export writes a table, or the result of query, to path. The file is created only on success, and a summary is written
// to stdout. If path is StdioPath, the data is written to stdout instead.
func Export(ctx context.Context, url, query, path, formatName string, stdout io.Writer) error {
	format, err := chooseFormat(formatName, path)
	if err != nil {
		return err
	}
	if format == "" && getLowerExtension(path) != "" {
		return fmt.Errorf("cannot infer the format from the extension of %s: pass --format csv, tsv, parquet or arrow",
			path)
	}
	conn, err := client.Connect(ctx, url, setExactOutput)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	e := exporter{conn: conn.PgConn(), query: buildExportQuery(query), format: cmp.Or(format, csvFormat)}
	if path == StdioPath {
		return client.AddErrorDetails(e.writeStream(ctx, stdout))
	}
	err = replaceFile(path, func(file *os.File) error {
		if format == arrowFormat && getLowerExtension(path) != ".arrows" {
			return e.writeArrowFile(ctx, file)
		}
		return e.writeStream(ctx, file)
	})
	if err == nil {
		fmt.Fprintf(stdout, "Wrote %s to %s.\n", formatCount(e.rowCount, "row"), path)
	}
	return client.AddErrorDetails(err)
}

// setExactOutput overrides the role and database defaults that would make the text output lossy.
func setExactOutput(config *pgconn.Config) {
	config.RuntimeParams["extra_float_digits"] = "1"
	config.RuntimeParams["intervalstyle"] = "postgres"
	config.RuntimeParams["bytea_output"] = "hex"
}

// buildExportQuery strips trailing semicolons from query, and prepends TABLE if it is a table name.
func buildExportQuery(query string) string {
	query = strings.TrimRightFunc(strings.TrimSpace(query), func(r rune) bool { return r == ';' || unicode.IsSpace(r) })
	if !strings.ContainsAny(query, " \t\r\n(") || strings.HasPrefix(query, `"`) || qualifiedName.MatchString(query) {
		return "TABLE " + query
	}
	return query
}

// replaceFile replaces path atomically, by writing a temporary file and renaming it. If path is not a regular file,
// such as a pipe, it is written directly.
func replaceFile(path string, write func(*os.File) error) error {
	tempPath, flags := fmt.Sprintf("%s.%d.part", path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		tempPath, flags = path, os.O_WRONLY|os.O_TRUNC
	}
	file, err := os.OpenFile(tempPath, flags, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if info, err := os.Stat(path); err == nil && tempPath != path {
		_ = file.Chmod(info.Mode().Perm()) // best effort: preserve the permissions of the replaced file
	}
	if err = cmp.Or(write(file), file.Close()); tempPath == path {
		return err
	}
	if err == nil {
		err = os.Rename(tempPath, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(tempPath))
	}
	return nil
}

type exporter struct {
	conn     *pgconn.PgConn
	query    string
	format   fileFormat
	rowCount int64
}

func (e *exporter) writeStream(ctx context.Context, output io.Writer) error {
	buffered := bufio.NewWriterSize(output, 1<<16)
	var tag pgconn.CommandTag
	var err error
	if delimiter, ok := map[fileFormat]rune{csvFormat: ',', tsvFormat: '\t'}[e.format]; ok {
		tag, err = e.writeDelimited(ctx, buffered, delimiter)
	} else {
		tag, err = e.conn.CopyTo(ctx, buffered, fmt.Sprintf("COPY (%s\n) TO STDOUT (FORMAT %s)", e.query, e.format))
	}
	e.rowCount = tag.RowsAffected()
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// writeDelimited writes CSV or TSV. It does not use COPY, which does not quote a value with leading or trailing spaces,
// so that Load would trim them.
func (e *exporter) writeDelimited(
	ctx context.Context, output io.Writer, delimiter rune,
) (tag pgconn.CommandTag, err error) {
	statement, err := e.conn.Prepare(ctx, "", e.query, nil)
	if err != nil {
		return tag, err
	}
	if len(statement.Fields) == 0 {
		return tag, errors.New("the statement returns no columns to export")
	}
	header := make([][]byte, len(statement.Fields))
	for i, field := range statement.Fields {
		header[i] = []byte(field.Name)
	}
	line := appendRecord(nil, header, delimiter, needsQuotesInHeader)
	_, err = output.Write(line)
	rows := e.conn.ExecPrepared(ctx, "", nil, nil, nil)
	for err == nil && rows.NextRow() {
		line = appendRecord(line[:0], rows.Values(), delimiter, chooseQuotePredicate(rows.Values(), header))
		_, err = output.Write(line)
	}
	if err != nil {
		return tag, err
	}
	return rows.Close()
}

// quotePredicate reports whether text must be quoted.
type quotePredicate func(text string, delimiter rune) bool

// chooseQuotePredicate forces quotes on a row that Load would otherwise detect as a header or a totals row, or split at
// another delimiter.
func chooseQuotePredicate(values, header [][]byte) quotePredicate {
	first := slices.IndexFunc(values, func(value []byte) bool { return len(bytes.TrimSpace(value)) > 0 })
	switch {
	case first >= 0 && isTotalsLabel(string(values[first])), slices.EqualFunc(values, header, bytes.Equal):
		return func(string, rune) bool { return true }
	case len(values) == 1: // psql parses the line \. as the end-of-data marker
		return func(text string, delimiter rune) bool {
			return needsQuotes(text, delimiter) || hasDelimiter(text) || text == `\.`
		}
	}
	return needsQuotes
}

// appendRecord appends values as one line. NULL is an unquoted empty field, and the empty string is "".
func appendRecord(line []byte, values [][]byte, delimiter rune, isQuoted quotePredicate) []byte {
	for i, value := range values {
		if i > 0 {
			line = utf8.AppendRune(line, delimiter)
		}
		if value != nil && isQuoted(unsafe.String(unsafe.SliceData(value), len(value)), delimiter) {
			line = append(append(append(line, '"'), bytes.ReplaceAll(value, []byte(`"`), []byte(`""`))...), '"')
		} else {
			line = append(line, value...)
		}
	}
	return append(line, '\n')
}

// writeArrowFile converts the server's Arrow IPC stream to the Arrow IPC file format.
func (e *exporter) writeArrowFile(ctx context.Context, file *os.File) error {
	pipeReader, pipeWriter := io.Pipe()
	streamErr := make(chan error, 1)
	go func() {
		err := e.writeStream(ctx, pipeWriter)
		pipeWriter.CloseWithError(err)
		streamErr <- err
	}()
	err := convertStreamToFile(pipeReader, file)
	pipeReader.CloseWithError(err)
	return cmp.Or(<-streamErr, err)
}

func convertStreamToFile(stream io.Reader, file *os.File) error {
	records, err := ipc.NewReader(stream)
	if err != nil {
		return err
	}
	writer, err := ipc.NewFileWriter(file, ipc.WithSchema(records.Schema()))
	if err != nil {
		return err
	}
	if _, err := arrio.Copy(writer, records); err != nil {
		return err
	}
	return writer.Close()
}
