package exec_test

import (
	"testing"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// newCorrelatedScan returns a scan of the rows with outer's key, and the subplan arguments that it reads.
func (f *fixture) newCorrelatedScan(outer tableScan) (tableScan, []plan.Def) {
	inner, param := f.newScan(f.createRandomTable(denseKeys, 40, 30)), f.newColumn(outer.key.T)
	inner.node.Filter = []plan.Expr{newEquality(inner.key, &plan.Param{T: param.T, Outer: param.ID})}
	return inner, []plan.Def{{Col: param.ID, Expr: outer.key}}
}

func TestApply(t *testing.T) {
	f := newFixture(t, 1)
	outer := f.newScan(f.createRandomTable(denseKeys, 70, 30))
	inner, args := f.newCorrelatedScan(outer)
	right := &plan.SubPlan{Args: args, Query: plan.NewSubquery(plan.RowsSubquery, newLimit(inner.node, 2), nil)}
	for _, isOuter := range []bool{false, true} {
		f.checkOrderedRows(f.newQuery(&plan.Apply{
			Input: outer.node, Right: right, Cols: getIDs(inner.id, inner.note), Outer: isOuter,
		}))
	}
}

func TestCorrelatedSubPlans(t *testing.T) {
	f := newFixture(t, 1)
	outer := f.newScan(f.createRandomTable(denseKeys, 70, 30))
	inner, args := f.newCorrelatedScan(outer)
	for _, subquery := range []*plan.Subquery{
		plan.NewSubquery(plan.ExistsSubquery, inner.node, nil),
		plan.NewSubquery(plan.AnySubquery, inner.node, newEquality(inner.tag, newInt(1))),
		plan.NewSubquery(plan.ScalarSubquery, newLimit(inner.node, 1), inner.amount),
	} {
		projection, _ := f.newProjection(outer.node, &plan.SubPlan{Args: args, Query: subquery})
		f.checkOrderedRows(f.newQuery(projection))
	}
	projection, _ := f.newProjection(outer.node, &plan.SubPlan{
		Args: args, Query: plan.NewSubquery(plan.ScalarSubquery, inner.node, inner.id),
	})
	f.checkError(f.newQuery(projection), pgerr.CardinalityViolation)
}

func TestUncorrelatedSubqueryInSubPlanRunsOnce(t *testing.T) {
	f := newFixture(t, 1)
	outer := f.newScan(f.createRandomTable(denseKeys, 20, 30))
	inner, args := f.newCorrelatedScan(outer)
	uncorrelated := f.newScan(f.createUniqueTable(denseKeys, 25))
	maximum := f.newAggregateCall("max", uncorrelated.id)
	aggregate := &plan.Aggregate{Input: uncorrelated.node, Calls: []plan.AggregateCall{maximum}}
	subquery := plan.NewSubquery(plan.ScalarSubquery, aggregate, f.columns.NewRef(maximum.Col))
	filter := newFilter(inner.node, newComparison(inner.id, function.Lt, subquery))
	q := f.newQuery(newFilter(outer.node,
		&plan.SubPlan{Args: args, Query: plan.NewSubquery(plan.ExistsSubquery, filter, nil)}))
	f.checkOrderedRows(q)
	if read := f.runWithProfile(q, nil).StartOperator(uncorrelated.node).Read.Load(); read != 25 {
		t.Errorf("the subquery read %d rows, expected 25", read)
	}
}

func (f *fixture) newSetCall(name string, args ...plan.Expr) plan.SetCall {
	fn, resultType := resolveFunction[*function.SetReturning](name, args)
	return plan.SetCall{Fn: fn, Args: args, Cols: getIDs(f.newColumn(resultType))}
}

func TestSetReturningFunctions(t *testing.T) {
	f := newFixture(t, 1)
	s := f.newScan(f.createUniqueTable(denseKeys, 70))
	series, fields := f.newSetCall("generate_series", s.tag, s.amount),
		f.newSetCall("string_to_table", s.note, newText(" "))
	for _, calls := range [][]plan.SetCall{{series}, {fields}, {fields, series}} {
		ordinality := f.newColumn(types.Int8)
		root := &plan.Generate{Input: s.node, Calls: calls, Ordinality: ordinality.ID}
		f.checkOrderedRows(f.newQuery(root, s.id, ordinality, f.columns.NewRef(calls[0].Cols[0])))
	}
	constantSeries := &plan.Generate{
		Input: plan.NewSingleRow(), Calls: []plan.SetCall{f.newSetCall("generate_series", newInt(-5), newInt(700))},
	}
	f.checkOrderedRows(f.newQuery(constantSeries), newParallelOptions(4))
}
