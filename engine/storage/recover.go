package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/checkpoint"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

// recoverCluster replays the checkpoint and the WAL into m.cluster, and opens the last log file for appending.
// It reports whether the cluster has been bootstrapped. It modifies no file until it has read all of them.
func (m *manager) recoverCluster() (bootstrapped bool, err error) {
	names, err := m.dir.List()
	if err != nil {
		return false, datadir.WrapIOError(err)
	}
	m.checkpoints = checkpoint.NewStore(m.dir, names)
	m.bulkFiles = wal.NewBulkFiles(m.dir, names)
	if !slices.Contains(names, datadir.ManifestName) {
		return false, m.initializeDirectory(names)
	}
	needsMigration := false
	replayRecord := func(r *wal.Record) error {
		needsMigration = needsMigration || r.Format < wal.CurrentFormat
		bootstrapped = bootstrapped || len(r.Cluster) > 0
		return m.cluster.Replay(r)
	}
	if err := m.checkpoints.Load(replayRecord); err != nil {
		return false, err
	}
	last, err := wal.Replay(m.dir, m.bulkFiles, m.checkpoints.FirstLog(), replayRecord)
	if err != nil {
		return false, err
	}
	if wal.HasRecordsAfter(m.dir, last.Number(), names) {
		cause := errors.New("the log file is truncated, but a later log file contains records")
		return false, datadir.WrapReadError(m.dir, datadir.LogFiles.FormatName(last.Number()), cause)
	}
	// After a process crash the manifest's directory entry may be unsynced. RemoveObsoleteFiles requires it to be
	// durable.
	if err := m.dir.Sync(); err != nil {
		return false, datadir.WrapIOError(err)
	}
	log, err := wal.Resume(m.dir, last)
	if err != nil {
		return false, datadir.WrapIOError(err)
	}
	m.log.Store(log)
	m.checkpoints.RemoveObsoleteFiles()
	m.bulkFiles.RemoveObsolete(m.checkpoints.FirstLog())
	// The migration is a checkpoint before the first commit, so no record ever depends on a file of an older format.
	if needsMigration {
		if err := m.runCheckpoint(func() bool { return true }); err != nil {
			return false, errors.Join(fmt.Errorf("cannot migrate the data directory to format %d: %w",
				wal.CurrentFormat, err), m.log.Load().Close(false))
		}
	}
	return bootstrapped, nil
}

// initializeDirectory creates the first log file and the checkpoint of an empty cluster.
// It fails if names shows that the directory had a manifest before.
func (m *manager) initializeDirectory(names []string) error {
	if datadir.DataFiles.FindMaxNumber(names) > 0 || datadir.LogFiles.FindMaxNumber(names) > 1 ||
		wal.HasRecordsAfter(m.dir, 0, names) {
		return datadir.WrapReadError(m.dir, datadir.ManifestName, fs.ErrNotExist)
	}
	log, err := wal.Create(m.dir, 1)
	if err != nil {
		return datadir.WrapIOError(err)
	}
	m.log.Store(log)
	if err := m.WriteCheckpoint(); err != nil {
		return errors.Join(err, log.Close(false))
	}
	return nil
}
