package lock

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/catalog"
)

// A row or a unique key has a FIFO queue only while transactions wait for it. The first waiter waits for the holder of
// the lock, and every other one for the nearest earlier waiter that conflicts with it. A waiter that takes a row lock
// wakes its successors only when it releases the lock. So a release wakes only the waiters that can take the lock next.

// QueueKey identifies the hash ID of a key of the unique index Index or, if Index is 0, the row ID.
type QueueKey struct {
	Index catalog.OID
	ID    int64
}

// waitQueues has the queues of one table.
type waitQueues struct {
	waiterCount atomic.Int32
	// mu is acquired after RowLockTable.Latch. byKey has the waiters in arrival order.
	mu    sync.Mutex
	byKey map[QueueKey][]*waiter
}

// waiter is the entry of a transaction in a queue.
type waiter struct {
	session  *Session
	queues   *waitQueues
	key      QueueKey
	strength Strength
	// start is the beginning of the wait, for the lock timeout.
	start time.Time
	// isGranted is set when the waiter leaves the queue with the lock.
	isGranted atomic.Bool
	// done is closed when the waiter leaves the queue without the lock, or else when its session next releases row
	// locks.
	done chan struct{}
	// bypassed is closed if the queue order would cause a deadlock. The waiter then ignores the earlier waiters.
	bypassed chan struct{}
}

// unqueuedBlocker is the result of LockInOrder for a caller that does not wait.
var unqueuedBlocker = new(Blocker)

// LockInOrder locks row and returns nil, unless that conflicts with a holder or an earlier waiter. Then it returns a
// blocker and, if waits is true, queues the transaction. Such a caller calls WaitForBlocker and retries, and must
// finally call LeaveQueue.
func (t *RowLockTable) LockInOrder(row int64, holder Holder, strength Strength, waits bool) *Blocker {
	tx, key := holder.Tx, QueueKey{ID: row}
	var edges []waitEdge
	if t.HasWaiters() {
		edges = t.queues.listEdges(key, tx, strength, func(w *waiter) bool {
			_, blocksWaiter := t.findConflictingLockHolder(row, tx, ForUpdate-w.strength)
			return blocksWaiter
		})
	}
	if edges == nil && t.TryLock(row, holder, strength) == nil {
		if tx.isQueued(&t.queues, key) {
			tx.dequeue(true)
		}
		return nil
	}
	if !waits {
		return unqueuedBlocker
	}
	for l := t.locks.getList(row); l != nil; l = l.next {
		if l.containsRow(row) && l.Tx != tx && l.strength.hasConflict(strength) {
			edges = append(edges, newHolderEdge(l.Tx))
		}
	}
	return &Blocker{edges, t.queues.enqueue(key, tx, strength)}
}

// HasWaiters reports whether a row or key has a queue. The caller need not hold Latch.
func (t *RowLockTable) HasWaiters() bool { return t.queues.waiterCount.Load() > 0 }

// Enqueue returns nil if holder is nil and no earlier transaction waits for key. Otherwise it queues tx, until
// LeaveQueue or its next wait for another key, and returns a blocker. If holder is not nil, it has a write intent that
// blocks tx, and the caller holds Latch.
func (t *RowLockTable) Enqueue(key QueueKey, tx, holder *Transaction) *Blocker {
	edges := t.queues.listEdges(key, tx, ForNoKeyUpdate, func(*waiter) bool { return false })
	if holder != nil {
		edges = append(edges, newHolderEdge(holder))
	}
	if edges == nil {
		return nil
	}
	return &Blocker{edges, t.queues.enqueue(key, tx, ForNoKeyUpdate)}
}

// listEdges returns an edge to each waiter for key that must precede a request of tx, nearest first. It omits the
// waiters for which one of those waits in turn. The request precedes the first waiter for which isBlockedByTx is true.
func (q *waitQueues) listEdges(
	key QueueKey, tx *Transaction, strength Strength, isBlockedByTx func(*waiter) bool,
) (edges []waitEdge) {
	if tx.isQueued(q, key) && isClosed(tx.waiter.bypassed) {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.byKey[key]
	if end := slices.IndexFunc(queue, func(w *waiter) bool { return w == tx.waiter || isBlockedByTx(w) }); end >= 0 {
		queue = queue[:end]
	}
	for _, earlier := range slices.Backward(queue) {
		if earlier.strength.hasConflict(strength) {
			edges = append(edges, waitEdge{earlier.session, earlier.done, earlier})
			if earlier.strength >= max(strength, ForNoKeyUpdate) {
				break
			}
		}
	}
	return edges
}

func (tx *Transaction) isQueued(q *waitQueues, key QueueKey) bool {
	return tx.waiter != nil && tx.waiter.queues == q && tx.waiter.key == key
}

// enqueue returns the entry of tx in the queue of key. If there is none, it adds one, and removes tx from any other.
func (q *waitQueues) enqueue(key QueueKey, tx *Transaction, strength Strength) *waiter {
	if tx.isQueued(q, key) {
		return tx.waiter
	}
	tx.LeaveQueue()
	tx.waiter = &waiter{
		session: tx.session, queues: q, key: key, strength: strength, start: time.Now(),
		done: make(chan struct{}), bypassed: make(chan struct{}),
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byKey == nil {
		q.byKey = map[QueueKey][]*waiter{}
	}
	q.byKey[key] = append(q.byKey[key], tx.waiter)
	q.waiterCount.Add(1)
	return tx.waiter
}

// LeaveQueue removes the transaction from the queue that it is in, if any.
func (tx *Transaction) LeaveQueue() {
	if tx.waiter != nil {
		tx.dequeue(false)
	}
}

func (tx *Transaction) dequeue(isGranted bool) {
	w, q := tx.waiter, tx.waiter.queues
	tx.waiter = nil
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiterCount.Add(-1)
	q.byKey[w.key] = slices.DeleteFunc(q.byKey[w.key], func(other *waiter) bool { return other == w })
	if len(q.byKey[w.key]) == 0 {
		delete(q.byKey, w.key)
	} else if isGranted {
		w.isGranted.Store(true)
		w.session.grantedSignals = append(w.session.grantedSignals, w.done)
		return
	}
	close(w.done)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
