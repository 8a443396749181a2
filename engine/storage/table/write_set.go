package table

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// WriteSet is one transaction's uncommitted changes to one table. It is immutable, so a snapshot or a savepoint
// retains it by pointer. A nil *WriteSet has no changes.
type WriteSet struct {
	// base replaces the committed version after DDL. steps are the changes that lead to it.
	base    *Version
	steps   []Change
	dropped bool

	lastWrite *batchWrite
	buffer    *AppendBuffer
	// inserted is the rows of buffer at the last insert, with the visibility that all writes give them.
	inserted *Version
	// checkedEnds maps a deferrable unique index to the position in buffer up to which its keys have been checked.
	checkedEnds map[catalog.OID]int
}

// Command identifies the statement of a write within its transaction. Epoch never decreases.
type Command struct{ ID, Epoch int }

// batchWrite is an insert of the row ids in [firstInserted, endInserted), an update, or a delete of Update.RowIDs.
// Its rows are either all committed or all buffered.
type batchWrite struct {
	previous                   *batchWrite
	command                    Command
	firstInserted, endInserted int64
	Update
	isDelete, isBuffered bool
	// overlay is the result of all writes up to this one, so that the next statement applies only its new writes.
	overlay atomic.Pointer[overlay]
}

// NewReplacement returns a write set that replaces the table oid by base, which is empty. If base is nil, it drops the
// table.
func NewReplacement(oid catalog.OID, base *Version) *WriteSet {
	return &WriteSet{base: base, steps: []Change{Describe(oid, base)}, dropped: base == nil}
}

// withWrite returns w extended by write.
func (w *WriteSet) withWrite(command Command, write *batchWrite) *WriteSet {
	extended := new(WriteSet)
	if w != nil {
		*extended = *w
	}
	write.previous, write.command, write.serial = extended.lastWrite, command, lastID.Add(1)
	extended.lastWrite = write
	return extended
}

// NewRows is a batch of rows to insert.
type NewRows struct {
	// Values is a result of CollectValues. Origins is nil unless the rows are moved.
	Values   []*vector.Vector
	Origins  []int64
	RowCount int
}

// WithInsert returns w extended by an insert of rows into base, a version of t, and the first of their consecutive row
// ids. The rows stay in the append buffer even if the result is discarded.
func (w *WriteSet) WithInsert(
	command Command, base *Version, t *catalog.Table, rows NewRows,
) (*WriteSet, int64, error) {
	write := &batchWrite{isBuffered: true}
	extended, visible := w.withWrite(command, write), noRows
	if extended.buffer == nil {
		extended.buffer = newAppendBuffer(base, t)
	} else {
		visible = extended.inserted.visibility
	}
	previous := extended.buffer.Rows()
	first, err := extended.buffer.appendRows(t, rows.Values, rows.Origins, rows.RowCount)
	if err != nil {
		return nil, 0, err
	}
	extended.inserted = extended.buffer.Rows()
	if visible != previous.visibility {
		b := newVisibilityBuilder(visible)
		b.markVisible(first, first+rows.RowCount)
		extended.inserted = extended.inserted.derive()
		extended.inserted.visibility = b.build()
	}
	write.firstInserted, write.endInserted = previous.nextRowID, extended.inserted.nextRowID
	return extended, write.firstInserted, nil
}

// WithDelete returns w extended by a delete of the rows rowIDs of base.
func (w *WriteSet) WithDelete(command Command, base *Version, rowIDs []int64) (*WriteSet, error) {
	return w.withRowWrites(command, base, rowIDs, nil, true)
}

// WithUpdate returns w extended by an in-place update of the rows rowIDs of base. values has the new values of each
// attribute, or nil.
func (w *WriteSet) WithUpdate(
	command Command, base *Version, rowIDs []int64, values []*vector.Vector,
) (*WriteSet, error) {
	return w.withRowWrites(command, base, rowIDs, values, false)
}

// withRowWrites adds one write for the committed rows among rowIDs, and one for the buffered rows.
func (w *WriteSet) withRowWrites(
	command Command, base *Version, rowIDs []int64, values []*vector.Vector, isDelete bool,
) (_ *WriteSet, err error) {
	var subsets [2]vector.SelectionVector
	isMixed := slices.ContainsFunc(rowIDs, func(id int64) bool { return IsBuffered(id) != IsBuffered(rowIDs[0]) })
	for i := 0; isMixed && i < len(rowIDs); i++ {
		subsets[rowIDs[i]/firstBufferedRowID] = append(subsets[rowIDs[i]/firstBufferedRowID], int32(i))
	}
	for part, subset := range subsets {
		write := &batchWrite{isDelete: isDelete, isBuffered: part == 1}
		if !isMixed && write.isBuffered != IsBuffered(rowIDs[0]) {
			continue
		}
		copyBatch := func(kind column.Kind, batch *vector.Vector) (*column.Values, error) {
			if isMixed {
				source := batch
				batch = new(vector.Vector)
				batch.Gather(source, subset)
			}
			return column.NewBatch(kind, base.heap.ledger, batch)
		}
		if write.RowIDs, err = copyBatch(column.KindInt, &vector.Vector{Ints: rowIDs}); err != nil {
			return nil, err
		}
		for attr, batch := range values {
			if batch == nil {
				continue
			}
			copied, err := copyBatch(base.columns.get(attr).Kind(), batch)
			if err != nil {
				return nil, err
			}
			write.Columns = append(write.Columns, ColumnChange{ID: attr, Values: copied})
		}
		if w = w.withWrite(command, write); isDelete && write.isBuffered {
			visible := newVisibilityBuilder(w.inserted.visibility)
			err = w.inserted.markDeleted(visible, write.RowIDs)
			w.inserted = w.inserted.derive()
			w.inserted.visibility = visible.build()
		}
	}
	return w, err
}

// WithCheckedKey returns w with a record that all its rows satisfy the deferrable unique index oid.
func (w *WriteSet) WithCheckedKey(oid catalog.OID) *WriteSet {
	if w.InsertedRows() == nil {
		return w
	}
	checked := *w
	checked.checkedEnds = map[catalog.OID]int{}
	maps.Copy(checked.checkedEnds, w.checkedEnds)
	checked.checkedEnds[oid] = w.inserted.rowCount
	return &checked
}

// GetCheckedEnd returns the end position of the append buffer at the last WithCheckedKey for oid, or 0.
func (w *WriteSet) GetCheckedEnd(oid catalog.OID) int {
	if w == nil {
		return 0
	}
	return w.checkedEnds[oid]
}

// IsEmpty reports whether w has no changes.
func (w *WriteSet) IsEmpty() bool { return w == nil || !w.HasReplacement() && w.lastWrite == nil }

// HasReplacement reports whether w replaces the committed version or drops the table.
func (w *WriteSet) HasReplacement() bool { return w != nil && (w.base != nil || w.dropped) }

// ResolveBase returns the version to which the row changes of w apply: its replacement, or else committed.
func (w *WriteSet) ResolveBase(committed *Version) *Version {
	if w.HasReplacement() {
		return w.base
	}
	return committed
}

// Buffer returns the append buffer of w, or nil.
func (w *WriteSet) Buffer() *AppendBuffer {
	if w == nil {
		return nil
	}
	return w.buffer
}

// InsertedRows returns the rows that w has inserted and not deleted, without its updates in place, or nil.
func (w *WriteSet) InsertedRows() *Version {
	if w == nil {
		return nil
	}
	return w.inserted
}

// listWrites returns the writes of w after since, which may be nil, in chronological order.
func (w *WriteSet) listWrites(since *batchWrite) []*batchWrite {
	var writes []*batchWrite
	for write := w.getLastWrite(); write != nil &&
		(since == nil || write.serial > since.serial); write = write.previous {
		writes = append(writes, write)
	}
	slices.Reverse(writes)
	return writes
}

func (w *WriteSet) getLastWrite() *batchWrite {
	if w == nil {
		return nil
	}
	return w.lastWrite
}

// ListChanges returns the changes of w to the table oid, in the form that the WAL stores and Prepare applies.
func (w *WriteSet) ListChanges(oid catalog.OID) ([]Change, error) {
	if w.getLastWrite() == nil {
		return w.steps, nil
	}
	change := Change{OID: oid, Action: Modified}
	var bufferUpdates []Update
	for _, write := range w.listWrites(nil) {
		switch {
		case write.RowIDs == nil || write.isDelete && write.isBuffered:
		case write.isDelete:
			change.Deletes = append(change.Deletes, write.RowIDs)
		case write.isBuffered:
			bufferUpdates = append(bufferUpdates, write.Update)
		default:
			change.Updates = append(change.Updates, write.Update)
		}
	}
	if w.inserted != nil && w.inserted.visibleCount > 0 {
		rows := w.inserted.derive()
		if w.buffer.Rows().rowCount > rows.rowCount {
			rows.layout = newLayout() // the buffer's indexes may cover rows that were rolled back
		}
		err := rows.applyUpdates(bufferUpdates)
		if err == nil && rows.DeadRowCount() > rows.visibleCount {
			rows, err = rows.removeDeadRows()
		}
		if err != nil {
			return nil, err
		}
		change.setRows(rows)
	}
	return append(slices.Clip(w.steps), change), nil
}

// Prepare returns the table after w, or nil if w drops it. changes is the result of ListChanges.
func (w *WriteSet) Prepare(committed *Version, changes []Change) (*Version, error) {
	base := w.ResolveBase(committed)
	switch {
	case base == nil:
		return nil, nil
	case w.getLastWrite() == nil:
		return base.derive(), nil
	}
	return base.applyModification(&changes[len(changes)-1])
}
