package planner

import "github.com/coppicedb/coppice/planner/rules"

// Options configures planning. The zero value enables every optimisation. It is comparable, so it can be part of a
// cache key.
type Options struct {
	// Disabled is the union of the Bits of the switches that are off.
	Disabled rules.Switches
	// TrustDeclarations prunes joins by their declared cardinality, without verifying it against the data.
	TrustDeclarations bool
	// DistrustConstraints plans for a snapshot that may violate the constraints of its tables.
	DistrustConstraints bool
	// PreferIndexes reads through an index wherever one applies, regardless of cost.
	PreferIndexes bool
	// IsCursor plans for a client that may fetch only the first rows.
	IsCursor bool
	// Check verifies the plan after every pass. It is for tests.
	Check bool
	// isExact disables speculative plans.
	isExact bool
}

// Switch is an optimisation that can be disabled.
type Switch struct {
	Name        string
	Bit         rules.Switches
	Description string
}

// ListSwitches lists the optimisations.
func ListSwitches() []Switch {
	return []Switch{
		{"simplification", rules.Simplification, "Folds constants and simplifies expressions, aggregates and sorts."},
		{"column_pruning", rules.ColumnPruning, "Narrows scans to the columns that are used."},
		{"join_pruning", rules.JoinPruning, "Drops unused joins that can neither lose nor repeat a row."},
		{"union_pruning", rules.UnionPruning, "Drops the union branches that a filter contradicts."},
		{"filter_pushdown", rules.FilterPushdown, "Moves conditions towards the scans."},
		{"filter_inference", rules.FilterInference,
			"Derives further conditions from equalities, ORs and the readers of a CTE."},
		{"join_simplification", rules.JoinSimplification,
			"Turns outer joins and subqueries into kinds of join that are cheaper."},
		{"self_join_elimination", rules.SelfJoinElimination, "Turns a self-join on a key into one scan."},
		{"calculation_pullup", rules.CalculationPullup, "Moves calculations above joins, outer ones included."},
		{"limit_pushdown", rules.LimitPushdown, "Moves top-N and LIMIT below calculations, to-one joins and unions."},
		{"aggregate_pushdown", rules.AggregatePushdown, "Aggregates before joins and within union branches."},
		{"group_key_reduction", rules.GroupKeyReduction, "Groups only by the keys that no others determine."},
		{"join_reordering", rules.JoinReordering, "Orders joins by cost."},
		{"join_indexes", rules.JoinIndexes, "Joins by index lookup."},
		{"semi_join_reduction", rules.SemiJoinReduction,
			"Passes the keys of one side of a join to the scans of the other."},
		{"function_unfolding", rules.FunctionInlining,
			"Inlines user functions. When it is off, every call is interpreted."},
		{"apply_by_cost", rules.ApplyByCost,
			"Runs a correlated subquery once for each outer row where that is cheaper than a join."},
		{"index_scans", rules.IndexScans, "Reads ranges, orders and extremes from declared indexes."},
		{"as_of_joins", rules.AsOfJoins, "Finds the nearest rows for a correlated LIMIT, min or max by binary search."},
		{"disjunctive_joins", rules.DisjunctiveJoins, "Joins on each arm of an OR, and on each element of an array."},
	}
}
