package plan

import "github.com/coppicedb/coppice/sql/types"

// SubPlan is a correlated subquery that runs on demand, once for each row that evaluates it. Query references no column
// of the enclosing query: it reads each of Args through the Param whose Outer is that Def's Col.
type SubPlan struct {
	Args  []Def
	Query *Subquery
}

// Type implements Expr.
func (e *SubPlan) Type() types.T { return e.Query.Type() }

// HasSubPlan reports whether e, apart from the plans of its subqueries, contains a SubPlan.
func HasSubPlan(e Expr) bool {
	return Contains(e, func(e Expr) bool { _, ok := e.(*SubPlan); return ok })
}

// IsOuterParam reports whether e reads an argument of an enclosing SubPlan.
func IsOuterParam(e Expr) bool {
	param, ok := e.(*Param)
	return ok && param.Outer != NoCol
}

// Apply is a lateral join as a nested loop: it repeats each input row, in order, for each row that Right yields for it.
type Apply struct {
	Input Node
	// Right has a RowsSubquery. Cols are the columns of it that the Apply outputs.
	Right *SubPlan
	Cols  []ColID
	// Outer pads an input row with NULLs if Right yields no row for it.
	Outer bool
	// IsSingle makes a second row of Right an error, as in a Single join. Only the physical planner sets it.
	IsSingle bool
}

// Inputs implements Node.
func (n *Apply) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Apply) WithInputs(in []Node) Node {
	return &Apply{in[0], n.Right, n.Cols, n.Outer, n.IsSingle}
}

// MapExprs implements Node.
func (n *Apply) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	return selectIfChanged(m, n, Apply{n.Input, m.mapExpr(n.Right).(*SubPlan), n.Cols, n.Outer, n.IsSingle})
}

// MapCols implements Node.
func (n *Apply) MapCols(f func(ColID) ColID) Node {
	return &Apply{n.Input, n.Right, mapSlice(n.Cols, f), n.Outer, n.IsSingle}
}

// DeriveOutputs implements Node.
func (n *Apply) DeriveOutputs(in []ColSet) ColSet { return in[0].With(n.Cols...) }

// FindOuterInputs returns the outer parameters and the SharedIDs that n reads, within its subqueries too, and does not
// define. The result of n can be cached while none of them changes.
func FindOuterInputs(n Node) ColSet {
	var read, defined ColSet
	var visitNode func(Node)
	var visitExpr func(Expr)
	visitExpr = func(e Expr) {
		switch e := e.(type) {
		case *Param:
			read.Add(e.Outer)
		case *SubPlan:
			for _, arg := range e.Args {
				defined.Add(arg.Col)
			}
		case *Subquery:
			Walk(e.Root, visitNode)
		}
		ForEachArg(e, visitExpr)
	}
	visitNode = func(n Node) {
		switch n := n.(type) {
		case *SharedScan:
			read.Add(n.ID)
		case *With:
			defined.Add(n.ID)
		case *Recursive:
			defined.Add(n.ID)
		}
		ForEachExpr(n, visitExpr)
	}
	Walk(n, visitNode)
	return read.Subtract(defined)
}

// WrapInNode returns a node that only evaluates e, so that plan analyses can be applied to an expression.
func WrapInNode(e Expr) Node { return &Values{Rows: [][]Expr{{e}}} }
