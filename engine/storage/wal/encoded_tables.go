package wal

import (
	"bytes"
	"errors"
	"iter"
	"sync"

	"github.com/coppicedb/coppice/engine/storage/table"
)

// EncodedTables is a list of table changes that was encoded before the commit lock was taken. Up to one fragment is
// kept in memory and copied into the record. Anything larger is in a bulk file, which the record references.
// It may be appended once, and must be released.
type EncodedTables struct {
	files      *BulkFiles
	tableCount int
	// Either data or bulk is set.
	data []byte
	bulk *bulkWriter
}

// tableEncoder contains the reusable buffers of EncodeTables.
type tableEncoder struct {
	Encoder
	values valueWriter
}

var tableEncoders = sync.Pool{New: func() any { return new(tableEncoder) }}

// EncodeTables encodes changes, which it does not retain, for DatabaseChange.EncodedTables.
// It buffers one fragment at a time.
func (b *BulkFiles) EncodeTables(changes []table.Change) (*EncodedTables, error) {
	t := &EncodedTables{files: b, tableCount: len(changes)}
	e := tableEncoders.Get().(*tableEncoder)
	e.out = t
	e.beginRecord()
	for i := range changes {
		e.writeTable(&changes[i], e.values.writeValues)
	}
	err := e.endRecord()
	e.out = nil
	tableEncoders.Put(e)
	if t.bulk != nil && t.bulk.file != nil {
		if err = errors.Join(err, t.bulk.file.Close()); err == nil {
			err = b.dir.Sync()
		}
	}
	if err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

// writeFragment implements fragmentSink.
func (t *EncodedTables) writeFragment(fragment []byte, isLast bool) error {
	if t.bulk == nil {
		if isLast && len(fragment) <= targetFragmentSize {
			t.data = bytes.Clone(fragment[fragmentHeaderSize:])
			return nil
		}
		t.bulk = new(bulkWriter)
		t.bulk.fileHeader = newFileHeader(bulkMagic, t.files.allocateNumber())
		if err := t.bulk.createFile(t.files.dir); err != nil {
			return err
		}
	}
	return t.bulk.writeAndSyncFragment(fragment, isLast)
}

// Release removes the bulk file of t, unless a record may reference it. t may be nil.
func (t *EncodedTables) Release() {
	if t != nil && t.bulk != nil {
		t.files.removeUnreferenced(t.bulk.number)
	}
}

// writeTables writes the list of the table changes of db that are not in a bulk file.
func (e *Encoder) writeTables(db *DatabaseChange, writeValues ValueEncoder) {
	if t := db.EncodedTables; t != nil && t.bulk == nil {
		e.WriteCount(t.tableCount + len(db.Tables))
		e.buffer = append(e.buffer, t.data...)
	} else {
		e.WriteCount(len(db.Tables))
	}
	for i := range db.Tables {
		e.writeTable(&db.Tables[i], writeValues)
	}
}

// scanBulkTables yields the encoded tables of r that are in a bulk file, with their index in r.Databases.
func (r *Record) scanBulkTables() iter.Seq2[int, *EncodedTables] {
	return func(yield func(int, *EncodedTables) bool) {
		for i := range r.Databases {
			if t := r.Databases[i].EncodedTables; t != nil && t.bulk != nil && !yield(i, t) {
				return
			}
		}
	}
}

// setLogNumber records that the log file logNumber may reference the bulk files of r, and returns their size in bytes.
func (r *Record) setLogNumber(logNumber uint64) (bulkSize int64) {
	for _, t := range r.scanBulkTables() {
		t.files.setLogNumber(t.bulk.number, logNumber)
		bulkSize += t.bulk.offset
	}
	return bulkSize
}
