package format

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/coppicedb/coppice/sql/memory"
)

const (
	arrowMagic        = "ARROW1\x00\x00"
	arrowContinuation = 0xFFFFFFFF
	maxArrowMetadata  = 16 << 20
	// maxArrowBuffer limits the size of a buffer independently of the memory budget.
	maxArrowBuffer = 1 << 32
)

var errInvalidArrowSize = errors.New("invalid size or count in message metadata")

// arrowMessageReader splits an Arrow stream or file into messages and validates their sizes. The library's reader
// allocates any size that the data declares, so one corrupt byte could exhaust memory.
type arrowMessageReader struct {
	input       *bufio.Reader
	allocator   *arrowAllocator
	lastMessage *ipc.Message
	// isFileFormat is true for the IPC file format, in which a missing end marker or footer means truncation.
	isFileFormat bool
	// hasContinuation is true if messages start with the continuation marker, which only the legacy format omits.
	hasContinuation bool
	// decimals is the result of rewriteNarrowDecimals for the schema.
	decimals []*narrowDecimal
}

func newArrowMessageReader(input io.Reader, allocator *arrowAllocator) *arrowMessageReader {
	m := &arrowMessageReader{input: bufio.NewReader(input), allocator: allocator}
	// A file is a stream between a padded signature and a footer, which is not needed.
	for skip := arrowMagic; ; skip = "\x00\x00\x00\x00\x00\x00\x00\x00" {
		if head, _ := m.input.Peek(len(skip)); string(head) != skip {
			return m
		}
		_, _ = m.input.Discard(len(skip))
		m.isFileFormat = true
	}
}

func (*arrowMessageReader) Retain() {}

func (*arrowMessageReader) Release() {}

// Message implements ipc.MessageReader.
func (m *arrowMessageReader) Message() (*ipc.Message, error) {
	if m.lastMessage != nil {
		m.lastMessage.Release()
		m.lastMessage = nil
	}
	if _, err := m.input.Peek(1); err != nil && (!m.isFileFormat || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	metadata, err := m.readMetadata()
	if err != nil {
		return nil, err
	}
	size, err := checkArrowMessage(metadata)
	if err != nil {
		return nil, err
	}
	if message := getRootTable(metadata); ipc.MessageType(message.GetByteSlot(messageKind, 0)) == ipc.MessageSchema {
		m.decimals = rewriteNarrowDecimals(nil, message.getChildTable(messageHeader), schemaFields)
	}
	body := arrowmemory.NewResizableBuffer(m.allocator)
	defer body.Release()
	body.Resize(int(size))
	if err := m.readFull(body.Bytes()); err != nil {
		return nil, err
	}
	m.lastMessage = ipc.NewMessage(arrowmemory.NewBufferBytes(metadata), body)
	return m.lastMessage, nil
}

// readFull fills buffer. It converts io.EOF to errUnexpectedEOF, because the library treats io.EOF as the end of the
// stream.
func (m *arrowMessageReader) readFull(buffer []byte) error {
	_, err := io.ReadFull(m.input, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errUnexpectedEOF
	}
	return err
}

func (m *arrowMessageReader) readMetadata() ([]byte, error) {
	var word [4]byte
	size, wordCount := uint32(arrowContinuation), 0
	for ; size == arrowContinuation; wordCount++ {
		if err := m.readFull(word[:]); err != nil {
			return nil, err
		}
		size = binary.LittleEndian.Uint32(word[:])
	}
	m.hasContinuation = m.hasContinuation || wordCount > 1
	switch {
	case size == 0:
		return nil, io.EOF
	case m.isFileFormat && m.hasContinuation && wordCount == 1:
		return nil, m.checkFooter(len(word))
	case size > maxArrowMetadata:
		return nil, errInvalidArrowSize
	}
	metadata := make([]byte, size)
	return metadata, m.readFull(metadata)
}

// checkFooter returns io.EOF if the remaining input is a file footer, of which bytesRead bytes are already consumed.
// Some writers, including the Go library, write no end marker before the footer.
func (m *arrowMessageReader) checkFooter(bytesRead int) error {
	rest, err := io.ReadAll(io.LimitReader(m.input, maxArrowMetadata))
	if err != nil {
		return err
	}
	index, hasMagic := bytes.CutSuffix(rest, []byte(strings.TrimRight(arrowMagic, "\x00")))
	if offset := len(index) - 4; !hasMagic || offset < 0 ||
		int(binary.LittleEndian.Uint32(index[offset:])) != bytesRead+offset {
		return errUnexpectedEOF
	}
	return io.EOF
}

// The vtable offsets of fields in the tables of Arrow's Message.fbs and Schema.fbs.
const (
	messageKind, messageHeader, messageBodyLength = 6, 8, 10
	schemaFields, schemaMetadata                  = 6, 8
	fieldChildren, fieldMetadata                  = 14, 16
	dictionaryBatch                               = 6
	batchVariadicCounts                           = 12
)

// flatTable is a FlatBuffers table in the metadata of a message.
type flatTable struct{ flatbuffers.Table }

func getRootTable(metadata []byte) flatTable {
	return flatTable{flatbuffers.Table{Bytes: metadata}}.getTableAt(0)
}

func (t flatTable) getTableAt(pos flatbuffers.UOffsetT) flatTable {
	return flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(pos)}}
}

func (t flatTable) getChildTable(field flatbuffers.VOffsetT) flatTable {
	return t.getTableAt(t.Pos + flatbuffers.UOffsetT(t.Offset(field)))
}

func (t flatTable) getVector(field flatbuffers.VOffsetT) (start flatbuffers.UOffsetT, length int) {
	offset := flatbuffers.UOffsetT(t.Offset(field))
	if offset == 0 {
		return 0, 0
	}
	return t.Vector(offset), t.VectorLen(offset)
}

// checkArrowMessage rejects element counts that exceed what metadata can contain, because the library allocates slices
// of those sizes. It returns the body length.
func checkArrowMessage(metadata []byte) (int64, error) {
	message := getRootTable(metadata)
	header, remaining := message.getChildTable(messageHeader), len(metadata)/4
	switch ipc.MessageType(message.GetByteSlot(messageKind, 0)) {
	case ipc.MessageSchema:
		countFields(header, schemaFields, schemaMetadata, 0, &remaining)
	case ipc.MessageDictionaryBatch:
		countBuffers(header.getChildTable(dictionaryBatch), &remaining)
	default:
		countBuffers(header, &remaining)
	}
	size := message.GetInt64Slot(messageBodyLength, 0)
	if remaining < 0 || size < 0 {
		return 0, errInvalidArrowSize
	}
	return size, nil
}

func countFields(parent flatTable, children, metadata flatbuffers.VOffsetT, depth int, remaining *int) {
	const maxDepth = 64
	start, n := parent.getVector(children)
	_, pairCount := parent.getVector(metadata)
	*remaining -= n + pairCount
	if depth > maxDepth {
		*remaining = -1
	}
	for i := 0; i < n && *remaining >= 0; i++ {
		countFields(parent.getTableAt(start+flatbuffers.UOffsetT(4*i)), fieldChildren, fieldMetadata,
			depth+1, remaining)
	}
}

func countBuffers(batch flatTable, remaining *int) {
	start, n := batch.getVector(batchVariadicCounts)
	for i := 0; i < n && *remaining >= 0; i++ {
		*remaining -= int(min(batch.GetUint64(start+flatbuffers.UOffsetT(8*i)), maxArrowMetadata))
	}
}

// arrowAllocator charges the library's buffers to budget. The allocator interface has no error result, so a failure
// panics.
type arrowAllocator struct {
	budget   *memory.Budget
	allocErr error
}

func (a *arrowAllocator) Allocate(size int) []byte {
	a.allocErr = errInvalidArrowSize
	if size >= 0 && size < maxArrowBuffer {
		a.allocErr = a.budget.Reserve(int64(size))
	}
	if a.allocErr != nil {
		panic(a.allocErr)
	}
	return make([]byte, size)
}

func (a *arrowAllocator) Reallocate(size int, old []byte) []byte {
	resized := a.Allocate(size)
	copy(resized, old)
	a.Free(old)
	return resized
}

func (a *arrowAllocator) Free(buffer []byte) { a.budget.Release(int64(len(buffer))) }
