package exec

import (
	"cmp"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// socketPollInterval bounds how long a client's message stays unread while every core runs a query.
const socketPollInterval = 500 * time.Microsecond

// poller forces the Go runtime's network poller to run. By default it runs only when a thread is idle, or every 10 ms,
// so a point query could wait that long behind a scan. The runtime has no API for this, but a goroutine that blocks on
// a pipe idles its thread, and is woken by the same network poll.
type poller struct {
	// lastPollTime is the clock reading at the end of the last poll.
	lastPollTime atomic.Int64
	// mu blocks the other workers until the poll is complete.
	mu   sync.Mutex
	pipe *signalPipe
}

// getSharedPoller returns the process-wide poller, or nil if creating its pipe failed.
var getSharedPoller = sync.OnceValue(func() *poller {
	pipe, err := newSignalPipe()
	if err != nil {
		return nil
	}
	return &poller{pipe: pipe}
})

func (p *poller) isDue() bool {
	return readClock()-time.Duration(p.lastPollTime.Load()) > socketPollInterval
}

// pollSockets yields to sessions with pending client input, at most once per socketPollInterval.
func (p *poller) pollSockets() {
	if !p.isDue() {
		return
	}
	p.mu.Lock()
	if p.isDue() {
		_ = p.pipe.waitForNetpoll() // On error, the sockets are polled at the runtime's default rate.
		p.lastPollTime.Store(int64(readClock()))
	}
	p.mu.Unlock()
	runtime.Gosched()
}

type signalPipe struct {
	in, out *os.File
	raw     syscall.RawConn
}

func newSignalPipe() (_ *signalPipe, err error) {
	p := new(signalPipe)
	if p.in, p.out, err = os.Pipe(); err == nil {
		p.raw, err = p.in.SyscallConn()
	}
	return p, err
}

// waitForNetpoll writes one byte to the pipe and blocks until the network poller reports it as readable.
func (p *signalPipe) waitForNetpoll() error {
	var signal [1]byte
	var failure error
	sent := false
	err := p.raw.Read(func(uintptr) (done bool) {
		if sent {
			return true
		}
		_, failure = p.out.Write(signal[:])
		sent = failure == nil
		return !sent
	})
	if sent && err == nil {
		_, err = p.in.Read(signal[:])
	}
	return cmp.Or(failure, err)
}
