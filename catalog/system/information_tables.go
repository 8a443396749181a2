package system

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/types"
)

// The information schema lists only the objects that the current user owns or has a privilege on.

// tableName is the qualified name that is embedded in the rows about a relation.
type tableName struct{ TableCatalog, TableSchema, TableName string }

func (n nameFormatter) getDatabaseName() string { return n.Cluster.FindDatabase(n.Database).Name }

func (n nameFormatter) qualifyTableName(t *catalog.Table) tableName {
	return tableName{n.getDatabaseName(), n.getSchemaName(t.Schema), t.Name}
}

// isVisibleToUser reports whether the user owns t, or has any of privileges on t or on one of the columns attrs.
func (n nameFormatter) isVisibleToUser(t *catalog.Table, privileges catalog.Privileges, attrs ...catalog.Attr) bool {
	user := n.UserAuthority()
	return user.IsOwner(t) || user.HasAnyPrivilege(t, privileges) ||
		slices.ContainsFunc(attrs, func(attr catalog.Attr) bool {
			granted, _ := user.SumGrants(t.Columns[attr].Grants)
			return granted&privileges != 0
		})
}

// iterateVisibleTables yields the tables and views that the user owns or on which the user has any of privileges.
func (n nameFormatter) iterateVisibleTables(privileges catalog.Privileges) iter.Seq[*catalog.Table] {
	return func(yield func(*catalog.Table) bool) {
		for t := range catalog.IterateWithBuiltins[*catalog.Table](n.Catalog) {
			kind := getRelKind(t)
			isOtherTemp := t.Temporary && n.Catalog.FindSchema(t.Schema) != n.TempSchema()
			if (kind == 'r' || kind == 'v') && !isOtherTemp &&
				n.isVisibleToUser(t, privileges, t.ListAttrs()...) && !yield(t) {
				return
			}
		}
	}
}

type tableRow struct {
	tableName
	TableType                 string
	IsInsertableInto, IsTyped bool
}

func isWritable(t *catalog.Table) bool {
	return t.Kind == catalog.KindTable || t.View != nil && t.View.Updatable
}

func buildTableRows(n nameFormatter) (rows []tableRow) {
	for t := range n.iterateVisibleTables(catalog.TablePrivileges) {
		kind := chooseValue(t.Temporary, "LOCAL TEMPORARY", chooseValue(getRelKind(t) == 'r', "BASE TABLE", "VIEW"))
		rows = append(rows, tableRow{n.qualifyTableName(t), kind, isWritable(t), false})
	}
	return rows
}

type viewRow struct {
	tableName
	ViewDefinition                                                  func(Host) string
	CheckOption                                                     string
	IsUpdatable, IsInsertableInto                                   bool
	IsTriggerUpdatable, IsTriggerDeletable, IsTriggerInsertableInto bool
}

func buildViewRows(n nameFormatter) (rows []viewRow) {
	for t := range n.iterateVisibleTables(catalog.TablePrivileges) {
		if t.View != nil {
			rows = append(rows, viewRow{
				tableName: n.qualifyTableName(t), CheckOption: strings.ToUpper(cmp.Or(t.View.CheckOption, "none")),
				IsUpdatable: isWritable(t), IsInsertableInto: isWritable(t),
				ViewDefinition: chooseValue(n.UserAuthority().IsOwner(t),
					newLazyText(func(p definitionPrinter) string { return p.formatViewDefinition(t, Layout{}) }), nil),
			})
		}
	}
	return rows
}

type viewUsageRow struct {
	tableName
	ViewCatalog, ViewSchema, ViewName, ColumnName string
}

func newViewUsageBuilder(byColumn bool) func(nameFormatter) []viewUsageRow {
	return func(n nameFormatter) (rows []viewUsageRow) {
		for view := range n.iterateRelations(catalog.KindView) {
			firstIndex := len(rows)
			for _, resolved := range view.View.Query.ResolvedNames {
				t := n.Catalog.FindTable(resolved.Object)
				if resolved.Kind != chooseValue(byColumn, catalog.ResolvedColumn, catalog.ResolvedRelation) ||
					t == nil || !n.UserAuthority().IsOwner(t) {
					continue
				}
				row := viewUsageRow{
					n.qualifyTableName(t), n.getDatabaseName(), n.getSchemaName(view.Schema), view.Name, "",
				}
				if byColumn {
					row.ColumnName = t.Columns[resolved.Attr].Name
				}
				if !slices.Contains(rows[firstIndex:], row) {
					rows = append(rows, row)
				}
			}
		}
		return rows
	}
}

type columnRow struct {
	tableName
	typeDescription
	ColumnName, IdentityGeneration, IsGenerated, DTDIdentifier            string
	DomainCatalog, DomainSchema, DomainName                               string
	OrdinalPosition                                                       int
	ColumnDefault, GenerationExpression                                   func(Host) string
	IsNullable, IsSelfReferencing, IsIdentity, IdentityCycle, IsUpdatable bool
	IdentityStart, IdentityIncrement, IdentityMaximum, IdentityMinimum    string
}

// forEachVisibleColumn calls visit for each column that is visible to the user.
func (n nameFormatter) forEachVisibleColumn(visit func(name tableName, t *catalog.Table, attr catalog.Attr)) {
	for t := range n.iterateVisibleTables(catalog.ColumnPrivileges) {
		name, isTableVisible := n.qualifyTableName(t), n.isVisibleToUser(t, catalog.ColumnPrivileges)
		for _, attr := range t.ListAttrs() {
			if isTableVisible || n.isVisibleToUser(t, catalog.ColumnPrivileges, attr) {
				visit(name, t, attr)
			}
		}
	}
}

func buildColumnRows(n nameFormatter) (rows []columnRow) {
	n.forEachVisibleColumn(func(name tableName, t *catalog.Table, attr catalog.Attr) {
		rows = append(rows, n.buildColumnRow(name, t, attr))
	})
	return rows
}

func buildOwnedColumnRows(n nameFormatter) (rows []columnRow) {
	n.forEachVisibleColumn(func(name tableName, t *catalog.Table, attr catalog.Attr) {
		if n.UserAuthority().IsOwner(t) {
			rows = append(rows, n.buildColumnRow(name, t, attr))
		}
	})
	return rows
}

func buildDomainColumnRows(n nameFormatter) []columnRow {
	return slices.DeleteFunc(buildOwnedColumnRows(n), func(row columnRow) bool { return row.DomainName == "" })
}

type elementTypeRow struct {
	typeDescription
	ObjectCatalog, ObjectSchema, ObjectName, ObjectType, CollectionTypeIdentifier, DTDIdentifier string
}

// buildElementTypeRows describes the element types of array columns. As in PostgreSQL, it omits their lengths and
// precisions.
func buildElementTypeRows(n nameFormatter) (rows []elementTypeRow) {
	n.forEachVisibleColumn(func(name tableName, t *catalog.Table, attr catalog.Attr) {
		if array := t.Columns[attr].Type; array.IsArray() {
			element, number := n.describeType(array.Element()), strconv.Itoa(attr+1)
			description := typeDescription{
				DataType: element.DataType, UDTCatalog: element.UDTCatalog, UDTSchema: element.UDTSchema,
				UDTName: element.UDTName,
			}
			rows = append(rows, elementTypeRow{
				description, name.TableCatalog, name.TableSchema, name.TableName, "TABLE", number, "a" + number,
			})
		}
	})
	return rows
}

func (n nameFormatter) buildColumnRow(name tableName, t *catalog.Table, attr catalog.Attr) columnRow {
	c := &t.Columns[attr]
	row := columnRow{
		tableName: name, typeDescription: n.describeType(c.Type), ColumnName: c.Name, OrdinalPosition: attr + 1,
		DTDIdentifier: strconv.Itoa(attr + 1),
		IsNullable:    !c.NotNull, IsGenerated: chooseValue(c.Generated, "ALWAYS", "NEVER"), IsUpdatable: isWritable(t),
	}
	if c.Default != nil {
		*chooseValue(c.Generated, &row.GenerationExpression,
			&row.ColumnDefault) = newLazyText(func(p definitionPrinter) string {
			return p.FormatExpr(newDefaultExpr(t, c), Layout{})
		})
	}
	for i, d := range n.Catalog.ListDomainChain(c.Type) {
		row.IsNullable = row.IsNullable && !d.NotNull
		if i == 0 {
			row.DomainCatalog, row.DomainSchema, row.DomainName = name.TableCatalog, n.getSchemaName(d.Schema), d.Name
		}
	}
	if c.Identity != catalog.NoIdentity {
		s := n.Catalog.FindTable(c.Sequence).Sequence
		row.IsIdentity = true
		row.IdentityGeneration = chooseValue(c.Identity == catalog.IdentityAlways, "ALWAYS", "BY DEFAULT")
		row.IdentityCycle = s.Cycle
		row.IdentityStart, row.IdentityIncrement = formatInt(s.Start), formatInt(s.Increment)
		row.IdentityMaximum, row.IdentityMinimum = formatInt(s.Max), formatInt(s.Min)
	}
	return row
}

func formatInt(i int64) string { return strconv.FormatInt(i, 10) }

type standardSequenceRow struct {
	typeDescription
	SequenceCatalog, SequenceSchema, SequenceName     string
	StartValue, MinimumValue, MaximumValue, Increment string
	CycleOption                                       bool
}

func buildStandardSequenceRows(n nameFormatter) (rows []standardSequenceRow) {
	for t := range n.iterateRelations(catalog.KindSequence) {
		if s := t.Sequence; !n.Catalog.IsIdentitySequence(t) && n.isVisibleToUser(t, catalog.SequencePrivileges) {
			dataType, _ := types.LookupByOID(s.Type)
			rows = append(rows, standardSequenceRow{
				n.describeType(dataType), n.getDatabaseName(), n.getSchemaName(t.Schema), t.Name, formatInt(s.Start),
				formatInt(s.Min), formatInt(s.Max), formatInt(s.Increment), s.Cycle,
			})
		}
	}
	return rows
}

type schemaRow struct{ CatalogName, SchemaName, SchemaOwner string }

func buildSchemaRows(n nameFormatter) (rows []schemaRow) {
	for s := range catalog.IterateWithBuiltins[*catalog.Schema](n.Catalog) {
		if user := n.UserAuthority(); user.IsOwner(s) || user.HasAnyPrivilege(s, catalog.SchemaPrivileges) {
			rows = append(rows, schemaRow{n.getDatabaseName(), s.Name, getRoleName(n.Cluster, s.Owner)})
		}
	}
	return rows
}

func buildCatalogNameRows(n nameFormatter) []schemaRow {
	return []schemaRow{{CatalogName: n.getDatabaseName()}}
}

type characterSetRow struct{ CharacterSetName, CharacterRepertoire, FormOfUse, DefaultCollateCatalog, DefaultCollateSchema, DefaultCollateName string }

func buildCharacterSetRows(n nameFormatter) []characterSetRow {
	collation := "C"
	if n.Locale() != ctype.C {
		collation = "default"
	}
	return []characterSetRow{{"UTF8", "UCS", "UTF8", n.getDatabaseName(), "pg_catalog", collation}}
}

type standardCollationRow struct{ CollationCatalog, CollationSchema, CollationName, PadAttribute, CharacterSetName string }

func buildStandardCollationRows(n nameFormatter) []standardCollationRow {
	return mapSlice(collations, func(c collationRow) standardCollationRow {
		return standardCollationRow{n.getDatabaseName(), "pg_catalog", c.CollName, "NO PAD", "UTF8"}
	})
}
