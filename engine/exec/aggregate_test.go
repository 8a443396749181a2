package exec_test

import (
	"testing"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// buildMergeableCalls returns calls whose partial states can be merged.
func (f *fixture) buildMergeableCalls(s tableScan) []plan.AggregateCall {
	isTagged := newEquality(s.tag, newInt(1))
	filtered := f.newAggregateCall("sum", s.amount)
	filtered.Filter = isTagged
	return []plan.AggregateCall{
		f.newAggregateCall("count"), f.newAggregateCall("count", s.amount), f.newAggregateCall("count", s.id),
		f.newAggregateCall("min", s.amount), f.newAggregateCall("max", s.note), filtered,
		f.newAggregateCall("sum", &plan.Case{
			Whens: []plan.When{{Cond: isTagged, Then: s.amount}}, Else: s.id, T: types.Int4,
		}),
	}
}

// generateAggregationOptions returns one parallel configuration for each way to combine the workers' groups.
func generateAggregationOptions(configure func(*tuning.Thresholds)) []runOptions {
	serialMerge, partitionedMerge, repartitioning := newParallelOptions(3), newParallelOptions(4), newParallelOptions(2)
	partitionedMerge.thresholds.MaxSerialMergeGroups, partitionedMerge.thresholds.GroupsPerPartition = 0, 8
	t := repartitioning.thresholds
	t.RepartitionCheckGroups, t.RepartitionMinGroups, t.RepartitionRowsPerGroup, t.ExchangeStagingRows = 1, 0, 1000, 100
	options := []runOptions{serialMerge, partitionedMerge, repartitioning}
	for _, o := range options {
		configure(o.thresholds)
	}
	return options
}

func TestAggregationStrategies(t *testing.T) {
	for name, configure := range map[string]func(*tuning.Thresholds){
		"direct array": func(*tuning.Thresholds) {},
		"packed keys":  func(t *tuning.Thresholds) { t.MaxDirectGroups = 1 },
		"hashed keys":  func(t *tuning.Thresholds) { t.MaxDirectGroups, t.MaxPackedGroups = 1, 2 },
	} {
		t.Run(name, func(t *testing.T) {
			forEachKeyType(t, func(f *fixture, keys keyType) {
				table := f.createRandomTable(keys, 400, 40)
				for keyCount := range 3 {
					f.resetColumns()
					s := f.newScan(table)
					root := &plan.Aggregate{
						Input: s.node, Keys: getIDs(s.key, s.tag)[:keyCount], Calls: f.buildMergeableCalls(s),
					}
					f.checkRows(f.newQuery(root), generateAggregationOptions(configure)...)
				}
			})
		})
	}
}

func TestAggregateOfEmptyInput(t *testing.T) {
	f := newFixture(t, 1)
	s := f.newScan(f.createUniqueTable(denseKeys, 0))
	for keyCount := range 2 {
		f.checkRows(f.newQuery(&plan.Aggregate{
			Input: s.node, Keys: getIDs(s.key)[:keyCount], Calls: f.buildMergeableCalls(s),
		}))
	}
}

func TestAggregateOutputsCarriedColumns(t *testing.T) {
	f := newFixture(t, 1)
	probe, build := f.newScan(f.createRandomTable(textKeys, 400, 60)), f.newScan(f.createUniqueTable(textKeys, 50))
	join, _ := f.newJoin(plan.Left, probe, build, buildKeyEquality)
	root := &plan.Aggregate{
		Input: join, Keys: getIDs(build.id), Carried: getIDs(build.note, build.amount),
		Calls: f.buildMergeableCalls(probe),
	}
	f.checkRows(f.newQuery(root), generateAggregationOptions(func(t *tuning.Thresholds) { t.MaxDirectGroups = 1 })...)
}

func TestGroupByComputedText(t *testing.T) {
	f := newFixture(t, 1)
	probe, build := f.newScan(f.createRandomTable(denseKeys, 400, 30)), f.newScan(f.createUniqueTable(denseKeys, 30))
	projection, label := f.newProjection(build.node, newCall("||", build.note, newText("!")))
	join := &plan.Join{Left: probe.node, Right: projection, On: buildKeyEquality(probe, build)}
	q := f.newQuery(&plan.Aggregate{Input: join, Keys: getIDs(label), Calls: f.buildMergeableCalls(probe)})
	dictionaryEncoding, lookupTable := newParallelOptions(2), newParallelOptions(2)
	dictionaryEncoding.thresholds.DictionaryEncodingFanout = 0
	lookupTable.thresholds.MinLookupTableRows = 0
	f.checkRows(q, dictionaryEncoding, lookupTable)
}

// checkStreamingAggregation groups s by its key, and requires that the first group is output before the scan ends.
func (f *fixture) checkStreamingAggregation(s tableScan, calls []plan.AggregateCall) {
	f.Helper()
	serial, parallel := newParallelOptions(1), newParallelOptions(4)
	serial.thresholds.MinStreamingGroups, parallel.thresholds.MinStreamingGroups = 0, 0
	root := &plan.Aggregate{Input: s.node, Keys: getIDs(s.key), Calls: calls}
	f.checkRows(f.newQuery(root), serial, parallel)
	profile := f.runWithProfile(f.newQuery(newLimit(root, 1)), serial.thresholds)
	if read := int(profile.StartOperator(s.node).Read.Load()); read >= len(f.tableRows[s.node.Table]) {
		f.Errorf("read all %d rows before the first group", read)
	}
}

func TestStreamingAggregation(t *testing.T) {
	f := newFixture(t, 1)
	s := f.newScan(f.createTable(types.Int8, 600, func(id int64) types.Value { return types.NewIntValue(id / 5) }))
	f.checkStreamingAggregation(s, f.buildMergeableCalls(s))
	s.node.Filter = []plan.Expr{newComparison(s.amount, function.Lt, newInt(10))}
	f.checkStreamingAggregation(s, f.buildMergeableCalls(s))
}

// Sortedness is recorded per segment, so the out-of-order rows follow one full segment.
func TestStreamingAggregationWithOutOfOrderKeys(t *testing.T) {
	f := newFixture(t, 1)
	s := f.newScan(f.createTable(types.Int8, column.SegmentRows+2000, func(id int64) types.Value {
		if id >= column.SegmentRows {
			id = f.random.Int64N(column.SegmentRows)
		}
		return types.NewIntValue(id / 16)
	}))
	s.node.Filter = []plan.Expr{newComparison(s.amount, function.Lt, newInt(10))}
	f.checkStreamingAggregation(s, []plan.AggregateCall{f.newAggregateCall("sum", s.id)})
}

// generateExchangeOptions returns options under which an exchange keeps its partitions, and merges them because of
// skew.
func generateExchangeOptions() []runOptions {
	partitioned, skewed := newParallelOptions(3), newParallelOptions(3)
	partitioned.thresholds.MinExchangeRows, partitioned.thresholds.MaxPartitionSkewPercent = 0, 1000
	skewed.thresholds.MinExchangeRows, skewed.thresholds.MaxPartitionSkewPercent = 0, 0
	return []runOptions{partitioned, skewed}
}

func TestDistinctAndOrderedAggregates(t *testing.T) {
	forEachKeyType(t, func(f *fixture, keys keyType) {
		s := f.newScan(f.createRandomTable(keys, 300, 25))
		distinct := f.newAggregateCall("count", s.tag)
		distinct.Distinct = true
		ordered := f.newAggregateCall("string_agg", s.note, newText(","))
		ordered.Order = []plan.SortKey{{Col: s.amount.ID, Descending: true}, {Col: s.id.ID}}
		calls := []plan.AggregateCall{
			distinct, ordered, f.newAggregateCall("string_agg", s.note, newText(",")),
			f.newAggregateCall("sum", s.amount),
		}
		for keyCount := range 3 {
			f.checkRows(f.newQuery(&plan.Aggregate{Input: s.node, Keys: getIDs(s.key, s.tag)[:keyCount],
				Calls: calls}), generateExchangeOptions()...)
		}
	})
}
