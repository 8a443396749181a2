package cost

import "github.com/coppicedb/coppice/plan"

const (
	// indexSeekCost is the cost of starting a B-tree index scan.
	indexSeekCost = 1500
	// indexEntryCost is the cost of reading an entry and fetching its row.
	indexEntryCost = 15
	// wideCompareCost is the cost of comparing a stored value that is neither an integer nor a dictionary code.
	wideCompareCost = 3
	// topNRowCost is the cost of rejecting a row that is not among the first N. The rows of the first batch are sorted.
	topNRowCost, topNSortedRows = 1, 2048
	// zoneMapRows is the number of rows that a scan reads for the narrowest range of a column that is stored in order.
	zoneMapRows = 1 << 16
	// indexMargin is the factor by which an index scan must be cheaper than a sequential one. It pays for building and
	// maintaining the index.
	indexMargin = 2
)

// EstimateSequentialScan returns the cost of reading n sequentially, for comparison with an index scan for conds.
func (e *Estimator) EstimateSequentialScan(n *plan.Scan, conds []plan.Expr) float64 {
	storedRows, readRows := e.statistics.EstimateRowCount(n.Table), e.statistics.EstimateRowCount(n.Table)
	rowCost := 0.0
	for _, cond := range n.Filter {
		rowCost += e.estimateScanFilterCost(cond, storedRows)
	}
	for _, cond := range conds {
		compare, isCompare := cond.(*plan.Compare)
		if !isCompare {
			continue
		}
		if col, isCol := compare.Left.(*plan.Col); isCol {
			attr, isStored := n.FindAttr(col.ID)
			if !isStored {
				continue
			}
			if stats := e.statistics.GetColumnStats(n.Table, attr); stats.Span > 0 && stats.Sorted {
				readRows = min(readRows, zoneMapRows+e.EstimateRows(n))
			} else if IsText(col) && stats.DistinctCount >= storedRows/8 {
				rowCost += wideCompareCost
			}
		}
	}
	return pipelineStartupCost + readRows*rowCost
}

// EstimateSort returns the cost of sorting rowCount rows or, if isTopN is set, of selecting the first few.
func EstimateSort(rowCount float64, isTopN bool) float64 {
	if !isTopN {
		return pipelineStartupCost + rowCount*sortRowCost
	}
	return pipelineStartupCost + rowCount*topNRowCost + min(rowCount, topNSortedRows)*sortRowCost
}

// EstimateExtreme returns the cost of computing the minimum or maximum of rowCount rows.
func EstimateExtreme(rowCount float64) float64 { return rowCount * accumulateRowCost }

// EstimateIndexScan returns the cost of reading entryCount entries of a B-tree index and their rows.
func EstimateIndexScan(entryCount float64) float64 { return indexSeekCost + entryCount*indexEntryCost }

// PrefersIndexScan reports whether an index scan should replace a sequential plan, given their costs.
func PrefersIndexScan(indexCost, sequentialCost float64) bool {
	return indexMargin*indexCost < sequentialCost
}

// CountBreakEvenEntries returns the number of index entries that cost as much to read as a sequential scan.
func CountBreakEvenEntries(sequentialCost float64) float64 { return sequentialCost / indexEntryCost }

// unknownLimitFraction is the assumed fraction of its input that a limit reads if its count is not known yet.
const unknownLimitFraction = 0.01

// EstimateRequestedFraction returns the estimated fraction of its input rows that n reads.
func (e *Estimator) EstimateRequestedFraction(n *plan.Limit) float64 {
	count, isKnown := e.evalConstant(n.Count)
	offset, _ := e.evalConstant(n.Offset)
	switch {
	case isKnown:
		return (max(float64(count.Int), 0) + max(float64(offset.Int), 0)) / max(e.EstimateRows(n.Input), 1)
	case canEvaluateAtPlanTime(n.Count): // LIMIT ALL
		return 1
	}
	return unknownLimitFraction
}

// EstimateJoinConditions returns the least cost of joining rowCount rows on conds by hashing or by a nested loop.
func (e *Estimator) EstimateJoinConditions(conds []plan.Expr, rowCount float64) float64 {
	return rowCount * (probeRowCost + e.EstimateExprCost(plan.CombineConjuncts(conds)))
}

// EstimateSubPlanRuns returns the cost of running a subplan that costs runCost for each of outerRows.
func EstimateSubPlanRuns(outerRows, runCost float64) float64 {
	return outerRows * (subPlanStartupCost + runCost)
}
