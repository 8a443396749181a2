//go:build !race

package pgwire

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// maxRawWriteSize bounds the time for which a write keeps its thread from the Go scheduler.
const maxRawWriteSize = 16 << 10

// rawSocket reads and writes a non-blocking socket with system calls that the Go scheduler does not see. An ordinary
// call wakes the runtime's monitor thread, which hands the caller's processor to another thread if the call lasts
// 20 µs. A write to a local client often does, and those wake-ups cost more than a point query.
//
// Deadlines and waiting are still those of package net. A rawSocket supports one reader and one writer at a time.
type rawSocket struct {
	net.Conn
	raw         syscall.RawConn
	read, write transfer
}

// transfer is the state of a read or a write.
type transfer struct {
	trap   uintptr
	buffer []byte
	count  int
	errno  syscall.Errno
	// attempt is the method value of attemptTransfer, which is allocated once.
	attempt func(descriptor uintptr) bool
}

// wrapSocket returns a connection that is equivalent to socket, with a lower cost per message.
func wrapSocket(socket net.Conn) net.Conn {
	provider, ok := socket.(syscall.Conn)
	if !ok {
		return socket
	}
	raw, err := provider.SyscallConn()
	if err != nil {
		return socket
	}
	s := &rawSocket{Conn: socket, raw: raw}
	s.read = transfer{trap: syscall.SYS_RECVFROM, attempt: s.read.attemptTransfer}
	s.write = transfer{trap: syscall.SYS_SENDTO, attempt: s.write.attemptTransfer}
	return s
}

// attemptTransfer makes the system call, and returns false if the socket is not ready.
func (t *transfer) attemptTransfer(descriptor uintptr) bool {
	for {
		count, _, errno := syscall.RawSyscall6(t.trap, descriptor, uintptr(unsafe.Pointer(&t.buffer[0])),
			uintptr(len(t.buffer)), syscall.MSG_DONTWAIT|syscall.MSG_NOSIGNAL, 0, 0)
		if errno != syscall.EINTR {
			t.count, t.errno = int(count), errno
			return errno != syscall.EAGAIN
		}
	}
}

// getResult returns the outcome of the system call name, unless waiting for the socket has failed with waitErr.
func (t *transfer) getResult(name string, waitErr error) (int, error) {
	t.buffer = nil
	switch {
	case waitErr != nil:
		return 0, waitErr
	case t.errno != 0:
		return 0, os.NewSyscallError(name, t.errno)
	}
	return t.count, nil
}

func (s *rawSocket) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 || len(buffer) > readBufferSize {
		return s.Conn.Read(buffer)
	}
	s.read.buffer = buffer
	count, err := s.read.getResult("recvfrom", s.raw.Read(s.read.attempt))
	if count == 0 && err == nil {
		return 0, io.EOF
	}
	return count, err
}

func (s *rawSocket) Write(buffer []byte) (int, error) {
	if len(buffer) == 0 || len(buffer) > maxRawWriteSize {
		return s.Conn.Write(buffer)
	}
	s.write.buffer = buffer
	count, err := s.write.getResult("sendto", s.raw.Write(s.write.attempt))
	if err != nil || count == len(buffer) {
		return count, err
	}
	remainingCount, err := s.Conn.Write(buffer[count:])
	return count + remainingCount, err
}
