package wal

import (
	"bytes"
	"io/fs"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/datadir"
)

// memoryFile implements the methods of datadir.File that reading requires.
type memoryFile struct {
	datadir.File
	data []byte
}

func (f memoryFile) Size() (int64, error) { return int64(len(f.data)), nil }

func (f memoryFile) ReadAt(buffer []byte, offset int64) (int, error) {
	return bytes.NewReader(f.data).ReadAt(buffer, offset)
}

// emptyDirectory implements the methods of datadir.Directory that reading requires.
type emptyDirectory struct{ datadir.Directory }

func (emptyDirectory) Open(string, bool) (datadir.File, error) { return nil, fs.ErrNotExist }

func (emptyDirectory) GetPath(name string) string { return name }

// EncodeLog returns the contents of the log file number with payload as its only record.
func EncodeLog(number uint64, payload []byte) []byte {
	h := newFileHeader(logMagic, number)
	fragment := append(make([]byte, fragmentHeaderSize), payload...)
	return append(h.encodeHeader(), h.setFragmentHeader(fragment, uint32(len(payload)), HeaderSize)...)
}

// ListPayloads returns the payloads of the fragments in log.
func ListPayloads(log []byte) (payloads [][]byte, err error) {
	in, err := newFragmentReader(memoryFile{data: log}, logMagic)
	if err != nil {
		return nil, err
	}
	for payload, _, readErr := in.readFragment(); readErr == nil; payload, _, readErr = in.readFragment() {
		payloads = append(payloads, slices.Clone(payload))
	}
	return payloads, nil
}

// MeasureValidPrefix decodes log as the log file number, and returns the end offset of its last valid record.
func MeasureValidPrefix(log []byte, number uint64) int64 {
	bulkFiles := NewBulkFiles(emptyDirectory{}, nil)
	summary, _ := replayFile(memoryFile{data: log}, bulkFiles, number, func(*Record) error { return nil })
	return summary.endOffset
}
