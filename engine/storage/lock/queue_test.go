package lock

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// rowRequest is a request for a lock on one row.
type rowRequest struct {
	row      int64
	strength Strength
}

func lockRow(t *testing.T, table *RowLockTable, tx *Transaction, request rowRequest) error {
	defer tx.LeaveQueue()
	for {
		table.Latch.Lock()
		blocker := table.LockInOrder(request.row, Holder{Tx: tx}, request.strength, true)
		table.Latch.Unlock()
		if blocker == nil {
			return nil
		}
		if err := tx.WaitForBlocker(t.Context(), blocker); err != nil {
			return err
		}
	}
}

// No wait may reach the lock timeout, which would mean a lost wake-up or an undetected deadlock. Transactions that
// lock distinct rows in ascending order cannot deadlock.
func TestRandomRowLocksAreGrantedOrReportDeadlock(t *testing.T) {
	const sessionCount, transactionCount, rowCount = 8, 1000, 4
	for _, isOrdered := range []bool{true, false} {
		var manager Manager
		var table RowLockTable
		var sessions sync.WaitGroup
		for seed := range uint64(sessionCount) {
			s := manager.NewSession(1, func() time.Duration { return time.Minute })
			random := rand.New(rand.NewPCG(seed, 0))
			sessions.Go(func() {
				for range transactionCount {
					rows := []int64{random.Int64N(rowCount), random.Int64N(rowCount), random.Int64N(rowCount)}
					if isOrdered {
						slices.Sort(rows)
						rows = slices.Compact(rows)
					}
					tx := s.NewTransaction()
					var err error
					for i := 0; i < len(rows) && err == nil; i++ {
						err = lockRow(t, &table, &tx, rowRequest{rows[i], Strength(random.IntN(4))})
						runtime.Gosched()
					}
					tx.ReleaseAfter(Savepoint{})
					if err != nil && (isOrdered || !pgerr.HasCode(err, pgerr.DeadlockDetected)) {
						t.Errorf("locking rows %v: %v", rows, err)
						return
					}
				}
			})
		}
		sessions.Wait()
		if table.HasWaiters() {
			t.Error("a queue is not empty after all transactions have ended")
		}
	}
}

func TestReleaseWakesOnlyTheNextWaiter(t *testing.T) {
	var manager Manager
	var table RowLockTable
	transactions, blockers := make([]Transaction, 5), make([]*Blocker, 5)
	for i := range transactions {
		transactions[i] = manager.NewSession(1, func() time.Duration { return 0 }).NewTransaction()
		blockers[i] = table.LockInOrder(0, Holder{Tx: &transactions[i]}, ForUpdate, true)
	}
	for next := 1; next < len(transactions); next++ {
		transactions[next-1].ReleaseAfter(Savepoint{})
		if table.LockInOrder(0, Holder{Tx: &transactions[next-1]}, ForUpdate, false) == nil {
			t.Fatalf("a new request overtook waiter %d", next)
		}
		if table.LockInOrder(0, Holder{Tx: &transactions[next]}, ForUpdate, true) != nil {
			t.Fatalf("waiter %d was not granted the lock", next)
		}
		for i := next; i < len(transactions); i++ {
			if isWoken := isClosed(blockers[i].edges[0].done); isWoken != (i == next) {
				t.Errorf("after %d releases, waiter %d has isWoken = %t", next, i, isWoken)
			}
		}
	}
}
