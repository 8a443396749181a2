// Package cost estimates a plan's cardinality and execution cost.
//
// A scan's filter is evaluated on a sample. The nodes above assume independence, and containment: the join key values
// of the side with fewer distinct values all occur on the other side. A unit of cost is about a nanosecond of one core;
// model.go has the constants. Start with [Estimator].
package cost

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// Estimate is the estimated cardinality and cost of a node.
type Estimate struct {
	Rows float64
	// FixedCost is the part of the cost that runtime filters cannot reduce, and VariableCost the remainder.
	FixedCost, VariableCost float64
	// ScannedRows is the number of stored rows that a runtime filter would have to test.
	ScannedRows float64
}

// Cost returns the total cost, including that of the inputs.
func (e Estimate) Cost() float64 { return e.FixedCost + e.VariableCost }

// Estimator estimates the nodes of one query. It is not safe for concurrent use.
type Estimator struct {
	columns    *plan.Columns
	statistics plan.StatisticsProvider
	nodes      map[plan.Node]Estimate
	// sources has the node that defines each column, among the nodes estimated so far.
	sources         map[plan.ColID]plan.Node
	sharedRowCounts map[plan.SharedID]float64
}

// NewEstimator returns an estimator for a query with these columns.
func NewEstimator(columns *plan.Columns, statistics plan.StatisticsProvider) *Estimator {
	return &Estimator{
		columns: columns, statistics: statistics, nodes: map[plan.Node]Estimate{}, sources: map[plan.ColID]plan.Node{},
	}
}

// EstimateRows returns the estimated row count of n.
func (e *Estimator) EstimateRows(n plan.Node) float64 { return e.EstimateNode(n).Rows }

// SetEstimate overrides the estimate of n.
func (e *Estimator) SetEstimate(n plan.Node, estimate Estimate) { e.nodes[n] = estimate }

// CopyEstimate records the estimate of original for replacement, and returns replacement.
func (e *Estimator) CopyEstimate(original, replacement plan.Node) plan.Node {
	if replacement != original {
		e.SetEstimate(replacement, e.EstimateNode(original))
	}
	return replacement
}

// SetSharedRowCount sets the row count that is estimated for the readers of the With or Recursive id.
func (e *Estimator) SetSharedRowCount(id plan.SharedID, rows float64) {
	if e.sharedRowCounts == nil {
		e.sharedRowCounts = map[plan.SharedID]float64{}
	}
	e.sharedRowCounts[id] = rows
}

// EstimateNode returns the estimate for n.
func (e *Estimator) EstimateNode(n plan.Node) Estimate {
	e.columns.PollInterrupt()
	estimate, known := e.nodes[n]
	if !known {
		estimate = e.deriveEstimate(n)
		estimate.Rows = min(estimate.Rows, maxRows)
		e.nodes[n] = estimate
	}
	return estimate
}

// Defaults for the cardinalities that have no statistics.
const (
	maxRows               = 1e30
	defaultSystemRows     = 300
	defaultGeneratedRows  = 20
	defaultIterationCount = 10
	defaultIterationRows  = 100
)

func (e *Estimator) recordSource(n plan.Node, cols ...plan.ColID) {
	for _, col := range cols {
		e.sources[col] = n
	}
}

func (e *Estimator) deriveEstimate(n plan.Node) Estimate {
	switch n := n.(type) {
	case *plan.Scan:
		return e.estimateScan(n)
	case *plan.SystemScan:
		e.recordSource(n, n.DeriveOutputs(nil).ToSlice()...)
		return Estimate{Rows: defaultSystemRows, FixedCost: 20 * defaultSystemRows}
	case *plan.Values:
		e.recordSource(n, n.Cols...)
		return Estimate{Rows: float64(len(n.Rows)), FixedCost: float64(10 * len(n.Rows))}
	case *plan.SharedScan:
		e.recordSource(n, n.Cols...)
		rows, known := e.sharedRowCounts[n.ID]
		if !known {
			rows = defaultIterationRows
		}
		return Estimate{Rows: rows, FixedCost: rows * outputRowCost}
	case *plan.With:
		def := e.EstimateNode(n.Def)
		e.SetSharedRowCount(n.ID, def.Rows)
		body := e.EstimateNode(n.Body)
		body.FixedCost += def.Cost() + def.Rows*materializeRowCost
		return body
	case *plan.Recursive:
		base := e.EstimateNode(n.Base.Input)
		e.SetSharedRowCount(n.ID, max(base.Rows, defaultIterationRows))
		step := e.EstimateNode(n.Step.Input)
		e.recordSource(n, n.Cols...)
		return Estimate{
			Rows:      base.Rows + defaultIterationCount*step.Rows,
			FixedCost: base.Cost() + defaultIterationCount*step.Cost(),
		}
	case *plan.Union:
		return e.estimateUnion(n)
	case *plan.Join:
		return e.estimateJoin(n)
	default:
		return e.estimateUnary(n, e.EstimateNode(n.Inputs()[0]))
	}
}

func (e *Estimator) estimateUnion(n *plan.Union) (sum Estimate) {
	for _, branch := range n.Branches {
		in := e.EstimateNode(branch.Input)
		sum = Estimate{
			sum.Rows + in.Rows, sum.FixedCost + in.FixedCost,
			sum.VariableCost + in.VariableCost + in.Rows*outputRowCost, sum.ScannedRows + in.ScannedRows,
		}
	}
	e.recordSource(n, n.Cols...)
	return sum
}

func (e *Estimator) estimateUnary(n plan.Node, in Estimate) Estimate {
	out := in
	switch n := n.(type) {
	case *plan.Map:
		for _, def := range n.Defs {
			e.recordSource(n, def.Col)
			out.VariableCost += in.Rows * e.EstimateExprCost(def.Expr)
		}
	case *plan.Filter:
		out.Rows = max(in.Rows*e.EstimateSelectivity(n.Conds), min(in.Rows, 1))
		out.VariableCost += in.Rows * e.EstimateExprCost(plan.CombineConjuncts(n.Conds))
	case *plan.Aggregate:
		out.Rows = 1
		if len(n.Keys) > 0 {
			out.Rows = e.EstimateDistinct(n.Input, plan.NewColSet(n.Keys...))
		}
		for _, call := range n.Calls {
			e.recordSource(n, call.Col)
		}
		out.VariableCost += in.Rows*(groupRowCost+accumulateRowCost*float64(len(n.Calls))) + out.Rows*newGroupCost
	case *plan.Sort, *plan.Window:
		out.VariableCost += in.Rows * sortRowCost
	case *plan.Limit:
		if count, ok := e.evalConstant(n.Count); ok {
			out.Rows = min(in.Rows, max(float64(count.Int), 0))
		}
		out.FixedCost, out.VariableCost = in.Cost(), 0
	case *plan.Apply:
		right := e.EstimateNode(n.Right.Query.Root)
		out.Rows = in.Rows * max(right.Rows, 1)
		out.VariableCost += in.Rows * (subPlanStartupCost + right.Cost())
	case *plan.Generate:
		out.Rows = in.Rows * e.estimateGeneratedRows(n)
		out.VariableCost += out.Rows
	}
	return out
}

func (e *Estimator) evalConstant(x plan.Expr) (types.Value, bool) {
	if x == nil || !plan.CollectCols(x).IsEmpty() || plan.GetVolatility(x) > function.Stable {
		return types.Null, false
	}
	value, err := e.statistics.Eval(x)
	return value, err == nil && !value.Null
}

func (e *Estimator) estimateGeneratedRows(n *plan.Generate) float64 {
	maxCount := 0.0
	for _, call := range n.Calls {
		e.recordSource(n, call.Cols...)
		args, known := make([]types.Value, len(call.Args)), call.Fn.CountRows != nil
		for i := 0; i < len(args) && known; i++ {
			args[i], known = e.evalConstant(call.Args[i])
		}
		if known {
			maxCount = max(maxCount, float64(call.Fn.CountRows(args)))
		} else {
			maxCount = max(maxCount, defaultGeneratedRows)
		}
	}
	return maxCount
}

// minSampledTableRows is the minimum table size for which a filter is evaluated on a sample.
const minSampledTableRows = 20

func (e *Estimator) estimateScan(n *plan.Scan) Estimate {
	for _, col := range n.Cols {
		e.recordSource(n, col.Col)
	}
	e.recordSource(n, n.RowID)
	storedRows := e.statistics.EstimateRowCount(n.Table)
	out := Estimate{ScannedRows: storedRows, FixedCost: pipelineStartupCost}
	for _, key := range n.Table.ListUniqueKeys() {
		if _, _, isKeyLookup := plan.FindLookupKeys(n, key, n.Filter); isKeyLookup {
			return Estimate{Rows: 1, FixedCost: pipelineStartupCost, ScannedRows: 1}
		}
	}
	out.Rows = e.EstimateFilteredRows(n)
	for _, cond := range n.Filter {
		out.FixedCost += storedRows * e.estimateScanFilterCost(cond, storedRows)
	}
	if n.Inverted != nil {
		out.FixedCost = min(out.FixedCost, pipelineStartupCost+out.Rows*recheckRowCost)
	}
	out.VariableCost = out.Rows * outputRowCost
	return out
}

// EstimateFilteredRows returns the estimated number of rows that pass the filter of n, which need not be in the plan.
func (e *Estimator) EstimateFilteredRows(n *plan.Scan) float64 {
	storedRows := e.statistics.EstimateRowCount(n.Table)
	rows := max(storedRows, 1)
	sampledScan := &plan.Scan{
		Table: n.Table, Cols: n.Cols, RowID: n.RowID, Inverted: n.Inverted, IndexScan: n.IndexScan,
	}
	for _, cond := range n.Filter {
		if storedRows >= minSampledTableRows && canEvaluateAtPlanTime(cond) {
			sampledScan.Filter = append(sampledScan.Filter, cond)
		} else {
			rows, sampledScan.IndexScan = rows*e.estimateConditionSelectivity(cond), nil
		}
	}
	if sampledScan.Filter != nil {
		rows *= e.sampleSelectivity(sampledScan, storedRows, e.EstimateSelectivity(sampledScan.Filter))
	}
	return max(rows, 1)
}

// canEvaluateAtPlanTime reports whether a condition can be evaluated while planning.
func canEvaluateAtPlanTime(cond plan.Expr) bool {
	return !plan.GetVolatility(cond).IsVolatile() && !plan.Contains(cond, func(x plan.Expr) bool {
		_, isSubquery := x.(*plan.Subquery)
		return isSubquery || plan.IsOuterParam(x)
	})
}

// sampleSize is the approximate number of rows that StatisticsProvider.SampleSelectivity evaluates.
const sampleSize = 2048

// sampleSelectivity returns the selectivity of n's filter on a sample. A sample with fewer than three matches only
// bounds priorSelectivity.
func (e *Estimator) sampleSelectivity(n *plan.Scan, storedRows, priorSelectivity float64) float64 {
	selectivity, ok := e.statistics.SampleSelectivity(n)
	switch {
	case !ok:
		return priorSelectivity
	case selectivity > 0 && (n.Inverted != nil || n.IndexScan != nil && 2*selectivity*sampleSize < 1):
		// The provider counts rare matches in the index.
		return selectivity
	case storedRows > sampleSize && selectivity*sampleSize < 3:
		return min(max(priorSelectivity, selectivity/2), (selectivity*sampleSize+1)/sampleSize)
	default:
		return selectivity
	}
}

// EstimateDistinct returns the estimated number of distinct combinations of cols in the rows of n.
func (e *Estimator) EstimateDistinct(n plan.Node, cols plan.ColSet) float64 {
	rows := e.EstimateRows(n)
	// Columns of one source cannot have more combinations than it has rows.
	bySource := map[plan.Node]float64{}
	var order []plan.Node
	for col := range cols.All() {
		source := e.sources[col]
		if _, seen := bySource[source]; !seen {
			bySource[source], order = 1, append(order, source)
		}
		bySource[source] *= e.EstimateColumnDistinct(col)
	}
	combinations := 1.0
	for _, source := range order {
		if source == nil {
			return rows
		}
		combinations *= min(bySource[source], e.EstimateRows(source))
	}
	return min(combinations, rows)
}
