package transaction

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Session is one connection to a database. It runs one transaction at a time, on one goroutine.
type Session struct {
	// LockTimeout limits each lock wait. 0 means no limit.
	LockTimeout time.Duration
	// AsyncCommit allows a commit to return before its WAL record is synced.
	AsyncCommit bool
	// WorkerCount is the maximum number of goroutines for an index build. 0 means 1.
	WorkerCount int

	cluster  *Cluster
	database catalog.OID
	tx       *Tx
	locks    *lock.Session
	// statementContext is the context of the running statement, or nil.
	statementContext atomic.Pointer[context.Context]
}

// newSession returns a session that is not listed in c.sessions. The caller must Close it.
func (c *Cluster) newSession(database catalog.OID) *Session {
	s := &Session{cluster: c, database: database}
	s.locks = c.locks.NewSession(database, func() time.Duration { return s.LockTimeout })
	return s
}

// Connect opens a session in database. The caller must Close it.
func (c *Cluster) Connect(database catalog.OID) (*Session, error) {
	if c.published.Load().databases.get(database) == nil {
		return nil, newUndefinedDatabaseError(database)
	}
	s := c.newSession(database)
	c.sessionsMu.Lock()
	defer c.sessionsMu.Unlock()
	c.sessions[s.locks] = s
	return s, nil
}

func newUndefinedDatabaseError(oid catalog.OID) error {
	return pgerr.New(pgerr.InvalidCatalogName, "database with OID %d does not exist", oid)
}

// findSession returns the connected session that corresponds to owner, or nil.
func (c *Cluster) findSession(owner *lock.Session) *Session {
	c.sessionsMu.Lock()
	defer c.sessionsMu.Unlock()
	return c.sessions[owner]
}

// Catalog returns the committed definitions of the session's database.
func (s *Session) Catalog() *catalog.Catalog { return s.loadCommitted().catalog }

// loadCommitted returns the latest published state of the session's database.
func (s *Session) loadCommitted() *databaseSnapshot {
	return s.cluster.published.Load().getDatabase(s.database)
}

// getContext returns the context that cancels the session's lock waits and index builds.
func (s *Session) getContext() context.Context {
	if ctx := s.statementContext.Load(); ctx != nil {
		return *ctx
	}
	return context.Background()
}

func (s *Session) newBuildContext() table.IndexBuildContext {
	return table.IndexBuildContext{Context: s.getContext(), WorkerCount: s.WorkerCount}
}

// Close rolls back the open transaction, if any, and releases the session's locks.
func (s *Session) Close() {
	if s.tx != nil {
		s.tx.Rollback()
	}
	s.locks.Close()
	s.cluster.sessionsMu.Lock()
	defer s.cluster.sessionsMu.Unlock()
	delete(s.cluster.sessions, s.locks)
}
