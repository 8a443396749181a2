package transaction

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Commit makes the transaction's changes durable and visible. On an error it rolls back. In both cases the transaction
// ends.
func (tx *Tx) Commit() error {
	s := tx.session
	if s.tx != tx {
		return pgerr.NewInternal("Commit was called on a transaction that has ended")
	}
	defer tx.releaseVersions()
	if err := tx.prevalidateReads(); err != nil {
		tx.Rollback()
		return err
	}
	if !tx.hasDatabaseChanges() && tx.cluster.local == tx.cluster.base && tx.databaseActions == nil &&
		!tx.advancedSequences.Load() {
		tx.Rollback()
		return nil
	}
	if err := tx.commitChanges(); err != nil {
		tx.Rollback()
		return err
	}
	tx.releaseResources()
	tx.releaseVersions()
	s.cluster.compactor.throttleWriter(tx.writtenBytes)
	return nil
}

// tableCommit is the part of a commit for one table.
type tableCommit struct {
	oid      catalog.OID
	writeSet *table.WriteSet
	changes  []table.Change
	// heap is nil for a new table. after derives from before.
	heap          *table.Heap
	before, after *table.Version
}

// prepare derives t.after from latest, unless it has already.
func (t *tableCommit) prepare(latest *table.Version) (err error) {
	if t.after == nil || t.before != latest {
		t.before = latest
		t.after, err = t.writeSet.Prepare(latest, t.changes)
	}
	return err
}

// listTableCommits returns the changed tables in OID order, and the changes that the WAL must record.
func (tx *Tx) listTableCommits() (tables []tableCommit, logged []table.Change, err error) {
	committed := tx.session.loadCommitted()
	for oid, writeSet := range tx.writeSets.scanEntries() {
		before := committed.tables.get(oid)
		v := cmp.Or(writeSet.ResolveBase(before), before)
		if writeSet.IsEmpty() || v == nil {
			continue
		}
		t := tableCommit{oid: oid, writeSet: writeSet}
		if t.changes, err = writeSet.ListChanges(oid); err != nil {
			return nil, nil, err
		}
		if before != nil {
			t.heap = before.Heap()
		}
		if tables = append(tables, t); !v.Heap().IsTemporary() && tx.session.cluster.wal != nil {
			logged = append(logged, t.changes...)
		}
	}
	slices.SortFunc(tables, func(a, b tableCommit) int { return cmp.Compare(a.oid, b.oid) })
	return tables, logged, nil
}

// commitChanges encodes the WAL record with no mutex held, derives the new table versions under their commit latches,
// and takes the global commit mutex only to install them.
func (tx *Tx) commitChanges() error {
	c := tx.session.cluster
	tables, logged, err := tx.listTableCommits()
	if err == nil && c.wal != nil {
		err = c.wal.EnsureWritable()
	}
	encoded := &encodedChanges{database: tx.session.database}
	if err == nil && logged != nil {
		encoded.tables, err = c.wal.EncodeTables(logged)
	}
	if err != nil {
		return err
	}
	defer encoded.tables.Release()
	next, err := tx.appendTableCommits(tables, encoded)
	if err == nil {
		err = c.publishCommit(next)
	}
	if err != nil {
		return err
	}
	for _, t := range tables {
		c.compactor.scheduleIfNeeded(tableRef{tx.session.database, t.oid}, t.after)
		if t.before != nil && t.writeSet.HasReplacement() {
			c.compactor.reportGarbage(t.before.Size())
		}
	}
	if slices.ContainsFunc(tx.databaseActions, databaseAction.isDrop) {
		c.compactor.reportGarbage(minCollectedBytes)
	}
	return nil
}

func (tx *Tx) appendTableCommits(tables []tableCommit, encoded *encodedChanges) (*clusterSnapshot, error) {
	c := tx.session.cluster
	for i := range tables {
		t := &tables[i]
		if t.heap != nil {
			t.heap.CommitLatch.Lock()
			defer t.heap.CommitLatch.Unlock()
		}
		if err := t.prepare(c.head.Load().getDatabase(tx.session.database).tables.get(t.oid)); err != nil {
			return nil, err
		}
	}
	next, err := c.appendCommit(tx.session.AsyncCommit, encoded, func(next *clusterSnapshot) error {
		return tx.applyChanges(next, tables)
	})
	for i := 0; i < len(tables) && err == nil; i++ {
		if t := &tables[i]; t.before != nil {
			table.RecordCommit(t.before, t.after, t.changes)
		}
	}
	return next, err
}

func (tx *Tx) hasDatabaseChanges() bool {
	return !tx.writeSets.isZero() || !tx.sequences.isZero() || tx.definitions.local != tx.definitions.base
}

// applyChanges applies the transaction's changes to next, a copy of Cluster.head.
func (tx *Tx) applyChanges(next *clusterSnapshot, tables []tableCommit) error {
	cluster, err := tx.cluster.rebase(next.catalog)
	if err != nil {
		return err
	}
	next.catalog = cluster.local
	if tx.hasDatabaseChanges() {
		if err := tx.applyDatabaseChanges(next, tables); err != nil {
			return err
		}
	}
	for _, action := range tx.databaseActions {
		if err := tx.applyAction(next, action); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) applyDatabaseChanges(next *clusterSnapshot, tables []tableCommit) error {
	head := next.databases.get(tx.session.database)
	if head == nil {
		return pgerr.New(pgerr.DatabaseDropped, "the database has been dropped")
	}
	if err := tx.validateReads(head); err != nil {
		return err
	}
	definitions, err := tx.definitions.rebase(head.catalog)
	if err != nil {
		return err
	}
	db := &databaseSnapshot{
		catalog: definitions.local.CommitLabels(head.catalog), tables: head.tables, sequences: head.sequences,
	}
	for i := range tables {
		// The head has changed since appendTableCommits only if a failed WAL sync has discarded commits.
		t := &tables[i]
		if err := t.prepare(head.tables.get(t.oid)); err != nil {
			return err
		}
		if t.after != nil {
			t.after.SetCommitSerial(next.commitSerial)
		}
		t.writeSet.LinkShapes()
		db.tables = db.tables.withValue(t.oid, t.after)
	}
	for oid, s := range tx.sequences.scanEntries() {
		if s == droppedSequence {
			s = nil
		}
		db.sequences = db.sequences.withValue(oid, s)
	}
	next.databases = next.databases.withValue(tx.session.database, db)
	return nil
}

// appendCommit calls apply on a copy of c.head under commitMu, appends the difference to the WAL, and makes the copy
// the head. changes may be nil. If async is true, the record need not be synced. The caller must pass the result to
// publishCommit.
func (c *Cluster) appendCommit(
	async bool, changes *encodedChanges, apply func(next *clusterSnapshot) error,
) (*clusterSnapshot, error) {
	c.commitMu.Lock()
	defer c.commitMu.Unlock()
	previous := c.head.Load()
	next := new(*previous)
	next.commitSerial++
	if err := apply(next); err != nil {
		return nil, err
	}
	if c.wal != nil {
		record, err := c.buildWALRecord(previous, next, changes)
		if err != nil {
			return nil, err
		}
		if record.Cluster != nil || record.Databases != nil {
			lsn, err := c.wal.Append(record)
			if err != nil {
				return nil, err
			}
			if !async {
				next.flushLSN = lsn
			}
		}
	}
	c.head.Store(next)
	c.pendingCommits.Add(1)
	return next, nil
}

// publishCommit waits for the WAL sync of next and publishes it. The wait is outside commitMu, which allows group
// commit.
func (c *Cluster) publishCommit(next *clusterSnapshot) error {
	defer c.pendingCommits.Done()
	if c.wal != nil {
		if err := c.wal.Sync(next.flushLSN); err != nil {
			return err
		}
	}
	for current := c.published.Load(); current.commitSerial < next.commitSerial &&
		!c.published.CompareAndSwap(current, next); {
		current = c.published.Load()
	}
	return nil
}
