package plan

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
)

// Node is a relational operator. Its methods suffice for generic traversals, and those that return a Node return the
// receiver itself if nothing changed.
type Node interface {
	Inputs() []Node
	WithInputs(inputs []Node) Node
	// MapExprs applies f to each expression of the node, excluding those of its inputs.
	MapExprs(f func(Expr) Expr) Node
	// MapCols applies f to each column that the node reads or defines by id, outside expressions. It always returns a
	// copy.
	MapCols(f func(ColID) ColID) Node
	// DeriveOutputs returns the node's output columns, given those of its inputs.
	DeriveOutputs(inputs []ColSet) ColSet
}

// DeriveOutputs returns the output columns of n. It traverses the plan; package props memoises the result for repeated
// calls.
func DeriveOutputs(n Node) ColSet {
	inputs := n.Inputs()
	sets := make([]ColSet, len(inputs))
	for i, input := range inputs {
		sets[i] = DeriveOutputs(input)
	}
	return n.DeriveOutputs(sets)
}

// ForEachExpr calls f for each expression of n, excluding those of its inputs.
func ForEachExpr(n Node, f func(Expr)) {
	// The most frequent nodes bypass MapExprs, and f is never passed to it, because it would escape to the heap.
	switch n := n.(type) {
	case *Scan:
		visitExprs(f, n.Filter...)
	case *Filter:
		visitExprs(f, n.Conds...)
	case *Limit:
		visitExprs(f, n.Count, n.Offset)
	case *Sort:
	case *Map:
		for _, def := range n.Defs {
			visitExprs(f, def.Expr)
		}
	case *Values:
		for _, row := range n.Rows {
			visitExprs(f, row...)
		}
	case *Aggregate:
		for i := range n.Calls {
			visitExprs(f, n.Calls[i].Args...)
			visitExprs(f, n.Calls[i].Filter)
		}
	default:
		var exprs []Expr
		n.MapExprs(func(e Expr) Expr { exprs = append(exprs, e); return e })
		visitExprs(f, exprs...)
	}
}

// visitExprs calls f for each of exprs that is not nil.
func visitExprs(f func(Expr), exprs ...Expr) {
	for _, e := range exprs {
		if e != nil {
			f(e)
		}
	}
}

// findSoleInput returns the input of the most frequent unary nodes without the allocation of Inputs, and otherwise nil.
func findSoleInput(n Node) Node {
	switch n := n.(type) {
	case *Filter:
		return n.Input
	case *Map:
		return n.Input
	case *Aggregate:
		return n.Input
	case *Sort:
		return n.Input
	case *Limit:
		return n.Input
	}
	return nil
}

// CollectMentionedCols returns the columns that n itself reads or defines.
func CollectMentionedCols(n Node) ColSet {
	var cols ColSet
	ForEachExpr(n, func(e Expr) { addCols(&cols, e) })
	n.MapCols(func(col ColID) ColID { cols.Add(col); return col })
	return cols
}

// CollectOuterCols returns the columns that n and the nodes below it read from an enclosing query.
func CollectOuterCols(n Node) ColSet {
	var read, named ColSet
	Walk(n, func(n Node) {
		ForEachExpr(n, func(e Expr) { addCols(&read, e) })
		n.MapCols(func(col ColID) ColID { named.Add(col); return col })
	})
	return read.Subtract(named)
}

// Walk visits n and the nodes below it in preorder. It does not visit subqueries.
func Walk(n Node, visit func(Node)) {
	visit(n)
	if input := findSoleInput(n); input != nil {
		Walk(input, visit)
		return
	}
	for _, input := range n.Inputs() {
		Walk(input, visit)
	}
}

// ListSubqueries returns the outermost subqueries in the expressions of n.
func ListSubqueries(n Node) []*Subquery {
	var found []*Subquery
	ForEachSubquery(n, func(sub *Subquery) { found = append(found, sub) })
	return found
}

// HasSubqueries reports whether [ListSubqueries] would return any.
func HasSubqueries(n Node) (found bool) {
	ForEachSubquery(n, func(*Subquery) { found = true })
	return found
}

// ForEachSubquery calls f for each outermost subquery in the expressions of n, in the order of MapExprs and MapArgs.
func ForEachSubquery(n Node, f func(*Subquery)) {
	ForEachExpr(n, func(e Expr) {
		Contains(e, func(e Expr) bool {
			if sub, ok := e.(*Subquery); ok {
				f(sub)
			}
			return false
		})
	})
}

// MapInputs returns n with f applied to each input, or n itself if f changes none.
func MapInputs(n Node, f func(Node) Node) Node {
	if input := findSoleInput(n); input != nil {
		if mapped := f(input); mapped != input {
			return n.WithInputs([]Node{mapped})
		}
		return n
	}
	inputs := n.Inputs()
	if mapped := mapList(inputs, f); !slices.Equal(mapped, inputs) {
		return n.WithInputs(mapped)
	}
	return n
}

// RewriteBottomUp applies f to every node in postorder. It does not visit subqueries.
func RewriteBottomUp(n Node, f func(Node) Node) Node {
	return f(MapInputs(n, func(input Node) Node { return RewriteBottomUp(input, f) }))
}

// VolatileNode is a node with a volatility besides that of its expressions, such as one that writes to a table.
type VolatileNode interface{ Volatility() function.Volatility }

// GetNodeVolatility returns the greatest volatility in n itself.
func GetNodeVolatility(n Node) function.Volatility {
	v := function.Immutable
	if volatileNode, ok := n.(VolatileNode); ok {
		v = volatileNode.Volatility()
	}
	ForEachExpr(n, func(e Expr) { v = max(v, GetVolatility(e)) })
	return v
}

// GetTreeVolatility returns the greatest volatility in n and below it.
func GetTreeVolatility(n Node) function.Volatility {
	v := function.Immutable
	Walk(n, func(n Node) { v = max(v, GetNodeVolatility(n)) })
	return v
}

// mapSlice returns a new slice with the result of f for each element of list.
func mapSlice[E any](list []E, f func(E) E) []E {
	if len(list) == 0 {
		return nil
	}
	result := make([]E, len(list))
	for i, e := range list {
		result[i] = f(e)
	}
	return result
}

// mapOptionalCol applies f to a column that may be NoCol.
func mapOptionalCol(col ColID, f func(ColID) ColID) ColID {
	if col == NoCol {
		return NoCol
	}
	return f(col)
}
