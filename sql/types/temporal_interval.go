package types

import (
	"cmp"
	"encoding/binary"
	"strconv"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// PackInterval returns the representation of v, whose two halves are also its binary format.
func PackInterval(v datetime.Interval) Int128 {
	return Int128{Hi: uint64(v.Micros), Lo: uint64(uint32(v.Days))<<32 | uint64(uint32(v.Months))}
}

// UnpackInterval is the inverse of PackInterval.
func (w Int128) UnpackInterval() datetime.Interval {
	return datetime.Interval{Months: int32(w.Lo), Days: int32(w.Lo >> 32), Micros: int64(w.Hi)}
}

// An interval's modifier has its fields in the high half and its precision in the low half.
const anyIntervalPrecision = 0xFFFF

func decodeIntervalModifier(t T) (fields datetime.FieldSet, precision int) {
	return datetime.FieldSet(t.Mod>>16) & datetime.AllFields, int(t.Mod & anyIntervalPrecision)
}

type intervalCodec struct{}

func (intervalCodec) Parse(t T, text string, env *Env) (Value, error) {
	fields, _ := decodeIntervalModifier(t)
	v, err := datetime.ParseInterval(text, fields, env.IntervalStyle)
	return NewInt128Value(PackInterval(v)), err
}

func (intervalCodec) AppendText(dst []byte, _ T, v Value, env *Env) []byte {
	return datetime.AppendInterval(dst, v.Int128.UnpackInterval(), env.IntervalStyle)
}

func (intervalCodec) Decode(t T, data []byte, _ *Env) (Value, error) {
	if err := checkTemporalSize(t, data); err != nil {
		return Null, err
	}
	return NewInt128Value(Int128{Hi: binary.BigEndian.Uint64(data), Lo: binary.BigEndian.Uint64(data[8:])}), nil
}

func (intervalCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, v.Int128.Hi), v.Int128.Lo)
}

func (intervalCodec) Compare(_ T, a, b Value) int {
	aDays, aMicros := a.Int128.UnpackInterval().ComputeSpan()
	bDays, bMicros := b.Int128.UnpackInterval().ComputeSpan()
	return cmp.Or(cmp.Compare(aDays, bDays), cmp.Compare(aMicros, bMicros))
}

func (intervalCodec) AppendKey(dst []byte, _ T, v Value) []byte {
	days, micros := v.Int128.UnpackInterval().ComputeSpan()
	return AppendIntKey(AppendIntKey(dst, days), micros)
}

// EncodeModifier takes the arguments that the grammar produces: a field mask and an optional precision.
func (intervalCodec) EncodeModifier(t T, args []int32) (mod int32, err error) {
	if len(args) == 0 || args[0] != int32(datetime.AllFields) && datetime.FieldSet(args[0]).Qualifier() == "" {
		return 0, pgerr.New(pgerr.InvalidParameterValue, "invalid INTERVAL type modifier")
	}
	precision := int32(anyIntervalPrecision)
	if len(args) > 1 {
		precision, err = microsecondCodec{}.EncodeModifier(t, args[1:])
	} else if args[0] == int32(datetime.AllFields) {
		return NoMod, nil
	}
	return args[0]<<16 | precision, err
}

func (intervalCodec) FormatType(t T) string {
	fields, precision := decodeIntervalModifier(t)
	name := t.SQLName
	if fields != datetime.AllFields {
		name += " " + fields.Qualifier()
	}
	if precision != anyIntervalPrecision {
		name += "(" + strconv.Itoa(precision) + ")"
	}
	return name
}

func (intervalCodec) ApplyModifier(t T, v Value, _ bool) (Value, error) {
	fields, precision := decodeIntervalModifier(t)
	fitted := v.Int128.UnpackInterval()
	if last := fields.SmallestField(); last != datetime.FieldSecond {
		fitted = fitted.Truncate(last)
	}
	var ok bool
	if fitted.Micros, ok = datetime.RoundMicros(fitted.Micros, min(precision, datetime.MaxPrecision)); !ok {
		return Null, datetime.ErrIntervalRange
	}
	return NewInt128Value(PackInterval(fitted)), nil
}
