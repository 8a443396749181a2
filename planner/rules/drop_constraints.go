package rules

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// DistrustConstraints enables [DropConstraints].
func (r *Rewriter) DistrustConstraints() { r.distrustsConstraints = true }

// DropConstraints removes the keys, foreign keys, NOT NULL and CHECK constraints from the table of every scan, if the
// snapshot may violate them. Later rules then use only the properties that are verified against the data.
func DropConstraints(r *Rewriter, root plan.Node) plan.Node {
	if !r.distrustsConstraints {
		return root
	}
	copies := map[*catalog.Table]*catalog.Table{}
	// This is not Rewriter.rewriteBottomUp, which would register each CTE with the properties of its original scans.
	var visit func(plan.Node) plan.Node
	visit = func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.CheckedScan:
			return visit(n.Input)
		case *plan.Scan:
			if copies[n.Table] == nil {
				copies[n.Table] = copyWithoutConstraints(n.Table)
			}
			scan := *n
			scan.Table = copies[n.Table]
			return &scan
		}
		return r.mapSubqueryPlans(plan.MapInputs(n, visit), visit)
	}
	return visit(root)
}

func copyWithoutConstraints(table *catalog.Table) *catalog.Table {
	table = table.Clone()
	table.ForeignKeys, table.Checks = nil, nil
	for attr := range table.Columns {
		table.Columns[attr].NotNull = false
	}
	for i, index := range table.Indexes {
		deferrable := *index // a deferrable index supports lookups, but is not a key
		deferrable.Deferrable = true
		table.Indexes[i] = &deferrable
	}
	return table
}
