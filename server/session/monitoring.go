package session

import (
	"cmp"
	"time"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// maxLoggedTextLength limits the bytes of a statement, such as a bulk INSERT, in the slow query log.
const maxLoggedTextLength = 8 << 10

// recordMessageOutcome finishes the pending history record, unless its implicit transaction is still open. If the
// message ran a statement, it records the latency, and logs the statement if that reaches the slow query threshold.
func (s *Session) recordMessageOutcome(err error) {
	if err != nil || s.txn.tx == nil || s.txn.isExplicit {
		s.endPendingRecord(err)
	}
	if s.statementText == "" {
		return
	}
	duration := s.bindDuration + time.Since(s.messageStart)
	s.manager.config.Metrics.ObserveLatency(s.pid, duration)
	if limit := s.settings.SlowQueryThreshold; limit >= 0 && duration >= limit {
		attributes := []any{"duration", duration, "pid", s.pid, "user", s.login.Name}
		if database := s.manager.config.Cluster.Catalog().FindDatabase(s.database); database != nil {
			attributes = append(attributes, "database", database.Name)
		}
		if s.lastRecordID != 0 {
			attributes = append(attributes, "query_id", s.lastRecordID)
		}
		if err != nil {
			attributes = append(attributes, "sqlstate", string(pgerr.ConvertError(err).Code))
		}
		text := metrics.TruncateText(parser.TruncateAtPassword(cmp.Or(s.text, s.statementText)), maxLoggedTextLength)
		s.manager.config.Logger.Warn("slow query", append(attributes, "query", text)...)
	}
	s.statementText, s.lastRecordID = "", 0
}

// CountConnectionError counts an error that terminated or rejected a connection.
func (manager *Manager) CountConnectionError(reason *pgerr.Error) {
	manager.config.Metrics.CountError(reason.Code)
}

// CountSessionsByState returns the number of sessions in each pg_stat_activity state.
func (manager *Manager) CountSessionsByState() map[string]int {
	counts := map[string]int{}
	for _, s := range manager.listSessions() {
		counts[cmp.Or(s.getStatus().state, idleState)]++
	}
	return counts
}
