package exec

import (
	"cmp"
	"math"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Range join. A hash join tests every pair of rows with equal keys, which is slow without a key or with few distinct
// keys. Given a condition like build.lo <= probe.x, each key's build rows are sorted by lo, so only a prefix of them
// can match. Given also build.hi >= probe.y, no row before the first with hi >= y can match. That leaves few candidates
// for a point in mostly disjoint intervals, and for an interval over points.
//
// All conditions are still tested on each candidate. The search is only an optimization, and is skipped if one of its
// expressions raises an error, since the condition might never have been evaluated for that row.

// findInequalities selects at most two of conds, with opposite directions, for binary search. The first determines the
// sort order.
func findInequalities(conds []plan.Expr, rightCols plan.ColSet) (found []plan.JoinBound) {
	for _, cond := range conds {
		bound, ok := plan.MatchJoinBound(cond, rightCols)
		if ok && isSearchable(bound.Left.Type()) &&
			(len(found) == 0 || len(found) == 1 && found[0].IsUpper() != bound.IsUpper()) {
			found = append(found, bound)
		}
	}
	return found
}

func isSearchable(t types.T) bool {
	return t.Layout == types.LayoutFloat || t.Layout == types.LayoutInt && t.HasLayoutOrder() || t.Is(types.Numeric)
}

// roundingErrorULPs bounds the error of converting a numeric to a float, in units in the last place.
const roundingErrorULPs = 16

// computeSearchKeys stores in dst integers ordered like the values of v, or in reverse if negated is set. Keys of
// numerics are approximate, and are rounded in direction, which is 1 or -1. The key of a NULL is unspecified.
func computeSearchKeys(dst []int64, v *vector.Vector, negated bool, direction int64) {
	switch v.Encoding {
	case vector.Int:
		copy(dst, v.Ints)
	case vector.Float:
		kernel.ComputeFloatKeys(dst, v.Floats)
	case vector.FixedPoint:
		unit := math.Pow10(int(v.Scale))
		for i, coefficient := range v.Ints {
			dst[i] = computeNumericKey(float64(coefficient) / unit)
		}
	default:
		for i := range dst {
			if !v.IsNull(i) {
				dst[i] = computeNumericKey(decimal.Decode(v.GetValue(i).Str).ToFloat(64))
			}
		}
	}
	flip := -int64(kernel.BoolToBit(negated))
	margin := direction * roundingErrorULPs * int64(kernel.BoolToBit(v.Encoding > vector.Float))
	for i := range dst {
		dst[i] = (dst[i] ^ flip) + margin
	}
}

// computeNumericKey clamps very large and very small magnitudes, since their conversion may be inaccurate.
func computeNumericKey(f float64) int64 {
	const largest = 1e100
	switch {
	case math.IsNaN(f):
		f = largest
	case math.Abs(f) < 1/largest:
		f = 0
	}
	return types.ComputeFloatKey(max(min(f, largest), -largest))
}

// rangeTable is a matcher that returns, instead of a row, a run of order as encoded by packRun.
type rangeTable struct {
	hashTable *joinHashTable
	// runs maps the head row of each chain to the run of its key.
	runs []int64
	// order lists the build rows by equality key and then by the first inequality, whose search keys are in sortedKeys.
	// runningMax has the running maximum of the second inequality's keys within each run.
	order, sortedKeys, runningMax []int64
	negated                       bool
	// probes are the probe-side operands of the inequalities.
	probes []*expr.Compiled
}

func packRun(from, to int) int64 { return int64(from)<<32 | int64(to) }

func unpackRun(run int64) (from, to int) { return int(run >> 32), int(int32(run)) }

// estimateChainLength estimates the number of rows per key from a bounded sample.
func (t *joinHashTable) estimateChainLength() float64 {
	const samples, maxSteps = 32, 256
	steps := 0
	for i := range samples {
		row := i * t.rowCount / samples
		for step := 0; row >= 0 && step < maxSteps && (t.excluded == nil || !t.excluded[row]); step++ {
			row, steps = int(t.next[row])-1, steps+1
		}
	}
	// On average, a sampled row is in the middle of its chain.
	return 2 * float64(steps) / samples
}

// buildRangeTable returns a table that narrows the candidates of hashTable, or nil if no inequality qualifies or
// sorting costs more than it saves.
func (h *hashJoin) buildRangeTable(hashTable *joinHashTable, probeSide *pipeline) (*rangeTable, error) {
	bounds := findInequalities(h.residual, plan.DeriveOutputs(h.node.Right))
	if len(bounds) == 0 || hashTable.hasUniqueKeys() {
		return nil, nil
	}
	chainLength := hashTable.estimateChainLength()
	if chainLength < h.thresholds.MinRangeJoinChain ||
		chainLength*probeSide.estimatedRows < h.thresholds.RangeJoinSortCost*float64(hashTable.rowCount) {
		return nil, nil
	}
	t := &rangeTable{hashTable: hashTable, negated: !bounds[0].IsUpper()}
	var operands []plan.Expr
	for _, bound := range bounds {
		operands = append(operands, bound.Right)
		t.probes = append(t.probes, h.newCompiler(probeSide).CompileValue(bound.Left))
	}
	values, err := h.evaluateOnBuildSide(operands)
	if err != nil {
		return nil, h.checkInterrupt()
	}
	defer values.free()
	return t, t.sortBuildRows(h.executor, values)
}

// evaluateOnBuildSide returns a buffer with one vector for each of exprs, and one row for each build row.
func (h *hashJoin) evaluateOnBuildSide(exprs []plan.Expr) (*rowBuffer, error) {
	rows := h.buildSide.newScanPipeline()
	return h.materializeRows(rows, &payloadLayout{source: rows.layout, slots: h.projectExprs(rows, exprs...)},
		h.counters)
}

// findSearchableChainHeads returns the head of each row's chain, or -1 for a row that is excluded or has a NULL in
// operands.
func (t *joinHashTable) findSearchableChainHeads(operands *rowBuffer) ([]int64, error) {
	heads, err := memory.AllocUninitialized[int64](t.ex.budget, t.rowCount)
	if err != nil {
		return nil, err
	}
	kernel.FillSequence(heads, 0)
	for row := range heads {
		if t.excluded != nil && t.excluded[row] {
			heads[row] = -1
		} else if t.next[row] != 0 {
			heads[t.next[row]-1] = -1
		}
	}
	// Only heads still refer to themselves. All chains are traversed in lockstep, so that the cache misses overlap.
	var activeRows []int32
	for row, head := range heads {
		if head >= 0 {
			activeRows = append(activeRows, int32(row))
		}
	}
	for len(activeRows) > 0 {
		kept := 0
		for _, row := range activeRows {
			if next := t.next[row] - 1; next >= 0 {
				heads[next] = heads[row]
				activeRows[kept] = next
				kept++
			}
		}
		activeRows = activeRows[:kept]
	}
	for i := range operands.vectors {
		for row, null := range operands.vectors[i].Nulls {
			heads[row] |= -int64(kernel.BoolToBit(null))
		}
	}
	return heads, nil
}

// sortChains returns the rows ordered by heads and then by sortKeys, which columns describe. runs maps each head to the
// run of its chain in that order.
func (t *joinHashTable) sortChains(
	heads []int64, sortKeys []vector.Vector, columns []keys.Column,
) (order, runs []int64, err error) {
	sorter := t.ex.newSorter(t.ex.budget, t.ex.newParallelRunner(t.counters))
	err = sorter.AddKey(&vector.Vector{Ints: heads}, keys.Column{Type: types.Int8})
	for i := 0; i < len(sortKeys) && err == nil; i++ {
		err = sorter.AddKey(&sortKeys[i], columns[i])
	}
	if err != nil {
		return nil, nil, err
	}
	if order, err = sorter.Sort(len(heads)); err != nil {
		return nil, nil, err
	}
	if runs, err = memory.AllocZeroed[int64](t.ex.budget, len(heads)); err != nil {
		return nil, nil, err
	}
	from := 0
	for index, row := range order {
		if heads[row] != heads[order[from]] {
			from = index
		}
		if heads[row] >= 0 {
			runs[heads[row]] = packRun(from, index+1)
		}
	}
	return order, runs, nil
}

// sortBuildRows fills the table from operands, which has the build-side operand of each inequality.
func (t *rangeTable) sortBuildRows(ex *executor, operands *rowBuffer) error {
	n := operands.rowCount
	heads, err := t.hashTable.findSearchableChainHeads(operands)
	if err != nil {
		return err
	}
	storage, err := memory.AllocZeroed[int64](ex.budget, 4*n)
	if err != nil {
		return err
	}
	operandKeys := [2][]int64{storage[:n], storage[n : 2*n]}
	t.sortedKeys, t.runningMax = storage[2*n:3*n], storage[3*n:]
	for i := range operands.vectors {
		computeSearchKeys(operandKeys[i], &operands.vectors[i], t.negated, int64(2*i-1))
	}
	t.order, t.runs, err = t.hashTable.sortChains(heads, []vector.Vector{{Ints: operandKeys[0]}},
		[]keys.Column{{Type: types.Int8}})
	if err != nil {
		return err
	}
	for index, row := range t.order {
		t.sortedKeys[index], t.runningMax[index] = operandKeys[0][row], operandKeys[1][row]
		if index > 0 && heads[row] == heads[t.order[index-1]] {
			t.runningMax[index] = max(t.runningMax[index], t.runningMax[index-1])
		}
	}
	return nil
}

func (t *rangeTable) hasUniqueKeys() bool { return false }

func (t *rangeTable) newFinder(w *worker) func(f *batch.LazyBatch, mask []uint64, runs []int64) {
	findHead, probes := t.hashTable.newFinder(w), expr.NewList(w.scratch, t.probes)
	probeKeys, found, sel, activeRows := w.scratch.NewInts(), w.scratch.NewInts(), w.scratch.NewSelectionVector(),
		w.scratch.NewSelectionVector()
	return func(f *batch.LazyBatch, mask []uint64, runs []int64) {
		findHead(f, mask, runs)
		operands, _ := probes.Eval(f) // On error sides is nil, and no candidates are pruned.
		for _, values := range operands {
			dropNullKeys(mask, values)
		}
		rows := kernel.ExtractPositions(sel, mask)
		for _, row := range rows {
			runs[row] = t.runs[runs[row]]
		}
		for i, values := range operands {
			computeSearchKeys(probeKeys[:f.Rows], values, t.negated, int64(1-2*i))
			copy(found, runs)
			if pending := activeRows[:copy(activeRows, rows)]; i == 0 {
				searchRuns(found, pending, t.sortedKeys, probeKeys, 1)
			} else {
				searchRuns(found, pending, t.runningMax, probeKeys, 0)
			}
			cutRuns(runs, found, rows, i == 0)
		}
		keepNonEmptyRuns(mask, runs)
	}
}

// cutRuns shrinks the run of each of rows to the part before its position in found if keepsPrefix is set, and otherwise
// to the rest.
func cutRuns(runs, found []int64, rows []int32, keepsPrefix bool) {
	for _, row := range rows {
		from, to := unpackRun(runs[row])
		if position, _ := unpackRun(found[row]); keepsPrefix {
			runs[row] = packRun(from, position)
		} else {
			runs[row] = packRun(position, to)
		}
	}
}

func keepNonEmptyRuns(mask []uint64, runs []int64) {
	kernel.KeepMatching(mask, func(row int) bool {
		from, to := unpackRun(runs[row])
		return from < to
	})
}

// searchRuns binary-searches the run of each of activeRows, and shrinks it to the empty run after the keys of sorted
// that are less than the row's probe key or, if orEqual is 1, equal to it. All rows advance in lockstep and
// branch-free, so the cache misses overlap.
func searchRuns[K cmp.Ordered](runs []int64, activeRows []int32, sorted, probeKeys []K, orEqual uint64) {
	for len(activeRows) > 0 {
		kept := uint64(0)
		for _, row := range activeRows {
			from, to := unpackRun(runs[row])
			middle := (from + to) / 2
			key, isSearching := sorted[min(middle, len(sorted)-1)], kernel.BoolToBit(from < to)
			after := -int(isSearching & (kernel.BoolToBit(key < probeKeys[row]) | kernel.BoolToBit(
				key == probeKeys[row])&orEqual))
			from, to = from+(middle+1-from)&after, middle+(to-middle)&after
			runs[row], activeRows[kept] = packRun(from, to), row
			kept += kernel.BoolToBit(from < to)
		}
		activeRows = activeRows[:kept]
	}
}
