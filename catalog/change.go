package catalog

import (
	"slices"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Change is the difference in one object between two versions. Old is nil if it was created, New if it was dropped.
type Change struct{ Old, New Object }

// ID returns the OID of the object that changed.
func (ch Change) ID() OID {
	if ch.New != nil {
		return ch.New.ID()
	}
	return ch.Old.ID()
}

// Diff returns the changes that transform from into to, in OID order. It skips the subtrees that the versions share, so
// its cost is proportional to the number of changes. Diff(NewEmpty(), c) lists all objects of c.
func Diff(from, to *Catalog) []Change {
	var changes []Change
	before, after := traversalStack{}.push(from.objects), traversalStack{}.push(to.objects)
	for len(before) > 0 || len(after) > 0 {
		a, b := before.peek(), after.peek()
		switch {
		case a == b:
			before, after = before.pop(), after.pop()
		case a.isSubtree && (!b.isSubtree || a.node.priority >= b.node.priority):
			before = before.expandTop()
		case b.isSubtree:
			after = after.expandTop()
		case b.node == nil || a.node != nil && a.node.key < b.node.key:
			changes = append(changes, Change{Old: a.node.value})
			before = before.pop()
		case a.node == nil || b.node.key < a.node.key:
			changes = append(changes, Change{New: b.node.value})
			after = after.pop()
		default:
			if a.node.value != b.node.value {
				changes = append(changes, Change{a.node.value, b.node.value})
			}
			before, after = before.pop(), after.pop()
		}
	}
	return changes
}

// traversalStack is the state of an in-order tree traversal. The smallest keys are on top.
type traversalStack []stackEntry

// stackEntry is the subtree at node if isSubtree is set, and otherwise only node itself.
type stackEntry struct {
	node      *treap[oidKey, Object]
	isSubtree bool
}

func (f traversalStack) push(node *treap[oidKey, Object]) traversalStack {
	if node == nil {
		return f
	}
	return append(f, stackEntry{node, true})
}

func (f traversalStack) peek() stackEntry {
	if len(f) == 0 {
		return stackEntry{}
	}
	return f[len(f)-1]
}

func (f traversalStack) pop() traversalStack { return f[:len(f)-1] }

func (f traversalStack) expandTop() traversalStack {
	node := f.peek().node
	return append(f.pop().push(node.right), stackEntry{node: node}).push(node.left)
}

// Apply returns a new version with changes applied. It does not validate them: they come from the WAL or from Diff.
func (c *Catalog) Apply(changes []Change) *Catalog {
	n := c.newVersion()
	for _, ch := range changes {
		if ch.New == nil {
			n.removeObject(ch.ID())
		} else {
			n.putObject(ch.New)
		}
	}
	return n
}

// Merge is a three-way merge: it applies a transaction's changes from base to local onto latest, the last committed
// version. It fails if both sides changed the same object or used the same name, if one side dropped a dependency that
// the other added, or if the role memberships form a cycle.
func Merge(latest, base, local *Catalog) (*Catalog, error) {
	switch base {
	case latest:
		return local, nil
	case local:
		return latest, nil
	}
	changes := Diff(base, local)
	for _, ch := range changes {
		if latest.FindObject(ch.ID()) != ch.Old {
			return nil, newConcurrentChangeError(ch.Old)
		}
		if ch.New == nil {
			continue
		}
		for _, name := range ch.New.listNames() {
			if existing := latest.findObjectByName(name); existing != nil && existing.ID() != ch.ID() &&
				local.FindObject(existing.ID()) == base.FindObject(existing.ID()) {
				return nil, newDuplicateNameError(name)
			}
		}
	}
	merged := latest.Apply(changes)
	for _, ch := range changes {
		if merged.hasTypeNameClash(ch.New) && !local.hasTypeNameClash(ch.New) {
			return nil, newDuplicateNameError(nameKey{space: typeSpace, text: GetName(ch.New)})
		}
		if role, ok := ch.New.(*Role); ok && slices.ContainsFunc(role.MemberOf, func(m Membership) bool {
			return merged.IsMember(m.Role, role.OID)
		}) {
			return nil, pgerr.New(pgerr.InvalidGrantOperation, `role "%s" would be a member of itself`, role.Name).
				WithDetail("A concurrent transaction granted a membership that closes the cycle.")
		}
		if broken := merged.findBrokenDependent(ch); broken != nil {
			return nil, newConcurrentChangeError(broken)
		}
	}
	return merged, nil
}

// hasTypeNameClash reports whether the name of object, which may be nil, is both a relation's row type and an enum or a
// domain.
func (c *Catalog) hasTypeNameClash(object Object) bool {
	if object == nil {
		return false
	}
	schema, text := GetSchemaOID(object), GetName(object)
	relation, index := c.FindRelationByName(schema, text)
	return relation != nil && index == nil && relation.RowType != 0 &&
		c.findObjectByName(nameKey{space: typeSpace, schema: schema, text: text}) != nil
}

// findBrokenDependent returns the object of ch, or one of its dependents, if it references a missing object or a
// dropped column.
func (c *Catalog) findBrokenDependent(ch Change) Object {
	var candidates []Object
	if ch.New != nil {
		candidates = append(candidates, ch.New)
	}
	if ch.Old != nil {
		for _, oid := range append(ch.Old.listPartOIDs(), ch.Old.ID()) {
			candidates = slices.AppendSeq(candidates, c.IterateDependents(oid))
		}
	}
	for _, object := range candidates {
		if slices.ContainsFunc(object.listRequiredOIDs(), func(oid OID) bool {
			return c.FindContainingObject(oid) == nil
		}) ||
			slices.ContainsFunc(ListDependencies(object), c.referencesDroppedColumn) {
			return object
		}
	}
	return nil
}

func (c *Catalog) referencesDroppedColumn(d Dependency) bool {
	table := c.FindTable(d.On.OID)
	return table != nil && d.On.Attr != WholeObject && table.Columns[d.On.Attr].Dropped
}

func newConcurrentChangeError(object Object) error {
	return pgerr.New(pgerr.SerializationFailure,
		"could not serialize access due to a concurrent change of definitions").
		WithDetail(`Another transaction changed "%s" or something that it needs.`, object.listNames()[0].text)
}

func newDuplicateNameError(n nameKey) error {
	code := [...]pgerr.Code{
		relationSpace: pgerr.DuplicateTable, typeSpace: pgerr.DuplicateObject, functionSpace: pgerr.DuplicateFunction,
		schemaSpace: pgerr.DuplicateSchema, databaseSpace: pgerr.DuplicateDatabase, roleSpace: pgerr.DuplicateObject,
	}[n.space]
	return pgerr.New(code, `"%s" already exists`, n.text).WithDetail("A concurrent transaction created it.")
}
