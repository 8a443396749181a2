package types

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Dates and times.
var (
	Date = Declare(Def{
		OID: 1082, Name: "date", Category: CategoryDateTime,
		Layout: LayoutInt, Size: 4, Codec: dateCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
		StableInput: true, StableOutput: true, IOFunctionPrefix: "date_",
	}, 1182)
	Time = Declare(Def{
		OID: 1083, Name: "time", SQLName: "time without time zone", Category: CategoryDateTime,
		Layout: LayoutInt, Size: 8, Codec: timeCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
		StableInput: true, StableOutput: true, IOFunctionPrefix: "time_",
	}, 1183)
	TimeTZ = Declare(Def{
		OID: 1266, Name: "timetz", SQLName: "time with time zone", Category: CategoryDateTime,
		Layout: LayoutInt128, Size: 12, Codec: timeTZCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
		StableInput: true, StableOutput: true, IOFunctionPrefix: "timetz_", PortableText: true,
	}, 1270)
	Timestamp = Declare(Def{
		OID: 1114, Name: "timestamp", SQLName: "timestamp without time zone", Category: CategoryDateTime,
		Layout: LayoutInt, Size: 8, Codec: timestampCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
		StableInput: true, StableOutput: true, IOFunctionPrefix: "timestamp_",
	}, 1115)
	TimestampTZ = Declare(Def{
		OID: 1184, Name: "timestamptz", SQLName: "timestamp with time zone", Category: CategoryDateTime,
		Preferred: true,
		Layout:    LayoutInt, Size: 8, Codec: timestampCodec{hasTimeZone: true},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
		StableInput: true, StableOutput: true, IOFunctionPrefix: "timestamptz_",
	}, 1185)
	Interval = Declare(Def{
		OID: 1186, Name: "interval", Category: CategoryTimespan, Preferred: true,
		Layout: LayoutInt128, Size: 16, Codec: intervalCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
		StableInput: true, StableOutput: true, IOFunctionPrefix: "interval_", PortableText: true,
	}, 1187)
)

// DateTimeSettings returns the settings on which parsing dates and times depends.
func (env *Env) DateTimeSettings() datetime.Settings {
	return datetime.Settings{Zone: env.Zone, DateStyle: datetime.DateStyle(env.DateStyle), Now: env.TransactionStart}
}

func checkTemporalSize(t T, data []byte) error {
	if len(data) != int(t.Size) {
		return pgerr.New(pgerr.InvalidBinaryRepresentation, "incorrect binary data format for type %s",
			t.WithoutModifier())
	}
	return nil
}

type dateCodec struct{}

func (dateCodec) Parse(_ T, text string, env *Env) (Value, error) {
	date, err := datetime.ParseDate(text, env.DateTimeSettings())
	return NewIntValue(date), err
}

func (dateCodec) AppendText(dst []byte, _ T, v Value, env *Env) []byte {
	return datetime.AppendDate(dst, v.Int, datetime.DateStyle(env.DateStyle))
}

func (dateCodec) Decode(t T, data []byte, _ *Env) (Value, error) {
	if err := checkTemporalSize(t, data); err != nil {
		return Null, err
	}
	date := int64(int32(binary.BigEndian.Uint32(data)))
	if !datetime.IsValidDate(date) && !datetime.IsInfiniteDate(date) {
		return Null, datetime.ErrDateRange
	}
	return NewIntValue(date), nil
}

func (dateCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(v.Int))
}

// microsecondCodec is embedded in the time and timestamp codecs. A value is a count of microseconds, and the modifier
// is the number of fractional digits.
type microsecondCodec struct{}

func (microsecondCodec) EncodeModifier(t T, args []int32) (int32, error) {
	if len(args) != 1 {
		return 0, pgerr.New(pgerr.InvalidParameterValue, "invalid type modifier")
	}
	if args[0] < 0 {
		return 0, pgerr.New(pgerr.InvalidParameterValue, "precision of type %s must not be negative", t.SQLName)
	}
	return min(args[0], datetime.MaxPrecision), nil
}

func (microsecondCodec) FormatType(t T) string {
	return strings.Replace(t.SQLName, " ", "("+strconv.Itoa(int(t.Mod))+") ", 1)
}

func (microsecondCodec) ApplyModifier(t T, v Value, _ bool) (Value, error) {
	if !datetime.IsInfiniteTimestamp(v.Int) {
		v.Int, _ = datetime.RoundMicros(v.Int, int(t.Mod))
	}
	return v, nil
}

func (microsecondCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v.Int))
}

type timestampCodec struct {
	microsecondCodec
	hasTimeZone bool
}

func (c timestampCodec) Parse(_ T, text string, env *Env) (Value, error) {
	parse := datetime.ParseTimestamp
	if c.hasTimeZone {
		parse = datetime.ParseTimestampTZ
	}
	timestamp, err := parse(text, env.DateTimeSettings())
	return NewIntValue(timestamp), err
}

func (c timestampCodec) AppendText(dst []byte, _ T, v Value, env *Env) []byte {
	if !c.hasTimeZone {
		return datetime.AppendTimestamp(dst, v.Int, nil, datetime.DateStyle(env.DateStyle))
	}
	zone := datetime.NewZone(env.Zone)
	return datetime.AppendTimestamp(dst, v.Int, &zone, datetime.DateStyle(env.DateStyle))
}

func (timestampCodec) Decode(t T, data []byte, _ *Env) (Value, error) {
	if err := checkTemporalSize(t, data); err != nil {
		return Null, err
	}
	timestamp := int64(binary.BigEndian.Uint64(data))
	if !datetime.IsValidTimestamp(timestamp) && !datetime.IsInfiniteTimestamp(timestamp) {
		return Null, datetime.ErrTimestampRange
	}
	return NewIntValue(timestamp), nil
}

type timeCodec struct{ microsecondCodec }

func (timeCodec) Parse(_ T, text string, env *Env) (Value, error) {
	timeOfDay, err := datetime.ParseTime(text, env.DateTimeSettings())
	return NewIntValue(timeOfDay), err
}

func (timeCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte {
	return datetime.AppendTime(dst, v.Int)
}

func (timeCodec) Decode(t T, data []byte, _ *Env) (Value, error) {
	if err := checkTemporalSize(t, data); err != nil {
		return Null, err
	}
	timeOfDay := binary.BigEndian.Uint64(data)
	if timeOfDay > datetime.Day {
		return Null, pgerr.New(pgerr.DatetimeFieldOverflow, "time out of range")
	}
	return NewIntValue(int64(timeOfDay)), nil
}

// signBit is flipped so that signed integers keep their order in the unsigned halves of an Int128.
const signBit = 1 << 63

// PackTimeTZ returns a timetz's representation, which sorts by time in UTC and then from east to west.
func PackTimeTZ(t datetime.TimeTZ) Int128 {
	return Int128{Hi: uint64(t.TimeOfDay-t.Offset*datetime.Second) ^ signBit, Lo: uint64(-t.Offset) ^ signBit}
}

// UnpackTimeTZ is the inverse of PackTimeTZ.
func (w Int128) UnpackTimeTZ() datetime.TimeTZ {
	offset := -int64(w.Lo ^ signBit)
	return datetime.TimeTZ{TimeOfDay: int64(w.Hi^signBit) + offset*datetime.Second, Offset: offset}
}

type timeTZCodec struct{ microsecondCodec }

func (timeTZCodec) Parse(_ T, text string, env *Env) (Value, error) {
	t, err := datetime.ParseTimeTZ(text, env.DateTimeSettings())
	return NewInt128Value(PackTimeTZ(t)), err
}

func (timeTZCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte {
	t := v.Int128.UnpackTimeTZ()
	return datetime.AppendOffset(datetime.AppendTime(dst, t.TimeOfDay), t.Offset)
}

func (timeTZCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	timeOfDay, err := timeCodec{}.Decode(t, data, env)
	if err != nil {
		return Null, err
	}
	secondsWest := int64(int32(binary.BigEndian.Uint32(data[8:])))
	if max(secondsWest, -secondsWest)/3600 > datetime.MaxOffsetHours {
		return Null, pgerr.New(pgerr.InvalidTimeZoneDisplacementValue, "time zone displacement out of range")
	}
	return NewInt128Value(PackTimeTZ(datetime.TimeTZ{TimeOfDay: timeOfDay.Int, Offset: -secondsWest})), nil
}

func (timeTZCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte {
	t := v.Int128.UnpackTimeTZ()
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(t.TimeOfDay)), uint32(-t.Offset))
}

func (timeTZCodec) ApplyModifier(t T, v Value, _ bool) (Value, error) {
	rounded := v.Int128.UnpackTimeTZ()
	rounded.TimeOfDay, _ = datetime.RoundMicros(rounded.TimeOfDay, int(t.Mod))
	return NewInt128Value(PackTimeTZ(rounded)), nil
}
