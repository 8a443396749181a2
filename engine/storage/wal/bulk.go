package wal

import (
	"errors"
	"maps"
	"math"
	"sync"

	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// A bulk file contains the table changes of one large commit. It is written and synced before the commit lock is
// taken, and has no effect until a log record references it.

// bulkSyncInterval is the number of bytes after which a bulk file is synced while it is written. It bounds the disk
// queue that the log syncs of other commits wait for.
const bulkSyncInterval = 16 << 20

// notAppended is the log number of a bulk file that no record references yet.
const notAppended = math.MaxUint64

// BulkFiles tracks the bulk files of one data directory. It is safe for concurrent use.
type BulkFiles struct {
	dir datadir.Directory

	mu         sync.Mutex
	lastNumber uint64
	// logNumbers maps each bulk file in use to the log file that may reference it, or to notAppended.
	logNumbers map[uint64]uint64
}

// NewBulkFiles returns the bulk files of dir, which contains the files names. [Replay] finds those that are in use.
func NewBulkFiles(dir datadir.Directory, names []string) *BulkFiles {
	return &BulkFiles{dir: dir, lastNumber: datadir.BulkFiles.FindMaxNumber(names), logNumbers: map[uint64]uint64{}}
}

func (b *BulkFiles) allocateNumber() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastNumber++
	b.logNumbers[b.lastNumber] = notAppended
	return b.lastNumber
}

func (b *BulkFiles) setLogNumber(number, logNumber uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.logNumbers[number] = logNumber
}

// removeUnreferenced removes the file number, unless a record may reference it.
func (b *BulkFiles) removeUnreferenced(number uint64) {
	b.mu.Lock()
	isUnreferenced := b.logNumbers[number] == notAppended
	if isUnreferenced {
		delete(b.logNumbers, number)
	}
	b.mu.Unlock()
	if isUnreferenced {
		_ = b.dir.Remove(datadir.BulkFiles.FormatName(number)) // RemoveObsolete retries
	}
}

// RemoveObsolete removes the bulk files that neither a committer nor a log file from firstLog on needs.
// It ignores errors, because the next call retries the removal.
func (b *BulkFiles) RemoveObsolete(firstLog uint64) {
	b.mu.Lock()
	maps.DeleteFunc(b.logNumbers, func(_, logNumber uint64) bool { return logNumber < firstLog })
	used, lastNumber := maps.Clone(b.logNumbers), b.lastNumber
	b.mu.Unlock()
	datadir.RemoveFiles(b.dir, func(name string) bool {
		number := datadir.BulkFiles.ParseNumber(name)
		return number != 0 && number <= lastNumber && used[number] == 0
	})
}

// bulkWriter writes one bulk file.
type bulkWriter struct {
	fragmentWriter
	syncedSize int64
}

func (w *bulkWriter) createFile(dir datadir.Directory) error {
	f, err := dir.Create(datadir.BulkFiles.FormatName(w.number))
	if err != nil {
		return err
	}
	w.file = f
	return w.write(w.encodeHeader())
}

func (w *bulkWriter) writeAndSyncFragment(fragment []byte, isLast bool) error {
	if err := w.writeFragment(fragment, isLast); err != nil || !isLast && w.offset-w.syncedSize < bulkSyncInterval {
		return err
	}
	w.syncedSize = w.offset
	return w.file.Sync()
}

// bulkReference is the part of a record that identifies a bulk file.
type bulkReference struct {
	// databaseIndex is the index in Record.Databases of the change that the tables belong to.
	databaseIndex int
	// number and salt are those of the file's header.
	number, salt uint64
	tableCount   int
}

// writeBulkReferences writes the start of a record, which a backup decodes without the rest.
func (e *Encoder) writeBulkReferences(r *Record) {
	var references []bulkReference
	for i, t := range r.scanBulkTables() {
		references = append(references, bulkReference{i, t.bulk.number, t.bulk.salt, t.tableCount})
	}
	WriteList(e, references, func(reference *bulkReference) {
		e.WriteCount(reference.databaseIndex)
		e.WriteUint(reference.number)
		e.WriteUint(reference.salt)
		e.WriteCount(reference.tableCount)
	})
}

func (d *Decoder) readBulkReferences() []bulkReference {
	if d.Format() < 3 {
		return nil
	}
	return ReadList(d, func() bulkReference {
		return bulkReference{d.ReadCount(), d.ReadUint(), d.ReadUint(), d.ReadCount()}
	})
}

// readFile opens the bulk file in dir, verifies its header, and passes its fragments to read.
func (r bulkReference) readFile(dir datadir.Directory, read func(*fragmentReader) error) error {
	return datadir.ReadFile(dir, datadir.BulkFiles.FormatName(r.number), func(f datadir.File) error {
		in, err := newFragmentReader(f, bulkMagic)
		if err != nil {
			return err
		}
		if in.number != r.number || in.salt != r.salt {
			return errors.New("the file header does not match the log record")
		}
		return read(in)
	})
}

// loadTables adds the table changes in the bulk files of r, a record of the log file logNumber, to r.
// It returns the total size of those files in bytes.
func (b *BulkFiles) loadTables(r *Record, logNumber uint64, readValues ValueDecoder) (size int64, err error) {
	for _, reference := range r.bulkReferences {
		if reference.databaseIndex >= len(r.Databases) {
			return 0, errMalformed
		}
		err := reference.readFile(b.dir, func(in *fragmentReader) error {
			d := &Decoder{in: in}
			d.loadFragment()
			var tables []table.Change
			for len(tables) < reference.tableCount && d.err == nil {
				tables = append(tables, d.readTable(readValues))
			}
			db := &r.Databases[reference.databaseIndex]
			db.Tables = append(tables, db.Tables...)
			size += in.fileSize
			return d.endRecord()
		})
		if err != nil {
			return 0, err
		}
		b.setLogNumber(reference.number, logNumber)
	}
	return size, nil
}

// copyFile verifies the checksums of the bulk file in source, and copies it to target.
func (r bulkReference) copyFile(source, target datadir.Directory) error {
	return r.readFile(source, func(in *fragmentReader) error {
		if err := skipFragments(in); err != nil {
			return err
		}
		return datadir.CopyFile(target, datadir.BulkFiles.FormatName(r.number), in.file, in.offset)
	})
}
