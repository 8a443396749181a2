package lock

import (
	"context"
	"slices"
)

// Advisory identifies an advisory lock in the session's database.
type Advisory struct {
	Key int64
	// Pair is true if Key consists of two 32-bit keys, which have a separate key space.
	Pair   bool
	Shared bool
}

func (s *Session) newAdvisoryLock(a Advisory) Lock {
	lock := Lock{lockKey{s.database, advisorySpace, a.Key}, Exclusive}
	if a.Pair {
		lock.key.space = advisoryPairSpace
	}
	if a.Shared {
		lock.mode = Share
	}
	return lock
}

// AcquireAdvisory takes a session-level lock. Each acquisition needs a separate ReleaseAdvisory.
// If nowait is true, it returns false instead of waiting.
func (s *Session) AcquireAdvisory(ctx context.Context, a Advisory, nowait bool) (bool, error) {
	requested := s.newAdvisoryLock(a)
	granted, err := s.acquire(ctx, requested, nowait)
	if granted {
		s.advisoryLocks = append(s.advisoryLocks, requested)
	}
	return granted, err
}

// AcquireAdvisory takes a transaction-level lock. If nowait is true, it returns false instead of waiting.
func (tx *Transaction) AcquireAdvisory(ctx context.Context, a Advisory, nowait bool) (bool, error) {
	return tx.Acquire(ctx, tx.session.newAdvisoryLock(a), nowait)
}

// ReleaseAdvisory releases one session-level acquisition of a. It returns false if there is none.
func (s *Session) ReleaseAdvisory(a Advisory) bool {
	index := slices.Index(s.advisoryLocks, s.newAdvisoryLock(a))
	if index >= 0 {
		s.release(s.advisoryLocks[index])
		s.advisoryLocks = slices.Delete(s.advisoryLocks, index, index+1)
	}
	return index >= 0
}

// ReleaseAllAdvisory releases all session-level advisory locks.
func (s *Session) ReleaseAllAdvisory() {
	s.release(s.advisoryLocks...)
	s.advisoryLocks = nil
}
