package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/integration/slt"
	"github.com/coppicedb/coppice/server"
	"github.com/coppicedb/coppice/sql/ident"
)

// recoverySource selects the files from which a restarted server recovers its state.
type recoverySource uint8

const (
	noRestart recoverySource = iota
	// recoverFromWAL restarts from a crash image: a copy of the running server's data directory.
	recoverFromWAL
	// recoverFromCheckpoint restarts from the data directory after a clean shutdown.
	recoverFromCheckpoint
)

var (
	changesCatalog = regexp.MustCompile(
		`(?im)(^|;)\s*(create|alter|drop|grant|revoke|comment|reassign|refresh|do|call)\b`)
	startsWithDDL = regexp.MustCompile(`(?i)^\s*(create|alter|drop|grant|revoke|comment|reassign)\b`)
	// readsHistory matches a statement that reads the in-memory query history or statistics.
	readsHistory = regexp.MustCompile(`(?i)coppice\.(last_query_operators|queries|query_operators)|pg_stat_`)
	// readsSessionMemory matches a statement that depends on session state which no catalog lists.
	readsSessionMemory = regexp.MustCompile(`(?i)\b(currval|lastval|setseed)\b`)
	// customSetting matches the name of a setting that pg_settings may not list.
	customSetting = regexp.MustCompile(`(?i)(?:\bset\s+(?:session\s+|local\s+)?|set_config\(')(\w+\.\w+)`)
)

// hasSessionObjects is a query that returns true while the session has state that cannot be restored on a new
// connection, or while pg_db_role_setting would change a new connection's defaults.
const hasSessionObjects = `SELECT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE refobjid = pg_catalog.pg_my_temp_schema() AND refobjid <> 0)
	OR EXISTS (SELECT FROM pg_catalog.pg_class WHERE relpersistence = 't')
	OR EXISTS (SELECT FROM pg_catalog.pg_cursors)
	OR EXISTS (SELECT FROM pg_catalog.pg_prepared_statements)
	OR EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory')
	OR EXISTS (SELECT FROM pg_catalog.pg_db_role_setting)`

// scriptSession is a script's server and connection. Unless source is noRestart, it replaces both after DDL.
type scriptSession struct {
	t       *testing.T
	source  recoverySource
	config  server.Config
	records []slt.Record
	server  *harness.Server
	conn    *harness.Conn
	// catalogChanged is true if DDL has run since the last restart.
	catalogChanged bool
}

func startScriptSession(
	t *testing.T, config server.Config, source recoverySource, records []slt.Record,
) *scriptSession {
	if source != noRestart {
		config.DataDir = t.TempDir()
	}
	s := &scriptSession{t: t, source: source, config: config, records: records}
	s.server = harness.StartServerWithConfig(t, config)
	s.conn = s.server.Connect(t)
	return s
}

// getConnection returns the connection for the record at index. It restarts the server first if DDL has run and the
// record is not DDL. A restart that would lose session state is deferred to a later record.
func (s *scriptSession) getConnection(index int) *harness.Conn {
	sql := s.records[index].SQL
	if s.source != noRestart && s.catalogChanged && !startsWithDDL.MatchString(sql) && s.canRestart(index) {
		s.restartServer()
		s.catalogChanged = false
	}
	s.catalogChanged = s.catalogChanged || changesCatalog.MatchString(sql)
	return s.conn
}

func (s *scriptSession) canRestart(index int) bool {
	remaining := s.records[index:]
	if s.conn.PgConn().TxStatus() != 'I' || readsHistory.MatchString(remaining[0].SQL) {
		return false
	}
	hasQueried := slices.ContainsFunc(s.records[:index], func(r slt.Record) bool {
		return !startsWithDDL.MatchString(r.SQL)
	})
	if hasQueried && slices.ContainsFunc(remaining, func(r slt.Record) bool {
		return readsSessionMemory.MatchString(r.SQL)
	}) {
		return false
	}
	return s.conn.RunQuery(hasSessionObjects) == "f"
}

func (s *scriptSession) restartServer() {
	settings := s.getSettings()
	var restoreSequences string
	if s.source == recoverFromWAL {
		// Crash recovery skips the values that were logged ahead, and the script expects no gap.
		restoreSequences = s.runAsSuperuser(`SELECT format('SELECT setval(%L, %s);', format('%I.%I', schemaname, sequencename), last_value)
			FROM pg_sequences WHERE last_value IS NOT NULL`)
		s.config.DataDir = copyCrashImage(s.t, s.config.DataDir)
	}
	if err := s.server.Close(); err != nil {
		s.t.Fatal(err)
	}
	s.server = harness.StartServerWithConfig(s.t, s.config)
	if restoreSequences != "" {
		s.runAsSuperuser(restoreSequences)
	}
	s.conn = s.server.Connect(s.t)
	defaults := s.getSettings()
	for _, assignment := range settings {
		if !slices.Contains(defaults, assignment) {
			s.conn.RunQuery(assignment)
		}
	}
}

func (s *scriptSession) runAsSuperuser(sql string) string {
	conn := s.server.Connect(s.t)
	defer conn.Close(s.t.Context())
	return conn.RunQuery(sql)
}

// getSettings returns a statement for each setting that assigns its current value. The roles come last.
func (s *scriptSession) getSettings() []string {
	var names []string
	for _, record := range s.records {
		for _, match := range customSetting.FindAllStringSubmatch(record.SQL, -1) {
			names = append(names, match[1])
		}
	}
	names = append(names, "session_authorization", "role")
	return strings.Split(s.conn.RunQuery(`SELECT format('SELECT set_config(%L, %L, false)', name, current_setting(name)) FROM (
			SELECT name, 0 AS position FROM pg_catalog.pg_settings WHERE context IN ('user', 'superuser') AND name NOT LIKE 'transaction%'
			UNION ALL SELECT * FROM unnest(string_to_array(`+ident.QuoteLiteral(strings.Join(names, ","))+
		`, ',')) WITH ORDINALITY
		) settings WHERE current_setting(name, true) IS NOT NULL ORDER BY position`), "\n")
}
