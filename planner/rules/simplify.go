package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
)

// Simplify folds constants, and normalises expressions to the patterns that other rules and the engine match. It may
// eliminate an error, as PostgreSQL's constant folding does, but never introduces one.
func Simplify(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.Filter:
			return addFilter(n.Input, r.simplifyConds(n.Conds))
		case *plan.Join:
			return copyJoin(n, n.Left, n.Right, r.simplifyConds(n.On))
		}
		return n.MapExprs(r.simplifyExpr)
	})
}

// simplifyExpr returns an expression that has the value of e for every row.
func (r *Rewriter) simplifyExpr(e plan.Expr) plan.Expr {
	if isLeaf(e) || !r.IsEnabled(Simplification) {
		return e
	}
	return r.simplifyOperator(plan.MapArgs(e, r.simplifyExpr))
}

// simplifyOperator is simplifyExpr for an expression whose arguments are already simplified.
func (r *Rewriter) simplifyOperator(e plan.Expr) plan.Expr {
	r.columns.PollInterrupt()
	switch e := e.(type) {
	case *plan.Call:
		return r.foldCall(e)
	case *plan.Relabel:
		if c, ok := e.Arg.(*plan.Case); ok {
			return mapResults(c, e.T, func(result plan.Expr) plan.Expr { return plan.RelabelType(result, e.T) })
		}
	case *plan.Compare:
		return r.simplifyCompare(e)
	case *plan.In:
		return r.simplifyIn(e)
	case *plan.AnyElement:
		return r.simplifyAnyElement(e)
	case *plan.And:
		return buildConjunction(e.Args)
	case *plan.Or:
		return buildDisjunction(e.Args)
	case *plan.Not:
		return negateExpr(e.Arg)
	case *plan.IsNull:
		if literal, ok := e.Arg.(*plan.Const); ok {
			return plan.NewBool(literal.Value.Null)
		}
	case *plan.Case:
		return simplifyCase(e)
	case *plan.Coalesce:
		return simplifyCoalesce(e)
	case *plan.Let:
		return r.simplifyLet(e)
	}
	return e
}

func isLiteral(e plan.Expr) bool {
	_, ok := e.(*plan.Const)
	return ok
}

func isNullLiteral(e plan.Expr) bool {
	literal, ok := e.(*plan.Const)
	return ok && literal.Value.Null
}

// foldCall evaluates an immutable call of literals. A call that fails is not folded, since no row may evaluate it at
// run time.
func (r *Rewriter) foldCall(e *plan.Call) plan.Expr {
	if e.Fn.Identity && isLiteral(e.Args[0]) {
		return e.Args[0]
	}
	if e.Fn.Strict && slices.ContainsFunc(e.Args, isNullLiteral) && !isVolatile(e) {
		return plan.NewNull(e.T)
	}
	if e.Fn.Volatility != function.Immutable || !allMatch(e.Args, isLiteral) {
		return e
	}
	value, err := r.statistics.Eval(e)
	if err != nil {
		return e
	}
	return &plan.Const{Value: value, T: e.T}
}

func simplifyCase(e *plan.Case) plan.Expr {
	c := &plan.Case{Else: e.Else, T: e.T}
	for _, when := range e.Whens {
		if isBool(when.Cond, true) {
			c.Else = when.Then
			break
		}
		if !isLiteral(when.Cond) {
			c.Whens = append(c.Whens, when)
		}
	}
	if nested, ok := c.Else.(*plan.Case); ok && nested.T == c.T {
		c.Whens, c.Else = append(c.Whens, nested.Whens...), nested.Else
	}
	for len(c.Whens) > 0 {
		last := c.Whens[len(c.Whens)-1]
		if !isLeaf(c.Else) || !plan.Equal(last.Then, c.Else) || !isInfallibleAndStable(last.Cond) {
			return c
		}
		c.Whens = c.Whens[:len(c.Whens)-1]
	}
	return plan.RelabelType(c.Else, c.T)
}

func simplifyCoalesce(e *plan.Coalesce) plan.Expr {
	var args []plan.Expr
	for _, arg := range e.Args {
		if !isNullLiteral(arg) {
			args = append(args, arg)
		}
		if props.IsNeverNull(arg, plan.ColSet{}) {
			break
		}
	}
	switch len(args) {
	case 0:
		return plan.NewNull(e.T)
	case 1:
		return plan.RelabelType(args[0], e.T)
	}
	return &plan.Coalesce{Args: args, T: e.T}
}

// simplifyLet inlines the value if that duplicates no work. A volatile or fallible value must be evaluated exactly
// once, before the body, so it is not inlined.
func (r *Rewriter) simplifyLet(e *plan.Let) plan.Expr {
	if ref, ok := e.Body.(*plan.Col); ok && ref.ID == e.Col {
		return plan.RelabelType(e.Value, ref.T)
	}
	if !isLeaf(e.Value) && (!isInfallibleAndStable(e.Value) || countUses(e.Body, e.Col) > 1) {
		return e
	}
	return r.simplifyExpr(plan.SubstituteCol(e.Body, e.Col, e.Value))
}

// countUses returns the number of times that evaluating e reads col. A read in a loop counts as two.
func countUses(e plan.Expr, col plan.ColID) int {
	count := 0
	switch e := e.(type) {
	case *plan.Col:
		if e.ID == col {
			return 1
		}
	case *plan.Subquery:
		if plan.CollectCols(e).Has(col) {
			return 2
		}
	case *plan.AnyElement:
		count = countUses(e.Test, col)
	}
	plan.ForEachArg(e, func(arg plan.Expr) { count += countUses(arg, col) })
	return count
}
