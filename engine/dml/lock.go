package dml

import (
	"slices"

	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// rowLocker executes a plan.LockRows. Unless all of its output will be read, it locks a row only after the previous one
// has been consumed.
type rowLocker struct {
	writerInput
	node      *plan.LockRows
	rechecker rechecker
	tables    []lockedTable
	batched   bool
	// passThroughSlots has the input index of each of the node's PassThrough columns.
	passThroughSlots []int
}

// lockedTable is the state of one plan.RowLock.
type lockedTable struct {
	writer   *transaction.Writer
	snapshot *table.Snapshot
	// rowIDSlot is the input index of the lock's RowID.
	rowIDSlot int
}

func (s *Statement) openRowLocker(n *plan.LockRows) (*rowLocker, error) {
	l := &rowLocker{node: n, batched: n.Batched && s.ReadsAllRows}
	l.passThroughSlots = l.addColumns(n.PassThrough)
	for _, clause := range n.Locks {
		writer, err := s.tx.OpenForLocking(clause.Table)
		if err != nil {
			return nil, err
		}
		snapshot, err := s.snapshot.InspectTable(clause.Table)
		if err != nil {
			return nil, err
		}
		l.tables = append(l.tables, lockedTable{writer, snapshot, l.addColumn(clause.RowID)})
	}
	l.rechecker = s.newRechecker(n.Recheck, &l.writerInput)
	return l, nil
}

// OutputColumns implements exec.Writer.
func (l *rowLocker) OutputColumns() []plan.ColID { return l.node.PassThrough }

// Flush implements exec.Writer.
func (*rowLocker) Flush(func(*vector.Batch) error) error { return nil }

// Write implements exec.Writer.
func (l *rowLocker) Write(in *vector.Batch, emit func(*vector.Batch) error) error {
	batchSize := 1
	if l.batched && len(l.tables) == 1 { // the rows of a join are locked in the join's order
		batchSize = vector.BatchSize
	}
	for sel := range slices.Chunk(selectAllRows(in.Rows), batchSize) {
		rows, err := l.lockAndRecheck(in, sel)
		if err == nil {
			err = emit(rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lockAndRecheck returns the output for the rows of in that are in sel, can be locked, and still qualify.
func (l *rowLocker) lockAndRecheck(in *vector.Batch, sel vector.SelectionVector) (*vector.Batch, error) {
	// successors maps, for each table, each outdated row of in to the id of its latest version.
	var successors []map[int32]int64
	for i, target := range l.tables {
		clause := l.node.Locks[i]
		ids := filterSlice(in.Columns[target.rowIDSlot].Ints, sel)
		locked, err := target.writer.LockRows(target.snapshot, ids, lock.Strength(clause.Strength),
			transaction.WaitPolicy(clause.Wait))
		if err != nil {
			return nil, err
		}
		remaining := locked.Current
		if len(locked.Outdated) > 0 {
			successors = vector.ExtendSlice(successors, len(l.tables))
			successors[i] = map[int32]int64{}
			for k, index := range locked.Outdated {
				if id := locked.Successors[k]; id >= 0 {
					successors[i][sel[index]] = id
					remaining = append(remaining, index)
				}
			}
			slices.Sort(remaining)
		}
		sel = filterSlice(sel, remaining)
	}
	if successors == nil {
		return filterRows(projectColumns(in, l.passThroughSlots), sel), nil
	}
	return l.recheckRows(in, sel, successors)
}

// recheckRows returns the output for the rows of in that are in sel, in input order. It recomputes the outdated rows
// from successors.
func (l *rowLocker) recheckRows(
	in *vector.Batch, sel vector.SelectionVector, successors []map[int32]int64,
) (*vector.Batch, error) {
	var current, outdated vector.SelectionVector
	for _, row := range sel {
		if slices.ContainsFunc(successors, func(ids map[int32]int64) bool { _, ok := ids[row]; return ok }) {
			outdated = append(outdated, row)
		} else {
			current = append(current, row)
		}
	}
	unchanged := gatherRows(projectColumns(in, l.passThroughSlots), current)
	if len(outdated) == 0 {
		return unchanged, nil
	}
	targets := make([]latestRows, len(l.tables))
	for i, target := range l.tables {
		latest, err := target.writer.TakeLatestSnapshot()
		if err != nil {
			return nil, err
		}
		targets[i].snapshot = latest
		for _, row := range outdated {
			id, ok := successors[i][row]
			if !ok {
				id = in.Columns[target.rowIDSlot].Ints[row]
			}
			targets[i].ids = append(targets[i].ids, id)
		}
	}
	qualifying, rechecked, err := l.rechecker.recheckRows(gatherRows(in, outdated), targets)
	if err != nil || len(qualifying) == 0 {
		return unchanged, err
	}
	merged := newOrderedMerge(in.Rows, len(l.passThroughSlots))
	merged.addPart(current, unchanged)
	merged.addPart(filterSlice(outdated, qualifying), rechecked)
	return merged.buildResult(), nil
}
