package cost

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// Default selectivities, for conditions without statistics.
const (
	defaultRangeSelectivity = 0.33
	defaultSelectivity      = 0.25
	defaultNullSelectivity  = 0.1
	// defaultDistinctCount applies to a column whose defining node has not been estimated.
	defaultDistinctCount = 200
)

// EstimateColumnDistinct returns the number of distinct values of col, ignoring filters on other columns. The node that
// defines col must have been estimated.
func (e *Estimator) EstimateColumnDistinct(col plan.ColID) float64 {
	switch n := e.sources[col].(type) {
	case nil:
		return defaultDistinctCount
	case *plan.Scan:
		return e.estimateStoredDistinct(n, col)
	case *plan.Map:
		def := n.Defs[slices.IndexFunc(n.Defs, func(d plan.Def) bool { return d.Col == col })]
		return e.EstimateExprDistinct(def.Expr)
	case *plan.SharedScan:
		if from := n.From[slices.Index(n.Cols, col)]; e.sources[from] != nil {
			return e.EstimateColumnDistinct(from)
		}
	case *plan.Union:
		index, largest, constants := slices.Index(n.Cols, col), 1.0, 0.0
		for _, branch := range n.Branches {
			distinctCount := e.EstimateColumnDistinct(branch.Cols[index])
			largest, constants = max(largest, distinctCount), constants+float64(types.BoolToInt(distinctCount == 1))
		}
		return max(largest, constants)
	}
	return max(e.nodes[e.sources[col]].Rows, 1)
}

func (e *Estimator) estimateStoredDistinct(n *plan.Scan, col plan.ColID) float64 {
	attr, stored := n.FindAttr(col)
	if !stored {
		return max(e.statistics.EstimateRowCount(n.Table), 1)
	}
	distinctCount := e.statistics.GetColumnStats(n.Table, attr).DistinctCount
	for _, cond := range n.Filter {
		switch cond := cond.(type) {
		case *plan.Compare:
			if isCol(cond.Left, col) && cond.Op == function.Eq && plan.CollectCols(cond.Right).IsEmpty() {
				return 1
			}
		case *plan.In:
			if isCol(cond.Arg, col) {
				distinctCount = min(distinctCount, float64(len(cond.List)))
			}
		}
	}
	return max(distinctCount, 1)
}

func isCol(x plan.Expr, col plan.ColID) bool {
	ref, ok := x.(*plan.Col)
	return ok && ref.ID == col
}

// EstimateExprDistinct is EstimateColumnDistinct for an expression.
func (e *Estimator) EstimateExprDistinct(x plan.Expr) float64 {
	if x.Type().Is(types.Bool) {
		return 2
	}
	if caseExpr, ok := x.(*plan.Case); ok {
		distinctCount := e.EstimateExprDistinct(caseExpr.Else)
		for _, when := range caseExpr.Whens {
			distinctCount += e.EstimateExprDistinct(when.Then)
		}
		return distinctCount
	}
	distinctCount := 1.0
	for col := range plan.CollectCols(x).All() {
		distinctCount *= e.EstimateColumnDistinct(col)
	}
	return min(distinctCount, maxRows)
}

// IsSorted reports whether a column is stored in order.
func (e *Estimator) IsSorted(col plan.ColID) bool {
	scan, ok := e.sources[col].(*plan.Scan)
	if !ok {
		return false
	}
	attr, stored := scan.FindAttr(col)
	return !stored || e.statistics.GetColumnStats(scan.Table, attr).Sorted
}

// EstimateSelectivity returns the estimated fraction of rows that satisfy all of conds.
func (e *Estimator) EstimateSelectivity(conds []plan.Expr) float64 {
	selectivity := 1.0
	for _, cond := range conds {
		selectivity *= e.estimateConditionSelectivity(cond)
	}
	return selectivity
}

func (e *Estimator) estimateConditionSelectivity(cond plan.Expr) float64 {
	e.columns.PollInterrupt()
	switch cond := cond.(type) {
	case *plan.And:
		return e.EstimateSelectivity(cond.Args)
	case *plan.Or:
		rejectedFraction := 1.0
		for _, arg := range cond.Args {
			rejectedFraction *= 1 - e.estimateConditionSelectivity(arg)
		}
		return 1 - rejectedFraction
	case *plan.Not:
		return max(1-e.estimateConditionSelectivity(cond.Arg), 0.01)
	case *plan.IsNull:
		return defaultNullSelectivity
	case *plan.In:
		return min(float64(len(cond.List))/e.estimateUnfilteredDistinct(cond.Arg), 1)
	case *plan.AnyElement:
		return e.estimateAnyElementSelectivity(cond)
	case *plan.Compare:
		return e.estimateComparisonSelectivity(cond)
	default:
		return defaultSelectivity
	}
}

func (e *Estimator) estimateComparisonSelectivity(c *plan.Compare) float64 {
	switch {
	case plan.CollectCols(c).IsEmpty():
		return 1
	case c.Op == function.Eq || c.Op == function.NotDistinct:
		return 1 / max(e.estimateUnfilteredDistinct(c.Left), e.estimateUnfilteredDistinct(c.Right))
	case c.Op == function.Ne || c.Op == function.Distinct:
		return 0.9
	default:
		return defaultRangeSelectivity
	}
}

// estimateUnfilteredDistinct is EstimateExprDistinct, ignoring the conditions on the column itself.
func (e *Estimator) estimateUnfilteredDistinct(x plan.Expr) float64 {
	if col, ok := x.(*plan.Col); ok {
		if scan, ok := e.sources[col.ID].(*plan.Scan); ok {
			if attr, stored := scan.FindAttr(col.ID); stored {
				return e.statistics.GetColumnStats(scan.Table, attr).DistinctCount
			}
		}
	}
	return e.EstimateExprDistinct(x)
}
