package function

import "github.com/coppicedb/coppice/sql/vector"

// Aggregate is a function that yields one value per group of rows.
type Aggregate struct {
	Signature
	// Strict aggregates skip rows with a NULL argument, so their accumulators receive no NULLs.
	Strict bool
	// NeverNull is set if the result for an empty group is zero and not NULL.
	NeverNull bool
	// IgnoresDuplicates is set if duplicate rows do not affect the result, as for min and max.
	IgnoresDuplicates bool
	// IgnoresValues is set if the result depends only on the row count. The accumulator then receives no arguments.
	IgnoresValues bool
	// OrderSensitive aggregates receive their rows in input order, in a single accumulator.
	OrderSensitive bool
	// WithinGroup marks an ordered-set aggregate. Its first DirectArgCount arguments are constant within a group. The
	// others are the sort keys, and rows arrive sorted by them.
	WithinGroup    bool
	DirectArgCount int
	// UnsortedVariant, if set, replaces an ordered-set aggregate with an ascending integer or float key. It accepts
	// rows in any order and supports Merge.
	UnsortedVariant *Aggregate
	// CountedVariant, if set, replaces an ordered-set aggregate with an ascending key. It receives each distinct value
	// once, in any order, with its row count.
	CountedVariant *Aggregate
	// AcceptsFixedPoint has the same meaning as in Scalar.
	AcceptsFixedPoint bool
	// Combine, if set, computes this aggregate's result from its partial results.
	Combine *Aggregate
	// Ratio, if set, decomposes the aggregate into a sum and a count, which the planner can deduplicate and
	// pre-aggregate.
	Ratio *Ratio
	New   func(call *Call) Accumulator
}

// Ratio defines an average as Divide(Sum(x), Count(x)).
type Ratio struct {
	Sum, Count *Aggregate
	// Divide is strict. The sum of an empty group is NULL, so Divide is never called with a count of zero.
	Divide *Scalar
}

// Accumulator stores one aggregate's state for many groups, which have zero-based indexes. Only one worker writes to
// it.
type Accumulator interface {
	// Grow adds empty groups until there are at least groups of them.
	Grow(groups int)
	// Add accumulates row i of args into group groups[i].
	Add(groups []int32, args []*vector.Vector) error
	// Merge merges group from[i] of other, an accumulator of the same call, into group into[i]. Several workers may
	// read other concurrently.
	Merge(other Accumulator, from, into []int32) error
	// Finalize resets out to the results of groups. It does not modify the state.
	Finalize(groups []int32, out *vector.Vector) error
	// Size returns the number of bytes allocated.
	Size() int64
}

// ResettableAccumulator is an Accumulator whose Reset removes all groups and retains their memory.
type ResettableAccumulator interface{ Reset() }

// PrefixAccumulator is an Accumulator that can convert its groups to running aggregates in one pass.
type PrefixAccumulator interface {
	// AccumulatePrefixes merges group g-1 into group g, for each g in groups, which must be ascending. isReversed is
	// set if group g-1 contains the later rows.
	AccumulatePrefixes(groups []int32, isReversed bool) error
}

// Window is a function that requires an OVER clause, such as rank or lag. Any Aggregate may also be called over a
// window.
type Window struct {
	Signature
	Kind WindowKind
}

// WindowKind selects the function that the window operator computes.
type WindowKind uint8

// The window functions.
const (
	RowNumber WindowKind = iota
	Rank
	DenseRank
	PercentRank
	CumeDist
	Ntile
	Lag
	Lead
	FirstValue
	LastValue
	NthValue
)
