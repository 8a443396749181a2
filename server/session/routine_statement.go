package session

import (
	"strings"

	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/plpgsql"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// nestedStatement is a statement of a routine.
type nestedStatement struct {
	*plancache.Statement
	session *routineSession
	effects planEffects
	// isLoopEager caches canRunEagerly for loopQuery.
	loopQuery   *plan.Query
	isLoopEager bool
	// paramTypes are those of the last execution. columns caches the fields of outputs, its result columns.
	paramTypes []types.T
	outputs    []plan.Output
	columns    []types.Field
}

// PrepareStatement implements plpgsql.Session.
func (s *routineSession) PrepareStatement(stmt *parser.Statement) plpgsql.Statement {
	return &nestedStatement{Statement: plancache.NewStatement(stmt, stmt.Node), session: s}
}

// planEffects caches whether a plan calls a volatile function.
type planEffects struct {
	query      *plan.Query
	hasEffects bool
}

// countEffects increments effectCount if query has a call with side effects. The count is needed only within a
// non-volatile function.
func (s *routineSession) countEffects(query *plan.Query, cached *planEffects) {
	if s.routineContext.snapshot == nil || query == nil {
		return
	}
	if cached.query != query {
		*cached = planEffects{query: query}
		plan.WalkWithSubqueries(query.Root, func(n plan.Node) {
			plan.ForEachExpr(n, func(e plan.Expr) {
				cached.hasEffects = cached.hasEffects || plan.Contains(e, hasEffect)
			})
		})
	}
	if cached.hasEffects {
		s.effectCount++
	}
}

// convertArguments shares lastTypes, which may be nil, if params have those types.
func convertArguments(params []plpgsql.Value, lastTypes []types.T) arguments {
	args := arguments{types: lastTypes, values: make([]types.Value, len(params))}
	hasLastTypes := len(params) == len(lastTypes)
	for i := range params {
		args.values[i] = params[i].Value
		hasLastTypes = hasLastTypes && params[i].Type == lastTypes[i]
	}
	if !hasLastTypes {
		args.types = make([]types.T, len(params))
		for i := range params {
			args.types[i] = params[i].Type
		}
	}
	return args
}

// evaluateSingleRow computes the value of a routine's expression, or the arguments of a CALL. It builds a plan only for
// subqueries.
func (s *Session) evaluateSingleRow(
	st *plancache.Statement, args arguments,
) (b *plancache.Binding, row []plpgsql.Value, err error) {
	err = s.runStatementWithTempBudget(func(x *execution) error {
		if b, err = x.bindStatement(st, args.types); err != nil {
			return err
		}
		if len(b.Query.Params) > len(args.values) {
			return newMissingParameterError(b.Query)
		}
		if err := x.resolver.CheckPrivileges(b.Requirements); err != nil {
			return err
		}
		x.env.Params = args.values
		values, err := x.computeSingleRow(b)
		row = row[:0]
		for i, value := range values {
			value.Str = strings.Clone(value.Str)
			row = append(row, plpgsql.Value{Value: value, Type: b.Query.Outputs[i].Type})
		}
		return err
	})
	return b, row, err
}

func (x *execution) computeSingleRow(b *plancache.Binding) (row []types.Value, err error) {
	if b.Direct != nil {
		row = make([]types.Value, len(b.Direct))
		for i := 0; i < len(row) && err == nil; i++ {
			row[i], err = expr.EvalConstant(&x.env.Env, b.Direct[i])
		}
		return row, err
	}
	query, err := x.optimizeBinding(b)
	if err != nil {
		return nil, err
	}
	buffer := &spool{memory: x.env.Memory}
	if _, err := x.runPlan(x.session.ctx, b, query, buffer.appendBatch); err != nil {
		return nil, err
	}
	return buffer.getRow(0), nil
}

// Execute implements plpgsql.Statement.
func (st *nestedStatement) Execute(params []plpgsql.Value, limit int64, budget *memory.Budget) (plpgsql.Result, error) {
	s, node := st.session, st.Node
	defer s.invalidateSharedExecution()
	out := plpgsql.Result{RowCount: -1}
	switch {
	case s.routineContext.snapshot != nil && (!st.IsQuery() || !parser.IsReadOnly(node.GetSelectStmt())):
		return out, pgerr.New(pgerr.FeatureNotSupported, "only SELECT is allowed in a non-volatile function")
	case node.GetTransactionStmt() != nil:
		return out, s.executeTransactionControl(node.GetTransactionStmt())
	case node.GetCopyStmt() != nil:
		return out, pgerr.NewUnsupported("COPY in a function")
	}
	args := convertArguments(params, st.paramTypes)
	st.paramTypes, args.isSuspendable = args.types, limit == plpgsql.CursorLimit
	r, err := s.executeStatement(st.Statement, args)
	if err != nil {
		return out, err
	}
	s.countEffects(r.query, &st.effects)
	out.Procedure = r.procedure
	if r.description == nil {
		r.memory.Close()
		out.RowCount = parseTagRowCount(r.tag)
		s.recycleResult(r)
		return out, nil
	}
	out.Columns = st.describeColumns(r.description.Columns)
	if limit == plpgsql.CursorLimit && r.query != nil {
		out.Cursor = st.openLoopCursor(r)
		return out, nil
	}
	defer r.memory.Close()
	r.readsAllRows = limit < 0
	rows := &routineRows{limit: limit, spool: spool{memory: budget}}
	if err := r.produce(s.ctx, rows.appendRows); err != nil {
		return out, err
	}
	s.recycleResult(r)
	out.Rows, out.RowCount = rows, rows.totalCount
	return out, nil
}

// describeColumns returns the same slice for as long as outputs is the same slice.
func (st *nestedStatement) describeColumns(outputs []plan.Output) []types.Field {
	if len(outputs) == 0 || len(outputs) != len(st.outputs) || &outputs[0] != &st.outputs[0] {
		st.outputs, st.columns = outputs, make([]types.Field, len(outputs))
		for i, output := range outputs {
			st.columns[i] = types.Field{Name: output.Name, Type: output.Type}
		}
	}
	return st.columns
}

// routineRows buffers up to limit rows of a statement, or all if limit is negative. It implements plpgsql.Rows.
type routineRows struct {
	limit, totalCount int64
	spool             spool
	// firstRow replaces spool if limit is 1.
	firstRow []types.Value
}

func (r *routineRows) appendRows(rows *vector.Batch) (err error) {
	switch {
	case r.limit == 1 && r.totalCount == 0 && rows.Rows > 0:
		r.firstRow = copyRow(rows, 0)
	case r.limit < 0 || r.totalCount < r.limit:
		err = r.spool.appendBatch(rows)
	}
	r.totalCount += int64(rows.Rows)
	return err
}

func (r *routineRows) GetRow(i int64) []types.Value {
	if r.limit == 1 {
		return r.firstRow
	}
	return r.spool.getRow(i)
}

// getRow returns the values of the buffered row with index i.
func (s *spool) getRow(i int64) []types.Value {
	chunk := s.findChunk(i)
	return copyRow(&chunk.batch, int(i-chunk.firstRow))
}

func copyRow(rows *vector.Batch, index int) []types.Value {
	values := make([]types.Value, len(rows.Columns))
	for c, column := range rows.Columns {
		values[c] = column.GetValue(index)
		values[c].Str = strings.Clone(values[c].Str) // a routine's cached evaluators must not retain stored data
	}
	return values
}
