package format

import (
	"encoding/binary"
	"math"
	"math/bits"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	metadata "github.com/parquet-go/parquet-go/format"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/types"
)

var parquetTypes = map[parquet.Kind]types.T{
	parquet.Boolean: types.Bool, parquet.Int32: types.Int4, parquet.Int64: types.Int8, parquet.Float: types.Float4,
	parquet.Double: types.Float8, parquet.ByteArray: types.Bytea, parquet.FixedLenByteArray: types.Bytea,
}

// The widths in bytes of fixed-length values.
const (
	float16Width       = 2
	wideTimestampWidth = 12
	intervalWidth      = 12
	uuidWidth          = 16
)

// setType selects the SQL type of the leaf column and the function that converts its values to raw values.
func (l *parquetLeaf) setType(schema *parquetSchema) {
	element := schema.elements[l.column]
	kind := parquet.Kind(element.Type.V)
	l.t, l.toRaw = parquetTypes[kind], decodeParquetValue
	if kind == parquet.FixedLenByteArray {
		l.byteWidth = int(element.TypeLength.V)
	}
	logical := element.LogicalType.Value
	if implied := l.column.Type().LogicalType(); logical == nil && implied != nil {
		logical = implied.Value
	}
	duration, isDuration := schema.getArrowType(l.column).(*arrow.DurationType)
	switch {
	case kind == parquet.Int96:
		l.t, l.timeUnit, l.toRaw = types.Timestamp, time.Microsecond, decodeInt96
		l.impliesUTC = true
	case element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval && l.byteWidth == intervalWidth:
		l.t, l.toRaw = types.Interval, decodeParquetInterval
	case isDuration && kind == parquet.Int64:
		l.t, l.timeUnit = types.Interval, duration.Unit.Multiplier()
	default:
		physical := *l
		if !l.setLogicalType(logical, kind) {
			*l = physical
		}
	}
}

// setLogicalType returns false if logical is invalid for the physical type kind. The caller then ignores it like an
// unknown annotation.
func (l *parquetLeaf) setLogicalType(logical any, kind parquet.Kind) bool {
	isInteger := kind == parquet.Int32 || kind == parquet.Int64
	isBinary := kind == parquet.ByteArray || kind == parquet.FixedLenByteArray
	switch logical := logical.(type) {
	case *metadata.NullType:
		l.t = types.Text
	case *metadata.StringType, *metadata.EnumType:
		l.t = types.Text
		return isBinary
	case *metadata.JsonType:
		l.t = types.JSON
		return isBinary
	case *metadata.UUIDType:
		l.t = types.UUID
		return l.byteWidth == uuidWidth
	case *metadata.DecimalType:
		l.setDecimal(logical.Precision, logical.Scale)
		return isInteger || isBinary
	case *metadata.DateType:
		l.t, l.timeUnit = types.Date, day
		return isInteger
	case *metadata.TimeType:
		l.t, l.timeUnit = types.Time, logical.Unit.Value.Duration()
		return isInteger
	case *metadata.TimestampType:
		l.setTimestamp(logical.Unit.Value.Duration(), logical.IsAdjustedToUTC)
		if l.byteWidth != wideTimestampWidth {
			return isInteger
		}
		l.toRaw = newWideTimestampReader(l.timeUnit)
		l.timeUnit = max(l.timeUnit, time.Microsecond)
	case *metadata.IntType:
		l.setInteger(int(logical.BitWidth), logical.IsSigned)
		if !logical.IsSigned {
			l.toRaw = decodeParquetUnsigned
		}
		return isInteger
	case *metadata.Float16Type:
		l.t, l.toRaw = types.Float4, decodeParquetFloat16
		return l.byteWidth == float16Width
	}
	return true
}

func decodeParquetValue(v parquet.Value) types.Value {
	switch v.Kind() {
	case parquet.Boolean:
		return types.NewBoolValue(v.Boolean())
	case parquet.Int32:
		return types.NewIntValue(int64(v.Int32()))
	case parquet.Int64:
		return types.NewIntValue(v.Int64())
	case parquet.Float:
		return types.NewFloatValue(float64(v.Float()))
	case parquet.Double:
		return types.NewFloatValue(v.Double())
	}
	return types.NewStringValue(viewAsString(v.ByteArray()))
}

func decodeParquetUnsigned(v parquet.Value) types.Value {
	if v.Kind() == parquet.Int32 {
		return types.NewIntValue(int64(v.Uint32()))
	}
	return convertUint64ToRaw(v.Uint64())
}

func decodeParquetFloat16(v parquet.Value) types.Value {
	return decodeFloat16(binary.LittleEndian.Uint16(v.ByteArray()))
}

// decodeInt96 decodes a legacy INT96 timestamp: nanoseconds within the day, and a Julian day number.
func decodeInt96(v parquet.Value) types.Value {
	const julianUnixEpoch = 2440588
	words := v.Int96()
	nanos := int64(uint64(words[1])<<32 | uint64(words[0]))
	micros := (int64(int32(words[2]))-julianUnixEpoch)*datetime.Day + nanos/1000
	return withDroppedNanos(types.NewIntValue(micros), nanos%1000)
}

// newWideTimestampReader reads a 96-bit little-endian count of ticks. Nanoseconds become microseconds.
func newWideTimestampReader(timeUnit time.Duration) func(parquet.Value) types.Value {
	divisor := max(int64(time.Microsecond/timeUnit), 1)
	return func(v parquet.Value) types.Value {
		low := binary.LittleEndian.Uint64(v.ByteArray())
		high := int64(int32(binary.LittleEndian.Uint32(v.ByteArray()[8:])))
		quotientHigh := datetime.DivideFloor(high, divisor)
		quotient, remainder := bits.Div64(uint64(high-quotientHigh*divisor), low, uint64(divisor))
		if quotientHigh != int64(quotient)>>63 {
			return types.NewIntValue(math.MinInt64) // out of range for a timestamp too
		}
		return withDroppedNanos(types.NewIntValue(int64(quotient)), int64(remainder))
	}
}

func decodeParquetInterval(v parquet.Value) types.Value {
	readWord := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
	return newRawInterval(int32(readWord(0)), int32(readWord(1)), 1000*int64(readWord(2)))
}
