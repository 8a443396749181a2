package exec

import (
	"time"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/metrics"
)

// worker is the state of one goroutine in a job.
type worker struct {
	// index is below the executor's worker count, and is unique among the job's running workers.
	index   int
	job     *job
	scratch *batch.Scratch
	// sequence orders the current morsel among all morsels of its pipeline, across phases.
	sequence int64

	// operatorCounters are in creation order: from the pipeline's last operator back to its source.
	operatorCounters []*operatorCounters
	// Reading the clock for every batch would cost more than a scan, so only a sample of morsels is timed per operator.
	// The sample determines how the total time is attributed to the operators.
	isSampling            bool
	busyTime, sampledTime time.Duration

	// morselStart is when the current morsel began, or zero between morsels.
	morselStart time.Duration
	// pollCount counts the calls of checkInterrupt since publishProgress last ran, at progressTime.
	pollCount, pollInterval int
	progressTime            time.Duration
	// sinkNanos is the time that has been published for the job's sink.
	sinkNanos int64
}

const (
	samplingDivisor = 16
	// minSampledTime prevents a sample that consists of a few empty morsels.
	minSampledTime = 30 * time.Microsecond

	// A morsel can run for minutes, so its counts are also published while it runs, about once per progressPeriod. The
	// clock is read only every pollInterval polls, which doubles while polls are frequent.
	progressPeriod  = 20 * time.Millisecond
	minPollInterval = 8
	maxPollInterval = 1024
)

var epoch = time.Now()

func readClock() time.Duration { return time.Since(epoch) }

// operatorCounters is one worker's local copy of an operator's counters.
type operatorCounters struct {
	counters *metrics.Counters
	rows     int64
	// downstreamTime is the sampled time in the operators after this one.
	downstreamTime time.Duration
	// callStart is when the timed call of those operators began, or zero outside one.
	callStart time.Duration
	// publishedNanos is the time already added to counters.
	publishedNanos int64
}

func (w *worker) newCountingConsumer(counters *metrics.Counters, next consumer) consumer {
	t := &operatorCounters{counters: counters}
	w.operatorCounters = append(w.operatorCounters, t)
	return w.countRows(t, next)
}

func (w *worker) countRows(t *operatorCounters, next consumer) consumer {
	return func(f *batch.LazyBatch) error {
		if err := w.checkInterrupt(); err != nil {
			return err
		}
		t.rows += int64(f.Rows)
		if !w.isSampling {
			return next(f)
		}
		t.callStart = readClock()
		err := next(f)
		t.downstreamTime += readClock() - t.callStart
		t.callStart = 0
		return err
	}
}

// checkInterrupt returns an error if the statement is cancelled or another worker has failed. Every long loop polls it,
// so it also publishes progress.
func (w *worker) checkInterrupt() error {
	if w.job.failed.Load() {
		return errAborted
	}
	if w.pollCount++; w.pollCount > w.pollInterval+minPollInterval {
		w.publishProgress()
	}
	return w.job.ex.checkInterrupt()
}

func (w *worker) runMorsel(produce producer, morsel int) error {
	w.sequence = int64(w.job.phaseIndex)<<32 | int64(morsel)
	w.isSampling = w.sampledTime < max(w.busyTime/samplingDivisor, minSampledTime)
	w.morselStart = readClock()
	err := produce(morsel)
	elapsed := readClock() - w.morselStart
	w.morselStart = 0
	w.busyTime += elapsed
	if w.isSampling {
		w.sampledTime += elapsed
	}
	w.publishRows()
	return err
}

func (w *worker) publishRows() {
	for _, t := range w.operatorCounters {
		t.counters.Out.Add(t.rows)
		t.rows = 0
	}
}

// publishProgress publishes the row counts and times of a running job, for the query history.
func (w *worker) publishProgress() {
	now := readClock()
	w.pollCount = 0
	if w.progressTime == 0 {
		w.progressTime = now
	}
	if now-w.progressTime < progressPeriod {
		w.pollInterval = min(2*w.pollInterval+minPollInterval, maxPollInterval)
		return
	}
	w.pollInterval /= 4
	w.progressTime = now
	w.publishRows()
	w.publishTime(now)
}

// publishTime attributes the worker's time to its operators, and adds the change since the last call to their counters.
// Running morsels and calls count until now, unless now is zero.
func (w *worker) publishTime(now time.Duration) {
	elapsedSince := func(start time.Duration) time.Duration {
		if start == 0 || now == 0 {
			return 0
		}
		return now - start
	}
	busyTime, sampledTime := w.busyTime+elapsedSince(w.morselStart), w.sampledTime
	if w.isSampling {
		sampledTime += elapsedSince(w.morselStart)
	}
	scale := float64(busyTime) / float64(max(sampledTime, 1))
	counters, published, downstreamTime := w.job.sinkCounters, &w.sinkNanos, time.Duration(0)
	charge := func(inclusive time.Duration) {
		if counters != nil {
			nanos := int64(float64(max(inclusive-downstreamTime, 0)) * scale)
			counters.Nanos.Add(nanos - *published)
			*published = nanos
		}
	}
	for _, t := range w.operatorCounters {
		downstream := t.downstreamTime + elapsedSince(t.callStart)
		charge(downstream)
		counters, published, downstreamTime = t.counters, &t.publishedNanos, downstream
	}
	charge(sampledTime)
}

// finish publishes the worker's time, whether or not the job succeeded.
func (w *worker) finish() {
	w.publishTime(0)
	w.scratch.Release()
}
