package column

import (
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Kind is the storage class of a SQL type. It determines the encodings of a column's chunks.
type Kind uint8

// The first four kinds correspond to the type layouts, and have a fixed encoding.
const (
	KindInt    = Kind(types.LayoutInt)
	KindFloat  = Kind(types.LayoutFloat)
	KindInt128 = Kind(types.LayoutInt128)
	KindBytes  = Kind(types.LayoutBytes)
	// KindNumeric uses the FixedPoint encoding in each chunk whose values have the same scale.
	KindNumeric = Kind(vector.FixedPoint)
	// KindText uses dictionary encoding, unless nearly all of its values are distinct.
	KindText = Kind(vector.Dictionary)
)

// GetKind returns the storage class of t.
func GetKind(t types.T) Kind {
	switch {
	case t.Is(types.Numeric):
		return KindNumeric
	case t.Category == types.CategoryString && t.Layout == types.LayoutBytes:
		return KindText
	default:
		return Kind(t.Layout)
	}
}

// CanStore reports whether the encoding of v matches the layout of k, or v contains only NULLs.
func (k Kind) CanStore(v *vector.Vector) bool {
	return min(v.Encoding, vector.Bytes) == min(vector.Encoding(k), vector.Bytes) || v.IsAllNull()
}
