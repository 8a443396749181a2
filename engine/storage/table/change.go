package table

import (
	"errors"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// Action is the kind of a Change. Its numeric values are part of the stored format.
type Action uint8

// The actions. Formats 1 and 2 have the first four: see legacy_change.go.
const (
	Extended Action = iota
	Replaced
	Compacted
	Dropped
	// Described lists the whole table: its rows, RowIDs and NextRowID.
	Described
	// Modified applies Updates and Deletes, and then appends the rows, which get the next row ids.
	Modified
	// ColumnFilled adds or replaces one column. The visible rows of the change correspond, in order, to the table's.
	ColumnFilled
	// ColumnDropped removes the one column that it lists, without values.
	ColumnDropped
)

// Change is one step from a version of a table to the next, as the WAL stores it. It refers to rows by id, so it
// applies to a version in any layout.
type Change struct {
	OID    catalog.OID
	Action Action
	// RowCount, Columns and Deleted are the rows of the change: their positions, values and deletion bitmap.
	RowCount int
	Columns  []ColumnChange
	Deleted  []BitmapWord

	RowIDs    *column.Values
	NextRowID int64

	Updates []Update
	// Deletes are batches of row ids.
	Deletes []*column.Values

	// rows has the rows of a change that was not decoded, with their origins and indexes.
	rows *Version
	// rewrite is set for a ColumnFilled or ColumnDropped that was not decoded.
	rewrite *rewrite
}

// ColumnChange is the values of the column ID.
type ColumnChange struct {
	ID ColumnID
	// KeptRowCount is the number of existing rows that precede Values, in formats 1 and 2.
	KeptRowCount int
	Values       *column.Values
}

// BitmapWord is the value of the deletion bitmap for the 64 positions from 64 × Index.
type BitmapWord struct {
	Index int
	Bits  uint64
}

// Describe returns the change that replaces the table oid by v, or drops it if v is nil.
func Describe(oid catalog.OID, v *Version) Change {
	if v == nil {
		return Change{OID: oid, Action: Dropped}
	}
	change := Change{OID: oid, Action: Described, RowIDs: v.columns.getRowIDs(), NextRowID: v.nextRowID}
	change.setRows(v)
	return change
}

func (c *Change) setRows(rows *Version) {
	c.rows, c.RowCount, c.Deleted = rows, rows.rowCount, listWords(rows.deleted)
	c.Columns = make([]ColumnChange, 0, len(rows.columns)-1)
	for _, stored := range rows.columns {
		if !isHidden(stored.id) {
			c.Columns = append(c.Columns, ColumnChange{ID: stored.id, Values: stored.Values})
		}
	}
}

func listWords(bitmap deletionBitmap) []BitmapWord {
	var words []BitmapWord
	for w := range bitmap.scanChangedWords(nil) {
		words = append(words, BitmapWord{w, bitmap.getWord(w)})
	}
	return words
}

// applyModification returns v after c, whose action is Modified.
func (v *Version) applyModification(c *Change) (*Version, error) {
	next := v.derive()
	if err := next.applyUpdates(c.Updates); err != nil {
		return nil, err
	}
	if len(c.Deletes) > 0 {
		visible := newVisibilityBuilder(v.visibility)
		for _, rowIDs := range c.Deletes {
			if err := v.markDeleted(visible, rowIDs); err != nil {
				return nil, err
			}
		}
		next.visibility = visible.build()
	}
	if c.rows == nil {
		return next, nil
	}
	extended, err := next.appendVersion(c.rows)
	if err == nil {
		extended.needsMerge = next.needsMerge
	}
	return extended, err
}

var errInconsistentChange = errors.New("the change is inconsistent with the previous table version")

// Replay applies a decoded change to old, which may be nil, and takes ownership of its columns. It returns nil for a
// dropped table. A new heap is charged to ledger.
func Replay(ledger *accounting.Ledger, old *Version, c *Change) (*Version, error) {
	switch {
	case c.RowCount > maxRows:
		return nil, errInconsistentChange
	case c.Action == Described:
		return c.buildRows(newHeap(ledger, false, len(c.Columns)), c.RowIDs, c.NextRowID)
	case c.Action == Replaced:
		return replayReplacement(newHeap(ledger, false, len(c.Columns)), old, c)
	case c.Action == Dropped:
		return nil, nil
	case old == nil:
		return nil, errInconsistentChange
	case c.Action == Modified:
		return old.replayModification(c)
	case c.Action == Extended:
		return old.replayExtension(c)
	case c.Action == Compacted:
		return old.replayCompaction(c)
	case len(c.Columns) != 1 || isHidden(c.Columns[0].ID):
		return nil, errInconsistentChange
	case c.Action == ColumnDropped:
		return old.withColumns(old.columns.without(c.Columns[0].ID)), nil
	}
	return old.replayFill(c)
}

// buildRows validates the rows of c and returns them as a version in h. If rowIDs is nil, they are numbered from 0.
func (c *Change) buildRows(h *Heap, rowIDs *column.Values, nextRowID int64) (*Version, error) {
	if rowIDs == nil {
		b := column.NewBuilder(column.KindInt, nil)
		if len(c.Columns) == 0 {
			b.AppendConsecutive(0, c.RowCount)
		} else {
			for segment, chunk := range c.Columns[0].Values.ListChunks() {
				b.StartSegment()
				b.AppendConsecutive(int64(segment*column.SegmentRows), chunk.RowCount)
			}
		}
		rowIDs, nextRowID = b.Build(), int64(c.RowCount)
	}
	v := newEmptyVersion(h)
	v.columns, v.nextRowID = columnList{{id: rowIDColumn, Values: rowIDs.WithLedger(h.ledger)}}, nextRowID
	segments := rowIDs.ListChunks()
	for _, stored := range c.Columns {
		if isHidden(stored.ID) || v.HasColumn(stored.ID) ||
			!slices.EqualFunc(stored.Values.ListChunks(), segments, hasSameRowCount) {
			return nil, errInconsistentChange
		}
		i, _ := v.columns.search(stored.ID)
		v.columns = slices.Insert(v.columns, i, storedColumn{id: stored.ID, Values: stored.Values.WithLedger(h.ledger)})
	}
	visible := newVisibilityBuilder(noRows)
	for segment, chunk := range segments {
		visible.markVisible(segment*column.SegmentRows, segment*column.SegmentRows+chunk.RowCount)
		v.storedRowCount += chunk.RowCount
	}
	if rowIDs.End() != c.RowCount || c.hasInvalidWords() {
		return nil, errInconsistentChange
	}
	for _, w := range c.Deleted {
		visible.setWord(w.Index, w.Bits|visible.deleted.getWord(w.Index))
	}
	v.visibility = visible.build()
	return v, nil
}

func hasSameRowCount(a, b *column.Chunk) bool { return a.RowCount == b.RowCount }

func (c *Change) hasInvalidWords() bool {
	return slices.ContainsFunc(c.Deleted, func(w BitmapWord) bool {
		return w.Index > c.RowCount/64 || w.Bits&^computeRangeMask(w.Index, 0, c.RowCount) != 0
	})
}

func (v *Version) replayModification(c *Change) (_ *Version, err error) {
	for i := range c.Updates {
		u := &c.Updates[i]
		u.serial = lastID.Add(1)
		if u.RowIDs.SegmentCount() != 1 || slices.ContainsFunc(u.Columns, func(updated ColumnChange) bool {
			return !v.canStore(updated) || updated.Values.End() != u.RowIDs.End()
		}) {
			return nil, errInconsistentChange
		}
	}
	if c.RowCount > 0 {
		if c.rows, err = c.buildRows(v.heap, nil, 0); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(v.columns, func(stored storedColumn) bool {
			inserted := c.rows.columns.get(stored.id)
			return !isHidden(stored.id) && (inserted.Values == nil || inserted.Kind() != stored.Kind())
		}) {
			return nil, errInconsistentChange
		}
	}
	return v.applyModification(c)
}

// canStore reports whether v has a column for the values of c. A batch of text has KindBytes.
func (v *Version) canStore(c ColumnChange) bool {
	stored := v.columns.get(c.ID)
	return stored.Values != nil && !isHidden(c.ID) &&
		(stored.Kind() == c.Values.Kind() || stored.Kind() == column.KindText && c.Values.Kind() == column.KindBytes)
}

func (v *Version) replayFill(c *Change) (*Version, error) {
	source, err := c.buildRows(v.heap, nil, 0)
	if err != nil || source.visibleCount != v.visibleCount {
		return nil, errInconsistentChange
	}
	filled, next := source.columns[0], int64(0)
	reader := filled.getUntypedColumn()
	values, err := v.computeColumn(filled.Kind(), filled.KeepsDictionary(), func(rows []int64) (*vector.Vector, error) {
		sourceRows := make([]int64, 0, len(rows))
		for ; len(sourceRows) < len(rows); next++ {
			if source.containsRow(next) {
				sourceRows = append(sourceRows, next)
			}
		}
		batch := new(vector.Vector)
		reader.Gather(sourceRows, batch)
		return batch, nil
	})
	if err != nil {
		return nil, err
	}
	return v.withColumns(v.columns.with(storedColumn{id: filled.id, Values: values})), nil
}
