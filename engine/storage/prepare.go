package storage

import (
	"errors"
	"os"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/transaction"
)

// stagingName is the subdirectory in which Prepare builds the cluster. Open ignores names that start with a dot.
const stagingName = ".draft"

// Prepare creates the first cluster of the missing or empty directory at path, and calls populate on it. The cluster
// is moved into the directory only if populate succeeds, so an error or a crash never leaves a partially populated one.
// Prepare does nothing if the directory contains a cluster.
func Prepare(path string, options transaction.Options, populate func(*transaction.Cluster) error) (err error) {
	dir, err := datadir.Lock(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	names, err := dir.List()
	if err != nil || slices.ContainsFunc(names, datadir.IsClusterFile) {
		return datadir.WrapIOError(err)
	}
	stagingPath := dir.GetPath(stagingName)
	if err := os.RemoveAll(stagingPath); err != nil {
		return datadir.WrapIOError(err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stagingPath)) }()
	cluster, err := Open(stagingPath, options)
	if err != nil {
		return err
	}
	if err := errors.Join(populate(cluster), cluster.Close()); err != nil {
		return err
	}
	return datadir.WrapIOError(moveStagedFiles(dir))
}

// moveStagedFiles moves the manifest last, because Open rejects the other files without it.
func moveStagedFiles(dir datadir.Directory) error {
	staging := datadir.OpenUnlocked(dir.GetPath(stagingName))
	names, err := staging.List()
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == datadir.LockName || name == datadir.ManifestName
	})
	for _, group := range [][]string{names, {datadir.ManifestName}} {
		for _, name := range group {
			if err := os.Rename(staging.GetPath(name), dir.GetPath(name)); err != nil {
				return err
			}
		}
		if err := dir.Sync(); err != nil {
			return err
		}
	}
	return nil
}
