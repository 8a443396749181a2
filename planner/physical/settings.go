package physical

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/rules"
)

// BuildSettingChangesFirst makes the join input that changes a setting the build side, which runs before the probe side
// starts.
//
//	WITH c AS (SELECT set_config('app.user', '3', true)) SELECT * FROM c, t WHERE t.id = current_setting('app.user')::int
//
// PostgreSQL reads the single row of c before it scans t. A lookup needs no swap, since it reads t for each row of c.
func BuildSettingChangesFirst(r *rules.Rewriter, root plan.Node) plan.Node {
	if !r.Query().ReadsChangedSettings {
		return root
	}
	c := newPhysicalPlanner(r)
	c.recordSettingChangeWiths(root)
	return r.RewriteQueryBlocks(root, func(block plan.Node) plan.Node {
		block = plan.RewriteBottomUp(block, c.swapToBuildSettingChange)
		c.estimator.EstimateNode(block)
		return block
	})
}

// recordSettingChangeWiths records the Withs in root and its subqueries whose definition changes a setting.
func (c *physicalPlanner) recordSettingChangeWiths(root plan.Node) {
	plan.Walk(root, func(n plan.Node) {
		if with, ok := n.(*plan.With); ok && c.changesSettingOnce(with.Def) {
			c.settingChangeWiths.Add(with.ID)
		}
		for _, subquery := range plan.ListSubqueries(n) {
			c.recordSettingChangeWiths(subquery.Root)
		}
	})
}

func (c *physicalPlanner) swapToBuildSettingChange(n plan.Node) plan.Node {
	j, ok := n.(*plan.Join)
	if !ok || j.Index != nil {
		return n
	}
	kind, canSwap := mirroredKinds[j.Kind]
	if !canSwap || !c.changesSettingOnce(j.Left) || c.changesSettingOnce(j.Right) {
		return n
	}
	return &plan.Join{Kind: kind, Left: j.Right, Right: j.Left, On: j.On, IsDisjunctive: j.IsDisjunctive}
}

// changesSettingOnce reports whether root, or a With that it reads, has a node of one row that may change a setting.
func (c *physicalPlanner) changesSettingOnce(root plan.Node) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		scan, isShared := n.(*plan.SharedScan)
		found = found || isShared && c.settingChangeWiths.Has(scan.ID) ||
			plan.CountSettingChanges(n) > 0 && c.estimator.EstimateRows(n) <= 1
	})
	return found
}
