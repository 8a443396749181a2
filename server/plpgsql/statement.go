package plpgsql

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// allRows is the limit that buffers every row.
const allRows = -1

func countBufferedRows(r *Result, limit int64) int64 {
	if limit == allRows {
		return r.RowCount
	}
	return min(r.RowCount, limit)
}

// readRow returns the row at index, or false after the last. Rows must be read in order.
func (r *Result) readRow(index int64) (row []types.Value, ok bool, err error) {
	switch {
	case r.Cursor != nil:
		return r.Cursor.FetchRow()
	case index == r.RowCount:
		return nil, false, nil
	}
	return r.Rows.GetRow(index), true, nil
}

// setRowCount sets ROW_COUNT and FOUND.
func (c *compiler) setRowCount(a *activation, rowCount int64) {
	a.rowCount = rowCount
	c.setFound(a, rowCount > 0)
}

func (c *compiler) setFound(a *activation, found bool) {
	if c.body.Found != nil {
		a.slots[c.body.Found.Slot].Value.Value = types.NewBoolValue(found)
	}
}

// rowSource executes a statement and passes its result to consume. The rows are valid until consume returns.
type rowSource func(a *activation, consume func(*Result) error) error

// compileSource returns a rowSource that buffers up to limit rows.
func (c *compiler) compileSource(source *parser.Source, limit int64) rowSource {
	execute := c.compileExecution(source, limit)
	return func(a *activation, consume func(*Result) error) error {
		budget := c.session.NewMemoryBudget()
		defer budget.Close()
		result, err := execute(a, budget)
		if err != nil {
			return err
		}
		if result.Cursor != nil {
			defer result.Cursor.Close()
		}
		return consume(&result)
	}
}

// compileExecution returns a function that executes the statements of source, and returns the result of the last.
func (c *compiler) compileExecution(
	source *parser.Source, limit int64,
) func(*activation, *memory.Budget) (Result, error) {
	getStatements := c.compileStatements(source)
	return func(a *activation, budget *memory.Budget) (Result, error) {
		statements, params, err := getStatements(a)
		result := Result{RowCount: -1}
		for i := 0; i < len(statements) && err == nil; i++ {
			rowLimit := limit
			if i < len(statements)-1 {
				rowLimit = 0
			}
			result, err = statements[i].Execute(params, rowLimit, budget)
		}
		return result, err
	}
}

// compileStatements returns a function that returns the prepared statements of source and their parameters.
func (c *compiler) compileStatements(source *parser.Source) func(*activation) ([]Statement, []Value, error) {
	if stmt := source.Statement; stmt != nil {
		statements := []Statement{c.session.PrepareStatement(stmt)}
		return func(a *activation) ([]Statement, []Value, error) { return statements, a.collectParams(stmt.Scope), nil }
	}
	evaluateText, using := c.compileExprAs(source.Text, types.Text), c.compileExprs(source.Using)
	return func(a *activation) ([]Statement, []Value, error) {
		text, err := evaluateText(a)
		if err != nil {
			return nil, nil, err
		}
		if text.Null {
			return nil, nil, pgerr.New(pgerr.NullValueNotAllowed, "query string argument of EXECUTE is null")
		}
		params := make([]Value, len(using))
		for i, evaluate := range using {
			if params[i], err = evaluate(a); err != nil {
				return nil, nil, err
			}
		}
		statements, err := c.prepareDynamic(text.Str)
		return statements, params, err
	}
}

// prepareDynamic parses and prepares the query string of EXECUTE, which may contain several statements.
func (c *compiler) prepareDynamic(text string) (statements []Statement, err error) {
	parsed, err := c.session.ParseStatements(text)
	for _, stmt := range parsed {
		if stmt.Node.GetTransactionStmt() != nil {
			return nil, pgerr.NewUnsupported("EXECUTE of transaction commands")
		}
		statements = append(statements, c.session.PrepareStatement(stmt))
	}
	return statements, err
}

func (c *compiler) compileSQLStep(step *parser.Run) func(*activation) error {
	execute := c.compileExecution(&step.Source, 1)
	var storeResult func(*activation, Result) error
	switch {
	case step.Statement != nil && step.Statement.Node.GetCallStmt() != nil:
		storeResult = c.compileCallOutputs(step.Statement)
	case step.Into != nil:
		storeResult = c.compileInto(step)
	}
	return func(a *activation) error {
		r, err := execute(a, nil)
		switch {
		case err != nil:
			return err
		case step.Text != nil: // EXECUTE does not change FOUND
			a.rowCount = max(r.RowCount, 0)
		case r.RowCount >= 0 && r.Procedure == nil:
			c.setRowCount(a, r.RowCount)
		}
		if storeResult != nil {
			return storeResult(a, r)
		}
		if r.Columns != nil && !step.Discard {
			return pgerr.New(pgerr.SyntaxError, "query has no destination for result data").
				WithHint("To discard the results of a SELECT, use PERFORM instead.")
		}
		return nil
	}
}

func (c *compiler) compileInto(step *parser.Run) func(*activation, Result) error {
	isDML := step.Statement != nil && step.Statement.Node.GetSelectStmt() == nil &&
		step.Statement.Node.GetExplainStmt() == nil
	assignRow := c.compileRowAssignment(step.Into)
	var rowType types.T
	return func(a *activation, r Result) error {
		var row []types.Value
		switch {
		case r.Columns == nil:
			return pgerr.New(pgerr.SyntaxError, "INTO used with a command that cannot return data")
		case r.RowCount == 0 && step.Strict:
			return pgerr.New(pgerr.NoDataFound, "query returned no rows")
		case r.RowCount > 1 && (step.Strict || isDML):
			return pgerr.New(pgerr.TooManyRows, "query returned more than one row")
		case r.RowCount > 0:
			row = r.Rows.GetRow(0)
		}
		if rowType.Def == nil || !slices.Equal(rowType.Fields, r.Columns) {
			rowType = types.NewRecord(r.Columns)
		}
		return assignRow(a, rowType, row)
	}
}

// compileCallOutputs returns a function that stores the output parameters of call in its argument variables.
func (c *compiler) compileCallOutputs(call *parser.Statement) func(*activation, Result) error {
	args := call.Node.GetCallStmt().Funccall.Args
	conversion := c.newConverter()
	return func(a *activation, r Result) error {
		if r.Columns == nil {
			return nil
		}
		row, column := r.Rows.GetRow(0), 0
		for i, p := range r.Procedure.Params {
			if !p.IsOutput() {
				continue
			}
			v := findArgumentVariable(call.Scope, findArgument(args, i, p))
			switch {
			case v == nil:
				return pgerr.New(pgerr.SyntaxError,
					`procedure parameter "%s" is an output parameter but corresponding argument is not writable`,
					p.Name)
			case v.Constant:
				return pgerr.New(pgerr.ErrorInAssignment, `variable "%s" is declared CONSTANT`, v.Name)
			}
			if err := a.storeVariable(v, Value{row[column], r.Columns[column].Type}, conversion); err != nil {
				return err
			}
			column++
		}
		return nil
	}
}

// findArgumentVariable returns the variable that arg references, or nil.
func findArgumentVariable(scope *parser.Scope, arg *pg.Node) *parser.Variable {
	if param := arg.GetParamRef(); param != nil {
		return scope.Body.Positional[param.Number-1] // the binder has range-checked the number
	}
	switch names := parser.ExtractStrings(arg.GetColumnRef().GetFields()); len(names) {
	case 1:
		return scope.FindVariable(names[0])
	case 2:
		return scope.FindQualifiedVariable(names[0], names[1])
	}
	return nil
}

func findArgument(args []*pg.Node, i int, p catalog.Param) *pg.Node {
	if i < len(args) && args[i].GetNamedArgExpr() == nil {
		return args[i]
	}
	if index := slices.IndexFunc(args,
		func(arg *pg.Node) bool { return p.Name != "" && arg.GetNamedArgExpr().GetName() == p.Name }); index >= 0 {
		return args[index].GetNamedArgExpr().Arg
	}
	return nil
}
