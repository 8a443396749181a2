package metrics

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

var superuser = &catalog.Role{Superuser: true}

// fixture is the plan of a filter over a scan.
type fixture struct {
	outline *Outline
	summary *Summary
}

func newFixture(table string) fixture {
	q := &plan.Query{Root: &plan.Filter{Input: &plan.Scan{Table: &catalog.Table{Name: table}}}}
	outline := NewOutline(q)
	return fixture{outline, NewSummary(ComputeFingerprint(q), outline, make([]Caption, len(outline.Steps)))}
}

// recordExecution records an execution in which the scan yields the given number of rows, and the filter one row.
func (f fixture) recordExecution(c *Collector, pid uint32, text string, rows int64, duration time.Duration) *Record {
	profile := NewProfile(f.outline)
	r := c.NewRecord(Origin{PID: pid}, text)
	c.BeginExecution(r, f.summary, profile)
	profile.StartOperator(f.outline.Nodes[0]).Out.Add(1)
	profile.StartOperator(f.outline.Nodes[1]).Out.Add(rows)
	profile.Duration = duration
	c.End(r, profile, nil)
	return r
}

func TestHistoryRetainsRecentSlowestAndOpenedQueries(t *testing.T) {
	c, f := NewCollector(), newFixture("t")
	var expected []*Record
	for range maxRetainedRecords {
		expected = append(expected, f.recordExecution(c, 1, "slow", 1, time.Hour))
	}
	opened, evicted := f.recordExecution(c, 1, "opened", 1, 1), f.recordExecution(c, 1, "forgotten", 1, 1)
	expected = append(expected, c.OpenQuery(superuser, opened.ID))
	for range maxRecentRecords {
		expected = append(expected, f.recordExecution(c, 1, "recent", 1, 1))
	}
	slices.Reverse(expected)
	if got := c.ListQueries(superuser); !slices.Equal(got, expected) {
		t.Errorf("got %d queries, expected %d", len(got), len(expected))
	}
	if c.OpenQuery(superuser, evicted.ID) != nil {
		t.Error("an old, fast query that was never opened was not evicted")
	}
}

func TestSlowestQueriesExpire(t *testing.T) {
	var s slowQueryLog
	startTime, summary := time.Now(), newFixture("t").summary
	for range maxRetainedRecords + 1 {
		s.addIfSlow(&Record{Plan: summary, Started: startTime, Duration: time.Hour})
	}
	later := &Record{Plan: summary, Started: startTime.Add(maxSlowQueryAge + time.Second), Duration: time.Second}
	s.addIfSlow(later)
	if !slices.Equal(s.records, []*Record{later}) {
		t.Errorf("got %d records after the maximum age, expected 1", len(s.records))
	}
}

func TestHistoryIsBoundedInBytes(t *testing.T) {
	c, f, text := NewCollector(), newFixture("t"), strings.Repeat("é", MaxTextBytes)
	f.summary.size = 1 << 20
	for i := range 2 * maxRecentRecords {
		f.recordExecution(c, 1, text, 1, time.Duration(i))
	}
	bytes := 0
	for _, r := range c.ListQueries(superuser) {
		bytes += r.estimateSize()
		if r.Text != text[:MaxTextBytes]+"…" {
			t.Fatalf("kept %d bytes of text", len(r.Text))
		}
	}
	if bytes == 0 || bytes > maxRecentBytes+maxRetainedBytes+f.summary.size {
		t.Errorf("the history holds %d bytes", bytes)
	}
}

func TestHistoryDoesNotRetainPlan(t *testing.T) {
	c, f := NewCollector(), newFixture("t")
	r := f.recordExecution(c, 1, "", 7, 1)
	scan := weak.Make(f.outline.Nodes[1].(*plan.Scan))
	runtime.GC()
	if scan.Value() != nil {
		t.Error("the history retains a reference to the plan")
	}
	if op := c.OpenQuery(superuser, r.ID).ListOperators()[1]; op.Relation != "t" || op.RowsOut != 7 {
		t.Errorf("got %+v", op)
	}
}

func TestStatementTableEvictsLowestWeightFirst(t *testing.T) {
	c, heavy := NewCollector(), newFixture("heavy")
	heavy.recordExecution(c, 1, "", 1e6, 1)
	for i := range 10 * maxTrackedStatements {
		newFixture(strconv.Itoa(i)).recordExecution(c, 1, "", 10, 1)
	}
	heavy.recordExecution(c, 1, "", 1e6, 1)
	top := c.statements.listTopStatements(1, false)[0]
	if top.fingerprint != heavy.summary.Fingerprint || top.calls.Load() != 2 || top.operators[1].out.Load() != 2e6 {
		t.Errorf("got top statement %s with %d calls, expected %s with 2", top.fingerprint, top.calls.Load(),
			heavy.summary.Fingerprint)
	}
	if tracked := len(c.statements.totals); tracked > maxTrackedStatements {
		t.Errorf("%d statements are tracked", tracked)
	}
}

func TestConcurrentSessionsUpdateTotalsAtomically(t *testing.T) {
	const sessionCount, executionCount = 2 * shardCount, 50
	c, f := NewCollector(), newFixture("t")
	var group sync.WaitGroup
	for pid := range uint32(sessionCount) {
		group.Go(func() {
			for range executionCount {
				f.recordExecution(c, pid, "", 3, 1)
			}
			c.ListQueries(superuser)
		})
	}
	group.Wait()
	sum, running := c.sumShards(false)
	if got, expected := sum.kinds[Filter],
		(kindTotals{in: 3 * sessionCount * executionCount, out: sessionCount * executionCount}); got != expected ||
		running != 0 {
		t.Errorf("got %+v and %d running, expected %+v and 0", got, running, expected)
	}
}

// BenchmarkRecording measures the per-query overhead of the counters, the history and the latency histogram for a point
// query.
func BenchmarkRecording(b *testing.B) {
	c, f := NewCollector(), newFixture("t")
	var pids atomic.Uint32
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pid := pids.Add(1); pb.Next(); {
			f.recordExecution(c, pid, "SELECT", 1, time.Microsecond)
			c.ObserveLatency(pid, time.Microsecond)
		}
	})
}
