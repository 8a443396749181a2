package metrics

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/coppicedb/coppice/plan"
)

// Counters belong to one operator of one execution. Workers add to them after each morsel.
type Counters struct {
	// Read counts the rows read from a table, and RuntimeFiltered those of them that runtime filters removed.
	Read, RuntimeFiltered atomic.Int64
	Out                   atomic.Int64
	// Nanos is the time in the operator itself, summed over workers. Its split between the operators of a pipeline is
	// sampled.
	Nanos  atomic.Int64
	Memory atomic.Int64

	ran atomic.Bool
}

// Profile holds the counters of one execution.
type Profile struct {
	*Outline
	Duration   time.Duration
	PeakMemory int64
	// OnSupersede, if set, is called with the profile that replaces this one.
	OnSupersede func(successor *Profile)

	counters  []Counters
	successor *Profile
}

// NewProfile returns a profile in which nothing has run yet.
func NewProfile(o *Outline) *Profile {
	return &Profile{Outline: o, counters: make([]Counters, len(o.Steps))}
}

// Supersede returns a profile for q, which runs instead of p's failed plan.
func (p *Profile) Supersede(q *plan.Query) *Profile {
	p.successor = NewProfile(NewOutline(q))
	if p.OnSupersede != nil {
		p.OnSupersede(p.successor)
	}
	return p.successor
}

// GetFinal returns the profile that has superseded p, or else p.
func (p *Profile) GetFinal() *Profile { return cmp.Or(p.successor, p) }

// StartOperator marks n as executed, and returns its counters.
func (p *Profile) StartOperator(n plan.Node) *Counters {
	i, listed := p.index[n]
	if !listed {
		return new(Counters) // a synthetic node that the engine created
	}
	return p.StartStep(i + 1)
}

// StartStep is StartOperator for the operator whose Step.ID is id.
func (p *Profile) StartStep(id int) *Counters {
	counters := &p.counters[id-1]
	if !counters.ran.Load() {
		counters.ran.Store(true)
	}
	return counters
}

// ListOperators lists the plan's operators, parents first. It may be called while the query runs.
func (p *Profile) ListOperators() []Operator { return buildOperators(p.Steps, p.counters) }

// Operator is one node of a plan, with its counts.
type Operator struct {
	Step
	Counts
}

// Counts is a snapshot of an operator's counters.
type Counts struct {
	// Ran is false if the operator was skipped, or has not started yet.
	Ran bool
	// RowsIn is the number of rows that a scan read from its table, or that another operator received from its inputs.
	RowsIn, RowsOut, RowsReduced int64
	Time                         time.Duration
	MemoryBytes                  int64
}

// readCounts returns the counts of steps[i]. It is the single source for EXPLAIN, the system views, the viewer and
// Prometheus.
func readCounts(steps []Step, counters []Counters, i int) Counts {
	c := &counters[i]
	in := c.Read.Load()
	for input := steps[i].firstInput; input != 0; input = steps[input-1].nextInput {
		in += counters[input-1].Out.Load()
	}
	return Counts{
		Ran: c.ran.Load() || in > 0, RowsIn: in, RowsOut: c.Out.Load(), RowsReduced: c.RuntimeFiltered.Load(),
		Time: time.Duration(max(c.Nanos.Load(), 0)), MemoryBytes: c.Memory.Load(),
	}
}

func buildOperators(steps []Step, counters []Counters) []Operator {
	list := make([]Operator, len(steps))
	for i, step := range steps {
		list[i] = Operator{step, readCounts(steps, counters, i)}
	}
	return list
}
