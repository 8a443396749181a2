package vector

import "unsafe"

const (
	minArenaBlockSize = 256
	maxArenaBlockSize = 64 << 10
)

// Arena allocates many strings from a few blocks. It never reuses a byte, so its strings are immutable. The zero Arena
// is ready for use. It is not safe for concurrent use.
type Arena struct {
	free      []byte
	blockSize int
}

// GetBuffer returns an empty slice with a capacity of at least size bytes. Append to it, then call CommitString.
func (a *Arena) GetBuffer(size int) []byte {
	if cap(a.free) < size {
		a.blockSize = min(max(4*a.blockSize, minArenaBlockSize), maxArenaBlockSize)
		a.free = make([]byte, 0, max(size, a.blockSize))
	}
	return a.free
}

// CommitString returns buffer, the last result of GetBuffer with its appended bytes, as a string without copying it.
func (a *Arena) CommitString(buffer []byte) string {
	a.free = buffer[len(buffer):]
	return unsafe.String(unsafe.SliceData(buffer), len(buffer))
}

// CopyString returns a copy of data as a string.
func (a *Arena) CopyString(data []byte) string {
	return a.CommitString(append(a.GetBuffer(len(data)), data...))
}
