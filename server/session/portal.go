package session

import (
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxPortals bounds a session's open portals and cursors, each of which may hold a suspended query.
const maxPortals = 10_000

// portal is a statement with its arguments, created by Bind or DECLARE. It is closed at the end of its transaction
// unless it is holdable.
type portal struct {
	// prepared and args are unset for a declared cursor, whose query is planned by DECLARE.
	prepared *preparedStatement
	args     arguments
	// description is nil if the statement returns no rows.
	description    *RowDescription
	text           string
	sequenceNumber int
	created        time.Time
	isHoldable     bool
	// statementInfo is saved by a Bind message that plans the query, and restored by Execute.
	statementInfo statementInfo

	// plannedResult is the result of a query that Bind has planned on its snapshot. It is cleared when the portal
	// starts.
	plannedResult *result
	// cursor is set after an execution with a row limit, and finishedResult after one without.
	cursor         *cursor
	finishedResult *result
	// isComplete is set once finishedResult has been sent without an error.
	isComplete bool
}

// Arguments holds the values and format codes of a Bind message. A list of formats is empty, has one entry for all
// values, or has one for each.
type Arguments struct {
	// Values holds nil for NULL. The slices are not retained.
	Values                 [][]byte
	Formats, ResultFormats []int16
}

// BindPortal creates a portal from a prepared statement and the arguments in message.
func (s *Session) BindPortal(portalName, statementName string, message Arguments) error {
	source, err := s.findPreparedStatement(statementName)
	if err != nil {
		return err
	}
	s.reportQueryStart(source.source)
	if len(message.Values) != len(source.paramTypes) {
		return pgerr.New(pgerr.ProtocolViolation,
			`bind message supplies %d parameters, but prepared statement "%s" requires %d`,
			len(message.Values), statementName, len(source.paramTypes))
	}
	if source.statement != nil {
		if err := s.checkRunnable(source.statement); err != nil {
			return err
		}
	}
	s.beginImplicitTransaction()
	if err := s.refreshParamTypes(source); err != nil {
		return err
	}
	p := &portal{
		prepared: source, text: source.displayText,
		args: arguments{types: source.paramTypes, isSuspendable: portalName != ""},
	}
	if p.args.values, err = s.decodeArguments(source.paramTypes, message); err != nil {
		return err
	}
	if p.description, err = s.describePortalResult(source, message.ResultFormats); err != nil {
		return err
	}
	if portalName == "" {
		s.ClosePortal(portalName)
	}
	if err := s.registerPortal(portalName, p); err != nil {
		return err
	}
	if source.statement == nil || !isReadOnlySelect(source.statement) {
		return nil
	}
	// As in PostgreSQL, a read-only query takes its snapshot at Bind, and any other statement at Execute.
	if p.plannedResult, err = s.executeAsDescribed(source, p.args); err != nil {
		return err
	}
	p.statementInfo = s.suspendStatementInfo()
	return nil
}

// isReadOnlySelect reports whether st is a SELECT without a data-modifying CTE.
func isReadOnlySelect(st *plancache.Statement) bool {
	query := st.Node.GetSelectStmt()
	return query != nil && st.IsQuery() && !slices.ContainsFunc(query.WithClause.GetCtes(), func(cte *pg.Node) bool {
		return cte.GetCommonTableExpr().Ctequery.GetSelectStmt() == nil
	})
}

// getPendingResult returns the portal's result if it has unread rows, or nil.
func (p *portal) getPendingResult() *result {
	if p.cursor != nil && !p.cursor.isExhausted {
		return p.cursor.result
	}
	return p.plannedResult
}

func (s *Session) describePortalResult(
	source *preparedStatement, formats []int16,
) (description *RowDescription, err error) {
	if description = source.description; source.statement != nil && !source.statement.IsQuery() &&
		source.statement.Inner == nil {
		// The columns of a FETCH or an EXECUTE depend on the cursor or statement that currently has the name.
		if _, description, err = s.inferDescription(source.statement, source.paramTypes); err != nil {
			return nil, err
		}
	}
	if description == nil {
		return nil, nil
	}
	binary, err := expandFormats(formats, len(description.Columns), "result")
	if binary == nil && description.Binary == nil {
		return description, err
	}
	return &RowDescription{Columns: description.Columns, Binary: binary}, err
}

// expandFormats returns whether each of valueCount values has binary format, or nil if none has.
func expandFormats(formats []int16, valueCount int, formatKind string) (binary []bool, err error) {
	if len(formats) > 1 && len(formats) != valueCount {
		return nil, pgerr.New(pgerr.ProtocolViolation, "bind message has %d %s formats but needs %d", len(formats),
			formatKind, valueCount)
	}
	for i := 0; i < valueCount && len(formats) > 0; i++ {
		switch code := formats[i%len(formats)]; code {
		case 0:
		case 1:
			if binary == nil {
				binary = make([]bool, valueCount)
			}
			binary[i] = true
		default:
			return nil, pgerr.New(pgerr.InvalidParameterValue, "unsupported format code: %d", code)
		}
	}
	return binary, nil
}

func (s *Session) decodeArguments(params []types.T, message Arguments) ([]types.Value, error) {
	binary, err := expandFormats(message.Formats, len(params), "parameter")
	if err != nil || len(params) == 0 {
		return nil, err
	}
	if s.txn.hasFailed {
		return nil, newAbortedTransactionError()
	}
	values := make([]types.Value, len(params))
	typeEnv := &s.resetExecution(&s.decodingExecution, s.memory).typeEnv
	// Otherwise the execution would retain the transaction.
	defer func() { s.decodingExecution = execution{callbacks: s.decodingExecution.callbacks} }()
	for i, data := range message.Values {
		if values[i], err = decodeArgument(params[i], data, binary != nil && binary[i], typeEnv); err != nil {
			return nil, pgerr.ConvertError(err).WithContext("parameter $%d", i+1)
		}
	}
	return values, nil
}

func decodeArgument(t types.T, data []byte, isBinary bool, typeEnv *types.Env) (types.Value, error) {
	switch {
	case data == nil:
		return types.Null, nil
	case isBinary:
		return t.Decode(data, typeEnv)
	}
	text := string(data)
	if err := types.CheckEncoding(text); err != nil {
		return types.Null, err
	}
	return t.Parse(text, typeEnv)
}

func (s *Session) registerPortal(name string, p *portal) error {
	if s.portals[name] != nil {
		return pgerr.New(pgerr.DuplicateCursor, `cursor "%s" already exists`, name)
	}
	if len(s.portals) >= maxPortals {
		return pgerr.New(pgerr.ProgramLimitExceeded, "a session can have at most %d open cursors", maxPortals)
	}
	if err := s.memory.Reserve(p.estimateSize()); err != nil {
		return err
	}
	s.portalCount++
	p.sequenceNumber, p.created = s.portalCount, s.messageStart
	s.portals[name] = p
	return nil
}

func (p *portal) estimateSize() (byteCount int64) {
	for _, value := range p.args.values {
		byteCount += int64(len(value.Str))
	}
	return byteCount
}

func (s *Session) findPortal(kind, name string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, pgerr.New(pgerr.InvalidCursorName, `%s "%s" does not exist`, kind, name)
}

// DescribePortal returns the description of a portal's rows, or nil.
func (s *Session) DescribePortal(name string) (*RowDescription, error) {
	p, err := s.findPortal("portal", name)
	if err != nil {
		return nil, err
	}
	return p.description, nil
}

// ExecutePortal runs a portal to completion or, if limit is positive, until it has sent limit rows.
func (s *Session) ExecutePortal(name string, limit int64) error {
	p, err := s.findPortal("portal", name)
	if err != nil {
		return err
	}
	if p.prepared != nil && p.prepared.statement == nil {
		s.client.SendCommandComplete("")
		return nil
	}
	s.beginImplicitTransaction()
	s.store.LockTimeout = s.settings.LockTimeout
	if p.finishedResult != nil || p.cursor != nil {
		return s.resumePortal(name, p, limit)
	}
	s.reportQueryStart(p.prepared.source)
	if p.plannedResult != nil {
		s.statementInfo = p.statementInfo
	}
	r, err := s.startPortal(p)
	if err != nil {
		return err
	}
	if r.description != nil && limit > 0 {
		p.cursor, p.finishedResult = newCursor(r, forwardOnly), nil
		return s.resumePortal(name, p, limit)
	}
	var binary []bool
	if p.description != nil {
		binary = p.description.Binary
	}
	tag, err := s.sendResult(r, binary)
	if err == nil {
		p.isComplete = true
		s.client.SendCommandComplete(tag)
	}
	return err
}

// startPortal executes the statement of p. It is called at most once for each portal.
func (s *Session) startPortal(p *portal) (r *result, err error) {
	p.finishedResult = &result{}
	if r = p.plannedResult; r != nil {
		r.execution.copySessionSettings() // the settings may have changed since Bind
		err = s.checkRunnable(p.prepared.statement)
	} else {
		r, err = s.executeAsDescribed(p.prepared, p.args)
	}
	if err != nil {
		return nil, err
	}
	p.plannedResult, p.finishedResult = nil, r
	s.txn.isPipelined = s.txn.tx != nil
	return r, nil
}

// resumePortal continues a portal that has been started.
func (s *Session) resumePortal(name string, p *portal, limit int64) error {
	switch {
	case s.txn.hasFailed:
		return newAbortedTransactionError()
	case p.cursor == nil && p.finishedResult.description == nil:
		return newPortalStateError(name)
	case p.cursor == nil:
		s.client.SendCommandComplete(p.finishedResult.formatTag(0))
		return nil
	}
	s.reportQueryStart(p.text)
	if limit == 0 {
		limit = allRows
	}
	w := s.newRowSender(p.cursor.result, p.description.Binary)
	if _, err := p.cursor.fetchRows(s.ctx, forward, limit, w.sendBatch); err != nil {
		return err
	}
	if w.rowCount == limit {
		s.client.SendPortalSuspended()
	} else {
		s.client.SendCommandComplete(p.cursor.formatTag(w.rowCount))
	}
	return nil
}

func newPortalStateError(name string) error {
	return pgerr.New(pgerr.ObjectNotInPrerequisiteState, `portal "%s" cannot be run`, name)
}

// ClosePortal closes the portal with name, if it exists.
func (s *Session) ClosePortal(name string) {
	p := s.portals[name]
	if p == nil {
		return
	}
	delete(s.portals, name)
	s.memory.Release(p.estimateSize())
	if p.plannedResult != nil {
		p.plannedResult.memory.Close()
	}
	if p.cursor != nil {
		p.cursor.close()
	}
	if p.isComplete {
		s.recycleResult(p.finishedResult)
	}
}

func (s *Session) closePortals(condition func(*portal) bool) {
	for name, p := range s.portals {
		if condition(p) {
			s.ClosePortal(name)
		}
	}
}

// finalizePortalsForCommit materializes the remaining rows of holdable cursors, and closes all other portals.
func (s *Session) finalizePortalsForCommit() error {
	for name, p := range s.portals {
		if !p.isHoldable || p.cursor.err != nil {
			s.ClosePortal(name)
		} else if err := p.cursor.materialize(s.ctx); err != nil {
			return err
		}
	}
	return nil
}
