package exec

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Pool distributes a server's cores among its statements. A statement always runs on its own goroutine. It gets extra
// workers while cores are idle, and they exit between morsels when other statements need those cores.
type Pool struct {
	// threadCount is GOMAXPROCS, which may exceed coreCount.
	coreCount, threadCount int64
	busyCores              atomic.Int64
	socketPoller           *poller
}

// NewPool returns a pool of coreCount cores.
func NewPool(coreCount int) *Pool {
	return &Pool{
		coreCount: int64(coreCount), threadCount: int64(runtime.GOMAXPROCS(0)), socketPoller: getSharedPoller(),
	}
}

func (p *Pool) acquireCore() {
	if p != nil {
		p.busyCores.Add(1)
	}
}

func (p *Pool) releaseCore() {
	if p != nil {
		p.busyCores.Add(-1)
	}
}

// tryAcquireCore acquires a core only if one is idle.
func (p *Pool) tryAcquireCore() bool {
	busy := p.busyCores.Load()
	return busy < p.coreCount && p.busyCores.CompareAndSwap(busy, busy+1)
}

func (p *Pool) isOversubscribed() bool { return p != nil && p.busyCores.Load() > p.coreCount }

// pollClientSockets is called between morsels, so that a new statement need not wait for an idle thread.
func (p *Pool) pollClientSockets() {
	if p != nil && p.socketPoller != nil && p.busyCores.Load() >= p.threadCount {
		p.socketPoller.pollSockets()
	}
}

// maxSpinTime bounds spin-waiting. Waking a sleeping thread takes about a third of it.
const maxSpinTime = 300 * time.Microsecond

// spinUntil spins until done returns true, maxSpinTime elapses or the pool is oversubscribed.
func (p *Pool) spinUntil(done func() bool) {
	for deadline := readClock() + maxSpinTime; !p.isOversubscribed() && readClock() < deadline; runtime.Gosched() {
		for range 256 {
			if done() {
				return
			}
		}
	}
}

// workerGroup is the extra workers of one statement. After a job, a worker spins briefly for the next, since a plan's
// pipelines run in quick succession.
type workerGroup struct {
	pool *Pool
	// isStopped is set when the statement ends. The workers hold none of its resources by then, so it does not wait for
	// them.
	isStopped   atomic.Bool
	mu          sync.Mutex
	idleWorkers []*atomic.Pointer[assignment]
}

// assignment is a job, and the worker index to use in it.
type assignment struct {
	job   *job
	index int
}

// assignWorker passes a to an idle worker, or to a new one if a core is idle. It reports whether it succeeded.
func (g *workerGroup) assignWorker(a *assignment) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n := len(g.idleWorkers); n > 0 {
		g.idleWorkers[n-1].Store(a)
		g.idleWorkers = g.idleWorkers[:n-1]
		return true
	}
	if !g.pool.tryAcquireCore() {
		return false
	}
	go func() {
		defer g.pool.releaseCore()
		for ; a != nil; a = g.waitForAssignment() {
			a.job.runExtraWorker(a.index)
		}
	}()
	return true
}

// waitForAssignment returns a worker's next assignment, or nil if none arrives within maxSpinTime.
func (g *workerGroup) waitForAssignment() *assignment {
	mailbox := new(atomic.Pointer[assignment])
	g.mu.Lock()
	g.idleWorkers = append(g.idleWorkers, mailbox)
	g.mu.Unlock()
	g.pool.spinUntil(func() bool { return mailbox.Load() != nil || g.isStopped.Load() })
	g.mu.Lock()
	defer g.mu.Unlock()
	g.idleWorkers = slices.DeleteFunc(g.idleWorkers, func(other *atomic.Pointer[assignment]) bool {
		return other == mailbox
	})
	return mailbox.Load()
}
