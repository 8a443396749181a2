package deparse

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/types"
)

func (p *printer) convertReference(ref *pg.ColumnRef) *expr {
	reference := p.resolution.References[int(ref.Location)]
	if reference.Column == nil {
		return p.applyIndirection(p.newParameter(reference.Parameter, reference.Type), reference.Indirection)
	}
	return p.applyIndirection(&expr{kind: kindColumn, t: reference.Type, column: reference.Column},
		reference.Indirection)
}

// newParameter returns a reference to the function's input parameter at index.
func (p *printer) newParameter(index int, t types.T) *expr {
	inputs := slices.DeleteFunc(slices.Clone(p.function.Params), func(parameter catalog.Param) bool {
		return !parameter.IsInput()
	})
	name := inputs[index].Name
	t = selectValue(inputs[index].Type.Domain != 0, inputs[index].Type, t)
	switch {
	case name == "" || p.scope.isAliasTaken(p.function.Name):
		return newExpr(kindDelimited, t, "$"+strconv.Itoa(index+1))
	case p.scope.hasEntries() || len(p.filters) > 0:
		return newExpr(kindDelimited, t, p.quoteName(p.function.Name)+"."+p.quoteName(name))
	}
	return newExpr(kindDelimited, t, p.quoteName(name))
}

func (e *expr) isWholeRow() bool { return e.kind == kindColumn && e.column.Name == "" }

// labelWholeRow appends a cast to a whole-row reference, which a list would otherwise expand as a star.
func (p *printer) labelWholeRow(e *expr) *expr {
	if !e.isWholeRow() {
		return e
	}
	t := types.Record
	if e.t.RowTypeOID != 0 {
		t = e.t
	} else if entry := e.column.Entry; p.isOutputRowType(entry.Table) && entry.AliasCount == 0 &&
		len(entry.Columns) == len(entry.Table.ListAttrs()) {
		t = entry.Table.Type() // the binder types the row as a record once a column has been renamed
	}
	return newExpr(kindDelimited, e.t, e, "::"+p.formatType(t))
}

// isOutputRowType reports whether a column of the view being printed has the row type of table, or an array of it.
// table may be nil.
func (p *printer) isOutputRowType(table *catalog.Table) bool {
	return table != nil && slices.ContainsFunc(p.outputTypes, func(t types.T) bool {
		return getElementType(t).DeclaredOID() == table.RowType
	})
}

// getLeadingSteps returns the first field selection of indirection, or the subscripts that precede it.
func getLeadingSteps(indirection []*pg.Node) []*pg.Node {
	count := slices.IndexFunc(indirection, func(node *pg.Node) bool { return node.GetAIndices() == nil })
	if count < 0 {
		return indirection
	}
	return indirection[:max(count, 1)]
}

// applyIndirection applies field selections and subscripts to e. A final star is left to the caller.
func (p *printer) applyIndirection(e *expr, indirection []*pg.Node) *expr {
	for len(indirection) > 0 && indirection[0].GetAStar() == nil {
		steps := getLeadingSteps(indirection)
		switch {
		case steps[0].GetAIndices() == nil:
			name := p.resolution.GetFieldName(e.getStoredType(), steps[0].GetString_().Sval)
			e = p.selectField(e, name,
				requireValue(bind.DeriveIndirectionType(e.getStoredType(), []*pg.Node{pg.MakeStrNode(name)})))
		case e.t.Is(types.Name):
			e = p.applySubscripts(e, steps, types.Char)
		default:
			e = p.applySubscripts(e, steps, requireValue(bind.DeriveIndirectionType(e.t, steps)))
		}
		indirection = indirection[len(steps):]
	}
	return e
}

// getStoredType returns the type of e with the field names that the binder uses.
func (e *expr) getStoredType() types.T {
	return selectValue(e.storedType.Def != nil, e.storedType, e.t)
}

// selectField returns the field of record that has the given name in [expr.getStoredType], and the type t.
func (p *printer) selectField(record *expr, name string, t types.T) *expr {
	if record.isWholeRow() {
		columns := record.column.Entry.Columns
		if index := slices.IndexFunc(columns,
			func(column *bind.EntryColumn) bool { return column.Name == name }); index >= 0 {
			return &expr{kind: kindColumn, t: t, column: columns[index]}
		}
	}
	if record.storedType.Def != nil {
		name = record.t.Fields[slices.IndexFunc(record.storedType.Fields,
			func(field types.Field) bool { return field.Name == name })].Name
	}
	if record.kind == kindField || record.kind == kindSubscript {
		return newExpr(kindField, t, record, "."+p.quoteName(name))
	}
	return newExpr(kindField, t, "(", record, ")."+p.quoteName(name))
}

func (p *printer) applySubscripts(container *expr, subscripts []*pg.Node, t types.T) *expr {
	parts := p.convertSubscripts(subscripts, container.t)
	if container.kind == kindColumn || container.kind == kindField {
		return newExpr(kindSubscript, t, container, parts)
	}
	return newExpr(kindSubscript, t, "(", container, ")", parts)
}

// convertSubscripts converts consecutive subscripts of a value of type containerType.
func (p *printer) convertSubscripts(subscripts []*pg.Node, containerType types.T) (parts []part) {
	convertBound := func(node *pg.Node) part {
		if node == nil {
			return part{}
		}
		e := p.convertExpr(node)
		if containerType.Is(types.JSONB) {
			return newUncastPart(p.resolveUnknown(e))
		}
		return newUncastPart(p.coerce(e, types.Int4))
	}
	hasSlice := slices.ContainsFunc(subscripts, func(node *pg.Node) bool { return node.GetAIndices().IsSlice })
	for _, node := range subscripts {
		var lower []part
		if node.GetAIndices().IsSlice {
			lower = buildParts(convertBound(node.GetAIndices().Lidx), ":")
		} else if hasSlice {
			lower = buildParts("1:")
		}
		parts = append(parts, buildParts("[", lower, convertBound(node.GetAIndices().Uidx), "]")...)
	}
	return parts
}

// getColumnName returns the name under which column is printed.
func (p *printer) getColumnName(column *bind.EntryColumn) string {
	if names := p.entries[column.Entry]; names != nil && p.findFilter(column.Entry) == nil {
		if name, ok := names.columnNames[column]; ok {
			return name
		}
	}
	return getCurrentName(column)
}

// getCurrentName returns the name that column has in the catalog or, if it is no column of a relation, in the text.
func getCurrentName(column *bind.EntryColumn) string {
	if column.Attr >= 0 {
		return column.Entry.Table.Columns[column.Attr].Name
	}
	return column.Name
}

func isAnonymousJoin(entry *bind.RangeEntry) bool { return entry.Left != nil && entry.Name == "" }

// writeColumn writes a column reference. It is qualified if isQualified is set or a bare name cannot express it.
func (p *printer) writeColumn(column *bind.EntryColumn, isQualified bool) {
	entry, name := column.Entry, p.getColumnName(column)
	if entry.Table != nil && entry.Table.OID == 0 { // the value in a domain's check
		p.write("VALUE")
		return
	}
	if len(p.filters) > 0 {
		isQualified = p.needsQualifierInFilter(entry)
	} else if p.entries[entry] == nil && entry.Step != nil {
		isQualified = true
	}
	if (isQualified || name == "") && !isAnonymousJoin(entry) {
		p.writeQualifier(entry)
		p.write(".")
	}
	p.write(selectValue(name == "", "*", p.quoteName(name)))
}

// writeQualifier writes the alias of entry, or the association path that leads to it.
func (p *printer) writeQualifier(entry *bind.RangeEntry) {
	switch filter, names := p.findFilter(entry), p.entries[entry]; {
	case filter != nil:
		p.write(p.quoteName(filter.targetName))
	case names != nil:
		p.write(p.quoteName(names.alias))
	case entry.Step != nil:
		p.writeAssociationPath(entry)
	default:
		p.write(p.quoteName(entry.Name))
	}
}
