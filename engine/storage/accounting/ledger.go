// Package accounting charges stored data to the memory budget for as long as it is reachable.
//
// Table versions share chunks, dictionaries and indexes, and any snapshot or cloned database may keep one alive. So
// their charge ends when the garbage collector frees them, and memory that only an old snapshot retains is counted.
package accounting

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/coppicedb/coppice/sql/memory"
)

// Ledger is the stored memory of one cluster. It is safe for concurrent use. A nil Ledger charges nothing.
type Ledger struct {
	budget *memory.Budget
	root   *memory.Budget

	mu       sync.Mutex
	isClosed bool
}

// NewLedger returns a ledger that charges a child of root, which may be nil.
func NewLedger(root *memory.Budget) *Ledger { return &Ledger{budget: root.NewChild(), root: root} }

// Used returns the charged bytes, including garbage that has not been collected yet.
func (l *Ledger) Used() int64 { return l.budget.Used() }

// Limit returns the memory limit in bytes, or 0 if there is none.
func (l *Ledger) Limit() int64 {
	if l == nil || l.root == nil {
		return 0
	}
	return l.root.Limit()
}

// CheckCapacity is memory.Budget.CheckCapacity. It may reclaim memory, and so wait for a compaction.
func (l *Ledger) CheckCapacity(bytes, reservedBytes int64) error {
	if l == nil {
		return nil
	}
	return l.budget.CheckCapacity(bytes, reservedBytes)
}

// ComputeSpareBytes returns the bytes that can be allocated before total usage reaches percent of the limit.
func (l *Ledger) ComputeSpareBytes(percent int64) int64 {
	const unlimited = 1 << 60
	if l.Limit() == 0 {
		return unlimited
	}
	return l.Limit()/100*percent - l.root.Used()
}

// PrepareCopy precedes an allocation of bytes that must not wait for a compaction. If the heap is at the runtime's
// limit, it first returns the garbage to the system, which the runtime would do only afterwards.
func (l *Ledger) PrepareCopy(bytes int64) {
	if l.Limit() > 0 {
		l.root.CheckHeapPeriodically(bytes)
	}
}

// IsMemoryLow reports whether total usage is high enough that small amounts of memory are worth reclaiming.
func (l *Ledger) IsMemoryLow() bool {
	const lowMemoryPercent = 75
	return l.ComputeSpareBytes(lowMemoryPercent) < 0
}

// Close releases all charges. Later changes to accounts have no effect.
func (l *Ledger) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isClosed = true
	l.budget.Close()
}

// Account is the charge for one object. A nil Account charges nothing.
type Account struct {
	ledger *Ledger
	bytes  int64
}

// NewAccount returns an empty account of l that is released when owner becomes unreachable.
func NewAccount[T any](l *Ledger, owner *T) *Account {
	if l == nil {
		return nil
	}
	a := &Account{ledger: l}
	runtime.AddCleanup(owner, func(a *Account) { a.SetSize(0) }, a)
	return a
}

// SetSize records the current size of the owner. It cannot fail, because the memory is already allocated.
func (a *Account) SetSize(bytes int64) {
	if a == nil {
		return
	}
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isClosed {
		l.budget.Release(a.bytes - bytes)
	}
	a.bytes = bytes
}

// minChargedSize is the size in bytes below which a LazyAccount is not worth its cleanup.
const minChargedSize = 1024

// LazyAccount is an account that is created when it first reaches minChargedSize. Its owner is the object that contains
// it. The zero value is ready for use.
type LazyAccount struct {
	mu      sync.Mutex
	account *Account
}

// SetSize records the current size of the owner in l.
func (a *LazyAccount) SetSize(l *Ledger, bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.account == nil && bytes >= minChargedSize {
		a.account = NewAccount(l, a)
	}
	a.account.SetSize(bytes)
}

// CollectGarbage runs the garbage collector, and waits until the accounts of unreachable objects are released.
func CollectGarbage() {
	const cleanupTimeout = time.Second
	runtime.GC()
	samples := []metrics.Sample{{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"}}
	metrics.Read(samples)
	queuedCount := samples[0].Value.Uint64()
	for start := time.Now(); samples[1].Value.Uint64() < queuedCount && time.Since(start) < cleanupTimeout; {
		time.Sleep(50 * time.Microsecond)
		metrics.Read(samples)
	}
}
