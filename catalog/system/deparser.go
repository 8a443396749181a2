package system

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/types"
)

// Deparser prints stored SQL in PostgreSQL's normalized form for one session. Package planner/deparse implements it.
type Deparser interface {
	// FormatView returns the query of a view, and the FROM items that the view's associations can reference.
	FormatView(view *catalog.Table, layout Layout) (text string, fromItems []FromItem)
	// FormatExpr returns a default, a check, a generation expression, an index key or an index predicate.
	FormatExpr(stored StoredExpr, layout Layout) string
	// FormatBody returns the RETURN or BEGIN ATOMIC body of fn.
	FormatBody(fn *catalog.Function) string
}

// Layout selects among the formats of deparsed text.
type Layout struct {
	// IsPretty omits the parentheses that operator precedence makes redundant.
	IsPretty bool
	// IsSingleLine omits line breaks and indentation.
	IsSingleLine bool
	// WrapColumn is the line length above which an output or FROM item starts a new line. A negative value disables
	// wrapping.
	WrapColumn int
}

// StoredExpr is a stored expression with its context.
type StoredExpr struct {
	SQL *catalog.SQL
	// Table has the columns that the expression may reference. It is nil for a parameter's or a domain's default.
	Table *catalog.Table
	// Type is the type to which the value is assigned. It is zero if the value keeps its type.
	Type types.T
	// IsIndexKey parenthesizes the expression unless it is a function call, as CREATE INDEX requires.
	IsIndexKey bool
}

// FromItem describes a relation that an association's condition can reference.
type FromItem struct {
	Name string
	// Relation is set if the item is a named relation.
	Relation *catalog.Table
	// PrintedNames maps the name of each column in the stored text to its name in the printed text.
	PrintedNames map[string]string
	// Columns lists all columns by their printed names, including those that were added later.
	Columns []string
}

func newDefaultExpr(t *catalog.Table, column *catalog.Column) StoredExpr {
	return StoredExpr{SQL: column.Default, Table: t, Type: column.Type}
}

func newConditionExpr(t *catalog.Table, sql *catalog.SQL) StoredExpr {
	return StoredExpr{SQL: sql, Table: t, Type: types.Bool}
}

// definitionPrinter prints the definitions of catalog objects for one session.
type definitionPrinter struct {
	nameFormatter
	Deparser
}

func newDefinitionPrinter(host Host) definitionPrinter {
	return definitionPrinter{newNameFormatter(host), host.Deparser()}
}

func (n definitionPrinter) formatParameterDefault(parameter catalog.Param) string {
	return n.FormatExpr(StoredExpr{SQL: parameter.Default, Type: parameter.Type}, Layout{IsSingleLine: true})
}
