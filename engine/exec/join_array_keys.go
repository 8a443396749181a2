package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// arrayKeys computes a join key from each element of the arrays in arraySlot.
type arrayKeys struct {
	arraySlot, elementSlot, keySlot batch.Slot
	keyExpr                         plan.Expr
	key                             *expr.Compiled
}

// compileArrayKeys adds the slots for the elements of source and for key, which reads the element, to the layout of s.
func (ex *executor) compileArrayKeys(
	s *pipeline, arraySlot batch.Slot, source *plan.AnyElement, key plan.Expr,
) *arrayKeys {
	a := &arrayKeys{arraySlot: arraySlot, keyExpr: key}
	a.elementSlot = s.layout.Add(source.Col, batch.Column{Type: source.Array.Type().Element()})
	a.key = ex.newCompiler(s).CompileValue(key)
	a.keySlot = s.layout.Add(plan.NoCol, batch.Column{Type: key.Type(), ValueRange: a.key.Domain})
	return a
}

// appendToPipeline repeats each row of s for each of its distinct keys.
func (a *arrayKeys) appendToPipeline(s *pipeline) {
	s.isRowCountExact = false
	s.appendOperator(func(w *worker, next consumer) consumer {
		expander, narrower := a.newExpander(w, s.layout), new(batch.Narrower)
		emit := func(elements *batch.LazyBatch, mask []uint64) error {
			return emitIfNonEmpty(next, narrower.Narrow(elements, mask))
		}
		return func(f *batch.LazyBatch) error { return expander.expandArrays(f, nil, emit) }
	})
}

// arrayKeyExpander is the per-worker state of arrayKeys.
type arrayKeyExpander struct {
	*arrayKeys
	w        *worker
	elements *expr.ElementExpander
	evalKey  expr.List
	mask     batch.Mask
	// seen has the keys of the elements of currentRow so far.
	seen       elementKeySet
	currentRow int32
	buffer     []byte
}

func (a *arrayKeys) newExpander(w *worker, layout *batch.Layout) *arrayKeyExpander {
	return &arrayKeyExpander{
		arrayKeys: a, w: w, elements: expr.NewElementExpander(w.scratch, layout, a.elementSlot),
		evalKey: expr.NewList(w.scratch, []*expr.Compiled{a.key}),
	}
}

// expandArrays calls visit with each batch of the elements of the rows of f, and a mask of those whose key is neither
// NULL nor repeated within its row. skippedRows is as in [expr.ElementExpander.ExpandArrays].
func (e *arrayKeyExpander) expandArrays(
	f *batch.LazyBatch, skippedRows []uint64, visit func(elements *batch.LazyBatch, mask []uint64) error,
) error {
	e.currentRow = -1
	return e.elements.ExpandArrays(f, f.LoadColumn(e.arraySlot), skippedRows, func(elements *batch.LazyBatch) error {
		values, err := e.evalKey.Eval(elements)
		if err != nil {
			return err
		}
		elements.SetColumn(e.keySlot, values[0])
		mask := kernel.FillMask(e.mask[:], elements.Rows)
		dropNullKeys(mask, values[0])
		e.dropRepeatedKeys(mask, values[0], elements.Positions())
		if err := visit(elements, mask); err != nil {
			return err
		}
		return e.w.checkInterrupt()
	})
}

func (e *arrayKeyExpander) dropRepeatedKeys(mask []uint64, keys *vector.Vector, rows []int32) {
	t := e.keyExpr.Type()
	isBytewise := t.Layout == types.LayoutBytes && t.HasLayoutOrder()
	kernel.KeepMatching(mask, func(i int) bool {
		if rows[i] != e.currentRow {
			e.currentRow, e.seen = rows[i], elementKeySet{list: e.seen.list[:0]}
		}
		switch {
		case t.Layout == types.LayoutInt:
			return e.seen.addKey(elementKey{number: keys.Ints[i]})
		case isBytewise:
			return e.seen.addKey(elementKey{text: keys.GetValue(i).Str})
		}
		e.buffer = t.AppendKey(e.buffer[:0], keys.GetValue(i))
		return e.seen.addKey(elementKey{text: string(e.buffer)})
	})
}

// elementKey represents equal keys identically.
type elementKey struct {
	number int64
	text   string
}

// elementKeySet has the keys of one array: the first maxListedKeys in list, and the others in overflow.
type elementKeySet struct {
	list     []elementKey
	overflow map[elementKey]struct{}
}

const maxListedKeys = 32

// addKey adds key and reports whether it was absent.
func (s *elementKeySet) addKey(key elementKey) bool {
	switch {
	case slices.Contains(s.list, key):
		return false
	case len(s.list) < maxListedKeys:
		s.list = append(s.list, key)
		return true
	case s.overflow == nil:
		s.overflow = map[elementKey]struct{}{}
	}
	size := len(s.overflow)
	s.overflow[key] = struct{}{}
	return len(s.overflow) > size
}
