package views

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// GetScannedAttrs returns the table and the attributes that n scans, or nil if n is not a scan.
func GetScannedAttrs(n plan.Node) (table *catalog.Table, attrs []catalog.Attr) {
	var cols []plan.ScanCol
	switch n := n.(type) {
	case *plan.Scan:
		table, cols = n.Table, n.Cols
	case *plan.SystemScan:
		table, cols = n.Table, n.Cols
	}
	for _, col := range cols {
		attrs = append(attrs, col.Attr)
	}
	return table, attrs
}

// CanSelect reports whether the current user could select attrs from relation by name. If attrs is empty, SELECT on any
// column suffices.
func CanSelect(resolver *catalog.NameResolver, relation *catalog.Table, attrs []catalog.Attr) bool {
	if resolver.UserAuthority().RequireColumnPrivilege(relation, catalog.Select, attrs) != nil {
		return false
	}
	if relation.Kind == catalog.KindSystem {
		return true
	}
	schema := resolver.Catalog.FindSchema(relation.Schema)
	if schema == nil {
		return false
	}
	_, err := resolver.ResolveSchema(schema.Name)
	return err == nil
}
