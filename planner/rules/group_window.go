package rules

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// minPartitionRows is the minimum average partition size at which an aggregate and a join are cheaper than a sort.
const minPartitionRows = 4

// GroupWindows replaces a window over whole partitions by an aggregate and a join, which need no sort.
//
//	Window k: s = sum(x)   =>   LeftJoin k IS NOT DISTINCT FROM k2
//	  Scan t                      Scan t
//	                              Aggregate k2: s = sum(x2), Scan t
//
// Sound when every frame is the whole partition and no call depends on the row order: all rows of a
// partition then have the same result, and each row matches exactly one group, also for a NULL key.
// Counterexample: sum(x) OVER (PARTITION BY k ORDER BY y) is a running total.
func GroupWindows(r *Rewriter, root plan.Node) plan.Node {
	return rewriteTopDownByCost(r, root, r.groupWindow)
}

// groupWindow returns the replacement for n, or nil if the rule does not apply.
func (r *Rewriter) groupWindow(n *plan.Window) plan.Node {
	grouped := &plan.Aggregate{Keys: n.Partition}
	for _, call := range n.Calls {
		if call.Aggregate == nil || call.Aggregate.OrderSensitive || !coversPartition(call.Frame) {
			return nil
		}
		grouped.Calls = append(grouped.Calls, plan.AggregateCall{
			Col: call.Col, Fn: call.Aggregate, Args: call.Args, Filter: call.Filter,
		})
	}
	keys, rows := plan.NewColSet(n.Partition...), r.estimateRows(n.Input)
	if len(n.Order) > 0 || keys.Len() < len(n.Partition) || plan.GetTreeVolatility(n).IsVolatile() ||
		rows < minSplitRows || rows < minPartitionRows*r.Estimator().EstimateDistinct(n.Input, keys) {
		return nil
	}
	r.recordRewrite("group_window")
	r.features |= Joins | Aggregates
	outputs := plan.DeriveOutputs(n.Input)
	rightNames := r.allocateRenaming(outputs.ToSlice())
	join := &plan.Join{Kind: plan.Left, Left: n.Input}
	for _, key := range n.Partition {
		join.On = append(join.On,
			newCompare(function.NotDistinct, r.newColRef(key), r.newColRef(rightNames.renameCol(key))))
	}
	// A second scan is cheaper than materializing the scan's rows.
	if scan, ok := n.Input.(*plan.Scan); ok && !plan.HasSubqueries(scan) {
		grouped.Input = rightNames.renameNode(scan)
		join.Right = rightNames.renameNode(grouped)
		return &plan.Fence{Input: join, OriginalInput: scan}
	}
	defNames := r.allocateRenaming(outputs.ToSlice())
	with := r.materializeInput("window", n.Input, defNames)
	grouped.Input = newSharedScan(with, plan.CollectMentionedCols(grouped).Intersect(outputs), defNames, rightNames)
	join.Left = newSharedScan(with, outputs, defNames, nil)
	join.Right = rightNames.renameNode(grouped)
	with.Body = join
	return &plan.Fence{Input: with, OriginalInput: n.Input}
}

// coversPartition reports whether f includes the whole partition of a window without ORDER BY, whose rows are all
// peers.
func coversPartition(f plan.Frame) bool {
	reachesEnd := func(b plan.FrameBound) bool {
		return b.Kind == plan.Unbounded || b.Kind == plan.CurrentRow && f.Unit != plan.RowsFrame
	}
	return reachesEnd(f.Start) && reachesEnd(f.End) && f.Exclude == plan.ExcludeNothing
}
