// Package memory enforces the server's memory limit. Memory that grows with the input is reserved from a [Budget]
// before it is allocated. Start with budget.go.
package memory

import (
	"sync/atomic"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Budget counts reserved bytes and charges them to its parent as well. It is safe for concurrent use. A nil Budget is
// unlimited.
type Budget struct {
	parent      *Budget
	limit       int64
	used, peak  atomic.Int64
	reclaim     atomic.Pointer[func(bytes int64)]
	allocations allocationList
	// uncheckedBytes counts the bytes reserved since the last heap check.
	uncheckedBytes atomic.Int64
}

// NewBudget returns a root budget. A limit of zero means none.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// NewChild returns a budget for one owner, such as a statement, which must Close it.
func (b *Budget) NewChild() *Budget { return &Budget{parent: b} }

// NewSibling returns a child of b's root budget, for an owner that may outlive the owner of b.
func (b *Budget) NewSibling() *Budget {
	for b != nil && b.parent != nil {
		b = b.parent
	}
	return b.NewChild()
}

// SetReclaimFunc sets the function that evicts caches before a reservation is rejected. Its argument is the number of
// bytes to free.
func (b *Budget) SetReclaimFunc(reclaim func(bytes int64)) { b.reclaim.Store(&reclaim) }

// The last limit/headroomDivisor bytes are available only to small owners, so that a statement with unbounded memory
// use fails before concurrent statements do.
const (
	headroomDivisor = 32
	// An owner is small while it has reserved at most headroom/smallOwnerDivisor bytes.
	smallOwnerDivisor = 4
	// Compaction may exceed the limit by limit/overcommitDivisor bytes, because it frees memory when it completes.
	overcommitDivisor = 10
)

// Reserve reserves bytes, or fails with SQLSTATE 53200 and reserves nothing.
func (b *Budget) Reserve(bytes int64) error { return b.reserveForOwner(bytes, 0) }

// reserveForOwner is Reserve for an owner that has already reserved reservedBytes.
func (b *Budget) reserveForOwner(bytes, reservedBytes int64) error {
	if b == nil {
		return nil
	}
	var used int64
	if b.limit > 0 && bytes > 0 {
		var err error
		if used, err = b.reserveBelowCeiling(bytes, b.computeCeiling(reservedBytes+bytes)); err != nil {
			return err
		}
	} else {
		if err := b.parent.reserveForOwner(bytes, b.used.Load()); err != nil {
			return err
		}
		used = b.used.Add(bytes)
	}
	for peak := b.peak.Load(); used > peak && !b.peak.CompareAndSwap(peak, used); {
		peak = b.peak.Load()
	}
	return nil
}

// computeCeiling returns the maximum total usage allowed for a request that brings its owner to reservedBytes.
func (b *Budget) computeCeiling(reservedBytes int64) int64 {
	if headroom := b.limit / headroomDivisor; reservedBytes > headroom/smallOwnerDivisor {
		return b.limit - headroom
	}
	return b.limit
}

// reserveBelowCeiling reserves bytes and returns the new total. It never adds bytes that it then rejects, which could
// fail concurrent requests.
func (b *Budget) reserveBelowCeiling(bytes, ceiling int64) (int64, error) {
	if err := b.ensureCapacity(bytes, ceiling); err != nil {
		return 0, err
	}
	for used := b.used.Load(); bytes <= ceiling-used; used = b.used.Load() {
		if b.used.CompareAndSwap(used, used+bytes) {
			return used + bytes, nil
		}
	}
	return 0, b.newLimitError(bytes)
}

func (b *Budget) ensureCapacity(bytes, ceiling int64) error {
	if reclaim := b.reclaim.Load(); reclaim != nil && bytes <= ceiling && bytes > ceiling-b.Used() {
		(*reclaim)(b.Used() + bytes - ceiling)
	}
	if bytes > ceiling-b.Used() || !b.CheckHeapPeriodically(bytes) {
		return b.newLimitError(bytes)
	}
	return nil
}

func (b *Budget) newLimitError(bytes int64) error {
	return newOutOfMemoryError().WithDetail("A request for %d bytes would exceed the memory limit of %d bytes.", bytes,
		b.limit)
}

// findLimitedBudget returns b or its nearest ancestor that has a limit, or nil if there is none.
func (b *Budget) findLimitedBudget() *Budget {
	for b != nil && b.limit == 0 {
		b = b.parent
	}
	return b
}

// CheckCapacity fails if bytes are not available to an owner that has already added reservedBytes. It reserves nothing.
// It excludes half of the headroom, so that queries and deletes still run when tables fill the limit.
func (b *Budget) CheckCapacity(bytes, reservedBytes int64) error {
	if b = b.findLimitedBudget(); b == nil || bytes == 0 {
		return nil
	}
	return b.ensureCapacity(bytes, b.computeCeiling(reservedBytes+bytes)-b.limit/headroomDivisor/2)
}

// CanOvercommit reports whether reserving bytes would keep usage within the limit plus the overcommit allowance.
func (b *Budget) CanOvercommit(bytes int64) bool {
	b = b.findLimitedBudget()
	return b == nil || b.Used()+bytes <= b.limit+b.limit/overcommitDivisor
}

func newOutOfMemoryError() *pgerr.Error { return pgerr.New(pgerr.OutOfMemory, "out of memory") }

// Release subtracts bytes from the usage of b and its ancestors.
func (b *Budget) Release(bytes int64) {
	for ; b != nil; b = b.parent {
		b.used.Add(-bytes)
	}
}

// Close releases all remaining reservations and recycles all allocations.
func (b *Budget) Close() {
	if b != nil {
		b.allocations.recycleAll()
		b.Release(b.Used())
	}
}

// Used returns the bytes now reserved.
func (b *Budget) Used() int64 {
	if b == nil {
		return 0
	}
	return b.used.Load()
}

// Peak returns the maximum number of bytes that were reserved simultaneously.
func (b *Budget) Peak() int64 { return b.peak.Load() }

// Limit returns the limit set on b itself, or zero.
func (b *Budget) Limit() int64 { return b.limit }
