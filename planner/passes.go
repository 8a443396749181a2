package planner

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/physical"
	"github.com/coppicedb/coppice/planner/rules"
)

// pass is a row of the pass table.
type pass struct {
	name  string
	run   rules.Pass
	stage stage
	// option disables the pass if one of its switches is off. A pass without one is required.
	option rules.Switches
	// fused has the switches of the rules that share this pass's traversal, because they need its state or enable
	// its next step. Each disables only its rule. A test checks that every switch is in the table.
	fused rules.Switches
	// needs, if set, skips the pass for a plan that has none of these features.
	needs rules.Features
	// isCleanup skips the pass if the previous cleanup has left it nothing to do.
	isCleanup bool
	// after names a pass that must run earlier. A test checks it.
	after string
}

// stage is a consecutive range of passes.
type stage uint8

const (
	logicalStage stage = iota
	// physicalStage chooses how the plan runs. It includes the rewrites that only select an algorithm, or depend on the
	// join order.
	physicalStage
)

// nestedFeatures has the features of a plan that is more than a filter on one table, so that rewriting it can leave
// columns unused.
const nestedFeatures = rules.FilteredMaps | rules.Joins | rules.Unions | rules.Aggregates | rules.Withs | rules.Subqueries

// branchingFeatures has the features of a plan in which one cleanup can enable another, by removing an input.
const branchingFeatures = rules.Joins | rules.Unions | rules.Withs

// The rules that are fused into a traversal.
const (
	// pruningRules drop unused columns, sorts and joins.
	pruningRules = rules.ColumnPruning | rules.Simplification | rules.JoinPruning
	// pushdownRules simplify outer joins, prune union branches and derive conditions, using the predicates that are
	// pushed down.
	pushdownRules = rules.JoinSimplification | rules.UnionPruning | rules.FilterInference
	// joinSearchRules are the choices that join ordering costs together.
	joinSearchRules = rules.JoinReordering | rules.JoinIndexes | rules.IndexScans | rules.DisjunctiveJoins
)

var passes = []pass{
	{name: "drop constraints", run: rules.DropConstraints},
	// Pruning runs early, so that the unused part of a large model costs a single traversal.
	{name: "prune", run: rules.Prune, fused: pruningRules, after: "drop constraints"},
	{name: "collect features", run: rules.CollectPlanFeatures},
	{name: "drop condition markers", run: rules.DropConditionMarkers, needs: rules.Markers, after: "collect features"},
	{name: "batch locks", run: rules.BatchLocks, needs: rules.Effects, after: "collect features"},
	{name: "plan rechecks", run: rules.PlanRechecks, needs: rules.Effects, after: "collect features"},
	{name: "mark effectful readers", run: rules.MarkEffectfulReaders, needs: rules.Effects, after: "plan rechecks"},
	{name: "group set operations", run: rules.GroupSetOperations, needs: rules.ExistenceJoins,
		after: "collect features"},
	{name: "choose evaluation", run: rules.ChooseEvaluation, after: "collect features"},
	{name: "extract checks", run: rules.ExtractChecks, needs: rules.CheckedScans, after: "plan rechecks"},
	{name: "drop barriers", run: rules.DropBarriers, needs: rules.SecurityBarriers, after: "extract checks"},
	{name: "simplify", run: rules.Simplify, option: rules.Simplification},
	// Simplification factors equalities out of ORs.
	{name: "reduce outer rows", run: rules.ReduceOuterRows, needs: rules.NestedQueries, after: "simplify"},
	{name: "choose apply", run: rules.ChooseApply, fused: rules.ApplyByCost, needs: rules.NestedQueries,
		after: "reduce outer rows"},
	{name: "decorrelate", run: rules.Decorrelate, fused: rules.AsOfJoins, needs: rules.NestedQueries,
		after: "choose apply"},
	{name: "flatten", run: rules.Flatten, after: "decorrelate"},
	{name: "push filters", run: rules.PushFilters, option: rules.FilterPushdown, fused: pushdownRules,
		needs: rules.Filters | nestedFeatures, after: "decorrelate"},
	{name: "simplify aggregates", run: rules.SimplifyAggregates, option: rules.Simplification, needs: rules.Aggregates},
	// Predicate pushdown has turned WHERE into join conditions.
	{name: "prune joins", run: cleanupPlan, fused: pruningRules, needs: nestedFeatures, isCleanup: true,
		after: "push filters"},
	{name: "compare with extremes", run: rules.CompareWithExtremes, option: rules.JoinSimplification,
		needs: rules.ExistenceJoins, after: "push filters"},
	{name: "pull up calculations", run: rules.PullUpCalculations, option: rules.CalculationPullup, needs: rules.Joins,
		after: "push filters"},
	{name: "merge self-joins", run: rules.MergeSelfJoins, option: rules.SelfJoinElimination, needs: rules.Joins,
		after: "pull up calculations"},
	{name: "share aggregates", run: rules.ShareAggregates, option: rules.AggregatePushdown, needs: rules.Withs,
		after: "simplify aggregates"},
	{name: "push aggregates", run: rules.PushAggregates, option: rules.AggregatePushdown, needs: rules.Aggregates,
		after: "simplify aggregates"},
	{name: "reduce group keys", run: rules.ReduceGroupKeys, option: rules.GroupKeyReduction, needs: rules.Aggregates,
		after: "push aggregates"},
	{name: "share arguments", run: rules.ShareArguments, option: rules.Simplification, needs: rules.Aggregates,
		after: "push aggregates"},
	{name: "push limits", run: rules.PushLimits, option: rules.LimitPushdown, needs: rules.Limits,
		after: "push aggregates"},
	{name: "infer filters", run: rules.InferFilters, option: rules.FilterPushdown | rules.FilterInference,
		fused: pushdownRules,
		needs: rules.Joins, after: "push limits"},
	{name: "group exists", run: rules.GroupExists, option: rules.JoinSimplification, needs: rules.ExistenceJoins,
		after: "infer filters"},
	{name: "inline expanding CTEs", run: rules.InlineExpandingCTEs, option: rules.SemiJoinReduction,
		needs: rules.Withs, after: "infer filters"},
	{name: "clean up", run: cleanupPlan, fused: pruningRules, needs: nestedFeatures, isCleanup: true},
	{name: "seal barriers", run: rules.SealBarriers, needs: rules.SecurityBarriers, after: "infer filters"},

	// These two materialize their input, so its unused columns must have been pruned.
	{stage: physicalStage, name: "group windows", run: rules.GroupWindows, option: rules.AggregatePushdown,
		needs: rules.Windows, after: "clean up"},
	{stage: physicalStage, name: "split distinct", run: rules.SplitDistinctAggregates, needs: rules.DistinctAggregates,
		after: "clean up"},
	{stage: physicalStage, name: "order joins", run: physical.OrderJoins, fused: joinSearchRules,
		after: "split distinct"},
	{stage: physicalStage, name: "round bounds", run: rules.RoundBounds, option: rules.Simplification,
		needs: rules.Joins, after: "order joins"},
	{stage: physicalStage, name: "build setting changes first", run: physical.BuildSettingChangesFirst,
		needs: rules.Joins, after: "order joins"},
	{stage: physicalStage, name: "add runtime filters", run: physical.AddRuntimeFilters,
		option: rules.SemiJoinReduction,
		needs:  rules.Joins, after: "build setting changes first"},
	{stage: physicalStage, name: "choose index scans", run: physical.ChooseIndexScans, option: rules.IndexScans,
		after: "add runtime filters"},
	{stage: physicalStage, name: "record estimates", run: physical.RecordEstimates, after: "choose index scans"},
}

// cleanupPlan removes the aliases and unused nodes that other rules leave, and recomputes the plan's features.
func cleanupPlan(r *rules.Rewriter, root plan.Node) plan.Node {
	return rules.CollectPlanFeatures(r, rules.Prune(r, rules.Flatten(r, root)))
}
