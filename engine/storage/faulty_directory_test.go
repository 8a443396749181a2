package storage

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"

	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/sql/vector"
)

const sectorSize = 512

// faultyDirectory is an in-memory directory that tracks which data has been synced, and can fail any operation.
type faultyDirectory struct {
	mu             sync.Mutex
	random         *rand.Rand
	files, synced  map[string]*inode
	operationCount int
	// The operations with an index in [firstFault, endOfFaults) fail after a random partial effect.
	firstFault, endOfFaults int
}

type inode struct {
	data, synced []byte
	dirty        map[int]bool
}

func newFaultyDirectory(seed int) *faultyDirectory {
	return &faultyDirectory{
		random: rand.New(rand.NewPCG(uint64(seed), 7)), files: map[string]*inode{}, synced: map[string]*inode{},
	}
}

// runOperation runs one file system modification of n units. It passes the number of units that succeed to apply.
func (d *faultyDirectory) runOperation(n int, apply func(unitCount int)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.operationCount++
	if d.operationCount <= d.firstFault || d.operationCount > d.endOfFaults {
		apply(n)
		return nil
	}
	apply(d.random.IntN(n + 1))
	return &fs.PathError{Op: "write", Path: "memory", Err: syscall.ENOSPC}
}

func (d *faultyDirectory) runAtomicOperation(apply func()) error {
	return d.runOperation(1, func(unitCount int) {
		if unitCount == 1 {
			apply()
		}
	})
}

// injectFaults lets the next successCount operations succeed, and makes the following faultCount operations fail.
func (d *faultyDirectory) injectFaults(successCount, faultCount int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.firstFault, d.endOfFaults = d.operationCount+successCount, d.operationCount+successCount+faultCount
}

func (d *faultyDirectory) hasFaulted() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.operationCount > d.firstFault
}

// simulateCrash returns a possible state after a power failure: each unsynced entry, size and sector is randomly old or
// new.
func (d *faultyDirectory) simulateCrash() *faultyDirectory {
	d.mu.Lock()
	defer d.mu.Unlock()
	after, all := newFaultyDirectory(d.random.Int()), maps.Clone(d.synced)
	maps.Copy(all, d.files)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		n := []*inode{d.files[name], d.synced[name]}[d.random.IntN(2)]
		if n == nil {
			continue
		}
		recovered := inode{data: n.data, synced: bytes.Clone(n.synced), dirty: n.dirty}
		recovered.flushSectors(d.random)
		after.putFile(name, recovered.synced)
	}
	return after
}

func (d *faultyDirectory) putFile(name string, data []byte) {
	d.files[name] = &inode{data: data, synced: bytes.Clone(data)}
	d.synced[name] = d.files[name]
}

// flushSectors syncs the size and the dirty sectors or, if random is not nil, a random subset of them.
// As in Linux, all sectors are clean afterwards in both cases.
func (n *inode) flushSectors(random *rand.Rand) {
	if random == nil || random.IntN(2) == 0 {
		n.synced = vector.ExtendSlice(n.synced, len(n.data))[:len(n.data)]
	}
	for _, s := range slices.Sorted(maps.Keys(n.dirty)) {
		if end := min((s+1)*sectorSize, len(n.data), len(n.synced)); s*sectorSize < end &&
			(random == nil || random.IntN(4) > 0) {
			copy(n.synced[s*sectorSize:end], n.data[s*sectorSize:])
		}
	}
	n.dirty = nil
}

func (n *inode) markDirty(from, to int) {
	if n.dirty == nil {
		n.dirty = map[int]bool{}
	}
	for s := from / sectorSize; s*sectorSize < to; s++ {
		n.dirty[s] = true
	}
}

func (d *faultyDirectory) Create(name string) (datadir.File, error) {
	n := new(inode)
	return faultyFile{d, n}, d.runAtomicOperation(func() { d.files[name] = n })
}

func (d *faultyDirectory) Open(name string, _ bool) (datadir.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return faultyFile{d, d.files[name]}, nil
}

func (d *faultyDirectory) Rename(from, to string) error {
	return d.runAtomicOperation(func() {
		d.files[to] = d.files[from]
		delete(d.files, from)
	})
}

func (d *faultyDirectory) Remove(name string) error {
	return d.runAtomicOperation(func() { delete(d.files, name) })
}

func (d *faultyDirectory) Sync() error {
	return d.runAtomicOperation(func() { d.synced = maps.Clone(d.files) })
}

func (d *faultyDirectory) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.files)), nil
}

func (d *faultyDirectory) GetPath(name string) string { return name }
func (d *faultyDirectory) Close() error               { return nil }

type faultyFile struct {
	dir *faultyDirectory
	*inode
}

func (f faultyFile) WriteAt(data []byte, offset int64) (written int, err error) {
	err = f.dir.runOperation(len(data), func(unitCount int) {
		f.data = vector.ExtendSlice(f.data, int(offset)+unitCount)
		written = copy(f.data[offset:], data[:unitCount])
		f.markDirty(int(offset), int(offset)+unitCount)
	})
	return written, err
}

func (f faultyFile) Truncate(size int64) error {
	return f.dir.runAtomicOperation(func() {
		f.markDirty(int(size), len(f.data))
		f.data = f.data[:size]
	})
}

func (f faultyFile) Sync() error {
	return f.dir.runOperation(1, func(unitCount int) { f.flushSectors([]*rand.Rand{f.dir.random, nil}[unitCount]) })
}

func (f faultyFile) ReadAt(data []byte, offset int64) (int, error) {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	return bytes.NewReader(f.data).ReadAt(data, offset)
}

func (f faultyFile) Size() (int64, error) {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	return int64(len(f.data)), nil
}

func (f faultyFile) Close() error { return nil }

// measureFiles returns the number of files that match pattern, and their total size in bytes.
func (d *faultyDirectory) measureFiles(pattern datadir.NamePattern) (count, size int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, n := range d.files {
		if pattern.ParseNumber(name) != 0 {
			count++
			size += len(n.data)
		}
	}
	return count, size
}
