package planner

import (
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// Validate verifies that q is well formed: one node defines each column, every referenced column is in scope and has
// the layout that its reader expects, and each SharedScan is within its With or Recursive.
func Validate(q *plan.Query) error {
	c := &planValidator{columns: q.Columns, shared: map[plan.SharedID]plan.ColSet{}}
	outputs := c.checkNode(q.Root, plan.ColSet{})
	for _, out := range q.Outputs {
		c.checkColumnInScope("the result", out.Col, outputs)
	}
	return c.err
}

type planValidator struct {
	columns *plan.Columns
	defined plan.ColSet
	// params are the outer parameters of the enclosing subplans.
	params plan.ColSet
	shared map[plan.SharedID]plan.ColSet
	err    error
}

func (c *planValidator) recordError(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *planValidator) checkColumnInScope(reader string, col plan.ColID, scope plan.ColSet) {
	if !scope.Has(col) {
		c.recordError("%s reads %s#%d, which is not in scope", reader, c.columns.GetName(col), col)
	}
}

// checkNode validates n and returns its output columns. outer holds the columns of enclosing queries that are in scope.
func (c *planValidator) checkNode(n plan.Node, outer plan.ColSet) plan.ColSet {
	name := fmt.Sprintf("%T", n)
	inputs := c.checkInputs(n, outer)
	var inputCols plan.ColSet
	for _, input := range inputs {
		inputCols.AddAll(input)
	}
	outputs := n.DeriveOutputs(inputs)
	definedCols := outputs.Subtract(inputCols)
	if agg, ok := n.(*plan.Aggregate); ok {
		definedCols = definedCols.Subtract(plan.NewColSet(slices.Concat(agg.Keys, agg.Carried)...))
	}
	if apply, ok := n.(*plan.Apply); ok {
		c.checkExpr(name, apply.Right, inputCols.Union(outer))
		for _, col := range apply.Cols {
			c.checkColumnInScope(name, col, plan.DeriveOutputs(apply.Right.Query.Root))
		}
		return outputs
	}
	for col := range definedCols.Intersect(c.defined).All() {
		c.recordError("%s defines %s#%d again", name, c.columns.GetName(col), col)
	}
	c.defined.AddAll(definedCols)

	scope := inputCols.Union(outer)
	switch n := n.(type) {
	case *plan.Scan:
		scope.AddAll(definedCols)
	case *plan.Map:
		c.checkDefs(n, scope)
		return outputs
	case *plan.SharedScan:
		for _, col := range n.From {
			c.checkColumnInScope(name, col, c.shared[n.ID])
		}
		if _, ok := c.shared[n.ID]; !ok {
			c.recordError("%s is read outside its With", n.Name)
		}
		return outputs
	case *plan.With:
		return outputs
	case *plan.Recursive:
		definedCols.Add(n.ID)
	}
	n.MapCols(func(col plan.ColID) plan.ColID {
		c.checkColumnInScope(name, col, inputCols.Union(definedCols))
		return col
	})
	plan.ForEachExpr(n, func(e plan.Expr) { c.checkExpr(name, e, scope) })
	return outputs
}

func (c *planValidator) checkInputs(n plan.Node, outer plan.ColSet) []plan.ColSet {
	var sets []plan.ColSet
	for i, input := range n.Inputs() {
		sets = append(sets, c.checkNode(input, outer))
		if i > 0 {
			continue
		}
		switch n := n.(type) {
		case *plan.Join:
			if n.Lateral {
				outer = outer.Union(sets[0])
			}
		case *plan.With:
			c.shared[n.ID] = sets[0]
		case *plan.Recursive:
			c.shared[n.ID] = plan.NewColSet(n.Cols...)
		}
	}
	switch n := n.(type) {
	case *plan.With:
		delete(c.shared, n.ID)
	case *plan.Recursive:
		delete(c.shared, n.ID)
	}
	return sets
}

func (c *planValidator) checkDefs(m *plan.Map, scope plan.ColSet) {
	for _, def := range m.Defs {
		c.checkExpr("a Map", def.Expr, scope)
		if scope.Has(def.Col) || def.Expr.Type().Layout != c.columns.GetType(def.Col).Layout {
			c.recordError("a Map defines %s#%d again, or as %s", c.columns.GetName(def.Col), def.Col, def.Expr.Type())
		}
		scope.Add(def.Col)
	}
}

func (c *planValidator) checkExpr(reader string, e plan.Expr, scope plan.ColSet) {
	switch e := e.(type) {
	case *plan.Col:
		c.checkColumnInScope(reader, e.ID, scope)
		if t := c.columns.GetType(e.ID); t.Layout != e.T.Layout {
			c.recordError("%s reads %s#%d, of type %s, as %s", reader, c.columns.GetName(e.ID), e.ID, t, e.T)
		}
	case *plan.Let:
		scope = scope.With(e.Col)
	case *plan.AnyElement:
		scope = scope.With(e.Col)
	case *plan.Param:
		if e.Outer != plan.NoCol {
			c.checkColumnInScope(reader, e.Outer, c.params)
		}
	case *plan.SubPlan:
		enclosing := c.params
		params := enclosing.Clone()
		for _, arg := range e.Args {
			c.checkExpr(reader, arg.Expr, scope)
			params.Add(arg.Col)
		}
		c.params = params
		c.checkExpr(reader, e.Query, plan.ColSet{})
		c.params = enclosing
		return
	case *plan.Subquery:
		scope = scope.Union(c.checkNode(e.Root, scope))
	}
	plan.ForEachArg(e, func(arg plan.Expr) { c.checkExpr(reader, arg, scope) })
}
