// Package storage opens a cluster in a data directory: it runs crash recovery, schedules checkpoints and takes backups.
//
// The directory contains one checkpoint and the WAL of the commits since. A commit is acknowledged after its WAL
// record is synced. A file is synced before another file references it, and removed only when the durable checkpoint
// does not need it. Recovery discards an unsynced tail of the last log file, and rejects any other corruption.
//
// The subpackages import only those listed after them:
//
//	transaction  MVCC snapshots, isolation levels, commit, unique keys, sequences
//	checkpoint   the manifest and the Arrow data files
//	wal          log files, record encoding, group commit
//	datadir      the directory, its lock and its file names
//	table        heaps, versions, deletion bitmaps, write sets, compaction
//	lock         table, advisory and row locks, deadlock detection
//	index        hash and array indexes from key to row id
//	column       compressed column chunks
//
// Start with [Open], then manager.go. docs/durability.md specifies the file formats.
package storage

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/transaction"
)

// Open recovers the cluster in the directory at path. If the directory is missing or empty, it creates a cluster with
// options.Bootstrap. The directory stays locked until the cluster is closed.
func Open(path string, options transaction.Options) (*transaction.Cluster, error) {
	dir, err := datadir.Lock(path)
	if err != nil {
		return nil, err
	}
	return openDirectory(dir, options)
}

func openDirectory(dir datadir.Directory, options transaction.Options) (*transaction.Cluster, error) {
	cluster := transaction.NewEmptyCluster(options)
	m := &manager{dir: dir, cluster: cluster, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
	bootstrapped, err := m.recoverCluster()
	if err != nil {
		return nil, errors.Join(err, cluster.Close(), dir.Close())
	}
	if bootstrapped {
		options.Bootstrap = nil
	}
	m.startBackgroundTasks()
	if err := cluster.Start(m, options.Bootstrap); err != nil {
		_ = cluster.Close() // an error here has the same cause as err
		return nil, err
	}
	return cluster, nil
}
