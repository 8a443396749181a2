package datadir

import (
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// asyncSyncer runs one fdatasync at a time through Linux AIO, and waits for it in the Go runtime's network poller.
//
// A blocking fdatasync holds its thread until the runtime's monitor thread, which then polls every 20 µs, passes the
// other goroutines to another thread. Those wake-ups take more CPU time than the fdatasync of a small commit.
type asyncSyncer struct {
	mu        sync.Mutex
	contextID uintptr
	// eventFile is an eventfd that the kernel signals at each completion. It is never read, because the network poller
	// is edge-triggered.
	eventFile *os.File
	events    syscall.RawConn

	request  aioRequest
	requests [1]*aioRequest
	event    aioEvent
}

// aioRequest is struct iocb of linux/aio_abi.h.
type aioRequest struct {
	_              [2]uint64
	opcode         uint16
	_              int16
	fd             uint32
	_              [4]uint64
	flags, eventFD uint32
}

// aioEvent is struct io_event of linux/aio_abi.h.
type aioEvent struct {
	_      [2]uint64
	result int64
	_      int64
}

const (
	aioOpcodeFdatasync = 3
	aioFlagEventFD     = 1
)

// getAsyncSyncer returns the process-wide syncer, or nil if the system does not provide AIO.
var getAsyncSyncer = sync.OnceValue(func() *asyncSyncer {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil
	}
	s := &asyncSyncer{eventFile: os.NewFile(uintptr(fd), "eventfd")}
	s.request = aioRequest{opcode: aioOpcodeFdatasync, flags: aioFlagEventFD, eventFD: uint32(fd)}
	s.requests[0] = &s.request
	// SetReadDeadline fails if the network poller cannot wait for eventFile.
	if s.events, err = s.eventFile.SyscallConn(); err == nil && s.eventFile.SetReadDeadline(time.Time{}) == nil {
		if _, _, errno := syscall.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&s.contextID)), 0); errno == 0 {
			return s
		}
	}
	_ = s.eventFile.Close() // nothing was written
	return nil
})

// trySync runs fdatasync on fd and returns its result. If isStarted is false, the caller must sync fd itself, because
// s is nil or busy, or the kernel has rejected the request.
func (s *asyncSyncer) trySync(fd uintptr) (isStarted bool, err error) {
	if s == nil || !s.mu.TryLock() {
		return false, nil
	}
	defer s.mu.Unlock()
	s.request.fd = uint32(fd)
	err = s.events.Read(func(uintptr) (isDone bool) {
		if isStarted {
			count, _, _ := syscall.RawSyscall6(unix.SYS_IO_GETEVENTS, s.contextID, 0, 1,
				uintptr(unsafe.Pointer(&s.event)), 0, 0)
			return count == 1
		}
		_, _, errno := syscall.RawSyscall(unix.SYS_IO_SUBMIT, s.contextID, 1, uintptr(unsafe.Pointer(&s.requests)))
		isStarted = errno == 0
		return !isStarted
	})
	if isStarted && err == nil && s.event.result < 0 {
		err = syscall.Errno(-s.event.result)
	}
	return isStarted, err
}
