package rules

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// ChooseApply converts to a subplan each correlated subquery or lateral join that must run once per outer row, or is
// cheaper that way.
//
//	Map (SELECT f(o.total) FROM o WHERE o.cid = c.id)   =>   Map SubPlan($1 = c.id; SELECT f(o.total) FROM o WHERE o.cid = $1)
//
// Later rules treat the outer values as parameters. It works top-down, and does not visit the queries that it leaves to
// [Decorrelate], so that no decorrelated query contains a subplan.
func ChooseApply(r *Rewriter, root plan.Node) plan.Node {
	return CollectPlanFeatures(r, r.chooseApply(root, fullConsumer))
}

// outerContext describes the rows for which a nested query is evaluated.
type outerContext struct {
	// node contains the nested query, and input yields the outer rows.
	node, input plan.Node
	consumerInfo
}

// consumerInfo describes the ancestors of a node, up to the nearest one that consumes its whole input.
type consumerInfo struct {
	// requestedRows is the number of rows that a limit consumes, or infinity.
	requestedRows float64
	// dropsRows is set if the ancestors include a limit, a filter or a join.
	dropsRows bool
}

var (
	fullConsumer      = consumerInfo{requestedRows: math.Inf(1)}
	filteringConsumer = consumerInfo{requestedRows: math.Inf(1), dropsRows: true}
)

func (r *Rewriter) chooseApply(n plan.Node, parent consumerInfo) plan.Node {
	r.columns.PollInterrupt()
	if !r.props.HasNestedQuery(n) {
		return n
	}
	outer := outerContext{node: n, input: n, consumerInfo: parent}
	switch n := n.(type) {
	case *plan.With:
		r.props.RegisterCTE(n)
		return n.WithInputs([]plan.Node{r.chooseApply(n.Def, fullConsumer), r.chooseApply(n.Body, parent)})
	case *plan.Recursive:
		// The next iteration reads every row of the step, whichever of them the ancestors drop.
		base := r.chooseApply(n.Base.Input, parent)
		r.recursiveStepDepth++
		step := r.chooseApply(n.Step.Input, consumerInfo{parent.requestedRows, !math.IsInf(parent.requestedRows, 1)})
		r.recursiveStepDepth--
		return n.WithInputs([]plan.Node{base, step})
	case *plan.Join:
		if n.Lateral {
			return r.chooseApplyForLateral(n, parent)
		}
		parent = filteringConsumer
	case *plan.Limit:
		parent = consumerInfo{requestedRows: countRequestedRows(n), dropsRows: true}
	case *plan.Map:
		outer.input = n.Input
	case *plan.Filter:
		outer.input = n.Input
		parent.dropsRows = true
	case *plan.Aggregate, *plan.Window, *plan.Sort:
		parent = fullConsumer
		outer.input, outer.consumerInfo = n.Inputs()[0], fullConsumer
	}
	n = n.MapExprs(func(e plan.Expr) plan.Expr {
		return r.chooseApplyInExpr(e, outer, isNode[*plan.Filter](n) || isNode[*plan.Join](n))
	})
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return r.chooseApply(input, parent) })
}

// countRequestedRows returns the number of input rows that n consumes.
func countRequestedRows(n *plan.Limit) float64 {
	if n.Count == nil {
		return math.Inf(1)
	}
	count, ok := props.GetLiteralCount(n.Count)
	if !ok {
		return defaultLimit
	}
	offset, _ := props.GetLiteralCount(n.Offset)
	return float64(count) + float64(offset)
}

// chooseApplyInExpr rewrites the subqueries of e. isConjunct is set if e is a whole condition, which PostgreSQL may
// also convert to a semi or anti join.
func (r *Rewriter) chooseApplyInExpr(e plan.Expr, outer outerContext, isConjunct bool) plan.Expr {
	sub, ok := e.(*plan.Subquery)
	if !ok {
		switch e.(type) {
		case *plan.And, *plan.Not, *plan.Let:
		default:
			isConjunct = false
		}
		return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return r.chooseApplyInExpr(arg, outer, isConjunct) })
	}
	sub = r.moveResultIntoPlan(sub)
	isSemiJoin := isConjunct && sub.Kind != plan.ScalarSubquery
	isCorrelated := sub.IsCorrelated() || sub.Kind != plan.AnySubquery && !plan.CollectCols(sub).IsEmpty()
	switch {
	case isCorrelated && r.needsApply(sub, outer, isSemiJoin):
		if e := r.inlineSelectList(sub); e != nil {
			return e
		}
		return r.parameterizeSubquery(sub)
	case isCorrelated:
		return sub
	}
	if sub.Kind == plan.AnySubquery &&
		(readsBothSidesOfFullJoin(outer.node, sub) || !isSemiJoin && r.needsLazyEvaluation(sub)) {
		return r.parameterizeSubquery(r.materializeAnySubquery(sub))
	}
	return r.chooseApplyInSubquery(sub)
}

// moveResultIntoPlan moves a Result that itself contains subqueries into the plan of sub.
func (r *Rewriter) moveResultIntoPlan(sub *plan.Subquery) *plan.Subquery {
	if sub.Result == nil || !hasSubquery(sub.Result) {
		return sub
	}
	def := r.newDef("subquery", sub.Result)
	return plan.NewSubquery(sub.Kind, addDefs(sub.Root, def), r.newColRef(def.Col))
}

func (r *Rewriter) chooseApplyInSubquery(sub *plan.Subquery) *plan.Subquery {
	parent := fullConsumer
	if sub.Kind == plan.ExistsSubquery {
		parent.requestedRows = 1
	}
	return sub.WithRoot(r.chooseApply(sub.Root, parent))
}

func (r *Rewriter) chooseApplyForLateral(j *plan.Join, parent consumerInfo) plan.Node {
	outer := outerContext{node: j, input: j.Left, consumerInfo: parent}
	rows := plan.NewSubquery(plan.RowsSubquery, r.filterLateralRows(j), nil)
	switch {
	case !plan.CollectOuterCols(j.Right).Overlaps(r.getOutputs(j.Left)):
		j = copyJoin(j, j.Left, j.Right, j.On)
		j.Lateral = false
		return r.chooseApply(j, parent)
	case j.Kind == plan.Inner && isOneRow(findRowwiseSource(j.Right, true)) &&
		(len(j.On) == 0 || !r.hasEffects(j.Right)):
		// Its operators take the left rows as their input, and so run once per left row.
		return r.chooseApply(addFilter(replaceSource(j.Right, findRowwiseSource(j.Right, true), j.Left), j.On), parent)
	case r.needsApply(rows, outer, false):
		return &plan.Apply{
			Input: r.chooseApply(j.Left, parent), Right: r.parameterizeSubquery(rows),
			Cols: r.getOutputs(j.Right).ToSlice(), Outer: j.Kind == plan.Left,
		}
	}
	return copyJoin(j, r.chooseApply(j.Left, parent), j.Right, j.On)
}

// filterLateralRows returns the right input of the lateral join j, filtered by j.On. As in PostgreSQL, a condition that
// reads the left input is not pushed below the right input's side effects.
func (r *Rewriter) filterLateralRows(j *plan.Join) plan.Node {
	if !r.hasEffects(j.Right) {
		return addFilter(j.Right, j.On)
	}
	joining, local := partitionSlice(j.On, func(cond plan.Expr) bool { return readsAny(cond, r.getOutputs(j.Left)) })
	if len(joining) == 0 {
		return addFilter(j.Right, local)
	}
	return addFilter(&plan.Limit{Input: addFilter(j.Right, local)}, joining)
}

// inlineSelectList returns a scalar subquery without FROM as an expression of the outer row, or nil for any other
// subquery.
//
//	(SELECT random() * t.x WHERE t.y > 0)   =>   CASE WHEN t.y > 0 THEN random() * t.x END
func (r *Rewriter) inlineSelectList(sub *plan.Subquery) plan.Expr {
	if sub.Kind != plan.ScalarSubquery || !isOneRow(findRowwiseSource(sub.Root, false)) ||
		r.props.HasNestedQuery(sub.Root) {
		return nil
	}
	e := sub.Result
	for n := sub.Root; !isOneRow(n); n = n.Inputs()[0] {
		switch n := n.(type) {
		case *plan.Map:
			for _, def := range slices.Backward(n.Defs) {
				e = &plan.Let{Col: def.Col, Value: def.Expr, Body: e}
			}
		case *plan.Filter:
			for _, cond := range slices.Backward(orderConds(n.Conds)) {
				e = newConditional(cond, e)
			}
		}
	}
	return e
}

// materializeAnySubquery materializes the uncorrelated query of an ANY once for all outer rows. As in PostgreSQL, an
// equality test reads all of its rows at the first evaluation, and any other test only as many as it needs.
func (r *Rewriter) materializeAnySubquery(sub *plan.Subquery) *plan.Subquery {
	from := plan.CollectCols(sub.Result).Intersect(r.getOutputs(sub.Root)).ToSlice()
	def := sub.Root
	isEquality := func(test plan.Expr) bool {
		comparison, ok := test.(*plan.Compare)
		return ok && comparison.Op == function.Eq
	}
	// An outer parameter may represent a column of the ANY's query level, and PostgreSQL then stops at the first match.
	isHashed := !plan.CollectCols(sub).IsEmpty() || plan.FindOuterInputs(def).IsEmpty()
	if isHashed && len(from) > 0 && allMatch(plan.SplitConjuncts(sub.Result), isEquality) {
		def = &plan.Aggregate{Input: def, Keys: from}
	}
	reader := &plan.SharedScan{
		ID: r.columns.Add("subquery", types.Void), Name: "subquery",
		Cols: mapSlice(from, r.columns.AddCopy), From: from,
	}
	root := &plan.With{ID: reader.ID, Name: reader.Name, Def: def, Body: reader}
	return plan.NewSubquery(sub.Kind, root, newRenaming(from, reader.Cols).renameExpr(sub.Result))
}

// parameterizeSubquery replaces the outer columns of sub by parameters, and then applies the rule to the queries nested
// in it.
func (r *Rewriter) parameterizeSubquery(sub *plan.Subquery) *plan.SubPlan {
	r.recordRewrite("apply")
	subPlan := r.ParameterizeOuterColumns(sub)
	r.subPlanDepth++
	subPlan.Query = r.chooseApplyInSubquery(subPlan.Query)
	r.subPlanDepth--
	return subPlan
}

// ParameterizeOuterColumns returns sub as a subplan, with an argument for each of its outer columns.
func (r *Rewriter) ParameterizeOuterColumns(sub *plan.Subquery) *plan.SubPlan {
	var args []plan.Def
	params := map[plan.ColID]plan.Expr{}
	for col := range plan.CollectCols(sub).All() {
		arg := plan.Def{Col: r.columns.AddCopy(col), Expr: r.newColRef(col)}
		args = append(args, arg)
		params[col] = &plan.Param{Outer: arg.Col, T: r.columns.GetType(col)}
	}
	r.features |= Subqueries
	sub = plan.Substitute(sub, func(col plan.ColID) plan.Expr { return params[col] }).(*plan.Subquery)
	r.features |= Subqueries | SubPlans
	return &plan.SubPlan{Args: args, Query: sub}
}
