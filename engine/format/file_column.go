package format

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const day = 24 * time.Hour

// fileColumn is a column of a Parquet or Arrow file. Both formats are decoded to a common raw representation:
//
//	dates and times   a count of ticks, from 1970 where that applies, in Int
//	numeric           its coefficient in Int or, if Str is set, there in big-endian two's complement
//	uuid, json        its bytes or its text in Str
//	all others        the SQL value itself
//
// A raw time or interval that was truncated to microseconds has the dropped nanoseconds in Float.
type fileColumn struct {
	name string
	// t is the type of a value or, in a list, of an element.
	t      types.T
	isList bool
	// timeUnit is the duration of one tick of a date or time, and scale is the scale of a numeric.
	timeUnit time.Duration
	scale    int32
	// byteWidth is the size of fixed-length binary values. If littleEndian is set, they are the coefficients of a
	// numeric.
	byteWidth    int
	littleEndian bool
	// impliesUTC is true if the timestamps are UTC by convention, although their type has no time zone.
	impliesUTC bool
	// exportedType and displayScales come from the metadata of an exported file, and are otherwise zero.
	exportedType  types.T
	displayScales *scaleReader
	// unsupported, if not nil, is the error returned when the column is read.
	unsupported error
}

func (c *fileColumn) getSQLType() types.T {
	if c.isList {
		t, _ := c.t.GetArrayType()
		return t
	}
	return c.t
}

// adaptToTarget resolves an ambiguous file type, such as binary data or INT96, using the type of the target column.
func (c *fileColumn) adaptToTarget(target types.T) {
	if c.isList && target.IsArray() {
		target = target.Element()
	}
	switch {
	case c.impliesUTC && target.Is(types.TimestampTZ):
		c.t = types.TimestampTZ
	case !c.t.Is(types.Bytea) || target.Is(types.Bytea):
	case target.Is(types.UUID) && c.byteWidth == uuidWidth:
		c.t = types.UUID
	default:
		c.t = types.Text
	}
}

func (c *fileColumn) markUnsupported(what any) {
	c.unsupported = pgerr.NewUnsupported(`the type %v of the file's column "%s"`, what, c.name)
}

func (c *fileColumn) setDecimal(precision, scale int32) {
	c.t, c.scale = types.Numeric, scale
	if mod, err := c.t.Codec.(types.ModifierCodec).EncodeModifier(c.t, []int32{precision, scale}); err != nil {
		c.markUnsupported("decimal of this size")
	} else {
		c.t.Mod = mod
	}
}

// setInteger selects the smallest SQL type that can represent an integer of the given bits and signedness.
func (c *fileColumn) setInteger(bits int, signed bool) {
	if !signed {
		bits++
	}
	switch {
	case bits <= 16:
		c.t = types.Int2
	case bits <= 32:
		c.t = types.Int4
	case bits <= 64:
		c.t = types.Int8
	default:
		c.setDecimal(20, 0)
	}
}

func (c *fileColumn) setTimestamp(timeUnit time.Duration, hasTimeZone bool) {
	c.t, c.timeUnit = types.Timestamp, timeUnit
	if hasTimeZone {
		c.t = types.TimestampTZ
	}
}

// convertUint64ToRaw returns the raw representation of u, which is read as a numeric.
func convertUint64ToRaw(u uint64) types.Value {
	if u <= math.MaxInt64 {
		return types.NewIntValue(int64(u))
	}
	return types.NewStringValue(string(binary.BigEndian.AppendUint64([]byte{0}, u)))
}

// decodeFloat16 decodes an IEEE 754 half-precision number. The Arrow library decodes subnormal values incorrectly.
func decodeFloat16(encoded uint16) types.Value {
	const fractionBits, maxExponent, bias = 10, 31, 15
	exponent := int(encoded >> fractionBits & maxExponent)
	fraction := float64(encoded & (1<<fractionBits - 1))
	var magnitude float64
	switch {
	case exponent == maxExponent && fraction != 0:
		return types.NewFloatValue(math.NaN())
	case exponent == maxExponent:
		magnitude = math.Inf(1)
	case exponent == 0:
		magnitude = math.Ldexp(fraction, 1-bias-fractionBits)
	default:
		magnitude = math.Ldexp(1<<fractionBits+fraction, exponent-bias-fractionBits)
	}
	return types.NewFloatValue(math.Copysign(magnitude, float64(int16(encoded))))
}

func withDroppedNanos(raw types.Value, nanos int64) types.Value {
	raw.Float = float64(nanos)
	return raw
}

// columnBuilder builds one batch of a file column from raw values, whose bytes it copies.
type columnBuilder struct {
	fileColumn
	values   vector.Vector
	rowCount int
	elements []types.Value
	// firstErr is the error for the first raw value that has no SQL equivalent.
	firstErr  error
	failedRow int
	// truncated is true if a time or interval had more precision than its SQL type.
	truncated bool
	// rowsBefore counts the rows of earlier batches.
	rowsBefore int64
	// duplicateKeyRow is the number of the first row whose nested value lost a duplicate key, or zero.
	duplicateKeyRow int64
}

func (f *columnBuilder) resetBatch() {
	f.values.Reset(vector.Encoding(f.getSQLType().Layout), vector.BatchSize)
	f.rowsBefore += int64(f.rowCount)
	f.rowCount = 0
}

// addValue appends a row that is NULL or not a list.
func (f *columnBuilder) addValue(raw types.Value) {
	f.values.SetValue(f.rowCount, f.convertOrRecordError(raw))
	f.rowCount++
}

func (f *columnBuilder) addElement(raw types.Value) {
	f.elements = append(f.elements, f.convertOrRecordError(raw))
}

// endList appends a row with the elements added since the previous call.
func (f *columnBuilder) endList() {
	f.values.SetValue(f.rowCount, types.NewArrayValue(f.t, f.elements...))
	f.rowCount++
	f.elements = f.elements[:0]
}

func (f *columnBuilder) convertOrRecordError(raw types.Value) types.Value {
	if raw.Null || f.timeUnit == 0 && f.t.Layout <= types.LayoutFloat {
		return raw
	}
	value, err := f.convertRawValue(raw)
	if err != nil && f.firstErr == nil {
		f.firstErr, f.failedRow = err, f.rowCount
	}
	if err != nil {
		return types.Null
	}
	return value
}

func (f *columnBuilder) convertRawValue(raw types.Value) (types.Value, error) {
	arena := f.values.Arena()
	switch {
	case f.timeUnit != 0:
		f.truncated = f.truncated || raw.Float != 0
		return f.convertTemporal(raw.Int)
	case f.t.Is(types.Numeric):
		d, err := f.decodeNumeric(raw)
		return types.NewStringValue(arena.CommitString(d.AppendEncoded(arena.GetBuffer(decimal.FixedPointSize)))), err
	case f.t.Is(types.Interval):
		f.truncated = f.truncated || raw.Float != 0
		return types.NewInt128Value(raw.Int128), nil
	case f.t.Is(types.UUID):
		return f.t.Decode([]byte(raw.Str), nil)
	}
	text := arena.CommitString(append(arena.GetBuffer(len(raw.Str)), raw.Str...))
	if f.t.Is(types.Bytea) {
		return types.NewStringValue(text), nil
	}
	if err := types.CheckEncoding(text); err != nil {
		return types.Null, err
	}
	if f.t.Is(types.JSONB) && f.duplicateKeyRow == 0 && hasDuplicateKey(text) {
		f.duplicateKeyRow = f.rowsBefore + int64(f.rowCount) + 1
	}
	return f.t.Parse(text, &canonicalEnv)
}

func (f *columnBuilder) decodeNumeric(raw types.Value) (decimal.Decimal, error) {
	if f.littleEndian {
		raw = decodeLittleEndian(raw.Str)
	}
	d := decodeRawDecimal(raw, f.scale)
	if f.displayScales != nil {
		return f.displayScales.restoreNextScale(d), nil
	}
	return types.ApplyNumericModifier(d, f.t.Mod)
}

// decodeLittleEndian reads a signed integer of 4 or 8 bytes.
func decodeLittleEndian(encoded string) types.Value {
	if len(encoded) == 4 {
		return types.NewIntValue(int64(int32(binary.LittleEndian.Uint32(viewAsBytes(encoded)))))
	}
	return types.NewIntValue(int64(binary.LittleEndian.Uint64(viewAsBytes(encoded))))
}

func decodeRawDecimal(raw types.Value, scale int32) decimal.Decimal {
	d := decimal.NewFromInt(raw.Int)
	if digits := raw.Str; len(digits) > 16 {
		coefficient := new(big.Int).SetBytes([]byte(digits))
		if int8(digits[0]) < 0 {
			coefficient.Sub(coefficient, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
		}
		d = decimal.NewFromBigInt(coefficient, 0)
	} else if digits != "" {
		hi := int64(int8(digits[0])) >> 7
		lo := uint64(hi)
		for i := range len(digits) {
			hi, lo = hi<<8|int64(lo>>56), lo<<8|uint64(digits[i])
		}
		d = decimal.NewFromInt128(hi, lo, 0)
	}
	return d.ShiftPoint(-scale)
}

// convertTemporal converts ticks to a date, time, timestamp or interval. The extreme values of a date or timestamp map
// to the infinities, as DuckDB writes them.
func (f *columnBuilder) convertTemporal(ticks int64) (types.Value, error) {
	newRangeError := func() (types.Value, error) {
		return types.Null, pgerr.New(pgerr.DatetimeFieldOverflow, "%s out of range", f.t)
	}
	if f.t.Is(types.Date) {
		f.truncated = f.truncated || f.timeUnit != day && ticks%int64(day/f.timeUnit) != 0
		switch date := datetime.DivideFloor(ticks, int64(day/f.timeUnit)); {
		case date == math.MaxInt32:
			return types.NewIntValue(datetime.DateInfinity), nil
		case date == -math.MaxInt32:
			return types.NewIntValue(datetime.DateNegInfinity), nil
		case datetime.IsValidDate(date + datetime.UnixEpoch):
			return types.NewIntValue(date + datetime.UnixEpoch), nil
		}
		return newRangeError()
	}
	micros, ok := convertToMicros(ticks, f.timeUnit)
	if f.timeUnit == time.Nanosecond && micros*1000 != ticks && max(ticks, -ticks) != math.MaxInt64 {
		f.truncated = true
	}
	switch {
	case f.t.Is(types.Interval) && ok:
		return newRawInterval(0, 0, micros), nil
	case f.t.Is(types.Time) && ok && micros >= 0 && micros <= datetime.Day:
		return types.NewIntValue(micros), nil
	case f.t.Is(types.Interval) || f.t.Is(types.Time):
	case ticks == math.MaxInt64:
		return types.NewIntValue(datetime.TimestampInfinity), nil
	case ticks == -math.MaxInt64:
		return types.NewIntValue(datetime.TimestampNegInfinity), nil
	case ok && micros > math.MinInt64-unixMicros && datetime.IsValidTimestamp(micros+unixMicros):
		return types.NewIntValue(micros + unixMicros), nil
	}
	return newRangeError()
}

// unixMicros is the timestamp of the Unix epoch.
const unixMicros = datetime.UnixEpoch * datetime.Day

// convertToMicros converts ticks to microseconds, rounding down. It returns false on overflow.
func convertToMicros(ticks int64, timeUnit time.Duration) (int64, bool) {
	if timeUnit < time.Microsecond {
		return datetime.DivideFloor(ticks, int64(time.Microsecond/timeUnit)), true
	}
	factor := int64(timeUnit / time.Microsecond)
	return ticks * factor, ticks*factor/factor == ticks
}

func newRawInterval(months, days int32, micros int64) types.Value {
	return types.NewInt128Value(types.PackInterval(datetime.Interval{Months: months, Days: days, Micros: micros}))
}
