package plan

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/types"
)

// Query is a statement's plan.
type Query struct {
	Root    Node
	Outputs []Output
	Params  []types.T
	Columns *Columns
	// ReadsChangedSettings is set if the query may change a setting and then read it.
	ReadsChangedSettings bool

	// The planner sets the remaining fields.

	// Guards are the data properties on which the plan depends. It is valid only while each has its recorded result.
	Guards []Guard
	// Notes record which joins and branches were pruned, and why an unused join was kept.
	Notes []Note
	// RewriteCounts has the number of applications of each rewrite rule.
	RewriteCounts map[string]int
	Estimates     map[Node]Estimate
	// OnDemand is set if a With or a union branch is evaluated lazily, as its rows are requested.
	OnDemand    bool
	Speculation Speculation
	// PlanExactly is set if the plan is speculative. It returns a non-speculative plan for the same query.
	PlanExactly func(StatisticsProvider) (*Query, error)
}

// RecordRewrite counts one application of rule.
func (q *Query) RecordRewrite(rule string) {
	if q.RewriteCounts == nil {
		q.RewriteCounts = map[string]int{}
	}
	q.RewriteCounts[rule]++
}

// Speculation specifies whether a plan may raise an error for a row that PostgreSQL never evaluates, and whether that
// can occur after the first result row.
type Speculation uint8

// The degrees of speculation.
const (
	NoSpeculation Speculation = iota
	SpeculatesBeforeFirstRow
	SpeculatesWhileStreaming
)

// Output is a column of the result.
type Output struct {
	Name string
	Col  ColID
	Type types.T
	// Relation and Number are the column's origin, for RowDescription, or zero.
	Relation catalog.OID
	Number   int16
}

// Estimate is a node's estimated row count and cost. Cost includes the inputs; its unit is about a nanosecond.
type Estimate struct{ Rows, Cost float64 }

// NoteKind is the pruning decision that a Note records.
type NoteKind uint8

// The kinds of note.
const (
	PrunedJoin NoteKind = iota
	PrunedBranch
	KeptJoin
)

// Note explains a pruning decision to the modeller.
type Note struct {
	Kind NoteKind
	// Subject names the association, alias or table.
	Subject, Reason string
	// Relation is the table or view that Subject refers to, or empty.
	Relation string
	// ViolatesDeclaration marks a join that was kept because the data contradicts its declared cardinality.
	ViolatesDeclaration bool
}

// FindFirstLeaf returns the leftmost leaf of n. A Note identifies a plan by that relation.
func FindFirstLeaf(n Node) Node {
	for inputs := n.Inputs(); len(inputs) > 0; inputs = n.Inputs() {
		n = inputs[0]
	}
	return n
}

// Columns allocates a query's column ids and stores their names and types.
type Columns struct {
	list []columnInfo
	// checkInterrupt is set while the query is being planned.
	checkInterrupt func() error
}

type columnInfo struct {
	name string
	t    types.T
}

// Add allocates a column of type t. name is used only by EXPLAIN.
func (c *Columns) Add(name string, t types.T) ColID {
	c.PollInterrupt()
	c.list = append(c.list, columnInfo{name, t})
	return ColID(len(c.list))
}

// AddCopy allocates a column with the name and type of col.
func (c *Columns) AddCopy(col ColID) ColID { return c.Add(c.GetName(col), c.GetType(col)) }

// GetName returns a column's name.
func (c *Columns) GetName(col ColID) string { return c.list[col-1].name }

// GetType returns a column's type.
func (c *Columns) GetType(col ColID) types.T { return c.list[col-1].t }

// NewRef returns a reference to col.
func (c *Columns) NewRef(col ColID) *Col { return &Col{ID: col, T: c.GetType(col)} }

// Len returns the greatest allocated id.
func (c *Columns) Len() int { return len(c.list) }

// Clone returns a copy that allocates further ids independently of c.
func (c *Columns) Clone() *Columns { return &Columns{list: c.list[:len(c.list):len(c.list)]} }
