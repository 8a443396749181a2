package rules

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
)

// DropConditionMarkers removes from conditions the markers of inlined volatile functions.
//
//	Join a.x = marker(b.y * 2)    =>    Join a.x = b.y * 2
//
// A marker prevents a fallible body from being pruned with its column. A condition is never pruned, and without the
// marker it can be a join key or be pushed into a scan. A column that had to run because of a marker in its subquery is
// wrapped in a marker itself.
func DropConditionMarkers(r *Rewriter, root plan.Node) plan.Node {
	var marker *plan.Call
	var drop func(plan.Expr) plan.Expr
	drop = func(e plan.Expr) plan.Expr {
		if call, ok := e.(*plan.Call); ok && call.Fn.Identity && !keepsMarker(call) {
			marker = call
			return plan.RelabelType(drop(call.Args[0]), call.T)
		}
		return plan.MapArgs(e, drop)
	}
	var visit func(plan.Node) plan.Node
	visit = func(original plan.Node) plan.Node {
		switch n := r.mapChildren(original, visit).(type) {
		case *plan.Filter, *plan.Join:
			return n.MapExprs(drop)
		case *plan.Map:
			index, before := -1, original.(*plan.Map).Defs
			return n.MapExprs(func(e plan.Expr) plan.Expr {
				index++
				if e != before[index].Expr && plan.MustRun(before[index].Expr) && !plan.MustRun(e) {
					return &plan.Call{Fn: marker.Fn, Args: []plan.Expr{e}, T: e.Type()}
				}
				return e
			})
		default:
			return n
		}
	}
	return visit(root)
}

// keepsMarker reports whether a marker in a condition must remain. A body that can RAISE must be evaluated for the same
// rows as in PostgreSQL, and one that reads no column would be evaluated once, before the other conditions.
func keepsMarker(marker *plan.Call) bool {
	return plan.CollectCols(marker).IsEmpty() || plan.Contains(marker, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		return ok && call.Fn == intrinsics.Raise
	})
}
