// Package props derives the logical properties of a plan, which hold for any table contents: its output columns, which
// of them are non-null or constant, their origin, and their functional dependencies and keys.
//
// Every result is conservative: false means "not proven". Nodes are immutable, so a [Cache] memoises properties by node
// pointer, and stays valid while rules rewrite the plan.
//
// Start with [Cache], then [Cache.IsUnique] and [RejectsNulls].
package props

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// Cache derives the properties of one query's nodes on demand. It is not safe for concurrent use. The sets that it
// returns are shared, and must not be mutated.
type Cache struct {
	columns          *plan.Columns
	outputs, notNull map[plan.Node]plan.ColSet
	fallible         map[plan.Node]plan.ColSet
	mustRun, nested  map[plan.Node]bool
	shared           map[plan.SharedID]plan.Node
}

// New returns an empty cache for a query with these columns.
func New(columns *plan.Columns) *Cache { return &Cache{columns: columns} }

func memoizeProperty[P any](cache *map[plan.Node]P, n plan.Node, derive func(plan.Node) P) P {
	property, ok := (*cache)[n]
	if !ok {
		property = derive(n)
		if *cache == nil {
			*cache = map[plan.Node]P{}
		}
		(*cache)[n] = property
	}
	return property
}

// MustRun reports whether n, or a With that it reads, has a write or an expression for which [plan.MustRun] holds.
func (c *Cache) MustRun(n plan.Node) bool {
	return memoizeProperty(&c.mustRun, n, func(n plan.Node) bool {
		if reader, ok := n.(*plan.SharedScan); ok {
			def := c.shared[reader.ID]
			return def != nil && c.MustRun(def)
		}
		return plan.MustRunNode(n) || slices.ContainsFunc(n.Inputs(), c.MustRun)
	})
}

// HasNestedQuery reports whether there is a subquery or a lateral join in n or below it.
func (c *Cache) HasNestedQuery(n plan.Node) bool {
	return memoizeProperty(&c.nested, n, func(n plan.Node) bool {
		join, ok := n.(*plan.Join)
		return ok && join.Lateral || slices.ContainsFunc(n.Inputs(), c.HasNestedQuery) ||
			plan.HasSubqueries(n)
	})
}

// RegisterCTE records the definition of with, so that its readers inherit that definition's properties.
func (c *Cache) RegisterCTE(with *plan.With) {
	if c.shared == nil {
		c.shared = map[plan.SharedID]plan.Node{}
	}
	c.shared[with.ID] = with.Def
}

// GetOutputs returns the columns of n.
func (c *Cache) GetOutputs(n plan.Node) plan.ColSet {
	c.columns.PollInterrupt()
	return memoizeProperty(&c.outputs, n, func(n plan.Node) plan.ColSet {
		inputs := n.Inputs()
		sets := make([]plan.ColSet, len(inputs))
		for i, input := range inputs {
			sets[i] = c.GetOutputs(input)
		}
		return n.DeriveOutputs(sets)
	})
}

// GetSortOrder returns the keys by which n's rows are sorted, if they are.
func GetSortOrder(n plan.Node) []plan.SortKey {
	switch n := n.(type) {
	case *plan.Sort:
		return n.Keys
	case *plan.Map, *plan.Filter, *plan.Limit, *plan.Generate, *plan.Apply, *plan.SecurityBarrier:
		return GetSortOrder(n.Inputs()[0])
	case *plan.With:
		return GetSortOrder(n.Body)
	case *plan.LockRows:
		keys := GetSortOrder(n.Input)
		if !slices.ContainsFunc(keys, func(key plan.SortKey) bool { return !slices.Contains(n.PassThrough, key.Col) }) {
			return keys
		}
	}
	return nil
}

// IsEmpty reports whether n is the empty relation.
func IsEmpty(n plan.Node) bool {
	values, ok := n.(*plan.Values)
	return ok && len(values.Rows) == 0
}

// GetLiteralCount returns the value of a LIMIT or OFFSET that is a valid literal.
func GetLiteralCount(e plan.Expr) (int64, bool) {
	c, ok := e.(*plan.Const)
	if !ok || c.Value.Null || c.Value.Int < 0 {
		return 0, false
	}
	return c.Value.Int, true
}
