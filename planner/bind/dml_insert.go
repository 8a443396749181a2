package bind

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// A single-row VALUES is treated as a select list, so it may contain set-returning calls.
var clauseOneRow = clause{name: "VALUES", allowsSetCalls: true}

// insertBinder binds the column list and the rows of an INSERT.
type insertBinder struct {
	*resultRelation
	columnList []*pg.Node
	override   pg.OverridingKind
	// targets is set when the first row is bound.
	targets []assignmentTarget
}

func (w *dmlBinder) bindInsert(n *pg.InsertStmt) plan.Node {
	b := w.binder
	w.openResultRelation(plan.Insert, n.Relation)
	into := &insertBinder{resultRelation: w.resultRelation, columnList: n.Cols, override: n.Override}
	s := newScope(w.outer).enterClause(clauseValues)
	source := n.SelectStmt.GetSelectStmt()
	var input plan.Node
	var values []plan.Expr
	switch {
	case source == nil:
		input = plan.NewSingleRow()
		values = into.bindRow(s, nil)
	case !isPlainValues(source):
		q := b.bindUntypedSelect(source, s)
		input = q.node
		values = into.coerceRow(mapSlice(q.cols, b.getOutputExpr), source.TargetList)
	case len(source.ValuesLists) == 1:
		values = into.bindRow(s.enterClause(clauseOneRow), source.ValuesLists[0].GetList().Items)
		input = b.expandSetCalls(plan.NewSingleRow(), s.setLayers, keepExpr)
	default:
		input, values = into.bindRows(s, source.ValuesLists)
	}
	p := b.newProjection(input)
	w.node.Values = projectStoredValues(p, into.completeRow(s.enterClause(clauseValues), values).values)
	input = w.bindOnConflict(n.OnConflictClause, p.buildNode())
	w.bindReturning(n.ReturningList, nil)
	return input
}

// isPlainValues reports whether n is VALUES without other clauses. Its values are coerced directly to the target
// columns' types.
func isPlainValues(n *pg.SelectStmt) bool {
	return len(n.ValuesLists) > 0 && len(n.SortClause)+len(n.LockingClause) == 0 && n.LimitCount == nil &&
		n.LimitOffset == nil && n.WithClause == nil
}

func (into *insertBinder) bindRow(s *scope, nodes []*pg.Node) []plan.Expr {
	return into.coerceRow(into.bindValuesOrDefaults(s, nodes), nodes)
}

func (into *insertBinder) bindRows(s *scope, lists []*pg.Node) (plan.Node, []plan.Expr) {
	rows := &plan.Values{Rows: make([][]plan.Expr, len(lists))}
	for i, list := range lists {
		rows.Rows[i] = into.bindRow(s, list.GetList().Items)
	}
	rows.Cols = mapSlice(into.targets, func(to assignmentTarget) plan.ColID {
		return into.binder.columns.Add(to.name, to.t)
	})
	return rows, mapSlice(rows.Cols, func(col plan.ColID) plan.Expr { return into.binder.columns.NewRef(col) })
}

// resolveTargets resolves the column list. Without one, the targets are the first valueCount columns.
func (into *insertBinder) resolveTargets(values int) {
	into.targets = mapSlice(into.columnList, func(n *pg.Node) assignmentTarget {
		return into.resolveAssignmentTarget(n.GetResTarget(), plan.Insert)
	})
	if attrs := into.namedRelation.ListAttrs(); len(into.columnList) == 0 {
		into.targets = mapSlice(attrs[:min(values, len(attrs))],
			func(attr catalog.Attr) assignmentTarget { return into.buildAssignmentTarget(attr, plan.Insert) })
	}
	checkDuplicateTargets(into.targets, pgerr.DuplicateColumn, `column "%s" specified more than once`)
	into.requireWritePrivilege(catalog.Insert, listNamedAttrs(into.targets))
}

// coerceRow converts one row's values to their targets' types in place. nodes, if parallel to values, supplies error
// positions.
func (into *insertBinder) coerceRow(values []plan.Expr, nodes []*pg.Node) []plan.Expr {
	getNode := func(i int) *pg.Node {
		if len(nodes) != len(values) || i >= len(nodes) {
			return nil
		}
		return nodes[i]
	}
	if into.targets == nil {
		into.resolveTargets(len(values))
	} else if len(values) != len(into.targets) {
		throwErrorAt(parser.FindStartLocation(getNode(0)), pgerr.SyntaxError,
			"VALUES lists must all be the same length")
	}
	if len(values) > len(into.targets) {
		throwErrorAt(parser.FindStartLocation(getNode(len(into.targets))), pgerr.SyntaxError,
			"INSERT has more expressions than target columns")
	} else if len(values) < len(into.targets) {
		throwErrorAt(into.targets[len(values)].pos, pgerr.SyntaxError,
			"INSERT has more target columns than expressions")
	}
	for i := range values {
		to := &into.targets[i]
		switch {
		case values[i] == nil && into.ignoresValue(to):
			values[i] = plan.NewNull(to.t)
		case values[i] == nil:
			values[i] = resolveExplicitDefault(*to, into.bindInsertDefault(to.attr), getNode(i))
		default:
			values[i] = into.coerceAssignedValue(values[i], to, getNode(i))
			into.checkInsertable(to.column)
		}
	}
	return values
}

// ignoresValue reports whether the target to receives its default regardless of the supplied value.
func (into *insertBinder) ignoresValue(to *assignmentTarget) bool {
	return to.column.Generated ||
		to.column.Identity != catalog.NoIdentity && into.override == pg.OverridingKind_OVERRIDING_USER_VALUE
}

func (into *insertBinder) checkInsertable(column *catalog.Column) {
	overridden := into.override == pg.OverridingKind_OVERRIDING_USER_VALUE ||
		into.override == pg.OverridingKind_OVERRIDING_SYSTEM_VALUE
	// the column may have become an identity after the text was stored
	isDeparsing := into.binder.sourceText.recorder != nil
	if isDeparsing || !column.Generated && (column.Identity != catalog.IdentityAlways || overridden) {
		return
	}
	err := pgerr.New(pgerr.GeneratedAlways, `cannot insert a non-DEFAULT value into column "%s"`, column.Name).
		WithDetail("%s", describeGeneratedColumn(column))
	if !column.Generated {
		err = err.WithHint("Use OVERRIDING SYSTEM VALUE to override.")
	}
	throwError(err)
}

// completeRow assigns values to their targets, and defaults to the other columns.
func (into *insertBinder) completeRow(s *scope, values []plan.Expr) *newRow {
	row := &newRow{values: make([]plan.Expr, len(into.table.Columns))}
	for i, to := range into.targets {
		if !into.ignoresValue(&to) {
			into.assignValue(s, row, to, values[i], func() plan.Expr { return plan.NewNull(to.column.Type) })
		}
	}
	for _, attr := range into.table.ListAttrs() {
		if row.values[attr] == nil {
			row.values[attr] = into.bindInsertDefault(attr)
		}
	}
	return row
}
