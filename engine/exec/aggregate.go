package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// aggregation is the state that the workers of one Aggregate share.
type aggregation struct {
	ex       *executor
	counters *metrics.Counters
	grouping
	// payload lists the columns stored from each group's first row.
	payload *payloadLayout
	// keyIndexes has the payload index of each group key that is stored.
	keyIndexes []int
	calls      []aggregateCall
	// inputs lists every slot that aggregating a row reads.
	inputs payloadLayout
	// hashSlot is the slot in which repartitioned rows store the hash of their keys.
	hashSlot batch.Slot
}

// aggregateCall is a call with its expressions compiled.
type aggregateCall struct {
	plan.AggregateCall
	args     []*expr.Compiled
	filter   *expr.Predicate
	callSite function.Call
}

// isHolistic reports whether call needs all rows of a group in one accumulator, because its partial states cannot be
// merged.
func isHolistic(call plan.AggregateCall) bool {
	return call.Distinct && !call.Fn.IgnoresDuplicates || len(call.Order) > 0 || call.Fn.OrderSensitive ||
		call.Fn.WithinGroup
}

// convertToUnordered returns the variant of an ordered-set call that needs no sort, or call if it has none.
func convertToUnordered(call plan.AggregateCall) plan.AggregateCall {
	if fn := call.Fn.UnsortedVariant; fn != nil && !call.Order[0].Descending &&
		call.Args[len(call.Args)-1].Type().Layout <= types.LayoutFloat {
		call.Fn, call.Order = fn, nil
	}
	return call
}

func (ex *executor) buildAggregate(n *plan.Aggregate, required plan.ColSet) (*pipeline, error) {
	if len(n.Keys) > 0 {
		ex.groupKeys = ex.groupKeys.With(n.Keys...)
	}
	inputCols := plan.CollectMentionedCols(n)
	s, err := ex.buildPipeline(n.Input, inputCols)
	if err != nil {
		return nil, err
	}
	for _, call := range n.Calls {
		ex.prepareEvaluation(s, call.Filter)
		ex.prepareEvaluation(s, call.Args...)
	}
	if ex.isRetaining {
		return ex.retained.buildAggregate(n, s), nil
	}
	if slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool {
		return isHolistic(convertToUnordered(call))
	}) {
		return ex.buildHolisticAggregate(n, s, inputCols, required)
	}
	a := ex.newAggregation(n, s, required)
	if key, ok := a.findStreamingKey(s); ok {
		ex.statement.streamsGroups = true
		return a.buildStreamingAggregate(s, key)
	}
	if a.mode == hashedGroups {
		a.hashSlot = s.layout.Add(plan.NoCol, batch.Column{Type: types.Int8})
		a.inputs.addSlot(a.hashSlot)
	}
	locals := make([]*localGroups, ex.workerCount())
	err = ex.drainPipeline(s, a.counters, func(w *worker) consumer {
		if locals[w.index] == nil {
			locals[w.index] = &localGroups{table: a.newTable(), canRepartition: !s.isSerial && a.mode != directGroups}
		}
		updater := a.newGroupUpdater(w.scratch, a.listCallIndexes())
		return func(f *batch.LazyBatch) error { return locals[w.index].consumeBatch(updater, f) }
	})
	if err != nil {
		return nil, err
	}
	return a.mergeLocalGroups(slices.DeleteFunc(locals, func(l *localGroups) bool { return l == nil }))
}

func (ex *executor) newAggregation(n *plan.Aggregate, s *pipeline, required plan.ColSet) *aggregation {
	a := &aggregation{
		ex: ex, counters: ex.profile.StartOperator(n), grouping: newGrouping(s, n.Keys, ex.thresholds),
		payload: &payloadLayout{source: s.layout},
	}
	a.inputs.source = s.layout
	retainedCols := plan.NewColSet(n.Keys...)
	retainedCols.Add(n.Carried...)
	for i, key := range n.Keys {
		if required.Has(key) || a.mode == hashedGroups {
			a.keyIndexes = append(a.keyIndexes, a.payload.addSlot(a.slots[i]))
		}
	}
	a.payload.addColumns(retainedCols.Intersect(required), alwaysLate)
	for _, call := range n.Calls {
		a.calls = append(a.calls, ex.compileCall(s, convertToUnordered(call)))
		for col := range plan.CollectCols(append(plan.SplitConjuncts(call.Filter), call.Args...)...).All() {
			if len(a.calls[len(a.calls)-1].args) > 0 || call.Filter != nil {
				a.inputs.addSlot(s.layout.FindSlot(col))
			}
		}
	}
	for _, slot := range slices.Concat(a.slots, a.payload.slots) {
		a.inputs.addSlot(slot)
	}
	return a
}

// canAggregateByArm reports whether call may receive the values of a CASE or COALESCE one arm at a time, and so out of
// row order.
func canAggregateByArm(call plan.AggregateCall) bool {
	return len(call.Args) == 1 && call.Fn.Strict && call.Fn.Combine != nil && len(call.Order) == 0
}

func (ex *executor) compileCall(s *pipeline, call plan.AggregateCall) aggregateCall {
	c := ex.newCompiler(s)
	compiled := aggregateCall{AggregateCall: call}
	if canAggregateByArm(call) {
		compiled.args = []*expr.Compiled{c.CompileAggregateArg(call.Args[0])}
	} else {
		compiled.args = c.CompileValues(call.Args)
	}
	compiled.callSite = function.Call{
		Context: &ex.exprEnv.Context, Args: expr.GetTypes(call.Args), Result: ex.query.Columns.GetType(call.Col),
	}
	if call.Filter != nil {
		compiled.filter = c.CompilePredicate(call.Filter)
	}
	if call.Fn.IgnoresValues && !call.Distinct && len(call.Args) == 1 {
		if _, isColumn := call.Args[0].(*plan.Col); isColumn && compiled.args[0].Domain.NotNull {
			compiled.args = nil
		}
	}
	return compiled
}

func (a *aggregation) listCallIndexes() []int {
	indexes := make([]int, len(a.calls))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// buildResultLayout returns a layout with the payload's slots followed by one slot per call, and the first call's slot.
func (a *aggregation) buildResultLayout() (*batch.Layout, batch.Slot) {
	layout := a.payload.newLayout()
	first := batch.Slot(layout.Len())
	for _, call := range a.calls {
		valueRange := batch.ValueRange{NotNull: call.Fn.NeverNull && call.callSite.Result.Is(types.Int8)}
		layout.Add(call.Col, batch.Column{Type: call.callSite.Result, ValueRange: valueRange})
	}
	return layout, first
}

// newGroupEmitter returns a per-worker function that finalizes a range of a table's groups and passes them to next.
func (a *aggregation) newGroupEmitter(
	w *worker, layout *batch.Layout, firstCall batch.Slot, next consumer,
) func(t *groupTable, first, rows int) error {
	f, groups := w.scratch.NewBatch(layout), w.scratch.NewSelectionVector()
	views := make([]vector.Vector, len(a.payload.slots))
	return func(t *groupTable, first, rows int) error {
		return forEachBatch(first, rows, func(first, rows int) error {
			f.BeginRoot(0, rows)
			for index := range views {
				views[index] = t.firstRows.vectors[index].Slice(first, first+rows)
				f.SetColumn(batch.Slot(index), &views[index])
			}
			kernel.FillSequence(groups[:rows], int32(first))
			for i, state := range t.states {
				if err := state.Finalize(groups[:rows], f.AllocateColumn(firstCall+batch.Slot(i))); err != nil {
					return err
				}
			}
			return next(f)
		})
	}
}

// buildResultPipeline returns a pipeline over the finalized groups of t.
func (a *aggregation) buildResultPipeline(t *groupTable) *pipeline {
	layout, firstCall := a.buildResultLayout()
	thresholds := a.ex.thresholds
	morselRows := min(a.ex.chooseMorselSize(t.len()), t.len()/int(t.reservedBytes/thresholds.ResultMorselBytes+1)+1)
	morselCount := (t.len() + morselRows - 1) / morselRows
	p := phase{morselCount: morselCount, isEager: t.len() > thresholds.EagerParallelRows,
		start: func(w *worker, next consumer) producer {
			inputCols := a.newGroupEmitter(w, layout, firstCall, next)
			return func(morsel int) error {
				return inputCols(t, morsel*morselRows, min(morselRows, t.len()-morsel*morselRows))
			}
		}}
	return &pipeline{layout: layout, phases: []phase{p}, estimatedRows: float64(t.len()), isRowCountExact: true}
}
