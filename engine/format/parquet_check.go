package format

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	metadata "github.com/parquet-go/parquet-go/format"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/vector"
)

// The Parquet library allocates any size that a file declares. These checks run first, so that a corrupt file causes an
// error instead of an out-of-memory crash.

const (
	maxThriftDepth = 32
	// bytesPerFooterItem is the approximate decoded size of one Thrift item of the footer.
	bytesPerFooterItem = 256
	// bytesPerPageValue is the maximum overhead per value of decoding a page, excluding the value's bytes.
	bytesPerPageValue = 24
	// maxDecodedPageSize limits a decoded page independently of the memory budget.
	maxDecodedPageSize = 2 << 30
)

var errInvalidParquetSize = errors.New("invalid size in file metadata")

// thriftWalker skips a value in the Thrift compact protocol, which verifies that its lists have their declared lengths.
type thriftWalker struct {
	thrift.Reader
	itemCount int64
}

func (w *thriftWalker) skipValue(t thrift.Type, depth int) (err error) {
	w.itemCount++
	if depth > maxThriftDepth {
		return errInvalidParquetSize
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = w.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = w.ReadInt64()
	case thrift.DOUBLE:
		_, err = w.ReadFloat64()
	case thrift.BINARY:
		var size int
		if size, err = w.ReadLength(); err == nil {
			_, err = io.CopyN(io.Discard, w.Reader.Reader(), int64(size))
		}
	case thrift.LIST:
		var list thrift.List
		for list, err = w.ReadList(); err == nil && list.Size > 0; list.Size-- {
			err = w.skipValue(list.Type, depth+1)
		}
	case thrift.STRUCT:
		err = w.skipFields(depth)
	default:
		err = errors.New("invalid Thrift type in file metadata")
	}
	return err
}

func (w *thriftWalker) skipFields(depth int) error {
	for {
		field, err := w.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		// The value of a boolean field is encoded in its type.
		if field.Type != thrift.TRUE && field.Type != thrift.FALSE {
			if err := w.skipValue(field.Type, depth+1); err != nil {
				return err
			}
		}
	}
}

// walkThrift returns the length of the struct at an offset, and the number of items in it.
func walkThrift(file *io.SectionReader, offset int64) (length, itemCount int64, err error) {
	section := io.NewSectionReader(file, offset, file.Size()-offset)
	input := bufio.NewReaderSize(section, 256)
	w := thriftWalker{Reader: new(thrift.CompactProtocol).NewReader(input)}
	err = w.skipValue(thrift.STRUCT, 0)
	bytesRead, _ := section.Seek(0, io.SeekCurrent)
	return bytesRead - int64(input.Buffered()), w.itemCount, err
}

func checkFooter(file *io.SectionReader, budget *memory.Budget) error {
	var tail [8]byte
	if _, err := file.ReadAt(tail[:], file.Size()-int64(len(tail))); err != nil || string(tail[4:]) != "PAR1" {
		return errors.New(`missing "PAR1" trailer: the file is truncated, encrypted or in another format`)
	}
	start := file.Size() - int64(len(tail)) - int64(binary.LittleEndian.Uint32(tail[:]))
	if start < 0 {
		return errInvalidParquetSize
	}
	_, itemCount, err := walkThrift(file, start)
	if err != nil {
		return err
	}
	return budget.Reserve(itemCount * bytesPerFooterItem)
}

// checkChunk checks a column chunk's pages, and reserves the memory to decode its dictionary and its largest page.
func checkChunk(
	file *io.SectionReader, column *parquet.Column, chunk *metadata.ColumnMetaData, budget *memory.Budget,
) error {
	offset := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 {
		offset = chunk.DictionaryPageOffset
	}
	var maxDecodedSize int64
	var body []byte
	for end := offset + chunk.TotalCompressedSize; offset < end; {
		length, _, err := walkThrift(file, offset)
		if err != nil {
			return err
		}
		var header metadata.PageHeader
		decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(io.NewSectionReader(file, offset, length)))
		if err := decoder.Decode(&header); err != nil {
			return err
		}
		valueCount := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues,
			header.DictionaryPageHeader.V.NumValues)
		size, decodedSize := int64(header.CompressedPageSize),
			int64(header.UncompressedPageSize)+bytesPerPageValue*int64(valueCount)
		offset += length + size
		if size < 0 || offset > file.Size() || decodedSize > maxDecodedPageSize {
			return errInvalidParquetSize
		}
		if err := budget.Reserve(2 * max(decodedSize-maxDecodedSize, 0)); err != nil {
			return err
		}
		maxDecodedSize = max(maxDecodedSize, decodedSize)
		body = vector.ResizeSlice(body, int(size))
		if _, err := io.ReadFull(io.NewSectionReader(file, offset-size, size), body); err != nil {
			return err
		}
		if err := checkPage(column, chunk.Codec, &header, body); err != nil {
			return err
		}
	}
	return nil
}
