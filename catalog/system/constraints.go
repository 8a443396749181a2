package system

import "github.com/coppicedb/coppice/catalog"

// constraint is a uniform view of a table constraint. Exactly one of index, foreignKey and check is set.
type constraint struct {
	table         *catalog.Table
	oid           catalog.OID
	name, comment string
	// kind is pg_constraint's contype.
	kind                        byte
	attrs                       []catalog.Attr
	deferrable, deferred, valid bool

	index      *catalog.Index
	foreignKey *catalog.ForeignKey
	check      *catalog.Check
}

func listConstraints(t *catalog.Table) []constraint {
	var all []constraint
	for _, i := range t.Indexes {
		if i.Constraint != 0 {
			all = append(all, constraint{
				table: t, oid: i.Constraint, name: i.Name, comment: i.ConstraintComment,
				kind:  chooseValue[byte](i.Primary, 'p', 'u'),
				attrs: i.Attrs, deferrable: i.Deferrable, deferred: i.InitiallyDeferred, valid: true, index: i,
			})
		}
	}
	for _, k := range t.ForeignKeys {
		all = append(all, constraint{
			table: t, oid: k.OID, name: k.Name, comment: k.Comment, kind: 'f',
			attrs: k.Attrs, deferrable: k.Deferrable, deferred: k.InitiallyDeferred, valid: !k.NotValid, foreignKey: k,
		})
	}
	for _, k := range t.Checks {
		all = append(all, constraint{
			table: t, oid: k.OID, name: k.Name, comment: k.Comment, kind: 'c', attrs: k.Expr.ListReferencedAttrs(),
			valid: !k.NotValid, check: k,
		})
	}
	return all
}
