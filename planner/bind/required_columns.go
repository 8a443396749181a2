package bind

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
)

// The planner prunes an unreferenced column unless it is volatile. PostgreSQL prunes only the select list of a
// subquery, so this file marks the other columns whose evaluation is observable.

// requireColumns returns root with a volatile marker that references each of cols, so that none of them is pruned.
func (b *binder) requireColumns(root plan.Node, cols plan.ColSet) plan.Node {
	if cols.IsEmpty() {
		return root
	}
	marked := &plan.Map{Input: root}
	for col := range cols.All() {
		marker := markRequired("required", b.columns.NewRef(col))
		marked.Defs = append(marked.Defs, plan.Def{Col: b.columns.AddCopy(col), Expr: marker})
	}
	return marked
}

// requireFailingColumns applies requireColumns to the members of cols whose expression satisfies canFail.
func (b *binder) requireFailingColumns(root plan.Node, cols []plan.ColID, canFail func(plan.Expr) bool) plan.Node {
	return b.requireColumns(root, findFallibleCols(root, canFail).Intersect(plan.NewColSet(cols...)))
}

// containsRaisingCall reports whether e calls an interpreted routine, or an inlined one that contains a RAISE.
func containsRaisingCall(e plan.Expr) bool {
	return plan.Contains(e, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		return ok && (call.Fn == intrinsics.Raise || call.Fn.Effect == function.NoEffect && !call.Fn.Identity)
	})
}

// keepCorrelation keeps the volatile query q correlated, even if only an unreferenced column references the outer row.
func (b *binder) keepCorrelation(q *query) *query {
	if !plan.IsDeterministic(&plan.Subquery{Root: q.node}) {
		q.node = b.requireColumns(q.node, plan.CollectOuterCols(q.node))
	}
	return q
}

// markRequired is like markVolatile, but affects only its query: an enclosing unreferenced subquery is still pruned.
func markRequired(name string, value plan.Expr) plan.Expr {
	marker := intrinsics.NewVolatileMarker(name)
	marker.Effect = function.NoEffect
	return &plan.Call{Fn: marker, Args: []plan.Expr{value}, T: value.Type()}
}

// markVolatile makes value volatile and fallible, so that the planner does not prune it. name appears in EXPLAIN.
func markVolatile(name string, value plan.Expr) plan.Expr {
	return &plan.Call{Fn: intrinsics.NewVolatileMarker(name), Args: []plan.Expr{value}, T: value.Type()}
}
