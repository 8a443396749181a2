package table

import (
	"slices"

	"github.com/coppicedb/coppice/engine/storage/column"
)

// Formats 1 and 2 have no row ids and no gaps. Their changes refer to positions, which replay must therefore preserve:
//
//   - Extended appends to the listed columns, if any, and overwrites words of the deletion bitmap.
//   - Replaced lists all columns, each of which may keep the rows that it had, and the whole deletion bitmap.
//   - Compacted removes the rows in Deleted and renumbers the others.
//
// Each row's id is its position.

// extendColumns prepends to each column of c the rows that it keeps from old, which may be nil.
func (c *Change) extendColumns(old *Version) error {
	for i := range c.Columns {
		change := &c.Columns[i]
		if change.KeptRowCount == 0 {
			continue
		}
		if old == nil || old.rowCount != change.KeptRowCount || !old.canStore(*change) {
			return errInconsistentChange
		}
		b := old.columns.get(change.ID).NewBuilder()
		for _, chunk := range change.Values.ListChunks() {
			if err := b.AppendChunk(chunk); err != nil {
				return err
			}
			b.DropIneffectiveDictionary()
		}
		change.Values = b.Build()
	}
	return nil
}

// HasSameReplacement reports whether c and other both replace a table by the same rows in the same chunks.
func (c *Change) HasSameReplacement(other *Change) bool {
	return c.Action == Replaced && other.Action == Replaced && c.RowCount == other.RowCount &&
		slices.Equal(c.Deleted, other.Deleted) &&
		slices.EqualFunc(c.Columns, other.Columns, func(a, b ColumnChange) bool {
			return a.ID == b.ID && a.KeptRowCount == 0 && b.KeptRowCount == 0 && a.Values.Kind() == b.Values.Kind() &&
				a.Values.SharesChunks(b.Values)
		})
}

func replayReplacement(h *Heap, old *Version, c *Change) (*Version, error) {
	if err := c.extendColumns(old); err != nil {
		return nil, err
	}
	return c.buildRows(h, nil, 0)
}

func (v *Version) replayExtension(c *Change) (*Version, error) {
	addedCount := c.RowCount - v.rowCount
	if addedCount < 0 || addedCount > 0 && len(c.Columns) != len(v.columns)-1 || c.hasInvalidWords() {
		return nil, errInconsistentChange
	}
	if err := c.extendColumns(v); err != nil {
		return nil, err
	}
	next, rowIDs := v.derive(), v.columns.getRowIDs().NewBuilder()
	rowIDs.AppendConsecutive(v.nextRowID, addedCount)
	next.columns = v.columns.with(storedColumn{id: rowIDColumn, Values: rowIDs.Build()})
	for _, change := range c.Columns {
		if !v.canStore(change) {
			return nil, errInconsistentChange
		}
		i, _ := next.columns.search(change.ID)
		next.columns[i].Values = change.Values.WithLedger(v.heap.ledger)
	}
	if slices.ContainsFunc(next.columns, func(stored storedColumn) bool { return stored.End() != c.RowCount }) {
		return nil, errInconsistentChange
	}
	visible := newVisibilityBuilder(v.visibility)
	visible.grow(c.RowCount)
	for _, w := range c.Deleted {
		visible.setWord(w.Index, w.Bits)
	}
	next.visibility, next.storedRowCount, next.nextRowID = visible.build(), c.RowCount, int64(c.RowCount)
	return next, nil
}

func (v *Version) replayCompaction(c *Change) (*Version, error) {
	b := newVisibilityBuilder(noRows)
	b.grow(v.rowCount)
	for _, w := range c.Deleted {
		if w.Index <= v.rowCount/64 {
			b.setWord(w.Index, w.Bits&computeRangeMask(w.Index, 0, v.rowCount))
		}
	}
	retained := b.build()
	plan := newSegmentPlan(v, retained, slices.Repeat([]bool{true}, v.columns.getRowIDs().SegmentCount()), 0)
	next, err := plan.execute()
	if err != nil {
		return nil, err
	}
	if next.rowCount != c.RowCount || next.visibleCount != v.visibleCount {
		return nil, errInconsistentChange
	}
	rowIDs := column.NewBuilder(column.KindInt, v.heap.ledger)
	rowIDs.AppendConsecutive(0, c.RowCount)
	next.columns, next.nextRowID = next.columns.with(storedColumn{id: rowIDColumn, Values: rowIDs.Build()}),
		int64(c.RowCount)
	return next, nil
}
