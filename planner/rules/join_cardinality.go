package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
)

// This file proves how many right rows match each left row of a join. Keys and the plan's structure are tried first.
// Anything else is checked against the data as a DataProperty, which becomes a guard of the plan.

// proofResult is the outcome of a proof, with a reason that is reported to the modeller.
type proofResult struct {
	proven bool
	reason string
	// violatedMultiplicity is the weakest declaration that the data violates, if the data is what refutes the proof.
	violatedMultiplicity plan.Multiplicity
}

func newProof(reason string) proofResult { return proofResult{proven: true, reason: reason} }

func newRefutation(reason string) proofResult { return proofResult{reason: reason} }

func newViolation(m plan.Multiplicity, reason string) proofResult {
	return proofResult{reason: reason, violatedMultiplicity: m}
}

func formatColumns(table *catalog.Table, attrs []catalog.Attr) string {
	names := mapSlice(attrs, func(attr catalog.Attr) string { return table.Columns[attr].Name })
	return fmt.Sprintf("%s (%s)", table.Name, strings.Join(names, ", "))
}

func (r *Rewriter) proveAtMostOneMatch(j *plan.Join) proofResult {
	if j.Limit.KeepsAtMostOne() {
		return newProof("its limit allows at most one match")
	}
	success, failure := "a key allows at most one match", newRefutation("nothing limits it to one match")
	if r.props.HasAtMostOneMatch(j.Right, j.On, func(property plan.DataProperty) bool {
		isSatisfied := r.checkProperty(property)
		if isSatisfied {
			success = "the data has at most one match"
		} else {
			failure = newViolation(plan.AtMostOne, formatColumns(property.Table, property.Attrs)+" has duplicates")
		}
		return isSatisfied
	}) {
		return newProof(success)
	}
	return failure
}

func (r *Rewriter) proveExactlyOneMatch(j *plan.Join) proofResult {
	ref, v := r.matchReference(j)
	if v.proven {
		v = r.proveAtMostOneMatch(j)
	}
	if v.proven {
		v = r.proveInclusion(j.Left, ref.from, false, ref)
	}
	return v
}

func (r *Rewriter) proveAtLeastOneMatch(j *plan.Join) proofResult {
	ref, v := r.matchReference(j)
	if !v.proven {
		return v
	}
	// A semi join is intended to filter. Checking the inclusion against the data would cost as much as running the
	// join.
	ref.keysOnly = j.Declared.Right == plan.Many && !props.HasKey(ref.table, ref.attrs)
	return r.proveInclusion(j.Left, ref.from, false, ref)
}

// keyReference is a join condition of the pattern "the columns from, followed by fixedValues, equal attrs of some row
// of table".
type keyReference struct {
	from        []plan.ColID
	fixedValues []plan.Expr
	table       *catalog.Table
	attrs       []catalog.Attr
	keysOnly    bool
	// remainingVisits is the number of CTEs that the proof may still visit. A chain of CTEs that each read their
	// predecessor twice would take exponential time.
	remainingVisits *int
}

const maxCTEVisits = 256

// matchReference matches j as a reference to a table whose rows its right input yields completely.
func (r *Rewriter) matchReference(j *plan.Join) (keyReference, proofResult) {
	ref := keyReference{remainingVisits: new(maxCTEVisits)}
	var to, fixedCols []plan.ColID
	for _, cond := range j.On {
		rightCol, other, ok := r.matchEquality(cond, r.getOutputs(j.Right))
		if leftCol, isCol := other.(*plan.Col); ok && isCol && r.props.PreservesEquality(leftCol) {
			ref.from, to = append(ref.from, leftCol.ID), append(to, rightCol)
		} else if ok && plan.CollectCols(other).IsEmpty() && isRepeatable(other) {
			ref.fixedValues, fixedCols = append(ref.fixedValues, other), append(fixedCols, rightCol)
		} else {
			return ref, newRefutation("its condition is more than a key")
		}
	}
	scan, cols := r.findCoveredScan(j.Right, append(to, fixedCols...))
	if scan == nil || len(to) == 0 {
		return ref, newRefutation("its far side is filtered or computed")
	}
	for _, cond := range scan.Filter {
		col, value, ok := r.matchEquality(cond, r.getOutputs(scan))
		if !ok || !isRepeatable(value) {
			return ref, newRefutation("its far side is filtered")
		}
		ref.fixedValues, cols = append(ref.fixedValues, value), append(cols, col)
	}
	ref.table = scan.Table
	for _, col := range cols {
		attr, ok := scan.FindAttr(col)
		if !ok || slices.Contains(ref.attrs, attr) {
			return ref, newRefutation("its condition is more than a key")
		}
		ref.attrs = append(ref.attrs, attr)
	}
	if len(ref.fixedValues) > 0 && !completesKey(j.Declared.Right, ref) {
		return ref, newRefutation("its far side is filtered")
	}
	return ref, newProof("")
}

// completesKey reports whether ref.fixedValues complete the key of the single match, as a text join's language does,
// rather than filter the rows.
func completesKey(declared plan.Multiplicity, ref keyReference) bool {
	switch {
	case declared == plan.ExactlyOne:
		return allMatch(ref.fixedValues, isSessionValue)
	case props.HasKey(ref.table, ref.attrs[:len(ref.from)]):
		return false
	}
	return declared == plan.AtMostOne || props.HasKey(ref.table, ref.attrs)
}

// isSessionValue reports whether e is a stable call with literal arguments, such as the session's language in a text
// join.
func isSessionValue(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Fn.Volatility == function.Stable && allMatch(call.Args, isLiteral)
}

// matchEquality matches cond as an equality between one of cols and an expression that reads none of them.
func (r *Rewriter) matchEquality(cond plan.Expr, cols plan.ColSet) (col plan.ColID, other plan.Expr, ok bool) {
	eq, ok := cond.(*plan.Compare)
	if !ok || eq.Op != function.Eq {
		return plan.NoCol, nil, false
	}
	for _, sides := range [][2]plan.Expr{{eq.Left, eq.Right}, {eq.Right, eq.Left}} {
		if ref, ok := sides[0].(*plan.Col); ok && cols.Has(ref.ID) && r.props.PreservesEquality(ref) &&
			!readsAny(sides[1], cols) {
			return ref.ID, sides[1], true
		}
	}
	return plan.NoCol, nil, false
}

// traceColsToInput maps cols to the columns of an input of n, if they all come from the same input.
func (r *Rewriter) traceColsToInput(n plan.Node, cols []plan.ColID) (input plan.Node, from []plan.ColID, padded bool) {
	for _, col := range cols {
		next, source, pads, ok := r.props.TraceToInput(n, col)
		if !ok || input != nil && next != input {
			return nil, nil, false
		}
		input, from, padded = next, append(from, source), pads
	}
	return input, from, padded
}

// findCoveredScan returns a scan such that, for each of its rows, n has a row with the same cols. It also returns the
// scan's ids for cols.
func (r *Rewriter) findCoveredScan(n plan.Node, cols []plan.ColID) (*plan.Scan, []plan.ColID) {
	if scan, ok := n.(*plan.Scan); ok {
		return scan, cols
	}
	input, from, padded := r.traceColsToInput(n, cols)
	if input == nil || padded || !r.keepsEveryRow(n, input) {
		return nil, nil
	}
	return r.findCoveredScan(input, from)
}

func (r *Rewriter) keepsEveryRow(n, input plan.Node) bool {
	switch n := n.(type) {
	case *plan.Map, *plan.Sort, *plan.Window, *plan.Aggregate, *plan.SecurityBarrier, *plan.CheckedScan:
		return true
	case *plan.Join:
		if n.Kind != plan.Inner || n.Lateral {
			return n.Kind == plan.Left || n.Kind == plan.Mark
		}
		if input == n.Right {
			n = mirrorJoin(n)
		}
		return r.proveAtLeastOneMatch(n).proven
	}
	return false
}

// proveInclusion proves that each row of n has a match under ref, by tracing cols to their base tables. notNull is set
// if an ancestor discards the rows with a NULL in cols.
func (r *Rewriter) proveInclusion(n plan.Node, cols []plan.ColID, notNull bool, ref keyReference) proofResult {
	notNull = notNull || allMatch(cols, r.props.GetNotNullCols(n).Has)
	switch n := n.(type) {
	case *plan.Scan:
		return r.proveInclusionInScan(n, cols, notNull, ref)
	case *plan.Union:
		var v proofResult
		for _, branch := range n.Branches {
			if v = r.proveInclusion(branch.Input, mapSlice(cols, newRenaming(n.Cols, branch.Cols).renameCol), notNull,
				ref); !v.proven {
				break
			}
		}
		return v
	}
	if _, shared := n.(*plan.SharedScan); shared {
		*ref.remainingVisits--
	}
	input, from, padded := r.traceColsToInput(n, cols)
	switch {
	case input == nil || *ref.remainingVisits < 0:
		return newRefutation("its key is computed")
	case padded && !notNull:
		return newRefutation("an outer join may make its key NULL")
	}
	return r.proveInclusion(input, from, notNull, ref)
}

func (r *Rewriter) proveInclusionInScan(
	scan *plan.Scan, cols []plan.ColID, notNull bool, ref keyReference,
) proofResult {
	attrs := make([]catalog.Attr, len(cols))
	for i, col := range cols {
		var ok bool
		if attrs[i], ok = scan.FindAttr(col); !ok {
			return newRefutation("its key is computed")
		}
	}
	declared := len(ref.fixedValues) == 0 &&
		(scan.Table.OID == ref.table.OID && slices.Equal(attrs, ref.attrs) || hasForeignKey(scan.Table, attrs, ref))
	switch {
	case !declared && ref.keysOnly:
		return newRefutation("no foreign key promises a match")
	case !notNull && !r.checkProperty(plan.DataProperty{Kind: plan.NotNull, Table: scan.Table, Attrs: attrs}):
		return newViolation(plan.ExactlyOne, formatColumns(scan.Table, attrs)+" has NULLs")
	case declared:
		return newProof("a key gives every row its match")
	case r.checkProperty(plan.DataProperty{
		Kind: plan.Contained, Table: scan.Table, Attrs: attrs, Target: ref.table, TargetAttrs: ref.attrs,
		FixedValues: ref.fixedValues,
	}):
		return newProof("every row has its match in the data")
	}
	return newViolation(plan.ExactlyOne,
		fmt.Sprintf("%s has rows without a match in %s", formatColumns(scan.Table, attrs), ref.table.Name))
}

// hasForeignKey reports whether a valid, non-deferrable foreign key of table maps exactly attrs to ref.attrs.
func hasForeignKey(table *catalog.Table, attrs []catalog.Attr, ref keyReference) bool {
	return slices.ContainsFunc(table.ForeignKeys, func(fk *catalog.ForeignKey) bool {
		if fk.Target != ref.table.OID || fk.Deferrable || fk.NotValid || len(fk.Attrs) != len(attrs) {
			return false
		}
		for i, attr := range attrs {
			if index := slices.Index(fk.TargetAttrs, ref.attrs[i]); index < 0 || fk.Attrs[index] != attr {
				return false
			}
		}
		return true
	})
}
