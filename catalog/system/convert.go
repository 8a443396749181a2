package system

import (
	"reflect"
	"time"

	"github.com/coppicedb/coppice/sql/types"
)

var (
	valueType = reflect.TypeFor[types.Value]()
	timeType  = reflect.TypeFor[time.Time]()
	// timestampEpoch is the zero point of PostgreSQL timestamps.
	timestampEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
)

// convertField converts field, a field of a producer's row, to a value of type t, as documented at Register.
func convertField(host Host, field reflect.Value, t types.T, nullable bool) types.Value {
	switch kind := field.Kind(); {
	case kind == reflect.String:
		return convertString(field.String(), t, nullable)
	case kind == reflect.Bool:
		return convertBool(field.Bool(), t)
	case field.CanInt():
		return convertInt(field.Int(), t)
	case field.CanUint():
		return convertInt(int64(field.Uint()), t)
	case field.CanFloat():
		return types.NewFloatValue(field.Float())
	case field.Type() == valueType:
		return field.Interface().(types.Value)
	case field.Type() == timeType:
		instant := field.Interface().(time.Time)
		if instant.IsZero() && nullable {
			return types.Null
		}
		return types.NewIntValue(instant.UnixMicro() - timestampEpoch.UnixMicro())
	case field.IsNil() && nullable:
		return types.Null
	case kind == reflect.Slice:
		return convertSlice(host, field, t)
	case kind == reflect.Func:
		return convertField(host, field.Call([]reflect.Value{reflect.ValueOf(host)})[0], t, nullable)
	default:
		return convertField(host, field.Elem(), t, false)
	}
}

func convertString(s string, t types.T, nullable bool) types.Value {
	switch {
	case s == "":
		return types.Value{Null: nullable}
	case t.Is(types.Char):
		return types.NewIntValue(int64(s[0]))
	}
	return types.NewStringValue(s)
}

// convertBool returns a boolean or, for the text columns of the information schema, YES or NO.
func convertBool(b bool, t types.T) types.Value {
	switch {
	case t.Is(types.Bool):
		return types.NewBoolValue(b)
	case b:
		return types.NewStringValue("YES")
	}
	return types.NewStringValue("NO")
}

func convertInt(i int64, t types.T) types.Value {
	if t.Layout == types.LayoutFloat {
		return types.NewFloatValue(float64(i))
	}
	return types.NewIntValue(i)
}

func convertSlice(host Host, field reflect.Value, t types.T) types.Value {
	var builder types.ArrayBuilder
	builder.Reset(t.Element())
	for i := range field.Len() {
		builder.Add(convertField(host, field.Index(i), t.Element(), false))
	}
	dim := types.Dim{Lower: 1, Len: field.Len()}
	if t.Is(types.Int2Vector) || t.Is(types.OidVector) {
		dim.Lower = 0
	}
	return types.NewStringValue(string(builder.AppendEncoded(nil, dim)))
}
