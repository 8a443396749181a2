package format

import (
	"encoding/json"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Structs, maps and nested lists have no corresponding SQL type, so they are read as jsonb: a struct or map as an
// object, and a list as an array. This file generates the JSON text for Arrow, and has the helpers shared with Parquet.

// maxNestedSize is the maximum JSON text size of one value. It bounds the memory of one row.
const maxNestedSize = 64 << 20

var errNestedValueTooLarge = newFormatError("a nested value in the file exceeds %d MB", maxNestedSize>>20)

// appendJSON appends raw as JSON. It resets f.values, so f must not also build a batch. It panics if raw is invalid.
func (f *columnBuilder) appendJSON(dst []byte, raw types.Value) []byte {
	f.values.Reset(vector.Encoding(f.t.Layout), 0)
	value := f.convertOrRecordError(raw)
	if f.firstErr != nil {
		panic(f.firstErr)
	}
	return appendJSONValue(dst, f.t, value)
}

// appendJSONValue appends a SQL value, which may be an array of one dimension.
func appendJSONValue(dst []byte, t types.T, value types.Value) []byte {
	switch {
	case value.Null:
		return append(dst, "null"...)
	case t.Is(types.Bool):
		return strconv.AppendBool(dst, value.Int != 0)
	case t.IsArray():
		dst = append(dst, '[')
		for i, element := range types.ReadArray(value.Str).DecodeValues() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendJSONValue(dst, t.Element(), element)
		}
		return append(dst, ']')
	}
	text := t.FormatText(value, &canonicalEnv)
	if t.Is(types.JSON) || t.Category == types.CategoryNumeric && json.Valid([]byte(text)) { // NaN is not valid JSON
		return append(dst, text...)
	}
	return appendJSONString(dst, text)
}

func appendJSONString(dst []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // marshaling a string cannot fail
	return append(dst, quoted...)
}

// appendMemberSeparator appends a comma unless isFirst is true. It panics if dst exceeds maxNestedSize.
func appendMemberSeparator(dst []byte, isFirst bool) []byte {
	if len(dst) > maxNestedSize {
		panic(errNestedValueTooLarge)
	}
	if isFirst {
		return dst
	}
	return append(dst, ',')
}

// finishObjectKey converts the JSON value in dst[start:] to a string key and appends a colon.
func finishObjectKey(dst []byte, start int) []byte {
	if dst[start] != '"' {
		dst = appendJSONString(dst[:start], string(dst[start:]))
	}
	return append(dst, ':')
}

// isNested reports whether t is neither a scalar type nor a list of scalars.
func isNested(t arrow.DataType) bool {
	if list, ok := t.(arrow.ListLikeType); ok {
		t = list.Elem()
		_, ok = t.(arrow.ListLikeType)
		return ok || t.ID() == arrow.STRUCT
	}
	return t.ID() == arrow.STRUCT
}

// jsonWriter appends the value at row to dst as JSON.
type jsonWriter func(dst []byte, row int) []byte

func newArrowJSONWriter(a arrow.Array, field arrow.Field, decimals narrowDecimals) jsonWriter {
	var write jsonWriter
	switch a := a.(type) {
	case *array.Struct:
		write = newArrowObjectWriter(a, decimals)
	case *array.Map:
		entry := a.DataType().(*arrow.MapType)
		key, item := newArrowJSONWriter(a.Keys(), entry.KeyField(), decimals),
			newArrowJSONWriter(a.Items(), entry.ItemField(), decimals)
		write = newArrowListWriter(a, "{}", func(dst []byte, index int) []byte {
			return item(finishObjectKey(key(dst, index), len(dst)), index)
		})
	case array.ListLike:
		write = newArrowListWriter(a, "[]",
			newArrowJSONWriter(a.ListValues(), a.DataType().(arrow.ListLikeType).ElemField(), decimals))
	default:
		leaf := &columnBuilder{name: field.Name}
		leaf.setArrowField(field, decimals)
		if leaf.unsupported != nil {
			panic(leaf.unsupported)
		}
		raw := newArrowValueReader(a)
		return func(dst []byte, row int) []byte { return leaf.appendJSON(dst, raw(row)) }
	}
	return func(dst []byte, row int) []byte {
		if a.IsNull(row) {
			return append(dst, "null"...)
		}
		return write(dst, row)
	}
}

func newArrowObjectWriter(a *array.Struct, decimals narrowDecimals) jsonWriter {
	fields := a.DataType().(*arrow.StructType).Fields()
	members := make([]jsonWriter, len(fields))
	for i, field := range fields {
		members[i] = newArrowJSONWriter(a.Field(i), field, decimals)
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, member := range members {
			dst = member(append(appendJSONString(appendMemberSeparator(dst, i == 0), fields[i].Name), ':'), row)
		}
		return append(dst, '}')
	}
}

func newArrowListWriter(lists array.ListLike, brackets string, member jsonWriter) jsonWriter {
	return func(dst []byte, row int) []byte {
		dst = append(dst, brackets[0])
		start, end := lists.ValueOffsets(row)
		for index := start; index < end; index++ {
			dst = member(appendMemberSeparator(dst, index == start), int(index))
		}
		return append(dst, brackets[1])
	}
}
