package format

import (
	"encoding/binary"
	"unsafe"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// encoder produces the text or binary representation of the values in one column.
type encoder struct {
	t        types.T
	env      *types.Env
	isBinary bool

	values  *vector.Vector
	entries *vector.Strings
	// encode is selected per batch, so that common types and encodings bypass the codec.
	encode  func(e *encoder, dst []byte, row int) []byte
	numeric [decimal.FixedPointSize]byte
}

func isInteger(t types.T) bool { return t.Is(types.Int4) || t.Is(types.Int8) || t.Is(types.Int2) }

func newEncoder(t types.T, binary bool, env *types.Env) encoder {
	return encoder{t: t, env: env, isBinary: binary}
}

func (e *encoder) loadVector(values *vector.Vector) {
	e.values = values
	if values.Encoding == vector.Dictionary {
		e.entries = values.Dict.Values()
	}
	t, encoding := e.t, values.Encoding
	isText := t.Is(types.Text) || t.Is(types.Varchar) || t.Is(types.Bpchar)
	isShortNumeric := encoding == vector.FixedPoint && values.Scale <= blockDigits
	switch {
	case isText && encoding == vector.Dictionary:
		e.encode = (*encoder).appendDictionaryEntry
	case isText:
		e.encode = (*encoder).appendString
	case e.isBinary && (isInteger(t) || t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.TimestampTZ)):
		e.encode = (*encoder).appendBigEndian
	case e.isBinary && isShortNumeric:
		e.encode = (*encoder).appendBinaryNumeric
	case isInteger(t):
		e.encode = (*encoder).appendInteger
	case isShortNumeric:
		e.encode = (*encoder).appendTextNumeric
	case t.Is(types.Date):
		e.encode = (*encoder).appendDate
	default:
		e.encode = (*encoder).appendWithCodec
	}
}

// appendValue appends the value at row, which must not be NULL.
func (e *encoder) appendValue(dst []byte, row int) []byte { return e.encode(e, dst, row) }

func (e *encoder) appendDictionaryEntry(dst []byte, row int) []byte {
	text := e.entries.Get(int(e.values.Ints[row]))
	e.env.CheckGrowth(len(dst), len(dst)+len(text))
	return append(dst, text...)
}

func (e *encoder) appendString(dst []byte, row int) []byte {
	text := e.values.Strs[row]
	e.env.CheckGrowth(len(dst), len(dst)+len(text))
	return append(dst, text...)
}

func (e *encoder) appendBigEndian(dst []byte, row int) []byte {
	size := int(e.t.Size)
	return binary.BigEndian.AppendUint64(dst, uint64(e.values.Ints[row])<<(64-8*size))[:len(dst)+size]
}

func (e *encoder) appendInteger(dst []byte, row int) []byte {
	return appendUnsigned(appendSign(dst, e.values.Ints[row]))
}

func (e *encoder) appendTextNumeric(dst []byte, row int) []byte {
	return appendFixedPointText(dst, e.values.Ints[row], e.values.Scale)
}

func (e *encoder) appendBinaryNumeric(dst []byte, row int) []byte {
	return appendFixedPointBinary(dst, e.values.Ints[row], e.values.Scale)
}

func (e *encoder) appendDate(dst []byte, row int) []byte {
	return datetime.AppendDate(dst, e.values.Ints[row], datetime.DateStyle(e.env.DateStyle))
}

func (e *encoder) appendWithCodec(dst []byte, row int) []byte {
	var value types.Value
	switch v := e.values; v.Encoding {
	case vector.Int:
		value.Int = v.Ints[row]
	case vector.Float:
		value.Float = v.Floats[row]
	case vector.Int128:
		value.Int128 = v.Int128s[row]
	default:
		value.Str = e.getString(row)
	}
	start := len(dst)
	if e.isBinary {
		dst = e.t.Codec.AppendBinary(dst, e.t, value, e.env)
	} else {
		dst = e.t.Codec.AppendText(dst, e.t, value, e.env)
	}
	e.env.CheckGrowth(start, len(dst))
	return dst
}

// getString returns the LayoutBytes value at row. It is valid until the next call.
func (e *encoder) getString(row int) string {
	switch v := e.values; v.Encoding {
	case vector.Dictionary:
		return e.entries.Get(int(v.Ints[row]))
	case vector.FixedPoint:
		return viewAsString(decimal.AppendFixedPoint(e.numeric[:0], v.Ints[row], v.Scale))
	default:
		return v.Strs[row]
	}
}

// viewAsString returns a string that aliases data. The caller must not modify data while the string is in use.
func viewAsString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// viewAsBytes returns a slice that aliases text and must not be modified.
func viewAsBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// RowEncoder writes rows as length-prefixed fields, the layout of both a DataRow and binary COPY.
type RowEncoder struct{ columns []encoder }

// NewRowEncoder returns an encoder for rows of the types in columns. Column i uses the binary format if binary[i]
// exists and is true, and otherwise the text format.
func NewRowEncoder(columns []types.T, binary []bool, env *types.Env) *RowEncoder {
	r := &RowEncoder{columns: make([]encoder, len(columns))}
	for i, t := range columns {
		r.columns[i] = newEncoder(t, i < len(binary) && binary[i], env)
	}
	return r
}

// LoadBatch sets the batch that AppendFields reads. Its vectors may have any encoding.
func (r *RowEncoder) LoadBatch(batch *vector.Batch) {
	for i := range r.columns {
		r.columns[i].loadVector(batch.Columns[i])
	}
}

// AppendFields appends a 16-bit count of fields, then each field after its 32-bit length, which is -1 for NULL.
func (r *RowEncoder) AppendFields(dst []byte, row int) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(r.columns)))
	for i := range r.columns {
		dst = append(dst, 0xFF, 0xFF, 0xFF, 0xFF)
		if column := &r.columns[i]; !column.values.IsNull(row) {
			start := len(dst)
			dst = column.appendValue(dst, row)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst
}
