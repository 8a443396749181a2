package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

// languageSetting is the setting that a text join compares its language column with.
const languageSetting = "coppice.language"

func (b *binder) bindJoin(s *scope, n *pg.JoinExpr) *relation {
	left := b.bindFromItem(s, n.Larg)
	right := b.bindFromItem(s.withEntries(slices.Concat(s.entries, left.entries), clauseFrom), n.Rarg)
	checkNameConflicts(left.entries, right.entries)
	inner := s.withEntries(slices.Concat(left.entries, right.entries), clauseOn)

	var on []plan.Expr
	var merged *rangeTableEntry
	if n.IsNatural || len(n.UsingClause) > 0 {
		merged, on = b.bindUsing(n, left, right)
	} else if n.Quals != nil {
		on = plan.SplitConjuncts(b.coerceArgument(b.bindExpr(inner, n.Quals), types.Bool, "JOIN/ON", n.Quals))
	}
	var cardinality parser.Cardinality
	if declared := b.sourceText.ext.Joins[n]; declared != nil {
		cardinality = declared.Cardinality
		if declared.Language != nil {
			on = append(on, b.bindLanguageCondition(inner, declared.Language))
		}
	}
	rel := mergeRelations(left, right, buildJoin(n, left, right, on, cardinality))
	if merged != nil {
		exposeMergedColumns(rel, merged, n)
	}
	if n.Alias != nil {
		b.aliasJoin(rel, n.Alias)
	}
	return rel
}

func buildJoin(n *pg.JoinExpr, left, right *relation, on []plan.Expr, c parser.Cardinality) *plan.Join {
	join := &plan.Join{On: on, Lateral: right.hasLateralReference(left)}
	switch n.Jointype {
	case pg.JoinType_JOIN_LEFT:
		join.Kind = plan.Left
	case pg.JoinType_JOIN_FULL:
		join.Kind = plan.Full
	case pg.JoinType_JOIN_RIGHT:
		join.Kind = plan.Left
		left, right = right, left
		c = parser.Cardinality{Source: c.Target, Target: c.Source}
	}
	if join.Lateral && (join.Kind == plan.Full || n.Jointype == pg.JoinType_JOIN_RIGHT) {
		throwError(pgerr.New(pgerr.InvalidColumnReference,
			"invalid reference to the left side of a RIGHT or FULL JOIN").
			WithDetail("Only an inner or a left join allows a LATERAL reference.").
			WithPosition(parser.FindStartLocation(n.Rarg)))
	}
	join.Left = left.node
	join.Right = right.node
	join.Declared = views.NewDeclaration(right.entries[0].name, c)
	return join
}

func (b *binder) bindLanguageCondition(s *scope, column *pg.Node) plan.Expr {
	pos := int(column.GetColumnRef().Location)
	return b.applyOperator("=", pos, b.bindExpr(s, column),
		b.callBuiltin("current_setting", pos, newTextConst(languageSetting)))
}

// listVisibleColumns returns the columns that a star over r expands to.
func (r *relation) listVisibleColumns() []*column {
	var columns []*column
	for _, rte := range r.entries {
		if !rte.isQualifiedOnly {
			columns = append(columns, rte.columns...)
		}
	}
	return columns
}

// bindUsing returns an entry with the output columns of a JOIN USING or NATURAL JOIN, merged columns first, and the
// join conditions.
func (b *binder) bindUsing(n *pg.JoinExpr, left, right *relation) (*rangeTableEntry, []plan.Expr) {
	leftColumns, rightColumns := left.listVisibleColumns(), right.listVisibleColumns()
	names := parser.ExtractStrings(n.UsingClause)
	for _, l := range leftColumns {
		if n.IsNatural && slices.ContainsFunc(rightColumns, func(r *column) bool { return r.name == l.name }) {
			names = append(names, l.name)
		}
	}
	merged := &rangeTableEntry{}
	var on []plan.Expr
	for i, name := range names {
		if slices.Index(names, name) < i {
			throwError(pgerr.New(pgerr.DuplicateColumn,
				`column name "%s" appears more than once in USING clause`, name))
		}
		l, r := takeUsingColumn(&leftColumns, name, "left"), takeUsingColumn(&rightColumns, name, "right")
		sides := []plan.Expr{b.readColumn(l, implicitPos), b.readColumn(r, implicitPos)}
		on = append(on, b.applyOperator("=", pgerr.NoPosition, sides[0], sides[1]))
		leftType, rightType := sides[0].Type(), sides[1].Type()
		t := b.unifyTypes("JOIN/USING", sides, pgerr.NoPosition)
		// An inner join outputs the side that needs no conversion. Equal values can differ in representation, as 1 and
		// 1.00 do.
		usesRight := n.Jointype == pg.JoinType_JOIN_INNER && needsConversion(leftType, t) &&
			!needsConversion(rightType, t)
		c := &column{name: name, rte: l.rte, attr: noAttr, origin: l.origin, expr: plan.RelabelType(sides[0], t)}
		switch {
		case n.Jointype == pg.JoinType_JOIN_RIGHT || usesRight:
			c.rte, c.origin, c.expr = r.rte, r.origin, plan.RelabelType(sides[1], t)
		case n.Jointype == pg.JoinType_JOIN_FULL:
			c.origin = columnOrigin{}
			c.expr = &plan.Coalesce{Args: sides, T: t}
		}
		b.sourceText.recorder.recordMergedColumn(n, c, l, r)
		merged.columns = append(merged.columns, c)
	}
	merged.columns = slices.Concat(merged.columns, leftColumns, rightColumns)
	merged.inheritStoredLayout(len(names), left, right)
	return merged, on
}

func needsConversion(from, to types.T) bool {
	return from.DeclaredOID() != to.DeclaredOID() || from.Mod != to.Mod
}

// takeUsingColumn removes the column called name from columns and returns it. It must occur exactly once.
func takeUsingColumn(columns *[]*column, name, side string) *column {
	named := func(c *column) bool { return c.name == name }
	i := slices.IndexFunc(*columns, named)
	if i < 0 {
		throwError(pgerr.New(pgerr.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`,
			name, side))
	}
	c := (*columns)[i]
	if *columns = slices.Delete(*columns, i, i+1); slices.ContainsFunc(*columns, named) {
		throwError(pgerr.New(pgerr.AmbiguousColumn, `common column name "%s" appears more than once in %s table`, name,
			side))
	}
	return c
}

// exposeMergedColumns makes unqualified names and stars resolve to the columns of merged, instead of those of the
// join's inputs.
func exposeMergedColumns(rel *relation, merged *rangeTableEntry, n *pg.JoinExpr) {
	for _, rte := range rel.entries {
		rte.isQualifiedOnly = true
	}
	if alias := n.JoinUsingAlias; alias != nil {
		named := []*rangeTableEntry{
			{name: alias.Aliasname, columns: merged.columns[:len(n.UsingClause)], isQualifiedOnly: true},
		}
		checkNameConflicts(rel.entries, named)
		rel.entries = append(rel.entries, named...)
	}
	rel.entries = append(rel.entries, merged)
}

// aliasJoin replaces the entries of the join rel with a single entry named by alias.
func (b *binder) aliasJoin(rel *relation, alias *pg.Alias) {
	rte := &rangeTableEntry{baseRelation: rel, leaf: rel.node}
	layout := rel.listAliasTargets()
	for i, c := range layout {
		if c != nil {
			rte.addLazyColumn(c.name, func() plan.Expr { return b.readColumn(c, implicitPos) })
			layout[i] = rte.columns[len(rte.columns)-1]
			layout[i].origin = c.origin
		}
	}
	rte.setStoredLayout(layout)
	applyAlias(rte, alias)
	rel.entries = []*rangeTableEntry{rte}
}
