package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// mayChangeArbiterKey reports whether the assignments of DO UPDATE can change a row's entry in an arbiter index.
// proposed holds the columns of excluded, which already equal the conflicting row's key columns.
func mayChangeArbiterKey(w *dmlBinder, assigned, proposed *newRow) bool {
	return slices.ContainsFunc(w.node.Arbiters, func(arbiter *plan.UniqueConstraint) bool {
		return slices.ContainsFunc(arbiter.Reads, func(attr catalog.Attr) bool {
			if generated := w.node.Constraints.Generated; generated != nil && generated[attr] != nil {
				return true
			}
			isKeyColumn := slices.ContainsFunc(arbiter.Keys, func(key plan.Expr) bool {
				col, ok := key.(*plan.Col)
				return ok && col.ID == plan.ConvertAttrToColID(attr)
			})
			value := assigned.values[attr]
			return value != nil && (!isKeyColumn || !plan.Equal(value, proposed.values[attr]))
		})
	})
}
