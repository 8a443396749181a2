package session

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
)

// lockRelations acquires the relation locks of b, which last until the transaction ends, and then renews the snapshot
// so that it includes the commits that were waited for. It must precede any observable effect: see
// [transaction.Tx.Run].
func (x *execution) lockRelations(b *plancache.Binding) (err error) {
	locks := b.GetLocks(x.resolver.Catalog)
	defer x.endPlanning(&err)
	if err := x.tx.LockRelations(locks, func() { x.beginPlanning(b.Statement) }); err != nil {
		return err
	}
	if !x.keepsSnapshot {
		x.env.Snapshot = x.tx.RenewSnapshot(x.env.Snapshot)
	}
	return nil
}

// isLockingRows reports whether an open cursor, or a statement that is suspended in a function call, has a LockRows
// node for table.
func (s *Session) isLockingRows(table catalog.OID) (found bool) {
	visit := func(n plan.Node) {
		if locks, ok := n.(*plan.LockRows); ok {
			found = found || slices.ContainsFunc(locks.Locks, func(l plan.RowLock) bool { return l.Table.OID == table })
		}
	}
	for _, write := range s.routineContext.writes {
		visit(write)
	}
	for _, p := range s.portals {
		if r := p.getPendingResult(); r != nil && r.query != nil {
			plan.WalkWithSubqueries(r.query.Root, visit)
		}
	}
	for _, c := range s.getRoutineSession().loopCursors {
		if !c.isExhausted {
			plan.WalkWithSubqueries(c.query.Root, visit)
		}
	}
	return found
}
