// Package tuning holds the thresholds at which the executor switches between algorithms.
//
// Thresholds affect speed, memory use and the order of unordered results, never the set of result rows. They are not
// a user setting: a server runs with [Default], and tests override them so that small inputs reach the algorithms for
// large ones. A Thresholds value is immutable once a statement uses it. Operators read it when a pipeline is built,
// or at most once per batch, morsel or sorted run.
package tuning

import (
	"math"
	"time"

	"github.com/coppicedb/coppice/sql/vector"
)

// Thresholds configures the algorithm choices of one statement. Every divisor must be positive.
type Thresholds struct {
	// Scheduling.

	// MinMorselRows and MaxMorselRows bound the morsel size. Both are powers of two from 64 to the segment size.
	MinMorselRows, MaxMorselRows int
	// TargetMorselCount is the number of morsels above which the morsel size doubles.
	TargetMorselCount int
	// EagerParallelRows is the input size above which workers start without ParallelStartDelay.
	EagerParallelRows int
	// ParallelStartDelay is the single-threaded run time of a job before more workers start. It is about their wake-up
	// latency.
	ParallelStartDelay time.Duration
	// GatherStartDelay is the single-threaded run time before an ordered gather starts, which copies every batch.
	GatherStartDelay time.Duration
	// GatherQueueBatches is the capacity of each morsel's queue in an ordered gather.
	GatherQueueBatches int
	// DetachedPlanCost is the estimated cost, in nanoseconds, above which a plan runs on a separate goroutine.
	DetachedPlanCost float64
	// MaxWithheldBytes is the size of a speculative plan's buffered result above which the exact plan replaces it.
	MaxWithheldBytes int64
	// MaxRetainedRows is the largest number of source rows for which a pipeline that is kept between runs is used.
	MaxRetainedRows int
	// RetainsFirstExecution builds such a pipeline at a cached plan's first execution, rather than at its second.
	RetainsFirstExecution bool

	// Scans and runtime filters.

	// IndexScanDivisor selects an index scan for a runtime filter with fewer keys than the column's distinct values
	// divided by it. Any index scan falls back to a sequential scan at 8/IndexScanDivisor of the table's rows.
	IndexScanDivisor int
	// MinInvertedSearchRows is the size of a key lookup's result from which GIN indexes are searched for a smaller one.
	MinInvertedSearchRows int
	// MaxInvertedListRows is the number of a GIN search's candidates above which they filter a sequential scan.
	MaxInvertedListRows int
	// MinIndexScanEntries is the size up to which a range of a B-tree index is read even if the planner's costs favour
	// a sequential scan.
	MinIndexScanEntries int
	// MaxIndexIntervals is the number of combinations of list values above which a B-tree index is not used.
	MaxIndexIntervals int
	// IndexBatchBytes bounds the working memory in which entries are sorted before they are inserted into a B-tree.
	IndexBatchBytes int64
	// DenseScanDivisor selects sequential column reads, instead of gathers, if more than 1/DenseScanDivisor of a morsel
	// passes the filters.
	DenseScanDivisor int
	// MaxDisjointProbes is the size up to which an integer set is enumerated to prove two scan filters contradictory.
	MaxDisjointProbes uint64
	// A runtime filter builds a bitmap or Bloom filter if it has at most SmallRuntimeFilterKeys keys, or at most the
	// scanned row count divided by RuntimeFilterDivisor. Otherwise it is at most a min/max range.
	SmallRuntimeFilterKeys, RuntimeFilterDivisor int
	// BloomBitsPerKey is the minimum size of a Bloom filter.
	BloomBitsPerKey int
	// RuntimeFilterTrialRows is the number of rows after which a worker disables an unselective Bloom filter. A bitmap
	// gets twice as many.
	RuntimeFilterTrialRows int
	// MaxConstantCheckKeys is the size up to which a runtime filter is searched for a projected constant, to skip a
	// union branch.
	MaxConstantCheckKeys int
	// MinSketchedRows is the table size from which the distinct-count sketch may refute uniqueness without an index
	// build.
	MinSketchedRows int

	// Materialization.

	// BufferChunkRows is the size at which a worker starts a new buffer, since growing a larger one copies it.
	BufferChunkRows int
	// MaxRangeRefreshRows is the buffer size up to which known value ranges are recomputed from the buffered values.
	MaxRangeRefreshRows int
	// LateMaterializationRatio selects late materialization of all stored build-side columns if the join's estimated
	// output is less than this multiple of the build side.
	LateMaterializationRatio float64
	// DictionaryEncodingFanout is the ratio of join output to build side from which computed text group keys are
	// dictionary-encoded.
	DictionaryEncodingFanout float64

	// Joins.

	// MaxPackedJoinSpan is the range of an integer key above which join keys are hashed and compared instead of packed.
	MaxPackedJoinSpan uint64
	// MaxBitmapSpan is the key range, at most math.MaxInt32, from which joins and runtime filters never use a bitmap or
	// an array.
	MaxBitmapSpan uint64
	// A dense key indexes an array directly, instead of by its rank in a bitmap, if its range is at most
	// DirectJoinSlotsPerRow times the build side, or at most both SmallDirectJoinSpan and the probe side.
	DirectJoinSlotsPerRow, SmallDirectJoinSpan float64
	// ParallelBuildRows is the build-side size above which several workers insert into the join table, atomically.
	ParallelBuildRows int
	// ParallelBitmapKeys is the number of keys above which several workers fill a bitmap, if it has over an eighth as
	// many words. Below it, cache-line contention outweighs the parallelism.
	ParallelBitmapKeys int
	// PrefetchJoinEntries is the join table size above which buckets and chain links are prefetched.
	PrefetchJoinEntries int
	// MinRangeJoinChain is the number of build rows per key from which binary search on an inequality replaces testing
	// all pairs.
	MinRangeJoinChain float64
	// RangeJoinSortCost is the cost of sorting one build row, in pair tests.
	RangeJoinSortCost float64
	// MinDisjunctiveJoinChain is the number of build rows per key and arm from which a hash table for each arm of an OR
	// replaces testing all pairs.
	MinDisjunctiveJoinChain float64

	// Aggregation and radix partitioning.

	// MaxDirectGroups is the number of key combinations, at least 1, up to which groups are found in a per-worker
	// array.
	MaxDirectGroups float64
	// MaxPackedGroups is the number of key combinations, at most 2^62, from which group keys are hashed and compared
	// instead of packed.
	MaxPackedGroups float64
	// MinStreamingGroups is the key range and row count above which input in key order uses streaming aggregation.
	MinStreamingGroups float64
	// OutOfOrderDivisor permits streaming aggregation if at most 1/OutOfOrderDivisor of the rows follow the sorted
	// prefix.
	OutOfOrderDivisor int
	// MaxSerialMergeGroups is the number of groups to move up to which one worker merges all per-worker tables.
	MaxSerialMergeGroups int
	// GroupsPerPartition is the target partition size of a parallel merge, chosen to fit the cache.
	GroupsPerPartition int
	// After each RepartitionCheckGroups new groups, a worker switches from pre-aggregation to radix partitioning if it
	// estimates more than RepartitionMinGroups groups and had fewer than RepartitionRowsPerGroup rows per new group.
	RepartitionCheckGroups, RepartitionMinGroups, RepartitionRowsPerGroup int
	// ResultMorselBytes is the approximate size of the aggregate states that one morsel finalizes.
	ResultMorselBytes int64
	// MinExchangeRows is the estimated input size from which windows and holistic aggregates use radix partitioning.
	MinExchangeRows int
	// ExchangeStagingRows is the number of rows that a worker partitions in one pass, chosen to fit the cache.
	ExchangeStagingRows int
	// MaxPartitionSkewPercent is the size of the largest partition, relative to the rows per worker, above which
	// partitions are merged again.
	MaxPartitionSkewPercent int

	// Sorts and windows.

	// MaxTopNRows is the limit up to which top-N selection replaces a full sort.
	MaxTopNRows int
	// TopNSlackRows is the number of rows beyond twice the limit that a worker buffers before it truncates its
	// candidates.
	TopNSlackRows int
	// TopNTieDivisor keeps rows that tie with the top-N cutoff, without reading the next key, if they are at most
	// 1/TopNTieDivisor of a batch.
	TopNTieDivisor int
	// MinRadixSortRowIDs is the number of row ids from which an index scan orders them by radix sort.
	MinRadixSortRowIDs int
	// MaxInsertionSortRows is the run length, at least 1, up to which insertion sort replaces a radix pass.
	MaxInsertionSortRows int
	// MinParallelSortRows is the run length, at least 2, from which a radix pass uses several workers.
	MinParallelSortRows int
	// WindowTaskRows is the target number of rows, at least 1, in one task of a window computation.
	WindowTaskRows int
	// WindowLinearSearchSteps is the number of rows that a RANGE frame bound advances before it switches to binary
	// search.
	WindowLinearSearchSteps int

	// Expressions.

	// An expression is evaluated once per combination of its input values, such as dictionary entries, into a lookup
	// table if at least MinLookupTableRows rows are expected and the table has at most MaxLookupTableEntries entries.
	MinLookupTableRows, MaxLookupTableEntries float64
	// RowsPerLookupEntry is the divisor that bounds a lookup table's entries by the expected row count.
	RowsPerLookupEntry float64
	// SmallDictionaryEntries is the dictionary size up to which a predicate is evaluated per entry regardless of the
	// row count.
	SmallDictionaryEntries float64
	// InListBitsPerValue is the bitmap size per element up to which an IN list uses a bitmap instead of a hash set.
	InListBitsPerValue uint64
	// SparseSelectionDivisor gathers the selected rows before a cheap predicate if they are at most
	// 1/SparseSelectionDivisor of a batch.
	SparseSelectionDivisor int
}

var defaults = Thresholds{
	MinMorselRows:      vector.BatchSize,
	MaxMorselRows:      1 << 16,
	TargetMorselCount:  16,
	EagerParallelRows:  1 << 16,
	ParallelStartDelay: 25 * time.Microsecond,
	GatherStartDelay:   150 * time.Microsecond,
	GatherQueueBatches: 32,
	DetachedPlanCost:   10_000,
	MaxWithheldBytes:   128 << 20,
	MaxRetainedRows:    128,

	IndexScanDivisor:       400,
	MinInvertedSearchRows:  32,
	MaxInvertedListRows:    vector.BatchSize,
	MinIndexScanEntries:    64,
	MaxIndexIntervals:      1 << 16,
	IndexBatchBytes:        256 << 20,
	DenseScanDivisor:       8,
	MaxDisjointProbes:      256,
	SmallRuntimeFilterKeys: vector.BatchSize,
	RuntimeFilterDivisor:   2,
	BloomBitsPerKey:        16,
	RuntimeFilterTrialRows: 1 << 16,
	MaxConstantCheckKeys:   1 << 16,
	MinSketchedRows:        1 << 14,

	BufferChunkRows:          1 << 16,
	MaxRangeRefreshRows:      1 << 16,
	LateMaterializationRatio: 1,
	DictionaryEncodingFanout: 4,

	MaxPackedJoinSpan:     math.MaxUint64,
	MaxBitmapSpan:         math.MaxInt32,
	DirectJoinSlotsPerRow: 4,
	SmallDirectJoinSpan:   1 << 16,
	ParallelBuildRows:     1 << 16,
	ParallelBitmapKeys:    1 << 19,
	PrefetchJoinEntries:   1 << 16,
	MinRangeJoinChain:     12,
	RangeJoinSortCost:     10,

	MinDisjunctiveJoinChain: 3,

	MaxDirectGroups:         1 << 19,
	MaxPackedGroups:         1 << 62,
	MinStreamingGroups:      1 << 15,
	OutOfOrderDivisor:       16,
	MaxSerialMergeGroups:    1 << 14,
	GroupsPerPartition:      1 << 13,
	RepartitionCheckGroups:  1 << 13,
	RepartitionMinGroups:    60_000,
	RepartitionRowsPerGroup: 8,
	ResultMorselBytes:       1 << 20,
	MinExchangeRows:         1 << 16,
	ExchangeStagingRows:     1 << 15,
	MaxPartitionSkewPercent: 125,

	MaxTopNRows:             1 << 17,
	TopNSlackRows:           64,
	TopNTieDivisor:          64,
	MinRadixSortRowIDs:      256,
	MaxInsertionSortRows:    24,
	MinParallelSortRows:     1 << 15,
	WindowTaskRows:          1 << 15,
	WindowLinearSearchSteps: 16,

	MinLookupTableRows:     vector.BatchSize / 8,
	MaxLookupTableEntries:  1 << 20,
	RowsPerLookupEntry:     4,
	SmallDictionaryEntries: 32,
	InListBitsPerValue:     1 << 14,
	SparseSelectionDivisor: 8,
}

// Default returns a copy of the production thresholds.
func Default() *Thresholds { return new(defaults) }

// OrDefault returns t, or the production thresholds if t is nil. The result is read-only.
func (t *Thresholds) OrDefault() *Thresholds {
	if t == nil {
		return &defaults
	}
	return t
}
