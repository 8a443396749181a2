package window

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/vector"
)

// computeWithSegmentTree builds a segment tree of aggregate states, in which any row range is the merge of O(log n)
// nodes.
func (a *aggregator) computeWithSegmentTree(leaves function.Accumulator, coveredRange rowRange) error {
	t, n := &segmentTree{base: coveredRange.lo, levels: []function.Accumulator{leaves}}, int(coveredRange.len())
	t.sourceNodes, t.targetGroups = a.scratch.NewSelectionVector()[:0], a.scratch.NewSelectionVector()[:0]
	return a.computePerFrame(func(state function.Accumulator, frames []frameRanges) error {
		longest := int64(0)
		for _, e := range frames {
			longest = max(longest, e.len())
		}
		for len(t.levels) < bits.Len64(uint64(longest)) {
			if err := t.addLevel(a, n); err != nil {
				return err
			}
		}
		return t.mergeFrames(state, frames)
	})
}

// segmentTree has, at level k, one state per aligned run of 2^k positions starting at base. Levels are added as long
// frames require them.
type segmentTree struct {
	base                      int32
	levels                    []function.Accumulator
	sourceNodes, targetGroups []int32
}

func (t *segmentTree) addLevel(a *aggregator, n int) error {
	lowerLevel, nodes := t.levels[len(t.levels)-1], n>>len(t.levels)
	level := a.newState(nodes)
	for node := range int32(2 * nodes) {
		if err := t.queueMerge(level, lowerLevel, node, node/2); err != nil {
			return err
		}
	}
	t.levels = append(t.levels, level)
	return cmp.Or(t.flush(level, lowerLevel), a.reserveState(level))
}

// queueMerge queues the merge of node, from level, into group of state.
func (t *segmentTree) queueMerge(state, level function.Accumulator, node, group int32) error {
	t.sourceNodes, t.targetGroups = append(t.sourceNodes, node), append(t.targetGroups, group)
	if len(t.sourceNodes) < vector.BatchSize {
		return nil
	}
	return t.flush(state, level)
}

func (t *segmentTree) flush(state, level function.Accumulator) error {
	sourceNodes, targetGroups := t.sourceNodes, t.targetGroups
	t.sourceNodes, t.targetGroups = sourceNodes[:0], targetGroups[:0]
	if len(sourceNodes) == 0 {
		return nil
	}
	return state.Merge(level, sourceNodes, targetGroups)
}

// mergeFrames merges each frame's nodes in row order, which determines the result of min and max among equal values. It
// processes all frames together, ascending the tree along their left ends and descending along their right ends.
func (t *segmentTree) mergeFrames(state function.Accumulator, frames []frameRanges) error {
	for rangeIndex := range len(frameRanges{}) {
		if !slices.ContainsFunc(frames, func(e frameRanges) bool { return e[rangeIndex].lo < e[rangeIndex].hi }) {
			continue
		}
		for k := range t.levels {
			if err := t.mergeLevel(state, frames, rangeIndex, k, false); err != nil {
				return err
			}
		}
		for k := range slices.Backward(t.levels) {
			if err := t.mergeLevel(state, frames, rangeIndex, k, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// mergeLevel merges, for range rangeIndex of each frame, the level-k node at its left or right end that no higher node
// covers.
func (t *segmentTree) mergeLevel(
	state function.Accumulator, frames []frameRanges, rangeIndex, k int, isRightEnd bool,
) error {
	for group := range frames {
		s := frames[group][rangeIndex]
		lo, hi := (s.lo-t.base-1)>>k+1, (s.hi-t.base)>>k
		node, boundary := lo, lo
		if isRightEnd {
			node, boundary = hi-1, hi
		}
		if lo >= hi || boundary&1 == 0 {
			continue
		}
		if err := t.queueMerge(state, t.levels[k], node, int32(group)); err != nil {
			return err
		}
	}
	return t.flush(state, t.levels[k])
}
