package catalog

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/sql/types"
)

// Catalog is an immutable version of the definitions of a database, or of the cluster. It is safe for concurrent use.
// Its lookup methods return nil if the object does not exist.
type Catalog struct {
	version uint64
	objects *treap[oidKey, Object]
	byName  *treap[nameKey, Object]
	// partOwners maps the OID of each part, such as an index or a constraint, to the object that contains it.
	partOwners      *treap[oidKey, OID]
	dependencyEdges *treap[dependencyEdge, struct{}]
	memo            *sync.Map
}

var versionCounter atomic.Uint64

// NewEmpty returns a catalog without objects, the initial state for Replay.
func NewEmpty() *Catalog { return (&Catalog{}).newVersion() }

// New returns the catalog of a new database, which has only the schema public.
func New() *Catalog {
	return NewEmpty().Put(&Schema{
		OID: PublicSchema, Name: "public", Comment: "standard public schema",
		Owner: DatabaseOwnerRole, Grants: []Grant{
			{Grantee: DatabaseOwnerRole, Grantor: DatabaseOwnerRole, Privileges: SchemaPrivileges},
			{Grantee: Public, Grantor: DatabaseOwnerRole, Privileges: Usage},
		},
	})
}

func (c *Catalog) newVersion() *Catalog {
	n := *c
	n.version = versionCounter.Add(1)
	n.memo = new(sync.Map)
	return &n
}

// Version is unique among the catalogs of this process, so it can be used as a plan cache key.
func (c *Catalog) Version() uint64 { return c.version }

// Memoize returns the result of compute, cached in c under key. Concurrent callers may each run compute, but all get
// the same result.
func Memoize[V any](c *Catalog, key any, compute func() V) V {
	value, ok := c.memo.Load(key)
	if !ok {
		value, _ = c.memo.LoadOrStore(key, compute())
	}
	return value.(V)
}

// Put returns a new version with objects inserted, or replaced by OID. The caller must check for name conflicts, and
// must not modify objects afterwards.
func (c *Catalog) Put(objects ...Object) *Catalog {
	n := c.newVersion()
	for _, object := range objects {
		n.putObject(object)
	}
	return n
}

// Drop returns a new version without the objects in oids. The caller must handle their dependents.
func (c *Catalog) Drop(oids ...OID) *Catalog {
	n := c.newVersion()
	for _, oid := range oids {
		n.removeObject(oid)
	}
	return n
}

func (c *Catalog) putObject(object Object) {
	object = c.linkTypes(object)
	id := object.ID()
	c.removeObject(id)
	c.objects = c.objects.insertKey(oidKey(id), object)
	for _, name := range object.listNames() {
		c.byName = c.byName.insertKey(name, object)
	}
	for _, part := range object.listPartOIDs() {
		c.partOwners = c.partOwners.insertKey(oidKey(part), id)
	}
	for _, referenced := range object.listRequiredOIDs() {
		c.dependencyEdges = c.dependencyEdges.insertKey(dependencyEdge{referenced, id}, struct{}{})
	}
	switch o := object.(type) {
	case *Enum:
		c.relinkDependents(id)
	case *Table:
		c.relinkDependents(o.RowType)
	}
}

func (c *Catalog) removeObject(oid OID) {
	object, ok := c.objects.findValue(oidKey(oid))
	if !ok {
		return
	}
	c.objects = c.objects.deleteKey(oidKey(oid))
	for _, name := range object.listNames() {
		if existing, _ := c.byName.findValue(name); existing == object {
			c.byName = c.byName.deleteKey(name)
		}
	}
	for _, part := range object.listPartOIDs() {
		c.partOwners = c.partOwners.deleteKey(oidKey(part))
	}
	for _, referenced := range object.listRequiredOIDs() {
		c.dependencyEdges = c.dependencyEdges.deleteKey(dependencyEdge{referenced, oid})
	}
}

// FindObject returns the object with oid, which may be a built-in schema, relation or role.
func (c *Catalog) FindObject(oid OID) Object {
	if object, ok := c.objects.findValue(oidKey(oid)); ok {
		return object
	}
	return builtins.byOID[oid]
}

// FindContainingObject returns the object with oid or, if oid is a part such as an index or a constraint, the object
// that contains it.
func (c *Catalog) FindContainingObject(oid OID) Object {
	if owner, ok := c.partOwners.findValue(oidKey(oid)); ok {
		oid = owner
	}
	return c.FindObject(oid)
}

// IterateDependents yields the objects that depend on the object or part oid. For a schema these are its contents. An
// object may depend on itself.
func (c *Catalog) IterateDependents(oid OID) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for e := range c.dependencyEdges.iterateFrom(dependencyEdge{referenced: oid}) {
			if e.referenced != oid || !yield(c.FindObject(e.dependent)) {
				return
			}
		}
	}
}

// IterateObjects yields the objects of type O in OID order, excluding built-in objects.
func IterateObjects[O Object](c *Catalog) iter.Seq[O] {
	return func(yield func(O) bool) {
		for _, object := range c.objects.iterateFrom(0) {
			if o, ok := object.(O); ok && !yield(o) {
				return
			}
		}
	}
}

func findByOID[O Object](c *Catalog, oid OID) O {
	object, _ := c.FindObject(oid).(O)
	return object
}

func (c *Catalog) findObjectByName(n nameKey) Object {
	if object, ok := builtins.byName[n]; ok {
		return object
	}
	object, _ := c.byName.findValue(n)
	return object
}

func findByName[O Object](c *Catalog, n nameKey) O {
	object, _ := c.findObjectByName(n).(O)
	return object
}

// FindSchema returns the schema with oid, or nil.
func (c *Catalog) FindSchema(oid OID) *Schema { return findByOID[*Schema](c, oid) }

// FindSchemaByName returns the schema whose name is text, or nil.
func (c *Catalog) FindSchemaByName(text string) *Schema {
	return findByName[*Schema](c, nameKey{space: schemaSpace, text: text})
}

// FindTable returns the relation with oid, of any Kind, or nil.
func (c *Catalog) FindTable(oid OID) *Table { return findByOID[*Table](c, oid) }

// FindRelationByName returns the relation named text in schema. If text names an index, it returns the index and its
// table.
func (c *Catalog) FindRelationByName(schema OID, text string) (*Table, *Index) {
	table := findByName[*Table](c, nameKey{space: relationSpace, schema: schema, text: text})
	if table != nil && table.Name != text {
		for _, index := range table.Indexes {
			if index.Name == text {
				return table, index
			}
		}
	}
	return table, nil
}

// FindIndex returns the index with oid and its table.
func (c *Catalog) FindIndex(oid OID) (*Table, *Index) {
	if table, ok := c.FindContainingObject(oid).(*Table); ok {
		for _, index := range table.Indexes {
			if index.OID == oid {
				return table, index
			}
		}
	}
	return nil, nil
}

// FindFunction returns the user-defined function with oid, or nil.
func (c *Catalog) FindFunction(oid OID) *Function { return findByOID[*Function](c, oid) }

// FindFunctionBySignature returns the user-defined function named text in schema whose input types are exactly args.
func (c *Catalog) FindFunctionBySignature(schema OID, text string, args []types.T) *Function {
	return findByName[*Function](c, makeFunctionKey(schema, text, args))
}

// ListOverloads returns all user-defined functions named text in schema.
func (c *Catalog) ListOverloads(schema OID, text string) []*Function {
	var overloads []*Function
	for n, object := range c.byName.iterateFrom(makeFunctionKey(schema, text, nil)) {
		if n.space != functionSpace || n.schema != schema || n.text != text {
			break
		}
		overloads = append(overloads, object.(*Function))
	}
	return overloads
}
