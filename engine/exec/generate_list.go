package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// listGenerator is a generator for a single call whose function has a function.RowAppender.
type listGenerator struct {
	*generator
	source    *setSource
	arguments expr.ArgumentAdapter
	args      []*vector.Vector
	list      *function.RowList
	// inputRows has the input row of each row in list, and ordinals its ordinality.
	inputRows []int32
	ordinals  []int64
	views     []vector.Vector
}

func newListGenerator(g *generator) *listGenerator {
	source := g.sources[0]
	return &listGenerator{
		generator: g, source: source, arguments: expr.ArgumentAdapter{Scratch: g.w.scratch},
		args: make([]*vector.Vector, len(source.args)),
		list: function.NewRowList(source.columnTypes), views: make([]vector.Vector, len(source.cols)),
	}
}

func (l *listGenerator) consumeBatch(f *batch.LazyBatch) error {
	// The list is emitted shortly before it fills a batch, so that it rarely overflows into a second, small one.
	const flushThreshold = vector.BatchSize - 64
	for i, slot := range l.source.args {
		l.args[i] = f.LoadColumn(slot)
	}
	l.arguments.DecodeArguments(l.args)
	fn := l.source.fn
	skipsNulls := fn.Strict && slices.ContainsFunc(l.args, func(v *vector.Vector) bool { return v.Nulls != nil })
	for row := range f.Rows {
		if skipsNulls && slices.ContainsFunc(l.args, func(v *vector.Vector) bool { return v.IsNull(row) }) {
			continue
		}
		done, err := fn.AppendRows(&l.source.callSite, l.args, row, l.list)
		if err != nil {
			return err
		}
		l.recordInputRow(row)
		if !done {
			err = l.streamRows(f, row)
		} else if l.list.Len() >= flushThreshold {
			err = l.emitList(f)
		}
		if err != nil {
			return err
		}
	}
	return l.emitList(f)
}

// recordInputRow associates the rows most recently appended to the list with the input row.
func (l *listGenerator) recordInputRow(row int) {
	inputRows, ordinals := l.inputRows, l.ordinals
	for index := range int64(l.list.Len() - len(inputRows)) {
		inputRows, ordinals = append(inputRows, int32(row)), append(ordinals, index+1)
	}
	l.inputRows, l.ordinals = inputRows, ordinals
}

// streamRows emits the rows of a call that the Lister declined.
func (l *listGenerator) streamRows(f *batch.LazyBatch, row int) error {
	if err := l.emitList(f); err != nil {
		return err
	}
	if err := l.source.startRow(f, row); err != nil {
		return err
	}
	if err := l.expandRow(f, row); err != nil {
		return err
	}
	return l.flush(f)
}

func (l *listGenerator) emitList(f *batch.LazyBatch) error {
	for lo := 0; lo < len(l.inputRows); lo += vector.BatchSize {
		hi := min(lo+vector.BatchSize, len(l.inputRows))
		l.out.SelectRows(f, kernel.Subset{Positions: l.inputRows[lo:hi]})
		l.out.SetColumn(l.ordinality, &vector.Vector{Ints: l.ordinals[lo:hi], Bits: vector.ComputeBits(0, int64(hi))})
		for i, slot := range l.source.cols {
			l.views[i] = l.list.Columns[i].Slice(lo, hi)
			l.out.SetColumn(slot, &l.views[i])
		}
		if err := l.next(l.out); err != nil {
			return err
		}
		if err := l.w.checkInterrupt(); err != nil {
			return err
		}
	}
	l.inputRows, l.ordinals = l.inputRows[:0], l.ordinals[:0]
	l.list.Clear()
	return nil
}
