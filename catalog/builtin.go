package catalog

import "iter"

// builtins are the objects that are implicitly part of every catalog, and are not stored. They are registered during
// package initialization, and are read-only afterwards.
var builtins = newBuiltins(
	newBuiltinSchema(SystemSchema, "pg_catalog", "system catalog schema"),
	newBuiltinSchema(InformationSchema, "information_schema", ""),
	newBuiltinSchema(CoppiceSchema, "coppice", "Coppice's own system views"),
	&Role{OID: DatabaseOwnerRole, Name: "pg_database_owner", Inherit: true, ConnectionLimit: -1},
	&Role{OID: ReadAllDataRole, Name: "pg_read_all_data", Inherit: true, ConnectionLimit: -1},
	&Role{OID: WriteAllDataRole, Name: "pg_write_all_data", Inherit: true, ConnectionLimit: -1},
)

type builtinObjects struct {
	list   []Object
	byOID  map[OID]Object
	byName map[nameKey]Object
}

func newBuiltins(objects ...Object) *builtinObjects {
	b := &builtinObjects{byOID: map[OID]Object{}, byName: map[nameKey]Object{}}
	for _, object := range objects {
		b.addObject(object)
	}
	return b
}

func (b *builtinObjects) addObject(object Object) {
	if b.byOID[object.ID()] != nil {
		panic("duplicate OID of the built-in object " + object.listNames()[0].text)
	}
	b.list = append(b.list, object)
	b.byOID[object.ID()] = object
	b.byName[object.listNames()[0]] = object
}

func newBuiltinSchema(oid OID, name, comment string) *Schema {
	return &Schema{OID: oid, Name: name, Comment: comment, Owner: BootstrapRole, Grants: []Grant{
		{Grantee: BootstrapRole, Grantor: BootstrapRole, Privileges: SchemaPrivileges},
		{Grantee: Public, Grantor: BootstrapRole, Privileges: Usage},
	}}
}

// RegisterBuiltin adds the system relation t to every catalog. Package system calls it during initialization.
func RegisterBuiltin(t *Table) { builtins.addObject(t) }

// IsBuiltin reports whether oid is a built-in object, which DDL must not modify.
func IsBuiltin(oid OID) bool { return builtins.byOID[oid] != nil }

// IterateWithBuiltins yields the built-in objects of type O, and then those of c. It omits the schema coppice and its
// relations, because clients such as pg_dump would treat it as a user schema.
func IterateWithBuiltins[O Object](c *Catalog) iter.Seq[O] {
	return func(yield func(O) bool) {
		for _, object := range builtins.list {
			if o, ok := object.(O); ok && object.ID() != CoppiceSchema &&
				GetSchemaOID(object) != CoppiceSchema && !yield(o) {
				return
			}
		}
		IterateObjects[O](c)(yield)
	}
}
