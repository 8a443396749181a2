package plancache

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// parameterizedPlan is a plan with parameters for some of a shape's literals, and the conditions under which it equals
// the plan of the literal text. It is immutable.
type parameterizedPlan struct {
	key BindKey
	// binding stores the optimised plan. It has no parameters if every literal is a key literal.
	binding     *Binding
	keyLiterals []keyLiteral
	// The first parameters are parsed from sources. The others are the values of foldedExprs, which the planner would
	// compute by constant folding.
	sources     []literalSource
	foldedExprs []plan.Expr
	assumptions plan.LiteralAssumptions
	estimates   []sampledEstimate
	// attemptCount is the number of plannings that the analysis took.
	attemptCount int
}

// keyLiteral is a literal that is not parameterized, with the value that it must have.
type keyLiteral struct {
	index int
	value string
}

// literalSource identifies the literal of a parameter. isNegated includes the minus sign that directly precedes it.
type literalSource struct {
	index     int
	isNegated bool
}

// sampledEstimate is the selectivity of a scan's filter, which has parameters, for the values at planning time.
type sampledEstimate struct {
	scan        *plan.Scan
	selectivity float64
}

func (p *parameterizedPlan) hasKeyLiteral(index int) bool {
	return slices.ContainsFunc(p.keyLiterals, func(k keyLiteral) bool { return k.index == index })
}

func (p *parameterizedPlan) matchesKeyLiterals(literals []parser.Literal) bool {
	return !slices.ContainsFunc(p.keyLiterals, func(k keyLiteral) bool { return literals[k.index].Value != k.value })
}

// findViolation computes the folded parameters into values, and tests the assumptions. It returns the expressions of
// the first folding that fails or yields NULL, or of the first assumption that is false, and nil if there is none.
func (p *parameterizedPlan) findViolation(values []types.Value, statistics plan.StatisticsProvider) []plan.Expr {
	for i, e := range p.foldedExprs {
		value, err := statistics.Eval(e)
		if err != nil || value.Null {
			return []plan.Expr{e}
		}
		values[len(p.sources)+i] = value
	}
	for _, pair := range p.assumptions.DistinctPairs {
		left, _ := getLeafValue(pair[0], values)
		right, _ := getLeafValue(pair[1], values)
		if left.IsIdentical(right) {
			return []plan.Expr{pair[0], pair[1]}
		}
	}
	for _, cond := range p.assumptions.Conditions {
		if !isTrue(cond, values, statistics) {
			return []plan.Expr{cond}
		}
	}
	return nil
}

// getLeafValue returns the value of a constant or a literal parameter.
func getLeafValue(e plan.Expr, values []types.Value) (_ types.Value, isLeaf bool) {
	switch e := e.(type) {
	case *plan.Const:
		return e.Value, true
	case *plan.Param:
		return values[e.Index], true
	}
	return types.Null, false
}

// isTrue compares two leaves directly, which costs far less than compiling cond.
func isTrue(cond plan.Expr, values []types.Value, statistics plan.StatisticsProvider) bool {
	if compare, ok := cond.(*plan.Compare); ok && compare.Op.IsStrict() {
		left, isLeftLeaf := getLeafValue(compare.Left, values)
		right, isRightLeaf := getLeafValue(compare.Right, values)
		if isLeftLeaf && isRightLeaf {
			return !left.Null && !right.Null && compare.Op.MatchesOrder(compare.Left.Type().Compare(left, right))
		}
	}
	value, err := statistics.Eval(cond)
	return err == nil && value == types.NewBoolValue(true)
}

const (
	// maxEstimateRatio is the factor by which a scan's estimated row count may differ from that at planning time.
	maxEstimateRatio = 1.5
	// samplingError is the selectivity of three rows in a sample of 2,048, below which a sample gives only an upper
	// bound.
	samplingError = 3.0 / 2048
)

// matchesEstimates samples the filters again, and reports whether each estimate is close to that at planning time.
func (p *parameterizedPlan) matchesEstimates(statistics plan.StatisticsProvider) bool {
	for _, estimate := range p.estimates {
		selectivity, _ := statistics.SampleSelectivity(estimate.scan)
		tolerance := max(samplingError, negligibleRowCount/max(statistics.EstimateRowCount(estimate.scan.Table), 1))
		if !isWithinFactor(selectivity, estimate.selectivity, maxEstimateRatio, tolerance) {
			return false
		}
	}
	return true
}
