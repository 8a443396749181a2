package batch

import (
	"math"
	"sync"

	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// ValueRange describes a column's possible values before execution. The zero value permits any value.
type ValueRange struct {
	// Bounded guarantees that every vector has this integer-based Encoding, Scale and Dict, and that every non-NULL
	// integer is between Lo and Hi.
	Bounded  bool
	Encoding vector.Encoding
	Scale    int32
	Dict     *vector.Dict
	Lo, Hi   int64
	NotNull  bool
}

// GetStoredRange returns the value range of a stored column, from its zone maps.
func GetStoredRange(c *column.Column) ValueRange {
	s := c.Summary()
	valueRange := ValueRange{NotNull: s.NullCount == 0}
	if s.Uniform && s.Encoding.UsesInts() {
		valueRange.Bounded, valueRange.Encoding, valueRange.Scale = true, s.Encoding, s.Scale
		valueRange.Lo, valueRange.Hi = s.Min, s.Max
		valueRange.Dict = s.Dict
	}
	return valueRange
}

// ComputeVectorRange returns the value range of v.
func ComputeVectorRange(v *vector.Vector) ValueRange {
	valueRange := ValueRange{NotNull: v.Nulls == nil}
	if v.Encoding.UsesInts() {
		valueRange.Bounded, valueRange.Encoding, valueRange.Scale, valueRange.Dict = true, v.Encoding, v.Scale, v.Dict
		valueRange.Lo, valueRange.Hi = keys.ComputeBounds(v.Ints, v.Nulls)
	}
	return valueRange
}

// NewBooleanRange returns the value range of a boolean.
func NewBooleanRange(notNull bool) ValueRange {
	return ValueRange{Bounded: true, Encoding: vector.Int, Hi: 1, NotNull: notNull}
}

// Union returns a value range that contains the values of both the receiver and other.
func (valueRange ValueRange) Union(other ValueRange) ValueRange {
	valueRange.NotNull = valueRange.NotNull && other.NotNull
	if !valueRange.Bounded || !other.Bounded || valueRange.Encoding != other.Encoding ||
		valueRange.Scale != other.Scale || valueRange.Dict != other.Dict {
		return ValueRange{NotNull: valueRange.NotNull}
	}
	valueRange.Lo, valueRange.Hi = min(valueRange.Lo, other.Lo), max(valueRange.Hi, other.Hi)
	return valueRange
}

// Size returns the number of possible values, including NULL. It is a float so that products cannot overflow.
func (valueRange ValueRange) Size() float64 {
	if !valueRange.Bounded {
		return math.Inf(1)
	}
	size := float64(keys.ComputeSpan(valueRange.Lo, valueRange.Hi))
	if !valueRange.NotNull || size == 0 {
		size++
	}
	return size
}

// ResetVector resets v to n unspecified values of type t in the range's encoding.
func (valueRange ValueRange) ResetVector(v *vector.Vector, t types.T, n int) {
	if !valueRange.Bounded {
		v.Reset(vector.Encoding(t.Layout), n)
		return
	}
	v.Reset(valueRange.Encoding, n)
	v.Scale, v.Dict, v.Bits = valueRange.Scale, valueRange.Dict, 0
	if valueRange.Lo <= valueRange.Hi {
		v.Bits = vector.ComputeBits(valueRange.Lo, valueRange.Hi)
	}
}

// MixedRadix numbers the combinations of values from bounded ranges. NULL is the highest digit of each.
type MixedRadix []ValueRange

// Size returns the number of combinations.
func (r MixedRadix) Size() float64 {
	size := 1.0
	for _, valueRange := range r {
		size *= valueRange.Size()
	}
	return size
}

func (valueRange ValueRange) getDigitRange() (lo, count int64) {
	if valueRange.Lo > valueRange.Hi {
		return 0, 1
	}
	count = valueRange.Hi - valueRange.Lo + 1
	if !valueRange.NotNull {
		count++
	}
	return valueRange.Lo, count
}

var digitBuffers = sync.Pool{New: func() any { return new([vector.BatchSize]int64) }}

// Pack stores the number of each row's combination of columns in dst. Size must be below 2^63.
func (r MixedRadix) Pack(dst []int64, columns []*vector.Vector) {
	if len(columns) == 0 {
		clear(dst)
	}
	filled := digitBuffers.Get().(*[vector.BatchSize]int64)
	defer digitBuffers.Put(filled)
	for i, values := range columns {
		lo, count := r[i].getDigitRange()
		for first := 0; first < len(dst); {
			digits := values.Ints[first:len(dst)]
			if values.Nulls != nil {
				digits = filled[:min(len(filled), len(digits))]
				kernel.ReplaceFlagged(digits, values.Ints[first:], values.Nulls[first:], lo+count-1)
			}
			if out := dst[first : first+len(digits)]; i == 0 {
				kernel.MultiplyAddInts(out, digits, 1, -lo)
			} else {
				kernel.AppendDigit(out, digits, count, lo)
			}
			first += len(digits)
		}
	}
}

// Unpack stores the combinations numbered from first in columns, which ResetVector must have sized.
func (r MixedRadix) Unpack(columns []*vector.Vector, first int64) {
	stride := int64(1)
	for i := len(r) - 1; i >= 0; i-- {
		lo, count := r[i].getDigitRange()
		for row := range columns[i].Ints {
			digit := (first + int64(row)) / stride % count
			columns[i].Ints[row] = lo + digit
			if r[i].Lo > r[i].Hi || !r[i].NotNull && digit == count-1 {
				columns[i].SetNull(row)
			}
		}
		stride *= count
	}
}
