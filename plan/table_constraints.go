package plan

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// TableConstraints holds a table's constraints, defaults and generation expressions, bound to one version of the
// catalog. Its expressions have no subquery, and reference the row's columns by [ConvertAttrToColID].
type TableConstraints struct {
	Table *catalog.Table
	// Defaults has an entry for each column, which is nil where the default is NULL.
	Defaults []Expr
	// Generated has an entry for each column, or none if no column is generated.
	Generated []Expr
	// Checks are in evaluation order.
	Checks []CheckConstraint
	// Uniques are the table's unique indexes.
	Uniques []*UniqueConstraint
	// References are the table's foreign keys, and Referrers the foreign keys that reference it.
	References, Referrers []*ForeignKeyConstraint
}

// ConvertAttrToColID returns the id by which a constraint expression references attr.
func ConvertAttrToColID(attr catalog.Attr) ColID { return ColID(attr + 1) }

// ConvertColIDToAttr is the inverse of ConvertAttrToColID.
func ConvertColIDToAttr(col ColID) catalog.Attr { return catalog.Attr(col - 1) }

// CheckConstraint is a condition that must not be false.
type CheckConstraint struct {
	Name string
	Cond Expr
	// OnAssignment marks a NOT VALID check of the domain of column Attr, which a row with an unchanged value may
	// violate. Its Cond raises the error itself. The values of a SET clause are checked where they are computed.
	OnAssignment bool
	Attr         catalog.Attr
}

// UniqueConstraint computes a row's key in a unique index.
type UniqueConstraint struct {
	IndexDefinition
	// ArbiterIf, if set, references no column. The index is an arbiter of ON CONFLICT only in an execution in which it
	// is true.
	ArbiterIf Expr
}

// ErrNoArbiter is the error for a conflict target that no unique index matches.
var ErrNoArbiter = pgerr.New(pgerr.InvalidColumnReference,
	"there is no unique or exclusion constraint matching the ON CONFLICT specification")

// ForeignKeyConstraint is a foreign key between two tables.
type ForeignKeyConstraint struct {
	Key *catalog.ForeignKey
	// For a table that the foreign key cannot cause the statement to modify, only Table is set.
	From, To *TableConstraints
	// The key conversions, which read key value i as ConvertAttrToColID(i). AsTarget computes the values that a row of
	// From requires in To, and AsSource the values that reference a row of To, or NULL if none can. Both are nil if the
	// columns have the same representation. Cascaded computes the values that ON UPDATE CASCADE stores.
	AsTarget, AsSource, Cascaded []Expr
}
