package rules

import "github.com/coppicedb/coppice/plan"

// BatchLocks lets a LockRows lock a batch of rows at a time, if no node above it can stop early or observe the locking
// order.
//
// Sound because every input row is then locked in either case. Counterexample: below LIMIT 1, a batch
// would lock rows that PostgreSQL leaves unlocked.
func BatchLocks(_ *Rewriter, root plan.Node) plan.Node { return markBatchedLocks(root) }

func markBatchedLocks(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.LockRows:
		batched := *n
		batched.Batched = true
		return &batched
	case *plan.With:
		if body := markBatchedLocks(n.Body); body != n.Body {
			return n.WithInputs([]plan.Node{n.Def, body})
		}
	case *plan.Map, *plan.Filter, *plan.Sort, *plan.Aggregate, *plan.SecurityBarrier:
		if !plan.GetNodeVolatility(n).IsVolatile() {
			return plan.MapInputs(n, markBatchedLocks)
		}
	}
	return n
}
