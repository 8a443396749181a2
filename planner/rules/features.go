package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// Features is a bitset of the constructs that a plan may contain. It lets a small query skip the passes that cannot
// apply.
type Features uint32

// The features.
const (
	Filters Features = 1 << iota
	// FilteredMaps are calculations directly below a Filter.
	FilteredMaps
	Joins
	// ExistenceJoins are the semi, anti and mark joins, which only test whether a row has a match.
	ExistenceJoins
	Aggregates
	// DistinctAggregates are the aggregates with a call that [SplitDistinctAggregates] may rewrite.
	DistinctAggregates
	Unions
	Limits
	Withs
	Subqueries
	// NestedQueries are subqueries and lateral joins.
	NestedQueries
	// CheckedScans are the scans with CHECK constraints.
	CheckedScans
	SecurityBarriers
	// Effects are writes and volatile calls.
	Effects
	// SubPlans are the subqueries and lateral joins that run once for each outer row.
	SubPlans
	Recursions
	Windows
	// Markers are the identity calls that wrap the bodies of inlined volatile functions.
	Markers
)

// HasFeature reports whether the plan may contain any of these features.
func (r *Rewriter) HasFeature(f Features) bool { return r.features&f != 0 }

// CollectPlanFeatures recomputes the plan's features. Until it has run, the plan is assumed to have all of them.
func CollectPlanFeatures(r *Rewriter, root plan.Node) plan.Node {
	var s featureCollector
	plan.Walk(root, s.visitNode)
	r.features = s.found
	return root
}

type featureCollector struct{ found Features }

func (s *featureCollector) visitNode(n plan.Node) {
	s.found |= getNodeFeatures(n)
	plan.ForEachExpr(n, s.visitExpr)
}

func (s *featureCollector) visitExpr(e plan.Expr) {
	switch e := e.(type) {
	case *plan.Subquery:
		s.found |= Subqueries | NestedQueries
		plan.Walk(e.Root, s.visitNode)
	case *plan.SubPlan:
		s.found |= SubPlans
	case *plan.Call:
		if e.Fn.Volatility.IsVolatile() {
			s.found |= Effects
		}
		if e.Fn.Identity {
			s.found |= Markers
		}
	}
	plan.ForEachArg(e, s.visitExpr)
}

func getNodeFeatures(n plan.Node) Features {
	switch n := n.(type) {
	case *plan.Filter:
		if _, ok := n.Input.(*plan.Map); ok {
			return Filters | FilteredMaps
		}
		return Filters
	case *plan.Join:
		if n.Lateral {
			return Joins | NestedQueries
		}
		if !n.Kind.YieldsRight() {
			return Joins | ExistenceJoins
		}
		return Joins
	case *plan.Aggregate:
		if slices.ContainsFunc(n.Calls, needsDistinct) {
			return Aggregates | DistinctAggregates
		}
		return Aggregates
	case *plan.Union:
		return Unions
	case *plan.Limit:
		return Limits
	case *plan.With:
		return Withs
	case *plan.Window:
		return Windows
	case *plan.Recursive:
		return Recursions
	case *plan.CheckedScan:
		return CheckedScans
	case *plan.SecurityBarrier:
		return SecurityBarriers
	case plan.VolatileNode:
		if n.Volatility() == function.Effectful {
			return Effects
		}
	}
	return 0
}

// hasEffects reports whether n must run even if its rows are not needed.
func (r *Rewriter) hasEffects(n plan.Node) bool {
	return r.HasFeature(Effects) && r.props.MustRun(n)
}
