package exec_test

import (
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// newLookupQuery returns a query for the rows of table with the key that key evaluates to, and an amount below 80.
func (f *fixture) newLookupQuery(table *catalog.Table, key plan.Expr) *plan.Query {
	s := f.newScan(table)
	s.node.Index = []catalog.Attr{keyAttr}
	s.node.Filter = []plan.Expr{newEquality(s.key, key), newComparison(s.amount, function.Lt, newInt(80))}
	projection, label := f.newProjection(s.node, newCall("||", s.note, newText("!")))
	return f.newQuery(projection, s.id, s.key, s.note, label)
}

func (f *fixture) retainPlan(q *plan.Query) *exec.RetainedPlan {
	retained := exec.NewRetainedPlan(q, new(exec.Env))
	if retained == nil {
		f.Fatal("the plan cannot be retained")
	}
	return retained
}

func TestRetainedPipelineMatchesReference(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		const keyCount = 6
		table := f.createRandomTable(keys, 100, keyCount)
		q := f.newLookupQuery(table, &plan.Param{T: keys.sqlType})
		retained := f.retainPlan(q)
		for i, options := range slices.Repeat(f.generateOptions(), 4) {
			if i == 8 {
				f.deleteRows(table, 3)
			}
			key := newKey(keys, f.random.Int64N(keyCount+1))
			options.retained, options.params = retained, []types.Value{key.Value}
			actual, profile, err := f.runQuery(q, options)
			f.requireNoError(err)
			expected := f.evalReference(f.newLookupQuery(table, key))
			if !slices.EqualFunc(actual, expected, func(a, b row) bool { return compareRows(a, b) == 0 }) {
				f.Fatalf("run %d: got %v, expected %v\n%v", i, actual, expected, options)
			}
			for _, operator := range profile.ListOperators() {
				if !operator.Ran || operator.RowsOut != int64(len(expected)) {
					f.Fatalf("run %d: got the counts %+v, expected %d rows", i, operator.Counts, len(expected))
				}
			}
		}
	})
}

func TestRetainedPipelineIsBuiltOnce(t *testing.T) {
	f := newFixture(t, 1)
	q := f.newLookupQuery(f.createUniqueTable(denseKeys, 1000), newKey(denseKeys, 7))
	countAllocations := func(retained *exec.RetainedPlan) float64 {
		return testing.AllocsPerRun(10, func() {
			_, _, err := f.runQuery(q, runOptions{retained: retained})
			f.requireNoError(err)
		})
	}
	const minSavedAllocations = 30
	if ordinary, retained := countAllocations(nil),
		countAllocations(f.retainPlan(q)); retained > ordinary-minSavedAllocations {
		t.Errorf("got %v allocations with a retained pipeline and %v without", retained, ordinary)
	}
}

func TestRetainedPipelineReferencesNoSnapshot(t *testing.T) {
	f := newFixture(t, 1)
	q := f.newLookupQuery(f.createRandomTable(textKeys, 100, 4), newKey(textKeys, 1))
	var snapshot weak.Pointer[transaction.Snapshot]
	options := runOptions{retained: f.retainPlan(q), onStart: func(env *exec.Env) {
		snapshot = weak.Make(env.Snapshot)
	}}
	rows, _, err := f.runQuery(q, options)
	if f.requireNoError(err); len(rows) == 0 {
		t.Fatal("the query returned no rows")
	}
	f.waitUntil("the snapshot is unreachable", func() bool {
		runtime.GC()
		return snapshot.Value() == nil
	})
	runtime.KeepAlive(options.retained)
}
