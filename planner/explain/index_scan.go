package explain

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/plan"
)

func (d *describer) describeIndexScan(out *Node, n *plan.Scan) {
	access, direction := n.IndexScan, "Forward"
	if !slices.ContainsFunc(access.Ranges, func(r *plan.IndexRange) bool { return !r.IsBackward }) {
		direction = "Backward"
		out.Title += " Backward"
	}
	names := strings.Join(slices.Compact(formatEach(access.Ranges, func(r *plan.IndexRange) string {
		return r.Definition.Index.Name
	})), ", ")
	out.Title += " using " + names
	out.Keys = append(out.Keys, Detail{"Scan Direction", direction}, Detail{"Index Name", names})
	out.addRelation(n.Table, n.Alias)
	out.addDetail("Index Cond", d.formatConditions(access.Conds))
	out.addDetail("Filter", d.formatConditions(access.Residual))
}

// findPresortedKeys returns the keys of n by which an index scan orders its input.
func findPresortedKeys(n *plan.Sort) []plan.SortKey {
	for input := n.Input; ; input = input.Inputs()[0] {
		if scan, isScan := input.(*plan.Scan); isScan && scan.IndexScan != nil {
			return scan.IndexScan.Order
		}
		if _, isSort := input.(*plan.Sort); isSort || len(input.Inputs()) == 0 {
			return nil
		}
	}
}
