package dml

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/vector"
)

// updateRows locks the rows ids of snapshot, and assigns the non-nil columns of changes to those that are Current. It
// returns their new versions, with at least the columns returnedAttrs.
func (t *targetTable) updateRows(
	snapshot *table.Snapshot, ids []int64, changes *vector.Batch, returnedAttrs []catalog.Attr,
) (transaction.LockedRows, *vector.Batch, error) {
	old := newBatch(len(ids), len(t.Table.Columns))
	keyChanged := t.mayChangeKey(snapshot, ids, old, changes)
	locked, err := t.writer.LockForUpdate(snapshot, ids, keyChanged)
	sel := locked.Current
	if err != nil || len(sel) == 0 {
		return locked, nil, err
	}
	ids, old, changes = filterSlice(ids, sel), filterRows(old, sel), filterRows(changes, sel)
	rows := &vector.Batch{Rows: len(ids), Columns: slices.Clone(changes.Columns)}
	if t.needsWholeRows(changes) {
		fetchColumns(snapshot, ids, t.Table.ListAttrs(), rows)
		if err := t.generateAndCheck(rows); err != nil {
			return locked, nil, err
		}
	}
	if values := t.listChangedValues(snapshot, ids, changes, rows); keyChanged ||
		t.writer.ShouldMoveRows(values, len(ids)) {
		err = t.moveRows(snapshot, ids, rows, keyChanged)
	} else {
		err = t.writer.UpdateRows(ids, values)
	}
	if err != nil {
		return locked, nil, err
	}
	fetchColumns(snapshot, ids, returnedAttrs, rows)
	return locked, rows, t.enforceForeignKeysAfterUpdate(func(attrs []catalog.Attr) (before, after *vector.Batch) {
		if !t.mayModifyAttrs(changes, attrs) {
			return &vector.Batch{}, &vector.Batch{}
		}
		fetchColumns(snapshot, ids, attrs, old)
		fetchColumns(snapshot, ids, attrs, rows)
		changed := selectChangedRows(attrs, old, rows)
		return filterRows(projectColumns(old, attrs), changed), filterRows(projectColumns(rows, attrs), changed)
	})
}

// needsWholeRows reports whether an update with changes has a column to generate or a row-level constraint to check.
func (t *targetTable) needsWholeRows(changes *vector.Batch) bool {
	for attr, v := range changes.Columns {
		if column := &t.Table.Columns[attr]; column.Generated || v != nil && v.Nulls != nil && column.NotNull {
			return true
		}
	}
	return len(t.Checks) > 0
}

// listChangedValues returns, for each attribute, its values in rows if the update changes one of them, or else nil. So
// a client that assigns every column neither copies a wide value nor moves a row out of an index.
func (t *targetTable) listChangedValues(
	snapshot *table.Snapshot, ids []int64, changes, rows *vector.Batch,
) []*vector.Vector {
	values := make([]*vector.Vector, len(rows.Columns))
	firstRow, old := snapshot.ListPositions(ids[:1]), newBatch(len(ids), len(rows.Columns))
	var firstValue vector.Vector
	for attr, v := range rows.Columns {
		if v == nil || changes.Columns[attr] == nil && !t.Table.Columns[attr].Generated {
			continue
		}
		snapshot.GetColumn(attr).Gather(firstRow, &firstValue)
		isChanged := !firstValue.GetValue(0).IsIdentical(v.GetValue(0))
		if attrs := []catalog.Attr{attr}; !isChanged && len(ids) > 1 {
			fetchColumns(snapshot, ids, attrs, old)
			isChanged = len(selectChangedRows(attrs, old, rows)) > 0
		}
		if isChanged {
			values[attr] = v
		}
	}
	return values
}

// moveRows replaces the rows ids of snapshot by copies with the non-nil columns of rows, to which it adds the others.
func (t *targetTable) moveRows(snapshot *table.Snapshot, ids []int64, rows *vector.Batch, keyChanged bool) error {
	fetchColumns(snapshot, ids, t.Table.ListAttrs(), rows)
	keyedRows, err := t.addComputedKeys(rows)
	if err != nil {
		return err
	}
	if err := t.writer.MoveRows(snapshot, ids, keyedRows, keyChanged); err != nil {
		return t.convertDuplicateError(err, rows)
	}
	t.addPendingUniqueChecks()
	return nil
}

// mayModifyAttrs reports whether changes assigns one of attrs, or one of attrs is a generated column.
func (t *targetTable) mayModifyAttrs(changes *vector.Batch, attrs []catalog.Attr) bool {
	return slices.ContainsFunc(attrs, func(attr catalog.Attr) bool {
		return changes.Columns[attr] != nil || t.Table.Columns[attr].Generated
	})
}

// mayChangeKey reports whether the update may change a row's key in a unique index. It compares the values. Otherwise a
// client that assigns every column would wait for each transaction that has inserted a reference to the row.
func (t *targetTable) mayChangeKey(snapshot *table.Snapshot, ids []int64, old, changes *vector.Batch) bool {
	for _, unique := range t.Uniques {
		for i, attr := range unique.Reads {
			if t.Table.Columns[attr].Generated {
				return true
			}
			if keyAttr := unique.Reads[i : i+1]; changes.Columns[attr] != nil {
				fetchColumns(snapshot, ids, keyAttr, old)
				if len(selectChangedRows(keyAttr, old, changes)) > 0 {
					return true
				}
			}
		}
	}
	return false
}

// selectChangedRows returns the rows in which before and after are not identical on attrs.
func selectChangedRows(attrs []catalog.Attr, before, after *vector.Batch) vector.SelectionVector {
	differs := make([]bool, before.Rows)
	for _, attr := range attrs {
		a, b := before.Columns[attr], after.Columns[attr]
		if !a.HasSameEncoding(b) {
			a, b = a.Flatten(new(vector.Vector)), b.Flatten(new(vector.Vector))
		}
		for row := range differs {
			if a.Encoding.UsesInts() && !a.IsNull(row) && !b.IsNull(row) {
				differs[row] = differs[row] || a.Ints[row] != b.Ints[row]
			} else {
				differs[row] = differs[row] || !a.GetValue(row).IsIdentical(b.GetValue(row))
			}
		}
	}
	return selectMatching(len(differs), func(row int) bool { return differs[row] })
}
