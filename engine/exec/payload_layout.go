package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
)

// payloadLayout lists the slots that are materialized at the end of a pipeline, and maps the next pipeline's columns to
// those copies. With late materialization, a stored column is represented by its row id and fetched on demand.
type payloadLayout struct {
	source *batch.Layout
	slots  []batch.Slot
	cols   []payloadColumn
}

type payloadColumn struct {
	id plan.ColID
	batch.Column
	// index is that of the copy with the column's values or, if Stored is set, its row ids.
	index int
}

// materializationPolicy selects the stored columns that use late materialization.
type materializationPolicy uint8

const (
	// lateIfWide is for rows that are read often. It copies integer-encoded columns, which are faster to read from a
	// compact buffer.
	lateIfWide materializationPolicy = iota
	alwaysLate
)

// addSlot adds slot to the copied slots if it is absent, and returns the index of its copy.
func (c *payloadLayout) addSlot(slot batch.Slot) int {
	index := slices.Index(c.slots, slot)
	if index < 0 {
		index = len(c.slots)
		c.slots = append(c.slots, slot)
	}
	return index
}

// addColumns makes cols available to the next pipeline.
func (c *payloadLayout) addColumns(cols plan.ColSet, policy materializationPolicy) {
	for id := range cols.All() {
		slot := c.source.FindSlot(id)
		col := payloadColumn{id: id, Column: *c.source.GetColumn(slot)}
		if col.Stored != nil && !slices.Contains(c.slots, slot) && (policy == alwaysLate || !col.ValueRange.Bounded) {
			col.index = c.addSlot(col.RowSlot)
		} else {
			col.Stored = nil
			col.index = c.addSlot(slot)
		}
		c.cols = append(c.cols, col)
	}
}

// addToLayout adds one slot per copy, as returned by describe, followed by the late-materialized columns. It returns
// the first copy's slot. The copies' slots are consecutive.
func (c *payloadLayout) addToLayout(
	to *batch.Layout, nullable bool, describe func(index int, described batch.Column) batch.Column,
) batch.Slot {
	first := batch.Slot(to.Len())
	for index, slot := range c.slots {
		source := c.source.GetColumn(slot)
		described := describe(index, batch.Column{Type: source.Type, ValueRange: source.ValueRange})
		described.ValueRange.NotNull = described.ValueRange.NotNull && !nullable
		to.Add(plan.NoCol, described)
	}
	for _, col := range c.cols {
		copySlot := first + batch.Slot(col.index)
		if col.Stored == nil {
			to.AddAlias(col.id, copySlot)
			continue
		}
		col.ValueRange.NotNull = col.ValueRange.NotNull && !nullable
		to.Add(col.id, batch.Column{
			Type: col.Type, ValueRange: col.ValueRange, Origin: batch.Fetched, Stored: col.Stored, RowSlot: copySlot,
		})
	}
	return first
}

// newLayout returns a layout whose first slots an operator fills with the copies.
func (c *payloadLayout) newLayout() *batch.Layout {
	layout := new(batch.Layout)
	c.addToLayout(layout, false, func(_ int, described batch.Column) batch.Column { return described })
	return layout
}
