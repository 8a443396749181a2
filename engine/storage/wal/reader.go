package wal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/datadir"
)

// Summary describes the valid part of a log file.
type Summary struct {
	header fileHeader
	// endOffset is the end of the last complete record or, in a closed log file, of the closing sync marker.
	endOffset   int64
	recordCount int
	// bulkSize is the total size in bytes of the bulk files that the records reference.
	bulkSize int64
	closed   bool
}

// Number returns the number of the log file.
func (s Summary) Number() uint64 { return s.header.number }

// Replay passes each complete record to apply, from log file firstLog to the first one that is not closed.
// It returns the summary of that last file, for [Resume], and marks the referenced bulkFiles as in use.
// It modifies no file.
func Replay(
	dir datadir.Directory, bulkFiles *BulkFiles, firstLog uint64, apply func(*Record) error,
) (last Summary, err error) {
	for number := firstLog; ; number++ {
		err := datadir.ReadFile(dir, datadir.LogFiles.FormatName(number), func(f datadir.File) (err error) {
			last, err = replayFile(f, bulkFiles, number, apply)
			return err
		})
		if err != nil || !last.closed {
			return last, err
		}
	}
}

func replayFile(f datadir.File, bulkFiles *BulkFiles, number uint64, apply func(*Record) error) (Summary, error) {
	var decoder Decoder
	var values valueReader
	var bulkSize int64
	summary, err := scanFile(f, number, func(in *fragmentReader) error {
		decoder.in = in
		r, err := decoder.readRecord(values.readValues)
		if err != nil {
			return err
		}
		size, err := bulkFiles.loadTables(r, number, values.readValues)
		if err != nil {
			return err
		}
		bulkSize += size
		return apply(r)
	})
	summary.bulkSize = bulkSize
	return summary, err
}

// scanFile calls readRecord until no complete record remains. It fails if the invalid data is in the synced part of f.
func scanFile(f datadir.File, number uint64, readRecord func(*fragmentReader) error) (Summary, error) {
	in, err := newFragmentReader(f, logMagic)
	if err != nil {
		return Summary{}, err
	}
	if in.number != number {
		return Summary{}, fmt.Errorf("the file header has log number %d, expected %d", in.number, number)
	}
	summary := Summary{header: in.fileHeader, endOffset: in.offset}
	for err = readRecord(in); err == nil; err = readRecord(in) {
		summary.endOffset = in.offset
		summary.recordCount++
	}
	if errors.Is(err, errNoFragment) {
		if in.closed {
			summary.endOffset = in.offset
			summary.closed = true
			return summary, nil
		}
		if synced, err := in.isOffsetSynced(); !synced {
			return summary, err
		}
	}
	return summary, fmt.Errorf("%w, at offset %d", err, in.offset)
}

// HasRecordsAfter reports whether names includes a nonempty or unreadable log file with a number above number.
// An empty one is the result of an interrupted rotation.
func HasRecordsAfter(dir datadir.Directory, number uint64, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		var size int64
		readSize := func(f datadir.File) (err error) {
			size, err = f.Size()
			return err
		}
		return datadir.LogFiles.ParseNumber(name) > number &&
			(datadir.ReadFile(dir, name, readSize) != nil || size > HeaderSize)
	})
}

// Copy copies the log files from firstLog on, each up to its last complete record, and their bulk files. It verifies
// their checksums. A server may be appending to source concurrently.
func Copy(source, target datadir.Directory, firstLog uint64) error {
	for number, closed := firstLog, true; closed; number++ {
		name := datadir.LogFiles.FormatName(number)
		err := datadir.ReadFile(source, name, func(f datadir.File) error {
			var references []bulkReference
			summary, err := scanFile(f, number, func(in *fragmentReader) error {
				found, err := skipRecord(in)
				references = append(references, found...)
				return err
			})
			if errors.Is(err, errNoFragment) {
				// The cause is corruption or a concurrent write. After a concurrent write, a second scan finds more
				// records.
				if rescan, _ := scanFile(f, number, skipFragments); rescan.recordCount > summary.recordCount {
					err = nil
				}
			}
			for i := 0; i < len(references) && err == nil; i++ {
				err = references[i].copyFile(source, target)
			}
			if err != nil {
				return err
			}
			closed = summary.closed
			return datadir.CopyFile(target, name, f, summary.endOffset)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// skipRecord verifies the next record, and returns its bulk references if it is complete.
func skipRecord(in *fragmentReader) ([]bulkReference, error) {
	d := Decoder{in: in}
	d.loadFragment()
	references := d.readBulkReferences()
	if d.err == nil && !d.isLastFragment {
		d.err = skipFragments(in)
	}
	if d.err != nil {
		return nil, d.err
	}
	return references, nil
}

// skipFragments verifies the fragments up to the end of the current record.
func skipFragments(in *fragmentReader) error {
	for {
		if _, isLast, err := in.readFragment(); isLast || err != nil {
			return err
		}
	}
}
