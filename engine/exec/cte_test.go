package exec_test

import (
	"testing"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// newUnion concatenates the key and note columns of scans.
func (f *fixture) newUnion(scans ...tableScan) *plan.Union {
	union := &plan.Union{Cols: getIDs(f.newColumn(scans[0].key.T), f.newColumn(types.Text))}
	for _, s := range scans {
		union.Branches = append(union.Branches, plan.Branch{Input: s.node, Cols: getIDs(s.key, s.note)})
	}
	return union
}

// Each table has a different dictionary and value range, so the union's consumers receive mixed encodings.
func TestUnion(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		union := f.newUnion(f.newScan(f.createRandomTable(keys, 150, 20)),
			f.newScan(f.createUniqueTable(keys, 0)), f.newScan(f.createUniqueTable(keys, 90)))
		for _, isOnDemand := range []bool{false, true} {
			q := f.newQuery(union)
			q.OnDemand = isOnDemand
			f.checkOrderedRows(q, newParallelOptions(3))
		}
		f.checkOrderedRows(f.newQuery(&plan.Sort{Input: union, Keys: []plan.SortKey{{Col: union.Cols[1]}}}),
			newParallelOptions(3))
		calls := []plan.AggregateCall{f.newAggregateCall("count")}
		f.checkRows(f.newQuery(&plan.Aggregate{Input: union, Keys: union.Cols, Calls: calls}), newParallelOptions(3))
	})
}

// newCTEScan returns a scan of the column source of the CTE id.
func (f *fixture) newCTEScan(id plan.SharedID, source *plan.Col) (*plan.SharedScan, *plan.Col) {
	col := f.newColumn(source.T)
	return &plan.SharedScan{ID: id, Cols: getIDs(col), From: getIDs(source)}, col
}

func TestCTEIsEvaluatedOnce(t *testing.T) {
	f := newFixture(t, 1)
	s, id := f.newScan(f.createRandomTable(textKeys, 150, 100)), f.newColumn(types.Bool).ID
	probe, probeKey := f.newCTEScan(id, s.key)
	build, buildKey := f.newCTEScan(id, s.key)
	body := &plan.Join{Kind: plan.Left, Left: probe, Right: build, On: []plan.Expr{newEquality(probeKey, buildKey)}}
	for _, isOnDemand := range []bool{false, true} {
		q := f.newQuery(&plan.With{ID: id, Def: s.node, Body: body})
		q.OnDemand = isOnDemand
		f.checkRows(q, newParallelOptions(3))
		if read := f.runWithProfile(q, nil).StartOperator(s.node).Read.Load(); read != 150 {
			t.Errorf("OnDemand %t: read %d rows, expected 150", isOnDemand, read)
		}
	}
}

// newRecursion returns a recursive CTE of one integer column, which starts from 0 and 1.
func (f *fixture) newRecursion(
	buildStep func(previous plan.Node, value *plan.Col) (plan.Node, *plan.Col),
) *plan.Recursive {
	id, initial, result := f.newColumn(types.Bool).ID, f.newColumn(types.Int4), f.newColumn(types.Int4)
	step, next := buildStep(f.newCTEScan(id, result))
	base := &plan.Values{Cols: getIDs(initial), Rows: [][]plan.Expr{{newInt(0)}, {newInt(1)}}}
	return &plan.Recursive{
		ID: id, Cols: getIDs(result), Base: plan.Branch{Input: base, Cols: base.Cols},
		Step: plan.Branch{Input: step, Cols: getIDs(next)},
	}
}

func TestRecursiveUnionAll(t *testing.T) {
	f := newFixture(t, 1)
	f.checkOrderedRows(f.newQuery(f.newRecursion(func(previous plan.Node, value *plan.Col) (plan.Node, *plan.Col) {
		return f.newProjection(newFilter(previous, newComparison(value, function.Lt, newInt(30))),
			newCall("+", value, newInt(1)))
	})))
}

func TestRecursiveUnionTerminatesOnCycles(t *testing.T) {
	f := newFixture(t, 1)
	edges := f.newScan(f.createTable(types.Int4, 250, func(id int64) types.Value {
		return types.NewIntValue(id % 100)
	}))
	root := f.newRecursion(func(previous plan.Node, vertex *plan.Col) (plan.Node, *plan.Col) {
		return &plan.Join{Left: edges.node, Right: previous,
			On: []plan.Expr{newEquality(edges.key, vertex)}}, edges.amount
	})
	root.Distinct = true
	f.checkRows(f.newQuery(root), newParallelOptions(3))
}

func TestLimitStopsInfiniteRecursion(t *testing.T) {
	f := newFixture(t, 1)
	recursion := f.newRecursion(func(previous plan.Node, value *plan.Col) (plan.Node, *plan.Col) {
		return f.newProjection(previous, newCall("+", value, newInt(2)))
	})
	id := f.newColumn(types.Bool).ID
	reader, _ := f.newCTEScan(id, f.columns.NewRef(recursion.Cols[0]))
	q := f.newQuery(&plan.With{ID: id, Def: recursion, Body: newLimit(reader, 9)})
	q.OnDemand = true
	for _, options := range f.generateOptions() {
		rows, _, err := f.runQuery(q, options)
		f.requireNoError(err)
		f.requireSequence(rows, 9)
	}
}
