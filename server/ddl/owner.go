package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// resolveNewOwner resolves spec and checks that the current user can SET ROLE to it.
func (r *executor) resolveNewOwner(spec *pg.RoleSpec) (*catalog.Role, error) {
	role, err := r.resolveRole(spec)
	if err == nil && !r.getClusterCatalog().CanSetRole(r.getCurrentRole().OID, role.OID) {
		err = pgerr.New(pgerr.InsufficientPrivilege, `must be able to SET ROLE "%s"`, role.Name)
	}
	return role, err
}

func (r *executor) alterOwner(n *pg.AlterOwnerStmt) error {
	found, err := r.resolveAlterTarget(n.ObjectType, n.Relation, n.Object)
	if err != nil {
		return err
	}
	return r.changeOwner(found.object.(catalog.Owned), n.Newowner)
}

// changeOwner transfers object to the role spec. The caller has checked that the current user owns object.
func (r *executor) changeOwner(object catalog.Owned, spec *pg.RoleSpec) error {
	if role, err := r.resolveRole(spec); err != nil || role.OID == object.AccessControl().Owner {
		return err
	}
	owner, err := r.resolveNewOwner(spec)
	if err != nil {
		return err
	}
	if t, ok := object.(*catalog.Table); ok && t.Sequence != nil && t.Sequence.OwnedBy != 0 {
		return pgerr.New(pgerr.FeatureNotSupported, `cannot change owner of sequence "%s"`, t.Name).
			WithDetail("The sequence is owned by a table column.")
	}
	if !r.getAuthority().Superuser {
		switch object.(type) {
		case *catalog.Database:
			err = r.checkCreateDBPrivilege()
		case *catalog.Schema:
			err = r.getAuthority().RequirePrivilege(r.getCurrentDatabase(), catalog.Create)
		default:
			err = r.getClusterCatalog().ResolveAuthority(owner.OID, r.getNameResolver().Database).
				RequirePrivilege(r.getCatalog().FindSchema(catalog.GetSchemaOID(object)), catalog.Create)
		}
	}
	if err == nil {
		r.transferOwnership(object, owner.OID)
	}
	return err
}

// transferOwnership replaces the previous owner with owner in the object, in its grants and in a table's owned
// sequences.
func (r *executor) transferOwnership(original catalog.Owned, owner catalog.OID) {
	object, h := cloneObject(original)
	replaceOwner := func(role catalog.OID) catalog.OID {
		return selectValue(role == original.AccessControl().Owner, owner, role)
	}
	h.access.Owner = owner
	rewriteGrants(object, func(grants []catalog.Grant) []catalog.Grant {
		for i, g := range grants {
			grants[i].Grantee, grants[i].Grantor = replaceOwner(g.Grantee), replaceOwner(g.Grantor)
		}
		return catalog.MergeGrants(grants)
	})
	r.putObject(object)
	for _, sequence := range r.getCatalog().ListOwnedSequences(object.ID()) {
		r.transferOwnership(sequence, owner)
	}
}

// rewriteGrants replaces each grant list of object and of its columns with the result of change on a copy of the list.
// object must be a private copy.
func rewriteGrants(object catalog.Object, change func([]catalog.Grant) []catalog.Grant) {
	lists := []*[]catalog.Grant{&object.(catalog.Owned).AccessControl().Grants}
	if t, ok := object.(*catalog.Table); ok {
		for i := range t.Columns {
			lists = append(lists, &t.Columns[i].Grants)
		}
	}
	for _, list := range lists {
		if *list != nil {
			*list = change(slices.Clone(*list))
		}
	}
}

// removeRoleGrants returns a copy of original without the grants to and by role, and whether there were any.
func removeRoleGrants(original catalog.Owned, role catalog.OID) (object catalog.Object, found bool) {
	removeGrants := func(grants []catalog.Grant) []catalog.Grant {
		kept := slices.DeleteFunc(grants, func(g catalog.Grant) bool { return g.Grantee == role || g.Grantor == role })
		found = found || len(kept) < len(grants)
		return kept
	}
	object, _ = cloneObject(original)
	rewriteGrants(object, removeGrants)
	if schema, ok := object.(*catalog.Schema); ok {
		var kept []catalog.DefaultGrant
		for _, d := range schema.Defaults {
			if d.Grants = removeGrants(slices.Clone(d.Grants)); len(d.Grants) > 0 {
				kept = append(kept, d)
			}
		}
		schema.Defaults = kept
	}
	return object, found
}

func hasRoleGrants(object catalog.Owned, role catalog.OID) bool {
	_, found := removeRoleGrants(object, role)
	return found
}

// listOwnedObjects returns the objects of the current database that have an owner, and all databases.
func (r *executor) listOwnedObjects() []catalog.Owned {
	return slices.AppendSeq(slices.Collect(catalog.IterateObjects[catalog.Owned](r.getCatalog())),
		catalog.IterateObjects[catalog.Owned](r.getClusterCatalog()))
}

// resolveFormerOwners resolves the roles of REASSIGN OWNED or DROP OWNED, and checks that the current user has their
// privileges.
func (r *executor) resolveFormerOwners(nodes []*pg.Node) ([]catalog.OID, error) {
	roles, err := r.resolveRoles(nodes, false)
	switch {
	case slices.ContainsFunc(roles, func(role catalog.OID) bool { return !r.getAuthority().HasPrivilegesOfRole(role) }):
		return nil, newPermissionError("reassign or drop the objects of that role")
	case slices.Contains(roles, catalog.BootstrapRole):
		return nil, pgerr.New(pgerr.DependentObjectsStillExist,
			"the objects of the bootstrap superuser are required by the database system")
	}
	return roles, err
}

func (r *executor) reassignOwned(n *pg.ReassignOwnedStmt) error {
	roles, err := r.resolveFormerOwners(n.Roles)
	if err != nil {
		return err
	}
	owner, err := r.resolveNewOwner(n.Newrole)
	if err != nil {
		return err
	}
	for _, object := range r.listOwnedObjects() {
		if slices.Contains(roles, object.AccessControl().Owner) {
			r.transferOwnership(object, owner.OID)
		}
	}
	return nil
}

func (r *executor) dropOwned(n *pg.DropOwnedStmt) error {
	roles, err := r.resolveFormerOwners(n.Roles)
	if err != nil {
		return err
	}
	var targets []catalog.Ref
	for _, role := range roles {
		for _, object := range r.listOwnedObjects() {
			if _, shared := object.(*catalog.Database); object.AccessControl().Owner == role && !shared {
				targets = append(targets, catalog.NewObjectRef(object.ID()))
			} else if stripped, found := removeRoleGrants(object, role); found && object.AccessControl().Owner != role {
				r.putObject(stripped)
			}
		}
	}
	return r.dropObjects(targets, n.Behavior)
}
