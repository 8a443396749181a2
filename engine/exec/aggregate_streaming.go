package exec

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/vector"
)

// Streaming aggregation. If a table is stored in key order, each group's rows are adjacent. No hash table is needed,
// and a group contained in one batch is finalized and emitted immediately. Only the first and last group of a batch can
// continue in another batch, so they go through a regular group table. So do the groups with out-of-order rows after
// the sorted prefix.

// findStreamingKey returns the slot of the only group key, and whether s is ordered by it and large enough for
// streaming aggregation.
func (a *aggregation) findStreamingKey(s *pipeline) (batch.Slot, bool) {
	if len(a.slots) != 1 || !s.isInStorageOrder || len(s.phases) != 1 || a.hasVolatileCall() {
		return 0, false
	}
	key := s.layout.GetColumn(a.slots[0])
	minGroups := a.ex.thresholds.MinStreamingGroups
	hasManyGroups := key.ValueRange.Size() > minGroups && s.estimatedRows > minGroups && a.mode <= packedGroups
	return a.slots[0], hasManyGroups &&
		(key.Origin == batch.Position || key.Origin == batch.Scanned && a.hasFewOutOfOrderRows(key))
}

func (a *aggregation) hasFewOutOfOrderRows(key *batch.Column) bool {
	s := key.Stored.Summary()
	return s.Sorted || s.NullCount == 0 &&
		s.RowCount-s.SortedRowCount <= s.RowCount/a.ex.thresholds.OutOfOrderDivisor &&
		keys.ComputeSpan(s.Min, s.Max) <= 64*uint64(s.RowCount)
}

// findOutOfOrderKeys returns the values that occur after the sorted prefix of the column key, or nil if there are none.
func (a *aggregation) findOutOfOrderKeys(key *batch.Column) (*keys.Set, error) {
	if key.Origin != batch.Scanned || key.Stored.Summary().Sorted {
		return nil, nil
	}
	s := key.Stored.Summary()
	bits, err := memory.AllocZeroed[uint64](a.ex.budget, keys.CountBitmapWords(s.Min, s.Max))
	if err != nil {
		return nil, err
	}
	set := &keys.Set{Lo: s.Min, Hi: s.Max, Bits: bits}
	var values vector.Vector
	for first, n := range key.Stored.ScanBatches(s.SortedEnd) {
		key.Stored.Read(first, n, &values)
		for _, value := range values.Ints {
			set.Add(value)
		}
	}
	return set, nil
}

func (a *aggregation) buildStreamingAggregate(s *pipeline, key batch.Slot) (*pipeline, error) {
	outOfOrderKeys, err := a.findOutOfOrderKeys(s.layout.GetColumn(key))
	if err != nil {
		return nil, err
	}
	if a.mode == directGroups {
		a.mode, a.radix = packedGroups, nil
	}
	layout, firstCall := a.buildResultLayout()
	boundaryTables := make([]*groupTable, a.ex.workerCount())
	s.appendOperator(func(w *worker, next consumer) consumer {
		if boundaryTables[w.index] == nil {
			boundaryTables[w.index] = a.newTable()
		}
		c := &streamingAggregator{
			key: key, boundaryGroups: boundaryTables[w.index], interiorGroups: a.newTable(),
			groupUpdater: a.newGroupUpdater(w.scratch, a.listCallIndexes()),
			boundaryRows: w.scratch.NewBatch(s.layout), positions: w.scratch.NewSelectionVector(),
			runGroups: w.scratch.NewSelectionVector(),
			runStarts: w.scratch.NewSelectionVector(), emitGroups: a.newGroupEmitter(w, layout, firstCall, next),
		}
		if outOfOrderKeys == nil {
			return c.consumeBatch
		}
		return c.newOutOfOrderSplitter(outOfOrderKeys, w.scratch.NewBatch(s.layout), w.scratch.NewSelectionVector())
	})
	boundaryPhase := phase{morselCount: 1, start: func(w *worker, next consumer) producer {
		emitGroups := a.newGroupEmitter(w, layout, firstCall, next)
		return func(int) error {
			t, err := a.mergeTables(w, slices.DeleteFunc(boundaryTables, func(t *groupTable) bool { return t == nil }))
			if err != nil {
				return err
			}
			return emitGroups(t, 0, t.len())
		}
	}}
	return &pipeline{layout: layout, phases: append(s.phases, boundaryPhase), isSerial: s.isSerial}, nil
}

// streamingAggregator is the per-worker state of a streaming aggregation.
type streamingAggregator struct {
	*groupUpdater
	key batch.Slot
	// boundaryGroups has the groups that may span batches. interiorGroups has one group per run of equal keys in the
	// current batch.
	boundaryGroups, interiorGroups  *groupTable
	boundaryRows                    *batch.LazyBatch
	positions, runGroups, runStarts []int32
	emitGroups                      func(t *groupTable, first, rows int) error
}

// newOutOfOrderSplitter returns a consumer that adds the rows with outOfOrderKeys to boundaryGroups and passes the
// others to consumeBatch.
func (c *streamingAggregator) newOutOfOrderSplitter(
	outOfOrderKeys *keys.Set, subset *batch.LazyBatch, positions []int32,
) consumer {
	var masks [2]batch.Mask
	emitSubset := func(f *batch.LazyBatch, mask []uint64, next consumer) error {
		if kernel.CountBits(mask) == 0 {
			return nil
		}
		subset.SelectRows(f, kernel.Subset{Positions: kernel.ExtractPositions(positions, mask), Mask: mask})
		return next(subset)
	}
	consumeBoundary := func(f *batch.LazyBatch) error { return c.groupUpdater.consumeBatch(c.boundaryGroups, f) }
	return func(f *batch.LazyBatch) error {
		outOfOrder, inOrder := kernel.FillMask(masks[0][:], f.Rows), kernel.FillMask(masks[1][:], f.Rows)
		outOfOrderKeys.KeepInts(outOfOrder, f.LoadColumn(c.key).Ints)
		kernel.SubtractMask(inOrder, outOfOrder)
		if err := emitSubset(f, outOfOrder, consumeBoundary); err != nil {
			return err
		}
		return emitSubset(f, inOrder, c.consumeBatch)
	}
}

func (c *streamingAggregator) consumeBatch(f *batch.LazyBatch) error {
	groups := c.runGroups[:f.Rows]
	starts := kernel.FindRuns(groups, c.runStarts, f.LoadColumn(c.key).Ints)
	if len(starts) <= 2 {
		return c.groupUpdater.consumeBatch(c.boundaryGroups, f)
	}
	c.interiorGroups.clear()
	c.current = f
	err := c.appendPayload(c.interiorGroups.firstRows, starts)
	c.interiorGroups.growStates()
	if err := cmp.Or(err, c.accumulateBatch(c.interiorGroups, f, groups)); err != nil {
		return err
	}
	first, last := int(starts[1]), int(starts[len(starts)-1])
	kernel.FillSequence(c.positions[:first], 0)
	kernel.FillSequence(c.positions[first:first+f.Rows-last], int32(last))
	c.boundaryRows.SelectRows(f, kernel.Subset{Positions: c.positions[:first+f.Rows-last]})
	if err := c.groupUpdater.consumeBatch(c.boundaryGroups, c.boundaryRows); err != nil {
		return err
	}
	return c.emitGroups(c.interiorGroups, 1, len(starts)-2)
}

// hasVolatileCall reports whether an argument or filter is volatile. Streaming aggregation evaluates boundary rows
// twice.
func (a *aggregation) hasVolatileCall() bool {
	return slices.ContainsFunc(a.calls, func(call aggregateCall) bool {
		return plan.GetVolatility(&plan.And{Args: append(plan.SplitConjuncts(call.Filter), call.Args...)}).IsVolatile()
	})
}
