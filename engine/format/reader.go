package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const (
	// Blocks start small, so that a short COPY allocates little, and grow to a size that fits a core's cache.
	initialBlockSize = 16 << 10
	maxBlockSize     = 512 << 10
	// maxRowSize keeps offsets within a block below 2^31.
	maxRowSize = 256 << 20
	// maxErrorTextLength is the maximum length of a line or value quoted in an error.
	maxErrorTextLength = 100
)

// Column is a target column of COPY FROM.
type Column struct {
	types.Field
	HasDefault bool
}

// Source describes the input of a COPY.
type Source struct {
	Options *Options
	// Table is the table name reported in errors.
	Table   string
	Columns []Column
	Env     *types.Env
	Memory  *memory.Budget
	// Workers is the maximum number of blocks parsed concurrently.
	Workers int
	// Warn, if not nil, is called at the end of input for Parquet and Arrow values that were rounded or truncated, or
	// lost a duplicate key.
	Warn func(*pgerr.Error)
}

// Rows is a batch of input, with one vector per column of the Source. It is valid only during the deliver call.
type Rows struct {
	vector.Batch
	// Defaulted lists, for each column, the rows that hold the DEFAULT marker. Their values are NULL.
	Defaulted []vector.SelectionVector

	block     *block
	vectors   []vector.Vector
	views     []vector.Vector
	positions []rowPosition
}

// rowPosition is the position of a row in its block: its start offset and the number of its last line.
type rowPosition struct{ offset, line int32 }

// FormatErrorContext returns the error context that identifies the position of row in the input.
func (r *Rows) FormatErrorContext(row int) string {
	position := r.positions[row]
	location := &inputError{line: int(position.line)}
	if lines, ok := r.block.reader.parser.(*lineParser); ok {
		location.text = lines.getRowText(r.block.data[position.offset:])
	}
	return r.block.formatErrorContext(location)
}

// formatParser parses a row-oriented format, whose input can be split at any row boundary.
type formatParser interface {
	// parseHeader returns the length of the header that precedes the rows, or -1 if data is incomplete. isEOF is true
	// if no input follows data.
	parseHeader(data string, isEOF bool) (int, error)
	// findRowBoundary returns the length of the longest prefix of data that consists of complete rows.
	findRowBoundary(data string) int
	// parseBlock parses b.data into b.batches. It may run concurrently for different blocks.
	parseBlock(b *block) *inputError
}

// inputError is a failure at a line of a block.
type inputError struct {
	err    error
	line   int
	column string
	text   *string
}

// block is a sequence of complete input rows and the batches parsed from them.
type block struct {
	reader  *reader
	data    string
	isFirst bool
	// reservedBytes is the block's reservation in the memory budget.
	reservedBytes int64

	batches    []*Rows
	batchCount int
	cells      fieldMatrix
	// lineCount counts the lines of this block, and linesBefore those of all preceding blocks.
	lineCount   int
	linesBefore int64
	// hasEndMarker is true if data ends with the end marker.
	hasEndMarker bool
	failure      *inputError
	parsed       chan struct{}
}

func (b *block) addErrorContext(e *inputError) error {
	return pgerr.ConvertError(e.err).WithContext("%s", b.formatErrorContext(e))
}

func (b *block) formatErrorContext(e *inputError) string {
	errorContext := fmt.Sprintf("COPY %s, line %d", b.reader.Table, b.linesBefore+int64(e.line))
	if e.column != "" {
		errorContext += ", column " + e.column
	}
	switch {
	case e.text == nil:
		return errorContext
	case len(*e.text) > maxErrorTextLength:
		return fmt.Sprintf(`%s: "%s..."`, errorContext, strings.ToValidUTF8((*e.text)[:maxErrorTextLength], ""))
	}
	return fmt.Sprintf(`%s: "%s"`, errorContext, *e.text)
}

// allocateBatch returns a batch for capacity rows, whose values are uninitialized and not NULL.
func (b *block) allocateBatch(capacity int) *Rows {
	columns := b.reader.Columns
	if b.batchCount == len(b.batches) {
		rows := &Rows{
			block: b, vectors: make([]vector.Vector, len(columns)), views: make([]vector.Vector, len(columns)),
		}
		rows.Defaulted = make([]vector.SelectionVector, len(columns))
		for i := range rows.views {
			rows.Columns = append(rows.Columns, &rows.views[i])
		}
		b.batches = append(b.batches, rows)
	}
	rows := b.batches[b.batchCount]
	b.batchCount++
	rows.Rows, rows.positions = 0, rows.positions[:0]
	for i, column := range columns {
		rows.vectors[i].Reset(vector.Encoding(column.Type.Layout), capacity)
		rows.Defaulted[i] = rows.Defaulted[i][:0]
	}
	b.cells.resetFields(len(columns), capacity)
	return rows
}

func (b *block) parseRows() {
	defer close(b.parsed)
	defer func() {
		if r := recover(); r != nil {
			b.batchCount = 0
			b.failure = &inputError{err: pgerr.NewInternal("reading COPY data: %v", r)}
		}
	}()
	b.failure = b.reader.parser.parseBlock(b)
}

// reader splits the input into blocks and delivers their rows, both on the caller's goroutine.
type reader struct {
	*Source
	parser formatParser
	input  io.Reader

	// pending is the input read beyond the last block, and readSize the size of the next read.
	pending           string
	readSize          int
	headerParsed, eof bool
	// stalled is true after a read timeout. The buffered rows are then delivered before the next read.
	stalled bool

	inFlightBlocks, freeBlocks []*block
	lineCount                  int64
	sawEndMarker               bool
}

// Read passes the rows of input to deliver, in order. On error, all rows before the invalid row have been delivered.
func Read(ctx context.Context, input io.Reader, source *Source, deliver func(*Rows) error) error {
	r := &reader{Source: source, input: input, readSize: initialBlockSize}
	switch source.Options.Format {
	case Parquet, Arrow:
		return readColumnar(ctx, input, source, deliver)
	case Binary:
		r.parser = &binaryParser{source}
	default:
		r.parser = newLineParser(source)
	}
	defer r.discardInFlightBlocks()
	for !r.sawEndMarker && (!r.eof || len(r.inFlightBlocks) > 0) {
		if err := ctx.Err(); err != nil {
			return context.Cause(ctx)
		}
		var err error
		if r.eof || len(r.inFlightBlocks) > r.Workers || r.stalled && len(r.inFlightBlocks) > 0 {
			err = r.deliverOldestBlock(deliver)
		} else {
			err = r.startBlock()
		}
		if err != nil {
			return err
		}
	}
	return r.drainInput()
}

// drainInput reads the input after the end marker, so that a later CopyFail from the client still fails the COPY.
func (r *reader) drainInput() error {
	extra := int64(len(r.pending) + len(r.inFlightBlocks))
	if !r.eof {
		n, err := io.Copy(io.Discard, r.input)
		extra += n
		if err != nil {
			return err
		}
	}
	if extra > 0 && r.Options.Format == Binary {
		return errAfterTrailer
	}
	return nil
}

// startBlock reads more input and starts parsing the complete rows in it.
func (r *reader) startBlock() error {
	size := len(r.pending) + max(r.readSize, len(r.pending))
	r.readSize = min(2*r.readSize, maxBlockSize)
	if len(r.pending) >= maxRowSize {
		return pgerr.New(pgerr.ProgramLimitExceeded, "a row of COPY data is longer than %d bytes", maxRowSize)
	}
	if err := r.Memory.Reserve(int64(size)); err != nil {
		return err
	}
	first := !r.headerParsed
	data, err := r.readRows(size)
	if err != nil || data == "" && (!first || !r.eof) {
		r.Memory.Release(int64(size))
		return err
	}
	b := &block{reader: r}
	if n := len(r.freeBlocks); n > 0 {
		b, r.freeBlocks = r.freeBlocks[n-1], r.freeBlocks[:n-1]
	}
	b.data, b.isFirst, b.reservedBytes = data, first, int64(size)
	b.batchCount, b.lineCount, b.hasEndMarker = 0, 0, false
	b.parsed = make(chan struct{})
	r.inFlightBlocks = append(r.inFlightBlocks, b)
	if r.eof || r.stalled || r.Workers <= 1 {
		b.parseRows()
	} else {
		go b.parseRows()
	}
	return nil
}

// fillBuffer reads into buffer from offset start until it is full, the input ends, or the input stalls with rows to
// deliver.
func (r *reader) fillBuffer(buffer []byte, start int) (filled int, err error) {
	input, hasDeadline := r.input.(DeadlineReader)
	deadline := time.Now().Add(PollInterval)
	r.stalled = false
	for filled = start; filled < len(buffer) && !r.eof && !r.stalled; {
		var n int
		if hasDeadline {
			n, err = input.ReadBefore(buffer[filled:], deadline)
		} else {
			n, err = r.input.Read(buffer[filled:])
		}
		filled += n
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			// Within a very long row, each stall would copy and scan all of it again.
			r.stalled = len(r.inFlightBlocks) > 0 || filled > start && start <= maxBlockSize
			deadline = time.Now().Add(PollInterval)
		case errors.Is(err, io.EOF):
			r.eof = true
		case err != nil:
			return filled, err
		}
	}
	return filled, nil
}

// readRows reads into a new buffer of size bytes and returns the complete rows in it.
func (r *reader) readRows(size int) (string, error) {
	buffer := make([]byte, size)
	filled, err := r.fillBuffer(buffer, copy(buffer, r.pending))
	if err != nil {
		return "", err
	}
	if r.stalled {
		r.readSize = initialBlockSize // parsed values retain their entire buffer
	}
	r.pending = viewAsString(buffer[:filled])
	if !r.headerParsed {
		headerLength, err := r.parser.parseHeader(r.pending, r.eof)
		if err != nil || headerLength < 0 {
			return "", err
		}
		r.headerParsed = true
		r.pending = r.pending[headerLength:]
	}
	end := len(r.pending)
	if !r.eof {
		end = r.parser.findRowBoundary(r.pending)
	}
	data := r.pending[:end]
	r.pending = r.pending[end:]
	return data, nil
}

func (r *reader) deliverOldestBlock(deliver func(*Rows) error) error {
	b := r.inFlightBlocks[0]
	<-b.parsed
	b.linesBefore = r.lineCount
	for _, rows := range b.batches[:b.batchCount] {
		if rows.Rows == 0 {
			continue
		}
		if err := deliver(rows); err != nil {
			return err
		}
	}
	if b.failure != nil {
		return b.addErrorContext(b.failure)
	}
	r.lineCount += int64(b.lineCount)
	r.sawEndMarker = b.hasEndMarker
	r.inFlightBlocks = r.inFlightBlocks[1:]
	r.freeBlocks = append(r.freeBlocks, b)
	r.Memory.Release(b.reservedBytes)
	return nil
}

// discardInFlightBlocks waits for the undelivered blocks to finish parsing and releases their memory.
func (r *reader) discardInFlightBlocks() {
	for _, b := range r.inFlightBlocks {
		<-b.parsed
		r.Memory.Release(b.reservedBytes)
	}
}
