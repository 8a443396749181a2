package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// setCall is a call of a set-returning function, in a pipeline.
type setCall struct {
	fn         *function.SetReturning
	callSite   function.Call
	args, cols []batch.Slot
}

func (ex *executor) newSetCall(call plan.SetCall) setCall {
	result := call.Fn.Result
	if len(call.Cols) == 1 && call.Fn.Columns == nil {
		result = ex.query.Columns.GetType(call.Cols[0])
	}
	return setCall{
		fn: call.Fn, callSite: function.Call{
			Context: &ex.exprEnv.Context, Args: expr.GetTypes(call.Args), Result: result, Rows: 1,
		},
	}
}

// openRows returns nil if the function is strict and one of args is NULL.
func (c *setCall) openRows(args []types.Value) (function.Rows, error) {
	if c.fn.Strict && slices.ContainsFunc(args, func(v types.Value) bool { return v.Null }) {
		return nil, nil
	}
	return c.fn.Open(&c.callSite, args)
}

func (ex *executor) buildGenerate(n *plan.Generate, required plan.ColSet) (*pipeline, error) {
	if s := ex.buildParallelGenerate(n); s != nil {
		return s, nil
	}
	s, err := ex.buildPipeline(n.Input, required.Union(plan.CollectMentionedCols(n)))
	if err != nil {
		return nil, err
	}
	if n.Volatility() == function.Effectful {
		s.rowAtATime().isSerial = true
	}
	calls := make([]setCall, len(n.Calls))
	for i, call := range n.Calls {
		calls[i] = ex.newSetCall(call)
		calls[i].args = ex.projectExprs(s, call.Args...)
		for _, col := range call.Cols {
			calls[i].cols = append(calls[i].cols, s.layout.Add(col, batch.Column{Type: ex.query.Columns.GetType(col)}))
		}
	}
	ordinality := s.layout.Add(n.Ordinality,
		batch.Column{Type: types.Int8, ValueRange: batch.ValueRange{NotNull: true}})
	layout := s.layout
	s.isRowCountExact, s.isInStorageOrder = false, false
	return s.appendOperator(func(w *worker, next consumer) consumer {
		g := &generator{
			w: w, next: next, out: w.scratch.NewBatch(layout), parentRows: w.scratch.NewSelectionVector()[:0],
			ordinality: ordinality,
		}
		for _, call := range calls {
			g.sources = append(g.sources, newSetSource(w.scratch, layout, call))
		}
		if len(calls) == 1 && calls[0].fn.AppendRows != nil {
			return newListGenerator(g).consumeBatch
		}
		return g.consumeBatch
	}), nil
}

// buildParallelGenerate handles a single call with constant arguments and seekable rows. Otherwise it returns nil.
func (ex *executor) buildParallelGenerate(n *plan.Generate) *pipeline {
	input, ok := n.Input.(*plan.Values)
	if !ok || len(input.Rows) != 1 || len(input.Cols) > 0 || len(n.Calls) != 1 || n.Ordinality != plan.NoCol ||
		n.Calls[0].Fn.CountRows == nil || plan.GetNodeVolatility(n).IsVolatile() {
		return nil
	}
	call, args := ex.newSetCall(n.Calls[0]), make([]types.Value, len(n.Calls[0].Args))
	var err error
	for i, arg := range n.Calls[0].Args {
		if args[i], err = expr.EvalConstant(&ex.exprEnv, arg); err != nil {
			return nil
		}
	}
	rows, err := call.openRows(args)
	seekable, ok := rows.(function.SeekableRows)
	if err != nil || !ok || seekable.Len() > 1<<60 {
		return nil
	}
	layout, cols := new(batch.Layout), n.Calls[0].Cols
	for _, col := range cols {
		layout.Add(col, batch.Column{Type: ex.query.Columns.GetType(col), ValueRange: batch.ValueRange{NotNull: true}})
	}
	ex.profile.StartOperator(input).Out.Add(1)
	p := ex.newRangePhase(int(seekable.Len()), func(w *worker, next consumer) func(first, rows int) error {
		f, out := w.scratch.NewBatch(layout), make([]*vector.Vector, len(cols))
		for i := range out {
			out[i] = w.scratch.NewVector()
		}
		return func(first, rows int) error {
			for reader := seekable.OpenRange(int64(first), int64(first+rows)); ; {
				n, err := reader.NextItem(out)
				if n == 0 || err != nil {
					return err
				}
				f.FillRoot(n, out)
				if err := next(f); err != nil {
					return err
				}
			}
		}
	})
	return &pipeline{layout: layout, phases: []phase{p}, estimatedRows: float64(seekable.Len()), isRowCountExact: true}
}

// setSource is one worker's reader of a call's rows.
type setSource struct {
	setCall
	values []types.Value
	rows   function.Rows
	// pending has the function's last batch, whose rows from offset to end are not yet consumed.
	pending     []*vector.Vector
	offset, end int
	// output accumulates the rows of the next output batch.
	output      []*vector.Vector
	columnTypes []types.T
	padding     *vector.Vector
}

func newSetSource(s *batch.Scratch, layout *batch.Layout, call setCall) *setSource {
	source := &setSource{setCall: call, values: make([]types.Value, len(call.args)), padding: s.NewVector()}
	for _, slot := range call.cols {
		source.pending, source.output = append(source.pending, s.NewVector()), append(source.output, s.NewVector())
		source.columnTypes = append(source.columnTypes, layout.GetColumn(slot).Type)
		source.output[len(source.output)-1].Reset(vector.Int, 0)
	}
	return source
}

func (s *setSource) startRow(f *batch.LazyBatch, row int) (err error) {
	for i, slot := range s.args {
		s.values[i] = f.LoadColumn(slot).GetValue(row)
	}
	s.offset, s.end = 0, 0
	s.rows, err = s.openRows(s.values)
	return err
}

// countAvailable returns the number of pending rows, after reading a batch if there are none. Zero means the function
// is exhausted.
func (s *setSource) countAvailable() (n int, err error) {
	if s.offset == s.end && s.rows != nil {
		if s.end, err = s.rows.NextItem(s.pending); s.end == 0 {
			s.rows = nil
		}
		s.offset = 0
	}
	return s.end - s.offset, err
}

// takeRows appends n pending rows to output, or n NULLs if the function is exhausted.
func (s *setSource) takeRows(n int) {
	for i, v := range s.pending {
		if s.offset == s.end {
			s.padding.Fill(s.columnTypes[i], types.Null, n)
			s.output[i].Append(s.padding)
		} else {
			slice := v.Slice(s.offset, s.offset+n)
			s.output[i].Append(&slice)
		}
	}
	s.offset = min(s.offset+n, s.end)
}

// generator is the per-worker state of a Generate.
type generator struct {
	w          *worker
	next       consumer
	sources    []*setSource
	out        *batch.LazyBatch
	parentRows []int32
	ordinality batch.Slot
	ordinals   vector.Vector
}

func (g *generator) consumeBatch(f *batch.LazyBatch) error {
	for row := range f.Rows {
		for _, source := range g.sources {
			if err := source.startRow(f, row); err != nil {
				return err
			}
		}
		if err := g.expandRow(f, row); err != nil {
			return err
		}
	}
	return g.flush(f)
}

func (g *generator) expandRow(f *batch.LazyBatch, row int) error {
	for ordinal := int64(1); ; {
		n, isExhausted := vector.BatchSize-len(g.parentRows), true
		for _, source := range g.sources {
			available, err := source.countAvailable()
			if err != nil {
				return err
			}
			if available > 0 {
				n, isExhausted = min(n, available), false
			}
		}
		if isExhausted {
			return g.w.checkInterrupt()
		}
		for _, source := range g.sources {
			source.takeRows(n)
		}
		for range n {
			g.parentRows = append(g.parentRows, int32(row))
			g.ordinals.Ints = append(g.ordinals.Ints, ordinal)
			ordinal++
		}
		if len(g.parentRows) == vector.BatchSize {
			if err := g.flush(f); err != nil {
				return err
			}
		}
	}
}

func (g *generator) flush(f *batch.LazyBatch) error {
	if len(g.parentRows) == 0 {
		return nil
	}
	g.out.SelectRows(f, kernel.Subset{Positions: g.parentRows})
	g.ordinals.Bits = vector.UnknownBits
	g.out.SetColumn(g.ordinality, &g.ordinals)
	for _, source := range g.sources {
		for i, slot := range source.cols {
			g.out.SetColumn(slot, source.output[i])
		}
	}
	err := g.next(g.out)
	g.parentRows, g.ordinals.Ints = g.parentRows[:0], g.ordinals.Ints[:0]
	for _, source := range g.sources {
		for _, v := range source.output {
			v.Reset(vector.Int, 0)
		}
	}
	return err
}
