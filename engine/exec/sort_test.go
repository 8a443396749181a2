package exec_test

import (
	"testing"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// generateSortKeys returns a sort key with a random direction and NULL order for each of cols.
func (f *fixture) generateSortKeys(cols ...*plan.Col) (keys []plan.SortKey) {
	for _, col := range cols {
		keys = append(keys, plan.SortKey{
			Col: col.ID, Descending: f.random.IntN(2) == 0, NullsFirst: f.random.IntN(2) == 0,
		})
	}
	return keys
}

func TestSortIsStable(t *testing.T) {
	options := newParallelOptions(4)
	options.thresholds.MinParallelSortRows, options.thresholds.BufferChunkRows = 50, 100
	forEachKeyType(t, func(f *fixture, keys keyType) {
		s := f.newScan(f.createRandomTable(keys, 400, 60))
		for _, cols := range [][]*plan.Col{{s.key}, {s.note, s.key}, {s.tag, s.key, s.amount}} {
			f.checkOrderedRows(f.newQuery(&plan.Sort{Input: s.node, Keys: f.generateSortKeys(cols...)}), options)
		}
	})
}

func TestTopN(t *testing.T) {
	topN, fullSort := newParallelOptions(3), newParallelOptions(3)
	topN.thresholds.TopNSlackRows = 0
	fullSort.thresholds.MaxTopNRows = 0
	forEachKeyType(t, func(f *fixture, keys keyType) {
		s := f.newScan(f.createRandomTable(keys, 400, 60))
		for _, count := range []int64{0, 1, 7, 70, 500} {
			limit := newLimit(&plan.Sort{Input: s.node, Keys: f.generateSortKeys(s.key, s.note, s.id)}, count)
			limit.Offset = newBigint(f.random.Int64N(3))
			f.checkOrderedRows(f.newQuery(limit), topN, fullSort)

			sortKeys := f.generateSortKeys(s.key, s.tag)
			withTies := newLimit(&plan.Sort{Input: s.node, Keys: sortKeys}, count)
			withTies.Ties = sortKeys
			f.checkRows(f.newQuery(withTies), topN, fullSort)
		}
	})
}

func TestTopNCutoffFiltersScan(t *testing.T) {
	f := newFixture(t, 1)
	s := f.newScan(f.createUniqueTable(denseKeys, 640))
	q := f.newQuery(newLimit(&plan.Sort{Input: s.node, Keys: []plan.SortKey{{Col: s.key.ID}}}, 5))
	options := newParallelOptions(1)
	options.thresholds.TopNSlackRows = 0
	f.checkOrderedRows(q, options)
	if emitted := f.runWithProfile(q, options.thresholds).StartOperator(s.node).Out.Load(); emitted != 64 {
		t.Errorf("the scan emitted %d rows, expected only the first morsel of 64", emitted)
	}
}

func TestLimitAndOffset(t *testing.T) {
	f := newFixture(t, 1)
	s := f.newScan(f.createUniqueTable(textKeys, 300))
	for _, offset := range []int64{0, 1, 64, 299, 400} {
		for _, count := range []plan.Expr{nil, newBigint(1), newBigint(64), newBigint(200)} {
			f.checkOrderedRows(f.newQuery(&plan.Limit{Input: s.node, Offset: newBigint(offset), Count: count}),
				newParallelOptions(3))
		}
	}
	f.checkError(f.newQuery(newLimit(s.node, -1)), pgerr.InvalidRowCountInLimitClause)
	f.checkError(f.newQuery(&plan.Limit{Input: s.node, Offset: newBigint(-1)}),
		pgerr.InvalidRowCountInResultOffsetClause)
}

func TestLimitIgnoresErrorsInLaterRows(t *testing.T) {
	f := newFixture(t, 1)
	// The key of row 200 is the only zero divisor.
	s := f.newScan(f.createTable(types.Int4, 500, func(id int64) types.Value { return types.NewIntValue(id - 200) }))
	projection, _ := f.newProjection(s.node, newCall("%", s.id, s.key))
	for _, options := range append(f.generateOptions(), newParallelOptions(4)) {
		if rows, _, err := f.runQuery(f.newQuery(newLimit(projection, 200)), options); err != nil || len(rows) != 200 {
			t.Fatalf("got %d rows and error %v, expected 200 rows\n%v", len(rows), err, options)
		}
	}
	f.checkError(f.newQuery(newLimit(projection, 201)), pgerr.DivisionByZero, newParallelOptions(4))
}
