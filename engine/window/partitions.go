// Package window computes window functions over rows that are already sorted.
//
// A position is a row's index in sorted order. [FindPartitions] finds the partitions and peer groups, and
// [Partitions.ComputeCall] returns one call's result for every position. Aggregates use the same accumulators as
// GROUP BY. Start with partitions.go, then frame.go.
package window

import (
	"iter"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/sorter"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Key is a sort key column. Like all inputs, Values is in unsorted order.
type Key struct {
	keys.Column
	Values *vector.Vector
}

// Call is a window call with its inputs evaluated.
type Call struct {
	plan.WindowCall
	CallSite function.Call
	Values   []*vector.Vector
	// FilterValues has the result of the FILTER clause, or is nil.
	FilterValues           *vector.Vector
	StartOffset, EndOffset types.Value
}

// Partitions describes the partitions and peer groups of sorted rows.
type Partitions struct {
	context    *function.Context
	parallel   sorter.ParallelRunner
	thresholds *tuning.Thresholds
	// rows maps each position to the row's index in the unsorted inputs.
	rows  []int32
	order []Key
	// partitionStarts and peerStarts have the first position of each partition and peer group. Both end with the row
	// count.
	partitionStarts, peerStarts []int32
}

// FindPartitions finds the partitions and peer groups of rows, which lists input indexes sorted by partition and then
// orderBy.
func FindPartitions(
	context *function.Context, parallel sorter.ParallelRunner, thresholds *tuning.Thresholds, rows []int64,
	partition, orderBy []Key,
) (p *Partitions, err error) {
	p = &Partitions{context: context, parallel: parallel, thresholds: thresholds, order: orderBy}
	if p.rows, err = memory.AllocUninitialized[int32](context.Memory, len(rows)); err != nil {
		return nil, err
	}
	kernel.NarrowInts(p.rows, rows, 0)
	changes := make([]uint64, kernel.CountWords(len(rows)+1))
	kernel.SetBit(changes, 0)
	kernel.SetBit(changes, len(rows))
	if p.partitionStarts, err = p.findBoundaries(changes, partition); err != nil {
		return nil, err
	}
	p.peerStarts, err = p.findBoundaries(changes, orderBy)
	return p, err
}

// findBoundaries sets in changes the positions at which a key in keyList differs from the previous row, and returns all
// set positions.
func (p *Partitions) findBoundaries(changes []uint64, keyList []Key) ([]int32, error) {
	// A task has whole batches, so no two tasks write to the same word of changes.
	taskRows := max(p.thresholds.WindowTaskRows/vector.BatchSize, 1) * vector.BatchSize
	err := p.parallel((len(p.rows)+taskRows-1)/taskRows, func(task int) error {
		scratch := batch.NewScratch()
		defer scratch.Release()
		values, shifted := scratch.NewVector(), scratch.NewSelectionVector()
		var buffer batch.Mask
		for _, key := range keyList {
			comparer := expr.Comparer{Type: key.Type, Scratch: scratch}
			for first := task * taskRows; first < min((task+1)*taskRows, len(p.rows)); first += vector.BatchSize {
				// The first row has no predecessor, and is compared with itself.
				n := min(vector.BatchSize, len(p.rows)-first)
				shifted[0] = p.rows[max(first-1, 0)]
				copy(shifted[1:], p.rows[first:first+n])
				values.Gather(key.Values, shifted[:n+1])
				current, previous := values.Slice(1, n+1), values.Slice(0, n)
				mask := kernel.FillMask(buffer[:], n)
				comparer.KeepNullSafe(mask, function.Distinct, &current, &previous)
				kernel.UnionMask(changes[first>>6:], mask)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	positions, err := memory.AllocUninitialized[int32](p.context.Memory, kernel.CountBits(changes)+64)
	if err != nil {
		return nil, err
	}
	positions, _ = kernel.ExtractNextPositions(positions, changes, 0)
	return positions, nil
}

// partitionRange is one partition: the positions lo to hi (exclusive). peerStarts has the start of each peer group,
// followed by hi.
type partitionRange struct {
	lo, hi     int32
	peerStarts []int32
	// The current task covers the peer groups firstGroup to lastGroup (exclusive).
	firstGroup, lastGroup int
}

// task is the positions lo to hi (exclusive). They form the partitions first to last (exclusive), or some peer groups
// of one partition.
type task struct {
	first, last int
	lo, hi      int32
}

// splitIntoTasks splits the rows at partition boundaries and, if splitsPartitions is set, between the peer groups of
// large partitions.
func (p *Partitions) splitIntoTasks(splitsPartitions bool) (tasks []task) {
	taskRows := int32(p.thresholds.WindowTaskRows)
	first := 0
	for last := 1; last < len(p.partitionStarts); last++ {
		isLarge := splitsPartitions && p.partitionStarts[last]-p.partitionStarts[last-1] >= 2*taskRows
		if isLarge && first < last-1 {
			tasks = append(tasks, task{first, last - 1, p.partitionStarts[first], p.partitionStarts[last-1]})
			first = last - 1
		}
		if p.partitionStarts[last]-p.partitionStarts[first] < taskRows && last < len(p.partitionStarts)-1 {
			continue
		}
		for lo, hi := p.partitionStarts[first], p.partitionStarts[last]; lo < p.partitionStarts[last]; lo, hi = hi,
			p.partitionStarts[last] {
			if isLarge {
				index, _ := slices.BinarySearch(p.peerStarts, min(lo+taskRows, hi))
				hi = p.peerStarts[index]
			}
			tasks = append(tasks, task{first, last, lo, hi})
		}
		first = last
	}
	return tasks
}

// iteratePartitions yields the partitions of t.
func (p *Partitions) iteratePartitions(t task) iter.Seq[partitionRange] {
	return func(yield func(partitionRange) bool) {
		index, _ := slices.BinarySearch(p.peerStarts, p.partitionStarts[t.first])
		for i := t.first; i < t.last; i++ {
			s := partitionRange{lo: p.partitionStarts[i], hi: p.partitionStarts[i+1]}
			// A partition has no more groups than rows.
			groups, _ := slices.BinarySearch(p.peerStarts[index:min(index+int(s.hi-s.lo), len(p.peerStarts))], s.hi)
			s.peerStarts, s.lastGroup = p.peerStarts[index:index+groups+1], groups
			index += groups
			if t.hi-t.lo < s.hi-s.lo {
				s.firstGroup, _ = slices.BinarySearch(s.peerStarts, t.lo)
				s.lastGroup, _ = slices.BinarySearch(s.peerStarts, t.hi)
			}
			if !yield(s) {
				return
			}
		}
	}
}

// forEachPartition calls visit for each whole partition, in parallel.
func (p *Partitions) forEachPartition(visit func(partitionRange) error) error {
	tasks := p.splitIntoTasks(false)
	return p.parallel(len(tasks), func(i int) error {
		for s := range p.iteratePartitions(tasks[i]) {
			if err := visit(s); err != nil {
				return err
			}
		}
		return nil
	})
}

// ComputeCall returns the result of call for each position.
func (p *Partitions) ComputeCall(call *Call) (*vector.Vector, error) {
	frames, err := p.newFrameResolver(call)
	switch {
	case err != nil:
		return nil, err
	case len(p.rows) == 0:
		return vector.NewFromValues(call.CallSite.Result), nil
	case call.Aggregate != nil:
		return p.computeAggregate(call, frames)
	case call.Fn.Kind >= function.Lag:
		return p.computeValueFunction(call, frames)
	default:
		return p.computeRanking(call)
	}
}
