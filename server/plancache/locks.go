package plancache

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/plan"
)

// GetLocks returns the relation locks that the statement requires. definitions is the catalog that it was bound with.
func (b *Binding) GetLocks(definitions *catalog.Catalog) *lock.Set {
	locks := b.locks.Load()
	if locks == nil {
		locks = b.collectLocks(definitions)
		b.locks.Store(locks)
	}
	return locks
}

// collectLocks includes every relation that the statement references, also through views, even if its scan is pruned.
func (b *Binding) collectLocks(definitions *catalog.Catalog) *lock.Set {
	var locks []lock.RelationLock
	for _, requirement := range b.Requirements {
		table := definitions.FindTable(requirement.Object)
		if table == nil || table.OID < catalog.FirstUserOID {
			continue
		}
		required := lock.RelationLock{Relation: table.OID, Mode: lock.AccessShare}
		if table.Kind == catalog.KindView && requirement.Privilege != catalog.Select {
			required.Mode = lock.RowExclusive
		}
		locks = append(locks, required)
	}
	plan.WalkWithSubqueries(b.Query.Root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Modify:
			locks = append(locks, lock.RelationLock{Relation: n.Constraints.Table.OID, Mode: lock.RowExclusive})
		case *plan.Scan:
			locks = append(locks, lock.RelationLock{Relation: n.Table.OID, Mode: lock.AccessShare})
		case *plan.LockRows:
			for _, l := range n.Locks {
				locks = append(locks, lock.RelationLock{Relation: l.Table.OID, Mode: lock.RowShare})
			}
		}
	})
	return lock.NewSet(locks)
}
