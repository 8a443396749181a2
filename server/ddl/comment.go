package ddl

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func (r *executor) setComment(n *pg.CommentStmt) error {
	if n.Objtype == pg.ObjectType_OBJECT_COLUMN || n.Objtype == pg.ObjectType_OBJECT_TABCONSTRAINT {
		return r.setSubobjectComment(n)
	}
	found, err := r.resolveObject(n.Objtype, n.Object)
	if err != nil {
		return err
	}
	if role, ok := found.object.(*catalog.Role); ok {
		err = r.checkCanManageRole(role)
	} else {
		err = r.checkOwnerAndLock(found.object.(catalog.Owned))
	}
	if err != nil {
		return err
	}
	object, h := cloneObject(found.object)
	if found.index != nil {
		replaceElement(object.(*catalog.Table).Indexes, found.index, func(i *catalog.Index) { i.Comment = n.Comment })
	} else {
		*h.comment = n.Comment
	}
	r.putObject(object)
	return nil
}

// setSubobjectComment sets the comment of a column or constraint. n.Object is the table name followed by the subobject
// name.
func (r *executor) setSubobjectComment(n *pg.CommentStmt) error {
	names := parser.ExtractStrings(n.Object.GetList().GetItems())
	last := len(names) - 1
	if last == 0 {
		return pgerr.New(pgerr.SyntaxError, "column name must be qualified")
	}
	t, err := r.getTableForUpdate(parseQualifiedName(names[:last]))
	if err != nil {
		return err
	}
	if n.Objtype == pg.ObjectType_OBJECT_COLUMN {
		attr, err := resolveColumn(t, names[last])
		if err != nil {
			return err
		}
		t.Columns[attr].Comment = n.Comment
		r.putObject(t)
		return nil
	}
	switch found, err := resolveConstraint(t, names[last]); {
	case err != nil:
		return err
	case found.key != nil:
		replaceElement(t.Indexes, found.key, func(i *catalog.Index) { i.ConstraintComment = n.Comment })
	case found.foreign != nil:
		replaceElement(t.ForeignKeys, found.foreign, func(k *catalog.ForeignKey) { k.Comment = n.Comment })
	default:
		replaceElement(t.Checks, found.check, func(k *catalog.Check) { k.Comment = n.Comment })
	}
	r.putObject(t)
	return nil
}
