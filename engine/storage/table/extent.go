package table

import (
	"context"
	"iter"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/index"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Extent is a range of positions that grows only at its end: the committed rows of a snapshot, or the append buffer of
// its transaction. Each extent has its own indexes, which all snapshots of it share.
type Extent struct {
	// First and End bound the extent's positions in the snapshot. An index stores positions relative to First, because
	// First differs between snapshots. It may cover more rows than one snapshot has.
	First, End int
	// version has the extent's rows. committed is nil for an append buffer.
	version, committed *Version
}

// SecondaryIndex is the data structure of a declared index, for one extent. It covers rows regardless of visibility.
type SecondaryIndex interface {
	// Relocate returns a copy of the index for a compacted extent. remap is ascending. It returns the new position of a
	// row, or -1 if the row was removed. end is the new position that follows the rows of the old extent up to oldEnd.
	// The copy omits the rows from oldEnd on. Readers may use and extend the original concurrently.
	Relocate(ctx context.Context, remap func(int) int, oldEnd, end int, account index.Account) (SecondaryIndex, error)
}

// SecondaryIndexID identifies a declared index. Fingerprint changes with the functions that compute its entries.
type SecondaryIndexID struct {
	OID         catalog.OID
	Fingerprint uint64
}

// ListExtents returns the extents of the snapshot, in position order.
func (s *Snapshot) ListExtents() []Extent {
	v := s.version
	if buffer := v.getBuffer(); buffer != nil {
		committed := v.uncommitted.extents[0]
		return []Extent{
			{0, committed.rowCount, committed, v.Committed()}, {v.getBufferOffset(), v.rowCount, buffer, nil},
		}
	}
	return []Extent{{0, v.rowCount, v, v.Committed()}}
}

// OpenSecondaryIndex returns the extent's data structure for the index id, whose entries depend on the columns attrs.
// It calls create, which returns an empty structure, if there is none for the snapshot's values of those columns.
func (e Extent) OpenSecondaryIndex(
	id SecondaryIndexID, attrs []catalog.Attr, create func(index.Account) SecondaryIndex,
) SecondaryIndex {
	x := e.version.findIndex(id, attrs)
	if x == nil {
		e.version.heap.markIndexed(attrs, id.OID)
		x = e.version.addIndex(id, attrs, func(x *layoutIndex) { x.secondary = create(&x.account) })
	}
	return x.secondary
}

// ScanStoredRows yields, in ascending batches, the snapshot's positions from first to the end of the extent that have
// values, including those of invisible rows. A batch is valid until the next one.
func (e Extent) ScanStoredRows(first int) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		var rows []int64
		for lo, n := range e.version.columns.getRowIDs().GetColumn(types.Int8).ScanBatches(first - e.First) {
			rows = vector.ResizeSlice(rows, n)
			kernel.FillSequence(rows, int64(e.First+lo))
			if !yield(rows) {
				return
			}
		}
	}
}

// Serial orders the snapshots of an extent for IsObsolete.
func (e Extent) Serial() uint64 { return e.version.commitSerial }

// IsObsolete reports whether the row at the snapshot's position row is invisible in every snapshot of the extent whose
// Serial is at least that of e. An index may skip such a row for those snapshots.
func (e Extent) IsObsolete(row int64) bool {
	return e.committed != nil && e.committed.deleted.isSet(row)
}
