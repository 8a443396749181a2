package rules

import (
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// Decorrelate rewrites into ordinary joins the lateral joins and subqueries that remain after [ChooseApply], except
// uncorrelated scalar and EXISTS subqueries.
//
// This file converts each subquery to a dependent join, innermost first: Semi or Anti if it is a whole conjunct, Single
// for a scalar subquery, and Mark otherwise. dependent_join.go then removes the correlation.
func Decorrelate(r *Rewriter, root plan.Node) plan.Node {
	return CollectPlanFeatures(r, r.decorrelateNode(root))
}

func (r *Rewriter) decorrelateNode(n plan.Node) plan.Node {
	n = r.mapChildren(n, r.decorrelateNode)
	if join, ok := n.(*plan.Join); ok {
		return r.unnestJoin(join)
	}
	if !slices.ContainsFunc(listExprs(n), needsJoin) {
		return n
	}
	switch n := n.(type) {
	case *plan.Values:
		return r.decorrelateNode(r.convertValuesToMap(n))
	case *plan.Filter:
		return restoreOrder(n.Input, r.unnestConds(n.Input, n.Conds))
	case *plan.Map:
		u := r.newUnnester(n.Input)
		for _, def := range n.Defs {
			def.Expr = u.unnestExpr(def.Expr, nil)
			u.input = addDefs(restoreOrderForExpr(def.Expr, n.Input, u.input), def)
		}
		return restoreOrder(n.Input, u.input)
	case *plan.Aggregate:
		u := r.newUnnester(n.Input)
		calls := mapSlice(n.Calls, func(call plan.AggregateCall) plan.AggregateCall {
			call.Filter, call.Args = u.unnestFilteredArgs(call.Filter, call.Args)
			return call
		})
		return &plan.Aggregate{Input: restoreOrder(n.Input, u.input), Keys: n.Keys, Carried: n.Carried, Calls: calls}
	case *plan.Window, *plan.Generate, *plan.Limit:
		input := n.Inputs()[0]
		u := r.newUnnester(input)
		n = n.MapExprs(func(e plan.Expr) plan.Expr { return u.unnestExpr(e, nil) })
		return replaceInput(n, restoreOrder(input, u.input))
	}
	panic(fmt.Sprintf("%T has a correlated subquery", n))
}

// restoreOrder sorts after by the sort order of before, if added joins have destroyed that order.
func restoreOrder(before, after plan.Node) plan.Node {
	if props.GetSortOrder(after) != nil {
		return after
	}
	return addSort(after, props.GetSortOrder(before))
}

// restoreOrderForExpr is restoreOrder if e can fail or is volatile. A limit above then stops evaluating e at the same
// row as without the joins.
func restoreOrderForExpr(e plan.Expr, before, after plan.Node) plan.Node {
	if isInfallibleAndStable(e) {
		return after
	}
	return restoreOrder(before, after)
}

// needsJoin reports whether e has a subquery that the engine cannot execute directly.
func needsJoin(e plan.Expr) bool {
	found := false
	switch e := e.(type) {
	case *plan.SubPlan:
		return false
	case *plan.Subquery:
		found = e.Kind == plan.AnySubquery || !plan.CollectCols(e).IsEmpty()
	}
	plan.ForEachArg(e, func(arg plan.Expr) { found = found || needsJoin(arg) })
	return found
}

// convertValuesToMap rewrites n as a Map that selects each value by row number, so that the values can read other
// columns.
func (r *Rewriter) convertValuesToMap(n *plan.Values) plan.Node {
	defs := make([]plan.Def, len(n.Cols))
	if len(n.Rows) == 1 {
		for i, col := range n.Cols {
			defs[i] = plan.Def{Col: col, Expr: n.Rows[0][i]}
		}
		return addDefs(plan.NewSingleRow(), defs...)
	}
	number := r.columns.Add("row", types.Int8)
	numbers := &plan.Values{Cols: []plan.ColID{number}}
	for row := range n.Rows {
		numbers.Rows = append(numbers.Rows, []plan.Expr{newBigint(int64(row))})
	}
	for i, col := range n.Cols {
		caseExpr := &plan.Case{Else: plan.NewNull(r.columns.GetType(col)), T: r.columns.GetType(col)}
		for row, values := range n.Rows {
			caseExpr.Whens = append(caseExpr.Whens, plan.When{
				Cond: newCompare(function.Eq, r.newColRef(number), numbers.Rows[row][0]), Then: values[i],
			})
		}
		defs[i] = plan.Def{Col: col, Expr: caseExpr}
	}
	return addDefs(numbers, defs...)
}

// unnestConds filters input by conds. Conditions without a subquery are applied first where that is sound, which
// reduces the joins' input.
func (r *Rewriter) unnestConds(input plan.Node, conds []plan.Expr) plan.Node {
	first, rest := splitPushable(plan.SplitConjuncts(plan.CombineConjuncts(conds)),
		func(cond plan.Expr) (plan.Expr, bool) { return cond, !needsJoin(cond) })
	u := r.newUnnester(addFilter(input, first))
	for _, cond := range rest {
		for let, ok := cond.(*plan.Let); ok && needsJoin(let.Body); let, ok = cond.(*plan.Let) {
			cond = u.unnestLet(let, nil)
		}
		if !u.filterByJoin(cond) {
			cond = u.unnestExpr(cond, nil)
			u.input = addFilter(restoreOrderForExpr(cond, input, u.input), []plan.Expr{cond})
		}
	}
	return u.input
}

// unnestJoin computes a subquery in ON on the input that it reads. If it reads both, the condition moves into a lateral
// right input.
func (r *Rewriter) unnestJoin(j *plan.Join) plan.Node {
	nested, plain := partitionSlice(j.On, needsJoin)
	if len(nested) == 0 {
		if j.Lateral {
			return r.decorrelateJoin(j, nil)
		}
		return j
	}
	switch j.Kind {
	case plan.Inner:
		return r.unnestConds(r.unnestJoin(copyJoin(j, j.Left, j.Right, plain)), nested)
	case plan.Full:
		return r.unnestFullJoin(j)
	}
	if !slices.ContainsFunc(nested, func(cond plan.Expr) bool { return readsAny(cond, r.getOutputs(j.Right)) }) {
		u := r.newUnnester(j.Left)
		on := mapSlice(j.On, func(cond plan.Expr) plan.Expr { return u.unnestExpr(cond, nil) })
		return r.unnestJoin(copyJoin(j, u.input, j.Right, on))
	}
	return r.decorrelateJoin(copyJoin(j, j.Left, r.unnestConds(j.Right, j.On), nil), nil)
}

func (r *Rewriter) unnestFullJoin(j *plan.Join) plan.Node {
	left, right := r.newUnnester(j.Left), r.newUnnester(j.Right)
	var unnest func(plan.Expr) plan.Expr
	unnest = func(e plan.Expr) plan.Expr {
		switch {
		case !needsJoin(e):
			return e
		case !readsAny(e, r.getOutputs(j.Right)):
			return left.unnestExpr(e, nil)
		case !readsAny(e, r.getOutputs(j.Left)):
			return right.unnestExpr(e, nil)
		}
		return plan.MapArgs(e, unnest)
	}
	on := mapSlice(j.On, unnest)
	return copyJoin(j, left.input, right.input, on)
}

// unnester joins the subqueries of expressions to the rows for which those are evaluated.
type unnester struct {
	*Rewriter
	input plan.Node
	// source is the input before any join was added to it.
	source plan.Node
}

func (r *Rewriter) newUnnester(input plan.Node) *unnester {
	return &unnester{Rewriter: r, input: input, source: input}
}

// filterByJoin applies cond as a Semi or Anti join, and reports whether that was possible.
func (u *unnester) filterByJoin(cond plan.Expr) bool {
	kind := plan.Semi
	if not, ok := cond.(*plan.Not); ok {
		kind, cond = plan.Anti, not.Arg
	}
	sub, ok := cond.(*plan.Subquery)
	if !ok || sub.Kind == plan.ScalarSubquery || !needsJoin(sub) {
		return false
	}
	var on []plan.Expr
	if sub.Kind == plan.AnySubquery {
		// NOT IN is not true if any comparison is NULL, whereas an Anti join treats NULL as no match.
		if kind == plan.Anti && !u.isNeverNullOver(sub.Result, u.input, sub.Root) {
			return false
		}
		on = plan.SplitConjuncts(u.unnestExpr(sub.Result, nil))
	}
	u.input = u.decorrelateJoin(&plan.Join{Kind: kind, Left: u.input, Right: stripExistsLimit(sub), On: on}, nil)
	return true
}

// isNeverNullOver reports whether e is non-null for all rows of left and right, by declared constraints or by the data.
func (r *Rewriter) isNeverNullOver(e plan.Expr, left, right plan.Node) bool {
	notNull := r.props.GetNotNullCols(left).Union(r.props.GetNotNullCols(right))
	if !props.IsNeverNull(e, notNull.Union(plan.CollectCols(e))) {
		return false
	}
	for col := range plan.CollectCols(e).Subtract(notNull).All() {
		side := left
		if r.getOutputs(right).Has(col) {
			side = right
		}
		origin, ok := r.props.FindOrigin(side, col)
		if !ok || origin.Padded ||
			!r.checkProperty(plan.DataProperty{
				Kind: plan.NotNull, Table: origin.Scan.Table, Attrs: []catalog.Attr{origin.Attr},
			}) {
			return false
		}
	}
	return true
}

// stripExistsLimit returns the plan of sub, without a LIMIT that cannot affect the result of EXISTS.
func stripExistsLimit(sub *plan.Subquery) plan.Node {
	if limit, ok := sub.Root.(*plan.Limit); ok && sub.Kind == plan.ExistsSubquery && limit.Offset == nil {
		if count, ok := props.GetLiteralCount(limit.Count); ok && count > 0 {
			return limit.Input
		}
	}
	return sub.Root
}

// unnestExpr returns e with its subqueries replaced by columns. Unless guard is nil, e is evaluated
// only where guard is true, and its subqueries must raise no error for other rows. A guard is never NULL.
func (u *unnester) unnestExpr(e, guard plan.Expr) plan.Expr {
	if !needsJoin(e) {
		return e
	}
	switch e := e.(type) {
	case *plan.Subquery:
		return u.unnestSubquery(e, guard)
	case *plan.Let:
		return u.unnestExpr(u.unnestLet(e, guard), guard)
	case *plan.And:
		return &plan.And{Args: u.unnestShortCircuit(e.Args, guard, func(arg plan.Expr) plan.Expr {
			return newIsNotTruth(arg, false)
		})}
	case *plan.Or:
		return &plan.Or{Args: u.unnestShortCircuit(e.Args, guard, func(arg plan.Expr) plan.Expr {
			return newIsNotTruth(arg, true)
		})}
	case *plan.Coalesce:
		return &plan.Coalesce{
			Args: u.unnestShortCircuit(e.Args, guard, func(arg plan.Expr) plan.Expr { return &plan.IsNull{Arg: arg} }),
			T:    e.T,
		}
	case *plan.Case:
		return u.unnestCase(e, guard)
	case *plan.In:
		if slices.ContainsFunc(e.List, needsJoin) {
			arg := u.materializeExpr(u.unnestExpr(e.Arg, guard), guard)
			return u.unnestExpr(&plan.Or{Args: mapSlice(e.List,
				func(value plan.Expr) plan.Expr { return newCompare(function.Eq, arg, value) })}, guard)
		}
	}
	return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return u.unnestExpr(arg, guard) })
}

// materializeExpr adds e as a column of the input and returns a reference to it, so that it can be read twice.
func (u *unnester) materializeExpr(e, guard plan.Expr) plan.Expr {
	if isLeaf(e) {
		return e
	}
	def := u.newDef("value", newConditional(guard, e))
	u.input = addDefs(restoreOrderForExpr(def.Expr, u.source, u.input), def)
	return u.newColRef(def.Col)
}

// unnestLet returns the body of let, with its value materialized as a column that a join can read.
func (u *unnester) unnestLet(let *plan.Let, guard plan.Expr) plan.Expr {
	return plan.SubstituteCol(let.Body, let.Col, u.materializeExpr(u.unnestExpr(let.Value, guard), guard))
}

func extendGuard(guard, cond plan.Expr) plan.Expr {
	if guard == nil {
		return cond
	}
	return &plan.And{Args: []plan.Expr{guard, cond}}
}

// unnestShortCircuit unnests args, each of which is evaluated only if isUndecided is true for all preceding ones.
func (u *unnester) unnestShortCircuit(
	args []plan.Expr, guard plan.Expr, isUndecided func(plan.Expr) plan.Expr,
) []plan.Expr {
	result := make([]plan.Expr, len(args))
	for i, arg := range args {
		result[i] = u.unnestExpr(arg, guard)
		if slices.ContainsFunc(args[i+1:], u.needsGuard) {
			result[i] = u.materializeExpr(result[i], guard)
			guard = extendGuard(guard, isUndecided(result[i]))
		}
	}
	return result
}

func (u *unnester) unnestCase(e *plan.Case, guard plan.Expr) plan.Expr {
	guarding := u.needsGuard(e)
	whens := make([]plan.When, len(e.Whens))
	for i, when := range e.Whens {
		cond, chosen := u.unnestExpr(when.Cond, guard), guard
		if guarding {
			cond = u.materializeExpr(cond, guard)
			chosen, guard = extendGuard(guard, newIsTruth(cond, true)), extendGuard(guard, newIsNotTruth(cond, true))
		}
		whens[i] = plan.When{Cond: cond, Then: u.unnestExpr(when.Then, chosen)}
	}
	return &plan.Case{Whens: whens, Else: u.unnestExpr(e.Else, guard), T: e.T}
}

// unnestFilteredArgs unnests an aggregate's FILTER, and the arguments that it guards.
func (u *unnester) unnestFilteredArgs(filter plan.Expr, args []plan.Expr) (plan.Expr, []plan.Expr) {
	var guard plan.Expr
	if filter != nil {
		if filter = u.unnestExpr(filter, nil); slices.ContainsFunc(args, u.needsGuard) {
			filter = u.materializeExpr(filter, nil)
			guard = newIsTruth(filter, true)
		}
	}
	return filter, mapSlice(args, func(arg plan.Expr) plan.Expr { return u.unnestExpr(arg, guard) })
}

// needsGuard reports whether unnesting e for a row that never evaluates it could raise an error.
func (r *Rewriter) needsGuard(e plan.Expr) bool {
	return plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Let:
			return needsJoin(e) && !isInfallibleAndStable(e.Value)
		case *plan.Subquery:
			return needsJoin(e) && r.subqueryMayRaise(e)
		}
		return false
	})
}

func (r *Rewriter) subqueryMayRaise(sub *plan.Subquery) bool {
	return mayRaise(sub.Root) || sub.Result != nil && !isInfallibleAndStable(sub.Result) ||
		sub.Kind == plan.ScalarSubquery && !r.props.HasAtMostOneRow(sub.Root)
}

// mayRaise reports whether running n for more rows than necessary could raise an error or have a side effect.
func mayRaise(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Generate:
		return true
	case *plan.Join:
		if n.Kind == plan.Single {
			return true
		}
	}
	return !allMatch(listExprs(n), isInfallibleAndStable) || slices.ContainsFunc(n.Inputs(), mayRaise)
}

func (u *unnester) unnestSubquery(sub *plan.Subquery, guard plan.Expr) plan.Expr {
	if plan.CollectCols(sub).IsEmpty() {
		// An uncorrelated ANY has one value, which a LIMIT or a window frame may need without an input row.
		scalarUnnester := u.newUnnester(plan.NewSingleRow())
		mark := scalarUnnester.addMarkJoin(sub, nil)
		return &plan.Subquery{Kind: plan.ScalarSubquery, Root: scalarUnnester.input, Result: mark}
	}
	if !u.needsGuard(sub) {
		guard = nil
	}
	if sub.Kind != plan.ScalarSubquery {
		return u.addMarkJoin(sub, guard)
	}
	inner := u.newUnnester(sub.Root)
	result := u.newDef("subquery", inner.unnestExpr(sub.Result, nil))
	u.input = u.decorrelateJoin(&plan.Join{Kind: plan.Single, Left: u.input, Right: addDefs(inner.input, result)},
		guard)
	return u.newColRef(result.Col)
}

func (u *unnester) addMarkJoin(sub *plan.Subquery, guard plan.Expr) plan.Expr {
	j := &plan.Join{Kind: plan.Mark, Right: stripExistsLimit(sub), Mark: u.columns.Add("matched", types.Bool)}
	if sub.Kind == plan.AnySubquery {
		j.Test = u.unnestExpr(sub.Result, guard)
		if c, ok := j.Test.(*plan.Compare); ok && !readsAny(c.Left, u.getOutputs(sub.Root)) &&
			!isInfallibleAndStable(c.Left) {
			j.Test = newCompare(c.Op, u.materializeExpr(c.Left, guard), c.Right)
		}
	}
	j.Left = u.input
	u.input = u.decorrelateJoin(j, guard)
	return u.newColRef(j.Mark)
}
