package exec

import (
	"cmp"
	"strings"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// sortedBound is an inequality of an as-of join, with the search keys of its build-side operand in the order of the
// runs. It can be searched if those keys ascend within each run, as they do for the first sort key and for any
// non-decreasing function of it.
type sortedBound struct {
	column keys.Column
	// ints has the keys of an integer or float operand, and strs the normalized keys of any other.
	ints []int64
	strs []string
	// keepsPrefix is set if the matches precede the search position. orEqual is 1 if the keys that equal the probe key
	// precede it.
	keepsPrefix bool
	orEqual     uint64
}

func newSortedBound(bound plan.JoinBound, isDescending bool) *sortedBound {
	keepsPrefix := bound.IsUpper() != isDescending
	return &sortedBound{
		column: keys.Column{Type: bound.Right.Type(), Descending: isDescending}, keepsPrefix: keepsPrefix,
		orEqual: kernel.BoolToBit(keepsPrefix == bound.Op.MatchesOrder(0)),
	}
}

func (b *sortedBound) hasIntKeys() bool {
	return b.column.Type.Layout == types.LayoutInt || b.column.Type.Layout == types.LayoutFloat
}

// fillKeys computes the keys of operand at the rows in order.
func (b *sortedBound) fillKeys(ex *executor, operand *vector.Vector, order []int64) (err error) {
	if b.hasIntKeys() {
		b.ints, err = memory.AllocUninitialized[int64](ex.budget, len(order))
	} else if err = ex.budget.Reserve(16 * int64(len(order))); err == nil {
		b.strs = make([]string, len(order))
	}
	if err != nil {
		return err
	}
	return ex.forEachMorsel(len(order), nil, func(w *worker, first, rows int) error {
		encoder := keys.Encoder{Columns: []keys.Column{b.column}}
		sel, values := w.scratch.NewSelectionVector(), w.scratch.NewVector()
		return forEachBatch(first, rows, func(first, rows int) error {
			kernel.NarrowInts(sel[:rows], order[first:first+rows], 0)
			values.Gather(operand, sel[:rows])
			if b.hasIntKeys() {
				computeSearchKeys(b.ints[first:first+rows], values, b.column.Descending, 0)
				return nil
			}
			encoded := encoder.Encode([]*vector.Vector{values}, rows)
			data := strings.Join(append(encoded, ""), "") // The empty element forces a copy of a single key.
			size := int64(len(data))
			for i, key := range encoded {
				b.strs[first+i], data = data[:len(key)], data[len(key):]
			}
			return ex.budget.Reserve(size)
		})
	})
}

// isSortedWithinRuns reports whether the keys ascend among the consecutive rows of order that have the same entry in
// heads. It ignores the rows whose entry is negative.
func (b *sortedBound) isSortedWithinRuns(order, heads []int64) bool {
	if b.hasIntKeys() {
		return ascendsWithinRuns(b.ints, order, heads)
	}
	return ascendsWithinRuns(b.strs, order, heads)
}

func ascendsWithinRuns[K cmp.Ordered](searchKeys []K, order, heads []int64) bool {
	for i := 1; i < len(order); i++ {
		if searchKeys[i] < searchKeys[i-1] && heads[order[i]] >= 0 && heads[order[i]] == heads[order[i-1]] {
			return false
		}
	}
	return true
}

// boundSearch has one worker's buffers for searching a sortedBound.
type boundSearch struct {
	*sortedBound
	encoder          keys.Encoder
	probeKeys, found []int64
	activeRows       []int32
}

func (b *sortedBound) newSearch(s *batch.Scratch) *boundSearch {
	return &boundSearch{
		sortedBound: b, encoder: keys.Encoder{Columns: []keys.Column{b.column}},
		probeKeys: s.NewInts(), found: s.NewInts(), activeRows: s.NewSelectionVector(),
	}
}

// narrowRuns restricts the run of each of rows to the build rows that satisfy the inequality with its value in operand.
func (s *boundSearch) narrowRuns(runs []int64, rows []int32, operand *vector.Vector) {
	copy(s.found, runs)
	activeRows := s.activeRows[:copy(s.activeRows, rows)]
	if s.hasIntKeys() {
		computeSearchKeys(s.probeKeys[:len(runs)], operand, s.column.Descending, 0)
		searchRuns(s.found, activeRows, s.ints, s.probeKeys, s.orEqual)
	} else {
		searchRuns(s.found, activeRows, s.strs, s.encoder.Encode([]*vector.Vector{operand}, len(runs)), s.orEqual)
	}
	cutRuns(runs, s.found, rows, s.keepsPrefix)
}
