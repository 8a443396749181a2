package metrics

import "github.com/coppicedb/coppice/plan"

// Kind is a kind of operator.
type Kind uint8

// The kinds of operator.
const (
	SeqScan Kind = iota
	IndexScan
	SystemScan
	ValuesScan
	SharedScan
	HashJoin
	LookupJoin
	AsOfJoin
	NestedLoop
	ProjectSet
	Result
	Filter
	Aggregate
	Window
	Sort
	Limit
	Append
	With
	Recursive
	LockRows
	Modify
	kindCount
	// Restricted represents a whole plan that a role may not see. No such operator runs.
	Restricted = kindCount
)

// kindNames use PostgreSQL's node type names where an equivalent exists, since plan viewers recognise those.
var kindNames = [kindCount + 1]string{
	SeqScan: "Seq Scan", IndexScan: "Index Scan", SystemScan: "System Scan", ValuesScan: "Values Scan",
	SharedScan: "CTE Scan",
	HashJoin:   "Hash Join", LookupJoin: "Lookup Join", NestedLoop: "Nested Loop", ProjectSet: "ProjectSet",
	AsOfJoin: "As-Of Join", Result: "Result",
	Filter: "Filter", Aggregate: "Aggregate", Window: "WindowAgg", Sort: "Sort", Limit: "Limit", Append: "Append",
	With: "With", Recursive: "Recursive Union", LockRows: "LockRows", Modify: "ModifyTable",
	Restricted: "Restricted Plan",
}

func (k Kind) String() string { return kindNames[k] }

// IsJoin reports whether the operator matches the rows of two inputs.
func (k Kind) IsJoin() bool {
	return k == HashJoin || k == LookupJoin || k == AsOfJoin || k == NestedLoop
}

func getOperatorKind(n, parent plan.Node) Kind {
	switch n := n.(type) {
	case *plan.Scan:
		if join, ok := parent.(*plan.Join); n.Index != nil || n.Inverted != nil || n.UsesIndexScan() ||
			ok && join.IsLookup() && join.Right == n {
			return IndexScan
		}
		return SeqScan
	case *plan.Join:
		return getJoinKind(n)
	case *plan.Apply:
		return NestedLoop
	case *plan.SystemScan:
		return SystemScan
	case *plan.Values:
		return ValuesScan
	case *plan.Generate:
		return ProjectSet
	case *plan.Map:
		return Result
	case *plan.Filter:
		return Filter
	case *plan.Aggregate:
		return Aggregate
	case *plan.Window:
		return Window
	case *plan.Sort:
		return Sort
	case *plan.Limit:
		return Limit
	case *plan.Union:
		return Append
	case *plan.With:
		return With
	case *plan.SharedScan:
		return SharedScan
	case *plan.Recursive:
		return Recursive
	case *plan.LockRows:
		return LockRows
	default:
		return Modify
	}
}

func getJoinKind(n *plan.Join) Kind {
	switch {
	case n.Kind == plan.AsOf:
		return AsOfJoin
	case n.Index != nil:
		return LookupJoin
	case n.IsDisjunctive:
		return HashJoin
	}
	if keys, _ := plan.SplitKeys(append(plan.SplitConjuncts(n.Test), n.On...),
		plan.DeriveOutputs(n.Right)); len(keys) > 0 {
		return HashJoin
	}
	return NestedLoop
}
