package json

import (
	"strconv"
	"unsafe"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// encoder writes SQL values as JSON text.
type encoder struct {
	env     *types.Env
	zone    *datetime.Zone
	scratch []byte
}

// The separators between the items of an array or a record.
const (
	compactSeparator   = ","
	multilineSeparator = ",\n "
)

func (e *encoder) appendValue(dst []byte, t types.T, v types.Value) []byte {
	switch {
	case v.Null:
		return append(dst, "null"...)
	case t.Category == types.CategoryString:
		return jsonb.AppendQuotedGuarded(dst, v.Str, e.env)
	case t.Category == types.CategoryBoolean:
		return strconv.AppendBool(dst, v.Int != 0)
	case t.Is(types.Int4), t.Is(types.Int8), t.Is(types.Int2):
		return strconv.AppendInt(dst, v.Int, 10)
	case t.Is(types.JSON), t.Is(types.JSONB):
		e.env.CheckGrowth(len(dst), len(dst)+len(v.Str))
		return t.AppendText(dst, v, e.env)
	case isComposite(t):
		return e.appendComposite(dst, t, v, compactSeparator)
	}
	e.scratch = e.appendScalarText(e.scratch[:0], t, v)
	// NaN and the infinities, which end in a letter, are not JSON numbers.
	if (t.Is(types.Numeric) || t.Layout == types.LayoutFloat) && e.scratch[len(e.scratch)-1] <= '9' {
		return append(dst, e.scratch...)
	}
	return jsonb.AppendQuotedGuarded(dst, viewAsString(e.scratch), e.env)
}

func isComposite(t types.T) bool { return t.IsArray() || t.Is(types.Record) }

// appendScalarText appends the text of v. Dates and timestamps use ISO 8601 regardless of DateStyle.
func (e *encoder) appendScalarText(dst []byte, t types.T, v types.Value) []byte {
	switch {
	case t.Is(types.Date):
		return datetime.AppendDate(dst, v.Int, datetime.ISODateStyle)
	case t.Is(types.Timestamp):
		return datetime.AppendXSDTimestamp(dst, v.Int, nil)
	case t.Is(types.TimestampTZ):
		if !e.zone.HasLocation(e.env.Zone) {
			e.zone = new(datetime.NewZone(e.env.Zone))
		}
		return datetime.AppendXSDTimestamp(dst, v.Int, e.zone)
	default:
		return t.AppendText(dst, v, e.env)
	}
}

func (e *encoder) appendComposite(dst []byte, t types.T, v types.Value, separator string) []byte {
	if t.IsArray() {
		array := types.ReadArray(v.Str)
		if array.Len() == 0 {
			return append(dst, "[]"...)
		}
		return e.appendDimension(dst, t.Element(), &array, 0, 0, array.Len(), separator)
	}
	dst = append(dst, '{')
	i := 0
	for fieldType, field := range types.IterateRecordFields(t, v.Str) {
		start := len(dst)
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = e.appendValue(append(jsonb.AppendQuoted(dst, getFieldName(t, i)), ':'), fieldType, field)
		e.env.CheckGrowth(start, len(dst))
		i++
	}
	return append(dst, '}')
}

func getFieldName(t types.T, i int) string {
	if i < len(t.Fields) {
		return t.Fields[i].Name
	}
	return "f" + strconv.Itoa(i+1)
}

// appendDimension appends the count elements starting at index first, which are one subarray of dimension dim.
func (e *encoder) appendDimension(
	dst []byte, element types.T, array *types.Array, dim, first, count int, separator string,
) []byte {
	dst = append(dst, '[')
	stride := count / array.GetDim(dim).Len
	for index := first; index < first+count; index += stride {
		start := len(dst)
		if index > first {
			dst = append(dst, separator...)
		}
		if dim+1 < array.DimCount() {
			dst = e.appendDimension(dst, element, array, dim+1, index, stride, compactSeparator)
		} else {
			dst = e.appendValue(dst, element, array.GetValue(index))
		}
		e.env.CheckGrowth(start, len(dst))
	}
	return append(dst, ']')
}

// appendMember writes "key" : value for an object of type result.
func (e *encoder) appendMember(dst []byte, result types.T, argTypes []types.T, key, value types.Value) ([]byte, error) {
	switch {
	case key.Null && result.Is(types.JSON):
		return nil, errNullKey
	case key.Null:
		return nil, newInvalidParameterError("key must not be null")
	case isComposite(argTypes[0]) || argTypes[0].Is(types.JSON) || argTypes[0].Is(types.JSONB):
		return nil, newInvalidParameterError("key value must be scalar, not array, composite, or json")
	}
	start := len(dst)
	if dst = e.appendValue(dst, argTypes[0], key); dst[start] != '"' {
		dst = jsonb.AppendQuoted(dst[:start], string(dst[start:]))
	}
	return e.appendValue(append(dst, " : "...), argTypes[1], value), nil
}

var errNullKey = pgerr.New(pgerr.NullValueNotAllowed, "null value not allowed for object key")

// resultConverter converts JSON text to a json or jsonb value.
type resultConverter struct {
	builder jsonb.Builder
	text    []byte
}

// convertResult replaces the JSON text in dst with a value of call.Result.
func (f *resultConverter) convertResult(call *function.Call, dst []byte) ([]byte, error) {
	if call.Result.Is(types.JSON) {
		if len(dst) > 2*jsonb.MaxDepth {
			return dst, jsonb.ValidateText(viewAsString(dst))
		}
		return dst, nil
	}
	if err := call.Env.CheckParseMemory(viewAsString(dst)); err != nil {
		return nil, err
	}
	f.text = append(f.text[:0], dst...)
	f.builder.Guard = call.Env
	f.builder.StartValue(dst[:0])
	if err := f.builder.AddText(viewAsString(f.text)); err != nil {
		return nil, err
	}
	return f.builder.FinishValue()
}

// viewAsString returns a string that aliases data. The caller must not retain it.
func viewAsString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
