package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// CastResolvedLiterals returns a table's stored expression with a cast appended to each resolved literal that has none.
// A resolved literal holds a value of the type inferred from its context, and the cast preserves that type when a
// column's type changes. The arguments are those of [TableExpr], and getTypeName formats a type.
func CastResolvedLiterals(
	env *Env, table *catalog.Table, sql *catalog.SQL, kind ExprKind, resultType types.T,
	getTypeName func(types.T) string,
) (result catalog.SQL, err error) {
	defer catchError(&err)
	literalTypes := unwrapResult(FindLiteralTypes(env, table, sql, kind, resultType))
	parser.Walk(unwrapResult(env.Cache.parseExpr(sql.Text)).Node, func(node any) bool {
		if cast, ok := node.(*pg.TypeCast); ok && cast.Arg.GetAConst() != nil {
			delete(literalTypes, int(cast.Arg.GetAConst().Location))
		}
		return true
	})
	return CastLiterals(sql, literalTypes, getTypeName)
}

// CastLiterals returns sql with a cast after each literal whose offset is a key of literalTypes.
func CastLiterals(
	sql *catalog.SQL, literalTypes map[int]types.T, getTypeName func(types.T) string,
) (result catalog.SQL, err error) {
	defer catchError(&err)
	result = *sql
	result.ResolvedNames = slices.Clone(sql.ResolvedNames)
	for _, word := range slices.Backward(unwrapResult(parser.Tokenize(sql.Text))) {
		if t, ok := literalTypes[word.Start]; ok {
			insertCast(&result, word.End, t, getTypeName(t))
		}
	}
	return result, nil
}

func insertCast(sql *catalog.SQL, offset int, t types.T, typeName string) {
	const operator = "::"
	cast := operator + typeName
	if offset < len(sql.Text) && sql.Text[offset] != ' ' {
		cast += " " // separates the type name from the next token
	}
	sql.Text = sql.Text[:offset] + cast + sql.Text[offset:]
	for i := range sql.ResolvedNames {
		if sql.ResolvedNames[i].Pos >= offset {
			sql.ResolvedNames[i].Pos += len(cast)
		}
	}
	if t.IsArray() {
		t = t.Element()
	}
	if t.WireOID() >= catalog.FirstUserOID {
		sql.ResolvedNames = append(sql.ResolvedNames, catalog.ResolvedName{
			Kind: catalog.ResolvedType, Pos: offset + len(operator), Object: t.WireOID(),
		})
	}
}

// FindLiteralTypes returns the inferred type of each resolved literal in a table's stored expression, keyed by the
// literal's offset. The arguments are those of [TableExpr].
func FindLiteralTypes(
	env *Env, table *catalog.Table, sql *catalog.SQL, kind ExprKind, resultType types.T,
) (map[int]types.T, error) {
	return collectLiteralTypes(env, sql, func(b *binder) {
		parsed := unwrapResult(env.Cache.parseExpr(sql.Text))
		b.sourceText.ext = parsed.Ext
		b.bindTableExprNode(parsed.Node, table, sql, kind, resultType, func(attr catalog.Attr) plan.Expr {
			return b.columns.NewRef(b.columns.Add(table.Columns[attr].Name, table.Columns[attr].Type))
		})
	})
}

// FindViewLiteralTypes is [FindLiteralTypes] for a view's query.
func FindViewLiteralTypes(env *Env, view *catalog.Table) (map[int]types.T, error) {
	return collectLiteralTypes(env, &view.View.Query, func(b *binder) {
		q := b.bindViewQuery(view)
		b.viewBinder.buildBoundView(q)
	})
}

// FindBodyLiteralTypes is [FindLiteralTypes] for a function's RETURN or BEGIN ATOMIC body.
func FindBodyLiteralTypes(env *Env, fn *catalog.Function) (map[int]types.T, error) {
	return collectLiteralTypes(env, &fn.Body, func(b *binder) { b.inliner.checkBody(fn, unwrapResult(parseBody(fn))) })
}

func collectLiteralTypes(env *Env, sql *catalog.SQL, bindText func(*binder)) (_ map[int]types.T, err error) {
	defer catchError(&err)
	b := newBinder(env, nil)
	literalTypes := map[int]types.T{}
	b.runInText(&sourceText{stored: sql, literalTypes: literalTypes}, relocateTo(pgerr.NoPosition, "", ""), func() {
		bindText(b)
	})
	return literalTypes, nil
}
