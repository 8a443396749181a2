package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// volatileReadSet detects the statements in which a volatile function that reads a relation must not be inlined. Each
// call of it takes a new snapshot, whereas an inlined body uses the statement's snapshot. The difference is observable
// only if the statement writes the relation or blocks: otherwise the result equals that of running all calls at
// statement start.
type volatileReadSet struct {
	// relations lists the relations that inlined volatile functions read.
	relations []catalog.OID
	// mayWrite is set if an interpreted volatile function is called, which could write to any relation.
	mayWrite bool
}

func (r *volatileReadSet) merge(other volatileReadSet) {
	r.relations = append(r.relations, other.relations...)
	r.mayWrite = r.mayWrite || other.mayWrite
}

// deduplicate returns a copy of r without duplicate relations, which would double with each level of views.
func (r *volatileReadSet) deduplicate() volatileReadSet {
	return volatileReadSet{slices.Compact(slices.Sorted(slices.Values(r.relations))), r.mayWrite}
}

// mayChangeDuring reports whether a relation in r may change while statement executes.
func (r *volatileReadSet) mayChangeDuring(statement *Result) bool {
	if len(r.relations) == 0 {
		return false
	}
	return r.mayWrite || mayWait(statement.Query.Root) ||
		slices.ContainsFunc(statement.Requirements, func(requirement catalog.PrivilegeRequirement) bool {
			return requirement.Privilege&(catalog.Insert|catalog.Update|catalog.Delete) != 0 &&
				slices.Contains(r.relations, requirement.Object)
		})
}

// mayWait reports whether root may block on another transaction and then resume: it locks rows, or calls a function
// such as pg_advisory_lock. A plain INSERT does not count, since it fails if the transaction with the conflicting key
// commits.
func mayWait(root plan.Node) bool {
	var effects plan.Effects
	effects.AddTree(root)
	locksRows := false
	var visit func(plan.Node)
	visit = func(n plan.Node) {
		if modify, ok := n.(*plan.Modify); ok && modify.Command == plan.Insert {
			locksRows = locksRows || len(modify.Arbiters) > 0
		} else if _, ok := n.(plan.Write); ok {
			locksRows = true
		}
		for _, subquery := range plan.ListSubqueries(n) {
			plan.Walk(subquery.Root, visit)
		}
	}
	plan.Walk(root, visit)
	return locksRows || effects.Interleaved
}

// recordReads records the relations that the body of fn reads, and reports whether fn may be inlined.
func (f *functionInliner) recordReads(fn *catalog.Function, read []*rangeTableEntry) bool {
	if !fn.IsVolatile() || len(read) == 0 {
		return true
	}
	for _, rte := range read {
		f.volatileReads.relations = append(f.volatileReads.relations, rte.table.OID)
		if rte.view != nil {
			f.volatileReads.relations = append(f.volatileReads.relations,
				mapSlice(rte.view.requirements,
					func(r catalog.PrivilegeRequirement) catalog.OID { return r.Object })...)
		}
	}
	return !f.binder.env.DisableVolatileReaderInlining
}
