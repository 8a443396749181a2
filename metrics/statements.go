package metrics

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxTrackedStatements bounds the statements that have totals, and maxTrackedOperators the operators of each.
	maxTrackedStatements = 1024
	maxTrackedOperators  = 256
	// halfLife is the half-life of the exponential decay of a statement's weight.
	halfLife = time.Hour
)

type statementKey struct {
	fingerprint, shape Fingerprint
	private            bool
}

// statementTotals accumulates the executions of one plan shape of one statement.
type statementTotals struct {
	statementKey
	calls, nanos atomic.Int64
	operators    []operatorTotals
	// evicted invalidates the pointers to these totals that summaries have cached.
	evicted atomic.Bool

	// weight is the number of rows processed, with exponential decay. weightedRowCount is the number of rows that it
	// already includes. The table's lock guards both.
	weight           float64
	weightedRowCount int64
}

type operatorTotals struct {
	kind    Kind
	in, out atomic.Int64
}

func (o *operatorTotals) getRowCount() int64 { return o.in.Load() + o.out.Load() }

// statementTable tracks the statements with the greatest weight in bounded space, by evicting the lower half when it is
// full.
type statementTable struct {
	mu            sync.Mutex
	totals        map[statementKey]*statementTotals
	lastDecayTime time.Time
}

// getTotals returns the totals for plan. It locks only at a plan's first execution, and after its totals were evicted.
func (t *statementTable) getTotals(plan *Summary) *statementTotals {
	if cached := plan.totals.Load(); cached != nil && !cached.evicted.Load() {
		return cached
	}
	key := statementKey{plan.Fingerprint, plan.Shape, plan.private}
	t.mu.Lock()
	defer t.mu.Unlock()
	totals := t.totals[key]
	if totals == nil {
		if len(t.totals) >= maxTrackedStatements {
			for _, victim := range t.rankStatements()[maxTrackedStatements/2:] {
				victim.evicted.Store(true)
				delete(t.totals, victim.statementKey)
			}
		}
		totals = &statementTotals{
			statementKey: key, operators: make([]operatorTotals, min(len(plan.Steps), maxTrackedOperators)),
		}
		for i := range totals.operators {
			totals.operators[i].kind = plan.Steps[i].Kind
		}
		t.totals[key] = totals
	}
	plan.totals.Store(totals)
	return totals
}

// rankStatements updates the weights and returns the statements in descending order of weight. The caller must hold
// t.mu.
func (t *statementTable) rankStatements() []*statementTotals {
	now := time.Now()
	decayFactor := math.Exp2(-now.Sub(t.lastDecayTime).Seconds() / halfLife.Seconds())
	t.lastDecayTime = now
	for _, s := range t.totals {
		var rows int64
		for i := range s.operators {
			rows += s.operators[i].getRowCount()
		}
		s.weight = s.weight*decayFactor + float64(rows-s.weightedRowCount)
		s.weightedRowCount = rows
	}
	return slices.SortedFunc(maps.Values(t.totals), func(a, b *statementTotals) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.fingerprint, b.fingerprint),
			cmp.Compare(a.shape, b.shape))
	})
}

// listTopStatements returns up to n statements with the greatest weight.
func (t *statementTable) listTopStatements(n int, includePrivate bool) []*statementTotals {
	t.mu.Lock()
	defer t.mu.Unlock()
	ranked := slices.DeleteFunc(t.rankStatements(), func(s *statementTotals) bool {
		return s.private && !includePrivate
	})
	return ranked[:min(n, len(ranked))]
}

// listTopOperators returns the indexes of up to n operators that have processed the most rows.
func (s *statementTotals) listTopOperators(n int) []int {
	indexes, rows := make([]int, len(s.operators)), make([]int64, len(s.operators))
	for i := range s.operators {
		indexes[i], rows[i] = i, s.operators[i].getRowCount()
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(rows[b], rows[a]) })
	return indexes[:min(n, len(indexes))]
}
