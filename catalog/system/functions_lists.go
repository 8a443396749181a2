package system

import (
	"strings"
	"sync"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// registerListFunctions registers the functions that expand or build the arrays in catalog columns.
func registerListFunctions() {
	newField := func(name string, t types.T) types.Field { return types.Field{Name: name, Type: t} }
	registerFunction("acldefault", getArrayType(types.ACLItem), newSignatures(types.Char, types.Oid), evalACLDefault)
	registerSetFunction(function.NewSignature("aclexplode", types.Record, getArrayType(types.ACLItem)),
		[]types.Field{newField("grantor", types.Oid), newField("grantee", types.Oid),
			newField("privilege_type", types.Text), newField("is_grantable", types.Bool)}, evalACLExplode)
	registerSetFunction(function.NewSignature("pg_options_to_table", types.Record, getArrayType(types.Text)),
		[]types.Field{newField("option_name", types.Text), newField("option_value", types.Text)},
		newElementExpander(func(option types.Value, _ int) []types.Value {
			name, value, found := strings.Cut(option.Str, "=")
			return []types.Value{types.NewStringValue(name), {Null: !found, Str: value}}
		}))
	for _, arrayType := range []types.T{
		types.Int2Vector, types.OidVector, getArrayType(types.Int2), getArrayType(types.Int4), getArrayType(types.Oid),
		getArrayType(types.Text),
	} {
		registerSetFunction(function.NewSignature("_pg_expandarray", types.Record, arrayType),
			[]types.Field{newField("x", arrayType.Element()), newField("n", types.Int4)},
			newElementExpander(func(element types.Value, i int) []types.Value {
				return []types.Value{element, types.NewIntValue(int64(i + 1))}
			}))
	}
	registerSetFunction(function.NewSignature("pg_get_keywords", types.Record),
		[]types.Field{
			newField("word", types.Text), newField("catcode", types.Char), newField("barelabel", types.Bool),
			newField("catdesc", types.Text), newField("baredesc", types.Text),
		},
		func(catalogCall) ([][]types.Value, error) { return getKeywordRows(), nil })
	// A table that is not a partition has no ancestor rows, not even for itself.
	registerSetFunction(function.NewSignature("pg_partition_ancestors", types.RegClass, types.RegClass),
		[]types.Field{newField("relid", types.RegClass)},
		func(catalogCall) ([][]types.Value, error) { return nil, nil })
}

func newElementExpander(row func(element types.Value, i int) []types.Value) func(catalogCall) ([][]types.Value, error) {
	return func(c catalogCall) (rows [][]types.Value, err error) {
		array := types.ReadArray(c.getTextArg(0))
		for i := range array.Len() {
			rows = append(rows, row(array.GetValue(i), i))
		}
		return rows, nil
	}
}

var getKeywordRows = sync.OnceValue(func() [][]types.Value {
	descriptions := map[ident.KeywordClass]string{
		ident.Unreserved: "unreserved", ident.ColumnName: "unreserved (cannot be function or type name)",
		ident.TypeFunctionName: "reserved (can be function or type name)", ident.Reserved: "reserved",
	}
	return mapSlice(parser.ListKeywords(), func(word string) []types.Value {
		stmt, err := parser.ParseSingleStatement("SELECT 1 " + word)
		class, bare := ident.ClassifyKeyword(word),
			err == nil && stmt.Node.GetSelectStmt().TargetList[0].GetResTarget().Name == word
		return []types.Value{
			types.NewStringValue(word), types.NewIntValue(int64(class)), types.NewBoolValue(bare),
			types.NewStringValue(descriptions[class]),
			types.NewStringValue(chooseValue(bare, "can be bare label", "requires AS")),
		}
	})
})
