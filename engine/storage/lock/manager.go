package lock

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/catalog"
)

// Manager stores the table, object and advisory locks of a cluster. Its zero value is ready for concurrent use.
type Manager struct {
	// mu guards objects, the edges of the wait-for graph, and the count of searches in it.
	mu          sync.Mutex
	objects     map[lockKey]*objectLock
	searchCount uint64
	strong      strongLockCounts

	// sessionsMu is acquired after mu.
	sessionsMu sync.Mutex
	sessions   map[*Session]struct{}
}

// Session is an owner of locks, and a node of the wait-for graph. The locks of one session never conflict.
type Session struct {
	manager    *Manager
	database   catalog.OID
	getTimeout func() time.Duration

	// rowsReleased is closed, and reset to nil, when the session next releases a row lock or a write intent.
	rowsReleased atomic.Pointer[chan struct{}]
	// grantedSignals are closed at the same time. They are the done channels of the session's granted queue entries.
	grantedSignals []chan struct{}
	advisoryLocks  []Lock
	fastPath       fastPath

	// request and blocker are the session's edges in the wait-for graph. At most one is set. Manager.mu guards both.
	request *request
	blocker *Blocker
	// lastSearch is the serial of the last cycleSearch that visited the session.
	lastSearch uint64
}

// NewSession registers a session in database. Each wait fails after the duration that getTimeout returns, unless
// that is 0. The caller must Close the session.
func (m *Manager) NewSession(database catalog.OID, getTimeout func() time.Duration) *Session {
	s := &Session{manager: m, database: database, getTimeout: getTimeout}
	m.sessionsMu.Lock()
	defer m.sessionsMu.Unlock()
	if m.sessions == nil {
		m.sessions = map[*Session]struct{}{}
	}
	m.sessions[s] = struct{}{}
	return s
}

// Close releases the session's advisory locks and unregisters it. Its transaction must have released its locks.
func (s *Session) Close() {
	s.ReleaseAllAdvisory()
	s.manager.sessionsMu.Lock()
	defer s.manager.sessionsMu.Unlock()
	delete(s.manager.sessions, s)
}

func (m *Manager) listSessions() []*Session {
	m.sessionsMu.Lock()
	defer m.sessionsMu.Unlock()
	return slices.Collect(maps.Keys(m.sessions))
}

// getObject returns the entry for key, creating it if necessary. The caller must add a grant to a new entry.
func (m *Manager) getObject(key lockKey) *objectLock {
	object := m.objects[key]
	if object == nil {
		if m.objects == nil {
			m.objects = map[lockKey]*objectLock{}
		}
		object = new(objectLock)
		m.objects[key] = object
	}
	return object
}

// objectLock has one grant for each acquisition, and a FIFO queue of waiting requests.
type objectLock struct {
	grants []grant
	queue  []*request
}

type grant struct {
	session *Session
	mode    Mode
}

func (g grant) hasConflict(other grant) bool {
	return g.session != other.session && modeConflicts[g.mode]>>other.mode&1 != 0
}

// collectConflicts returns a bit mask of the modes that conflict with a grant of s.
func (l *objectLock) collectConflicts(s *Session) (modes uint8) {
	for _, g := range l.grants {
		if g.session == s {
			modes |= modeConflicts[g.mode]
		}
	}
	return modes
}

type request struct {
	grant
	object *objectLock
	// bypassesQueue is true if earlier requests in the queue do not block this one.
	bypassesQueue bool
	granted       chan struct{}
}

// visitBlockers calls visit for each session that blocks r. isGranted is false for one that only precedes r in the
// queue. As in PostgreSQL, r precedes the first request that waits for a grant of its own session.
func (r *request) visitBlockers(visit func(s *Session, isGranted bool)) {
	for _, g := range r.object.grants {
		if g.hasConflict(r.grant) {
			visit(g.session, true)
		}
	}
	blockedModes := r.object.collectConflicts(r.session)
	for _, earlier := range r.object.queue {
		if earlier == r || r.bypassesQueue || blockedModes>>earlier.mode&1 != 0 {
			return
		}
		if earlier.hasConflict(r.grant) {
			visit(earlier.session, false)
		}
	}
}

func (r *request) isBlocked() (blocked bool) {
	r.visitBlockers(func(*Session, bool) { blocked = true })
	return blocked
}

// grantRequests grants every queued request that is not blocked.
func (l *objectLock) grantRequests() {
	for i := 0; i < len(l.queue); {
		r := l.queue[i]
		if r.isBlocked() {
			i++
			continue
		}
		l.grants = append(l.grants, r.grant)
		l.queue = slices.Delete(l.queue, i, i+1)
		r.session.request = nil
		close(r.granted)
	}
}

// acquire takes the lock requested. If nowait is true, it returns false instead of waiting.
func (s *Session) acquire(ctx context.Context, requested Lock, nowait bool) (granted bool, err error) {
	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if requested.isStrong() {
		m.strong.add(requested, 1)
		defer func() {
			if !granted {
				m.strong.add(requested, -1)
			}
		}()
		m.transferFastLocks(requested.key)
	}
	object := m.getObject(requested.key)
	r := &request{grant: grant{s, requested.mode}, object: object}
	if !r.isBlocked() {
		object.grants = append(object.grants, r.grant)
		return true, nil
	}
	if nowait {
		return false, nil
	}
	r.granted = make(chan struct{})
	object.queue = append(object.queue, r)
	s.request = r
	err = s.waitForSignal(ctx, time.Now(), r.granted, nil)
	if s.request == nil {
		return true, nil
	}
	s.request = nil
	object.queue = slices.DeleteFunc(object.queue, func(other *request) bool { return other == r })
	object.grantRequests()
	return false, err
}

func (s *Session) release(locks ...Lock) {
	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, lock := range locks {
		object := m.objects[lock.key]
		index := slices.Index(object.grants, grant{s, lock.mode})
		object.grants = slices.Delete(object.grants, index, index+1)
		m.strong.add(lock, -1)
		object.grantRequests()
		if len(object.grants) == 0 {
			delete(m.objects, lock.key)
		}
	}
}
