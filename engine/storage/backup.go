package storage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/checkpoint"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

// maxBackupAttempts limits the retries of a backup whose source files a concurrent checkpoint has removed.
const maxBackupAttempts = 10

// Backup copies the data directory sourcePath, which a server may be using, to the missing or empty directory
// targetPath. The copy contains every commit that was acknowledged before the call, and its checksums have been
// verified.
func Backup(sourcePath, targetPath string) error {
	target, err := datadir.Lock(targetPath)
	if err != nil {
		return err
	}
	defer target.Close()
	if names, err := target.List(); err != nil || slices.Contains(names, datadir.ManifestName) {
		return errors.Join(err, fmt.Errorf(`"%s" is not empty`, targetPath))
	}
	source := datadir.OpenUnlocked(sourcePath)
	copier := checkpoint.NewCopier(source, target)
	for range maxBackupAttempts {
		if err = copier.Copy(func(firstLog uint64) error { return wal.Copy(source, target, firstLog) }); err == nil {
			return nil
		}
	}
	return err
}
