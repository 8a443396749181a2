package metrics

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// shardCount is large enough that concurrent sessions rarely share a shard.
const shardCount = 64

// Collector records the queries of one server. It is safe for concurrent use.
type Collector struct {
	shards      [shardCount]shard
	statements  statementTable
	history     *history
	errorCounts map[string]*atomic.Int64
	// adviceViolationCount counts the violated declarations that advice has reported.
	adviceViolationCount atomic.Int64
	lastID               atomic.Int64
}

// shard holds the totals and the running queries of the sessions whose PID maps to it.
type shard struct {
	mu sync.Mutex
	// totals counts the public plans, and privateTotals the others.
	totals
	privateTotals totals
	running       []*Record
}

func (s *shard) removeRunning(r *Record) {
	index := slices.Index(s.running, r)
	s.running = slices.Delete(s.running, index, index+1)
}

// NewCollector returns an empty collector.
func NewCollector() *Collector {
	c := &Collector{history: newHistory(), errorCounts: newErrorCounts()}
	c.statements.totals = map[statementKey]*statementTotals{}
	c.statements.lastDecayTime = time.Now()
	c.lastID.Store(time.Now().UnixMicro())
	for i := range c.shards {
		c.shards[i].rewrites = map[string]int64{}
		c.shards[i].privateTotals.rewrites = map[string]int64{}
	}
	return c
}

func (c *Collector) getShard(pid uint32) *shard { return &c.shards[pid%shardCount] }

// NewRecord returns the record of a statement that starts now. It is not yet registered as running.
func (c *Collector) NewRecord(origin Origin, text string) *Record {
	return &Record{ID: c.lastID.Add(1), Origin: origin, Text: TruncateText(text, MaxTextBytes), Started: time.Now()}
}

// BeginPlanning registers r as running, until it is passed to EndPlanning. A record may have several planning phases.
func (c *Collector) BeginPlanning(r *Record) { c.addRunning(r) }

// EndPlanning unregisters r. If failure is not nil, r is added to the history and must not be used again.
func (c *Collector) EndPlanning(r *Record, failure *pgerr.Error) {
	s := c.getShard(r.PID)
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Duration = time.Since(r.Started)
	if failure != nil {
		r.setOutcome(failure)
		c.history.addRecord(r)
	}
	s.removeRunning(r)
}

// BeginExecution registers r as running, until it is passed to End. plan and profile must describe the same plan.
func (c *Collector) BeginExecution(r *Record, plan *Summary, profile *Profile) {
	r.Plan, r.counters = plan, profile.counters
	c.addRunning(r)
}

// ReplacePlan replaces the plan and counters of the running record r. The elapsed time is counted as planning.
func (c *Collector) ReplacePlan(r *Record, plan *Summary, profile *Profile) {
	s := c.getShard(r.PID)
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Plan, r.counters = plan, profile.counters
	r.Duration = time.Since(r.Started)
}

func (c *Collector) addRunning(r *Record) {
	s := c.getShard(r.PID)
	s.mu.Lock()
	s.running = append(s.running, r)
	s.mu.Unlock()
}

// End adds an execution to the totals and the history, whether or not it failed. No worker may still be updating its
// counters.
func (c *Collector) End(r *Record, profile *Profile, failure *pgerr.Error) {
	statement := c.statements.getTotals(r.Plan)
	statement.calls.Add(1)
	statement.nanos.Add(int64(profile.Duration))

	s := c.getShard(r.PID)
	totals := &s.totals
	if r.Plan.private {
		totals = &s.privateTotals
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Duration += profile.Duration
	r.PeakMemory = profile.PeakMemory
	r.setOutcome(failure)
	for i := range r.counters {
		counts := readCounts(r.Plan.Steps, r.counters, i)
		if !counts.Ran {
			continue
		}
		totals.addOperator(r.Plan.Steps[i].Kind, counts)
		if i < len(statement.operators) {
			statement.operators[i].in.Add(counts.RowsIn)
			statement.operators[i].out.Add(counts.RowsOut)
		}
	}
	totals.addPlan(r.Plan)
	c.history.addRecord(r)
	s.removeRunning(r)
}

// ObserveLatency records the duration for which session pid processed a client's query.
func (c *Collector) ObserveLatency(pid uint32, duration time.Duration) {
	s := c.getShard(pid)
	s.mu.Lock()
	s.latency.addObservation(latencyBounds, int64(duration))
	s.mu.Unlock()
}

// CountBrokenDeclaration counts a declaration that advice has found to be violated by the data.
func (c *Collector) CountBrokenDeclaration() { c.adviceViolationCount.Add(1) }

// ListQueries returns the running and retained queries that viewer may see, newest first, with restricted plans
// redacted.
func (c *Collector) ListQueries(viewer *catalog.Role) []*Record {
	list := c.listVisible(viewer)
	for i, r := range list {
		list[i] = r.redactForViewer(viewer)
	}
	return list
}

func (c *Collector) listVisible(viewer *catalog.Role) []*Record {
	// Running queries are read before the history, so that one that ends concurrently is not missed.
	list := slices.DeleteFunc(c.history.appendRecords(c.copyRunning()), func(r *Record) bool {
		return !r.IsVisibleTo(viewer)
	})
	slices.SortFunc(list, func(a, b *Record) int {
		return cmp.Or(cmp.Compare(b.ID, a.ID), cmp.Compare(b.State, a.State))
	})
	return slices.CompactFunc(list, func(a, b *Record) bool { return a.ID == b.ID })
}

// copyRunning returns copies of the running records, since End mutates the originals.
func (c *Collector) copyRunning() (list []*Record) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		for _, r := range s.running {
			snapshot := *r
			snapshot.Duration = time.Since(r.Started)
			list = append(list, &snapshot)
		}
		s.mu.Unlock()
	}
	return list
}

// OpenQuery returns query id if viewer may see it, or nil. The record is then retained longer than the recent ones, so
// that a link to it stays valid.
func (c *Collector) OpenQuery(viewer *catalog.Role, id int64) *Record {
	list := c.listVisible(viewer)
	index := slices.IndexFunc(list, func(r *Record) bool { return r.ID == id })
	if index < 0 {
		return nil
	}
	if r := list[index]; r.State != Running && !slices.Contains(c.history.opened.appendRecords(nil), r) {
		c.history.opened.addRecord(r)
	}
	return list[index].redactForViewer(viewer)
}

// sumShards returns the totals and the number of running queries over all shards.
func (c *Collector) sumShards(includePrivate bool) (sum totals, running int) {
	sum.rewrites = map[string]int64{}
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		sum.merge(&s.totals)
		if includePrivate {
			sum.merge(&s.privateTotals)
		}
		running += len(s.running)
		s.mu.Unlock()
	}
	return sum, running
}
