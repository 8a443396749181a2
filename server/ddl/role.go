package ddl

import (
	"cmp"
	"slices"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// getCurrentRole returns the current user. If the role was dropped concurrently, the result has no attributes.
func (r *executor) getCurrentRole() *catalog.Role {
	user := r.getNameResolver().User
	return cmp.Or(r.getClusterCatalog().FindRole(user), &catalog.Role{OID: user})
}

func (r *executor) resolveRoleName(name string) (*catalog.Role, error) {
	if role := r.getClusterCatalog().FindRoleByName(name); role != nil {
		return role, nil
	}
	return nil, pgerr.New(pgerr.UndefinedObject, `role "%s" does not exist`, name)
}

// resolveRole resolves a role name, CURRENT_USER or SESSION_USER. A nil spec is the current user.
func (r *executor) resolveRole(spec *pg.RoleSpec) (*catalog.Role, error) {
	switch spec.GetRoletype() {
	case pg.RoleSpecType_ROLESPEC_CSTRING:
		return r.resolveRoleName(spec.Rolename)
	case pg.RoleSpecType_ROLESPEC_PUBLIC:
		return r.resolveRoleName("public")
	case pg.RoleSpecType_ROLESPEC_SESSION_USER:
		return cmp.Or(r.getClusterCatalog().FindRole(r.SessionUser()), r.getCurrentRole()), nil
	default:
		return r.getCurrentRole(), nil
	}
}

// resolveRoles resolves a list of roles. PUBLIC is accepted only if allowPublic is set.
func (r *executor) resolveRoles(nodes []*pg.Node, allowPublic bool) ([]catalog.OID, error) {
	oids := make([]catalog.OID, len(nodes))
	for i, node := range nodes {
		if spec := node.GetRoleSpec(); !allowPublic || spec.Roletype != pg.RoleSpecType_ROLESPEC_PUBLIC {
			role, err := r.resolveRole(spec)
			if err != nil {
				return nil, err
			}
			oids[i] = role.OID
		}
	}
	return oids, nil
}

func newPermissionError(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.InsufficientPrivilege, "permission denied to "+format, args...)
}

// checkCanManageRole checks that the current user may alter, rename or drop role.
func (r *executor) checkCanManageRole(role *catalog.Role) error {
	currentRole := r.getCurrentRole()
	switch {
	case catalog.IsBuiltin(role.OID):
		return pgerr.New(pgerr.ReservedName, `role name "%s" is reserved`, role.Name)
	case currentRole.Superuser ||
		currentRole.CreateRole && !role.Superuser && r.getClusterCatalog().IsAdmin(currentRole.OID, role.OID):
		return nil
	}
	return newPermissionError(`change role "%s"`, role.Name).
		WithDetail("This requires SUPERUSER or, if the role is not a superuser, CREATEROLE and the ADMIN option on it.")
}

func (r *executor) checkRoleNameAvailable(name string) error {
	switch {
	case strings.HasPrefix(name, "pg_"):
		return pgerr.New(pgerr.ReservedName, `role name "%s" is reserved`, name).
			WithDetail(`Role names starting with "pg_" are reserved.`)
	case r.getClusterCatalog().FindRoleByName(name) != nil:
		return pgerr.New(pgerr.DuplicateObject, `role "%s" already exists`, name)
	}
	return nil
}

func (r *executor) createRole(n *pg.CreateRoleStmt) error {
	currentRole := r.getCurrentRole()
	if !currentRole.Superuser && !currentRole.CreateRole {
		return newPermissionError("create role")
	}
	options, err := collectOptions(n.Options)
	role := &catalog.Role{
		OID: r.tx.NewOID(), Name: n.Role, Inherit: true, Login: n.StmtType == pg.RoleStmtType_ROLESTMT_USER,
		ConnectionLimit: -1,
	}
	if err := cmp.Or(err, r.checkRoleNameAvailable(n.Role), r.setRoleOptions(role, options)); err != nil {
		return err
	}
	r.putObject(role)
	if !currentRole.Superuser {
		r.putObject(copyAndModify(currentRole, func(currentRole *catalog.Role) {
			currentRole.MemberOf = append(slices.Clip(currentRole.MemberOf),
				catalog.Membership{Role: role.OID, Grantor: catalog.BootstrapRole, Admin: true})
		}))
	}
	groups, err := r.resolveRoles(options["addroleto"].GetArg().GetList().GetItems(), false)
	if err != nil {
		return err
	}
	return runSteps(
		func() error {
			return tryForEach(groups, func(group catalog.OID) error { return r.addMember(group, role.OID, nil) })
		},
		func() error { return r.changeMembers(role.OID, options["rolemembers"], true, nil) },
		func() error {
			return r.changeMembers(role.OID, options["adminmembers"], true, map[string]bool{"admin": true})
		},
	)
}

func (r *executor) setRoleOptions(role *catalog.Role, options map[string]*pg.DefElem) (err error) {
	currentRole := r.getCurrentRole()
	// SUPERUSER, CREATEDB, REPLICATION and BYPASSRLS can be changed only by a superuser or a role that has the
	// attribute.
	attributes := []struct {
		name    string
		field   *bool
		allowed bool
	}{
		{"superuser", &role.Superuser, false}, {"createdb", &role.CreateDB, currentRole.CreateDB},
		{"isreplication", &role.Replication, currentRole.Replication},
		{"bypassrls", &role.BypassRLS, currentRole.BypassRLS},
		{"createrole", &role.CreateRole, true}, {"canlogin", &role.Login, true}, {"inherit", &role.Inherit, true},
	}
	for _, a := range attributes {
		if option := options[a.name]; option != nil {
			on := option.Arg.GetBoolean().GetBoolval()
			if on != *a.field && !a.allowed && !currentRole.Superuser {
				return newPermissionError("change the %s attribute of a role",
					strings.ToUpper(strings.TrimPrefix(a.name, "is")))
			}
			*a.field = on
		}
	}
	if role.OID == catalog.BootstrapRole && !role.Superuser {
		return pgerr.New(pgerr.FeatureNotSupported, "permission denied to alter role").
			WithDetail("The bootstrap superuser must keep the SUPERUSER attribute.")
	}
	if option := options["connectionlimit"]; option != nil {
		if role.ConnectionLimit, err = parseConnectionLimit(option); err != nil {
			return err
		}
	}
	if option := options["validUntil"]; option != nil {
		if role.ValidUntil, err = r.parseValidUntil(getOptionText(option)); err != nil {
			return err
		}
	}
	if option := options["password"]; option != nil {
		role.Password, err = BuildSCRAMVerifier(getOptionText(option))
	}
	return err
}

// parseValidUntil parses a VALID UNTIL timestamp. A value after year 9999 yields the zero time (no expiry), and one
// before 1970 is clamped to the Unix epoch.
func (r *executor) parseValidUntil(text string) (time.Time, error) {
	value, err := types.TimestampTZ.Parse(text, r.newBindEnv().Types)
	epoch := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	until := time.Unix(max(epoch.Unix()+value.Int/1e6, 0), 0).UTC()
	const lastYear = 9999
	return selectValue(until.Year() > lastYear, time.Time{}, until), err
}

func (r *executor) alterRole(n *pg.AlterRoleStmt) error {
	role, err := r.resolveRole(n.Role)
	if err != nil {
		return err
	}
	options, err := collectOptions(n.Options)
	if err != nil {
		return err
	}
	if members := options["rolemembers"]; members != nil {
		return r.changeMembers(role.OID, members, n.Action > 0, nil)
	}
	isSelfPasswordChange := role.OID == r.getCurrentRole().OID && len(options) == 1 && options["password"] != nil
	if err := r.checkCanManageRole(role); err != nil && !isSelfPasswordChange {
		return err
	}
	changed := *role
	if err := r.setRoleOptions(&changed, options); err != nil {
		return err
	}
	r.putObject(&changed)
	return nil
}

func (r *executor) alterRoleSettings(n *pg.AlterRoleSetStmt) error {
	if n.Role == nil && n.Database != "" {
		return r.alterDatabaseSettings(&pg.AlterDatabaseSetStmt{Dbname: n.Database, Setstmt: n.Setstmt})
	}
	if n.Role == nil {
		return pgerr.NewUnsupported("ALTER ROLE ALL without IN DATABASE")
	}
	role, err := r.resolveRole(n.Role)
	if err != nil {
		return err
	}
	if err := r.checkCanManageRole(role); err != nil && role.OID != r.getCurrentRole().OID {
		return err
	}
	db := &catalog.Database{}
	if n.Database != "" {
		if db, err = r.resolveDatabase(n.Database); err != nil {
			return err
		}
	}
	changed := *role
	if changed.Settings, err = r.applySetClause(role.Settings, db.OID, n.Setstmt); err == nil {
		r.putObject(&changed)
	}
	return err
}

func (r *executor) isSessionRole(role *catalog.Role) bool {
	return role.OID == r.getCurrentRole().OID || role.OID == r.SessionUser()
}

func (r *executor) renameRole(from, to string) error {
	role, err := r.resolveRoleName(from)
	if err != nil {
		return err
	}
	if r.isSessionRole(role) {
		return pgerr.New(pgerr.FeatureNotSupported, "current user cannot be renamed")
	}
	if err := cmp.Or(r.checkCanManageRole(role), r.checkRoleNameAvailable(to)); err != nil {
		return err
	}
	r.putObject(copyAndModify(role, func(role *catalog.Role) { role.Name = to }))
	return nil
}

func (r *executor) dropRoles(n *pg.DropRoleStmt) error {
	return tryForEach(n.Roles, func(node *pg.Node) error {
		role, err := r.resolveRole(node.GetRoleSpec())
		if err != nil {
			return r.downgradeToNotice(n.MissingOk, err)
		}
		if err := r.checkCanManageRole(role); err != nil {
			return err
		}
		if r.isSessionRole(role) {
			return pgerr.New(pgerr.ObjectInUse, "current user cannot be dropped")
		}
		if err := r.tx.LockRole(role.OID); err != nil {
			return err
		}
		if role.OID == catalog.BootstrapRole || r.hasRoleDependents(role.OID) {
			return pgerr.New(pgerr.DependentObjectsStillExist,
				`role "%s" cannot be dropped because some objects depend on it`, role.Name).
				WithHint("Use REASSIGN OWNED and DROP OWNED in each database where it owns objects or has privileges.")
		}
		for member := range catalog.IterateObjects[*catalog.Role](r.getClusterCatalog()) {
			if slices.ContainsFunc(member.MemberOf, func(m catalog.Membership) bool { return m.Role == role.OID }) {
				r.deleteMembership(member, role.OID)
			}
		}
		r.tx.SetCluster(r.getClusterCatalog().Drop(role.OID))
		return nil
	})
}

// hasRoleDependents reports whether role owns an object or appears in a grant, in any database.
func (r *executor) hasRoleDependents(role catalog.OID) bool {
	catalogs := []*catalog.Catalog{r.getClusterCatalog()}
	for db := range catalog.IterateObjects[*catalog.Database](r.getClusterCatalog()) {
		catalogs = append(catalogs,
			selectValue(db.OID == r.getNameResolver().Database, r.getCatalog(), r.tx.GetDatabaseCatalog(db.OID)))
	}
	for _, c := range catalogs {
		for object := range catalog.IterateObjects[catalog.Owned](c) {
			if object.AccessControl().Owner == role || hasRoleGrants(object, role) {
				return true
			}
		}
	}
	return false
}
