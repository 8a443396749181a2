package ddl

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// dropPlan is the transitive closure of the objects, subobjects and columns that a DROP removes.
type dropPlan struct {
	catalog *catalog.Catalog
	dropped map[catalog.Ref]bool
	// order lists the dropped objects, each before its dependents.
	order []catalog.Ref
	// cascaded lists the dependencies that require CASCADE.
	cascaded []catalog.Dependency
}

func planDrop(c *catalog.Catalog, targets []catalog.Ref) *dropPlan {
	m := &dropPlan{catalog: c, dropped: map[catalog.Ref]bool{}}
	var normal []catalog.Dependency
	for _, target := range targets {
		normal = m.addTarget(target, normal)
	}
	// All automatic dependents of the targets are collected by now, so none of them is reported as requiring CASCADE.
	for i := 0; i < len(normal); i++ {
		if d := normal[i]; !m.isDropped(d.From) {
			m.cascaded = append(m.cascaded, d)
			normal = m.addTarget(d.From, normal)
		}
	}
	return m
}

// isDropped reports whether the plan drops ref or the object that contains it.
func (m *dropPlan) isDropped(ref catalog.Ref) bool {
	return m.dropped[ref] || m.dropped[catalog.NewObjectRef(m.catalog.FindContainingObject(ref.OID).ID())]
}

// addTarget adds ref and its automatic dependents to the plan, and appends its other dependencies to normal.
func (m *dropPlan) addTarget(ref catalog.Ref, normal []catalog.Dependency) []catalog.Dependency {
	if m.isDropped(ref) {
		return normal
	}
	m.dropped[ref] = true
	m.order = append(m.order, ref)
	if t := m.catalog.FindTable(ref.OID); ref.Attr != catalog.WholeObject && t.Columns[ref.Attr].Default != nil {
		m.dropped[catalog.NewObjectRef(t.Columns[ref.Attr].DefaultOID)] = true
	}
	found := findDependents(m.catalog, ref)
	if t := m.catalog.FindTable(ref.OID); t != nil && t.RowType != 0 && ref.Attr == catalog.WholeObject {
		found = slices.Concat(found, findDependents(m.catalog, catalog.NewObjectRef(t.RowType)),
			findDependents(m.catalog, catalog.NewObjectRef(t.RowArrayType)))
	}
	for _, d := range found {
		if d.Auto {
			normal = m.addTarget(d.From, normal)
		} else {
			normal = append(normal, d)
		}
	}
	return normal
}

// findDependents returns the dependencies on ref. A view's column cannot be dropped, so the whole view is the
// dependent.
func findDependents(c *catalog.Catalog, ref catalog.Ref) []catalog.Dependency {
	var found []catalog.Dependency
	for dependent := range c.IterateDependents(ref.OID) {
		if catalog.GetSchemaOID(dependent) == ref.OID {
			t, _ := dependent.(*catalog.Table)
			owned := t != nil && t.Sequence != nil && t.Sequence.OwnedBy != 0
			found = append(found, catalog.Dependency{From: catalog.NewObjectRef(dependent.ID()), On: ref, Auto: owned})
			continue
		}
		for _, d := range catalog.ListDependencies(dependent) {
			if d.On.OID != ref.OID || ref.Attr != catalog.WholeObject && d.On.Attr != ref.Attr {
				continue
			}
			if t := c.FindTable(d.From.OID); t != nil && t.View != nil {
				d.From.Attr = catalog.WholeObject
			}
			d.On = ref
			found = append(found, d)
		}
	}
	return found
}

// dropObjects drops targets, and their dependents if behavior is CASCADE.
func (r *executor) dropObjects(targets []catalog.Ref, behavior pg.DropBehavior) error {
	m := planDrop(r.getCatalog(), targets)
	if len(m.cascaded) == 0 {
		return r.executeDropPlan(m)
	}
	describe := system.NewRefDescriber(r.getNameResolver())
	cascade := behavior == pg.DropBehavior_DROP_CASCADE
	const maxListedDependents = 100
	var lines []string
	for _, d := range m.cascaded[:min(len(m.cascaded), maxListedDependents)] {
		lines = append(lines,
			selectValue(cascade, "drop cascades to "+describe(d.From), describe(d.From)+" depends on "+describe(d.On)))
	}
	detail := strings.Join(lines, "\n")
	switch {
	case !cascade:
		subject := selectValue(len(targets) == 1,
			describe(targets[0])+" because other objects depend on it",
			"desired object(s) because other objects depend on them")
		return pgerr.New(pgerr.DependentObjectsStillExist, "cannot drop %s", subject).
			WithDetail("%s", detail).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	case len(lines) == 1:
		r.sendNoticef("%s", detail)
	default:
		r.ReportNotice(pgerr.New(pgerr.SuccessfulCompletion, "drop cascades to %d other objects", len(m.cascaded)).
			WithDetail("%s", detail))
	}
	return r.executeDropPlan(m)
}

// executeDropPlan locks the objects in m and drops them, dependents first.
func (r *executor) executeDropPlan(m *dropPlan) error {
	for _, ref := range m.order {
		if err := r.lockObject(m.catalog.FindContainingObject(ref.OID).ID()); err != nil {
			return err
		}
	}
	for _, ref := range slices.Backward(m.order) {
		holder := m.catalog.FindContainingObject(ref.OID)
		var err error
		switch whole := catalog.NewObjectRef(holder.ID()); {
		case ref == whole:
			r.tx.SetCatalog(r.getCatalog().Drop(ref.OID))
			err = r.dropStorage(holder)
		case m.dropped[whole]:
		case r.getCatalog().FindTable(holder.ID()) != nil:
			err = r.removeSubobject(r.getCatalog().FindTable(holder.ID()).Clone(), ref)
		default:
			r.putObject(copyAndModify(r.getCatalog().FindObject(holder.ID()).(*catalog.Domain),
				func(d *catalog.Domain) {
					d.Checks = slices.DeleteFunc(slices.Clone(d.Checks), func(k *catalog.Check) bool {
						return k.OID == ref.OID
					})
				}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeSubobject removes a column, default, index or constraint from t, which must be a private copy.
func (r *executor) removeSubobject(t *catalog.Table, ref catalog.Ref) error {
	if ref.Attr != catalog.WholeObject {
		if err := r.checkRowTypeAlterable(t, types.T{}); err != nil {
			return err
		}
		t.Columns[ref.Attr] = catalog.Column{
			Name: fmt.Sprintf("........pg.dropped.%d........", ref.Attr+1), Type: types.Int4, Dropped: true,
		}
		t.Associations = slices.DeleteFunc(t.Associations, func(a *catalog.Association) bool {
			return system.IsColumnUsedByAssociation(a, ref.Attr)
		})
		r.putObject(t)
		if !t.IsStored() {
			return nil
		}
		return r.tx.DropColumn(t, ref.Attr)
	}
	for attr := range t.Columns {
		if column := &t.Columns[attr]; column.DefaultOID == ref.OID {
			column.Default, column.DefaultOID = nil, 0
		}
	}
	_, index := r.getCatalog().FindIndex(ref.OID)
	t.Indexes = slices.DeleteFunc(t.Indexes, func(i *catalog.Index) bool { return i == index })
	t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(k *catalog.ForeignKey) bool { return k.OID == ref.OID })
	t.Checks = slices.DeleteFunc(t.Checks, func(k *catalog.Check) bool { return k.OID == ref.OID })
	r.putObject(t)
	if index != nil {
		return r.tx.DropKey(t, index.OID)
	}
	return nil
}
