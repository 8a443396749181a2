package dml

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// modifier executes a plan.Modify. It buffers its output until Flush, so that it modifies all rows even if the parent
// operator reads only some.
type modifier struct {
	writerInput
	node      *plan.Modify
	table     *targetTable
	rechecker rechecker

	// The input indexes of the node's columns. The input begins with the node's operands.
	rowIDSlot, commandSlot       int
	valueSlots, passThroughSlots []int

	arbiters                   []*plan.UniqueConstraint
	storedAttrs, returnedAttrs []catalog.Attr
	output                     batchBuffer
}

func (s *Statement) openModifier(n *plan.Modify) (*modifier, error) {
	t, err := s.openTable(n.Constraints)
	if err != nil {
		return nil, err
	}
	m := s.obtainModifier(n)
	m.table = t
	m.arbiters, err = t.chooseArbiters(n.Arbiters)
	return m, err
}

func (s *Statement) newModifier(n *plan.Modify) *modifier {
	m := &modifier{node: n, storedAttrs: listAttrs(n.Values), returnedAttrs: listAttrs(n.Returned)}
	m.rowIDSlot = m.addColumn(n.RowID)
	m.commandSlot = m.addColumn(n.CommandCol)
	m.valueSlots = m.addColumns(listColumnIDs(n.Values))
	m.passThroughSlots = m.addColumns(n.PassThrough)
	m.rechecker = s.newRechecker(n.Recheck, &m.writerInput)
	return m
}

// OutputColumns implements exec.Writer.
func (m *modifier) OutputColumns() []plan.ColID {
	return append(listColumnIDs(m.node.Returned), m.node.PassThrough...)
}

// Flush implements exec.Writer.
func (m *modifier) Flush(emit func(*vector.Batch) error) error { return m.output.drainBatches(emit) }

// Write implements exec.Writer.
func (m *modifier) Write(in *vector.Batch, _ func(*vector.Batch) error) error {
	snapshot, err := m.getTargetSnapshot()
	if err != nil {
		return err
	}
	result, err := m.applyBatch(snapshot, in)
	if err != nil || len(result.Outdated) == 0 {
		return err
	}
	outdated, successors := result.Outdated, result.Successors
	if !m.rechecker.Plan.AcceptsDeleted {
		existing := selectMatching(len(successors), func(i int) bool { return successors[i] >= 0 })
		outdated, successors = filterSlice(outdated, existing), filterSlice(successors, existing)
	}
	if len(outdated) == 0 {
		return nil
	}
	latest, err := m.table.writer.TakeLatestSnapshot()
	if err != nil {
		return err
	}
	qualifying, rechecked, err := m.rechecker.recheckRows(gatherRows(in, outdated), []latestRows{{latest, successors}})
	if err != nil || len(qualifying) == 0 {
		return err
	}
	if result, err = m.applyBatch(latest, rechecked); len(result.Outdated) > 0 {
		return pgerr.NewInternal(`a locked row of "%s" was changed by another transaction`, m.table.Table.Name)
	}
	return err
}

// getTargetSnapshot returns the table snapshot that contains the rows to modify. A conflicting row of an
// upsert may be newer than the statement's snapshot.
func (m *modifier) getTargetSnapshot() (*table.Snapshot, error) {
	switch m.node.Command {
	case plan.Insert:
		return nil, nil
	case plan.Upsert:
		return m.table.conflictSnapshot, nil
	}
	return m.table.statement.snapshot.InspectTable(m.table.Table)
}

// applyBatch modifies the rows of snapshot that are current, and buffers their output.
func (m *modifier) applyBatch(snapshot *table.Snapshot, in *vector.Batch) (result transaction.LockedRows, err error) {
	var out *vector.Batch
	if m.commandSlot < 0 {
		result, out, err = m.applyCommand(m.node.Command, snapshot, in)
	} else {
		result, out, err = m.applyRowCommands(snapshot, in)
	}
	if err != nil || out.Rows == 0 {
		return result, err
	}
	s := m.table.statement
	if m.node.Counted {
		s.affectedRowCount += int64(out.Rows)
	}
	if !m.node.Returning {
		return result, nil
	}
	return result, m.output.appendBatch(s.env.Memory, out)
}

// applyRowCommands applies to each row the command in its commandSlot column. It returns the outdated rows, and the
// output of the others in input order.
func (m *modifier) applyRowCommands(
	snapshot *table.Snapshot, in *vector.Batch,
) (result transaction.LockedRows, out *vector.Batch, err error) {
	commands := in.Columns[m.commandSlot].Ints
	merged := newOrderedMerge(in.Rows, len(m.returnedAttrs)+len(m.passThroughSlots))
	for _, command := range []plan.Command{plan.Delete, plan.Update, plan.Insert} {
		selected := selectMatching(in.Rows, func(row int) bool { return plan.Command(commands[row]) == command })
		if len(selected) == 0 {
			continue
		}
		locked, part, err := m.applyCommand(command, snapshot, filterRows(in, selected))
		if err != nil {
			return result, nil, err
		}
		if len(locked.Current)+len(locked.Outdated) < len(selected) {
			return result, nil, newCardinalityError(m.node.Command)
		}
		for _, index := range locked.Outdated {
			result.Outdated = append(result.Outdated, selected[index])
		}
		result.Successors = append(result.Successors, locked.Successors...)
		merged.addPart(filterSlice(selected, locked.Current), part)
	}
	return result, merged.buildResult(), nil
}

// applyCommand applies command to all rows of in. locked.Current lists the affected rows, and out is their output.
func (m *modifier) applyCommand(
	command plan.Command, snapshot *table.Snapshot, in *vector.Batch,
) (locked transaction.LockedRows, out *vector.Batch, err error) {
	t := m.table
	rows := t.buildRows(m.storedAttrs, projectColumns(in, m.valueSlots))
	switch command {
	case plan.Insert:
		locked, rows, err = m.insertRows(rows)
	case plan.Update:
		locked, rows, err = t.updateRows(snapshot, in.Columns[m.rowIDSlot].Ints, rows, m.returnedAttrs)
	default:
		locked, rows, err = m.deleteRows(snapshot, in.Columns[m.rowIDSlot].Ints)
	}
	if err == nil && locked.ChangedByOtherCommand {
		err = newTriggeredChangeError(m.node.Command)
	}
	if err != nil || len(locked.Current) == 0 {
		return locked, &vector.Batch{}, err
	}
	if len(m.returnedAttrs)+len(m.passThroughSlots) == 0 {
		return locked, &vector.Batch{Rows: rows.Rows}, nil
	}
	return locked, concatColumns(projectColumns(rows, m.returnedAttrs),
		filterRows(projectColumns(in, m.passThroughSlots), locked.Current)), nil
}

func (m *modifier) insertRows(rows *vector.Batch) (transaction.LockedRows, *vector.Batch, error) {
	t := m.table
	switch {
	case m.node.Command == plan.Upsert:
		return t.insertNonConflicting(m.arbiters, rows)
	case len(m.arbiters) > 0:
		stored, rows, err := t.insertOrSkip(m.arbiters, rows)
		return transaction.LockedRows{Current: stored}, rows, err
	}
	return transaction.LockedRows{Current: selectAllRows(rows.Rows)}, rows, t.insertRows(rows)
}

func (m *modifier) deleteRows(snapshot *table.Snapshot, ids []int64) (transaction.LockedRows, *vector.Batch, error) {
	t := m.table
	locked, err := t.deleteRows(snapshot, ids)
	if err != nil || len(locked.Current) == 0 {
		return locked, nil, err
	}
	old := newBatch(len(locked.Current), len(t.Table.Columns))
	fetchColumns(snapshot, filterSlice(ids, locked.Current), m.returnedAttrs, old)
	return locked, old, nil
}
