// Package tuningtest generates executor thresholds with which inputs of a few rows reach every algorithm.
package tuningtest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"

	"github.com/coppicedb/coppice/engine/tuning"
)

// Generate returns the thresholds for seed. Seed 0 gives the defaults. Any other seed overrides from a third to all of
// the fields, because some algorithms require several low thresholds and others a mix of low and default ones.
func Generate(seed uint64) *tuning.Thresholds {
	t := tuning.Default()
	if seed == 0 {
		return t
	}
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.overridePercent = []int{33, 66, 90, 100}[g.IntN(4)]

	overrideThreshold(g, &t.MinMorselRows, 64, 64, 128, 512)
	overrideThreshold(g, &t.MaxMorselRows, t.MinMorselRows, 4*t.MinMorselRows)
	overrideThreshold(g, &t.TargetMorselCount, 1, 4, 64)
	overrideThreshold(g, &t.EagerParallelRows, 0, 0, 100)
	overrideThreshold(g, &t.ParallelStartDelay, 0)
	overrideThreshold(g, &t.GatherStartDelay, 0)
	overrideThreshold(g, &t.GatherQueueBatches, 0, 1, 2)
	overrideThreshold(g, &t.DetachedPlanCost, -1, 1e18)
	overrideThreshold(g, &t.MaxWithheldBytes, 0, 2000, 1<<20)
	overrideThreshold(g, &t.MaxRetainedRows, 0, 3, 2048)
	overrideThreshold(g, &t.RetainsFirstExecution, true)

	overrideThreshold(g, &t.IndexScanDivisor, 1, 1, 4, 40)
	overrideThreshold(g, &t.MinInvertedSearchRows, 0, 3)
	overrideThreshold(g, &t.MaxInvertedListRows, -1, -1, 3)
	overrideThreshold(g, &t.MinIndexScanEntries, 0, 5, 1<<30)
	overrideThreshold(g, &t.MaxIndexIntervals, 1, 3)
	overrideThreshold(g, &t.IndexBatchBytes, 0, 300_000)
	overrideThreshold(g, &t.DenseScanDivisor, 1, 2, 1000)
	overrideThreshold(g, &t.MaxDisjointProbes, 0, 2)
	overrideThreshold(g, &t.SmallRuntimeFilterKeys, 0, 3, 1000, 1<<20)
	overrideThreshold(g, &t.RuntimeFilterDivisor, 1, 100)
	overrideThreshold(g, &t.BloomBitsPerKey, 1, 4, 64)
	overrideThreshold(g, &t.RuntimeFilterTrialRows, 1, 100)
	overrideThreshold(g, &t.MaxConstantCheckKeys, 0, 4)
	overrideThreshold(g, &t.MinSketchedRows, 0, 10)

	overrideThreshold(g, &t.BufferChunkRows, 0, 4, 200)
	overrideThreshold(g, &t.MaxRangeRefreshRows, 0, 4)
	overrideThreshold(g, &t.LateMaterializationRatio, 0, 1e9)
	overrideThreshold(g, &t.DictionaryEncodingFanout, 0, 1)

	overrideThreshold(g, &t.MaxPackedJoinSpan, 0, 4, 1000, 1<<40)
	overrideThreshold(g, &t.MaxBitmapSpan, 0, 4, 1000, 1<<20)
	overrideThreshold(g, &t.DirectJoinSlotsPerRow, 0, 0, 1)
	overrideThreshold(g, &t.SmallDirectJoinSpan, 0, 0, 4)
	overrideThreshold(g, &t.ParallelBuildRows, 0, 4, 100)
	overrideThreshold(g, &t.ParallelBitmapKeys, 0, 4)
	overrideThreshold(g, &t.PrefetchJoinEntries, 0, 100)
	overrideThreshold(g, &t.MinRangeJoinChain, 0, 0, 3)
	overrideThreshold(g, &t.RangeJoinSortCost, 0, 0, 1)
	overrideThreshold(g, &t.MinDisjunctiveJoinChain, 0, 0, 1)

	overrideThreshold(g, &t.MaxDirectGroups, 1, 1, 8, 1000)
	overrideThreshold(g, &t.MaxPackedGroups, 2, 30, 1<<20)
	overrideThreshold(g, &t.MinStreamingGroups, 0, 3, 100)
	overrideThreshold(g, &t.OutOfOrderDivisor, 1, 2)
	overrideThreshold(g, &t.MaxSerialMergeGroups, -1, 0, 10)
	overrideThreshold(g, &t.GroupsPerPartition, 1, 16)
	overrideThreshold(g, &t.RepartitionCheckGroups, 1, 4, 50)
	overrideThreshold(g, &t.RepartitionMinGroups, 0, 4, 100)
	overrideThreshold(g, &t.RepartitionRowsPerGroup, 2, 1000, 1000)
	overrideThreshold(g, &t.ResultMorselBytes, 8, 1000)
	overrideThreshold(g, &t.MinExchangeRows, 0, 0, 8, 200)
	overrideThreshold(g, &t.ExchangeStagingRows, 1, 100)
	overrideThreshold(g, &t.MaxPartitionSkewPercent, 0, 400, 10_000)

	overrideThreshold(g, &t.MaxTopNRows, 0, 2, 100)
	overrideThreshold(g, &t.TopNSlackRows, 0, 0, 3)
	overrideThreshold(g, &t.TopNTieDivisor, 1, 4, 10_000)
	overrideThreshold(g, &t.MinRadixSortRowIDs, 0, 4)
	overrideThreshold(g, &t.MaxInsertionSortRows, 1, 2, 6)
	overrideThreshold(g, &t.MinParallelSortRows, 2, 16, 300)
	overrideThreshold(g, &t.WindowTaskRows, 1, 3, 50)
	overrideThreshold(g, &t.WindowLinearSearchSteps, 0, 1)

	overrideThreshold(g, &t.MinLookupTableRows, 0, 0, 8)
	overrideThreshold(g, &t.MaxLookupTableEntries, 8, 300, 5000)
	overrideThreshold(g, &t.RowsPerLookupEntry, 0.05, 0.25, 1)
	overrideThreshold(g, &t.SmallDictionaryEntries, 0, 2, 300)
	overrideThreshold(g, &t.InListBitsPerValue, 0, 1)
	overrideThreshold(g, &t.SparseSelectionDivisor, 1, 2, 10_000)
	return t
}

type generator struct {
	*rand.Rand
	// overridePercent is the probability that a field differs from its default.
	overridePercent int
}

// overrideThreshold sets field to one of values, with the generator's probability.
func overrideThreshold[T any](g *generator, field *T, values ...T) {
	if g.IntN(100) < g.overridePercent {
		*field = values[g.IntN(len(values))]
	}
}

// FormatOverrides lists the fields of t that differ from the defaults, as name=value, for failure messages.
func FormatOverrides(t *tuning.Thresholds) string {
	var overrides []string
	defaults := reflect.ValueOf(*tuning.Default())
	for field, value := range reflect.ValueOf(*t).Fields() {
		if !value.Equal(defaults.FieldByIndex(field.Index)) {
			overrides = append(overrides, fmt.Sprintf("%s=%v", field.Name, value))
		}
	}
	if overrides == nil {
		return "defaults"
	}
	return strings.Join(overrides, " ")
}
