package catalog

import (
	"slices"

	"github.com/coppicedb/coppice/sql/types"
)

// WholeObject is the Attr of a Ref that does not refer to a column.
const WholeObject = -1

// Ref identifies an object, a part of an object such as an index or a constraint, or a column.
type Ref struct {
	OID  OID
	Attr Attr
}

// NewObjectRef returns a Ref to the object or part oid, without a column.
func NewObjectRef(oid OID) Ref { return Ref{oid, WholeObject} }

// Dependency records that From, an object, part or column, depends on On.
type Dependency struct {
	From, On Ref
	// Auto is set if dropping On also drops From without CASCADE.
	Auto bool
}

type dependencyList []Dependency

// ListDependencies returns the dependencies of object and its parts, excluding the dependency on its schema.
func ListDependencies(object Object) []Dependency {
	var d dependencyList
	switch o := object.(type) {
	case *Table:
		d.addTable(o)
	case *Domain:
		d.addType(NewObjectRef(o.OID), o.Base)
		d.addSQL(NewObjectRef(o.OID), o.Default, 0)
		for _, check := range o.Checks {
			d.addSQL(NewObjectRef(check.OID), &check.Expr, 0)
		}
	case *Function:
		for _, p := range o.Params {
			d.addType(NewObjectRef(o.OID), p.Type)
			d.addSQL(NewObjectRef(o.OID), p.Default, 0)
		}
		d.addType(NewObjectRef(o.OID), o.Result)
		if o.ResultRelation != 0 {
			d = append(d, Dependency{From: NewObjectRef(o.OID), On: NewObjectRef(o.ResultRelation)})
		}
		if o.StandardBody {
			d.addSQL(NewObjectRef(o.OID), &o.Body, 0)
		}
	}
	return d
}

func (d *dependencyList) addTable(t *Table) {
	for _, attr := range t.ListAttrs() {
		c := &t.Columns[attr]
		d.addType(Ref{t.OID, attr}, c.Type)
		if c.Generated {
			d.addSQL(Ref{t.OID, attr}, c.Default, 0)
		} else {
			d.addSQL(NewObjectRef(c.DefaultOID), c.Default, 0)
		}
	}
	for _, index := range t.Indexes {
		from := NewObjectRef(index.OID)
		d.addColumns(from, t.OID, slices.Concat(index.Attrs, index.Include), true)
		d.addSQL(from, index.Predicate, t.OID)
		for i := range index.Exprs {
			d.addSQL(from, &index.Exprs[i], t.OID)
		}
	}
	for _, key := range t.ForeignKeys {
		d.addColumns(NewObjectRef(key.OID), t.OID, key.Attrs, true)
		d.addColumns(NewObjectRef(key.OID), key.Target, key.TargetAttrs, false)
		*d = append(*d, Dependency{From: NewObjectRef(key.OID), On: NewObjectRef(key.TargetIndex)})
	}
	for _, check := range t.Checks {
		d.addSQL(NewObjectRef(check.OID), &check.Expr, t.OID)
	}
	if t.View != nil {
		d.addSQL(NewObjectRef(t.OID), &t.View.Query, 0)
	}
	if s := t.Sequence; s != nil && s.OwnedBy != 0 {
		d.addColumns(NewObjectRef(t.OID), s.OwnedBy, []Attr{s.OwnedAttr}, true)
	}
}

func (d *dependencyList) addColumns(from Ref, table OID, attrs []Attr, auto bool) {
	for _, attr := range attrs {
		if attr >= 0 {
			*d = append(*d, Dependency{from, Ref{table, attr}, auto})
		}
	}
}

func (d *dependencyList) addType(from Ref, t types.T) {
	if t.Def == nil {
		return
	}
	for _, oid := range []OID{t.Domain, getElementTypeOID(t)} {
		if oid >= FirstUserOID {
			*d = append(*d, Dependency{From: from, On: NewObjectRef(oid)})
		}
	}
}

// addSQL adds a dependency for each user-defined object in sql.ResolvedNames. Those on ownerTable are Auto.
func (d *dependencyList) addSQL(from Ref, sql *SQL, ownerTable OID) {
	if sql == nil {
		return
	}
	for _, resolved := range sql.ResolvedNames {
		on := NewObjectRef(resolved.Object)
		if resolved.Kind == ResolvedColumn {
			on.Attr = resolved.Attr
		}
		if resolved.Object >= FirstUserOID && resolved.Pos != OwnerTablePos {
			*d = append(*d, Dependency{from, on, resolved.Object == ownerTable})
		}
	}
}

func collectRequiredOIDs(object Object, schema OID) []OID {
	oids := []OID{schema}
	for _, d := range ListDependencies(object) {
		oids = append(oids, d.On.OID)
	}
	slices.Sort(oids)
	return slices.Compact(oids)
}
