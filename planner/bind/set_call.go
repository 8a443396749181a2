package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// setLayer holds the set-returning calls of a select list that are evaluated in lockstep.
type setLayer struct{ sources []rowSource }

// bindSelectListSetCall binds a set-returning call in the select list.
func (b *binder) bindSelectListSetCall(s *scope, c call) plan.Expr {
	if !s.clause.allowsSetCalls {
		throwErrorAt(c.pos, pgerr.FeatureNotSupported, "set-returning functions are not allowed in %s", s.clause.name)
	}
	s.setCallCount++
	if len(s.setLayers) == c.setDepth {
		s.setLayers = append(s.setLayers, setLayer{})
	}
	s.setDepth = max(s.setDepth, c.setDepth+1)
	var source rowSource
	if fn, ok := c.fn.(*catalog.Function); ok {
		source = b.inliner.bindSetReturningCall(fn, c)
	} else {
		source = b.newSetSource(c.fn.(*function.SetReturning), c)
	}
	if source.call != nil && source.call.Fn.Columns == nil {
		source.isRecord = false
		source.values = b.buildColRefs(source.call.Cols)
	}
	s.setLayers[c.setDepth].sources = append(s.setLayers[c.setDepth].sources, source)
	if !source.isRecord {
		return source.values[0]
	}
	return b.coerce(b.buildRecord(source.names, source.values), c.resultType, function.Implicit)
}

// expandSetCalls repeats each row of input for the results of the calls in layers. rewrite is applied to their
// arguments.
func (b *binder) expandSetCalls(input plan.Node, layers []setLayer, rewrite func(plan.Expr) plan.Expr) plan.Node {
	for _, layer := range layers {
		rows := b.zipSources(layer.sources, plan.NoCol)
		if g, ok := rows.(*plan.Generate); ok && layer.sources[0].call != nil {
			input = (&plan.Generate{Input: input, Calls: g.Calls}).MapExprs(rewrite)
		} else {
			rows = rewrite(&plan.Subquery{Kind: plan.ExistsSubquery, Root: rows}).(*plan.Subquery).Root
			input = &plan.Join{Left: input, Right: rows, Lateral: true}
		}
	}
	return input
}

// findPostponableSetCols returns the columns of the select list's set-returning calls if they can be evaluated after
// the sort by keys, as in PostgreSQL. That excludes anything that is planned as a join, which would not preserve the
// order.
func (s *scope) findPostponableSetCols(keys []sortItem) (cols plan.ColSet) {
	for _, layer := range s.setLayers {
		for _, source := range layer.sources {
			if source.call == nil || slices.ContainsFunc(source.call.Args, hasSubquery) {
				return plan.ColSet{}
			}
			cols.Add(source.call.Cols...)
		}
	}
	reads := func(e plan.Expr) bool { return !cols.IsEmpty() && plan.CollectCols(e).Overlaps(cols) }
	if slices.ContainsFunc(keys, func(key sortItem) bool { return reads(key.getExpr()) }) ||
		slices.ContainsFunc(s.targets, func(t *target) bool { return reads(t.expr) && hasSubquery(t.expr) }) {
		return plan.ColSet{}
	}
	return cols
}
