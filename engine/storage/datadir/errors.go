package datadir

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// WrapReadError reports the file name as corrupt (XX001), unless cause is an I/O error or already has a SQLSTATE.
// A missing file counts as corruption.
func WrapReadError(dir Directory, name string, cause error) error {
	if _, ok := errors.AsType[*pgerr.Error](cause); ok {
		return cause
	}
	if errors.Is(cause, fs.ErrNotExist) {
		cause = errors.New("the file is missing")
	} else if _, ok := errors.AsType[*fs.PathError](cause); ok {
		return WrapIOError(cause)
	}
	return pgerr.New(pgerr.DataCorrupted, `cannot use the file "%s": %v`, dir.GetPath(name), cause).
		WithHint("Restore the data directory from a backup.")
}

// WrapIOError assigns a SQLSTATE to the file system error err. It returns nil if err is nil.
func WrapIOError(err error) error {
	if _, ok := errors.AsType[*pgerr.Error](err); ok || err == nil {
		return err
	}
	code := pgerr.IOError
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		code = pgerr.DiskFull
	}
	return pgerr.New(code, "could not use the data directory: %v", err)
}
