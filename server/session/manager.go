package session

import (
	"cmp"
	"context"
	"crypto/subtle"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"

	// The built-in functions register themselves.
	_ "github.com/coppicedb/coppice/sql/function/builtin"
)

// sessionExitTimeout is how long DROP DATABASE, CREATE DATABASE ... TEMPLATE and similar statements wait for other
// sessions to disconnect.
const sessionExitTimeout = 2 * time.Second

// Config holds the server resources and limits that all sessions share.
type Config struct {
	Cluster *transaction.Cluster
	Memory  *memory.Budget
	Pool    *exec.Pool
	// Workers is the size of Pool.
	Workers        int
	MaxConnections int
	// Defaults are the settings before those of a database, a role and a client apply.
	Defaults *settings.Values
	Metrics  *metrics.Collector
	Logger   *slog.Logger
	// GetThresholds, if set, returns the executor's thresholds for each statement.
	GetThresholds func() *tuning.Thresholds
}

// Manager is the session manager: it holds a server's sessions and their shared caches. It is safe for concurrent use.
type Manager struct {
	config    Config
	started   time.Time
	planCache plancache.Cache
	bindCache *bind.Cache
	// lastTransactionID is the latest id that txid_current assigned. It is initialised from the clock, so that ids
	// increase across restarts.
	lastTransactionID atomic.Int64

	mu         sync.Mutex
	sessions   map[uint32]*Session
	lastPID    uint32
	isDraining bool
	// exclusionCounts has, for each database, the number of statements that block new connections to it.
	exclusionCounts map[catalog.OID]int
	exclusionEnded  sync.Cond
}

// NewManager returns a manager without sessions.
func NewManager(config Config) *Manager {
	manager := &Manager{
		config: config, started: time.Now(), bindCache: bind.NewCache(),
		sessions: map[uint32]*Session{}, exclusionCounts: map[catalog.OID]int{},
	}
	manager.exclusionEnded.L = &manager.mu
	manager.lastTransactionID.Store(manager.started.UnixMicro())
	return manager
}

func (manager *Manager) removeSession(s *Session) {
	manager.mu.Lock()
	defer manager.mu.Unlock()
	delete(manager.sessions, s.pid)
	close(s.closed)
}

func (manager *Manager) findSession(pid uint32) *Session {
	manager.mu.Lock()
	defer manager.mu.Unlock()
	return manager.sessions[pid]
}

// listSessions returns the sessions sorted by pid.
func (manager *Manager) listSessions() []*Session {
	manager.mu.Lock()
	defer manager.mu.Unlock()
	return slices.SortedFunc(maps.Values(manager.sessions), func(a, b *Session) int {
		return cmp.Compare(a.pid, b.pid)
	})
}

// CancelStatement cancels the running statement of the session with pid, if secret matches its cancel key.
func (manager *Manager) CancelStatement(pid uint32, secret []byte) {
	if s := manager.findSession(pid); s != nil && subtle.ConstantTimeCompare(s.secret, secret) == 1 {
		s.cancelStatement()
	}
}

// DrainSessions rejects new sessions, and terminates each existing one when it is idle outside a transaction. When ctx
// is done, it terminates the remaining ones. It returns after all have closed.
func (manager *Manager) DrainSessions(ctx context.Context) {
	manager.mu.Lock()
	manager.isDraining = true
	manager.mu.Unlock()
	sessions := manager.listSessions()
	for _, s := range sessions {
		s.terminateWhenIdle()
	}
	if !waitForSessionsToClose(ctx, sessions) {
		for _, s := range sessions {
			s.terminate(newAdminShutdownError())
		}
		waitForSessionsToClose(context.Background(), sessions)
	}
}

// waitForSessionsToClose reports whether all sessions closed before ctx was done.
func waitForSessionsToClose(ctx context.Context, sessions []*Session) bool {
	for _, s := range sessions {
		select {
		case <-s.closed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// excludeOtherSessions waits until no other session is connected to database, and blocks new connections until this
// transaction ends. force terminates the other sessions.
func (s *Session) excludeOtherSessions(database *catalog.Database, force bool) error {
	s.manager.adjustExclusionCount(database.OID, 1)
	s.txn.excludedDatabases = append(s.txn.excludedDatabases, database.OID)
	others := slices.DeleteFunc(s.manager.listSessions(), func(other *Session) bool {
		return other == s || other.database != database.OID
	})
	if force {
		for _, other := range others {
			if err := s.checkSignalPermission(other); err != nil {
				return err
			}
		}
		for _, other := range others {
			other.terminate(newAdminShutdownError())
		}
	}
	ctx, cancel := context.WithTimeout(s.ctx, sessionExitTimeout)
	defer cancel()
	if waitForSessionsToClose(ctx, others) {
		return nil
	}
	return cmp.Or[error](s.ctx.Err(),
		pgerr.New(pgerr.ObjectInUse, `database "%s" is being accessed by other users`, database.Name).
			WithDetail("%d other sessions are using the database.", len(others)))
}

func (manager *Manager) adjustExclusionCount(database catalog.OID, delta int) {
	manager.mu.Lock()
	defer manager.mu.Unlock()
	manager.exclusionCounts[database] += delta
	if manager.exclusionCounts[database] == 0 {
		delete(manager.exclusionCounts, database)
		manager.exclusionEnded.Broadcast()
	}
}

// checkSignalPermission returns an error unless the current role may cancel or terminate the session other.
func (s *Session) checkSignalPermission(other *Session) error {
	cluster := s.manager.config.Cluster.Catalog()
	user := cluster.ResolveAuthority(s.settings.User.OID, s.database)
	if user.Superuser ||
		user.HasPrivilegesOfRole(other.login.OID) && !cluster.ResolveAuthority(other.login.OID, s.database).Superuser {
		return nil
	}
	return pgerr.New(pgerr.InsufficientPrivilege, "permission denied to signal process %d", other.pid).
		WithDetail("Signalling a session requires the privileges of its login role, and superuser if that role is a superuser.")
}
