package cost

// recheckRowCost is the cost of fetching a candidate row of a GIN index and testing it.
const recheckRowCost = 50

// defaultSearchSelectivity is the assumed selectivity of a search in a GIN index for the value of an outer row.
const defaultSearchSelectivity = 0.001

// EstimateInvertedSearch returns the estimate of a subplan that searches a GIN index over storedRows.
func EstimateInvertedSearch(storedRows float64) Estimate {
	rows := max(storedRows*defaultSearchSelectivity, 1)
	return Estimate{Rows: rows, FixedCost: subPlanStartupCost + rows*recheckRowCost, ScannedRows: rows}
}

// EstimateNestedLoopTests returns the cost of testing each pair of rows with an operator that a GIN index supports.
func EstimateNestedLoopTests(leftRows, rightRows float64) float64 {
	return leftRows * rightRows * (emitPairCost + expensiveCallCost)
}
