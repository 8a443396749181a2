package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// objectAddress identifies the target of a statement: an object, or an index and its table.
type objectAddress struct {
	object catalog.Object
	index  *catalog.Index
}

var relationKinds = map[pg.ObjectType]catalog.Kind{
	pg.ObjectType_OBJECT_TABLE:    catalog.KindTable,
	pg.ObjectType_OBJECT_VIEW:     catalog.KindView,
	pg.ObjectType_OBJECT_MATVIEW:  catalog.KindMaterializedView,
	pg.ObjectType_OBJECT_SEQUENCE: catalog.KindSequence,
}

// resolveObject resolves node, which may be any of the grammar's name nodes, to an object of the given kind.
func (r *executor) resolveObject(kind pg.ObjectType, node *pg.Node) (found objectAddress, err error) {
	q := getObjectName(node)
	if relationKind, ok := relationKinds[kind]; ok {
		found.object, err = r.resolveTable(q, relationKind)
		return found, err
	}
	switch kind {
	case pg.ObjectType_OBJECT_INDEX:
		if found.object, found.index, err = r.resolveRelation(q); err == nil && found.index == nil {
			err = newWrongObjectTypeError(q.name, "an index")
		}
	case pg.ObjectType_OBJECT_FUNCTION, pg.ObjectType_OBJECT_PROCEDURE, pg.ObjectType_OBJECT_ROUTINE:
		found.object, err = r.resolveRoutine(kind, node.GetObjectWithArgs())
	case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN:
		found.object, err = r.resolveUserType(kind, q)
	case pg.ObjectType_OBJECT_SCHEMA:
		found.object, err = r.resolveSchema(q.name)
	case pg.ObjectType_OBJECT_DATABASE:
		found.object, err = r.resolveDatabase(q.name)
	case pg.ObjectType_OBJECT_ROLE:
		found.object, err = r.resolveRoleName(q.name)
	default:
		err = pgerr.NewUnsupported("the kind of object %s", formatObjectType(kind))
	}
	return found, err
}

// resolveOwnedObject is resolveObject followed by an ownership check and a lock. kind must not be OBJECT_ROLE.
func (r *executor) resolveOwnedObject(kind pg.ObjectType, node *pg.Node) (objectAddress, error) {
	found, err := r.resolveObject(kind, node)
	if err != nil {
		return found, err
	}
	return found, r.checkOwnerAndLock(found.object.(catalog.Owned))
}

// resolveAlterTarget resolves and locks the target of an ALTER statement. ALTER TABLE accepts any kind of relation.
func (r *executor) resolveAlterTarget(kind pg.ObjectType, relation *pg.RangeVar, node *pg.Node) (objectAddress, error) {
	switch {
	case relation == nil:
		return r.resolveOwnedObject(kind, node)
	case kind != pg.ObjectType_OBJECT_TABLE:
		return r.resolveOwnedObject(kind, &pg.Node{Node: &pg.Node_RangeVar{RangeVar: relation}})
	}
	t, index, err := r.resolveRelation(getRelationName(relation))
	if err != nil {
		return objectAddress{}, err
	}
	return objectAddress{t, index}, r.checkOwnerAndLock(t)
}

func getObjectName(node *pg.Node) qualifiedName {
	switch n := node.GetNode().(type) {
	case *pg.Node_RangeVar:
		return getRelationName(n.RangeVar)
	case *pg.Node_List:
		return parseQualifiedName(parser.ExtractStrings(n.List.Items))
	case *pg.Node_TypeName:
		return parseQualifiedName(parser.ExtractStrings(n.TypeName.Names))
	default:
		return qualifiedName{name: node.GetString_().GetSval()}
	}
}

// objectHeader holds pointers to the fields common to most objects. A pointer is nil if the object has no such field.
type objectHeader struct {
	name, comment *string
	schema        *catalog.OID
	access        *catalog.Access
}

// cloneObject returns a copy of object, and a header that points into the copy.
func cloneObject(object catalog.Object) (catalog.Object, objectHeader) {
	switch o := object.(type) {
	case *catalog.Table:
		c := o.Clone()
		return c, objectHeader{&c.Name, &c.Comment, &c.Schema, &c.Access}
	case *catalog.Function:
		c := *o
		return &c, objectHeader{&c.Name, &c.Comment, &c.Schema, &c.Access}
	case *catalog.Enum:
		c := *o
		return &c, objectHeader{&c.Name, &c.Comment, &c.Schema, &c.Access}
	case *catalog.Domain:
		c := *o
		return &c, objectHeader{&c.Name, &c.Comment, &c.Schema, &c.Access}
	case *catalog.Schema:
		c := *o
		return &c, objectHeader{name: &c.Name, comment: &c.Comment, access: &c.Access}
	case *catalog.Database:
		c := *o
		return &c, objectHeader{name: &c.Name, comment: &c.Comment, access: &c.Access}
	default:
		c := *object.(*catalog.Role)
		return &c, objectHeader{name: &c.Name, comment: &c.Comment}
	}
}

// replaceElement replaces element in elements (a table's indexes, keys or checks) with a copy changed by modify.
func replaceElement[T any](elements []*T, element *T, modify func(*T)) {
	elements[slices.Index(elements, element)] = copyAndModify(element, modify)
}
