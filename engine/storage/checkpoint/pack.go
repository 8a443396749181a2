package checkpoint

import (
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// A pack file is a data file for small chunks of any tables and row counts. It has one row for each chunk.

// The fields of a pack file: the chunk's buffers, its dimensions, and then the numbers of listMetadata.
const (
	valuesField = iota
	offsetsField
	validityField
	rowCountField
	nullCountField
	widthField
	firstMetadataField
)

var packSchema = buildPackSchema()

func buildPackSchema() *arrow.Schema {
	var fields []arrow.Field
	for i, name := range append([]string{"values", "offsets", "validity", "rows", "nulls", "width"}, metadataKeys...) {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64})
		if i < rowCountField {
			fields[i].Type = arrow.BinaryTypes.Binary
		}
	}
	return newSchema(fields, packFormat)
}

// listBuffers returns the buffers of c, in the order of their fields.
func listBuffers(c *column.Chunk) [rowCountField][]byte {
	values := c.Data
	if c.Encoding == vector.Bytes {
		values = c.Text.Data
	}
	return [...][]byte{values, arrow.Int32Traits.CastToBytes(c.Text.Offsets), arrow.Uint64Traits.CastToBytes(c.Valid)}
}

// measureChunk returns the approximate size of c in a data file, in bytes.
func measureChunk(c *column.Chunk) int64 {
	size := 8 * packSchema.NumFields()
	for _, buffer := range listBuffers(c) {
		size += len(buffer)
	}
	return int64(size)
}

// buildPackRecord copies chunks into the record batch of a pack file.
func buildPackRecord(chunks []*column.Chunk) arrow.Record {
	b := array.NewRecordBuilder(memory.DefaultAllocator, packSchema)
	for _, c := range chunks {
		for i, buffer := range listBuffers(c) {
			b.Field(i).(*array.BinaryBuilder).Append(buffer)
		}
		dimensions := []int64{int64(c.RowCount), int64(c.NullCount), int64(c.Width)}
		for i, number := range append(dimensions, listMetadata(c)...) {
			b.Field(rowCountField + i).(*array.Int64Builder).Append(number)
		}
	}
	return b.NewRecord()
}

// unpackChunks returns the chunks of a pack file. Each has buffers of its own, so it keeps no other chunk reachable.
func unpackChunks(record arrow.Record) ([]*column.Chunk, error) {
	if !record.Schema().Equal(packSchema) {
		return nil, errors.New("it does not have the fields of a pack file")
	}
	chunks, metadata := make([]*column.Chunk, record.NumRows()), make([]int64, len(metadataKeys))
	for row := range chunks {
		getNumber := func(field int) int64 { return record.Column(field).(*array.Int64).Value(row) }
		getBuffer := func(field int) []byte { return record.Column(field).(*array.Binary).Value(row) }
		for i := range metadata {
			metadata[i] = getNumber(firstMetadataField + i)
		}
		c := newChunk(int(getNumber(rowCountField)), int(getNumber(nullCountField)), metadata, getBuffer(validityField))
		c.Width = uint8(getNumber(widthField))
		if values := getBuffer(valuesField); c.Encoding == vector.Bytes {
			c.Text = vector.Strings{Offsets: make([]int32, c.RowCount+1), Data: slices.Clip(slices.Clone(values))}
			copy(arrow.Int32Traits.CastToBytes(c.Text.Offsets), getBuffer(offsetsField))
		} else {
			c.Data = column.NewData(len(values))
			copy(c.Data, values)
		}
		chunks[row] = c
	}
	return chunks, nil
}
