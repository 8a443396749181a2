package dml

import (
	"context"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// checkForeignKey locks the rows that the new keys reference. It adds a key without such a row to the pending check.
func (t *targetTable) checkForeignKey(ref *plan.ForeignKeyConstraint, keys *vector.Batch) error {
	s := t.statement
	nonNull := selectNonNullKeys(keys)
	if ref.Key.MatchFull && len(nonNull) < keys.Rows && findPartialNull(keys) >= 0 {
		s.getForeignKeyCheck(ref, false).hasPartialNull = true
	}
	if len(nonNull) == 0 {
		return nil
	}
	referencedKeys, err := t.evalExprs(&ref.AsTarget, filterRows(keys, nonNull), ref.AsTarget...)
	if err != nil {
		return err
	}
	missing, err := s.lockReferencedRows(ref, referencedKeys)
	if err != nil || missing.Rows == 0 {
		return err
	}
	return s.getForeignKeyCheck(ref, false).keys.appendBatch(s.env.Memory, missing)
}

func selectNonNullKeys(keys *vector.Batch) vector.SelectionVector {
	if !slices.ContainsFunc(keys.Columns, func(v *vector.Vector) bool { return v.Nulls != nil }) {
		return selectAllRows(keys.Rows)
	}
	return selectMatching(keys.Rows, func(row int) bool { return countNulls(keys, row) == 0 })
}

func findPartialNull(keys *vector.Batch) int {
	for row := range keys.Rows {
		if nulls := countNulls(keys, row); nulls > 0 && nulls < len(keys.Columns) {
			return row
		}
	}
	return -1
}

// lockReferencedRows locks the rows of the referenced table that have keys, and returns the keys without a row.
func (s *Statement) lockReferencedRows(ref *plan.ForeignKeyConstraint, keys *vector.Batch) (*vector.Batch, error) {
	s.tx.RecordKeyCheck(ref.To.Table, ref.Key.TargetAttrs, keys.Columns)
	found := make([]int64, keys.Rows)
	if err := s.tx.LockKeys(ref.To.Table, ref.Key.TargetAttrs, keys.Columns, found); err != nil {
		return nil, err
	}
	missing := selectMatching(keys.Rows, func(row int) bool { return found[row] < 0 })
	if len(missing) == 0 {
		return &vector.Batch{}, nil
	}
	return filterRows(keys, missing), nil
}

// enforceForeignKeysAfterUpdate handles the incoming and outgoing foreign keys of t. getChangedKeys returns the old and
// new values of attrs for the rows in which they differ.
func (t *targetTable) enforceForeignKeysAfterUpdate(
	getChangedKeys func(attrs []catalog.Attr) (before, after *vector.Batch),
) error {
	for _, ref := range t.Referrers {
		if before, after := getChangedKeys(ref.Key.TargetAttrs); before.Rows > 0 {
			if err := t.statement.recordRemovedKeys(ref, before, after); err != nil {
				return err
			}
		}
	}
	for _, ref := range t.References {
		if _, after := getChangedKeys(ref.Key.Attrs); after.Rows > 0 {
			if err := t.checkForeignKey(ref, after); err != nil {
				return err
			}
		}
	}
	return nil
}

// referentialAction is a pending ON DELETE or ON UPDATE action on the rows that reference removed keys.
type referentialAction struct {
	ref      *plan.ForeignKeyConstraint
	kind     catalog.Action
	isUpdate bool
	// keys has the columns of the old keys, followed by those of the new keys if isUpdate is true.
	keys batchBuffer
}

// recordRemovedKeys queues the check and the action of ref for the referenced keys before. after has their new values,
// or is nil for a delete.
func (s *Statement) recordRemovedKeys(ref *plan.ForeignKeyConstraint, before, after *vector.Batch) error {
	nonNull, kind, keys := selectNonNullKeys(before), ref.Key.OnDelete, before
	if after != nil {
		kind, keys = ref.Key.OnUpdate, concatColumns(before, after)
	}
	// SET DEFAULT needs the check too, because the default may equal the removed key.
	if kind == catalog.NoAction || kind == catalog.SetDefault {
		if err := s.getForeignKeyCheck(ref, true).keys.appendBatch(s.env.Memory,
			filterRows(before, nonNull)); err != nil || kind == catalog.NoAction {
			return err
		}
	}
	index := slices.IndexFunc(s.actions, func(a *referentialAction) bool {
		return a.ref.Key == ref.Key && a.isUpdate == (after != nil)
	})
	if index < 0 {
		index = len(s.actions)
		s.actions = append(s.actions, &referentialAction{ref: ref, kind: kind, isUpdate: after != nil})
	}
	return s.actions[index].keys.appendBatch(s.env.Memory, filterRows(keys, nonNull))
}

// referencingTable finds the rows that reference given keys, in one snapshot of the referencing table.
type referencingTable struct {
	*targetTable
	ref      *plan.ForeignKeyConstraint
	snapshot *table.Snapshot
	lookup   *table.Lookup
}

// openReferencingTable locks the referencing table of ref, and rebinds it if DDL has changed it since the statement was
// bound. It returns nil if the foreign key has been dropped.
func (s *Statement) openReferencingTable(ref *plan.ForeignKeyConstraint) (*referencingTable, error) {
	constraints := ref.From
	current, err := s.tx.LockForWriting(constraints.Table.OID)
	if err != nil {
		return nil, err
	}
	if current != constraints.Table {
		if current == nil || !slices.ContainsFunc(current.ForeignKeys, func(key *catalog.ForeignKey) bool {
			return key.OID == ref.Key.OID
		}) {
			return nil, nil
		}
		if constraints, err = s.getHost().BindConstraints(current); err != nil {
			return nil, err
		}
	}
	t, err := s.openTable(constraints)
	if err != nil {
		return nil, err
	}
	t.writer.RecordReferencedKeyRemoval()
	r := &referencingTable{targetTable: t, ref: ref}
	return r, r.refreshSnapshot()
}

func (r *referencingTable) refreshSnapshot() (err error) {
	if r.snapshot, err = r.writer.TakeLatestSnapshot(); err != nil {
		return err
	}
	r.lookup, err = r.snapshot.OpenIndex(r.ref.Key.Attrs)
	return err
}

// findFirstRows returns, for each of keys, the position of one referencing row, or -1.
func (r *referencingTable) findFirstRows(keys *vector.Batch) ([]int64, error) {
	if r.statement.env.Ctx.Err() != nil {
		return nil, context.Cause(r.statement.env.Ctx)
	}
	referencingKeys, err := r.evalExprs(&r.ref.AsSource, keys, r.ref.AsSource...)
	if err != nil {
		return nil, err
	}
	r.statement.tx.RecordKeyCheck(r.Table, r.ref.Key.Attrs, referencingKeys.Columns)
	ids := make([]int64, keys.Rows)
	r.lookup.FindFirst(referencingKeys.Columns, ids)
	return ids, nil
}

// visitRows calls visit with batches of the ids of the rows that reference keys, and the index in keys of each row's
// key.
func (r *referencingTable) visitRows(
	keys *vector.Batch, visit func(ids []int64, keyIndexes vector.SelectionVector) error,
) error {
	next, err := r.findFirstRows(keys)
	if err != nil {
		return err
	}
	var ids []int64
	var keyIndexes vector.SelectionVector
	for activeKeys := selectAllRows(keys.Rows); len(activeKeys) > 0; r.lookup.FindNext(next) {
		found := selectMatching(len(next), func(i int) bool { return next[i] >= 0 })
		next, activeKeys = filterSlice(next, found), filterSlice(activeKeys, found)
		if len(ids) > 0 && (len(activeKeys) == 0 || len(ids)+len(next) > vector.BatchSize) {
			if err := visit(r.snapshot.ListRowIDs(ids), keyIndexes); err != nil {
				return err
			}
			ids, keyIndexes = nil, nil
		}
		ids, keyIndexes = append(ids, next...), append(keyIndexes, activeKeys...)
	}
	return nil
}

func (s *Statement) runReferentialAction(a *referentialAction) error {
	r, err := s.openReferencingTable(a.ref)
	if err != nil || r == nil {
		return err
	}
	keyColumnCount := len(a.ref.Key.Attrs)
	return a.keys.visitBatches(func(keys *vector.Batch) error {
		before := &vector.Batch{Rows: keys.Rows, Columns: keys.Columns[:keyColumnCount]}
		after := &vector.Batch{Rows: keys.Rows, Columns: keys.Columns[keyColumnCount:]}
		if a.kind == catalog.Restrict {
			return r.checkNotReferenced(before)
		}
		return r.visitRows(before, func(ids []int64, keyIndexes vector.SelectionVector) error {
			return r.cascadeAction(a, ids, gatherRows(after, keyIndexes))
		})
	})
}

// cascadeAction applies a to the rows ids, whose new referenced keys are in after. If a concurrent commit has updated a
// row and its latest version references the same key, it applies a to that version.
func (r *referencingTable) cascadeAction(a *referentialAction, ids []int64, after *vector.Batch) error {
	attrs := r.ref.Key.Attrs
	for snapshot := r.snapshot; len(ids) > 0; {
		locked, err := r.applyAction(a, snapshot, ids, after)
		if err != nil || len(locked.Outdated) == 0 {
			return err
		}
		older := newBatch(len(locked.Outdated), len(r.Table.Columns))
		newer := newBatch(len(locked.Outdated), len(r.Table.Columns))
		fetchColumns(snapshot, filterSlice(ids, locked.Outdated), attrs, older)
		if snapshot, err = r.writer.TakeLatestSnapshot(); err != nil {
			return err
		}
		fetchColumns(snapshot, locked.Successors, attrs, newer)
		for _, row := range selectChangedRows(attrs, older, newer) {
			locked.Successors[row] = -1
		}
		ids = locked.Successors
		after = filterRows(after, locked.Outdated)
	}
	return nil
}

func (r *referencingTable) applyAction(
	a *referentialAction, snapshot *table.Snapshot, ids []int64, after *vector.Batch,
) (transaction.LockedRows, error) {
	if a.kind == catalog.Cascade && !a.isUpdate {
		return r.deleteRows(snapshot, ids)
	}
	changes, err := r.computeNewKeys(a, after)
	if err == nil {
		err = r.checkAssigned(changes)
	}
	if err != nil {
		return transaction.LockedRows{}, err
	}
	locked, _, err := r.updateRows(snapshot, ids, changes, nil)
	return locked, err
}

// checkNotReferenced fails if a row references one of keys. It first waits for any transaction that is deleting that
// row.
func (r *referencingTable) checkNotReferenced(keys *vector.Batch) error {
	for {
		ids, err := r.findFirstRows(keys)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(ids, func(id int64) bool { return id >= 0 })
		if index < 0 {
			return nil
		}
		locked, err := r.writer.LockRows(r.snapshot, r.snapshot.ListRowIDs(ids[index:index+1]), lock.ForKeyShare,
			transaction.Wait)
		if err != nil {
			return err
		}
		if len(locked.Current) > 0 {
			return r.statement.newStillReferencedError(r.ref, keys, index)
		}
		if err := r.refreshSnapshot(); err != nil {
			return err
		}
	}
}

// computeNewKeys returns the column values that a assigns to the referencing rows. after has the new referenced key of
// each row.
func (r *referencingTable) computeNewKeys(a *referentialAction, after *vector.Batch) (*vector.Batch, error) {
	attrs := r.ref.Key.Attrs
	if a.kind == catalog.Cascade {
		values, err := r.evalExprs(&r.ref.Cascaded, after, r.ref.Cascaded...)
		if err != nil {
			return nil, err
		}
		return r.buildRows(attrs, values), nil
	}
	if !a.isUpdate && r.ref.Key.DeleteAttrs != nil {
		attrs = r.ref.Key.DeleteAttrs
	}
	changes := newBatch(after.Rows, len(r.Table.Columns))
	for _, attr := range attrs {
		var err error
		if a.kind == catalog.SetNull {
			changes.Columns[attr] = newNullVector(r.Table.Columns[attr].Type, after.Rows)
		} else if changes.Columns[attr], err = r.evalDefault(attr, after.Rows); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func getColumnTypes(t *catalog.Table, attrs []catalog.Attr) []types.T {
	list := make([]types.T, len(attrs))
	for i, attr := range attrs {
		list[i] = t.Columns[attr].Type
	}
	return list
}
