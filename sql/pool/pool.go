// Package pool recycles scratch objects that may keep stale references to stored data.
//
// A [sync.Pool] in constant use never drops an object, so such a reference would keep a dead table version in memory
// indefinitely. Clearing every buffer after each use would cost more than a small query. A [Pool] instead drops each
// object once a garbage collection has completed since its allocation.
package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// cycleCount increases after garbage collections.
var cycleCount atomic.Uint64

func init() { countNextCycle(struct{}{}) }

func countNextCycle(struct{}) {
	cycleCount.Add(1)
	// The sentinel contains a pointer, because the runtime may combine small objects without one.
	runtime.AddCleanup(new(*byte), countNextCycle, struct{}{})
}

// Stamp records when an object was allocated. The element type of a Pool embeds it.
type Stamp struct{ cycle uint64 }

func (s *Stamp) getStamp() *Stamp { return s }

type stamped[T any] interface {
	*T
	getStamp() *Stamp
}

// Pool is a set of reusable objects of type T. Its zero value is ready for concurrent use.
type Pool[T any, P stamped[T]] struct{ items sync.Pool }

// Get returns a recycled object, or a new zero one.
func (p *Pool[T, P]) Get() P {
	cycle := cycleCount.Load()
	item, ok := p.items.Get().(P)
	if !ok || item.getStamp().cycle != cycle {
		item = new(T)
		item.getStamp().cycle = cycle
	}
	return item
}

// Put returns item, which Get has returned, to the pool.
func (p *Pool[T, P]) Put(item P) { p.items.Put(item) }
