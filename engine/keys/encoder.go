package keys

import (
	"unsafe"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Column describes one column of a key.
type Column struct {
	Type                   types.T
	Descending, NullsFirst bool
	// AsInts makes a Hasher hash the integers of a dictionary or fixed-point encoding. All vectors of the column must
	// have the same encoding.
	AsInts bool
}

// Encoder converts rows to normalized keys: strings with the same equality and order as the rows. NULL equals NULL.
type Encoder struct {
	Columns []Column

	scratch []vector.Vector
	decoded []*vector.Vector
	data    []byte
	ends    []int
	keys    []string
}

// The marker byte that precedes each column's value.
const (
	nullFirst = iota
	notNull
	nullLast
)

// Encode returns a key for each row. The keys, and their bytes, are overwritten by the next call.
func (e *Encoder) Encode(columns []*vector.Vector, rows int) []string {
	if e.decoded == nil {
		e.scratch, e.decoded = make([]vector.Vector, len(e.Columns)), make([]*vector.Vector, len(e.Columns))
	}
	for c, values := range columns {
		e.decoded[c] = values.Flatten(&e.scratch[c])
	}
	data := e.data[:0]
	e.ends, e.keys = vector.ResizeSlice(e.ends, rows), vector.ResizeSlice(e.keys, rows)
	for row := range rows {
		for c := range e.Columns {
			data = e.Columns[c].appendKey(data, e.decoded[c], row)
		}
		e.ends[row] = len(data)
	}
	encoded, start := unsafe.String(unsafe.SliceData(data), len(data)), 0
	for row, end := range e.ends {
		e.keys[row] = encoded[start:end]
		start = end
	}
	e.data = data
	return e.keys
}

// NotNullMarker is the prefix of the normalized keys of all values but NULL.
const NotNullMarker = string(rune(notNull))

func (c *Column) appendKey(data []byte, v *vector.Vector, row int) []byte {
	if v.Encoding.UsesInts() && !v.IsNull(row) {
		return c.applyDirection(types.AppendIntKey(append(data, notNull), v.Ints[row]), len(data)+1)
	}
	return c.AppendValueKey(data, v.GetValue(row))
}

// AppendValueKey appends the normalized key of value, as an Encoder does.
func (c *Column) AppendValueKey(data []byte, value types.Value) []byte {
	switch {
	case !value.Null:
		return c.applyDirection(c.Type.AppendKey(append(data, notNull), value), len(data)+1)
	case c.NullsFirst:
		return append(data, nullFirst)
	}
	return append(data, nullLast)
}

// AppendPrefixKey appends the bytes that begin the normalized keys of exactly the strings that start with prefix. The
// column's type must be ordered bytewise.
func (c *Column) AppendPrefixKey(data []byte, prefix string) []byte {
	data = c.AppendValueKey(data, types.Value{Str: prefix})
	return data[:len(data)-len(types.AppendBytesKey(nil, ""))]
}

// applyDirection inverts data from the offset start on, if the column is descending.
func (c *Column) applyDirection(data []byte, start int) []byte {
	if c.Descending {
		for i := start; i < len(data); i++ {
			data[i] = ^data[i]
		}
	}
	return data
}

// HasBytewiseEquality reports whether two values of t are equal exactly when their bytes are, so that dictionary codes
// can be compared instead. This is true of character(n) because its values are padded to one length.
func HasBytewiseEquality(t types.T) bool {
	return t.Layout == types.LayoutBytes && (t.HasLayoutOrder() || t.Is(types.Bpchar) && t.Mod != types.NoMod)
}
