package system

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// The OIDs of the system catalogs, as used in pg_depend.classid.
const (
	classOfType       = 1247
	classOfFunction   = 1255
	classOfRelation   = 1259
	classOfRole       = 1260
	classOfDatabase   = 1262
	classOfDefault    = 2604
	classOfConstraint = 2606
	classOfSchema     = 2615
	classOfRule       = 2618
)

// GetClassOID returns the OID of the system catalog that has the row for object.
func GetClassOID(object catalog.Object) catalog.OID {
	switch object.(type) {
	case *catalog.Table:
		return classOfRelation
	case *catalog.Function:
		return classOfFunction
	case *catalog.Enum, *catalog.Domain:
		return classOfType
	case *catalog.Schema:
		return classOfSchema
	case *catalog.Database:
		return classOfDatabase
	default:
		return classOfRole
	}
}

// objectAddress identifies an object or a column in pg_depend and pg_description.
type objectAddress struct {
	class, oid catalog.OID
	subID      int
}

func (n nameFormatter) resolveAddress(ref catalog.Ref) objectAddress {
	container := n.Catalog.FindContainingObject(ref.OID)
	t, ok := container.(*catalog.Table)
	switch _, index := n.Catalog.FindIndex(ref.OID); {
	case ok && (ref.OID == t.RowType || ref.OID == t.RowArrayType):
		return objectAddress{classOfType, ref.OID, 0}
	case !ok && container != nil && container.ID() != ref.OID && GetClassOID(container) == classOfType &&
		!isType(n.Catalog, ref.OID):
	case !ok || t.OID == ref.OID || index != nil:
		return objectAddress{GetClassOID(container), ref.OID, ref.Attr + 1}
	case slices.ContainsFunc(t.Columns, func(c catalog.Column) bool { return c.DefaultOID == ref.OID }):
		return objectAddress{classOfDefault, ref.OID, 0}
	}
	return objectAddress{classOfConstraint, ref.OID, 0}
}

func isType(c *catalog.Catalog, oid catalog.OID) bool {
	_, ok := c.FindType(oid)
	return ok
}

type dependRow struct {
	ClassID, ObjID, RefClassID, RefObjID catalog.OID
	ObjSubID, RefObjSubID                int
	DepType                              byte
}

// dependList collects the distinct rows of pg_depend.
type dependList struct {
	nameFormatter
	rows []dependRow
	seen map[dependRow]bool
}

func (l *dependList) addRow(from, on objectAddress, kind byte) {
	if row := (dependRow{from.class, from.oid, on.class, on.oid, from.subID, on.subID, kind}); !l.seen[row] {
		l.seen[row] = true
		l.rows = append(l.rows, row)
	}
}

func buildDependRows(n nameFormatter) []dependRow {
	l := &dependList{nameFormatter: n, seen: map[dependRow]bool{}}
	for object := range catalog.IterateObjects[catalog.Object](n.Catalog) {
		if schema := catalog.GetSchemaOID(object); schema != 0 {
			l.addRow(objectAddress{GetClassOID(object), object.ID(), 0}, objectAddress{classOfSchema, schema, 0}, 'n')
		}
		switch o := object.(type) {
		case *catalog.Table:
			l.addParts(o)
		case *catalog.Domain:
			for _, check := range o.Checks {
				l.addRow(objectAddress{classOfConstraint, check.OID, 0}, objectAddress{classOfType, o.OID, 0}, 'a')
			}
		case *catalog.Enum:
			l.addRow(objectAddress{classOfType, o.ArrayOID, 0}, objectAddress{classOfType, o.OID, 0}, 'i')
		}
		for _, d := range catalog.ListDependencies(object) {
			l.addDependency(d)
		}
	}
	return l.rows
}

// addParts adds the dependencies of the parts of t that are separate objects in PostgreSQL.
func (l *dependList) addParts(t *catalog.Table) {
	table := objectAddress{classOfRelation, t.OID, 0}
	rowType := objectAddress{classOfType, t.RowType, 0}
	if t.Kind == catalog.KindComposite {
		l.addRow(table, rowType, 'i')
	} else if t.RowType != 0 {
		l.addRow(rowType, table, 'i')
	}
	if t.RowArrayType != 0 {
		l.addRow(objectAddress{classOfType, t.RowArrayType, 0}, rowType, 'i')
	}
	if t.View != nil {
		l.addRow(objectAddress{classOfRule, t.View.Rule, 0}, table, 'i')
	}
	for attr := range t.Columns {
		if c := &t.Columns[attr]; c.Default != nil {
			l.addRow(objectAddress{classOfDefault, c.DefaultOID, 0}, objectAddress{classOfRelation, t.OID, attr + 1},
				chooseValue[byte](c.Generated, 'i', 'a'))
		}
	}
	for _, index := range t.Indexes {
		if index.Constraint != 0 {
			l.addRow(objectAddress{classOfRelation, index.OID, 0},
				objectAddress{classOfConstraint, index.Constraint, 0}, 'i')
		}
	}
}

func (l *dependList) addDependency(d catalog.Dependency) {
	from, kind := l.resolveAddress(d.From), chooseValue[byte](d.Auto, 'a', 'n')
	t := l.Catalog.FindTable(d.From.OID)
	switch _, index := l.Catalog.FindIndex(d.From.OID); {
	case index != nil && index.Constraint != 0:
		from = objectAddress{classOfConstraint, index.Constraint, 0}
	case t == nil:
	case d.From.Attr != catalog.WholeObject && t.Columns[d.From.Attr].Generated &&
		d.On.OID != t.Columns[d.From.Attr].Type.DeclaredOID():
		from = objectAddress{classOfDefault, t.Columns[d.From.Attr].DefaultOID, 0}
	case t.View != nil && d.From.Attr == catalog.WholeObject:
		from = objectAddress{classOfRule, t.View.Rule, 0}
	case l.Catalog.IsIdentitySequence(t):
		kind = 'i'
	}
	l.addRow(from, l.resolveAddress(d.On), kind)
}

type descriptionRow struct {
	ObjOID, ClassOID catalog.OID
	ObjSubID         int
	Description      string
}

// listComments returns the comments on object and on its parts.
func listComments(object catalog.Object) (rows []descriptionRow) {
	addComment := func(class, oid catalog.OID, subID int, comment string) {
		if comment != "" {
			rows = append(rows, descriptionRow{oid, class, subID, comment})
		}
	}
	switch o := object.(type) {
	case *catalog.Table:
		if o.Kind == catalog.KindComposite {
			addComment(classOfType, o.RowType, 0, o.Comment)
		} else {
			addComment(classOfRelation, o.OID, 0, o.Comment)
		}
		for attr := range o.Columns {
			addComment(classOfRelation, o.OID, attr+1, o.Columns[attr].Comment)
		}
		for _, index := range o.Indexes {
			addComment(classOfRelation, index.OID, 0, index.Comment)
		}
		for _, k := range listConstraints(o) {
			addComment(classOfConstraint, k.oid, 0, k.comment)
		}
	case *catalog.Function:
		addComment(classOfFunction, o.OID, 0, o.Comment)
	case *catalog.Enum:
		addComment(classOfType, o.OID, 0, o.Comment)
	case *catalog.Domain:
		addComment(classOfType, o.OID, 0, o.Comment)
	case *catalog.Schema:
		addComment(classOfSchema, o.OID, 0, o.Comment)
	case *catalog.Database:
		addComment(classOfDatabase, o.OID, 0, o.Comment)
	case *catalog.Role:
		addComment(classOfRole, o.OID, 0, o.Comment)
	}
	return rows
}

func buildDescriptionRows(n nameFormatter) (rows []descriptionRow) {
	for object := range catalog.IterateWithBuiltins[catalog.Object](n.Catalog) {
		rows = append(rows, listComments(object)...)
	}
	return rows
}

func buildSharedDescriptionRows(n nameFormatter) (rows []descriptionRow) {
	for object := range catalog.IterateObjects[catalog.Object](n.Cluster) {
		rows = append(rows, listComments(object)...)
	}
	return rows
}
