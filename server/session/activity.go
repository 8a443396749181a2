package session

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// activity is the part of a session that other goroutines access.
type activity struct {
	pid        uint32
	secret     []byte
	address    net.Addr
	encryption Encryption
	started    time.Time
	// closed is closed after the session has released all its resources.
	closed chan struct{}

	// mu guards the fields below. The session's goroutine may read cancel without it.
	mu                sync.Mutex
	cancel            context.CancelCauseFunc
	terminationReason *pgerr.Error
	// isDraining is set if the session must terminate when it is next idle outside a transaction.
	isDraining bool
	status     activityStatus
}

// activityStatus is a session's state as pg_stat_activity reports it.
type activityStatus struct {
	state, query, application                 string
	transactionStart, queryStart, stateChange time.Time
}

const idleState = "idle"

// CancelKey returns the pid and secret that a CancelRequest for this session must contain.
func (s *Session) CancelKey() (pid uint32, secret []byte) { return s.pid, s.secret }

// renewContext replaces s.ctx by a new context, which is already cancelled if the session is terminating.
func (s *Session) renewContext() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	if s.terminationReason != nil {
		s.cancel(s.terminationReason)
	}
}

// reportQueryStart sets the session's state to active, with text as its current query.
func (s *Session) reportQueryStart(text string) {
	s.endPendingRecord(nil)
	s.text = text
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.status
	p.state, p.query, p.queryStart, p.stateChange = "active", text, s.messageStart, s.messageStart
	if p.transactionStart.IsZero() {
		p.transactionStart = s.messageStart
	}
}

func (s *Session) reportIdle(status TransactionStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.status
	p.application = s.settings.ApplicationName
	p.stateChange, p.transactionStart = time.Now(), s.txn.start
	switch status {
	case NoBlock:
		p.state = idleState
		if s.isDraining {
			s.terminateLocked(newAdminShutdownError())
		}
	case InBlock:
		p.state = "idle in transaction"
	default:
		p.state = "idle in transaction (aborted)"
	}
}

func (a *activity) getStatus() activityStatus {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status
}

// cancelStatement cancels the running statement. It has no effect on an idle session.
func (a *activity) cancelStatement() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancel(pgerr.New(pgerr.QueryCanceled, "canceling statement due to user request"))
}

// terminate cancels the running statement and interrupts client I/O, so that the session ends with reason.
func (s *Session) terminate(reason *pgerr.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terminateLocked(reason)
}

func (s *Session) terminateWhenIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isDraining = true
	if s.status.state == idleState {
		s.terminateLocked(newAdminShutdownError())
	}
}

func (s *Session) terminateLocked(reason *pgerr.Error) {
	if s.terminationReason == nil {
		s.terminationReason = reason
	}
	s.cancel(reason)
	s.client.Interrupt()
}

// TerminationReason returns the error with which the session must end, or nil.
func (s *Session) TerminationReason() *pgerr.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terminationReason
}

func newAdminShutdownError() *pgerr.Error {
	return pgerr.New(pgerr.AdminShutdown, "terminating connection due to administrator command")
}
