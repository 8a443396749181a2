package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// finalClauses describes the operations that follow a query level's aggregation and window functions.
type finalClauses struct {
	order, distinct []sortItem
	// expandSets, if set, evaluates the set-returning calls after the sort, and defines generatedCols.
	expandSets    func(plan.Node) plan.Node
	generatedCols plan.ColSet
}

// isPostponed reports whether t is evaluated after the sort and the limit. As in PostgreSQL, volatile functions such as
// nextval are then called in output order, and only for the returned rows.
func (e finalClauses) isPostponed(t *target, limited bool) bool {
	if e.expandSets != nil && plan.CollectCols(t.expr).Overlaps(e.generatedCols) {
		return true
	}
	isKey := func(key sortItem) bool { return key.target == t }
	return (len(e.order) > 0 || limited) && plan.MustRun(t.expr) &&
		!slices.ContainsFunc(e.order, isKey) && !slices.ContainsFunc(e.distinct, isKey)
}

// applyFinalClauses evaluates the select list over input, and applies DISTINCT, ORDER BY, row locks and LIMIT.
func (b *binder) applyFinalClauses(s *scope, n *pg.SelectStmt, input plan.Node, final finalClauses) *query {
	s.discardExistsTargets(n)
	p := b.newProjection(input)
	for _, t := range s.targets {
		if !final.isPostponed(t, s.limit != nil) {
			p.addTarget(t)
		}
	}
	keys, distinctKeys := p.addSortKeys(final.order), p.addSortKeys(final.distinct)
	node := p.buildNode()
	if len(n.DistinctClause) > 0 {
		s.mergesRows = true
		node = b.buildDistinct(node, n.DistinctClause[0].GetNode() != nil, distinctKeys, keys)
	}
	if len(keys) > 0 {
		node = &plan.Sort{Input: node, Keys: keys}
	}
	if final.expandSets != nil {
		node = final.expandSets(node)
	}
	if s.limit != nil && n.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES {
		s.limit.Ties = keys
	}
	if len(n.LockingClause) > 0 {
		checkLockable(s, n)
		node = b.bindLockingClauses(s, node, n.LockingClause)
	}
	if s.limit != nil && s.limit.Offset != nil {
		// PostgreSQL also evaluates the select list for the rows that OFFSET skips.
		skipped := b.newProjection(node)
		for _, t := range s.targets {
			if t.col == plan.NoCol && plan.MustRun(t.expr) {
				skipped.addTarget(t)
			}
		}
		node = skipped.buildNode()
	}
	if s.limit != nil {
		s.limit.Input = node
		node = s.limit
	}
	followsLimit := s.limit != nil &&
		slices.ContainsFunc(s.targets, func(t *target) bool { return t.col == plan.NoCol && plan.MustRun(t.expr) })
	q := b.projectTargets(node, s.targets)
	if followsLimit {
		// This node blocks predicate pushdown through the postponed targets, as the LIMIT does.
		q.node = &plan.Limit{Input: q.node}
	}
	q.order = keys
	return q
}

func checkLockable(s *scope, n *pg.SelectStmt) {
	if len(n.DistinctClause)+len(n.GroupClause)+len(s.aggregates)+len(s.windows)+s.setCallCount > 0 ||
		n.HavingClause != nil {
		throwError(pgerr.New(pgerr.FeatureNotSupported,
			"row locks are not allowed with DISTINCT, grouping, window functions or set-returning functions"))
	}
}

// buildDistinct keeps one row for each distinct value of keys. If isDistinctOn is set, that is the first row in order.
func (b *binder) buildDistinct(input plan.Node, isDistinctOn bool, keys, order []plan.SortKey) plan.Node {
	var cols []plan.ColID
	for _, key := range keys {
		if !slices.Contains(cols, key.Col) {
			cols = append(cols, key.Col)
		}
	}
	if !isDistinctOn {
		return deduplicateRows(b.requireFailingColumns(input, cols, containsRaisingCall), cols)
	}
	rest := slices.DeleteFunc(slices.Clone(order), func(key plan.SortKey) bool {
		return slices.Contains(cols, key.Col)
	})
	node, number := b.numberRows(input, cols, rest)
	return buildFilter(node, &plan.Compare{Op: function.Eq, Left: number, Right: newIntConst(1, types.Int8)})
}

func deduplicateRows(input plan.Node, cols []plan.ColID) plan.Node {
	if len(cols) == 0 {
		return &plan.Limit{Input: input, Count: newIntConst(1, types.Int8)}
	}
	return &plan.Aggregate{Input: input, Keys: cols}
}

// numberRows adds a row_number window function over input, and returns the new node and the number.
func (b *binder) numberRows(input plan.Node, partition []plan.ColID, order []plan.SortKey) (plan.Node, plan.Expr) {
	call := plan.WindowCall{
		Col: b.columns.Add("row_number", types.Int8), Fn: function.MustLookup[*function.Window]("row_number"),
	}
	return &plan.Window{Input: input, Partition: partition, Order: order,
		Calls: []plan.WindowCall{call}}, b.columns.NewRef(call.Col)
}

func (b *binder) bindLimitClause(s *scope, n *pg.SelectStmt) {
	if n.LimitCount == nil && n.LimitOffset == nil {
		return
	}
	if n.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES && n.LimitCount.GetAConst().GetIsnull() {
		throwError(pgerr.New(pgerr.InvalidRowCountInLimitClause,
			"row count cannot be null in FETCH FIRST ... WITH TIES clause"))
	}
	s.limit = &plan.Limit{
		Count:  b.bindRowIndependentArg(s, n.LimitCount, types.Int8, "LIMIT"),
		Offset: b.bindRowIndependentArg(s, n.LimitOffset, types.Int8, "OFFSET"),
	}
}

// bindRowIndependentArg binds node, the optional argument of a clause such as LIMIT, which must not reference the query
// level's columns.
func (b *binder) bindRowIndependentArg(s *scope, node *pg.Node, t types.T, construct string) plan.Expr {
	if node == nil {
		return nil
	}
	referenceCount := s.referenceCount
	e := b.coerceArgument(b.bindExpr(s.withEntries(s.entries, clause{name: construct}), node), t, construct, node)
	if s.referenceCount != referenceCount {
		throwErrorAt(parser.FindStartLocation(node), pgerr.InvalidColumnReference,
			"argument of %s must not contain variables", construct)
	}
	return e
}
