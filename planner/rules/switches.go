package rules

// Switches is a set of optimisations. Disabling one changes performance, never the result.
type Switches uint32

// The optimisations.
const (
	Simplification Switches = 1 << iota
	ColumnPruning
	JoinPruning
	UnionPruning
	FilterPushdown
	FilterInference
	JoinSimplification
	SelfJoinElimination
	CalculationPullup
	LimitPushdown
	AggregatePushdown
	GroupKeyReduction
	JoinReordering
	JoinIndexes
	SemiJoinReduction
	FunctionInlining
	ApplyByCost
	IndexScans
	AsOfJoins
	DisjunctiveJoins
)
