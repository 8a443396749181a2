package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minGCHeadroom is the minimum heap growth in bytes between two collections.
const minGCHeadroom = 64 << 20

// TuneGarbageCollector tunes the whole process's garbage collector to a heap that is mostly table data.
//
// By default the heap doubles between collections, on the assumption that their cost is proportional to its size.
// Tables contain no pointers and are not scanned, so that would only double the resident memory and make allocations
// miss the CPU caches.
func TuneGarbageCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	// The runtime applies the GC percentage to a heap size of at least 4 MB.
	live, scanned := max(samples[0].Value.Uint64(), 4<<20), samples[1].Value.Uint64()
	debug.SetGCPercent(int(100 * max(minGCHeadroom, live/8, 2*scanned) / live))
	// The cleanup of this unreachable object runs after the next collection, and repeats the tuning.
	runtime.AddCleanup(new([2]*byte), func(struct{}) { TuneGarbageCollector() }, struct{}{})
}
