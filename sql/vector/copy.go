package vector

import (
	"slices"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
)

// Gather resets v to the values of src at the indexes in the selection vector sel.
func (v *Vector) Gather(src *Vector, sel SelectionVector) {
	v.GatherSubset(src, kernel.Subset{Positions: sel})
}

// GatherSubset is Gather for a subset of rows that may also have a bit mask.
func (v *Vector) GatherSubset(src *Vector, subset kernel.Subset) {
	sel := subset.Positions
	v.ResetLike(src, len(sel))
	v.Const = src.Const
	switch src.Encoding {
	case Float:
		gatherSlice(v.Floats, src.Floats, sel)
	case Int128:
		gatherSlice(v.Int128s, src.Int128s, sel)
	case Bytes:
		gatherSlice(v.Strs, src.Strs, sel)
	default:
		kernel.WidenSubset(v.Ints, kernel.ViewInt64s(src.Ints), 0, subset)
	}
	if src.Nulls != nil {
		gatherSlice(v.EnsureNullMask(), src.Nulls, sel)
	}
}

func gatherSlice[E any](dst, src []E, sel SelectionVector) {
	dst = dst[:len(sel)]
	for i, index := range sel {
		dst[i] = src[index]
	}
}

// GatherOrNull is Gather in which a negative index in sel produces NULL.
func (v *Vector) GatherOrNull(src *Vector, sel SelectionVector) {
	v.ResetLike(src, len(sel))
	switch src.Encoding {
	case Float:
		gatherSliceOrDefault(v.Floats, src.Floats, sel, 0)
	case Int128:
		gatherSliceOrDefault(v.Int128s, src.Int128s, sel, types.Int128{})
	case Bytes:
		gatherSliceOrDefault(v.Strs, src.Strs, sel, "")
	default:
		gatherSliceOrDefault(v.Ints, src.Ints, sel, 0)
	}
	nulls := v.EnsureNullMask()
	if src.Nulls != nil {
		gatherSliceOrDefault(nulls, src.Nulls, sel, true)
		return
	}
	for i, index := range sel {
		nulls[i] = index < 0
	}
}

func gatherSliceOrDefault[E any](dst, src []E, sel SelectionVector, defaultValue E) {
	dst = dst[:len(sel)]
	for i, index := range sel {
		if index >= 0 {
			dst[i] = src[index]
		} else {
			dst[i] = defaultValue
		}
	}
}

// Scatter stores the values of src at the indexes of v in sel. v must have the encoding of src.
func (v *Vector) Scatter(src *Vector, sel SelectionVector) {
	switch src.Encoding {
	case Float:
		scatterSlice(v.Floats, src.Floats, sel)
	case Int128:
		scatterSlice(v.Int128s, src.Int128s, sel)
	case Bytes:
		scatterSlice(v.Strs, src.Strs, sel)
	default:
		scatterSlice(v.Ints, src.Ints, sel)
	}
	v.Bits = max(v.Bits, src.Bits)
	if src.Nulls != nil {
		scatterSlice(v.EnsureNullMask(), src.Nulls, sel)
	} else if v.Nulls != nil {
		for _, index := range sel {
			v.Nulls[index] = false
		}
	}
}

func scatterSlice[E any](dst, src []E, sel SelectionVector) {
	src = src[:len(sel)]
	for i, index := range sel {
		dst[index] = src[i]
	}
}

// HasSameEncoding reports whether v and other have the same encoding, scale and dictionary, so that values can be
// copied without conversion.
func (v *Vector) HasSameEncoding(other *Vector) bool {
	return v.Encoding == other.Encoding && v.Scale == other.Scale && v.Dict == other.Dict
}

// IsAllNull reports whether v contains no non-NULL value.
func (v *Vector) IsAllNull() bool {
	return v.Len() == 0 || v.Nulls != nil && !slices.Contains(v.Nulls, false)
}

// Flatten returns v if its encoding is a layout. Otherwise it decodes v into scratch, which may be v itself, and
// returns scratch.
func (v *Vector) Flatten(scratch *Vector) *Vector {
	if v.Encoding < FixedPoint {
		return v
	}
	src := v.Slice(0, v.Len())
	scratch.Reset(Bytes, len(src.Ints))
	scratch.Const = src.Const
	if scratch == v {
		v.Nulls = src.Nulls
	} else {
		scratch.AddNulls(src.Nulls)
	}
	if src.Encoding == FixedPoint {
		for i, coefficient := range src.Ints {
			if i > 0 && coefficient == src.Ints[i-1] {
				scratch.Strs[i] = scratch.Strs[i-1]
				continue
			}
			buffer := scratch.arena.GetBuffer(decimal.FixedPointSize)
			scratch.Strs[i] = scratch.arena.CommitString(decimal.AppendFixedPoint(buffer, coefficient, src.Scale))
		}
		return scratch
	}
	values := src.Dict.Values()
	for i, code := range src.Ints {
		if src.IsNull(i) {
			scratch.Strs[i] = ""
		} else {
			scratch.Strs[i] = values.Get(int(code))
		}
	}
	return scratch
}

// Append appends the values of src to v. If their encodings differ, v is converted to Bytes.
func (v *Vector) Append(src *Vector) {
	oldLength := v.Len()
	switch {
	case oldLength == 0:
		v.ResetLike(src, 0)
	case v.HasSameEncoding(src):
	case src.IsAllNull():
		src = newNullVector(v, src.Len())
	case v.IsAllNull():
		*v = *newNullVector(src, oldLength)
	default:
		v.Flatten(v)
		src = src.Flatten(new(Vector))
	}
	if v.Nulls == nil && src.Nulls != nil {
		v.EnsureNullMask()
	}
	v.Const = false
	v.Bits = max(v.Bits, src.Bits)
	switch src.Encoding {
	case Float:
		v.Floats = appendWithDoubling(v.Floats, src.Floats)
	case Int128:
		v.Int128s = appendWithDoubling(v.Int128s, src.Int128s)
	case Bytes:
		v.Strs = appendWithDoubling(v.Strs, src.Strs)
	default:
		v.Ints = appendWithDoubling(v.Ints, src.Ints)
	}
	if src.Nulls != nil {
		v.Nulls = appendWithDoubling(v.Nulls, src.Nulls)
	} else if v.Nulls != nil {
		v.Nulls = ExtendSlice(v.Nulls, v.Len())
	}
}

// Clone returns a copy of v that the caller owns.
func (v *Vector) Clone() *Vector {
	c := new(Vector)
	c.Append(v)
	return c
}

// ResetNulls resets v to n NULLs with the encoding of prototype.
func (v *Vector) ResetNulls(prototype *Vector, n int) {
	v.ResetLike(prototype, n)
	fillSlice(v.EnsureNullMask(), true)
}

func newNullVector(prototype *Vector, n int) *Vector {
	v := new(Vector)
	v.ResetNulls(prototype, n)
	return v
}

// ExtendSlice pads s with zero values to a length of at least n. It doubles the capacity, because append would copy
// large slices too often.
func ExtendSlice[E any](s []E, n int) []E {
	oldLength := len(s)
	switch {
	case n <= oldLength:
		return s
	case n <= cap(s):
		s = s[:n]
		clear(s[oldLength:])
		return s
	}
	grown := make([]E, n, max(n, 2*oldLength))
	copy(grown, s)
	return grown
}

func appendWithDoubling[E any](dst, src []E) []E {
	if len(dst) > 0 && len(dst)+len(src) > cap(dst) {
		dst = slices.Grow(dst, max(len(dst), len(src)))
	}
	return append(dst, src...)
}

// CopyValue copies the value at index from to index to. Neither may be NULL.
func (v *Vector) CopyValue(to, from int) {
	switch v.Encoding {
	case Float:
		v.Floats[to] = v.Floats[from]
	case Int128:
		v.Int128s[to] = v.Int128s[from]
	case Bytes:
		v.Strs[to] = v.Strs[from]
	default:
		v.Ints[to] = v.Ints[from]
	}
}

// Prefetch loads the values with indexes in [lo, hi) into the CPU cache.
func (v *Vector) Prefetch(lo, hi int) {
	switch v.Encoding {
	case Float:
		kernel.PrefetchSlice(v.Floats[lo:hi])
	case Int128:
		kernel.PrefetchSlice(v.Int128s[lo:hi])
	case Bytes:
		kernel.PrefetchSlice(v.Strs[lo:hi])
	default:
		kernel.PrefetchSlice(v.Ints[lo:hi])
	}
}

// CopyToOffset copies the values of src into v, starting at offset. v must have the encoding of src, and a null mask if
// src has one.
func (v *Vector) CopyToOffset(offset int, src *Vector) {
	switch src.Encoding {
	case Float:
		copy(v.Floats[offset:], src.Floats)
	case Int128:
		copy(v.Int128s[offset:], src.Int128s)
	case Bytes:
		copy(v.Strs[offset:], src.Strs)
	default:
		copy(v.Ints[offset:], src.Ints)
	}
	if src.Nulls != nil {
		copy(v.Nulls[offset:], src.Nulls)
	}
}

// EncodeDictionary applies dictionary encoding to the text in v, with a new dictionary. It returns v if the dictionary
// would exceed MaxStringsSize.
func (v *Vector) EncodeDictionary() *Vector {
	encoded := &Vector{Encoding: Dictionary, Bits: 31, Dict: new(Dict), Ints: make([]int64, v.Len()), Nulls: v.Nulls}
	if !encoded.Dict.AddValues(v.Strs, v.Nulls, encoded.Ints) {
		return v
	}
	return encoded
}

// ReserveCapacity grows the capacity of v to n values in its current encoding.
func (v *Vector) ReserveCapacity(n int) {
	switch extra := max(n-v.Len(), 0); v.Encoding {
	case Float:
		v.Floats = slices.Grow(v.Floats, extra)
	case Int128:
		v.Int128s = slices.Grow(v.Int128s, extra)
	case Bytes:
		v.Strs = slices.Grow(v.Strs, extra)
	default:
		v.Ints = slices.Grow(v.Ints, extra)
	}
}
