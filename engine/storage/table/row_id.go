package table

import (
	"iter"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// firstBufferedRowID is the lowest id of a row in an append buffer. A commit assigns the rows their final ids.
const firstBufferedRowID = 1 << 60

// IsBuffered reports whether rowID identifies a row in the append buffer of a transaction.
func IsBuffered(rowID int64) bool { return rowID >= firstBufferedRowID }

// RowFinder finds the rows of one extent by id. It is fastest for ascending ids.
type RowFinder struct {
	column.Searcher
	version         *Version
	origins, counts *column.Values
}

// NewRowFinder returns a finder for the first extent of v.
func (v *Version) NewRowFinder() RowFinder {
	return RowFinder{
		v.columns.getRowIDs().NewSearcher(), v, v.columns.get(originColumn).Values,
		v.columns.get(updateCountColumn).Values,
	}
}

// FindVisible returns the position of the row rowID if it is visible, and otherwise -1.
func (f *RowFinder) FindVisible(rowID int64) int64 {
	if row := f.FindPosition(rowID); row >= 0 && f.version.containsRow(row) {
		return row
	}
	return -1
}

// IsVisible reports whether the position row is visible.
func (f *RowFinder) IsVisible(row int64) bool { return f.version.containsRow(row) }

// GetUpdateCount returns the number of committed in-place updates of the row at position row.
func (f *RowFinder) GetUpdateCount(row int64) int64 {
	if f.counts == nil {
		return 0
	}
	return f.counts.GetInt(row)
}

// HasRowVersion reports whether the row rowID is visible with the given update count.
func (f *RowFinder) HasRowVersion(rowID, updateCount int64) bool {
	row := f.FindVisible(rowID)
	return row >= 0 && f.GetUpdateCount(row) == updateCount
}

// GetOrigin returns the origin of the row rowID at position row: the id that it had before it was first moved.
func (f *RowFinder) GetOrigin(row, rowID int64) int64 {
	if f.origins != nil {
		if origin := f.origins.GetInt(row); origin != 0 {
			return origin - 1
		}
	}
	return rowID
}

// MayHaveOrigins reports whether one of the rows rowIDs may have been moved.
func (f *RowFinder) MayHaveOrigins(rowIDs []int64) bool {
	if f.origins == nil {
		return false
	}
	lo, hi := kernel.FindBounds(rowIDs)
	if lo < 0 || IsBuffered(hi) {
		return true
	}
	for segment := f.FindPosition(lo) >> column.SegmentBits; segment <= f.FindPosition(
		hi)>>column.SegmentBits; segment++ {
		if f.origins.GetChunk(int(segment)).Max > 0 {
			return true
		}
	}
	return false
}

// SuccessorIndex finds the latest id of a moved row among the rows committed after a snapshot. It is built on the first
// conflict and extended after later commits, so a move without a conflict stores no forward pointer. Its zero value is
// ready for use.
type SuccessorIndex struct {
	// The index covers the row ids in [first, end).
	first, end int64
	byOrigin   map[int64]int64
}

// FindSuccessor returns the id of the row with the given origin that is visible in committed and newer than snapshot,
// or -1.
func (x *SuccessorIndex) FindSuccessor(origin int64, snapshot, committed *Version) int64 {
	finder := committed.NewRowFinder()
	if finder.origins == nil {
		return -1
	}
	if x.byOrigin == nil || snapshot.nextRowID < x.first {
		*x = SuccessorIndex{snapshot.nextRowID, snapshot.nextRowID, map[int64]int64{}}
	}
	if x.end < committed.nextRowID {
		first, _ := finder.Search(x.end)
		for row := first; row < int64(committed.rowCount); row++ {
			if committed.containsRow(row) && finder.origins.GetInt(row) != 0 {
				x.byOrigin[finder.origins.GetInt(row)-1] = committed.columns.getRowIDs().GetInt(row)
			}
		}
		x.end = committed.nextRowID
	}
	if rowID, ok := x.byOrigin[origin]; ok && finder.FindVisible(rowID) >= 0 {
		return rowID
	}
	return -1
}

// HasPositionalRowIDs reports whether each row's id equals its position.
func (s *Snapshot) HasPositionalRowIDs() bool {
	v := s.version
	return v.getBuffer() == nil && v.nextRowID == int64(v.rowCount) && v.storedRowCount == v.rowCount
}

// GetRowIDColumn returns the column of row ids.
func (s *Snapshot) GetRowIDColumn() *column.Column { return s.getStoredColumn(rowIDColumn) }

// ListRowIDs returns the id of the row at each of the positions rows, or -1 for a negative position.
func (s *Snapshot) ListRowIDs(rows []int64) []int64 {
	rowIDs, offset := make([]int64, len(rows)), int64(s.version.getBufferOffset())
	for i, row := range rows {
		switch {
		case row < 0:
			rowIDs[i] = -1
		case row < offset:
			rowIDs[i] = s.version.columns.getRowIDs().GetInt(row)
		default:
			rowIDs[i] = s.version.getBuffer().columns.getRowIDs().GetInt(row - offset)
		}
	}
	return rowIDs
}

// ListPositions returns the position of each of rowIDs, or -1 if the id is negative or the snapshot does not store it.
func (s *Snapshot) ListPositions(rowIDs []int64) []int64 {
	v, rows := s.version, make([]int64, len(rowIDs))
	committed := v.columns.getRowIDs().NewSearcher()
	var buffered column.Searcher
	if buffer := v.getBuffer(); buffer != nil {
		buffered = buffer.columns.getRowIDs().NewSearcher()
	}
	for i, rowID := range rowIDs {
		switch {
		case !IsBuffered(rowID):
			rows[i] = committed.FindPosition(rowID)
		case v.getBuffer() == nil:
			rows[i] = -1
		default:
			if rows[i] = buffered.FindPosition(rowID); rows[i] >= 0 {
				rows[i] += int64(v.getBufferOffset())
			}
		}
	}
	return rows
}

// ListOrigins returns the origin of each of rowIDs, which the snapshot stores.
func (s *Snapshot) ListOrigins(rowIDs []int64) []int64 {
	origins, committed := make([]int64, len(rowIDs)), s.version.NewRowFinder()
	for i, rowID := range rowIDs {
		if IsBuffered(rowID) {
			origins[i] = s.version.GetBufferedOrigin(rowID)
		} else {
			origins[i] = committed.GetOrigin(committed.FindPosition(rowID), rowID)
		}
	}
	return origins
}

// GetBufferedOrigin returns the origin of the row rowID of the version's append buffer.
func (v *Version) GetBufferedOrigin(rowID int64) int64 {
	finder := v.getBuffer().NewRowFinder()
	if finder.origins == nil {
		return rowID
	}
	return finder.GetOrigin(finder.FindPosition(rowID), rowID)
}

// HaveSameKeys reports whether the position rowA of a and the position rowB of b, two versions of t, are equal on every
// key that a foreign key could reference.
func HaveSameKeys(t *catalog.Table, a *Version, rowA int64, b *Version, rowB int64) bool {
	getValue := func(v *Version, attr catalog.Attr, row int64) types.Value {
		var values vector.Vector
		v.columns.get(attr).GetChunk(int(row>>column.SegmentBits)).Read(int(row%column.SegmentRows), 1, &values)
		return values.GetValue(0)
	}
	return !slices.ContainsFunc(slices.Concat(t.ListUniqueKeys()...), func(attr catalog.Attr) bool {
		return getValue(a, attr, rowA) != getValue(b, attr, rowB)
	})
}

// scanIntegers yields the values of a column of integers without NULLs. A batch is valid until the next one.
func scanIntegers(values *column.Values) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		var batch vector.Vector
		for segment := range values.SegmentCount() {
			chunk := values.GetChunk(segment)
			for lo := 0; lo < chunk.RowCount; lo += vector.BatchSize {
				batch.Ints = batch.Ints[:0]
				if chunk.RowCount == 1 {
					batch.Ints = append(batch.Ints, chunk.GetInt(0))
				} else {
					chunk.Read(lo, min(vector.BatchSize, chunk.RowCount-lo), &batch)
				}
				if !yield(batch.Ints) {
					return
				}
			}
		}
	}
}
