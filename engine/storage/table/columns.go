package table

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// ColumnID identifies a stored column. It is an attribute number, the negated OID of a computed index for the key
// column of that index, or one of the hidden columns.
type ColumnID = int

// The hidden columns. Only the row ids are stored on disk. The others are absent until a row has a nonzero value.
const (
	// updateCountColumn counts a row's updates in place. With the row id, it identifies a version of the row.
	updateCountColumn ColumnID = math.MaxInt32 - 2 + iota
	// originColumn is 1 plus the first row id of a row that has been moved.
	originColumn
	rowIDColumn
)

func isHidden(id ColumnID) bool { return id >= updateCountColumn }

// GetComputedKeyColumn returns the ID of the key column of the computed index indexOID.
func GetComputedKeyColumn(indexOID catalog.OID) ColumnID { return -ColumnID(indexOID) }

// ListKeyColumns returns the stored columns that make up the key of an index.
func ListKeyColumns(key *catalog.Index) []ColumnID {
	if key.HasComputedKey() {
		return []ColumnID{GetComputedKeyColumn(key.OID)}
	}
	return key.Attrs
}

// getColumnType returns the type of the stored column id of t.
func getColumnType(t *catalog.Table, id ColumnID) types.T {
	switch {
	case id < 0:
		return types.Text
	case isHidden(id):
		return types.Int8
	}
	return t.Columns[id].Type
}

// storedColumn is a column of a version.
type storedColumn struct {
	id ColumnID
	// generation changes with each update in place. Within one layout, equal generations have equal values.
	generation uint64
	*column.Values
}

// getUntypedColumn returns the column for a reader that copies its values. Only an empty column depends on its type.
func (c storedColumn) getUntypedColumn() *column.Column {
	return &column.Column{Type: types.Text, Chunks: c.ListChunks()}
}

// columnList is an immutable list of columns, sorted by id. The last one has the row ids.
type columnList []storedColumn

func (l columnList) search(id ColumnID) (int, bool) {
	if id >= 0 && id < len(l) && l[id].id == id {
		return id, true
	}
	return slices.BinarySearchFunc(l, id, func(c storedColumn, id ColumnID) int { return cmp.Compare(c.id, id) })
}

// get returns the column id. Its Values are nil if there is none.
func (l columnList) get(id ColumnID) storedColumn {
	if i, ok := l.search(id); ok {
		return l[i]
	}
	return storedColumn{id: id}
}

func (l columnList) getRowIDs() *column.Values { return l[len(l)-1].Values }

// with returns l with c added or replaced.
func (l columnList) with(c storedColumn) columnList {
	i, ok := l.search(c.id)
	if !ok {
		return slices.Concat(l[:i], columnList{c}, l[i:])
	}
	l = slices.Clone(l)
	l[i] = c
	return l
}

func (l columnList) without(id ColumnID) columnList {
	return slices.DeleteFunc(slices.Clone(l), func(c storedColumn) bool { return c.id == id })
}

// listGenerations returns the generation of each of the columns ids.
func (l columnList) listGenerations(ids []ColumnID) []uint64 {
	generations := make([]uint64, len(ids))
	for i, id := range ids {
		generations[i] = l.get(id).generation
	}
	return generations
}

// hasGenerations reports whether generations is the result of listGenerations for ids.
func (l columnList) hasGenerations(ids []ColumnID, generations []uint64) bool {
	for i, id := range ids {
		if l.get(id).generation != generations[i] {
			return false
		}
	}
	return true
}

// buildAligned returns a column with the segments of v. appendRows adds the rows of one segment to b.
func (v *Version) buildAligned(
	kind column.Kind, appendRows func(b *column.Builder, segment, rowCount int) error,
) (*column.Values, error) {
	b, rowIDs := column.NewBuilder(kind, v.heap.ledger), v.columns.getRowIDs()
	for segment := range rowIDs.SegmentCount() {
		b.StartSegment()
		if err := appendRows(b, segment, rowIDs.GetChunk(segment).RowCount); err != nil {
			return nil, err
		}
	}
	return b.Build(), nil
}

// getHiddenColumn returns the hidden column id, which has only zeros if v does not store it.
func (v *Version) getHiddenColumn(id ColumnID) storedColumn {
	c := v.columns.get(id)
	if c.Values == nil {
		c.Values, _ = v.buildAligned(column.KindInt, func(b *column.Builder, _, rowCount int) error {
			b.AppendZeros(rowCount)
			return nil
		})
	}
	return c
}

// HasColumn reports whether the version stores the column id.
func (v *Version) HasColumn(id ColumnID) bool { return v.columns.get(id).Values != nil }

// CollectValues returns the result of getValues for each column of t that is not hidden, as an insert requires. Each
// must have rowCount values.
func (v *Version) CollectValues(
	t *catalog.Table, rowCount int, getValues func(ColumnID) *vector.Vector,
) ([]*vector.Vector, error) {
	values := make([]*vector.Vector, 0, len(v.columns)-1)
	for _, c := range v.columns {
		if isHidden(c.id) {
			break
		}
		batch := getValues(c.id)
		if batch == nil || batch.Len() != rowCount || !c.Kind().CanStore(batch) {
			return nil, newInvalidVectorError(t, c.id)
		}
		values = append(values, batch)
	}
	return values, nil
}

func newInvalidVectorError(t *catalog.Table, id ColumnID) error {
	return pgerr.NewInternal(`the vector for column %d of "%s" has the wrong length or encoding`, id, t.Name)
}

// EstimateGrowth returns the approximate number of bytes that storing values allocates. values is a result of
// CollectValues.
func (v *Version) EstimateGrowth(values []*vector.Vector) (size int64) {
	for i, batch := range values {
		size += v.columns[i].EstimateGrowth(batch)
	}
	return size
}
