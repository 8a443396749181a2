package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// GroupSetOperations computes an INTERSECT or EXCEPT whose inputs can fail or have effects by grouping both inputs.
//
//	SemiJoin l.a = r.a          Filter left_rows > 0 AND right_rows > 0
//	  l                   =>      Aggregate a; left_rows, right_rows
//	  r                             Union l, r
//
// PostgreSQL evaluates every row of both inputs. A join skips those that cannot match, and one input if the other is
// empty.
func GroupSetOperations(r *Rewriter, root plan.Node) plan.Node {
	return CollectPlanFeatures(r, r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		// Arithmetic on literals cannot fail once it is folded.
		if j, ok := n.(*plan.Join); ok && j.IsSetOperation && mayRaise(j) && mayRaise(Simplify(r, j)) {
			return r.groupSetOperation(j)
		}
		return n
	}))
}

func (r *Rewriter) groupSetOperation(j *plan.Join) plan.Node {
	// The union defines the left input's column ids, which the nodes above read.
	left, renamed := r.duplicatePlan(j.Left)
	var keys, leftCols, rightCols []plan.ColID
	for _, cond := range j.On {
		equality := cond.(*plan.Compare)
		leftCol := equality.Left.(*plan.Col).ID
		key := leftCol
		if slices.Contains(keys, key) {
			key = r.columns.AddCopy(key)
		}
		keys = append(keys, key)
		leftCols = append(leftCols, renamed.renameCol(leftCol))
		rightCols = append(rightCols, equality.Right.(*plan.Col).ID)
	}
	leftSide, rightSide := r.newDef("is_left", plan.NewBool(true)), r.newDef("is_left", plan.NewBool(false))
	isLeft := r.columns.AddCopy(leftSide.Col)
	union := &plan.Union{Cols: append(slices.Clip(keys), isLeft), Branches: []plan.Branch{
		{Input: addDefs(left, leftSide), Cols: append(leftCols, leftSide.Col)},
		{Input: addDefs(j.Right, rightSide), Cols: append(rightCols, rightSide.Col)},
	}}
	countSide := func(name string, filter plan.Expr) plan.AggregateCall {
		return plan.AggregateCall{Col: r.newDef(name, newBigint(0)).Col, Fn: getCountStar(), Filter: filter}
	}
	leftRows, rightRows := countSide("left_rows", r.newColRef(isLeft)),
		countSide("right_rows", negateExpr(r.newColRef(isLeft)))
	rightTest := function.Gt
	if j.Kind == plan.Anti {
		rightTest = function.Eq
	}
	groups := &plan.Aggregate{Input: union, Keys: keys, Calls: []plan.AggregateCall{leftRows, rightRows}}
	return addFilter(groups, []plan.Expr{
		newCompare(function.Gt, r.newColRef(leftRows.Col), newBigint(0)),
		newCompare(rightTest, r.newColRef(rightRows.Col), newBigint(0)),
	})
}
