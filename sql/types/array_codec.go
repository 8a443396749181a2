package types

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The vector types of pg_catalog: one-dimensional arrays with lower bound 0, whose text format is space-separated.
var (
	Int2Vector = Declare(Def{
		OID: 22, Name: "int2vector", Category: CategoryArray,
		Layout: LayoutBytes, Size: -1, Elem: Int2.Def, Codec: vectorCodec{},
	}, 1006)
	OidVector = Declare(Def{
		OID: 30, Name: "oidvector", Category: CategoryArray,
		Layout: LayoutBytes, Size: -1, Elem: Oid.Def, Codec: vectorCodec{},
		Ordering: OrderingOperators,
	}, 1013)
)

type arrayCodec struct{}

func (arrayCodec) AppendBinary(dst []byte, t T, v Value, env *Env) []byte {
	a, elem := ReadArray(v.Str), t.Element()
	dst = appendInt32s(dst, a.DimCount(), int(BoolToInt(a.HasNulls())), int(elem.WireOID()))
	for i := range a.DimCount() {
		dst = appendInt32s(dst, a.GetDim(i).Len, a.GetDim(i).Lower)
	}
	for i := range a.Len() {
		dst = appendLengthPrefixed(dst, elem, a.GetValue(i), env)
	}
	return dst
}

func appendInt32s(dst []byte, values ...int) []byte {
	for _, word := range values {
		dst = binary.BigEndian.AppendUint32(dst, uint32(word))
	}
	return dst
}

// appendLengthPrefixed appends the length and the binary format of v. The length of NULL is -1.
func appendLengthPrefixed(dst []byte, t T, v Value, env *Env) []byte {
	dst = appendInt32s(dst, -1)
	if v.Null {
		return dst
	}
	start := len(dst)
	dst = t.AppendBinary(dst, v, env)
	env.CheckGrowth(start-4, len(dst))
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// binaryReader reads the fields of a binary value. It sets isTruncated when data ends early.
type binaryReader struct {
	data        []byte
	isTruncated bool
}

func (r *binaryReader) readBytes(n int) (part []byte) {
	r.isTruncated = r.isTruncated || n < 0 || n > len(r.data)
	if !r.isTruncated {
		part, r.data = r.data[:n], r.data[n:]
	}
	return part
}

func (r *binaryReader) readInt32() int {
	if part := r.readBytes(4); !r.isTruncated {
		return int(int32(binary.BigEndian.Uint32(part)))
	}
	return 0
}

func (arrayCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	r, elem := binaryReader{data: data}, t.Element()
	dimCount, flags, oid := r.readInt32(), r.readInt32(), OID(r.readInt32())
	_, isBuiltin := LookupByOID(oid)
	switch {
	case r.isTruncated || dimCount < 0 || flags&^1 != 0:
		return Null, newBinaryFormatError(t)
	case dimCount > MaxDims:
		return Null, ErrTooManyDims
	case oid != elem.OID && isBuiltin && elem.IsSelfDescribing():
		return Null, pgerr.New(pgerr.DatatypeMismatch,
			"binary data has array element type %d instead of expected %d (%s)", oid, elem.OID, elem)
	}
	dims := make([]Dim, dimCount)
	for i := range dims {
		dims[i].Len, dims[i].Lower = r.readInt32(), r.readInt32()
	}
	count, err := CountElements(dims)
	if err != nil {
		return Null, err
	}
	var b ArrayBuilder
	b.Reset(elem)
	for b.Len() < count && !r.isTruncated {
		v := Null
		if size := r.readInt32(); size != -1 {
			if part := r.readBytes(size); !r.isTruncated {
				if v, err = elem.Codec.Decode(elem, part, env); err != nil {
					return Null, err
				}
			}
		}
		b.Add(v)
	}
	if r.isTruncated || len(r.data) > 0 {
		return Null, newBinaryFormatError(t)
	}
	return b.BuildValue(dims...), nil
}

// compareNullable orders NULL after all values.
func compareNullable(t T, a, b Value) int {
	if a.Null || b.Null {
		return int(BoolToInt(a.Null) - BoolToInt(b.Null))
	}
	return t.Compare(a, b)
}

// The marker bytes that precede each part of the sort key of an array or record.
const (
	keyEnd = iota
	keyValue
	keyNull
)

func appendNullableKey(dst []byte, t T, v Value) []byte {
	if v.Null {
		return append(dst, keyNull)
	}
	return t.AppendKey(append(dst, keyValue), v)
}

// Compare orders arrays by their elements, then by element count, then by dimensions.
func (arrayCodec) Compare(t T, x, y Value) int {
	a, b := ReadArray(x.Str), ReadArray(y.Str)
	for i := range min(a.Len(), b.Len()) {
		if order := compareNullable(t.Element(), a.GetValue(i), b.GetValue(i)); order != 0 {
			return order
		}
	}
	if a.Len() != b.Len() || a.HasSameDims(b) {
		return cmp.Compare(a.Len(), b.Len())
	}
	return strings.Compare(string(a.appendShapeKey(nil)), string(b.appendShapeKey(nil)))
}

func (arrayCodec) AppendKey(dst []byte, t T, v Value) []byte {
	a := ReadArray(v.Str)
	for i := range a.Len() {
		dst = appendNullableKey(dst, t.Element(), a.GetValue(i))
	}
	return a.appendShapeKey(append(dst, keyEnd))
}

func (a Array) appendShapeKey(dst []byte) []byte {
	dst = append(dst, byte(a.DimCount()))
	for i := range a.DimCount() {
		dst = appendInt32s(dst, a.GetDim(i).Len)
	}
	for i := range a.DimCount() {
		dst = appendInt32s(dst, a.GetDim(i).Lower^1<<31)
	}
	return dst
}

func (arrayCodec) EncodeModifier(t T, args []int32) (int32, error) {
	m, ok := t.Elem.Codec.(ModifierCodec)
	if !ok {
		return NoMod, pgerr.New(pgerr.SyntaxError, `type modifier is not allowed for type "%s"`, t)
	}
	return m.EncodeModifier(t.Element(), args)
}

func (arrayCodec) FormatType(t T) string { return t.Element().String() + "[]" }

func (arrayCodec) ApplyModifier(t T, v Value, explicit bool) (Value, error) {
	a, elem := ReadArray(v.Str), t.Element()
	var b ArrayBuilder
	b.Reset(elem)
	for i := range a.Len() {
		fitted, err := elem.ApplyModifier(a.GetValue(i), explicit)
		if err != nil {
			return Null, err
		}
		b.Add(fitted)
		if b.Size() > MaxArraySize {
			return Null, ErrArrayTooLarge
		}
	}
	return b.BuildValue(a.DecodeDims()...), nil
}

type vectorCodec struct{ arrayCodec }

// NewVectorValue returns an int2vector or an oidvector.
func NewVectorValue(elements ...int64) Value {
	var b ArrayBuilder
	b.Reset(Int8)
	for _, element := range elements {
		b.Add(NewIntValue(element))
	}
	return b.BuildValue(Dim{Len: b.Len()})
}

func (vectorCodec) Parse(t T, text string, env *Env) (Value, error) {
	var elements []int64
	for word := range strings.FieldsSeq(text) {
		v, err := t.Element().Parse(word, env)
		if err != nil {
			return Null, err
		}
		elements = append(elements, v.Int)
	}
	return NewVectorValue(elements...), nil
}

func (c vectorCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	v, err := c.arrayCodec.Decode(t, data, env)
	if a := ReadArray(v.Str); a.HasNulls() || a.DimCount() > 1 || a.DimCount() == 1 && a.GetDim(0).Lower != 0 {
		return Null, newBinaryFormatError(t)
	}
	return v, err
}

func (vectorCodec) AppendText(dst []byte, t T, v Value, env *Env) []byte {
	a := ReadArray(v.Str)
	for i := range a.Len() {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = t.Element().AppendText(dst, a.GetValue(i), env)
	}
	return dst
}
