package decimal

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"
)

// Batch stores numerics as separate coefficient and scale arrays, so that a vectorized operation is a few short loops.
// These are several times faster than one long loop with a serial dependency chain.
//
// An operation computes the results of common magnitudes and marks the other rows as pending. The caller computes those
// with the methods of [Decimal] and stores them with [Batch.Set].
type Batch struct {
	coefficients []int64
	scales       []uint8
	// constant is true if all rows have the same value.
	constant bool
	// wideValues holds the values that were stored with Set and do not fit in coefficients.
	wideValues []rowValue

	estimates     []estimate
	leadingGroups []int32
}

type rowValue struct {
	row   int
	value Decimal
}

// pendingScale is the sentinel scale of a row whose value is not in coefficients.
const pendingScale = 255

func resizeSlice[E any](s []E, n int) []E { return slices.Grow(s[:0], n)[:n] }

// Reset resizes b to n rows with unspecified values.
func (b *Batch) Reset(n int) {
	b.coefficients, b.scales = resizeSlice(b.coefficients, n), resizeSlice(b.scales, n)
	b.wideValues = b.wideValues[:0]
	b.constant = false
}

// LoadFixedPoint loads coefficients, which all have scale, into b. constant is true if they are known to be equal.
func (b *Batch) LoadFixedPoint(coefficients []int64, scale int32, constant bool) {
	b.Reset(len(coefficients))
	copy(b.coefficients, coefficients)
	b.scales[0] = uint8(scale)
	b.constant = constant
	broadcastFirst(b.scales)
}

// broadcastFirst copies the first element of s to the others.
func broadcastFirst[E any](s []E) {
	for filledCount := 1; filledCount < len(s); filledCount *= 2 {
		copy(s[filledCount:], s[:filledCount])
	}
}

// LoadEncoded decodes encodings into b. A row that is not in the fixed-point encoding is marked as pending.
func (b *Batch) LoadEncoded(encodings []string) {
	b.Reset(len(encodings))
	for i, encoded := range encodings {
		coefficient, scale, ok := DecodeFixedPoint(encoded)
		if !ok {
			scale = pendingScale
		}
		b.coefficients[i], b.scales[i] = coefficient, uint8(scale)
	}
}

// Set stores d at index row. It may be called at most once per row.
func (b *Batch) Set(row int, d Decimal) {
	coefficient, scale, ok := d.ToFixedPoint()
	if !ok || scale == pendingScale {
		scale = pendingScale
		b.wideValues = append(b.wideValues, rowValue{row, d})
	}
	b.coefficients[row], b.scales[row] = coefficient, uint8(scale)
}

// IteratePendingRows yields the indexes of the rows that the last operation did not compute.
func (b *Batch) IteratePendingRows(yield func(row int) bool) {
	// The operation appended wideValues in row order.
	computed := b.wideValues
	for row := 0; ; row++ {
		skipped := bytes.IndexByte(b.scales[row:], pendingScale)
		if row += skipped; skipped < 0 {
			return
		}
		if len(computed) > 0 && computed[0].row == row {
			computed = computed[1:]
		} else if !yield(row) {
			return
		}
	}
}

// StoreFixedPoint copies the coefficients to dst if all rows have the same scale. It ignores each row i for which
// nulls[i] is true; nulls may be nil.
func (b *Batch) StoreFixedPoint(dst []int64, nulls []bool) (scale int32, ok bool) {
	var commonScale uint8
	if first := slices.Index(nulls, false); nulls == nil || first >= 0 {
		commonScale = b.scales[max(first, 0)]
	}
	for i, null := range nulls {
		if null {
			b.coefficients[i], b.scales[i] = 0, commonScale
		}
	}
	if commonScale == pendingScale || bytes.Count(b.scales, []byte{commonScale}) != len(b.scales) {
		return 0, false
	}
	copy(dst, b.coefficients)
	return int32(commonScale), true
}

// EncodedSize returns the buffer capacity in bytes that StoreEncoded requires, unless a value has more than 38 digits.
func (b *Batch) EncodedSize() int { return len(b.scales)*FixedPointSize + len(b.wideValues)*Int128Size }

// StoreEncoded stores the encodings in dst, and returns the buffer to which it appended their bytes.
func (b *Batch) StoreEncoded(dst []string, buffer []byte) []byte {
	start := len(buffer)
	buffer = slices.Grow(buffer, b.EncodedSize())[:start+len(dst)*FixedPointSize]
	coefficients, scales := b.coefficients[:len(dst)], b.scales[:len(dst)]
	for i := range dst {
		encoding := (*[FixedPointSize]byte)(buffer[start+i*FixedPointSize:])
		encoding[0], encoding[1] = tagFixedPoint, scales[i]
		binary.LittleEndian.PutUint64(encoding[2:], uint64(coefficients[i]))
		dst[i] = unsafe.String(&encoding[0], FixedPointSize)
	}
	for _, wide := range b.wideValues { // if buffer is reallocated, earlier strings still reference the old array
		start = len(buffer)
		buffer = wide.value.AppendEncoded(buffer)
		dst[wide.row] = unsafe.String(&buffer[start], len(buffer)-start)
	}
	return buffer
}
