package system

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// privilegeRow is shared by the privilege views for tables, columns, routines and sequences. Each view uses a subset of
// the fields.
type privilegeRow struct {
	tableName
	routineName
	RoutineCatalog, RoutineSchema, RoutineName          string
	ObjectCatalog, ObjectSchema, ObjectName, ObjectType string
	Grantor, Grantee, ColumnName, PrivilegeType         string
	IsGrantable, WithHierarchy                          bool
	// isPublicOnly is set if the row is visible only because the grantee is PUBLIC.
	isPublicOnly bool
}

// appendPrivilegeRows appends a copy of row for each privilege in mask of each grant whose grantor or grantee is an
// enabled role or PUBLIC.
func (n nameFormatter) appendPrivilegeRows(
	rows []privilegeRow, row privilegeRow, owner catalog.OID, grants []catalog.Grant, mask catalog.Privileges,
) []privilegeRow {
	user := n.UserAuthority()
	for _, g := range grants {
		isParty := user.HasPrivilegesOfRole(g.Grantor) ||
			g.Grantee != catalog.Public && user.HasPrivilegesOfRole(g.Grantee)
		if !isParty && g.Grantee != catalog.Public {
			continue
		}
		row.Grantor, row.Grantee = getRoleName(n.Cluster, g.Grantor),
			chooseValue(g.Grantee == catalog.Public, "PUBLIC", getRoleName(n.Cluster, g.Grantee))
		for _, p := range (g.Privileges & mask).Split() {
			row.PrivilegeType = p.String()
			row.IsGrantable = g.Grantable&p != 0 || g.Grantee == owner
			row.WithHierarchy = p == catalog.Select
			row.isPublicOnly = !isParty
			rows = append(rows, row)
		}
	}
	return rows
}

func buildTablePrivilegeRows(n nameFormatter) (rows []privilegeRow) {
	for t := range n.iterateVisibleTables(catalog.TablePrivileges) {
		rows = n.appendPrivilegeRows(rows, privilegeRow{tableName: n.qualifyTableName(t)}, t.Owner,
			catalog.ResolveGrants(t), catalog.TablePrivileges)
	}
	return rows
}

func buildColumnPrivilegeRows(n nameFormatter) (rows []privilegeRow) {
	for t := range n.iterateVisibleTables(catalog.TablePrivileges) {
		for _, attr := range t.ListAttrs() {
			c := &t.Columns[attr]
			row := privilegeRow{tableName: n.qualifyTableName(t), ColumnName: c.Name}
			rows = n.appendPrivilegeRows(rows, row, t.Owner, catalog.MergeGrants(catalog.ResolveGrants(t), c.Grants),
				catalog.ColumnPrivileges)
		}
	}
	return rows
}

func buildRoutinePrivilegeRows(n nameFormatter) (rows []privilegeRow) {
	for name, f := range n.iterateVisibleRoutines() {
		row := privilegeRow{
			routineName: name, RoutineCatalog: name.SpecificCatalog, RoutineSchema: name.SpecificSchema,
			RoutineName: f.Name,
		}
		rows = n.appendPrivilegeRows(rows, row, f.Owner, catalog.ResolveGrants(f), catalog.Execute)
	}
	return rows
}

func buildUsagePrivilegeRows(n nameFormatter) (rows []privilegeRow) {
	for t := range n.iterateRelations(catalog.KindSequence) {
		row := privilegeRow{
			ObjectCatalog: n.getDatabaseName(), ObjectSchema: n.getSchemaName(t.Schema), ObjectName: t.Name,
			ObjectType: "SEQUENCE",
		}
		rows = n.appendPrivilegeRows(rows, row, t.Owner, catalog.ResolveGrants(t), catalog.Usage)
	}
	return rows
}

func excludePublicGrants(buildRows func(nameFormatter) []privilegeRow) func(nameFormatter) []privilegeRow {
	return func(n nameFormatter) []privilegeRow {
		return slices.DeleteFunc(buildRows(n), func(row privilegeRow) bool { return row.isPublicOnly })
	}
}

type roleUsageRow struct {
	Grantee, RoleName string
	IsGrantable       bool
}

func buildEnabledRoleRows(n nameFormatter) (rows []roleUsageRow) {
	for role := range catalog.IterateWithBuiltins[*catalog.Role](n.Cluster) {
		if n.UserAuthority().HasPrivilegesOfRole(role.OID) {
			rows = append(rows, roleUsageRow{RoleName: role.Name})
		}
	}
	return rows
}

func buildApplicableRoleRows(n nameFormatter) (rows []roleUsageRow) {
	for _, m := range buildMemberRows(n) {
		if n.UserAuthority().HasPrivilegesOfRole(m.Member) {
			rows = append(rows, roleUsageRow{
				getRoleName(n.Cluster, m.Member), getRoleName(n.Cluster, m.RoleID), m.AdminOption,
			})
		}
	}
	return rows
}

func buildAdministrableRoleRows(n nameFormatter) []roleUsageRow {
	return slices.DeleteFunc(buildApplicableRoleRows(n), func(row roleUsageRow) bool { return !row.IsGrantable })
}
