package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// cte is a common table expression: an entry of a WITH clause.
type cte struct {
	binder *binder
	node   *pg.CommonTableExpr
	// scope is the scope of its query. clause lists the CTEs of the same WITH clause in binding order.
	scope  *scope
	clause *withClause
	id     plan.SharedID
	// def is set once the query is bound. isBinding is set while it is being bound, and workingTable while its
	// recursive term is.
	def          *query
	isBinding    bool
	workingTable *workingTable
	// references wrap its SharedScans, so that a single reference can be replaced with the query itself.
	references []*plan.Map
	// isCopied is set if each reference binds a separate copy of the query.
	isCopied bool
}

type withClause struct {
	isRecursive bool
	bound       []*cte
	// current is the CTE being bound.
	current *cte
}

func (c *cte) isDataModifying() bool { return c.node.Ctequery.GetSelectStmt() == nil }

func (s *scope) findCTE(n *pg.RangeVar) *cte {
	for ; s != nil && n.Schemaname == ""; s = s.outer {
		for _, c := range s.ctes {
			if c.node.Ctename == n.Relname {
				return c
			}
		}
	}
	return nil
}

// bindWith binds the WITH clause n, which may be nil, and calls body in its scope.
func (b *binder) bindWith(n *pg.WithClause, outer *scope, topLevel bool, body func(*scope) *query) *query {
	if n == nil {
		return body(outer)
	}
	s := newScope(outer)
	clause := &withClause{isRecursive: n.Recursive}
	for _, node := range n.Ctes {
		c := &cte{binder: b, node: node.GetCommonTableExpr(), scope: s, clause: clause}
		pos, name := int(c.node.Location), c.node.Ctename
		if slices.ContainsFunc(s.ctes, func(other *cte) bool { return other.node.Ctename == name }) {
			throwErrorAt(pos, pgerr.DuplicateAlias, `WITH query name "%s" specified more than once`, name)
		}
		if c.isDataModifying() && !topLevel {
			throwErrorAt(pos, pgerr.FeatureNotSupported,
				"WITH clause containing a data-modifying statement must be at the top level")
		}
		if !n.Recursive {
			c.scope = &scope{outer: outer, queryLevel: s.queryLevel, ctes: slices.Clip(s.ctes)}
		}
		s.ctes = append(s.ctes, c)
	}
	for _, c := range s.ctes {
		c.bindDefinition()
	}
	q := body(s)
	for _, c := range slices.Backward(clause.bound) {
		q.node = c.attachDefinition(q.node)
	}
	return q
}

func (c *cte) bindDefinition() {
	b := c.binder
	if c.def == nil {
		c.id = b.columns.Add(c.node.Ctename, types.Void)
		selfReferenceCount := b.selfReferenceCount
		c.def = c.bindQuery()
		// A recursive query may reference itself only once, so a CTE that contains that reference is never copied.
		c.isCopied = b.selfReferenceCount == selfReferenceCount && c.needsCopies()
		c.clause.bound = append(c.clause.bound, c)
	}
}

func (c *cte) bindQuery() (q *query) {
	b := c.binder
	defer b.beginExpansion()()
	previous := c.clause.current
	c.isBinding = true
	c.clause.current = c
	if sel := c.node.Ctequery.GetSelectStmt(); c.clause.isRecursive && sel.GetOp() == pg.SetOperation_SETOP_UNION {
		q = b.bindWith(sel.WithClause, c.scope, false, func(s *scope) *query { return c.bindRecursiveUnion(sel, s) })
	} else {
		c.rejectSearchAndCycle()
		q = b.bindStatement(c.node.Ctequery, c.scope)
		b.resolveUnknownOutputs(q)
	}
	c.isBinding = false
	c.clause.current = previous
	c.applyColumnAliases(q.cols)
	return q
}

func (c *cte) applyColumnAliases(cols []outputCol) {
	if len(c.node.Aliascolnames) > len(cols) {
		throwErrorAt(int(c.node.Location), pgerr.InvalidColumnReference,
			`WITH query "%s" has %d columns available but %d columns specified`,
			c.node.Ctename, len(cols), len(c.node.Aliascolnames))
	}
	for i, name := range parser.ExtractStrings(c.node.Aliascolnames) {
		cols[i].name = name
	}
}

func (c *cte) bindReference(pos int) *relation {
	b := c.binder
	name := c.node.Ctename
	if c.isBinding {
		return c.bindSelfReference(pos)
	}
	c.bindDefinition()
	if c.isDataModifying() && len(c.def.cols) == 0 {
		throwErrorAt(pos, pgerr.FeatureNotSupported, `WITH query "%s" does not have a RETURNING clause`, name)
	}
	if c.isCopied && b.cteCopyCount < maxCTECopies {
		b.cteCopyCount++
		return b.newQueryRelation(c.bindQuery(), name)
	}
	q := b.newSharedScan(c.id, name, c.def.cols)
	c.references = append(c.references, &plan.Map{Input: q.node})
	q.node = c.references[len(c.references)-1]
	return b.newQueryRelation(q, name)
}

func (b *binder) newSharedScan(id plan.SharedID, name string, from []outputCol) *query {
	q := &query{cols: b.cloneOutputs(from)}
	for i := range from {
		q.cols[i].origin = from[i].origin
	}
	q.node = &plan.SharedScan{ID: id, Name: name, Cols: q.listColIDs(), From: (&query{cols: from}).listColIDs()}
	return q
}

func (c *cte) isVolatile() bool { return plan.GetTreeVolatility(c.def.node).IsVolatile() }

// maxCTECopies limits the CTE copies per statement, which double with each CTE that references another twice. Further
// references use a SharedScan.
const maxCTECopies = 100

// needsCopies reports whether each reference needs a copy of the query: it is not volatile, and is NOT MATERIALIZED or
// correlated.
func (c *cte) needsCopies() bool {
	isNotMaterialized := c.node.Ctematerialized == pg.CTEMaterialize_CTEMaterializeNever
	return (isNotMaterialized || !plan.CollectOuterCols(c.def.node).IsEmpty()) && !c.isVolatile()
}

// attachDefinition returns body with the CTE's query attached, either inlined at its only reference or in a plan.With.
func (c *cte) attachDefinition(body plan.Node) plan.Node {
	materialized := c.node.Ctematerialized == pg.CTEMaterialize_CTEMaterializeAlways
	switch {
	case len(c.references) == 0 && !c.isDataModifying():
		return body
	case len(c.references) != 1 || materialized || c.isVolatile():
		// PostgreSQL computes every column of a materialized CTE. All errors of unreferenced columns are preserved only
		// for an explicit MATERIALIZED or a data-modifying CTE.
		canFail := containsRaisingCall
		if materialized || c.isDataModifying() {
			canFail = mayRaise
		}
		return &plan.With{
			ID: c.id, Name: c.node.Ctename,
			Def: c.binder.requireFailingColumns(c.def.node, c.def.listColIDs(), canFail), Body: body,
		}
	}
	reader := c.references[0]
	scan := reader.Input.(*plan.SharedScan)
	reader.Input = c.def.node
	for i, col := range scan.Cols {
		reader.Defs = append(reader.Defs, plan.Def{Col: col, Expr: c.binder.columns.NewRef(scan.From[i])})
	}
	return body
}
