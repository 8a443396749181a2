package dml

import (
	"errors"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// chooseArbiters returns the candidates whose ArbiterIf condition is absent or true for the statement's parameters.
func (t *targetTable) chooseArbiters(candidates []*plan.UniqueConstraint) ([]*plan.UniqueConstraint, error) {
	if !slices.ContainsFunc(candidates, func(c *plan.UniqueConstraint) bool { return c.ArbiterIf != nil }) {
		return candidates, nil
	}
	var arbiters []*plan.UniqueConstraint
	for _, candidate := range candidates {
		if candidate.ArbiterIf != nil {
			applies, err := t.evalExpr(&candidate.ArbiterIf, &vector.Batch{Rows: 1})
			if err != nil {
				return nil, err
			}
			if applies.GetValue(0) != types.NewBoolValue(true) {
				continue
			}
		}
		arbiters = append(arbiters, candidate)
	}
	if arbiters == nil {
		return nil, plan.ErrNoArbiter
	}
	return arbiters, nil
}

// findConflicts returns, for each of the complete rows, the id of a stored row with the same key in one of arbiters, or
// -1.
func (t *targetTable) findConflicts(arbiters []*plan.UniqueConstraint, rows *vector.Batch) ([]int64, error) {
	keyedRows, err := t.addComputedKeys(rows)
	if err != nil {
		return nil, err
	}
	ids, matches := slices.Repeat([]int64{-1}, rows.Rows), make([]int64, rows.Rows)
	for _, arbiter := range arbiters {
		if err := t.writer.FindConflicts(arbiter.Index, keyedRows, matches); err != nil {
			return nil, err
		}
		for row, id := range ids {
			if id < 0 {
				ids[row] = matches[row]
			}
		}
	}
	return ids, nil
}

// isArbiterDuplicate reports whether err is a unique violation in one of arbiters.
func isArbiterDuplicate(arbiters []*plan.UniqueConstraint, err error) bool {
	duplicate, ok := errors.AsType[*transaction.DuplicateError](err)
	return ok && slices.ContainsFunc(arbiters, func(a *plan.UniqueConstraint) bool {
		return a.Index.OID == duplicate.Index.OID
	})
}

// insertOrSkip implements ON CONFLICT DO NOTHING. It returns the indexes in rows of the inserted rows, and those rows.
func (t *targetTable) insertOrSkip(
	arbiters []*plan.UniqueConstraint, rows *vector.Batch,
) (vector.SelectionVector, *vector.Batch, error) {
	if err := t.completeRows(rows); err != nil {
		return nil, nil, err
	}
	for {
		ids, err := t.findConflicts(arbiters, rows)
		if err != nil {
			return nil, nil, err
		}
		insertable, err := t.deduplicateKeys(arbiters, rows, selectMatching(rows.Rows, func(row int) bool {
			return ids[row] < 0
		}))
		if err != nil || len(insertable) == 0 {
			return nil, nil, err
		}
		newRows := filterRows(rows, insertable)
		err = t.storeRows(newRows)
		// A duplicate at this point means that a concurrent transaction has inserted the key, so the loop retries.
		if !isArbiterDuplicate(arbiters, err) {
			return insertable, newRows, t.convertDuplicateError(err, newRows)
		}
	}
}

// deduplicateKeys returns sel without the rows whose key in one of arbiters equals that of an earlier retained row.
func (t *targetTable) deduplicateKeys(
	arbiters []*plan.UniqueConstraint, rows *vector.Batch, sel vector.SelectionVector,
) (vector.SelectionVector, error) {
	if len(sel) < 2 {
		return sel, nil
	}
	keys, seen := make([]*vector.Vector, len(arbiters)), make([]vector.StringSet, len(arbiters))
	for i, arbiter := range arbiters {
		var err error
		if keys[i], err = t.encodeIndexKeys(arbiter, rows); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(sel), func(row int32) bool {
		for i, key := range keys {
			if !key.IsNull(int(row)) && seen[i].Find(key.Strs[row]) >= 0 {
				return true
			}
		}
		for i, key := range keys {
			if !key.IsNull(int(row)) {
				seen[i].Add(key.Strs[row])
			}
		}
		return false
	}), nil
}

// lockConflicts is findConflicts, and also locks the returned rows.
func (t *targetTable) lockConflicts(arbiters []*plan.UniqueConstraint, rows *vector.Batch) ([]int64, error) {
	for {
		ids, err := t.findConflicts(arbiters, rows)
		switch {
		case err != nil || slices.Max(ids) < 0:
			return ids, err
		case slices.ContainsFunc(ids, t.hasWritten):
			return nil, newCardinalityError(plan.Upsert)
		}
		latest, err := t.writer.TakeLatestSnapshot()
		if err != nil {
			return nil, err
		}
		locked, err := t.writer.LockRows(latest, ids, lock.ForNoKeyUpdate, transaction.Wait)
		if err != nil || len(locked.Outdated) == 0 {
			return ids, err
		}
	}
}

// insertNonConflicting inserts the rows of ON CONFLICT DO UPDATE for which no conflict was found, and returns them as
// Current. A row whose key a concurrent transaction has inserted since is Outdated, with the conflicting row as its
// successor.
func (t *targetTable) insertNonConflicting(
	arbiters []*plan.UniqueConstraint, rows *vector.Batch,
) (result transaction.LockedRows, stored *vector.Batch, err error) {
	if err := t.completeRows(rows); err != nil {
		return result, nil, err
	}
	for result.Current = selectAllRows(rows.Rows); len(result.Current) > 0; {
		stored = filterRows(rows, result.Current)
		insertErr := t.storeRows(stored)
		if _, duplicate := errors.AsType[*transaction.DuplicateError](insertErr); !duplicate {
			return result, stored, insertErr
		}
		// A conflict on an arbiter takes precedence over a violation of any other unique index.
		ids, err := t.lockConflicts(arbiters, stored)
		if err != nil {
			return result, nil, err
		}
		distinct, err := t.deduplicateKeys(arbiters, stored, selectAllRows(stored.Rows))
		switch {
		case err != nil:
			return result, nil, err
		case len(distinct) < stored.Rows:
			return result, nil, newCardinalityError(plan.Upsert)
		case !isArbiterDuplicate(arbiters, insertErr) && slices.Max(ids) < 0:
			return result, nil, t.convertDuplicateError(insertErr, stored)
		}
		conflicting := selectMatching(len(ids), func(row int) bool { return ids[row] >= 0 })
		result.Outdated = append(result.Outdated, filterSlice(result.Current, conflicting)...)
		result.Successors = append(result.Successors, filterSlice(ids, conflicting)...)
		result.Current = filterSlice(result.Current, selectMatching(len(ids), func(row int) bool {
			return ids[row] < 0
		}))
	}
	return result, nil, nil
}

func (t *targetTable) hasWritten(id int64) bool { return id >= 0 && t.writer.HasWritten(id) }

// conflictFinder executes a plan.FindConflict.
type conflictFinder struct {
	writerInput
	node       *plan.FindConflict
	table      *targetTable
	valueSlots []int
	arbiters   []*plan.UniqueConstraint
}

func (s *Statement) openConflictFinder(n *plan.FindConflict) (*conflictFinder, error) {
	t, err := s.openTable(n.Constraints)
	if err != nil {
		return nil, err
	}
	f := &conflictFinder{node: n, table: t}
	f.valueSlots = f.addColumns(listColumnIDs(n.Values))
	f.arbiters, err = t.chooseArbiters(n.Arbiters)
	return f, err
}

// OutputColumns implements exec.Writer.
func (f *conflictFinder) OutputColumns() []plan.ColID {
	return append(listColumnIDs(slices.Concat(f.node.Excluded, f.node.Existing)), f.node.RowID)
}

// Flush implements exec.Writer.
func (*conflictFinder) Flush(func(*vector.Batch) error) error { return nil }

// Write implements exec.Writer.
func (f *conflictFinder) Write(in *vector.Batch, emit func(*vector.Batch) error) error {
	if f.node.ChangesKey && in.Rows > 1 {
		return f.writeEachRow(in, emit)
	}
	t := f.table
	rows := t.buildRows(listAttrs(f.node.Values), projectColumns(in, f.valueSlots))
	if err := t.completeRows(rows); err != nil {
		return err
	}
	// The parent Modify recomputes the generated columns into the same vectors while it still reads these values.
	for attr, generated := range t.Generated {
		if generated != nil {
			rows.Columns[attr] = rows.Columns[attr].Clone()
		}
	}
	ids, err := t.lockConflicts(f.arbiters, rows)
	if err != nil {
		return err
	}
	if hasRepeatedRow(ids) {
		return f.writeEachRow(in, emit)
	}
	existing, attrs := newBatch(in.Rows, len(t.Table.Columns)), listAttrs(f.node.Existing)
	if slices.Max(ids) < 0 {
		for _, attr := range attrs {
			existing.Columns[attr] = newNullVector(t.Table.Columns[attr].Type, in.Rows)
		}
	} else {
		latest, err := t.writer.TakeLatestSnapshot()
		if err != nil {
			return err
		}
		t.conflictSnapshot = latest
		fetchColumns(latest, ids, attrs, existing)
	}
	out := concatColumns(projectColumns(rows, listAttrs(f.node.Excluded)), projectColumns(existing, attrs))
	for i, col := range f.node.Excluded {
		// The vector of a generated column is owned by its evaluator, which the update runs again.
		if t.Table.Columns[col.Attr].Generated {
			copied := new(vector.Vector)
			copied.Append(out.Columns[i])
			out.Columns[i] = copied
		}
	}
	out.Columns = append(out.Columns, newRowIDVector(ids))
	return emit(out)
}

// writeEachRow processes in one row at a time, for rows whose conflicts depend on the effects of earlier rows.
func (f *conflictFinder) writeEachRow(in *vector.Batch, emit func(*vector.Batch) error) error {
	for row := range int32(in.Rows) {
		if err := f.Write(gatherRows(in, vector.SelectionVector{row}), emit); err != nil {
			return err
		}
	}
	return nil
}

// hasRepeatedRow reports whether ids contains a non-negative id twice.
func hasRepeatedRow(ids []int64) bool {
	if len(ids) < 2 {
		return false
	}
	stored := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id < 0 })
	slices.Sort(stored)
	return len(slices.Compact(stored)) < len(stored)
}

func newRowIDVector(ids []int64) *vector.Vector {
	v := new(vector.Vector)
	copy(vector.ResetValues[int64](v, len(ids)), ids)
	for row, id := range ids {
		if id < 0 {
			v.SetNull(row)
		}
	}
	return v
}
