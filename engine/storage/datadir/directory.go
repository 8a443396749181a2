// Package datadir provides access to the data directory: its lock, its file names, and the SQLSTATEs of file errors.
//
// The WAL and checkpoints use the file system only through [Directory], so tests can inject a fault into any operation.
//
// Start with [Directory].
package datadir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Directory is the file system interface of the storage packages.
type Directory interface {
	// Create creates the file name, or truncates it if it exists.
	Create(name string) (File, error)
	Open(name string, writable bool) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	List() ([]string, error)
	// Sync makes the directory entries durable. File.Sync makes the contents of a file durable.
	Sync() error
	// GetPath returns the file path of name.
	GetPath(name string) string
	Close() error
}

// File is an open file of a Directory.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

type osDirectory struct {
	path string
	// lock is nil if the directory was opened without locking.
	lock *flock.Flock
}

// OpenUnlocked returns the directory at path without locking it, so a server may be using it concurrently.
func OpenUnlocked(path string) Directory { return &osDirectory{path: path} }

// Lock creates the directory at path if it is missing, restricts it to the current user, and locks it until Close.
func Lock(path string) (Directory, error) {
	dir := &osDirectory{path: path, lock: flock.New(filepath.Join(path, LockName))}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data directory: %w", err)
	}
	if err := dir.checkContents(); err != nil {
		return nil, err
	}
	switch locked, err := dir.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking the data directory: %w", err)
	case !locked:
		return nil, fmt.Errorf(`the data directory "%s" is in use by another server`, path)
	}
	// Both calls may fail: a mounted volume can have another owner, and the parent directory can be unreadable.
	// The files have mode 0600 in any case.
	_ = os.Chmod(path, 0o700)
	_ = OpenUnlocked(filepath.Join(path, "..")).Sync()
	return dir, nil
}

// checkContents rejects a directory that contains unrelated files and no cluster, which indicates a mistyped path.
func (d *osDirectory) checkContents() error {
	names, err := d.List()
	unrelated := ""
	for _, name := range names {
		switch {
		case IsClusterFile(name):
			return nil
		case name != LockName && name != "lost+found" && !strings.HasPrefix(name, "."):
			unrelated = name
		}
	}
	if unrelated != "" {
		return fmt.Errorf(`"%s" is neither empty nor a data directory: it contains "%s"`, d.path, unrelated)
	}
	return err
}

func (d *osDirectory) GetPath(name string) string { return filepath.Join(d.path, name) }

func (d *osDirectory) Create(name string) (File, error) {
	return d.openFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (d *osDirectory) Open(name string, writable bool) (File, error) {
	if writable {
		return d.openFile(name, os.O_RDWR)
	}
	return d.openFile(name, os.O_RDONLY)
}

func (d *osDirectory) openFile(name string, flags int) (File, error) {
	f, err := os.OpenFile(d.GetPath(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (d *osDirectory) Rename(from, to string) error { return os.Rename(d.GetPath(from), d.GetPath(to)) }

func (d *osDirectory) Remove(name string) error { return os.Remove(d.GetPath(name)) }

func (d *osDirectory) List() ([]string, error) {
	entries, err := os.ReadDir(d.path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (d *osDirectory) Sync() error {
	f, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (d *osDirectory) Close() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Unlock()
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }
