package parser

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Step is a statement of a PL/pgSQL or SQLScript body with its variables resolved to slots and its labels to numbers.
// It is a pointer to one of the structs in this file that have the isStep marker method.
type Step interface{ isStep() }

// Expr is an expression of a step. Its Scope is set.
type Expr = *Statement

// Target is the destination of an assignment: a variable, or a field or element of one.
type Target struct {
	*Variable
	// Part is nil for the whole variable. Otherwise it is a ResTarget with the fields and subscripts that select the
	// part. The last two variables of its scope are the whole variable and PartValue, which holds the value to store.
	Part      Expr
	PartValue *Variable
}

// Source is a statement that a step runs: Statement or, for EXECUTE, the value of Text with the parameters Using.
type Source struct {
	Statement *Statement
	Text      Expr
	Using     []Expr
}

// Declare initializes a variable to Value, or to NULL. Its type is Type, or that of TypeOf, or else that of Value.
type Declare struct {
	*Variable
	Type   *pg.TypeName
	TypeOf *Variable
	Value  Expr
	// Collation is that of a COLLATE clause, or nil.
	Collation *types.Collation
}

// Assign sets a variable.
type Assign struct {
	Target
	Value Expr
}

// Run runs a statement, and sets Into from its first row or to NULL.
type Run struct {
	Source
	Into []Target
	// Strict requires exactly one row. Discard allows result rows without an Into target.
	Strict, Discard bool
}

// If runs Then or Else. ELSIF and the CASE statement are chains of these, and ASSERT is one.
type If struct {
	Cond       Expr
	Then, Else []Step
}

// Return exits the function. Value is nil if the result is stored in a variable.
type Return struct {
	Value Expr
}

// Yield appends to the result set of a function: the rows of Query if it is set, otherwise Value or the output
// parameters.
type Yield struct {
	Query *Source
	Value Expr
}

// Raise fails the statement if its Level is "exception", and otherwise sends a message.
type Raise struct {
	Level string
	// Code is empty if Level or the errcode option determines the SQLSTATE.
	Code pgerr.Code
	// Each % in Format is a placeholder for the next element of Args.
	Format  string
	Args    []Expr
	Options []RaiseOption
	// HasMessage is true if a format string or the message option is specified. Either may be empty.
	HasMessage bool
}

// RaiseOption is one item after USING. Name is in lower case.
type RaiseOption struct {
	Name  string
	Value Expr
}

// Reraise fails with the error that is being handled.
type Reraise struct{}

// Label is the 1-based number of a block or loop that an Exit can target. It is zero for any other block.
type Label int

// Block is a list of steps that starts with their declarations.
type Block struct {
	Label Label
	Steps []Step
}

// Try runs Steps. On error it rolls back their effects and runs the first matching handler.
type Try struct {
	Steps    []Step
	Handlers []Handler
	// SQLState and SQLErrm are assigned the error's code and message.
	SQLState, SQLErrm *Variable
}

// Handler is one WHEN of an EXCEPTION clause. A code that ends in 000 matches its entire SQLSTATE class.
type Handler struct {
	Codes  []pgerr.Code
	Others bool
	Steps  []Step
}

// Loop repeats Steps. At most one of While, Range, Rows and Array is set and controls the iteration. The last three
// assign to Into.
type Loop struct {
	Label Label
	Steps []Step
	While Expr
	Range *Range
	Rows  *Source
	Array Expr
	Into  []Target
}

// Range is the integers from From to To. By may be nil.
type Range struct {
	From, To, By Expr
	Reverse      bool
}

// Exit leaves the loop or block that has the label. With Continue it starts the loop's next iteration.
type Exit struct {
	Label    Label
	Continue bool
}

// GetDiagnostics sets a variable to an item of GET DIAGNOSTICS, such as row_count.
type GetDiagnostics struct {
	Target
	Item string
}

func (*Declare) isStep()        {}
func (*Assign) isStep()         {}
func (*Run) isStep()            {}
func (*If) isStep()             {}
func (*Return) isStep()         {}
func (*Yield) isStep()          {}
func (*Raise) isStep()          {}
func (*Reraise) isStep()        {}
func (*Block) isStep()          {}
func (*Try) isStep()            {}
func (*Loop) isStep()           {}
func (*Exit) isStep()           {}
func (*GetDiagnostics) isStep() {}

// ApplyCollation returns t, the variable's type, with the declared collation, or with argumentCollation if none is
// declared.
func (d *Declare) ApplyCollation(t types.T, argumentCollation types.Collation) (types.T, error) {
	switch {
	case d.Collation == nil:
		return t.WithCollation(max(t.Collation(), argumentCollation)), nil
	case t.WithCollation(types.CCollation).Collation() != types.CCollation:
		return t, pgerr.New(pgerr.DatatypeMismatch, "collations are not supported by type %s", t)
	}
	return t.WithCollation(*d.Collation), nil
}
