package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// Prune removes the columns, calculations, sorts, joins and CTEs that no ancestor uses. It is one top-down traversal,
// since removing a join makes the columns of its condition unused, which may make further joins removable.
//
// As in PostgreSQL, an unused calculation is not evaluated and so cannot fail, unless it is volatile.
func Prune(r *Rewriter, root plan.Node) plan.Node {
	p := &pruner{Rewriter: r}
	for _, out := range r.query.Outputs {
		p.used.Add(out.Col)
	}
	r.query.Notes = filterSlice(r.query.Notes, func(note plan.Note) bool { return note.Kind != plan.KeptJoin })
	return p.pruneNode(root, allProps)
}

type pruner struct {
	*Rewriter
	// used holds the columns and SharedIDs that the nodes visited so far read. One set suffices for the whole plan,
	// because all readers of a column are visited before its definition.
	used plan.ColSet
}

// requiredProps specifies whether a node's ancestors depend on its row order and on its duplicate rows.
type requiredProps struct{ order, duplicates bool }

var allProps = requiredProps{order: true, duplicates: true}

func (p *pruner) pruneNode(n plan.Node, d requiredProps) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		return p.pruneScan(p.markNodeExprs(n).(*plan.Scan))
	case *plan.SystemScan:
		return &plan.SystemScan{Table: n.Table, Alias: n.Alias, Cols: p.pruneScanCols(n.Cols)}
	case *plan.Values:
		if allMatch(n.Cols, p.used.Has) || p.hasEffects(n) {
			return p.markNodeExprs(n)
		}
		rows := mapSlice(n.Rows, func(row []plan.Expr) []plan.Expr { return selectUsed(p, n.Cols, row) })
		return p.markNodeExprs(&plan.Values{Cols: selectUsed(p, n.Cols, n.Cols), Rows: rows})
	case *plan.Map:
		return p.pruneMap(n, d)
	case *plan.Filter, *plan.SecurityBarrier:
		return p.pruneRowwise(n, d)
	case *plan.CheckedScan:
		conds := filterSlice(n.Conds, func(cond plan.Expr) bool { return readsAny(cond, p.used) })
		return p.pruneRowwise(&plan.CheckedScan{Input: n.Input, Conds: conds}, d)
	case *plan.Sort:
		if !d.order && p.IsEnabled(Simplification) {
			return p.pruneNode(n.Input, d)
		}
		return p.pruneInputs(n, requiredProps{duplicates: d.duplicates})
	case *plan.Join:
		return p.pruneJoin(n, d)
	case *plan.Apply:
		return p.pruneApply(n, d)
	case *plan.Aggregate:
		return p.pruneAggregate(n)
	case *plan.Window:
		calls := filterSlice(n.Calls, func(call plan.WindowCall) bool {
			return p.needsCall(call.Col, call.Args, call.Filter)
		})
		if len(calls) == 0 {
			return p.pruneNode(n.Input, d)
		}
		return p.pruneInputs(&plan.Window{Input: n.Input, Partition: n.Partition, Order: n.Order, Calls: calls},
			allProps)
	case *plan.Union:
		return p.pruneUnion(n, d)
	case *plan.With:
		return p.pruneWith(n, d)
	case *plan.SharedScan:
		from := selectUsed(p, n.Cols, n.From)
		p.used.Add(n.ID)
		p.used.Add(from...)
		return &plan.SharedScan{
			ID: n.ID, Name: n.Name, Cols: selectUsed(p, n.Cols, n.Cols), From: from,
			SourceVolatility: n.SourceVolatility,
		}
	}
	return p.pruneInputs(n, allProps)
}

// selectUsed returns each list[i] for which cols[i] is used.
func selectUsed[E any](p *pruner, cols []plan.ColID, list []E) []E {
	index := -1
	return filterSlice(list, func(E) bool { index++; return p.used.Has(cols[index]) })
}

// pruneInputs marks every column that n mentions as used, and prunes its inputs.
func (p *pruner) pruneInputs(n plan.Node, d requiredProps) plan.Node {
	n.MapCols(func(col plan.ColID) plan.ColID { p.used.Add(col); return col })
	return plan.MapInputs(p.markNodeExprs(n), func(input plan.Node) plan.Node { return p.pruneNode(input, d) })
}

// pruneRowwise prunes the input of a node that processes each row independently.
func (p *pruner) pruneRowwise(n plan.Node, d requiredProps) plan.Node {
	if d != allProps && plan.GetNodeVolatility(n).IsVolatile() {
		d = allProps
	}
	n = p.markNodeExprs(n)
	return replaceInput(n, p.pruneNode(n.Inputs()[0], d))
}

// markNodeExprs marks the columns in n's expressions as used, and prunes their subqueries.
func (p *pruner) markNodeExprs(n plan.Node) plan.Node { return n.MapExprs(p.markExpr) }

func (p *pruner) markExpr(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Col:
		p.used.Add(e.ID)
		return e
	case *plan.Subquery:
		result := plan.MapArgs(e, p.markExpr).(*plan.Subquery).Result
		d := requiredProps{duplicates: e.Kind == plan.ScalarSubquery}
		if e.Kind == plan.RowsSubquery {
			d = allProps
		}
		return plan.NewSubquery(e.Kind, p.pruneNode(e.Root, d), result)
	}
	return plan.MapArgs(e, p.markExpr)
}

func (p *pruner) pruneScanCols(cols []plan.ScanCol) []plan.ScanCol {
	if !p.IsEnabled(ColumnPruning) {
		return cols
	}
	return filterSlice(cols, func(c plan.ScanCol) bool { return p.used.Has(c.Col) })
}

func (p *pruner) pruneScan(n *plan.Scan) plan.Node {
	c := *n
	c.Cols = p.pruneScanCols(n.Cols)
	if !p.used.Has(n.RowID) {
		c.RowID = plan.NoCol
	}
	return &c
}

func (p *pruner) pruneMap(n *plan.Map, d requiredProps) plan.Node {
	var defs []plan.Def
	for _, def := range slices.Backward(n.Defs) {
		if !p.used.Has(def.Col) && !plan.MustRun(def.Expr) {
			continue
		}
		if d != allProps && isVolatile(def.Expr) {
			d = allProps
		}
		defs = append(defs, plan.Def{Col: def.Col, Expr: p.markExpr(def.Expr)})
	}
	slices.Reverse(defs)
	return addDefs(p.pruneNode(n.Input, d), defs...)
}

// pruneApply drops a lateral join that is unused and yields each input row exactly once.
func (p *pruner) pruneApply(n *plan.Apply, d requiredProps) plan.Node {
	cols, right := filterSlice(n.Cols, p.used.Has), n.Right.Query.Root
	if len(cols) == 0 && !p.hasEffects(right) && p.IsEnabled(JoinPruning) &&
		(n.Outer && p.props.HasAtMostOneRow(right) || yieldsOneRow(right)) {
		return p.pruneNode(n.Input, d)
	}
	return p.pruneRowwise(&plan.Apply{Input: n.Input, Right: n.Right, Cols: cols, Outer: n.Outer}, d)
}

// needsCall reports whether an aggregate or window call must be kept: its column is used, or an argument or filter must
// run.
func (p *pruner) needsCall(col plan.ColID, args []plan.Expr, filter plan.Expr) bool {
	return p.used.Has(col) || slices.ContainsFunc(args, plan.MustRun) || filter != nil && plan.MustRun(filter)
}

func (p *pruner) pruneAggregate(n *plan.Aggregate) plan.Node {
	n = &plan.Aggregate{
		Input: n.Input, Keys: n.Keys, Carried: filterSlice(n.Carried, p.used.Has),
		Calls: filterSlice(n.Calls, func(call plan.AggregateCall) bool {
			return p.needsCall(call.Col, call.Args, call.Filter)
		}),
	}
	if len(n.Keys) == 0 && len(n.Calls) == 0 && len(n.Carried) == 0 && !p.hasEffects(n.Input) {
		return plan.NewSingleRow()
	}
	d := requiredProps{duplicates: plan.GetNodeVolatility(n).IsVolatile()}
	for _, call := range n.Calls {
		d.order = d.order || call.Fn.OrderSensitive
		d.duplicates = d.duplicates || !call.Distinct && !call.Fn.IgnoresDuplicates
	}
	return p.pruneInputs(n, d)
}

func (p *pruner) pruneUnion(n *plan.Union, d requiredProps) plan.Node {
	return &plan.Union{Cols: selectUsed(p, n.Cols, n.Cols),
		Branches: mapSlice(n.Branches, func(b plan.Branch) plan.Branch {
			cols := selectUsed(p, n.Cols, b.Cols)
			p.used.Add(cols...)
			return plan.Branch{Input: p.pruneNode(b.Input, d), Cols: cols}
		})}
}

func (p *pruner) pruneWith(n *plan.With, d requiredProps) plan.Node {
	p.props.RegisterCTE(n)
	body := p.pruneNode(n.Body, d)
	if !p.used.Has(n.ID) && !plan.HasModify(n.Def) {
		return body
	}
	return &plan.With{ID: n.ID, Name: n.Name, Def: p.pruneNode(n.Def, allProps), Body: body}
}
