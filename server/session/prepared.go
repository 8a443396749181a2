package session

import (
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxParameters is the limit of the Bind message's 16-bit parameter count.
const maxParameters = 65535

// preparedStatement is a statement with inferred parameter types and a result description. It is not transactional.
type preparedStatement struct {
	// statement is nil for an empty query.
	statement *plancache.Statement
	// source is the text that was parsed, and displayText the text in pg_prepared_statements.
	source, displayText string
	paramTypes          []types.T
	description         *RowDescription
	created             time.Time
	isFromSQL           bool
}

// CreatePreparedStatement parses and describes text, and stores it under name. The type of a parameter whose OID is
// zero or missing is inferred.
func (s *Session) CreatePreparedStatement(name, text string, oids []types.OID) error {
	s.reportQueryStart(text)
	if name == "" {
		s.CloseStatement(name)
	}
	statements, err := s.parseStatements(text)
	if err != nil {
		return err
	}
	if len(statements) > 1 {
		return pgerr.New(pgerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
	}
	s.beginImplicitTransaction()
	p := &preparedStatement{source: text, displayText: text, paramTypes: make([]types.T, len(oids))}
	if len(statements) == 1 {
		p.statement = statements[0]
		if err := s.checkRunnable(p.statement); err != nil {
			return err
		}
	}
	for i, oid := range oids {
		if oid != 0 && oid != types.Unknown.OID {
			if p.paramTypes[i], err = s.lookUpType(oid); err != nil {
				return err
			}
		}
	}
	return s.registerPrepared(name, p)
}

func (s *Session) lookUpType(oid types.OID) (types.T, error) {
	t, ok := types.LookupByOID(oid)
	if !ok && s.txn.tx != nil {
		t, ok = s.txn.tx.Catalog().FindType(oid)
	}
	if !ok {
		return t, pgerr.New(pgerr.UndefinedObject, "type with OID %d does not exist", oid)
	}
	return t, nil
}

// registerPrepared infers the parameter types and result description of p, and stores it under name.
func (s *Session) registerPrepared(name string, p *preparedStatement) (err error) {
	if p.statement != nil {
		if p.paramTypes, p.description, err = s.inferDescription(p.statement, p.paramTypes); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(p.paramTypes,
		func(t types.T) bool { return t.Def == nil || t.Is(types.Unknown) }); i >= 0 {
		return pgerr.New(pgerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
	}
	if len(p.paramTypes) > maxParameters {
		return pgerr.New(pgerr.ProgramLimitExceeded, "a statement can have at most %d parameters", maxParameters)
	}
	if s.preparedStatements[name] != nil {
		return pgerr.New(pgerr.DuplicatePreparedStatement, `prepared statement "%s" already exists`, name)
	}
	if err := s.memory.Reserve(p.estimateSize()); err != nil {
		return err
	}
	p.created = s.messageStart
	s.preparedStatements[name] = p
	return nil
}

func (p *preparedStatement) estimateSize() int64 {
	return plancache.EntrySize + parserBytesPerTextByte*int64(len(p.displayText))
}

// inferDescription returns the parameter types of st, inferring those that declaredTypes omits, and its row description
// or nil.
func (s *Session) inferDescription(
	st *plancache.Statement, declaredTypes []types.T,
) (paramTypes []types.T, description *RowDescription, err error) {
	if st.IsQuery() || st.Node.GetSelectStmt() != nil || st.Node.GetCallStmt() != nil {
		err := s.runStatementWithTempBudget(func(x *execution) error {
			b, err := x.bindStatement(st, declaredTypes)
			if err != nil {
				return err
			}
			paramTypes, description = b.Query.Params, describeResult(st, b)
			// A missing privilege is reported at execution, but a role must not lock relations without the privileges.
			if isPermitted := x.resolver.CheckPrivileges(b.Requirements) == nil; isPermitted {
				return x.lockRelations(b)
			}
			return nil
		})
		return paramTypes, description, err
	}
	switch n := st.Node.Node.(type) {
	case *pg.Node_ExplainStmt:
		options, err := parseExplainOptions(n.ExplainStmt)
		if err != nil {
			return nil, nil, err
		}
		params, _, err := s.inferDescription(st.Inner, declaredTypes)
		return params, describeExplainResult(options), err
	case *pg.Node_DeclareCursorStmt, *pg.Node_CreateTableAsStmt:
		params, _, err := s.inferDescription(st.Inner, declaredTypes)
		return params, nil, err
	case *pg.Node_VariableShowStmt:
		r, err := s.executeShow(n.VariableShowStmt.Name)
		if err != nil {
			return nil, nil, err
		}
		description = r.description
	case *pg.Node_ExecuteStmt:
		if p := s.preparedStatements[n.ExecuteStmt.Name]; p != nil {
			description = p.description
		}
	case *pg.Node_FetchStmt:
		if p := s.portals[n.FetchStmt.Portalname]; p != nil && !n.FetchStmt.Ismove {
			description = p.description
		}
	}
	return declaredTypes, description, nil
}

// DescribeStatement returns a prepared statement's parameter types, and its row description or nil.
func (s *Session) DescribeStatement(name string) ([]types.T, *RowDescription, error) {
	p, err := s.findPreparedStatement(name)
	if err != nil {
		return nil, nil, err
	}
	if p.description == nil {
		return p.paramTypes, nil, nil
	}
	return p.paramTypes, &RowDescription{Columns: p.description.Columns}, s.checkRunnable(p.statement)
}

func (s *Session) findPreparedStatement(name string) (*preparedStatement, error) {
	if p := s.preparedStatements[name]; p != nil {
		return p, nil
	}
	if name == "" {
		return nil, pgerr.New(pgerr.InvalidSQLStatementName, "unnamed prepared statement does not exist")
	}
	return nil, pgerr.New(pgerr.InvalidSQLStatementName, `prepared statement "%s" does not exist`, name)
}

// CloseStatement deallocates the prepared statement with name, if it exists.
func (s *Session) CloseStatement(name string) {
	if p := s.preparedStatements[name]; p != nil {
		s.memory.Release(p.estimateSize())
		delete(s.preparedStatements, name)
	}
}

// executeAsDescribed runs p, and returns an error if DDL has changed its result columns since it was described.
func (s *Session) executeAsDescribed(p *preparedStatement, args arguments) (*result, error) {
	r, err := s.executeStatement(p.statement, args)
	isSameColumn := func(a, b plan.Output) bool { return a.Name == b.Name && plancache.IsSameType(a.Type, b.Type) }
	if err != nil || !p.statement.IsQuery() || r.description == nil ||
		slices.EqualFunc(p.getColumns(), r.description.Columns, isSameColumn) {
		return r, err
	}
	r.memory.Close()
	changeError := pgerr.New(pgerr.FeatureNotSupported, "cached plan must not change result type")
	changeError.Routine = "RevalidateCachedQuery" // drivers match this routine name to prepare the statement again
	return nil, changeError
}

func (p *preparedStatement) getColumns() []plan.Output {
	if p.description == nil {
		return nil
	}
	return p.description.Columns
}

// refreshParamTypes reloads the user-defined parameter types of p, since an enum may have gained labels.
func (s *Session) refreshParamTypes(p *preparedStatement) error {
	for i, old := range p.paramTypes {
		if old.WireOID() < catalog.FirstUserOID {
			continue
		}
		t, err := s.lookUpType(old.WireOID())
		if err != nil {
			return err
		}
		if !t.IsIdentical(old) {
			p.paramTypes = slices.Clone(p.paramTypes) // a shared plan references the old slice
			p.paramTypes[i] = t
		}
	}
	return nil
}

func (s *Session) executePrepare(st *plancache.Statement, stmt *pg.PrepareStmt) error {
	p := &preparedStatement{statement: st.Inner, source: st.Source, displayText: st.Text, isFromSQL: true}
	env := s.newExecution(nil).newBindEnv()
	for _, name := range stmt.Argtypes {
		t, err := bind.ResolveTypeName(env, name.GetTypeName())
		if err != nil {
			return err
		}
		p.paramTypes = append(p.paramTypes, t.WithoutModifier())
	}
	return s.registerPrepared(stmt.Name, p)
}

// executePrepared evaluates the arguments of an EXECUTE statement, and calls run with them and the prepared statement.
func (s *Session) executePrepared(
	st *plancache.Statement, run func(*preparedStatement, arguments) (*result, error),
) (*result, error) {
	stmt := st.Node.GetExecuteStmt()
	p, err := s.findPreparedStatement(stmt.Name)
	if err != nil {
		return nil, err
	}
	if p.statement == nil {
		return newCommandResult("", nil)
	}
	if containsExecute(p.statement) {
		return nil, pgerr.NewUnsupported("EXECUTE of a statement that is itself an EXECUTE")
	}
	if err := s.refreshParamTypes(p); err != nil {
		return nil, err
	}
	args := arguments{types: p.paramTypes}
	if len(p.paramTypes) > 0 {
		if args.values, err = s.evaluateArguments(st, stmt, p); err != nil {
			return nil, err
		}
	}
	r, err := run(p, args)
	if err != nil && p.source != st.Source {
		withoutPosition := *pgerr.ConvertError(err)
		withoutPosition.Position = pgerr.NoPosition // the position is an offset into p.source
		return nil, &withoutPosition
	}
	return r, err
}

func containsExecute(st *plancache.Statement) bool {
	return st.Node.GetExecuteStmt() != nil || st.Inner != nil && containsExecute(st.Inner)
}

func (s *Session) evaluateArguments(
	st *plancache.Statement, stmt *pg.ExecuteStmt, p *preparedStatement,
) ([]types.Value, error) {
	if len(stmt.Params) != len(p.paramTypes) {
		return nil, pgerr.New(pgerr.SyntaxError, `wrong number of parameters for prepared statement "%s"`, stmt.Name).
			WithDetail("Expected %d parameters but got %d.", len(p.paramTypes), len(stmt.Params))
	}
	values := make([]types.Value, len(p.paramTypes))
	return values, s.runStatementWithTempBudget(func(x *execution) error {
		for i, node := range stmt.Params {
			e, err := bind.Constant(x.newBindEnv(), st.Statement, node, p.paramTypes[i])
			if err != nil {
				return err
			}
			if values[i], err = expr.EvalConstant(&x.env.Env, e); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Session) executeDeallocate(name string) (tag string, err error) {
	if name == "" {
		s.deallocateAll()
		return "DEALLOCATE ALL", nil
	}
	_, err = s.findPreparedStatement(name)
	s.CloseStatement(name)
	return "DEALLOCATE", err
}

func (s *Session) deallocateAll() {
	for name := range s.preparedStatements {
		if name != "" {
			s.CloseStatement(name)
		}
	}
}
