package rules

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// GroupExists rewrites the Mark join of an EXISTS with few outer rows into a left join. A Mark join must build on its
// right input, whereas a left join can build on the few outer rows and apply a runtime filter to the right input.
//
//	MarkJoin m: l.oid = o.id        Map m = l.oid IS NOT NULL
//	  Scan o                   =>     LeftJoin l.oid = o.id
//	  Scan l                            Scan o
//	                                    Aggregate l.oid, Scan l
//
// Sound when the conditions read the right input only through equality keys, since at most one group then matches.
func GroupExists(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if j, ok := n.(*plan.Join); ok && j.Kind == plan.Mark && j.Test == nil &&
			allMatch(j.On, isInfallibleAndStable) {
			return r.groupExists(j)
		}
		return n
	})
}

func (r *Rewriter) groupExists(j *plan.Join) plan.Node {
	rightCols := r.getOutputs(j.Right)
	keys := plan.CollectCols(j.On...).Intersect(rightCols).ToSlice()
	if len(keys) == 0 || !allMatch(j.On, func(cond plan.Expr) bool {
		_, _, isKey := r.matchEquality(cond, rightCols)
		return isKey || !readsAny(cond, rightCols)
	}) {
		return j
	}
	if hasIndexOn(j.Right, keys) || r.estimateRows(j.Left)*smallSideRatio > r.estimateGroups(j.Right, keys) {
		return j
	}
	r.recordRewrite("group_exists")
	left := &plan.Join{Kind: plan.Left, Left: j.Left, Right: &plan.Aggregate{Input: j.Right, Keys: keys}, On: j.On}
	return addDefs(left, plan.Def{Col: j.Mark, Expr: newIsNotNull(r.newColRef(keys[0]))})
}

// hasIndexOn reports whether n is a scan of a table with an index or foreign key whose first column is in cols.
func hasIndexOn(n plan.Node, cols []plan.ColID) bool {
	scan, ok := n.(*plan.Scan)
	if !ok {
		return false
	}
	startsWithKey := func(attrs []catalog.Attr) bool {
		col, read := scan.FindColumn(attrs[0])
		return read && slices.Contains(cols, col)
	}
	return slices.ContainsFunc(scan.Table.Indexes, func(index *catalog.Index) bool {
		return startsWithKey(index.Attrs)
	}) ||
		slices.ContainsFunc(scan.Table.ForeignKeys, func(key *catalog.ForeignKey) bool {
			return startsWithKey(key.Attrs)
		})
}
