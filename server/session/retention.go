package session

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/dml"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/function"
)

// A snapshot keeps the versions of its tables in memory. So a query that may stay open keeps only those that it can
// read, and one that has finished keeps none.

// restrictSnapshot makes a query that has not started drop the table versions that it cannot read.
func (r *result) restrictSnapshot() {
	x := r.execution
	if r.binding == nil || x.env.Snapshot == nil {
		return
	}
	if tables, isKnown := listReadableTables(r.binding, r.query, x.resolver.Catalog); isKnown {
		x.env.Snapshot = x.env.Snapshot.Restrict(tables)
	}
	r.binding = nil
}

// restrictPortalSnapshots calls restrictSnapshot for the portals that are bound and have not started.
func (s *Session) restrictPortalSnapshots() {
	for _, p := range s.portals {
		if p.plannedResult != nil {
			p.plannedResult.restrictSnapshot()
		}
	}
}

// listReadableTables returns the tables that an execution of query, a plan of b, can read. isKnown is false if it can
// call a non-volatile routine or reads the model advice, which read any table with the statement's snapshot.
func listReadableTables(
	b *plancache.Binding, query *plan.Query, definitions *catalog.Catalog,
) (tables []catalog.OID, isKnown bool) {
	readsAnyTable := false
	visit := func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok {
			tables = append(tables, scan.Table.OID)
		}
		readsAnyTable = readsAnyTable || callsStableRoutine(n) || scansAdvice(n)
	}
	plan.WalkWithSubqueries(query.Root, visit)
	// An exact plan and a recheck are optimised later, and may read the tables that query has pruned.
	if query.PlanExactly != nil || len(b.Writes) > 0 {
		plan.WalkWithSubqueries(b.Query.Root, visit)
		for _, l := range b.GetLocks(definitions).Locks() {
			tables = append(tables, l.Relation)
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables), !readsAnyTable
}

func scansAdvice(n plan.Node) bool {
	scan, ok := n.(*plan.SystemScan)
	return ok && isAdviceRelation(scan.Table)
}

func callsStableRoutine(n plan.Node) (calls bool) {
	if generate, ok := n.(*plan.Generate); ok {
		calls = slices.ContainsFunc(generate.Calls, func(c plan.SetCall) bool {
			return c.Fn.Effect == function.NoEffect
		})
	}
	plan.ForEachExpr(n, func(e plan.Expr) {
		calls = calls || plan.Contains(e, func(e plan.Expr) bool {
			call, ok := e.(*plan.Call)
			return ok && call.Fn.Effect == function.NoEffect && !call.Fn.Identity && !call.Fn.WasStable
		})
	})
	return calls
}

// releaseSnapshot drops the table versions of an execution that has finished, since its result may stay in a portal.
// A cancelled plan may still be running, and keeps them.
func (x *execution) releaseSnapshot() {
	if x.env.Ctx.Err() == nil {
		x.env.Snapshot, x.env.OpenWriter = nil, nil
		if writer := x.callbacks.writer; writer != nil {
			*writer = dml.Statement{}
		}
	}
}
