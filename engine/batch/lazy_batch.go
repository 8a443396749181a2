// Package batch implements late materialization for the batches that flow through a pipeline.
//
// A [LazyBatch] starts with no columns. A filter or join copies no columns: it creates a child batch with a selection
// vector over its parent. A column is loaded on first access, and only for the rows of the batch that is accessed. It
// is gathered from the nearest ancestor that has it, or else read from the origin recorded in the pipeline's [Layout].
//
// Batches and their vectors belong to one worker's [Scratch] and are reused. Start with lazy_batch.go.
package batch

import (
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// LazyBatch is a batch of rows whose columns are loaded on demand.
type LazyBatch struct {
	Rows int

	layout  *Layout
	scratch *Scratch
	// loaded has the columns available for the current rows, and outputVectors the reusable vectors to load them into.
	loaded, outputVectors []*vector.Vector
	views                 []vector.Vector

	// A root batch has the source's rows starting at first. Any other batch has a subset of its parent's rows.
	first  int
	parent *LazyBatch
	subset kernel.Subset
	depth  int
	// composed[d], if not empty, caches this batch's selection vector relative to the ancestor at depth d.
	composed [][]int32
}

func (b *LazyBatch) reset(rows, depth int) {
	b.Rows, b.depth = rows, depth
	if n := b.layout.Len(); len(b.loaded) < n {
		b.loaded, b.outputVectors = vector.ExtendSlice(b.loaded, n), vector.ExtendSlice(b.outputVectors, n)
	}
	clear(b.loaded)
	for d := range b.composed {
		b.composed[d] = b.composed[d][:0]
	}
}

// BeginRoot resets b to a root batch of the source's rows starting at first.
func (b *LazyBatch) BeginRoot(first, rows int) {
	b.reset(rows, 0)
	b.first, b.parent = first, nil
}

// FillRoot resets b to a root batch whose first slots hold columns.
func (b *LazyBatch) FillRoot(rows int, columns []*vector.Vector) {
	b.BeginRoot(0, rows)
	copy(b.loaded, columns)
}

// SelectRows resets b to the rows of parent in subset, which may repeat. subset must not change while b is in use.
func (b *LazyBatch) SelectRows(parent *LazyBatch, subset kernel.Subset) {
	b.reset(len(subset.Positions), parent.depth+1)
	b.parent, b.subset = parent, subset
}

// SetColumn sets the values of slot for the current rows.
func (b *LazyBatch) SetColumn(slot Slot, v *vector.Vector) { b.loaded[slot] = v }

// AllocateColumn sets slot to a reusable vector of the batch, and returns it for the caller to fill.
func (b *LazyBatch) AllocateColumn(slot Slot) *vector.Vector {
	if b.outputVectors[slot] == nil {
		b.outputVectors[slot] = b.scratch.NewVector()
	}
	b.loaded[slot] = b.outputVectors[slot]
	return b.outputVectors[slot]
}

// GetLoadedColumn returns the values of slot if they are loaded, and otherwise nil. Unlike LoadColumn, it is inlined.
func (b *LazyBatch) GetLoadedColumn(slot Slot) *vector.Vector { return b.loaded[slot] }

// LoadColumn returns the values of slot, and loads them if necessary.
func (b *LazyBatch) LoadColumn(slot Slot) *vector.Vector {
	if v := b.loaded[slot]; v != nil {
		return v
	}
	root := b
	for root.parent != nil {
		root = root.parent
		if v := root.loaded[slot]; v != nil {
			b.AllocateColumn(slot).GatherSubset(v, b.composeSelection(root))
			return b.loaded[slot]
		}
	}
	if b == root {
		b.loadContiguous(slot)
	} else {
		b.loadSelectedRows(slot, root)
	}
	return b.loaded[slot]
}

// LoadColumns stores the values of each of slots in dst, and returns it.
func (b *LazyBatch) LoadColumns(dst []*vector.Vector, slots []Slot) []*vector.Vector {
	dst = dst[:0]
	for _, slot := range slots {
		dst = append(dst, b.LoadColumn(slot))
	}
	return dst
}

// composeSelection returns the rows of b as a subset of the rows of ancestor.
func (b *LazyBatch) composeSelection(ancestor *LazyBatch) kernel.Subset {
	if b.parent == ancestor {
		return b.subset
	}
	b.composed = vector.ExtendSlice(b.composed, b.depth)
	positions := b.composed[ancestor.depth]
	if len(positions) == 0 {
		parentPositions := b.parent.composeSelection(ancestor).Positions
		positions = vector.ResizeSlice(positions, b.Rows)
		for i, position := range b.subset.Positions {
			positions[i] = parentPositions[position]
		}
		b.composed[ancestor.depth] = positions
	}
	return kernel.Subset{Positions: positions}
}

func (b *LazyBatch) loadContiguous(slot Slot) {
	switch c := b.layout.GetColumn(slot); c.Origin {
	case Scanned:
		c.Stored.Read(b.first, b.Rows, b.AllocateColumn(slot))
	case Buffered:
		b.views = vector.ExtendSlice(b.views, len(b.loaded))
		b.views[slot] = c.Buffer.Slice(b.first, b.first+b.Rows)
		b.loaded[slot] = &b.views[slot]
	case Position:
		kernel.FillSequence(vector.ResetValues[int64](b.AllocateColumn(slot), b.Rows), int64(b.first))
	default:
		b.loadByRowID(slot, c)
	}
}

func (b *LazyBatch) loadSelectedRows(slot Slot, root *LazyBatch) {
	switch c := b.layout.GetColumn(slot); c.Origin {
	case Scanned:
		c.Stored.ReadSubset(root.first, b.composeSelection(root), b.AllocateColumn(slot))
	case Buffered:
		slice := c.Buffer.Slice(root.first, root.first+root.Rows)
		b.AllocateColumn(slot).GatherSubset(&slice, b.composeSelection(root))
	case Position:
		positions := vector.ResetValues[int64](b.AllocateColumn(slot), b.Rows)
		for i, position := range b.composeSelection(root).Positions {
			positions[i] = int64(root.first + int(position))
		}
	default:
		b.loadByRowID(slot, c)
	}
}

func (b *LazyBatch) loadByRowID(slot Slot, c *Column) {
	if c.Origin == Computed {
		panic("a computed column was read before it was computed")
	}
	rows := b.LoadColumn(c.RowSlot)
	ids := rows.Ints
	if rows.Nulls != nil {
		ids = b.scratch.getRowIDBuffer(len(ids))
		kernel.ReplaceFlagged(ids, rows.Ints, rows.Nulls, -1)
	}
	if c.Origin == Fetched {
		c.Stored.Gather(ids, b.AllocateColumn(slot))
		return
	}
	positions := b.scratch.getPositionBuffer(len(ids))
	kernel.NarrowInts(positions, ids, 0)
	if rows.Nulls != nil {
		b.AllocateColumn(slot).GatherOrNull(c.Buffer, positions)
	} else {
		b.AllocateColumn(slot).Gather(c.Buffer, positions)
	}
}

// Narrower creates child batches from selection masks.
type Narrower struct {
	child *LazyBatch
	sel   []int32
}

// Narrow returns the rows of b in mask: b itself if that is all rows, and nil if it is none. mask must not change while
// the result is in use.
func (n *Narrower) Narrow(b *LazyBatch, mask []uint64) *LazyBatch {
	switch kernel.CountBits(mask) {
	case 0:
		return nil
	case b.Rows:
		return b
	}
	if n.child == nil {
		n.child, n.sel = b.scratch.NewBatch(b.layout), b.scratch.NewSelectionVector()
	}
	n.child.SelectRows(b, kernel.Subset{Positions: kernel.ExtractPositions(n.sel, mask), Mask: mask})
	return n.child
}

// Positions returns the selection vector of a non-root batch, relative to its parent.
func (b *LazyBatch) Positions() []int32 { return b.subset.Positions }
