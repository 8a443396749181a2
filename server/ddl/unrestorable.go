package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/planner/deparse"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// MayBeUnrestorable reports whether a database has an object that [ReportUnrestorable] needs to check. It binds
// nothing.
func MayBeUnrestorable(definitions *catalog.Catalog) bool {
	hasClass := func(order catalog.IndexOrder) bool { return order.OperatorClass != "" }
	for t := range catalog.IterateObjects[*catalog.Table](definitions) {
		for _, attr := range t.ListAttrs() {
			if t.Columns[attr].Generated && hasUserFunctionCall(t.Columns[attr].Default) {
				return true
			}
		}
		for _, index := range t.Indexes {
			if index.Method != "" || slices.ContainsFunc(index.Orders, hasClass) ||
				slices.ContainsFunc(listIndexExprs(index), hasUserFunctionCall) {
				return true
			}
		}
	}
	return false
}

func hasUserFunctionCall(sql *catalog.SQL) bool {
	return slices.ContainsFunc(sql.ResolvedNames, func(resolved catalog.ResolvedName) bool {
		return resolved.Kind == catalog.ResolvedFunction
	})
}

func listIndexExprs(index *catalog.Index) (exprs []*catalog.SQL) {
	for i := range index.Exprs {
		exprs = append(exprs, &index.Exprs[i])
	}
	if index.Predicate != nil {
		exprs = append(exprs, index.Predicate)
	}
	return exprs
}

// ReportUnrestorable warns about each generated column and index whose definition would be rejected when a dump is
// restored. Each warning ends with the statements that correct the definition.
func ReportUnrestorable(s Session) error {
	r := &executor{Session: s, tx: s.Tx()}
	for t := range catalog.IterateObjects[*catalog.Table](r.getCatalog()) {
		for _, attr := range t.ListAttrs() {
			if column := &t.Columns[attr]; column.Generated {
				name := ident.Quote(column.Name)
				fixStatement := fmt.Sprintf("ALTER TABLE %s ALTER %s DROP EXPRESSION;", r.formatQualifiedName(t), name)
				r.reportMutableExprs(t, "generated column "+name, fixStatement, column.Default)
			}
		}
		for _, index := range t.Indexes {
			fixStatement := fmt.Sprintf("DROP INDEX %s.%s;", ident.Quote(r.getCatalog().FindSchema(t.Schema).Name),
				ident.Quote(index.Name))
			r.reportMutableExprs(t, "index "+ident.Quote(index.Name), fixStatement, listIndexExprs(index)...)
			r.reportInvalidAccessMethod(t, index, fixStatement)
		}
	}
	return nil
}

// reportMutableExprs warns if any of exprs, which belong to the subobject of t described by part, is not immutable.
// fixStatement is the SQL that removes them.
func (r *executor) reportMutableExprs(t *catalog.Table, part, fixStatement string, exprs ...*catalog.SQL) {
	var statements []string
	isMutable := false
	for _, sql := range exprs {
		if !r.isRejectedAsMutable(t, sql) {
			continue
		}
		isMutable = true
		for _, resolved := range sql.ResolvedNames {
			if f := r.getCatalog().FindFunction(resolved.Object); resolved.Kind == catalog.ResolvedFunction &&
				f != nil && f.Volatility != function.Immutable {
				statements = appendDistinct(statements, "ALTER FUNCTION "+r.formatSignature(f)+" IMMUTABLE;")
			}
		}
	}
	const problem = "will not restore from a dump, because its %s is not immutable; "
	if len(statements) > 0 {
		r.sendObjectWarning(t, problem+"if the result depends only on the arguments, run: %s", part,
			strings.Join(statements, " "))
	} else if isMutable {
		r.sendObjectWarning(t, problem+"run: %s", part, fixStatement)
	}
}

// isRejectedAsMutable rebinds sql, as restoring a dump would, and reports whether it fails the immutability check.
func (r *executor) isRejectedAsMutable(t *catalog.Table, sql *catalog.SQL) bool {
	return pgerr.HasCode(r.redefineIndexExpr(t, sql), pgerr.InvalidObjectDefinition)
}

// redefineIndexExpr binds the deparsed text of sql as an index expression of t.
func (r *executor) redefineIndexExpr(t *catalog.Table, sql *catalog.SQL) (err error) {
	defer pgerr.RecoverAbort(&err)
	stmt, err := parser.ParseExpr(deparse.Deparser{Env: r.newBindEnv()}.FormatExpr(system.StoredExpr{SQL: sql,
		Table: t}, system.Layout{}))
	if err == nil {
		_, _, err = bind.DefineExpr(r.newBindEnv(), stmt, stmt.Node, t, bind.IndexExpr, types.T{})
	}
	return err
}

// formatIndex returns the statement that creates index, or the error of an expression that cannot be deparsed.
func (r *executor) formatIndex(t *catalog.Table, index *catalog.Index) (_ string, err error) {
	defer pgerr.RecoverAbort(&err)
	return system.FormatIndex(r.getNameResolver(), deparse.Deparser{Env: r.newBindEnv()}, t, index), nil
}

func (r *executor) formatSignature(f *catalog.Function) string {
	var args []string
	for _, t := range f.ArgTypes() {
		args = append(args, system.FormatTypeName(r.getNameResolver(), t))
	}
	return fmt.Sprintf("%s.%s(%s)", ident.Quote(r.getCatalog().FindSchema(f.Schema).Name), ident.Quote(f.Name),
		strings.Join(args, ", "))
}

// reportInvalidAccessMethod warns if the access method or operator classes of index are invalid for its keys and
// options. fixStatement is the SQL that drops the index.
func (r *executor) reportInvalidAccessMethod(t *catalog.Table, index *catalog.Index, fixStatement string) {
	btree := copyAndModify(index, func(i *catalog.Index) {
		i.Method, i.Options, i.Orders = "", nil, slices.Clone(i.Orders)
	})
	validationErr := checkMethodFeatures(index, len(index.Attrs), len(index.Include))
	supportsBtree, exprs := true, index.Exprs
	for key, attr := range index.Attrs[:len(index.Orders)] {
		var keyType types.T
		if attr >= 0 {
			keyType = t.Columns[attr].Type
		} else {
			bound, err := bind.TableExpr(r.newBindEnv(), t, &exprs[0], bind.IndexExpr, types.T{})
			if err != nil {
				return
			}
			keyType, exprs = bound.Expr.Type(), exprs[1:]
		}
		if _, err := findOperatorClass(getMethodName(index), index.Orders[key].OperatorClass, keyType); err != nil {
			validationErr = err
		}
		if order := index.Orders[key]; index.Method != "" && (order.Descending || order.NullsFirst) {
			validationErr = newAccessMethodError(index.Method, orderOptions)
		}
		btree.Orders[key].OperatorClass = ""
		_, err := findOperatorClass("btree", "", keyType)
		supportsBtree = supportsBtree && err == nil
	}
	if validationErr == nil {
		return
	}
	if definition, err := r.formatIndex(t, btree); err == nil && supportsBtree {
		fixStatement += " " + definition + ";"
	}
	r.sendObjectWarning(t, "will not restore from a dump, because of its index %s: %s; run: %s",
		ident.Quote(index.Name), pgerr.ConvertError(validationErr).Message, fixStatement)
}
