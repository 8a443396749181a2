// Package session runs one client's statements. It connects the parser, binder, planner, plan cache, executor and
// storage engine, and holds the state between statements: the transaction, settings, prepared statements and portals.
// It is independent of the wire protocol's encoding.
//
// A Session belongs to one goroutine. Other goroutines access only its activity, which has a mutex. SQL functions may
// run on workers, so they receive an execution, which is one statement's fixed copy of the session state; only
// effectful functions, which run on the session's goroutine, access the Session itself.
//
// Start with [Session.ExecuteSimpleQuery], then execute.go and plan.go.
package session

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Session is one client's state.
type Session struct {
	manager  *Manager
	client   Client
	store    *transaction.Session
	database catalog.OID
	// login is the role that connected, and authMethod its authentication method.
	login      settings.Principal
	authMethod string
	activity

	settings settings.State
	// reportedSettings has the values that were last sent in ParameterStatus messages.
	reportedSettings *settings.Values
	txn              transactionState
	// memory is charged for the prepared statements and portals.
	memory             *memory.Budget
	preparedStatements map[string]*preparedStatement
	portals            map[string]*portal
	// portalCount is the number of portals created so far. A rollback to a savepoint closes those with a later number.
	portalCount int
	// hasTempSchema caches hasTemporarySchema for the catalog version tempSchemaVersion.
	hasTempSchema     bool
	tempSchemaVersion uint64
	idleQueryStates   []*queryState
	// decodingExecution is reused to decode the arguments of Bind messages.
	decodingExecution execution
	// lookup is reused by each simple query.
	lookup    plancache.Lookup
	sequences sequenceState
	random    function.Generator
	// routines is nil until the session first runs a routine.
	routines       *routineSession
	routineContext routineContext
	recorder

	// ctx is cancelled to cancel the current message, and is otherwise reused for the next one. messageStart is the
	// arrival time of the current message.
	ctx          context.Context
	messageStart time.Time
	// eventCount counts the client's messages and statements.
	eventCount uint64
	// text is the query text that error positions refer to.
	text string
	// timeoutTimer enforces statement_timeout or, between messages, the idle timeout.
	timeoutTimer *time.Timer
}

// TransactionStatus is the transaction status indicator of ReadyForQuery.
type TransactionStatus byte

// The transaction statuses.
const (
	NoBlock     TransactionStatus = 'I'
	InBlock     TransactionStatus = 'T'
	FailedBlock TransactionStatus = 'E'
)

// HandleMessage runs handler for one protocol message, with cancellation and statement_timeout. It converts a panic
// into an error.
func (s *Session) HandleMessage(handler func() error) (err error) {
	if s.ctx.Err() != nil {
		s.renewContext()
	}
	s.messageStart, s.text = time.Now(), ""
	s.eventCount++
	defer func() {
		if cause := recover(); cause != nil {
			s.manager.config.Logger.Error("statement panicked", "pid", s.pid, "cause", cause, "stack",
				string(debug.Stack()))
			err = pgerr.NewInternal("internal error: %v", cause)
		}
		if err != nil && s.ctx.Err() != nil && pgerr.HasCode(err, pgerr.QueryCanceled) {
			err = context.Cause(s.ctx)
		}
		s.stopTimeoutTimer()
		s.recordMessageOutcome(err)
	}()
	s.restartStatementTimeout()
	return handler()
}

// restartStatementTimeout restarts the statement_timeout timer for the next statement.
func (s *Session) restartStatementTimeout() {
	s.stopTimeoutTimer()
	if timeout := s.settings.StatementTimeout; timeout > 0 {
		cancel := s.cancel
		s.timeoutTimer = time.AfterFunc(timeout, func() {
			cancel(pgerr.New(pgerr.QueryCanceled, "canceling statement due to statement timeout"))
		})
	}
}

func (s *Session) stopTimeoutTimer() {
	if s.timeoutTimer != nil && !s.timeoutTimer.Stop() {
		s.renewContext() // a timer that is firing concurrently must not cancel the next statement
	}
	s.timeoutTimer = nil
}

// ReportFailure sends the error of a failed message to the client, and aborts the transaction.
func (s *Session) ReportFailure(err error) {
	failure := pgerr.ConvertError(err)
	if failure.Code.Class() == pgerr.InternalError.Class() {
		s.manager.config.Logger.Error("internal error", "pid", s.pid, "message", failure.Message, "detail",
			failure.DetailText)
	}
	s.manager.config.Metrics.CountError(failure.Code)
	s.client.SendReport(Error, failure, s.text)
	s.abortTransaction()
}

// EnterIdleState reports changed settings, starts the idle timeout and returns the transaction status. It is called
// before waiting for the next query.
func (s *Session) EnterIdleState() TransactionStatus {
	s.settings.ReportChanges(s.reportedSettings, s.client.SendParameterStatus)
	s.reportedSettings = s.settings.Values
	status := s.txn.getStatus()
	s.reportIdle(status)
	s.stopTimeoutTimer()
	if status == NoBlock {
		s.scheduleTermination(s.settings.IdleSessionTimeout, pgerr.IdleSessionTimeout, "idle-session")
	} else {
		s.scheduleTermination(s.settings.IdleInTransactionTimeout, pgerr.IdleInTransactionSessionTimeout,
			"idle-in-transaction")
	}
	return status
}

func (s *Session) scheduleTermination(timeout time.Duration, code pgerr.Code, name string) {
	if timeout > 0 {
		s.timeoutTimer = time.AfterFunc(timeout, func() {
			s.terminate(pgerr.New(code, "terminating connection due to %s timeout", name))
		})
	}
}

// sendNotice sends a NOTICE, unless client_min_messages suppresses it.
func (s *Session) sendNotice(notice *pgerr.Error) {
	if !s.settings.SuppressNotices {
		s.client.SendReport(Notice, notice, s.text)
	}
}

// sendWarning sends a WARNING, unless client_min_messages suppresses it.
func (s *Session) sendWarning(warning *pgerr.Error) {
	if !s.settings.SuppressWarnings {
		s.client.SendReport(Warning, warning, s.text)
	}
}

// Close rolls back any open transaction, drops the temporary tables and releases the connection slot.
func (s *Session) Close() {
	defer s.manager.removeSession(s)
	defer s.store.Close()
	defer s.memory.Close()
	s.stopTimeoutTimer()
	s.endPendingRecord(nil)
	s.ctx = context.Background() // the cleanup must not be cancelled
	s.rollbackTransaction()
	s.closePortals(func(*portal) bool { return true })
	s.beginImplicitTransaction()
	err := s.dropTemporaryObjects()
	if err == nil {
		err = s.commitTransaction()
	}
	if err != nil {
		s.rollbackTransaction()
		s.manager.config.Logger.Error("cannot drop a session's temporary tables", "pid", s.pid, "error", err)
	}
}
