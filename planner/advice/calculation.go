package advice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/planner/explain"
)

// checkCalculations reports the columns of j's padded inputs that are not null-preserving.
func (w *planWalker) checkCalculations(j *plan.Join) {
	if j.Kind.PadsLeft() {
		w.checkPaddedInput(j, j.Left)
	}
	if j.Kind.PadsRight() && !j.Lateral {
		w.checkPaddedInput(j, j.Right)
	}
}

func (w *planWalker) checkPaddedInput(j *plan.Join, side plan.Node) {
	// The columns that the condition reads must be computed before the join regardless.
	q, err := w.buildStandaloneQuery(side, w.columns,
		plan.DeriveOutputs(side).Subtract(plan.CollectCols(j.On...)).ToSlice())
	if err != nil {
		w.reportCheckFailure(getJoinSubject(j), err, true)
		return
	}
	var nodes []plan.Node
	plan.WalkWithSubqueries(q.Root, func(n plan.Node) { nodes = append(nodes, n) })
	printer := explain.NewPrinter(q.Columns, nodes)
	var outputCols plan.ColSet
	for _, output := range q.Outputs {
		outputCols.Add(output.Col)
	}
	for _, def := range findNonNullPreservingDefs(q.Root, &outputCols) {
		w.addFinding(Finding{
			Kind: NotNullPreserving, Subject: getJoinSubject(j) + "." + cmp.Or(q.Columns.GetName(def.Col), "?column?"),
			Problem: fmt.Sprintf("%s has a value when its inputs are NULL, so it can move above the outer join only behind a test for a match.",
				printer.FormatExpr(def.Expr)),
			Fix: "Results are right as they are. To save the test, make it NULL for NULL inputs (no ELSE, COALESCE or constant), " +
				"or compute it in this view, which gives it a value for unmatched rows too.",
		})
	}
}

// findNonNullPreservingDefs lists the calculations of outputCols that could move above n, but are not null-preserving.
func findNonNullPreservingDefs(n plan.Node, outputCols *plan.ColSet) (found []plan.Def) {
	switch n := n.(type) {
	case *plan.Map:
		for _, def := range slices.Backward(n.Defs) {
			if reads := plan.CollectCols(def.Expr); outputCols.Has(def.Col) && props.PreservesNulls(def.Expr, reads) {
				outputCols.AddAll(reads)
			} else if outputCols.Has(def.Col) {
				found = append(found, def)
			}
		}
		slices.Reverse(found)
		return append(findNonNullPreservingDefs(n.Input, outputCols), found...)
	case *plan.Filter, *plan.SecurityBarrier, *plan.CheckedScan, *plan.Sort:
		return findNonNullPreservingDefs(n.Inputs()[0], outputCols)
	case *plan.With:
		return findNonNullPreservingDefs(n.Body, outputCols)
	case *plan.Join: // a padded input of this join gets a separate finding
		if !n.Kind.PadsLeft() {
			found = findNonNullPreservingDefs(n.Left, outputCols)
		}
		if !n.Kind.PadsRight() {
			found = append(found, findNonNullPreservingDefs(n.Right, outputCols)...)
		}
	}
	return found
}
