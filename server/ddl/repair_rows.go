package ddl

import (
	"maps"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// RebuildObject recomputes the stored values and revalidates the constraints of object oid with the restored constants.
// It may call functions in the object's definition, so the session's current user must be the object's owner.
func (p *Repair) RebuildObject(s Session, oid catalog.OID) error {
	r := &executor{Session: s, tx: s.Tx()}
	switch object := r.getCatalog().FindObject(oid).(type) {
	case *catalog.Table:
		if object.IsStored() {
			return p.rebuildTable(&tableBuilder{executor: r, t: object.Clone()})
		}
	case *catalog.Domain:
		if p.affected[oid] {
			r.revalidateDomain(object)
		}
	}
	return nil
}

func (p *Repair) rebuildTable(c *tableBuilder) error {
	changed := p.affected[c.t.OID]
	for _, attr := range c.t.ListAttrs() {
		replaced, err := p.replaceCorruptedValues(c, attr)
		if err != nil {
			return err
		}
		changed = changed || replaced
	}
	if !changed {
		return nil
	}
	if c.t.Kind == catalog.KindMaterializedView {
		c.sendObjectWarning(c.t, "may hold rows that were computed from a damaged constant; refresh it")
	}
	if err := c.runInSavepoint(func() error { return p.regenerateColumns(c) }); err != nil {
		c.sendObjectWarning(c.t,
			"keeps the stored values of its generated columns, which cannot be computed again: %v", err)
	}
	for _, index := range c.t.Indexes {
		// After a duplicate-key error the keys remain stored, so uniqueness is enforced for new rows.
		if err := c.buildUniqueIndex(c.getCatalog().FindTable(c.t.OID), index); err != nil {
			c.sendObjectWarning(c.t, `has rows that violate its index "%s": %v`, index.Name, err)
		}
	}
	c.revalidateChecks()
	return nil
}

// runInSavepoint calls body, and rolls back its effects if it fails.
func (r *executor) runInSavepoint(body func() error) error {
	savepoint := r.tx.CreateSavepoint()
	err := body()
	if err != nil {
		r.tx.RollbackTo(savepoint)
	}
	return err
}

// replaceCorruptedValues restores the values of column attr that are copies of a corrupted constant, such as a default.
// No valid array has those bytes. It reports whether it replaced any.
func (p *Repair) replaceCorruptedValues(c *tableBuilder, attr catalog.Attr) (replaced bool, err error) {
	column := &c.t.Columns[attr]
	if !column.Type.IsArray() || column.Type.Element().Layout == types.LayoutBytes {
		return false, nil
	}
	var ambiguous bool
	defaultAddress := getDefaultAddress(c.getCatalog(), c.t, attr)
	savepoint := c.tx.CreateSavepoint()
	err = c.tx.FillColumn(c.t, attr, func(snapshot *table.Snapshot, rows []int64) (*vector.Vector, error) {
		stored, restored := new(vector.Vector), new(vector.Vector)
		snapshot.GetColumn(attr).Gather(rows, stored)
		restored.Reset(vector.Bytes, len(rows))
		for i := range rows {
			value := stored.GetValue(i)
			originals := p.findOriginals(value.Str, defaultAddress)
			if len(originals) == 1 {
				value = types.NewStringValue(originals[0])
				replaced = true
			}
			ambiguous = ambiguous || len(originals) > 1
			restored.SetValue(i, value)
		}
		return restored, nil
	})
	if !replaced {
		c.tx.RollbackTo(savepoint)
	}
	if ambiguous {
		c.sendObjectWarning(c.t,
			`has damaged arrays in column "%s" that match several constants, and are left unchanged`, column.Name)
	}
	return replaced, err
}

// getDefaultAddress returns the address of a column's default, which may be its domain's.
func getDefaultAddress(definitions *catalog.Catalog, t *catalog.Table, attr catalog.Attr) textAddress {
	if t.Columns[attr].Default == nil {
		for _, domain := range definitions.ListDomainChain(t.Columns[attr].Type) {
			if domain.Default != nil {
				return textAddress{domain.OID, catalog.Site{Kind: catalog.SiteDefault}}
			}
		}
	}
	return textAddress{t.OID, catalog.Site{Kind: catalog.SiteDefault, Part: attr}}
}

// findOriginals returns the candidate original values of stored. Constants of the default at defaultAddress take
// precedence over all others.
func (p *Repair) findOriginals(stored string, defaultAddress textAddress) []string {
	if text := p.byAddress[defaultAddress]; text != nil && len(text.originals[stored]) > 0 {
		return text.originals[stored]
	}
	return p.originals[stored]
}

// isUncertain reports whether generated column attr may depend on an ambiguous or unrecoverable constant. Calls within
// a quoted function body are not recorded, so any function is assumed to call an uncertain one.
func (p *Repair) isUncertain(t *catalog.Table, attr catalog.Attr) bool {
	text := p.byAddress[textAddress{t.OID, catalog.Site{Kind: catalog.SiteDefault, Part: attr}}]
	return text != nil && text.isUncertain() || p.hasUncertainFunction && hasUserFunctionCall(t.Columns[attr].Default)
}

// regenerateColumns recomputes the generated columns, and revalidates the constraints on them that the planner relies
// on.
func (p *Repair) regenerateColumns(c *tableBuilder) error {
	constraints := map[catalog.OID]bool{}
	for _, attr := range c.t.ListAttrs() {
		column := &c.t.Columns[attr]
		if !column.Generated {
			continue
		}
		if p.isUncertain(c.t, attr) {
			c.sendObjectWarning(c.t,
				`keeps the stored values of its generated column "%s", which may depend on an uncertain constant`,
				column.Name)
			continue
		}
		values, err := bind.TableExpr(c.newBindEnv(), c.t, column.Default, bind.GeneratedExpr, column.Type)
		if err != nil {
			return err
		}
		if err := c.fillColumn(attr, values); err != nil {
			return err
		}
		if column.NotNull {
			if err := c.verifyNotNull(c.t, attr); err != nil {
				return err
			}
		}
		for _, d := range findDependents(c.getCatalog(), catalog.Ref{OID: c.t.OID, Attr: attr}) {
			constraints[d.From.OID] = true
		}
	}
	for _, oid := range slices.Sorted(maps.Keys(constraints)) {
		if t, index := c.getCatalog().FindIndex(oid); index != nil && index.IsPlain() {
			if err := c.buildUniqueIndex(t, index); err != nil {
				return err
			}
		}
	}
	return c.revalidateForeignKeys(constraints)
}

// revalidateChecks marks NOT VALID each check that a stored row violates, so that the planner does not rely on it.
func (c *tableBuilder) revalidateChecks() {
	for i, check := range c.t.Checks {
		if check.NotValid {
			continue
		}
		c.t.Checks[i] = copyAndModify(check, func(k *catalog.Check) { k.NotValid = true })
		c.putObject(c.t)
		if err := c.verifyCheck(c.t, check); err != nil {
			c.sendObjectWarning(c.t, `has its constraint "%s" marked NOT VALID: %v`, check.Name, err)
			continue
		}
		c.t.Checks[i] = check
		c.putObject(c.t)
	}
}

// revalidateDomain marks NOT VALID each check that a stored value violates.
func (r *executor) revalidateDomain(original *catalog.Domain) {
	d := copyAndModify(original, func(d *catalog.Domain) { d.Checks = slices.Clone(d.Checks) })
	for _, check := range original.Checks {
		if check.NotValid {
			continue
		}
		if err := r.verifyDomainCheck(d, check); err != nil {
			replaceElement(d.Checks, check, func(k *catalog.Check) { k.NotValid = true })
			r.sendObjectWarning(d, `has its constraint "%s" marked NOT VALID: %v`, check.Name, err)
		}
	}
	r.putObject(d)
}
