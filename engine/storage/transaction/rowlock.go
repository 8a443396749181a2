package transaction

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// WaitPolicy selects the behaviour for a row on which another transaction holds a conflicting lock.
type WaitPolicy uint8

// The wait policies: the default, SKIP LOCKED and NOWAIT.
const (
	Wait WaitPolicy = iota
	SkipLocked
	NoWait
)

// LockedRows is the result of locking a batch of rows. Its selection vectors index that batch. They omit negative ids,
// rows skipped by SkipLocked, and rows that the same transaction has updated or deleted.
type LockedRows struct {
	// Current lists the rows that no concurrent commit has changed.
	Current vector.SelectionVector
	// Outdated lists the rows that a concurrent commit has updated or deleted. It is empty except under READ COMMITTED.
	Outdated vector.SelectionVector
	// Successors has, for each outdated row, the id of its latest version, which is locked, or -1 if it was deleted.
	Successors []int64
	// ChangedByOtherCommand is true if another statement of the transaction has updated or deleted one of the rows.
	ChangedByOtherCommand bool
}

// rowLocker locks one batch of rows of source. If writes is true, the caller then updates or deletes the current rows.
type rowLocker struct {
	*Writer
	source   *table.Snapshot
	strength lock.Strength
	policy   WaitPolicy
	writes   bool
	// failsIfOutdated makes an outdated row a serialization failure.
	failsIfOutdated bool

	result LockedRows
}

// getWrittenRows returns the rows that the transaction has written since source was taken.
func (w *Writer) getWrittenRows(source *table.Snapshot) *table.WrittenRows {
	// A statement alternates between its own snapshot and the latest ones, for rechecks. The first set is the costly
	// one.
	if w.written[0] == nil || !w.written[0].StartsAt(source) {
		w.written[0], w.written[1] = w.written[1], w.written[0]
	}
	if w.written[0] == nil || !w.written[0].StartsAt(source) {
		w.written[0] = new(table.NewWrittenRows(source))
	}
	w.written[0].Advance(w.getWriteSet(), w.tx.statement.epoch)
	return w.written[0]
}

func (l *rowLocker) lockRows(rowIDs []int64) (LockedRows, error) {
	if !l.source.Version().HasSameShape(l.getCommittedVersion()) {
		return LockedRows{}, l.tx.restartStatement() // the rows were read before the table was locked
	}
	if base := l.getSnapshotVersion(); l.writes && base != nil &&
		base.CommitSerial() < l.source.Version().CommitSerial() {
		l.tx.hasWrittenNewerRows = true
	}
	defer l.tx.locks.LeaveQueue()
	l.result.Current = make(vector.SelectionVector, 0, len(rowIDs))
	for next := 0; ; {
		var blocker *lock.Blocker
		var err error
		next, blocker, err = l.lockUntilBlocked(rowIDs, next)
		switch {
		case blocker == nil:
			return l.result, err
		case l.policy == NoWait:
			return LockedRows{}, pgerr.New(pgerr.LockNotAvailable,
				`could not obtain lock on row in relation "%s"`, l.table.Name)
		}
		if err := l.tx.locks.WaitForBlocker(l.source.Context(), blocker); err != nil {
			return LockedRows{}, err
		}
	}
}

// lockUntilBlocked locks rowIDs[next:]. It stops at the first row that requires a wait, and returns its index and
// blocker.
func (l *rowLocker) lockUntilBlocked(rowIDs []int64, next int) (int, *lock.Blocker, error) {
	locks, holder, written := &l.heap.RowLocks, l.tx.newLockHolder(), l.getWrittenRows(l.source)
	locks.Latch.Lock()
	defer locks.Latch.Unlock()
	versions := l.newVersionComparer()
	canLockMasks := len(rowIDs) > 1 && versions.areAllCurrent(rowIDs[next:])
	for ; next < len(rowIDs); next++ {
		if canLockMasks {
			if next = l.lockMasks(rowIDs, next, written); next == len(rowIDs) {
				break
			}
		}
		rowID := rowIDs[next]
		if rowID < 0 || l.isWritten(written, rowID) {
			continue
		}
		origin, latestID, isCurrent := versions.compareRow(rowID)
		if !isCurrent && l.failsIfOutdated {
			return next, nil, newConcurrentUpdateError()
		}
		if latestID >= 0 && latestID != rowID && l.isWritten(written, latestID) {
			continue
		}
		if latestID >= 0 && !table.IsBuffered(origin) {
			blocker := locks.LockInOrder(origin, holder, l.strength, l.policy == Wait)
			if blocker != nil && l.policy == SkipLocked {
				continue
			}
			if blocker != nil {
				return next, blocker, nil
			}
		}
		if !isCurrent {
			l.result.Outdated = append(l.result.Outdated, int32(next))
			l.result.Successors = append(l.result.Successors, latestID)
			continue
		}
		l.result.Current = append(l.result.Current, int32(next))
		if l.writes {
			written.Add(rowID)
		}
	}
	return next, nil, nil
}

// lockMasks locks rowIDs[next:], which are current, up to 64 at a time. It stops before a buffered, locked or
// written row, and returns its index.
func (l *rowLocker) lockMasks(rowIDs []int64, next int, written *table.WrittenRows) int {
	holder := l.tx.newLockHolder()
	for next < len(rowIDs) && rowIDs[next] >= 0 && !table.IsBuffered(rowIDs[next]) {
		mask, rowCount := lock.NewRowMask(rowIDs[next:])
		if written.ContainsAny(mask) || !l.heap.RowLocks.TryLockAll(mask, holder, l.strength) {
			break
		}
		written.AddAll(mask)
		current := l.result.Current
		l.result.Current = current[:len(current)+rowCount]
		kernel.FillSequence(l.result.Current[len(current):], int32(next))
		next += rowCount
	}
	return next
}

// isWritten reports whether the transaction has updated or deleted the row rowID since it took l.source.
func (l *rowLocker) isWritten(written *table.WrittenRows, rowID int64) bool {
	isWritten, byOtherCommand := written.Contains(rowID)
	l.result.ChangedByOtherCommand = l.result.ChangedByOtherCommand || byOtherCommand
	return isWritten
}

// versionComparer compares the rows that a rowLocker has read with the latest committed ones. It is valid while
// RowLocks.Latch is held.
type versionComparer struct {
	*rowLocker
	readVersion, latestVersion *table.Version
	read, latest               table.RowFinder
	// txSnapshot is not nil if the transaction snapshot must also have the row version. A cascade may have read a newer
	// one.
	txSnapshot *table.RowFinder
}

func (l *rowLocker) newVersionComparer() versionComparer {
	read, latest := l.source.Version().Committed(), l.getCommittedVersion()
	c := versionComparer{l, read, latest, read.NewRowFinder(), latest.NewRowFinder(), nil}
	if snapshot := l.getSnapshotVersion(); l.tx.hasTxSnapshot && l.writes && snapshot != read {
		c.txSnapshot = new(snapshot.NewRowFinder())
	}
	return c
}

// areAllCurrent reports whether the committed rows among a writer's rowIDs have never been moved, in a table that has
// not changed since they were read.
func (c *versionComparer) areAllCurrent(rowIDs []int64) bool {
	if !c.writes || c.readVersion != c.latestVersion || c.txSnapshot != nil {
		return false
	}
	return !c.read.MayHaveOrigins(rowIDs)
}

// compareRow returns the origin of the row rowID, and the id of its latest version or -1. isCurrent is true if no
// commit has changed the row in a way that matters for the lock.
func (c *versionComparer) compareRow(rowID int64) (origin, latestID int64, isCurrent bool) {
	if table.IsBuffered(rowID) {
		return c.source.Version().GetBufferedOrigin(rowID), rowID, true
	}
	row := c.read.FindPosition(rowID)
	if row < 0 {
		return rowID, -1, false // it was deleted, and removed by a compaction
	}
	origin = c.read.GetOrigin(row, rowID)
	if c.readVersion == c.latestVersion && c.txSnapshot == nil && c.read.IsVisible(row) {
		return origin, rowID, true
	}
	if latestRow := c.latest.FindVisible(rowID); latestRow >= 0 {
		count := c.read.GetUpdateCount(row)
		return origin, rowID, c.strength == lock.ForKeyShare || // an update in place changes no key
			c.latest.GetUpdateCount(latestRow) == count &&
				(c.txSnapshot == nil || c.txSnapshot.HasRowVersion(rowID, count))
	}
	latestID = c.successors.FindSuccessor(origin, c.readVersion, c.latestVersion)
	return origin, latestID, latestID >= 0 && c.strength == lock.ForKeyShare &&
		table.HaveSameKeys(c.table, c.readVersion, row, c.latestVersion, c.latest.FindPosition(latestID))
}

// LockRows implements FOR UPDATE, FOR NO KEY UPDATE, FOR SHARE and FOR KEY SHARE for the rows rowIDs of
// source. The context of source cancels its waits.
func (w *Writer) LockRows(
	source *table.Snapshot, rowIDs []int64, strength lock.Strength, policy WaitPolicy,
) (LockedRows, error) {
	l := rowLocker{Writer: w, source: source, strength: strength, policy: policy, failsIfOutdated: w.tx.hasTxSnapshot}
	return l.lockRows(rowIDs)
}

// OpenForLocking takes a RowShare lock on t, and returns a writer that may be used only to lock rows.
func (tx *Tx) OpenForLocking(t *catalog.Table) (*Writer, error) {
	if err := tx.lockObject(t.OID, lock.RowShare); err != nil {
		return nil, err
	}
	return tx.newWriter(t)
}

// LockKeys performs the lookup of a foreign key check. For each of keys, it locks with ForKeyShare the row of t
// with that value in attrs. It stores -1 in rows if there is none, and otherwise a non-negative number.
func (tx *Tx) LockKeys(t *catalog.Table, attrs []catalog.Attr, keys []*vector.Vector, rows []int64) error {
	w, err := tx.OpenForLocking(t)
	if err != nil {
		return err
	}
	for {
		l := rowLocker{Writer: w, strength: lock.ForKeyShare}
		if l.source, err = w.TakeLatestSnapshot(); err != nil {
			return err
		}
		lookup, err := l.source.OpenIndex(attrs)
		if err != nil {
			return err
		}
		lookup.FindFirst(keys, rows)
		locked, err := l.lockRows(l.source.ListRowIDs(rows))
		if err != nil {
			return err
		}
		if len(locked.Outdated) == 0 {
			return w.checkKeysInTxSnapshot(attrs, keys, rows)
		}
	}
}

// checkKeysInTxSnapshot compares rows, the latest rows with keys, to the transaction snapshot, if there is one.
// A key that the snapshot lacks gets -1. A key that only the snapshot has is a serialization failure.
func (w *Writer) checkKeysInTxSnapshot(attrs []catalog.Attr, keys []*vector.Vector, rows []int64) error {
	if !w.tx.hasTxSnapshot {
		return nil
	}
	snapshot, err := w.newSnapshot(w.getSnapshotVersion())
	if err != nil {
		return err
	}
	lookup, err := snapshot.OpenIndex(attrs)
	if err != nil {
		return err
	}
	snapshotRows := make([]int64, len(rows))
	lookup.FindFirst(keys, snapshotRows)
	for i, row := range snapshotRows {
		switch {
		case row < 0:
			rows[i] = -1
		case rows[i] < 0:
			return newConcurrentUpdateError()
		}
	}
	return nil
}
