package session

import (
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/types"
)

// init registers the system relations that describe sessions. They are read on the querying session's goroutine.
func init() {
	registerRelation(system.Relation{OID: 13217, Name: "pg_settings",
		Columns: `name text, setting text, unit text, category text, short_desc text,
		extra_desc text, context text, vartype text, source text, min_val text, max_val text, enumvals _text, boot_val text,
		reset_val text, sourcefile text, sourceline int4, pending_restart bool`}, listSettingRows)
	registerRelation(system.Relation{OID: 13218, Name: "pg_stat_activity",
		Columns: `datid oid, datname name, pid int4, leader_pid int4, usesysid oid,
		usename name, application_name text, client_addr text, client_hostname text, client_port int4, backend_start timestamptz,
		xact_start timestamptz, query_start timestamptz, state_change timestamptz, wait_event_type text, wait_event text, state text,
		backend_xid oid, backend_xmin oid, query_id int8, query text, backend_type text`}, listActivityRows)
	registerRelation(system.Relation{OID: 13219, Name: "pg_locks",
		Columns: `locktype text, database oid, relation oid, page int4, tuple int2,
		virtualxid text, transactionid oid, classid oid, objid oid, objsubid int2, virtualtransaction text, pid int4, mode text,
		granted bool, fastpath bool, waitstart timestamptz`}, listLockRows)
	registerRelation(system.Relation{OID: 13220, Name: "pg_prepared_statements",
		Columns: `name text, statement text, prepare_time timestamptz,
		parameter_types _regtype, result_types _regtype, from_sql bool, generic_plans int8, custom_plans int8`},
		listPreparedRows)
	registerRelation(system.Relation{OID: 13221, Name: "pg_cursors",
		Columns: `name text, statement text, is_holdable bool, is_binary bool,
		is_scrollable bool, creation_time timestamptz`}, listCursorRows)
	registerRelation(system.Relation{Name: "pg_stat_ssl",
		Columns: `pid int4, ssl bool, version text, cipher text, bits int4, client_dn text,
		client_serial numeric, issuer_dn text`}, listEncryptionRows)
}

func registerRelation[R any](relation system.Relation, listRows func(*execution) []R) {
	system.Register(relation, func(host system.Host) ([]R, error) { return listRows(host.(*execution)), nil })
}

type settingRow struct {
	Name, Unit, Category, ShortDesc, Context, Vartype, Source, MinVal, MaxVal string
	Setting, BootVal, ResetVal                                                types.Value
	Enumvals                                                                  []string
	PendingRestart                                                            bool
}

func listSettingRows(x *execution) (rows []settingRow) {
	state := x.getSettings()
	for _, d := range settings.ListDefinitions() {
		if d.Identity {
			continue
		}
		row := settingRow{
			Name: d.Name, Unit: d.Unit, Category: "Compatibility", ShortDesc: d.Description, Context: string(d.Context),
			Vartype: string(d.Kind), Source: "default", Enumvals: d.Options,
			Setting: types.NewStringValue(state.GetRawValue(d)), BootVal: types.NewStringValue(d.Default),
			ResetVal: types.NewStringValue(state.GetResetValue(d)),
		}
		if strings.HasPrefix(d.Name, "coppice.") {
			row.Category = "Coppice"
		}
		if row.Setting != row.ResetVal {
			row.Source = "session"
		} else if row.Setting != row.BootVal {
			row.Source = "client"
		}
		if d.Kind == settings.Integer || d.Kind == settings.Real {
			row.MinVal, row.MaxVal = d.FormatNumber(d.Min), d.FormatNumber(d.Max)
		}
		rows = append(rows, row)
	}
	return rows
}

type activityRow struct {
	Datid, Usesysid                                  catalog.OID
	Pid                                              uint32
	Datname, Usename, ClientAddr, State, BackendType string
	WaitEventType                                    string
	ApplicationName, Query                           types.Value
	ClientPort                                       *int
	BackendStart, XactStart, QueryStart, StateChange time.Time
}

// maxActivityQueryLength is the number of bytes of a query that pg_stat_activity shows.
const maxActivityQueryLength = 4 << 10

// listActivityRows includes a session's state and query only if the viewer has the privileges of its login role.
func listActivityRows(x *execution) (rows []activityRow) {
	for _, s := range x.session.manager.listSessions() {
		p := s.getStatus()
		row := activityRow{
			Datid: s.database, Pid: s.pid, Usesysid: s.login.OID, Usename: x.getRoleName(s.login).Str,
			ApplicationName: types.NewStringValue(p.application),
			Query:           types.NewStringValue("<insufficient privilege>"),
		}
		if database := x.resolver.Cluster.FindDatabase(s.database); database != nil {
			row.Datname = database.Name
		}
		if x.resolver.UserAuthority().HasPrivilegesOfRole(s.login.OID) {
			row.State, row.BackendType, row.ClientPort = p.state, "client backend", new(-1)
			row.Query = types.NewStringValue(strings.ToValidUTF8(p.query[:min(len(p.query), maxActivityQueryLength)],
				""))
			row.BackendStart, row.XactStart, row.QueryStart, row.StateChange = s.started, p.transactionStart,
				p.queryStart, p.stateChange
			if s.store.IsWaiting() {
				row.WaitEventType = "Lock"
			}
			if address, ok := s.address.(*net.TCPAddr); ok {
				row.ClientAddr, row.ClientPort = address.IP.String(), &address.Port
			}
		}
		rows = append(rows, row)
	}
	return rows
}

type encryptionRow struct {
	Pid             uint32
	SSL             *bool
	Version, Cipher string
}

func listEncryptionRows(x *execution) (rows []encryptionRow) {
	for _, s := range x.session.manager.listSessions() {
		row := encryptionRow{Pid: s.pid}
		if x.resolver.UserAuthority().HasPrivilegesOfRole(s.login.OID) {
			row.SSL, row.Version, row.Cipher = new(s.encryption != Encryption{}), s.encryption.Version,
				s.encryption.Cipher
		}
		rows = append(rows, row)
	}
	return rows
}

// CountConnections implements system.Host.
func (x *execution) CountConnections(database catalog.OID) (count int) {
	for _, s := range x.session.manager.listSessions() {
		if s.database == database {
			count++
		}
	}
	return count
}

type lockRow struct {
	Locktype, Mode           string
	Database                 catalog.OID
	Relation, Classid, Objid *catalog.OID
	Objsubid                 *int
	Pid                      uint32
	Granted, Fastpath        bool
}

var lockModeNames = [...]string{
	lock.AccessShare: "AccessShareLock", lock.RowShare: "RowShareLock", lock.RowExclusive: "RowExclusiveLock",
	lock.ShareUpdateExclusive: "ShareUpdateExclusiveLock", lock.Share: "ShareLock",
	lock.ShareRowExclusive: "ShareRowExclusiveLock",
	lock.Exclusive:         "ExclusiveLock", lock.AccessExclusive: "AccessExclusiveLock",
}

// listLockRows lists table, object and advisory locks, but not row locks.
func listLockRows(x *execution) (rows []lockRow) {
	pids := map[*transaction.Session]uint32{}
	for _, s := range x.session.manager.listSessions() {
		pids[s.store] = s.pid
	}
	for _, lock := range x.session.manager.config.Cluster.ListLocks() {
		row := lockRow{
			Locktype: "relation", Relation: &lock.Object, Database: lock.Database,
			Pid: pids[lock.Session], Mode: lockModeNames[lock.Mode], Granted: lock.Granted,
		}
		if a := lock.Advisory; a != nil {
			row.Locktype, row.Relation = "advisory", nil
			row.Classid, row.Objid, row.Objsubid = new(catalog.OID(a.Key>>32)), new(catalog.OID(a.Key)),
				new(1+int(types.BoolToInt(a.Pair)))
		} else if object := findLockedObject(x, lock); object != nil {
			row.Locktype, row.Relation = "object", nil
			row.Classid, row.Objid, row.Objsubid = new(system.GetClassOID(object)), &lock.Object, new(0)
		}
		if row.Pid != 0 { // a lock without a pid belongs to a background task of the storage engine
			rows = append(rows, row)
		}
	}
	return rows
}

// findLockedObject returns the committed object of a lock, or nil if that is a relation.
func findLockedObject(x *execution, lock transaction.LockInfo) catalog.Object {
	if lock.Database == 0 {
		return x.session.manager.config.Cluster.Catalog().FindObject(lock.Object)
	}
	object := x.tx.GetDatabaseCatalog(lock.Database).FindObject(lock.Object)
	if _, isRelation := object.(*catalog.Table); isRelation {
		return nil
	}
	return object
}

type preparedRow struct {
	Name, Statement             string
	PrepareTime                 time.Time
	ParameterTypes, ResultTypes []types.OID
	FromSQL                     bool
}

func listPreparedRows(x *execution) (rows []preparedRow) {
	listOIDs := func(list []types.T) []types.OID {
		result := make([]types.OID, len(list))
		for i, t := range list {
			result[i] = t.OID
		}
		return result
	}
	for _, name := range slices.Sorted(maps.Keys(x.session.preparedStatements)) {
		if p := x.session.preparedStatements[name]; name != "" {
			row := preparedRow{
				Name: name, Statement: p.displayText, PrepareTime: p.created, ParameterTypes: listOIDs(p.paramTypes),
				FromSQL: p.isFromSQL,
			}
			if p.description != nil {
				row.ResultTypes = listOIDs(p.description.listColumnTypes())
			}
			rows = append(rows, row)
		}
	}
	return rows
}

type cursorRow struct {
	Name, Statement                    string
	IsHoldable, IsBinary, IsScrollable bool
	CreationTime                       time.Time
}

func listCursorRows(x *execution) (rows []cursorRow) {
	for _, name := range slices.Sorted(maps.Keys(x.session.portals)) {
		if p := x.session.portals[name]; name != "" {
			rows = append(rows, cursorRow{
				Name: name, Statement: p.text, IsHoldable: p.isHoldable,
				IsBinary:     p.prepared == nil && p.description.Binary != nil,
				IsScrollable: p.cursor != nil && p.cursor.scrollMode != forwardOnly, CreationTime: p.created,
			})
		}
	}
	return rows
}
