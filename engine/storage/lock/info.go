package lock

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// Info describes a table, object or advisory lock that is granted or awaited.
type Info struct {
	Database catalog.OID
	// Object is the locked table or catalog object, unless Advisory is set.
	Object   catalog.OID
	Advisory *Advisory
	Mode     Mode
	Granted  bool
}

// ListLocks returns each session's table, object and advisory locks, in unspecified order.
func (m *Manager) ListLocks() map[*Session][]Info {
	m.mu.Lock()
	defer m.mu.Unlock()
	locks := map[*Session][]Info{}
	type keyedGrant struct {
		lockKey
		grant
	}
	listed := map[keyedGrant]bool{}
	addGrant := func(key lockKey, g grant) {
		if !listed[keyedGrant{key, g}] {
			listed[keyedGrant{key, g}] = true
			locks[g.session] = append(locks[g.session], newInfo(key, g.mode, true))
		}
	}
	for key, object := range m.objects {
		for _, g := range object.grants {
			addGrant(key, g)
		}
		for _, r := range object.queue {
			locks[r.session] = append(locks[r.session], newInfo(key, r.mode, false))
		}
	}
	for _, s := range m.listSessions() {
		s.fastPath.mu.Lock()
		for _, entry := range s.fastPath.entries {
			for _, lock := range entry.set.ordered {
				addGrant(s.newRelationLock(lock).key, grant{s, lock.Mode})
			}
		}
		s.fastPath.mu.Unlock()
	}
	return locks
}

func newInfo(key lockKey, mode Mode, granted bool) Info {
	info := Info{Database: key.database, Mode: mode, Granted: granted}
	if key.space == objectSpace {
		info.Object = catalog.OID(key.id)
	} else {
		info.Advisory = &Advisory{Key: key.id, Pair: key.space == advisoryPairSpace, Shared: mode == Share}
	}
	return info
}

// IsWaiting reports whether the session is waiting for any lock, including a row lock. Any goroutine may call it.
func (s *Session) IsWaiting() bool {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	return s.request != nil || s.blocker != nil
}

// ListBlockers returns the sessions that s is waiting for. Any goroutine may call it.
func (s *Session) ListBlockers() (blockers []*Session) {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	s.visitBlockers(func(blocker *Session, _ bool) {
		if !slices.Contains(blockers, blocker) {
			blockers = append(blockers, blocker)
		}
	})
	return blockers
}
