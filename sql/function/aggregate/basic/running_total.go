package basic

import (
	"cmp"
	"errors"

	"github.com/coppicedb/coppice/sql/function"
)

// The sums' Merge processes pairs of groups sequentially, so merging each group's predecessor into it produces running
// totals.

func mergePredecessors(state function.Accumulator, groups []int32) error {
	predecessors := make([]int32, len(groups))
	for i, group := range groups {
		predecessors[i] = group - 1
	}
	return state.Merge(state, predecessors, groups)
}

func (c *countAccumulator) AccumulatePrefixes(groups []int32, _ bool) error {
	return mergePredecessors(c, groups)
}
func (s *intSum) AccumulatePrefixes(groups []int32, _ bool) error {
	return mergePredecessors(s, groups)
}
func (s *floatSum) AccumulatePrefixes(groups []int32, _ bool) error {
	return mergePredecessors(s, groups)
}
func (s *exactSum) AccumulatePrefixes(groups []int32, _ bool) error {
	return mergePredecessors(s, groups)
}

func (m *averageAccumulator) AccumulatePrefixes(groups []int32, _ bool) error {
	return errors.Join(mergePredecessors(m.sum, groups), mergePredecessors(m.count, groups))
}

func (e *minMaxAccumulator) AccumulatePrefixes(groups []int32, isReversed bool) error {
	if !e.isInitialized {
		return nil
	}
	previousWinsTies := e.keepsFirstOnTie != isReversed
	for _, group := range groups {
		if !e.seen[group-1] {
			continue
		}
		order := 0
		if e.best.Encoding.UsesInts() {
			order = cmp.Compare(e.best.Ints[group-1], e.best.Ints[group])
		} else if e.seen[group] {
			order = e.t.Compare(e.best.GetValue(int(group-1)), e.best.GetValue(int(group)))
		}
		if !e.seen[group] || e.isMax && order > 0 || !e.isMax && order < 0 || order == 0 && previousWinsTies {
			e.best.CopyValue(int(group), int(group-1))
			e.markGroup(group)
		}
	}
	return nil
}
