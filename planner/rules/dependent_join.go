package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// dependentJoin removes the correlation between one join's right input and its left, following Neumann and Kemper,
// "Unnesting Arbitrary Queries". Their method joins the right input to the distinct outer values (their "domain") of
// the left columns that it reads, and evaluates it for all of those values in one pass.
//
// Most subqueries do not need that join, because their correlated conditions and calculations can be pulled up into the
// dependent join. hoist.go pulls them up as high as possible, and joins the outer values only where necessary.
type dependentJoin struct {
	*Rewriter
	left plan.Node
	// outerCols lists the columns of left that the right input reads.
	outerCols []plan.ColID
	guard     plan.Expr
	// needsExactValues is set if the right input must not run for any values except the distinct outer values.
	needsExactValues bool
	// shared is set once the distinct outer values are used. It materializes the left input, which then has two
	// readers.
	shared *plan.With
}

// decorrelateJoin returns an uncorrelated equivalent of j, whose right input may read its left. A left row for which
// guard is false has no match; guard may be nil.
func (r *Rewriter) decorrelateJoin(j *plan.Join, guard plan.Expr) plan.Node {
	j = copyJoin(j, j.Left, j.Right, j.On)
	j.Lateral = false
	outer := plan.CollectOuterCols(j.Right).Intersect(r.getOutputs(j.Left))
	if outer.IsEmpty() {
		j.On = r.applyGuardToConds(guard, j.On, j.Right)
		return j
	}
	r.recordRewrite("decorrelate")
	source := findRowwiseSource(j.Right, j.Kind == plan.Inner)
	if j.Kind == plan.Inner && isOneRow(source) {
		return addFilter(replaceSource(j.Right, source, j.Left), j.On)
	}
	d := &dependentJoin{
		Rewriter: r, left: j.Left, outerCols: outer.ToSlice(), guard: guard, needsExactValues: mayRaise(j.Right),
	}
	d.addRepresentationCols()
	if agg, ok := source.(*plan.Aggregate); ok && len(agg.Keys) == 0 && d.isCorrelated(agg) {
		defs := d.joinScalarAggregate(agg)
		return d.wrapInWith(r.decorrelateJoin(copyJoin(j, d.left,
			replaceSource(j.Right, agg, addDefs(plan.NewSingleRow(), defs...)), j.On), guard))
	}
	if limit, ok := findRowwiseSource(j.Right, false).(*plan.Limit); ok && d.isCorrelated(limit) {
		return d.wrapInWith(d.attachLimit(j, limit))
	}
	return d.wrapInWith(d.attachHoisted(j, d.hoistNode(j.Right)))
}

// findRowwiseSource returns the first node of n that is not a Map, a Filter or, if skipsGenerate is set, a Generate.
func findRowwiseSource(n plan.Node, skipsGenerate bool) plan.Node {
	switch n := n.(type) {
	case *plan.Map, *plan.Filter:
		return findRowwiseSource(n.Inputs()[0], skipsGenerate)
	case *plan.Generate:
		if skipsGenerate {
			return findRowwiseSource(n.Input, skipsGenerate)
		}
	}
	return n
}

func replaceSource(n, source, replacement plan.Node) plan.Node {
	if n == source {
		return replacement
	}
	return replaceInput(n, replaceSource(n.Inputs()[0], source, replacement))
}

// addRepresentationCols adds to outerCols the text of each column whose equal values can differ in representation, as
// 1.0 and 1.00 do.
func (d *dependentJoin) addRepresentationCols() {
	for _, col := range d.outerCols {
		if text := newRepresentationExpr(d.newColRef(col)); text != nil {
			def := d.newDef("text", text)
			d.left, d.outerCols = addDefs(d.left, def), append(d.outerCols, def.Col)
		}
	}
}

// newRepresentationExpr returns an expression that distinguishes equal values of e, or nil if they are always
// identical.
func newRepresentationExpr(e plan.Expr) plan.Expr {
	t := e.Type()
	cast, ok := function.FindCast(t, types.Text)
	switch {
	case props.HasUniqueRepresentation(t) || !ok || cast.Fn == nil:
		return nil
	case t.Is(types.Bpchar): // its cast drops the trailing spaces
		return &plan.Call{
			Fn:   function.MustLookup[*function.Scalar]("octet_length", types.Bpchar),
			Args: []plan.Expr{e}, T: types.Int4,
		}
	}
	return &plan.Call{Fn: cast.Fn, Args: []plan.Expr{e}, T: types.Text}
}

// joinScalarAggregate joins an aggregate without keys to the left input, and returns the definitions of its columns.
//
// Once grouped by the correlation, the aggregate yields no row for an unmatched left row, whereas the original yields
// one. This needs a left join and a zero for each count; omitting them is the "count bug".
func (d *dependentJoin) joinScalarAggregate(agg *plan.Aggregate) []plan.Def {
	if q, ok := d.findAsOfQueryOfEachCall(agg); ok && d.prefersAsOfJoin(d.left, q) {
		return d.joinEachExtreme(agg)
	}
	asOf, h := d.matchAsOfJoin(agg, d.hoistNode(agg.Input))
	if asOf != nil {
		extreme := d.newDef(agg.Calls[0].Fn.Name, agg.Calls[0].Args[0])
		d.left = d.attachHoisted(asOf, d.applyDefs(h, []plan.Def{extreme}))
		col := agg.Calls[0].Col
		return []plan.Def{{Col: col, Expr: plan.RelabelType(d.newColRef(extreme.Col), d.columns.GetType(col))}}
	}
	var defs []plan.Def
	calls := mapSlice(agg.Calls, func(call plan.AggregateCall) plan.AggregateCall {
		total := d.columns.AddCopy(call.Col)
		defs = append(defs, plan.Def{Col: call.Col, Expr: d.coalesceWithEmptyResult(total, call.Fn)})
		call.Col = total
		return call
	})
	d.left = d.attachHoisted(&plan.Join{Kind: plan.Left}, d.applyAggregate(&plan.Aggregate{Calls: calls}, h))
	return defs
}

// coalesceWithEmptyResult returns a reference to col that replaces NULL by the result of fn for an empty input.
func (r *Rewriter) coalesceWithEmptyResult(col plan.ColID, fn *function.Aggregate) plan.Expr {
	if !fn.NeverNull {
		return r.newColRef(col)
	}
	return newCoalesce(r.newColRef(col), &plan.Const{T: r.columns.GetType(col)})
}

// buildOuterValues returns the distinct values of outerCols among the left rows that satisfy guard, and their new ids.
func (d *dependentJoin) buildOuterValues() (plan.Node, renaming) {
	if d.shared == nil {
		def, names := d.duplicatePlan(d.left)
		cols := d.getOutputs(d.left).ToSlice()
		d.shared = &plan.With{ID: d.columns.Add("outer rows", types.Void), Name: "outer rows", Def: def}
		d.left = &plan.SharedScan{
			ID: d.shared.ID, Name: d.shared.Name, Cols: cols, From: mapSlice(cols, names.renameCol),
		}
		d.props.RegisterCTE(d.shared)
	}
	reader := d.left.(*plan.SharedScan)
	copied := &plan.SharedScan{
		ID: reader.ID, Name: reader.Name, Cols: mapSlice(reader.Cols, d.columns.AddCopy), From: reader.From,
	}
	names := newRenaming(reader.Cols, copied.Cols)
	keys := mapSlice(d.outerCols, names.renameCol)
	var input plan.Node = copied
	if d.guard != nil {
		input = addFilter(input, []plan.Expr{names.renameExpr(d.guard)})
	}
	return &plan.Aggregate{Input: input, Keys: keys}, newRenaming(d.outerCols, keys)
}

func (d *dependentJoin) wrapInWith(body plan.Node) plan.Node {
	if d.shared == nil {
		return body
	}
	return &plan.With{ID: d.shared.ID, Name: d.shared.Name, Def: d.shared.Def, Body: body}
}

// attachHoisted joins the hoisted right input h to the left input, with the kind and conditions of j.
func (d *dependentJoin) attachHoisted(j *plan.Join, h hoistedPlan) plan.Node {
	// The sort keys of an as-of join must not read the left input.
	if _, ok := inlineDefsInAll(listExprs(j), h.deferredDefs); !ok ||
		plan.CollectCols(j.Limit.ListOrderExprs()...).Overlaps(collectDefCols(h.deferredDefs)) {
		h = d.bindOuterValues(h)
	}
	j = j.MapExprs(func(e plan.Expr) plan.Expr {
		inlined, _ := inlineDefs(e, h.deferredDefs)
		return inlined
	}).(*plan.Join)
	j = copyJoin(j, d.left, h.node, d.applyGuardToConds(d.guard,
		slices.Concat(d.buildOuterEqualities(h.outerValues, nil), h.conds, j.On), h.node))
	j.Declared = plan.Declaration{Name: j.Declared.Name}
	isRowwise := isOneRow(h.node) && j.Kind != plan.AsOf
	switch {
	case !j.Kind.YieldsRight():
		return j
	case j.Kind == plan.Inner && isOneRow(h.node):
		return addDefs(addFilter(j.Left, j.On), h.deferredDefs...)
	case j.Kind == plan.Inner || len(h.deferredDefs) == 0:
		return addDefs(j, h.deferredDefs...)
	case isRowwise && len(j.On) == 0:
		return addDefs(j.Left, h.deferredDefs...)
	case isRowwise:
		matched := d.newDef("matched", plan.CombineConjuncts(j.On))
		return addDefs(addDefs(j.Left, matched),
			applyGuardToDefs(h.deferredDefs, d.newColRef(matched.Col), plan.ColSet{})...)
	}
	right, matched := d.requireMatchMarker(h.node)
	j.Right = right
	return addDefs(j, applyGuardToDefs(h.deferredDefs, matched, d.getOutputs(right))...)
}

// requireMatchMarker is addMatchMarker, but adds a constant column if n has no non-null one.
func (r *Rewriter) requireMatchMarker(n plan.Node) (plan.Node, plan.Expr) {
	n, matched := r.addMatchMarker(n)
	if matched != nil {
		return n, matched
	}
	marker := r.newDef("matched", plan.NewBool(true))
	return addDefs(n, marker), r.newColRef(marker.Col)
}

// buildOuterEqualities equates two copies of the outer columns. If other is nil, the second is the outer columns
// themselves.
func (d *dependentJoin) buildOuterEqualities(outerValues, other renaming) []plan.Expr {
	if outerValues == nil {
		return nil
	}
	return mapSlice(d.outerCols, func(col plan.ColID) plan.Expr {
		return newCompare(function.NotDistinct, d.newColRef(other.renameCol(col)), d.newColRef(outerValues[col]))
	})
}

// applyGuardToConds prepends guard to on, and wraps it around each key's fallible left operand, which is evaluated for
// all rows.
func (r *Rewriter) applyGuardToConds(guard plan.Expr, on []plan.Expr, right plan.Node) []plan.Expr {
	if guard == nil {
		return on
	}
	return append([]plan.Expr{guard}, mapSlice(on, func(cond plan.Expr) plan.Expr {
		if key, ok := plan.MatchJoinKey(cond, r.getOutputs(right)); ok && plan.CanFail(key.Left) {
			return newCompare(cond.(*plan.Compare).Op, newConditional(guard, key.Left), key.Right)
		}
		return cond
	})...)
}
