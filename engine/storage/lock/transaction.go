package lock

import (
	"context"
	"slices"
	"sync"

	"github.com/coppicedb/coppice/catalog"
)

// Transaction is the set of locks that one transaction holds. Its address identifies the transaction in a RowLockTable.
type Transaction struct {
	session  *Session
	rowLocks []rowLockRef
	// waiter is the transaction's entry in the queue of a row or key, or nil.
	waiter *waiter

	// mu guards objectLocks, to which the workers of a statement may add.
	mu          sync.Mutex
	objectLocks []Lock
}

// NewTransaction returns an empty lock set. The session's previous transaction must have released all its locks.
func (s *Session) NewTransaction() Transaction { return Transaction{session: s} }

// Acquire takes the lock requested until ReleaseAfter releases it. If nowait is true, it returns false instead of
// waiting.
func (tx *Transaction) Acquire(ctx context.Context, requested Lock, nowait bool) (bool, error) {
	if tx.HasLock(requested) {
		return true, nil
	}
	granted, err := tx.session.acquire(ctx, requested, nowait)
	if granted {
		tx.mu.Lock()
		defer tx.mu.Unlock()
		tx.objectLocks = append(tx.objectLocks, requested)
	}
	return granted, err
}

// HasLock reports whether the transaction holds lock in exactly its mode.
func (tx *Transaction) HasLock(lock Lock) bool {
	if lock.key.space == objectSpace && tx.session.fastPath.hasLock(RelationLock{catalog.OID(lock.key.id), lock.mode}) {
		return true
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return slices.Contains(tx.objectLocks, lock)
}

// Savepoint counts the locks that a transaction held at one point. The zero value is the start of the transaction.
type Savepoint struct{ rowLockCount, objectLockCount, setCount int }

// Savepoint returns the current lock counts.
func (tx *Transaction) Savepoint() Savepoint {
	return Savepoint{len(tx.rowLocks), len(tx.objectLocks), len(tx.session.fastPath.entries)}
}

// ReleaseAfter releases all locks that were acquired after sp.
func (tx *Transaction) ReleaseAfter(sp Savepoint) {
	tx.LeaveQueue()
	tx.ReleaseRowsAfter(sp)
	if sp.objectLockCount < len(tx.objectLocks) {
		tx.session.release(tx.objectLocks[sp.objectLockCount:]...)
		tx.objectLocks = tx.objectLocks[:sp.objectLockCount]
	}
	tx.session.releaseFastLocks(sp.setCount)
}

// ReleaseRowsAfter releases the row locks and write intents that were acquired after sp, and wakes their waiters.
func (tx *Transaction) ReleaseRowsAfter(sp Savepoint) {
	if sp.rowLockCount == len(tx.rowLocks) {
		return
	}
	for _, ref := range slices.Backward(tx.rowLocks[sp.rowLockCount:]) {
		ref.release()
	}
	tx.rowLocks = slices.Delete(tx.rowLocks, sp.rowLockCount, len(tx.rowLocks))
	tx.session.wakeRowWaiters()
}
