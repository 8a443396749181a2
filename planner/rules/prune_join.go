package rules

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// pruneJoin is join elimination: it removes j if no column of its right input is used and it can neither discard nor
// duplicate a row.
//
//	LeftJoin o.cid = c.id
//	  Scan o                 =>    Scan o
//	  Scan c
//
// A left join discards no row, so at most one match is sufficient. An inner join also needs at least one match, and
// either of its inputs may be eliminated. If no ancestor depends on duplicates, any number of matches is allowed.
// Counterexample: with one order whose customer is missing, the inner join yields one row fewer than o.
func (p *pruner) pruneJoin(j *plan.Join, d requiredProps) plan.Node {
	leftUnused, rightUnused := !p.used.Overlaps(p.getOutputs(j.Left)), !p.used.Overlaps(p.getOutputs(j.Right))
	leftProps := requiredProps{duplicates: d.duplicates || slices.ContainsFunc(j.On, isVolatile)}
	rightProps := requiredProps{
		duplicates: j.Kind == plan.Single || j.Kind == plan.AsOf || j.Kind.YieldsRight() && leftProps.duplicates,
	}
	if j.Lateral {
		// Decorrelation keeps the order of the left rows, and unnest's callers rely on that.
		leftProps.order = d.order
		j = p.markNodeExprs(j).(*plan.Join)
		right := p.pruneNode(j.Right, rightProps)
		return copyJoin(j, p.pruneNode(j.Left, leftProps), right, j.On)
	}
	if j.Kind == plan.Mark && !p.used.Has(j.Mark) && !p.hasEffects(j.Right) {
		return p.pruneNode(j.Left, d)
	}

	// The right input is pruned first, which simplifies the proofs.
	p.used.AddAll(plan.CollectCols(listExprs(j)...).Intersect(p.getOutputs(j.Right)))
	j = copyJoin(j, j.Left, p.pruneNode(j.Right, rightProps), j.On)
	if rightUnused && p.tryDropJoin(j, leftProps, true) {
		return p.pruneNode(j.Left, d)
	}
	j = p.markNodeExprs(j).(*plan.Join)
	j = copyJoin(j, p.pruneNode(j.Left, leftProps), j.Right, j.On)
	if leftUnused && j.Kind == plan.Inner && p.tryDropJoin(mirrorJoin(j), leftProps, false) {
		return j.Right
	}
	return j
}

// tryDropJoin reports whether j, whose right input is unused, can be removed, and records a note with the reason. For a
// join that is kept, it records one only if notesKeptJoin is set.
func (p *pruner) tryDropJoin(j *plan.Join, d requiredProps, notesKeptJoin bool) bool {
	if !p.IsEnabled(JoinPruning) || j.Kind == plan.Anti || j.Kind == plan.Mark || p.hasEffects(j.Right) {
		return false
	}
	v := p.proveRedundant(j, d)
	switch {
	case v.proven:
		p.recordRewrite("prune_join")
		p.addNote(describeJoin(plan.PrunedJoin, j, v.reason))
	case notesKeptJoin && !p.isFilteringJoin(j):
		note := describeJoin(plan.KeptJoin, j, v.reason)
		note.ViolatesDeclaration = v.violatedMultiplicity != plan.Many && v.violatedMultiplicity <= j.Declared.Right
		p.addNote(note)
	}
	return v.proven
}

// isFilteringJoin reports whether j is evidently intended to discard rows, so that keeping it needs no note.
func (p *pruner) isFilteringJoin(j *plan.Join) bool {
	if j.Kind != plan.Inner || j.Declared.Right != plan.Many {
		return j.Kind == plan.Semi
	}
	_, v := p.matchReference(j)
	return !v.proven
}

func (p *pruner) proveRedundant(j *plan.Join, d requiredProps) proofResult {
	switch {
	case j.Kind == plan.Full:
		return newRefutation("its unmatched rows belong to the result")
	case slices.ContainsFunc(j.On, isVolatile):
		return newRefutation("its condition is volatile")
	case j.Kind == plan.Inner && p.readsLockedRow(j):
		return newRefutation("a row that another transaction changes must be rechecked against it")
	case p.trustsDeclarations && p.isDeclaredRedundant(j):
		return newProof("its declaration is trusted")
	case j.Kind == plan.Semi || j.Kind == plan.Inner && !d.duplicates:
		return p.proveAtLeastOneMatch(j)
	case j.Kind == plan.Inner:
		return p.proveExactlyOneMatch(j)
	case j.Kind == plan.Left && !d.duplicates:
		return newProof("repeated rows would not change the result")
	}
	return p.proveAtMostOneMatch(j)
}

// readsLockedRow reports whether j's condition reads, in its left input, a stored row that an ancestor modifies or
// locks. A property of that row in the snapshot need not hold for its latest version.
func (p *pruner) readsLockedRow(j *plan.Join) bool {
	if !p.HasFeature(Effects) {
		return false
	}
	for col := range plan.CollectCols(j.On...).Intersect(p.getOutputs(j.Left)).All() {
		if origin, ok := p.props.FindOrigin(j.Left, col); ok && p.used.Has(origin.Scan.RowID) {
			return true
		}
	}
	return false
}

// isDeclaredRedundant trusts the declared cardinality of j, which does not apply to a filtered right input.
func (p *pruner) isDeclaredRedundant(j *plan.Join) bool {
	if j.Kind == plan.Left {
		return j.Declared.Right != plan.Many
	}
	_, terms := plan.SplitKeys(j.On, p.getOutputs(j.Right))
	return j.Kind == plan.Inner && j.Declared.Right == plan.ExactlyOne && !mayFilterRows(j.Right) &&
		allMatch(terms, func(term plan.Expr) bool {
			_, value, ok := p.matchEquality(term, p.getOutputs(j.Right))
			return ok && isSessionValue(value)
		})
}

// mayFilterRows reports whether any node in n can discard rows of its tables.
func mayFilterRows(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Scan:
		return len(n.Filter) > 0
	case *plan.Values:
		return len(n.Rows) == 0
	case *plan.Filter, *plan.Limit, *plan.SharedScan, *plan.Generate:
		return true
	case *plan.Join:
		return n.Kind != plan.Left && n.Kind != plan.Full || mayFilterRows(n.Left)
	}
	return slices.ContainsFunc(n.Inputs(), mayFilterRows)
}

// describeJoin returns a note about the right input of j.
func describeJoin(kind plan.NoteKind, j *plan.Join, reason string) plan.Note {
	note := describePlan(kind, j.Right, reason)
	note.Subject = cmp.Or(j.Declared.Name, note.Subject)
	note.Relation = cmp.Or(j.Declared.Relation, note.Relation)
	return note
}

// describePlan returns a note that identifies n by the first relation that it reads.
func describePlan(kind plan.NoteKind, n plan.Node, reason string) plan.Note {
	note := plan.Note{Kind: kind, Subject: "VALUES", Reason: reason}
	switch n := plan.FindFirstLeaf(n).(type) {
	case *plan.Scan:
		note.Subject, note.Relation = cmp.Or(n.Alias, n.Table.Name), n.Table.Name
	case *plan.SystemScan:
		note.Subject, note.Relation = n.Table.Name, n.Table.Name
	case *plan.SharedScan:
		note.Subject = n.Name
	}
	return note
}
