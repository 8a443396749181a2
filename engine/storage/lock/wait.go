package lock

import (
	"context"
	"time"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Blocker has the edges of the wait-for graph from a session that waits for a row lock or a write intent.
type Blocker struct {
	// edges begins with the edge whose end wakes the session.
	edges []waitEdge
	// waiter is the session's queue entry.
	waiter *waiter
}

// IsBypassed reports whether the session has passed the earlier waiters of its queue, to avoid a deadlock.
func (b *Blocker) IsBypassed() bool { return isClosed(b.waiter.bypassed) }

// waitEdge leads to a session that holds a conflicting lock, or to an earlier waiter. It ends when done is closed.
type waitEdge struct {
	target *Session
	done   <-chan struct{}
	// earlier is the queue entry of target, or nil if target held the lock when the edge was created.
	earlier *waiter
}

// newHolderEdge returns an edge to holder. The caller must hold the latch of the RowLockTable in which it found the
// conflict, or it could miss the release.
func newHolderEdge(holder *Transaction) waitEdge {
	s := holder.session
	for {
		if released := s.rowsReleased.Load(); released != nil {
			return waitEdge{target: s, done: *released}
		}
		s.rowsReleased.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

func (s *Session) wakeRowWaiters() {
	if released := s.rowsReleased.Swap(nil); released != nil {
		close(*released)
	}
	for _, signal := range s.grantedSignals {
		close(signal)
	}
	s.grantedSignals = nil
}

// visitBlockers calls visit for each session that s waits for. isGranted is false for one that only precedes s in a
// queue. The caller holds Manager.mu.
func (s *Session) visitBlockers(visit func(blocker *Session, isGranted bool)) {
	if s.request != nil {
		s.request.visitBlockers(visit)
	}
	if s.blocker == nil {
		return
	}
	for _, edge := range s.blocker.edges {
		isGranted := edge.earlier == nil || edge.earlier.isGranted.Load()
		if !isClosed(edge.done) && (isGranted || !isClosed(s.blocker.waiter.bypassed)) {
			visit(edge.target, isGranted)
		}
	}
}

// bypassQueue stops the earlier entries of its queue from blocking s. The caller holds Manager.mu.
func (s *Session) bypassQueue() {
	if r := s.request; r != nil {
		r.bypassesQueue = true
		r.object.grantRequests()
	} else {
		close(s.blocker.waiter.bypassed)
	}
}

// WaitForBlocker returns when b may no longer block the transaction. The caller must then retry.
func (tx *Transaction) WaitForBlocker(ctx context.Context, b *Blocker) error {
	s := tx.session
	var bypassed <-chan struct{}
	if b.edges[0].earlier != nil {
		bypassed = b.waiter.bypassed
	}
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	s.blocker = b
	err := s.waitForSignal(ctx, b.waiter.start, b.edges[0].done, bypassed)
	s.blocker = nil
	return err
}

// waitForSignal waits until done or bypassed, which may be nil, is closed. It fails on a deadlock, when the lock
// timeout has passed since start, or when ctx is cancelled. The caller holds Manager.mu, which is released during the
// wait.
func (s *Session) waitForSignal(ctx context.Context, start time.Time, done, bypassed <-chan struct{}) error {
	if err := s.resolveCycles(); err != nil {
		return err
	}
	s.manager.mu.Unlock()
	defer s.manager.mu.Lock()
	var expired <-chan time.Time
	if timeout := s.getTimeout(); timeout > 0 {
		expired = time.After(timeout - time.Since(start))
	}
	select {
	case <-done:
		return nil
	case <-bypassed:
		return nil
	case <-expired:
		return pgerr.New(pgerr.LockNotAvailable, "canceling statement due to lock timeout")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// resolveCycles breaks each cycle through s that is due to the order of a queue, and fails if there is any other.
// Only a new edge can create a cycle in the wait-for graph, so this check detects every deadlock immediately.
func (s *Session) resolveCycles() error {
	for {
		search := s.newCycleSearch(true)
		if !search.followEdges(s) {
			return nil
		}
		if search.reorderable == nil || s.newCycleSearch(false).followEdges(s) {
			return pgerr.New(pgerr.DeadlockDetected, "deadlock detected").
				WithDetail("This transaction would wait for a lock whose holder is waiting for it.")
		}
		search.reorderable.bypassQueue()
	}
}

// cycleSearch is a depth-first search of the wait-for graph for a cycle through start.
type cycleSearch struct {
	start *Session
	// serial marks the visited sessions.
	serial            uint64
	followsQueueOrder bool
	// reorderable is a session whose edge on the cycle is due only to queue order. Bypassing the queue breaks the
	// cycle.
	reorderable *Session
}

func (s *Session) newCycleSearch(followsQueueOrder bool) *cycleSearch {
	s.manager.searchCount++
	return &cycleSearch{start: s, serial: s.manager.searchCount, followsQueueOrder: followsQueueOrder}
}

func (c *cycleSearch) canReachStart(s *Session) bool {
	return s == c.start || s.lastSearch != c.serial && c.followEdges(s)
}

// followEdges reports whether c.start is reachable from a session that s waits for.
func (c *cycleSearch) followEdges(s *Session) (found bool) {
	s.lastSearch = c.serial
	s.visitBlockers(func(blocker *Session, isGranted bool) {
		if !found && (isGranted || c.followsQueueOrder) && c.canReachStart(blocker) {
			found = true
			if !isGranted {
				c.reorderable = s
			}
		}
	})
	return found
}
