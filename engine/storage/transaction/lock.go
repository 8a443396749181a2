package transaction

import (
	"context"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// lockObject waits for a lock on an object of the session's database. It never restarts the statement.
func (tx *Tx) lockObject(oid catalog.OID, mode lock.Mode) error {
	_, err := tx.locks.Acquire(tx.session.getContext(), lock.NewObjectLock(tx.session.database, oid, mode), false)
	return err
}

// LockTable locks a table or another object of the database. If the object's definition has changed since the
// statement began, it returns an error that makes [Tx.Run] restart the statement.
func (tx *Tx) LockTable(oid catalog.OID, mode lock.Mode, nowait bool) error {
	granted, err := tx.locks.Acquire(tx.session.getContext(),
		lock.NewObjectLock(tx.session.database, oid, mode), nowait)
	switch {
	case err != nil:
		return err
	case !granted:
		name := ""
		if t := tx.definitions.local.FindTable(oid); t != nil {
			name = t.Name
		}
		return pgerr.New(pgerr.LockNotAvailable, `could not obtain lock on relation "%s"`, name)
	case tx.isInStatement() && isRedefined(tx.definitions.base, tx.session.Catalog(), oid):
		return tx.restartStatement()
	}
	return nil
}

// LockForWriting takes a RowExclusive lock during a statement, and never restarts the statement.
// It returns the table's latest definition, or nil if the table has been dropped.
func (tx *Tx) LockForWriting(oid catalog.OID) (*catalog.Table, error) {
	if err := tx.lockObject(oid, lock.RowExclusive); err != nil {
		return nil, err
	}
	if err := tx.refreshSnapshot(); err != nil {
		return nil, err
	}
	return tx.definitions.local.FindTable(oid), nil
}

// isRedefined reports whether the object oid, or the set of foreign keys that reference it, differs between two
// catalogs.
func isRedefined(before, after *catalog.Catalog, oid catalog.OID) bool {
	isSameKey := func(a, b catalog.ForeignKeyReference) bool { return a.Key.OID == b.Key.OID }
	return before != after &&
		(before.FindObject(oid) != after.FindObject(oid) ||
			!slices.EqualFunc(before.ListReferencingKeys(oid), after.ListReferencingKeys(oid), isSameKey))
}

// LockRelations takes a statement's locks before it runs. If one of the relations has been redefined, it returns an
// error that makes [Tx.Run] restart the statement. Otherwise [Tx.RenewSnapshot] returns the snapshot to run it on.
// It calls onContention before each lock for which it may have to wait.
func (tx *Tx) LockRelations(set *lock.Set, onContention func()) error {
	locks := set.Locks()
	if len(locks) == 0 {
		return nil
	}
	if err := tx.locks.AcquireSet(tx.session.getContext(), set, onContention); err != nil {
		return err
	}
	latest := tx.session.loadCommitted()
	if latest == tx.base {
		return nil
	}
	isOutdated := func(l lock.RelationLock) bool { return isRedefined(tx.definitions.base, latest.catalog, l.Relation) }
	if tx.definitions.base != latest.catalog && slices.ContainsFunc(locks, isOutdated) {
		return tx.restartStatement()
	}
	if !tx.hasTxSnapshot {
		return tx.refreshSnapshot()
	}
	for _, l := range locks {
		if l.Mode > lock.AccessShare {
			tx.migrateTxSnapshot(l.Relation, latest)
		}
	}
	return nil
}

// LockAdvisory takes a transaction-level advisory lock. If nowait is true, it returns false instead of waiting.
func (tx *Tx) LockAdvisory(ctx context.Context, a lock.Advisory, nowait bool) (bool, error) {
	return tx.locks.AcquireAdvisory(ctx, a, nowait)
}

// LockAdvisory takes a session-level advisory lock. Each call needs a separate UnlockAdvisory.
// If nowait is true, it returns false instead of waiting.
func (s *Session) LockAdvisory(ctx context.Context, a lock.Advisory, nowait bool) (bool, error) {
	return s.locks.AcquireAdvisory(ctx, a, nowait)
}

// UnlockAdvisory releases one session-level acquisition of a. It returns false if there is none.
func (s *Session) UnlockAdvisory(a lock.Advisory) bool { return s.locks.ReleaseAdvisory(a) }

// UnlockAllAdvisory releases all session-level advisory locks.
func (s *Session) UnlockAllAdvisory() { s.locks.ReleaseAllAdvisory() }

// LockInfo describes a lock that Session holds or waits for.
type LockInfo struct {
	Session *Session
	lock.Info
}

// ListLocks returns the table, object and advisory locks of the connected sessions, in unspecified order.
func (c *Cluster) ListLocks() (list []LockInfo) {
	for owner, locks := range c.locks.ListLocks() {
		if s := c.findSession(owner); s != nil {
			for _, info := range locks {
				list = append(list, LockInfo{s, info})
			}
		}
	}
	return list
}

// IsWaiting reports whether the session is waiting for any lock, including a row lock. Any goroutine may call it.
func (s *Session) IsWaiting() bool { return s.locks.IsWaiting() }

// ListBlockers returns the connected sessions that s is waiting for. Any goroutine may call it.
func (s *Session) ListBlockers() (list []*Session) {
	for _, owner := range s.locks.ListBlockers() {
		if blocker := s.cluster.findSession(owner); blocker != nil {
			list = append(list, blocker)
		}
	}
	return list
}
