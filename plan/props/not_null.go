package props

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// GetNotNullCols returns the columns of n that are never NULL.
func (c *Cache) GetNotNullCols(n plan.Node) plan.ColSet {
	return memoizeProperty(&c.notNull, n, func(n plan.Node) plan.ColSet {
		return c.deriveNotNull(n).Intersect(c.GetOutputs(n))
	})
}

func (c *Cache) deriveNotNull(n plan.Node) plan.ColSet {
	switch n := n.(type) {
	case *plan.Scan:
		set := FindNullRejectedCols(n.Filter)
		set.Add(n.RowID)
		for _, col := range n.Cols {
			if n.Table.Columns[col.Attr].NotNull {
				set.Add(col.Col)
			}
		}
		return set
	case *plan.Values:
		return selectCols(n.Cols, func(i int) bool {
			return !slices.ContainsFunc(n.Rows, func(row []plan.Expr) bool {
				return !IsNeverNull(row[i], plan.ColSet{})
			})
		})
	case *plan.Filter:
		return c.GetNotNullCols(n.Input).Union(FindNullRejectedCols(n.Conds))
	case *plan.Map:
		set := c.GetNotNullCols(n.Input).Clone()
		for _, def := range n.Defs {
			if IsNeverNull(def.Expr, set) {
				set.Add(def.Col)
			}
		}
		return set
	case *plan.Join:
		return c.deriveJoinNotNull(n)
	case *plan.Aggregate:
		set := c.GetNotNullCols(n.Input).Clone()
		for _, call := range n.Calls {
			if call.Fn.NeverNull {
				set.Add(call.Col)
			}
		}
		return set
	case *plan.Window:
		set := c.GetNotNullCols(n.Input).Clone()
		for _, call := range n.Calls {
			if call.Fn != nil && call.Fn.Kind <= function.CumeDist ||
				call.Aggregate != nil && call.Aggregate.NeverNull {
				set.Add(call.Col)
			}
		}
		return set
	case *plan.Generate:
		return c.GetNotNullCols(n.Input).With(n.Ordinality)
	case *plan.Union:
		return selectCols(n.Cols, func(i int) bool {
			return !slices.ContainsFunc(n.Branches, func(b plan.Branch) bool {
				return !c.GetNotNullCols(b.Input).Has(b.Cols[i])
			})
		})
	case *plan.SharedScan:
		if def := c.shared[n.ID]; def != nil {
			return selectCols(n.Cols, func(i int) bool { return c.GetNotNullCols(def).Has(n.From[i]) })
		}
	case *plan.With:
		c.RegisterCTE(n)
		return c.GetNotNullCols(n.Body)
	case *plan.Sort, *plan.Limit, *plan.Apply, *plan.SecurityBarrier, *plan.CheckedScan:
		return c.GetNotNullCols(n.Inputs()[0])
	}
	return plan.ColSet{}
}

func (c *Cache) deriveJoinNotNull(j *plan.Join) plan.ColSet {
	var set plan.ColSet
	if !j.Kind.PadsLeft() {
		set.AddAll(c.GetNotNullCols(j.Left))
	}
	if !j.Kind.PadsRight() {
		set.AddAll(c.GetNotNullCols(j.Right))
	}
	if YieldsOnlyMatches(j.Kind) {
		set.AddAll(FindNullRejectedCols(j.On))
	}
	if j.Kind == plan.Mark && (j.Test == nil || IsNeverNull(j.Test, set)) {
		set.Add(j.Mark)
	}
	return set
}

// YieldsOnlyMatches reports whether every row that a join of this kind yields satisfies its conditions.
func YieldsOnlyMatches(kind plan.JoinKind) bool {
	return kind == plan.Inner || kind == plan.Semi || kind == plan.RightSemi
}

// selectCols returns the elements of cols whose index satisfies predicate.
func selectCols(cols []plan.ColID, predicate func(i int) bool) plan.ColSet {
	var set plan.ColSet
	for i, col := range cols {
		if predicate(i) {
			set.Add(col)
		}
	}
	return set
}
