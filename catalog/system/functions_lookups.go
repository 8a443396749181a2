package system

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// registerLookupFunctions registers the functions that look up objects and their comments.
func registerLookupFunctions() {
	oid := newSignatures(types.Oid)
	for _, t := range []types.T{
		types.RegClass, types.RegType, types.RegProc, types.RegProcedure, types.RegNamespace, types.RegRole,
	} {
		registerFunction("to_"+t.Name, t, newSignatures(types.Text), func(c catalogCall) (types.Value, error) {
			found, err := c.resolveObjectArg(0, t)
			if err != nil && !pgerr.HasCode(err, pgerr.InsufficientPrivilege) {
				return types.Null, nil
			}
			return types.NewIntValue(int64(found)), err
		})
	}
	registerFunction("pg_get_userbyid", types.Name, oid, func(c catalogCall) (types.Value, error) {
		return types.NewStringValue(getRoleName(c.Cluster, c.getOIDArg(0))), nil
	})
	registerFunction("pg_get_serial_sequence", types.Text, newSignatures(types.Text, types.Text), evalSerialSequence)
	registerTextFunction("obj_description", oid.withOptionalArgs(types.Name), func(c catalogCall) string {
		return c.findComment(c.Catalog, 0, 1)
	})
	registerTextFunction("shobj_description", newSignatures(types.Oid, types.Name), func(c catalogCall) string {
		return c.findComment(c.Cluster, 0, 1)
	})
	registerTextFunction("col_description", newSignatures(types.Oid, types.Int4), func(c catalogCall) string {
		return c.findComment(c.Catalog, int(c.args[1].Int), len(c.args))
	})

	registerPredicate := func(name string, arg types.T, predicate func(catalogCall) (result, known bool)) {
		registerFunction(name, types.Bool, newSignatures(arg), func(c catalogCall) (types.Value, error) {
			result, known := predicate(c)
			return chooseValue(known, types.NewBoolValue(result), types.Null), nil
		})
	}
	registerPredicate("pg_table_is_visible", types.Oid, func(c catalogCall) (bool, bool) {
		schema, name, ok := c.findRelationName(c.getOIDArg(0))
		return ok && c.isRelationVisible(schema, name), ok
	})
	registerPredicate("pg_function_is_visible", types.Oid, func(c catalogCall) (bool, bool) {
		f := c.findAnyFunction(c.getOIDArg(0))
		return f != nil && (f.Schema == catalog.SystemSchema || c.isFunctionVisible(f)), f != nil
	})
	registerPredicate("pg_type_is_visible", types.Oid, evalTypeIsVisible)
	for _, kind := range []string{"collation", "operator", "opclass", "opfamily", "conversion", "statistics_obj"} {
		registerPredicate("pg_"+kind+"_is_visible", types.Oid, func(c catalogCall) (bool, bool) {
			return true, c.getOIDArg(0) < catalog.FirstUserOID
		})
	}
	registerPredicate("pg_relation_is_publishable", types.RegClass, func(c catalogCall) (bool, bool) {
		return false, c.Catalog.FindTable(c.getOIDArg(0)) != nil
	})
	registerPredicate("pg_is_other_temp_schema", types.Oid, func(c catalogCall) (bool, bool) {
		s := c.Catalog.FindSchema(c.getOIDArg(0))
		return s != nil && s.Temporary && s != c.TempSchema(), true
	})
	registerFunction("pg_my_temp_schema", types.Oid, newSignatures(), func(c catalogCall) (types.Value, error) {
		return types.NewIntValue(int64(cmp.Or(c.TempSchema(), &catalog.Schema{}).OID)), nil
	})
	registerPredicate("row_security_active", types.Oid, func(catalogCall) (bool, bool) { return false, true })
	registerPredicate("row_security_active", types.Text, func(catalogCall) (bool, bool) { return false, true })
	registerFunction("pg_partition_root", types.RegClass, newSignatures(types.RegClass),
		func(catalogCall) (types.Value, error) { return types.Null, nil })
	// per-index scan counts are not tracked
	registerFunction("pg_stat_get_numscans", types.Int8, oid, func(catalogCall) (types.Value, error) {
		return types.Null, nil
	})
	registerFunction("pg_get_replica_identity_index", types.RegClass, newSignatures(types.RegClass),
		evalReplicaIdentityIndex)
	registerFunction("pg_sequence_last_value", types.Int8, newSignatures(types.RegClass), evalSequenceLastValue)
	registerFunction("_pg_truetypid", types.Oid, newSignatures(types.Record, types.Record),
		newTrueTypeEvaluator("atttypid", "typbasetype"))
	registerFunction("_pg_truetypmod", types.Int4, newSignatures(types.Record, types.Record),
		newTrueTypeEvaluator("atttypmod", "typtypmod"))
	registerFunction("pg_index_column_has_property", types.Bool, newSignatures(types.RegClass, types.Int4, types.Text),
		evalIndexColumnProperty)
	registerFunction("pg_tablespace_location", types.Text, oid, func(catalogCall) (types.Value, error) {
		return types.NewStringValue(""), nil
	})
	registerFunction("pg_encoding_to_char", types.Name, newSignatures(types.Int4),
		func(c catalogCall) (types.Value, error) {
			return types.NewStringValue(includeIf(c.args[0].Int == encodingUTF8, "UTF8")), nil
		})
	registerFunction("pg_encoding_max_length", types.Int4, newSignatures(types.Int4),
		func(c catalogCall) (types.Value, error) {
			return chooseValue(c.args[0].Int == encodingUTF8, types.NewIntValue(maxCharacterBytes), types.Null), nil
		})
	registerFunction("pg_char_to_encoding", types.Int4, newSignatures(types.Name),
		func(c catalogCall) (types.Value, error) {
			return types.NewIntValue(chooseValue[int64](strings.EqualFold(strings.ReplaceAll(c.getTextArg(0), "-", ""),
				"UTF8"), encodingUTF8, -1)), nil
		})
	for name, getProperty := range map[string]func(typeDescription) *int32{
		"_pg_char_max_length":    func(f typeDescription) *int32 { return f.CharacterMaximumLength },
		"_pg_char_octet_length":  func(f typeDescription) *int32 { return f.CharacterOctetLength },
		"_pg_numeric_precision":  func(f typeDescription) *int32 { return f.NumericPrecision },
		"_pg_numeric_scale":      func(f typeDescription) *int32 { return f.NumericScale },
		"_pg_datetime_precision": func(f typeDescription) *int32 { return f.DatetimePrecision },
	} {
		registerFunction(name, types.Int4, newSignatures(types.Oid, types.Int4),
			func(c catalogCall) (types.Value, error) {
				if t, ok := c.Catalog.FindType(c.getOIDArg(0)); ok {
					if value := getProperty(decodeTypeModifier(t.WithMod(int32(c.args[1].Int)))); value != nil {
						return types.NewIntValue(int64(*value)), nil
					}
				}
				return types.Null, nil
			})
	}
}

// findComment returns the comment on the object whose OID is argument 0, or on its column columnNumber if that is not
// zero. If argument classArg exists, it names the system catalog that must contain the object.
func (c catalogCall) findComment(source *catalog.Catalog, columnNumber, classArg int) string {
	for _, row := range listComments(source.FindContainingObject(c.getOIDArg(0))) {
		if row.ObjOID == c.getOIDArg(0) && row.ObjSubID == columnNumber &&
			(classArg == len(c.args) || c.Catalog.FindTable(row.ClassOID).Name == c.getTextArg(classArg)) {
			return row.Description
		}
	}
	return ""
}

func evalTypeIsVisible(c catalogCall) (visible, known bool) {
	if _, known = c.Catalog.FindType(c.getOIDArg(0)); known && c.getOIDArg(0) >= catalog.FirstUserOID {
		return c.isTypeVisible(c.Catalog.FindContainingObject(c.getOIDArg(0))), true
	}
	return true, known
}

func evalSerialSequence(c catalogCall) (types.Value, error) {
	oid, err := c.resolveObjectArg(0, types.RegClass)
	t := c.Catalog.FindTable(oid)
	if t == nil {
		return types.Null, err
	}
	attr, err := resolveColumn(t, c.getTextArg(1))
	for _, sequence := range c.Catalog.ListOwnedSequences(t.OID) {
		if err == nil && sequence.Sequence.OwnedAttr == attr {
			return types.NewStringValue(quoteQualifiedName(c.getSchemaName(sequence.Schema), sequence.Name)), nil
		}
	}
	return types.Null, err
}

func resolveColumn(t *catalog.Table, name string) (catalog.Attr, error) {
	attr, ok := t.FindAttr(name)
	if !ok {
		return 0, pgerr.New(pgerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, t.Name)
	}
	return attr, nil
}

func evalIndexColumnProperty(c catalogCall) (types.Value, error) {
	_, index := c.Catalog.FindIndex(c.getOIDArg(0))
	key := int(c.args[1].Int) - 1
	if index == nil || key < 0 || key >= len(index.Attrs) {
		return types.Null, nil
	}
	order, ordered := getKeyOrder(index, key), index.Method == ""
	hasProperty, known := map[string]bool{
		"asc": !order.Descending, "desc": order.Descending, "nulls_first": order.NullsFirst,
		"nulls_last": !order.NullsFirst, "orderable": true,
	}[strings.ToLower(c.getTextArg(2))]
	return chooseValue(known, types.NewBoolValue(hasProperty && ordered), types.Null), nil
}

func evalReplicaIdentityIndex(c catalogCall) (types.Value, error) {
	if t := c.Catalog.FindTable(c.getOIDArg(0)); t != nil {
		for _, index := range t.Indexes {
			if index.Primary {
				return types.NewIntValue(int64(index.OID)), nil
			}
		}
	}
	return types.Null, nil
}

func evalSequenceLastValue(c catalogCall) (types.Value, error) {
	sequence := c.Catalog.FindTable(c.getOIDArg(0))
	switch {
	case sequence == nil || sequence.Kind != catalog.KindSequence:
		return types.Null, pgerr.New(pgerr.WrongObjectType,
			"the relation with OID %d is not a sequence", c.getOIDArg(0))
	case !c.UserAuthority().HasAnyPrivilege(sequence, catalog.Select|catalog.Usage):
		return types.Null, c.UserAuthority().RequirePrivilege(sequence, catalog.Select)
	}
	state, err := c.host.ReadSequenceState(sequence)
	return chooseValue(state.IsCalled, types.NewIntValue(state.LastValue), types.Null), err
}

// newTrueTypeEvaluator returns a function of a pg_attribute row and a pg_type row. It returns domainField of the second
// if the type is a domain, and otherwise columnField of the first.
func newTrueTypeEvaluator(columnField, domainField string) func(catalogCall) (types.Value, error) {
	return func(c catalogCall) (types.Value, error) {
		switch kind, err := c.getIntegerField(1, "typtype"); {
		case err != nil:
			return types.Null, err
		case kind.Int == 'd':
			return c.getIntegerField(1, domainField)
		}
		return c.getIntegerField(0, columnField)
	}
}

// getIntegerField returns the integer field called name of the record at argument index arg.
func (c catalogCall) getIntegerField(arg int, name string) (types.Value, error) {
	fieldIndex := slices.IndexFunc(c.argTypes[arg].Fields, func(f types.Field) bool { return f.Name == name })
	for t, value := range types.IterateRecordFields(c.argTypes[arg], c.getTextArg(arg)) {
		if fieldIndex == 0 && t.Layout == types.LayoutInt {
			return value, nil
		}
		fieldIndex--
	}
	return types.Null, pgerr.New(pgerr.DatatypeMismatch, `argument %d must be a row with the field "%s"`, arg+1, name)
}
