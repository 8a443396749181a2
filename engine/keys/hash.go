package keys

import (
	"math/bits"
	"unsafe"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Hasher hashes keys that cannot be packed into an integer. Equal rows, including NULLs, have equal hashes in any
// vector encoding. A hash table must still compare the keys.
type Hasher struct {
	Columns []Column
	decoded vector.Vector
	key     []byte
}

const (
	seed = 0x5851F42D4C957F2D
	// nullHash is the value hashed for a NULL.
	nullHash = ^uint64(seed)
)

func hashInt128(w types.Int128) uint64 { return uint64(mixHash(mixHash(seed, w.Hi), w.Lo)) }

func mixHash(hash int64, value uint64) int64 {
	hi, lo := bits.Mul64(uint64(hash)^value, 0x9E3779B97F4A7C15)
	return int64(hi ^ lo)
}

// HashRows stores the hash of each row of columns in hashes.
func (h *Hasher) HashRows(hashes []int64, columns []*vector.Vector) {
	for i := range hashes {
		hashes[i] = seed
	}
	for c, v := range columns {
		column := &h.Columns[c]
		if v.Encoding == vector.Dictionary && !column.AsInts {
			v = v.Flatten(&h.decoded)
		}
		if v.Nulls == nil && (v.Encoding == vector.Int || column.AsInts) {
			for i, value := range v.Ints[:len(hashes)] {
				hashes[i] = mixHash(hashes[i], uint64(value))
			}
			continue
		}
		if v.Nulls == nil && v.Encoding == vector.Int128 && column.Type.HasLayoutOrder() {
			for i, value := range v.Int128s[:len(hashes)] {
				hashes[i] = mixHash(hashes[i], hashInt128(value))
			}
			continue
		}
		if v.Nulls == nil && v.Encoding == vector.Float {
			for i, value := range v.Floats[:len(hashes)] {
				hashes[i] = mixHash(hashes[i], uint64(types.ComputeFloatKey(value)))
			}
			continue
		}
		if v.Encoding == vector.Int || column.AsInts {
			for i, null := range v.Nulls[:len(hashes)] {
				value := uint64(v.Ints[i])
				hashes[i] = mixHash(hashes[i], value^(value^nullHash)&-kernel.BoolToBit(null))
			}
			continue
		}
		if v.Encoding == vector.Bytes {
			kernel.PrefetchText(v.Strs)
		}
		hashRow := h.newValueHasher(column, v)
		for i := range hashes {
			if v.IsNull(i) {
				hashes[i] = mixHash(hashes[i], nullHash)
			} else {
				hashes[i] = mixHash(hashes[i], hashRow(i))
			}
		}
	}
}

func (h *Hasher) newValueHasher(column *Column, v *vector.Vector) func(row int) uint64 {
	switch t := column.Type; {
	case v.Encoding == vector.Float:
		return func(row int) uint64 { return uint64(types.ComputeFloatKey(v.Floats[row])) }
	case v.Encoding == vector.FixedPoint:
		return func(row int) uint64 { return hashFixedPoint(v.Ints[row], v.Scale) }
	case t.Is(types.Numeric):
		return func(row int) uint64 { return h.hashNumeric(v.Strs[row]) }
	case !t.HasLayoutOrder():
		return func(row int) uint64 {
			h.key = t.AppendKey(h.key[:0], v.GetValue(row))
			return hashBytes(h.key)
		}
	case v.Encoding == vector.Int128:
		return func(row int) uint64 { return hashInt128(v.Int128s[row]) }
	default:
		return func(row int) uint64 { return vector.HashString(v.Strs[row]) }
	}
}

func hashBytes(data []byte) uint64 {
	return vector.HashString(unsafe.String(unsafe.SliceData(data), len(data)))
}

// hashFixedPoint removes trailing zeros, so that 1.50 and 1.5 have the same hash.
func hashFixedPoint(coefficient int64, scale int32) uint64 {
	for scale > 0 && coefficient%10 == 0 {
		coefficient, scale = coefficient/10, scale-1
	}
	return uint64(mixHash(seed+int64(scale)<<56, uint64(coefficient)))
}

func (h *Hasher) hashNumeric(encoded string) uint64 {
	if coefficient, scale, ok := decimal.DecodeFixedPoint(encoded); ok {
		return hashFixedPoint(coefficient, scale)
	}
	trimmed := decimal.Decode(encoded).TrimScale()
	if coefficient, scale, ok := trimmed.ToFixedPoint(); ok {
		return hashFixedPoint(coefficient, scale)
	}
	h.key = trimmed.AppendKey(h.key[:0])
	return hashBytes(h.key)
}
