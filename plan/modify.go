package plan

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
)

// Write is a node that modifies or locks stored rows. It has no expressions: it reads only columns of its first input,
// and outputs only the columns that it lists.
type Write interface {
	Node
	VolatileNode
	// DescribeOperation returns the operation and its table, as EXPLAIN prints them.
	DescribeOperation() (operation string, table *catalog.Table)
}

// effectfulNode is embedded by the implementations of Write.
type effectfulNode struct{}

// Volatility implements VolatileNode.
func (effectfulNode) Volatility() function.Volatility { return function.Effectful }

// Command is the kind of a data-modifying statement, or its action for a single row.
type Command uint8

// The commands.
const (
	// DoNothing skips a row.
	DoNothing Command = iota
	Insert
	Update
	Delete
	// Merge and Upsert choose among the commands above for each row. Upsert is ON CONFLICT DO UPDATE.
	Merge
	Upsert
)

var commandNames = [...]string{"Skip", "Insert", "Update", "Delete", "Merge", "Insert"}

func (c Command) String() string { return commandNames[c] }

// Modify inserts, updates or deletes a row of a table for each row of its input.
type Modify struct {
	effectfulNode
	Input       Node
	Command     Command
	Constraints *TableConstraints
	// RowID is the id of the row to update or delete.
	RowID ColID
	// CommandCol holds each row's Command, as an integer, for Merge and Upsert.
	CommandCol ColID
	// Values are the columns to store. Any other keeps its value in an update, and is NULL
	// in an insert. Generated columns are computed afterwards.
	Values []ScanCol
	// Arbiters are the unique indexes on which an inserted row may conflict. An Insert skips a conflicting row.
	Arbiters []*UniqueConstraint
	// Returning is set if a row is output for each affected row. Returned are its columns: the new values, or the old
	// values for a delete.
	Returning bool
	Returned  []ScanCol
	// PassThrough are the input columns that are output with Returned.
	PassThrough []ColID
	// Counted is set if the statement's command tag reports this node's row count.
	Counted bool
	Recheck Recheck
}

// ListOperands returns the columns that the node reads: RowID and CommandCol if they are set, Values, and PassThrough.
func (n *Modify) ListOperands() []ColID {
	operands := make([]ColID, 0, 2+len(n.Values)+len(n.PassThrough))
	for _, col := range []ColID{n.RowID, n.CommandCol} {
		if col != NoCol {
			operands = append(operands, col)
		}
	}
	for _, value := range n.Values {
		operands = append(operands, value.Col)
	}
	return append(operands, n.PassThrough...)
}

// Inputs implements Node.
func (n *Modify) Inputs() []Node { return n.Recheck.appendInputs([]Node{n.Input}) }

// WithInputs implements Node.
func (n *Modify) WithInputs(in []Node) Node {
	c := *n
	c.Input, c.Recheck = in[0], n.Recheck.withInputs(in[1:])
	return &c
}

// MapExprs implements Node.
func (n *Modify) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *Modify) MapCols(f func(ColID) ColID) Node {
	c := *n
	c.RowID, c.CommandCol, c.PassThrough = mapOptionalCol(n.RowID, f), mapOptionalCol(n.CommandCol, f),
		mapSlice(n.PassThrough, f)
	c.Values, c.Returned = mapScanCols(n.Values, f), mapScanCols(n.Returned, f)
	c.Recheck = n.Recheck.mapCols(f)
	return &c
}

// DeriveOutputs implements Node.
func (n *Modify) DeriveOutputs([]ColSet) ColSet {
	return collectScanCols(n.Returned).With(n.PassThrough...)
}

// DescribeOperation implements Write.
func (n *Modify) DescribeOperation() (string, *catalog.Table) {
	return n.Command.String(), n.Constraints.Table
}

// FindConflict is the first half of ON CONFLICT DO UPDATE. It completes and checks each proposed row, then
// finds and locks the stored row with which it conflicts. Ordinary nodes compute the update from the two.
type FindConflict struct {
	effectfulNode
	Input       Node
	Constraints *TableConstraints
	Values      []ScanCol
	Arbiters    []*UniqueConstraint
	// Excluded are the columns of the proposed row, and Existing those of the stored one.
	Excluded, Existing []ScanCol
	// RowID is the stored row's id. Like Existing, it is NULL where there is no conflict.
	RowID ColID
	// ChangesKey is set if the update can change a key in Arbiters, so that each row must observe the effects of the
	// preceding rows.
	ChangesKey bool
}

// Inputs implements Node.
func (n *FindConflict) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *FindConflict) WithInputs(in []Node) Node {
	c := *n
	c.Input = in[0]
	return &c
}

// MapExprs implements Node.
func (n *FindConflict) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *FindConflict) MapCols(f func(ColID) ColID) Node {
	c := *n
	c.Values, c.RowID = mapScanCols(n.Values, f), f(n.RowID)
	c.Excluded, c.Existing = mapScanCols(n.Excluded, f), mapScanCols(n.Existing, f)
	return &c
}

// DeriveOutputs implements Node.
func (n *FindConflict) DeriveOutputs([]ColSet) ColSet {
	return collectScanCols(n.Excluded).Union(collectScanCols(n.Existing)).With(n.RowID)
}

// DescribeOperation implements Write.
func (n *FindConflict) DescribeOperation() (string, *catalog.Table) {
	return "Find Conflicts", n.Constraints.Table
}

// LockStrength is a row lock mode. The values are ordered from weakest to strongest.
type LockStrength uint8

// The strengths.
const (
	ForKeyShare LockStrength = iota
	ForShare
	ForNoKeyUpdate
	ForUpdate
)

// LockWait is the wait policy for a row that another transaction has locked.
type LockWait uint8

// The wait policies. If several apply to one table, the last in this list takes precedence.
const (
	Wait LockWait = iota
	SkipLocked
	NoWait
)

// RowLock identifies the rows to lock by the RowID of a Scan.
type RowLock struct {
	Table    *catalog.Table
	RowID    ColID
	Strength LockStrength
	Wait     LockWait
}

// LockRows implements FOR UPDATE, FOR NO KEY UPDATE, FOR SHARE and FOR KEY SHARE. It preserves its input's order, and
// locks a row only when its parent requests it.
type LockRows struct {
	effectfulNode
	Input Node
	Locks []RowLock
	// PassThrough are the input columns that the node outputs.
	PassThrough []ColID
	// Batched is set if the nodes above consume every row, so that rows may be locked a batch at a time.
	Batched bool
	Recheck Recheck
}

// ListOperands returns the columns that a recheck recomputes.
func (n *LockRows) ListOperands() []ColID { return n.PassThrough }

// Inputs implements Node.
func (n *LockRows) Inputs() []Node { return n.Recheck.appendInputs([]Node{n.Input}) }

// WithInputs implements Node.
func (n *LockRows) WithInputs(in []Node) Node {
	c := *n
	c.Input, c.Recheck = in[0], n.Recheck.withInputs(in[1:])
	return &c
}

// MapExprs implements Node.
func (n *LockRows) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *LockRows) MapCols(f func(ColID) ColID) Node {
	locks := mapSlice(n.Locks, func(l RowLock) RowLock { l.RowID = f(l.RowID); return l })
	return &LockRows{
		Input: n.Input, Locks: locks, PassThrough: mapSlice(n.PassThrough, f), Batched: n.Batched,
		Recheck: n.Recheck.mapCols(f),
	}
}

// DeriveOutputs implements Node.
func (n *LockRows) DeriveOutputs([]ColSet) ColSet { return NewColSet(n.PassThrough...) }

// DescribeOperation implements Write. The table is nil, since a LockRows may lock several.
func (*LockRows) DescribeOperation() (string, *catalog.Table) { return "LockRows", nil }
