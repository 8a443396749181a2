// Package plpgsql runs DO blocks, procedures and the calls of functions that the binder does not inline.
//
// It compiles a resolved body, [parser.Body], to closures, once per session and routine version. Variables are slots of
// an activation record. The session binds and executes each expression and statement like a client's, with the
// referenced variables as parameters. Start with [Interpreter.Call], then steps.go.
package plpgsql

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Value is a value with its type.
type Value struct {
	types.Value
	Type types.T
}

// Session is the interpreter's interface to the calling session. The Prepare methods resolve no names: resolution
// happens at execution, and again after the catalog, the role or the search path changes.
type Session interface {
	ResolveBody(fn *catalog.Function) (*parser.Body, error)
	ParseStatements(text string) ([]*parser.Statement, error)
	PrepareStatement(stmt *parser.Statement) Statement
	// PrepareExpression prepares e. target, which may be nil, is the variable to which its value is assigned.
	PrepareExpression(e parser.Expr, target *parser.Variable) Expression
	PrepareConversion() Conversion
	PrepareType(name *pg.TypeName) func() (types.T, error)
	// RunInSubtransaction calls body, and rolls back its effects if it returns an error.
	RunInSubtransaction(body func() error) error
	// CheckCancellation returns the cause if the client's statement has been cancelled.
	CheckCancellation() error
	SendNotice(severity string, message *pgerr.Error)
	// AppendValue appends the text representation of value to dst. It fails if the text would exceed the memory limit.
	AppendValue(dst []byte, value Value) ([]byte, error)
	// NewMemoryBudget returns a budget that the caller must close.
	NewMemoryBudget() *memory.Budget
}

// Expression is an expression of a routine.
type Expression interface {
	// Evaluate stores the value in result, or else updates the expression's target in place and reports that. variables
	// is indexed by slot, and is not retained.
	Evaluate(variables []Variable, result *Value) (isTargetUpdated bool, err error)
}

// Conversion converts value in place to the type to, with the rules of variable assignment.
type Conversion func(value *Value, to types.T) error

// Statement is a statement of a routine.
type Statement interface {
	// Execute buffers up to limit rows, or all if limit is negative, and charges them to budget. A single row is
	// not charged, like the value of a variable.
	Execute(params []Value, limit int64, budget *memory.Budget) (Result, error)
}

// Rows is the buffered rows of a statement.
type Rows interface {
	// GetRow returns the row at index i.
	GetRow(i int64) []types.Value
}

// CursorLimit is the special limit that opens a query as [Result.Cursor]. Any other statement runs to completion and
// buffers all rows.
const CursorLimit = -2

// Cursor is a query that executes lazily as its rows are fetched.
type Cursor interface {
	// FetchRow returns the next row, or false after the last.
	FetchRow() (row []types.Value, ok bool, err error)
	Close()
}

// Result is the outcome of a statement.
type Result struct {
	// Columns is nil if the statement is of a kind that returns no rows. It is immutable.
	Columns []types.Field
	// RowCount is the number of rows that the statement returned or modified, or -1 if it does neither.
	RowCount int64
	Rows     Rows
	// Cursor, if set, replaces RowCount and Rows. The caller must close it.
	Cursor Cursor
	// Procedure is the procedure that a CALL statement executed.
	Procedure *catalog.Function
}
