package bind

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// ExprKind identifies the purpose of an expression in a table definition.
type ExprKind uint8

// The kinds of expression. UsingExpr converts a column whose type is altered.
const (
	DefaultExpr ExprKind = iota
	CheckExpr
	GeneratedExpr
	IndexExpr
	IndexPredicate
	UsingExpr
)

func (k ExprKind) getClause() clause {
	names := [...]string{
		"DEFAULT expressions", "check constraints", "column generation expressions", "index expressions",
		"index predicates", "transform expressions",
	}
	return clause{name: names[k], forbidsSubqueries: true}
}

func (k ExprKind) needsImmutability() bool {
	return k == GeneratedExpr || k == IndexExpr || k == IndexPredicate
}

// DefineExpr validates node, an expression in a DDL statement on table, and records its resolved names. It returns the
// expression's type, which is resultType unless that is zero.
func DefineExpr(
	env *Env, stmt *parser.Statement, node *pg.Node, table *catalog.Table, kind ExprKind, resultType types.T,
) (sql catalog.SQL, t types.T, err error) {
	defer catchError(&err)
	b := newDefinitionBinder(env, stmt)
	var offset int
	if sql.Text, offset, err = stmt.ExtractExprText(node); err != nil {
		return sql, t, err
	}
	b.runInText(&sourceText{isRecorded: true}, relocateBy(offset), func() {
		parsed := unwrapResult(env.Cache.parseExpr(sql.Text))
		b.sourceText.ext = parsed.Ext
		e := b.bindTableExprNode(parsed.Node, table, &sql, kind, resultType, func(attr catalog.Attr) plan.Expr {
			c := &table.Columns[attr]
			if c.Generated && kind == GeneratedExpr {
				throwError(pgerr.New(pgerr.InvalidObjectDefinition,
					`cannot use generated column "%s" in column generation expression`, c.Name))
			}
			return b.columns.NewRef(b.columns.Add(c.Name, c.Type))
		})
		t = e.Type()
		if kind.needsImmutability() && plan.GetVolatility(e) != function.Immutable {
			throwError(pgerr.New(pgerr.InvalidObjectDefinition, "functions in %s must be marked IMMUTABLE",
				kind.getClause().name))
		}
	})
	sql.ResolvedNames = b.definitionRecorder.resolvedNames
	if kind != DefaultExpr {
		sql.ResolvedNames = append(sql.ResolvedNames, catalog.NewResolvedRelation(catalog.OwnerTablePos, table))
	}
	return sql, t, nil
}

// RowExpr is an expression over one row of a table.
type RowExpr struct {
	Expr plan.Expr
	// Cols are the table's columns that Expr references.
	Cols    []plan.ScanCol
	Columns *plan.Columns
}

// TableExpr binds sql, a stored expression of table, and converts it to resultType unless that is zero.
func TableExpr(
	env *Env, table *catalog.Table, sql *catalog.SQL, kind ExprKind, resultType types.T,
) (_ *RowExpr, err error) {
	defer catchError(&err)
	b := newBinder(env, nil)
	row := &RowExpr{Columns: b.columns}
	row.Expr = b.bindStoredExpr(sql, table, kind, resultType, func(attr catalog.Attr) plan.Expr {
		id := b.columns.Add(table.Columns[attr].Name, table.Columns[attr].Type)
		row.Cols = append(row.Cols, plan.ScanCol{Col: id, Attr: attr})
		return b.columns.NewRef(id)
	})
	return row, nil
}

// bindStoredExpr is TableExpr within a statement. It calls readAttr once for each column that the expression
// references.
func (b *binder) bindStoredExpr(
	sql *catalog.SQL, table *catalog.Table, kind ExprKind, resultType types.T, readAttr func(catalog.Attr) plan.Expr,
) (e plan.Expr) {
	b.runInStoredExpr(sql, relocateTo(pgerr.NoPosition, "", ""),
		func(node *pg.Node) { e = b.bindTableExprNode(node, table, sql, kind, resultType, readAttr) })
	return e
}

func (b *binder) bindTableExprNode(
	node *pg.Node, table *catalog.Table, sql *catalog.SQL, kind ExprKind, resultType types.T,
	readAttr func(catalog.Attr) plan.Expr,
) plan.Expr {
	s := newScope(nil).enterClause(kind.getClause())
	if kind == DefaultExpr {
		b.rejectColumnRefs(node)
	} else {
		rte := newTableEntry(table, table.Name, getStoredColumnNames(table, sql))
		rte.matchesAnyQualifier = b.sourceText.stored != nil
		s.entries = []*rangeTableEntry{rte}
		for _, c := range rte.columns {
			c.define = func() plan.Expr { return readAttr(c.attr) }
		}
	}
	e := b.bindExpr(s, node)
	if hasSubquery(e) {
		throwError(pgerr.NewUnsupported("a function that runs a query in %s", s.clause.name))
	}
	if kind == CheckExpr || kind == IndexPredicate {
		return b.coerceArgument(e, types.Bool, s.clause.name, node)
	}
	return b.coerceToResultType(e, resultType, node)
}

func (b *binder) rejectColumnRefs(node *pg.Node) {
	if b.definitionRecorder == nil {
		return
	}
	parser.Walk(node, func(node any) bool {
		if ref, ok := node.(*pg.ColumnRef); ok {
			throwErrorAt(int(ref.Location), pgerr.FeatureNotSupported,
				"cannot use column reference in DEFAULT expression")
		}
		_, isSubquery := node.(*pg.SubLink)
		return !isSubquery
	})
}

// coerceToResultType converts e to resultType by an assignment cast. If resultType is zero, it only resolves an unknown
// type.
func (b *binder) coerceToResultType(e plan.Expr, resultType types.T, node *pg.Node) plan.Expr {
	if resultType.Def == nil {
		return b.resolveUnknown(e)
	}
	converted, ok := b.tryCoerce(e, resultType, function.Assignment)
	if !ok {
		throwError(pgerr.New(pgerr.DatatypeMismatch, "expected type %s but expression is of type %s",
			resultType.WithoutModifier(), e.Type().WithoutModifier()).
			WithPosition(parser.FindStartLocation(node)).WithHint("Rewrite or cast the expression."))
	}
	return b.enforceType(converted, resultType, false)
}

// Constant binds an expression without column references, such as an argument of EXECUTE, and converts it to resultType
// unless that is zero.
func Constant(env *Env, stmt *parser.Statement, node *pg.Node, resultType types.T) (_ plan.Expr, err error) {
	defer catchError(&err)
	b := newBinder(env, stmt.Ext)
	e := b.bindExpr(newScope(nil).enterClause(clause{name: "a statement's arguments", forbidsSubqueries: true}), node)
	if hasSubquery(e) {
		return nil, pgerr.NewUnsupported("a function that runs a query in a statement's arguments")
	}
	return b.coerceToResultType(e, resultType, node), env.Resolver.CheckPrivileges(b.security.listRequirements())
}
