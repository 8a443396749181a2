package exec

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/sorter"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// noLimit is the row limit of a sort without a Limit above it.
const noLimit = math.MaxInt

// addKeys adds the columns of sortKeys to the payload, and returns their indexes.
func (c *payloadLayout) addKeys(sortKeys []plan.SortKey) []int {
	keyIndexes := make([]int, len(sortKeys))
	for i, key := range sortKeys {
		keyIndexes[i] = c.addSlot(c.source.FindSlot(key.Col))
	}
	return keyIndexes
}

func (ex *executor) describeKeys(sortKeys []plan.SortKey) []keys.Column {
	columns := make([]keys.Column, len(sortKeys))
	for i, key := range sortKeys {
		columns[i] = keys.Column{
			Type: ex.query.Columns.GetType(key.Col), Descending: key.Descending, NullsFirst: key.NullsFirst,
		}
	}
	return columns
}

func addSortKeyColumns(required plan.ColSet, sortKeys []plan.SortKey) plan.ColSet {
	required = required.Clone()
	for _, key := range sortKeys {
		required.Add(key.Col)
	}
	return required
}

func (ex *executor) newSorter(budget *memory.Budget, parallel sorter.ParallelRunner) *sorter.Sorter {
	return &sorter.Sorter{Ctx: ex.Ctx, Budget: budget, Parallel: parallel, Thresholds: ex.thresholds}
}

func (ex *executor) newParallelRunner(counters *metrics.Counters) sorter.ParallelRunner {
	return func(taskCount int, task func(int) error) error {
		return ex.runParallel(taskCount, true, counters, func(_ *worker, i int) error { return task(i) })
	}
}

// sortRows returns the positions of the rows of b in sorted order.
func (ex *executor) sortRows(
	b *rowBuffer, sortKeys []plan.SortKey, keyIndexes []int, parallel sorter.ParallelRunner,
) ([]int64, error) {
	sorter := ex.newSorter(b.budget, parallel)
	for i, column := range ex.describeKeys(sortKeys) {
		if err := sorter.AddKey(&b.vectors[keyIndexes[i]], column); err != nil {
			return nil, err
		}
	}
	return sorter.Sort(b.rowCount)
}

// sortRowIDs sorts ids in place.
func (ex *executor) sortRowIDs(ids []int64) error {
	if len(ids) < ex.thresholds.MinRadixSortRowIDs {
		slices.Sort(ids)
		return nil
	}
	values := slices.Clone(ids)
	sorter := ex.newSorter(ex.budget, sorter.RunSerially)
	if err := sorter.AddKey(&vector.Vector{Ints: values}, keys.Column{Type: types.Int8}); err != nil {
		return err
	}
	rows, err := sorter.Sort(len(ids))
	for i, position := range rows {
		ids[i] = values[position]
	}
	return err
}

// buildSort returns the first limit rows of the input, in order. If withTies is set, it also returns at least the rows
// that tie with the last of them.
func (ex *executor) buildSort(n *plan.Sort, required plan.ColSet, limit int, withTies bool) (*pipeline, error) {
	s, err := ex.buildPipeline(n.Input, addSortKeyColumns(required, n.Keys))
	if err != nil || len(n.Keys) == 0 {
		return s, err
	}
	if presortedKeys := s.presortedKeys; presortedKeys != nil && s.isInStorageOrder {
		s.presortedKeys, s.isInStorageOrder = nil, false
		if len(presortedKeys) == len(n.Keys) {
			ex.statement.streamsGroups = true
			return s, nil
		}
		// A row after the ties of the first limit rows cannot be in the result.
		s = ex.limitRows(n, s, addSortKeyColumns(required, n.Keys).Intersect(plan.DeriveOutputs(n)), 0,
			limit, presortedKeys)
	}
	c, counters := &payloadLayout{source: s.layout}, ex.profile.StartOperator(n)
	keyIndexes := c.addKeys(n.Keys)
	policy := lateIfWide
	if limit < noLimit {
		policy = alwaysLate
	}
	c.addColumns(required.Intersect(plan.DeriveOutputs(n)), policy)
	var b *rowBuffer
	if limit <= ex.thresholds.MaxTopNRows {
		b, err = (&topN{ex: ex, keys: n.Keys, keyIndexes: keyIndexes, payload: c, limit: limit,
			withTies: withTies}).collectCandidates(s, counters)
	} else {
		b, err = ex.materializeRows(s, c, counters)
	}
	if err != nil {
		return nil, err
	}
	startTime := readClock()
	rows, err := ex.sortRows(b, n.Keys, keyIndexes, ex.newParallelRunner(nil))
	counters.Nanos.Add(int64(readClock() - startTime))
	if err != nil {
		return nil, err
	}
	if !withTies {
		rows = rows[:min(limit, len(rows))]
	}
	return b.newOrderedPipeline(rows), nil
}
