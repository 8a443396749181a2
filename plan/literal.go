package plan

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
)

// LiteralAssumptions collects the conditions on the values of auto-parameterized literals under which a plan equals the
// plan of the literal text. The plan cache tests them before each execution.
//
// One goroutine binds and optimises the query and then calls Close. The plan can be shared only after that.
type LiteralAssumptions struct {
	// Conditions read no column and must be true.
	Conditions []Expr
	// DistinctPairs are the literal parameters and constants that [Equal] has reported as different.
	DistinctPairs [][2]Expr
	// RequiredValues are the literal parameters whose values a rule would have used. They must not be parameterized.
	RequiredValues []Expr
	isClosed       bool
}

// Close ends the collection. Later optimisations of the query, such as that of a recheck, make no assumptions.
func (a *LiteralAssumptions) Close() { a.isClosed = true }

// IsLiteralParam reports whether e is a parameter that replaces a literal of the statement's text.
func IsLiteralParam(e Expr) bool {
	param, ok := e.(*Param)
	return ok && param.Assumptions != nil
}

// findOpenAssumptions returns nil unless e is a literal parameter whose assumptions are still being collected.
func findOpenAssumptions(e Expr) *LiteralAssumptions {
	if param, ok := e.(*Param); ok && param.Assumptions != nil && !param.Assumptions.isClosed {
		return param.Assumptions
	}
	return nil
}

// AssumeTrue records cond as an assumption, if it would be a constant in the plan of the literal text and contains a
// literal parameter. It reports whether it did, in which case the caller may treat cond as TRUE.
func AssumeTrue(cond Expr) bool {
	var assumptions *LiteralAssumptions
	Contains(cond, func(e Expr) bool {
		assumptions = findOpenAssumptions(e)
		return assumptions != nil
	})
	if assumptions == nil || !DependsOnLiteralsOnly(cond, isImmutableCall) {
		return false
	}
	assumptions.Conditions = append(assumptions.Conditions, cond)
	return true
}

func isImmutableCall(call *Call) bool { return call.Fn.Volatility == function.Immutable }

// DependsOnLiteralsOnly reports whether the inputs of e are constants and literal parameters, and all its calls satisfy
// isFoldable.
func DependsOnLiteralsOnly(e Expr, isFoldable func(*Call) bool) bool {
	return !Contains(e, func(e Expr) bool {
		switch e := e.(type) {
		case *Call:
			return !isFoldable(e)
		case *Param:
			return e.Assumptions == nil
		case *Subquery:
			return true
		}
		return false
	}) && CollectCols(e).IsEmpty()
}

// RequireValuesToCompare records that a rule would have compared the values of leaves with each other. It records
// nothing if they are all the same parameter, since the outcome then does not depend on the value.
func RequireValuesToCompare(leaves []Expr) {
	if !slices.ContainsFunc(leaves, func(leaf Expr) bool { return !hasEqualOperator(leaves[0], leaf) }) {
		return
	}
	for _, leaf := range leaves {
		if assumptions := findOpenAssumptions(leaf); assumptions != nil {
			assumptions.RequiredValues = append(assumptions.RequiredValues, leaf)
		}
	}
}

// MatchParameterizedList returns the array constructor of "x = ANY (ARRAY[...])" if it has one dimension and contains a
// literal parameter, and otherwise nil.
func (e *AnyElement) MatchParameterizedList() *Call {
	test, isCompare := e.Test.(*Compare)
	array, isCall := e.Array.(*Call)
	if !isCompare || test.Op != function.Eq || !isCall || array.Fn.Name != "array_construct" {
		return nil
	}
	if array.Args[0].Type().IsArray() || !Contains(array, IsLiteralParam) {
		return nil
	}
	return array
}

// assumeDistinct records that two leaves of one type were compared, if their values could be equal in a literal text.
func assumeDistinct(a, b Expr) {
	assumptions, other := findOpenAssumptions(a), b
	if assumptions == nil {
		assumptions, other = findOpenAssumptions(b), a
	}
	if _, isConst := other.(*Const); assumptions != nil && (isConst || IsLiteralParam(other)) {
		assumptions.DistinctPairs = append(assumptions.DistinctPairs, [2]Expr{a, b})
	}
}
