package transaction

import (
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// A key check that waits for an insert or a delete of its key joins the queue of that key. One that waits for an update
// in place joins the queue of the row, so that it is ordered with the row's other writers. After FindConflicts the
// transaction stays in its queue until it has inserted the key or locked the row, or its statement has ended.

// findQueuedKey returns a blocker if an earlier transaction waits for one of the keys of checks, and otherwise nil.
func (w *Writer) findQueuedKey(checks []keyCheck) *lock.Blocker {
	locks := &w.heap.RowLocks
	for i := range checks {
		for keyIndex := 0; keyIndex < len(checks[i].matches) && locks.HasWaiters(); keyIndex++ {
			if blocker := locks.Enqueue(checks[i].newQueueKey(keyIndex), &w.tx.locks, nil); blocker != nil {
				return blocker
			}
		}
	}
	return nil
}

func (k *keyCheck) newQueueKey(keyIndex int) lock.QueueKey {
	key, _ := encodeKey(nil, k.table, table.ListKeyColumns(k.key), k.keys, keyIndex)
	return lock.QueueKey{Index: k.key.OID, ID: int64(hashKey(key))}
}

// enqueueForCandidate queues the transaction for c, on which holder has a write intent. latest finds committed rows.
// The caller holds RowLocks.Latch.
func (k *keyCheck) enqueueForCandidate(c candidate, holder *lock.Transaction, latest *table.RowFinder) *lock.Blocker {
	locks, key := &k.heap.RowLocks, k.newQueueKey(c.keyIndex)
	if c.intents == nil && locks.FindDeleter(c.rowID) == nil {
		key = lock.QueueKey{ID: latest.GetOrigin(latest.FindVisible(c.rowID), c.rowID)}
	}
	return locks.Enqueue(key, &k.tx.locks, holder)
}
