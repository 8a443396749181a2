package session

import (
	"errors"
	"time"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// recorder is the session's state for the query history.
type recorder struct {
	statementInfo
	// lastRecordID is the history ID of the latest statement in the current message.
	lastRecordID int64
	// statementCount numbers the client's statements.
	statementCount int64
	// routineText is the utility statement that a routine is executing, if any.
	routineText string

	// lastProfile and lastOrigin describe the client's previous query.
	lastProfile *metrics.Profile
	lastOrigin  metrics.Origin
	// pendingRecord has finished executing its plan, but stays listed as running because its statement can still fail,
	// for example at commit.
	pendingRecord  *metrics.Record
	pendingProfile *metrics.Profile
}

// statementInfo identifies the client's latest statement.
type statementInfo struct {
	// statementText is empty if the current message has run no statement.
	statementText   string
	statementNumber int64
	// bindDuration is the planning time spent in the statement's Bind message.
	bindDuration time.Duration
}

// suspendStatementInfo returns the current statementInfo and clears its text, so that a query which Bind has planned is
// timed and logged once, by Execute.
func (s *Session) suspendStatementInfo() statementInfo {
	suspended := s.statementInfo
	suspended.bindDuration = time.Since(s.messageStart)
	s.statementText = ""
	return suspended
}

// historyContext is an execution's state for the query history. It is captured when the execution is created, since a
// cursor may run after the routine that opened it has returned.
type historyContext struct {
	text string
	// statementNumber is zero for a statement of a routine.
	statementNumber int64
	// hasSwitchedRole is set if a routine runs the statement as a different role than its caller.
	hasSwitchedRole bool
	// record is created when planning of plannedStatement begins. isPlanning is set between beginPlanning and
	// endPlanning.
	record           *metrics.Record
	plannedStatement *plancache.Statement
	isPlanning       bool
}

func (s *Session) newHistoryContext() historyContext {
	if s.routineContext.isInRoutine {
		return historyContext{text: s.routineText, hasSwitchedRole: s.routineContext.hasSwitchedRole}
	}
	return historyContext{text: s.statementText, statementNumber: s.statementNumber}
}

// recordStatementStart sets the text under which the plans of st are recorded. It excludes the other statements of the
// message, which may be long or contain a password. The caller passes the result to restoreRoutineText when st ends.
func (s *Session) recordStatementStart(st *plancache.Statement, args arguments) (outerRoutineText string) {
	outerRoutineText = s.routineText
	if s.routineContext.isInRoutine {
		if !st.IsQuery() {
			s.routineText = st.GetRecordedText()
		}
		return outerRoutineText
	}
	s.endPendingRecord(nil)
	s.statementCount++
	s.eventCount++
	s.statementInfo = statementInfo{statementNumber: s.statementCount}
	if args.isAutoParameterized {
		s.statementText = args.lookup.Text()
	} else {
		s.statementText = st.GetRecordedText()
	}
	return outerRoutineText
}

// getText returns the text under which st is recorded. st is nil for the query of a DDL statement. A routine's queries
// and expressions are recorded with their own text, since the enclosing statement may belong to another role.
func (r *historyContext) getText(st *plancache.Statement) string {
	if st != nil && (r.statementNumber == 0 || r.text == "") { // a Parse message sets no statement text
		return st.GetRecordedText()
	}
	return r.text
}

func (s *Session) restoreRoutineText(text string) { s.routineText = text }

func (x *execution) getOrigin() metrics.Origin {
	s := x.session
	origin := metrics.Origin{PID: s.pid, Database: s.database, User: x.resolver.User}
	if !x.historyContext.hasSwitchedRole {
		origin.Login = s.login.OID
	}
	return origin
}

// beginPlanning lists st as running until endPlanning. It is called only for a miss in the plan cache or a contended
// lock.
func (x *execution) beginPlanning(st *plancache.Statement) {
	r, collector := &x.historyContext, x.session.manager.config.Metrics
	if r.isPlanning {
		return
	}
	if r.record == nil || r.plannedStatement != st {
		r.record = collector.NewRecord(x.getOrigin(), r.getText(st))
		r.plannedStatement = st
	}
	r.isPlanning = true
	collector.BeginPlanning(r.record)
}

// endPlanning adds the statement to the history if *err is an interruption. An invalid statement is not recorded.
func (x *execution) endPlanning(err *error) {
	if !x.historyContext.isPlanning {
		return
	}
	x.historyContext.isPlanning = false
	record := x.historyContext.record
	var failure *pgerr.Error
	if *err != nil && isInterruption(pgerr.ConvertError(*err).Code) {
		failure = pgerr.ConvertError(*err)
		x.historyContext.record = nil
	}
	x.session.manager.config.Metrics.EndPlanning(record, failure)
}

func isInterruption(code pgerr.Code) bool {
	switch code.Class() {
	case pgerr.QueryCanceled.Class(), pgerr.OutOfMemory.Class(), pgerr.StatementTooComplex.Class():
		return true
	}
	return code == pgerr.LockNotAvailable || code == pgerr.DeadlockDetected
}

// startRecord creates the engine's profile and lists the execution as running. The record is nil for a query on the
// schema coppice, so that reading the history does not modify it.
func (x *execution) startRecord(b *plancache.Binding, query *plan.Query) (*metrics.Profile, *metrics.Record) {
	summary, isRestricted := b.GetSummary(query, &x.resolver, x.historyContext.hasSwitchedRole)
	profile := metrics.NewProfile(summary.Outline)
	x.env.Profile = profile
	if b.IsIntrospective {
		return profile, nil
	}
	collector, origin := x.session.manager.config.Metrics, x.getOrigin()
	origin.Restricted = isRestricted
	record := x.historyContext.record
	x.historyContext.record = nil // a rewound cursor executes again with a new record
	if record == nil {
		record = collector.NewRecord(origin, x.historyContext.getText(b.Statement))
	}
	record.Origin = origin
	if x.isAutoParameterized {
		record.Literals = x.env.Params
	}
	collector.BeginExecution(record, summary.Summary, profile)
	if query.PlanExactly != nil {
		profile.OnSupersede = func(exact *metrics.Profile) {
			collector.ReplacePlan(record, b.SummarizePlan(exact.Outline, summary.IsPrivate), exact)
		}
	}
	return profile, record
}

func (x *execution) endRecord(record *metrics.Record, profile *metrics.Profile, err error) {
	if record == nil {
		return
	}
	s := x.session
	profile = profile.GetFinal()
	if !x.historyContext.hasSwitchedRole {
		s.lastProfile, s.lastOrigin, s.lastRecordID = profile, record.Origin, record.ID
	}
	if err != nil || x.historyContext.statementNumber != s.statementNumber {
		s.finishRecord(record, profile, err)
		return
	}
	s.endPendingRecord(nil)
	s.pendingRecord, s.pendingProfile = record, profile
}

// endPendingRecord moves the client's latest statement to the history, as failed unless err is nil.
func (s *Session) endPendingRecord(err error) {
	if s.pendingRecord != nil {
		s.finishRecord(s.pendingRecord, s.pendingProfile, err)
		s.pendingRecord, s.pendingProfile = nil, nil
	}
}

func (s *Session) finishRecord(record *metrics.Record, profile *metrics.Profile, err error) {
	var failure *pgerr.Error
	if err != nil && !errors.Is(err, errCursorClosed) {
		failure = pgerr.ConvertError(err)
	}
	s.manager.config.Metrics.End(record, profile, failure)
}
