package exec

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/sorter"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// buildHolisticAggregate evaluates calls that need all rows of a group in one accumulator, possibly sorted.
func (ex *executor) buildHolisticAggregate(
	n *plan.Aggregate, input *pipeline, inputCols, required plan.ColSet,
) (*pipeline, error) {
	c, counters := &payloadLayout{source: input.layout}, ex.profile.StartOperator(n)
	var passes []orderedCalls
	for i, call := range n.Calls {
		call = convertToUnordered(call)
		index := slices.IndexFunc(passes, func(p orderedCalls) bool { return slices.Equal(p.keys, call.Order) })
		if index < 0 {
			index = len(passes)
			passes = append(passes, orderedCalls{keys: call.Order, keyIndexes: c.addKeys(call.Order)})
		}
		passes[index].calls = append(passes[index].calls, i)
	}
	c.addColumns(inputCols.Intersect(plan.DeriveOutputs(n.Input)), lateIfWide)
	partitions, err := ex.partitionByKey(input, c, n.Keys, counters)
	if err != nil {
		return nil, err
	}
	a := ex.newAggregation(n, &pipeline{layout: c.newLayout(), estimatedRows: float64(partitions.rowCount)}, required)
	if partitions.unpartitioned != nil {
		t := a.newTable()
		err := ex.runParallel(1, false, counters, func(w *worker, _ int) error {
			return a.accumulateInPasses(w, t, passes, partitions.unpartitioned, ex.newParallelRunner(nil))
		})
		return a.buildResultPipeline(t), err
	}
	layout, firstCall := a.buildResultLayout()
	p := partitions.newPhase(func(w *worker, next consumer) func(*rowBuffer) error {
		// Partitions have disjoint keys, so stale entries in the table's direct array do not affect the next partition.
		t, emit := a.newTable(), a.newGroupEmitter(w, layout, firstCall, next)
		return func(rows *rowBuffer) error {
			t.clear()
			if err := a.accumulateInPasses(w, t, passes, rows, sorter.RunSerially); err != nil {
				return err
			}
			return emit(t, 0, t.len())
		}
	})
	return &pipeline{layout: layout, phases: []phase{p}}, nil
}

// orderedCalls lists the calls that require the same row order.
type orderedCalls struct {
	keys       []plan.SortKey
	keyIndexes []int
	calls      []int
}

func (a *aggregation) accumulateInPasses(
	w *worker, t *groupTable, passes []orderedCalls, rows *rowBuffer, parallel sorter.ParallelRunner,
) error {
	scratch := batch.NewScratch()
	defer scratch.Release()
	f, sel := scratch.NewBatch(a.payload.source), scratch.NewSelectionVector()
	for _, pass := range passes {
		sortedRows, err := a.ex.sortRows(rows, pass.keys, pass.keyIndexes, parallel)
		if err != nil {
			return err
		}
		updater := a.newGroupUpdater(scratch, pass.calls)
		for chunk := range slices.Chunk(sortedRows, vector.BatchSize) {
			kernel.NarrowInts(sel[:len(chunk)], chunk, 0)
			rows.gatherRows(f, sel[:len(chunk)])
			if err := cmp.Or(updater.consumeBatch(t, f), w.checkInterrupt()); err != nil {
				return err
			}
		}
		memory.FreeSlice(rows.budget, sortedRows)
	}
	return nil
}

// distinctPairs is the set of (group, arguments) pairs that a DISTINCT aggregate has received.
type distinctPairs struct {
	budget        *memory.Budget
	encoder       keys.Encoder
	seen          vector.StringSet
	reservedBytes int64

	groups           vector.Vector
	pairIDs, newRows []int32
	mask             batch.Mask
}

func newDistinctPairs(call *aggregateCall) *distinctPairs {
	d := &distinctPairs{budget: call.callSite.Memory, encoder: keys.Encoder{Columns: []keys.Column{{Type: types.Int8}}}}
	for _, t := range call.callSite.Args {
		d.encoder.Columns = append(d.encoder.Columns, keys.Column{Type: t})
	}
	return d
}

// selectUnseen returns a mask of the rows whose (group, arguments) pair is new. If valid is not nil, it restricts the
// mask.
func (d *distinctPairs) selectUnseen(groups []int32, args []*vector.Vector, valid []uint64) ([]uint64, error) {
	for i := range vector.ResetValues[int64](&d.groups, len(groups)) {
		d.groups.Ints[i] = int64(groups[i])
	}
	d.pairIDs = vector.ResizeSlice(d.pairIDs, len(groups))
	pairs := d.encoder.Encode(append([]*vector.Vector{&d.groups}, args...), len(groups))
	if err := d.budget.CheckCapacity(d.seen.EstimateGrowth(pairs), 0); err != nil {
		return nil, err
	}
	newRows, ok := d.seen.AddAll(pairs, d.pairIDs, d.newRows[:0])
	if !ok {
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "the values of a DISTINCT aggregate exceed %d bytes",
			vector.MaxStringsSize)
	}
	d.newRows = newRows
	d.mask = batch.Mask{}
	mask := d.mask[:kernel.CountWords(len(groups))]
	for _, row := range newRows {
		kernel.SetBit(mask, int(row))
	}
	if valid != nil {
		kernel.IntersectMask(mask, valid)
	}
	growth := d.seen.Size() - d.reservedBytes
	d.reservedBytes += growth
	return mask, d.budget.Reserve(growth)
}
