package table

import (
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// shape identifies a table's set of columns between two DDL statements. Only older shapes reference newer ones, so the
// links are freed with the snapshots that may need them.
type shape struct{ successor atomic.Pointer[rewrite] }

// rewrite is the DDL that has ended a shape.
type rewrite struct {
	source *shape
	// result is the table after the DDL, which has filled or dropped the column id.
	result *Version
	id     ColumnID
	// isComputed is true if the column's values were computed for the visible rows of result, and false if they are
	// NULL.
	isComputed bool
}

// HasSameShape reports whether v and other are versions of one table with no DDL in between.
func (v *Version) HasSameShape(other *Version) bool { return v.shape == other.shape }

// withColumns returns the rows of v with other columns, in a new shape and layout.
func (v *Version) withColumns(columns columnList) *Version {
	next := v.derive()
	next.columns, next.shape, next.layout = columns, new(shape), newLayout()
	return next
}

// Materialize returns w with its row changes applied to its base. The transaction must have excluded all other writers
// of the table oid, whose latest version is committed.
func (w *WriteSet) Materialize(oid catalog.OID, committed *Version) (*WriteSet, error) {
	if w == nil {
		w = new(WriteSet)
	}
	changes, err := w.ListChanges(oid)
	if err != nil {
		return nil, err
	}
	base, err := w.Prepare(committed, changes)
	if err != nil {
		return nil, err
	}
	if base != nil && w.lastWrite != nil {
		base.layout = newLayout() // the committed layout must not index uncommitted rows
	}
	return &WriteSet{base: base, steps: changes, dropped: base == nil}, nil
}

// HasKeyChanges reports whether w has deleted a committed row, or updated one of the columns ids in place.
func (w *WriteSet) HasKeyChanges(ids []ColumnID) bool {
	return slices.ContainsFunc(w.listWrites(nil), func(write *batchWrite) bool {
		return write.isDelete && !write.isBuffered ||
			slices.ContainsFunc(write.Columns, func(c ColumnChange) bool { return slices.Contains(ids, c.ID) })
	})
}

// WithColumn returns w, a result of Materialize, with the column id of t added or replaced. It calls fill for each
// batch of visible positions. Invisible rows are NULL, as are all rows if fill is nil.
func (w *WriteSet) WithColumn(
	t *catalog.Table, id ColumnID, build IndexBuildContext, fill func(*Snapshot, []int64) (*vector.Vector, error),
) (*WriteSet, error) {
	kind, source := column.GetKind(getColumnType(t, id)), NewSnapshot(w.base, t, build)
	var computeBatch func([]int64) (*vector.Vector, error)
	if fill != nil {
		computeBatch = func(rows []int64) (*vector.Vector, error) {
			if err := build.CheckCancellation(); err != nil {
				return nil, err
			}
			batch, err := fill(source, rows)
			if err != nil {
				return nil, err
			}
			if batch.Len() != len(rows) || !kind.CanStore(batch) {
				return nil, newInvalidVectorError(t, id)
			}
			return batch, w.base.heap.ledger.CheckCapacity(batch.Size(), 0)
		}
	}
	values, err := w.base.computeColumn(kind, id < 0, computeBatch)
	if err != nil {
		return nil, err
	}
	return w.withRewrite(w.base.columns.with(storedColumn{id: id, Values: values}), fill != nil, Change{
		OID: t.OID, Action: ColumnFilled, RowCount: w.base.rowCount, Deleted: listWords(w.base.deleted),
		Columns: []ColumnChange{{ID: id, Values: values}},
	}), nil
}

// WithoutColumn returns w, a result of Materialize, without the column id of the table oid.
func (w *WriteSet) WithoutColumn(oid catalog.OID, id ColumnID) *WriteSet {
	return w.withRewrite(w.base.columns.without(id), false, Change{
		OID: oid, Action: ColumnDropped,
		Columns: []ColumnChange{{ID: id, Values: column.NewBuilder(column.KindInt, nil).Build()}},
	})
}

func (w *WriteSet) withRewrite(columns columnList, isComputed bool, change Change) *WriteSet {
	result := w.base.withColumns(columns)
	change.rewrite = &rewrite{w.base.shape, result, change.Columns[0].ID, isComputed}
	return &WriteSet{base: result, steps: append(slices.Clip(w.steps), change)}
}

// LinkShapes lets older snapshots follow the DDL of w. It is called before w commits.
func (w *WriteSet) LinkShapes() {
	for _, step := range w.steps {
		if r := step.rewrite; r != nil {
			r.source.successor.Store(r)
		}
	}
}

// computeColumn returns a column with the result of computeBatch for the visible positions of v, and NULL elsewhere.
// computeBatch may be nil.
func (v *Version) computeColumn(
	kind column.Kind, keepsDictionary bool, computeBatch func(rows []int64) (*vector.Vector, error),
) (*column.Values, error) {
	var rows []int64
	return v.buildAligned(kind, func(b *column.Builder, segment, rowCount int) error {
		if keepsDictionary {
			b.KeepDictionary()
		}
		first := int64(segment * column.SegmentRows)
		for lo, end := first, first+int64(rowCount); lo < end; lo += vector.BatchSize {
			hi := min(lo+vector.BatchSize, end)
			rows = rows[:0]
			for row := lo; row < hi && computeBatch != nil; row++ {
				if v.containsRow(row) {
					rows = append(rows, row)
				}
			}
			if len(rows) == 0 {
				b.AppendNulls(int(hi - lo))
				continue
			}
			batch, err := computeBatch(rows)
			if err == nil {
				err = b.Append(scatterValues(batch, rows, lo, hi))
			}
			if err != nil {
				return err
			}
			b.DropIneffectiveDictionary()
		}
		return nil
	})
}

// scatterValues returns a value for each position in [lo, hi): that of v for the ascending rows, and otherwise NULL.
func scatterValues(v *vector.Vector, rows []int64, lo, hi int64) *vector.Vector {
	if int(hi-lo) == len(rows) {
		return v
	}
	indexes := slices.Repeat(vector.SelectionVector{-1}, int(hi-lo))
	for i, row := range rows {
		indexes[row-lo] = int32(i)
	}
	scattered := new(vector.Vector)
	scattered.GatherOrNull(v, indexes)
	return scattered
}

// MigrateToShape returns the rows of v with the columns of latest, a later version of the same table. It returns nil if
// the table has been truncated, or a new column lacks a value for a row version of v. A nil v is a table that did not
// exist yet, and has no rows.
func (v *Version) MigrateToShape(latest *Version) *Version {
	if v == nil {
		empty := latest.withoutRows()
		empty.nextRowID = 0
		return empty
	}
	for v != nil && v.shape != latest.shape {
		r := v.shape.successor.Load()
		if r == nil {
			return nil
		}
		next := v.migrated.Load()
		if next == nil || next.shape != r.result.shape {
			next = v.followRewrite(r)
			v.migrated.Store(next)
		}
		v = next
	}
	return v
}

// followRewrite returns the rows of v in the shape after r, or nil.
func (v *Version) followRewrite(r *rewrite) *Version {
	columns, filled := v.columns.without(r.id), r.result.columns.get(r.id)
	if filled.Values != nil {
		var computeBatch func([]int64) (*vector.Vector, error)
		if r.isComputed {
			computeBatch = v.newRewriteReader(r, filled.getUntypedColumn())
		}
		values, err := v.computeColumn(filled.Kind(), filled.KeepsDictionary(), computeBatch)
		if err != nil {
			return nil
		}
		columns = columns.with(storedColumn{id: r.id, Values: values})
	}
	next := v.withColumns(columns)
	next.shape = r.result.shape
	return next
}

// newRewriteReader returns a function that reads from filled, the column of r, the values for positions of v. The key
// of a computed index is NULL for a row version that r has not seen.
func (v *Version) newRewriteReader(r *rewrite, filled *column.Column) func([]int64) (*vector.Vector, error) {
	finder, target := v.NewRowFinder(), r.result.NewRowFinder()
	return func(rows []int64) (*vector.Vector, error) {
		targetRows := make([]int64, len(rows))
		for i, row := range rows {
			rowID := v.columns.getRowIDs().GetInt(row)
			switch {
			case target.HasRowVersion(rowID, finder.GetUpdateCount(row)):
				targetRows[i] = target.FindPosition(rowID)
			case r.id < 0:
				targetRows[i] = -1
			default:
				return nil, errInconsistentChange
			}
		}
		batch := new(vector.Vector)
		filled.Gather(targetRows, batch)
		return batch, nil
	}
}
