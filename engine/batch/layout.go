package batch

import (
	"fmt"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Slot is the index of a column in the batches of one pipeline.
type Slot int

// Origin specifies where a batch loads a column from if no operator has set it.
type Origin uint8

// The origins.
const (
	// Computed columns are always set by an operator.
	Computed Origin = iota
	// Scanned columns are read from Stored, at the current rows of the pipeline's source.
	Scanned
	// Buffered columns are read from Buffer, at the current rows of the pipeline's source.
	Buffered
	// Position columns hold the row numbers of the pipeline's source.
	Position
	// Fetched columns are read from Stored, at the row ids in RowSlot.
	Fetched
	// Gathered columns are read from Buffer, at the positions in RowSlot.
	Gathered
)

// Column describes a slot.
type Column struct {
	Type       types.T
	ValueRange ValueRange
	Origin     Origin
	Stored     *column.Column
	Buffer     *vector.Vector
	// RowSlot is also set for a Scanned column, whose row ids it holds.
	RowSlot Slot
}

// Layout lists the columns of a pipeline. It grows while the pipeline is built, and is immutable while it runs.
type Layout struct {
	columns []Column
	ids     []plan.ColID
	slots   []Slot
}

// Add appends a slot for c and returns it. It maps id to the slot unless id is plan.NoCol.
func (l *Layout) Add(id plan.ColID, c Column) Slot {
	if l.columns == nil {
		l.columns, l.ids, l.slots = make([]Column, 0, 4), make([]plan.ColID, 0, 8), make([]Slot, 0, 8)
	}
	l.columns = append(l.columns, c)
	slot := Slot(len(l.columns) - 1)
	l.AddAlias(id, slot)
	return slot
}

// AddAlias maps id to an existing slot.
func (l *Layout) AddAlias(id plan.ColID, slot Slot) {
	if id != plan.NoCol {
		l.ids, l.slots = append(l.ids, id), append(l.slots, slot)
	}
}

// FindSlot returns the slot that id was most recently mapped to. It panics if there is none, which indicates an invalid
// plan.
func (l *Layout) FindSlot(id plan.ColID) Slot {
	for i := len(l.ids) - 1; i >= 0; i-- {
		if l.ids[i] == id {
			return l.slots[i]
		}
	}
	panic(fmt.Sprintf("column %d is not in the pipeline's layout", id))
}

// FindSlots returns the slot of each id.
func (l *Layout) FindSlots(ids []plan.ColID) []Slot {
	slots := make([]Slot, len(ids))
	for i, id := range ids {
		slots[i] = l.FindSlot(id)
	}
	return slots
}

// GetColumn returns the description of slot. The pointer is valid until the next Add.
func (l *Layout) GetColumn(slot Slot) *Column { return &l.columns[slot] }

// Len returns the number of slots.
func (l *Layout) Len() int { return len(l.columns) }
