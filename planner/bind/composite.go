package bind

import (
	"math"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

const rowConstructor = "row_construct"

func (b *binder) bindRowExpr(s *scope, n *pg.RowExpr) plan.Expr {
	return b.buildRecord(nil, b.bindExprList(s, n.Args))
}

// buildRecord returns a row constructor over values. If names is nil, the fields are named f1, f2 and so on.
func (b *binder) buildRecord(names []string, values []plan.Expr) plan.Expr {
	values = mapSlice(values, b.resolveUnknown)
	fields := make([]types.Field, len(values))
	for i, value := range values {
		fields[i] = types.Field{Name: "f" + strconv.Itoa(i+1), Type: value.Type()}
		if names != nil {
			fields[i].Name = names[i]
		}
	}
	t := types.NewRecord(fields)
	throwIfError(t.CheckNestedFields(), pgerr.NoPosition)
	return callIntrinsic(rowConstructor, t, values...)
}

func listFieldNames(fields []types.Field) []string {
	return mapSlice(fields, func(f types.Field) string { return f.Name })
}

// getConstructorArgs returns the arguments of record if it is a row constructor.
func getConstructorArgs(record plan.Expr) ([]plan.Expr, bool) {
	if call, ok := record.(*plan.Call); ok && call.Fn.Name == rowConstructor {
		return call.Args, true
	}
	return nil, false
}

func extractField(record plan.Expr, i int) plan.Expr {
	if values, ok := getConstructorArgs(record); ok {
		return values[i]
	}
	return callIntrinsic("row_field", record.Type().Fields[i].Type, record, newIntConst(int64(i), types.Int4))
}

// extractFields returns one expression per field of record. Each of them evaluates record.
func extractFields(record plan.Expr) []plan.Expr {
	fields := make([]plan.Expr, len(record.Type().Fields))
	for i := range fields {
		fields[i] = extractField(record, i)
	}
	return fields
}

// buildWithFields calls build, which must use each field once, with the fields of record, and evaluates record only
// once.
func (b *binder) buildWithFields(record plan.Expr, build func([]plan.Expr) plan.Expr) plan.Expr {
	if values, ok := getConstructorArgs(record); ok {
		return build(values)
	}
	return b.evaluateOnce(record, func(record plan.Expr) plan.Expr { return build(extractFields(record)) })
}

func newNotCompositeError(t types.T, field string) *pgerr.Error {
	return pgerr.New(pgerr.WrongObjectType, "column notation .%s applied to type %s, which is not a composite type",
		field, t)
}

// applyIndirection applies the field selections and subscripts in parts to e. The caller handles a trailing star.
func (b *binder) applyIndirection(s *scope, e plan.Expr, parts []*pg.Node, pos int) plan.Expr {
	for len(parts) > 0 && parts[0].GetAStar() == nil {
		n := slices.IndexFunc(parts, func(part *pg.Node) bool { return part.GetAIndices() == nil })
		switch n {
		case 0:
			e = selectField(e, b.resolveFieldName(e.Type(), parts[0].GetString_().GetSval()), pos)
			n = 1
		case -1:
			e = b.applySubscripts(s, e, parts, pos)
			n = len(parts)
		default:
			e = b.applySubscripts(s, e, parts[:n], pos)
		}
		parts = parts[n:]
	}
	return e
}

// resolveFieldName returns the current name of the field that the text calls name in a value of type t.
// For a relation's row type, it records the column names, so that a stored text follows a rename, and depends on the
// field.
func (b *binder) resolveFieldName(t types.T, name string) string {
	if !t.Is(types.Record) || t.RowTypeOID == 0 {
		return name
	}
	table, ok := b.env.Resolver.Catalog.FindContainingObject(t.RowTypeOID).(*catalog.Table)
	if !ok {
		return name
	}
	b.definitionRecorder.recordRelation(b.sourceText, implicitPos, table)
	name = b.sourceText.getCurrentColumnName(table, name)
	if attr, ok := table.FindAttr(name); ok {
		b.definitionRecorder.recordName(b.sourceText, implicitPos,
			catalog.ResolvedName{Kind: catalog.ResolvedColumn, Object: table.OID, Attr: attr})
	}
	return name
}

func selectField(record plan.Expr, name string, pos int) plan.Expr {
	if !record.Type().Is(types.Record) {
		throwError(newNotCompositeError(record.Type(), name).WithPosition(pos))
	}
	i := slices.Index(listFieldNames(record.Type().Fields), name)
	if i < 0 {
		throwErrorAt(pos, pgerr.UndefinedColumn, `could not identify column "%s" in record data type`, name)
	}
	return extractField(record, i)
}

func (b *binder) applySubscripts(s *scope, e plan.Expr, parts []*pg.Node, pos int) plan.Expr {
	t := e.Type()
	if t.Is(types.JSONB) {
		return b.applyJSONSubscripts(s, e, parts, pos)
	}
	indexes, isSlice := b.bindSubscripts(s, parts)
	switch {
	case t.Is(types.Name) && len(indexes) == 1: // a name is a zero-based array of "char"
		one := newIntConst(1, types.Int4)
		return b.castExpr(b.callBuiltin("substr", pos, e, b.applyOperator("+", pos, indexes[0], one), one),
			types.Char, pos)
	case !t.IsArray():
		throwErrorAt(pos, pgerr.DatatypeMismatch,
			"cannot subscript type %s because it does not support subscripting", t)
	case isSlice:
		return callIntrinsic("array_slice", t, append([]plan.Expr{e}, indexes...)...)
	}
	return callIntrinsic("array_subscript", t.Element(), append([]plan.Expr{e}, indexes...)...)
}

// maxDimensions is PostgreSQL's limit on an array's dimensions.
const maxDimensions = 6

// bindSubscripts binds array subscripts. If any is a slice, each produces a lower and an upper bound.
func (b *binder) bindSubscripts(s *scope, parts []*pg.Node) (indexes []plan.Expr, isSlice bool) {
	if len(parts) > maxDimensions {
		throwError(pgerr.New(pgerr.ProgramLimitExceeded,
			"number of array dimensions (%d) exceeds the maximum allowed (%d)",
			len(parts), maxDimensions))
	}
	bindBound := func(node *pg.Node, omitted int64) plan.Expr {
		if node == nil {
			return newIntConst(omitted, types.Int8)
		}
		index, ok := b.tryCoerce(b.bindExpr(s, node), types.Int4, function.Assignment)
		if !ok {
			throwErrorAt(parser.FindStartLocation(node), pgerr.DatatypeMismatch,
				"array subscript must have type integer")
		}
		return index
	}
	isSlice = slices.ContainsFunc(parts, func(part *pg.Node) bool { return part.GetAIndices().IsSlice })
	for _, part := range parts {
		n := part.GetAIndices()
		if n.IsSlice {
			indexes = append(indexes, bindBound(n.Lidx, math.MinInt64))
		} else if isSlice {
			indexes = append(indexes, newIntConst(1, types.Int4))
		}
		indexes = append(indexes, bindBound(n.Uidx, math.MaxInt64))
	}
	return indexes, isSlice
}

func (b *binder) applyJSONSubscripts(s *scope, e plan.Expr, parts []*pg.Node, pos int) plan.Expr {
	jsonPath := mapSlice(parts, func(part *pg.Node) plan.Expr {
		if part.GetAIndices().IsSlice {
			throwErrorAt(pos, pgerr.DatatypeMismatch, "jsonb subscript does not support slices")
		}
		key := b.resolveUnknown(b.bindExpr(s, part.GetAIndices().Uidx))
		if t := key.Type(); !function.CanCast(t, types.Int4, function.Implicit) &&
			!function.CanCast(t, types.Text, function.Implicit) {
			throwErrorAt(parser.FindStartLocation(part), pgerr.DatatypeMismatch,
				"subscript type %s is not supported", t)
		}
		return b.castExpr(key, types.Text, pos)
	})
	return b.applyOperator("#>", pos, e, b.buildArray(jsonPath, pos))
}

// bindArrayExpr binds ARRAY[...]. If it is the operand of a cast, to is the target type, and each element is cast
// separately.
func (b *binder) bindArrayExpr(s *scope, n *pg.A_ArrayExpr, to types.T) plan.Expr {
	pos := int(n.Location)
	elements := mapSlice(n.Elements, func(node *pg.Node) plan.Expr {
		if inner := node.GetAArrayExpr(); inner != nil {
			return b.bindArrayExpr(s, inner, to)
		}
		return b.bindExpr(s, node)
	})
	if to.Def == nil {
		if len(elements) == 0 {
			throwError(pgerr.New(pgerr.IndeterminateDatatype, "cannot determine type of empty array").WithPosition(pos).
				WithHint("Cast it to the type that you mean, as in ARRAY[]::integer[]."))
		}
		return b.buildArray(elements, pos)
	}
	elementType := to.Element()
	if slices.ContainsFunc(elements, func(e plan.Expr) bool { return e.Type().IsArray() }) {
		elementType = to
	}
	return newArray(to, mapSlice(elements, func(e plan.Expr) plan.Expr { return b.castExpr(e, elementType, pos) }))
}

func newArray(t types.T, elements []plan.Expr) plan.Expr {
	if len(elements) == 0 {
		return &plan.Const{Value: types.NewArrayValue(t.Element()), T: t}
	}
	return callIntrinsic("array_construct", t, elements...)
}

// buildArray returns an array constructor over elements, which may be arrays, coerced to their common type.
func (b *binder) buildArray(elements []plan.Expr, pos int) plan.Expr {
	return newArray(resolveArrayType(b.unifyTypes("ARRAY", elements, pos), pos), elements)
}

func resolveArrayType(elem types.T, pos int) types.T {
	t, ok := elem.GetArrayType()
	if !ok {
		throwErrorAt(pos, pgerr.UndefinedObject, "could not find array type for data type %s", elem)
	}
	return t
}

// resolveRowType resolves a type name, and reports whether it is a relation's row type. In stored text, a row type has
// the columns that the relation had when the text was stored.
func (b *binder) resolveRowType(n *pg.TypeName) (types.T, bool) {
	pos := int(n.Location)
	table := b.findResolvedRelation(pos)
	if table == nil {
		t := b.resolveTypeName(n)
		if table, _ = b.env.Resolver.Catalog.FindContainingObject(t.DeclaredOID()).(*catalog.Table); table == nil ||
			t.IsArray() {
			return t, false
		}
	}
	b.definitionRecorder.recordRelation(b.sourceText, pos, table)
	return deriveRowType(table,
		mapSlice(newTableEntry(table, table.Name, b.sourceText.getColumnNames(pos, table)).columns,
			func(c *column) types.Field {
				b.definitionRecorder.recordName(b.sourceText, implicitPos,
					catalog.ResolvedName{Kind: catalog.ResolvedColumn, Object: table.OID, Attr: c.attr})
				return types.Field{Name: c.name, Type: table.Columns[c.attr].Type}
			})), true
}

// expandedField is a record field that is expanded to a column.
type expandedField struct {
	// index is droppedField for a field that was dropped after the text was stored, which a star would have prevented.
	index int
	name  string
	// recordDependency records that the current definition depends on the field.
	recordDependency func()
}

const droppedField = -1

// listExpandedFields lists the fields of a record of type t at node. In stored text, a relation's row has the fields
// that it had when the text was stored, so that a column added later does not shift the others.
func (b *binder) listExpandedFields(t types.T, names []string, node *pg.Node) (fields []expandedField) {
	var table *catalog.Table
	if t.Def != nil && t.RowTypeOID != 0 {
		table, _ = b.env.Resolver.Catalog.FindContainingObject(t.RowTypeOID).(*catalog.Table)
	}
	if table == nil {
		for i, name := range names {
			fields = append(fields, expandedField{i, name, func() {}})
		}
		return fields
	}
	pos := parser.FindStartLocation(node)
	names = b.sourceText.getColumnNames(pos, table)
	b.definitionRecorder.recordRelation(b.sourceText, pos, table)
	index := 0
	for attr, name := range names {
		if !table.Columns[attr].Dropped {
			fields = append(fields, expandedField{index, name, func() {
				b.definitionRecorder.recordName(b.sourceText, implicitPos,
					catalog.ResolvedName{Kind: catalog.ResolvedColumn, Object: table.OID, Attr: attr})
			}})
			index++
		} else if name != "" {
			fields = append(fields, expandedField{index: droppedField})
		}
	}
	return fields
}

// deriveRowType returns the row type of table if it has exactly these fields, and an anonymous record type otherwise.
// table may be nil.
func deriveRowType(table *catalog.Table, fields []types.Field) types.T {
	anonymous := types.NewRecord(fields)
	if table != nil && table.RowType != 0 {
		if t := table.Type(); t.HasSameShape(anonymous) &&
			slices.Equal(listFieldNames(t.Fields), listFieldNames(fields)) {
			return t
		}
	}
	return anonymous
}

// convertRecord converts between types with the same engine representation, such as two record types or two arrays of
// records.
func (b *binder) convertRecord(e plan.Expr, to types.T, context function.CastContext) (plan.Expr, bool) {
	from, row := e.Type(), to
	if to.IsArray() {
		from, row = from.Element(), to.Element()
	}
	switch {
	case row.Fields == nil, row.RowTypeOID == from.RowTypeOID && from.HasSameShape(row):
		return e, true
	case row.RowTypeOID == 0 && from.HasSameShape(row):
		return plan.RelabelType(e, to), true
	case row.RowTypeOID != 0 && from.RowTypeOID != 0:
		return nil, false
	case to.IsArray() || from.Fields == nil:
		return b.castExpr(b.castExpr(e, types.Text, pgerr.NoPosition), to, pgerr.NoPosition), true
	case len(from.Fields) != len(to.Fields):
		throwError(newCastError(e, to).WithDetail("Input has %d columns, not %d.", len(from.Fields), len(to.Fields)))
	}
	ok := true
	converted := b.buildUnlessNull(e, to, func(values []plan.Expr) plan.Expr {
		fields := make([]plan.Expr, len(values))
		for i, field := range to.Fields {
			value, isCoercible := b.tryCoerce(values[i], field.Type, max(context, getFieldCastContext(values[i])))
			if ok = ok && isCoercible; !ok {
				return e
			}
			fields[i] = b.enforceType(value, field.Type, context == function.Explicit)
		}
		return callIntrinsic(rowConstructor, to, fields...)
	})
	return converted, ok
}

// getFieldCastContext returns the cast context for a record field. A literal or parameter that ROW resolved to text can
// still be cast to any type.
func getFieldCastContext(field plan.Expr) function.CastContext {
	switch field.(type) {
	case *plan.Const, *plan.Param:
		if field.Type().Is(types.Text) {
			return function.Explicit
		}
	}
	return function.Assignment
}

// buildUnlessNull calls build with the fields of record. The result has type t, and is NULL if record is NULL.
func (b *binder) buildUnlessNull(record plan.Expr, t types.T, build func([]plan.Expr) plan.Expr) plan.Expr {
	if values, ok := getConstructorArgs(record); ok {
		return build(values)
	}
	return b.evaluateOnce(record, func(record plan.Expr) plan.Expr {
		return buildConditional(buildIsNull(record, true), plan.NewNull(t), build(extractFields(record)))
	})
}

// castToRow casts the operand of n to the row type to, field by field.
func (b *binder) castToRow(s *scope, n *pg.TypeCast, to types.T) plan.Expr {
	pos := int(n.Location)
	from := b.bindOperand(s, n.Arg)
	if !from.isRow {
		return b.castExpr(from.values[0], to, pos)
	}
	if len(from.values) != len(to.Fields) {
		throwErrorAt(pos, pgerr.CannotCoerce, "cannot cast a record of %d columns to %s", len(from.values),
			getLastName(n.TypeName.Names))
	}
	converted := make([]plan.Expr, len(from.values))
	for i, field := range to.Fields {
		converted[i] = b.castExpr(from.values[i], field.Type, pos)
	}
	return callIntrinsic(rowConstructor, to, converted...)
}
