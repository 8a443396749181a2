package exec_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// probeRows is the size of the table that newProbeQueries scans: 20 morsels under newParallelOptions.
const probeRows = 20 * 64

// newProbeQueries returns two queries that call visit for each row id: one streams the ids, the other sorts them first.
func (f *fixture) newProbeQueries(visit func(id int64) error) (streaming, blocking *plan.Query) {
	s := f.newScan(f.createUniqueTable(denseKeys, probeRows))
	projection, id := f.newProjection(s.node, newProbeCall(s.id, function.Immutable, visit))
	return f.newQuery(projection, id), f.newQuery(&plan.Sort{Input: projection, Keys: []plan.SortKey{{Col: id.ID}}}, id)
}

// requireSequence requires that the first column of rows is 0 to rowCount-1.
func (f *fixture) requireSequence(rows []row, rowCount int) {
	f.Helper()
	if len(rows) != rowCount {
		f.Fatalf("got %d rows, expected %d", len(rows), rowCount)
	}
	for i, r := range rows {
		if r[0] != types.NewIntValue(int64(i)) {
			f.Fatalf("row %d has the value %v", i, r[0])
		}
	}
}

var errInjected = errors.New("injected failure")

func waitForSignal(signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-time.After(defaultTimeout):
		return errors.New("timed out waiting for another worker")
	}
}

// The first morsel blocks until the third is complete, which requires a second worker.
func TestRowOrderIsIndependentOfMorselCompletion(t *testing.T) {
	f := newFixture(t, 1)
	var thirdMorselDone chan struct{}
	streaming, blocking := f.newProbeQueries(func(id int64) error {
		switch id {
		case 0:
			return waitForSignal(thirdMorselDone)
		case 3*64 - 1:
			close(thirdMorselDone)
		}
		return nil
	})
	for _, q := range []*plan.Query{streaming, blocking} {
		thirdMorselDone = make(chan struct{})
		rows, _, err := f.runQuery(q, newParallelOptions(3))
		f.requireNoError(err)
		f.requireSequence(rows, probeRows)
	}
}

func TestBlockedConsumerStopsWorkersAndFreesCores(t *testing.T) {
	f := newFixture(t, 1)
	var evaluatedRows atomic.Int64
	streaming, _ := f.newProbeQueries(func(int64) error {
		evaluatedRows.Add(1)
		return nil
	})
	options := newParallelOptions(2)
	options.pool = exec.NewPool(2)
	options.onBatch = func() error {
		f.waitUntil("the blocked workers release their cores", func() bool {
			return options.pool.CountBusyCores() == 0
		})
		return errInjected
	}
	if _, _, err := f.runQuery(streaming, options); !errors.Is(err, errInjected) {
		t.Errorf("got error %v, expected the consumer's", err)
	}
	if count := evaluatedRows.Load(); count > probeRows/2 {
		t.Errorf("evaluated %d of %d rows while the consumer was blocked on the first batch", count, probeRows)
	}
}

func TestOrderedGatherDeliversRowsBeforeError(t *testing.T) {
	f := newFixture(t, 1)
	streaming, _ := f.newProbeQueries(func(id int64) error {
		if id >= 700 {
			return pgerr.New(pgerr.DivisionByZero, "row %d", id)
		}
		return nil
	})
	rows, _, err := f.runQuery(streaming, newParallelOptions(4))
	if failure, ok := errors.AsType[*pgerr.Error](err); !ok || failure.Message != "row 700" {
		t.Errorf("got error %v, expected that of row 700", err)
	}
	f.requireSequence(rows, 700)
}

func TestWorkerCountIsBounded(t *testing.T) {
	for _, limits := range []struct{ cores, workers int }{{4, 2}, {2, 4}, {1, 4}} {
		f := newFixture(t, 1)
		var mu sync.Mutex
		var active, peak int
		addActive := func(delta int) {
			mu.Lock()
			defer mu.Unlock()
			active += delta
			peak = max(peak, active)
		}
		streaming, blocking := f.newProbeQueries(func(id int64) error {
			if id%64 == 0 {
				addActive(1)
				time.Sleep(100 * time.Microsecond)
				addActive(-1)
			}
			return nil
		})
		options := newParallelOptions(limits.workers)
		options.pool = exec.NewPool(limits.cores)
		for _, q := range []*plan.Query{streaming, blocking} {
			rows, _, err := f.runQuery(q, options)
			f.requireNoError(err)
			f.requireSequence(rows, probeRows)
		}
		if peak > min(limits.cores, limits.workers) {
			t.Errorf("%d workers ran concurrently with limits %+v", peak, limits)
		}
	}
}

func TestConcurrentStatementsSharePool(t *testing.T) {
	options := newParallelOptions(3)
	options.pool = exec.NewPool(3)
	for _, keys := range keyTypes[:4] {
		t.Run(keys.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 1)
			s := f.newScan(f.createRandomTable(keys, 1000, 50))
			root := &plan.Aggregate{Input: s.node, Keys: getIDs(s.key), Calls: f.buildMergeableCalls(s)}
			f.checkRows(f.newQuery(root), slices.Repeat([]runOptions{options}, 5)...)
		})
	}
}

func TestEffectfulFunctionsRunInRowOrder(t *testing.T) {
	f := newFixture(t, 1)
	var calls []row
	s := f.newScan(f.createUniqueTable(denseKeys, 300))
	projection, id := f.newProjection(s.node, newProbeCall(s.id, function.Effectful, func(id int64) error {
		calls = append(calls, row{types.NewIntValue(id)})
		return nil
	}))
	for _, options := range append(f.generateOptions(), newParallelOptions(4)) {
		calls = nil
		_, _, err := f.runQuery(f.newQuery(&plan.Sort{Input: projection, Keys: []plan.SortKey{{Col: id.ID}}}), options)
		f.requireNoError(err)
		f.requireSequence(calls, 300)
	}
}

func TestCancellationStopsWorkers(t *testing.T) {
	f := newFixture(t, 1)
	var cancel context.CancelCauseFunc
	var evaluatedRows atomic.Int64
	streaming, blocking := f.newProbeQueries(func(int64) error {
		if evaluatedRows.Add(1) >= 100 {
			cancel(errInjected)
		}
		return nil
	})
	for _, q := range []*plan.Query{streaming, blocking} {
		for _, workerCount := range []int{1, 4} {
			options := newParallelOptions(workerCount)
			options.ctx, cancel = context.WithCancelCause(t.Context())
			evaluatedRows.Store(0)
			_, _, err := f.runQuery(q, options)
			cancel(nil)
			// Each worker may finish its current batch.
			if count := int(evaluatedRows.Load()); !errors.Is(err, errInjected) || count > 100+64*workerCount {
				t.Errorf("%d workers: got error %v after %d rows, expected the cancellation cause after about 100",
					workerCount, err, count)
			}
		}
	}
}

func TestCancellationDoesNotWaitForDetachedPlan(t *testing.T) {
	f := newFixture(t, 1)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	runReturned := make(chan struct{})
	streaming, _ := f.newProbeQueries(func(int64) error {
		cancel(errInjected)
		return waitForSignal(runReturned)
	})
	options := newParallelOptions(1)
	options.ctx = ctx
	options.thresholds.DetachedPlanCost = -1
	options.onReturn = func() { close(runReturned) }
	if rows, _, err := f.runQuery(streaming, options); !errors.Is(err, errInjected) || len(rows) > 0 {
		t.Errorf("got %d rows and error %v, expected only the cancellation cause", len(rows), err)
	}
}

func TestPanicFailsOnlyItsStatement(t *testing.T) {
	f := newFixture(t, 1)
	var panicRow int64
	streaming, blocking := f.newProbeQueries(func(id int64) error {
		if id == panicRow {
			panic("injected panic")
		}
		return nil
	})
	options := newParallelOptions(4)
	options.pool = exec.NewPool(4)
	for _, q := range []*plan.Query{streaming, blocking} {
		for _, panicRow = range []int64{0, 70, probeRows - 1} {
			if _, _, err := f.runQuery(q, options); !pgerr.HasCode(err, pgerr.InternalError) {
				t.Errorf("panic in row %d: got error %v, expected SQLSTATE %s", panicRow, err, pgerr.InternalError)
			}
		}
		panicRow = -1
		rows, _, err := f.runQuery(q, options)
		f.requireNoError(err)
		f.requireSequence(rows, probeRows)
	}
}

// Raising the limit in small steps makes different reservations fail. runQuery checks that none of the failures leaks.
func TestMemoryLimitFailsCleanly(t *testing.T) {
	f := newFixture(t, 1)
	s, build := f.newScan(f.createRandomTable(textKeys, 300, 200)), f.newScan(f.createRandomTable(textKeys, 200, 200))
	join, _ := f.newJoin(plan.Full, s, build, buildKeyEquality)
	distinct := f.newAggregateCall("count", s.note)
	distinct.Distinct = true
	sort := &plan.Sort{Input: s.node, Keys: f.generateSortKeys(s.key, s.id)}
	for _, root := range []plan.Node{
		join, sort, newLimit(sort, 20),
		&plan.Aggregate{Input: s.node, Keys: getIDs(s.key, s.amount), Calls: f.buildMergeableCalls(s)},
		&plan.Aggregate{Input: s.node, Keys: getIDs(s.key), Calls: []plan.AggregateCall{distinct}},
		&plan.Window{
			Input: s.node, Partition: getIDs(s.key),
			Calls: []plan.WindowCall{f.newWindowCall(plan.Frame{}, "sum", s.amount)},
		},
	} {
		q := f.newQuery(root)
		expected := slices.SortedFunc(slices.Values(f.evalReference(q)), compareRows)
		for _, options := range f.generateOptions() {
			const initialLimit = 64
			for options.memoryLimit = initialLimit; ; options.memoryLimit += options.memoryLimit / 4 {
				actual, _, err := f.runQuery(q, options)
				if pgerr.HasCode(err, pgerr.OutOfMemory) {
					continue
				}
				slices.SortFunc(actual, compareRows)
				if err != nil || options.memoryLimit == initialLimit ||
					slices.CompareFunc(actual, expected, compareRows) != 0 {
					t.Fatalf("%T with a limit of %d bytes: got %d rows and error %v\n%v", root, options.memoryLimit,
						len(actual), err, options)
				}
				break
			}
		}
	}
}

func TestExactPlanReplacesSpeculativePlan(t *testing.T) {
	f := newFixture(t, 1)
	exact, _ := f.newProbeQueries(func(int64) error { return nil })
	var failingRow int64
	speculative, _ := f.newProbeQueries(func(id int64) error {
		if id == failingRow {
			return pgerr.New(pgerr.DivisionByZero, "division by zero")
		}
		return nil
	})
	speculative.Speculation = plan.SpeculatesWhileStreaming
	for _, test := range []struct {
		failingRow, maxWithheldBytes int64
		expectsReplan                bool
	}{{-1, 1 << 20, false}, {700, 1 << 20, true}, {-1, 2000, true}} {
		isReplanned := false
		speculative.PlanExactly = func(plan.StatisticsProvider) (*plan.Query, error) {
			isReplanned = true
			return exact, nil
		}
		failingRow = test.failingRow
		options := newParallelOptions(2)
		options.thresholds.MaxWithheldBytes = test.maxWithheldBytes
		rows, _, err := f.runQuery(speculative, options)
		f.requireNoError(err)
		f.requireSequence(rows, probeRows)
		if isReplanned != test.expectsReplan {
			t.Errorf("%+v: got replanning %t", test, isReplanned)
		}
	}
}
