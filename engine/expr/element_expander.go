package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// ElementExpander pairs rows with the elements of their arrays, one batch of pairs at a time.
type ElementExpander struct {
	pairBatch        *batch.LazyBatch
	slot             batch.Slot
	arrays, elements *vector.Vector
	encoding         vector.Encoding
	view             vector.Vector
	rows             []int32
}

// NewElementExpander returns an expander that stores the elements in slot of layout.
func NewElementExpander(s *batch.Scratch, layout *batch.Layout, slot batch.Slot) *ElementExpander {
	return &ElementExpander{
		pairBatch: s.NewBatch(layout), slot: slot, arrays: s.NewVector(), elements: s.NewVector(),
		rows: s.NewSelectionVector()[:0], encoding: vector.Encoding(layout.GetColumn(slot).Type.Layout),
	}
}

// ExpandArrays calls visit with child batches of f that repeat each row for each element of its value in arrays. A row
// gets no more pairs once it is in skippedRows, which may be nil, and which visit may extend.
func (e *ElementExpander) ExpandArrays(
	f *batch.LazyBatch, arrays *vector.Vector, skippedRows []uint64, visit func(pairs *batch.LazyBatch) error,
) error {
	e.elements.Reset(e.encoding, vector.BatchSize)
	arrays = arrays.Flatten(e.arrays)
	for row, encoded := range arrays.Strs {
		if arrays.IsNull(row) {
			continue
		}
		array := types.ReadArray(encoded)
		for i := 0; i < array.Len() && (skippedRows == nil || !kernel.HasBit(skippedRows, row)); i++ {
			function.SetElement(e.elements, len(e.rows), array, i)
			e.rows = append(e.rows, int32(row))
			if len(e.rows) < vector.BatchSize {
				continue
			}
			if err := e.flush(f, visit); err != nil {
				return err
			}
		}
	}
	return e.flush(f, visit)
}

func (e *ElementExpander) flush(f *batch.LazyBatch, visit func(pairs *batch.LazyBatch) error) error {
	if len(e.rows) == 0 {
		return nil
	}
	e.view = e.elements.Slice(0, len(e.rows))
	e.pairBatch.SelectRows(f, kernel.Subset{Positions: e.rows})
	e.pairBatch.SetColumn(e.slot, &e.view)
	err := visit(e.pairBatch)
	e.rows = e.rows[:0]
	e.elements.Nulls = nil
	return err
}
