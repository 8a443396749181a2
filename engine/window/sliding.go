package window

import (
	"cmp"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/vector"
)

// computeSlidingFrames handles frames with non-decreasing bounds, in constant time per row.
//
// It chooses split points so that every frame contains one: if a frame starts at or after the last split point, the
// next one is that frame's end. A frame is then a suffix of the rows before a split point plus a prefix of the rows
// after it. Suffix and prefix aggregates give both parts, so no inverse transition function is needed.
func (a *aggregator) computeSlidingFrames(prefixStates function.Accumulator, coveredRange rowRange) error {
	n, emptyGroup := int(a.hi-a.lo), int32(coveredRange.len())
	storage, err := memory.AllocUninitialized[int32](a.context.Memory, 3*n+a.last-a.first+1)
	if err != nil {
		return err
	}
	defer memory.FreeSlice(a.context.Memory, storage)
	// suffixGroups and prefixGroups have each row's group in suffixStates and prefixStates.
	suffixGroups, prefixGroups, splitPoints := storage[:0], storage[n:n], storage[2*n:2*n+1]
	splitPoints[0] = coveredRange.lo
	for s := range a.iteratePartitions(a.task) {
		err := a.forEachFrame(s, &a.currentFrame, func(int32) error {
			suffixGroup, prefixGroup := emptyGroup, emptyGroup
			if frame := a.currentFrame[0]; frame.len() > 0 {
				if frame.lo >= splitPoints[len(splitPoints)-1] {
					splitPoints = append(splitPoints, frame.hi)
				}
				suffixGroup = coveredRange.hi - 1 - frame.lo
				if frame.hi > splitPoints[len(splitPoints)-1] {
					prefixGroup = frame.hi - 1 - coveredRange.lo
				}
			}
			suffixGroups, prefixGroups = append(suffixGroups, suffixGroup), append(prefixGroups, prefixGroup)
			return nil
		})
		if err != nil {
			return err
		}
		splitPoints = append(splitPoints, min(s.hi, coveredRange.hi))
	}
	suffixStates, err := a.buildRowStates(coveredRange, true)
	if err != nil {
		return err
	}
	err = cmp.Or(
		a.accumulatePrefixes(prefixStates, func(i int) int32 { return splitPoints[i] - coveredRange.lo },
			len(splitPoints), false),
		a.accumulatePrefixes(suffixStates,
			func(i int) int32 { return coveredRange.hi - splitPoints[len(splitPoints)-1-i] }, len(splitPoints), true))
	var state function.Accumulator
	groups := a.scratch.NewSelectionVector()
	kernel.FillSequence(groups, 0)
	for offset := 0; offset < len(suffixGroups) && err == nil; offset += vector.BatchSize {
		chunk := groups[:min(vector.BatchSize, len(suffixGroups)-offset)]
		state = a.reuseState(state, len(chunk))
		err = cmp.Or(
			state.Merge(suffixStates, suffixGroups[offset:][:len(chunk)], chunk),
			state.Merge(prefixStates, prefixGroups[offset:][:len(chunk)], chunk))
		if err == nil {
			err = a.emitResults(state, chunk)
		}
	}
	return err
}
