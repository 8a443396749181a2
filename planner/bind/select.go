package bind

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// query is a bound query.
type query struct {
	node plan.Node
	cols []outputCol
	// order holds the keys of its ORDER BY.
	order []plan.SortKey
}

// outputCol is a column of a query's result.
type outputCol struct {
	name   string
	id     plan.ColID
	t      types.T
	origin columnOrigin
	// untypedExpr is set instead of id for a literal or a parameter whose type the query's consumer resolves.
	untypedExpr plan.Expr
}

func (q *query) listColIDs() []plan.ColID {
	return mapSlice(q.cols, func(c outputCol) plan.ColID { return c.id })
}
func (q *query) listColNames() []string {
	return mapSlice(q.cols, func(c outputCol) string { return c.name })
}

// bindSelect binds a query. Columns of unknown type become text.
func (b *binder) bindSelect(n *pg.SelectStmt, outer *scope) *query {
	q := b.bindUntypedSelect(n, outer)
	b.resolveUnknownOutputs(q)
	return q
}

func (b *binder) resolveUnknownOutputs(q *query) {
	for i, col := range q.cols {
		if col.untypedExpr != nil {
			b.setOutput(q, i, b.resolveUnknown(col.untypedExpr))
		}
	}
}

// bindUntypedSelect binds a query, and leaves its columns of unknown type to [binder.coerceOutput].
func (b *binder) bindUntypedSelect(n *pg.SelectStmt, outer *scope) *query {
	b.checkLimits()
	top := b.sourceText.topNode.GetSelectStmt()
	for first := top; n.IntoClause != nil && first != n; first = first.Larg {
		if first == nil {
			throwErrorAt(int(n.IntoClause.Rel.Location), pgerr.SyntaxError, "SELECT ... INTO is not allowed here")
		}
	}
	q := b.bindWith(n.WithClause, outer, n == top, func(outer *scope) *query {
		switch {
		case n.Larg != nil:
			b.setOperationDepth++
			left, right := b.bindUntypedSelect(n.Larg, outer), b.bindUntypedSelect(n.Rarg, outer)
			b.setOperationDepth--
			return b.applyOrderAndLimit(n, outer, b.buildSetOperation(n, left, right))
		case len(n.ValuesLists) > 0:
			return b.applyOrderAndLimit(n, outer, b.bindValues(n.ValuesLists, outer))
		}
		return b.bindSimpleSelect(n, newScope(outer))
	})
	b.sourceText.recorder.recordQuery(n, q)
	return q
}

// getOutputExpr returns the expression for the query's output column col.
func (b *binder) getOutputExpr(col outputCol) plan.Expr {
	if col.untypedExpr != nil {
		return col.untypedExpr
	}
	return b.columns.NewRef(col.id)
}

// coerceOutput casts column i of q to the type t. An implicit cast must exist.
func (b *binder) coerceOutput(q *query, i int, t types.T) {
	if col := q.cols[i]; col.untypedExpr != nil || col.t != t {
		b.setOutput(q, i, plan.RelabelType(b.coerce(b.getOutputExpr(col), t, function.Implicit), t))
	}
}

// setOutput replaces column i of q with e, an expression over the rows of q.
func (b *binder) setOutput(q *query, i int, e plan.Expr) {
	b.sourceText.recorder.recordOutputType(q.cols[i].untypedExpr, e.Type())
	col := outputCol{name: q.cols[i].name, id: b.columns.Add(q.cols[i].name, e.Type()), t: e.Type()}
	q.node = &plan.Map{Input: q.node, Defs: []plan.Def{{Col: col.id, Expr: e}}}
	q.cols[i] = col
}

func (b *binder) bindValues(lists []*pg.Node, outer *scope) *query {
	s := newScope(outer).enterClause(clauseValues)
	values := &plan.Values{Rows: make([][]plan.Expr, len(lists))}
	for i, list := range lists {
		if values.Rows[i] = b.bindExprList(s, list.GetList().Items); len(values.Rows[i]) != len(values.Rows[0]) {
			throwErrorAt(parser.FindStartLocation(list), pgerr.SyntaxError, "VALUES lists must all be the same length")
		}
	}
	q := &query{node: values}
	column := make([]plan.Expr, len(lists))
	for j := range values.Rows[0] {
		for i, row := range values.Rows {
			column[i] = row[j]
		}
		name := formatValuesColumnName(j)
		t := b.unifyTypes("VALUES", column, pgerr.NoPosition)
		for i, row := range values.Rows {
			row[j] = column[i]
		}
		q.cols = append(q.cols, outputCol{name: name, id: b.columns.Add(name, t), t: t})
	}
	values.Cols = q.listColIDs()
	if len(values.Rows) > 1 {
		q.node = b.requireFailingColumns(values, values.Cols, containsRaisingCall)
	}
	return q
}

// ValuesName qualifies the columns of a VALUES list in its ORDER BY clause.
const ValuesName = "*VALUES*"

func formatValuesColumnName(i int) string { return "column" + strconv.Itoa(i+1) }

// applyOrderAndLimit applies the ORDER BY and LIMIT of n to q, a set operation or VALUES.
func (b *binder) applyOrderAndLimit(n *pg.SelectStmt, outer *scope, q *query) *query {
	if len(n.LockingClause) > 0 {
		throwError(pgerr.NewUnsupported("row locking on a set operation or VALUES"))
	}
	if len(n.SortClause) == 0 && n.LimitCount == nil && n.LimitOffset == nil {
		return q
	}
	s := newScope(outer).enterClause(clause{name: "ORDER BY"})
	s.addRelation(b.newQueryRelation(q, ""))
	if n.Larg == nil {
		s.entries[0].name = ValuesName
	}
	s.targets = b.expandEntryStar(s, s.entries[0], pgerr.NoPosition)
	order := b.bindOrderBy(s, n.SortClause)
	for _, key := range order {
		if key.target == nil && n.Larg != nil {
			throwError(pgerr.New(pgerr.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause").
				WithPosition(parser.FindStartLocation(key.node)).
				WithDetail("Only result column names can be used, not expressions or functions."))
		}
	}
	b.bindLimitClause(s, n)
	return b.applyFinalClauses(s, n, s.getFromNode(), finalClauses{order: order})
}

// bindSimpleSelect binds all clauses of n, and then assembles their plan nodes.
func (b *binder) bindSimpleSelect(n *pg.SelectStmt, s *scope) *query {
	if b.viewBinder != nil && b.viewBinder.query == n {
		b.viewBinder.declareAssociations(s)
	}
	b.bindFromClause(s, n.FromClause)
	s.targets = b.listTargets(s.enterClause(clauseSelect), n.TargetList)
	targetSetLayers := s.setLayers
	s.setLayers = nil
	where := b.bindCondition(s, n.WhereClause, clauseWhere)
	b.bindGroupBy(s.enterClause(clauseGroupBy), n)
	groupSetLayers := s.setLayers
	s.setLayers = targetSetLayers
	b.bindWindowClause(s, n.WindowClause)
	for _, t := range s.targets {
		b.bindTarget(s.enterClause(clauseSelect), t)
	}
	having := b.bindCondition(s, n.HavingClause, clauseHaving)
	order := b.bindOrderBy(s.enterClause(clauseSelect), n.SortClause)
	distinct := b.bindDistinctClause(s, n.DistinctClause, order)
	b.bindLimitClause(s, n)

	node := b.expandSetCalls(buildFilter(s.getFromNode(), where), groupSetLayers, keepExpr)
	rewrite := keepExpr
	if len(n.GroupClause) > 0 || having != nil || len(s.aggregates) > 0 || len(s.groupings) > 0 {
		node, rewrite = b.buildAggregate(s, node)
		if grouped, ok := node.(*plan.Aggregate); ok && len(grouped.Keys) > 0 {
			grouped.Input = b.requireFailingColumns(grouped.Input, grouped.Keys, containsRaisingCall)
		}
		s.mergesRows = true
		s.rewriteResults(order, distinct, rewrite)
		if having != nil {
			node = buildFilter(node, rewrite(having))
		}
	}
	node = b.computeWindows(s, node, rewrite)
	final := finalClauses{order: order, distinct: distinct}
	expand := func(input plan.Node) plan.Node { return b.expandSetCalls(input, s.setLayers, rewrite) }
	if final.generatedCols = s.findPostponableSetCols(slices.Concat(order, distinct)); len(order) > 0 &&
		!final.generatedCols.IsEmpty() {
		final.expandSets = expand
	} else {
		node = expand(node)
		final.generatedCols = plan.ColSet{}
	}
	return b.applyFinalClauses(s, n, node, final)
}

func keepExpr(e plan.Expr) plan.Expr { return e }

func (s *scope) rewriteResults(order, distinct []sortItem, rewrite func(plan.Expr) plan.Expr) {
	for _, t := range s.targets {
		t.expr = rewrite(t.expr)
	}
	for _, keys := range [][]sortItem{order, distinct} {
		for i, key := range keys {
			if key.target == nil {
				keys[i].expr = rewrite(key.expr)
			}
		}
	}
}
