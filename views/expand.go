package views

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// maxNodes limits a query's node count after view expansion, which can double with each level of views.
const maxNodes = 200_000

// Expand replaces each Ref in q with a copy of its view, without the unreferenced columns. Unless keepJoins is set, it
// also eliminates each unreferenced left join that a declared key proves to-one, including its right input.
func Expand(q *plan.Query, keepJoins bool) (*plan.Query, error) {
	x := &expansion{columns: &plan.Columns{}, keepJoins: keepJoins}
	c := x.newCopier(&BoundView{columns: q.Columns, volatility: plan.FindTreeVolatilities(q.Root)})
	outputs := slices.Clone(q.Outputs)
	for i := range outputs {
		outputs[i].Col = c.mapCol(outputs[i].Col)
	}
	root := c.copyNode(q.Root)
	if x.nodeCount > maxNodes {
		return nil, pgerr.New(pgerr.StatementTooComplex,
			"query has more than %d operators after view expansion", maxNodes)
	}
	return &plan.Query{Root: root, Outputs: outputs, Params: q.Params, Columns: x.columns, Notes: x.notes}, nil
}

type expansion struct {
	columns   *plan.Columns
	keepJoins bool
	notes     []plan.Note
	nodeCount int
}

// copier copies a bound view for one reference. It visits every reference to a column before the column's definition,
// so a column is needed exactly if it already has a new ID at its definition.
type copier struct {
	*expansion
	boundView *BoundView
	ids       []plan.ColID
}

func (x *expansion) newCopier(t *BoundView) *copier {
	return &copier{x, t, make([]plan.ColID, t.columns.Len()+1)}
}

func (c *copier) isNeeded(col plan.ColID) bool { return c.ids[col] != plan.NoCol }

func (c *copier) mapCol(col plan.ColID) plan.ColID {
	if !c.isNeeded(col) {
		c.ids[col] = c.columns.Add(c.boundView.columns.GetName(col), c.boundView.columns.GetType(col))
	}
	return c.ids[col]
}

func (c *copier) copyExpr(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Col:
		return &plan.Col{ID: c.mapCol(e.ID), T: e.T}
	case *plan.Let:
		return &plan.Let{Col: c.mapCol(e.Col), Value: c.copyExpr(e.Value), Body: c.copyExpr(e.Body)}
	case *plan.AnyElement:
		return &plan.AnyElement{Col: c.mapCol(e.Col), Array: c.copyExpr(e.Array), Test: c.copyExpr(e.Test)}
	case *plan.Subquery:
		var result plan.Expr
		if e.Result != nil {
			result = c.copyExpr(e.Result)
		}
		return plan.NewSubquery(e.Kind, c.copyNode(e.Root), result)
	}
	return plan.MapArgs(e, c.copyExpr)
}

func (c *copier) copyNode(n plan.Node) plan.Node {
	c.nodeCount++
	if c.nodeCount > maxNodes {
		return n
	}
	switch n := n.(type) {
	case *Ref:
		return c.expandRef(n)
	case *plan.Map:
		return c.copyMap(n)
	case *plan.Join:
		if rightCols, ok := c.boundView.removableJoins[n]; ok && !c.keepJoins &&
			!slices.ContainsFunc(rightCols, c.isNeeded) {
			c.notes = append(c.notes, plan.Note{
				Kind: plan.PrunedJoin, Subject: n.Declared.Name, Relation: getRelationName(n.Right),
				Reason: "no column is used, and a key allows at most one match",
			})
			return c.copyNode(n.Left)
		}
	}
	n = c.pruneColumns(n).MapCols(c.mapCol).MapExprs(c.copyExpr)
	if join, ok := n.(*plan.Join); ok { // MapCols returned a copy
		join.Declared.Relation = getRelationName(join.Right)
	}
	inputs := slices.Clone(n.Inputs())
	for i, input := range slices.Backward(inputs) { // a later input may reference an earlier one
		inputs[i] = c.copyNode(input)
	}
	return n.WithInputs(inputs)
}

// getRelationName returns the name of the first table or view that n scans, or "".
func getRelationName(n plan.Node) string {
	switch n := plan.FindFirstLeaf(n).(type) {
	case *plan.Scan:
		return n.Table.Name
	case *Ref:
		if n.boundView.View != nil {
			return n.boundView.View.Name
		}
	}
	return ""
}

func (c *copier) expandRef(ref *Ref) plan.Node {
	inner := c.newCopier(ref.boundView)
	for i, col := range ref.cols {
		inner.ids[ref.viewCols[i]] = c.ids[col]
	}
	return inner.copyNode(ref.boundView.root)
}

func (c *copier) copyMap(n *plan.Map) plan.Node {
	var defs []plan.Def
	hasEffects := c.boundView.volatility.All().IsVolatile()
	for _, def := range slices.Backward(n.Defs) {
		if c.isNeeded(def.Col) || hasEffects && plan.GetVolatility(def.Expr).IsVolatile() {
			defs = append(defs, plan.Def{Col: c.mapCol(def.Col), Expr: c.copyExpr(def.Expr)})
		}
	}
	if len(defs) == 0 {
		return c.copyNode(n.Input)
	}
	slices.Reverse(defs)
	return &plan.Map{Input: c.copyNode(n.Input), Defs: defs}
}

// pruneColumns returns n without the unreferenced columns that it defines.
func (c *copier) pruneColumns(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		scan := *n
		scan.Cols = filterByIndex(n.Cols, func(i int) bool { return c.isNeeded(n.Cols[i].Col) })
		return &scan
	case *plan.SystemScan:
		scan := *n
		scan.Cols = filterByIndex(n.Cols, func(i int) bool { return c.isNeeded(n.Cols[i].Col) })
		return &scan
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			aggregate := *n
			aggregate.Calls = filterByIndex(n.Calls, func(i int) bool {
				return c.isNeeded(n.Calls[i].Col) || hasVolatileArgs(n.Calls[i])
			})
			return &aggregate
		}
	case *plan.Union:
		needed := func(i int) bool { return c.isNeeded(n.Cols[i]) }
		union := &plan.Union{Cols: filterByIndex(n.Cols, needed), Branches: make([]plan.Branch, len(n.Branches))}
		for i, branch := range n.Branches {
			union.Branches[i] = plan.Branch{Input: branch.Input, Cols: filterByIndex(branch.Cols, needed)}
		}
		return union
	}
	return n
}

func hasVolatileArgs(call plan.AggregateCall) bool {
	return slices.ContainsFunc(call.Args, func(e plan.Expr) bool { return plan.GetVolatility(e).IsVolatile() })
}

// filterByIndex returns the elements of list whose index satisfies test.
func filterByIndex[E any](list []E, test func(i int) bool) []E {
	var kept []E
	for i := range list {
		if test(i) {
			kept = append(kept, list[i])
		}
	}
	return kept
}
