package ddl

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func (r *executor) executeDrop(n *pg.DropStmt) error {
	if n.Concurrent {
		if err := r.checkNoTransactionBlock("DROP INDEX CONCURRENTLY"); err != nil {
			return err
		}
	}
	var targets []catalog.Ref
	for _, node := range n.Objects {
		target, err := r.resolveDropTarget(n.RemoveType, node)
		if err == nil {
			targets = append(targets, target)
		} else if n.MissingOk && isUnsupportedObject(n.RemoveType, node) {
			r.sendNoticef("%s does not exist, skipping", strings.ToLower(formatObjectType(n.RemoveType)))
		} else if err := r.downgradeToNotice(n.MissingOk, err); err != nil {
			return err
		}
	}
	return r.dropObjects(targets, n.Behavior)
}

// isUnsupportedObject reports whether the object cannot be created in Coppice, so that DROP IF EXISTS is a no-op.
func isUnsupportedObject(kind pg.ObjectType, name *pg.Node) bool {
	switch kind {
	case pg.ObjectType_OBJECT_EXTENSION:
		return getObjectName(name).name != catalog.LanguagePLpgSQL
	case pg.ObjectType_OBJECT_TRIGGER, pg.ObjectType_OBJECT_EVENT_TRIGGER, pg.ObjectType_OBJECT_RULE,
		pg.ObjectType_OBJECT_POLICY,
		pg.ObjectType_OBJECT_AGGREGATE, pg.ObjectType_OBJECT_OPERATOR, pg.ObjectType_OBJECT_CAST,
		pg.ObjectType_OBJECT_COLLATION,
		pg.ObjectType_OBJECT_STATISTIC_EXT, pg.ObjectType_OBJECT_FOREIGN_TABLE, pg.ObjectType_OBJECT_FOREIGN_SERVER,
		pg.ObjectType_OBJECT_PUBLICATION:
		return true
	}
	return false
}

// createExtension supports only plpgsql, which is preinstalled in every PostgreSQL database.
func (r *executor) createExtension(n *pg.CreateExtensionStmt) error {
	if n.Extname != catalog.LanguagePLpgSQL {
		return pgerr.NewUnsupported(`the extension "%s"`, n.Extname)
	}
	return r.downgradeToNotice(n.IfNotExists,
		pgerr.New(pgerr.DuplicateObject, `extension "%s" already exists`, n.Extname))
}

// resolveDropTarget resolves node and checks that the current user owns the object or its schema.
func (r *executor) resolveDropTarget(kind pg.ObjectType, node *pg.Node) (catalog.Ref, error) {
	found, err := r.resolveObject(kind, node)
	if pgerr.HasCode(err, pgerr.UndefinedTable) {
		code := selectValue(kind == pg.ObjectType_OBJECT_INDEX, pgerr.UndefinedObject, pgerr.UndefinedTable)
		err = pgerr.New(code, `%s "%s" does not exist`, strings.ToLower(formatObjectType(kind)),
			getObjectName(node).name)
	}
	if err != nil {
		return catalog.Ref{}, err
	}
	object := found.object.(catalog.Owned)
	if schema := r.getCatalog().FindSchema(catalog.GetSchemaOID(object)); schema == nil ||
		catalog.IsBuiltin(schema.OID) || !r.getAuthority().IsOwner(schema) {
		if err := r.getAuthority().RequireOwner(object); err != nil {
			return catalog.Ref{}, err
		}
	}
	t, _ := object.(*catalog.Table)
	switch {
	case found.index != nil && found.index.Constraint != 0:
		return catalog.Ref{}, pgerr.New(pgerr.DependentObjectsStillExist,
			"cannot drop index %s because constraint %[1]s on table %s requires it", found.index.Name, t.Name).
			WithHint("You can drop constraint %s on table %s instead.", found.index.Name, t.Name)
	case found.index != nil:
		return catalog.NewObjectRef(found.index.OID), nil
	case t != nil && r.getCatalog().IsIdentitySequence(t):
		return catalog.Ref{}, pgerr.New(pgerr.DependentObjectsStillExist,
			"cannot drop sequence %s because an identity column requires it", t.Name)
	}
	return catalog.NewObjectRef(object.ID()), nil
}
