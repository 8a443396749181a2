package importexport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/cmd/coppice/client"
	"github.com/coppicedb/coppice/sql/types"
)

// Detect is the value of Skip or SkipLast that selects automatic detection.
const Detect = -1

// The values of --empty-rows.
const (
	loadEmptyRows = "load"
	skipEmptyRows = "skip"
)

// The values of --quoted-empty.
const (
	quotedEmptyString = "string"
	quotedEmptyNull   = "null"
)

// LoadOptions are the flags of "coppice load". An empty option is detected from the file.
type LoadOptions struct {
	Table, Format, Delimiter, Encoding, Dates, Decimal, Null string
	Quotes, EmptyRows, QuotedEmpty                           string
	Skip, SkipLast                                           int
	NoHeader, IgnoreExtra, ShortRows                         bool
	DropCurrency, KeepSpaces, NoPartitions                   bool
	// Report receives the summary, and Notes the warnings. Progress enables a progress line on Notes, which must be a
	// terminal.
	Report, Notes io.Writer
	Progress      bool

	decimal decimalFlag
	// serverWarnings buffers server warnings until they are written to Notes.
	serverWarnings []string
}

// fileLoader holds the state for loading one file.
type fileLoader struct {
	*LoadOptions
	conn   *pgx.Conn
	path   string
	input  *input
	table  *table
	source rowSource
	// partitions are the partition columns, which follow the columns of source.
	partitions []partitionColumn
	// shadowedPartitions maps the index of a column of source to the partition directory with the same name.
	shadowedPartitions map[int]partitionColumn
}

// rowSource is a file whose schema has been read or inferred.
type rowSource interface {
	// getFileFields returns the file's columns, with their types for a new table.
	getFileFields() []types.Field
	// sendRows loads the rows and returns their count. columns has the target column, or nil, for each field and then
	// for each partition column.
	sendRows(ctx context.Context, columns []*column) (int64, error)
}

// Load loads files in one transaction.
func Load(ctx context.Context, url string, paths []string, options LoadOptions) (err error) {
	if _, ok := dateOrders[options.Dates]; !ok {
		return fmt.Errorf("--dates must be dmy, mdy or ymd, not %q", options.Dates)
	}
	if options.decimal, err = parseDecimalFlag(options.Decimal); err != nil {
		return err
	}
	if _, ok := quoteStyles[options.Quotes]; !ok {
		return fmt.Errorf("--quotes must be double, backslash or none, not %q", options.Quotes)
	}
	if !slices.Contains([]string{"", loadEmptyRows, skipEmptyRows}, options.EmptyRows) {
		return fmt.Errorf("--empty-rows must be load or skip, not %q", options.EmptyRows)
	}
	if !slices.Contains([]string{"", quotedEmptyString, quotedEmptyNull}, options.QuotedEmpty) {
		return fmt.Errorf("--quoted-empty must be string or null, not %q", options.QuotedEmpty)
	}
	conn, err := client.Connect(ctx, url, func(config *pgconn.Config) {
		// The server parses the dates in arrays, composite values, partition directories and Parquet or Arrow strings.
		config.RuntimeParams["datestyle"] = "ISO, " + cmp.Or(options.Dates, "mdy")
		config.RuntimeParams["client_min_messages"] = "warning"
		config.OnNotice = func(_ *pgconn.PgConn, warning *pgconn.Notice) {
			options.serverWarnings = append(options.serverWarnings, warning.Message)
		}
	})
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var report strings.Builder
	if err := pgx.BeginFunc(ctx, conn,
		func(tx pgx.Tx) error { return options.loadFiles(ctx, tx.Conn(), paths, &report) }); err != nil {
		return fmt.Errorf("nothing was loaded: %w", client.AddErrorDetails(err))
	}
	_, err = io.WriteString(options.Report, report.String())
	return err
}

// loadFiles scans every file before it creates a table, because the column types must fit the values of all files.
func (o *LoadOptions) loadFiles(ctx context.Context, conn *pgx.Conn, paths []string, report io.Writer) error {
	defer o.clearProgress()
	files, tables := make([]*fileLoader, len(paths)), map[string]*table{}
	for i, path := range paths {
		in, err := openInput(path, o.Format)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer in.file.Close()
		files[i] = &fileLoader{LoadOptions: o, conn: conn, path: path, input: in}
		if err := files[i].prepareLoad(ctx, tables); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, l := range files {
		rowCount, err := l.loadFile(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
		fmt.Fprintf(report, "Loaded %s from %s into %s.\n", formatCount(rowCount, "row"), l.path, l.table)
	}
	return nil
}

// prepareLoad resolves the target table, from the cache tables or else from the server, and infers the file's schema.
func (l *fileLoader) prepareLoad(ctx context.Context, tables map[string]*table) (err error) {
	if l.Table == "" && l.input.stem == "" {
		return errors.New("pass --table to name the table")
	}
	name := cmp.Or(l.Table, makeSQLName(l.input.stem, "data"))
	if l.table = tables[name]; l.table == nil {
		if l.table, err = findTable(ctx, l.conn, name, l.Table == ""); err != nil {
			return err
		}
		tables[name] = l.table
	}
	if l.input.format == parquetFormat || l.input.format == arrowFormat {
		l.source, err = l.openColumnar()
	} else {
		l.source, err = l.openCSV(ctx)
	}
	if err != nil {
		return err
	}
	if !l.NoPartitions {
		l.findPartitionColumns()
	}
	if l.table.isNew {
		l.table.planColumns(l.collectFields(), l.NoHeader)
	}
	return nil
}

// collectFields returns the file's columns followed by its partition columns.
func (l *fileLoader) collectFields() []types.Field {
	fields := slices.Clone(l.source.getFileFields())
	for _, partition := range l.partitions {
		fields = append(fields, types.Field{Name: partition.name, Type: partition.inferType()})
	}
	return fields
}

func (l *fileLoader) loadFile(ctx context.Context) (int64, error) {
	if err := l.table.createIfNew(ctx, l.conn); err != nil {
		return 0, err
	}
	columns, err := l.matchColumns(getFieldNames(l.collectFields()))
	if err != nil {
		return 0, err
	}
	rowCount, err := l.source.sendRows(ctx, columns)
	for _, warning := range l.serverWarnings {
		l.printNote("%s", warning)
	}
	l.serverWarnings = nil
	return rowCount, err
}

func getFieldNames(fields []types.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// matchColumns returns the target column for each of names, or nil for a column that is skipped.
func (l *fileLoader) matchColumns(names []string) ([]*column, error) {
	matched := l.table.matchNames(names, l.NoHeader)
	var extra, generated, unmatched []string
	for i, c := range matched {
		switch {
		case c != nil || names[i] == "":
		case !l.NoHeader && l.table.isGenerated(names[i]):
			generated = append(generated, fmt.Sprintf("%q", names[i]))
		default:
			extra = append(extra, fmt.Sprintf("%q", names[i]))
		}
	}
	for _, c := range l.table.columns {
		if !slices.Contains(matched, c) {
			unmatched = append(unmatched, fmt.Sprintf("%q", c.Name))
		}
	}
	switch {
	case len(unmatched) == len(l.table.columns):
		return nil, fmt.Errorf("none of the names %s is a column of %s: pass --no-header if they are data, or --skip to locate the header",
			strings.Join(extra, ", "), l.table)
	case len(extra) > 0 && len(unmatched) > 0 && !l.IgnoreExtra:
		return nil, fmt.Errorf("%s has no column %s, and the file has none of its columns [%s]: rename them, or pass --ignore-extra",
			l.table, strings.Join(extra, ", "), strings.Join(unmatched, ", "))
	case len(extra) > 0 && !l.IgnoreExtra:
		return nil, fmt.Errorf("%s has no column %s: add it, or pass --ignore-extra to leave it out", l.table,
			strings.Join(extra, ", "))
	case len(extra) > 0:
		l.printNote("left out %s, which %s does not have", strings.Join(extra, ", "), l.table)
	}
	if len(generated) > 0 {
		l.printNote("left out %s, which %s generates", strings.Join(generated, ", "), l.table)
	}
	if len(unmatched) > 0 {
		l.printNote("the file has no %s, so the default applies", strings.Join(unmatched, ", "))
	}
	return matched, nil
}

func (l *fileLoader) runCopy(ctx context.Context, columns []*column, options string, data io.Reader) (int64, error) {
	var names []string
	for _, c := range columns {
		if c != nil {
			names = append(names, pgx.Identifier{c.Name}.Sanitize())
		}
	}
	if l.Dates == "" {
		options += ", UNAMBIGUOUS_DATES"
	}
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN (%s)", l.table.name, strings.Join(names, ", "), options)
	tag, err := l.conn.PgConn().CopyFrom(ctx, data, sql)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		if match := copyContextPattern.FindStringSubmatch(pgErr.Where); match != nil {
			return 0, newRowError(match[1], match[2], err)
		}
	}
	return tag.RowsAffected(), err
}

// newProgressReader returns a reader at offset 0 of the file. action labels its progress line.
func (l *fileLoader) newProgressReader(ctx context.Context, action string) io.Reader {
	m := &progressReader{
		SectionReader: l.input.newReader(), checkCanceled: ctx.Err, label: action + " " + l.path,
		lastUpdate: time.Now(),
	}
	if l.Progress {
		m.terminal = l.Notes
	}
	return m
}

func (o *LoadOptions) clearProgress() {
	if o.Progress {
		fmt.Fprint(o.Notes, clearLine)
	}
}

func (l *fileLoader) printNote(format string, args ...any) {
	l.clearProgress()
	fmt.Fprintf(l.Notes, "%s: %s\n", l.path, fmt.Sprintf(format, args...))
}

func isStringType(t types.T) bool { return t.Category == types.CategoryString }
