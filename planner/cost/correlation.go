package cost

// Correlation describes a correlated subquery that aggregates, limits or numbers its rows, for the choice between a
// join and Apply.
type Correlation struct {
	// OuterRows is the number of rows that evaluate the subquery.
	OuterRows float64
	// TableCount counts the tables that it reads, and StoredRows their rows.
	TableCount int
	StoredRows float64
	// Matches is the number of stored rows that satisfy the equalities with one outer row.
	Matches float64
	// HasIndex is set if a declared index covers one of those equalities, and HasRangeCondition if a non-equality
	// condition reads the outer row.
	HasIndex, HasRangeCondition bool
	// IsAsOf is set if the subquery can become an as-of join.
	IsAsOf     bool
	IndexOrder IndexOrder
}

// IndexOrder specifies how much of a subquery's order a declared index has, after the columns that it equates.
type IndexOrder uint8

// With PartialOrder only a subplan can use the index, and with CompleteOrder an as-of join can too.
const (
	NoOrder IndexOrder = iota
	PartialOrder
	CompleteOrder
)

// decorrelatedStartupCost is the fixed cost of the pipelines that materialize the outer rows, deduplicate their keys
// and join the result.
const decorrelatedStartupCost = 30 * pipelineStartupCost

// minStoredRowsPerPair is the ratio of stored rows to pairs with equal keys above which forming those pairs is
// preferred to sorting the stored rows. It exceeds the break-even point, since underestimated pairs cost quadratic
// memory.
const minStoredRowsPerPair = 8

// PrefersAsOfJoin reports whether an as-of join is cheaper than a join that forms the pairs with equal keys.
func (c Correlation) PrefersAsOfJoin() bool {
	return c.IndexOrder == CompleteOrder || c.Matches == 0 || c.OuterRows*c.Matches*minStoredRowsPerPair >= c.StoredRows
}

// PrefersApply reports whether running the subquery for each outer row is cheaper than decorrelating it.
func (c Correlation) PrefersApply() bool {
	scanCost := c.StoredRows * runtimeFilterCost
	if c.HasIndex || c.IndexOrder != NoOrder {
		scanCost = 0
	}
	joinCost := decorrelatedStartupCost + scanCost
	if c.HasRangeCondition {
		// The join forms every pair of an outer and a stored row, and then groups or sorts the pairs.
		joinCost += c.OuterRows * c.Matches * (emitPairCost + residualConditionCost + groupRowCost + accumulateRowCost)
	}
	if c.IsAsOf && c.PrefersAsOfJoin() {
		joinCost = EstimateAsOfSort(c.OuterRows, c.StoredRows)
	}
	if c.IsAsOf && c.IndexOrder == CompleteOrder {
		joinCost = min(joinCost, EstimateAsOfLookup(c.OuterRows, 1))
	}
	costPerOuterRow := subPlanStartupCost + scanCost
	if c.TableCount > 1 && !c.HasIndex {
		costPerOuterRow += c.StoredRows * (materializeRowCost + buildRowCost)
	}
	return c.OuterRows*costPerOuterRow < joinCost
}
