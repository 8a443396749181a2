package plan

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/types"
)

// StatisticsProvider is the planner's interface to one statement's snapshot and parameter values. The engine implements
// it.
type StatisticsProvider interface {
	// Eval evaluates e, which references no column, with the kernels that queries use. Unless e is immutable and has no
	// parameters, the value may be used for estimates only.
	Eval(e Expr) (types.Value, error)
	// CheckProperty reports whether the snapshot satisfies property. A plan that depends on the result, true or false,
	// must record it as a Guard.
	CheckProperty(property DataProperty) bool

	// CheckInterrupt returns an error once planning must stop. It is cheap enough to call for every node.
	CheckInterrupt() error

	// The remaining methods return estimates.

	EstimateRowCount(table *catalog.Table) float64
	GetColumnStats(table *catalog.Table, attr catalog.Attr) ColumnStats
	// HasIndex reports whether the index on attrs has already been built, so that using it has no build cost.
	HasIndex(table *catalog.Table, attrs []catalog.Attr) bool
	// SampleSelectivity evaluates scan.Filter, which is not volatile and has no subquery, on a sample of the table.
	SampleSelectivity(scan *Scan) (selectivity float64, ok bool)
}

// ColumnStats describes a stored column.
type ColumnStats struct {
	DistinctCount float64
	NullFraction  float64
	// Span is the width of the value range of an integer column, and zero for any other column.
	Span float64
	// Sorted is set if the rows are mostly stored in this column's order.
	Sorted bool
}

// DataPropertyKind is the kind of a DataProperty.
type DataPropertyKind uint8

// The kinds of data property.
const (
	// Unique: no two rows are equal on Attrs, ignoring rows with a NULL in Attrs.
	Unique DataPropertyKind = iota
	// NotNull: no row has a NULL in Attrs.
	NotNull
	// Contained: an inclusion dependency. Each row without a NULL in Attrs has at least one match in Target.
	Contained
)

// DataProperty is a predicate over the visible rows of a table.
type DataProperty struct {
	Kind  DataPropertyKind
	Table *catalog.Table
	Attrs []catalog.Attr
	// A row of Target matches if its TargetAttrs equal the source row's Attrs followed by FixedValues, which reference
	// no column.
	Target      *catalog.Table
	TargetAttrs []catalog.Attr
	FixedValues []Expr
}

// Guard is a DataProperty with the result that it had at planning time.
type Guard struct {
	DataProperty
	Satisfied bool
}

// ValidateGuards reports whether every guard of q has its recorded result in the snapshot of statistics, so that the
// plan may run on it.
func (q *Query) ValidateGuards(statistics StatisticsProvider) bool {
	for _, guard := range q.Guards {
		if statistics.CheckProperty(guard.DataProperty) != guard.Satisfied {
			return false
		}
	}
	return true
}
