package catalog

import (
	"slices"

	"github.com/coppicedb/coppice/sql/types"
)

// linkTypes returns object with each user-defined type replaced by its definition in c. It copies object only if a type
// differs. This propagates new enum labels to the columns of that type.
func (c *Catalog) linkTypes(object Object) Object {
	if o, ok := object.(*Enum); ok && (o.def == nil || o.def.Name != o.Name || !slices.Equal(o.def.Labels, o.Labels)) {
		enum := *o
		enum.def = types.NewEnum(o.OID, o.ArrayOID, o.Name, o.Labels).Def
		return &enum
	}
	if !slices.ContainsFunc(listTypeFields(object), func(t *types.T) bool {
		return !c.refreshType(*t).IsIdentical(*t)
	}) {
		return object
	}
	switch o := object.(type) {
	case *Table:
		object = o.Clone()
	case *Function:
		f := *o
		f.Params = slices.Clone(f.Params)
		object = &f
	case *Domain:
		object = new(*o)
	}
	for _, t := range listTypeFields(object) {
		*t = c.refreshType(*t)
	}
	return object
}

// CommitLabels returns a version in which the enum labels added since the version committed are no longer Uncommitted.
func (c *Catalog) CommitLabels(committed *Catalog) *Catalog {
	if c == committed {
		return c
	}
	for _, ch := range Diff(committed, c) {
		enum, ok := ch.New.(*Enum)
		if !ok || !slices.ContainsFunc(enum.Labels, func(l types.Label) bool { return l.Uncommitted }) {
			continue
		}
		enum = new(*enum)
		enum.Labels = slices.Clone(enum.Labels)
		for i := range enum.Labels {
			enum.Labels[i].Uncommitted = false
		}
		c = c.Put(enum)
	}
	return c
}

// relinkDependents applies linkTypes to the objects that depend on the type oid, after its definition has changed.
func (c *Catalog) relinkDependents(oid OID) {
	if oid == 0 {
		return
	}
	for dependent := range c.IterateDependents(oid) {
		if dependent = c.FindObject(dependent.ID()); c.linkTypes(dependent) != dependent {
			c.putObject(dependent)
		}
	}
}

func (c *Catalog) refreshType(t types.T) types.T {
	if t.Def == nil || getElementTypeOID(t) < FirstUserOID {
		return t
	}
	latest, ok := c.FindType(getElementTypeOID(t))
	switch {
	case ok && t.IsArray():
		t.Def = latest.Array
	case ok:
		t.Def = latest.Def
	}
	return t
}

// getElementTypeOID returns the OID of t or, for an array, of its element type. A domain yields its base type.
func getElementTypeOID(t types.T) OID {
	if t.IsArray() {
		t = t.Element()
	}
	return t.WireOID()
}

// FindTypeOwnerByName returns the enum, domain or relation that defines the type named text in schema, or nil.
func (c *Catalog) FindTypeOwnerByName(schema OID, text string) Object {
	if t, index := c.FindRelationByName(schema, text); t != nil && index == nil && t.RowType != 0 {
		return t
	}
	return c.findObjectByName(nameKey{space: typeSpace, schema: schema, text: text})
}

// FindType returns the type with oid: a built-in type, an enum, a domain, a row type, or an array of one of these.
func (c *Catalog) FindType(oid OID) (types.T, bool) {
	if oid < FirstUserOID {
		return types.LookupByOID(oid)
	}
	t, ok := getDefinedType(c.FindContainingObject(oid))
	if ok && t.DeclaredOID() != oid {
		t, ok = t.GetArrayType()
	}
	return t, ok && t.DeclaredOID() == oid
}

func getDefinedType(object Object) (types.T, bool) {
	if typeOwner, ok := object.(interface{ Type() types.T }); ok {
		return typeOwner.Type(), true
	}
	return types.T{}, false
}

// Type returns the type of the relation's rows.
func (t *Table) Type() types.T {
	fields := make([]types.Field, 0, len(t.Columns))
	for _, attr := range t.ListAttrs() {
		fields = append(fields, types.Field{Name: t.Columns[attr].Name, Type: t.Columns[attr].Type})
	}
	return types.NewRowType(t.RowType, t.RowArrayType, t.Name, fields)
}
