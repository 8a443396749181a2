package props

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// Prover checks a property against the data, where keys and the plan's structure do not prove it.
type Prover func(plan.DataProperty) bool

// IsUnique reports whether no two rows of n are equal on cols, treating NULL as equal to NULL.
func (c *Cache) IsUnique(n plan.Node, cols plan.ColSet) bool {
	p := c.newClosure(cols.Clone(), plan.ColSet{})
	return p.iterateToFixpoint(func() bool { return p.visit(n, plan.ColSet{}) })
}

// HasAtMostOneRow reports whether n yields at most one row.
func (c *Cache) HasAtMostOneRow(n plan.Node) bool { return c.IsUnique(n, plan.ColSet{}) }

// FindDeterminedCols returns the columns of n that are functionally dependent on cols.
func (c *Cache) FindDeterminedCols(n plan.Node, cols plan.ColSet) plan.ColSet {
	p := c.newClosure(cols.Clone(), plan.ColSet{})
	p.iterateToFixpoint(func() bool { return p.visit(n, plan.ColSet{}) })
	return p.equal.Intersect(c.GetOutputs(n))
}

// HasAtMostOneMatch reports whether the conditions on hold for at most one row of right, for any values of their other
// columns. It calls prove, unless that is nil, only if declared keys do not suffice.
func (c *Cache) HasAtMostOneMatch(right plan.Node, on []plan.Expr, prove Prover) bool {
	leftCols, notNull := plan.CollectCols(on...).Subtract(c.GetOutputs(right)), FindNullRejectedCols(on)
	p := c.newClosure(leftCols, leftCols.Clone())
	step := func() bool {
		p.applyConditions(on)
		return p.visit(right, notNull)
	}
	if p.iterateToFixpoint(step) {
		return true
	}
	p.prove = prove
	return prove != nil && p.iterateToFixpoint(step)
}

// functionalDependencyClosure considers two arbitrary rows of a node. Given columns on which they are equal, it derives
// the other columns on which they must be equal, and whether they are the same row. The functional dependencies are
// read from the nodes on demand and never enumerated, because a 64-way join has too many keys.
type functionalDependencyClosure struct {
	cache *Cache
	// equal holds the columns that compare as equal. Those in identical also have the same representation, unlike 1.0
	// and 1.00.
	equal, identical plan.ColSet
	prove            Prover
	// remainingVisits is the number of union branches and CTEs that may still be visited.
	remainingVisits *int
}

// maxSubtreeVisits bounds a proof that would otherwise take exponential time, in a chain of CTEs that each read their
// predecessor twice.
const maxSubtreeVisits = 1024

func (c *Cache) newClosure(equal, identical plan.ColSet) *functionalDependencyClosure {
	return &functionalDependencyClosure{
		cache: c, equal: equal, identical: identical, remainingVisits: new(maxSubtreeVisits),
	}
}

// iterateToFixpoint repeats step until it proves that the rows are the same, or the closure stops growing.
func (p *functionalDependencyClosure) iterateToFixpoint(step func() bool) bool {
	for {
		previousCount := p.equal.Len() + p.identical.Len()
		if step() {
			return true
		}
		if p.equal.Len()+p.identical.Len() == previousCount {
			return false
		}
	}
}

// HasUniqueRepresentation reports whether equal values of type t are always identical.
func HasUniqueRepresentation(t types.T) bool {
	return t.HasLayoutOrder() && t.Layout != types.LayoutFloat ||
		(t.Is(types.Numeric) || t.Is(types.Bpchar)) && t.Mod != types.NoMod
}

// isEqualInBothRows reports whether e is equal in both rows.
func (p *functionalDependencyClosure) isEqualInBothRows(e plan.Expr) bool {
	if col, ok := e.(*plan.Col); ok {
		return p.identical.Has(col.ID) || p.equal.Has(col.ID) && p.cache.PreservesEquality(col)
	}
	for col := range plan.CollectCols(e).All() {
		if !p.identical.Has(col) && (!p.equal.Has(col) || !HasUniqueRepresentation(p.cache.columns.GetType(col))) {
			return false
		}
	}
	return !plan.GetVolatility(e).IsVolatile()
}

// markEqual records that e is equal in both rows.
func (p *functionalDependencyClosure) markEqual(e plan.Expr) {
	switch e := e.(type) {
	case *plan.Col:
		if p.cache.PreservesEquality(e) {
			p.equal.Add(e.ID)
		}
	case *plan.Call:
		if e.Fn.Injective && e.Fn.Strict && len(e.Args) == 1 {
			p.markEqual(e.Args[0])
		}
	}
}

// PreservesEquality reports whether ref has the equality semantics of its column. A varchar key that is read as
// character(n), which ignores trailing spaces, is not unique.
func (c *Cache) PreservesEquality(ref *plan.Col) bool {
	return plan.HasSameEquality(ref.T, c.columns.GetType(ref.ID))
}

// applyConditions applies conditions that are true for both rows.
func (p *functionalDependencyClosure) applyConditions(conds []plan.Expr) {
	p.applyConditionsWithin(conds, nil)
}

// applyConditionsWithin is applyConditions, but if allowedCols is set, it derives nothing about other columns.
func (p *functionalDependencyClosure) applyConditionsWithin(conds []plan.Expr, allowedCols *plan.ColSet) {
	conclude := func(e plan.Expr) {
		if allowedCols == nil || plan.CollectCols(e).IsSubsetOf(*allowedCols) {
			p.markEqual(e)
		}
	}
	for _, cond := range conds {
		switch cond := cond.(type) {
		case *plan.Compare:
			if cond.Op != function.Eq && cond.Op != function.NotDistinct {
				continue
			}
			if p.isEqualInBothRows(cond.Left) {
				conclude(cond.Right)
			} else if p.isEqualInBothRows(cond.Right) {
				conclude(cond.Left)
			}
		case *plan.Col, *plan.IsNull:
			conclude(getTestedExpr(cond))
		}
	}
}

func getTestedExpr(cond plan.Expr) plan.Expr {
	if test, ok := cond.(*plan.IsNull); ok {
		return test.Arg
	}
	return cond
}
