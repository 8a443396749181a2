package exec

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"

	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/sorter"
	"github.com/coppicedb/coppice/engine/storage/btree"
	"github.com/coppicedb/coppice/engine/storage/index"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// indexReader yields the visible rows in intervals of a B-tree index, in key order. It merges the snapshot's extents.
// It is not safe for concurrent use.
type indexReader struct {
	cursors []extentCursor
	// intervals are those that the cursors have not started.
	intervals  []btree.Interval
	isBackward bool
}

// extentCursor reads the index of one extent. It implements btree.Visibility.
type extentCursor struct {
	btree.Cursor
	table.Extent
	snapshot *table.Snapshot
	// row is the next row to merge, or -1, and key its key.
	row int64
	key []byte
}

// IsVisible implements btree.Visibility.
func (c *extentCursor) IsVisible(row int64) bool { return c.snapshot.IsVisible(row) }

func openBTree(definition *plan.IndexDefinition, extent table.Extent) *btree.Index {
	return extent.OpenSecondaryIndex(getIndexID(definition), definition.Reads,
		func(account index.Account) table.SecondaryIndex { return btree.New(account) }).(*btree.Index)
}

// isIndexBuilt reports whether the B-tree of definition covers at least half of the rows of snapshot.
func isIndexBuilt(definition *plan.IndexDefinition, snapshot *table.Snapshot) bool {
	coveredRows := 0
	for _, extent := range snapshot.ListExtents() {
		coveredRows += openBTree(definition, extent).Tree().End
	}
	return 2*coveredRows >= snapshot.StoredRowCount()
}

// openIndexReader builds or extends the B-tree of definition for snapshot. It returns nil if the index cannot answer a
// search: it does not fit in memory, or one of its expressions fails for a visible row.
func (ex *executor) openIndexReader(definition *plan.IndexDefinition, snapshot *table.Snapshot) (*indexReader, error) {
	extents := snapshot.ListExtents()
	r := &indexReader{cursors: make([]extentCursor, 0, len(extents))}
	for _, extent := range extents {
		if extent.First == extent.End {
			continue
		}
		tree, err := ex.extendBTree(definition, snapshot, extent)
		if e, ok := errors.AsType[*pgerr.Error](err); ok && e.Code == pgerr.OutOfMemory {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		first, end := int64(extent.First), int64(extent.End)
		if slices.ContainsFunc(tree.FailedRows, func(row int64) bool {
			return first+row < end && snapshot.IsVisible(first+row)
		}) {
			return nil, nil
		}
		r.cursors = append(r.cursors, extentCursor{Extent: extent, snapshot: snapshot, row: -1})
		cursor := &r.cursors[len(r.cursors)-1]
		cursor.Cursor = btree.Cursor{Tree: tree, Visibility: cursor, First: first, End: end, Serial: extent.Serial()}
	}
	return r, nil
}

func (ex *executor) extendBTree(
	definition *plan.IndexDefinition, snapshot *table.Snapshot, extent table.Extent,
) (*btree.Tree, error) {
	var budget *memory.Budget
	defer func() { budget.Close() }()
	return openBTree(definition, extent).Extend(ex.Ctx, extent.End-extent.First, func(first int) (*btree.Batch, error) {
		budget.Close()
		budget = ex.budget.NewChild()
		return ex.readIndexBatch(definition, snapshot, extent, first, budget)
	})
}

var errIndexBatchFull = errors.New("the batch of index entries has reached IndexBatchBytes")

// indexEntryOverhead is the memory, apart from its key, that an entry needs until it is sorted and inserted.
const indexEntryOverhead = 96

// readIndexBatch computes and sorts the entries of the next rows of extent, from the relative position first on.
func (ex *executor) readIndexBatch(
	definition *plan.IndexDefinition, snapshot *table.Snapshot, extent table.Extent, first int, budget *memory.Budget,
) (*btree.Batch, error) {
	encoder := keys.Encoder{Columns: make([]keys.Column, len(definition.Keys))}
	for key := range encoder.Columns {
		encoder.Columns[key] = describeIndexKey(definition, key)
	}
	b := &btree.Batch{End: extent.End - extent.First}
	var byteCount, keyBytes int64
	err := ex.scanIndexEntries(definition, snapshot, extent, extent.First+first,
		func(rows []int64, keyColumns []*vector.Vector) error {
			switch {
			case byteCount > 0 && (byteCount > ex.thresholds.IndexBatchBytes || !budget.CanOvercommit(4*byteCount)):
				b.End = int(rows[0]) - extent.First
				return errIndexBatchFull
			case keyColumns == nil:
				b.FailedRows = append(b.FailedRows, rows[0]-int64(extent.First))
				return nil
			}
			size := appendIndexEntries(b, encoder.Encode(keyColumns, len(rows)), rows, int64(extent.First))
			// A build that cannot complete must stop before it evicts other indexes, because each query would repeat
			// it.
			keyBytes += size
			coveredRows, remainingRows := rows[len(rows)-1]+1-int64(extent.First+first), int64(extent.End)-rows[0]
			if remainingRows > vector.BatchSize && !budget.CanOvercommit(keyBytes/coveredRows*remainingRows) {
				return pgerr.New(pgerr.OutOfMemory, `index "%s" does not fit in the memory limit`,
					definition.Index.Name)
			}
			byteCount += size + indexEntryOverhead*int64(len(rows))
			return budget.Reserve(size + 32*int64(len(rows)))
		})
	if err != nil && !errors.Is(err, errIndexBatchFull) {
		return nil, err
	}
	if slices.IsSorted(b.Keys) {
		b.Order = make([]int64, len(b.Keys))
		kernel.FillSequence(b.Order, 0)
		return b, nil
	}
	var parallel sorter.ParallelRunner = sorter.RunSerially
	if ex.workerGroup != nil {
		parallel = ex.newParallelRunner(nil)
	}
	s := ex.newSorter(budget, parallel)
	if err := s.AddKey(&vector.Vector{Encoding: vector.Bytes, Strs: b.Keys},
		keys.Column{Type: types.Bytea}); err != nil {
		return nil, err
	}
	b.Order, err = s.Sort(len(b.Keys))
	return b, err
}

// appendIndexEntries appends copies of encodedKeys to b, with rows relative to first. It returns their size in bytes.
func appendIndexEntries(b *btree.Batch, encodedKeys []string, rows []int64, first int64) int64 {
	size, start := 0, len(b.Keys)
	for _, key := range encodedKeys {
		size += len(key)
	}
	data := make([]byte, 0, size)
	b.Keys, b.Rows = vector.ExtendSlice(b.Keys, start+len(rows)), vector.ExtendSlice(b.Rows, start+len(rows))
	for i, key := range encodedKeys {
		data = append(data, key...)
		b.Keys[start+i], b.Rows[start+i] = unsafe.String(&data[len(data)-len(key)], len(key)), rows[i]-first
	}
	return int64(size)
}

// countEntries returns the number of entries in intervals, including those of invisible rows. It ends the current scan.
func (r *indexReader) countEntries(intervals []btree.Interval) (count int) {
	for i := range r.cursors {
		for _, interval := range intervals {
			r.cursors[i].Seek(interval, false)
			count += r.cursors[i].CountRemaining()
		}
	}
	r.seek(nil, false)
	return count
}

// seek starts a scan of intervals, which are in the scan's order.
func (r *indexReader) seek(intervals []btree.Interval, isBackward bool) {
	r.intervals, r.isBackward = intervals, isBackward
	for i := range r.cursors {
		r.cursors[i].Seek(btree.Interval{}, false)
		r.cursors[i].row = -1
	}
}

// readRow returns the position of the next row, or -1 at the end.
func (r *indexReader) readRow() int64 {
	for {
		if row := r.mergeCursors(); row >= 0 || len(r.intervals) == 0 {
			return row
		}
		for i := range r.cursors {
			r.cursors[i].Seek(r.intervals[0], r.isBackward)
		}
		r.intervals = r.intervals[1:]
	}
}

// mergeCursors returns the next row of the current interval, or -1.
func (r *indexReader) mergeCursors() int64 {
	if len(r.cursors) == 1 {
		return r.cursors[0].Next()
	}
	var next *extentCursor
	for i := range r.cursors {
		c := &r.cursors[i]
		if c.row < 0 {
			if c.row = c.Next(); c.row < 0 {
				continue
			}
			c.key = c.AppendKey(c.key[:0])
		}
		if next == nil || bytes.Compare(c.key, next.key) < 0 != r.isBackward {
			next = c
		}
	}
	if next == nil {
		return -1
	}
	row := next.row
	next.row = -1
	return row
}

// appendRows appends the next rows to rows, until it has length elements or the scan ends.
func (r *indexReader) appendRows(rows []int64, length int) []int64 {
	for len(rows) < length {
		row := r.readRow()
		if row < 0 {
			break
		}
		rows = append(rows, row)
	}
	return rows
}
