package window

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// computeAggregate computes an aggregate over each row's frame.
func (p *Partitions) computeAggregate(call *Call, frames *frameResolver) (*vector.Vector, error) {
	tasks, err := frames.planAggregateTasks()
	if err != nil {
		return nil, err
	}
	taskResults, statePool := make([]vector.Vector, len(tasks)), new(sync.Pool)
	err = p.parallel(len(taskResults), func(i int) error {
		a := &aggregator{
			frameResolver: frames, task: tasks[i], call: call, scratch: batch.NewScratch(), out: &taskResults[i],
			statePool: statePool,
		}
		defer a.scratch.Release()
		return a.run()
	})
	if err != nil {
		return nil, err
	}
	taskResults[0].ReserveCapacity(len(p.rows))
	for i := 1; i < len(taskResults); i++ {
		taskResults[0].Append(&taskResults[i])
		taskResults[i] = vector.Vector{}
	}
	return &taskResults[0], nil
}

// planAggregateTasks splits large partitions into several tasks, unless the frames are so long that the tasks would
// read most rows repeatedly.
func (f *frameResolver) planAggregateTasks() ([]task, error) {
	tasks, rowsRead := f.splitIntoTasks(true), int64(0)
	for _, t := range tasks {
		coveredRange, err := f.computeCoveredRange(t)
		if err != nil {
			return nil, err
		}
		rowsRead += coveredRange.len()
	}
	if f.isUnbounded(f.start) || f.isUnbounded(f.end) || rowsRead > 2*int64(len(f.rows)) {
		return f.splitIntoTasks(false), nil
	}
	return tasks, nil
}

// aggregator computes one call for the rows of one task.
type aggregator struct {
	*frameResolver
	task
	// currentFrame is the frame of the current row.
	currentFrame frameRanges
	call         *Call
	scratch      *batch.Scratch
	adapter      expr.ArgumentAdapter
	args         []*vector.Vector
	out          *vector.Vector
	result       *vector.Vector
	// states are the accumulators with one group per row. They are returned to statePool for later tasks.
	states    []function.Accumulator
	statePool *sync.Pool
	// reservedBytes is the memory reserved for accumulators.
	reservedBytes int64
}

func (a *aggregator) run() error {
	a.adapter = expr.ArgumentAdapter{Scratch: a.scratch, KeepFixedPoint: a.call.Aggregate.AcceptsFixedPoint}
	a.result = a.scratch.NewVector()
	for range a.call.Values {
		a.args = append(a.args, a.scratch.NewVector())
	}
	defer func() {
		a.context.Memory.Release(a.reservedBytes)
		for _, state := range a.states {
			a.statePool.Put(state)
		}
	}()
	hasNoExclusion := a.Exclude == plan.ExcludeNothing
	switch {
	case hasNoExclusion && a.isUnbounded(a.start) && a.isUnbounded(a.end):
		return a.computePartitionTotals()
	case a.call.Aggregate.OrderSensitive:
		return a.computePerFrame(a.accumulateEachFrame)
	}
	coveredRange, err := a.computeCoveredRange(a.task)
	if err != nil {
		return err
	}
	rowStates, err := a.buildRowStates(coveredRange, false)
	if err != nil {
		return err
	}
	switch _, canChain := rowStates.(function.PrefixAccumulator); {
	case canChain && hasNoExclusion && a.isUnbounded(a.start):
		return a.computeRunningTotals(rowStates)
	case canChain && hasNoExclusion:
		return a.computeSlidingFrames(rowStates, coveredRange)
	default:
		return a.computeWithSegmentTree(rowStates, coveredRange)
	}
}

// buildRowStates returns an accumulator with one group for each of positions, in reverse if isReversed is set, and one
// more that stays empty.
func (a *aggregator) buildRowStates(positions rowRange, isReversed bool) (function.Accumulator, error) {
	pooledState, _ := a.statePool.Get().(function.Accumulator)
	state := a.reuseState(pooledState, int(positions.len())+1)
	getGroup := func(position int32) int32 { return position - positions.lo }
	a.states = append(a.states, state)
	if isReversed {
		getGroup = func(position int32) int32 { return positions.hi - 1 - position }
	}
	return state, cmp.Or(a.accumulateRows(state, positions.lo, positions.hi, getGroup), a.reserveState(state))
}

// computeRunningTotals handles frames that start at the partition start. Each row's state becomes the prefix aggregate
// up to that row.
func (a *aggregator) computeRunningTotals(states function.Accumulator) error {
	boundaries := a.partitionStarts[a.first : a.last+1]
	if err := a.accumulatePrefixes(states, func(i int) int32 { return boundaries[i] - a.lo }, len(boundaries),
		false); err != nil {
		return err
	}
	groups := a.scratch.NewSelectionVector()[:0]
	for s := range a.iteratePartitions(a.task) {
		err := a.forEachFrame(s, &a.currentFrame, func(position int32) error {
			group := a.currentFrame[0].hi - 1
			if group < s.lo {
				group = a.hi
			}
			groups = append(groups, group-a.lo)
			if len(groups) < vector.BatchSize && position < a.hi-1 {
				return nil
			}
			full := groups
			groups = groups[:0]
			return a.emitResults(states, full)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// accumulatePrefixes replaces each group of states by its prefix aggregate, restarting at each of n ascending
// boundaries. The last boundary is the end of the groups.
func (a *aggregator) accumulatePrefixes(
	states function.Accumulator, getBoundary func(i int) int32, n int, isReversed bool,
) error {
	groups := a.scratch.NewSelectionVector()[:0]
	for i := 1; i < n; i++ {
		for group, end := getBoundary(i-1)+1, getBoundary(i); group < end; group++ {
			groups = append(groups, group)
			if len(groups) < vector.BatchSize {
				continue
			}
			if err := cmp.Or(states.(function.PrefixAccumulator).AccumulatePrefixes(groups, isReversed),
				context.Cause(a.context.Ctx)); err != nil {
				return err
			}
			groups = groups[:0]
		}
	}
	return states.(function.PrefixAccumulator).AccumulatePrefixes(groups, isReversed)
}

func (a *aggregator) newState(groups int) function.Accumulator {
	state := a.call.Aggregate.New(new(a.call.CallSite))
	state.Grow(groups)
	return state
}

// reuseState is newState that reuses the memory of old, which may be nil.
func (a *aggregator) reuseState(old function.Accumulator, groups int) function.Accumulator {
	reusable, ok := old.(function.ResettableAccumulator)
	if !ok {
		return a.newState(groups)
	}
	reusable.Reset()
	old.Grow(groups)
	return old
}

func (a *aggregator) reserveState(state function.Accumulator) error {
	if a.context.Ctx.Err() != nil {
		return context.Cause(a.context.Ctx)
	}
	err := a.context.Memory.Reserve(state.Size())
	if err == nil {
		a.reservedBytes += state.Size()
	}
	return err
}

// accumulateRows adds the rows at the positions lo to hi (exclusive) to the groups of state that getGroup returns.
func (a *aggregator) accumulateRows(
	state function.Accumulator, lo, hi int32, getGroup func(position int32) int32,
) error {
	fn, capacity := a.call.Aggregate, min(max(hi-lo, 0), vector.BatchSize)
	rows, groups := make([]int32, 0, capacity), make([]int32, 0, capacity)
	includesAllRows := a.call.FilterValues == nil && !slices.ContainsFunc(a.call.Values, func(v *vector.Vector) bool {
		return v.Nulls != nil
	})
	for lo < hi {
		rows, groups = rows[:0], groups[:0]
		for ; lo < hi && len(rows) < cap(rows); lo++ {
			if row := a.rows[lo]; includesAllRows || a.isRowIncluded(int(row)) {
				rows, groups = append(rows, row), append(groups, getGroup(lo))
			}
		}
		if len(rows) == 0 {
			continue
		}
		args := slices.Clone(a.args)
		for i, values := range a.call.Values {
			args[i].Gather(values, rows)
			if fn.Strict {
				args[i].Nulls = nil
			}
		}
		a.adapter.DecodeArguments(args)
		if err := state.Add(groups, args); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregator) isRowIncluded(row int) bool {
	if filterValues := a.call.FilterValues; filterValues != nil &&
		(filterValues.IsNull(row) || filterValues.Ints[row] == 0) {
		return false
	}
	for _, values := range a.call.Values {
		if values.IsNull(row) && a.call.Aggregate.Strict {
			return false
		}
	}
	return true
}

// emitResults appends the results of groups to a.out.
func (a *aggregator) emitResults(state function.Accumulator, groups []int32) error {
	if err := state.Finalize(groups, a.result); err != nil {
		return err
	}
	if err := a.context.Memory.Reserve(2 * a.result.Size()); err != nil {
		return err
	}
	a.out.Append(a.result)
	a.out.ReserveCapacity(int(a.hi - a.lo))
	return context.Cause(a.context.Ctx)
}

func (a *aggregator) computePartitionTotals() error {
	first, last, lo, hi := a.first, a.last, a.lo, a.hi
	state, partition := a.newState(last-first), first
	getGroup := func(position int32) int32 {
		for a.partitionStarts[partition+1] <= position {
			partition++
		}
		return int32(partition - first)
	}
	if err := cmp.Or(a.accumulateRows(state, lo, hi, getGroup), a.reserveState(state)); err != nil {
		return err
	}
	// Each partition's result is computed once, and repeated for its rows.
	var results vector.Vector
	out, groups := a.out, a.scratch.NewSelectionVector()
	a.out = &results
	for offset := 0; offset < last-first; offset += vector.BatchSize {
		chunk := groups[:min(vector.BatchSize, last-first-offset)]
		kernel.FillSequence(chunk, int32(offset))
		if err := a.emitResults(state, chunk); err != nil {
			return err
		}
	}
	if err := a.context.Memory.Reserve(36 * int64(hi-lo)); err != nil {
		return err
	}
	resultIndexes := make([]int32, hi-lo)
	for partition := first; partition < last; partition++ {
		for position := a.partitionStarts[partition]; position < a.partitionStarts[partition+1]; position++ {
			resultIndexes[position-lo] = int32(partition - first)
		}
	}
	out.Gather(&results, resultIndexes)
	return nil
}

// computePerFrame assigns one group to each row of a batch, and calls fill to aggregate each row's frame into its
// group.
func (a *aggregator) computePerFrame(fill func(state function.Accumulator, frames []frameRanges) error) error {
	frames, groups := make([]frameRanges, 0, min(vector.BatchSize, a.hi-a.lo)), a.scratch.NewSelectionVector()
	kernel.FillSequence(groups, 0)
	var state function.Accumulator
	flush := func() error {
		pendingFrames := frames
		state = a.reuseState(state, len(frames))
		frames = frames[:0]
		if err := fill(state, pendingFrames); err != nil {
			return err
		}
		return a.emitResults(state, groups[:len(pendingFrames)])
	}
	for s := range a.iteratePartitions(a.task) {
		err := a.forEachFrame(s, &a.currentFrame, func(int32) error {
			frames = append(frames, a.currentFrame)
			if len(frames) < cap(frames) {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
	}
	if len(frames) == 0 {
		return nil
	}
	return flush()
}

// accumulateEachFrame aggregates every frame from scratch. It is for order-sensitive aggregates, whose result size is
// proportional to the frame.
func (a *aggregator) accumulateEachFrame(state function.Accumulator, frames []frameRanges) error {
	reservedBytes := int64(0)
	defer func() { a.context.Memory.Release(reservedBytes) }()
	for group, e := range frames {
		for _, s := range e {
			if err := a.accumulateRows(state, s.lo, s.hi, func(int32) int32 { return int32(group) }); err != nil {
				return err
			}
		}
		growth := state.Size() - reservedBytes
		if err := cmp.Or(context.Cause(a.context.Ctx), a.context.Memory.Reserve(growth)); err != nil {
			return err
		}
		reservedBytes += growth
	}
	return nil
}
