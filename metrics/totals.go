package metrics

import "time"

// histogram counts each observation in the bucket of the first bound that it does not exceed. The last bucket is for
// those above all bounds.
type histogram struct {
	counts [maxBounds + 1]uint64
	sum    int64
}

const maxBounds = 15

var (
	sizeBounds    = []int64{0, 1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
	latencyBounds = []int64{25e3, 1e5, 25e4, 1e6, 25e5, 1e7, 25e6, 1e8, 25e7, 1e9, 25e8, 1e10, 6e10, 6e11}
)

func (b *histogram) addObservation(bounds []int64, value int64) {
	index := 0
	for index < len(bounds) && value > bounds[index] {
		index++
	}
	b.counts[index]++
	b.sum += value
}

func (b *histogram) merge(other *histogram) {
	for i, count := range other.counts {
		b.counts[i] += count
	}
	b.sum += other.sum
}

type kindTotals struct {
	in, out int64
	time    time.Duration
}

// totals holds the summed counts of the queries of a set of sessions.
type totals struct {
	kinds                               [kindCount]kindTotals
	runtimeFilteredRows, violationCount int64
	sizes, latency                      histogram
	rewrites                            map[string]int64
}

func (t *totals) addOperator(kind Kind, counts Counts) {
	k := &t.kinds[kind]
	k.in += counts.RowsIn
	k.out += counts.RowsOut
	k.time += counts.Time
	t.runtimeFilteredRows += counts.RowsReduced
	t.sizes.addObservation(sizeBounds, counts.RowsOut)
}

func (t *totals) addPlan(plan *Summary) {
	t.violationCount += plan.violationCount
	for _, r := range plan.rewrites {
		t.rewrites[r.rule] += r.count
	}
}

func (t *totals) merge(other *totals) {
	for kind, o := range other.kinds {
		k := &t.kinds[kind]
		k.in += o.in
		k.out += o.out
		k.time += o.time
	}
	t.runtimeFilteredRows += other.runtimeFilteredRows
	t.violationCount += other.violationCount
	t.sizes.merge(&other.sizes)
	t.latency.merge(&other.latency)
	for rule, count := range other.rewrites {
		t.rewrites[rule] += count
	}
}
