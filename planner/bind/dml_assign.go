package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// assignmentTarget is a target of INSERT or SET: a column, or a field or element of one.
type assignmentTarget struct {
	// namedAttr is the column's attribute in the named relation, and attr its attribute in the base table.
	namedAttr, attr catalog.Attr
	column          *catalog.Column
	name            string
	subscripts      []*pg.Node
	// t is the type of the assigned value.
	t   types.T
	pos int
}

// newRow holds the values that a statement stores in a row.
type newRow struct {
	// values is indexed by table attribute. An entry is nil if the column is not assigned.
	values []plan.Expr
	// sharedDefs defines columns that several values reference.
	sharedDefs []plan.Def
}

func (d *resultRelation) resolveAssignmentTarget(n *pg.ResTarget, command plan.Command) assignmentTarget {
	attr, ok := d.namedRelation.FindAttr(d.binder.sourceText.getCurrentColumnName(d.namedRelation, n.Name))
	if !ok && slices.Contains([]string{"ctid", "tableoid", "xmin", "xmax", "cmin", "cmax"}, n.Name) &&
		command == plan.Update {
		throwErrorAt(int(n.Location), pgerr.FeatureNotSupported, `cannot assign to system column "%s"`, n.Name)
	} else if !ok {
		err := pgerr.New(pgerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, n.Name,
			d.namedRelation.Name)
		throwError(addSpellingHint(err.WithPosition(int(n.Location)), n.Name,
			d.namedRelation.GetColumnNames(d.namedRelation.ListAttrs())))
	}
	s := d.buildAssignmentTarget(attr, command)
	s.name = n.Name
	s.pos = int(n.Location)
	for _, step := range n.Indirection {
		if field := step.GetString_(); field != nil {
			step = pg.MakeStrNode(d.binder.resolveFieldName(resolveSubscriptedType(s), field.Sval))
		}
		s.subscripts = append(s.subscripts, step)
	}
	if len(s.subscripts) > 0 {
		s.t = resolveSubscriptedType(s)
	}
	return s
}

func (d *resultRelation) buildAssignmentTarget(named catalog.Attr, command plan.Command) assignmentTarget {
	dependency := catalog.ResolvedName{Kind: catalog.ResolvedColumn, Object: d.namedRelation.OID, Attr: named}
	d.binder.definitionRecorder.recordName(d.binder.sourceText, implicitPos, dependency)
	attr := d.resolveTableAttr(named, command)
	column := &d.table.Columns[attr]
	base := column.Type.WithMod(column.Type.Mod) // the table's constraints check a domain
	return assignmentTarget{
		namedAttr: named, attr: attr, column: column, name: d.namedRelation.Columns[named].Name, t: base,
		pos: pgerr.NoPosition,
	}
}

// resolveSubscriptedType returns the type of the field or element that s.subscripts select from a value of type s.t.
func resolveSubscriptedType(s assignmentTarget) types.T {
	for len(s.subscripts) > 0 {
		s = stepIntoTarget(s)
	}
	return s.t
}

// getLeadingSteps returns the first step of s.subscripts if it is a field, and otherwise the subscripts before the
// first field.
func (s assignmentTarget) getLeadingSteps() []*pg.Node {
	n := slices.IndexFunc(s.subscripts, func(n *pg.Node) bool { return n.GetAIndices() == nil })
	if n < 0 {
		return s.subscripts
	}
	return s.subscripts[:max(n, 1)]
}

// stepIntoTarget returns the target that remains of s after its leading steps are applied.
func stepIntoTarget(s assignmentTarget) assignmentTarget {
	steps := s.getLeadingSteps()
	sliced := slices.ContainsFunc(steps, func(n *pg.Node) bool { return n.GetAIndices().GetIsSlice() })
	switch field := steps[0].GetString_().GetSval(); {
	case steps[0].GetAStar() != nil:
		throwErrorAt(s.pos, pgerr.FeatureNotSupported, `row expansion via "*" is not supported here`)
	case field != "" && !s.t.Is(types.Record):
		throwErrorAt(s.pos, pgerr.DatatypeMismatch,
			`cannot assign to field "%s" of column "%s" because its type %s is not a composite type`,
			field, s.name, s.t)
	case field != "":
		s.t = selectField(plan.NewNull(s.t), field, s.pos).Type()
	case s.t.IsArray() && !sliced:
		s.t = s.t.Element()
	case !s.t.IsArray() && (sliced || !s.t.Is(types.JSONB)):
		throwErrorAt(s.pos, pgerr.DatatypeMismatch, "cannot subscript type %s in this way", s.t)
	}
	s.subscripts = s.subscripts[len(steps):]
	return s
}

// assignValue stores value, which has the type to.t, in row. For a partial assignment, getOldValue returns the column's
// previous value.
func (d *resultRelation) assignValue(
	s *scope, row *newRow, to assignmentTarget, value plan.Expr, getOldValue func() plan.Expr,
) {
	if to.subscripts == nil {
		row.values[to.attr] = value
		return
	}
	whole := row.values[to.attr]
	if whole == nil {
		whole = getOldValue()
	}
	row.values[to.attr] = d.binder.replacePart(s, whole, to, value)
}

// replacePart returns whole with value substituted for the field or element that to.subscripts select.
func (b *binder) replacePart(s *scope, whole plan.Expr, to assignmentTarget, value plan.Expr) plan.Expr {
	to.t = whole.Type()
	steps, inner := to.getLeadingSteps(), stepIntoTarget(to)
	if steps[0].GetAIndices() != nil && len(inner.subscripts) == 0 {
		return b.replaceElement(s, whole, to, value)
	}
	return b.evaluateOnce(whole, func(whole plan.Expr) plan.Expr {
		if len(inner.subscripts) > 0 {
			value = b.replacePart(s, b.applyIndirection(s, whole, steps, to.pos), inner, value)
		}
		if steps[0].GetAIndices() != nil {
			return b.replaceElement(s, whole, to, value)
		}
		fields := extractFields(whole)
		fields[slices.Index(listFieldNames(to.t.Fields), steps[0].GetString_().GetSval())] = value
		return callIntrinsic(rowConstructor, to.t, fields...)
	})
}

func (b *binder) replaceElement(s *scope, whole plan.Expr, to assignmentTarget, value plan.Expr) plan.Expr {
	if to.t.Is(types.JSONB) {
		return b.callBuiltin("jsonb_assign", to.pos, whole,
			b.applyJSONSubscripts(s, plan.NewNull(types.JSONB), to.getLeadingSteps(), to.pos).(*plan.Call).Args[1],
			value)
	}
	name := "array_assign"
	indexes, isSlice := b.bindSubscripts(s, to.getLeadingSteps())
	if isSlice {
		name = "array_assign_slice"
	}
	return callIntrinsic(name, to.t, append([]plan.Expr{whole, value}, indexes...)...)
}

// coerceAssignedValue converts value to the type to.t. It computes the position of node, which is slow, only on error.
func (d *resultRelation) coerceAssignedValue(value plan.Expr, to *assignmentTarget, node *pg.Node) plan.Expr {
	b := d.binder
	if converted, ok := b.tryCoerce(value, to.t, function.Assignment); ok {
		return b.enforceType(converted, to.t, false)
	}
	return b.coerceForColumn(value, to.t, to.name, parser.FindStartLocation(node))
}

// checkDuplicateTargets rejects two assignments to one column, unless both are partial.
func checkDuplicateTargets(targets []assignmentTarget, code pgerr.Code, message string) {
	first := map[catalog.Attr]assignmentTarget{}
	for _, s := range targets {
		earlier, repeated := first[s.attr]
		if repeated && (earlier.subscripts == nil || s.subscripts == nil) {
			if earlier.namedAttr != s.namedAttr {
				code = pgerr.SyntaxError
			}
			throwErrorAt(s.pos, code, message, s.name)
		}
		first[s.attr] = s
	}
}

func listNamedAttrs(targets []assignmentTarget) []catalog.Attr {
	return mapSlice(targets, func(s assignmentTarget) catalog.Attr { return s.namedAttr })
}

// resolveExplicitDefault returns the value of the keyword DEFAULT for the target to: value, or NULL if value is nil.
func resolveExplicitDefault(to assignmentTarget, value plan.Expr, node *pg.Node) plan.Expr {
	if to.subscripts != nil {
		throwErrorAt(parser.FindStartLocation(node), pgerr.FeatureNotSupported,
			"cannot set an array element to DEFAULT")
	}
	if value != nil {
		return value
	}
	return plan.NewNull(to.t)
}

// bindSetClause binds the assignments of an update. The first entry of s is the updated row.
func (d *resultRelation) bindSetClause(s *scope, list []*pg.Node) *newRow {
	b := d.binder
	row := &newRow{values: make([]plan.Expr, len(d.table.Columns))}
	current := s.entries[0]
	targets := make([]assignmentTarget, len(list))
	converted := make([]bool, len(row.values))
	var multiValues []plan.Expr
	for i, entry := range list {
		n := entry.GetResTarget()
		var value plan.Expr
		if multiAssign := n.Val.GetMultiAssignRef(); multiAssign == nil {
			value = d.bindValueOrDefault(s.enterClause(clauseSet), n.Val)
		} else {
			if multiAssign.Colno == 1 {
				multiValues = d.bindMultiAssignSource(s.enterClause(clauseSet), row, multiAssign)
			}
			value = multiValues[multiAssign.Colno-1]
		}
		to := d.resolveAssignmentTarget(n, plan.Update)
		// A value that already has the column's domain is not converted, so its constraints are not checked.
		converted[to.attr] = !to.column.Generated &&
			(value == nil || to.subscripts != nil || value.Type().Domain != to.column.Type.Domain)
		switch {
		case value == nil:
			// As in PostgreSQL, an update of a view does not use the base table's default.
			value = resolveExplicitDefault(to, b.bindColumnDefault(d.namedRelation, to.namedAttr), n.Val)
		case (to.column.Generated || to.column.Identity == catalog.IdentityAlways) && b.sourceText.recorder == nil:
			throwError(pgerr.New(pgerr.GeneratedAlways, `column "%s" can only be updated to DEFAULT`, to.column.Name).
				WithDetail("%s", describeGeneratedColumn(to.column)))
		default:
			value = d.coerceAssignedValue(value, &to, n.Val)
		}
		d.assignValue(s, row, to, value, func() plan.Expr {
			return b.readColumn(b.findEntryColumn(current, to.name, to.pos), to.pos)
		})
		targets[i] = to
	}
	for attr, value := range row.values {
		if converted[attr] {
			row.values[attr] = b.checkAssignment(value, d.table.Columns[attr].Type)
		}
	}
	checkDuplicateTargets(targets, pgerr.SyntaxError, `multiple assignments to same column "%s"`)
	d.requireWritePrivilege(catalog.Update, listNamedAttrs(targets))
	return row
}

func describeGeneratedColumn(column *catalog.Column) string {
	if column.Generated {
		return `Column "` + column.Name + `" is a generated column.`
	}
	return `Column "` + column.Name + `" is an identity column defined as GENERATED ALWAYS.`
}

// bindValueOrDefault binds node, or returns nil if it is the keyword DEFAULT.
func (d *resultRelation) bindValueOrDefault(s *scope, node *pg.Node) plan.Expr {
	if node.GetSetToDefault() != nil {
		return nil
	}
	return d.binder.bindExpr(s, node)
}

// bindValuesOrDefaults binds nodes with star expansion. The result has nil for each DEFAULT.
func (d *resultRelation) bindValuesOrDefaults(s *scope, nodes []*pg.Node) []plan.Expr {
	values := make([]plan.Expr, 0, len(nodes))
	for i, node := range nodes {
		if isStar(node) {
			values = append(values, d.binder.bindExprList(s, nodes[i:i+1])...)
		} else {
			values = append(values, d.bindValueOrDefault(s, node))
		}
	}
	return values
}

// bindMultiAssignSource binds the right side of SET (a, b) = ...
func (d *resultRelation) bindMultiAssignSource(s *scope, row *newRow, n *pg.MultiAssignRef) (values []plan.Expr) {
	b := d.binder
	pos := parser.FindStartLocation(n.Source)
	link := n.Source.GetSubLink()
	switch {
	case n.Source.GetRowExpr() != nil:
		values = d.bindValuesOrDefaults(s, n.Source.GetRowExpr().Args)
	case link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK:
		q := b.bindSelect(link.Subselect.GetSelectStmt(), s)
		record := &plan.Subquery{
			Kind: plan.ScalarSubquery, Root: q.node,
			Result: b.buildRecord(q.listColNames(), mapSlice(q.cols, b.getOutputExpr)),
		}
		def := plan.Def{Col: b.columns.Add("row", record.Type()), Expr: record}
		row.sharedDefs = append(row.sharedDefs, def)
		values = extractFields(b.columns.NewRef(def.Col))
	default:
		throwErrorAt(pos, pgerr.FeatureNotSupported,
			"source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression")
	}
	if len(values) != int(n.Ncolumns) {
		throwErrorAt(pos, pgerr.SyntaxError, "number of columns does not match number of values")
	}
	return values
}
