package wal

import (
	"errors"
	"sync"

	"github.com/coppicedb/coppice/engine/storage/datadir"
)

// A log file is preallocated with zeros, so that most syncs do not have to persist a new file size.
const (
	preallocationSize   = 256 << 10
	preallocationMargin = 16 << 10
)

// Writer appends records to one log file. It is safe for concurrent use.
type Writer struct {
	mu       sync.Mutex
	syncDone sync.Cond
	out      fragmentWriter
	encoder  Encoder
	values   valueWriter
	// allocatedSize is the end offset of the preallocated zeros.
	allocatedSize int64
	recordCount   int
	bulkSize      int64
	// endLSN is the end offset of the last record. The file is durable up to syncedLSN.
	endLSN, syncedLSN int64
	syncing           bool
	// err is set permanently after a failure that leaves the file's contents unknown.
	err error
}

func newWriter(f datadir.File, s Summary) *Writer {
	w := &Writer{
		out: fragmentWriter{s.header, f, s.endOffset}, allocatedSize: s.endOffset, recordCount: s.recordCount,
		bulkSize: s.bulkSize, endLSN: s.endOffset, syncedLSN: s.endOffset,
	}
	w.syncDone.L = &w.mu
	w.encoder.out = &w.out
	return w
}

// Create creates and syncs the empty log file with the given number.
func Create(dir datadir.Directory, number uint64) (*Writer, error) {
	name, h := datadir.LogFiles.FormatName(number), newFileHeader(logMagic, number)
	err := datadir.WriteFile(dir, name, func(f datadir.File) error {
		return (&fragmentWriter{file: f}).write(h.encodeHeader())
	})
	if err == nil {
		err = dir.Sync()
	}
	if err != nil {
		return nil, err
	}
	f, err := dir.Open(name, true)
	if err != nil {
		return nil, err
	}
	return newWriter(f, Summary{header: h, endOffset: HeaderSize}), nil
}

// Resume truncates the log file that summary describes after its last complete record, and opens it for appending.
func Resume(dir datadir.Directory, summary Summary) (*Writer, error) {
	f, err := dir.Open(datadir.LogFiles.FormatName(summary.Number()), true)
	if err != nil {
		return nil, err
	}
	if err = f.Truncate(summary.endOffset); err == nil {
		err = f.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	w := newWriter(f, summary)
	if w.recordCount > 0 {
		w.writeSyncMarker()
	}
	return w, nil
}

// Number returns the number of the log file.
func (w *Writer) Number() uint64 { return w.out.number }

// HasCurrentFormat reports whether the log file has the format that Create writes.
func (w *Writer) HasCurrentFormat() bool { return w.out.format == CurrentFormat }

// State is a consistent copy of a Writer's counters.
type State struct {
	// EndLSN is the LSN of the last record.
	EndLSN      int64
	RecordCount int
	// Size is the size in bytes of the records, including their bulk files.
	Size int64
	// Err is the error that has permanently failed the writer, or nil.
	Err error
}

// State returns the current counters.
func (w *Writer) State() State {
	w.mu.Lock()
	defer w.mu.Unlock()
	return State{w.endLSN, w.recordCount, w.endLSN - HeaderSize + w.bulkSize, w.err}
}

// Append writes r without syncing it, and returns its LSN. If Append fails, the log does not contain r.
func (w *Writer) Append(r *Record) (lsn int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return 0, w.err
	}
	start := w.out.offset
	if size := max(w.allocatedSize, start); size < start+preallocationMargin {
		n, _ := w.out.file.WriteAt(make([]byte, preallocationSize), size) // the record may fit even if this fails
		w.allocatedSize = size + int64(n)
	}
	if err := w.encoder.writeRecord(r, w.values.writeValues); err != nil {
		w.discardRecord(r, start)
		return 0, err
	}
	w.endLSN = w.out.offset
	w.recordCount++
	w.bulkSize += r.setLogNumber(w.Number())
	return w.endLSN, nil
}

// discardRecord removes r, whose write at offset start has failed. The write may be complete nevertheless, so the bulk
// files of r may be removed only if the truncation is durable.
func (w *Writer) discardRecord(r *Record, start int64) {
	w.truncate(start)
	for range r.scanBulkTables() {
		for w.syncing {
			w.syncDone.Wait()
		}
		if w.syncOrFail() != nil {
			r.setLogNumber(w.Number())
		}
		return
	}
}

func (w *Writer) truncate(size int64) {
	w.out.offset, w.allocatedSize = size, size
	if err := w.out.file.Truncate(size); err != nil && w.err == nil {
		w.err = err
	}
}

func (w *Writer) writeSyncMarker() {
	if w.err == nil && w.out.write(w.out.encodeSyncMarker(syncMarker{syncedLSN: w.syncedLSN}, w.out.offset)) != nil {
		w.truncate(w.out.offset)
	}
}

// Sync returns when the log is durable up to lsn. Group commit: concurrent callers share one fdatasync.
func (w *Writer) Sync(lsn int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.syncing && w.syncedLSN < lsn {
		w.syncDone.Wait()
	}
	if w.syncedLSN >= lsn {
		return nil
	}
	return w.syncOrFail()
}

// syncOrFail syncs the file, or else fails the writer permanently. No other sync may be in progress.
func (w *Writer) syncOrFail() error {
	err := w.err
	if err == nil {
		err = w.syncFile()
	}
	if err != nil {
		// The error is permanent, because a retried fdatasync can succeed without writing the lost pages.
		// Truncating is a best effort to keep the failed commits from being replayed after a restart.
		w.err = err
		w.truncate(w.syncedLSN)
		_ = w.out.file.Sync()
	}
	return err
}

// syncFile releases w.mu during the fdatasync, so that the commits of the next group can append their records.
func (w *Writer) syncFile() error {
	targetLSN := w.out.offset
	w.syncing = true
	w.mu.Unlock()
	err := w.out.file.Sync()
	w.mu.Lock()
	w.syncing = false
	w.syncDone.Broadcast()
	if err == nil {
		w.syncedLSN = targetLSN
		w.writeSyncMarker()
	}
	return err
}

// Flush syncs all appended records.
func (w *Writer) Flush() error { return w.Sync(w.State().EndLSN) }

// Close flushes and closes the log file. No Append may run concurrently or follow.
// If hasSuccessor is true, recovery requires the next log file to exist.
func (w *Writer) Close(hasSuccessor bool) error {
	err := w.Flush()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		err = w.err
	}
	if err == nil && hasSuccessor {
		if err = w.out.write(w.out.encodeSyncMarker(syncMarker{syncedLSN: w.syncedLSN, closed: true},
			w.out.offset)); err == nil {
			err = w.out.file.Sync()
		}
	}
	return errors.Join(err, w.out.file.Close())
}
