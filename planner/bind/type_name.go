package bind

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// ResolveTypeName resolves a type name, including its modifier.
func ResolveTypeName(env *Env, name *pg.TypeName) (_ types.T, err error) {
	defer catchError(&err)
	return newBinder(env, &parser.Extensions{}).resolveTypeName(name), nil
}

func (b *binder) resolveTypeName(n *pg.TypeName) types.T {
	pos, names := int(n.Location), parser.ExtractStrings(n.Names)
	if n.PctType {
		return b.env.resolveColumnType(names, pos)
	}
	t := b.lookupType(names, pos)
	if t.Domain != 0 && len(n.ArrayBounds) > 0 {
		throwError(pgerr.NewUnsupported("an array of a domain").WithPosition(pos))
	}
	if len(n.Typmods) > 0 {
		t = applyTypeModifier(t, mapSlice(n.Typmods, func(node *pg.Node) int32 { return parseModifierArg(node, pos) }),
			pos)
	}
	if len(n.ArrayBounds) > 0 {
		array, ok := t.GetArrayType()
		if !ok {
			throwErrorAt(pos, pgerr.UndefinedObject, `type "%s[]" does not exist`, t)
		}
		return array
	}
	return t
}

// unsupportedTypes are PostgreSQL's built-in types that Coppice does not have.
const unsupportedTypes = " bit varbit money xml inet cidr macaddr macaddr8 point line lseg box path polygon circle tsvector tsquery " +
	"int4range int8range numrange daterange tsrange tstzrange int4multirange int8multirange nummultirange datemultirange tsmultirange " +
	"tstzmultirange anyrange anymultirange pg_lsn tid xid8 refcursor trigger event_trigger cstring internal "

// typeAliases holds HANA's name for varchar, and the base types of the domains in information_schema, by schema and
// name.
var typeAliases = map[[2]string]types.T{
	{"", "nvarchar"}: types.Varchar,
	{"information_schema", "cardinal_number"}: types.Int4,
	{"information_schema", "character_data"}:  types.Varchar,
	{"information_schema", "sql_identifier"}:  types.Name,
	{"information_schema", "time_stamp"}:      types.TimestampTZ,
	{"information_schema", "yes_or_no"}:       types.Varchar,
}

func (b *binder) lookupType(names []string, pos int) types.T {
	if resolved, ok := b.sourceText.findResolvedName(catalog.ResolvedType, pos); ok {
		if t, ok := b.env.Resolver.Catalog.FindType(resolved.Object); ok {
			return t
		}
	}
	schema, name := b.env.splitName(names, pos)
	if t, ok := types.LookupByName(name); ok && (schema == "pg_catalog" || schema == "" && b.sourceText.stored != nil) {
		return t
	}
	t, err := b.env.Resolver.ResolveType(schema, name)
	switch {
	case err == nil:
		if t.DeclaredOID() >= catalog.FirstUserOID {
			b.definitionRecorder.recordName(b.sourceText, pos,
				catalog.ResolvedName{Kind: catalog.ResolvedType, Object: t.DeclaredOID()})
		}
		return t
	case typeAliases[[2]string{schema, name}].Def != nil:
		return typeAliases[[2]string{schema, name}]
	case strings.Contains(unsupportedTypes, " "+name+" "):
		err = pgerr.NewUnsupported("type %s", name)
	default:
		if table, _ := b.env.Resolver.ResolveTable(schema, name); table != nil && table.Kind == catalog.KindSystem {
			return table.Type()
		}
	}
	throwIfError(err, pos)
	return t
}

// splitName splits [[database.]schema.]name, and rejects a reference to another database.
func (env *Env) splitName(names []string, pos int) (schema, name string) {
	switch n := len(names); {
	case n == 1:
		return "", names[0]
	case n > 3:
		throwErrorAt(pos, pgerr.SyntaxError, "improper qualified name (too many dotted names): %s",
			strings.Join(names, "."))
	case n == 3 && names[0] != env.getDatabaseName():
		throwError(pgerr.NewUnsupported(`a reference to the other database "%s"`, names[0]).WithPosition(pos))
	}
	return names[len(names)-2], names[len(names)-1]
}

// resolveColumnType resolves table.column%TYPE.
func (env *Env) resolveColumnType(names []string, pos int) types.T {
	schema, name := env.splitName(names[:len(names)-1], pos)
	table, err := env.Resolver.ResolveTable(schema, name)
	throwIfError(err, pos)
	attr, ok := table.FindAttr(names[len(names)-1])
	if !ok {
		throwErrorAt(pos, pgerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`,
			names[len(names)-1], name)
	}
	return table.Columns[attr].Type
}

func parseModifierArg(node *pg.Node, pos int) int32 {
	c := node.GetAConst()
	if c.GetIval() != nil {
		return c.GetIval().Ival
	}
	i, err := strconv.ParseInt(c.GetSval().GetSval(), 10, 32)
	if err != nil {
		throwErrorAt(pos, pgerr.InvalidTextRepresentation, "type modifiers must be integers")
	}
	return int32(i)
}

func applyTypeModifier(t types.T, args []int32, pos int) types.T {
	codec, ok := t.Codec.(types.ModifierCodec)
	if !ok || t.Domain != 0 {
		throwErrorAt(pos, pgerr.SyntaxError, `type modifier is not allowed for type "%s"`, t.Name)
	}
	mod, err := codec.EncodeModifier(t, args)
	throwIfError(err, pos)
	return t.WithMod(mod)
}
