package transaction

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/table"
)

const (
	// retryDelay precedes another attempt on a table that lacked memory or failed.
	retryDelay = time.Second
	// passTimeout limits a session's wait for a pass over all tables.
	passTimeout = 5 * time.Second
	// A garbage collection follows the release of minCollectedBytes, so that the memory metrics fall on an idle server.
	// It is delayed by collectionDelay, and by collectionBackoff times the duration of the previous one.
	minCollectedBytes = 1 << 20
	collectionDelay   = 200 * time.Millisecond
	collectionBackoff = 100
)

type tableRef struct{ database, table catalog.OID }

// compactor merges deltas and reclaims dead rows in a background goroutine.
type compactor struct {
	cluster *Cluster
	logger  *slog.Logger
	wakeup  chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// queue has the earliest time of the next attempt on each table.
	queue map[tableRef]time.Time
	// passDone, if not nil, is closed after the next pass over all tables.
	passDone  chan struct{}
	isStarted bool
	// collectionTime is the time of the next garbage collection, or zero. It is never before nextCollectionTime.
	collectionTime, nextCollectionTime time.Time

	// lastOriginal, which only the goroutine uses, is a chunk that the last step with scarce memory has replaced.
	lastOriginal weak.Pointer[column.Chunk]
	throttle     throttle

	compactionCount, mergeCount, failureCount atomic.Int64
}

// CompactionStats describes the dead rows of a cluster, and the compactor's work since the start.
type CompactionStats struct {
	DeadRowCount int64
	// MergeCount counts the steps that have merged deltas into their chunks.
	CompactionCount, MergeCount, FailureCount int64
}

// CompactionStats returns the current statistics. It visits every table.
func (c *Cluster) CompactionStats() CompactionStats {
	stats := CompactionStats{
		CompactionCount: c.compactor.compactionCount.Load(), MergeCount: c.compactor.mergeCount.Load(),
		FailureCount: c.compactor.failureCount.Load(),
	}
	c.visitTables(func(_ tableRef, v *table.Version) { stats.DeadRowCount += int64(v.DeadRowCount()) })
	return stats
}

func (c *Cluster) visitTables(visit func(tableRef, *table.Version)) {
	for database, db := range c.published.Load().databases.scanEntries() {
		for oid, v := range db.tables.scanEntries() {
			visit(tableRef{database, oid}, v)
		}
	}
}

func (c *compactor) init(cluster *Cluster, logger *slog.Logger) {
	c.cluster, c.logger = cluster, cmp.Or(logger, slog.New(slog.DiscardHandler))
	c.wakeup = make(chan struct{}, 1)
	c.queue = map[tableRef]time.Time{}
	c.cancel = func() {}
}

func (c *compactor) start() {
	c.cluster.visitTables(c.scheduleIfNeeded)
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(context.Background())
	c.update(func() { c.isStarted = true })
	c.running.Go(func() { c.run(ctx) })
}

func (c *compactor) stop() {
	c.update(func() { c.isStarted = false })
	c.cancel()
	c.running.Wait()
}

// update calls change under c.mu, and wakes the goroutine.
func (c *compactor) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	select {
	case c.wakeup <- struct{}{}:
	default:
	}
}

// scheduleIfNeeded queues the table ref if its version v, which may be nil, needs a merge or a compaction.
func (c *compactor) scheduleIfNeeded(ref tableRef, v *table.Version) {
	if !v.NeedsMerge() && !v.NeedsCompaction() {
		return
	}
	c.mu.Lock()
	_, isQueued := c.queue[ref]
	c.mu.Unlock()
	if !isQueued {
		c.update(func() { c.queue[ref] = time.Now() })
	}
}

// reportGarbage schedules a garbage collection if enough stored bytes may have become unreachable.
func (c *compactor) reportGarbage(bytes int64) {
	if bytes < minCollectedBytes {
		return
	}
	c.update(func() {
		if c.collectionTime.IsZero() {
			c.collectionTime = time.Now().Add(max(collectionDelay, time.Until(c.nextCollectionTime)))
		}
	})
}

// waitForPass requests a pass over all tables and waits for it, at most passTimeout: the compactor may need a latch
// that the caller holds.
func (c *compactor) waitForPass() {
	var done chan struct{}
	c.update(func() {
		if c.isStarted && c.passDone == nil {
			c.passDone = make(chan struct{})
		}
		done = c.passDone
	})
	if done != nil {
		select {
		case <-done:
		case <-time.After(passTimeout):
		}
	}
}

// dequeueTask removes and returns the task that is due first. If none is due yet, it returns nil and the time until one
// is.
func (c *compactor) dequeueTask(ctx context.Context) (task func(), delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if done := c.passDone; done != nil {
		c.passDone = nil
		return func() {
			defer close(done)
			for _, ref := range c.cluster.listTables() {
				c.maintainTable(ctx, ref)
			}
		}, 0
	}
	delay = time.Hour
	if !c.collectionTime.IsZero() {
		if delay = time.Until(c.collectionTime); delay <= 0 {
			c.collectionTime = time.Time{}
			return c.collectGarbage, 0
		}
	}
	var first tableRef
	for ref, startTime := range c.queue {
		if wait := time.Until(startTime); wait < delay {
			first, delay = ref, wait
		}
	}
	if delay > 0 {
		return nil, delay
	}
	delete(c.queue, first)
	return func() { c.maintainTable(ctx, first) }, 0
}

// listTables returns references only, so that the caller retains no version.
func (c *Cluster) listTables() (refs []tableRef) {
	c.visitTables(func(ref tableRef, _ *table.Version) { refs = append(refs, ref) })
	return refs
}

func (c *compactor) collectGarbage() {
	startTime := time.Now()
	accounting.CollectGarbage()
	c.update(func() { c.nextCollectionTime = time.Now().Add(collectionBackoff * time.Since(startTime)) })
}

func (c *compactor) run(ctx context.Context) {
	for ctx.Err() == nil {
		task, delay := c.dequeueTask(ctx)
		if task != nil {
			task()
			continue
		}
		select {
		case <-ctx.Done():
		case <-c.wakeup:
		case <-time.After(delay):
		}
	}
}
