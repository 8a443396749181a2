package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

// aggregateBuilder builds the aggregation of a query level, and rewrites expressions over its input rows into
// expressions over its groups.
type aggregateBuilder struct {
	*binder
	s *scope
	// inputCols holds the columns of the input. inputKeys[i] is grouping key i in the input, and outputKeys[i] is the
	// same key in the output.
	inputCols             plan.ColSet
	inputKeys, outputKeys []plan.ColID
	// node is nil for grouping sets, whose functionally dependent columns become keys instead.
	node *plan.Aggregate
}

// buildAggregate groups input by the keys of s. The returned function must be applied to each expression above the
// aggregation.
func (b *binder) buildAggregate(s *scope, input plan.Node) (plan.Node, func(plan.Expr) plan.Expr) {
	p := b.newProjection(input)
	g := &aggregateBuilder{binder: b, s: s, inputCols: plan.DeriveOutputs(input)}
	g.inputKeys = mapSlice(s.keys, func(key groupKey) plan.ColID { return p.addExpr(key.expr) })
	calls := mapSlice(s.aggregates, func(a pendingAggregate) plan.AggregateCall { return g.buildCall(p, a) })
	if len(s.groupSets) > 1 {
		g.addDependentKeys()
		g.outputKeys = mapSlice(g.inputKeys, b.columns.AddCopy)
		return g.buildGroupingSets(p, calls), g.rewriteExpr
	}
	g.outputKeys = g.inputKeys
	g.node = &plan.Aggregate{Input: p.buildNode(), Keys: g.inputKeys, Calls: calls}
	output := b.newProjection(g.node)
	for _, call := range s.groupings {
		output.defs = append(output.defs, plan.Def{Col: call.col, Expr: g.computeGroupingMask(call, s.groupSets[0])})
	}
	return output.buildNode(), g.rewriteExpr
}

// buildCall converts a to a plan.AggregateCall, and adds its sort keys to p.
func (g *aggregateBuilder) buildCall(p *projection, a pendingAggregate) plan.AggregateCall {
	call := a.AggregateCall
	call.Args = slices.Clone(call.Args)
	if len(a.order) > 0 || len(g.s.groupSets) > 1 {
		call.Filter = g.computeOnce(p, call.Filter)
	}
	for _, key := range a.order {
		col := p.addExpr(guardByFilter(call.Filter, key.expr))
		call.Order = appendSortKey(call.Order,
			plan.SortKey{Col: col, Descending: key.descending, NullsFirst: key.nullsFirst})
		for i, arg := range call.Args {
			if plan.Equal(arg, key.expr) {
				call.Args[i] = g.columns.NewRef(col)
			}
		}
	}
	if a.Fn.WithinGroup {
		g.rewriteDirectArgs(call.Args[:len(a.Args)-len(a.order)], a.pos)
	}
	return call
}

// computeOnce returns an expression with the value of filter that is safe to evaluate repeatedly. filter may be nil.
func (g *aggregateBuilder) computeOnce(p *projection, filter plan.Expr) plan.Expr {
	if filter == nil || isRepeatable(filter) {
		return filter
	}
	return g.columns.NewRef(p.addExpr(filter))
}

// rewriteDirectArgs rewrites args, the direct arguments of an ordered-set aggregate, in place to reference the grouping
// keys.
func (g *aggregateBuilder) rewriteDirectArgs(args []plan.Expr, pos int) {
	for i, arg := range args {
		args[i] = g.replaceKeys(arg, g.inputKeys)
		if !plan.CollectCols(args[i]).Intersect(g.inputCols).IsSubsetOf(plan.NewColSet(g.inputKeys...)) {
			throwErrorAt(pos, pgerr.GroupingError,
				"direct arguments of an ordered-set aggregate must use only grouped columns")
		}
	}
}

// computeGroupingMask returns the value of a GROUPING call: one bit per argument, set if the argument is not in set.
func (g *aggregateBuilder) computeGroupingMask(call groupingCall, set keySet) plan.Expr {
	var bits int64
	for _, arg := range call.args {
		i := g.s.findKeyIndex(arg)
		if i < 0 {
			throwErrorAt(call.pos, pgerr.GroupingError,
				"arguments to GROUPING must be grouping expressions of the associated query level")
		}
		bits = bits<<1 | types.BoolToInt(!slices.Contains(set, i))
	}
	return newIntConst(bits, types.Int4)
}

func (g *aggregateBuilder) rewriteExpr(e plan.Expr) plan.Expr {
	e = plan.Substitute(g.replaceKeys(e, g.outputKeys), func(col plan.ColID) plan.Expr {
		if i := slices.Index(g.inputKeys, col); i >= 0 && g.outputKeys[i] != col {
			return g.columns.NewRef(g.outputKeys[i])
		}
		return nil
	})
	for col := range plan.CollectCols(e).Intersect(g.inputCols).All() {
		if !slices.Contains(g.outputKeys, col) {
			g.carryColumn(col)
		}
	}
	return e
}

// replaceKeys replaces each grouping key in e with its column in cols. A constant matches only the identical node in
// GROUP BY.
func (g *aggregateBuilder) replaceKeys(e plan.Expr, cols []plan.ColID) plan.Expr {
	i := g.s.findKeyIndex(e)
	if _, constant := e.(*plan.Const); i >= 0 && (!constant || g.s.hasGroupingSets && g.s.keys[i].expr == e) {
		return &plan.Col{ID: cols[i], T: e.Type()}
	}
	return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return g.replaceKeys(arg, cols) })
}

// addDependentKeys adds to every grouping set the referenced columns that are functionally dependent on the keys common
// to all sets.
func (g *aggregateBuilder) addDependentKeys() {
	var common []plan.ColID
	for i, key := range g.inputKeys {
		if !slices.ContainsFunc(g.s.groupSets, func(set keySet) bool { return !slices.Contains(set, i) }) {
			common = append(common, key)
		}
	}
	for _, u := range g.s.columnRefs {
		if col, ok := u.column.expr.(*plan.Col); ok && !slices.Contains(g.inputKeys, col.ID) &&
			g.isFunctionallyDependent(col.ID, common) {
			g.s.groupSets = mapSlice(g.s.groupSets, func(set keySet) keySet {
				return set.union(keySet{len(g.inputKeys)})
			})
			g.inputKeys = append(g.inputKeys, col.ID)
		}
	}
}

// carryColumn passes the non-key column col through the aggregation. It throws an error unless the grouping keys
// include the primary key of col's table.
func (g *aggregateBuilder) carryColumn(col plan.ColID) {
	if g.node != nil && g.isFunctionallyDependent(col, g.inputKeys) {
		if !slices.Contains(g.node.Carried, col) {
			g.node.Carried = append(g.node.Carried, col)
		}
		return
	}
	name := g.columns.GetName(col)
	pos := pgerr.NoPosition
	if i := slices.IndexFunc(g.s.columnRefs,
		func(u columnRef) bool { return plan.CollectCols(u.column.expr).Has(col) }); i >= 0 {
		u := g.s.columnRefs[i]
		name, pos = u.column.rte.name+"."+u.column.name, u.pos
	}
	throwErrorAt(pos, pgerr.GroupingError,
		`column "%s" must appear in the GROUP BY clause or be used in an aggregate function`, name)
}

// isFunctionallyDependent reports whether keys include the primary key of col's table. If so, it records the dependency
// of the current definition on that constraint.
func (g *aggregateBuilder) isFunctionallyDependent(col plan.ColID, keys []plan.ColID) bool {
	i := slices.IndexFunc(g.security.rangeTable, func(rte *rangeTableEntry) bool {
		return rte.scan != nil && plan.DeriveOutputs(rte.leaf).Has(col)
	})
	if i < 0 {
		return false
	}
	scan := g.security.rangeTable[i].scan
	primary := scan.Table.PrimaryKey()
	if primary == nil || primary.Deferrable || !views.CoversKey(scan, primary.Attrs, plan.NewColSet(keys...)) {
		return false
	}
	g.definitionRecorder.recordName(g.sourceText, implicitPos,
		catalog.ResolvedName{Kind: catalog.ResolvedRelation, Object: primary.OID})
	return true
}
