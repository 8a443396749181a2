package types

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// NewRecord returns the type of anonymous records with the given fields. It equals Record under [T.Is].
func NewRecord(fields []Field) T {
	def := *Record.Def
	def.Fields = fields
	for _, field := range fields {
		def.nestedFields = min(def.nestedFields+1+field.Type.countNestedFields(), MaxNestedFields+1)
	}
	NewArray(&def, Record.Array.OID)
	return T{Def: &def, Mod: NoMod}
}

// MaxNestedFields limits the field count of a record type, including nested records. A type that contains another twice
// doubles the count, and the time to traverse the type, at each level.
const MaxNestedFields = 100_000

func (t T) countNestedFields() int {
	if t.IsArray() {
		return t.Elem.nestedFields
	}
	return t.nestedFields
}

// CheckNestedFields fails if t exceeds MaxNestedFields.
func (t T) CheckNestedFields() error {
	if t.countNestedFields() > MaxNestedFields {
		return pgerr.New(pgerr.ProgramLimitExceeded,
			"a record type has more than %d fields, counting those of nested records", MaxNestedFields)
	}
	return nil
}

// NewRowType returns the row type of a relation, linked to its array type. It equals Record under [T.Is].
func NewRowType(oid, arrayOID OID, name string, fields []Field) T {
	t := NewRecord(fields)
	t.RowTypeOID, t.Name, t.SQLName = oid, name, name
	t.Array.RowTypeOID, t.Array.Name = arrayOID, "_"+name
	return t
}

// HasSameShape is [T.Is] that also compares the field types of records, recursively.
func (t T) HasSameShape(other T) bool {
	if t.Is(other) && t.IsArray() {
		return t.Element().HasSameShape(other.Element())
	}
	return t.Is(other) && slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
		return a.Type.HasSameShape(b.Type)
	})
}

// IsIdentical reports whether t and other are equal including modifiers, domains, enum labels and field names.
func (t T) IsIdentical(other T) bool {
	switch {
	case t == other:
		return true
	case !t.Is(other) || t.Mod != other.Mod || t.DeclaredOID() != other.DeclaredOID() || t.Name != other.Name:
		return false
	case t.IsArray():
		return t.Element().IsIdentical(other.Element())
	case t.Category == CategoryEnum:
		return slices.Equal(t.Labels, other.Labels)
	}
	return slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
		return a.Name == b.Name && a.Type.IsIdentical(b.Type)
	})
}

// A record is encoded as a sequence of fields. Each has the type's OID in 4 bytes, the layout or nullFieldMarker in 1
// byte, and the value, which for LayoutBytes has a 4-byte length prefix. The OIDs allow records with different field
// types in one column.
const (
	fieldHeaderSize = 5
	nullFieldMarker = 0xFF
)

// AppendField appends the next field to a record's encoding, which starts empty.
func AppendField(record []byte, t T, v Value) []byte {
	record = binary.LittleEndian.AppendUint32(record, uint32(t.OID))
	switch {
	case v.Null:
		return append(record, nullFieldMarker)
	case t.Layout == LayoutBytes:
		return append(binary.LittleEndian.AppendUint32(append(record, byte(LayoutBytes)), uint32(len(v.Str))), v.Str...)
	}
	return appendFixed(append(record, byte(t.Layout)), t.Layout, &v)
}

// IterateRecordFields yields the type and value of each field of encoded, the Str of a record of type t.
func IterateRecordFields(t T, encoded string) iter.Seq2[T, Value] {
	return func(yield func(T, Value) bool) {
		for r := (recordReader{t.Fields, encoded}); r.hasNextField(); {
			if !yield(r.readField()) {
				return
			}
		}
	}
}

type recordReader struct {
	declared []Field
	rest     string
}

func (r *recordReader) hasNextField() bool { return r.rest != "" }

func (r *recordReader) readField() (t T, v Value) {
	oid, layout, body := OID(readUint32(r.rest, 0)), Layout(r.rest[4]), r.rest[fieldHeaderSize:]
	if len(r.declared) > 0 {
		t, r.declared = r.declared[0].Type, r.declared[1:]
	}
	if t.Def == nil || t.OID != oid {
		t = builtinByOID[oid]
	}
	switch layout {
	case nullFieldMarker:
		v, r.rest = Null, body
	case LayoutBytes:
		end := 4 + readUint32(body, 0)
		v, r.rest = NewStringValue(body[4:end]), body[end:]
	default:
		v, r.rest = readFixedValue(layout, body, 0), body[slotSizes[layout]:]
	}
	return t, v
}

// IsSelfDescribing reports whether t's values can be decoded inside a record whose field types are unknown, which
// requires that t contain only built-in types.
func (t T) IsSelfDescribing() bool {
	if t.IsArray() {
		return t.Element().IsSelfDescribing()
	}
	return t.Category != CategoryEnum && !slices.ContainsFunc(t.Fields, func(f Field) bool {
		return !f.Type.IsSelfDescribing()
	})
}

type recordCodec struct{}

func (recordCodec) AppendText(dst []byte, t T, v Value, env *Env) []byte {
	dst = append(dst, '(')
	for r := (recordReader{t.Fields, v.Str}); r.hasNextField(); {
		if fieldType, field := r.readField(); !field.Null {
			start := len(dst)
			dst = fieldType.AppendText(dst, field, env)
			if recordSpecialBytes.needsQuotes(dst[start:]) {
				dst = quoteSuffix(dst, start, true, env)
			}
			env.CheckGrowth(start, len(dst)+1)
		}
		if r.hasNextField() {
			dst = append(dst, ',')
		}
	}
	return append(dst, ')')
}

func (recordCodec) AppendBinary(dst []byte, t T, v Value, env *Env) []byte {
	start, count := len(dst), uint32(0)
	dst = appendInt32s(dst, 0)
	for fieldType, field := range IterateRecordFields(t, v.Str) {
		dst = appendLengthPrefixed(appendInt32s(dst, int(fieldType.DeclaredOID())), fieldType, field, env)
		count++
	}
	binary.BigEndian.PutUint32(dst[start:], count)
	return dst
}

// Compare orders fields of different types by type OID. That occurs only if t has no declared fields.
func (recordCodec) Compare(t T, x, y Value) int {
	a, b := recordReader{t.Fields, x.Str}, recordReader{t.Fields, y.Str}
	for a.hasNextField() && b.hasNextField() {
		typeA, fieldA := a.readField()
		typeB, fieldB := b.readField()
		if !typeA.Is(typeB) {
			return cmp.Compare(typeA.OID, typeB.OID)
		}
		if order := compareNullable(typeA, fieldA, fieldB); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a.rest), len(b.rest))
}

func (recordCodec) AppendKey(dst []byte, t T, v Value) []byte {
	for fieldType, field := range IterateRecordFields(t, v.Str) {
		dst = appendNullableKey(appendInt32s(append(dst, keyValue), int(fieldType.OID)), fieldType, field)
	}
	return append(dst, keyEnd)
}
