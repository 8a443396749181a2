package rules

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// MarkEffectfulReaders marks as effectful each subquery that reads a With with side effects, so that it runs only when
// a row evaluates it.
//
//	WITH c AS (SELECT log_call()) SELECT coalesce(t.a, (SELECT * FROM c)) FROM t
//
// A subquery that is a whole condition or one of its operands is not marked. It can then be a join or an index key, for
// which PostgreSQL also runs it before the first row.
func MarkEffectfulReaders(r *Rewriter, root plan.Node) plan.Node {
	if !r.HasFeature(Withs) || !r.HasFeature(Subqueries) {
		return root
	}
	return (&readerMarker{Rewriter: r}).visitNode(root, false)
}

type readerMarker struct {
	*Rewriter
	// effectful has the ids of the Withs whose rows have effects when they are first read.
	effectful plan.ColSet
}

// visitNode marks the readers in n. isOnDemand is set if n is within a subquery that some rows may not evaluate.
func (m *readerMarker) visitNode(n plan.Node, isOnDemand bool) plan.Node {
	m.columns.PollInterrupt()
	switch n := n.(type) {
	case *plan.With:
		m.props.RegisterCTE(n)
		def := m.visitNode(n.Def, isOnDemand)
		if !plan.HasModify(def) && m.hasEffects(def) {
			m.effectful.Add(n.ID)
		}
		return n.WithInputs([]plan.Node{def, m.visitNode(n.Body, isOnDemand)})
	case *plan.SharedScan:
		if isOnDemand && m.effectful.Has(n.ID) {
			marked := *n
			marked.SourceVolatility = function.Effectful
			return &marked
		}
	}
	isCondition := isNode[*plan.Filter](n) || isNode[*plan.Join](n)
	visitConjunct := func(e plan.Expr) plan.Expr { return m.visitExpr(e, isOnDemand || !isCondition) }
	n = n.MapExprs(func(e plan.Expr) plan.Expr {
		if _, isConjunction := e.(*plan.And); isConjunction {
			return plan.MapArgs(e, visitConjunct)
		}
		return visitConjunct(e)
	})
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return m.visitNode(input, isOnDemand) })
}

func (m *readerMarker) visitExpr(e plan.Expr, isOnDemand bool) plan.Expr {
	switch typed := e.(type) {
	case *plan.Subquery:
		e = typed.WithRoot(m.visitNode(typed.Root, isOnDemand))
	case *plan.Case, *plan.Coalesce, *plan.And, *plan.Or:
		isOnDemand = true
	}
	return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return m.visitExpr(arg, isOnDemand) })
}
