package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

// PushFilters is predicate pushdown: it moves each condition as close to the scans as possible, and removes the
// subtrees that are then known to be empty.
//
// Conditions are pushed as a list in which each guards its successors, with those from lower nodes first. A fallible
// condition is never moved below an earlier one that is not pushed. As in PostgreSQL, a volatile condition moves to the
// join input that it reads, but through no other node that changes the row count. A condition that reads no column is
// not pushed: it is a one-time filter, which the engine evaluates before it runs the input.
func PushFilters(r *Rewriter, root plan.Node) plan.Node {
	return (&predicatePushdown{Rewriter: r}).rewritePlan(root)
}

type predicatePushdown struct {
	*Rewriter
	// visited is set only during filter inference across joins. It holds the nodes that need no second visit.
	visited map[plan.Node]bool
	// branchDepth counts the unions above.
	branchDepth int
	// shared lists the CTEs to add at the root. They have no body yet.
	shared []*plan.With
}

func (p *predicatePushdown) rewritePlan(root plan.Node) plan.Node {
	root = p.pushFromRoot(root)
	for _, with := range slices.Backward(p.shared) {
		root = with.WithInputs([]plan.Node{with.Def, root})
	}
	return root
}

func (p *predicatePushdown) pushFromRoot(n plan.Node) plan.Node {
	return p.pushConds(n, nil, plan.ColSet{})
}

// pushConds returns n filtered by conds. The ancestors discard each row that has a NULL in one of the columns in
// nullRejected.
func (p *predicatePushdown) pushConds(n plan.Node, conds []plan.Expr, nullRejected plan.ColSet) plan.Node {
	if len(conds) == 0 && p.visited[n] {
		return n
	}
	n = p.mapSubqueryPlans(n, p.pushFromRoot)
	if filter, ok := n.(*plan.Filter); ok {
		return p.pushConds(filter.Input,
			slices.Concat(plan.SplitConjuncts(plan.CombineConjuncts(filter.Conds)), conds), nullRejected)
	}
	if slices.ContainsFunc(conds, isNeverTrue) && !p.hasEffects(n) {
		return p.newEmptyRelation(n)
	}
	oneTimeFilters, conds := partitionSlice(conds, isOneTimeFilter)
	result := p.attachFilter(p.pushThroughNode(n, conds, nullRejected), oneTimeFilters)
	if p.visited != nil {
		p.visited[result] = true
	}
	return result
}

func isOneTimeFilter(cond plan.Expr) bool {
	return plan.CollectCols(cond).IsEmpty() && !isVolatile(cond)
}

// attachFilter applies conds directly above n.
func (p *predicatePushdown) attachFilter(n plan.Node, conds []plan.Expr) plan.Node {
	if props.IsEmpty(n) {
		return n
	}
	return addFilter(n, orderConds(conds))
}

// orderConds orders conds for evaluation: infallible, non-volatile conditions first, so that the others are evaluated
// for fewer rows.
func orderConds(conds []plan.Expr) []plan.Expr {
	if len(conds) < 2 {
		return conds
	}
	first, last := partitionSlice(removeDuplicateExprs(conds), isInfallibleAndStable)
	return append(first, last...)
}

// splitPushable partitions conds into those that are pushed down, as rewritten by move, and those that remain.
func splitPushable(conds []plan.Expr, move func(plan.Expr) (plan.Expr, bool)) (pushed, remaining []plan.Expr) {
	return splitPushableWithVolatile(conds, func(cond plan.Expr) (plan.Expr, bool) {
		if isVolatile(cond) {
			return nil, false
		}
		return move(cond)
	})
}

// isUnmovable reports whether cond must stay where it was written: it is volatile and reads no column, or it has a
// subplan that was chosen for the row count at that node.
func isUnmovable(cond plan.Expr) bool {
	if isVolatile(cond) {
		return plan.CollectCols(cond).IsEmpty()
	}
	return plan.HasSubPlan(cond)
}

// splitPushableWithVolatile is splitPushable for the nodes through which a volatile condition may be pushed.
func splitPushableWithVolatile(
	conds []plan.Expr, move func(plan.Expr) (plan.Expr, bool),
) (pushed, remaining []plan.Expr) {
	for _, cond := range conds {
		moved, ok := move(cond)
		if ok && !isUnmovable(cond) && (len(remaining) == 0 || isInfallibleAndStable(moved)) {
			pushed = append(pushed, moved)
		} else {
			remaining = append(remaining, cond)
		}
	}
	return pushed, remaining
}

// newColumnRestriction returns a move function that pushes a condition unchanged if it reads only cols.
func newColumnRestriction(cols plan.ColSet) func(plan.Expr) (plan.Expr, bool) {
	return func(cond plan.Expr) (plan.Expr, bool) { return cond, readsOnlyCols(cond, cols) }
}

func (p *predicatePushdown) pushThroughNode(n plan.Node, conds []plan.Expr, nullRejected plan.ColSet) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		return p.pushIntoScan(n, conds)
	case *plan.Map:
		pushed, remaining := splitPushableWithVolatile(conds, func(cond plan.Expr) (plan.Expr, bool) {
			return inlineDefs(cond, n.Defs)
		})
		return p.rebuildWithFilter(n, p.pushConds(n.Input, p.simplifyConds(pushed), nullRejected), remaining)
	case *plan.Join:
		return p.pushIntoJoin(n, conds, nullRejected)
	case *plan.Union:
		return p.pushIntoUnion(n, conds)
	case *plan.With:
		return p.pushIntoCTE(n, conds, nullRejected)
	case *plan.Sort, *plan.Generate, *plan.Apply, *plan.Window:
		return p.pushTransparentConds(n, p.findTransparentColumns(n), conds, nullRejected)
	case *plan.Aggregate:
		// Without keys, the aggregate would still yield the row that the condition should discard.
		if len(n.Keys) > 0 {
			return p.pushTransparentConds(n, p.findTransparentColumns(n), conds, nullRejected)
		}
	case *plan.LockRows:
		// As in PostgreSQL, a row that conds reject is not locked. They are also kept above, since a recheck may change
		// the row.
		pushed, _ := splitPushable(conds, func(cond plan.Expr) (plan.Expr, bool) { return cond, isRepeatable(cond) })
		inputs := n.Inputs()
		inputs[0] = p.pushConds(n.Input, pushed, plan.ColSet{})
		return p.attachFilter(n.WithInputs(inputs), conds)
	case *plan.SecurityBarrier:
		pushed, remaining := partitionSlice(conds, isInfallibleAndStable)
		return p.rebuildWithFilter(n, p.pushConds(n.Input, pushed, nullRejected), remaining)
	}
	return p.attachFilter(p.propagateEmpty(plan.MapInputs(n, p.pushFromRoot)), conds)
}

// findTransparentColumns returns the columns on which a condition has the same effect below a node as above it.
func (r *Rewriter) findTransparentColumns(n plan.Node) plan.ColSet {
	switch n := n.(type) {
	case *plan.Sort, *plan.Generate, *plan.Apply:
		return r.getOutputs(n.Inputs()[0])
	case *plan.Window:
		return plan.NewColSet(n.Partition...)
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			return plan.NewColSet(n.Keys...).With(n.Carried...)
		}
	}
	return plan.ColSet{}
}

// pushTransparentConds pushes the conditions that read only cols into n's input.
func (p *predicatePushdown) pushTransparentConds(
	n plan.Node, cols plan.ColSet, conds []plan.Expr, nullRejected plan.ColSet,
) plan.Node {
	pushed, remaining := splitPushable(conds, newColumnRestriction(cols))
	pushed = append(pushed, p.deriveImpliedConds(remaining, cols)...)
	return p.rebuildWithFilter(n, p.pushConds(n.Inputs()[0], pushed, nullRejected.Intersect(cols)), remaining)
}

func (p *predicatePushdown) rebuildWithFilter(n, input plan.Node, remaining []plan.Expr) plan.Node {
	return p.attachFilter(p.propagateEmpty(replaceInput(n, input)), remaining)
}

func (p *predicatePushdown) pushIntoScan(n *plan.Scan, conds []plan.Expr) plan.Node {
	if len(conds) == 0 {
		return n
	}
	pushed, remaining := splitPushable(conds, newColumnRestriction(p.getOutputs(n)))
	scan := *n
	scan.Filter = orderConds(filterSlice(slices.Concat(n.Filter, pushed), func(cond plan.Expr) bool {
		return !restatesNotNull(cond, n)
	}))
	if p.branchDepth == 0 {
		return p.attachFilter(&scan, remaining)
	}
	oneTimeFilters := p.deriveOneTimeFilters(&scan)
	if slices.ContainsFunc(oneTimeFilters, isNeverTrue) {
		return p.newEmptyRelation(n)
	}
	return p.attachFilter(p.attachFilter(&scan, remaining), oneTimeFilters)
}

// restatesNotNull reports whether cond is IS NOT NULL of a column that is declared so.
func restatesNotNull(cond plan.Expr, scan *plan.Scan) bool {
	not, ok := cond.(*plan.Not)
	if !ok {
		return false
	}
	col := matchNullTest(not.Arg)
	attr, ok := scan.FindAttr(col)
	return ok && scan.Table.Columns[attr].NotNull || col != plan.NoCol && col == scan.RowID
}

// matchNullTest returns the column of which cond is IS NULL, or NoCol.
func matchNullTest(cond plan.Expr) plan.ColID {
	if test, ok := cond.(*plan.IsNull); ok {
		if ref, ok := test.Arg.(*plan.Col); ok {
			return ref.ID
		}
	}
	return plan.NoCol
}

// pushIntoCTE pushes the OR of the readers' conditions into the definition. The readers still apply them. Sound because
// a row that every reader rejects cannot affect the result.
func (p *predicatePushdown) pushIntoCTE(n *plan.With, conds []plan.Expr, nullRejected plan.ColSet) plan.Node {
	p.props.RegisterCTE(n)
	body := p.pushConds(n.Body, conds, nullRejected)
	var readerConds []plan.Expr
	if p.visited == nil && p.IsEnabled(FilterInference) && !p.HasFeature(SubPlans) &&
		!plan.GetTreeVolatility(n.Def).IsVolatile() {
		readerConds = p.collectReaderConds(n.ID, body)
	}
	return &plan.With{ID: n.ID, Name: n.Name, Def: p.pushConds(n.Def, readerConds, plan.ColSet{}), Body: body}
}

func (p *predicatePushdown) collectReaderConds(id plan.SharedID, body plan.Node) []plan.Expr {
	var arms []plan.Expr
	readerCount := 0
	p.walkPlan(body, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.SharedScan:
			if n.ID == id {
				readerCount++
			}
		case *plan.Filter:
			if reader, ok := n.Input.(*plan.SharedScan); ok && reader.ID == id {
				arms = append(arms,
					newRenaming(reader.Cols, reader.From).
						renameExpr(plan.CombineConjuncts(filterSlice(n.Conds, isInfallibleAndStable))))
			}
		}
	})
	if len(arms) < readerCount || readerCount == 0 || countExprNodes(&plan.Or{Args: arms}) > maxInlineGrowth {
		return nil
	}
	return plan.SplitConjuncts(buildDisjunction(arms))
}
