package jsonb

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// maxSize is the maximum size of a container in bytes, so that its offsets fit in four bytes.
const maxSize = 1 << 30

// Builder encodes a Value incrementally in document order. In an object, add each key and then its value; keys may be
// in any order, and the last of duplicate keys is retained. Its buffers are reused across values.
type Builder struct {
	// Guard, if set, limits the buffer growth caused by encoding the numbers in parsed text.
	Guard GrowthGuard

	data []byte
	// itemEnds holds the end offset in data of each completed item of the open containers.
	itemEnds       []int
	openContainers []container
	err            error

	members    []member
	sortBuffer []byte
}

type container struct{ start, firstItem, depth int }

// member locates a key and its value in data.
type member struct{ start, keyEnd, end int }

// StartValue begins a value at the end of dst.
func (b *Builder) StartValue(dst []byte) {
	b.data = dst
	b.itemEnds, b.openContainers = b.itemEnds[:0], b.openContainers[:0]
	b.err = nil
}

// FinishValue returns the dst passed to StartValue with the encoded value appended, and any limit error.
func (b *Builder) FinishValue() ([]byte, error) { return b.data, b.err }

// AddValue appends the already encoded v.
func (b *Builder) AddValue(v Value) {
	b.data = append(b.data, v...)
	b.endItem(v.depth())
}

// AddString adds a string or a key.
func (b *Builder) AddString(s string) {
	b.data = append(append(b.data, byte(String)), s...)
	b.endItem(0)
}

func (b *Builder) endItem(depth int) {
	if len(b.openContainers) > 0 {
		b.itemEnds = append(b.itemEnds, len(b.data))
		innermost := &b.openContainers[len(b.openContainers)-1]
		innermost.depth = max(innermost.depth, depth)
	}
}

// OpenContainer begins an array or an object.
func (b *Builder) OpenContainer(kind Kind) {
	b.openContainers = append(b.openContainers, container{start: len(b.data), firstItem: len(b.itemEnds)})
	b.data = append(b.data, byte(kind))
}

// CloseContainer ends the innermost array or object.
func (b *Builder) CloseContainer() {
	c := b.openContainers[len(b.openContainers)-1]
	if Kind(b.data[c.start]) == Object {
		b.sortMembers(c)
	}
	for _, end := range b.itemEnds[c.firstItem:] {
		b.data = binary.LittleEndian.AppendUint32(b.data, uint32(end-c.start))
	}
	b.data = binary.LittleEndian.AppendUint32(b.data, uint32(len(b.itemEnds)-c.firstItem))
	b.data = binary.LittleEndian.AppendUint16(b.data, uint16(c.depth+1))
	b.openContainers, b.itemEnds = b.openContainers[:len(b.openContainers)-1], b.itemEnds[:c.firstItem]
	b.endItem(c.depth + 1)
	switch {
	case c.depth >= MaxDepth:
		b.err = ErrTooDeep
	case len(b.data)-c.start > maxSize:
		b.err = pgerr.New(pgerr.ProgramLimitExceeded, "jsonb value exceeds the maximum of %d bytes", maxSize)
	}
}

func castToString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func (b *Builder) compareMembers(x, y member) int {
	return compareKeys(castToString(b.data[x.start:x.keyEnd]), castToString(b.data[y.start:y.keyEnd]))
}

func (b *Builder) sortMembers(c container) {
	first, sorted := c.start+1, true
	b.members = b.members[:0]
	for i, start := c.firstItem, first; i < len(b.itemEnds); i, start = i+2, b.itemEnds[i+1] {
		m := member{start, b.itemEnds[i], b.itemEnds[i+1]}
		sorted = sorted && (start == first || b.compareMembers(b.members[len(b.members)-1], m) < 0)
		b.members = append(b.members, m)
	}
	if sorted {
		return
	}
	slices.SortStableFunc(b.members, b.compareMembers)
	b.sortBuffer, b.itemEnds = b.sortBuffer[:0], b.itemEnds[:c.firstItem]
	for i, m := range b.members {
		if i+1 == len(b.members) || b.compareMembers(m, b.members[i+1]) != 0 {
			shift := first + len(b.sortBuffer) - m.start
			b.sortBuffer = append(b.sortBuffer, b.data[m.start:m.end]...)
			b.itemEnds = append(b.itemEnds, m.keyEnd+shift, m.end+shift)
		}
	}
	b.data = append(b.data[:first], b.sortBuffer...)
}
