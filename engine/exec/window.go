package exec

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/sorter"
	"github.com/coppicedb/coppice/engine/window"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// windowInput has the payload indexes of one call's arguments and filter. filter is -1 if the call has none.
type windowInput struct {
	args   []int
	filter int
}

// windowOperator is the state that the workers of one Window share.
type windowOperator struct {
	ex   *executor
	node *plan.Window
	// sortKeys has the PARTITION BY columns followed by the ORDER BY keys, and keyIndexes their payload indexes.
	sortKeys   []plan.SortKey
	keyIndexes []int
	inputs     []windowInput
	// calls are complete except for their input vectors and function context.
	calls []window.Call
}

func isPlainRowNumber(n *plan.Window) bool {
	return len(n.Partition)+len(n.Order) == 0 && !slices.ContainsFunc(n.Calls, func(call plan.WindowCall) bool {
		return call.Fn == nil || call.Fn.Kind != function.RowNumber
	})
}

// appendRowNumber computes row_number() OVER () without materialization, so that a Limit above can stop its input.
func appendRowNumber(n *plan.Window, s *pipeline) *pipeline {
	slot := s.layout.Add(plan.NoCol, batch.Column{Type: types.Int8, ValueRange: batch.ValueRange{NotNull: true}})
	for _, call := range n.Calls {
		s.layout.AddAlias(call.Col, slot)
	}
	s.isSerial, s.sourceScan = true, nil
	rowCount := int64(0)
	return s.appendOperator(func(_ *worker, next consumer) consumer {
		return func(f *batch.LazyBatch) error {
			kernel.FillSequence(vector.ResetValues[int64](f.AllocateColumn(slot), f.Rows), rowCount+1)
			rowCount += int64(f.Rows)
			return next(f)
		}
	})
}

// buildWindow returns the rows of each partition in order, with the results of the calls.
func (ex *executor) buildWindow(n *plan.Window, required plan.ColSet) (*pipeline, error) {
	s, err := ex.buildPipeline(n.Input, required.Union(plan.CollectMentionedCols(n)))
	if err != nil {
		return nil, err
	}
	if ex.query.OnDemand && isPlainRowNumber(n) {
		return appendRowNumber(n, s), nil
	}
	w := &windowOperator{ex: ex, node: n}
	c, counters := &payloadLayout{source: s.layout}, ex.profile.StartOperator(n)
	for _, col := range n.Partition {
		w.sortKeys = append(w.sortKeys, plan.SortKey{Col: col})
	}
	w.sortKeys = append(w.sortKeys, n.Order...)
	w.keyIndexes = c.addKeys(w.sortKeys)
	for _, call := range n.Calls {
		prepared, err := ex.prepareWindowCall(call)
		if err != nil {
			return nil, err
		}
		w.calls = append(w.calls, prepared)
		w.inputs = append(w.inputs, ex.projectWindowInput(s, c, call))
	}
	c.addColumns(required.Intersect(plan.DeriveOutputs(n.Input)), lateIfWide)
	partitions, err := ex.partitionByKey(s, c, n.Partition, counters)
	if err != nil {
		return nil, err
	}
	if partitions.unpartitioned == nil {
		return w.buildPartitionedPipeline(partitions), nil
	}
	startTime := readClock()
	rows, results, err := w.computeCalls(partitions.unpartitioned, ex.newParallelRunner(nil))
	counters.Nanos.Add(int64(readClock() - startTime))
	if err != nil {
		return nil, err
	}
	out := partitions.unpartitioned.newOrderedPipeline(rows)
	for i, result := range results {
		out.layout.Add(n.Calls[i].Col, batch.Column{
			Type: w.calls[i].CallSite.Result, ValueRange: batch.ComputeVectorRange(result),
			Origin: batch.Buffered, Buffer: result,
		})
	}
	return out, nil
}

func (w *windowOperator) buildPartitionedPipeline(partitions *keyPartitions) *pipeline {
	layout := partitions.payload.newLayout()
	firstCall := batch.Slot(layout.Len())
	for _, call := range w.calls {
		layout.Add(call.Col, batch.Column{Type: call.CallSite.Result})
	}
	p := partitions.newPhase(func(worker *worker, next consumer) func(*rowBuffer) error {
		f, sel, views := worker.scratch.NewBatch(layout), worker.scratch.NewSelectionVector(),
			make([]vector.Vector, len(w.calls))
		return func(b *rowBuffer) error {
			rows, results, err := w.computeCalls(b, sorter.RunSerially)
			if err != nil {
				return err
			}
			return forEachBatch(0, len(rows), func(first, n int) error {
				kernel.NarrowInts(sel[:n], rows[first:], 0)
				b.gatherRows(f, sel[:n])
				for i, result := range results {
					views[i] = result.Slice(first, first+n)
					f.SetColumn(firstCall+batch.Slot(i), &views[i])
				}
				return next(f)
			})
		}
	})
	return &pipeline{
		layout: layout, phases: []phase{p}, estimatedRows: float64(partitions.rowCount), isRowCountExact: true,
	}
}

// computeCalls returns the positions of the rows of b in sorted order, and each call's results in that order.
func (w *windowOperator) computeCalls(
	b *rowBuffer, parallel sorter.ParallelRunner,
) (rows []int64, results []*vector.Vector, err error) {
	if rows, err = w.ex.sortRows(b, w.sortKeys, w.keyIndexes, parallel); err != nil {
		return nil, nil, err
	}
	var keys []window.Key
	for i, column := range w.ex.describeKeys(w.sortKeys) {
		keys = append(keys, window.Key{Column: column, Values: &b.vectors[w.keyIndexes[i]]})
	}
	context := w.ex.exprEnv.Context
	context.Memory = b.budget
	keyCount := len(w.node.Partition)
	partitions, err := window.FindPartitions(&context, parallel, w.ex.thresholds, rows, keys[:keyCount],
		keys[keyCount:])
	if err != nil {
		return nil, nil, err
	}
	results = make([]*vector.Vector, len(w.calls))
	for i, call := range w.calls {
		call.CallSite.Context = &context
		for _, index := range w.inputs[i].args {
			call.Values = append(call.Values, &b.vectors[index])
		}
		if filter := w.inputs[i].filter; filter >= 0 {
			call.FilterValues = &b.vectors[filter]
		}
		if results[i], err = partitions.ComputeCall(&call); err != nil {
			return nil, nil, err
		}
	}
	return rows, results, nil
}

func (ex *executor) projectWindowInput(s *pipeline, c *payloadLayout, call plan.WindowCall) windowInput {
	input := windowInput{filter: -1}
	if call.Filter != nil {
		input.filter = c.addSlot(ex.projectExpr(s, call.Filter, false))
	}
	for _, arg := range call.Args {
		if call.Filter != nil && plan.CanFail(arg) {
			arg = &plan.Case{
				Whens: []plan.When{{Cond: call.Filter, Then: arg}}, Else: plan.NewNull(arg.Type()), T: arg.Type(),
			}
		}
		input.args = append(input.args, c.addSlot(ex.projectExpr(s, arg, false)))
	}
	return input
}

func (ex *executor) prepareWindowCall(call plan.WindowCall) (window.Call, error) {
	prepared := window.Call{WindowCall: call}
	prepared.CallSite = function.Call{Args: expr.GetTypes(call.Args), Result: ex.query.Columns.GetType(call.Col)}
	evalOffset := func(e plan.Expr) (types.Value, error) {
		if e == nil {
			return types.Value{}, nil
		}
		return expr.EvalConstant(&ex.exprEnv, e)
	}
	var startErr, endErr error
	prepared.StartOffset, startErr = evalOffset(call.Frame.Start.Offset)
	prepared.EndOffset, endErr = evalOffset(call.Frame.End.Offset)
	return prepared, cmp.Or(startErr, endErr)
}
