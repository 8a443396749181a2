package system

import (
	"iter"
	"math"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// typeDescription holds the information schema columns that describe a data type.
type typeDescription struct {
	DataType, UDTCatalog, UDTSchema, UDTName, IntervalType                   string
	CharacterMaximumLength, CharacterOctetLength                             *int32
	NumericPrecision, NumericPrecisionRadix, NumericScale, DatetimePrecision *int32
}

const (
	// modifierHeader is the offset (VARHDRSZ) that PostgreSQL adds to a length or a precision in a type modifier.
	modifierHeader    = 4
	maxCharacterBytes = 4
	maxFieldBytes     = 1 << 30
	fullTimePrecision = 6
)

var binaryPrecisions = map[catalog.OID]int32{
	types.Int2.OID: 16, types.Int4.OID: 32, types.Int8.OID: 64, types.Float4.OID: 24, types.Float8.OID: 53,
}

func (n nameFormatter) describeType(t types.T) typeDescription {
	f := decodeTypeModifier(t)
	f.DataType, f.UDTCatalog, f.UDTSchema, f.UDTName = t.SQLName, n.getDatabaseName(), "pg_catalog", t.Name
	if t.WireOID() >= catalog.FirstUserOID {
		f.DataType, f.UDTSchema = "USER-DEFINED",
			n.getSchemaName(catalog.GetSchemaOID(n.Catalog.FindContainingObject(t.WireOID())))
	}
	if t.IsArray() {
		f.DataType = "ARRAY"
	}
	return f
}

// decodeTypeModifier returns the length, precision and scale fields for t.
func decodeTypeModifier(t types.T) (f typeDescription) {
	hasModifier := t.Mod != types.NoMod
	switch bits := binaryPrecisions[t.OID]; {
	case bits != 0:
		f.NumericPrecision, f.NumericPrecisionRadix = &bits, new(int32(2))
		f.NumericScale = chooseValue(t.Layout == types.LayoutInt, new(int32), nil)
	case t.Is(types.Numeric):
		f.NumericPrecisionRadix = new(int32(10))
		if hasModifier {
			f.NumericPrecision, f.NumericScale = new((t.Mod-modifierHeader)>>16),
				new((t.Mod-modifierHeader)&math.MaxUint16)
		}
	case t.Is(types.Text) || t.Is(types.Varchar) || t.Is(types.Bpchar):
		f.CharacterOctetLength = new(int32(maxFieldBytes))
		if hasModifier {
			f.CharacterMaximumLength, f.CharacterOctetLength = new(t.Mod-modifierHeader),
				new((t.Mod-modifierHeader)*maxCharacterBytes)
		}
	case t.Is(types.Date):
		f.DatetimePrecision = new(int32)
	case t.Category == types.CategoryDateTime || t.Is(types.Interval):
		f.DatetimePrecision = new(min(t.Mod&math.MaxUint16, fullTimePrecision))
		if fields, ok := strings.CutPrefix(t.String(), "interval "); ok {
			f.IntervalType = strings.ToUpper(fields)
		}
	}
	return f
}

type routineName struct{ SpecificCatalog, SpecificSchema, SpecificName string }

// iterateVisibleRoutines yields the functions that the user owns or may execute.
func (n nameFormatter) iterateVisibleRoutines() iter.Seq2[routineName, *catalog.Function] {
	return func(yield func(routineName, *catalog.Function) bool) {
		for f := range catalog.IterateObjects[*catalog.Function](n.Catalog) {
			name := routineName{n.getDatabaseName(), n.getSchemaName(f.Schema), f.Name + "_" + formatInt(int64(f.OID))}
			if user := n.UserAuthority(); (user.IsOwner(f) || user.HasAnyPrivilege(f, catalog.Execute)) &&
				!yield(name, f) {
				return
			}
		}
	}
}

type routineRow struct {
	routineName
	RoutineCatalog, RoutineSchema, RoutineName, RoutineType, RoutineBody string
	RoutineDefinition                                                    func(Host) string
	DataType, TypeUDTCatalog, TypeUDTSchema, TypeUDTName                 string
	ExternalLanguage, ParameterStyle, SQLDataAccess, SecurityType        string
	IsDeterministic, IsNullCall, SchemaLevelRoutine                      bool
}

func buildRoutineRows(n nameFormatter) (rows []routineRow) {
	for name, f := range n.iterateVisibleRoutines() {
		result := n.describeType(f.Result)
		body := newLazyText(func(p definitionPrinter) string {
			if f.StandardBody {
				return p.FormatBody(f)
			}
			return f.Body.Text
		})
		rows = append(rows, routineRow{
			name, name.SpecificCatalog, name.SpecificSchema, f.Name, chooseValue(f.Procedure, "PROCEDURE", "FUNCTION"),
			chooseValue(f.Language == catalog.LanguageSQL, "SQL", "EXTERNAL"),
			chooseValue(n.UserAuthority().IsOwner(f), body, nil), result.DataType, result.UDTCatalog,
			result.UDTSchema, result.UDTName,
			strings.ToUpper(f.Language), "GENERAL", "MODIFIES", chooseValue(f.SecurityDefiner, "DEFINER", "INVOKER"),
			f.Volatility == function.Immutable, f.Strict, true,
		})
	}
	return rows
}

type parameterRow struct {
	routineName
	OrdinalPosition                                                        int
	ParameterMode, ParameterName, DataType, UDTCatalog, UDTSchema, UDTName string
	IsResult, AsLocator                                                    bool
	ParameterDefault                                                       func(Host) string
}

func buildParameterRows(n nameFormatter) (rows []parameterRow) {
	for name, f := range n.iterateVisibleRoutines() {
		for i, p := range f.Params {
			description := n.describeType(p.Type)
			rows = append(rows, parameterRow{
				name, i + 1, includeIf(p.IsInput(), "IN") + includeIf(p.IsOutput(), "OUT"), p.Name,
				description.DataType, description.UDTCatalog, description.UDTSchema, description.UDTName, false, false,
				chooseValue(p.Default != nil,
					newLazyText(func(printer definitionPrinter) string { return printer.formatParameterDefault(p) }),
					nil),
			})
		}
	}
	return rows
}
