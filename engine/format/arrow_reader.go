package format

import (
	"cmp"
	"encoding/binary"
	"io"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Arrow's canonical extension types are named in a field's metadata.
const (
	uuidExtension = "arrow.uuid"
	jsonExtension = "arrow.json"
)

var arrowTypes = map[arrow.Type]types.T{
	arrow.NULL: types.Text, arrow.BOOL: types.Bool,
	arrow.FLOAT16: types.Float4, arrow.FLOAT32: types.Float4, arrow.FLOAT64: types.Float8,
	arrow.STRING: types.Text, arrow.LARGE_STRING: types.Text, arrow.STRING_VIEW: types.Text,
	arrow.BINARY: types.Bytea, arrow.LARGE_BINARY: types.Bytea, arrow.BINARY_VIEW: types.Bytea,
	arrow.INTERVAL_MONTHS: types.Interval, arrow.INTERVAL_DAY_TIME: types.Interval,
	arrow.INTERVAL_MONTH_DAY_NANO: types.Interval,
}

// arrowFile reads Arrow's stream format and its file format.
type arrowFile struct {
	records   *ipc.Reader
	allocator *arrowAllocator
	decimals  narrowDecimals
	// The unread rowCount of the current record batch are [rowOffset, rowCount).
	rowOffset, rowCount int
}

func openArrow(input io.Reader, budget *memory.Budget) (*arrowFile, error) {
	allocator := &arrowAllocator{budget: budget}
	messages := newArrowMessageReader(input, allocator)
	records, err := ipc.NewReaderFromMessageReader(messages, ipc.WithAllocator(allocator))
	if err != nil {
		return nil, err
	}
	return &arrowFile{
		records: records, allocator: allocator, decimals: indexNarrowDecimals(records.Schema(), messages.decimals),
	}, nil
}

func (a *arrowFile) describeColumns() []fileColumn {
	columns := make([]fileColumn, a.records.Schema().NumFields())
	for i := range columns {
		field := a.records.Schema().Field(i)
		c := &columns[i]
		c.name = field.Name
		if isNested(field.Type) {
			c.t = types.JSONB
			continue
		}
		if list, ok := field.Type.(arrow.ListLikeType); ok {
			c.isList = true
			field = list.ElemField()
		}
		c.setArrowField(field, a.decimals)
	}
	encoded, _ := a.records.Schema().Metadata().GetValue(columnMetadataKey)
	applyColumnMetadata(columns, encoded)
	return columns
}

func (c *fileColumn) setArrowField(field arrow.Field, decimals narrowDecimals) {
	c.setArrowType(field.Type, decimals)
	switch extension, _ := field.Metadata.GetValue(ipc.ExtensionTypeKeyName); {
	case c.unsupported != nil:
	case extension == uuidExtension && c.t.Is(types.Bytea):
		c.t = types.UUID
	case extension == jsonExtension && c.t.Is(types.Text):
		c.t = types.JSON
	}
}

func (c *fileColumn) setArrowType(t arrow.DataType, decimals narrowDecimals) {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		c.setArrowType(t.ValueType, decimals)
	case *arrow.FixedSizeBinaryType:
		c.t, c.byteWidth = types.Bytea, t.ByteWidth
		if narrow, ok := decimals[t]; ok {
			c.setDecimal(narrow.precision, narrow.scale)
			c.littleEndian = true
		}
	case arrow.DecimalType:
		c.setDecimal(t.GetPrecision(), t.GetScale())
	case *arrow.Date32Type:
		c.t, c.timeUnit = types.Date, day
	case *arrow.Date64Type:
		c.t, c.timeUnit = types.Date, time.Millisecond
	case *arrow.TimestampType:
		c.setTimestamp(t.Unit.Multiplier(), t.TimeZone != "")
	case *arrow.DurationType:
		c.t, c.timeUnit = types.Interval, t.Unit.Multiplier()
	case arrow.TemporalWithUnit:
		c.t, c.timeUnit = types.Time, t.TimeUnit().Multiplier()
	default:
		if arrow.IsInteger(t.ID()) {
			c.setInteger(t.(arrow.FixedWidthDataType).BitWidth(), arrow.IsSignedInteger(t.ID()))
		} else if c.t = arrowTypes[t.ID()]; c.t.Def == nil {
			c.markUnsupported(t)
		}
	}
}

func (a *arrowFile) readBatch(builders []*columnBuilder) (int, error) {
	for a.rowOffset >= a.rowCount {
		if !a.records.Next() {
			return 0, cmp.Or(a.allocator.allocErr, a.records.Err())
		}
		a.rowOffset, a.rowCount = 0, int(a.records.Record().NumRows())
	}
	from := a.rowOffset
	a.rowOffset += min(vector.BatchSize, a.rowCount-from)
	for i, f := range builders {
		if f != nil {
			f.addArrowRows(a.records.Record().Column(i), from, a.rowOffset, a.decimals)
		}
	}
	return a.rowOffset - from, nil
}

// maxListLength is the maximum element count of a list value. It bounds the memory of one row.
const maxListLength = 1 << 22

var errListTooLong = newFormatError("a list in the file has more than %d elements", maxListLength)

func (f *columnBuilder) addArrowRows(column arrow.Array, from, to int, decimals narrowDecimals) {
	if isNested(column.DataType()) {
		f.addArrowNested(column, from, to, decimals)
		return
	}
	if !f.isList {
		raw := newArrowValueReader(column)
		for row := from; row < to; row++ {
			f.addValue(raw(row))
		}
		return
	}
	lists := column.(array.ListLike)
	raw := newArrowValueReader(lists.ListValues())
	for row := from; row < to; row++ {
		if lists.IsNull(row) {
			f.addValue(types.Null)
			continue
		}
		start, end := lists.ValueOffsets(row)
		if end-start > maxListLength {
			panic(errListTooLong)
		}
		for index := start; index < end; index++ {
			f.addElement(raw(int(index)))
		}
		f.endList()
	}
}

func (f *columnBuilder) addArrowNested(column arrow.Array, from, to int, decimals narrowDecimals) {
	write := newArrowJSONWriter(column, arrow.Field{}, decimals)
	var text []byte
	for row := from; row < to; row++ {
		if column.IsNull(row) {
			f.addValue(types.Null)
			continue
		}
		text = write(text[:0], row)
		f.addValue(types.NewStringValue(viewAsString(text)))
	}
}

// rawReader returns the raw value in a row.
type rawReader func(row int) types.Value

func newArrowValueReader(a arrow.Array) rawReader {
	raw := newNonNullArrowReader(a)
	if a.NullN() == 0 {
		return raw
	}
	return func(row int) types.Value {
		if a.IsNull(row) {
			return types.Null
		}
		return raw(row)
	}
}

func newArrowIntReader[I ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32](a arrow.Array) rawReader {
	values := a.(interface{ Value(int) I })
	return func(row int) types.Value { return types.NewIntValue(int64(values.Value(row))) }
}

var arrowIntReaders = map[arrow.Type]func(arrow.Array) rawReader{
	arrow.INT8: newArrowIntReader[int8], arrow.INT16: newArrowIntReader[int16], arrow.INT32: newArrowIntReader[int32],
	arrow.INT64: newArrowIntReader[int64],
	arrow.UINT8: newArrowIntReader[uint8], arrow.UINT16: newArrowIntReader[uint16],
	arrow.UINT32: newArrowIntReader[uint32],
	arrow.DATE32: newArrowIntReader[arrow.Date32], arrow.DATE64: newArrowIntReader[arrow.Date64],
	arrow.TIME32: newArrowIntReader[arrow.Time32], arrow.TIME64: newArrowIntReader[arrow.Time64],
	arrow.TIMESTAMP: newArrowIntReader[arrow.Timestamp], arrow.DURATION: newArrowIntReader[arrow.Duration],
}

func newNonNullArrowReader(a arrow.Array) rawReader {
	if newReader := arrowIntReaders[a.DataType().ID()]; newReader != nil {
		return newReader(a)
	}
	// The buffer is reused: the caller copies each decimal before reading the next.
	var digits [32]byte
	switch a := a.(type) {
	case *array.Dictionary:
		entries := newArrowValueReader(a.Dictionary())
		return func(row int) types.Value { return entries(a.GetValueIndex(row)) }
	case *array.Boolean:
		return func(row int) types.Value { return types.NewBoolValue(a.Value(row)) }
	case *array.Uint64:
		return func(row int) types.Value { return convertUint64ToRaw(a.Value(row)) }
	case *array.Float16:
		return func(row int) types.Value { return decodeFloat16(a.Value(row).Uint16()) }
	case *array.Float32:
		return func(row int) types.Value { return types.NewFloatValue(float64(a.Value(row))) }
	case *array.Float64:
		return func(row int) types.Value { return types.NewFloatValue(a.Value(row)) }
	case interface{ Value(int) string }:
		return func(row int) types.Value { return types.NewStringValue(a.Value(row)) }
	case interface{ Value(int) []byte }:
		return func(row int) types.Value { return types.NewStringValue(viewAsString(a.Value(row))) }
	case *array.Decimal128:
		return func(row int) types.Value {
			return encodeRawWords(digits[:0], a.Value(row).LowBits(), uint64(a.Value(row).HighBits()))
		}
	case *array.Decimal256:
		return func(row int) types.Value {
			words := a.Value(row).Array()
			return encodeRawWords(digits[:0], words[:]...)
		}
	case *array.MonthInterval:
		return func(row int) types.Value { return newRawInterval(int32(a.Value(row)), 0, 0) }
	case *array.DayTimeInterval:
		return func(row int) types.Value {
			v := a.Value(row)
			return newRawInterval(0, v.Days, 1000*int64(v.Milliseconds))
		}
	case *array.MonthDayNanoInterval:
		return func(row int) types.Value {
			v := a.Value(row)
			return withDroppedNanos(newRawInterval(v.Months, v.Days, v.Nanoseconds/1000), v.Nanoseconds%1000)
		}
	}
	return func(int) types.Value { return types.Null }
}

// encodeRawWords writes the raw representation of a coefficient to buffer. words are ordered least significant first.
func encodeRawWords(buffer []byte, words ...uint64) types.Value {
	for i := len(words) - 1; i >= 0; i-- {
		buffer = binary.BigEndian.AppendUint64(buffer, words[i])
	}
	return types.NewStringValue(viewAsString(buffer))
}
