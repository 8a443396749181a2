package memory

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"
)

// Large working arrays are recycled between statements. Newly allocated memory costs a page fault every 4 KB, which
// exceeds the time that most operators spend on the rows in it.
const (
	minRecycledSize = 8 << 10
	maxRecycledSize = 1 << 30
	// Sizes are rounded up to one of 1<<classStepBits size classes between two powers of two.
	classStepBits  = 2
	sizeClassCount = 32 << classStepBits

	// Blocks of at least minCachedSize stay in blockCache for at least cacheRetention. Smaller ones go to a sync.Pool,
	// which is lock-free but is emptied by the garbage collector, possibly several times during one large statement.
	minCachedSize  = 256 << 10
	cacheRetention = 3 * time.Second
)

// block is an allocation of one size class that can be recycled.
type block struct {
	data  unsafe.Pointer
	class int
	size  int
}

func computeSizeClass(bytes int) (class, size int) {
	shift := bits.Len(uint(bytes-1)) - 1 - classStepBits
	steps := (bytes-1)>>shift + 1
	return shift<<classStepBits + steps, steps << shift
}

var (
	smallBlockPools [sizeClassCount]sync.Pool
	blockCache      struct {
		sync.Mutex
		// A block that is still in old when the timer fires has been unused for cacheRetention.
		young, old [sizeClassCount][]unsafe.Pointer
		timer      *time.Timer
	}
)

// acquireBlock returns a recycled block, or else a new zeroed one. isReused is set for a recycled block.
func acquireBlock(class, size int) (b block, isReused bool) {
	b = block{class: class, size: size}
	if size >= minCachedSize {
		b.data = popCachedBlock(class)
	} else if first, ok := smallBlockPools[class].Get().(*uint64); ok {
		b.data = unsafe.Pointer(first)
	}
	if b.data != nil {
		return b, true
	}
	words := make([]uint64, size/8)
	PreferHugePages(words)
	b.data = unsafe.Pointer(&words[0])
	return b, false
}

func popCachedBlock(class int) (data unsafe.Pointer) {
	blockCache.Lock()
	defer blockCache.Unlock()
	for _, list := range []*[]unsafe.Pointer{&blockCache.young[class], &blockCache.old[class]} {
		if n := len(*list); n > 0 {
			data = (*list)[n-1]
			*list = slices.Delete(*list, n-1, n)
			break
		}
	}
	return data
}

func (b block) recycle() {
	if b.size < minCachedSize {
		smallBlockPools[b.class].Put((*uint64)(b.data))
		return
	}
	blockCache.Lock()
	defer blockCache.Unlock()
	blockCache.young[b.class] = append(blockCache.young[b.class], b.data)
	if blockCache.timer == nil {
		blockCache.timer = time.AfterFunc(cacheRetention, expireCachedBlocks)
	}
}

// expireCachedBlocks evicts the blocks unused for cacheRetention. When the cache becomes empty it forces a collection,
// which an idle server would not start.
func expireCachedBlocks() {
	hasBlocks := func(list []unsafe.Pointer) bool { return len(list) > 0 }
	blockCache.Lock()
	blockCache.old, blockCache.young = blockCache.young, [sizeClassCount][]unsafe.Pointer{}
	isEmpty := !slices.ContainsFunc(blockCache.old[:], hasBlocks)
	if isEmpty {
		blockCache.timer = nil
	} else {
		blockCache.timer.Reset(cacheRetention)
	}
	blockCache.Unlock()
	if isEmpty {
		runtime.GC()
	}
}

// clearBlockCache evicts all cached blocks, so that the garbage collector can free them.
func clearBlockCache() {
	blockCache.Lock()
	defer blockCache.Unlock()
	clear(blockCache.young[:])
	clear(blockCache.old[:])
}
