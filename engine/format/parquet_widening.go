package format

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	metadata "github.com/parquet-go/parquet-go/format"
)

// DuckDB delta-encodes 32-bit integers in 64-bit arithmetic, so a page of unsigned values can start with a value that
// the library rejects. The encoding is the same for both widths, so such a chunk is decoded as 64-bit integers, whose
// low 32 bits are correct for either arithmetic.

// needsWidening reports whether chunk contains only delta-encoded 32-bit integers and their levels.
func needsWidening(chunk *metadata.ColumnMetaData) bool {
	isOtherEncoding := func(e metadata.Encoding) bool {
		return e != metadata.DeltaBinaryPacked && e != metadata.RLE && e != metadata.BitPacked
	}
	return chunk.Type == metadata.Int32 && slices.Contains(chunk.Encoding, metadata.DeltaBinaryPacked) &&
		!slices.ContainsFunc(chunk.Encoding, isOtherEncoding)
}

// openWidened reopens data with an appended footer that declares every INT32 column as an unannotated INT64.
func openWidened(data *io.SectionReader, fileMetadata metadata.FileMetaData) (*parquet.File, error) {
	fileMetadata.Schema = slices.Clone(fileMetadata.Schema)
	for i, element := range fileMetadata.Schema {
		if element.Type.Valid && element.Type.V == metadata.Int32 {
			element.Type.V = metadata.Int64
			fileMetadata.Schema[i] = metadata.SchemaElement{
				Name: element.Name, Type: element.Type, RepetitionType: element.RepetitionType,
			}
		}
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &fileMetadata)
	if err != nil {
		return nil, err
	}
	file := suffixedFile{data, append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), "PAR1"...)}
	return parquet.OpenFile(file, data.Size()+int64(len(file.tail)), parquetFileOptions...)
}

// suffixedFile is the concatenation of file and tail.
type suffixedFile struct {
	file *io.SectionReader
	tail []byte
}

// ReadAt implements io.ReaderAt.
func (e suffixedFile) ReadAt(dst []byte, offset int64) (int, error) {
	n, _ := e.file.ReadAt(dst, offset) // the file is in memory, so the only possible error is io.EOF
	if tailOffset := offset + int64(n) - e.file.Size(); tailOffset >= 0 && tailOffset < int64(len(e.tail)) {
		n += copy(dst[n:], e.tail[tailOffset:])
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

// narrowToInt32 converts values that were decoded as 64-bit integers to 32-bit integers in place.
func narrowToInt32(values []parquet.Value) {
	for i, v := range values {
		if !v.IsNull() {
			values[i] = parquet.Int32Value(int32(v.Int64())).Level(v.RepetitionLevel(), v.DefinitionLevel(), v.Column())
		}
	}
}
