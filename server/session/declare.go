package session

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// The bits of DeclareCursorStmt.Options.
const (
	cursorBinary   = 0x01
	cursorScroll   = 0x02
	cursorNoScroll = 0x04
	cursorHold     = 0x20
)

func (s *Session) declareCursor(st *plancache.Statement, stmt *pg.DeclareCursorStmt, args arguments) error {
	hasOption := func(option int32) bool { return stmt.Options&option != 0 }
	switch {
	case hasOption(cursorScroll) && hasOption(cursorNoScroll):
		return pgerr.New(pgerr.InvalidCursorDefinition, "cannot specify both SCROLL and NO SCROLL")
	case !st.Inner.IsQuery():
		return pgerr.New(pgerr.SyntaxError, "SELECT ... INTO is not allowed here")
	case !hasOption(cursorHold) && !s.txn.isInBlock():
		return newBlockRequiredError("DECLARE CURSOR")
	}
	if err := checkCursorQuery(st.Inner, hasOption(cursorHold), hasOption(cursorScroll)); err != nil {
		return err
	}
	args.isSuspendable = true
	r, err := s.executeQuery(st.Inner, args)
	if err != nil {
		return err
	}
	r.restrictSnapshot()
	mode := forwardOnly
	if hasOption(cursorScroll) {
		mode = scrollable
	} else if !hasOption(cursorNoScroll) && r.query != nil && hasDeterministicOrder(r.query) {
		mode = rewindable
	}
	p := &portal{
		description: r.description, text: st.Text, isHoldable: hasOption(cursorHold), cursor: newCursor(r, mode),
	}
	if hasOption(cursorBinary) {
		p.description.Binary = slices.Repeat([]bool{true}, len(p.description.Columns))
	}
	if err = s.registerPortal(stmt.Portalname, p); err != nil {
		p.cursor.close()
	}
	return err
}

func checkCursorQuery(st *plancache.Statement, isHoldable, isScrollable bool) error {
	switch locksRows := len(st.Node.GetSelectStmt().GetLockingClause()) > 0; {
	case !isReadOnlySelect(st):
		return pgerr.New(pgerr.FeatureNotSupported, "DECLARE CURSOR must not contain data-modifying statements in WITH")
	case locksRows && isHoldable:
		return pgerr.NewUnsupported("a cursor WITH HOLD that locks rows")
	case locksRows && isScrollable:
		return pgerr.NewUnsupported("a SCROLL cursor that locks rows")
	}
	return nil
}

var fetchDirections = map[pg.FetchDirection]fetchDirection{
	pg.FetchDirection_FETCH_FORWARD: forward, pg.FetchDirection_FETCH_BACKWARD: backward,
	pg.FetchDirection_FETCH_ABSOLUTE: absolute, pg.FetchDirection_FETCH_RELATIVE: relative,
}

// executeFetch runs FETCH or MOVE on a declared cursor or on a portal that a Bind message created.
func (s *Session) executeFetch(stmt *pg.FetchStmt) (*result, error) {
	p, err := s.findPortal("cursor", stmt.Portalname)
	if err != nil {
		return nil, err
	}
	if p.cursor == nil {
		if p.finishedResult != nil || p.description == nil || !p.prepared.statement.IsQuery() {
			return nil, newPortalStateError(stmt.Portalname)
		}
		r, err := s.startPortal(p)
		if err != nil {
			return nil, err
		}
		p.cursor = newCursor(r, forwardOnly)
		p.description.Columns = r.description.Columns
	}
	s.store.LockTimeout = s.settings.LockTimeout
	if stmt.Ismove {
		movedCount, err := p.cursor.fetchRows(s.ctx, fetchDirections[stmt.Direction], stmt.HowMany, discardBatch)
		return newCommandResult((&result{tag: "MOVE", hasRowCount: true}).formatTag(movedCount), err)
	}
	typeEnv := s.newExecution(nil).typeEnv
	return &result{tag: "FETCH", hasRowCount: true, description: p.description, typeEnv: &typeEnv,
		produce: func(ctx context.Context, emit emitter) error {
			_, err := p.cursor.fetchRows(ctx, fetchDirections[stmt.Direction], stmt.HowMany, emit)
			return err
		},
	}, nil
}

func (s *Session) closeCursor(name string) (tag string, err error) {
	if name == "" {
		s.closePortals(func(*portal) bool { return true })
		return "CLOSE CURSOR ALL", nil
	}
	_, err = s.findPortal("cursor", name)
	s.ClosePortal(name)
	return "CLOSE CURSOR", err
}
