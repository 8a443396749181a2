package rules

import (
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

// hoistedPlan is a subtree of a dependent join's right input from which the references to outer columns have been
// pulled up.
//
// While it is unbound, its rows for one left row are those of node that satisfy conds, extended by deferredDefs. Once
// it is bound, they are the rows of node whose outerValues columns equal that left row's values.
type hoistedPlan struct {
	node plan.Node
	// conds and deferredDefs may read outer columns. Only deferredDefs reads the columns that it defines.
	conds        []plan.Expr
	deferredDefs []plan.Def
	// outerValues is set once the plan is bound. It maps each outer column to the column of node that holds its value.
	outerValues renaming
	// order is the required order of the rows for one left row. The order of node is ignored.
	order []plan.SortKey
}

func (d *dependentJoin) isCorrelated(n plan.Node) bool {
	return slices.ContainsFunc(d.outerCols, plan.CollectOuterCols(n).Has)
}

// readsPendingCols reports whether any of exprs reads an outer column, or a column of h.deferredDefs.
func (d *dependentJoin) readsPendingCols(h hoistedPlan, exprs ...plan.Expr) bool {
	return plan.CollectCols(exprs...).Overlaps(collectDefCols(h.deferredDefs).With(d.outerCols...))
}

func (d *dependentJoin) hoistNode(n plan.Node) hoistedPlan {
	if !d.isCorrelated(n) {
		return hoistedPlan{node: n, order: props.GetSortOrder(n)}
	}
	switch n := n.(type) {
	case *plan.Filter:
		return d.applyConds(d.hoistNode(n.Input), n.Conds)
	case *plan.Map:
		return d.applyDefs(d.hoistNode(n.Input), n.Defs)
	case *plan.Values:
		return d.hoistNode(d.convertValuesToMap(n))
	case *plan.Sort:
		h := d.hoistNode(n.Input)
		h.order = n.Keys
		return h
	case *plan.Generate:
		h := d.hoistNode(n.Input)
		if len(h.conds) > 0 || d.readsPendingCols(h, listExprs(n)...) {
			h = d.bindOuterValues(h)
		}
		h.node = replaceInput(n.MapExprs(h.outerValues.renameExpr), h.node)
		return h
	case *plan.SecurityBarrier:
		h := d.bindOuterValues(d.hoistNode(n.Input))
		h.node = replaceInput(n, h.node)
		return h
	case *plan.Aggregate:
		if len(n.Keys) == 0 {
			return d.joinBoundInput(d.bindOuterValues(hoistedPlan{node: plan.NewSingleRow()}), &plan.Join{Right: n})
		}
		return d.applyAggregate(n, d.hoistNode(n.Input))
	case *plan.Window:
		return d.hoistWindow(n)
	case *plan.Limit:
		asOf, h := d.matchAsOfJoin(n, d.hoistNode(n.Input))
		return d.applyLimit(n, asOf, h)
	case *plan.Join:
		return d.hoistJoin(n)
	case *plan.Union:
		return d.hoistUnion(n)
	case *plan.With:
		return d.hoistWith(n)
	case *plan.Recursive:
		return d.hoistRecursive(n)
	}
	panic(fmt.Sprintf("%T cannot be decorrelated", n))
}

// bindOuterValues adds to h a column for each outer column, so that h can evaluate its conditions and calculations
// locally.
func (d *dependentJoin) bindOuterValues(h hoistedPlan) hoistedPlan {
	if h.outerValues != nil {
		return h
	}
	bound := hoistedPlan{node: h.node, outerValues: d.findEquivalentCols(h), order: h.order}
	if bound.outerValues == nil {
		d.recordRewrite("join_domain")
		bound.node, bound.outerValues = d.buildOuterValues()
		if !isOneRow(h.node) {
			bound.node = &plan.Join{Left: bound.node, Right: h.node}
		}
	}
	return d.applyDefs(d.applyConds(bound, h.conds), h.deferredDefs)
}

// findEquivalentCols returns the columns of h that its conditions equate with the outer columns, if there is one for
// each. Their values are a superset of the distinct outer values, so no join with those is needed.
func (d *dependentJoin) findEquivalentCols(h hoistedPlan) renaming {
	if d.needsExactValues {
		return nil
	}
	names := renaming{}
	for _, cond := range h.conds {
		inner, other, ok := d.matchEquality(cond, d.getOutputs(h.node))
		if outer, isCol := other.(*plan.Col); ok && isCol && props.HasUniqueRepresentation(d.columns.GetType(inner)) &&
			d.columns.GetType(inner) == d.columns.GetType(outer.ID) {
			names[outer.ID] = inner
		}
	}
	if !allMatch(d.outerCols, func(col plan.ColID) bool { return names[col] != plan.NoCol }) {
		return nil
	}
	for col := range names {
		if !slices.Contains(d.outerCols, col) {
			delete(names, col)
		}
	}
	return names
}

func (d *dependentJoin) applyConds(h hoistedPlan, conds []plan.Expr) hoistedPlan {
	var local []plan.Expr
	conds = plan.SplitConjuncts(plan.CombineConjuncts(conds))
	for i, cond := range conds {
		if h.outerValues != nil || !d.readsPendingCols(h, cond) && !isOneRow(h.node) && !isVolatile(cond) {
			local = append(local, h.outerValues.renameExpr(cond))
		} else if inlined, ok := inlineDefs(cond, h.deferredDefs); ok {
			h.conds = append(slices.Clip(h.conds), inlined)
		} else {
			h.node = addFilter(h.node, local)
			return d.applyConds(d.bindOuterValues(h), conds[i:])
		}
	}
	h.node = addFilter(h.node, d.simplifyConds(local))
	return h
}

// applyDefs adds defs to h. A definition that can fail or is volatile is deferred until the pending conditions below it
// have been applied.
func (d *dependentJoin) applyDefs(h hoistedPlan, defs []plan.Def) hoistedPlan {
	for _, def := range defs {
		if h.outerValues == nil &&
			(d.readsPendingCols(h, def.Expr) || isOneRow(h.node) ||
				len(h.conds) > 0 && !isInfallibleAndStable(def.Expr)) {
			h.deferredDefs = append(slices.Clip(h.deferredDefs), def)
		} else {
			h.node = addDefs(h.node, plan.Def{Col: def.Col, Expr: h.outerValues.renameExpr(def.Expr)})
		}
	}
	return h
}

// joinBoundInput joins the right input of j to the bound plan left. That is another, smaller dependent join.
func (d *dependentJoin) joinBoundInput(left hoistedPlan, j *plan.Join) hoistedPlan {
	right := plan.RewriteBottomUp(j.Right, func(n plan.Node) plan.Node {
		return n.MapExprs(left.outerValues.renameExpr)
	})
	j = j.MapExprs(left.outerValues.renameExpr).(*plan.Join)
	return hoistedPlan{node: d.decorrelateJoin(copyJoin(j, left.node, right, j.On), nil), outerValues: left.outerValues}
}

func (d *dependentJoin) hoistJoin(j *plan.Join) hoistedPlan {
	left := d.hoistNode(j.Left)
	switch j.Kind {
	case plan.Inner:
		return d.applyConds(d.buildCrossProduct(left, d.hoistNode(j.Right)), j.On)
	case plan.Full:
		return d.hoistFullJoin(j, d.bindOuterValues(left), d.bindOuterValues(d.hoistNode(j.Right)))
	}
	exprs := listExprs(j)
	if left.outerValues != nil || d.isCorrelated(j.Right) || d.readsPendingCols(left, exprs...) ||
		j.Kind == plan.Single || !allMatch(exprs, isInfallibleAndStable) {
		return d.joinBoundInput(d.bindOuterValues(left), j)
	}
	left.node, left.order = copyJoin(j, left.node, j.Right, j.On), nil
	return left
}

func (d *dependentJoin) buildCrossProduct(a, b hoistedPlan) hoistedPlan {
	if a.outerValues == nil {
		a, b = b, a
	}
	if a.outerValues == nil {
		return hoistedPlan{
			node: &plan.Join{Left: b.node, Right: a.node}, conds: slices.Concat(b.conds, a.conds),
			deferredDefs: slices.Concat(b.deferredDefs, a.deferredDefs),
		}
	}
	joined := hoistedPlan{
		node:        &plan.Join{Left: a.node, Right: b.node, On: d.buildOuterEqualities(b.outerValues, a.outerValues)},
		outerValues: a.outerValues,
	}
	return d.applyDefs(d.applyConds(joined, b.conds), b.deferredDefs)
}

// hoistFullJoin takes each row's outer values from whichever input is not padded.
func (d *dependentJoin) hoistFullJoin(j *plan.Join, left, right hoistedPlan) hoistedPlan {
	on := append(d.buildOuterEqualities(right.outerValues, left.outerValues),
		mapSlice(j.On, left.outerValues.renameExpr)...)
	h := hoistedPlan{
		node:        &plan.Join{Kind: plan.Full, Left: left.node, Right: right.node, On: on},
		outerValues: d.allocateOuterValues(),
	}
	for _, col := range d.outerCols {
		h.node = addDefs(h.node, plan.Def{
			Col:  h.outerValues[col],
			Expr: newCoalesce(d.newColRef(left.outerValues[col]), d.newColRef(right.outerValues[col])),
		})
	}
	return h
}

func (d *dependentJoin) allocateOuterValues() renaming {
	return newRenaming(d.outerCols, mapSlice(d.outerCols, d.columns.AddCopy))
}

// appendOuterCols returns cols followed by the columns to which outerValues maps the outer columns.
func (d *dependentJoin) appendOuterCols(cols []plan.ColID, outerValues renaming) []plan.ColID {
	return slices.Concat(cols, mapSlice(d.outerCols, outerValues.renameCol))
}

func (d *dependentJoin) hoistBranch(b plan.Branch) plan.Branch {
	h := d.bindOuterValues(d.hoistNode(b.Input))
	return plan.Branch{Input: h.node, Cols: d.appendOuterCols(b.Cols, h.outerValues)}
}

func (d *dependentJoin) hoistUnion(u *plan.Union) hoistedPlan {
	outerValues := d.allocateOuterValues()
	return hoistedPlan{
		node: &plan.Union{
			Branches: mapSlice(u.Branches, d.hoistBranch), Cols: d.appendOuterCols(u.Cols, outerValues),
		},
		outerValues: outerValues,
	}
}

func (d *dependentJoin) hoistWith(with *plan.With) hoistedPlan {
	result := *with
	if d.isCorrelated(with.Def) {
		def := d.bindOuterValues(d.hoistNode(with.Def))
		result.Def = addSort(def.node, def.order)
		d.props.RegisterCTE(&result)
		result.Body = d.correlateReaders(with.Body, with.ID, def.outerValues)
	}
	h := d.hoistNode(result.Body)
	if slices.ContainsFunc(slices.Concat(h.conds, listDefExprs(h.deferredDefs)), hasSubquery) {
		h = d.bindOuterValues(h) // they may read the With, so they must stay within it
	}
	result.Body, h.node = h.node, &result
	return h
}

func (d *dependentJoin) hoistRecursive(n *plan.Recursive) hoistedPlan {
	outerValues := d.allocateOuterValues()
	step := plan.Branch{Input: d.correlateReaders(n.Step.Input, n.ID, outerValues), Cols: n.Step.Cols}
	d.needsExactValues = true // for other values, the recursion might not terminate
	return hoistedPlan{outerValues: outerValues, node: &plan.Recursive{
		ID: n.ID, Base: d.hoistBranch(n.Base), Step: d.hoistBranch(step), Cols: d.appendOuterCols(n.Cols, outerValues),
		Distinct: n.Distinct,
	}}
}

// correlateReaders makes each reader of id, which now holds the rows for all outer values, select those of the current
// left row.
func (d *dependentJoin) correlateReaders(body plan.Node, id plan.SharedID, outerValues renaming) plan.Node {
	return d.decorrelateNode(d.rewriteBottomUp(body, func(n plan.Node) plan.Node {
		reader, ok := n.(*plan.SharedScan)
		if !ok || reader.ID != id {
			return n
		}
		readerValues := d.allocateOuterValues()
		reader = &plan.SharedScan{
			ID: id, Name: reader.Name, Cols: d.appendOuterCols(reader.Cols, readerValues),
			From: d.appendOuterCols(reader.From, outerValues),
		}
		return addFilter(reader, d.buildOuterEqualities(readerValues, nil))
	}))
}
