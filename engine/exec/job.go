package exec

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/metrics"
)

var errAborted = errors.New("another worker failed")

// job is a sequence of numbered tasks that workers claim in order.
type job struct {
	ex        *executor
	taskCount int
	// phaseIndex identifies the pipeline phase whose morsels are the tasks.
	phaseIndex int
	start      func(*worker) producer
	// sinkCounters is charged the time spent after the last counted operator.
	sinkCounters *metrics.Counters

	nextTask     atomic.Int64
	failed       atomic.Bool
	extraWorkers sync.WaitGroup
	// extraWorkerCount mirrors extraWorkers, for spin-waiting.
	extraWorkerCount atomic.Int32
	mu               sync.Mutex
	err              error
	// freeWorkerIndexes lists the worker indexes not in use.
	freeWorkerIndexes []int
}

func (j *job) claimTask() (task int, ok bool) {
	task = int(j.nextTask.Add(1)) - 1
	return task, task < j.taskCount && !j.failed.Load()
}

func (j *job) remainingTasks() int { return j.taskCount - int(j.nextTask.Load()) }

func (j *job) recordError(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil && j.err == nil {
		j.err = err
		j.failed.Store(true)
	}
}

// runTasks claims and runs tasks as worker index, until none remains or shouldContinue returns false.
func (j *job) runTasks(index int, shouldContinue func(*worker) bool) {
	j.recordError(recoverPanic(func() error {
		w := &worker{index: index, job: j, scratch: batch.NewScratch()}
		defer w.finish()
		var produce producer
		for shouldContinue(w) {
			task, ok := j.claimTask()
			if !ok {
				break
			}
			if produce == nil {
				produce = j.start(w)
			}
			if err := w.checkInterrupt(); err != nil {
				return err
			}
			if err := w.runMorsel(produce, task); err != nil {
				return err
			}
			if w.busyTime > j.ex.thresholds.ParallelStartDelay {
				j.ex.Pool.pollClientSockets()
			}
		}
		return nil
	}))
}

// startWorkers adds one worker per idle core, up to the number of remaining tasks.
func (j *job) startWorkers() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for neededCount := j.remainingTasks() - 1; neededCount > 0 && len(j.freeWorkerIndexes) > 0; neededCount-- {
		j.extraWorkers.Add(1)
		j.extraWorkerCount.Add(1)
		if !j.ex.workerGroup.assignWorker(&assignment{j, j.freeWorkerIndexes[0]}) {
			j.extraWorkerCount.Add(-1)
			j.extraWorkers.Done()
			return
		}
		j.freeWorkerIndexes = j.freeWorkerIndexes[1:]
	}
}

// runExtraWorker runs tasks until none remains or the pool is oversubscribed.
func (j *job) runExtraWorker(index int) {
	defer j.extraWorkers.Done()
	defer j.extraWorkerCount.Add(-1)
	j.runTasks(index, func(*worker) bool { return !j.ex.Pool.isOversubscribed() })
	j.mu.Lock()
	defer j.mu.Unlock()
	j.freeWorkerIndexes = append(j.freeWorkerIndexes, index)
}

// runToCompletion runs all tasks, on the caller's goroutine and on extra workers. Those start after ParallelStartDelay,
// or immediately if isEager is set.
func (j *job) runToCompletion(isEager, isSerial bool) error {
	pool := j.ex.Pool
	if j.taskCount <= 1 || isSerial || j.ex.workerCount() == 1 {
		j.runTasks(0, func(*worker) bool { return true })
		return j.err
	}
	for index := 1; index < j.ex.workerCount(); index++ {
		j.freeWorkerIndexes = append(j.freeWorkerIndexes, index)
	}
	pool.acquireCore()
	defer pool.releaseCore()
	j.runTasks(0, func(w *worker) bool {
		if pool.isOversubscribed() {
			runtime.Gosched()
		} else if isEager || w.busyTime > j.ex.thresholds.ParallelStartDelay {
			j.startWorkers()
		}
		return true
	})
	pool.spinUntil(func() bool { return j.extraWorkerCount.Load() == 0 })
	j.extraWorkers.Wait()
	return j.err
}

// drainPipeline pushes all rows of s into the consumers that newSink creates, one per worker and phase.
func (ex *executor) drainPipeline(s *pipeline, counters *metrics.Counters, newSink func(*worker) consumer) error {
	for phaseIndex, p := range s.phases {
		j := &job{ex: ex, taskCount: p.morselCount, phaseIndex: phaseIndex, sinkCounters: counters}
		j.start = func(w *worker) producer { return p.start(w, newSink(w)) }
		if err := j.runToCompletion(p.isEager, s.isSerial); err != nil {
			return err
		}
	}
	return nil
}

// runParallel calls task for each index below taskCount, as one job, and charges the time to counters.
func (ex *executor) runParallel(
	taskCount int, isEager bool, counters *metrics.Counters, task func(w *worker, i int) error,
) error {
	j := &job{ex: ex, taskCount: taskCount, sinkCounters: counters, start: func(w *worker) producer {
		return func(i int) error { return task(w, i) }
	}}
	return j.runToCompletion(isEager, false)
}

// forEachMorsel calls work for each morsel of the positions below n, in parallel.
func (ex *executor) forEachMorsel(
	n int, counters *metrics.Counters, task func(w *worker, first, rows int) error,
) error {
	morselRows := ex.chooseMorselSize(n)
	return ex.runParallel((n+morselRows-1)/morselRows, n > ex.thresholds.EagerParallelRows, counters,
		func(w *worker, i int) error {
			return task(w, i*morselRows, min(morselRows, n-i*morselRows))
		})
}
