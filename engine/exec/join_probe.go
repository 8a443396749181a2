package exec

import (
	"cmp"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// joinProbe is the probe side of a join. It adds one column, the position of the matching build row, through which
// build-side columns are read on demand (late materialization).
type joinProbe struct {
	node              *plan.Join
	layout            *batch.Layout
	matcher           matcher
	rowSlot, markSlot batch.Slot
	// A nil residual or test is always true.
	residual, test *expr.Predicate
	nullSearch     *nullSearch
	// arms, if set, replace matcher and residual, unless one of their operands fails and matcher is not nil.
	arms []*joinArm
	// matched is set if the join preserves build rows. It has one bit per build row, set once that row has a match.
	matched []uint64
}

// nullSearch finds the probe rows for which a Mark join's test is NULL. all and withNull may be nil.
type nullSearch struct {
	test          *expr.Predicate
	slots         []batch.Slot
	all, withNull *candidateRows
}

// candidateRows is a hash table and the residual predicate for its matches.
type candidateRows struct {
	*joinHashTable
	residual *expr.Predicate
}

func newProbe(n *plan.Join, probeSide *pipeline) *joinProbe {
	p := &joinProbe{node: n, layout: probeSide.layout}
	p.rowSlot = probeSide.layout.Add(plan.NoCol, batch.Column{
		Type: types.Int8, ValueRange: batch.ValueRange{NotNull: !n.Kind.PadsRight()},
	})
	if n.Kind == plan.Mark {
		p.markSlot = probeSide.layout.Add(n.Mark,
			batch.Column{Type: types.Bool, ValueRange: batch.NewBooleanRange(n.Test == nil)})
	}
	return p
}

// hasSingleOutputPerRow reports whether each probe row is output at most once, so that the probe batch can be reused as
// output.
func (p *joinProbe) hasSingleOutputPerRow() bool {
	return !p.node.Kind.YieldsRight() || p.node.Kind == plan.Single || p.arms == nil && p.matcher.hasUniqueKeys()
}

func (p *joinProbe) appendToPipeline(probeSide *pipeline) *pipeline {
	probeSide.isRowCountExact = false
	probeSide.isInStorageOrder = probeSide.isInStorageOrder && p.hasSingleOutputPerRow()
	return probeSide.appendOperator(func(w *worker, next consumer) consumer {
		pw := &probeOperator{joinProbe: p, w: w, next: next, buildRows: w.scratch.NewInts()}
		if p.matcher != nil {
			pw.findMatches = p.matcher.newFinder(w)
		}
		for _, arm := range p.arms {
			pw.armSearches = append(pw.armSearches, arm.newSearch(w, p))
		}
		if p.nullSearch != nil {
			pw.searchNulls = p.nullSearch.newSearchFunc(pw)
		}
		return pw.consumeBatch
	})
}

// probeOperator is the per-worker state of a joinProbe.
type probeOperator struct {
	*joinProbe
	w           *worker
	next        consumer
	findMatches func(f *batch.LazyBatch, mask []uint64, rows []int64)
	searchNulls func(f *batch.LazyBatch) error
	pairs       *pairEnumerator
	armSearches []*armSearch

	// For the current batch, buildRows has each row's match, hits the rows with a match, and unknown those for which a
	// test was NULL.
	buildRows     []int64
	hits, unknown batch.Mask
	rowVector     vector.Vector
	padder        rowPadder
	narrower      batch.Narrower
}

func (p *probeOperator) consumeBatch(f *batch.LazyBatch) error {
	kind := p.node.Kind
	hits, rows := kernel.FillMask(p.hits[:], f.Rows), p.buildRows[:f.Rows]
	p.unknown = batch.Mask{}
	isFirstMatchDecisive, err := p.matchRows(f, hits, rows)
	switch {
	case err != nil:
		return err
	case kind == plan.Mark:
		return p.emitMarkedRows(f, hits)
	case kind == plan.Anti:
		return emitIfNonEmpty(p.next, p.narrower.Narrow(f, invertMask(hits, f.Rows)))
	case kind == plan.Semi:
		return emitIfNonEmpty(p.next, p.narrower.Narrow(f, hits))
	case kind.PadsRight():
		return p.emitPaddedRows(f, hits, rows)
	case isFirstMatchDecisive && kind.YieldsLeft():
		p.rowVector = vector.Vector{Bits: 31, Ints: rows}
		f.SetColumn(p.rowSlot, &p.rowVector)
		return emitIfNonEmpty(p.next, p.narrower.Narrow(f, hits))
	default:
		return nil
	}
}

// matchRows keeps in hits the rows of f with a match. It reports whether rows has their only relevant matches, so that
// no pair was tested or emitted.
func (p *probeOperator) matchRows(f *batch.LazyBatch, hits []uint64, rows []int64) (bool, error) {
	if p.arms != nil {
		if err := p.evalArmOperands(f); err == nil {
			return false, p.searchArms(f, hits, rows)
		} else if p.matcher == nil || !isEvaluationError(err) {
			return false, err
		}
	}
	kind := p.node.Kind
	p.findMatches(f, hits, rows)
	if p.residual == nil && p.test == nil && (!kind.YieldsRight() || p.matcher.hasUniqueKeys()) {
		p.markBuildRows(hits, rows)
		return true, nil
	}
	if !kind.YieldsLeft() && p.residual == nil {
		p.selectFirstVisitors(hits, rows)
	}
	return false, p.testCandidates(f, hits, rows)
}

func invertMask(mask []uint64, rows int) []uint64 {
	var all batch.Mask
	for i, word := range kernel.FillMask(all[:], rows) {
		mask[i] ^= word
	}
	return mask
}

func (p *probeOperator) markBuildRows(hits []uint64, rows []int64) {
	if p.matched != nil {
		kernel.KeepMatching(hits, func(i int) bool {
			p.markBuildRow(rows[i])
			return true
		})
	}
}

// selectFirstVisitors keeps in hits only the first probe row to reach each chain. That row marks the whole chain, so
// the others need not traverse it.
func (p *probeOperator) selectFirstVisitors(hits []uint64, rows []int64) {
	kernel.KeepMatching(hits, func(i int) bool { return p.markBuildRow(rows[i]) })
}

// markBuildRow records that a build row has a match, and reports whether it was unmarked.
func (p *probeOperator) markBuildRow(row int64) bool {
	word, bit := &p.matched[row>>6], uint64(1)<<(row&63)
	if atomic.LoadUint64(word)&bit != 0 {
		return false
	}
	atomic.OrUint64(word, bit)
	return true
}

// testCandidates tests the candidates of each probe row. It keeps in hits the rows with a passing candidate, and stores
// a single match in rows.
func (p *probeOperator) testCandidates(f *batch.LazyBatch, hits []uint64, rows []int64) error {
	if p.pairs == nil {
		p.pairs = newPairEnumerator(p.w, p.joinProbe, p.matcher, p.residual, p.test)
	}
	kind := p.node.Kind
	p.pairs.beginBatch(hits, rows)
	clear(hits)
	var decided []uint64
	if !kind.YieldsRight() {
		decided = hits
	}
	return p.pairs.enumeratePairs(f, decided, func(pairs *batch.LazyBatch, passed, unknown []uint64) error {
		kernel.SetSelectedBits(p.unknown[:], unknown, p.pairs.probeRows)
		return p.recordMatches(pairs, passed, p.pairs.probeRows, p.pairs.buildRows, hits, rows)
	})
}

// recordMatches records the pairs in passed, which consist of probeRows and buildRows, in hits and rows. It emits them
// if the join's kind yields pairs.
func (p *probeOperator) recordMatches(
	pairs *batch.LazyBatch, passed []uint64, probeRows []int32, buildRows []int64, hits []uint64, rows []int64,
) error {
	kind := p.node.Kind
	emits := kind.YieldsLeft() && kind.YieldsRight() && (!kind.PadsRight() || !p.hasSingleOutputPerRow())
	p.markBuildRows(passed, buildRows)
	if kind.PadsRight() && !emits {
		return recordSingleMatches(hits, rows, passed, probeRows, buildRows)
	}
	if kind != plan.Inner {
		kernel.SetSelectedBits(hits, passed, probeRows)
	}
	if !emits {
		return nil
	}
	return emitIfNonEmpty(p.next, p.narrower.Narrow(pairs, passed))
}

// recordSingleMatches stores each probe row's match in rows, and fails if a row has two.
func recordSingleMatches(
	hits []uint64, rows []int64, passed []uint64, probeRows []int32, buildRows []int64,
) (err error) {
	kernel.KeepMatching(passed, func(i int) bool {
		probeRow := int(probeRows[i])
		if kernel.HasBit(hits, probeRow) {
			err = errMultipleRows
		}
		kernel.SetBit(hits, probeRow)
		rows[probeRow] = buildRows[i]
		return true
	})
	return err
}

// emitPaddedRows emits the probe rows that were not already emitted as pairs, with NULL as the build row of those
// without a match.
func (p *probeOperator) emitPaddedRows(f *batch.LazyBatch, hits []uint64, rows []int64) error {
	f.SetColumn(p.rowSlot, p.padder.padUnmatchedRows(hits, rows))
	if p.hasSingleOutputPerRow() {
		return p.next(f)
	}
	return emitIfNonEmpty(p.next, p.narrower.Narrow(f, invertMask(hits, f.Rows)))
}

// rowPadder has the buffers for the build-row column of an outer join.
type rowPadder struct {
	rowVector vector.Vector
	nulls     []bool
}

// padUnmatchedRows returns rows as a vector that is NULL outside hits.
func (p *rowPadder) padUnmatchedRows(hits []uint64, rows []int64) *vector.Vector {
	p.rowVector = vector.Vector{Bits: 31, Ints: rows}
	if kernel.CountBits(hits) < len(rows) {
		p.nulls = vector.ResizeSlice(p.nulls, len(rows))
		kernel.FlagUnsetBits(p.nulls, hits, 0)
		p.rowVector.Nulls = p.nulls
	}
	return &p.rowVector
}

func (p *probeOperator) emitMarkedRows(f *batch.LazyBatch, hits []uint64) error {
	if p.searchNulls != nil {
		if err := p.searchNulls(f); err != nil {
			return err
		}
	}
	unknown := p.unknown[:len(hits)]
	kernel.SubtractMask(unknown, hits)
	expr.FillTruth(f.AllocateColumn(p.markSlot), hits, unknown, f.Rows)
	return p.next(f)
}

// newSearchFunc returns a function that adds to p.unknown the rows outside p.hits for which the test is NULL.
func (u *nullSearch) newSearchFunc(p *probeOperator) func(*batch.LazyBatch) error {
	newSearch := func(t *candidateRows) func(f *batch.LazyBatch, mask []uint64) error {
		if t == nil {
			return func(*batch.LazyBatch, []uint64) error { return nil }
		}
		find, pairs := t.newFinder(p.w), newPairEnumerator(p.w, p.joinProbe, t.joinHashTable, t.residual, u.test)
		return func(f *batch.LazyBatch, mask []uint64) error {
			find(f, mask, p.buildRows[:f.Rows])
			pairs.beginBatch(mask, p.buildRows)
			return pairs.enumeratePairs(f, p.unknown[:], func(_ *batch.LazyBatch, _, unknown []uint64) error {
				kernel.SetSelectedBits(p.unknown[:], unknown, pairs.probeRows)
				return nil
			})
		}
	}
	searchAllRows, searchNullRows := newSearch(u.all), newSearch(u.withNull)
	var withNull, withoutNull batch.Mask
	return func(f *batch.LazyBatch) error {
		withNull = p.hits
		unmatched := invertMask(withNull[:kernel.CountWords(f.Rows)], f.Rows)
		nonNull := withoutNull[:copy(withoutNull[:], unmatched)]
		for _, slot := range u.slots {
			dropNullKeys(nonNull, f.LoadColumn(slot))
		}
		kernel.SubtractMask(unmatched, nonNull)
		return cmp.Or(searchAllRows(f, unmatched), searchNullRows(f, nonNull))
	}
}

// scanUnmatchedBuildRows returns the phase that emits the unmatched build rows, or the matched ones for RightSemi. The
// first probeSlotCount slots are NULL.
func (p *joinProbe) scanUnmatchedBuildRows(ex *executor, rows, probeSlotCount int) phase {
	for slot := range batch.Slot(probeSlotCount) {
		p.layout.GetColumn(slot).ValueRange.NotNull = false
	}
	return ex.newRangePhase(rows, func(w *worker, next consumer) func(first, rows int) error {
		f, narrower := w.scratch.NewBatch(p.layout), new(batch.Narrower)
		nulls, views := make([]*vector.Vector, probeSlotCount), make([]vector.Vector, probeSlotCount)
		for slot := range nulls {
			column := p.layout.GetColumn(batch.Slot(slot))
			nulls[slot] = w.scratch.NewVector()
			column.ValueRange.ResetVector(nulls[slot], column.Type, min(rows, vector.BatchSize))
			nulls[slot].ResetNulls(nulls[slot], nulls[slot].Len())
		}
		var buffer batch.Mask
		push := func(first, rows int) error {
			f.BeginRoot(first, rows)
			kernel.FillSequence(vector.ResetValues[int64](f.AllocateColumn(p.rowSlot), rows), int64(first))
			for slot := range views {
				views[slot] = nulls[slot].Slice(0, rows)
				f.SetColumn(batch.Slot(slot), &views[slot])
			}
			mask := buffer[:copy(buffer[:kernel.CountWords(rows)], p.matched[first>>6:])]
			if p.node.Kind != plan.RightSemi {
				invertMask(mask, rows)
			}
			return emitIfNonEmpty(next, narrower.Narrow(f, mask))
		}
		return func(first, rows int) error { return forEachBatch(first, rows, push) }
	})
}
