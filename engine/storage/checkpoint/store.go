// Package checkpoint saves and loads an image of the cluster: one manifest file, and the Arrow data files that it
// lists.
//
// Checkpoints are incremental. A data file is immutable, and is reused while most of its column chunks are unchanged.
// It is synced before a manifest refers to it, and removed only after a manifest without it is durable.
//
// Start with [Store]. docs/durability.md specifies the format.
package checkpoint

import (
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

// Store manages the checkpoint of one data directory. It is not safe for concurrent use.
type Store struct {
	dir            datadir.Directory
	manifest       checkpointManifest
	lastDataNumber uint64
	firstLog       uint64
}

// NewStore returns the store of dir, which contains the files names.
func NewStore(dir datadir.Directory, names []string) *Store {
	return &Store{dir: dir, lastDataNumber: datadir.DataFiles.FindMaxNumber(names)}
}

// FirstLog returns the number of the first log file after the durable checkpoint, or 0 if none has been loaded or
// written.
func (s *Store) FirstLog() uint64 { return s.firstLog }

// Load reads and verifies the checkpoint, and passes its image to apply. It modifies no file.
func (s *Store) Load(apply func(image *wal.Record) error) error {
	return datadir.ReadFile(s.dir, datadir.ManifestName, func(f datadir.File) error {
		file, err := readManifestFile(f)
		if err != nil {
			return err
		}
		if s.manifest, err = loadColumns(s.dir, file); err != nil {
			return err
		}
		s.firstLog = file.firstLog
		return apply(file.image)
	})
}

// Write atomically replaces the checkpoint by image. Recovery then replays the log files from firstLog on.
func (s *Store) Write(image *wal.Record, firstLog uint64) error {
	w := writer{newDataWriter(s), s.manifest, newCheckpointManifest(), map[*table.ColumnChange]*columnFiles{}}
	previousDataNumber := s.lastDataNumber
	err := image.VisitTables(w.writeTable)
	if err == nil {
		w.newManifest.chunkSizes, err = w.data.finish()
	}
	if err == nil {
		err = datadir.WriteFile(s.dir, datadir.NewManifestName, func(f datadir.File) error {
			return writeManifestFile(f, firstLog, image, w.columns)
		})
	}
	if err == nil {
		err = s.dir.Sync()
	}
	if err != nil {
		datadir.RemoveFiles(s.dir, func(name string) bool {
			return name == datadir.NewManifestName || datadir.DataFiles.ParseNumber(name) > previousDataNumber
		})
		return err
	}
	// If the rename or the sync fails, either manifest may be the durable one, so the data files of both are retained.
	if err := s.dir.Rename(datadir.NewManifestName, datadir.ManifestName); err != nil {
		return err
	}
	if err := s.dir.Sync(); err != nil {
		return err
	}
	s.manifest = w.newManifest
	s.firstLog = firstLog
	s.RemoveObsoleteFiles()
	return nil
}

// RemoveObsoleteFiles removes the data files that the durable manifest does not list, and the log files before
// FirstLog. It ignores errors, because the next call retries the removal.
func (s *Store) RemoveObsoleteFiles() {
	referenced := map[uint64]bool{}
	for file := range s.manifest.chunkSizes {
		referenced[file.number] = true
	}
	datadir.RemoveFiles(s.dir, func(name string) bool {
		dataNumber, logNumber := datadir.DataFiles.ParseNumber(name), datadir.LogFiles.ParseNumber(name)
		return dataNumber != 0 && !referenced[dataNumber] || logNumber != 0 && logNumber < s.firstLog
	})
}
