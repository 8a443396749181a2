package system

import (
	"slices"
	"strings"
	"sync"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

type typeRow struct {
	OID, TypNamespace, TypOwner, TypRelID, TypElem, TypArray, TypBaseType catalog.OID
	TypInput, TypOutput, TypReceive, TypSend, TypCollation                catalog.OID
	TypDefault                                                            func(Host) string
	TypTypMod                                                             int32
	TypName, TypDefaultBin                                                string
	TypLen                                                                int16
	TypByVal, TypIsPreferred, TypIsDefined, TypNotNull                    bool
	TypType, TypCategory, TypDelim, TypAlign, TypStorage                  byte
	TypACL                                                                []string
}

func newTypeRow(t types.T, schema, owner catalog.OID) typeRow {
	row := typeRow{
		OID: t.OID, TypName: t.Name, TypNamespace: schema, TypOwner: owner, TypLen: t.Size, TypTypMod: types.NoMod,
		TypByVal: t.IsPassedByValue(),
		TypType:  'b', TypCategory: byte(t.Category), TypIsPreferred: t.Preferred, TypIsDefined: true, TypDelim: ',',
		TypInput: getIOFunctionOID(t, "in"), TypOutput: getIOFunctionOID(t, "out"),
		TypReceive: getIOFunctionOID(t, "recv"), TypSend: getIOFunctionOID(t, "send"),
		TypAlign: t.Alignment(), TypStorage: t.StorageStrategy(), TypCollation: getCollationOID(t),
	}
	switch {
	case t.Category == types.CategoryEnum:
		row.TypType = 'e'
	case t.Category == types.CategoryPseudo || t.Category == types.CategoryUnknown:
		row.TypType = 'p'
	case t.IsArray():
		row.TypElem = t.Elem.OID
	}
	if t.Array != nil {
		row.TypArray = t.Array.OID
	}
	return row
}

func buildTypeRows(n nameFormatter) []typeRow {
	rows := mapSlice(types.ListBuiltins(), func(t types.T) typeRow {
		return newTypeRow(t, catalog.SystemSchema, catalog.BootstrapRole)
	})
	for enum := range catalog.IterateObjects[*catalog.Enum](n.Catalog) {
		array, _ := enum.Type().GetArrayType()
		row := newTypeRow(enum.Type(), enum.Schema, enum.Owner)
		row.TypACL = n.formatACL(enum.Grants)
		rows = append(rows, row, newTypeRow(array, enum.Schema, enum.Owner))
	}
	for d := range catalog.IterateObjects[*catalog.Domain](n.Catalog) {
		rows = append(rows, n.buildDomainTypeRow(d))
	}
	records, _ := types.Record.GetArrayType()
	row, array := newTypeRow(types.Record, 0, 0), newTypeRow(records, 0, 0)
	row.TypType, row.TypCategory = 'c', 'C'
	row.TypAlign, array.TypAlign = 'd', 'd'
	for t := range n.iterateRelations(catalog.KindTable, catalog.KindView, catalog.KindMaterializedView,
		catalog.KindComposite) {
		row.OID, row.TypName = t.RowType, t.Name
		row.TypNamespace, row.TypOwner = t.Schema, t.Owner
		row.TypRelID, row.TypArray = t.OID, t.RowArrayType
		array.OID, array.TypName = t.RowArrayType, "_"+t.Name
		array.TypNamespace, array.TypOwner = t.Schema, t.Owner
		array.TypElem = t.RowType
		rows = append(rows, row)
		if t.RowArrayType != 0 {
			rows = append(rows, array)
		}
	}
	return rows
}

type enumRow struct {
	OID, EnumTypID catalog.OID
	EnumSortOrder  int
	EnumLabel      string
}

func buildEnumRows(n nameFormatter) (rows []enumRow) {
	for enum := range catalog.IterateObjects[*catalog.Enum](n.Catalog) {
		for i, label := range enum.Labels {
			rows = append(rows, enumRow{firstUnreferencedOID + catalog.OID(len(rows)), enum.OID, i + 1, label.Name})
		}
	}
	return rows
}

type castRow struct {
	OID, CastSource, CastTarget catalog.OID
	CastContext, CastMethod     byte
}

// buildCastRows lists the casts between scalar types. Like PostgreSQL, it omits the explicit and assignment casts to
// and from string types.
func buildCastRows(nameFormatter) (rows []castRow) {
	scalars := slices.DeleteFunc(types.ListBuiltins(), func(t types.T) bool {
		return t.IsArray() || t.Category == types.CategoryPseudo || t.Category == types.CategoryUnknown
	})
	for _, from := range scalars {
		for _, to := range scalars {
			cast, ok := function.FindCast(from, to)
			if ok && !from.Is(to) &&
				(cast.Context == function.Implicit ||
					from.Category != types.CategoryString && to.Category != types.CategoryString) {
				rows = append(rows, castRow{
					firstCastOID + catalog.OID(len(rows)), from.OID, to.OID, "iae"[cast.Context],
					chooseValue[byte](cast.Fn == nil, 'b', 'i'),
				})
			}
		}
	}
	return rows
}

type operatorClassRow struct {
	OID, OpcMethod, OpcNamespace, OpcOwner, OpcInType catalog.OID
	OpcName                                           string
	OpcDefault                                        bool
}

// getOperatorClasses returns the operator classes that a B-tree key may specify. They have no effect, because all text
// uses byte order.
var getOperatorClasses = sync.OnceValue(func() (rows []operatorClassRow) {
	addClass := func(name string, t types.T, isDefault bool) {
		if slices.ContainsFunc(rows, func(row operatorClassRow) bool { return row.OpcName == name+"_ops" }) {
			return
		}
		oid := firstOperatorClassOID + catalog.OID(len(rows))
		rows = append(rows, operatorClassRow{
			oid, FindAccessMethodOID("btree"), catalog.SystemSchema, catalog.BootstrapRole, t.OID,
			name + "_ops", isDefault,
		})
	}
	// These come first, which fixes their OIDs. The classes of all other types derive from their declarations.
	addClass("text", types.Text, true)
	addClass("array", types.AnyArray, true)
	addClass("enum", types.AnyEnum, true)
	addClass("varchar", types.Text, false)
	addClass("text_pattern", types.Text, false)
	addClass("varchar_pattern", types.Text, false)
	addClass("bpchar_pattern", types.Bpchar, false)
	for _, t := range types.ListBuiltins() {
		if t.IsArray() || t.Category == types.CategoryPseudo || !function.IsComparable(t) {
			continue
		}
		addClass(t.Name, t, true)
		for _, class := range t.ExtraClasses {
			if class.Method == "btree" {
				addClass(strings.TrimSuffix(class.FormatName(t), "_ops"), t.OperatorClassType(), class.IsDefault)
			}
		}
	}
	return rows
})

func buildOperatorClassRows(nameFormatter) []operatorClassRow { return getOperatorClasses() }

// findOperatorClassOID returns the OID of the operator class name or, if there is none, of the default class for t.
func findOperatorClassOID(t types.T, name string) catalog.OID {
	defaultName := chooseValue(t.IsArray(), "array",
		chooseValue(t.Category == types.CategoryEnum, "enum", t.Name)) + "_ops"
	found := getOperatorClasses()[0].OID
	for _, class := range getOperatorClasses() {
		if class.OpcName == name {
			return class.OID
		}
		if class.OpcName == defaultName && class.OpcDefault {
			found = class.OID
		}
	}
	return found
}
