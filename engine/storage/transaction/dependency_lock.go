package transaction

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
)

// CatalogState is a copy of a transaction's catalog versions.
type CatalogState struct{ definitions, cluster modifiedCatalog }

// CatalogState returns the current catalog versions, for a later LockDependencies.
func (tx *Tx) CatalogState() CatalogState { return CatalogState{tx.definitions, tx.cluster} }

// dependencyLock is a lock on an object that a DDL statement modifies or adds a dependency on.
type dependencyLock struct {
	oid catalog.OID
	// shared is true if the object is a role or a database.
	shared bool
	mode   lock.Mode
}

func (tx *Tx) lockDependency(l dependencyLock) error {
	database := tx.session.database
	if l.shared {
		database = 0
	}
	_, err := tx.locks.Acquire(tx.session.getContext(), lock.NewObjectLock(database, l.oid, l.mode), false)
	return err
}

// LockDependencies completes a DDL statement that began in the state before. It locks the modified objects and their
// new dependencies until the transaction ends. It restarts the statement if a concurrent commit has changed any of
// those objects, or the dependents of a modified object.
//
// This serializes a transaction that adds a dependency on an object with one that drops or alters the object.
func (tx *Tx) LockDependencies(before CatalogState) error {
	changes := slices.Concat(tx.definitions.listChanges(before.definitions), tx.cluster.listChanges(before.cluster))
	locks := listDependencyLocks(changes, before.definitions.base, before.cluster.base)
	for _, l := range locks {
		if err := tx.lockDependency(l); err != nil {
			return err
		}
	}
	latest := tx.session.cluster.published.Load()
	definitions := latest.getDatabase(tx.session.database).catalog
	for _, l := range locks {
		oldCatalog, newCatalog := before.definitions.base, definitions
		if l.shared {
			oldCatalog, newCatalog = before.cluster.base, latest.catalog
		}
		object := oldCatalog.FindObject(l.oid)
		if object != newCatalog.FindObject(l.oid) ||
			l.mode != lock.AccessShare && !catalog.HasSameDependents(oldCatalog, newCatalog, object) {
			return tx.restartStatement()
		}
	}
	return nil
}

// LockRole waits for the transactions, in any database, that have added a dependency on role, so that all its
// dependents are visible to the statement.
func (tx *Tx) LockRole(role catalog.OID) error {
	if err := tx.lockDependency(dependencyLock{oid: role, shared: true, mode: lock.AccessExclusive}); err != nil {
		return err
	}
	if tx.cluster.base != tx.session.cluster.Catalog() || tx.definitions.base != tx.session.Catalog() {
		return tx.restartStatement()
	}
	return nil
}

// listChanges returns the transaction's changes since earlier, excluding those merged from concurrent commits.
func (e modifiedCatalog) listChanges(earlier modifiedCatalog) []catalog.Change {
	return slices.DeleteFunc(catalog.Diff(earlier.local, e.local), func(ch catalog.Change) bool {
		return e.base != earlier.base && ch.New == e.base.FindObject(ch.ID()) &&
			ch.Old == earlier.base.FindObject(ch.ID())
	})
}

// listDependencyLocks returns the locks that changes require, sorted by OID. Only committed objects are locked,
// because uncommitted ones are invisible to other transactions.
func listDependencyLocks(changes []catalog.Change, definitions, cluster *catalog.Catalog) (locks []dependencyLock) {
	addLock := func(committed *catalog.Catalog, oid catalog.OID, mode lock.Mode) {
		if object := committed.FindContainingObject(oid); object != nil && !catalog.IsBuiltin(oid) {
			locks = append(locks, dependencyLock{object.ID(), committed == cluster, mode})
		}
	}
	for _, ch := range changes {
		committed := definitions
		if catalog.IsShared(cmp.Or(ch.New, ch.Old)) {
			committed = cluster
		}
		if ch.New == nil {
			addLock(committed, ch.ID(), lock.AccessExclusive)
			continue
		}
		addLock(committed, ch.ID(), lock.ShareUpdateExclusive)
		oldLocal, oldShared := catalog.ListPrerequisites(ch.Old)
		newLocal, newShared := catalog.ListPrerequisites(ch.New)
		for _, ref := range removeAll(newLocal, oldLocal) {
			addLock(definitions, ref.OID, lock.AccessShare)
		}
		for _, oid := range removeAll(newShared, oldShared) {
			addLock(cluster, oid, lock.AccessShare)
		}
	}
	slices.SortFunc(locks, func(a, b dependencyLock) int {
		return cmp.Or(cmp.Compare(a.oid, b.oid), cmp.Compare(b.mode, a.mode))
	})
	return slices.Compact(locks)
}

// removeAll removes the elements of excluded from items.
func removeAll[T comparable](items, excluded []T) []T {
	set := make(map[T]bool, len(excluded))
	for _, item := range excluded {
		set[item] = true
	}
	return slices.DeleteFunc(items, func(item T) bool { return set[item] })
}
