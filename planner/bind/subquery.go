package bind

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func (b *binder) bindSubquery(s *scope, n *pg.SubLink) *query {
	if s.clause.forbidsSubqueries {
		throwErrorAt(int(n.Location), pgerr.FeatureNotSupported, "cannot use subquery in %s", s.clause.name)
	}
	return b.keepCorrelation(b.bindSelect(n.Subselect.GetSelectStmt(), s))
}

func (b *binder) bindSubLink(s *scope, n *pg.SubLink) plan.Expr {
	pos := int(n.Location)
	if n.Subselect.GetSelectStmt() == nil {
		return b.bindExistsPath(s, n.Subselect, pos)
	}
	if n.Testexpr != nil {
		return b.bindQuantifiedSubquery(s, n)
	}
	if n.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
		s.existsQuery = n.Subselect.GetSelectStmt()
		return &plan.Subquery{Kind: plan.ExistsSubquery, Root: b.bindSubquery(s, n).node}
	}
	q := b.bindSubquery(s, n)
	if len(q.cols) != 1 {
		throwErrorAt(pos, pgerr.SyntaxError, "subquery must return only one column")
	}
	if n.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK {
		return b.buildArraySubquery(q, pos)
	}
	return newScalarSubquery(q.node, b.getOutputExpr(q.cols[0]))
}

// discardExistsTargets drops the volatile targets of n if it is a plain query under EXISTS, whose select list
// PostgreSQL does not evaluate.
func (s *scope) discardExistsTargets(n *pg.SelectStmt) {
	outer := s.outer
	if n.WithClause != nil {
		outer = outer.outer
	}
	if outer == nil || outer.existsQuery != n {
		return
	}
	if len(s.aggregates)+len(s.windows)+s.setCallCount+len(n.LockingClause) > 0 || n.HavingClause != nil ||
		n.LimitOffset != nil {
		return
	}
	for _, t := range s.targets {
		if t.col == plan.NoCol && plan.MustRun(t.expr) {
			t.expr = plan.NewNull(t.expr.Type())
		}
	}
}

func newScalarSubquery(root plan.Node, result plan.Expr) plan.Expr {
	return &plan.Subquery{Kind: plan.ScalarSubquery, Root: root, Result: result}
}

func (b *binder) buildArraySubquery(q *query, pos int) plan.Expr {
	elem := b.getOutputExpr(q.cols[0])
	resolved, err := function.Resolve("array_agg", function.LookupOverloads("array_agg"), listTypes([]plan.Expr{elem}))
	throwIfError(err, pos)
	resolved.Result.Mod = elem.Type().Mod
	call := plan.AggregateCall{
		Col: b.columns.Add("array", resolved.Result), Fn: resolved.Fn.(*function.Aggregate),
		Args: []plan.Expr{elem}, Order: q.order,
	}
	all := newScalarSubquery(&plan.Aggregate{Input: q.node, Calls: []plan.AggregateCall{call}},
		b.columns.NewRef(call.Col))
	return &plan.Coalesce{Args: []plan.Expr{all, newArray(resolved.Result, nil)}, T: resolved.Result}
}

// bindQuantifiedSubquery binds IN, ANY and ALL over a subquery.
func (b *binder) bindQuantifiedSubquery(s *scope, n *pg.SubLink) plan.Expr {
	pos, symbol := int(n.Location), "="
	if len(n.OperName) > 0 {
		symbol = b.env.resolveOperatorSymbol(n.OperName, pos)
	}
	left := b.bindOperand(s, n.Testexpr)
	q := b.bindSubquery(s, n)
	checkColumnCount(left.values, q, pos)
	return b.evaluateEachOnce(left.values, func(left []plan.Expr) plan.Expr {
		anySubquery := &plan.Subquery{
			Kind: plan.AnySubquery, Root: q.node,
			Result: b.compareRows(symbol, left, b.buildColRefs(q.listColIDs()), pos),
		}
		if n.SubLinkType == pg.SubLinkType_ALL_SUBLINK {
			anySubquery.Result = negateTest(anySubquery.Result)
			return buildNot(anySubquery)
		}
		return anySubquery
	})
}

// negateTest returns NOT e. It inverts a comparison's operator instead, so that <> ALL becomes an equijoin.
func negateTest(e plan.Expr) plan.Expr {
	if c, ok := e.(*plan.Compare); ok {
		return &plan.Compare{Op: c.Op.Negator(), Left: c.Left, Right: c.Right}
	}
	return buildNot(e)
}

// compareWithSubquery binds "(a, b) op (SELECT x, y)".
func (b *binder) compareWithSubquery(s *scope, symbol string, row *pg.Node, n *pg.SubLink) plan.Expr {
	pos := int(n.Location)
	left := b.bindOperand(s, row)
	q := b.bindSubquery(s, n)
	checkColumnCount(left.values, q, pos)
	return b.buildWithFields(newScalarSubquery(q.node, b.buildRecord(nil, b.buildColRefs(q.listColIDs()))),
		func(right []plan.Expr) plan.Expr {
			return b.compareRows(symbol, left.values, right, pos)
		})
}

func checkColumnCount(left []plan.Expr, q *query, pos int) {
	if len(q.cols) > len(left) {
		throwErrorAt(pos, pgerr.SyntaxError, "subquery has too many columns")
	} else if len(q.cols) < len(left) {
		throwErrorAt(pos, pgerr.SyntaxError, "subquery has too few columns")
	}
}
