package cost

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// The cost constants, in nanoseconds. They need only be accurate enough to rank plans.
const (
	pipelineStartupCost = 1000
	// subPlanStartupCost is the cost of compiling and starting a subplan's pipelines for one outer row.
	subPlanStartupCost = 8000
	// outputRowCost is the cost of widening the columns of a row that a scan yields.
	outputRowCost = 0.5
	// rangeFilterCost is the cost of testing a stored integer against a range, and runtimeFilterCost against a bitmap.
	rangeFilterCost   = 0.06
	runtimeFilterCost = 0.3
	cheapCallCost     = 0.3
	expensiveCallCost = 12

	materializeRowCost    = 3
	buildRowCost          = 4
	probeRowCost          = 1.5
	textKeyCost           = 20
	emitPairCost          = 1
	residualConditionCost = 1.5
	groupRowCost          = 1
	accumulateRowCost     = 0.7
	newGroupCost          = 15
	sortRowCost           = 25

	// indexRowCost is the cost of inserting a row into an index in key order. Any other order multiplies it by
	// unclusteredIndexFactor.
	indexRowCost, unclusteredIndexFactor = 4, 8
	// indexAmortizationQueries is the number of queries over which the cost of building an index is amortised.
	indexAmortizationQueries = 4

	lookupRowCost = 1
	// chainStepCost is the cost of advancing to the next row with the same key.
	chainStepCost = 4
	// cacheMissCost is the cost of a random memory access, given that the core overlaps several.
	cacheMissCost = 5
	// cacheCapacityRows is the approximate number of rows whose index entries and a few columns fit in the CPU cache.
	cacheCapacityRows = 200_000
)

// IsText reports whether x has a non-integer layout.
func IsText(x plan.Expr) bool { return x.Type().Layout != types.LayoutInt }

// EstimateExprCost returns the cost of evaluating x for one row.
func (e *Estimator) EstimateExprCost(x plan.Expr) float64 {
	total := 0.0
	switch x := x.(type) {
	case *plan.Col, *plan.Const, *plan.Param, *plan.Subquery:
		return 0
	case *plan.SubPlan:
		return subPlanStartupCost
	case *plan.Call:
		total = cheapCallCost
		if !x.Fn.Cheap {
			total = expensiveCallCost
		}
	default:
		total = cheapCallCost
	}
	plan.ForEachArg(x, func(arg plan.Expr) { total += e.EstimateExprCost(arg) })
	return total
}

// estimateScanFilterCost is EstimateExprCost for a scan's condition, which is evaluated on the encoded values if it
// reads one low-cardinality column.
func (e *Estimator) estimateScanFilterCost(cond plan.Expr, storedRows float64) float64 {
	cols, exprCost := plan.CollectCols(cond), e.EstimateExprCost(cond)
	if cols.Len() != 1 {
		return exprCost
	}
	if exprCost <= cheapCallCost || e.EstimateColumnDistinct(cols.ToSlice()[0]) < storedRows/8 {
		return rangeFilterCost
	}
	return exprCost
}

// Join is a join whose algorithm has not been chosen.
type Join struct {
	Kind        plan.JoinKind
	Left, Right Estimate
	Keys        []Key
	// ResidualCount is the number of conditions that are not keys.
	ResidualCount int
	Rows          float64
}

func estimateMissRate(rows float64) float64 { return max(1-cacheCapacityRows/max(rows, 1), 0) }

// EstimateFilterSelectivity returns the fraction of probe rows that pass a runtime filter on k, for a build side of
// rightRows.
func (k Key) EstimateFilterSelectivity(rightRows float64) float64 {
	return min(min(rightRows, k.Right.DistinctCount)/k.EstimateDistinct(), 1)
}

// EstimateHashJoin estimates j with Right as the build side. filterSelectivity is the fraction of the probe side's work
// that remains after runtime filters.
func (j Join) EstimateHashJoin(filterSelectivity float64) Estimate {
	return j.estimateHashJoin(filterSelectivity, 1)
}

// estimateHashJoin is EstimateHashJoin for a join that tests only testedFraction of the pairs with equal keys.
func (j Join) estimateHashJoin(filterSelectivity, testedFraction float64) Estimate {
	out, build, probe := j.Left, float64(materializeRowCost+buildRowCost),
		probeRowCost+cacheMissCost*estimateMissRate(j.Right.Rows)
	for _, key := range j.Keys {
		if key.IsText {
			build += textKeyCost
		}
	}
	out.Rows = j.Rows
	out.FixedCost += j.Right.Cost() + j.Right.Rows*(build+cacheMissCost*estimateMissRate(j.Right.Rows))
	if filterSelectivity < 1 {
		out.FixedCost += j.Left.ScannedRows * runtimeFilterCost
	}
	pairs := j.Left.Rows * j.Right.Rows / EstimateKeyCombinations(j.Keys) * testedFraction
	if j.Kind == plan.AsOf {
		out.FixedCost += j.Right.Rows * sortRowCost
		pairs, probe = j.Left.Rows, probe+binarySearchCost
	}
	if !j.Kind.YieldsRight() {
		pairs = min(pairs, 2*j.Left.Rows)
	}
	out.VariableCost = (out.VariableCost+j.Left.Rows*probe)*filterSelectivity +
		pairs*(emitPairCost+residualConditionCost*float64(j.ResidualCount))
	return out
}

// Lookup describes a join index on the right side's table.
type Lookup struct {
	// StoredRows is the table's row count, and Matches the average number of rows per key.
	StoredRows, Matches float64
	// FilterCost is the cost of the scan's conditions for one row, and FilterColumns the number of columns that they
	// read.
	FilterCost, FilterColumns float64
	// Clustered is set if the table is stored in key order, and IsProbeOrdered if the probe rows arrive in that order
	// too.
	Clustered, IsProbeOrdered bool
	// UnbuiltColumns is the number of key columns if the index has not been built, and otherwise zero.
	UnbuiltColumns int
}

// EstimateLookupJoin estimates the join through an index.
func (j Join) EstimateLookupJoin(l Lookup) Estimate {
	missCost := cacheMissCost * estimateMissRate(l.StoredRows)
	if l.IsProbeOrdered {
		// Ordered lookups share cache lines, in proportion to their density.
		missCost *= max(1-8*j.Left.Rows*max(l.Matches, 1)/l.StoredRows, 0.05)
	}
	matchCount := j.Left.Rows * l.Matches
	if !j.Kind.YieldsRight() {
		matchCount = min(matchCount, 2*j.Left.Rows)
	}
	perKey, perMatch := lookupRowCost+missCost,
		l.FilterCost+l.FilterColumns+residualConditionCost*float64(j.ResidualCount)
	if len(j.Keys) > 1 {
		perKey += 2*lookupRowCost + missCost
	}
	// Each column that is read incurs a cache miss: one per key if the table is clustered, otherwise one per row.
	columns := 1 + l.FilterColumns
	switch {
	case l.Matches <= 1.01:
		perKey += missCost * l.FilterColumns
	case l.Clustered:
		perKey, perMatch = perKey+missCost*(1+columns), perMatch+chainStepCost
	default:
		perMatch += chainStepCost + missCost*(2+columns)
	}
	out := j.Left
	out.Rows = j.Rows
	if l.UnbuiltColumns > 0 {
		perRow := float64(indexRowCost)
		if l.UnbuiltColumns > 1 || !l.Clustered {
			perRow *= unclusteredIndexFactor
		}
		out.FixedCost += l.StoredRows * perRow / indexAmortizationQueries
	}
	out.VariableCost += j.Left.Rows*perKey + matchCount*perMatch + j.Rows*(emitPairCost+missCost/max(l.Matches, 1))
	return out
}
