package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// maxInlinedReaders bounds the growth of the plan.
const maxInlinedReaders = 4

// InlineExpandingCTEs replaces each reader of a With that yields more rows than it scans, as a many-to-many join does,
// by a copy of the definition. Materializing those rows costs more than recomputing them, and a copy can use the
// runtime filters of its reader's joins.
//
// It runs after predicate pushdown, so the readers' filters stay above the copies. Join conditions could be moved into
// a copy, and so must be infallible.
func InlineExpandingCTEs(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		with, ok := n.(*plan.With)
		if !ok || r.HasFeature(SubPlans) || !r.expandsRowCount(with.Def) || !r.canInlineCTE(with) {
			return n
		}
		r.recordRewrite("copy_with")
		return r.rewriteBottomUp(with.Body, func(n plan.Node) plan.Node {
			reader, ok := n.(*plan.SharedScan)
			if !ok || reader.ID != with.ID {
				return n
			}
			def, names := r.duplicatePlan(with.Def)
			return r.addAliases(def, mapSlice(reader.From, names.renameCol), reader.Cols)
		})
	})
}

// expandsRowCount reports whether def consists of scans, joins, Maps and filters, and yields more than twice the rows
// that it scans.
func (r *Rewriter) expandsRowCount(def plan.Node) bool {
	scannedRows, isSelectProjectJoin := 0.0, true
	r.walkPlan(def, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			scannedRows += r.statistics.EstimateRowCount(n.Table)
		case *plan.Join, *plan.Map, *plan.Filter:
		default:
			isSelectProjectJoin = false
		}
	})
	return isSelectProjectJoin && !plan.GetTreeVolatility(def).IsVolatile() && r.estimateRows(def) > 2*scannedRows
}

func (r *Rewriter) canInlineCTE(with *plan.With) bool {
	readerCount, isBlocked := 0, false
	r.walkPlan(with.Body, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.SharedScan:
			if n.ID == with.ID {
				readerCount++
			}
		case *plan.Join:
			isBlocked = isBlocked || slices.ContainsFunc(n.On, plan.CanFail)
		case *plan.Recursive: // it would recompute the copy in each iteration
			isBlocked = true
		}
	})
	return readerCount <= maxInlinedReaders && !isBlocked
}
