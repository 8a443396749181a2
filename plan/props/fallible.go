package props

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// GetFallibleCols returns the columns of n and its inputs whose calculation can fail, directly or through a column that
// it reads. Removing the last use of such a column lets pruning remove its error.
func (c *Cache) GetFallibleCols(n plan.Node) plan.ColSet {
	return memoizeProperty(&c.fallible, n, c.deriveFallible)
}

func (c *Cache) deriveFallible(n plan.Node) plan.ColSet {
	switch n := n.(type) {
	case *plan.Map:
		set := c.GetFallibleCols(n.Input).Clone()
		for _, def := range n.Defs {
			if plan.CanFail(def.Expr) || plan.CollectCols(def.Expr).Overlaps(set) {
				set.Add(def.Col)
			}
		}
		return set
	case *plan.Values:
		return selectCols(n.Cols, func(i int) bool {
			return slices.ContainsFunc(n.Rows, func(row []plan.Expr) bool { return plan.CanFail(row[i]) })
		})
	case *plan.Union:
		return selectCols(n.Cols, func(i int) bool {
			return slices.ContainsFunc(n.Branches, func(b plan.Branch) bool {
				return c.GetFallibleCols(b.Input).Has(b.Cols[i])
			})
		})
	case *plan.SharedScan:
		def := c.shared[n.ID]
		return selectCols(n.Cols, func(i int) bool { return def == nil || c.GetFallibleCols(def).Has(n.From[i]) })
	case *plan.With:
		c.RegisterCTE(n)
	}
	var set plan.ColSet
	for _, input := range n.Inputs() {
		set.AddAll(c.GetFallibleCols(input))
	}
	return set
}
