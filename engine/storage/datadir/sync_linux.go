package datadir

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync uses fdatasync. Syncing the timestamps as well would add a second disk write to each commit.
func (f osFile) Sync() error {
	isStarted, err := getAsyncSyncer().trySync(f.Fd())
	for ; !isStarted || errors.Is(err, syscall.EINTR); isStarted = true {
		err = syscall.Fdatasync(int(f.Fd()))
	}
	if err != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return nil
}
