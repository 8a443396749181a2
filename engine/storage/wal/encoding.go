package wal

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/coppicedb/coppice/sql/types"
)

// targetFragmentSize is the size in bytes at which a record continues in a new fragment. A field is never split.
const targetFragmentSize = 1 << 20

// fragmentSink receives the fragments of records. A fragment starts with fragmentHeaderSize reserved bytes, and is
// valid only during the call.
type fragmentSink interface {
	writeFragment(fragment []byte, isLast bool) error
}

// Encoder writes the fields of consecutive records. After an error it discards the rest of the record.
type Encoder struct {
	out    fragmentSink
	buffer []byte
	err    error
}

func (e *Encoder) beginRecord() {
	e.buffer = append(e.buffer[:0], make([]byte, fragmentHeaderSize)...)
	e.err = nil
}

func (e *Encoder) flushFragment(isLast bool) {
	if e.err == nil {
		e.err = e.out.writeFragment(e.buffer, isLast)
	}
	e.buffer = e.buffer[:fragmentHeaderSize]
}

func (e *Encoder) endRecord() error {
	e.flushFragment(true)
	if cap(e.buffer) > targetFragmentSize {
		e.buffer = nil
	}
	return e.err
}

// WriteUint writes n as a varint.
func (e *Encoder) WriteUint(n uint64) {
	if len(e.buffer) >= targetFragmentSize {
		e.flushFragment(false)
	}
	e.buffer = binary.AppendUvarint(e.buffer, n)
}

// writeInt writes n as a zigzag varint.
func (e *Encoder) writeInt(n int64) { e.WriteUint(uint64(n<<1 ^ n>>63)) }

// WriteCount writes n, which must be between 0 and math.MaxInt32.
func (e *Encoder) WriteCount(n int) { e.WriteUint(uint64(n)) }

// WriteBool writes b as 0 or 1.
func (e *Encoder) WriteBool(b bool) { e.WriteUint(uint64(types.BoolToInt(b))) }

func writeBytes[S string | []byte](e *Encoder, data S) {
	e.WriteCount(len(data))
	e.buffer = append(e.buffer, data...)
}

// WriteList writes the length of items, and then calls writeItem for each.
func WriteList[T any](e *Encoder, items []T, writeItem func(*T)) {
	e.WriteCount(len(items))
	for i := range items {
		writeItem(&items[i])
	}
}

var errMalformed = errors.New("a record is malformed")

// Decoder reads the fields of consecutive records. After an error it returns zero values.
type Decoder struct {
	in             *fragmentReader
	payload        []byte
	isLastFragment bool
	err            error
}

// Format returns the format number of the file that d reads.
func (d *Decoder) Format() int { return int(d.in.format) }

func (d *Decoder) loadFragment() { d.payload, d.isLastFragment, d.err = d.in.readFragment() }

func (d *Decoder) endRecord() error {
	d.checkValid(d.isLastFragment && len(d.payload) == 0)
	return d.err
}

// checkValid marks the record as malformed if ok is false, and reports whether the decoder has no error.
func (d *Decoder) checkValid(ok bool) bool {
	if !ok && d.err == nil {
		d.err = errMalformed
	}
	return d.err == nil
}

// ReadUint reads a varint.
func (d *Decoder) ReadUint() uint64 {
	if d.err == nil && len(d.payload) == 0 && !d.isLastFragment {
		d.loadFragment()
	}
	n, size := binary.Uvarint(d.payload)
	if !d.checkValid(size > 0) {
		return 0
	}
	d.payload = d.payload[size:]
	return n
}

func (d *Decoder) readInt() int64 {
	n := d.ReadUint()
	return int64(n>>1) ^ -int64(n&1)
}

// readBounded reads a varint that must not exceed limit.
func (d *Decoder) readBounded(limit int) int {
	if n := d.ReadUint(); d.checkValid(n <= uint64(limit)) {
		return int(n)
	}
	return 0
}

// ReadCount reads a field that WriteCount wrote.
func (d *Decoder) ReadCount() int { return d.readBounded(math.MaxInt32) }

// ReadBool reads a field that WriteBool wrote.
func (d *Decoder) ReadBool() bool { return d.readBounded(1) == 1 }

// readBytes returns a slice that is valid until the next field is read.
func (d *Decoder) readBytes() []byte {
	n := d.ReadCount()
	if !d.checkValid(n <= len(d.payload)) {
		return nil
	}
	data := d.payload[:n]
	d.payload = d.payload[n:]
	return data
}

// ReadList reads a list that WriteList wrote, calling readItem for each item.
func ReadList[T any](d *Decoder, readItem func() T) []T {
	var items []T
	for n := d.ReadCount(); n > 0 && d.err == nil; n-- {
		items = append(items, readItem())
	}
	return items
}
