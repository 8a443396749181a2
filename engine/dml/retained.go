package dml

import (
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
)

// maxCachedEvaluators bounds a Retained, to which an execution may add constraints that it has bound again.
const maxCachedEvaluators = 256

// Retained keeps the modifier and the compiled constraints, defaults and generated columns of one plan between its
// executions. One [Statement] at a time may use it.
type Retained struct {
	// env is a copy of the running statement's environment.
	env        expr.Env
	evaluators map[any]*expr.Evaluator
	// used lists the evaluators that the running statement has obtained.
	used     []*expr.Evaluator
	modifier *modifier
}

// Clear drops every reference to the statement that has used c.
func (c *Retained) Clear() {
	if m := c.modifier; m != nil {
		m.table, m.readInput, m.output = nil, nil, batchBuffer{}
		m.rechecker.statement, m.rechecker.sharedRows = nil, nil
	}
	if len(c.used) == 0 {
		return
	}
	for _, evaluator := range c.used {
		evaluator.Clear()
	}
	c.env, c.used = expr.Env{}, c.used[:0]
	if len(c.evaluators) > maxCachedEvaluators {
		*c = Retained{}
	}
}

// obtainModifier returns the modifier of an earlier execution of n, or else a new one.
func (s *Statement) obtainModifier(n *plan.Modify) *modifier {
	c := s.Retained
	if c == nil {
		return s.newModifier(n)
	}
	if c.modifier == nil || c.modifier.node != n {
		c.modifier = s.newModifier(n)
	}
	c.modifier.rechecker.statement = s
	return c.modifier
}

// obtainEvaluator returns an evaluator of exprs over table rows with columnCount columns, which is valid until the
// statement ends. cacheKey is the address of the expression or constraint.
func (s *Statement) obtainEvaluator(cacheKey any, columnCount int, exprs []plan.Expr) *expr.Evaluator {
	c := s.Retained
	if c == nil {
		return expr.NewEvaluator(s.env, listAttrColumns(columnCount), exprs...)
	}
	c.env = *s.env
	evaluator := c.evaluators[cacheKey]
	if evaluator == nil {
		if c.evaluators == nil {
			c.evaluators = map[any]*expr.Evaluator{}
		}
		evaluator = expr.NewGenericEvaluator(&c.env, listAttrColumns(columnCount), exprs...)
		c.evaluators[cacheKey] = evaluator
	}
	c.used = append(c.used, evaluator)
	return evaluator
}

func listAttrColumns(columnCount int) []plan.ColID {
	cols := make([]plan.ColID, columnCount)
	for attr := range cols {
		cols[attr] = plan.ConvertAttrToColID(attr)
	}
	return cols
}
