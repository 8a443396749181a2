package rules

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// This file has the helpers of the cost-based rules that run directly before join ordering.

// rewriteTopDownByCost applies rule to each node of type N in preorder, within subqueries too, and then visits
// its replacement. rule returns nil to keep a node. Estimates that earlier passes cached are discarded.
func rewriteTopDownByCost[N plan.Node](r *Rewriter, root plan.Node, rule func(N) plan.Node) plan.Node {
	r.ResetEstimator()
	var visit func(plan.Node) plan.Node
	visit = func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.With:
			def := visit(n.Def)
			r.Estimator().SetSharedRowCount(n.ID, r.estimateRows(def))
			return n.WithInputs([]plan.Node{def, visit(n.Body)})
		case N:
			if replacement := rule(n); replacement != nil {
				return visit(replacement)
			}
		}
		return r.mapChildren(n, visit)
	}
	return visit(root)
}

// materializeInput returns a With, without a body, whose definition is input with defNames applied.
func (r *Rewriter) materializeInput(name string, input plan.Node, defNames renaming) *plan.With {
	r.features |= Withs
	return &plan.With{
		ID: r.columns.Add("", types.Int8), Name: name, Def: plan.RewriteBottomUp(input, defNames.renameNode),
	}
}

// newSharedScan returns a reader of cols from with. defNames maps cols to the definition's ids, and readerNames to the
// reader's.
func newSharedScan(with *plan.With, cols plan.ColSet, defNames, readerNames renaming) *plan.SharedScan {
	ids := cols.ToSlice()
	return &plan.SharedScan{
		ID: with.ID, Name: with.Name, Cols: mapSlice(ids, readerNames.renameCol),
		From: mapSlice(ids, defNames.renameCol),
	}
}
