package session

import (
	"slices"

	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/server/plancache"
)

// mayViolateConstraints reports whether the snapshot may violate a constraint of the relations of b, which must be
// locked. That is possible for a transaction-level snapshot, and within a function called by a write, because foreign
// keys are enforced only at the end of that statement.
func (x *execution) mayViolateConstraints(b *plancache.Binding) bool {
	locks := b.GetLocks(x.resolver.Catalog)
	if x.tx.MayViolateConstraints(locks) {
		return true
	}
	routines := &x.session.routineContext
	return len(routines.writes) > 0 && slices.ContainsFunc(locks.Locks(), func(relationLock lock.RelationLock) bool {
		table := x.resolver.Catalog.FindTable(relationLock.Relation)
		return table != nil && routines.isWritingTable(table.OID) &&
			len(table.ForeignKeys)+len(x.resolver.Catalog.ListReferencingKeys(table.OID)) > 0
	})
}
