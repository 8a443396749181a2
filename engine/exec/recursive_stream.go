package exec

import (
	"errors"
	"math"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// A recursive step that processes each row of the working table independently is compiled once. Its joins then build
// their tables once, and an iteration over a few rows costs only one batch.

// isStreamingStep reports whether the step of n is one pipeline whose source is the only reader of the working table.
func isStreamingStep(n *plan.Recursive) bool {
	readerCount := 0
	plan.WalkWithSubqueries(n.Step.Input, func(node plan.Node) {
		if scan, ok := node.(*plan.SharedScan); ok && scan.ID == n.ID {
			readerCount++
		}
	})
	if readerCount != 1 || plan.GetTreeVolatility(n.Step.Input).IsVolatile() {
		return false
	}
	for node := n.Step.Input; ; node = node.Inputs()[0] {
		switch node := node.(type) {
		case *plan.SharedScan:
			return node.ID == n.ID
		case *plan.Map, *plan.Filter, *plan.Generate, *plan.Apply:
		case *plan.Join:
			if node.Kind.PadsLeft() || !node.Kind.YieldsLeft() {
				return false
			}
		default:
			return false
		}
	}
}

// stepStream is the source of a streaming step.
type stepStream struct {
	*recursiveCTE
	// The step reads workingRows and appends to newRows.
	workingRows, newRows *rowBuffer
	// morselRows is the morsel size if a job runs one iteration. It is zero if a job runs one iteration per morsel.
	morselRows int
}

var errIterationsPaused = errors.New("the working table is empty or has more than one morsel")

// runStreamingStep runs all iterations after the first, whose result is baseRows.
func (r *recursiveCTE) runStreamingStep(baseRows *rowBuffer, emit func(*vector.Batch) error) error {
	stream := &stepStream{recursiveCTE: r, workingRows: baseRows, newRows: r.ex.newRowBuffer(r.payload)}
	defer stream.workingRows.free()
	defer stream.newRows.free()
	ex, step := r.ex.newNestedExecutor(plan.NewColSet(r.node.ID)), r.node.Step
	defer ex.close()
	ex.registerCTE(r.node.ID, &cteResult{buildScan: stream.buildScan})
	s, err := ex.buildPipeline(step.Input, plan.NewColSet(step.Cols...))
	if err != nil || len(s.phases) == 0 {
		return err
	}
	slots, isSerial := s.layout.FindSlots(step.Cols), s.isSerial
	consume := func(input *vector.Batch) error { return r.emitNewRows(input, stream.newRows, emit) }
	for rowCount := baseRows.rowCount; rowCount > 0; rowCount = stream.workingRows.rowCount {
		if stream.hasOneMorsel() {
			stream.morselRows, s.phases[0].morselCount, s.isSerial = 0, math.MaxInt, true
		} else {
			stream.morselRows, s.isSerial = ex.chooseMorselSize(rowCount), isSerial
			s.phases[0].morselCount = (rowCount + stream.morselRows - 1) / stream.morselRows
		}
		if err := ex.deliverToOperator(r.node, s, slots, consume); err == nil {
			stream.advanceIteration()
		} else if !errors.Is(err, errIterationsPaused) {
			return err
		}
	}
	return nil
}

func (s *stepStream) hasOneMorsel() bool {
	return s.workingRows.rowCount > 0 && s.workingRows.rowCount <= s.ex.thresholds.MinMorselRows
}

func (s *stepStream) advanceIteration() {
	s.workingRows, s.newRows = s.newRows, s.workingRows
	s.newRows.clear()
}

// buildScan returns the pipeline of n, which reads the working table. runStreamingStep sets its morsel count.
func (s *stepStream) buildScan(n *plan.SharedScan) *pipeline {
	layout := s.payload.newLayout()
	for i, slot := range layout.FindSlots(n.From) {
		layout.AddAlias(n.Cols[i], slot)
	}
	start := func(w *worker, next consumer) producer {
		f := w.scratch.NewBatch(layout)
		views, columns := make([]vector.Vector, len(s.payload.slots)), make([]*vector.Vector, len(s.payload.slots))
		push := func(first, rows int) error {
			for i := range views {
				views[i] = s.workingRows.vectors[i].Slice(first, first+rows)
				columns[i] = &views[i]
			}
			f.FillRoot(rows, columns)
			return next(f)
		}
		return func(morsel int) error {
			if first := morsel * s.morselRows; s.morselRows > 0 {
				return forEachBatch(first, min(s.morselRows, s.workingRows.rowCount-first), push)
			}
			if err := forEachBatch(0, s.workingRows.rowCount, push); err != nil {
				return err
			}
			if s.advanceIteration(); !s.hasOneMorsel() {
				return errIterationsPaused
			}
			return nil
		}
	}
	return &pipeline{layout: layout, phases: []phase{{start: start}}}
}
