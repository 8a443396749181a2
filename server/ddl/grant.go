package ddl

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// grantChange is a GRANT or REVOKE statement with its grantees resolved.
type grantChange struct {
	*pg.GrantStmt
	grantees []catalog.OID
}

func (r *executor) parseGrant(n *pg.GrantStmt) (grantChange, error) {
	grantees, err := r.resolveRoles(n.Grantees, true)
	if err != nil {
		return grantChange{}, err
	}
	if n.IsGrant && n.GrantOption && slices.Contains(grantees, catalog.Public) {
		return grantChange{}, pgerr.New(pgerr.InvalidGrantOperation, "grant options can only be granted to roles")
	}
	grantor, err := r.resolveRole(n.Grantor)
	if err == nil && grantor.OID != r.getCurrentRole().OID {
		err = pgerr.New(pgerr.FeatureNotSupported, "grantor must be current user")
	}
	return grantChange{n, grantees}, err
}

func (r *executor) executeGrant(n *pg.GrantStmt) error {
	change, err := r.parseGrant(n)
	if err != nil {
		return err
	}
	return tryForEach(n.Objects, func(node *pg.Node) error {
		objects, err := r.resolveGrantObjects(n, node)
		if err != nil {
			return err
		}
		return tryForEach(objects, func(object catalog.Owned) error { return r.grantOnObject(object, change) })
	})
}

// resolveGrantObjects resolves node to one object or, for ALL ... IN SCHEMA, to the schema's objects of type n.Objtype.
func (r *executor) resolveGrantObjects(n *pg.GrantStmt, node *pg.Node) ([]catalog.Owned, error) {
	if n.Targtype != pg.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA {
		var found objectAddress
		var err error
		if n.Objtype == pg.ObjectType_OBJECT_TABLE {
			found.object, err = r.resolveTable(getObjectName(node))
		} else {
			found, err = r.resolveObject(n.Objtype, node)
		}
		if err != nil {
			return nil, err
		}
		return []catalog.Owned{found.object.(catalog.Owned)}, nil
	}
	schema, err := r.getNameResolver().ResolveSchema(getObjectName(node).name)
	if err != nil {
		return nil, err
	}
	var objects []catalog.Owned
	for object := range r.getCatalog().IterateDependents(schema.OID) {
		if getGrantClass(object) == grantClasses[n.Objtype].class {
			objects = append(objects, object.(catalog.Owned))
		}
	}
	return objects, nil
}

func (r *executor) grantOnObject(original catalog.Owned, change grantChange) error {
	if catalog.IsBuiltin(original.ID()) {
		return pgerr.NewUnsupported(`changing the privileges on "%s", which is built in,`, catalog.GetName(original))
	}
	all, _ := catalog.GetApplicablePrivileges(original)
	object, h := cloneObject(original)
	objectPrivileges, err := parsePrivileges(change.Privileges, all, catalog.GetKindName(original))
	if err != nil {
		return err
	}
	t, _ := object.(*catalog.Table)
	perColumn, err := parseColumnPrivileges(change.Privileges, t)
	if err != nil {
		return err
	}
	if objectPrivileges != 0 {
		grantor, allowed, err := r.selectGrantor(original, nil, objectPrivileges, change)
		if err != nil {
			return err
		}
		if h.access.Grants, err = change.applyToGrants(catalog.ResolveGrants(original), h.access.Owner, grantor,
			allowed); err != nil {
			return err
		}
	}
	if t != nil {
		if err := r.grantOnColumns(t, perColumn, selectValue(change.IsGrant, 0, objectPrivileges), change); err != nil {
			return err
		}
	}
	r.putObject(object)
	return nil
}

// grantOnColumns applies the column privileges in listed. The privileges in revoked, which were revoked from the table,
// are also revoked from its columns.
func (r *executor) grantOnColumns(
	t *catalog.Table, listed map[catalog.Attr]catalog.Privileges, revoked catalog.Privileges, change grantChange,
) error {
	return tryForEach(t.ListAttrs(), func(attr catalog.Attr) error {
		column := &t.Columns[attr]
		requested := listed[attr] | selectValue(column.Grants == nil, 0, revoked&catalog.ColumnPrivileges)
		if requested == 0 {
			return nil
		}
		grantor, allowed, err := r.selectGrantor(t, column.Grants, requested, change)
		if err != nil {
			return err
		}
		column.Grants, err = change.applyToGrants(column.Grants, grantor, grantor, allowed)
		column.Grants = selectValue(len(column.Grants) == 0, nil, column.Grants)
		return err
	})
}

// parsePrivileges returns the privileges in nodes that have no column list. An empty nodes means all.
func parsePrivileges(nodes []*pg.Node, all catalog.Privileges, kind string) (catalog.Privileges, error) {
	privileges := selectValue(len(nodes) == 0, all, 0)
	for _, node := range nodes {
		if privilege := node.GetAccessPriv(); len(privilege.Cols) == 0 {
			p, err := parsePrivilege(privilege.PrivName, all, kind)
			if err != nil {
				return 0, err
			}
			privileges |= p
		}
	}
	return privileges, nil
}

func parsePrivilege(name string, all catalog.Privileges, kind string) (catalog.Privileges, error) {
	p, ok := catalog.ParsePrivilege(name)
	switch {
	case name == "":
		return all, nil
	case !ok:
		return 0, pgerr.New(pgerr.SyntaxError, `unrecognized privilege type "%s"`, name)
	case p&all == 0:
		return 0, pgerr.New(pgerr.InvalidGrantOperation, "invalid privilege type %s for %s", p, kind)
	}
	return p, nil
}

func parseColumnPrivileges(nodes []*pg.Node, t *catalog.Table) (map[catalog.Attr]catalog.Privileges, error) {
	listed := map[catalog.Attr]catalog.Privileges{}
	return listed, tryForEach(nodes, func(node *pg.Node) error {
		privilege := node.GetAccessPriv()
		return tryForEach(parser.ExtractStrings(privilege.Cols), func(name string) error {
			if t == nil {
				return pgerr.New(pgerr.InvalidGrantOperation, "column privileges are only valid for relations")
			}
			attr, columnErr := resolveColumn(t, name)
			p, err := parsePrivilege(privilege.PrivName, catalog.ColumnPrivileges, "column")
			listed[attr] |= p
			return cmp.Or(err, columnErr)
		})
	})
}

// selectGrantor returns the role to record as the grantor, and the subset of requested for which that role has the
// grant option.
func (r *executor) selectGrantor(
	object catalog.Owned, columnGrants []catalog.Grant, requested catalog.Privileges, change grantChange,
) (catalog.OID, catalog.Privileges, error) {
	user := r.getAuthority()
	if user.IsOwner(object) {
		return object.AccessControl().Owner, requested, nil
	}
	grants := slices.Concat(catalog.ResolveGrants(object), columnGrants)
	if granted, _ := user.SumGrants(grants); granted == 0 {
		return 0, 0, user.RequirePrivilege(object, 0)
	}
	grantor := user.Role
	for _, g := range grants {
		if user.HasPrivilegesOfRole(g.Grantee) && getGrantOptions(grants, grantor)&requested != requested &&
			g.Grantable&requested != 0 {
			grantor = g.Grantee
		}
	}
	allowed := getGrantOptions(grants, grantor) & requested
	if allowed == 0 || allowed != requested && len(change.Privileges) > 0 {
		r.ReportNotice(pgerr.New(selectValue(change.IsGrant, pgerr.PrivilegeNotGranted, pgerr.PrivilegeNotRevoked),
			`%s privileges were %s for "%s"`,
			selectValue(allowed == 0, "no", "not all"), selectValue(change.IsGrant, "granted", "revoked"),
			catalog.GetName(object)))
	}
	return grantor, allowed, nil
}

// getGrantOptions returns the privileges that grants gives directly to role WITH GRANT OPTION.
func getGrantOptions(grants []catalog.Grant, role catalog.OID) (p catalog.Privileges) {
	for _, g := range grants {
		if g.Grantee == role {
			p |= g.Grantable
		}
	}
	return p
}

// applyToGrants returns a copy of grants with the privileges p granted or revoked. On success it is never nil.
func (c grantChange) applyToGrants(
	grants []catalog.Grant, owner, grantor catalog.OID, p catalog.Privileges,
) ([]catalog.Grant, error) {
	grants = append([]catalog.Grant{}, grants...)
	for _, grantee := range c.grantees {
		index := slices.IndexFunc(grants, func(g catalog.Grant) bool {
			return g.Grantee == grantee && g.Grantor == grantor
		})
		if index < 0 {
			index, grants = len(grants), append(grants, catalog.Grant{Grantee: grantee, Grantor: grantor})
		}
		g := &grants[index]
		if c.IsGrant {
			g.Privileges, g.Grantable = g.Privileges|p, g.Grantable|selectValue(c.GrantOption, p, 0)
			continue
		}
		revokedOptions := g.Grantable & p
		g.Privileges, g.Grantable = g.Privileges&^selectValue(c.GrantOption, 0, p), g.Grantable&^p
		if revokeDependentGrants(grants, owner, grantee, revokedOptions) && c.Behavior != pg.DropBehavior_DROP_CASCADE {
			return nil, pgerr.New(pgerr.DependentObjectsStillExist, "dependent privileges exist").
				WithHint("Use CASCADE to revoke them too.")
		}
	}
	return slices.DeleteFunc(grants, func(g catalog.Grant) bool { return g.Privileges == 0 }), nil
}

// revokeDependentGrants recursively revokes the privileges that role granted under revokedOptions, and reports whether
// there were any.
func revokeDependentGrants(
	grants []catalog.Grant, owner, role catalog.OID, revokedOptions catalog.Privileges,
) (found bool) {
	revokedOptions &^= getGrantOptions(grants, role)
	if role == owner {
		return false
	}
	for i, g := range grants {
		if g.Grantor == role && g.Privileges&revokedOptions != 0 {
			grants[i].Privileges, grants[i].Grantable = g.Privileges&^revokedOptions, g.Grantable&^revokedOptions
			found = true
			revokeDependentGrants(grants, owner, g.Grantee, g.Grantable&revokedOptions)
		}
	}
	return found
}
