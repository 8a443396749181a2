package storage

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/engine/storage/checkpoint"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

const (
	// backgroundInterval is the period of the background tasks, and so the delay before an asynchronous commit is
	// synced.
	backgroundInterval = 200 * time.Millisecond
	// A checkpoint starts when the log file, with its bulk files, reaches maxLogBytes or maxLogRecords. That bounds the
	// recovery time.
	maxLogBytes          = 64 << 20
	maxLogRecords        = 200_000
	checkpointRetryDelay = 5 * time.Second
)

// manager implements transaction.WAL with log files and checkpoints.
// An LSN is an offset in the current log file, which is rotated only while commits are paused.
type manager struct {
	dir       datadir.Directory
	cluster   *transaction.Cluster
	logger    *slog.Logger
	log       atomic.Pointer[wal.Writer]
	bulkFiles *wal.BulkFiles
	// hasLogGap is true if the previous log file may have lost records. The current one must then stay empty until a
	// checkpoint is durable.
	hasLogGap atomic.Bool
	counters  counters

	stopTasks context.CancelFunc
	tasks     sync.WaitGroup

	checkpointMu sync.Mutex
	checkpoints  *checkpoint.Store
}

func (m *manager) startBackgroundTasks() {
	var ctx context.Context
	ctx, m.stopTasks = context.WithCancel(context.Background())
	flushFailures := failureLog{logger: m.logger, message: "a background flush of the WAL failed"}
	m.startPeriodicTask(ctx, func() time.Duration {
		if err := m.log.Load().Flush(); err != nil { // the writer retains the error, which triggers a checkpoint
			flushFailures.reportFailure(err)
		}
		return backgroundInterval
	})
	checkpointFailures := failureLog{logger: m.logger, message: "a background checkpoint failed"}
	m.startPeriodicTask(ctx, func() time.Duration {
		if err := m.runCheckpoint(m.needsCheckpoint); err != nil {
			checkpointFailures.reportFailure(err)
			return checkpointRetryDelay
		}
		return backgroundInterval
	})
}

// startPeriodicTask runs task repeatedly until ctx is cancelled. task returns the delay before its next run.
func (m *manager) startPeriodicTask(ctx context.Context, task func() time.Duration) {
	m.tasks.Go(func() {
		for timer := time.NewTimer(backgroundInterval); ; timer.Reset(task()) {
			select {
			case <-ctx.Done():
				return
			case <-timer.C:
			}
		}
	})
}

func (m *manager) hasLogFailed() bool { return m.hasLogGap.Load() || m.log.Load().State().Err != nil }

// hasIncompleteCheckpoint reports whether the log was rotated for a checkpoint that did not become durable.
func (m *manager) hasIncompleteCheckpoint() bool {
	return m.log.Load().Number() != m.checkpoints.FirstLog()
}

func (m *manager) needsCheckpoint() bool {
	state := m.log.Load().State()
	return m.hasLogFailed() || m.hasIncompleteCheckpoint() || state.Size >= maxLogBytes ||
		state.RecordCount >= maxLogRecords
}

func (m *manager) hasChanges() bool {
	return m.needsCheckpoint() || m.log.Load().State().RecordCount > 0
}

// EnsureWritable implements transaction.WAL. It replaces a failed log file by writing a checkpoint.
func (m *manager) EnsureWritable() error {
	if !m.hasLogFailed() {
		return nil
	}
	return m.runCheckpoint(m.hasLogFailed)
}

// EncodeTables implements transaction.WAL.
func (m *manager) EncodeTables(changes []table.Change) (*wal.EncodedTables, error) {
	encoded, err := m.bulkFiles.EncodeTables(changes)
	return encoded, datadir.WrapIOError(err)
}

// Append implements transaction.WAL.
func (m *manager) Append(r *wal.Record) (int64, error) {
	if m.hasLogGap.Load() {
		return 0, datadir.WrapIOError(errors.New("the WAL has failed, and no checkpoint has succeeded since"))
	}
	log := m.log.Load()
	previousSize := log.State().Size
	lsn, err := log.Append(r)
	if err == nil {
		m.counters.recordCount.Add(1)
		m.counters.byteCount.Add(log.State().Size - previousSize)
	}
	return lsn, datadir.WrapIOError(err)
}

// Sync implements transaction.WAL.
func (m *manager) Sync(lsn int64) error {
	startTime := time.Now()
	err := m.log.Load().Sync(lsn)
	m.counters.syncNanos.Add(int64(time.Since(startTime)))
	return datadir.WrapIOError(err)
}

// WriteCheckpoint implements transaction.WAL.
func (m *manager) WriteCheckpoint() error { return m.runCheckpoint(m.hasChanges) }

// Close implements transaction.WAL. It writes a checkpoint, so that the next start has no records to replay.
func (m *manager) Close() error {
	m.stopTasks()
	m.tasks.Wait()
	return errors.Join(m.WriteCheckpoint(), datadir.WrapIOError(m.log.Load().Close(false)), m.dir.Close())
}

// runCheckpoint writes a checkpoint if isNeeded, which it calls under checkpointMu, returns true.
func (m *manager) runCheckpoint(isNeeded func() bool) error {
	m.checkpointMu.Lock()
	defer m.checkpointMu.Unlock()
	if !isNeeded() {
		return nil
	}
	startTime := time.Now()
	image, err := m.cluster.CaptureImage(m.rotateLog)
	if err == nil {
		err = m.checkpoints.Write(image, m.log.Load().Number())
	}
	m.counters.countCheckpoint(startTime, err)
	if err == nil {
		m.hasLogGap.Store(false)
		m.bulkFiles.RemoveObsolete(m.checkpoints.FirstLog())
	}
	return datadir.WrapIOError(err)
}

// rotateLog switches to a new log file, unless the current one is empty, has no error and has the current format.
func (m *manager) rotateLog() error {
	old := m.log.Load()
	if state := old.State(); state.RecordCount == 0 && state.Err == nil && old.HasCurrentFormat() {
		return nil
	}
	next, err := wal.Create(m.dir, old.Number()+1)
	if err != nil {
		return err
	}
	if old.Close(true) != nil {
		m.hasLogGap.Store(true)
	}
	m.log.Store(next)
	return nil
}
