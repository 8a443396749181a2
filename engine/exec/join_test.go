package exec_test

import (
	"fmt"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// joinKinds omits plan.Single, which requires unique keys.
var joinKinds = []plan.JoinKind{
	plan.Inner, plan.Left, plan.Full, plan.Semi, plan.Anti, plan.Mark, plan.Right, plan.RightSemi, plan.RightAnti,
}

type joinCondition func(probe, build tableScan) []plan.Expr

func buildKeyEquality(probe, build tableScan) []plan.Expr {
	return []plan.Expr{newEquality(probe.key, build.key)}
}

func buildTwoKeyEquality(probe, build tableScan) []plan.Expr {
	return append(buildKeyEquality(probe, build), newEquality(build.tag, probe.tag))
}

func buildNullSafeEquality(probe, build tableScan) []plan.Expr {
	return []plan.Expr{
		newComparison(probe.key, function.NotDistinct, build.key),
		newComparison(probe.note, function.NotDistinct, build.note),
	}
}

func buildEqualityWithResidual(probe, build tableScan) []plan.Expr {
	return append(buildKeyEquality(probe, build), newComparison(probe.tag, function.Ne, build.tag))
}

// newJoin returns a join, and a query for some columns of each side that the join outputs.
func (f *fixture) newJoin(
	kind plan.JoinKind, probe, build tableScan, buildCondition joinCondition,
) (*plan.Join, *plan.Query) {
	join := &plan.Join{Kind: kind, Left: probe.node, Right: build.node, On: buildCondition(probe, build)}
	var outputs []*plan.Col
	if kind.YieldsLeft() {
		outputs = append(outputs, probe.id, probe.note)
	}
	if kind.YieldsRight() {
		outputs = append(outputs, build.id, build.key)
	}
	if kind == plan.Mark {
		mark := f.newColumn(types.Bool)
		join.Mark = mark.ID
		outputs = append(outputs, mark)
	}
	return join, f.newQuery(join, outputs...)
}

// checkJoinKinds checks one join of each kind.
func (f *fixture) checkJoinKinds(
	probe, build *catalog.Table, buildCondition joinCondition, extraOptions ...runOptions,
) {
	f.Helper()
	for _, kind := range joinKinds {
		f.resetColumns()
		_, q := f.newJoin(kind, f.newScan(probe), f.newScan(build), buildCondition)
		f.Logf("join kind %v", kind)
		f.checkRows(q, extraOptions...)
	}
}

func TestHashJoinKindsAndKeyTypes(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		probe, build := f.createRandomTable(keys, 140, 40), f.createRandomTable(keys, 40, 50)
		for _, buildCondition := range []joinCondition{
			buildKeyEquality, buildTwoKeyEquality, buildNullSafeEquality, buildEqualityWithResidual,
		} {
			f.checkJoinKinds(probe, build, buildCondition)
		}
	})
}

func TestJoinTableLayouts(t *testing.T) {
	for name, configure := range map[string]func(*tuning.Thresholds){
		"direct array":    func(*tuning.Thresholds) {},
		"bitmap rank":     func(t *tuning.Thresholds) { t.DirectJoinSlotsPerRow, t.SmallDirectJoinSpan = 0, 0 },
		"open addressing": func(t *tuning.Thresholds) { t.MaxBitmapSpan = 0 },
		"hashed keys":     func(t *tuning.Thresholds) { t.MaxPackedJoinSpan = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			serial, parallel := newParallelOptions(1), newParallelOptions(4)
			configure(serial.thresholds)
			configure(parallel.thresholds)
			parallel.thresholds.ParallelBuildRows, parallel.thresholds.ParallelBitmapKeys, parallel.thresholds.PrefetchJoinEntries = 0, 0, 0
			probe := f.createRandomTable(denseKeys, 70, 170)
			f.checkJoinKinds(probe, f.createRandomTable(denseKeys, 150, 100), buildKeyEquality, serial, parallel)
			f.checkJoinKinds(probe, f.createUniqueTable(denseKeys, 150), buildKeyEquality, serial, parallel)
		})
	}
}

func TestJoinWithEmptyInput(t *testing.T) {
	f := newFixture(t, 1)
	empty, nonEmpty := f.createUniqueTable(denseKeys, 0), f.createRandomTable(denseKeys, 20, 10)
	f.checkJoinKinds(empty, nonEmpty, buildKeyEquality)
	f.checkJoinKinds(nonEmpty, empty, buildKeyEquality)
	f.checkJoinKinds(nonEmpty, f.createTable(types.Int8, 5, func(int64) types.Value { return types.Null }),
		buildKeyEquality)
}

func TestCrossJoinSpansBatches(t *testing.T) {
	f := newFixture(t, 1)
	f.checkJoinKinds(f.createUniqueTable(denseKeys, 60), f.createUniqueTable(denseKeys, 40),
		func(_, _ tableScan) []plan.Expr { return nil })
}

func TestRangeJoin(t *testing.T) {
	options := newParallelOptions(2)
	options.thresholds.MinRangeJoinChain, options.thresholds.RangeJoinSortCost = 0, 0
	forEachKeyType(t, func(f *fixture, keys keyType) {
		probe, build := f.createRandomTable(keys, 40, 20), f.createRandomTable(keys, 25, 20)
		f.checkJoinKinds(probe, build, func(probe, build tableScan) []plan.Expr {
			return []plan.Expr{
				newComparison(build.key, function.Le, probe.key),
				newComparison(probe.amount, function.Lt, build.amount),
			}
		}, options)
		f.checkJoinKinds(probe, build, func(probe, build tableScan) []plan.Expr {
			return []plan.Expr{newEquality(probe.tag, build.tag), newComparison(build.key, function.Gt, probe.key)}
		}, options)
	})
}

// The mark is "probe.key IN (SELECT build.key ...)", which is NULL if there is no match and a NULL is compared.
func TestMarkJoinThreeValuedLogic(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		probe := f.createRandomTable(keys, 100, 30)
		for _, build := range []*catalog.Table{f.createRandomTable(keys, 20, 30), f.createUniqueTable(keys, 10)} {
			for _, op := range []function.Comparison{function.Eq, function.Lt} {
				for _, isCorrelated := range []bool{false, true} {
					f.resetColumns()
					probeScan, buildScan := f.newScan(probe), f.newScan(build)
					join, q := f.newJoin(plan.Mark, probeScan, buildScan, func(_, _ tableScan) []plan.Expr {
						return nil
					})
					join.Test = newComparison(probeScan.key, op, buildScan.key)
					if isCorrelated {
						join.On = []plan.Expr{newEquality(probeScan.tag, buildScan.tag)}
					}
					f.checkRows(q)
				}
			}
		}
	})
}

func TestSingleJoinRejectsSecondMatch(t *testing.T) {
	f := newFixture(t, 1)
	probe := f.createRandomTable(denseKeys, 200, 30)
	for _, buildCondition := range []joinCondition{buildKeyEquality, buildEqualityWithResidual} {
		_, q := f.newJoin(plan.Single, f.newScan(probe), f.newScan(f.createUniqueTable(denseKeys, 20)), buildCondition)
		f.checkRows(q)
		_, q = f.newJoin(plan.Single, f.newScan(probe), f.newScan(probe), buildCondition)
		f.checkError(q, pgerr.CardinalityViolation)
	}
}

func TestIndexLookupJoin(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		probe := f.createRandomTable(keys, 140, 50)
		for _, build := range []*catalog.Table{f.createRandomTable(keys, 60, 40), f.createUniqueTable(keys, 40)} {
			f.deleteRows(build, 7)
			for i, kind := range []plan.JoinKind{plan.Inner, plan.Left, plan.Semi, plan.Anti, plan.Mark} {
				f.resetColumns()
				buildCondition := []joinCondition{buildKeyEquality, buildEqualityWithResidual}[(i+len(keys.name))%2]
				join, q := f.newJoin(kind, f.newScan(probe), f.newScan(build), buildCondition)
				join.Index = []catalog.Attr{keyAttr}
				f.checkRows(q)
			}
		}
	})
}

// The outer join's output is the build side of the second join, so NULL-padded row ids are materialized and
// dereferenced later.
func TestLateMaterializationAcrossJoins(t *testing.T) {
	for _, ratio := range []float64{0, 1e9} {
		t.Run(fmt.Sprint("ratio ", ratio), func(t *testing.T) {
			f := newFixture(t, 1)
			a, b := f.newScan(f.createRandomTable(textKeys, 90, 60)), f.newScan(f.createRandomTable(textKeys, 40, 60))
			c := f.newScan(f.createUniqueTable(denseKeys, 70))
			outerJoin, _ := f.newJoin(plan.Full, a, b, buildKeyEquality)
			root := &plan.Join{
				Kind: plan.Right, Left: c.node, Right: outerJoin, On: []plan.Expr{newEquality(c.id, a.amount)},
			}
			q := f.newQuery(root)
			q.Estimates = map[plan.Node]plan.Estimate{outerJoin: {Rows: 100}, root: {Rows: 100}}
			options := newParallelOptions(3)
			options.thresholds.LateMaterializationRatio = ratio
			f.checkRows(q, options)
		})
	}
}
