package rules

import "github.com/coppicedb/coppice/plan"

// ExtractChecks removes each CheckedScan from the plan, and records its single-column CHECK constraints for union
// branch pruning.
//
// Sound because a CheckedScan yields its input unchanged.
func ExtractChecks(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if checked, ok := n.(*plan.CheckedScan); ok {
			r.recordChecks(checked.Conds)
			return checked.Input
		}
		return n
	})
}

func (r *Rewriter) recordChecks(conds []plan.Expr) {
	for _, check := range r.simplifyChecks(conds) {
		if cols := plan.CollectCols(check).ToSlice(); len(cols) == 1 && isRepeatable(check) {
			if r.checks == nil {
				r.checks = map[plan.ColID][]plan.Expr{}
			}
			r.checks[cols[0]] = append(r.checks[cols[0]], check)
		}
	}
}

// simplifyChecks splits conds at their ANDs, keeping the difference between FALSE and NULL.
func (r *Rewriter) simplifyChecks(conds []plan.Expr) []plan.Expr {
	return plan.SplitConjuncts(r.simplifyExpr(plan.CombineConjuncts(conds)))
}
