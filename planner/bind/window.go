package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// windowState holds the named windows and window calls of a query level that have been bound so far.
type windowState struct {
	namedWindows []*windowSpec
	windows      []*window
}

// windowSpec is a bound window definition.
type windowSpec struct {
	name             string
	partition, order []sortItem
	frame            plan.Frame
	hasFrameClause   bool
}

// window holds the calls that have the same partitioning and order.
type window struct {
	partition, order []sortItem
	calls            []plan.WindowCall
}

// The bits of WindowDef.FrameOptions.
const (
	frameNonDefault     = 0x1
	frameRows           = 0x4
	frameGroups         = 0x8
	frameStartCurrent   = 0x200
	frameStartPreceding = 0x800
	frameStartFollowing = 0x2000
	frameExcludeRow     = 0x8000
	frameExcludeGroup   = 0x10000
	frameExcludeTies    = 0x20000
)

func (b *binder) bindWindowClause(s *scope, nodes []*pg.Node) {
	for _, node := range nodes {
		def := node.GetWindowDef()
		if slices.ContainsFunc(s.namedWindows, func(w *windowSpec) bool { return w.name == def.Name }) {
			throwErrorAt(int(def.Location), pgerr.WindowingError, `window "%s" is already defined`, def.Name)
		}
		s.namedWindows = append(s.namedWindows, b.bindWindowSpec(s, def))
	}
}

func findNamedWindow(s *scope, name string, pos int) *windowSpec {
	i := slices.IndexFunc(s.namedWindows, func(w *windowSpec) bool { return w.name == name })
	if i < 0 {
		throwErrorAt(pos, pgerr.UndefinedObject, `window "%s" does not exist`, name)
	}
	return s.namedWindows[i]
}

func (b *binder) bindWindowSpec(s *scope, def *pg.WindowDef) *windowSpec {
	s = s.withEntries(s.entries, clauseWindow)
	pos := int(def.Location)
	spec := &windowSpec{
		name: def.Name, order: b.bindCallOrderBy(s, def.OrderClause),
		hasFrameClause: def.FrameOptions&frameNonDefault != 0,
	}
	spec.partition = mapSlice(def.PartitionClause,
		func(node *pg.Node) sortItem { return sortItem{expr: b.requireSortable(b.bindExpr(s, node), node)} })
	if def.Refname != "" {
		base := findNamedWindow(s, def.Refname, pos)
		switch {
		case len(spec.partition) > 0:
			throwErrorAt(pos, pgerr.WindowingError, `cannot override PARTITION BY clause of window "%s"`, base.name)
		case len(spec.order) > 0 && len(base.order) > 0:
			throwErrorAt(pos, pgerr.WindowingError, `cannot override ORDER BY clause of window "%s"`, base.name)
		case base.hasFrameClause:
			throwErrorAt(pos, pgerr.WindowingError, `cannot copy window "%s" because it has a frame clause`, base.name)
		}
		spec.partition, spec.order = base.partition, slices.Concat(base.order, spec.order)
	}
	spec.frame = b.bindFrame(s, def, spec.order)
	return spec
}

func (b *binder) bindFrame(s *scope, def *pg.WindowDef, order []sortItem) plan.Frame {
	var frame plan.Frame
	options, pos := def.FrameOptions, int(def.Location)
	construct, offsetType := "RANGE", types.Int8
	switch {
	case options&frameRows != 0:
		frame.Unit, construct = plan.RowsFrame, "ROWS"
	case options&frameGroups != 0:
		frame.Unit = plan.GroupsFrame
		construct = "GROUPS"
		if len(order) == 0 {
			throwErrorAt(pos, pgerr.WindowingError, "GROUPS mode requires an ORDER BY clause")
		}
	case def.StartOffset != nil || def.EndOffset != nil:
		offsetType = resolveRangeOffsetType(order, pos)
	}
	bindOffset := func(node *pg.Node) plan.Expr {
		if node != nil && frame.Unit == plan.RangeFrame {
			b.checkRangeOffset(s, node, order[0].expr.Type(), offsetType, pos)
		}
		return b.bindRowIndependentArg(s, node, offsetType, construct)
	}
	// Each option bit for the frame end is the corresponding bit for the frame start, shifted left by one.
	frame.Start = plan.FrameBound{Kind: decodeBoundKind(options), Offset: bindOffset(def.StartOffset)}
	frame.End = plan.FrameBound{Kind: decodeBoundKind(options >> 1), Offset: bindOffset(def.EndOffset)}
	switch {
	case options&frameExcludeRow != 0:
		frame.Exclude = plan.ExcludeCurrentRow
	case options&frameExcludeGroup != 0:
		frame.Exclude = plan.ExcludeGroup
	case options&frameExcludeTies != 0:
		frame.Exclude = plan.ExcludeTies
	}
	return frame
}

func decodeBoundKind(options int32) plan.BoundKind {
	switch {
	case options&frameStartCurrent != 0:
		return plan.CurrentRow
	case options&frameStartPreceding != 0:
		return plan.Preceding
	case options&frameStartFollowing != 0:
		return plan.Following
	}
	return plan.Unbounded
}

// resolveRangeOffsetType returns the type of the offset that a RANGE frame adds to the sort key.
func resolveRangeOffsetType(order []sortItem, pos int) types.T {
	if len(order) != 1 {
		throwErrorAt(pos, pgerr.WindowingError,
			"RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	key := order[0].expr.Type()
	switch {
	case key.Category == types.CategoryDateTime || key.Category == types.CategoryTimespan:
		return types.Interval
	case key.Is(types.Int2) || key.Is(types.Int4) || key.Is(types.Int8):
		return types.Int8
	case key.Is(types.Float4) || key.Is(types.Float8):
		return types.Float8
	case !key.Is(types.Numeric):
		throwError(pgerr.NewUnsupported("RANGE with offset PRECEDING/FOLLOWING for column type %s", key).
			WithPosition(pos))
	}
	return types.Numeric
}

func (b *binder) checkRangeOffset(s *scope, node *pg.Node, key, offsetType types.T, pos int) {
	if t := b.bindExpr(s, node).Type(); !function.CanCast(t, offsetType, function.Implicit) {
		throwError(pgerr.NewUnsupported("RANGE with offset PRECEDING/FOLLOWING for column type %s and offset type %s",
			key, t).WithPosition(pos))
	}
}

func (w *windowState) containsWindowCol(cols plan.ColSet) bool {
	return slices.ContainsFunc(w.windows, func(w *window) bool {
		return slices.ContainsFunc(w.calls, func(c plan.WindowCall) bool { return cols.Has(c.Col) })
	})
}

// bindWindowCall adds a call with OVER to the query level, and returns its column.
func (b *binder) bindWindowCall(s *scope, n *pg.FuncCall, c call) plan.Expr {
	switch {
	case !s.clause.allowsWindows:
		throwErrorAt(c.pos, pgerr.WindowingError, "window functions are not allowed in %s", s.clause.name)
	case s.containsWindowCol(plan.CollectCols(c.args...)):
		throwErrorAt(c.pos, pgerr.WindowingError, "window function calls cannot be nested")
	case n.AggDistinct || len(n.AggOrder) > 0 || c.setDepth > 0:
		throwError(pgerr.NewUnsupported(
			"DISTINCT, ORDER BY or a set-returning function within a window function's call").WithPosition(c.pos))
	}
	var spec *windowSpec
	if n.Over.Name != "" {
		spec = findNamedWindow(s, n.Over.Name, int(n.Over.Location))
	} else {
		spec = b.bindWindowSpec(s, n.Over)
	}
	call := plan.WindowCall{Args: c.args, Filter: c.filter, Frame: spec.frame}
	call.Aggregate, _ = c.fn.(*function.Aggregate)
	if call.Fn, _ = c.fn.(*function.Window); call.Fn != nil && c.filter != nil {
		throwError(pgerr.NewUnsupported("FILTER for a window function that is no aggregate").WithPosition(c.pos))
	}
	w := s.ensureWindow(spec)
	i := slices.IndexFunc(w.calls, func(other plan.WindowCall) bool { return isSameWindowCall(call, other) })
	if i < 0 {
		call.Col = b.columns.Add(c.fn.GetSignature().Name, c.resultType)
		i = len(w.calls)
		w.calls = append(w.calls, call)
	}
	return b.columns.NewRef(w.calls[i].Col)
}

func isSameWindowCall(a, b plan.WindowCall) bool {
	return a.Fn == b.Fn && a.Aggregate == b.Aggregate && a.Frame == b.Frame &&
		plan.Equal(a.Filter, b.Filter) && slices.EqualFunc(a.Args, b.Args, plan.Equal)
}

func (w *windowState) ensureWindow(spec *windowSpec) *window {
	for _, existing := range w.windows {
		if slices.EqualFunc(existing.partition, spec.partition, sortItem.hasSameExpr) &&
			slices.EqualFunc(existing.order, spec.order, sortItem.hasSameOrdering) {
			return existing
		}
	}
	w.windows = append(w.windows, &window{partition: spec.partition, order: spec.order})
	return w.windows[len(w.windows)-1]
}

// computeWindows adds the window calls of s above input. rewrite is applied to their expressions.
func (b *binder) computeWindows(s *scope, input plan.Node, rewrite func(plan.Expr) plan.Expr) plan.Node {
	if len(s.windows) == 0 {
		return input
	}
	p := b.newProjection(input)
	addKeys := func(items []sortItem) []plan.SortKey {
		return p.addSortKeys(mapSlice(items, func(item sortItem) sortItem {
			item.expr = rewrite(item.expr)
			return item
		}))
	}
	nodes := mapSlice(s.windows, func(w *window) *plan.Window {
		partition := mapSlice(addKeys(w.partition), func(key plan.SortKey) plan.ColID { return key.Col })
		return &plan.Window{Partition: partition, Order: addKeys(w.order), Calls: w.calls}
	})
	input = p.buildNode()
	for _, node := range nodes {
		node.Input = input
		input = node.MapExprs(rewrite)
	}
	return input
}
