package catalog

import "slices"

// ListPrerequisites returns everything that object depends on. local has the schema, objects, parts and columns in the
// same catalog. shared has the roles and databases in the cluster catalog. Both may contain duplicates.
func ListPrerequisites(object Object) (local []Ref, shared []OID) {
	if object == nil {
		return nil, nil
	}
	if schema := GetSchemaOID(object); schema != 0 {
		local = append(local, NewObjectRef(schema))
	}
	for _, d := range ListDependencies(object) {
		local = append(local, d.On)
	}
	var grants []Grant
	if owned, ok := object.(Owned); ok {
		shared = append(shared, owned.AccessControl().Owner)
		grants = slices.Clone(owned.AccessControl().Grants)
	}
	switch o := object.(type) {
	case *Table:
		for attr := range o.Columns {
			grants = append(grants, o.Columns[attr].Grants...)
		}
	case *Schema:
		for _, defaults := range o.Defaults {
			grants = append(grants, defaults.Grants...)
		}
	case *Role:
		for _, membership := range o.MemberOf {
			shared = append(shared, membership.Role, membership.Grantor)
		}
		for _, setting := range o.Settings {
			shared = append(shared, setting.Database)
		}
	}
	for _, grant := range grants {
		shared = append(shared, grant.Grantee, grant.Grantor)
	}
	return local, shared
}

// HasSameDependents reports whether object and its parts have identical dependents in the versions a and b.
func HasSameDependents(a, b *Catalog, object Object) bool {
	return a == b || !slices.ContainsFunc(append(object.listPartOIDs(), object.ID()), func(oid OID) bool {
		return !slices.Equal(slices.Collect(a.IterateDependents(oid)), slices.Collect(b.IterateDependents(oid)))
	})
}

// IsShared reports whether object belongs to the cluster catalog.
func IsShared(object Object) bool {
	space := object.listNames()[0].space
	return space == databaseSpace || space == roleSpace
}
