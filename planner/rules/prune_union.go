package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// maxCandidates bounds the values that are tried for a column.
const maxCandidates = 32

// pushIntoUnion pushes conds into each branch, and removes the branches that contradict them.
//
//	Filter region = 'US'
//	  Union                          =>    Map region = 'US'
//	    Map region = 'US', Scan a            Scan a
//	    Map region = 'EU', Scan b
//
// A branch's literals are substituted for their columns during pushdown. The condition is then constant-folded or, if
// it has parameters, becomes a one-time filter that the engine evaluates at each execution.
func (p *predicatePushdown) pushIntoUnion(u *plan.Union, conds []plan.Expr) plan.Node {
	if !p.IsEnabled(UnionPruning) {
		return p.attachFilter(plan.MapInputs(u, p.pushFromRoot), conds)
	}
	pushed, remaining := splitPushable(mapSlice(conds, p.shareSubqueries), func(cond plan.Expr) (plan.Expr, bool) {
		return cond, isCopyable(cond)
	})
	var branches []plan.Branch
	p.branchDepth++
	for _, branch := range u.Branches {
		input := p.pushConds(branch.Input,
			mapSlice(mapSlice(pushed, p.copyReaders), newRenaming(u.Cols, branch.Cols).renameExpr), plan.ColSet{})
		if props.IsEmpty(input) {
			p.recordRewrite("prune_branch")
			p.addNote(describePlan(plan.PrunedBranch, branch.Input, "the filter contradicts it"))
		} else {
			branches = append(branches, plan.Branch{Input: input, Cols: branch.Cols})
		}
	}
	p.branchDepth--
	switch len(branches) {
	case 0:
		return p.newEmptyRelation(u)
	case 1:
		return p.attachFilter(p.addAliases(branches[0].Input, branches[0].Cols, u.Cols), remaining)
	}
	return p.attachFilter(&plan.Union{Branches: branches, Cols: u.Cols}, remaining)
}

// shareSubqueries moves the subqueries of e into CTEs at the root of the plan, so that each branch can read their
// values.
func (p *predicatePushdown) shareSubqueries(e plan.Expr) plan.Expr {
	if _, perRow := e.(*plan.SubPlan); perRow {
		return e
	}
	sub, ok := e.(*plan.Subquery)
	if !ok {
		return plan.MapArgs(e, p.shareSubqueries)
	}
	if isVolatile(sub) || !plan.FindOuterInputs(plan.WrapInNode(sub)).IsEmpty() {
		return e
	}
	value := p.newDef("value", sub)
	with := &plan.With{
		ID: p.columns.Add("subquery", types.Void), Name: "subquery", Def: addDefs(plan.NewSingleRow(), value),
	}
	p.shared = append(p.shared, with)
	reader := &plan.SharedScan{
		ID: with.ID, Name: with.Name, Cols: []plan.ColID{p.columns.AddCopy(value.Col)}, From: []plan.ColID{value.Col},
	}
	return &plan.Subquery{Kind: plan.ScalarSubquery, Root: reader, Result: p.newColRef(reader.Cols[0])}
}

// isCopyable is isRepeatable, but also allows subqueries that only read a CTE.
func isCopyable(e plan.Expr) bool {
	return !isVolatile(e) && !plan.Contains(e, func(e plan.Expr) bool {
		sub, ok := e.(*plan.Subquery)
		if !ok {
			return false
		}
		_, isReader := sub.Root.(*plan.SharedScan)
		return !isReader || sub.Result != nil && hasSubquery(sub.Result)
	})
}

// copyReaders copies the subqueries of a copyable expression with new column ids.
func (p *predicatePushdown) copyReaders(e plan.Expr) plan.Expr {
	if sub, ok := e.(*plan.Subquery); ok {
		root, names := p.duplicatePlan(sub.Root)
		return plan.MapArgs(sub.WithRoot(root), names.renameExpr)
	}
	return plan.MapArgs(e, p.copyReaders)
}

// columnConstraints holds the predicates on one column of a scan's rows.
type columnConstraints struct {
	col *plan.Col
	// conds are true, and checks are true or NULL.
	conds, checks []plan.Expr
}

// deriveOneTimeFilters returns conditions that read no column, and must be true for scan to yield a row. They are
// derived by combining the scan's conditions with each other and with the table's CHECK constraints.
func (p *predicatePushdown) deriveOneTimeFilters(scan *plan.Scan) []plan.Expr {
	var oneTimeFilters []plan.Expr
	for _, c := range scan.Cols {
		only := plan.NewColSet(c.Col)
		conds := filterSlice(scan.Filter, func(cond plan.Expr) bool {
			return readsOnlyCols(cond, only) && isRepeatable(cond)
		})
		column := columnConstraints{col: p.columns.NewRef(c.Col), conds: conds, checks: p.checks[c.Col]}
		if len(conds) == 0 || len(conds)+len(column.checks) < 2 {
			continue
		}
		if p.hasEmptyRange(column) {
			return []plan.Expr{plan.NewBool(false)}
		}
		if oneTimeFilter := p.buildCandidateFilter(column); oneTimeFilter != nil && !plan.CanFail(oneTimeFilter) &&
			!plan.AssumeTrue(oneTimeFilter) {
			oneTimeFilters = append(oneTimeFilters, p.simplifyConds([]plan.Expr{oneTimeFilter})...)
		}
	}
	return oneTimeFilters
}

// buildCandidateFilter finds a constraint that enumerates the column's values, and returns the condition that one of
// them satisfies the other constraints.
func (p *predicatePushdown) buildCandidateFilter(column columnConstraints) plan.Expr {
	allConstraints := slices.Concat(column.conds, mapSlice(column.checks, func(check plan.Expr) plan.Expr {
		return newIsNotTruth(check, false)
	}))
	for i, constraint := range slices.Concat(column.conds, column.checks) {
		arg, values, ok := matchInList(constraint)
		if ref, isCol := arg.(*plan.Col); !ok || !isCol || !p.props.PreservesEquality(ref) ||
			len(values) > maxCandidates {
			continue
		}
		if i >= len(column.conds) {
			if slices.ContainsFunc(values, isNullLiteral) {
				continue // such a CHECK is never false
			}
			values = append(slices.Clip(values), plan.NewNull(column.col.T))
		}
		// A candidate represents every value that equals it. Comparisons cannot distinguish those values, but function
		// calls can.
		others := filterSlice(slices.Delete(slices.Clone(allConstraints), i, i+1), func(e plan.Expr) bool {
			return props.HasUniqueRepresentation(arg.Type()) || hasNoCalls(e)
		})
		return p.simplifyExpr(&plan.Or{Args: mapSlice(values, func(value plan.Expr) plan.Expr {
			return plan.SubstituteCol(plan.CombineConjuncts(others), column.col.ID, value)
		})})
	}
	return nil
}

func hasNoCalls(e plan.Expr) bool {
	return !plan.Contains(e, func(e plan.Expr) bool { _, ok := e.(*plan.Call); return ok })
}

// hasEmptyRange reports whether an upper bound of the column is less than a lower bound.
func (p *predicatePushdown) hasEmptyRange(column columnConstraints) bool {
	if !props.RejectsNulls(column.conds, plan.NewColSet(column.col.ID)) {
		return false
	}
	var lower, upper []*plan.Compare
	for _, constraint := range slices.Concat(column.conds, column.checks) {
		c, isCompare := constraint.(*plan.Compare)
		if ref, ok := props.MatchRestrictedCol(constraint); !ok || !isCompare || !p.props.PreservesEquality(ref) {
			continue
		}
		if !isLiteral(c.Right) && !plan.IsLiteralParam(c.Right) || isNullLiteral(c.Right) {
			continue
		}
		switch c.Op {
		case function.Gt, function.Ge:
			lower = append(lower, c)
		case function.Lt, function.Le:
			upper = append(upper, c)
		}
	}
	return slices.ContainsFunc(lower, func(lo *plan.Compare) bool {
		return slices.ContainsFunc(upper, func(hi *plan.Compare) bool {
			op := function.Le // the order of the bounds of a non-empty range
			if lo.Op == function.Gt || hi.Op == function.Lt {
				op = function.Lt
			}
			if !isLiteral(lo.Right) || !isLiteral(hi.Right) {
				plan.AssumeTrue(newCompare(op, lo.Right, hi.Right))
				return false
			}
			return !op.MatchesOrder(column.col.T.Compare(lo.Right.(*plan.Const).Value, hi.Right.(*plan.Const).Value))
		})
	})
}
