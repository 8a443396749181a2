package parser

import pg "github.com/pganalyze/pg_query_go/v5"

// Extensions holds a statement's non-PostgreSQL syntax, keyed by the parse tree node that it applies to.
//
// Three extensions need no entry. An association path is a ColumnRef, or an A_Indirection over one. EXISTS before an
// association path is a SubLink whose Subselect is that path. SELECT TOP is the SelectStmt's LimitCount.
type Extensions struct {
	Joins     map[*pg.JoinExpr]*Join
	Constants map[*pg.RangeVar][]Constant
	Paths     map[*pg.RangeVar]*FromPath
	// ByName holds the unions that match their columns by name.
	ByName       map[*pg.SelectStmt]bool
	Associations []*Association
	// Variables holds the locations of the names in a function's body that were written with a colon.
	Variables map[int32]bool

	// associationsOffset is the byte offset of the WITH ASSOCIATIONS clause.
	associationsOffset int
	// resultName is the variable that holds a SQLScript function's result.
	resultName string
}

var noExtensions Extensions

// Multiplicity is one side of a declared cardinality.
type Multiplicity uint8

// The multiplicities. Many is the default for a join without a declared cardinality.
const (
	Many Multiplicity = iota
	One
	ExactOne
)

func (m Multiplicity) String() string { return [...]string{"MANY", "ONE", "EXACT ONE"}[m] }

// Cardinality is the number of source rows that match one target row (Source), and of target rows that match one source
// row (Target).
type Cardinality struct{ Source, Target Multiplicity }

func (c Cardinality) String() string { return c.Source.String() + " TO " + c.Target.String() }

// Join holds the declared properties of a join.
type Join struct {
	Cardinality Cardinality
	// Language is a text join's language column.
	Language *pg.Node
}

// Constant is an entry of WITH CONSTANTS.
type Constant struct {
	Column string
	Value  *pg.Node
	Pos    int
}

// FromPath is the filter and association path after the table name in "FROM table[filter]:steps".
type FromPath struct {
	// Filter may be nil.
	Filter, Steps *pg.Node
}

// Association is an entry of WITH ASSOCIATIONS. It either has a Target and a Condition, or re-exports the association
// ExportedName.
type Association struct {
	Name        string
	Pos         int
	Cardinality Cardinality
	Target      *pg.RangeVar
	// DefaultFilter's text is empty if there is none.
	Condition, DefaultFilter Excerpt
	// ExportedName is the name of an association of one of the view's FROM items, optionally qualified by that item.
	ExportedName []string
}

func putMapEntry[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
