package catalog

import (
	"slices"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Authority is the effective privileges of one role in one database.
type Authority struct {
	Role      OID
	Superuser bool
	// roles is Role and all roles whose privileges it inherits.
	roles []OID
}

// ResolveAuthority returns the Authority of role in database. c is the cluster catalog. A dropped role has only the
// privileges of PUBLIC.
func (c *Catalog) ResolveAuthority(role, database OID) *Authority {
	type authorityKey struct{ role, database OID }
	return Memoize(c, authorityKey{role, database}, func() *Authority {
		a := &Authority{Role: role, roles: c.ListReachableRoles(role, func(m Membership) bool { return m.Inherit })}
		if r := c.FindRole(role); r != nil {
			a.Superuser = r.Superuser
		}
		if db := c.FindDatabase(database); db != nil && slices.Contains(a.roles, db.Owner) {
			a.roles = append(a.roles, DatabaseOwnerRole)
		}
		return a
	})
}

// ListReachableRoles returns role and the transitive closure of its memberships for which follow returns true.
func (c *Catalog) ListReachableRoles(role OID, follow func(Membership) bool) []OID {
	groups := []OID{role}
	for i := 0; i < len(groups); i++ {
		if r := c.FindRole(groups[i]); r != nil {
			for _, m := range r.MemberOf {
				if follow(m) && !slices.Contains(groups, m.Role) {
					groups = append(groups, m.Role)
				}
			}
		}
	}
	return groups
}

// CanSetRole reports whether member may SET ROLE to role, or transfer ownership to it.
func (c *Catalog) CanSetRole(member, role OID) bool {
	return c.ResolveAuthority(member, 0).Superuser ||
		slices.Contains(c.ListReachableRoles(member, func(m Membership) bool { return m.Set }), role)
}

// IsMember reports whether member is a direct or indirect member of role, regardless of the membership options.
func (c *Catalog) IsMember(member, role OID) bool {
	return slices.Contains(c.ListReachableRoles(member, func(Membership) bool { return true }), role)
}

// IsAdmin reports whether member has ADMIN OPTION on role.
func (c *Catalog) IsAdmin(member, role OID) bool {
	return c.ResolveAuthority(member, 0).Superuser ||
		slices.ContainsFunc(c.ListReachableRoles(member, func(Membership) bool { return true }), func(group OID) bool {
			r := c.FindRole(group)
			return r != nil && slices.ContainsFunc(r.MemberOf, func(m Membership) bool {
				return m.Role == role && m.Admin
			})
		})
}

// HasPrivilegesOfRole reports whether a.Role is a superuser, is role, or inherits its privileges.
func (a *Authority) HasPrivilegesOfRole(role OID) bool {
	return a.Superuser || slices.Contains(a.roles, role)
}

// IsOwner reports whether a.Role has the privileges of object's owner, and thus may alter and drop it.
func (a *Authority) IsOwner(object Owned) bool {
	return a.HasPrivilegesOfRole(object.AccessControl().Owner)
}

// SumGrants returns the union of the privileges in grants that apply to a.Role, and the subset WITH GRANT OPTION.
func (a *Authority) SumGrants(grants []Grant) (granted, grantable Privileges) {
	for _, g := range grants {
		if g.Grantee == Public || slices.Contains(a.roles, g.Grantee) {
			granted |= g.Privileges
			grantable |= g.Grantable
		}
	}
	return granted, grantable
}

// ComputePrivileges returns the object-level privileges of a.Role on object, and the subset that it may grant.
func (a *Authority) ComputePrivileges(object Owned) (granted, grantable Privileges) {
	all, _ := GetApplicablePrivileges(object)
	if a.Superuser {
		return all, all
	}
	granted, grantable = a.SumGrants(ResolveGrants(object))
	if a.IsOwner(object) {
		grantable = all
	}
	if a.HasPrivilegesOfRole(ReadAllDataRole) {
		granted |= getPredefinedRolePrivileges(object, Select)
	}
	if a.HasPrivilegesOfRole(WriteAllDataRole) {
		granted |= getPredefinedRolePrivileges(object, Insert|Update|Delete) & all
	}
	return granted, grantable
}

func getPredefinedRolePrivileges(object Owned, relationPrivileges Privileges) Privileges {
	switch o := object.(type) {
	case *Table:
		if o.Kind != KindSystem {
			return relationPrivileges
		}
	case *Schema:
		return Usage
	}
	return 0
}

// HasAnyPrivilege reports whether a.Role has at least one privilege in anyOf on object.
func (a *Authority) HasAnyPrivilege(object Owned, anyOf Privileges) bool {
	granted, _ := a.ComputePrivileges(object)
	return granted&anyOf != 0
}

// RequirePrivilege fails with 42501 unless a.Role has at least one privilege in anyOf on object.
func (a *Authority) RequirePrivilege(object Owned, anyOf Privileges) error {
	if a.HasAnyPrivilege(object, anyOf) {
		return nil
	}
	return newPermissionDeniedError(object)
}

// RequireColumnPrivilege fails with 42501 unless a.Role has privilege on t, or on each column in attrs. If attrs is
// empty, as for count(*), the privilege on any one column is sufficient.
func (a *Authority) RequireColumnPrivilege(t *Table, privilege Privileges, attrs []Attr) error {
	if a.HasAnyPrivilege(t, privilege) {
		return nil
	}
	hasPrivilege := func(attr Attr) bool {
		granted, _ := a.SumGrants(t.Columns[attr].Grants)
		return granted&privilege != 0
	}
	if len(attrs) == 0 && slices.ContainsFunc(t.ListAttrs(), hasPrivilege) ||
		len(attrs) > 0 && !slices.ContainsFunc(attrs, func(attr Attr) bool { return !hasPrivilege(attr) }) {
		return nil
	}
	return newPermissionDeniedError(t)
}

// RequireOwner fails with 42501 if object is built in, or unless a.Role has the privileges of its owner.
func (a *Authority) RequireOwner(object Owned) error {
	if IsBuiltin(object.ID()) {
		return pgerr.New(pgerr.InsufficientPrivilege, `permission denied: "%s" is a system catalog`, GetName(object))
	}
	if !a.IsOwner(object) {
		return pgerr.New(pgerr.InsufficientPrivilege, "must be owner of %s %s", GetKindName(object), GetName(object))
	}
	return nil
}

func newPermissionDeniedError(object Owned) error {
	return pgerr.New(pgerr.InsufficientPrivilege, "permission denied for %s %s", GetKindName(object), GetName(object))
}

// GetName returns the unqualified name of object.
func GetName(object Object) string { return object.listNames()[0].text }

// GetSchemaOID returns the OID of the schema that contains object, or zero.
func GetSchemaOID(object Object) OID { return object.listNames()[0].schema }

// GetKindName returns the kind of object as error messages print it, such as "table".
func GetKindName(object Object) string {
	switch o := object.(type) {
	case *Table:
		return o.Kind.String()
	case *Schema:
		return "schema"
	case *Function:
		if o.Procedure {
			return "procedure"
		}
		return "function"
	case *Enum, *Domain:
		return "type"
	case *Database:
		return "database"
	default:
		return "role"
	}
}

// PrivilegeRequirement is a privilege that a statement requires. The binder collects these before the optimizer prunes
// any relation.
type PrivilegeRequirement struct {
	// Role is the owner of the view whose query requires the privilege, or zero for the current user.
	Role OID
	// Object is a relation or a function. Privilege has exactly one bit set.
	Object    OID
	Privilege Privileges
	// Attrs lists the columns of a relation that are read or written.
	Attrs []Attr
}

// CheckPrivileges fails with 42501 unless all requirements are met. It runs on every execution.
func (p *NameResolver) CheckPrivileges(requirements []PrivilegeRequirement) error {
	user := p.UserAuthority()
	for _, r := range requirements {
		authority := user
		if r.Role != 0 {
			authority = p.Cluster.ResolveAuthority(r.Role, p.Database)
		}
		if authority.Superuser {
			continue
		}
		var err error
		switch object := p.Catalog.FindObject(r.Object).(type) {
		case *Table:
			err = authority.RequireColumnPrivilege(object, r.Privilege, r.Attrs)
		case Owned:
			err = authority.RequirePrivilege(object, r.Privilege)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
