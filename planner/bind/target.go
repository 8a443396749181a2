package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

// maxTargets is PostgreSQL's limit on the columns of a result.
const maxTargets = 1664

// target is an entry of a select list, with stars expanded.
type target struct {
	name string
	// node is nil for a target that results from star expansion. If that is a column of a FROM item, column is set.
	node   *pg.Node
	column *column
	// expr is nil until node is bound, and col until a projection computes it.
	expr   plan.Expr
	col    plan.ColID
	origin columnOrigin
}

// bindTargets binds a select list or a RETURNING list.
func (b *binder) bindTargets(s *scope, nodes []*pg.Node) []*target {
	targets := b.listTargets(s, nodes)
	for _, t := range targets {
		b.bindTarget(s, t)
	}
	return targets
}

// listTargets expands the stars in a select list, and names its entries.
func (b *binder) listTargets(s *scope, nodes []*pg.Node) []*target {
	targets := make([]*target, 0, len(nodes))
	for _, node := range nodes {
		entry := node.GetResTarget()
		if isStar(entry.Val) {
			targets = append(targets, b.sourceText.recorder.recordStar(entry.Val, b.expandStar(s, entry.Val))...)
			continue
		}
		t := &target{name: entry.Name, node: entry.Val}
		if exists := b.matchExistsAlias(s, entry); exists != nil {
			t.name, t.node = "", exists
		}
		if t.name == "" {
			t.name = deriveColumnName(t.node)
		}
		targets = append(targets, t)
	}
	if len(targets) > maxTargets {
		throwError(pgerr.New(pgerr.TooManyColumns, "target lists can have at most %d entries", maxTargets))
	}
	b.sourceText.recorder.recordSelectList(nodes, targets)
	return targets
}

// matchExistsAlias recognizes "SELECT EXISTS _items", which PostgreSQL's grammar parses as a column with an alias. It
// returns the equivalent SubLink, or nil.
func (b *binder) matchExistsAlias(s *scope, entry *pg.ResTarget) *pg.Node {
	ref := entry.Val.GetColumnRef()
	if entry.Name == "" || len(ref.GetFields()) != 1 || ref.Fields[0].GetString_().GetSval() != "exists" {
		return nil
	}
	if c, _ := b.findColumn(s, "exists", int(ref.Location)); c != nil {
		return nil
	}
	reference := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(entry.Name)}, ref.Location)
	return &pg.Node{
		Node: &pg.Node_SubLink{
			SubLink: &pg.SubLink{
				SubLinkType: pg.SubLinkType_EXISTS_SUBLINK, Subselect: reference, Location: ref.Location,
			},
		},
	}
}

func (b *binder) bindTarget(s *scope, t *target) plan.Expr {
	if t.expr != nil {
		return t.expr
	}
	if reference, ok := views.ParsePath(t.node); ok {
		var c *column
		if t.expr, c = b.bindReference(s, reference); c != nil {
			t.origin = c.origin
		}
	} else {
		t.expr = b.bindExpr(s, t.node)
	}
	return t.expr
}

func isStar(node *pg.Node) bool {
	parts := node.GetColumnRef().GetFields()
	if parts == nil {
		parts = node.GetAIndirection().GetIndirection()
	}
	return len(parts) > 0 && parts[len(parts)-1].GetAStar() != nil
}

// expandStar expands *, table.*, path.* or (record).*.
func (b *binder) expandStar(s *scope, node *pg.Node) []*target {
	reference, isPath := views.ParsePath(node)
	switch {
	case isPath && len(reference.Steps) == 1:
		return b.expandUnqualifiedStar(s, reference.Pos)
	case isPath:
		r := b.resolveReference(s, reference)
		if r.rte != nil {
			return b.expandEntryStar(r.scope, r.rte, reference.Pos)
		}
	}
	record := b.bindExpr(s, node)
	if record.Type().Fields == nil {
		throwError(newNotCompositeError(record.Type(), "*").WithPosition(parser.FindStartLocation(node)))
	}
	var targets []*target
	for i, field := range b.listExpandedFields(record.Type(), listFieldNames(record.Type().Fields), node) {
		field.recordDependency()
		if i > 0 && hasSubquery(record) { // a subquery node may occur only once in a plan
			record = b.bindExpr(s, node)
		}
		targets = append(targets, &target{name: field.name, expr: extractField(record, field.index)})
	}
	return targets
}

func (b *binder) expandUnqualifiedStar(s *scope, pos int) (targets []*target) {
	if len(s.entries) == 0 {
		throwErrorAt(pos, pgerr.SyntaxError, "SELECT * with no tables specified is not valid")
	}
	for _, rte := range s.entries {
		if !rte.isQualifiedOnly {
			targets = append(targets, b.expandEntryStar(s, rte, pos)...)
		}
	}
	return targets
}

func (b *binder) expandEntryStar(s *scope, rte *rangeTableEntry, pos int) []*target {
	return mapSlice(rte.columns, func(c *column) *target {
		return &target{name: c.name, column: c, expr: b.referenceColumn(s, c, pos), origin: c.origin}
	})
}

// bindExprList binds nodes with star expansion, as in VALUES and ROW.
func (b *binder) bindExprList(s *scope, nodes []*pg.Node) []plan.Expr {
	list := make([]plan.Expr, 0, len(nodes))
	for _, node := range nodes {
		if !isStar(node) {
			list = append(list, b.bindExpr(s, node))
			continue
		}
		for _, t := range b.sourceText.recorder.recordStar(node, b.expandStar(s, node)) {
			list = append(list, t.expr)
		}
	}
	return list
}

// projection builds a plan.Map that assigns columns to expressions over input.
type projection struct {
	columns *plan.Columns
	input   plan.Node
	defs    []plan.Def
	// inputCols caches the columns of input. targetCols holds the columns that are assigned to targets.
	inputCols  *plan.ColSet
	targetCols plan.ColSet
}

func (b *binder) newProjection(input plan.Node) *projection {
	return &projection{columns: b.columns, input: input}
}

// matchInputCol returns the column ID of e if e is a column of the input, as opposed to an outer reference.
func (p *projection) matchInputCol(e plan.Expr) (plan.ColID, bool) {
	col, ok := e.(*plan.Col)
	if !ok || col.T != p.columns.GetType(col.ID) {
		return plan.NoCol, false
	}
	if p.inputCols == nil {
		p.inputCols = new(plan.DeriveOutputs(p.input))
	}
	return col.ID, p.inputCols.Has(col.ID)
}

// addExpr returns a column with the value of e. It reuses an existing column if possible.
func (p *projection) addExpr(e plan.Expr) plan.ColID {
	if id, ok := p.matchInputCol(e); ok {
		return id
	}
	if i := slices.IndexFunc(p.defs, func(def plan.Def) bool { return plan.Equal(def.Expr, e) }); i >= 0 {
		return p.defs[i].Col
	}
	return p.defineColumn("", e)
}

func (p *projection) defineColumn(name string, e plan.Expr) plan.ColID {
	if col, ok := e.(*plan.Col); ok && name == "" {
		name = p.columns.GetName(col.ID)
	}
	id := p.columns.Add(name, e.Type())
	p.defs = append(p.defs, plan.Def{Col: id, Expr: e})
	return id
}

// addTarget assigns t a column that no other target has, unless its type is still unknown.
func (p *projection) addTarget(t *target) {
	if t.col != plan.NoCol || isUnknown(t.expr.Type()) {
		return
	}
	if id, ok := p.matchInputCol(t.expr); ok && !p.targetCols.Has(id) {
		t.col = id
	} else {
		t.col = p.defineColumn(t.name, t.expr)
	}
	p.targetCols.Add(t.col)
}

func (p *projection) addSortKeys(items []sortItem) []plan.SortKey {
	var keys []plan.SortKey
	for _, item := range items {
		key := plan.SortKey{Descending: item.descending, NullsFirst: item.nullsFirst}
		if item.target != nil {
			key.Col = item.target.col
		} else {
			key.Col = p.addExpr(item.expr)
		}
		keys = appendSortKey(keys, key)
	}
	return keys
}

// appendSortKey appends key to keys, unless an earlier key on the same column makes it redundant.
func appendSortKey(keys []plan.SortKey, key plan.SortKey) []plan.SortKey {
	if slices.ContainsFunc(keys, func(k plan.SortKey) bool { return k.Col == key.Col }) {
		return keys
	}
	return append(keys, key)
}

func (p *projection) buildNode() plan.Node {
	if len(p.defs) == 0 {
		return p.input
	}
	return &plan.Map{Input: p.input, Defs: p.defs}
}

// projectTargets returns a query that outputs targets over input. Targets of unknown type are left to
// [binder.resolveUnknownOutputs].
func (b *binder) projectTargets(input plan.Node, targets []*target) *query {
	p := b.newProjection(input)
	q := &query{cols: make([]outputCol, len(targets))}
	for i, t := range targets {
		p.addTarget(t)
		q.cols[i] = outputCol{name: t.name, id: t.col, t: t.expr.Type(), origin: t.origin}
		if t.col == plan.NoCol {
			q.cols[i].untypedExpr = t.expr
		}
	}
	q.node = p.buildNode()
	return q
}
