package exec

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// rowBuffer holds materialized rows, with one vector per slot of its payload layout.
type rowBuffer struct {
	*payloadLayout
	ex       *executor
	budget   *memory.Budget
	rowCount int
	vectors  []vector.Vector
	// textBytes is the memory reserved for values that are not in pooled allocations.
	textBytes int64
}

func (ex *executor) newRowBuffer(c *payloadLayout) *rowBuffer {
	b := &rowBuffer{payloadLayout: c, ex: ex, budget: ex.budget, vectors: make([]vector.Vector, len(c.slots))}
	for index, slot := range c.slots {
		column := c.source.GetColumn(slot)
		column.ValueRange.ResetVector(&b.vectors[index], column.Type, 0)
	}
	return b
}

var errTooManyRows = pgerr.New(pgerr.ProgramLimitExceeded,
	"an intermediate result has more than %d rows", math.MaxInt32)

// ensureCapacity reserves the memory to append src to dst, with capacity for rows more rows.
func (b *rowBuffer) ensureCapacity(dst, src *vector.Vector, rows int) (err error) {
	if b.rowCount+rows > math.MaxInt32 {
		return errTooManyRows
	}
	switch isCompatible := b.rowCount == 0 || dst.HasSameEncoding(src); {
	case isCompatible && src.Encoding.UsesInts():
		dst.Ints, err = memory.GrowSlice(b.budget, dst.Ints, b.rowCount+rows)
	case isCompatible && src.Encoding == vector.Float:
		dst.Floats, err = memory.GrowSlice(b.budget, dst.Floats, b.rowCount+rows)
	case isCompatible && src.Encoding == vector.Int128:
		dst.Int128s, err = memory.GrowSlice(b.budget, dst.Int128s, b.rowCount+rows)
	default:
		if err = b.reserveText(src.Size() + 16*int64(src.Len())); err == nil && b.rowCount == 0 {
			dst.Strs = slices.Grow(dst.Strs[:0], rows)
		}
	}
	return err
}

// appendBatch copies the rows of f.
func (b *rowBuffer) appendBatch(f *batch.LazyBatch) error {
	for index, slot := range b.slots {
		v := f.LoadColumn(slot)
		if err := b.ensureCapacity(&b.vectors[index], v, f.Rows); err != nil {
			return err
		}
		b.vectors[index].Append(v)
	}
	b.rowCount += f.Rows
	return nil
}

// appendVectors copies rows rows from the vectors that getColumn returns. It reserves capacity for at least minCapacity
// rows.
func (b *rowBuffer) appendVectors(rows, minCapacity int, getColumn func(index int) *vector.Vector) error {
	for index := range b.vectors {
		v := getColumn(index)
		if err := b.ensureCapacity(&b.vectors[index], v, max(rows, minCapacity)); err != nil {
			return err
		}
		b.vectors[index].Append(v)
	}
	b.rowCount += rows
	return nil
}

// clear removes the rows and retains the capacity.
func (b *rowBuffer) clear() {
	for index := range b.vectors {
		b.vectors[index].ResetLike(&b.vectors[index], 0)
	}
	b.budget.Release(b.textBytes)
	b.rowCount, b.textBytes = 0, 0
}

// free releases the buffer's memory.
func (b *rowBuffer) free() {
	for index := range b.vectors {
		memory.FreeSlice(b.budget, b.vectors[index].Ints)
		memory.FreeSlice(b.budget, b.vectors[index].Floats)
		memory.FreeSlice(b.budget, b.vectors[index].Int128s)
	}
	b.budget.Release(b.textBytes)
	b.vectors, b.textBytes = nil, 0
}

func (b *rowBuffer) size() int64 {
	size := b.textBytes
	for index := range b.vectors {
		v := &b.vectors[index]
		size += 8 * int64(cap(v.Ints)+cap(v.Floats)+2*cap(v.Int128s))
	}
	return size
}

// describeColumn returns column backed by the vector at index, with its value range refined from the buffered values.
func (b *rowBuffer) describeColumn(index int, column batch.Column) batch.Column {
	column.Buffer = &b.vectors[index]
	if !column.ValueRange.Bounded || b.rowCount > 0 && b.rowCount <= b.ex.thresholds.MaxRangeRefreshRows {
		column.ValueRange = batch.ComputeVectorRange(column.Buffer)
	}
	column.ValueRange.NotNull = column.Buffer.Nulls == nil
	return column
}

// allocateColumn sets the vector at index to rows uninitialized values in the encoding of prototype.
func (b *rowBuffer) allocateColumn(index int, prototype *vector.Vector, rows int) (err error) {
	v := &b.vectors[index]
	switch prototype.Encoding {
	case vector.Float:
		v.Floats, err = memory.AllocUninitialized[float64](b.budget, rows)
	case vector.Int128:
		v.Int128s, err = memory.AllocUninitialized[types.Int128](b.budget, rows)
	case vector.Bytes:
		err = b.reserveText(16 * int64(rows))
	default:
		v.Ints, err = memory.AllocUninitialized[int64](b.budget, rows)
	}
	if err == nil {
		v.ResetLike(prototype, rows)
	}
	return err
}

func (b *rowBuffer) reserveText(size int64) error {
	err := b.budget.Reserve(size)
	if err == nil {
		b.textBytes += size
	}
	return err
}

// takeTextReservation transfers the reservation for the strings of other to b, which now references them.
func (b *rowBuffer) takeTextReservation(other *rowBuffer) {
	b.textBytes, other.textBytes = b.textBytes+other.textBytes, 0
}

// gatherRows fills f, which has the payload's layout, with the rows selected by sel.
func (b *rowBuffer) gatherRows(f *batch.LazyBatch, sel vector.SelectionVector) {
	f.BeginRoot(0, len(sel))
	for index := range b.vectors {
		f.AllocateColumn(batch.Slot(index)).Gather(&b.vectors[index], sel)
	}
}

// newScanPipeline returns a pipeline over the buffer's rows.
func (b *rowBuffer) newScanPipeline() *pipeline {
	layout := new(batch.Layout)
	b.addToLayout(layout, false, func(index int, column batch.Column) batch.Column {
		column.Origin = batch.Buffered
		return b.describeColumn(index, column)
	})
	return b.ex.scanPositions(layout, b.rowCount)
}

// attachColumns adds the buffer's columns to a layout, to be gathered at the positions in slot row. It returns the
// first new slot.
func (b *rowBuffer) attachColumns(to *batch.Layout, row batch.Slot, nullable bool) batch.Slot {
	return b.addToLayout(to, nullable, func(index int, column batch.Column) batch.Column {
		column.Origin, column.RowSlot = batch.Gathered, row
		return b.describeColumn(index, column)
	})
}

// newRowListLayout returns a layout with one slot, which holds the row ids or positions in rows.
func newRowListLayout(rows []int64) (*batch.Layout, batch.Slot) {
	layout := new(batch.Layout)
	list := &vector.Vector{Bits: 31, Ints: rows}
	slot := layout.Add(plan.NoCol, batch.Column{
		Type: types.Int8, ValueRange: batch.ValueRange{NotNull: true}, Origin: batch.Buffered, Buffer: list,
	})
	return layout, slot
}

// newOrderedPipeline returns a pipeline over the buffer's rows at the positions in rows.
func (b *rowBuffer) newOrderedPipeline(rows []int64) *pipeline {
	layout, row := newRowListLayout(rows)
	b.attachColumns(layout, row, false)
	return b.ex.scanPositions(layout, len(rows))
}
