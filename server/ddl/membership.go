package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func (r *executor) grantRoles(n *pg.GrantRoleStmt) error {
	members, err := r.resolveRoles(n.GranteeRoles, false)
	if err != nil {
		return err
	}
	flags := map[string]bool{}
	for _, node := range n.Opt {
		option := node.GetDefElem()
		if !slices.Contains([]string{"admin", "inherit", "set"}, option.Defname) {
			return pgerr.New(pgerr.SyntaxError, `unrecognized role option "%s"`, option.Defname).
				WithPosition(int(option.Location))
		}
		if flags[option.Defname], err = parseBoolOption(option); err != nil {
			return err
		}
	}
	return tryForEach(n.GrantedRoles, func(node *pg.Node) error {
		group, err := r.resolveRoleName(node.GetAccessPriv().PrivName)
		if err != nil {
			return err
		}
		return tryForEach(members, func(member catalog.OID) error {
			return selectValue(n.IsGrant, r.addMember, r.removeMember)(group.OID, member, flags)
		})
	})
}

// changeMembers adds the roles listed in option to group, or removes them if add is false. option may be nil.
func (r *executor) changeMembers(group catalog.OID, option *pg.DefElem, add bool, flags map[string]bool) error {
	members, err := r.resolveRoles(option.GetArg().GetList().GetItems(), false)
	if err != nil {
		return err
	}
	return tryForEach(members, func(member catalog.OID) error {
		return selectValue(add, r.addMember, r.removeMember)(group, member, flags)
	})
}

func (r *executor) checkAdminOption(group *catalog.Role) error {
	currentRole := r.getCurrentRole()
	if !r.getClusterCatalog().IsAdmin(currentRole.OID, group.OID) || group.Superuser && !currentRole.Superuser {
		return newPermissionError(`grant or revoke role "%s"`, group.Name).
			WithDetail("The ADMIN option on the role is required.")
	}
	return nil
}

func (r *executor) addMember(groupOID, memberOID catalog.OID, flags map[string]bool) error {
	group, member := r.getClusterCatalog().FindRole(groupOID), r.getClusterCatalog().FindRole(memberOID)
	if err := r.checkAdminOption(group); err != nil {
		return err
	}
	switch {
	case groupOID == catalog.DatabaseOwnerRole || catalog.IsBuiltin(memberOID):
		return pgerr.NewUnsupported(`making role "%s" a member of role "%s"`, member.Name, group.Name)
	case r.getClusterCatalog().IsMember(groupOID, memberOID):
		return pgerr.New(pgerr.InvalidGrantOperation, `role "%s" is a member of role "%s"`, group.Name, member.Name)
	}
	grantor := selectValue(r.getCurrentRole().Superuser, catalog.BootstrapRole, r.getCurrentRole().OID)
	memberships := slices.Clone(member.MemberOf)
	index := slices.IndexFunc(memberships, func(m catalog.Membership) bool {
		return m.Role == groupOID && m.Grantor == grantor
	})
	if index < 0 {
		index = len(memberships)
		memberships = append(memberships,
			catalog.Membership{Role: groupOID, Grantor: grantor, Inherit: member.Inherit, Set: true})
	}
	setMembershipFlags(&memberships[index], flags)
	if slices.Equal(memberships, member.MemberOf) {
		r.sendNoticef(`role "%s" has already been granted membership in role "%s"`, member.Name, group.Name)
	}
	r.putObject(copyAndModify(member, func(role *catalog.Role) { role.MemberOf = memberships }))
	return nil
}

func setMembershipFlags(m *catalog.Membership, flags map[string]bool) {
	for name, field := range map[string]*bool{"admin": &m.Admin, "inherit": &m.Inherit, "set": &m.Set} {
		if on, specified := flags[name]; specified {
			*field = on
		}
	}
}

// removeMember revokes a membership, regardless of its grantor. If flags is not empty, it revokes only those options.
func (r *executor) removeMember(groupOID, memberOID catalog.OID, flags map[string]bool) error {
	group, member := r.getClusterCatalog().FindRole(groupOID), r.getClusterCatalog().FindRole(memberOID)
	if err := r.checkAdminOption(group); err != nil {
		return err
	}
	switch {
	case !slices.ContainsFunc(member.MemberOf, func(m catalog.Membership) bool { return m.Role == groupOID }):
		r.ReportNotice(pgerr.New(pgerr.Warning, `role "%s" has not been granted membership in role "%s"`,
			member.Name, group.Name))
	case len(flags) == 0:
		r.deleteMembership(member, groupOID)
	default:
		memberships := slices.Clone(member.MemberOf)
		for i := range memberships {
			if memberships[i].Role == groupOID {
				setMembershipFlags(&memberships[i], flags)
			}
		}
		r.putObject(copyAndModify(member, func(role *catalog.Role) { role.MemberOf = memberships }))
	}
	return nil
}

func (r *executor) deleteMembership(member *catalog.Role, group catalog.OID) {
	r.putObject(copyAndModify(member, func(role *catalog.Role) {
		role.MemberOf = slices.DeleteFunc(slices.Clone(role.MemberOf), func(m catalog.Membership) bool {
			return m.Role == group
		})
	}))
}
