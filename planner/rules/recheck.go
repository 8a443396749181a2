package rules

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// PlanRechecks adds a [plan.Recheck] to each node that updates, deletes or locks stored rows. It must precede the rules
// that rely on properties of the snapshot's rows, such as a CHECK constraint or an inferred filter.
//
//	Update t                           recheck:
//	  Map v = t.v + s.d                  Map v = t.v + s.d
//	    InnerJoin t.k = s.k                Filter t.k = s.k
//	      Scan t                             the latest t.k and t.v, beside the captured s.k and s.d
//	      Scan s
//
// A recheck pairs the latest version with the same rows of the other relations, so each join becomes a condition.
func PlanRechecks(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.Modify:
			if n.Recheck.Plan == nil && n.RowID != plan.NoCol {
				modify, b := *n, r.newRecheckBuilder([]plan.ColID{n.RowID})
				modify.Input, modify.Recheck = b.buildRecheck(n.Input, n.ListOperands())
				return b.wrapInHoisted(&modify)
			}
		case *plan.LockRows:
			if n.Recheck.Plan == nil {
				locks, b := *n, r.newRecheckBuilder(mapSlice(n.Locks, func(l plan.RowLock) plan.ColID {
					return l.RowID
				}))
				locks.Input, locks.Recheck = b.buildRecheck(n.Input, n.ListOperands())
				return b.wrapInHoisted(&locks)
			}
		}
		return n
	})
}

// recheckBuilder traverses the input of one node, and builds the steps to repeat above the relation of rows to recheck.
type recheckBuilder struct {
	*Rewriter
	// targets are the row ids of the stored rows that are locked.
	targets []plan.ColID
	recheck plan.Recheck
	// source is the leaf of the recheck, and top its latest step.
	source *plan.SystemScan
	top    plan.Node
	// needed are the columns that the nodes visited so far read, and versionDependent those that depend on a target's
	// version.
	needed, versionDependent plan.ColSet
	// paddedCols maps the columns of an outer join's right input to their replacements after its condition is
	// rechecked.
	paddedCols renaming
	// hoisted are the CTEs, without a body, that hold the results of volatile subqueries.
	hoisted []*plan.With
	// withDepth counts the CTEs within the input that are in scope, above which nothing can be hoisted.
	withDepth int
}

func (r *Rewriter) newRecheckBuilder(targets []plan.ColID) *recheckBuilder {
	source := &plan.SystemScan{Table: &catalog.Table{Name: "recheck"}}
	return &recheckBuilder{
		Rewriter: r, targets: targets, source: source, top: source, paddedCols: renaming{},
		recheck: plan.Recheck{Plan: &plan.RecheckPlan{Rows: source.Table}},
	}
}

// buildRecheck returns input, extended by the captured columns, and the recheck that recomputes operands.
func (b *recheckBuilder) buildRecheck(input plan.Node, operands []plan.ColID) (plan.Node, plan.Recheck) {
	index := b.columns.Add("index", types.Int8)
	b.addSource(index, plan.RecheckSource{Kind: plan.RowIndex})
	b.needed.Add(operands...)
	input = b.visitNode(input)

	outputs := append([]plan.ColID{index}, mapSlice(operands, b.paddedCols.renameCol)...)
	root := b.detachShared(b.top)
	missing := plan.CollectOuterCols(root).Union(plan.NewColSet(outputs...).Subtract(plan.DeriveOutputs(root)))
	available := b.getOutputs(input)
	for col := range missing.All() {
		captured := col
		if !available.Has(col) { // it belongs to an enclosing query
			captured = b.columns.AddCopy(col)
			input = addDefs(input, plan.Def{Col: captured, Expr: b.newColRef(col)})
		}
		b.captureColumn(col, captured)
	}
	b.recheck.Plan.Query = &plan.Query{
		Root: addSort(root, []plan.SortKey{{Col: index}}),
		Outputs: mapSlice(outputs, func(col plan.ColID) plan.Output {
			return plan.Output{Col: col, Type: b.columns.GetType(col)}
		}),
		Params:  b.query.Params,
		Columns: b.columns.Clone(),
	}
	return input, b.recheck
}

func (b *recheckBuilder) addSource(col plan.ColID, source plan.RecheckSource) {
	b.source.Cols = append(b.source.Cols, plan.ScanCol{Col: col, Attr: len(b.source.Cols)})
	b.recheck.Plan.Sources = append(b.recheck.Plan.Sources, source)
}

// captureColumn binds the recheck's column col to the value that inputCol had in the statement's plan.
func (b *recheckBuilder) captureColumn(col, inputCol plan.ColID) {
	b.addSource(col, plan.RecheckSource{Kind: plan.CapturedValue, Index: len(b.recheck.Captured)})
	b.recheck.Captured = append(b.recheck.Captured, inputCol)
}

func (b *recheckBuilder) hasTarget(n plan.Node) bool {
	return slices.ContainsFunc(b.targets, b.getOutputs(n).Has)
}

// visitNode adds the steps of n that depend on a target. It returns n with the subqueries in those steps hoisted.
func (b *recheckBuilder) visitNode(n plan.Node) plan.Node {
	hasTarget := b.hasTarget(n)
	if !hasTarget && !plan.CollectOuterCols(n).Overlaps(b.versionDependent) {
		return n
	}
	b.needed.AddAll(plan.CollectCols(listExprs(n)...))
	switch n := n.(type) {
	case *plan.Scan:
		b.readLatestVersion(n.RowID, n.Cols)
		return n
	case *plan.FindConflict:
		b.readLatestVersion(n.RowID, n.Existing)
		return n
	case *plan.Filter:
		input := b.visitNode(n.Input)
		conds, repeated := b.repeatConditions(n.Conds)
		b.top = addFilter(b.top, repeated)
		return &plan.Filter{Input: input, Conds: conds}
	case *plan.Map:
		input := b.visitNode(n.Input)
		return addDefs(input, mapSlice(n.Defs, b.repeatDefinition)...)
	case *plan.Join:
		return b.visitJoin(n)
	}
	if !hasTarget {
		return n // a lateral subquery that is more than a filter keeps its row
	}
	switch n := n.(type) {
	case *plan.With:
		b.withDepth++
		body := b.visitNode(n.Body)
		b.withDepth--
		b.top = n.WithInputs([]plan.Node{n.Def, b.top})
		return n.WithInputs([]plan.Node{n.Def, body})
	case *plan.SecurityBarrier:
		visited := plan.MapInputs(n, b.visitNode)
		b.top = replaceInput(n, b.top)
		return visited
	}
	return plan.MapInputs(n, b.visitNode)
}

func (b *recheckBuilder) readLatestVersion(rowID plan.ColID, cols []plan.ScanCol) {
	target := slices.Index(b.targets, rowID)
	b.addSource(rowID, plan.RecheckSource{Kind: plan.LatestRowID, Index: target})
	b.versionDependent.Add(rowID)
	for _, c := range cols {
		b.addSource(c.Col, plan.RecheckSource{Kind: plan.LatestValue, Index: target, Attr: c.Attr})
		b.versionDependent.Add(c.Col)
	}
}

func (b *recheckBuilder) visitJoin(j *plan.Join) plan.Node {
	left, right := b.visitNode(j.Left), j.Right
	padsTarget := j.Kind == plan.Left && b.hasTarget(right)
	if j.Kind != plan.Inner && j.Kind != plan.Left {
		return copyJoin(j, left, right, j.On)
	}
	if j.Kind == plan.Inner || padsTarget {
		right = b.visitNode(right)
	}
	on, repeated := b.repeatConditions(j.On)
	switch {
	case j.Kind == plan.Inner:
		b.top = addFilter(b.top, repeated)
	case padsTarget:
		b.recheck.Plan.AcceptsDeleted = true
		b.padUnlessMatched(append([]plan.Expr{newIsNotNull(b.newColRef(b.targets[0]))}, repeated...), right)
	case len(repeated) > 0:
		b.padUnlessMatched(repeated, right)
	}
	return copyJoin(j, left, right, on)
}

// padUnlessMatched makes the columns of right, an outer join's padded input, NULL where conds no longer hold.
func (b *recheckBuilder) padUnlessMatched(conds []plan.Expr, right plan.Node) {
	matched := b.newDef("matched", plan.CombineConjuncts(conds))
	b.top = addDefs(b.top, matched)
	for col := range b.getOutputs(right).Intersect(b.needed).All() {
		padded := b.newDef(b.columns.GetName(col),
			newConditional(b.newColRef(matched.Col), b.newColRef(b.paddedCols.renameCol(col))))
		b.top = addDefs(b.top, padded)
		b.paddedCols[col] = padded.Col
		b.versionDependent.Add(col)
	}
}

// substitutePaddedCols makes e and its subqueries read the columns that padUnlessMatched has defined.
func (b *recheckBuilder) substitutePaddedCols(e plan.Expr) plan.Expr {
	return plan.Substitute(e, func(col plan.ColID) plan.Expr {
		if padded, ok := b.paddedCols[col]; ok {
			return b.newColRef(padded)
		}
		return nil
	})
}

// isRepeated reports whether a recheck evaluates e again. As in PostgreSQL, volatile functions are called again.
func (b *recheckBuilder) isRepeated(e plan.Expr) bool {
	return readsAny(e, b.versionDependent) || isVolatile(e) && !hasSubquery(e)
}

func (b *recheckBuilder) repeatDefinition(def plan.Def) plan.Def {
	if b.isRepeated(def.Expr) {
		def.Expr = b.hoistVolatile(def.Expr)
		b.top = addDefs(b.top, plan.Def{Col: def.Col, Expr: b.substitutePaddedCols(def.Expr)})
		b.versionDependent.Add(def.Col)
	}
	return def
}

// repeatConditions returns conds for the statement's plan, and those that the recheck must test.
func (b *recheckBuilder) repeatConditions(conds []plan.Expr) (original, repeated []plan.Expr) {
	original = slices.Clone(plan.SplitConjuncts(plan.CombineConjuncts(conds)))
	for i, cond := range original {
		if !b.isRepeated(cond) {
			continue
		}
		if operands := b.getSemiJoinOperands(cond); operands != nil {
			repeated = append(repeated, mapSlice(operands, b.newUnchangedCond)...)
			continue
		}
		original[i] = b.hoistVolatile(cond)
		repeated = append(repeated, b.substitutePaddedCols(original[i]))
	}
	return original, repeated
}

// getSemiJoinOperands returns a and b of "(a, b) IN (subquery)", or nil. PostgreSQL runs that as a join, so the
// latest version must match the same row of the subquery, which it does if these are unchanged.
func (b *recheckBuilder) getSemiJoinOperands(cond plan.Expr) (operands []plan.Expr) {
	sub, ok := cond.(*plan.Subquery)
	if !ok || sub.Kind != plan.AnySubquery || !plan.CollectOuterCols(sub.Root).IsEmpty() {
		return nil
	}
	inner := b.getOutputs(sub.Root)
	for _, test := range plan.SplitConjuncts(sub.Result) {
		key, ok := plan.MatchJoinKey(test, inner)
		if !ok || key.NullsMatch || hasSubquery(key.Left) {
			return nil
		}
		operands = append(operands, key.Left)
	}
	return operands
}

// newUnchangedCond returns the condition that e has the value that it had in the statement's plan.
func (b *recheckBuilder) newUnchangedCond(e plan.Expr) plan.Expr {
	before := renaming{}
	for col := range plan.CollectCols(e).Intersect(b.versionDependent).All() {
		before[col] = b.columns.AddCopy(col)
		b.captureColumn(before[col], col)
	}
	return newCompare(function.Eq, b.substitutePaddedCols(e), before.renameExpr(e))
}

// hoistVolatile moves each uncorrelated volatile subquery of e into a CTE. It runs once per statement, so a recheck
// must read that result, and must not lock further rows or advance sequences.
func (b *recheckBuilder) hoistVolatile(e plan.Expr) plan.Expr {
	e = plan.MapArgs(e, b.hoistVolatile)
	sub, ok := e.(*plan.Subquery)
	if !ok || b.withDepth > 0 || !plan.GetTreeVolatility(sub.Root).IsVolatile() ||
		!plan.CollectOuterCols(sub.Root).IsEmpty() {
		return e
	}
	with := &plan.With{ID: b.columns.Add("subquery", types.Void), Name: "subquery", Def: sub.Root}
	hoisted := &plan.Subquery{Kind: sub.Kind}
	reader := &plan.SharedScan{ID: with.ID, Name: with.Name}
	if sub.Kind == plan.ExistsSubquery {
		with.Def = &plan.Limit{Input: sub.Root, Count: newBigint(1)}
	} else {
		reader.From = plan.CollectCols(sub.Result).Intersect(b.getOutputs(sub.Root)).ToSlice()
		reader.Cols = mapSlice(reader.From, b.columns.AddCopy)
		hoisted.Result = newRenaming(reader.From, reader.Cols).renameExpr(sub.Result)
	}
	hoisted.Root = reader
	b.hoisted = append(b.hoisted, with)
	b.features |= Withs | Limits
	return hoisted
}

func (b *recheckBuilder) wrapInHoisted(n plan.Node) plan.Node {
	for _, with := range b.hoisted {
		n = with.WithInputs([]plan.Node{with.Def, n})
	}
	return n
}

// detachShared replaces each reader of a CTE of the statement's plan by a relation that the write supplies.
func (b *recheckBuilder) detachShared(root plan.Node) plan.Node {
	if !b.HasFeature(Subqueries) {
		return root
	}
	var local plan.ColSet
	b.walkPlan(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.With:
			local.Add(n.ID)
		case *plan.Recursive:
			local.Add(n.ID)
		}
	})
	return b.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		reader, ok := n.(*plan.SharedScan)
		if !ok || local.Has(reader.ID) {
			return n
		}
		supplier := &plan.SharedScan{
			ID: reader.ID, Name: reader.Name, From: reader.From, Cols: mapSlice(reader.Cols, b.columns.AddCopy),
		}
		scan := &plan.SystemScan{Table: &catalog.Table{Name: reader.Name}}
		for attr, col := range reader.Cols {
			scan.Cols = append(scan.Cols, plan.ScanCol{Col: col, Attr: attr})
		}
		b.recheck.Shared = append(b.recheck.Shared, plan.Branch{Input: supplier, Cols: supplier.Cols})
		b.recheck.Plan.SharedRows = append(b.recheck.Plan.SharedRows, scan.Table)
		return scan
	})
}
