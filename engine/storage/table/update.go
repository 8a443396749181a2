package table

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Update assigns new values in place to some columns of a batch of rows.
type Update struct {
	// RowIDs are distinct. Each of Columns, which may be empty, has a value for each.
	RowIDs  *column.Values
	Columns []ColumnChange
	// serial determines the generations of the updated columns.
	serial uint64
}

// updateGroupRows is the number of rows whose updates are sorted and applied together. It bounds the temporary memory.
const updateGroupRows = 1 << 17

// columnUpdate is the new values of one column, at the positions rows.
type columnUpdate struct {
	id     ColumnID
	serial uint64
	rows   []int64
	values vector.Vector
}

// deriveGeneration returns the generation of a column of the given one after u. It is the same for a transaction's
// overlay and for its commit, so an index that the transaction has built remains valid.
func (u *columnUpdate) deriveGeneration(generation uint64) uint64 {
	return (generation^generation>>32)*0x9E3779B97F4A7C15 + u.serial
}

// appendRows adds rows, of at most capacity in total, and returns their copy.
func (u *columnUpdate) appendRows(rows []int64, capacity int) []int64 {
	first := len(u.rows)
	u.rows = append(slices.Grow(u.rows, capacity-first), rows...)
	return u.rows[first:]
}

// sortRows sorts the update by position, and keeps the last value of each row. It has no values for updateCountColumn.
func (u *columnUpdate) sortRows() {
	isAscending := true
	for i := 1; i < len(u.rows) && isAscending; i++ {
		isAscending = u.rows[i-1] < u.rows[i]
	}
	if isAscending {
		return
	}
	for i := range u.rows {
		u.rows[i] = u.rows[i]<<32 | int64(i)
	}
	slices.Sort(u.rows)
	var order vector.SelectionVector
	for i, entry := range u.rows {
		if i+1 == len(u.rows) || entry>>32 != u.rows[i+1]>>32 {
			u.rows[len(order)] = entry >> 32
			order = append(order, int32(entry))
		}
	}
	u.rows = u.rows[:len(order)]
	if u.id != updateCountColumn {
		unsorted := u.values
		u.values = vector.Vector{}
		u.values.Gather(&unsorted, order)
	}
}

// visitUpdates calls visit with the sorted values of each column, for consecutive groups of updates. The update of
// updateCountColumn lists all rows of a group.
func (v *Version) visitUpdates(updates []Update, visit func(*columnUpdate) error) error {
	searcher := v.columns.getRowIDs().NewSearcher()
	var batch vector.Vector
	group := append(make([]columnUpdate, 0, 1+len(updates[0].Columns)), columnUpdate{id: updateCountColumn})
	for len(updates) > 0 {
		updateCount, rowCount := 0, 0
		for ; updateCount < len(updates) && rowCount < updateGroupRows; updateCount++ {
			rowCount += updates[updateCount].RowIDs.End()
		}
		for i := range group {
			group[i].rows = group[i].rows[:0]
		}
		for _, update := range updates[:updateCount] {
			rowIDs := update.RowIDs.GetChunk(0)
			rowIDs.Read(0, rowIDs.RowCount, &batch)
			if !searcher.ConvertToPositions(batch.Ints, rowIDs.Min, rowIDs.Max) {
				return errInconsistentChange
			}
			rows := group[0].appendRows(batch.Ints, rowCount)
			for _, c := range update.Columns {
				i := slices.IndexFunc(group, func(u columnUpdate) bool { return u.id == c.ID })
				if i < 0 {
					i, group = len(group), append(group, columnUpdate{id: c.ID})
				}
				u := &group[i]
				if chunk := c.Values.GetChunk(0); len(u.rows) == 0 {
					chunk.Read(0, len(rows), &u.values)
					u.values.ReserveCapacity(rowCount)
				} else {
					chunk.Read(0, len(rows), &batch)
					u.values.Append(&batch)
				}
				u.appendRows(rows, rowCount)
				u.serial = update.serial
			}
		}
		updates = updates[updateCount:]
		for i := range group {
			if len(group[i].rows) == 0 {
				continue
			}
			group[i].sortRows()
			if err := visit(&group[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyUpdates applies updates to v, which has not been published.
func (v *Version) applyUpdates(updates []Update) error {
	if len(updates) == 0 {
		return nil
	}
	original := v.columns
	v.columns = v.columns.with(v.getHiddenColumn(updateCountColumn))
	return v.visitUpdates(updates, func(u *columnUpdate) error {
		i, _ := v.columns.search(u.id)
		c := &v.columns[i]
		if u.id == updateCountColumn {
			c.Values, u.rows = c.IncrementDense(u.rows)
			if len(u.rows) == 0 {
				return nil
			}
			readIntegers(c.Values, u.rows, &u.values)
			for row := range u.values.Ints {
				u.values.Ints[row]++
			}
		}
		values, needsMerge, err := c.Update(u.rows, &u.values)
		c.Values, c.generation = values, u.deriveGeneration(original.get(u.id).generation)
		v.needsMerge = v.needsMerge || needsMerge
		return err
	})
}

// readIntegers stores in out the values at the positions rows.
func readIntegers(values *column.Values, rows []int64, out *vector.Vector) {
	if len(rows) > values.SegmentCount() {
		values.GetColumn(types.Int8).Gather(rows, out)
		return
	}
	out.Reset(vector.Int, len(rows))
	for i, row := range rows {
		out.Ints[i] = values.GetInt(row)
	}
}

// markDeleted marks the rows rowIDs of v as deleted in visible.
func (v *Version) markDeleted(visible *visibilityBuilder, rowIDs *column.Values) (err error) {
	searcher := v.columns.getRowIDs().NewSearcher()
	for batch := range scanIntegers(rowIDs) {
		for _, rowID := range batch {
			if row := searcher.FindPosition(rowID); row >= 0 {
				visible.markDeleted(int(row))
			} else {
				err = cmp.Or(err, errInconsistentChange)
			}
		}
	}
	return err
}
