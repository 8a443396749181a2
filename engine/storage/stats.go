package storage

import (
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/engine/storage/transaction"
)

// counters contains the cumulative WAL and checkpoint statistics since the directory was opened.
type counters struct {
	recordCount, byteCount, syncNanos                       atomic.Int64
	checkpointCount, failedCheckpointCount, checkpointNanos atomic.Int64
}

func (c *counters) countCheckpoint(startTime time.Time, err error) {
	c.checkpointNanos.Add(int64(time.Since(startTime)))
	if err == nil {
		c.checkpointCount.Add(1)
	} else {
		c.failedCheckpointCount.Add(1)
	}
}

// Stats implements transaction.WAL.
func (m *manager) Stats() transaction.WALStats {
	c := &m.counters
	return transaction.WALStats{
		RecordCount:           c.recordCount.Load(),
		ByteCount:             c.byteCount.Load(),
		SyncWait:              time.Duration(c.syncNanos.Load()),
		LogSize:               m.log.Load().State().Size,
		CheckpointCount:       c.checkpointCount.Load(),
		FailedCheckpointCount: c.failedCheckpointCount.Load(),
		CheckpointTime:        time.Duration(c.checkpointNanos.Load()),
	}
}
