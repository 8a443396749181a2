package differential

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// nullParam is the script representation of a NULL parameter.
const nullParam = "NULL"

const resetSequenceSQL = "SELECT setval('counter', 1);"

// connection is the connection to one of a trial's two servers.
type connection struct {
	conn *pgconn.PgConn
	// name is unique in the cluster. It is the name of the reader role and of the scripts' schema, and the prefix of
	// the library's schema.
	name            string
	usesStandardSQL bool
	options         sessionOptions
	// prepared maps SQL text to the name of its prepared statement.
	prepared map[string]string
}

// sessionOptions are the session settings that vary by statement.
type sessionOptions struct {
	// prefersIndexes makes the small tables use their B-tree indexes.
	prefersIndexes bool
	disabled       rules.Switches
	isReader       bool
	// keepsJoinOrder sets join_collapse_limit = 1. Otherwise PostgreSQL 16 can propagate a constant from one left
	// join's ON clause into the next, and then matches NULL-extended rows.
	keepsJoinOrder bool
}

// outcome is the observable behaviour of a statement.
type outcome struct {
	// result contains the rows, sorted unless the query is ordered, and the command tag.
	result   string
	sqlState pgerr.Code
	// message is the error's text, which is not compared.
	message string
	// contents has the call log, the sequence and the written tables after the statement.
	contents string
}

func (o outcome) equals(other outcome) bool {
	return o.result == other.result && o.sqlState == other.sqlState && o.contents == other.contents
}

func (o outcome) String() string {
	return fmt.Sprintf("%.1500s%s\n%.1500s", o.result, o.message, o.contents)
}

func newConnection(conn *pgconn.PgConn, standard bool) *connection {
	return &connection{conn: conn, name: "differential_" + strings.ToLower(rand.Text()), usesStandardSQL: standard}
}

func (p *connection) execSQL(ctx context.Context, sql string) error {
	return p.conn.Exec(ctx, sql).Close()
}

func (p *connection) renderSQL(sql string) string {
	return strings.ReplaceAll(renderDialect(sql, p.usesStandardSQL), readerRole, p.name)
}

func (p *connection) createLibrary(ctx context.Context) error {
	const setup = "CREATE ROLE %s; CREATE SCHEMA %[1]s_library; GRANT USAGE ON SCHEMA %[1]s_library TO %[1]s; SET search_path = %[1]s, %[1]s_library;"
	return p.execSQL(ctx, fmt.Sprintf(setup, p.name)+p.renderSQL(buildLibrary())+"ANALYZE variant, visible_key")
}

func (p *connection) dropObjects(ctx context.Context) error {
	return p.execSQL(ctx,
		fmt.Sprintf("ROLLBACK; RESET ROLE; RESET statement_timeout; DROP SCHEMA IF EXISTS %s, %[1]s_library CASCADE; DROP ROLE IF EXISTS %[1]s", p.name))
}

// resetSchema recreates the scripts' schema. It ends an open transaction with COMMIT, since ROLLBACK would revert the
// options that were set in it.
func (p *connection) resetSchema(ctx context.Context) error {
	p.prepared = map[string]string{}
	const recreate = "COMMIT; DEALLOCATE ALL; DROP SCHEMA IF EXISTS %s CASCADE; CREATE SCHEMA %[1]s; GRANT USAGE ON SCHEMA %[1]s TO %[1]s; TRUNCATE call_log;"
	return errors.Join(p.setOptions(ctx, sessionOptions{}),
		p.execSQL(ctx, fmt.Sprintf(recreate, p.name)+resetSequenceSQL))
}

func (p *connection) resetSequence(ctx context.Context) error {
	return errors.Join(p.resetRole(ctx), p.execSQL(ctx, resetSequenceSQL))
}

func (p *connection) resetRole(ctx context.Context) error {
	next := p.options
	next.isReader = false
	return p.setOptions(ctx, next)
}

// setOptions sends the options that differ from the session's.
func (p *connection) setOptions(ctx context.Context, next sessionOptions) error {
	var sql strings.Builder
	for _, s := range planner.ListSwitches() {
		if (next.disabled^p.options.disabled)&s.Bit != 0 {
			fmt.Fprintf(&sql, "SET %s%s = %t;", settings.SwitchPrefix, s.Name, next.disabled&s.Bit == 0)
		}
	}
	writeSettingChange := func(isSet, wasSet bool, name, value string) {
		switch {
		case isSet && !wasSet:
			fmt.Fprintf(&sql, "SET %s = %s;", name, value)
		case wasSet && !isSet:
			fmt.Fprintf(&sql, "RESET %s;", name)
		}
	}
	writeSettingChange(next.isReader, p.options.isReader, "role", p.name)
	writeSettingChange(next.keepsJoinOrder, p.options.keepsJoinOrder, "join_collapse_limit", "1")
	writeSettingChange(next.prefersIndexes, p.options.prefersIndexes, "enable_seqscan", "off")
	p.options = next
	if sql.Len() == 0 {
		return nil
	}
	return p.execSQL(ctx, sql.String())
}

// runStatement executes stmt. In an open transaction it uses a savepoint, so that a failure does not abort the
// transaction. A returned error indicates a connection failure.
func (p *connection) runStatement(
	ctx context.Context, stmt statement, params []string, o sessionOptions,
) (outcome, error) {
	if err := p.setOptions(ctx, o); err != nil {
		return outcome{}, err
	}
	sql, isOrdered := strings.CutSuffix(p.renderSQL(stmt.sql), orderedMarker)
	inTransaction := p.conn.TxStatus() == 'T'
	if inTransaction {
		if err := p.execSQL(ctx, "SAVEPOINT step"); err != nil {
			return outcome{}, err
		}
	}
	var observed outcome
	result, err := p.sendStatement(ctx, sql, params)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		observed.sqlState = pgerr.Code(pgErr.Code)
		observed.message = pgErr.Error()
		err = nil
		if inTransaction {
			err = p.execSQL(ctx, "ROLLBACK TO step")
		}
	} else if err == nil {
		observed.result = formatRows(result, isOrdered) + result.CommandTag.String()
	}
	if err == nil && stmt.hasEffects {
		observed.contents, err = p.readContents(ctx, stmt.writtenTables,
			observed.sqlState != "" && observed.sqlState == stmt.failure)
	}
	return observed, err
}

// runWithFreshPlan discards cached plans, which PostgreSQL would reuse after the options change, and calls
// runStatement.
func (p *connection) runWithFreshPlan(
	ctx context.Context, stmt statement, params []string, o sessionOptions,
) (outcome, error) {
	if err := p.execSQL(ctx, "DISCARD PLANS"); err != nil {
		return outcome{}, err
	}
	return p.runStatement(ctx, stmt, params, o)
}

// readContents returns the contents of the call log, the sequence and tables, and clears the call log. If rowFailed,
// the sequence's value depends on row order, so it is reset first.
func (p *connection) readContents(ctx context.Context, tables []string, rowFailed bool) (string, error) {
	sql := "SELECT 'call_log', site, argument, count(*) FROM call_log GROUP BY site, argument; DELETE FROM call_log; SELECT 'counter', last_value FROM counter;"
	if rowFailed {
		sql = resetSequenceSQL + sql
	}
	for _, table := range tables {
		sql += fmt.Sprintf("SELECT '%s', * FROM %[1]s;", table)
	}
	if err := p.resetRole(ctx); err != nil {
		return "", err
	}
	results, err := p.conn.Exec(ctx, sql).ReadAll()
	var contents strings.Builder
	for _, result := range results {
		contents.WriteString(formatRows(result, false))
	}
	return contents.String(), err
}

func formatRows(result *pgconn.Result, isOrdered bool) string {
	lines := make([]string, len(result.Rows))
	var line []byte
	for i, row := range result.Rows {
		line = line[:0]
		for _, value := range row {
			if value == nil {
				value = []byte("NULL")
			}
			line = append(append(line, value...), '\t')
		}
		lines[i] = string(append(line, '\n'))
	}
	if !isOrdered {
		slices.Sort(lines)
	}
	return strings.Join(lines, "")
}

func (p *connection) sendStatement(ctx context.Context, sql string, params []string) (*pgconn.Result, error) {
	if params == nil {
		results, err := p.conn.Exec(ctx, sql).ReadAll()
		if err != nil {
			return nil, err
		}
		return results[len(results)-1], nil
	}
	name, ok := p.prepared[sql]
	if !ok {
		name = fmt.Sprint("q", len(p.prepared))
		if _, err := p.conn.Prepare(ctx, name, sql,
			[]uint32{uint32(types.Int4.OID), uint32(types.Text.OID)}); err != nil {
			return nil, err
		}
		p.prepared[sql] = name
	}
	values := make([][]byte, len(params))
	for i, param := range params {
		if param != nullParam {
			values[i] = []byte(param)
		}
	}
	result := p.conn.ExecPrepared(ctx, name, values, nil, nil).Read()
	return result, result.Err
}
