package format

import (
	"github.com/apache/arrow/go/v17/arrow"
	flatbuffers "github.com/google/flatbuffers/go"
)

// The Arrow library rejects decimal32 and decimal64. They have the layout of fixed-size binary values, so the schema is
// rewritten to that type before the library parses it.

// The type codes and field offsets of Arrow's Schema.fbs.
const (
	decimalTypeCode, fixedSizeBinaryTypeCode        = 7, 15
	fieldTypeCode, fieldType                        = 8, 10
	decimalPrecision, decimalScale, decimalBitWidth = 4, 6, 8
	fixedSizeBinaryByteWidth                        = 4
)

// narrowDecimal is the type of a decimal32 or decimal64.
type narrowDecimal struct{ precision, scale int32 }

// narrowDecimals maps each rewritten fixed-size binary type to its original decimal type.
type narrowDecimals map[*arrow.FixedSizeBinaryType]narrowDecimal

// rewriteNarrowDecimals rewrites the fields in a vector of parent, and those nested in them. It appends
// an entry to found for each field in preorder, which is nil unless the field is a narrow decimal.
func rewriteNarrowDecimals(found []*narrowDecimal, parent flatTable, children flatbuffers.VOffsetT) []*narrowDecimal {
	start, count := parent.getVector(children)
	for i := range count {
		field := parent.getTableAt(start + flatbuffers.UOffsetT(4*i))
		found = append(found, rewriteNarrowDecimal(field))
		found = rewriteNarrowDecimals(found, field, fieldChildren)
	}
	return found
}

func rewriteNarrowDecimal(field flatTable) *narrowDecimal {
	if field.GetByteSlot(fieldTypeCode, 0) != decimalTypeCode {
		return nil
	}
	t := field.getChildTable(fieldType)
	bitWidth := t.GetInt32Slot(decimalBitWidth, 0)
	if bitWidth != 32 && bitWidth != 64 {
		return nil
	}
	original := &narrowDecimal{t.GetInt32Slot(decimalPrecision, 0), t.GetInt32Slot(decimalScale, 0)}
	if !t.MutateInt32Slot(fixedSizeBinaryByteWidth, bitWidth/8) {
		return nil
	}
	field.MutateByteSlot(fieldTypeCode, fixedSizeBinaryTypeCode)
	return original
}

// indexNarrowDecimals pairs found, the result of rewriteNarrowDecimals, with the field types in the parsed schema.
func indexNarrowDecimals(schema *arrow.Schema, found []*narrowDecimal) narrowDecimals {
	decimals := narrowDecimals{}
	for i, t := range appendFieldTypes(nil, schema.Fields()) {
		if found[i] != nil {
			decimals[t.(*arrow.FixedSizeBinaryType)] = *found[i]
		}
	}
	return decimals
}

// appendFieldTypes appends the value types of fields and of those nested in them, in preorder.
func appendFieldTypes(dst []arrow.DataType, fields []arrow.Field) []arrow.DataType {
	for _, field := range fields {
		t := field.Type
		if dictionary, ok := t.(*arrow.DictionaryType); ok {
			t = dictionary.ValueType
		}
		dst = append(dst, t)
		if nested, ok := t.(arrow.NestedType); ok {
			dst = appendFieldTypes(dst, nested.Fields())
		}
	}
	return dst
}
