package plan

import "sync"

// subqueryMemo caches the properties derived from a subquery's plan. Without it, analysing nested subqueries would
// traverse each level once for every enclosing level.
type subqueryMemo struct {
	columnsOnce        sync.Once
	outerCols, outputs ColSet

	volatilityOnce sync.Once
	volatility     Volatilities
}

// NewSubquery returns a subquery that memoises the properties of root. The binder does not use it, because it mutates
// some nodes after it has created their subquery.
func NewSubquery(kind SubqueryKind, root Node, result Expr) *Subquery {
	return &Subquery{Kind: kind, Root: root, Result: result, memo: new(subqueryMemo)}
}

// WalkWithSubqueries is [Walk] that also visits the plans of subqueries.
func WalkWithSubqueries(root Node, visit func(Node)) {
	Walk(root, func(n Node) {
		visit(n)
		ForEachSubquery(n, func(subquery *Subquery) { WalkWithSubqueries(subquery.Root, visit) })
	})
}

// WithRoot returns e with root as its plan.
func (e *Subquery) WithRoot(root Node) *Subquery {
	switch {
	case root == e.Root:
		return e
	case e.memo == nil:
		return &Subquery{Kind: e.Kind, Root: root, Result: e.Result}
	}
	return NewSubquery(e.Kind, root, e.Result)
}

func (e *Subquery) getMemo() *subqueryMemo {
	if e.memo == nil {
		return new(subqueryMemo)
	}
	return e.memo
}

// getColumns returns the columns that Root reads from enclosing queries, and those that it yields.
func (e *Subquery) getColumns() (outer, outputs ColSet) {
	m := e.getMemo()
	m.columnsOnce.Do(func() { m.outerCols, m.outputs = CollectOuterCols(e.Root), DeriveOutputs(e.Root) })
	return m.outerCols, m.outputs
}

// IsCorrelated reports whether Root reads a column of an enclosing query.
func (e *Subquery) IsCorrelated() bool {
	outer, _ := e.getColumns()
	return !outer.IsEmpty()
}

func (e *Subquery) getVolatilities() Volatilities {
	m := e.getMemo()
	m.volatilityOnce.Do(func() { m.volatility = FindTreeVolatilities(e.Root) })
	return m.volatility
}

// mayRead reports whether Root can read a column for which replacement has an expression.
func (e *Subquery) mayRead(replacement func(ColID) Expr) bool {
	if e.memo == nil {
		return true
	}
	outer, _ := e.getColumns()
	for col := range outer.All() {
		if replacement(col) != nil {
			return true
		}
	}
	return false
}
