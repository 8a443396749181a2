package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// PostgreSQL's limits on grouping.
const (
	maxGroupingSets = 4096
	maxCubeElements = 12
	maxGroupingArgs = 31
)

// grouping holds the grouping keys and aggregate calls of a query level that have been bound so far.
type grouping struct {
	keys []groupKey
	// groupSets holds indexes into keys. There is one set unless the query has GROUPING SETS, ROLLUP or CUBE.
	groupSets       []keySet
	hasGroupingSets bool
	aggregates      []pendingAggregate
	groupings       []groupingCall
	// aggregateDepth is the number of aggregate calls whose arguments are being bound.
	aggregateDepth int
}

type keySet []int

type groupKey struct {
	expr   plan.Expr
	target *target
	// node is set if rebinding it would not produce an equal expression, so that the key must be matched by its parse
	// tree.
	node *pg.Node
}

type pendingAggregate struct {
	plan.AggregateCall
	order []sortItem
	pos   int
}

// groupingCall is a call of GROUPING.
type groupingCall struct {
	col  plan.ColID
	args []plan.Expr
	pos  int
}

func (b *binder) bindGroupBy(s *scope, n *pg.SelectStmt) {
	s.groupSets = []keySet{nil}
	s.hasGroupingSets = slices.ContainsFunc(n.GroupClause, func(node *pg.Node) bool {
		return node.GetGroupingSet() != nil
	})
	for _, node := range n.GroupClause {
		alternatives := b.bindGroupingElement(s, node)
		if len(s.groupSets)*len(alternatives) > maxGroupingSets {
			throwErrorAt(parser.FindStartLocation(node), pgerr.StatementTooComplex,
				"too many grouping sets present (maximum %d)", maxGroupingSets)
		}
		var product []keySet
		for _, set := range s.groupSets {
			for _, alternative := range alternatives {
				product = append(product, set.union(alternative))
			}
		}
		s.groupSets = product
	}
	if n.GroupDistinct {
		slices.SortFunc(s.groupSets, slices.Compare)
		s.groupSets = slices.CompactFunc(s.groupSets, slices.Equal)
	}
}

func (k keySet) union(more ...keySet) keySet {
	union := slices.Concat(k, slices.Concat(more...))
	slices.Sort(union)
	return slices.Compact(union)
}

// bindGroupingElement returns the grouping sets that node, an element of GROUP BY or GROUPING SETS, expands to.
func (b *binder) bindGroupingElement(s *scope, node *pg.Node) (sets []keySet) {
	n := node.GetGroupingSet()
	if n == nil {
		return []keySet{b.bindGroupKeys(s, node)}
	}
	if n.Kind == pg.GroupingSetKind_GROUPING_SET_SETS {
		for _, entry := range n.Content {
			sets = append(sets, b.bindGroupingElement(s, entry)...)
		}
		return sets
	}
	units := mapSlice(n.Content, func(unit *pg.Node) keySet { return b.bindGroupKeys(s, unit) })
	if n.Kind != pg.GroupingSetKind_GROUPING_SET_CUBE {
		for i := len(units); i >= 0; i-- {
			sets = append(sets, keySet{}.union(units[:i]...))
		}
		return sets
	}
	if len(units) > maxCubeElements {
		throwErrorAt(int(n.Location), pgerr.TooManyColumns, "CUBE is limited to %d elements", maxCubeElements)
	}
	sets = []keySet{nil}
	for _, unit := range slices.Backward(units) {
		sets = append(mapSlice(sets, func(set keySet) keySet { return set.union(unit) }), sets...)
	}
	return sets
}

// bindGroupKeys binds a grouping expression, or a parenthesized list of them.
func (b *binder) bindGroupKeys(s *scope, node *pg.Node) (set keySet) {
	if row := node.GetRowExpr(); row != nil && row.RowFormat == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		for _, arg := range row.Args {
			set = set.union(b.bindGroupKeys(s, arg))
		}
		return set
	}
	item := b.bindSortItem(s, node, "GROUP BY")
	key := groupKey{expr: item.getExpr(), target: item.target}
	if i := s.findKeyIndex(key.expr); i >= 0 {
		if t := s.keys[i].target; !s.hasGroupingSets || t == nil || item.target == nil || t == item.target {
			return keySet{i}
		}
		// Two targets with equal expressions are distinct keys, since a grouping set may contain only one of them.
		aliasCol := b.columns.Add(item.target.name, key.expr.Type())
		key.expr = &plan.Let{Col: aliasCol, Value: key.expr, Body: b.columns.NewRef(aliasCol)}
		item.target.expr = key.expr
		s.keys = append(s.keys, key)
		return keySet{len(s.keys) - 1}
	}
	if !isRepeatable(key.expr) || s.setCallCount > 0 {
		key.node = node
		if item.target != nil {
			key.node = item.target.node
		}
	}
	s.keys = append(s.keys, key)
	return keySet{len(s.keys) - 1}
}

// isRepeatable reports whether rebinding the text of e produces an equal expression.
func isRepeatable(e plan.Expr) bool {
	return !plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Let, *plan.AnyElement, *plan.Subquery:
			return true
		case *plan.Call:
			return e.Fn.Volatility.IsVolatile()
		}
		return false
	})
}

func (g *grouping) findKeyIndex(e plan.Expr) int {
	return slices.IndexFunc(g.keys, func(key groupKey) bool { return plan.Equal(key.expr, e) })
}

// matchKeySyntax returns the non-repeatable grouping key whose parse tree equals node, or nil.
func (s *scope) matchKeySyntax(node *pg.Node) plan.Expr {
	for _, key := range s.keys {
		if key.node != nil && s.aggregateDepth == 0 && parser.AreTreesEqual(key.node, node) {
			return key.expr
		}
	}
	return nil
}

// listReferenceCounts returns the column reference count of each enclosing query level, innermost first.
func (s *scope) listReferenceCounts() (counts []int) {
	for ; s != nil; s = s.outer {
		counts = append(counts, s.referenceCount)
	}
	return counts
}

// findAggregateScope returns the innermost scope whose reference count differs from counts, or else s. An aggregate
// call belongs to that scope's query level.
func (s *scope) findAggregateScope(counts []int) *scope {
	for current, i := s, 0; current != nil; current, i = current.outer, i+1 {
		if current.referenceCount != counts[i] {
			return current
		}
	}
	return s
}

func checkAggregateAllowed(owner *scope, construct string, pos int) {
	if !owner.clause.allowsAggregates {
		throwErrorAt(pos, pgerr.GroupingError, "%s are not allowed in %s", construct, owner.clause.name)
	}
}

func (b *binder) bindGroupingCall(s *scope, n *pg.GroupingFunc) plan.Expr {
	pos := int(n.Location)
	counts := s.listReferenceCounts()
	if len(n.Args) > maxGroupingArgs {
		throwErrorAt(pos, pgerr.TooManyArguments, "GROUPING must have fewer than %d arguments", maxGroupingArgs+1)
	}
	call := groupingCall{b.columns.Add("grouping", types.Int4), mapSlice(b.bindExprs(s, n.Args), b.resolveUnknown), pos}
	owner := s.findAggregateScope(counts)
	checkAggregateAllowed(owner, "grouping operations", pos)
	i := slices.IndexFunc(owner.groupings, func(c groupingCall) bool {
		return slices.EqualFunc(c.args, call.args, plan.Equal)
	})
	if i < 0 {
		i = len(owner.groupings)
		owner.groupings = append(owner.groupings, call)
	}
	return b.columns.NewRef(owner.groupings[i].col)
}

// bindAggregateCall adds an aggregate call to the query level that it belongs to, and returns its column.
func (b *binder) bindAggregateCall(s *scope, n *pg.FuncCall, fn *function.Aggregate, c call) plan.Expr {
	pending := pendingAggregate{
		plan.AggregateCall{Fn: fn, Args: c.args, Distinct: n.AggDistinct, Filter: c.filter}, c.order, c.pos,
	}
	for i, key := range c.order {
		if fn.WithinGroup {
			c.order[i].expr = c.args[len(c.args)-len(c.order)+i]
		} else if n.AggDistinct &&
			!slices.ContainsFunc(c.explicitArgs, func(arg plan.Expr) bool {
				return plan.Equal(b.resolveUnknown(arg), key.expr)
			}) {
			throwErrorAt(parser.FindStartLocation(key.node), pgerr.InvalidColumnReference,
				"in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
		}
	}
	for i := 0; n.AggDistinct && i < len(c.args); i++ {
		checkComparable(c.args[i].Type(), n.Args[0])
		// PostgreSQL deduplicates by sorting, which is observable in the result.
		if _, constant := c.args[i].(*plan.Const); fn.OrderSensitive && !constant {
			pending.order = append(pending.order, sortItem{expr: c.args[i]})
		}
	}
	owner := s.findAggregateScope(c.referenceCounts)
	checkAggregateAllowed(owner, "aggregate functions", c.pos)
	checkAggregateArgs(s, owner, pending, c)
	if i := slices.IndexFunc(owner.aggregates, pending.equal); i >= 0 {
		return b.columns.NewRef(owner.aggregates[i].Col)
	}
	pending.Col = b.columns.Add(fn.Name, c.resultType)
	owner.aggregates = append(owner.aggregates, pending)
	return b.columns.NewRef(pending.Col)
}

// buildHypotheticalArgs returns the arguments of a call such as rank(5) WITHIN GROUP (ORDER BY x), in the layout
// documented at [function.SortFlags].
func (b *binder) buildHypotheticalArgs(name string, c call) []plan.Expr {
	directCount, argTypes := len(c.explicitArgs)-len(c.order), listTypes(c.explicitArgs)
	common, err := function.ResolveHypotheticalArgs(name, argTypes[:directCount], argTypes[directCount:])
	throwIfError(err, c.pos)
	flags := mapSlice(c.order, func(key sortItem) function.SortFlags {
		flag := function.Ascending
		if key.descending {
			flag |= function.Descending
		}
		if key.nullsFirst {
			flag |= function.NullsFirst
		}
		return flag
	})
	return append([]plan.Expr{newTextConst(string(flags))}, b.coerceAll(c.explicitArgs, common)...)
}

func checkAggregateArgs(s, owner *scope, a pendingAggregate, c call) {
	var read plan.ColSet
	// Collecting the columns traverses all nested subqueries, so it is skipped if no check can fail.
	if len(owner.aggregates)+len(owner.groupings)+len(s.windows) > 0 {
		read = plan.CollectCols(a.Args...).Union(plan.CollectCols(mapSlice(a.order, sortItem.getExpr)...))
		if a.Filter != nil {
			read.AddAll(plan.CollectCols(a.Filter))
		}
	}
	for _, inner := range owner.aggregates {
		if read.Has(inner.Col) {
			throwErrorAt(inner.pos, pgerr.GroupingError, "aggregate function calls cannot be nested")
		}
	}
	for _, inner := range owner.groupings {
		if read.Has(inner.col) {
			throwErrorAt(inner.pos, pgerr.GroupingError, "aggregate function calls cannot be nested")
		}
	}
	if s.containsWindowCol(read) {
		throwErrorAt(a.pos, pgerr.GroupingError, "aggregate function calls cannot contain window function calls")
	}
	if c.setDepth > 0 {
		throwErrorAt(a.pos, pgerr.FeatureNotSupported,
			"aggregate function calls cannot contain set-returning function calls")
	}
}

func (a pendingAggregate) equal(other pendingAggregate) bool {
	return a.Fn == other.Fn && a.Distinct == other.Distinct && plan.Equal(a.Filter, other.Filter) &&
		slices.EqualFunc(a.Args, other.Args, plan.Equal) &&
		slices.EqualFunc(a.order, other.order, sortItem.hasSameOrdering)
}
