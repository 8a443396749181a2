package checkpoint

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// A data file is an Arrow IPC file of one record batch. A segment file has one field for each chunk, so its chunks have
// equal row counts. pack.go has the other layout.

// The layout of a data file is stored under formatKey in the schema metadata.
const (
	formatKey     = "coppice.format"
	segmentFormat = "1"
	packFormat    = "2"
)

func newSchema(fields []arrow.Field, format string) *arrow.Schema {
	return arrow.NewSchema(fields, new(arrow.NewMetadata([]string{formatKey}, []string{format})))
}

// metadataKeys are the keys of a field's metadata, in the order of listMetadata.
var metadataKeys = []string{"form", "base", "scale", "min", "max", "sorted"}

func listMetadata(c *column.Chunk) []int64 {
	return []int64{int64(c.Encoding), c.Base, int64(c.Scale), c.Min, c.Max, types.BoolToInt(c.Sorted)}
}

// newChunk returns a chunk without values. metadata is a result of listMetadata. It copies validity.
func newChunk(rowCount, nullCount int, metadata []int64, validity []byte) *column.Chunk {
	c := &column.Chunk{
		RowCount: rowCount, NullCount: nullCount,
		Encoding: vector.Encoding(metadata[0]), Base: metadata[1], Scale: int32(metadata[2]),
		Min: metadata[3], Max: metadata[4], Sorted: metadata[5] != 0,
	}
	if nullCount > 0 {
		c.Valid = make([]uint64, (rowCount+63)/64)
		copy(arrow.Uint64Traits.CastToBytes(c.Valid), validity)
	}
	return c
}

func getArrowType(c *column.Chunk) arrow.DataType {
	switch c.Encoding {
	case vector.Float:
		return arrow.PrimitiveTypes.Float64
	case vector.Int128:
		return &arrow.FixedSizeBinaryType{ByteWidth: int(c.Width)}
	case vector.Bytes:
		return arrow.BinaryTypes.Binary
	default:
		p := &arrow.PrimitiveTypes
		return []arrow.DataType{p.Uint8, p.Uint16, p.Uint32, p.Uint64}[bits.TrailingZeros8(c.Width)]
	}
}

// convertToArrow converts c to an Arrow field and array without copying its values.
func convertToArrow(name string, c *column.Chunk) (arrow.Field, arrow.Array) {
	var metadata []string
	for _, value := range listMetadata(c) {
		metadata = append(metadata, strconv.FormatInt(value, 10))
	}
	field := arrow.Field{
		Name: name, Type: getArrowType(c), Nullable: true, Metadata: arrow.NewMetadata(metadataKeys, metadata),
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(c.Data)}
	if c.Encoding == vector.Bytes {
		buffers = []*memory.Buffer{
			nil, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.Text.Offsets)),
			memory.NewBufferBytes(c.Text.Data),
		}
	}
	if c.NullCount > 0 {
		buffers[0] = memory.NewBufferBytes(arrow.Uint64Traits.CastToBytes(c.Valid))
	}
	return field, array.MakeFromData(array.NewData(field.Type, c.RowCount, buffers, nil, c.NullCount, 0))
}

// checksumWriter writes a file sequentially and computes its checksum.
type checksumWriter struct {
	output   *bufio.Writer
	offset   int64
	checksum uint32
}

func (w *checksumWriter) Write(data []byte) (int, error) {
	if _, err := w.output.Write(data); err != nil {
		return 0, err
	}
	w.offset += int64(len(data))
	w.checksum = datadir.UpdateChecksum(w.checksum, data)
	return len(data), nil
}

// Seek returns the current offset and ignores its arguments. The IPC writer calls it only for that.
func (w *checksumWriter) Seek(int64, int) (int64, error) { return w.offset, nil }

// buildSegmentRecord returns the record batch of a segment file, which shares the buffers of chunks.
func buildSegmentRecord(chunks []*column.Chunk) arrow.Record {
	fields, arrays := make([]arrow.Field, len(chunks)), make([]arrow.Array, len(chunks))
	for i, chunk := range chunks {
		fields[i], arrays[i] = convertToArrow(strconv.Itoa(i), chunk)
	}
	return array.NewRecord(newSchema(fields, segmentFormat), arrays, int64(chunks[0].RowCount))
}

// writeDataFile writes record to the data file with the given number.
func writeDataFile(dir datadir.Directory, number uint64, record arrow.Record) (dataFile, error) {
	var out checksumWriter
	err := datadir.WriteFile(dir, datadir.DataFiles.FormatName(number), func(f datadir.File) error {
		out.output = bufio.NewWriterSize(io.NewOffsetWriter(f, 0), 64<<10) // the IPC writer makes many small writes
		w, err := ipc.NewFileWriter(&out, ipc.WithSchema(record.Schema()))
		if err == nil {
			err = w.Write(record)
		}
		if err == nil {
			err = w.Close()
		}
		if err == nil {
			err = out.output.Flush()
		}
		return err
	})
	return dataFile{number, out.checksum}, err
}

// dataReader reads data files and reuses its buffers between them.
//
// It is also the IPC reader's allocator, so that chunks can retain the decoded buffers. The IPC reader's first two
// allocations are a message's metadata and its body. The body reuses the largest buffer freed so far.
type dataReader struct {
	fileData        []byte
	freeBuffer      []byte
	allocationCount int
}

// Allocate implements memory.Allocator.
func (r *dataReader) Allocate(size int) []byte {
	const bodyAllocation = 2
	r.allocationCount++
	if r.allocationCount != bodyAllocation || size+column.DataPadding > cap(r.freeBuffer) {
		return column.NewData(size)
	}
	data := r.freeBuffer[:size]
	r.freeBuffer = nil
	return data
}

// Reallocate implements memory.Allocator.
func (r *dataReader) Reallocate(size int, old []byte) []byte {
	data := column.NewData(size)
	copy(data, old)
	return data
}

// Free implements memory.Allocator.
func (r *dataReader) Free(data []byte) {
	if cap(data) > cap(r.freeBuffer) {
		r.freeBuffer = data
	}
}

// readVerifiedFile reads file into buffer and verifies its checksum. The IPC reader does not validate its input.
func readVerifiedFile(dir datadir.Directory, file dataFile, buffer []byte) ([]byte, error) {
	f, err := dir.Open(file.Name(), false)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	buffer = vector.ResizeSlice(buffer, int(size))
	if _, err := f.ReadAt(buffer, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if datadir.UpdateChecksum(0, buffer) != file.checksum {
		return nil, errors.New("the file checksum does not match the manifest")
	}
	return buffer, nil
}

func (r *dataReader) readChunks(dir datadir.Directory, file dataFile) (chunks []*column.Chunk, err error) {
	if r.fileData, err = readVerifiedFile(dir, file, r.fileData); err != nil {
		return nil, err
	}
	r.allocationCount = 0
	in, err := ipc.NewFileReader(bytes.NewReader(r.fileData), ipc.WithAllocator(r))
	if err != nil {
		return nil, err
	}
	record, err := in.RecordAt(0)
	if err != nil {
		return nil, err
	}
	if format, _ := in.Schema().Metadata().GetValue(formatKey); format == packFormat {
		return unpackChunks(record)
	} else if format != segmentFormat {
		return nil, fmt.Errorf("it has format %s, and this build reads formats %s and %s", format, segmentFormat,
			packFormat)
	}
	chunks = make([]*column.Chunk, record.NumCols())
	for i := range chunks {
		if chunks[i], err = convertFromArrow(in.Schema().Field(i), record.Column(i).Data()); err != nil {
			return nil, err
		}
	}
	return chunks, nil
}

func convertFromArrow(field arrow.Field, data arrow.ArrayData) (*column.Chunk, error) {
	metadata := make([]int64, len(metadataKeys))
	for i, key := range metadataKeys {
		text, _ := field.Metadata.GetValue(key)
		var err error
		if metadata[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, err
		}
	}
	buffers := data.Buffers()
	var validity []byte
	if data.NullN() > 0 {
		validity = buffers[0].Bytes()
	}
	c := newChunk(data.Len(), data.NullN(), metadata, validity)
	if fixed, ok := field.Type.(arrow.FixedWidthDataType); ok {
		c.Width = uint8(fixed.Bytes())
		c.Data = buffers[1].Bytes()[:c.RowCount*fixed.Bytes()]
	} else {
		offsets := arrow.Int32Traits.CastFromBytes(buffers[1].Bytes())[: c.RowCount+1 : c.RowCount+1]
		size := offsets[c.RowCount]
		c.Text = vector.Strings{Offsets: offsets, Data: buffers[2].Bytes()[:size:size]}
	}
	return c, nil
}
