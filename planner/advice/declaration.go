package advice

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// checkDeclaration checks both sides of j's declared cardinality against the data, reports each violation, and returns
// whether there is one.
func (w *planWalker) checkDeclaration(j *plan.Join) (isViolated bool) {
	if !isDeclared(j.Declared) {
		return false
	}
	// A check must have no side effects, and its result for a volatile join would not be repeatable.
	if j.Lateral || plan.GetTreeVolatility(w.wrapInCTEs(j)).IsVolatile() {
		w.reportSkipped(j)
		return false
	}
	mirror := &plan.Join{
		Left: j.Right, Right: j.Left, On: j.On,
		Declared: plan.Declaration{Left: j.Declared.Right, Right: j.Declared.Left},
	}
	for _, side := range []*plan.Join{j, mirror} {
		for _, constraint := range matchConstraints {
			if side.Declared.Right < constraint.declared {
				continue
			}
			rows, sample, err := w.countViolations(side, constraint)
			if err != nil {
				w.reportCheckFailure(getJoinSubject(j), err, w.mayReadRows)
			} else if rows > 0 {
				isViolated = true
				w.OnViolation()
				w.addFinding(Finding{
					Kind: BrokenDeclaration, Subject: getJoinSubject(j), Rows: rows, SampleKey: sample,
					Fix: fmt.Sprintf(constraint.fix, getRightName(side)),
					Problem: fmt.Sprintf("It is declared %s, but %s %s in %s.",
						formatCardinality(j.Declared), formatRowCountClause(rows, getLeftName(side)),
						constraint.problem, getRightName(side)),
				})
			}
		}
	}
	return isViolated
}

func formatRowCountClause(rows int64, relation string) string {
	if rows == 1 {
		return "1 row of " + relation + " has"
	}
	return fmt.Sprintf("%d rows of %s have", rows, relation)
}

// matchConstraint is one half of "exactly one match": at most one, or at least one.
type matchConstraint struct {
	// declared is the weakest declaration that implies the constraint.
	declared plan.Multiplicity
	// The planner has proven the constraint if it prunes a join of kind provenBy.
	provenBy     plan.JoinKind
	problem, fix string
	// buildViolationQuery returns a plan that yields the keys of the violating left rows, and a column with the row
	// count of each key.
	buildViolationQuery func(j *plan.Join, columns *plan.Columns) (root plan.Node, rows plan.ColID)
}

var matchConstraints = []matchConstraint{
	{
		declared: plan.AtMostOne, provenBy: plan.Left, buildViolationQuery: buildMultipleMatchQuery,
		problem: "more than one match",
		fix:     "Remove the duplicates from %s, add the rest of its key to the condition, or declare that end MANY.",
	},
	{
		declared: plan.ExactlyOne, provenBy: plan.Inner, buildViolationQuery: buildUnmatchedQuery, problem: "no match",
		fix: "Add the missing rows to %s or correct the keys. If a row may have no match, write LEFT JOIN and declare that end ONE.",
	},
}

func newCountStar(columns *plan.Columns) plan.AggregateCall {
	return plan.AggregateCall{
		Col: columns.Add("count", types.Int8), Fn: function.MustLookup[*function.Aggregate]("count"),
	}
}

func buildUnmatchedQuery(j *plan.Join, columns *plan.Columns) (plan.Node, plan.ColID) {
	rows, orphans := newCountStar(columns), &plan.Join{Kind: plan.Anti, Left: j.Left, Right: j.Right, On: j.On}
	return &plan.Aggregate{Input: orphans, Keys: listLeftKeyCols(j), Calls: []plan.AggregateCall{rows}}, rows.Col
}

// buildMultipleMatchQuery joins each distinct left key once, so that its cost does not grow with the fan-out that it
// detects.
func buildMultipleMatchQuery(j *plan.Join, columns *plan.Columns) (plan.Node, plan.ColID) {
	key, rows, matches := listLeftKeyCols(j), newCountStar(columns), newCountStar(columns)
	keys := &plan.Aggregate{Input: j.Left, Keys: key, Calls: []plan.AggregateCall{rows}}
	counted := &plan.Aggregate{
		Input: &plan.Join{Left: keys, Right: j.Right, On: j.On}, Keys: append(slices.Clip(key), rows.Col),
		Calls: []plan.AggregateCall{matches},
	}
	hasSeveralMatches := &plan.Compare{
		Op: function.Gt, Left: columns.NewRef(matches.Col),
		Right: &plan.Const{Value: types.NewIntValue(1), T: types.Int8},
	}
	return &plan.Filter{Input: counted, Conds: []plan.Expr{hasSeveralMatches}}, rows.Col
}

// removeUnusedLeftJoins removes from n the left joins that supply none of cols. They discard no row, but could cause
// one to be counted twice.
func removeUnusedLeftJoins(n plan.Node, cols plan.ColSet) plan.Node {
	j, ok := n.(*plan.Join)
	switch {
	case !ok || j.Lateral:
		return n
	case j.Kind == plan.Left && !plan.DeriveOutputs(j.Right).Overlaps(cols):
		return removeUnusedLeftJoins(j.Left, cols)
	}
	return j.WithInputs([]plan.Node{removeUnusedLeftJoins(j.Left, cols.Union(plan.CollectCols(j.On...))), j.Right})
}

// countViolations counts the left rows that violate constraint. sample is the least of the most frequent violating
// keys.
func (w *planWalker) countViolations(j *plan.Join, constraint matchConstraint) (rows int64, sample string, err error) {
	unproven, err := w.probePruning(j, constraint.provenBy)
	if !errors.Is(err, errRowsNotReadable) && (err != nil || unproven == "") {
		return 0, "", err
	}
	if !w.mayCount {
		return 0, "", errRowsNotReadable
	}
	columns, key := w.columns.Clone(), listLeftKeyCols(j)
	root, count := constraint.buildViolationQuery(&plan.Join{Left: removeUnusedLeftJoins(j.Left,
		plan.NewColSet(key...)), Right: j.Right, On: j.On}, columns)
	q, err := w.buildStandaloneQuery(root, columns, append([]plan.ColID{count}, key...))
	if err == nil {
		q, err = planner.Optimize(q, w.Statistics, planner.Options{})
	}
	if err != nil {
		return 0, "", err
	}
	var maxCount int64
	err = w.Run(w.ctx, q, func(batch *vector.Batch) error {
		for row := range batch.Rows {
			n := batch.Columns[0].GetValue(row).Int
			rows += n
			if n < maxCount || !w.mayReadRows || len(key) == 0 {
				continue
			}
			if text := w.formatKey(key, batch.Columns[1:], row); n > maxCount || text < sample {
				maxCount, sample = n, text
			}
		}
		return nil
	})
	return rows, sample, err
}

// formatKey formats key in the style of a constraint violation's detail.
func (w *planWalker) formatKey(key []plan.ColID, vectors []*vector.Vector, row int) string {
	names, values := make([]string, len(key)), make([]string, len(key))
	for i, col := range key {
		names[i] = w.printer.FormatColumn(col)
		values[i] = "null"
		if !vectors[i].IsNull(row) {
			values[i] = w.columns.GetType(col).FormatExcerpt(vectors[i].GetValue(row), w.Env.Types)
		}
	}
	return "(" + strings.Join(names, ", ") + ")=(" + strings.Join(values, ", ") + ")"
}
