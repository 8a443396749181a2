package format

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// columnarFile is an open Parquet or Arrow file. Its methods may panic on corrupt data, so call them through
// runWithRecovery.
type columnarFile interface {
	describeColumns() []fileColumn
	// readBatch reads up to vector.BatchSize rows of each column whose builder is not nil. It returns 0 at end of file.
	readBatch(builders []*columnBuilder) (int, error)
}

// runWithRecovery calls read and converts each panic or error without a SQLSTATE to a BadCopyFileFormat error.
func runWithRecovery(format Format, read func() error) (err error) {
	defer func() {
		cause := recover()
		if failure, ok := cause.(error); ok {
			err = failure
		} else if cause != nil {
			err = newFormatError("%v", cause)
		}
		if _, hasSQLState := errors.AsType[*pgerr.Error](err); err != nil && !hasSQLState {
			err = newFormatError("the data is not a valid %s file: %v", format, err)
		}
	}()
	return read()
}

// ReadSchema returns the columns of a Parquet or Arrow file, with their corresponding SQL types.
func ReadSchema(format Format, file *io.SectionReader) (fields []types.Field, err error) {
	err = runWithRecovery(format, func() error {
		opened, err := openColumnar(format, file)
		if err != nil {
			return err
		}
		for _, column := range opened.describeColumns() {
			if column.unsupported != nil {
				return column.unsupported
			}
			fields = append(fields, types.Field{
				Name: column.name, Type: cmp.Or(column.exportedType, column.getSQLType()),
			})
		}
		return nil
	})
	return fields, err
}

// openColumnar opens a local file, without a memory limit.
func openColumnar(format Format, file *io.SectionReader) (columnarFile, error) {
	if format == Parquet {
		return openParquet(file, nil)
	}
	return openArrow(file, nil)
}

// FindValue returns the first value that satisfies matches in the column at index of a Parquet or Arrow file, and its
// 1-based row number, or 0 if there is none. matches receives each value as the input text for type target.
func FindValue(
	format Format, file *io.SectionReader, index int, target types.T, matches func(text types.Value) bool,
) (found types.Value, row int64, err error) {
	err = runWithRecovery(format, func() error {
		opened, err := openColumnar(format, file)
		if err != nil {
			return err
		}
		columns := opened.describeColumns()
		f := &columnBuilder{fileColumn: columns[index]}
		f.adaptToTarget(target)
		builders := make([]*columnBuilder, len(columns))
		builders[index] = f
		for {
			f.resetBatch()
			rowCount, err := opened.readBatch(builders)
			if err != nil || rowCount == 0 || f.firstErr != nil {
				return cmp.Or(err, f.firstErr)
			}
			for i := range rowCount {
				text := f.values.GetValue(i)
				if !text.Null {
					text = types.NewStringValue(f.getSQLType().FormatText(text, &canonicalEnv))
				}
				if matches(text) {
					found, row = text, f.rowsBefore+int64(i)+1
					return nil
				}
			}
		}
	})
	return found, row, err
}

// readColumnar implements Read for Parquet and Arrow.
func readColumnar(ctx context.Context, input io.Reader, source *Source, deliver func(*Rows) error) error {
	budget := source.Memory.NewChild()
	defer budget.Close()
	var file columnarFile
	err := runWithRecovery(source.Options.Format, func() (err error) {
		if source.Options.Format == Arrow {
			file, err = openArrow(input, budget)
			return err
		}
		buffered, err := bufferInput(input, budget)
		if err == nil {
			file, err = openParquet(buffered, budget)
		}
		return err
	})
	if err != nil {
		return err
	}
	if constants := source.Options.constants; constants != "" {
		if file, err = appendConstantColumns(file, constants); err != nil {
			return err
		}
	}
	c, err := newColumnarReader(file, source)
	for err == nil {
		var rows *Rows
		if rows, err = c.readBatch(); err != nil || rows.Rows == 0 {
			break
		}
		if err = deliver(rows); err == nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, input)
	}
	if err == nil {
		c.reportLosses(source)
	}
	return err
}

// chunkedBuffer is an in-memory file. Every chunk except the last has maxBlockSize bytes.
type chunkedBuffer [][]byte

// bufferInput reads all of input into memory, because the metadata of a Parquet file is in its footer.
func bufferInput(input io.Reader, budget *memory.Budget) (*io.SectionReader, error) {
	var chunks chunkedBuffer
	for size := 0; ; {
		if err := budget.Reserve(maxBlockSize); err != nil {
			return nil, err
		}
		chunk := make([]byte, maxBlockSize)
		n, err := io.ReadFull(input, chunk)
		chunks = append(chunks, chunk[:n])
		size += n
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return io.NewSectionReader(chunks, 0, int64(size)), nil
		} else if err != nil {
			return nil, err
		}
	}
}

// ReadAt implements io.ReaderAt, for ranges within the file.
func (p chunkedBuffer) ReadAt(dst []byte, offset int64) (n int, err error) {
	for n < len(dst) {
		index := int(offset) + n
		n += copy(dst[n:], p[index/maxBlockSize][index%maxBlockSize:])
	}
	return n, nil
}

// columnarReader converts the columns of a file to the types of the COPY target columns.
type columnarReader struct {
	file columnarFile
	// block holds the single batch. Its line counters count rows.
	block block
	// fileBuilders is indexed by file column, and targetBuilders by target column.
	fileBuilders, targetBuilders []*columnBuilder
	textArena                    vector.Arena
	// lossWarnings holds, per target column, the warning for the first value that lost precision in conversion.
	lossWarnings []*pgerr.Error
}

func newColumnarReader(file columnarFile, source *Source) (*columnarReader, error) {
	columns := file.describeColumns()
	columnIndexes, err := matchColumns(columns, source.Columns)
	if numbers := source.Options.fileColumns; numbers != "" {
		columnIndexes, err = parseFileColumns(numbers, len(columns), len(source.Columns))
	}
	if err != nil {
		return nil, err
	}
	c := &columnarReader{
		file: file, block: block{reader: &reader{Source: source}}, fileBuilders: make([]*columnBuilder, len(columns)),
	}
	c.lossWarnings = make([]*pgerr.Error, len(columnIndexes))
	for i, index := range columnIndexes {
		if columns[index].unsupported != nil {
			return nil, columns[index].unsupported
		}
		columns[index].adaptToTarget(source.Columns[i].Type)
		c.fileBuilders[index] = &columnBuilder{fileColumn: columns[index]}
		c.targetBuilders = append(c.targetBuilders, c.fileBuilders[index])
	}
	return c, nil
}

// parseFileColumns parses the FILE_COLUMNS option into 0-based column indexes.
func parseFileColumns(numbers string, fileColumnCount, requiredCount int) (columnIndexes []int, err error) {
	for number := range strings.SplitSeq(numbers, ",") {
		n, _ := strconv.Atoi(strings.TrimSpace(number))
		if n < 1 || n > fileColumnCount || slices.Contains(columnIndexes, n-1) {
			return nil, pgerr.New(pgerr.InvalidParameterValue,
				"FILE_COLUMNS must contain distinct numbers from 1 to %d", fileColumnCount)
		}
		columnIndexes = append(columnIndexes, n-1)
	}
	if len(columnIndexes) != requiredCount {
		return nil, pgerr.New(pgerr.InvalidParameterValue, "FILE_COLUMNS has %d numbers where COPY expects %d",
			len(columnIndexes), requiredCount)
	}
	return columnIndexes, nil
}

// matchColumns returns the index in columns of each of targets: by name if all names match, and otherwise by position.
func matchColumns(columns []fileColumn, targets []Column) ([]int, error) {
	columnIndexes, missing := make([]int, len(targets)), ""
	for i, target := range targets {
		index := slices.IndexFunc(columns, func(c fileColumn) bool { return c.name == target.Name })
		if index < 0 {
			index = slices.IndexFunc(columns, func(c fileColumn) bool { return strings.EqualFold(c.name, target.Name) })
		}
		if index < 0 || slices.Contains(columnIndexes[:i], index) {
			missing = target.Name
		}
		columnIndexes[i] = index
	}
	if missing == "" {
		return columnIndexes, nil
	}
	if len(columns) != len(targets) {
		return nil, newFormatError(`the file has no column "%s", and has %d columns where COPY expects %d`, missing,
			len(columns), len(targets))
	}
	for i, index := range columnIndexes {
		if index >= 0 && index != i {
			return nil, newFormatError(`the file has no column "%s", and its column "%s" is at a different position`,
				missing, columns[index].name)
		}
		columnIndexes[i] = i
	}
	return columnIndexes, nil
}

func (c *columnarReader) readBatch() (*Rows, error) {
	b, n := &c.block, 0
	b.linesBefore += int64(b.lineCount)
	b.batchCount = 0
	for _, f := range c.targetBuilders {
		f.resetBatch()
	}
	err := runWithRecovery(b.reader.Options.Format, func() (err error) {
		n, err = c.file.readBatch(c.fileBuilders)
		return err
	})
	if err != nil {
		return nil, err
	}
	rows := b.allocateBatch(n)
	rows.Rows, b.lineCount = n, n
	for row := range n {
		rows.positions = append(rows.positions, rowPosition{line: int32(row + 1)})
	}
	for i, f := range c.targetBuilders {
		if failure := c.convertColumn(rows, i, f); failure != nil {
			return nil, b.addErrorContext(failure)
		}
	}
	return rows, nil
}

// convertColumn stores the values of f in the given column of rows. Different types are converted through their text
// representation.
func (c *columnarReader) convertColumn(rows *Rows, column int, f *columnBuilder) *inputError {
	from, values, out := f.getSQLType(), f.values.Slice(0, rows.Rows), &rows.vectors[column]
	to := c.block.newConverter(column, out, rows.Rows)
	if f.firstErr != nil {
		return &inputError{err: f.firstErr, line: f.failedRow + 1, column: to.Name}
	}
	if from.Is(to.Type) && (to.Type.Mod == types.NoMod || to.Type.Mod == from.Mod) ||
		isInteger(from) && isInteger(to.Type) && from.Size <= to.Type.Size {
		rows.views[column] = values
		if from.Is(types.Numeric) {
			rows.views[column] = values.EncodeFixedPoint(out).Slice(0, rows.Rows)
		}
		return nil
	}
	e := newEncoder(from, false, &canonicalEnv)
	e.loadVector(&values)
	out.AddNulls(values.Nulls)
	convertsToJSON := (to.Type.Is(types.JSON) || to.Type.Is(types.JSONB)) && !from.Is(types.Text) &&
		!from.Is(types.JSONB)
	for row := range rows.Rows {
		switch {
		case values.IsNull(row):
		case convertsToJSON:
			to.texts[row] = c.textArena.CommitString(appendJSONValue(c.textArena.GetBuffer(32), from,
				values.GetValue(row)))
		default:
			to.texts[row] = c.textArena.CommitString(e.appendValue(c.textArena.GetBuffer(32), row))
		}
	}
	if row, err := to.convertColumn(); err != nil {
		return to.newInputError(row, row+1, err)
	}
	c.checkLoss(column, &to)
	rows.views[column] = out.Slice(0, rows.Rows)
	return nil
}

// checkLoss records a warning for the first value in converted that the target column cannot represent exactly.
func (c *columnarReader) checkLoss(column int, converted *converter) {
	isLossy := NewLossCheck(converted.Type)
	if isLossy == nil || c.lossWarnings[column] != nil {
		return
	}
	for row, text := range converted.texts {
		if !converted.out.IsNull(row) && isLossy(text) {
			loss := "rounds or truncates values"
			if IsJSONBOrArray(converted.Type) {
				loss = "keeps only the last of duplicate keys"
			}
			c.lossWarnings[column] = pgerr.New(pgerr.Warning, `column "%s" of type %s %s, first %.*q in row %d`,
				converted.Name, converted.Type, loss, maxErrorTextLength, text, c.block.linesBefore+int64(row)+1)
			return
		}
	}
}

func (c *columnarReader) reportLosses(source *Source) {
	if source.Warn == nil {
		return
	}
	for i, warning := range c.lossWarnings {
		if f := c.targetBuilders[i]; f.truncated {
			source.Warn(pgerr.New(pgerr.Warning,
				`the file's column "%s" has values that are finer than type %s, which were truncated`, f.name, f.t))
		}
		if f := c.targetBuilders[i]; f.duplicateKeyRow != 0 {
			source.Warn(pgerr.New(pgerr.Warning,
				`the file's column "%s" has duplicate keys, of which jsonb keeps only the last, first in row %d`,
				f.name, f.duplicateKeyRow))
		}
		if warning != nil {
			source.Warn(warning)
		}
	}
}

// canonicalEnv selects the text representations that parse to the same value in every session.
var canonicalEnv = *types.NewDefaultEnv()
