package bind

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/types"
)

// currentUser is the effective role outside any view that runs with its owner's privileges.
const currentUser catalog.OID = 0

// securityContext tracks the effective role, collects a statement's privilege requirements, and decides which views
// need a security barrier. The role changes only for the duration of a call of runAs or runFunctionBody.
type securityContext struct {
	env *Env
	// role is the effective role: a view's owner, or currentUser.
	role catalog.OID
	// rangeTable lists every reference to a relation. Its SELECT requirements are complete only when binding ends.
	rangeTable []*rangeTableEntry
	// requirements holds the requirements that follow neither from rangeTable nor from views.
	requirements []catalog.PrivilegeRequirement
	// views lists the referenced views, each of which has the requirements of its query.
	views []*boundView
}

// getQueryRole returns the effective role within the query of view.
func getQueryRole(view *catalog.Table) catalog.OID {
	if view.View.SecurityInvoker {
		return currentUser
	}
	return view.Owner
}

// runAs calls bind with role as the effective role.
func (c *securityContext) runAs(role catalog.OID, bind func()) {
	outerRole := c.role
	c.role = role
	defer func() { c.role = outerRole }()
	bind()
}

// runFunctionBody calls bind in an empty context, so that it can inspect the requirements of the body alone, and then
// merges that context into c. A function body runs as the current user, even if it is called from a view.
func (c *securityContext) runFunctionBody(bind func()) {
	outer := *c
	*c = securityContext{env: outer.env, role: currentUser}
	defer func() {
		outer.rangeTable = append(outer.rangeTable, c.rangeTable...)
		outer.requirements = append(outer.requirements, c.requirements...)
		outer.views = append(outer.views, c.views...)
		*c = outer
	}()
	bind()
}

// runUnchecked calls bind and discards the entries that it appends to c.requirements. It is for expressions that are
// never evaluated.
func (c *securityContext) runUnchecked(bind func()) {
	requirementCount := len(c.requirements)
	bind()
	c.requirements = c.requirements[:requirementCount]
}

// addRelation adds entry to the range table. The effective role needs SELECT on the columns that are read from it.
func (c *securityContext) addRelation(entry *rangeTableEntry) {
	entry.role = c.role
	c.rangeTable = append(c.rangeTable, entry)
}

// addView adds the requirements of view's query. It reports whether this is the first reference to view.
func (c *securityContext) addView(view *boundView) (isNew bool) {
	if slices.Contains(c.views, view) {
		return false
	}
	c.views = append(c.views, view)
	return true
}

// requirePrivilege records that the effective role needs privilege on the columns attrs of table.
func (c *securityContext) requirePrivilege(table *catalog.Table, privilege catalog.Privileges, attrs ...catalog.Attr) {
	c.requireRolePrivilege(c.role, table, privilege, attrs)
}

// requireRolePrivilege records that role needs privilege on the columns attrs of table.
func (c *securityContext) requireRolePrivilege(
	role catalog.OID, table *catalog.Table, privilege catalog.Privileges, attrs []catalog.Attr,
) {
	c.requirements = append(c.requirements,
		catalog.PrivilegeRequirement{Role: role, Object: table.OID, Privilege: privilege, Attrs: attrs})
}

// requireExecute records that the current user, regardless of the effective role, needs EXECUTE on fn.
func (c *securityContext) requireExecute(fn *catalog.Function) {
	c.requirements = append(c.requirements,
		catalog.PrivilegeRequirement{Role: currentUser, Object: fn.OID, Privilege: catalog.Execute})
}

// listRequirements returns all privilege requirements recorded so far.
func (c *securityContext) listRequirements() []catalog.PrivilegeRequirement {
	all := c.requirements
	for _, entry := range c.rangeTable {
		if !entry.isResultRelation || len(entry.readAttrs) > 0 {
			all = append(all, catalog.PrivilegeRequirement{
				Role: entry.role, Object: entry.table.OID, Privilege: catalog.Select, Attrs: entry.readAttrs,
			})
		}
	}
	for _, view := range c.views {
		all = append(all, view.requirements...)
	}
	return all
}

// needsBarrier reports whether the effective role must read view through a security barrier: the view declares one,
// or the role lacks a privilege that its query uses. getBoundView is called only if the view declares none.
func (c *securityContext) needsBarrier(view *catalog.Table, getBoundView func() *boundView) bool {
	return c.hasBarrierOption(view) || c.lacksPrivileges(getBoundView().requirements)
}

func (c *securityContext) hasBarrierOption(view *catalog.Table) bool {
	return slices.ContainsFunc(view.Options, func(option string) bool {
		setting, ok := strings.CutPrefix(option, "security_barrier=")
		return ok && unwrapResult(types.Bool.Parse(setting, c.env.Types)) == types.NewBoolValue(true)
	})
}

// lacksPrivileges reports whether the effective role would fail any of the requirements that apply to other roles.
func (c *securityContext) lacksPrivileges(requirements []catalog.PrivilegeRequirement) bool {
	var delegated []catalog.PrivilegeRequirement
	for _, r := range requirements {
		if r.Role != c.role && (r.Role != c.env.Resolver.User || c.role != currentUser) {
			r.Role = c.role
			delegated = append(delegated, r)
		}
	}
	return len(delegated) > 0 && c.env.Resolver.CheckPrivileges(delegated) != nil
}

// mergeRequirements merges the requirements with the same role, object and privilege.
func mergeRequirements(all []catalog.PrivilegeRequirement) (merged []catalog.PrivilegeRequirement) {
	type key struct {
		role, object catalog.OID
		privilege    catalog.Privileges
	}
	index := map[key]int{}
	for _, r := range all {
		k := key{r.Role, r.Object, r.Privilege}
		if i, ok := index[k]; !ok {
			index[k] = len(merged)
			merged = append(merged, r)
		} else {
			attrs := slices.Concat(merged[i].Attrs, r.Attrs)
			slices.Sort(attrs)
			merged[i].Attrs = slices.Compact(attrs)
		}
	}
	return merged
}
