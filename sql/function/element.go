package function

import (
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// These functions copy elements between vectors and arrays directly. A conversion through types.Value costs several
// times as much.

// AddElement appends the value of v at index row to b.
func AddElement(b *types.ArrayBuilder, v *vector.Vector, row int) {
	switch isNotNull := !v.IsNull(row); {
	case isNotNull && v.Encoding == vector.Int:
		b.AddInt(v.Ints[row])
	case isNotNull && v.Encoding == vector.Bytes:
		b.AddString(v.Strs[row])
	case isNotNull && v.Encoding == vector.Float:
		b.AddFloat(v.Floats[row])
	default:
		b.Add(v.GetValue(row))
	}
}

// SetElement copies an element of a to index row of v. v must have the elements' layout and must not be NULL at row.
func SetElement(v *vector.Vector, row int, a types.Array, element int) {
	switch v.Encoding {
	case vector.Int:
		v.Ints[row] = a.GetInt(element)
	case vector.Bytes:
		v.Strs[row] = a.GetString(element)
	case vector.Float:
		v.Floats[row] = a.GetFloat(element)
	default:
		v.Int128s[row] = a.GetInt128(element)
	}
	if a.IsNull(element) {
		v.SetNull(row)
	}
}

// SetElements copies the elements of a with indexes in [lo, hi) to the rows of v starting at first.
func SetElements(v *vector.Vector, first int, a types.Array, lo, hi int) {
	if v.Encoding != vector.Int || a.HasNulls() {
		for i := range hi - lo {
			SetElement(v, first+i, a, lo+i)
		}
		return
	}
	ints := v.Ints[first:][:hi-lo]
	for i := range ints {
		ints[i] = a.GetInt(lo + i)
	}
}
