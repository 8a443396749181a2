package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/sql/kernel"
)

// armSearch is the per-worker state of a joinArm.
type armSearch struct {
	*joinArm
	evalOperands expr.List
	findMatches  func(f *batch.LazyBatch, mask []uint64, rows []int64)
	pairs        *pairEnumerator
	expander     *arrayKeyExpander
	cursors      []int64
	// parentRows has the probe row of each pair, if the pairs are those of array elements.
	parentRows []int32
}

func (arm *joinArm) newSearch(w *worker, p *joinProbe) *armSearch {
	s := &armSearch{
		joinArm: arm, evalOperands: expr.NewList(w.scratch, arm.operands), findMatches: arm.matcher.newFinder(w),
		pairs: newPairEnumerator(w, p, arm.matcher, arm.residual, nil), cursors: w.scratch.NewInts(),
	}
	if arm.entryRows != nil {
		s.pairs.entries = &entryMapping{slot: arm.entrySlot, rows: arm.entryRows, buffer: w.scratch.NewInts()}
	}
	if arm.probeElements != nil {
		s.expander, s.parentRows = arm.probeElements.newExpander(w, p.layout), w.scratch.NewSelectionVector()
	}
	return s
}

// evalArmOperands stores the operands of all arms in f.
func (p *probeOperator) evalArmOperands(f *batch.LazyBatch) error {
	for _, arm := range p.armSearches {
		values, err := arm.evalOperands.Eval(f)
		if err != nil {
			return err
		}
		for i, v := range values {
			f.SetColumn(arm.operandSlots[i], v)
		}
	}
	return nil
}

// searchArms is testCandidates for the candidates of all arms.
func (p *probeOperator) searchArms(f *batch.LazyBatch, hits []uint64, rows []int64) error {
	clear(hits)
	var decided []uint64
	if !p.node.Kind.YieldsRight() {
		decided = hits
	}
	for _, arm := range p.armSearches {
		var err error
		if arm.expander != nil {
			err = arm.expander.expandArrays(f, decided, func(elements *batch.LazyBatch, mask []uint64) error {
				return p.searchElements(arm, elements, mask, hits, rows)
			})
		} else {
			var buffer batch.Mask
			mask := kernel.FillMask(buffer[:], f.Rows)
			if decided != nil {
				kernel.SubtractMask(mask, decided)
			}
			arm.beginBatch(f, mask)
			err = arm.pairs.enumeratePairs(f, decided, func(pairs *batch.LazyBatch, passed, _ []uint64) error {
				return p.recordMatches(pairs, passed, arm.pairs.probeRows, arm.pairs.buildRows, hits, rows)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// beginBatch starts the enumeration of the candidates of the rows of f in mask.
func (s *armSearch) beginBatch(f *batch.LazyBatch, mask []uint64) {
	s.findMatches(f, mask, s.cursors[:f.Rows])
	s.pairs.beginBatch(mask, s.cursors)
}

// searchElements tests the candidates of the array elements in mask. hits and rows refer to the parent of elements.
func (p *probeOperator) searchElements(
	arm *armSearch, elements *batch.LazyBatch, mask, hits []uint64, rows []int64,
) error {
	arm.beginBatch(elements, mask)
	var decided []uint64
	if !p.node.Kind.YieldsRight() {
		decided = mask
		clear(decided)
	}
	return arm.pairs.enumeratePairs(elements, decided, func(pairs *batch.LazyBatch, passed, _ []uint64) error {
		if decided != nil {
			kernel.SetSelectedBits(decided, passed, arm.pairs.probeRows)
		}
		parentRows := arm.parentRows[:pairs.Rows]
		for i, element := range arm.pairs.probeRows {
			parentRows[i] = elements.Positions()[element]
		}
		return p.recordMatches(pairs, passed, parentRows, arm.pairs.buildRows, hits, rows)
	})
}
