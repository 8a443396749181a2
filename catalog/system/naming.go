package system

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/types"
)

// nameFormatter formats object names as SQL for one session. A name is schema-qualified only if the search path does
// not resolve to it.
type nameFormatter struct{ *catalog.NameResolver }

func newNameFormatter(host Host) nameFormatter { return nameFormatter{host.NameResolver()} }

func (n nameFormatter) qualifyName(visible bool, schema catalog.OID, name string) string {
	s := n.Catalog.FindSchema(schema)
	switch {
	case visible:
		return n.QuoteName(name)
	case s == n.TempSchema():
		return "pg_temp." + n.QuoteName(name)
	}
	return n.QuoteName(s.Name) + "." + n.QuoteName(name)
}

// FormatQualifiedName returns the name of an object in schema, without the schema if isVisible is set.
func FormatQualifiedName(resolver *catalog.NameResolver, isVisible bool, schema catalog.OID, name string) string {
	return nameFormatter{resolver}.qualifyName(isVisible, schema, name)
}

func (n nameFormatter) quoteNames(names []string) string {
	return strings.Join(mapSlice(names, n.QuoteName), ", ")
}

// IsRelationVisible reports whether the unqualified name of t resolves to t under path.
func IsRelationVisible(resolver *catalog.NameResolver, t *catalog.Table) bool {
	return nameFormatter{resolver}.isRelationVisible(t.Schema, t.Name)
}

func (n nameFormatter) isRelationVisible(schema catalog.OID, name string) bool {
	for _, s := range n.ListSearchSchemas(true) {
		if t, _ := n.Catalog.FindRelationByName(s.OID, name); t != nil {
			return s.OID == schema
		}
	}
	return false
}

func (n nameFormatter) formatRelationName(schema catalog.OID, name string) string {
	return n.qualifyName(n.isRelationVisible(schema, name), schema, name)
}

func (n nameFormatter) formatTableName(t *catalog.Table) string {
	return n.formatRelationName(t.Schema, t.Name)
}

// findRelationName returns the schema and the name of the relation or index oid.
func (n nameFormatter) findRelationName(oid catalog.OID) (schema catalog.OID, name string, ok bool) {
	if t := n.Catalog.FindTable(oid); t != nil {
		return t.Schema, t.Name, true
	}
	if t, index := n.Catalog.FindIndex(oid); index != nil {
		return t.Schema, index.Name, true
	}
	return 0, "", false
}

func (n nameFormatter) isFunctionVisible(f *catalog.Function) bool {
	found, _ := n.ResolveFunctions("", f.Name)
	return slices.Contains(found, f)
}

func (n nameFormatter) formatFunctionName(f *catalog.Function) string {
	return n.qualifyName(n.isFunctionVisible(f), f.Schema, f.Name)
}

func (n nameFormatter) formatSignature(name string, args []types.T) string {
	return name + "(" + strings.Join(mapSlice(args, n.formatTypeName), ",") + ")"
}

// isTypeVisible reports whether the unqualified name of typeOwner, an enum, a domain or a relation, resolves to its
// type.
func (n nameFormatter) isTypeVisible(typeOwner catalog.Object) bool {
	found, err := n.ResolveType("", catalog.GetName(typeOwner))
	return err == nil && n.Catalog.FindContainingObject(found.DeclaredOID()) == typeOwner
}

// formatTypeName formats t as format_type does.
func (n nameFormatter) formatTypeName(t types.T) string {
	isArray := t.IsArray() && t.Domain == 0
	oid := chooseValue(isArray, t.Element(), t).DeclaredOID()
	typeOwner := n.Catalog.FindContainingObject(oid)
	if typeOwner == nil || oid < catalog.FirstUserOID {
		return n.formatBuiltinType(t)
	}
	return n.qualifyName(n.isTypeVisible(typeOwner), catalog.GetSchemaOID(typeOwner),
		catalog.GetName(typeOwner)) + includeIf(isArray, "[]")
}

// formatBuiltinType returns the name of t. Unless that is a keyword, it is quoted like any other name.
func (n nameFormatter) formatBuiltinType(t types.T) string {
	text, name := t.String(), chooseValue(t.IsArray() && t.SQLName == "", t.Element(), t).Name
	if suffix, ok := strings.CutPrefix(text, name); ok && n.QuotesAllNames && ident.Quote(name) == name &&
		(suffix == "" || suffix == "[]") {
		return n.QuoteName(name) + suffix
	}
	return text
}

// FormatTypeName returns a type's name as format_type does.
func FormatTypeName(resolver *catalog.NameResolver, t types.T) string {
	return nameFormatter{resolver}.formatTypeName(t)
}

// FormatCastType is like [FormatTypeName] for a cast, in which the word character alone would mean character(1).
func FormatCastType(resolver *catalog.NameResolver, t types.T) string {
	if t.Domain == 0 && t.Mod == types.NoMod && chooseValue(t.IsArray(), t.Element(), t).Is(types.Bpchar) {
		return resolver.QuoteName(types.Bpchar.Name) + includeIf(t.IsArray(), "[]")
	}
	return FormatTypeName(resolver, t)
}

// FormatConstant returns a text that is read back as the same value of type t under any DateStyle, IntervalStyle
// and TimeZone. It qualifies the names that path would not find.
func FormatConstant(resolver *catalog.NameResolver, t types.T, value types.Value) string {
	env := types.NewDefaultEnv()
	env.Objects = nameFormatter{resolver}
	return t.FormatText(value, env)
}

// formatTypeByOID formats the type oid with the modifier mod, and reports whether the type exists.
func (n nameFormatter) formatTypeByOID(oid catalog.OID, mod int32) (string, bool) {
	t, ok := n.Catalog.FindType(oid)
	if !ok {
		return "", false
	}
	return n.formatTypeName(chooseValue(t.Domain == 0, t.WithMod(mod), t)), true
}

func getRoleName(cluster *catalog.Catalog, oid catalog.OID) string {
	if role := cluster.FindRole(oid); role != nil {
		return role.Name
	}
	return fmt.Sprintf("unknown (OID=%d)", oid)
}

// NewRefDescriber returns a function that describes a Ref for error messages, such as "column a of table t".
func NewRefDescriber(resolver *catalog.NameResolver) func(catalog.Ref) string {
	return nameFormatter{resolver}.describeRef
}

func (n nameFormatter) describeRef(ref catalog.Ref) string {
	switch o := n.Catalog.FindContainingObject(ref.OID).(type) {
	case *catalog.Table:
		return n.describeTableRef(o, ref)
	case *catalog.Function:
		return "function " + n.formatSignature(n.formatFunctionName(o), o.ArgTypes())
	case *catalog.Enum:
		return "type " + n.formatTypeName(o.Type())
	case *catalog.Domain:
		return includeIf(ref.OID != o.OID, "a constraint on ") + "type " + n.formatTypeName(o.Type())
	default:
		return catalog.GetKindName(o) + " " + catalog.GetName(o)
	}
}

func (n nameFormatter) describeTableRef(t *catalog.Table, ref catalog.Ref) string {
	tableDescription := t.Kind.String() + " " + n.formatTableName(t)
	if ref.Attr != catalog.WholeObject {
		return "column " + t.Columns[ref.Attr].Name + " of " + tableDescription
	}
	for _, column := range t.Columns {
		if column.DefaultOID == ref.OID {
			return "default value for column " + column.Name + " of " + tableDescription
		}
	}
	for _, k := range listConstraints(t) {
		if k.oid == ref.OID || k.index != nil && k.index.OID == ref.OID {
			return "constraint " + k.name + " on " + tableDescription
		}
	}
	if _, index := n.Catalog.FindIndex(ref.OID); index != nil {
		return "index " + n.formatRelationName(t.Schema, index.Name)
	}
	return tableDescription
}

// includeIf returns text if condition is true, and otherwise "".
func includeIf(condition bool, text string) string { return chooseValue(condition, text, "") }

func chooseValue[T any](condition bool, a, b T) T {
	if condition {
		return a
	}
	return b
}

func mapSlice[A, B any](list []A, f func(A) B) []B {
	result := make([]B, len(list))
	for i, a := range list {
		result[i] = f(a)
	}
	return result
}
