package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// createComposite defines a composite type, represented as a relation without storage.
func (r *executor) createComposite(n *pg.CompositeTypeStmt) error {
	schema, err := r.resolveCreationSchema(getRelationName(n.Typevar), false)
	if err != nil {
		return err
	}
	if err := r.checkTypeNameAvailable(schema.OID, n.Typevar.Relname); err != nil {
		return err
	}
	t, err := r.newRelationInSchema(schema, n.Typevar.Relname, catalog.KindComposite)
	if err != nil {
		return err
	}
	c := &tableBuilder{executor: r, t: t, isNew: true}
	if _, err = c.declareElements(n.Coldeflist); err == nil {
		r.putObject(t)
	}
	return err
}

// resolveUserType resolves q to an enum, domain or composite type. If kind is OBJECT_DOMAIN, it must be a domain.
func (r *executor) resolveUserType(kind pg.ObjectType, q qualifiedName) (catalog.Object, error) {
	t, err := r.getNameResolver().ResolveType(q.schema, q.name)
	if err != nil {
		return nil, err
	}
	object := r.getCatalog().FindContainingObject(t.DeclaredOID())
	relation, _ := object.(*catalog.Table)
	switch {
	case kind == pg.ObjectType_OBJECT_DOMAIN && t.Domain == 0:
		return nil, newWrongObjectTypeError(q.name, "a domain")
	case object == nil || t.IsArray() && t.Domain == 0:
		return nil, pgerr.New(pgerr.DependentObjectsStillExist, "type %s is required by the database system", t)
	case relation != nil && relation.Kind != catalog.KindComposite:
		return nil, pgerr.New(pgerr.DependentObjectsStillExist, "type %s belongs to the %s of that name",
			t, relation.Kind)
	}
	return object, nil
}

// checkRowTypeAlterable rejects adding, dropping or converting a column of t while a column or domain uses its row
// type. added is the new column's type, or zero.
func (r *executor) checkRowTypeAlterable(t *catalog.Table, added types.T) error {
	isRowType := func(candidate types.T) bool {
		return candidate.Def != nil &&
			(candidate.RowTypeOID == t.RowType || candidate.IsArray() && candidate.Elem.RowTypeOID == t.RowType)
	}
	if t.RowType == 0 {
		return nil
	}
	if isRowType(added) {
		return pgerr.New(pgerr.InvalidTableDefinition, "composite type %s cannot be made a member of itself", t.Name)
	}
	return tryForEach(slices.Collect(r.getCatalog().IterateDependents(t.RowType)),
		func(dependent catalog.Object) error {
			var usesRowType bool
			switch u := dependent.(type) {
			case *catalog.Table:
				usesRowType = slices.ContainsFunc(u.Columns, func(c catalog.Column) bool { return isRowType(c.Type) })
			case *catalog.Domain:
				usesRowType = isRowType(u.Base)
			}
			if usesRowType {
				return pgerr.NewUnsupported(`changing the columns of "%s" while %s "%s" uses its row type`,
					t.Name, catalog.GetKindName(dependent), catalog.GetName(dependent))
			}
			return nil
		})
}
