package advice

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

var errRowsNotReadable = pgerr.New(pgerr.InsufficientPrivilege, "this role may not read the tables under it")

// mayReadTables reports whether the user may read every base table in requirements, at any depth of views.
func mayReadTables(resolver *catalog.NameResolver, requirements []catalog.PrivilegeRequirement) bool {
	return !slices.ContainsFunc(requirements, func(requirement catalog.PrivilegeRequirement) bool {
		table, ok := resolver.Catalog.FindObject(requirement.Object).(*catalog.Table)
		return ok && table.Kind != catalog.KindView && !views.CanSelect(resolver, table, requirement.Attrs)
	})
}

// mayReadSources reports whether the user may read the tables and views that nodes reference directly.
func mayReadSources(resolver *catalog.NameResolver, nodes []plan.Node) bool {
	return !slices.ContainsFunc(nodes, func(n plan.Node) bool {
		relation, attrs := views.GetScannedAttrs(n)
		if ref, ok := n.(*views.Ref); ok {
			relation, attrs = ref.View(), ref.View().ListAttrs()
		}
		return relation != nil && !views.CanSelect(resolver, relation, attrs)
	})
}

// catalogOnlyStatistics returns no information about the rows, so that the planner's proofs use only declared keys and
// the query's structure.
type catalogOnlyStatistics struct {
	plan.StatisticsProvider
	// wasPropertyChecked is set once the planner has called CheckProperty.
	wasPropertyChecked bool
}

func (f *catalogOnlyStatistics) CheckProperty(plan.DataProperty) bool {
	f.wasPropertyChecked = true
	return false
}

func (*catalogOnlyStatistics) EstimateRowCount(*catalog.Table) float64 { return 1 }

func (*catalogOnlyStatistics) GetColumnStats(*catalog.Table, catalog.Attr) plan.ColumnStats {
	return plan.ColumnStats{DistinctCount: 1}
}

func (*catalogOnlyStatistics) HasIndex(*catalog.Table, []catalog.Attr) bool { return false }

func (*catalogOnlyStatistics) SampleSelectivity(*plan.Scan) (selectivity float64, ok bool) {
	return 0, false
}
