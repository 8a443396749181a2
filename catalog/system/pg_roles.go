package system

import (
	"slices"
	"time"

	"github.com/coppicedb/coppice/catalog"
)

type roleRow struct {
	OID                                                           catalog.OID
	RolName, RolPassword                                          string
	RolSuper, RolInherit, RolCreateRole, RolCreateDB, RolCanLogin bool
	RolReplication, RolBypassRLS                                  bool
	RolConnLimit                                                  int
	RolValidUntil                                                 time.Time
	RolConfig                                                     []string
}

func buildAuthIDRows(n nameFormatter) (rows []roleRow) {
	for r := range catalog.IterateWithBuiltins[*catalog.Role](n.Cluster) {
		rows = append(rows, roleRow{
			r.OID, r.Name, r.Password, r.Superuser, r.Inherit, r.CreateRole, r.CreateDB, r.Login,
			r.Replication, r.BypassRLS, r.ConnectionLimit, r.ValidUntil, formatSettings(r.Settings, 0),
		})
	}
	return rows
}

func buildRoleRows(n nameFormatter) []roleRow {
	rows := buildAuthIDRows(n)
	for i := range rows {
		rows[i].RolPassword = "********"
	}
	return rows
}

func formatSettings(settings []catalog.Setting, database catalog.OID) (entries []string) {
	for _, s := range settings {
		if s.Database == database {
			entries = append(entries, s.Name+"="+s.Value)
		}
	}
	return entries
}

type userRow struct {
	UseName, Passwd                              string
	UseSysID                                     catalog.OID
	UseCreateDB, UseSuper, UseRepl, UseBypassRLS bool
	ValUntil                                     time.Time
	UseConfig                                    []string
}

func newUserRowBuilder(buildRoles func(nameFormatter) []roleRow) func(nameFormatter) []userRow {
	return func(n nameFormatter) []userRow {
		return mapSlice(slices.DeleteFunc(buildRoles(n), func(r roleRow) bool { return !r.RolCanLogin }),
			func(r roleRow) userRow {
				return userRow{
					r.RolName, r.RolPassword, r.OID, r.RolCreateDB, r.RolSuper, r.RolReplication, r.RolBypassRLS,
					r.RolValidUntil, r.RolConfig,
				}
			})
	}
}

type groupRow struct {
	GroName  string
	GroSysID catalog.OID
	GroList  []catalog.OID
}

func buildGroupRows(n nameFormatter) (rows []groupRow) {
	for r := range catalog.IterateWithBuiltins[*catalog.Role](n.Cluster) {
		if !r.Login {
			members := mapSlice(slices.Collect(n.Cluster.IterateDependents(r.OID)), func(o catalog.Object) catalog.OID {
				return o.ID()
			})
			rows = append(rows, groupRow{r.Name, r.OID, slices.DeleteFunc(members, func(oid catalog.OID) bool {
				return n.Cluster.FindRole(oid) == nil
			})})
		}
	}
	return rows
}

type memberRow struct {
	OID, RoleID, Member, Grantor          catalog.OID
	AdminOption, InheritOption, SetOption bool
}

func buildMemberRows(n nameFormatter) (rows []memberRow) {
	for r := range catalog.IterateObjects[*catalog.Role](n.Cluster) {
		for _, m := range r.MemberOf {
			rows = append(rows, memberRow{
				firstUnreferencedOID + catalog.OID(len(rows)), m.Role, r.OID, m.Grantor, m.Admin, m.Inherit, m.Set,
			})
		}
	}
	return rows
}

// encodingUTF8 is PostgreSQL's encoding ID for UTF8, the only server encoding.
const encodingUTF8 = 6

type databaseRow struct {
	OID, DatDBA, DatTablespace                    catalog.OID
	DatName, DatLocProvider, DatCollate, DatCtype string
	Encoding, DatConnLimit                        int
	DatIsTemplate, DatAllowConn                   bool
	DatACL                                        []string
}

func buildDatabaseRows(n nameFormatter) (rows []databaseRow) {
	for db := range catalog.IterateObjects[*catalog.Database](n.Cluster) {
		rows = append(rows, databaseRow{
			db.OID, db.Owner, tablespaces[0].OID, db.Name, "c", db.Locale.CollateName(), db.Locale.CTypeName(),
			encodingUTF8, db.ConnectionLimit, db.IsTemplate, !db.NoConnections, n.formatACL(db.Grants),
		})
	}
	return rows
}

type settingRow struct {
	SetDatabase, SetRole catalog.OID
	SetConfig            []string
}

func buildSettingRows(n nameFormatter) (rows []settingRow) {
	addRow := func(database, role catalog.OID, entries []string) {
		if entries != nil {
			rows = append(rows, settingRow{database, role, entries})
		}
	}
	for role := range catalog.IterateObjects[*catalog.Role](n.Cluster) {
		addRow(0, role.OID, formatSettings(role.Settings, 0))
		for db := range catalog.IterateObjects[*catalog.Database](n.Cluster) {
			addRow(db.OID, role.OID, formatSettings(role.Settings, db.OID))
		}
	}
	for db := range catalog.IterateObjects[*catalog.Database](n.Cluster) {
		addRow(db.OID, 0, formatSettings(db.Settings, 0))
	}
	return rows
}

type defaultACLRow struct {
	OID, DefACLRole, DefACLNamespace catalog.OID
	DefACLObjType                    byte
	DefACLACL                        []string
}

func buildDefaultACLRows(n nameFormatter) (rows []defaultACLRow) {
	for schema := range catalog.IterateObjects[*catalog.Schema](n.Catalog) {
		for _, d := range schema.Defaults {
			rows = append(rows, defaultACLRow{d.OID, d.Creator, schema.OID, d.Class, n.formatACL(d.Grants)})
		}
	}
	return rows
}

type initialACLRow struct {
	ObjOID, ClassOID catalog.OID
	PrivType         byte
	InitPrivs        []string
}

// buildInitialACLRows returns pg_init_privs, so that pg_dump does not dump the grants on built-in objects.
func buildInitialACLRows(n nameFormatter) (rows []initialACLRow) {
	for object := range catalog.IterateWithBuiltins[catalog.Owned](catalog.NewEmpty()) {
		rows = append(rows, initialACLRow{
			object.ID(), GetClassOID(object), 'i', n.formatACL(object.AccessControl().Grants),
		})
	}
	return rows
}
