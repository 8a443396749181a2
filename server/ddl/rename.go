package ddl

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// getRenamedObjectType returns the type of the object that a RENAME statement alters.
func getRenamedObjectType(n *pg.RenameStmt) pg.ObjectType {
	switch n.RenameType {
	case pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_ATTRIBUTE:
		return n.RelationType
	case pg.ObjectType_OBJECT_DOMCONSTRAINT:
		return pg.ObjectType_OBJECT_DOMAIN
	case pg.ObjectType_OBJECT_TABCONSTRAINT:
		return pg.ObjectType_OBJECT_TABLE
	default:
		return n.RenameType
	}
}

func (r *executor) executeRename(n *pg.RenameStmt) error {
	if n.RenameType == pg.ObjectType_OBJECT_ROLE {
		return r.renameRole(n.Subname, n.Newname)
	}
	// ALTER INDEX, like ALTER TABLE, may rename any relation.
	kind := selectValue(n.RenameType == pg.ObjectType_OBJECT_INDEX, pg.ObjectType_OBJECT_TABLE, getRenamedObjectType(n))
	found, err := r.resolveAlterTarget(kind, n.Relation, cmp.Or(n.Object, pg.MakeStrNode(n.Subname)))
	if err != nil {
		return r.downgradeToNotice(n.MissingOk, err)
	}
	object, h := cloneObject(found.object)
	t, _ := object.(*catalog.Table)
	switch {
	case n.RenameType == pg.ObjectType_OBJECT_DOMCONSTRAINT:
		d := object.(*catalog.Domain)
		err = cmp.Or(checkConstraintNameAvailable(d.BuildValueTable(), n.Newname),
			editDomainCheck(d, n.Subname, func(k *catalog.Check) { k.Name = n.Newname }))
	case n.RenameType == pg.ObjectType_OBJECT_ATTRIBUTE && t == nil:
		err = newWrongObjectTypeError(*h.name, "a composite type")
	case n.RenameType == pg.ObjectType_OBJECT_COLUMN, n.RenameType == pg.ObjectType_OBJECT_ATTRIBUTE:
		err = renameColumn(t, n.Subname, n.Newname)
	case n.RenameType == pg.ObjectType_OBJECT_TABCONSTRAINT:
		err = r.renameConstraint(t, n.Subname, n.Newname)
	case found.index != nil:
		err = r.renameIndex(t, found.index, n.Newname)
	default:
		*h.name = n.Newname
		err = r.checkNewName(object)
	}
	if err != nil {
		return err
	}
	before := r.getCatalog()
	r.putObject(object)
	return r.retargetAssociations(before)
}

// checkNewName checks that the updated name and schema of object are available and permitted.
func (r *executor) checkNewName(object catalog.Object) error {
	switch o := object.(type) {
	case *catalog.Table:
		if err := r.checkRelationNameAvailable(o.Schema, o.Name); err != nil || o.RowType == 0 {
			return err
		}
		return r.checkTypeNameAvailable(o.Schema, o.Name)
	case *catalog.Enum, *catalog.Domain:
		return r.checkTypeNameAvailable(catalog.GetSchemaOID(o), catalog.GetName(o))
	case *catalog.Function:
		if r.getCatalog().FindFunctionBySignature(o.Schema, o.Name, o.ArgTypes()) != nil {
			return newDuplicateFunctionError(o)
		}
	case *catalog.Schema:
		return cmp.Or(r.checkSchemaNameAvailable(o.Name),
			r.getAuthority().RequirePrivilege(r.getCurrentDatabase(), catalog.Create))
	case *catalog.Database:
		if o.OID == r.getNameResolver().Database {
			return pgerr.New(pgerr.FeatureNotSupported, "current database cannot be renamed")
		}
		if err := cmp.Or(r.checkCreateDBPrivilege(), r.checkDatabaseNameAvailable(o.Name)); err != nil {
			return err
		}
		return r.ExcludeOtherSessions(o.OID, false)
	}
	return nil
}

func renameColumn(t *catalog.Table, from, to string) error {
	if t.Kind == catalog.KindSequence {
		return pgerr.New(pgerr.WrongObjectType, `cannot rename columns of relation "%s"`, t.Name)
	}
	attr, err := resolveColumn(t, from)
	if err := cmp.Or(err, checkColumnNameAvailable(t, to)); err != nil {
		return err
	}
	t.Columns[attr].Name = to
	return nil
}

func (r *executor) renameConstraint(t *catalog.Table, from, to string) error {
	found, err := resolveConstraint(t, from)
	if err := cmp.Or(err, checkConstraintNameAvailable(t, to)); err != nil {
		return err
	}
	switch {
	case found.key != nil:
		return r.renameIndex(t, found.key, to)
	case found.foreign != nil:
		replaceElement(t.ForeignKeys, found.foreign, func(k *catalog.ForeignKey) { k.Name = to })
	default:
		replaceElement(t.Checks, found.check, func(k *catalog.Check) { k.Name = to })
	}
	return nil
}

func (r *executor) renameIndex(t *catalog.Table, index *catalog.Index, to string) error {
	err := r.checkRelationNameAvailable(t.Schema, to)
	if err == nil && index.Constraint != 0 {
		err = checkConstraintNameAvailable(t, to)
	}
	replaceElement(t.Indexes, index, func(i *catalog.Index) { i.Name = to })
	return err
}

func (r *executor) setSchema(n *pg.AlterObjectSchemaStmt) error {
	found, err := r.resolveAlterTarget(n.ObjectType, n.Relation, n.Object)
	if err != nil {
		return r.downgradeToNotice(n.MissingOk, err)
	}
	if found.index != nil {
		return pgerr.New(pgerr.WrongObjectType, `cannot change schema of index "%s"`, found.index.Name).
			WithHint("Change the schema of the table instead.")
	}
	if t, ok := found.object.(*catalog.Table); ok && t.Sequence != nil && t.Sequence.OwnedBy != 0 {
		return pgerr.New(pgerr.FeatureNotSupported, "cannot move an owned sequence into another schema")
	}
	from := r.getCatalog().FindSchema(catalog.GetSchemaOID(found.object))
	to, err := r.resolveCreationSchema(qualifiedName{schema: n.Newschema, name: catalog.GetName(found.object)}, false)
	switch {
	case err != nil || to == from:
		return err
	case to.Temporary || from.Temporary:
		return pgerr.New(pgerr.FeatureNotSupported, "cannot move objects into or out of temporary schemas")
	}
	before := r.getCatalog()
	if err := r.moveToSchema(found.object, to.OID); err != nil {
		return err
	}
	return r.retargetAssociations(before)
}

// moveToSchema moves original to schema, together with a table's indexes and owned sequences.
func (r *executor) moveToSchema(original catalog.Object, schema catalog.OID) error {
	object, h := cloneObject(original)
	*h.schema = schema
	if err := r.checkNewName(object); err != nil {
		return err
	}
	if t, ok := object.(*catalog.Table); ok {
		if err := tryForEach(t.Indexes,
			func(i *catalog.Index) error { return r.checkRelationNameAvailable(schema, i.Name) }); err != nil {
			return err
		}
	}
	r.putObject(object)
	return tryForEach(r.getCatalog().ListOwnedSequences(object.ID()), func(sequence *catalog.Table) error {
		return r.moveToSchema(sequence, schema)
	})
}
