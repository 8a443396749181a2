package dml

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// In this package, a batch of table rows has one vector for each Attr, which is nil for a dropped or not yet computed
// column. Batches share vectors, so a vector is immutable once filled.

func newBatch(rowCount, columnCount int) *vector.Batch {
	return &vector.Batch{Rows: rowCount, Columns: make([]*vector.Vector, columnCount)}
}

// projectColumns returns the columns of b at the indexes columns.
func projectColumns(b *vector.Batch, columns []int) *vector.Batch {
	result := newBatch(b.Rows, len(columns))
	for i, column := range columns {
		result.Columns[i] = b.Columns[column]
	}
	return result
}

// gatherRows returns the rows of b at the indexes in sel.
func gatherRows(b *vector.Batch, sel vector.SelectionVector) *vector.Batch {
	result, vectors := newBatch(len(sel), len(b.Columns)), make([]vector.Vector, len(b.Columns))
	for i, v := range b.Columns {
		if v != nil {
			result.Columns[i] = &vectors[i]
			vectors[i].Gather(v, sel)
		}
	}
	return result
}

// filterRows is gatherRows for an ascending sel. It returns b itself if sel selects every row.
func filterRows(b *vector.Batch, sel vector.SelectionVector) *vector.Batch {
	if len(sel) == b.Rows {
		return b
	}
	return gatherRows(b, sel)
}

// filterSlice is filterRows for a slice.
func filterSlice[E any](list []E, sel vector.SelectionVector) []E {
	if len(sel) == len(list) {
		return list
	}
	picked := make([]E, len(sel))
	for i, index := range sel {
		picked[i] = list[index]
	}
	return picked
}

// selectMatching returns the indexes in [0, n) that satisfy predicate.
func selectMatching(n int, predicate func(i int) bool) vector.SelectionVector {
	var sel vector.SelectionVector
	for i := range n {
		if predicate(i) {
			if sel == nil {
				sel = make(vector.SelectionVector, 0, n-i)
			}
			sel = append(sel, int32(i))
		}
	}
	return sel
}

func selectTrue(v *vector.Vector) vector.SelectionVector {
	return selectMatching(v.Len(), func(row int) bool { return v.Ints[row] != 0 && !v.IsNull(row) })
}

var identitySelection = selectMatching(vector.BatchSize, func(int) bool { return true })

// selectAllRows returns the selection vector of the indexes in [0, n). The caller must not modify it.
func selectAllRows(n int) vector.SelectionVector { return identitySelection[:n:n] }

// countNulls returns the number of columns of b that are NULL in row.
func countNulls(b *vector.Batch, row int) int {
	nulls := 0
	for _, v := range b.Columns {
		if v.IsNull(row) {
			nulls++
		}
	}
	return nulls
}

func newNullVector(t types.T, rowCount int) *vector.Vector {
	v := new(vector.Vector)
	v.Fill(t, types.Null, rowCount)
	return v
}

// fetchColumns reads into rows each column of attrs that it lacks, from the rows of snapshot with the row ids ids. A
// negative id yields NULL.
func fetchColumns(snapshot *table.Snapshot, ids []int64, attrs []catalog.Attr, rows *vector.Batch) {
	var positions []int64
	for _, attr := range attrs {
		if rows.Columns[attr] != nil {
			continue
		}
		if positions == nil {
			positions = snapshot.ListPositions(ids)
		}
		rows.Columns[attr] = new(vector.Vector)
		snapshot.GetColumn(attr).Gather(positions, rows.Columns[attr])
	}
}

func listAttrs(cols []plan.ScanCol) []catalog.Attr {
	attrs := make([]catalog.Attr, len(cols))
	for i, col := range cols {
		attrs[i] = col.Attr
	}
	return attrs
}

func getBatchSize(b *vector.Batch) (size int64) {
	for _, v := range b.Columns {
		size += v.Size()
	}
	return size
}

// orderedMerge combines outputs that were computed for subsets of the input rows, and restores the input order.
type orderedMerge struct {
	rows *vector.Batch
	// indexes has the index in rows for each input row, or -1.
	indexes vector.SelectionVector
}

func newOrderedMerge(inputRowCount, columnCount int) orderedMerge {
	return orderedMerge{newBatch(0, columnCount), slices.Repeat(vector.SelectionVector{-1}, inputRowCount)}
}

// addPart appends part, the output for inputRows.
func (m orderedMerge) addPart(inputRows vector.SelectionVector, part *vector.Batch) {
	if len(inputRows) == 0 {
		return
	}
	for i, row := range inputRows {
		m.indexes[row] = int32(m.rows.Rows + i)
	}
	appendRows(m.rows, part)
}

func (m orderedMerge) buildResult() *vector.Batch {
	return gatherRows(m.rows, slices.DeleteFunc(m.indexes, func(index int32) bool { return index < 0 }))
}

// batchBuffer stores copies of batches in memory, and charges them to a budget.
type batchBuffer struct{ batches []*vector.Batch }

func (s *batchBuffer) appendBatch(budget *memory.Budget, b *vector.Batch) error {
	if b.Rows == 0 {
		return nil
	}
	if err := budget.Reserve(getBatchSize(b)); err != nil {
		return err
	}
	if len(s.batches) == 0 || s.batches[len(s.batches)-1].Rows+b.Rows > vector.BatchSize {
		s.batches = append(s.batches, newBatch(0, len(b.Columns)))
	}
	appendRows(s.batches[len(s.batches)-1], b)
	return nil
}

func (s *batchBuffer) visitBatches(visit func(*vector.Batch) error) error {
	for _, b := range s.batches {
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}

// drainBatches calls visit for each batch, and empties the buffer.
func (s *batchBuffer) drainBatches(visit func(*vector.Batch) error) error {
	defer func() { s.batches = nil }()
	return s.visitBatches(visit)
}

// appendRows appends copies of the rows of src to dst.
func appendRows(dst, src *vector.Batch) {
	for i, v := range src.Columns {
		if dst.Columns[i] == nil {
			dst.Columns[i] = new(vector.Vector)
		}
		dst.Columns[i].Append(v)
	}
	dst.Rows += src.Rows
}

// concatColumns returns the columns of a followed by those of b.
func concatColumns(a, b *vector.Batch) *vector.Batch {
	return &vector.Batch{Rows: a.Rows, Columns: slices.Concat(a.Columns, b.Columns)}
}

// writerInput lists the input columns of an exec.Writer.
type writerInput struct {
	cols      []plan.ColID
	readInput exec.InputReader
}

// SetInputReader implements exec.Writer.
func (r *writerInput) SetInputReader(read exec.InputReader) { r.readInput = read }

// InputColumns implements exec.Writer.
func (r *writerInput) InputColumns() []plan.ColID { return r.cols }

// addColumn appends col to the writer's input and returns its index, or -1 for NoCol.
func (r *writerInput) addColumn(col plan.ColID) int {
	if col == plan.NoCol {
		return -1
	}
	r.cols = append(r.cols, col)
	return len(r.cols) - 1
}

func (r *writerInput) addColumns(cols []plan.ColID) []int {
	slots := make([]int, len(cols))
	for i, col := range cols {
		slots[i] = r.addColumn(col)
	}
	return slots
}

func listColumnIDs(cols []plan.ScanCol) []plan.ColID {
	ids := make([]plan.ColID, len(cols))
	for i, col := range cols {
		ids[i] = col.Col
	}
	return ids
}
