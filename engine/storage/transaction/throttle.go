package transaction

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/column"
)

// When memory is low, committers wait for the compactor instead of outrunning it and failing. They wait after the
// commit, because a running statement would retain the chunks that the compactor replaces.
const (
	// A committer waits for a pass after each 1/throttleDivisor of the limit that has been written.
	throttleDivisor = 32
	// Above stallPercent of the limit, committers wait until the compactor has made no step for maxStallTime.
	stallPercent      = column.MergeLimitPercent + 1
	maxStallTime      = 10 * time.Second
	stallPollInterval = 50 * time.Millisecond
)

// throttle is the state of the backpressure on writers.
type throttle struct {
	// mu is held by the one committer that waits for the compactor. The others wait for it.
	mu sync.Mutex
	// writtenBytes counts the bytes written, while memory was low, since the last pass.
	writtenBytes atomic.Int64
	// isFutile is set after a stall that has not freed enough memory, until usage falls.
	isFutile atomic.Bool
}

// throttleWriter follows a commit of writtenBytes.
func (c *compactor) throttleWriter(writtenBytes int64) {
	t, ledger := &c.throttle, c.cluster.ledger
	if t.isFutile.Load() && ledger.ComputeSpareBytes(column.MergeLimitPercent) > 0 {
		t.isFutile.Store(false)
	}
	if writtenBytes == 0 || !ledger.IsMemoryLow() {
		return
	}
	t.writtenBytes.Add(writtenBytes)
	needsPass := func() bool { return t.writtenBytes.Load() >= ledger.Limit()/throttleDivisor }
	needsStall := func() bool { return ledger.ComputeSpareBytes(stallPercent) < 0 && !t.isFutile.Load() }
	if !needsPass() && !needsStall() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if needsPass() {
		c.waitForPass()
		t.writtenBytes.Store(0)
	}
	stepCount := c.countSteps()
	for deadline := time.Now().Add(maxStallTime); needsStall(); {
		if accounting.CollectGarbage(); !needsStall() {
			break
		}
		if c.waitForPass(); !needsStall() {
			break
		}
		if c.countSteps() > stepCount {
			stepCount, deadline = c.countSteps(), time.Now().Add(maxStallTime)
		}
		if c.isIdle() || time.Now().After(deadline) {
			t.isFutile.Store(true)
			break
		}
		time.Sleep(stallPollInterval)
	}
}

func (c *compactor) countSteps() int64 { return c.compactionCount.Load() + c.mergeCount.Load() }

// isIdle reports whether no table waits for a merge or a compaction.
func (c *compactor) isIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue) == 0 || !c.isStarted
}
