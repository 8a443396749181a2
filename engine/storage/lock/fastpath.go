package lock

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
)

// Queries take only the weak modes, up to RowExclusive, which do not conflict with each other. While no session holds
// or requests a strong mode on a relation, a session records its weak locks in its fastPath and bypasses the
// Manager. A request for a strong mode first transfers all such locks on its relation to the Manager.

// strongLockCounts counts the granted and requested strong locks, in total and by a hash of their relation.
type strongLockCounts struct {
	total      atomic.Int32
	partitions [1024]atomic.Int32
}

func (c *strongLockCounts) getPartition(key lockKey) *atomic.Int32 {
	return &c.partitions[(uint64(key.database)*0x9E3779B1+uint64(key.id))%uint64(len(c.partitions))]
}

func (c *strongLockCounts) add(lock Lock, delta int32) {
	if lock.isStrong() {
		c.total.Add(delta)
		c.getPartition(lock.key).Add(delta)
	}
}

func (l Lock) isStrong() bool { return l.key.space == objectSpace && l.mode >= Share }

func (s *Session) newRelationLock(l RelationLock) Lock {
	return NewObjectLock(s.database, l.Relation, l.Mode)
}

// fastPath stores the lock sets of a session's transaction. Only that session adds or removes entries.
type fastPath struct {
	mu      sync.Mutex
	entries []fastPathEntry
}

type fastPathEntry struct {
	set *Set
	// transferred lists the locks of set that are also recorded in the Manager.
	transferred []Lock
}

// hasLock reports whether any entry contains lock. Only the owning session may call it.
func (f *fastPath) hasLock(lock RelationLock) bool {
	for i := range f.entries {
		set := f.entries[i].set
		if index, ok := set.findRelation(lock.Relation); ok && set.sorted[index] == lock {
			return true
		}
	}
	return false
}

func (f *fastPath) hasAllLocks(set *Set) bool {
	for i := range f.entries {
		if f.entries[i].set == set {
			return true
		}
	}
	return !slices.ContainsFunc(set.ordered, func(lock RelationLock) bool { return !f.hasLock(lock) })
}

// AcquireSet takes the locks of set in order. It calls onContention before each lock for which it may have to wait.
func (tx *Transaction) AcquireSet(ctx context.Context, set *Set, onContention func()) error {
	s := tx.session
	for !s.fastPath.hasAllLocks(set) {
		count := s.acquireFastLocks(set)
		if count == len(set.ordered) {
			break
		}
		onContention()
		if _, err := tx.Acquire(ctx, s.newRelationLock(set.ordered[count]), false); err != nil {
			return err
		}
		set = NewSet(set.ordered[count+1:])
	}
	return nil
}

// acquireFastLocks takes the locks of set before the first whose relation may have a strong lock, and returns their
// count.
func (s *Session) acquireFastLocks(set *Set) int {
	s.fastPath.mu.Lock()
	defer s.fastPath.mu.Unlock()
	if strong := &s.manager.strong; strong.total.Load() > 0 {
		count := slices.IndexFunc(set.ordered, func(lock RelationLock) bool {
			return strong.getPartition(s.newRelationLock(lock).key).Load() > 0
		})
		if count >= 0 {
			set = NewSet(set.ordered[:count])
		}
	}
	if !s.fastPath.hasAllLocks(set) {
		s.fastPath.entries = append(s.fastPath.entries, fastPathEntry{set: set})
	}
	return len(set.ordered)
}

// releaseFastLocks releases all lock sets except the first keepCount.
func (s *Session) releaseFastLocks(keepCount int) {
	f := &s.fastPath
	if keepCount >= len(f.entries) {
		return
	}
	var transferred []Lock
	f.mu.Lock()
	for _, entry := range f.entries[keepCount:] {
		transferred = append(transferred, entry.transferred...)
	}
	f.entries = slices.Delete(f.entries, keepCount, len(f.entries))
	f.mu.Unlock()
	if transferred != nil {
		s.release(transferred...)
	}
}

// transferFastLocks records every fast-path lock on key as a grant in m. The caller holds m.mu.
func (m *Manager) transferFastLocks(key lockKey) {
	for _, s := range m.listSessions() {
		if s.database != key.database {
			continue
		}
		s.fastPath.mu.Lock()
		for i := range s.fastPath.entries {
			entry := &s.fastPath.entries[i]
			index, ok := entry.set.findRelation(catalog.OID(key.id))
			if !ok {
				continue
			}
			if lock := (Lock{key, entry.set.sorted[index].Mode}); !slices.Contains(entry.transferred, lock) {
				entry.transferred = append(entry.transferred, lock)
				object := m.getObject(key)
				object.grants = append(object.grants, grant{s, lock.mode})
			}
		}
		s.fastPath.mu.Unlock()
	}
}
