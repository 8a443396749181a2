package transaction

import (
	"cmp"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/vector"
)

// Writer modifies one table during one statement. It enforces unique indexes. The caller checks all other constraints.
// Its methods identify rows by row id.
type Writer struct {
	tx    *Tx
	table *catalog.Table
	heap  *table.Heap

	successors table.SuccessorIndex
	// written has the writes since the snapshots from which rows were last locked, the most recent first.
	written [2]*table.WrittenRows
	// writtenByStatement is created by the first call of HasWritten.
	writtenByStatement *table.WrittenRows
}

// Rows is a batch of rows to store.
type Rows struct {
	// Batch has a vector in any encoding for each attribute, and nil for a dropped attribute.
	Batch *vector.Batch
	// Keys maps the OID of each computed index to the result of EncodeKeys.
	Keys map[catalog.OID]*vector.Vector
}

func (r Rows) getColumn(id table.ColumnID) *vector.Vector {
	if id < 0 {
		return r.Keys[catalog.OID(-id)]
	}
	return r.Batch.Columns[id]
}

// OpenWriter opens t for writing. If the transaction has no RowExclusive lock on t, it takes one with LockTable.
func (tx *Tx) OpenWriter(t *catalog.Table) (*Writer, error) {
	if !tx.locks.HasLock(lock.NewObjectLock(tx.session.database, t.OID, lock.RowExclusive)) {
		if err := tx.LockTable(t.OID, lock.RowExclusive, false); err != nil {
			return nil, err
		}
	}
	return tx.newWriter(t)
}

// newWriter returns a writer for t. The caller holds a table lock that excludes DDL.
func (tx *Tx) newWriter(t *catalog.Table) (*Writer, error) {
	tx.ensureTxSnapshot()
	w := &Writer{tx: tx, table: t}
	latest := w.getCommittedVersion()
	if latest == nil {
		return nil, newUndefinedTableError(t)
	}
	w.heap = latest.Heap()
	switch snapshot := w.getSnapshotVersion(); {
	case snapshot != nil && snapshot.HasSameShape(latest):
	case !tx.hasTxSnapshot:
		tx.base = tx.base.withTable(t.OID, latest)
	case !tx.migrateTxSnapshot(t.OID, tx.session.loadCommitted()):
		return nil, newConcurrentRewriteError(t)
	}
	return w, nil
}

func (w *Writer) getWriteSet() *table.WriteSet { return w.tx.writeSets.get(w.table.OID) }

func (w *Writer) setWriteSet(writeSet *table.WriteSet) {
	w.tx.writeSets = w.tx.writeSets.withValue(w.table.OID, writeSet)
}

// getBaseVersion returns the table's version in db, or the transaction's replacement for it, without uncommitted row
// changes.
func (w *Writer) getBaseVersion(db *databaseSnapshot) *table.Version {
	return w.getWriteSet().ResolveBase(db.tables.get(w.table.OID))
}

func (w *Writer) getCommittedVersion() *table.Version {
	return w.getBaseVersion(w.tx.session.loadCommitted())
}

func (w *Writer) getSnapshotVersion() *table.Version { return w.getBaseVersion(w.tx.base) }

// TakeLatestSnapshot returns the latest committed version of the table, with the current write set applied.
func (w *Writer) TakeLatestSnapshot() (*table.Snapshot, error) {
	return w.newSnapshot(w.getCommittedVersion())
}

// newSnapshot returns base with the current write set applied.
func (w *Writer) newSnapshot(base *table.Version) (*table.Snapshot, error) {
	v, err := w.getWriteSet().Overlay(base)
	if err != nil {
		return nil, err
	}
	return table.NewSnapshot(v, w.table, w.tx.session.newBuildContext()), nil
}

// newLockHolder identifies the current statement in a row lock table.
func (tx *Tx) newLockHolder() lock.Holder { return lock.Holder{Tx: &tx.locks, Epoch: tx.epoch} }

func (tx *Tx) newCommand() table.Command {
	return table.Command{ID: tx.statement.epoch, Epoch: tx.epoch}
}

// HasWritten reports whether the current statement has inserted or updated the row rowID.
func (w *Writer) HasWritten(rowID int64) bool {
	if w.writtenByStatement == nil {
		w.writtenByStatement = new(table.NewWrittenRowsSince(w.getWriteSet(), w.tx.statement.epoch))
	}
	w.writtenByStatement.Advance(w.getWriteSet(), w.tx.statement.epoch)
	isWritten, _ := w.writtenByStatement.Contains(rowID)
	return isWritten
}

// Insert atomically adds rows. It waits for any open transaction that has inserted or deleted one of their unique keys,
// and fails with a *DuplicateError if a key exists.
func (w *Writer) Insert(rows Rows) error { return w.insertRows(rows, nil, true) }

// Delete locks the rows rowIDs of source, waiting for conflicting locks, and deletes those that it returns as Current.
func (w *Writer) Delete(source *table.Snapshot, rowIDs []int64) (LockedRows, error) {
	locked, err := w.LockForUpdate(source, rowIDs, true)
	if err != nil || len(locked.Current) == 0 {
		return locked, err
	}
	current := rowIDs
	if len(locked.Current) < len(rowIDs) {
		current = make([]int64, len(locked.Current))
		for i, index := range locked.Current {
			current[i] = rowIDs[index]
		}
	}
	return locked, w.deleteLockedRows(current)
}

// LockForUpdate is the first step of an update, and locks rows like Delete. The caller must then pass the Current rows
// to UpdateRows or MoveRows. keyChanged is true if the update may change the key of a unique index. If it is false, the
// row locks do not conflict with ForKeyShare locks.
func (w *Writer) LockForUpdate(source *table.Snapshot, rowIDs []int64, keyChanged bool) (LockedRows, error) {
	l := rowLocker{
		Writer: w, source: source, strength: lock.ForNoKeyUpdate, writes: true, failsIfOutdated: w.tx.hasTxSnapshot,
	}
	if keyChanged {
		l.strength = lock.ForUpdate
	}
	return l.lockRows(rowIDs)
}

func (w *Writer) deleteLockedRows(rowIDs []int64) error {
	writeSet, err := w.getWriteSet().WithDelete(w.tx.newCommand(), w.getCommittedVersion(), rowIDs)
	if err != nil {
		return err
	}
	w.recordRowWrite(writeSet, rowIDs, (*lock.RowLockTable).AddDeleteIntents)
	return nil
}

// recordRowWrite installs writeSet, which has updated or deleted the locked rows rowIDs. If a key check can find those
// rows, it calls addIntent for each.
func (w *Writer) recordRowWrite(
	writeSet *table.WriteSet, rowIDs []int64, addIntent func(*lock.RowLockTable, lock.RowMask, lock.Holder),
) {
	w.setWriteSet(writeSet)
	w.written[0].SkipLastWrite(writeSet)
	if !hasUniqueIndex(w.table) {
		return
	}
	locks, holder := &w.heap.RowLocks, w.tx.newLockHolder()
	locks.Latch.Lock()
	defer locks.Latch.Unlock()
	for len(rowIDs) > 0 {
		mask, rowCount := lock.NewRowMask(rowIDs)
		if !table.IsBuffered(rowIDs[0]) {
			addIntent(locks, mask, holder)
		}
		rowIDs = rowIDs[rowCount:]
	}
}

// ShouldMoveRows reports whether an update that assigns the non-nil values, one for each attribute, to rowCount rows
// should use MoveRows although it changes no unique key.
func (w *Writer) ShouldMoveRows(values []*vector.Vector, rowCount int) bool {
	for attr, v := range values {
		if v != nil && w.heap.ShouldMoveRows(w.table, attr, rowCount) {
			return true
		}
	}
	return false
}

// commitBytesPerValue estimates the memory that a commit needs for each updated value and for each update count.
const commitBytesPerValue = 4

// UpdateRows assigns in place the non-nil values, one for each attribute, to the rows rowIDs. It must not change a
// unique key.
func (w *Writer) UpdateRows(rowIDs []int64, values []*vector.Vector) error {
	size := int64(0)
	w.tx.commitBytes += commitBytesPerValue * int64(len(rowIDs))
	for _, v := range values {
		if v != nil {
			size += v.Size()
			w.tx.commitBytes += commitBytesPerValue * int64(len(rowIDs))
		}
	}
	if err := w.checkMemory(size); err != nil {
		return err
	}
	writeSet, err := w.getWriteSet().WithUpdate(w.tx.newCommand(), w.getCommittedVersion(), rowIDs, values)
	if err == nil {
		w.recordRowWrite(writeSet, rowIDs, (*lock.RowLockTable).AddUpdateIntents)
	}
	return err
}

// MoveRows replaces the rows rowIDs of source by rows, which get new ids. It checks their keys like Insert if
// keyChanged is true.
func (w *Writer) MoveRows(source *table.Snapshot, rowIDs []int64, rows Rows, keyChanged bool) error {
	if err := w.deleteLockedRows(rowIDs); err != nil {
		return err
	}
	return w.insertRows(rows, source.ListOrigins(rowIDs), keyChanged)
}

func (w *Writer) insertRows(rows Rows, origins []int64, hasNewKeys bool) error {
	rowCount := rows.Batch.Rows
	if rowCount == 0 {
		return nil
	}
	base, previous := w.getCommittedVersion(), w.getWriteSet()
	values, err := base.CollectValues(w.table, rowCount, rows.getColumn)
	if err != nil {
		return err
	}
	if err := w.checkMemory(cmp.Or(previous.InsertedRows(), base).EstimateGrowth(values)); err != nil {
		return err
	}
	writeSet, firstRowID, err := previous.WithInsert(w.tx.newCommand(), base, w.table,
		table.NewRows{Values: values, Origins: origins, RowCount: rowCount})
	if err == nil && hasNewKeys && hasUniqueIndex(w.table) {
		w.recordUniqueChecks(rows)
		err = w.reserveKeys(writeSet, rows, firstRowID)
	}
	if err == nil {
		w.setWriteSet(writeSet)
	}
	return err
}

// checkMemory fails if size more bytes exceed the memory budget. The limit is lower for a transaction with high
// writtenBytes.
func (w *Writer) checkMemory(size int64) error {
	writtenBefore := w.tx.writtenBytes
	w.tx.writtenBytes += size
	return w.tx.session.cluster.ledger.CheckCapacity(size+w.tx.commitBytes, writtenBefore)
}
