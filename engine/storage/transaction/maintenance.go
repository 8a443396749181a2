package transaction

import (
	"context"
	"errors"
	"time"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// A step copies chunks, whose originals stay allocated until the snapshots that share them end. So once memory is
// scarce, steps are small and each waits for the previous one's originals to be freed.
const (
	// maxMaintenanceSteps bounds the steps on one table before the other tables get their turn.
	maxMaintenanceSteps = 256
	// Memory is scarce above ampleMemoryPercent of the limit. A step then copies up to 1/stepDivisor of the limit.
	ampleMemoryPercent = 60
	stepDivisor        = 16
	// Above column.MergeLimitPercent a step copies one chunk or segment, up to overcommitPercent of the limit,
	// unless the originals of the previous step are still retained.
	overcommitPercent = 108
	// The wait for the originals doubles from minReleaseWait to maxReleaseWait.
	minReleaseWait = 5 * time.Millisecond
	maxReleaseWait = 80 * time.Millisecond
)

// computeAllowance returns the memory that the next step may use.
func (c *compactor) computeAllowance() table.Allowance {
	ledger := c.cluster.ledger
	spareBytes := ledger.ComputeSpareBytes(column.MergeLimitPercent)
	allowance := table.Allowance{
		StepBytes: max(ledger.ComputeSpareBytes(ampleMemoryPercent), min(spareBytes, ledger.Limit()/stepDivisor)),
		MaxBytes:  spareBytes,
	}
	if c.lastOriginal.Value() == nil {
		allowance.MaxBytes = ledger.ComputeSpareBytes(overcommitPercent)
	}
	return allowance
}

// waitForRelease reports whether c.lastOriginal is freed soon.
func (c *compactor) waitForRelease() bool {
	for wait := minReleaseWait; ; wait *= 2 {
		if accounting.CollectGarbage(); c.lastOriginal.Value() == nil {
			return true
		}
		if wait > maxReleaseWait {
			return false
		}
		time.Sleep(wait)
	}
}

// maintainTable merges the large deltas of the table ref and compacts it. It queues the table again if work remains.
func (c *compactor) maintainTable(ctx context.Context, ref tableRef) {
	compactionCount := c.compactionCount.Load()
	isComplete, err := c.runSteps(ctx, func(a table.Allowance) (table.Progress, error) { return c.mergeDeltas(ref, a) })
	if err == nil {
		var isCompacted bool
		isCompacted, err = c.runSteps(ctx, func(a table.Allowance) (table.Progress, error) {
			return c.compactTable(ctx, ref, a)
		})
		isComplete = isComplete && isCompacted
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errSuperseded) {
		c.failureCount.Add(1)
		c.logger.Error("compaction failed", "database", ref.database, "table", ref.table, "error", err)
	}
	// While the table is queued, commits do not schedule it again.
	v := c.cluster.published.Load().getDatabase(ref.database).tables.get(ref.table)
	hasUnprofitableDeadRows := c.compactionCount.Load() == compactionCount && v.HasEnoughDeadRows()
	if !isComplete || err != nil || hasUnprofitableDeadRows && c.cluster.ledger.IsMemoryLow() {
		c.update(func() { c.queue[ref] = time.Now().Add(retryDelay) })
	}
}

// runSteps repeats step until it is complete, or until snapshots retain the memory that it needs.
func (c *compactor) runSteps(
	ctx context.Context, step func(table.Allowance) (table.Progress, error),
) (isComplete bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = pgerr.NewInternal("compaction failed unexpectedly: %v", cause)
		}
	}()
	ledger, hasCollected := c.cluster.ledger, false
	for range maxMaintenanceSteps {
		result, err := step(c.computeAllowance())
		switch {
		case err != nil || ctx.Err() != nil || !result.HasResult && (result.IsComplete || hasCollected):
			return result.IsComplete, err
		case !result.HasResult:
			accounting.CollectGarbage()
		case ledger.ComputeSpareBytes(ampleMemoryPercent) < 0:
			if c.lastOriginal = result.Original; !c.waitForRelease() && !result.IsComplete &&
				ledger.ComputeSpareBytes(column.MergeLimitPercent) < ledger.Limit()/stepDivisor {
				return false, nil
			}
		}
		if hasCollected = !result.HasResult; result.IsComplete {
			return true, nil
		}
	}
	return false, nil
}

var errSuperseded = errors.New("the table has been redefined during its compaction")

// runLatched calls run with the latest version of the table ref, under its commit latch. If run returns a version, that
// replaces the latest one. runLatched does nothing if the table does not exist.
func (c *compactor) runLatched(ref tableRef, run func(latest *table.Version) (*table.Version, error)) error {
	next, err := c.appendReplacement(ref, run)
	if next == nil {
		return err
	}
	return c.cluster.publishCommit(next)
}

func (c *compactor) appendReplacement(
	ref tableRef, run func(latest *table.Version) (*table.Version, error),
) (*clusterSnapshot, error) {
	getLatest := func() *table.Version { return c.cluster.head.Load().getDatabase(ref.database).tables.get(ref.table) }
	latest := getLatest()
	if latest == nil {
		return nil, nil
	}
	heap := latest.Heap()
	heap.CommitLatch.Lock()
	defer heap.CommitLatch.Unlock()
	if latest = getLatest(); latest == nil || latest.Heap() != heap {
		return nil, errSuperseded
	}
	replacement, err := run(latest)
	if replacement == nil || err != nil {
		return nil, err
	}
	return c.cluster.appendCommit(true, nil, func(next *clusterSnapshot) error {
		db := next.getDatabase(ref.database)
		if db.tables.get(ref.table) != latest {
			return errSuperseded
		}
		next.databases = next.databases.withValue(ref.database, db.withTable(ref.table, replacement))
		return nil
	})
}

func (c *compactor) mergeDeltas(ref tableRef, allowance table.Allowance) (table.Progress, error) {
	result := table.Progress{IsComplete: true}
	err := c.runLatched(ref, func(latest *table.Version) (merged *table.Version, err error) {
		merged, result, err = latest.MergeDeltas(allowance)
		return merged, err
	})
	if err == nil && result.HasResult {
		c.mergeCount.Add(1)
	}
	return result, err
}

// compactTable runs one table.Compaction.
func (c *compactor) compactTable(
	ctx context.Context, ref tableRef, allowance table.Allowance,
) (result table.Progress, err error) {
	var compaction *table.Compaction
	err = c.runLatched(ref, func(latest *table.Version) (*table.Version, error) {
		if latest.NeedsCompaction() {
			compaction = table.StartCompaction(latest)
		}
		return nil, nil
	})
	if compaction == nil {
		return table.Progress{IsComplete: true}, err
	}
	defer compaction.Close()
	definition := c.cluster.published.Load().getDatabase(ref.database).catalog.FindTable(ref.table)
	result, err = compaction.CopyRows(ctx, definition, allowance)
	if err != nil || !result.HasResult {
		return result, err
	}
	if err := compaction.CatchUp(); err != nil {
		return result, err
	}
	err = c.runLatched(ref, func(latest *table.Version) (*table.Version, error) {
		compacted, err := compaction.Finish(latest)
		if compacted == nil && err == nil {
			err = errSuperseded
		}
		return compacted, err
	})
	if err == nil {
		c.compactionCount.Add(1)
		c.reportGarbage(compaction.SourceSize())
	}
	return result, err
}
