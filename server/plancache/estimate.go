package plancache

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// recordingStatistics records the estimates that depend on the values of literal parameters.
type recordingStatistics struct {
	plan.StatisticsProvider
	// evaluated has the expressions, such as a LIMIT, whose values the estimator has read.
	evaluated []plan.Expr
	estimates []sampledEstimate
}

func (s *recordingStatistics) Eval(e plan.Expr) (types.Value, error) {
	s.evaluated = append(s.evaluated, e)
	return s.StatisticsProvider.Eval(e)
}

func (s *recordingStatistics) SampleSelectivity(scan *plan.Scan) (selectivity float64, ok bool) {
	selectivity, ok = s.StatisticsProvider.SampleSelectivity(scan)
	if slices.ContainsFunc(scan.Filter, func(cond plan.Expr) bool { return plan.Contains(cond, plan.IsLiteralParam) }) {
		s.estimates = append(s.estimates, sampledEstimate{scan, selectivity})
	}
	return selectivity, ok
}

// minSampledCost is the plan cost, in about nanoseconds, from which sampling a filter adds little to an execution.
const minSampledCost = 1e6

// dependsOnEstimates reports whether row estimates can influence the plan or the engine's algorithms. They cannot for a
// single pipeline, whose access path depends on distinct counts or is chosen again by each execution. In a costly one,
// they still determine whether an expression is evaluated once for each distinct value.
func dependsOnEstimates(boundRoot plan.Node, query *plan.Query) bool {
	result := query.Estimates[query.Root].Cost >= minSampledCost
	plan.Walk(boundRoot, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan, *plan.SystemScan, *plan.Values, *plan.Filter, *plan.Map, *plan.Sort, *plan.Limit,
			*plan.SecurityBarrier, *plan.CheckedScan, plan.Write:
		case *plan.Aggregate:
			result = result || len(n.Keys) > 0 || slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool {
				return call.Distinct
			})
		default:
			result = true
		}
		result = result || plan.HasSubqueries(n)
	})
	return result
}

// minSampledRowCount is the number of rows for which one costly call takes about minSampledCost.
const minSampledRowCount = 80_000

// mayNeedLookupTables reports whether other parameter values could make a cheap single-pipeline query evaluate a costly
// call for many rows. The engine evaluates it once for each distinct value only if the row estimate is high.
func mayNeedLookupTables(query *plan.Query, statistics plan.StatisticsProvider) bool {
	var hasLargeScan, hasCostlyCall, hasLimit bool
	plan.Walk(query.Root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			isKeyLookup := slices.ContainsFunc(n.Table.ListUniqueKeys(), func(key []catalog.Attr) bool {
				return slices.Equal(key, n.Index)
			})
			hasLargeScan = hasLargeScan || !isKeyLookup && statistics.EstimateRowCount(n.Table) >= minSampledRowCount
		case *plan.Limit:
			hasLimit = true
		case *plan.Map, *plan.Aggregate:
			plan.ForEachExpr(n, func(e plan.Expr) {
				hasCostlyCall = hasCostlyCall || plan.Contains(e, isCostlyCallOnColumn)
			})
		}
	})
	return hasLargeScan && hasCostlyCall && !hasLimit
}

func isCostlyCallOnColumn(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && !call.Fn.Cheap && !plan.CollectCols(call).IsEmpty()
}
