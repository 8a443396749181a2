package function

import (
	"strings"
	"unsafe"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Expanded is the mutable form of a non-NULL array or string in a routine's variable. Assigning or appending to it
// takes amortised constant time, whereas the flat encoding of a value is immutable and must be copied.
type Expanded struct {
	// Dims and Elements are set for an array. Elements has the encoding of the element type's layout.
	Dims     []types.Dim
	Elements vector.Vector
	// Text is set for a string.
	Text []byte

	// size estimates the flat encoding in bytes, and checkedSize is its value at the last memory check.
	size, checkedSize int64
}

// ExpandedKernel is a [Kernel] whose first argument is value; it ignores args[0]. It returns false, without changing
// value, for arguments that only the Kernel supports.
type ExpandedKernel func(call *Call, value *Expanded, args []*vector.Vector, out *vector.Vector) (bool, error)

// Expand returns the mutable form of encoded, a value of the array or string type t.
func Expand(t types.T, encoded string) *Expanded {
	e := &Expanded{size: int64(len(encoded)), checkedSize: int64(len(encoded))}
	if !t.IsArray() {
		e.Text = []byte(encoded)
		return e
	}
	array := types.ReadArray(encoded)
	e.Dims = array.DecodeDims()
	e.Elements.Reset(vector.Encoding(t.Element().Layout), array.Len())
	SetElements(&e.Elements, 0, array, 0, array.Len())
	return e
}

// Flatten returns the value, which has type t. The receiver must not be used afterwards.
func (e *Expanded) Flatten(t types.T) types.Value {
	if !t.IsArray() {
		return types.NewStringValue(unsafe.String(unsafe.SliceData(e.Text), len(e.Text)))
	}
	var builder types.ArrayBuilder
	builder.Reset(t.Element())
	for i := range e.Elements.Len() {
		AddElement(&builder, &e.Elements, i)
	}
	return builder.BuildValue(e.Dims...)
}

// CheckGrowth counts extraBytes, and fails if the value would then exceed its size limit or the memory limit.
func (e *Expanded) CheckGrowth(call *Call, extraBytes int) error {
	size := e.size + int64(extraBytes)
	if size > min(e.checkedSize+maxUncheckedSize, types.MaxValueSize) {
		if err := call.CheckValueSize(size); err != nil {
			return err
		}
		e.checkedSize = size
	}
	e.size = size
	return nil
}

// SetElement stores a copy of the first value of source at the zero-based index. An index beyond the end extends the
// first dimension, and the elements in between are NULL.
func (e *Expanded) SetElement(call *Call, index int, source *vector.Vector) error {
	const slotSize = 8
	v, count := &e.Elements, e.Elements.Len()
	extraBytes, text := slotSize*max(index+1-count, 0), ""
	if v.Encoding == vector.Bytes {
		text = strings.Clone(source.GetValue(0).Str)
		if extraBytes += len(text); index < count && !v.IsNull(index) {
			extraBytes -= len(v.Strs[index])
		}
	}
	if err := e.CheckGrowth(call, extraBytes); err != nil {
		return err
	}
	if index >= count {
		e.extendElements(index + 1)
		for i := count; i < index; i++ {
			v.SetNull(i)
		}
	}
	if v.Encoding == vector.Int && v.Nulls == nil && source.Nulls == nil {
		v.Ints[index] = source.Ints[0]
		return nil
	}
	element := source.GetValue(0)
	element.Str = text
	v.SetValue(index, element)
	return nil
}

// AppendElements appends the elements of the array encoded to a one-dimensional array.
func (e *Expanded) AppendElements(call *Call, encoded string) error {
	if err := e.CheckGrowth(call, len(encoded)); err != nil {
		return err
	}
	suffix, count := types.ReadArray(strings.Clone(encoded)), e.Elements.Len()
	e.extendElements(count + suffix.Len())
	SetElements(&e.Elements, count, suffix, 0, suffix.Len())
	return nil
}

func (e *Expanded) extendElements(count int) {
	v := &e.Elements
	switch v.Encoding {
	case vector.Float:
		v.Floats = vector.ExtendSlice(v.Floats, count)
	case vector.Int128:
		v.Int128s = vector.ExtendSlice(v.Int128s, count)
	case vector.Bytes:
		v.Strs = vector.ExtendSlice(v.Strs, count)
	default:
		v.Ints = vector.ExtendSlice(v.Ints, count)
	}
	if v.Nulls != nil {
		v.Nulls = vector.ExtendSlice(v.Nulls, count)
	}
	e.Dims[0].Len = count
}
