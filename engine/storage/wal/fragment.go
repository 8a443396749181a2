package wal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// This build writes log files and manifests in CurrentFormat, and reads oldestFormat to CurrentFormat.
// Format 2 extends the JSON of definitions. Format 3 changes the encoding of tables, and adds bulk files.
const (
	CurrentFormat = 3
	oldestFormat  = 1
)

// HeaderSize is the size in bytes of the file header, and so the end LSN of an empty log file.
const HeaderSize = 32

const (
	logMagic           = "COPPICEL"
	manifestMagic      = "COPPICEC"
	bulkMagic          = "COPPICEB"
	fragmentHeaderSize = 8
	syncMarkerSize     = fragmentHeaderSize + 9

	// The tag of a fragment is its payload length, with continuedFlag set unless it is the last of its record.
	continuedFlag = 1 << 31
	syncMarkerTag = 0xFFFFFFFF
)

var littleEndian = binary.LittleEndian

type fileHeader struct {
	magic  string
	format uint32
	// number is the number of this file or, in a manifest, of the first log file after the checkpoint.
	number uint64
	// salt seeds the checksums, so that column values cannot be mistaken for fragments.
	salt uint64
}

func newFileHeader(magic string, number uint64) fileHeader {
	return fileHeader{magic, CurrentFormat, number, rand.Uint64()}
}

func (h fileHeader) encodeHeader() []byte {
	data := littleEndian.AppendUint32([]byte(h.magic), h.format)
	data = littleEndian.AppendUint64(data, h.number)
	data = littleEndian.AppendUint64(data, h.salt)
	return littleEndian.AppendUint32(data, datadir.UpdateChecksum(0, data))
}

func decodeHeader(data []byte, magic string) (fileHeader, error) {
	format := littleEndian.Uint32(data[8:])
	switch {
	case string(data[:8]) != magic || littleEndian.Uint32(data[28:]) != datadir.UpdateChecksum(0, data[:28]):
		return fileHeader{}, errors.New("the file header is corrupt")
	case format < oldestFormat || format > CurrentFormat:
		return fileHeader{}, fmt.Errorf("it has format %d, and this build reads formats %d to %d", format,
			oldestFormat, CurrentFormat)
	}
	return fileHeader{magic, format, littleEndian.Uint64(data[12:]), littleEndian.Uint64(data[20:])}, nil
}

// computeChecksum returns the checksum of fragment, which depends on the file's salt and on offset.
func (h fileHeader) computeChecksum(fragment []byte, offset int64) uint32 {
	seed := h.salt + uint64(offset)
	crc := datadir.UpdateChecksum(uint32(seed)^uint32(seed>>32), fragment[:4])
	return datadir.UpdateChecksum(crc, fragment[fragmentHeaderSize:])
}

// setFragmentHeader stores tag and the checksum in the first fragmentHeaderSize bytes of fragment.
func (h fileHeader) setFragmentHeader(fragment []byte, tag uint32, offset int64) []byte {
	littleEndian.PutUint32(fragment, tag)
	littleEndian.PutUint32(fragment[4:], h.computeChecksum(fragment, offset))
	return fragment
}

// syncMarker records that the log file was synced up to syncedLSN. Invalid data before that is corruption, not a torn
// write.
type syncMarker struct {
	syncedLSN int64
	// closed is true if the log file ends at this marker and the next log file exists.
	closed bool
}

func (h fileHeader) encodeSyncMarker(m syncMarker, offset int64) []byte {
	data := littleEndian.AppendUint64(make([]byte, fragmentHeaderSize, syncMarkerSize), uint64(m.syncedLSN))
	return h.setFragmentHeader(append(data, byte(types.BoolToInt(m.closed))), syncMarkerTag, offset)
}

func (h fileHeader) decodeSyncMarker(data []byte, offset int64) (syncMarker, bool) {
	if len(data) < syncMarkerSize || littleEndian.Uint32(data[4:]) != h.computeChecksum(data[:syncMarkerSize], offset) {
		return syncMarker{}, false
	}
	return syncMarker{int64(littleEndian.Uint64(data[fragmentHeaderSize:])), data[syncMarkerSize-1] != 0}, true
}

// fragmentWriter appends fragments to a file.
type fragmentWriter struct {
	fileHeader
	file   datadir.File
	offset int64
}

func (w *fragmentWriter) write(data []byte) error {
	_, err := w.file.WriteAt(data, w.offset)
	if err == nil {
		w.offset += int64(len(data))
	}
	return err
}

// writeFragment appends fragment, which consists of fragmentHeaderSize reserved bytes and the payload.
func (w *fragmentWriter) writeFragment(fragment []byte, isLast bool) error {
	tag := uint32(len(fragment) - fragmentHeaderSize)
	if !isLast {
		tag |= continuedFlag
	}
	return w.write(w.setFragmentHeader(fragment, tag, w.offset))
}

// errNoFragment is returned at the end of the file, at a torn write, and at corrupt data.
var errNoFragment = errors.New("a record is truncated or has an invalid checksum")

// fragmentReader reads the fragments of a file sequentially.
type fragmentReader struct {
	fileHeader
	file             datadir.File
	input            *bufio.Reader
	offset, fileSize int64
	closed           bool
	buffer           []byte
}

func newFragmentReader(f datadir.File, magic string) (*fragmentReader, error) {
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	r := &fragmentReader{file: f, fileSize: size, input: bufio.NewReaderSize(io.NewSectionReader(f, 0, size), 64<<10)}
	if err := r.fillBuffer(0, HeaderSize); err != nil {
		return nil, err
	}
	r.offset = HeaderSize
	r.fileHeader, err = decodeHeader(r.buffer, magic)
	return r, err
}

// fillBuffer extends r.buffer from oldSize to newSize bytes with data from the file.
func (r *fragmentReader) fillBuffer(oldSize, newSize int) error {
	if r.offset+int64(newSize) > r.fileSize {
		return errNoFragment
	}
	r.buffer = vector.ExtendSlice(r.buffer[:oldSize], newSize)
	_, err := io.ReadFull(r.input, r.buffer[oldSize:])
	return err
}

// readFragment returns the next payload, which is valid until the next call, and whether it is the last of its record.
// It skips sync markers.
func (r *fragmentReader) readFragment() (payload []byte, isLast bool, err error) {
	for !r.closed {
		if err := r.fillBuffer(0, fragmentHeaderSize); err != nil {
			return nil, false, err
		}
		tag := littleEndian.Uint32(r.buffer)
		size := fragmentHeaderSize + int(tag&^continuedFlag)
		if tag == syncMarkerTag {
			size = syncMarkerSize
		}
		if err := r.fillBuffer(fragmentHeaderSize, size); err != nil {
			return nil, false, err
		}
		if tag == 0 || littleEndian.Uint32(r.buffer[4:]) != r.computeChecksum(r.buffer, r.offset) {
			break
		}
		r.offset += int64(size)
		if tag != syncMarkerTag {
			return r.buffer[fragmentHeaderSize:], tag&continuedFlag == 0, nil
		}
		r.closed = r.buffer[syncMarkerSize-1] != 0
	}
	return nil, false, errNoFragment
}

// isOffsetSynced reports whether a later sync marker has an LSN beyond r.offset, the offset at which reading stopped.
func (r *fragmentReader) isOffsetSynced() (bool, error) {
	const windowSize = 1 << 20
	tag := littleEndian.AppendUint32(nil, syncMarkerTag)
	for start := r.offset; start < r.fileSize; start += windowSize {
		r.buffer = vector.ResizeSlice(r.buffer, int(min(windowSize+syncMarkerSize, r.fileSize-start)))
		if _, err := r.file.ReadAt(r.buffer, start); err != nil {
			return false, err
		}
		for index := 0; ; index++ {
			distance := bytes.Index(r.buffer[index:], tag)
			if distance < 0 {
				break
			}
			index += distance
			if m, ok := r.decodeSyncMarker(r.buffer[index:], start+int64(index)); ok && m.syncedLSN > r.offset {
				return true, nil
			}
		}
	}
	return false, nil
}
