package advice

import (
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/views"
)

// examineJoin reports the findings for a join of the view's defining query, and returns its status.
func (w *planWalker) examineJoin(j *plan.Join) Status {
	if w.declarationsOnly && !isDeclared(j.Declared) || !w.admitJoin(j) {
		return NotChecked
	}
	isViolated := w.checkDeclaration(j)
	if w.declarationsOnly {
		return NotChecked
	}
	w.checkCalculations(j)
	reason, fix := w.findRequiredUse(j)
	if reason == "" && !isViolated { // a violated declaration has a separate finding
		var err error
		if reason, fix, err = w.findKeepReason(j); err != nil {
			w.reportCheckFailure(getJoinSubject(j), err, w.mayReadRows)
			return NotChecked
		}
	}
	if reason != "" {
		w.addFinding(Finding{Kind: UnprunableJoin, Subject: getJoinSubject(j), Fix: fix,
			Problem: fmt.Sprintf("The join to %s runs even if a query uses none of its columns: %s.",
				getRightName(j), reason)})
	}
	switch {
	case isViolated:
		return Broken
	case reason != "":
		return Kept
	}
	return Prunable
}

// admitJoin returns whether j can be planned and run separately from the rest of its view, and otherwise reports why
// not.
func (w *planWalker) admitJoin(j *plan.Join) bool {
	switch {
	case w.permissionErr != nil:
		w.reportCheckFailure(getJoinSubject(j), w.permissionErr, true)
		return false
	case w.inRecursion || !plan.CollectOuterCols(w.wrapInCTEs(j)).IsEmpty():
		w.reportSkipped(j)
		return false
	}
	return true
}

func (w *planWalker) wrapInCTEs(root plan.Node) plan.Node {
	for _, with := range slices.Backward(w.withs) {
		root = with.WithInputs([]plan.Node{with.Def, root})
	}
	return root
}

// buildStandaloneQuery builds a query from root and the CTEs in scope, and expands the views in it.
func (w *planWalker) buildStandaloneQuery(
	root plan.Node, columns *plan.Columns, outputs []plan.ColID,
) (*plan.Query, error) {
	q := &plan.Query{Root: w.wrapInCTEs(root), Columns: columns}
	for _, col := range outputs {
		q.Outputs = append(q.Outputs, plan.Output{Name: columns.GetName(col), Col: col, Type: columns.GetType(col)})
	}
	return views.Expand(q, false)
}

func (w *planWalker) findRequiredUse(j *plan.Join) (reason, fix string) {
	for col := range plan.DeriveOutputs(j.Right).All() {
		if reader := w.requiredBy[col]; reader != "" {
			return reader + " reads " + w.printer.FormatColumn(col),
				"If some queries can do without that, give them a view that leaves it out, and build this one on top of it."
		}
	}
	return "", ""
}

// findKeepReason returns why the planner does not prune j when its right input is unused, or "" if it does.
func (w *planWalker) findKeepReason(j *plan.Join) (reason, fix string, err error) {
	if reason, err = w.probePruning(j, j.Kind); err != nil || reason == "" {
		return "", "", err
	}
	rightName := getRightName(j)
	switch {
	case j.Kind == plan.Full:
		return reason, fmt.Sprintf("Write LEFT JOIN if the unmatched rows of %s are not needed.", rightName), nil
	case j.Lateral:
		return reason, "Move it into a view of its own, for the queries that need its rows.", nil
	}
	duplicationReason, err := w.probePruning(j, plan.Left)
	switch {
	case duplicationReason != "":
		return duplicationReason, fmt.Sprintf("Join on a whole key of %s, or make the join's columns there UNIQUE. "+
			"If it is meant to match many rows, declare it as an association and leave it out of the select list.",
			rightName), err
	case j.Declared.Right == plan.ExactlyOne:
		return reason, fmt.Sprintf("Join %s on its key alone and without a filter, or write LEFT JOIN.", rightName), err
	}
	return reason, "Write LEFT JOIN if it is not meant to drop rows. If every row has a match, join on the key alone and write REFERENTIAL JOIN.", err
}

// probeName is a name that no relation has. It identifies the planner's note about the probed join.
const probeName = "\x00probe"

// probePruning returns why the planner would keep j as a join of the given kind with its right input unused, or "" if
// it would prune it. It returns errRowsNotReadable if the result depends on rows that the user may not read.
func (w *planWalker) probePruning(j *plan.Join, kind plan.JoinKind) (reason string, err error) {
	probeJoin := *j
	probeJoin.Kind, probeJoin.Declared.Name = kind, probeName
	statistics, catalogOnly := w.Statistics, &catalogOnlyStatistics{StatisticsProvider: w.Statistics}
	if !w.mayReadRows {
		statistics = catalogOnly
	}
	q, err := w.buildStandaloneQuery(&probeJoin, w.columns, listLeftKeyCols(j))
	if err == nil {
		q, err = planner.Rewrite(q, statistics, planner.Options{})
	}
	if err != nil {
		return "", err
	}
	reason = "it drops the rows that have no match"
	if j.Lateral {
		reason = "it is computed for each row"
	}
	for _, note := range q.Notes {
		if note.Subject == probeName && note.Kind == plan.PrunedJoin {
			return "", nil
		} else if note.Subject == probeName {
			reason = note.Reason
		}
	}
	if catalogOnly.wasPropertyChecked {
		return "", errRowsNotReadable
	}
	return reason, nil
}

// listLeftKeyCols returns the columns of j's left input that its condition reads.
func listLeftKeyCols(j *plan.Join) []plan.ColID {
	return plan.CollectCols(j.On...).Intersect(plan.DeriveOutputs(j.Left)).ToSlice()
}
