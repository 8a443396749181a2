package ddl

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// retargetAssociations updates each association after a rename or SET SCHEMA, so that it references the same relation
// and columns as in the catalog before. An association stores its target by name, since the target may be created
// later.
func (r *executor) retargetAssociations(before *catalog.Catalog) error {
	for owner := range catalog.IterateObjects[*catalog.Table](before) {
		for i, a := range owner.Associations {
			oldTarget := findAssociationTarget(before, owner, a)
			if oldTarget == nil {
				continue
			}
			t, target := r.getCatalog().FindTable(owner.OID), r.getCatalog().FindTable(oldTarget.OID)
			updated := *a
			updated.Target = target.Name
			if a.TargetSchema != "" || target.Schema != t.Schema {
				updated.TargetSchema = r.getCatalog().FindSchema(target.Schema).Name
			}
			resolved, _ := a.Condition.FindResolvedName(catalog.ResolvedRelation, catalog.AssociationTargetPos)
			needsResolvedName := resolved.Object != oldTarget.OID && target != oldTarget
			if needsResolvedName {
				resolvedNames := slices.DeleteFunc(slices.Clone(a.Condition.ResolvedNames),
					func(p catalog.ResolvedName) bool { return p.Pos == catalog.AssociationTargetPos })
				updated.Condition.ResolvedNames = slices.Concat(resolvedNames,
					[]catalog.ResolvedName{catalog.NewResolvedRelation(catalog.AssociationTargetPos, oldTarget)})
			}
			if !needsResolvedName && updated.Target == a.Target && updated.TargetSchema == a.TargetSchema {
				continue
			}
			if err := r.lockObject(t.OID); err != nil {
				return err
			}
			if t = r.getCatalog().FindTable(t.OID); t != nil && i < len(t.Associations) && t.Associations[i] == a {
				t = t.Clone()
				t.Associations[i] = &updated
				r.putObject(t)
			}
		}
	}
	return nil
}

func findAssociationTarget(c *catalog.Catalog, owner *catalog.Table, a *catalog.Association) *catalog.Table {
	schema := c.FindSchema(owner.Schema)
	if a.TargetSchema != "" {
		schema = c.FindSchemaByName(a.TargetSchema)
	}
	if schema == nil || a.FromName != "" {
		return nil
	}
	if target, index := c.FindRelationByName(schema.OID, a.Target); index == nil {
		return target
	}
	return nil
}
