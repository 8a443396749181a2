package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// pairEnumerator follows the match chains of a probe batch and tests the candidate pairs one batch at a time.
type pairEnumerator struct {
	w              *worker
	matcher        matcher
	rowSlot        batch.Slot
	residual, test expr.Test
	// fillPairs, if set, takes up to maxPerRow candidates of each active row, instead of following the chains.
	fillPairs func(maxPerRow int)
	// firstPairLimit is the initial maxPerRow, if probe rows can be decided early.
	firstPairLimit int
	// entries is set if the matcher yields entries that are not build rows.
	entries *entryMapping

	// activeRows are the probe rows with remaining candidates, and cursors has the next candidate of each.
	activeRows []int32
	cursors    []int64
	// probeRows and buildRows form the current batch of pairs.
	probeRows       []int32
	buildRows       []int64
	pairBatch       *batch.LazyBatch
	rowVector       vector.Vector
	passed, unknown batch.Mask
}

// entryMapping maps the entries of a matcher, which it stores in slot, to their build rows.
type entryMapping struct {
	slot         batch.Slot
	rows, buffer []int64
	entryVector  vector.Vector
}

func newPairEnumerator(w *worker, p *joinProbe, m matcher, residual, test *expr.Predicate) *pairEnumerator {
	s := w.scratch
	pairs := &pairEnumerator{
		w: w, matcher: m, rowSlot: p.rowSlot, pairBatch: s.NewBatch(p.layout),
		activeRows: s.NewSelectionVector(), cursors: s.NewInts(), probeRows: s.NewSelectionVector(),
		buildRows: s.NewInts(), firstPairLimit: 1,
	}
	if ranges, ok := m.(*rangeTable); ok {
		pairs.fillPairs = func(maxPerRow int) { pairs.fillPairsFromRuns(ranges.order, maxPerRow) }
	}
	if residual != nil {
		pairs.residual = residual.New(s)
	}
	if test != nil {
		pairs.test = test.New(s)
	}
	return pairs
}

// beginBatch starts the enumeration for the probe rows in mask, whose first candidates are in rows.
func (p *pairEnumerator) beginBatch(mask []uint64, rows []int64) {
	p.activeRows = kernel.ExtractPositions(p.activeRows[:cap(p.activeRows)], mask)
	p.cursors = p.cursors[:len(p.activeRows)]
	kernel.WidenSelected(p.cursors, kernel.ViewInt64s(rows), 0, p.activeRows)
	if table, ok := p.matcher.(*joinHashTable); ok && table.rowCount > table.ex.thresholds.PrefetchJoinEntries &&
		!table.hasUniqueKeys() {
		prefetchChains(table.next, p.cursors)
	}
}

// prefetchChains loads the first link of each chain, in a branch-free loop so that the cache misses overlap.
//
//go:noinline
func prefetchChains(next []int32, rows []int64) (unused int32) {
	for _, row := range rows {
		unused += next[row]
	}
	return unused
}

// enumeratePairs calls visit with each batch of pairs, a mask of those that pass, and a mask of those for which the
// test is NULL. If decided is not nil, a probe row that visit adds to it gets no more pairs.
func (p *pairEnumerator) enumeratePairs(
	f *batch.LazyBatch, decided []uint64, visit func(pairs *batch.LazyBatch, passed, unknown []uint64) error,
) error {
	for pairLimit := p.firstPairLimit; len(p.activeRows) > 0; {
		if err := p.w.checkInterrupt(); err != nil {
			return err
		}
		p.probeRows, p.buildRows = p.probeRows[:0], p.buildRows[:0]
		if decided == nil {
			pairLimit = vector.BatchSize
		}
		if p.fillPairs != nil {
			p.fillPairs(pairLimit)
		} else if table, ok := p.matcher.(*joinHashTable); ok && decided == nil && !table.hasUniqueKeys() {
			p.fillPairsInOrder(table.next)
		} else {
			p.fillPairsInRounds(pairLimit)
		}
		if len(p.probeRows) == 0 {
			continue
		}
		if len(p.probeRows) < vector.BatchSize { // Otherwise some rows may not have had their first candidates.
			pairLimit = min(4*pairLimit, vector.BatchSize)
		}
		passed, unknown, err := p.testPairs(f)
		if err != nil {
			return err
		}
		if err := visit(p.pairBatch, passed, unknown); err != nil {
			return err
		}
		if decided != nil {
			p.removeFinishedRows(decided)
		}
	}
	return nil
}

// fillPairsInOrder takes all candidates of one probe row before those of the next.
func (p *pairEnumerator) fillPairsInOrder(next []int32) {
	probeRows, buildRows := p.probeRows[:vector.BatchSize], p.buildRows[:vector.BatchSize]
	n, done := 0, 0
	for ; done < len(p.activeRows); done++ {
		row := p.cursors[done]
		for ; row >= 0 && n < len(probeRows); row = int64(next[row]) - 1 {
			probeRows[n], buildRows[n] = p.activeRows[done], row
			n++
		}
		if p.cursors[done] = row; row >= 0 {
			break
		}
	}
	p.probeRows, p.buildRows = probeRows[:n], buildRows[:n]
	p.activeRows, p.cursors = p.activeRows[:copy(p.activeRows, p.activeRows[done:])],
		p.cursors[:copy(p.cursors, p.cursors[done:])]
}

// fillPairsFromRuns takes up to maxPerRow candidates from each probe row's run in order.
func (p *pairEnumerator) fillPairsFromRuns(order []int64, maxPerRow int) {
	probeRows, buildRows := p.probeRows[:vector.BatchSize], p.buildRows[:vector.BatchSize]
	n, kept := 0, 0
	for i, probeRow := range p.activeRows {
		from, to := unpackRun(p.cursors[i])
		for stop := min(to, from+min(maxPerRow, len(probeRows)-n)); from < stop; from, n = from+1, n+1 {
			probeRows[n], buildRows[n] = probeRow, order[from]
		}
		p.activeRows[kept], p.cursors[kept] = probeRow, packRun(from, to)
		kept += int(kernel.BoolToBit(from < to))
	}
	p.probeRows, p.buildRows = probeRows[:n], buildRows[:n]
	p.activeRows, p.cursors = p.activeRows[:kept], p.cursors[:kept]
}

// fillPairsInRounds takes one candidate of every probe row per round, so that the loads from their chains overlap.
func (p *pairEnumerator) fillPairsInRounds(pairLimit int) {
	for len(p.activeRows) > 0 && len(p.probeRows) < pairLimit &&
		len(p.probeRows)+len(p.activeRows) <= vector.BatchSize {
		p.probeRows, p.buildRows = append(p.probeRows, p.activeRows...), append(p.buildRows, p.cursors...)
		if p.matcher.hasUniqueKeys() {
			p.activeRows = p.activeRows[:0]
			return
		}
		p.matcher.(chainedMatcher).advanceCursors(p.cursors)
		p.removeFinishedRows(nil)
	}
}

// removeFinishedRows removes the probe rows that have no remaining candidate or are in decided.
func (p *pairEnumerator) removeFinishedRows(decided []uint64) {
	kept := 0
	for i, probeRow := range p.activeRows {
		p.activeRows[kept], p.cursors[kept] = probeRow, p.cursors[i]
		kept += int(kernel.BoolToBit(p.cursors[i] >= 0) &^ kernel.BoolToBit(decided != nil &&
			kernel.HasBit(decided, int(probeRow))))
	}
	p.activeRows, p.cursors = p.activeRows[:kept], p.cursors[:kept]
}

func (p *pairEnumerator) testPairs(f *batch.LazyBatch) (passed, unknown []uint64, err error) {
	p.rowVector = vector.Vector{Bits: 31, Ints: p.buildRows}
	p.pairBatch.SelectRows(f, kernel.Subset{Positions: p.probeRows})
	p.pairBatch.SetColumn(p.rowSlot, &p.rowVector)
	if m := p.entries; m != nil {
		m.entryVector = vector.Vector{Bits: 31, Ints: m.buffer[:copy(m.buffer, p.buildRows)]}
		p.pairBatch.SetColumn(m.slot, &m.entryVector)
		for i, entry := range p.buildRows {
			p.buildRows[i] = m.rows[entry]
		}
	}
	passed = kernel.FillMask(p.passed[:], len(p.probeRows))
	if p.residual != nil {
		err = p.residual(p.pairBatch, passed, nil)
	}
	if p.test != nil && err == nil {
		unknown = p.unknown[:len(passed)]
		err = p.test(p.pairBatch, passed, unknown)
	}
	return passed, unknown, err
}
