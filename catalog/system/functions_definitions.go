package system

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// registerDefinitionFunctions registers the functions that deparse definitions. Each returns NULL for an unknown OID.
func registerDefinitionFunctions() {
	oid := newSignatures(types.Oid)
	function.Register(newCatalogFunction(function.NewSignature("format_type", types.Text, types.Oid, types.Int4),
		function.AcceptsNull, evalFormatType))
	registerTextFunction("pg_get_constraintdef", oid.withOptionalArgs(types.Bool), evalConstraintDef)
	registerTextFunction("pg_get_indexdef", oid.withOptionalArgs(types.Int4, types.Bool), evalIndexDef)
	registerTextFunction("pg_get_expr", newSignatures(types.NodeTree, types.Oid).withOptionalArgs(types.Bool),
		func(c catalogCall) string {
			formatExpr := func(stored StoredExpr) string {
				return c.host.Deparser().FormatExpr(stored, Layout{IsPretty: c.getFlagArg(2)})
			}
			var list strings.Builder
			for i, text := range mapSlice(c.resolveNodeTree(c.getTextArg(0)), formatExpr) {
				list.WriteString(includeIf(i > 0, chooseValue(strings.HasPrefix(text, "\n"), ",", ", ")) + text)
			}
			return list.String()
		})
	registerFunction("pg_get_viewdef", types.Text,
		slices.Concat(oid.withOptionalArgs(types.Bool).withOptionalArgs(types.Int4),
			newSignatures(types.Text).withOptionalArgs(types.Bool)), evalViewDef)
	registerTextFunction("pg_get_ruledef", oid.withOptionalArgs(types.Bool), func(c catalogCall) string {
		if t, ok := c.Catalog.FindContainingObject(c.getOIDArg(0)).(*catalog.Table); ok && t.View != nil &&
			t.View.Rule == c.getOIDArg(0) {
			p, name := newDefinitionPrinter(c.host),
				chooseValue(c.getFlagArg(1), c.formatTableName(t), c.qualifyName(false, t.Schema, t.Name))
			return "CREATE RULE \"_RETURN\" AS\n    ON SELECT TO " + name + " DO INSTEAD " + p.formatViewDefinition(t,
				Layout{IsPretty: c.getFlagArg(1)})
		}
		return ""
	})
	for name, print := range map[string]func(definitionPrinter, *catalog.Function) types.Value{
		"pg_get_function_arguments": func(n definitionPrinter, f *catalog.Function) types.Value {
			return types.NewStringValue(n.formatParameters(f, false, true))
		},
		"pg_get_function_identity_arguments": func(n definitionPrinter, f *catalog.Function) types.Value {
			return types.NewStringValue(n.formatParameters(f, false, false))
		},
		"pg_get_function_result": func(n definitionPrinter, f *catalog.Function) types.Value {
			return types.NewStringValue(n.formatResultType(f))
		},
		"pg_get_function_sqlbody": func(n definitionPrinter, f *catalog.Function) types.Value {
			if !f.StandardBody {
				return types.Null
			}
			return types.NewStringValue(n.FormatBody(f))
		},
		"pg_get_functiondef": func(n definitionPrinter, f *catalog.Function) types.Value {
			return makeNullableText(includeIf(f.OID != 0, n.formatFunctionDefinition(f)))
		},
	} {
		registerFunction(name, types.Text, oid, func(c catalogCall) (types.Value, error) {
			if f := c.findAnyFunction(c.getOIDArg(0)); f != nil {
				return print(newDefinitionPrinter(c.host), f), nil
			}
			return types.Null, nil
		})
	}
	registerTextFunction("pg_get_function_arg_default", newSignatures(types.Oid, types.Int4),
		func(c catalogCall) string {
			f, paramIndex := c.Catalog.FindFunction(c.getOIDArg(0)), int(c.args[1].Int)-1
			if f == nil || paramIndex < 0 || paramIndex >= len(f.Params) || f.Params[paramIndex].Default == nil {
				return ""
			}
			return newDefinitionPrinter(c.host).formatParameterDefault(f.Params[paramIndex])
		})
	// Coppice has no triggers, statistics objects or partitioned tables, so these functions always return NULL.
	evalEmpty := func(catalogCall) string { return "" }
	registerTextFunction("pg_get_triggerdef", oid.withOptionalArgs(types.Bool), evalEmpty)
	for _, name := range []string{
		"pg_get_statisticsobjdef", "pg_get_statisticsobjdef_columns", "pg_get_partkeydef",
		"pg_get_partition_constraintdef",
	} {
		registerTextFunction(name, oid, evalEmpty)
	}
}

func evalFormatType(c catalogCall) (types.Value, error) {
	if c.args[0].Null {
		return types.Null, nil
	}
	mod := chooseValue(c.args[1].Null, types.NoMod, max(int32(c.args[1].Int), types.NoMod))
	name, ok := c.formatTypeByOID(c.getOIDArg(0), mod)
	if !ok {
		name = chooseValue(c.getOIDArg(0) == 0, "-", "???")
	}
	if t, ok := c.Catalog.FindType(c.getOIDArg(0)); ok && !c.args[1].Null && mod == types.NoMod && t.Domain == 0 {
		name = FormatCastType(c.NameResolver, t.WithoutModifier())
	}
	return types.NewStringValue(name), nil
}

func evalConstraintDef(c catalogCall) string {
	object := c.Catalog.FindContainingObject(c.getOIDArg(0))
	if d, ok := object.(*catalog.Domain); ok {
		object = d.BuildValueTable()
	}
	if t, ok := object.(*catalog.Table); ok {
		// Listing a check collects its columns, so the other checks are left out.
		t = new(*t)
		t.Checks = slices.DeleteFunc(slices.Clone(t.Checks), func(check *catalog.Check) bool {
			return check.OID != c.getOIDArg(0)
		})
		for _, k := range listConstraints(t) {
			if k.oid == c.getOIDArg(0) {
				return newDefinitionPrinter(c.host).formatConstraintDefinition(k, c.getFlagArg(1))
			}
		}
	}
	return ""
}

// evalIndexDef implements pg_get_indexdef: the whole definition or, for a non-zero second argument, that column.
func evalIndexDef(c catalogCall) string {
	t, index := c.Catalog.FindIndex(c.getOIDArg(0))
	switch {
	case index == nil:
		return ""
	case !c.getFlagArg(1):
		return newDefinitionPrinter(c.host).formatIndexDefinition(t, index, c.getFlagArg(2))
	}
	columns := append(newDefinitionPrinter(c.host).formatIndexKeys(t, index, c.getFlagArg(2)),
		mapSlice(t.GetColumnNames(index.Include), c.QuoteName)...)
	if number := int(c.args[1].Int); number > 0 && number <= len(columns) {
		return columns[number-1]
	}
	return ""
}

func evalViewDef(c catalogCall) (types.Value, error) {
	oid, err := c.resolveObjectArg(0, types.RegClass)
	if t := c.Catalog.FindTable(oid); t != nil && t.View != nil {
		layout := Layout{IsPretty: c.getFlagArg(1)}
		if len(c.args) > 1 && c.argTypes[1].Is(types.Int4) {
			layout = Layout{IsPretty: true, WrapColumn: int(c.args[1].Int)}
		}
		return types.NewStringValue(newDefinitionPrinter(c.host).formatViewDefinition(t, layout)), nil
	}
	return types.Null, err
}

// resolveObjectArg returns the OID for argument i, which is an OID or a name in the input syntax of the OID alias type
// t.
func (c catalogCall) resolveObjectArg(i int, t types.T) (catalog.OID, error) {
	if c.argTypes[i].Layout == types.LayoutInt {
		return c.getOIDArg(i), nil
	}
	return ObjectNameResolver{c.host}.LookupObjectOID(t, c.getTextArg(i))
}
