package format

import (
	"encoding/binary"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// The definition levels of a list. A non-NULL scalar has presentLevel.
const (
	nullLevel = iota
	presentLevel
	nullElementLevel
	elementLevel
)

// int32Digits is the number of decimal digits that always fit an int32.
const int32Digits = 9

// parquetWriter writes a Parquet file, compressed with Snappy.
type parquetWriter struct {
	*parquet.Writer
	columns []*exportColumn
	values  []parquet.Value
	arena   vector.Arena
}

// orderedGroup is a group that preserves field order. parquet.Group sorts fields by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func newParquetWriter(columns []*exportColumn, output io.Writer) *parquetWriter {
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		node := parquet.Optional(c.buildParquetNode())
		if c.isList {
			node = parquet.Optional(parquet.List(node))
		}
		root.Group[c.name] = node
		root.fields = append(root.fields, parquet.Group{c.name: node}.Fields()...)
	}
	schema := parquet.NewSchema("schema", root)
	writer := parquet.NewWriter(output, schema, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1))
	if encoded := encodeColumnMetadata(columns); encoded != "" {
		writer.SetKeyValueMetadata(columnMetadataKey, encoded)
	}
	return &parquetWriter{Writer: writer, columns: columns}
}

// buildParquetNode returns the schema node of c, using only encodings that all Parquet readers support.
func (c *exportColumn) buildParquetNode() parquet.Node {
	if c.t.Is(types.Numeric) {
		return parquet.Decimal(int(c.scale), int(c.precision), c.getCoefficientType())
	}
	return parquet.Encoded(map[types.OID]parquet.Node{
		types.Bool.OID: parquet.Leaf(parquet.BooleanType),
		types.Int2.OID: parquet.Int(16), types.Int4.OID: parquet.Int(32), types.Int8.OID: parquet.Int(64),
		types.Float4.OID: parquet.Leaf(parquet.FloatType), types.Float8.OID: parquet.Leaf(parquet.DoubleType),
		types.Text.OID: parquet.String(), types.JSON.OID: parquet.JSON(),
		types.Bytea.OID: parquet.Leaf(parquet.ByteArrayType), types.UUID.OID: parquet.UUID(),
		types.Date.OID: parquet.Date(), types.Time.OID: parquet.TimeAdjusted(parquet.Microsecond, false),
		types.Timestamp.OID:   parquet.TimestampAdjusted(parquet.Microsecond, false),
		types.TimestampTZ.OID: parquet.TimestampAdjusted(parquet.Microsecond, true),
	}[c.t.OID], &parquet.Plain)
}

func (c *exportColumn) getCoefficientType() parquet.Type {
	switch {
	case c.precision <= int32Digits:
		return parquet.Int32Type
	case c.precision <= maxInt64Digits:
		return parquet.Int64Type
	}
	return parquet.FixedLenByteArrayType(16)
}

func (w *parquetWriter) writeGroup(vectors []vector.Vector, rows int) error {
	for i, column := range w.ColumnWriters() {
		for row := range rows {
			if err := w.addRow(i, &vectors[i], row); err != nil {
				return err
			}
			if len(w.values) < vector.BatchSize && row < rows-1 {
				continue
			}
			if _, err := column.WriteRowValues(w.values); err != nil {
				return err
			}
			w.values = w.values[:0]
		}
	}
	return w.Flush()
}

func (w *parquetWriter) addRow(column int, v *vector.Vector, row int) error {
	c := w.columns[column]
	if v.IsNull(row) {
		w.values = append(w.values, parquet.NullValue().Level(0, nullLevel, column))
		return nil
	}
	if !c.isList {
		raw, err := c.getRawValue(v, row)
		w.values = append(w.values, w.makeParquetValue(c, raw).Level(0, presentLevel, column))
		return err
	}
	elements, err := c.getListElements(v, row)
	if len(elements) == 0 {
		w.values = append(w.values, parquet.NullValue().Level(0, presentLevel, column))
	}
	for i := 0; i < len(elements) && err == nil; i++ {
		var raw types.Value
		if raw, err = c.convertToRaw(elements[i]); raw.Null {
			w.values = append(w.values, parquet.NullValue().Level(min(i, 1), nullElementLevel, column))
		} else {
			w.values = append(w.values, w.makeParquetValue(c, raw).Level(min(i, 1), elementLevel, column))
		}
	}
	return err
}

func (w *parquetWriter) makeParquetValue(c *exportColumn, raw types.Value) parquet.Value {
	switch t := c.t; {
	case t.Is(types.Bool):
		return parquet.BooleanValue(raw.Int != 0)
	case t.Layout == types.LayoutInt && t.Size <= 4:
		return parquet.Int32Value(int32(raw.Int))
	case t.Layout == types.LayoutInt:
		return parquet.Int64Value(raw.Int)
	case t.Is(types.Float4):
		return parquet.FloatValue(float32(raw.Float))
	case t.Is(types.Float8):
		return parquet.DoubleValue(raw.Float)
	case t.Is(types.Numeric) && c.precision <= int32Digits:
		return parquet.Int32Value(int32(raw.Int128.Lo))
	case t.Is(types.Numeric) && c.precision <= maxInt64Digits:
		return parquet.Int64Value(int64(raw.Int128.Lo))
	case t.Is(types.Numeric):
		digits := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(w.arena.GetBuffer(16), raw.Int128.Hi),
			raw.Int128.Lo)
		return parquet.FixedLenByteArrayValue(viewAsBytes(w.arena.CommitString(digits)))
	case t.Is(types.UUID):
		return parquet.FixedLenByteArrayValue(viewAsBytes(w.arena.CopyString(viewAsBytes(raw.Str))))
	}
	return parquet.ByteArrayValue(viewAsBytes(w.arena.CopyString(viewAsBytes(raw.Str))))
}
