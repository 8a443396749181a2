package exec

import (
	"cmp"
	"sync"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/sql/vector"
)

// deliverRows passes the rows of s to emit, in order and on the caller's goroutine.
func (ex *executor) deliverRows(s *pipeline, slots []batch.Slot, emit func(*vector.Batch) error) error {
	emitDirectly := newEmittingConsumer(make([]*vector.Vector, len(slots)), slots, emit)
	for _, p := range s.phases {
		j := &job{ex: ex, taskCount: p.morselCount, start: func(w *worker) producer { return p.start(w, emitDirectly) }}
		isSerial := s.isSerial || ex.workerCount() == 1
		j.runTasks(0, func(w *worker) bool {
			// Before GatherStartDelay no batch is copied, so a LIMIT that is reached early has no parallel overhead.
			return isSerial || w.busyTime < ex.thresholds.GatherStartDelay || j.remainingTasks() < 2 ||
				!ex.Pool.tryAcquireCore()
		})
		if j.err != nil {
			return j.err
		}
		if j.remainingTasks() > 0 {
			g := &orderedGather{job: j, phase: p, slots: slots}
			if err := g.run(emit); err != nil {
				return err
			}
		}
	}
	return nil
}

// orderedGather runs the remaining morsels of a phase on workers, while the statement's goroutine consumes them in
// order. Each morsel has a queue and few morsels are open at a time, so a slow reader causes backpressure and bounded
// buffering.
type orderedGather struct {
	*job
	phase phase
	slots []batch.Slot

	// queues passes each morsel's queue to the consumer, in morsel order.
	queues     chan *morselQueue
	claimMutex sync.Mutex
	done       chan struct{}
}

// morselQueue holds the batches of one morsel. err is reported only after those batches are consumed, since a LIMIT may
// be reached first.
type morselQueue struct {
	batches chan *vector.Batch
	err     error
}

var batchPool = sync.Pool{New: func() any { return new(vector.Batch) }}

// run requires that the caller has acquired one core of the pool for the first worker.
func (g *orderedGather) run(emit func(*vector.Batch) error) error {
	workerCount := 1
	for workerCount < min(g.ex.workerCount(), g.remainingTasks()) && g.ex.Pool.tryAcquireCore() {
		workerCount++
	}
	g.queues, g.done = make(chan *morselQueue, 2*workerCount), make(chan struct{})
	morselCount := g.remainingTasks()
	for index := range workerCount {
		g.extraWorkers.Go(func() {
			defer g.ex.Pool.releaseCore()
			g.recordError(recoverPanic(func() error { return g.produceMorsels(index) }))
		})
	}
	g.recordError(recoverPanic(func() error { return g.consumeMorsels(morselCount, emit) }))
	close(g.done)
	g.extraWorkers.Wait()
	return g.err
}

func (g *orderedGather) consumeMorsels(morselCount int, emit func(*vector.Batch) error) error {
	for range morselCount {
		queue := <-g.queues
		for output := range queue.batches {
			if err := emit(output); err != nil {
				return err
			}
			for _, v := range output.Columns {
				clear(v.Strs) // the pool must not retain stored data
				v.Dict = nil
			}
			batchPool.Put(output)
		}
		if queue.err != nil || g.failed.Load() {
			return queue.err
		}
	}
	return nil
}

// openMorsel claims the next morsel and sends its queue to the consumer. queue is nil if there is no more work.
func (g *orderedGather) openMorsel() (morsel int, queue *morselQueue) {
	if !g.claimMutex.TryLock() {
		// The holder may be blocked on the consumer for any length of time, so the core is released meanwhile.
		g.ex.Pool.releaseCore()
		g.claimMutex.Lock()
		g.ex.Pool.acquireCore()
	}
	defer g.claimMutex.Unlock()
	morsel, ok := g.claimTask()
	if !ok {
		return 0, nil
	}
	queue = &morselQueue{batches: make(chan *vector.Batch, g.ex.thresholds.GatherQueueBatches)}
	if !sendToConsumer(g, g.queues, queue) {
		return 0, nil
	}
	return morsel, queue
}

// sendToConsumer reports false if the consumer has stopped. A worker releases its core while it is blocked.
func sendToConsumer[T any](g *orderedGather, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	default:
	}
	g.ex.Pool.releaseCore()
	defer g.ex.Pool.acquireCore()
	select {
	case to <- value:
		return true
	case <-g.done:
		return false
	}
}

func (g *orderedGather) produceMorsels(index int) error {
	w := &worker{index: index, job: g.job, scratch: batch.NewScratch()}
	defer w.finish()
	var queue *morselQueue
	var produce producer
	enqueue := func(f *batch.LazyBatch) error {
		if !sendToConsumer(g, queue.batches, copyToPooledBatch(f, g.slots)) {
			return errAborted
		}
		return nil
	}
	for {
		var morsel int
		if morsel, queue = g.openMorsel(); queue == nil {
			return nil
		}
		// The error is recorded before the queue closes, so the consumer never treats a truncated morsel as complete.
		queue.err = recoverPanic(func() error {
			if produce == nil {
				produce = g.phase.start(w, enqueue)
			}
			return cmp.Or(w.checkInterrupt(), w.runMorsel(produce, morsel))
		})
		close(queue.batches)
		if queue.err != nil {
			return nil
		}
	}
}

func copyToPooledBatch(f *batch.LazyBatch, slots []batch.Slot) *vector.Batch {
	output := batchPool.Get().(*vector.Batch)
	output.Rows, output.Columns = f.Rows,
		vector.ExtendSlice(output.Columns[:cap(output.Columns)], len(slots))[:len(slots)]
	for i, slot := range slots {
		if output.Columns[i] == nil {
			output.Columns[i] = new(vector.Vector)
		}
		output.Columns[i].Reset(vector.Int, 0)
		output.Columns[i].Append(f.LoadColumn(slot))
	}
	return output
}
