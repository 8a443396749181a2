package bind

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// resultRelation is the relation that a statement modifies: a table, or a chain of updatable views over one.
type resultRelation struct {
	binder   *binder
	rangeVar *pg.RangeVar
	// namedRelation is the relation named in the statement, and table is the base table that stores the rows.
	namedRelation, table *catalog.Table
	// views lists the views from namedRelation to table, outermost first.
	views []viewLayer
	// role is the effective role for accessing table.
	role catalog.OID
}

// viewLayer is an updatable view, which selects from one base relation.
type viewLayer struct {
	view *catalog.Table
	// role is the effective role at the reference to view.
	role catalog.OID
	// attrs maps each of the view's columns to its attribute in the base relation, or to noAttr.
	attrs []catalog.Attr
	// hasCheckOption is set if new rows must satisfy the view's WHERE condition.
	hasCheckOption bool
}

func (b *binder) resolveResultRelation(n *pg.RangeVar, command plan.Command) *resultRelation {
	d := &resultRelation{binder: b, rangeVar: n, namedRelation: b.lookupRelation(n), role: b.security.role}
	cascaded := false
	for d.table = d.namedRelation; d.table.Kind == catalog.KindView; {
		if command == plan.Merge {
			throwError(pgerr.NewUnsupported(`MERGE into the view "%s"`, d.table.Name))
		}
		if slices.ContainsFunc(d.views, func(v viewLayer) bool { return v.view == d.table }) {
			throwError(pgerr.New(pgerr.InvalidObjectDefinition, `view "%s" is defined by itself`, d.table.Name))
		}
		layer := viewLayer{view: d.table, role: d.role, hasCheckOption: cascaded || d.table.View.CheckOption != ""}
		cascaded = cascaded || d.table.View.CheckOption == "cascaded"
		d.table = d.analyzeView(&layer, command)
		d.role = getQueryRole(layer.view)
		d.views = append(d.views, layer)
	}
	switch d.table.Kind {
	case catalog.KindTable:
	case catalog.KindSystem:
		throwError(pgerr.New(pgerr.InsufficientPrivilege, `permission denied: "%s" is a system catalog`, d.table.Name))
	default:
		throwError(pgerr.New(pgerr.WrongObjectType, `cannot change %s "%s"`, d.table.Kind, d.table.Name))
	}
	return d
}

// runInView calls bind with the parsed query of layer's view, using that query's text and effective role.
func (d *resultRelation) runInView(layer *viewLayer, bind func(*pg.SelectStmt)) {
	b := d.binder
	view := layer.view
	b.security.runAs(getQueryRole(view), func() {
		b.runInText(&sourceText{stored: &view.View.Query}, relocateTo(pgerr.NoPosition, "view", view.Name), func() {
			parsed := unwrapResult(b.env.Cache.parseQuery(view.View.Query.Text))
			b.sourceText.ext = parsed.Ext
			bind(parsed.Node.GetSelectStmt())
		})
	})
}

// analyzeView fills in layer.attrs and returns the view's base relation. It throws an error if the view is not
// updatable.
func (d *resultRelation) analyzeView(layer *viewLayer, command plan.Command) (inner *catalog.Table) {
	var reason string
	d.runInView(layer, func(n *pg.SelectStmt) {
		if reason = d.findNonUpdatableReason(n); reason != "" {
			return
		}
		from := n.FromClause[0].GetRangeVar()
		inner = d.binder.lookupRelation(from)
		rte := newTableEntry(inner, from.Relname, d.binder.sourceText.getColumnNames(int(from.Location), inner))
		rte.scan = &plan.Scan{Table: inner}
		s, targets := d.bindViewTargets(newRelation(rte.scan, rte), n)
		for _, t := range targets {
			layer.attrs = append(layer.attrs, catalog.Attr(t.origin.number)-1)
		}
		switch {
		case len(s.aggregates)+len(s.windows)+s.setCallCount > 0:
			reason = "it calls an aggregate, window or set-returning function"
		case s.getFromNode() != rte.leaf:
			reason = "it follows an association"
		case command != plan.Delete && !slices.ContainsFunc(layer.attrs, func(attr catalog.Attr) bool {
			return attr != noAttr
		}):
			reason = "none of its columns is a column of its base relation"
		}
	})
	if reason != "" {
		verb := map[plan.Command]string{plan.Insert: "insert into", plan.Update: "update",
			plan.Delete: "delete from"}[command]
		throwError(pgerr.New(pgerr.ObjectNotInPrerequisiteState, `cannot %s view "%s"`, verb, layer.view.Name).
			WithDetail("The view is not updatable, because %s.", reason))
	}
	return inner
}

// findNonUpdatableReason returns the reason why the clauses of the view query n make it non-updatable, or "".
func (d *resultRelation) findNonUpdatableReason(n *pg.SelectStmt) string {
	switch {
	case n.Larg != nil || n.WithClause != nil:
		return "it has a set operation or WITH"
	case len(n.DistinctClause)+len(n.GroupClause) > 0 || n.HavingClause != nil:
		return "it has DISTINCT, GROUP BY or HAVING"
	case n.LimitCount != nil || n.LimitOffset != nil:
		return "it has LIMIT or OFFSET"
	case len(n.FromClause) != 1 || n.FromClause[0].GetRangeVar() == nil:
		return "it does not select from a single table or view"
	}
	if from := n.FromClause[0].GetRangeVar(); d.binder.sourceText.ext.Paths[from] != nil ||
		d.binder.sourceText.ext.Constants[from] != nil {
		return "it selects from a path or WITH CONSTANTS"
	}
	return ""
}

// bindViewTargets binds the select list of the updatable view query n, with rel as its FROM item.
func (d *resultRelation) bindViewTargets(rel *relation, n *pg.SelectStmt) (*scope, []*target) {
	b := d.binder
	from, rte := n.FromClause[0].GetRangeVar(), rel.entries[0]
	names := b.sourceText.getColumnNames(int(from.Location), rte.table)
	rte.name = from.Relname
	rte.columns = slices.DeleteFunc(rte.columns, func(c *column) bool { return c.attr >= len(names) })
	for _, c := range rte.columns {
		c.name = names[c.attr]
	}
	rte.locateDroppedColumns(names)
	applyAlias(rte, from.Alias)
	s := newScope(nil).enterClause(clauseSelect)
	s.addRelation(rel)
	b.bindWindowClause(s, n.WindowClause)
	return s, b.bindTargets(s, n.TargetList)
}

// resultScan is one scan of a result relation, through its views.
type resultScan struct {
	*relation
	// rte is the entry of the named relation, and base is the entry of the base table.
	rte, base *rangeTableEntry
}

// viewFilterMode selects how a resultScan applies a view's WHERE condition.
type viewFilterMode uint8

const (
	ignoreViewFilter viewFilterMode = iota
	applyViewFilter
	enforceCheckOption
)

// scanRows returns a scan of the base table through the result relation's views.
func (d *resultRelation) scanRows(mode viewFilterMode) *resultScan {
	var rel *relation
	d.binder.security.runAs(d.role, func() {
		rel = d.binder.openRelation(d.table, d.table.Name, d.listTextColumnNames(d.table), int(d.rangeVar.Location))
	})
	r := &resultScan{relation: rel, rte: rel.entries[0], base: rel.entries[0]}
	r.base.isResultRelation = true
	for i := range slices.Backward(d.views) {
		names := d.listTextColumnNames(d.views[i].view)
		d.runInView(&d.views[i], func(n *pg.SelectStmt) {
			r.relation = d.applyView(&d.views[i], names, n, r.relation, mode)
		})
		r.rte = r.entries[0]
	}
	r.rte.name = d.rangeVar.Relname
	applyAlias(r.rte, d.rangeVar.Alias)
	return r
}

// listTextColumnNames returns the column names of table, indexed by attribute. If table is the named relation of a
// stored text, they are those that it had when the text was stored.
func (d *resultRelation) listTextColumnNames(table *catalog.Table) []string {
	return d.binder.sourceText.getColumnNames(int(d.rangeVar.Location), table)
}

func (d *resultRelation) applyView(
	layer *viewLayer, columnNames []string, n *pg.SelectStmt, rel *relation, mode viewFilterMode,
) *relation {
	b := d.binder
	s, targets := d.bindViewTargets(rel, n)
	var cond plan.Expr
	if mode == applyViewFilter || mode == enforceCheckOption && layer.hasCheckOption {
		cond = b.bindCondition(s, n.WhereClause, clauseWhere)
	}
	if cond != nil && mode == enforceCheckOption {
		violation := buildRaise(pgerr.WithCheckOptionViolation,
			newTextConst(fmt.Sprintf(`new row violates check option for view "%s"`, layer.view.Name)), types.Bool)
		cond = &plan.Case{Whens: []plan.When{{Cond: cond, Then: plan.NewBool(true)}}, Else: violation, T: types.Bool}
	}
	visible := buildFilter(s.getFromNode(), cond)
	if mode == applyViewFilter && cond != nil && d.needsBarrier(layer) {
		visible = &plan.SecurityBarrier{Input: visible}
	}
	// A volatile column is evaluated only if the statement references it.
	volatile := map[catalog.Attr]plan.Expr{}
	for attr, t := range targets {
		if plan.MustRun(t.expr) {
			volatile[attr] = t.expr
			t.expr = plan.NewNull(t.expr.Type())
		}
	}
	q := b.projectTargets(visible, targets)
	b.resolveUnknownOutputs(q)
	computed := &plan.Map{Input: q.node}
	rte := newTableEntry(layer.view, layer.view.Name, columnNames)
	rte.isResultRelation = true
	b.security.runAs(layer.role, func() { b.security.addRelation(rte) })
	for _, c := range rte.columns {
		c.define = func() plan.Expr {
			rte.readAttrs = append(rte.readAttrs, c.attr)
			col := q.cols[c.attr].id
			if value := volatile[c.attr]; value != nil {
				col = b.columns.AddCopy(col)
				computed.Defs = append(computed.Defs, plan.Def{Col: col, Expr: value})
			}
			return b.columns.NewRef(col)
		}
	}
	return newRelation(computed, rte)
}

// needsBarrier reports whether layer's view is a security barrier for the role that references it.
func (d *resultRelation) needsBarrier(layer *viewLayer) (isBarrier bool) {
	b := d.binder
	getBoundView := func() *boundView { return b.getBoundView(layer.view, pgerr.NoPosition) }
	b.security.runAs(layer.role, func() { isBarrier = b.security.needsBarrier(layer.view, getBoundView) })
	return isBarrier
}

// replaceScan returns the plan of r with source substituted for the table scan. source must define the scan's columns.
func (r *resultScan) replaceScan(source plan.Node) plan.Node {
	if r.base.scan.RowID != plan.NoCol {
		throwError(pgerr.NewUnsupported("the ctid of a row that is being written"))
	}
	var replace func(plan.Node) plan.Node
	replace = func(n plan.Node) plan.Node {
		if n == plan.Node(r.base.scan) {
			return source
		}
		return plan.MapInputs(n, replace)
	}
	return replace(r.findRoot().node)
}

// resolveTableAttr maps the attribute attr of the named relation to the attribute of the base table.
func (d *resultRelation) resolveTableAttr(attr catalog.Attr, command plan.Command) catalog.Attr {
	for _, layer := range d.views {
		if layer.attrs[attr] == noAttr {
			throwError(pgerr.New(pgerr.FeatureNotSupported, `cannot %s column "%s" of view "%s"`,
				strings.ToLower(command.String()), layer.view.Columns[attr].Name, layer.view.Name).
				WithDetail("Only a view's columns that are columns of its table can be written."))
		}
		attr = layer.attrs[attr]
	}
	return attr
}

// requireWritePrivilege requires privilege on the columns attrs of the named relation, and on the corresponding columns
// of each underlying view and the base table.
func (d *resultRelation) requireWritePrivilege(privilege catalog.Privileges, attrs []catalog.Attr) {
	for _, layer := range d.views {
		d.binder.security.requireRolePrivilege(layer.role, layer.view, privilege, attrs)
		attrs = mapSlice(attrs, func(attr catalog.Attr) catalog.Attr { return layer.attrs[attr] })
	}
	d.binder.security.requireRolePrivilege(d.role, d.table, privilege, attrs)
}

// bindInsertDefault returns the default for the base table's column attr, from the outermost relation that defines one.
// It returns nil for NULL.
func (d *resultRelation) bindInsertDefault(attr catalog.Attr) plan.Expr {
	// viewAttr is the attribute of the current view that maps to attr.
	source, sourceAttr, viewAttr := d.table, attr, attr
	for _, layer := range slices.Backward(d.views) {
		if viewAttr = slices.Index(layer.attrs, viewAttr); viewAttr == noAttr {
			break
		}
		if layer.view.Columns[viewAttr].Default != nil {
			source, sourceAttr = layer.view, viewAttr
		}
	}
	return d.binder.bindColumnDefault(source, sourceAttr)
}
