package system

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/ident"
)

// formatConstraintDefinition implements pg_get_constraintdef.
func (n definitionPrinter) formatConstraintDefinition(k constraint, pretty bool) string {
	var text string
	switch columns := "(" + n.quoteNames(k.table.GetColumnNames(k.attrs)) + ")"; {
	case k.check != nil:
		text = "CHECK (" + n.FormatExpr(newConditionExpr(k.table, &k.check.Expr), Layout{IsPretty: pretty}) + ")"
	case k.foreignKey != nil:
		text = "FOREIGN KEY " + columns + n.formatReferencesClause(k.table, k.foreignKey)
	default:
		text = chooseValue(k.index.Primary, "PRIMARY KEY ", "UNIQUE ") + includeIf(k.index.NullsNotDistinct,
			"NULLS NOT DISTINCT ") +
			columns + n.formatIncludeClause(k.table, k.index)
	}
	return text + includeIf(k.deferrable, " DEFERRABLE") + includeIf(k.deferred,
		" INITIALLY DEFERRED") + includeIf(!k.valid, " NOT VALID")
}

func (n nameFormatter) formatReferencesClause(t *catalog.Table, key *catalog.ForeignKey) string {
	target := n.Catalog.FindTable(key.Target)
	return " REFERENCES " + n.formatTableName(target) + "(" +
		n.quoteNames(target.GetColumnNames(key.TargetAttrs)) + ")" +
		includeIf(key.MatchFull, " MATCH FULL") +
		includeIf(key.OnUpdate != catalog.NoAction, " ON UPDATE "+key.OnUpdate.String()) +
		includeIf(key.OnDelete != catalog.NoAction, " ON DELETE "+key.OnDelete.String()) +
		includeIf(len(key.DeleteAttrs) > 0, " ("+n.quoteNames(t.GetColumnNames(key.DeleteAttrs))+")")
}

func (n nameFormatter) formatIncludeClause(t *catalog.Table, index *catalog.Index) string {
	return includeIf(len(index.Include) > 0, " INCLUDE ("+n.quoteNames(t.GetColumnNames(index.Include))+")")
}

func getIndexMethod(index *catalog.Index) string { return cmp.Or(index.Method, "btree") }

func getKeyOrder(index *catalog.Index, key int) catalog.IndexOrder {
	if key < len(index.Orders) {
		return index.Orders[key]
	}
	return catalog.IndexOrder{}
}

// formatIndexKeys returns each key of index, without its sort order.
func (n definitionPrinter) formatIndexKeys(t *catalog.Table, index *catalog.Index, pretty bool) []string {
	exprs := index.Exprs
	return mapSlice(index.Attrs, func(attr catalog.Attr) string {
		if attr >= 0 {
			return n.QuoteName(t.Columns[attr].Name)
		}
		sql := &exprs[0]
		exprs = exprs[1:]
		return n.FormatExpr(StoredExpr{SQL: sql, Table: t, IsIndexKey: true}, Layout{IsPretty: pretty})
	})
}

// FormatIndex returns the statement that creates an index, as pg_get_indexdef does.
func FormatIndex(resolver *catalog.NameResolver, deparser Deparser, t *catalog.Table, index *catalog.Index) string {
	return definitionPrinter{nameFormatter{resolver}, deparser}.formatIndexDefinition(t, index, false)
}

// formatIndexDefinition implements pg_get_indexdef.
func (n definitionPrinter) formatIndexDefinition(t *catalog.Table, index *catalog.Index, pretty bool) string {
	keys := n.formatIndexKeys(t, index, pretty)
	for i := range keys {
		order := getKeyOrder(index, i)
		keys[i] += includeIf(order.OperatorClass != "",
			" "+n.QuoteName(order.OperatorClass)) + includeIf(order.Descending, " DESC") +
			includeIf(order.NullsFirst != order.Descending,
				chooseValue(order.NullsFirst, " NULLS FIRST", " NULLS LAST"))
	}
	text := fmt.Sprintf("CREATE %sINDEX %s ON %s USING %s (%s)", includeIf(index.Unique, "UNIQUE "),
		n.QuoteName(index.Name),
		chooseValue(pretty, n.formatTableName(t), n.qualifyName(false, t.Schema, t.Name)),
		n.QuoteName(getIndexMethod(index)), strings.Join(keys, ", "))
	text += n.formatIncludeClause(t, index) + includeIf(index.NullsNotDistinct, " NULLS NOT DISTINCT")
	if len(index.Options) > 0 {
		text += " WITH (" + strings.Join(mapSlice(index.Options, func(option string) string {
			name, value, _ := strings.Cut(option, "=")
			return n.QuoteName(name) + "=" + chooseValue(n.QuoteName(value) == value, value, ident.QuoteLiteral(value))
		}), ", ") + ")"
	}
	if index.Predicate != nil {
		text += " WHERE " + n.FormatExpr(newConditionExpr(t, index.Predicate), Layout{IsPretty: pretty})
	}
	return text
}

// formatViewDefinition implements pg_get_viewdef. It returns the query of view and its WITH ASSOCIATIONS clause.
func (n definitionPrinter) formatViewDefinition(view *catalog.Table, layout Layout) string {
	text, fromItems := n.FormatView(view, layout)
	if len(view.Associations) > 0 {
		text += "\n  WITH ASSOCIATIONS (\n    " + strings.Join(n.formatAssociations(view, fromItems), ",\n    ") + ")"
	}
	return text + ";"
}

// The kinds of pg_node_tree value. Each is followed by the OID of a default, a check, an index or a function.
const (
	treeOfDefault   = "DEFAULT"
	treeOfCheck     = "CHECK"
	treeOfKeys      = "KEYS"
	treeOfPredicate = "PREDICATE"
	treeOfParams    = "PARAMETERS"
	treeOfBody      = "BODY"
)

func formatNodeTree(kind string, oid catalog.OID) string {
	return "{" + kind + " " + strconv.FormatUint(uint64(oid), 10) + "}"
}

// resolveNodeTree returns the stored expressions that tree, a pg_node_tree value, references.
func (n nameFormatter) resolveNodeTree(tree string) (exprs []StoredExpr) {
	kind, oidText, _ := strings.Cut(strings.Trim(tree, "{}"), " ")
	parsed, _ := strconv.ParseUint(oidText, 10, 32)
	oid := catalog.OID(parsed)
	addExpr := func(stored StoredExpr, isSelected bool) {
		if stored.SQL != nil && isSelected {
			exprs = append(exprs, stored)
		}
	}
	switch container := n.Catalog.FindContainingObject(oid).(type) {
	case *catalog.Function:
		for _, p := range container.Params {
			addExpr(StoredExpr{SQL: p.Default, Type: p.Type}, kind == treeOfParams)
		}
	case *catalog.Domain:
		addExpr(StoredExpr{SQL: container.Default, Type: container.Base}, container.OID == oid)
		for _, check := range container.Checks {
			addExpr(newConditionExpr(container.BuildValueTable(), &check.Expr), check.OID == oid)
		}
	case *catalog.Table:
		for i := range container.Columns {
			if column := &container.Columns[i]; column.DefaultOID == oid {
				addExpr(newDefaultExpr(container, column), true)
			}
		}
		for _, check := range container.Checks {
			addExpr(newConditionExpr(container, &check.Expr), check.OID == oid)
		}
		if _, index := n.Catalog.FindIndex(oid); index != nil {
			addExpr(newConditionExpr(container, index.Predicate), kind == treeOfPredicate)
			for i := range index.Exprs {
				addExpr(StoredExpr{SQL: &index.Exprs[i], Table: container}, kind == treeOfKeys)
			}
		}
	}
	return exprs
}

var modeKeywords = map[catalog.ParamMode]string{
	catalog.ParamOut: "OUT ", catalog.ParamInOut: "INOUT ", catalog.ParamVariadic: "VARIADIC ",
}

// formatParameters formats the RETURNS TABLE columns of f if tableColumnsOnly is set, and otherwise its other
// parameters.
func (n definitionPrinter) formatParameters(f *catalog.Function, tableColumnsOnly, withDefaults bool) string {
	var printed []string
	for _, p := range f.Params {
		if tableColumnsOnly != (p.Mode == catalog.ParamTable) {
			continue
		}
		text := includeIf(f.Procedure && p.Mode == catalog.ParamIn,
			"IN ") + modeKeywords[p.Mode] + includeIf(p.Name != "", n.QuoteName(p.Name)+" ") + n.formatTypeName(p.Type)
		if p.Default != nil && withDefaults {
			text += " DEFAULT " + n.formatParameterDefault(p)
		}
		printed = append(printed, text)
	}
	return strings.Join(printed, ", ")
}

// formatResultType implements pg_get_function_result.
func (n definitionPrinter) formatResultType(f *catalog.Function) string {
	if f.Procedure {
		return ""
	}
	if columns := n.formatParameters(f, true, false); columns != "" {
		return "TABLE(" + columns + ")"
	}
	name := n.formatTypeName(f.Result)
	if t := n.Catalog.FindTable(f.ResultRelation); t != nil {
		name = n.formatTableName(t)
	}
	return includeIf(f.ReturnsSet, "SETOF ") + includeIf(f.ResultName != "", n.QuoteName(f.ResultName)+" ") + name
}

// formatFunctionDefinition implements pg_get_functiondef.
func (n definitionPrinter) formatFunctionDefinition(f *catalog.Function) string {
	text := fmt.Sprintf("CREATE OR REPLACE %s %s(%s)\n%s LANGUAGE %s\n", strings.ToUpper(catalog.GetKindName(f)),
		n.qualifyName(false, f.Schema, f.Name), n.formatParameters(f, false, true),
		includeIf(!f.Procedure, " RETURNS "+n.formatResultType(f)+"\n"), n.QuoteName(f.Language))
	attributes := includeIf(f.Volatility == function.Immutable,
		" IMMUTABLE") + includeIf(f.Volatility == function.Stable, " STABLE") +
		includeIf(f.Strict, " STRICT") + includeIf(f.SecurityDefiner, " SECURITY DEFINER")
	text += includeIf(attributes != "", attributes+"\n")
	for _, setting := range f.Settings {
		values := chooseValue(setting.Name == "search_path", strings.Split(setting.Value, ", "),
			[]string{setting.Value})
		text += " SET " + setting.Name + " TO " + strings.Join(mapSlice(values,
			func(v string) string { return ident.QuoteLiteral(strings.Trim(v, `"`)) }), ", ") + "\n"
	}
	if f.StandardBody {
		return text + n.FormatBody(f) + "\n"
	}
	quote := "$" + catalog.GetKindName(f)
	for strings.Contains(f.Body.Text, quote) {
		quote += "x"
	}
	return text + "AS " + quote + "$" + f.Body.Text + quote + "$\n"
}
