package exec_test

import (
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

func TestScanFilters(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		table := f.createRandomTable(keys, 300, 30)
		f.deleteRows(table, 5)
		s := f.newScan(table)
		inList := &plan.In{Arg: s.key, List: []plan.Expr{newKey(keys, 2), newKey(keys, 4), newKey(keys, 29)}}
		for _, filter := range [][]plan.Expr{
			nil,
			{plan.NewBool(false)},
			{newEquality(newInt(1), newInt(1)), &plan.IsNull{Arg: s.key}},
			{newComparison(s.key, function.Ge, newKey(keys, 5)), newComparison(s.key, function.Lt, newKey(keys, 20))},
			{newComparison(s.key, function.Ne, newKey(keys, 4)), inList},
			{newEquality(s.key, newKey(keys, 3)), inList},
			{newEquality(s.key, newKey(keys, 99))},
			{&plan.Or{Args: []plan.Expr{inList, newComparison(s.amount, function.Gt, newInt(90))}}},
			{newEquality(newCall("||", s.note, newText("!")), newText("note 1!")),
				newComparison(s.amount, function.Lt, s.id)},
		} {
			s.node.Filter = filter
			f.checkOrderedRows(f.newQuery(s.node))
		}
	})
}

func TestIndexScan(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		table := f.createRandomTable(keys, 300, 100)
		f.deleteRows(table, 5)
		s := f.newScan(table)
		s.node.Index = []catalog.Attr{keyAttr}
		for _, cond := range []plan.Expr{
			newEquality(s.key, newKey(keys, 7)),
			&plan.In{
				Arg: s.key, List: []plan.Expr{
					newKey(keys, 9), newKey(keys, 2), newKey(keys, 9), plan.NewNull(keys.sqlType),
				},
			},
		} {
			s.node.Filter = []plan.Expr{cond, newComparison(s.amount, function.Gt, newInt(10))}
			f.checkOrderedRows(f.newQuery(s.node))
		}
	})
}

// addRuntimeFilter passes the build side's keys to the probe side's scan.
func addRuntimeFilter(join *plan.Join, probe, build tableScan, isIndexed bool) {
	join.RuntimeFilters = []plan.RuntimeFilter{{ID: 1, Key: build.key}}
	probe.node.RuntimeFilters = []plan.RuntimeFilterUse{{ID: 1, Col: probe.key.ID, Indexed: isIndexed}}
}

// runWithProfile returns the profile of a successful single-threaded run.
func (f *fixture) runWithProfile(q *plan.Query, thresholds *tuning.Thresholds) *metrics.Profile {
	_, profile, err := f.runQuery(q, runOptions{thresholds: thresholds})
	f.requireNoError(err)
	return profile
}

func TestRuntimeFiltersRemoveProbeRows(t *testing.T) {
	bloomFilter, rangeFilter := newParallelOptions(2), newParallelOptions(2)
	bloomFilter.thresholds.MaxBitmapSpan = 0
	rangeFilter.thresholds.SmallRuntimeFilterKeys, rangeFilter.thresholds.RuntimeFilterDivisor = 0, 1000
	forEachKeyType(t, func(f *fixture, keys keyType) {
		probeTable, buildTable := f.createRandomTable(keys, 400, 100), f.createRandomTable(keys, 12, 100)
		for _, kind := range []plan.JoinKind{plan.Inner, plan.Semi, plan.Right, plan.RightAnti} {
			f.resetColumns()
			probe, build := f.newScan(probeTable), f.newScan(buildTable)
			join, q := f.newJoin(kind, probe, build, buildKeyEquality)
			addRuntimeFilter(join, probe, build, false)
			f.checkRows(q, bloomFilter, rangeFilter)
			// At most 12 of the 100 key values match.
			for _, thresholds := range []*tuning.Thresholds{nil, bloomFilter.thresholds} {
				if removed := f.runWithProfile(q, thresholds).
					StartOperator(probe.node).RuntimeFiltered.Load(); removed < 200 {
					f.Errorf("the runtime filter removed %d of 400 rows, expected at least 200", removed)
				}
			}
		}
	})
}

// Three quarters of the probe rows match, so the Bloom filter is disabled after the first morsel.
func TestUnselectiveBloomFilterIsDisabled(t *testing.T) {
	f := newFixture(t, 1)
	probe := f.newScan(f.createTable(types.Float8, 640, func(id int64) types.Value {
		return types.NewFloatValue(float64(id % 4))
	}))
	build := f.newScan(f.createTable(types.Float8, 3, func(id int64) types.Value {
		return types.NewFloatValue(float64(id))
	}))
	join, q := f.newJoin(plan.Inner, probe, build, buildKeyEquality)
	addRuntimeFilter(join, probe, build, false)
	options := newParallelOptions(1)
	options.thresholds.RuntimeFilterTrialRows = 64
	f.checkRows(q, options)
	if removed := f.runWithProfile(q, options.thresholds).
		StartOperator(probe.node).RuntimeFiltered.Load(); removed != 16 {
		t.Errorf("the runtime filter removed %d rows, expected a quarter of the first 64", removed)
	}
}

func TestRuntimeFilterKeepsMatchingNulls(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		probe, build := f.newScan(f.createRandomTable(keys, 200, 20)), f.newScan(f.createRandomTable(keys, 40, 20))
		join, q := f.newJoin(plan.Inner, probe, build, buildNullSafeEquality)
		addRuntimeFilter(join, probe, build, false)
		f.checkRows(q)
	})
}

func TestSelectiveRuntimeFilterUsesIndex(t *testing.T) {
	options := newParallelOptions(2)
	options.thresholds.IndexScanDivisor, options.thresholds.MinRadixSortRowIDs = 10, 0
	forEachKeyType(t, func(f *fixture, keys keyType) {
		probe, build := f.newScan(f.createUniqueTable(keys, 400)), f.newScan(f.createRandomTable(keys, 10, 400))
		join, q := f.newJoin(plan.Inner, probe, build, buildKeyEquality)
		addRuntimeFilter(join, probe, build, true)
		f.checkRows(q, options)
		if read := f.runWithProfile(q, options.thresholds).StartOperator(probe.node).Read.Load(); read > 10 {
			f.Errorf("read %d rows for 10 unique keys", read)
		}
	})
}

func TestRuntimeFilterSkipsConstantProjection(t *testing.T) {
	f := newFixture(t, 1)
	probe, build := f.newScan(f.createUniqueTable(denseKeys, 50)), f.newScan(f.createUniqueTable(textKeys, 5))
	for key, expectedRead := range map[int64]int64{4: 50, 5: 0} {
		projection, constant := f.newProjection(probe.node, newKey(textKeys, key))
		projection.RuntimeFilters = []plan.RuntimeFilterUse{{ID: 1, Col: constant.ID}}
		q := f.newQuery(&plan.Join{
			Left: projection, Right: build.node, On: []plan.Expr{newEquality(constant, build.key)},
			RuntimeFilters: []plan.RuntimeFilter{{ID: 1, Key: build.key}},
		})
		f.checkRows(q)
		if read := f.runWithProfile(q, nil).StartOperator(probe.node).Read.Load(); read != expectedRead {
			t.Errorf("constant %d: read %d rows, expected %d", key, read, expectedRead)
		}
	}
}

func TestZoneMapsSkipSegments(t *testing.T) {
	const tailRows = 100
	f := newFixture(t, 1)
	s := f.newScan(f.createTable(types.Int8, column.SegmentRows+tailRows, types.NewIntValue))
	s.node.Filter = []plan.Expr{newComparison(s.key, function.Ge, newBigint(column.SegmentRows+10))}
	rows, profile, err := f.runQuery(f.newQuery(s.node, s.id), runOptions{})
	f.requireNoError(err)
	if read := profile.StartOperator(s.node).Read.Load(); read != tailRows || len(rows) != tailRows-10 {
		t.Errorf("read %d rows and returned %d, expected %d and %d", read, len(rows), tailRows, tailRows-10)
	}
}
