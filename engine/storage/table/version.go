package table

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// Version is an immutable MVCC version of a table.
type Version struct {
	versionState
	// uncommitted is nil unless the version is the result of WriteSet.Overlay.
	uncommitted *uncommittedState
	// needsMerge is true if the change that created the version left a large delta.
	needsMerge bool

	readCache atomic.Pointer[tableReadCache]
	migrated  atomic.Pointer[Version]
}

// versionState is the part of a version from which the next one is derived.
type versionState struct {
	heap   *Heap
	layout *layout
	shape  *shape

	columns columnList
	*visibility
	// storedRowCount counts the visible and the dead rows.
	storedRowCount int
	nextRowID      int64
	commitSerial   uint64
}

// NewVersion returns an empty version of t in a new heap, whose memory is charged to ledger.
func NewVersion(ledger *accounting.Ledger, t *catalog.Table) *Version {
	v := newEmptyVersion(newHeap(ledger, t.Temporary, len(t.Columns)))
	ids := t.ListAttrs()
	for _, key := range t.Indexes {
		if key.HasComputedKey() {
			ids = append(ids, GetComputedKeyColumn(key.OID))
		}
	}
	slices.Sort(ids)
	v.columns = make(columnList, 0, len(ids)+1)
	for _, id := range append(ids, rowIDColumn) {
		values := column.NewBuilder(column.GetKind(getColumnType(t, id)), ledger).Build()
		v.columns = append(v.columns, storedColumn{id: id, Values: values})
	}
	return v
}

// newEmptyVersion returns a version without rows or columns.
func newEmptyVersion(h *Heap) *Version {
	return &Version{versionState: versionState{heap: h, layout: newLayout(), shape: new(shape), visibility: noRows}}
}

// derive returns a copy of v that the caller may modify until it publishes it.
func (v *Version) derive() *Version { return &Version{versionState: v.versionState} }

// withoutRows returns an empty version with the columns and dictionaries of v, in a new layout.
func (v *Version) withoutRows() *Version {
	empty := v.derive()
	empty.layout, empty.visibility, empty.storedRowCount, empty.commitSerial = newLayout(), noRows, 0, 0
	empty.columns = make(columnList, 0, len(v.columns))
	for _, c := range v.columns {
		if !isHidden(c.id) || c.id == rowIDColumn {
			empty.columns = append(empty.columns, storedColumn{id: c.id, Values: c.NewEmptyBuilder().Build()})
		}
	}
	return empty
}

// Heap returns the state that all versions of the table share.
func (v *Version) Heap() *Heap { return v.heap }

// CommitSerial returns the serial number of the last commit that changed the table's contents.
func (v *Version) CommitSerial() uint64 { return v.commitSerial }

// SetCommitSerial sets the CommitSerial of a result of WriteSet.Prepare that has not been published.
func (v *Version) SetCommitSerial(serial uint64) { v.commitSerial = serial }

// VisibleRowCount returns the number of visible rows.
func (v *Version) VisibleRowCount() int { return v.visibleCount }

// DeadRowCount returns the number of invisible rows that still occupy memory.
func (v *Version) DeadRowCount() int { return v.storedRowCount - v.visibleCount }

// Size returns the size of the columns in bytes, including memory that is shared with another table.
func (v *Version) Size() (size int64) {
	for _, extent := range v.listExtents() {
		for _, c := range extent.columns {
			size += c.Size()
		}
	}
	return size
}

// Fork returns the rows of v in a new heap, for another database. It copies no rows.
func (v *Version) Fork() *Version {
	forked := v.derive()
	forked.heap, forked.layout, forked.shape = &Heap{ledger: v.heap.ledger, temporary: v.heap.temporary}, newLayout(),
		new(shape)
	forked.columns = slices.Clone(v.columns)
	for i, c := range forked.columns {
		forked.columns[i].Values = c.Fork()
	}
	return forked
}

// SharesRows reports whether v and other have the same rows in the same chunks, as after Fork.
func (v *Version) SharesRows(other *Version) bool {
	return v.visibility == other.visibility && v.nextRowID == other.nextRowID &&
		slices.EqualFunc(v.columns, other.columns, func(a, b storedColumn) bool {
			return a.id == b.id && a.Kind() == b.Kind() && a.SharesChunks(b.Values)
		})
}

// ScanAddedRows yields, in batches, the visible positions of v whose row version is not visible in old: the rows that
// were inserted or updated in between. Neither version has uncommitted changes. If old is nil or has another heap, it
// yields all visible rows. A batch is valid until the next one.
func (v *Version) ScanAddedRows(old *Version) iter.Seq[[]int64] {
	switch {
	case old == nil || old.heap != v.heap:
		return v.scanDifference(noRows)
	case old.layout != v.layout:
		return v.scanAddedRowsByID(old)
	}
	return func(yield func([]int64) bool) {
		for rows := range v.scanDifference(old.visibility) {
			if !yield(rows) {
				return
			}
		}
		if v.columns.get(updateCountColumn).Values == old.columns.get(updateCountColumn).Values {
			return
		}
		var rows []int64
		counts, oldCounts := v.getHiddenColumn(updateCountColumn), old.getHiddenColumn(updateCountColumn)
		for row := range counts.ScanDifferences(oldCounts.Values) {
			if v.containsRow(row) && old.containsRow(row) {
				rows = append(rows, row)
			}
			if len(rows) == vector.BatchSize {
				if !yield(rows) {
					return
				}
				rows = rows[:0]
			}
		}
		if len(rows) > 0 {
			yield(rows)
		}
	}
}

func (v *Version) scanAddedRowsByID(old *Version) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		finder, oldFinder, rowIDs := v.NewRowFinder(), old.NewRowFinder(), v.columns.getRowIDs()
		for rows := range v.scanDifference(noRows) {
			rows = slices.DeleteFunc(rows, func(row int64) bool {
				return oldFinder.HasRowVersion(rowIDs.GetInt(row), finder.GetUpdateCount(row))
			})
			if len(rows) > 0 && !yield(rows) {
				return
			}
		}
	}
}
