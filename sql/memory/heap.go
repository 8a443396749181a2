package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// heapChecksPerLimit is the number of heap checks per limit bytes reserved. Work such as arithmetic on long
	// numerics produces ten times as much garbage as it reserves, faster than the collector frees it.
	heapChecksPerLimit = 256
	// A collection is forced when resident memory exceeds the soft limit by softLimit/overrunDivisor.
	overrunDivisor = 32
	// maxHeapOverrun is the number of bytes by which resident memory may exceed the runtime's soft limit after a
	// collection.
	maxHeapOverrun = 48 << 20
)

var collectionMutex sync.Mutex

// CheckHeap fails with SQLSTATE 53200 if the process's resident heap exceeds the limit. It is for work whose
// allocations are too small and numerous to reserve, such as planning.
func (b *Budget) CheckHeap() error {
	if b = b.findLimitedBudget(); b == nil || b.reclaimHeap(0) {
		return nil
	}
	return newOutOfMemoryError().WithDetail("The statement would exceed the memory limit of %d bytes.", b.limit)
}

// CheckHeapPeriodically calls reclaimHeap once per limit/heapChecksPerLimit bytes, and otherwise returns true. b has a
// limit.
func (b *Budget) CheckHeapPeriodically(bytes int64) bool {
	if b.uncheckedBytes.Add(bytes) < b.limit/heapChecksPerLimit {
		return true
	}
	b.uncheckedBytes.Store(0)
	return b.reclaimHeap(bytes)
}

// reclaimHeap forces a collection if allocating bytes would exceed the runtime's soft limit. Released memory stays
// resident until it is collected, and the runtime starts a collection only after a large allocation has exceeded the
// limit.
//
// It returns false if the limit is still exceeded because of live unreserved memory: intermediate values, or table
// versions that only old snapshots reference.
func (b *Budget) reclaimHeap(bytes int64) bool {
	collectionMutex.Lock()
	defer collectionMutex.Unlock()
	resident, softLimit := readHeapStats()
	if resident+bytes-softLimit <= softLimit/overrunDivisor {
		return true
	}
	clearBlockCache()
	runtime.GC() // pooled arrays survive one collection
	debug.FreeOSMemory()
	resident, _ = readHeapStats()
	return softLimit < b.limit || resident+bytes-softLimit <= maxHeapOverrun
}

// readHeapStats returns the resident memory of the Go runtime and its soft limit, in bytes.
func readHeapStats() (resident, softLimit int64) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/gomemlimit:bytes"},
	}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64()), int64(samples[2].Value.Uint64())
}
