package session

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// lockTables runs LOCK TABLE. It takes no snapshot, so that a transaction which starts with it sees the commits that it
// waited for.
func (s *Session) lockTables(stmt *pg.LockStmt) error {
	if !s.txn.isInBlock() {
		return newBlockRequiredError("LOCK TABLE")
	}
	mode := lock.Mode(stmt.Mode - 1) // the grammar numbers the same modes from 1
	s.store.LockTimeout = s.settings.LockTimeout
	return s.txn.tx.Run(s.ctx, func() error {
		resolver := s.newNameResolver()
		for _, node := range stmt.Relations {
			name := node.GetRangeVar()
			table, err := resolver.ResolveTable(name.Schemaname, name.Relname)
			if err != nil {
				return err
			}
			if table.Kind == catalog.KindSequence || table.Kind == catalog.KindMaterializedView {
				return pgerr.New(pgerr.WrongObjectType, `cannot lock relation "%s"`, table.Name)
			}
			if err := resolver.UserAuthority().RequirePrivilege(table, getLockPrivileges(mode)); err != nil {
				return err
			}
			if err := s.lockThroughViews(&resolver, table, mode, stmt.Nowait, map[catalog.OID]bool{}); err != nil {
				return err
			}
		}
		return nil
	})
}

// lockThroughViews locks table and, if it is a view, recursively the tables and views that it references. Their
// privileges are checked against the view's owner unless it is a security invoker view.
func (s *Session) lockThroughViews(
	resolver *catalog.NameResolver, table *catalog.Table, mode lock.Mode, nowait bool, visited map[catalog.OID]bool,
) error {
	visited[table.OID] = true
	if err := s.txn.tx.LockTable(table.OID, mode, nowait); err != nil || table.Kind != catalog.KindView {
		return err
	}
	authority := resolver.UserAuthority()
	if !table.View.SecurityInvoker {
		authority = resolver.Cluster.ResolveAuthority(table.Owner, resolver.Database)
	}
	for _, dependency := range catalog.ListDependencies(table) {
		referenced := resolver.Catalog.FindTable(dependency.On.OID)
		if referenced == nil || visited[referenced.OID] ||
			referenced.Kind != catalog.KindTable && referenced.Kind != catalog.KindView {
			continue
		}
		if err := authority.RequirePrivilege(referenced, getLockPrivileges(mode)); err != nil {
			return err
		}
		if err := s.lockThroughViews(resolver, referenced, mode, nowait, visited); err != nil {
			return err
		}
	}
	return nil
}

// getLockPrivileges returns the privileges of which any one permits a lock in mode.
func getLockPrivileges(mode lock.Mode) catalog.Privileges {
	privileges := catalog.Update | catalog.Delete | catalog.Truncate
	if mode <= lock.RowExclusive {
		privileges |= catalog.Insert
	}
	if mode == lock.AccessShare {
		privileges |= catalog.Select
	}
	return privileges
}

func init() {
	for _, key := range [][]types.T{{types.Int8}, {types.Int4, types.Int4}} {
		for suffix, isShared := range map[string]bool{"": false, "_shared": true} {
			function.Register(
				defineEffectfulFunction(function.NewSignature("pg_advisory_lock"+suffix, types.Void, key...),
					advisoryLock{isShared: isShared}.acquireLock),
				defineEffectfulFunction(function.NewSignature("pg_try_advisory_lock"+suffix, types.Bool, key...),
					advisoryLock{isShared: isShared, isNonBlocking: true}.acquireLock),
				defineEffectfulFunction(function.NewSignature("pg_advisory_xact_lock"+suffix, types.Void, key...),
					advisoryLock{isShared: isShared, isTransactionScoped: true}.acquireLock),
				defineEffectfulFunction(function.NewSignature("pg_try_advisory_xact_lock"+suffix, types.Bool, key...),
					advisoryLock{isShared, true, true}.acquireLock),
				defineEffectfulFunction(function.NewSignature("pg_advisory_unlock"+suffix, types.Bool, key...),
					advisoryLock{isShared: isShared}.releaseLock),
			)
		}
	}
	function.Register(
		defineEffectfulFunction(function.NewSignature("pg_advisory_unlock_all", types.Void),
			func(x *execution, _ []types.Value) (types.Value, error) {
				x.session.store.UnlockAllAdvisory()
				return voidValue, nil
			}),
	)
}

// advisoryLock holds the options of one of the pg_advisory functions.
type advisoryLock struct{ isShared, isNonBlocking, isTransactionScoped bool }

func (l advisoryLock) buildKey(args []types.Value) lock.Advisory {
	if len(args) == 1 {
		return lock.Advisory{Key: args[0].Int, Shared: l.isShared}
	}
	return lock.Advisory{Key: args[0].Int<<32 | int64(uint32(args[1].Int)), Pair: true, Shared: l.isShared}
}

func (l advisoryLock) acquireLock(x *execution, args []types.Value) (types.Value, error) {
	acquire := x.session.store.LockAdvisory
	if l.isTransactionScoped {
		acquire = x.tx.LockAdvisory
	}
	granted, err := acquire(x.env.Ctx, l.buildKey(args), l.isNonBlocking)
	if !l.isNonBlocking {
		return voidValue, err
	}
	return types.NewBoolValue(granted), err
}

func (l advisoryLock) releaseLock(x *execution, args []types.Value) (types.Value, error) {
	wasHeld := x.session.store.UnlockAdvisory(l.buildKey(args))
	if !wasHeld {
		x.session.sendWarning(pgerr.New(pgerr.Warning, "this session does not hold that advisory lock"))
	}
	return types.NewBoolValue(wasHeld), nil
}
