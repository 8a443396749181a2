package types

import (
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// errRecordInput is returned for a record type without declared fields, whose values cannot be parsed.
var errRecordInput = pgerr.NewUnsupported("input of anonymous composite types")

func (recordCodec) Parse(t T, text string, env *Env) (Value, error) {
	if t.Fields == nil {
		return Null, errRecordInput
	}
	const spaces = " \t\n\r\v\f"
	syntaxErr := pgerr.New(pgerr.InvalidTextRepresentation, `malformed record literal: "%s"`, text)
	rest, ok := strings.CutPrefix(strings.TrimLeft(text, spaces), "(")
	if !ok {
		return Null, syntaxErr.WithDetail("Missing left parenthesis.")
	}
	var encoded []byte
	for i, field := range t.Fields {
		if i > 0 {
			if rest, ok = strings.CutPrefix(rest, ","); !ok {
				return Null, syntaxErr.WithDetail("Too few columns.")
			}
		}
		content, length := scanField(rest)
		if length == len(rest) {
			return Null, syntaxErr.WithDetail("Unexpected end of input.")
		}
		value := Null
		rest = rest[length:]
		if length > 0 {
			var err error
			if value, err = field.Type.Parse(content, env); err != nil {
				return Null, err
			}
		}
		encoded = AppendField(encoded, field.Type, value)
	}
	if strings.TrimRight(rest, spaces) != ")" {
		return Null, syntaxErr.WithDetail("Too many columns, or junk after the right parenthesis.")
	}
	return NewStringValue(string(encoded)), nil
}

// scanField reads up to a comma or a parenthesis that is neither quoted nor escaped.
func scanField(text string) (content string, length int) {
	var out []byte
	for quoted := false; length < len(text); length++ {
		switch c, hasNext := text[length], length+1 < len(text); {
		case !quoted && (c == ',' || c == ')'):
			return string(out), length
		case hasNext && (c == '\\' || c == '"' && quoted && text[length+1] == '"'):
			length++
			out = append(out, text[length])
		case c == '"':
			quoted = !quoted
		default:
			out = append(out, c)
		}
	}
	return string(out), length
}

func (recordCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	if t.Fields == nil {
		return Null, errRecordInput
	}
	r := binaryReader{data: data}
	if count := r.readInt32(); count != len(t.Fields) {
		return Null, pgerr.New(pgerr.DatatypeMismatch, "wrong number of columns: %d, expected %d", count, len(t.Fields))
	}
	var encoded []byte
	for _, field := range t.Fields {
		oid, size, value := OID(r.readInt32()), r.readInt32(), Null
		if _, isBuiltin := LookupByOID(oid); isBuiltin && oid != field.Type.OID && field.Type.IsSelfDescribing() {
			return Null, pgerr.New(pgerr.DatatypeMismatch,
				`binary data has type %d instead of expected %s in field "%s"`, oid, field.Type, field.Name)
		}
		if size != -1 {
			var err error
			if part := r.readBytes(size); r.isTruncated {
				break
			} else if value, err = field.Type.Decode(part, env); err != nil {
				return Null, err
			}
		}
		encoded = AppendField(encoded, field.Type, value)
	}
	if r.isTruncated || len(r.data) > 0 {
		return Null, newBinaryFormatError(t)
	}
	return NewStringValue(string(encoded)), nil
}
