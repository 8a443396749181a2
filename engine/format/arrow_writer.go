package format

import (
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// arrowWriter writes Arrow's stream format.
type arrowWriter struct {
	*ipc.Writer
	columns []*exportColumn
	builder *array.RecordBuilder
}

func newArrowWriter(columns []*exportColumn, output io.Writer) *arrowWriter {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.buildArrowField()
		if c.isList {
			fields[i].Name = "item"
			fields[i] = arrow.Field{Name: c.name, Type: arrow.ListOfField(fields[i]), Nullable: true}
		}
	}
	var metadata arrow.Metadata
	if encoded := encodeColumnMetadata(columns); encoded != "" {
		metadata = arrow.NewMetadata([]string{columnMetadataKey}, []string{encoded})
	}
	schema := arrow.NewSchema(fields, &metadata)
	builder := array.NewRecordBuilder(arrowmemory.DefaultAllocator, schema)
	return &arrowWriter{ipc.NewWriter(output, ipc.WithSchema(schema)), columns, builder}
}

func (c *exportColumn) buildArrowField() arrow.Field {
	primitive, fixed := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	field := arrow.Field{Name: c.name, Nullable: true, Type: map[types.OID]arrow.DataType{
		types.Bool.OID: fixed.Boolean, types.Int2.OID: primitive.Int16, types.Int4.OID: primitive.Int32,
		types.Int8.OID:   primitive.Int64,
		types.Float4.OID: primitive.Float32, types.Float8.OID: primitive.Float64,
		types.Numeric.OID: &arrow.Decimal128Type{Precision: c.precision, Scale: c.scale},
		types.Text.OID:    arrow.BinaryTypes.String, types.JSON.OID: arrow.BinaryTypes.String,
		types.Bytea.OID: arrow.BinaryTypes.Binary,
		types.UUID.OID:  &arrow.FixedSizeBinaryType{ByteWidth: int(types.UUID.Size)},
		types.Date.OID:  fixed.Date32, types.Time.OID: fixed.Time64us, types.Interval.OID: fixed.MonthDayNanoInterval,
		types.Timestamp.OID: &arrow.TimestampType{Unit: arrow.Microsecond}, types.TimestampTZ.OID: fixed.Timestamp_us,
	}[c.t.OID]}
	if extension := map[types.OID]string{types.UUID.OID: uuidExtension,
		types.JSON.OID: jsonExtension}[c.t.OID]; extension != "" {
		field.Metadata = arrow.MetadataFrom(map[string]string{
			ipc.ExtensionTypeKeyName: extension, ipc.ExtensionMetadataKeyName: "",
		})
	}
	return field
}

func (w *arrowWriter) writeGroup(vectors []vector.Vector, rows int) error {
	for i, c := range w.columns {
		w.builder.Field(i).Reserve(rows)
		for row := range rows {
			if err := c.appendArrowRow(w.builder.Field(i), &vectors[i], row); err != nil {
				return err
			}
		}
	}
	record := w.builder.NewRecord()
	defer record.Release()
	return w.Write(record)
}

func (c *exportColumn) appendArrowRow(builder array.Builder, v *vector.Vector, row int) error {
	if !c.isList || v.IsNull(row) {
		raw, err := c.getRawValue(v, row)
		if err == nil {
			appendArrowValue(builder, raw)
		}
		return err
	}
	lists := builder.(*array.ListBuilder)
	lists.Append(true)
	elements, err := c.getListElements(v, row)
	for i := 0; i < len(elements) && err == nil; i++ {
		var raw types.Value
		if raw, err = c.convertToRaw(elements[i]); err == nil {
			appendArrowValue(lists.ValueBuilder(), raw)
		}
	}
	return err
}

func appendArrowValue(builder array.Builder, raw types.Value) {
	if raw.Null {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(raw.Int != 0)
	case *array.Int16Builder:
		b.Append(int16(raw.Int))
	case *array.Int32Builder:
		b.Append(int32(raw.Int))
	case *array.Int64Builder:
		b.Append(raw.Int)
	case *array.Float32Builder:
		b.Append(float32(raw.Float))
	case *array.Float64Builder:
		b.Append(raw.Float)
	case *array.Decimal128Builder:
		b.Append(decimal128.New(int64(raw.Int128.Hi), raw.Int128.Lo))
	case *array.StringBuilder:
		b.AppendString(raw.Str)
	case *array.BinaryBuilder:
		b.AppendString(raw.Str)
	case *array.FixedSizeBinaryBuilder:
		b.Append(viewAsBytes(raw.Str))
	case *array.Date32Builder:
		b.Append(arrow.Date32(raw.Int))
	case *array.Time64Builder:
		b.Append(arrow.Time64(raw.Int))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(raw.Int))
	case *array.MonthDayNanoIntervalBuilder:
		v := raw.Int128.UnpackInterval()
		b.Append(arrow.MonthDayNanoInterval{Months: v.Months, Days: v.Days, Nanoseconds: 1000 * v.Micros})
	}
}
